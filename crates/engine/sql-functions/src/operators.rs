//! Casts, comparisons and arithmetic. They work on whole arrays, since most queries spend their time here.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type};

use crate::kernel::{KernelCall, Operand, Operation, TypedExpr};
use crate::repeats::once_per_value;
use crate::scalar::cast_dates;
use crate::types::arrays::{Reader, map_values};
use crate::types::{ToArrow, Value, cast as casts, decimal};

pub const COMPARISONS: [(Comparison, Operator); 6] = [
    (Comparison::Equal, Operator::Eq),
    (Comparison::NotEqual, Operator::NotEq),
    (Comparison::Less, Operator::Lt),
    (Comparison::LessOrEqual, Operator::LtEq),
    (Comparison::Greater, Operator::Gt),
    (Comparison::GreaterOrEqual, Operator::GtEq),
];

pub fn cast(value: TypedExpr, to: &Type) -> Result<TypedExpr> {
    cast_or(value, to, false)
}

pub fn cast_or(value: TypedExpr, to: &Type, is_try: bool) -> Result<TypedExpr> {
    let (from, to) = (value.kind.clone(), to.clone());
    if !casts::exists(&from, &to) {
        return ErrorCode::TypeMismatch.err(format!("Cannot cast {from} to {to}"));
    } else if casts::changes_nothing(&from, &to) {
        return Ok(TypedExpr { kind: to, ..value });
    } else if from == Type::Unknown {
        return TypedExpr::constant(Value::Null, to);
    }
    let widens = match (from.digits(), to.digits()) {
        (Some((precision, scale)), Some((wider, finer))) => {
            scale <= finer
                && precision - scale <= wider - finer
                && (from.is_integer() || !to.is_integer())
        }
        _ => {
            to == Type::Double
                && (from.is_integer()
                    || from == Type::Real
                    || from.digits().is_some_and(|it| it.0 <= 15))
        }
    };
    if widens && value.expr.as_literal().is_none() {
        return Ok(TypedExpr {
            expr: datafusion::logical_expr::cast(value.expr, to.arrow()),
            kind: to,
        });
    }
    let name = format!("{}cast<{to}>", if is_try { "try_" } else { "" });
    Ok(KernelCall::new(name, vec![value], to).of(Operation::Cast { is_try }))
}

pub(crate) fn run_cast(
    values: &Operand,
    (from, to): (&Type, &Type),
    is_try: bool,
) -> Result<ArrayRef> {
    let row_by_row = |values: ArrayRef| {
        map_values(&values, (from, to), |value| match casts::cast(value, from, to) {
            Err(_) if is_try => Ok(Value::Null),
            outcome => outcome,
        })
    };
    let at_once = cast_dates(&values.array, from, to)
        .or_else(|| (!to.is_nested()).then(|| once_per_value(&values.array, 1, row_by_row))?);
    at_once.map_or_else(|| row_by_row(Arc::clone(&values.array)), Ok)
}

pub fn common_type<'a>(kinds: impl IntoIterator<Item = &'a Type>, what: &str) -> Result<Type> {
    kinds.into_iter().try_fold(Type::Unknown, |common, kind| {
        let mismatch =
            || format!("{what} must have a common type, and {common} and {kind} have none");
        common.unify(kind).ok_or_else(|| ErrorCode::TypeMismatch.because(mismatch()))
    })
}

/// Brings all to their common type.
pub fn unified(values: Vec<TypedExpr>, what: &str) -> Result<(Vec<Expr>, Type)> {
    let kind = common_type(values.iter().map(|value| &value.kind), what)?;
    let exprs = values.into_iter().map(|value| Ok(cast(value, &kind)?.expr));
    Ok((exprs.collect::<Result<_>>()?, kind))
}

pub fn comparable(left: TypedExpr, sign: &str, right: TypedExpr) -> Result<(TypedExpr, TypedExpr)> {
    let kind =
        left.kind.unify(&right.kind).ok_or_else(|| inapplicable(&left.kind, sign, &right.kind))?;
    Ok((cast(left, &kind)?, cast(right, &kind)?))
}

pub fn inapplicable(left: &Type, sign: &str, right: &Type) -> SqlError {
    ErrorCode::TypeMismatch.because(format!("Cannot apply operator: {left} {sign} {right}"))
}

/// Normalises a value for Arrow to compare or hash, since Arrow distinguishes time zones, and 0.0 from -0.0.
pub fn identity(value: TypedExpr) -> Expr {
    let kind = value.kind.clone();
    if !has_doubles(&kind) && !matches!(kind, Type::TimestampTz(_)) {
        return value.expr;
    }
    KernelCall::new("identity", vec![value], kind).of(Operation::Identity).expr
}

pub(crate) fn run_identity(values: &Operand, kind: &Type) -> Result<ArrayRef> {
    if let Some(doubles) = values.array.as_primitive_opt::<Float64Type>() {
        return Ok(Arc::new(
            doubles.unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }),
        ));
    }
    map_values(&values.array, (kind, kind), |value| {
        Ok(match value {
            Value::TimestampTz(instant, _) => {
                Value::TimestampTz(*instant, crate::types::time::Zone::UTC)
            }
            _ => with_plain_zeros(value),
        })
    })
}

/// Redshift compares text in this form.
pub fn without_trailing_blanks(text: TypedExpr) -> TypedExpr {
    let kind = text.kind.clone();
    KernelCall::new("without_trailing_blanks", vec![text], kind)
        .of(Operation::WithoutTrailingBlanks)
}

pub(crate) fn run_trim(values: &Operand, kind: &Type) -> Result<ArrayRef> {
    if !values.array.as_string_view().bytes_iter().any(|it| it.ends_with(b" ")) {
        return Ok(Arc::clone(&values.array));
    }
    map_values(&values.array, (kind, kind), |value| {
        Ok((!value.is_null()).then(|| value.text().trim_end_matches(' ')).into())
    })
}

pub fn has_doubles(kind: &Type) -> bool {
    match kind {
        Type::Array(item) | Type::Map(item) => has_doubles(item),
        _ => kind.is_floating() || kind.members().iter().any(|it| has_doubles(&it.kind)),
    }
}

fn with_plain_zeros<'a>(value: &Value<'a>) -> Value<'a> {
    match value {
        Value::Double(number) => Value::Double(number + 0.0),
        Value::List(items) => Value::List(items.iter().map(with_plain_zeros).collect()),
        other => other.clone(),
    }
}

pub fn compare(comparison: Comparison, left: TypedExpr, right: TypedExpr) -> Result<Expr> {
    let operator = COMPARISONS.iter().find(|it| it.0 == comparison).map_or(Operator::Eq, |it| it.1);
    let (left, right) = comparable(left, &operator.to_string(), right)?;
    let kind = left.kind.clone();
    if !kind.is_floating() && !kind.is_nested() {
        return Ok(binary_expr(identity(left), operator, identity(right)));
    }
    // Only a plain equality can be the key of a hash join.
    let may_join = comparison == Comparison::Equal
        && kind.is_floating()
        && left.value().or(right.value()).is_none();
    let key = may_join.then(|| identity(left.clone()).eq(identity(right.clone())));
    let call = KernelCall::new(operator.to_string(), vec![left, right], Type::Boolean);
    let exact = call.of(Operation::Compare(comparison));
    Ok(key.into_iter().fold(exact.expr, |exact, key| key.and(exact)))
}

pub(crate) fn run_comparison(
    comparison: Comparison,
    operands: &[Operand],
    kind: &Type,
    rows: usize,
) -> ArrayRef {
    if *kind == Type::Double {
        return compare_doubles(comparison, &operands[0], &operands[1], rows);
    }
    let [left, right] = [0, 1].map(|side| Reader::new(&operands[side].array, kind));
    let compare = |row| {
        let (left, right) =
            (left.get(operands[0].position(row)), right.get(operands[1].position(row)));
        compare_values(comparison, &left, &right)
    };
    Arc::new((0..rows).map(compare).collect::<BooleanArray>())
}

pub(crate) fn compare_values(
    comparison: Comparison,
    left: &Value<'_>,
    right: &Value<'_>,
) -> Option<bool> {
    match (comparison, left, right) {
        (Comparison::Equal, ..) => left.equals(right),
        (Comparison::NotEqual, ..) => left.equals(right).map(|is_equal| !is_equal),
        (_, Value::Null, _) | (_, _, Value::Null) => None,
        (_, Value::Double(own), Value::Double(other)) => {
            Some(own.partial_cmp(other).is_some_and(|it| comparison.holds(it)))
        }
        _ => Some(comparison.holds(left.cmp(right))),
    }
}

fn nulls_of(left: &Operand, right: &Operand, rows: usize) -> Option<NullBuffer> {
    let [left, right] = [left, right].map(|side| match side.is_constant {
        true => side.array.is_null(0).then(|| NullBuffer::new_null(rows)),
        false => side.array.nulls().cloned(),
    });
    NullBuffer::union(left.as_ref(), right.as_ref())
}

fn compare_doubles(
    comparison: Comparison,
    left: &Operand,
    right: &Operand,
    rows: usize,
) -> ArrayRef {
    let [own, others] = [left, right].map(|side| side.array.as_primitive::<Float64Type>().values());
    let [less, equal, greater] =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|it| comparison.holds(it));
    let truths = BooleanBuffer::collect_bool(rows, |row| {
        let (own, other) = (own[left.position(row)], others[right.position(row)]);
        let differs = (comparison == Comparison::NotEqual) & (own != other);
        differs | less & (own < other) | equal & (own == other) | greater & (own > other)
    });
    Arc::new(BooleanArray::new(truths, nulls_of(left, right, rows)))
}

/// Applies an arithmetic operator to two numbers.
pub fn arithmetic(sign: char, left: TypedExpr, right: TypedExpr) -> Result<TypedExpr> {
    let (from_left, from_right) = (left.kind.clone(), right.kind.clone());
    let kind = match from_left.unify(&from_right) {
        Some(Type::Unknown) => Type::Integer,
        kind => kind.ok_or_else(|| inapplicable(&from_left, &sign.to_string(), &from_right))?,
    };
    if let Type::Decimal(precision, scale) = kind {
        let digits = |own: &Type| own.digits().unwrap_or((precision, scale));
        let [left, right] = [left, right].map(|side| {
            let (precision, scale) = digits(&side.kind);
            cast(side, &Type::Decimal(precision, scale))
        });
        return decimal_arithmetic(sign, left?, right?);
    }
    let call = KernelCall::new(sign, vec![cast(left, &kind)?, cast(right, &kind)?], kind.clone());
    Ok(call.of(Operation::Arithmetic(sign)))
}

pub(crate) fn run_arithmetic(
    sign: char,
    operands: &[Operand],
    inputs: &[Type],
    kind: &Type,
    rows: usize,
) -> Result<ArrayRef> {
    let operate = match sign {
        _ if matches!(kind, Type::Decimal(..)) => {
            return run_on_decimals(sign, operands, inputs, kind, rows);
        }
        '+' => numeric::add,
        '-' => numeric::sub,
        '*' => numeric::mul,
        '/' => numeric::div,
        _ => numeric::rem,
    };
    match operate(&operands[0], &operands[1]) {
        Err(ArrowError::ArithmeticOverflow(what)) => ErrorCode::OutOfRange
            .err(format!("{kind} overflow: {}", what.rsplit(": ").next().unwrap_or_default())),
        Ok(numbers) if kind.is_floating() => Ok(with_plain_nans(numbers, kind)),
        outcome => Ok(outcome?),
    }
}

/// Arithmetic on two floats of one type, which fails where finite operands would give an infinity.
pub fn finite_arithmetic(sign: char, left: TypedExpr, right: TypedExpr) -> TypedExpr {
    let kind = left.kind.clone();
    KernelCall::new(format!("finite{sign}"), vec![left, right], kind)
        .of(Operation::FiniteArithmetic(sign))
}

pub(crate) fn run_finite_arithmetic(
    sign: char,
    operands: &[Operand],
    kind: &Type,
    rows: usize,
) -> Result<ArrayRef> {
    let numbers = run_arithmetic(sign, operands, &[], kind, rows)?;
    let doubles = |array: &ArrayRef| -> Result<_> {
        Ok(datafusion::arrow::compute::cast(
            array,
            &datafusion::arrow::datatypes::DataType::Float64,
        )?
        .as_primitive::<Float64Type>()
        .clone())
    };
    let results = doubles(&numbers)?;
    if results.values().iter().fold(false, |any, it| any | it.is_infinite()) {
        let [left, right] =
            [&operands[0], &operands[1]].map(|it| doubles(&it.whole(results.len())?));
        let operands = left?
            .values()
            .iter()
            .zip(right?.values())
            .map(|(a, b)| a.is_finite() && b.is_finite())
            .collect::<Vec<_>>();
        if results
            .iter()
            .zip(operands)
            .any(|(it, are_finite)| are_finite && it.is_some_and(f64::is_infinite))
        {
            return ErrorCode::OutOfRange.err("Value out of range: overflow");
        }
    }
    Ok(numbers)
}

/// The processor's NaN has its sign bit set, and Arrow would sort that first.
fn with_plain_nans(numbers: ArrayRef, kind: &Type) -> ArrayRef {
    let doubles = numbers.as_primitive_opt::<Float64Type>();
    if doubles.is_some_and(|it| !it.values().iter().fold(false, |any, it| any | it.is_nan())) {
        return numbers;
    }
    map_values(&numbers, (kind, kind), |value| Ok(value.clone())).unwrap_or(numbers)
}

/// Divides two decimals with Redshift's rule for the type of the quotient.
pub fn redshift_quotient(left: TypedExpr, right: TypedExpr) -> TypedExpr {
    let [(p1, s1), (p2, s2)] = [&left, &right].map(|side| side.kind.digits().unwrap_or_default());
    let (whole, scale) = (p1 - s1 + s2, (s1 + p2 - s2 + 1).max(4));
    // The dividend's own digits are never cut.
    let scale = scale.min(38_u8.saturating_sub(whole)).max(4).max(s1.saturating_sub(s2));
    let kind = Type::Decimal((whole + scale).min(38), scale);
    KernelCall::new(format!("/<{kind}>"), vec![left, right], kind).of(Operation::Arithmetic('/'))
}

fn decimal_arithmetic(sign: char, left: TypedExpr, right: TypedExpr) -> Result<TypedExpr> {
    let [(p1, s1), (p2, s2)] = [&left, &right].map(|side| side.kind.digits().unwrap_or_default());
    let finer = s1.max(s2);
    let (precision, scale) = match sign {
        '+' | '-' => ((p1 - s1).max(p2 - s2) + finer + 1, finer),
        '*' => (p1 + p2, s1 + s2),
        '/' => (p1 + s2 + s2.saturating_sub(s1), finer),
        _ => ((p1 - s1).min(p2 - s2) + finer, finer),
    };
    if scale > 38 {
        return ErrorCode::TypeMismatch.err(format!(
            "The product would have {scale} digits after the point, and 38 is the most"
        ));
    }
    let kind = Type::Decimal(precision.clamp(1, 38), scale);
    Ok(KernelCall::new(sign, vec![left, right], kind).of(Operation::Arithmetic(sign)))
}

fn run_on_decimals(
    sign: char,
    operands: &[Operand],
    inputs: &[Type],
    kind: &Type,
    rows: usize,
) -> Result<ArrayRef> {
    let ((precision, scale), s1, s2) =
        (kind.digits().unwrap_or_default(), inputs[0].scale(), inputs[1].scale());
    let (limit, finer) = (decimal::power(precision), s1.max(s2));
    let (up1, up2) = (decimal::power(finer - s1), decimal::power(finer - s2));
    let sides = Decimals { left: &operands[0], right: &operands[1], rows, limit };
    let aligned = |a, b| Some((product(a, up1)?, product(b, up2)?));
    // With operands of 64 bits none of these overflows 128, nor needs a check on each row.
    let narrow = |it: i128| i128::from(it as i64);
    let (up1, up2) = (narrow(up1), narrow(up2));
    let can_skip_checks = finer - s1.min(s2) <= 18;
    let unchecked = match sign {
        '+' if can_skip_checks => sides.combine_narrow(|a, b| a * up1 + b * up2),
        '-' if can_skip_checks => sides.combine_narrow(|a, b| a * up1 - b * up2),
        '*' => sides.combine_narrow(|a, b| a * b),
        _ => None,
    };
    let numbers = match sign {
        _ if let Some(numbers) = unchecked => Ok(numbers),
        '+' => sides.combine(|a, b| aligned(a, b).and_then(|(a, b)| a.checked_add(b))),
        '-' => sides.combine(|a, b| aligned(a, b).and_then(|(a, b)| a.checked_sub(b))),
        '*' => sides.combine(product),
        '/' => sides.combine(|a, b| decimal::divide(a, scale + s2 - s1, b)),
        _ => sides.combine(|a, b| aligned(a, b).and_then(|(a, b)| a.checked_rem(b))),
    };
    match numbers {
        Ok(numbers) => Ok(Arc::new(numbers.with_data_type(kind.arrow()))),
        Err(0) if matches!(sign, '/' | '%') => ErrorCode::DivisionByZero.err("Division by zero"),
        Err(_) => decimal::overflow(None),
    }
}

fn product(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left) * i128::from(right)),
        _ => left.checked_mul(right),
    }
}

struct Decimals<'a> {
    left: &'a Operand,
    right: &'a Operand,
    rows: usize,
    limit: i128,
}

impl Decimals<'_> {
    /// `None` unless all operands fit 64 bits, and all results their type.
    fn combine_narrow(&self, operate: impl Fn(i128, i128) -> i128) -> Option<Decimal128Array> {
        let [left, right] = [self.left, self.right]
            .map(|side| &side.array.as_primitive::<Decimal128Type>().values()[..]);
        let (mut wide, mut bits) = (0, 0);
        let mut each = |own: i128, other: i128| {
            let (short, others) = (i128::from(own as i64), i128::from(other as i64));
            let result = operate(short, others);
            wide |= ((own ^ short | other ^ others) >> 64) as u64;
            bits |= result.unsigned_abs();
            result
        };
        let numbers: Vec<_> = match (self.left.is_constant, self.right.is_constant) {
            (true, false) => right.iter().map(|it| each(left[0], *it)).collect(),
            (false, true) => left.iter().map(|it| each(*it, right[0])).collect(),
            _ => left.iter().zip(right).map(|(own, other)| each(*own, *other)).collect(),
        };
        let fits = wide == 0 && bits < self.limit.unsigned_abs() && numbers.len() == self.rows;
        fits.then(|| {
            Decimal128Array::new(numbers.into(), nulls_of(self.left, self.right, self.rows))
        })
    }

    /// Applies `operate` to each row. The error holds the right operand of the row that failed.
    fn combine(
        &self,
        operate: impl Fn(i128, i128) -> Option<i128>,
    ) -> Result<Decimal128Array, i128> {
        let [left, right] = [self.left, self.right]
            .map(|side| side.array.as_primitive::<Decimal128Type>().values());
        let (nulls, mut failure) = (nulls_of(self.left, self.right, self.rows), None);
        let each = |row| {
            let (own, other) = (left[self.left.position(row)], right[self.right.position(row)]);
            operate(own, other)
                .filter(|it| it.unsigned_abs() < self.limit.unsigned_abs())
                .unwrap_or_else(|| {
                    if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                        failure = Some(other);
                    }
                    0
                })
        };
        let numbers = (0..self.rows).map(each).collect();
        failure.map_or_else(|| Ok(Decimal128Array::new(numbers, nulls)), Err)
    }
}

/// A member of a row.
pub fn member(row: TypedExpr, position: usize) -> TypedExpr {
    let kind = row.kind.members().get(position).map_or(Type::Unknown, |it| it.kind.clone());
    KernelCall::new(format!("member<{}>", position + 1), vec![row], kind)
        .of(Operation::Member(position))
}

pub(crate) fn run_member(rows: &Operand, position: usize) -> Result<ArrayRef> {
    let rows = rows.array.as_struct();
    Ok(match rows.null_count() {
        0 => Arc::clone(rows.column(position)),
        _ => nullif(rows.column(position), &is_null(rows)?)?,
    })
}

/// Joins the parts as a balanced tree, so that a long list does not nest deeply.
pub fn balanced(mut parts: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if parts.len() < 2 {
        return parts.pop();
    }
    let later = parts.split_off(parts.len().div_ceil(2));
    Some(join(balanced(parts, join)?, balanced(later, join)?))
}
