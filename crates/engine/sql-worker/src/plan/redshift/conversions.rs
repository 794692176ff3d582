//! Casts, and the conversions that Redshift makes unasked: text becomes whatever it meets.

use std::collections::BTreeMap;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use lakebinder_sql_functions::operators::{cast, without_trailing_blanks};
use lakebinder_sql_functions::redshift::parse_value;
use lakebinder_sql_functions::{Helper, ToArrow, TypedExpr, Value, call};
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use crate::plan::Planner;
use crate::protocol::Target;

const PARAMETER: &str = "parameter";
/// What text becomes where it meets a decimal, so that it is not rounded to that one's scale.
const WIDE_DECIMAL: Type = Type::Decimal(38, 10);

/// A parameter without a type or a value. It is planned as text, and gets the first type that it is converted to.
pub(in crate::plan) fn untyped_parameter(number: usize) -> TypedExpr {
    let mark = BTreeMap::from([(PARAMETER.to_owned(), number.to_string())]);
    TypedExpr {
        expr: Expr::Literal(ScalarValue::Utf8View(None), Some(mark.into())),
        kind: Type::TEXT,
    }
}

fn parameter_number(value: &TypedExpr) -> Option<usize> {
    let Expr::Literal(_, Some(mark)) = &value.expr else { return None };
    mark.inner().get(PARAMETER)?.parse().ok()
}

/// Between a native column's declared type and the one that Iceberg holds it in.
pub(in crate::plan) fn relabelled(value: TypedExpr, kind: &Type) -> Result<TypedExpr> {
    match value.kind != Type::Unknown && value.kind.arrow() == kind.arrow() {
        true => Ok(TypedExpr { kind: kind.clone(), ..value }),
        false => cast(value, kind),
    }
}

pub(super) fn is_loose(kind: &Type) -> bool {
    kind.is_text() || matches!(kind, Type::Json | Type::Unknown)
}

pub(super) fn is_interval(kind: &Type) -> bool {
    matches!(kind, Type::Months | Type::Millis) || *kind == Type::INTERVAL
}

pub(super) fn is_moment(kind: &Type) -> bool {
    matches!(kind, Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_))
}

pub(super) fn int(number: i64) -> Result<TypedExpr> {
    TypedExpr::constant(number, Type::BigInt)
}

pub(super) fn text(text: &str) -> Result<TypedExpr> {
    TypedExpr::constant(text, Type::TEXT)
}

impl Planner<'_> {
    pub(super) fn zone_number(&self) -> Result<TypedExpr> {
        int(self.zone.0.into())
    }

    /// An instant's fields are those of the session's zone.
    pub(super) fn in_session_zone(&self, value: TypedExpr) -> Result<TypedExpr> {
        match value.kind {
            Type::TimestampTz(_) => call("$in_zone", vec![value, self.zone_number()?]),
            _ => Ok(value),
        }
    }

    pub(in crate::plan) fn convert(&mut self, value: TypedExpr, to: &Type) -> Result<TypedExpr> {
        if let Some(number) = parameter_number(&value) {
            self.parameter_types.entry(number).or_insert_with(|| to.clone());
            return TypedExpr::constant(Value::Null, to.clone());
        }
        let (from, zone) = (value.kind.clone(), self.zone_number()?);
        Ok(match (&from, to) {
            _ if from == *to => value,
            (Type::Unknown, _) => cast(value, to)?,
            (_, Type::Varchar(_) | Type::Char(_)) => self.as_text(value, to)?,
            (_, Type::Json) => Helper::ToSuper.call(vec![value, zone], Type::Json),
            (Type::Json, _) => Helper::FromSuper.call(vec![value, zone], to.clone()),
            (Type::Varchar(_) | Type::Char(_), Type::Map(_) | Type::Row(_)) => cast(value, to)?,
            (Type::Varchar(_) | Type::Char(_), _) => match value.value() {
                Some(Value::Text(text)) if is_moment(to) && text.eq_ignore_ascii_case("now") => {
                    let now = self.now()?;
                    self.convert(now, to)?
                }
                // A wrong constant fails the statement, whether or not a row comes to it.
                Some(Value::Text(text)) => {
                    TypedExpr::constant(parse_value(&text, to, self.zone)?, to.clone())?
                }
                _ => Helper::FromText.call(vec![value, zone], to.clone()),
            },
            (Type::Months | Type::Millis, _) if *to == Type::INTERVAL => {
                call("$as_interval", vec![value])?
            }
            (Type::Real | Type::Double, _) if to.is_integer() => {
                cast(call("$round_to_even", vec![value])?, to)?
            }
            (Type::Date | Type::Timestamp(_), Type::TimestampTz(_)) => {
                cast(call("$from_zone", vec![value, zone])?, to)?
            }
            _ => cast(self.in_session_zone(value)?, to)?,
        })
    }

    fn as_text(&mut self, value: TypedExpr, to: &Type) -> Result<TypedExpr> {
        let length = |kind: &Type| match kind {
            Type::Varchar(Some(length)) | Type::Char(length) => *length,
            _ => u32::MAX,
        };
        let mut text = match value.kind {
            Type::Varchar(_) | Type::Char(_) => value,
            Type::Json => Helper::FromSuper.call(vec![value, self.zone_number()?], Type::TEXT),
            Type::Binary => call("from_utf8", vec![value])?,
            _ => Helper::ToText.call(vec![value, self.zone_number()?], Type::TEXT),
        };
        if length(&text.kind) > length(to) {
            text =
                call("$cut_bytes", vec![relabelled(text, &Type::TEXT)?, int(length(to).into())?])?;
        }
        relabelled(
            if matches!(to, Type::Char(_)) { without_trailing_blanks(text) } else { text },
            to,
        )
    }

    /// Text or a `super` as a number. A constant keeps all its digits.
    pub(super) fn as_number(&mut self, value: TypedExpr, beside: &Type) -> Result<TypedExpr> {
        let is_number = |text: &str| text.trim().parse::<f64>().is_ok_and(f64::is_finite);
        match value.value() {
            _ if !is_loose(&value.kind) => Ok(value),
            Some(Value::Text(text))
                if value.kind.is_text() && is_number(&text) && !beside.is_floating() =>
            {
                super::number(text.trim())
            }
            _ if value.kind == Type::Json => self
                .convert(value, if beside.is_floating() { &Type::Double } else { &WIDE_DECIMAL }),
            _ if matches!(beside, Type::Decimal(..)) => self.convert(value, &WIDE_DECIMAL),
            _ => self.convert(value, beside),
        }
    }

    /// Converts the results of one choice until they have a common type. Beside a `super`, that is `super`.
    pub(in crate::plan) fn alike(&mut self, values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        match self.is_redshift() {
            true if values.iter().any(|it| it.kind == Type::Json) => {
                values.into_iter().map(|it| self.convert(it, &Type::Json)).collect()
            }
            true => self.comparable(values),
            false => Ok(values),
        }
    }

    /// Converts values that are compared. Text and a `super` become what they meet.
    pub(super) fn comparable(&mut self, values: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let has = |test: &dyn Fn(&Type) -> bool| values.iter().any(|it| test(&it.kind));
        let firm = values.iter().map(|it| &it.kind).filter(|it| !is_loose(it));
        let wanted = match firm.clone().try_fold(Type::Unknown, |common, it| common.unify(it)) {
            _ if has(&is_interval) => Type::INTERVAL,
            None if firm.clone().all(|it| it.is_integer() || *it == Type::Boolean) => Type::Boolean,
            Some(Type::Unknown) if has(&|it| matches!(it, Type::Varchar(_))) => Type::TEXT,
            Some(Type::Unknown) | None => return Ok(values),
            Some(Type::Real) if has(&|it| it.digits().is_some()) => Type::Double,
            Some(Type::Timestamp(_)) => Type::Timestamp(6),
            Some(Type::TimestampTz(_)) => Type::TimestampTz(6),
            Some(Type::Time(_)) => Type::Time(6),
            Some(common) => common,
        };
        let convert = |value: TypedExpr| match (&value.kind, &wanted) {
            (Type::Varchar(_), Type::Varchar(_)) if parameter_number(&value).is_none() => Ok(value),
            (Type::Unknown, _) => Ok(value),
            (Type::Char(length), Type::Varchar(_)) => {
                relabelled(value.clone(), &Type::Varchar(Some(*length)))
            }
            (_, Type::Double) => self.convert(value, &wanted),
            _ if wanted.is_number() => self.as_number(value, &wanted),
            _ => self.convert(value, &wanted),
        };
        values.into_iter().map(convert).collect()
    }

    /// A value for a column. It fails where a cast would cut text.
    pub(in crate::plan) fn redshift_assigned(
        &mut self,
        value: TypedExpr,
        target: &Target,
    ) -> Result<TypedExpr> {
        let kind = target.declared.as_ref().map_or(&target.kind, |it| &it.kind);
        let mut value = match kind {
            Type::Varchar(Some(length)) | Type::Char(length) => {
                let whole = self.convert(value, &Type::TEXT)?;
                let fitting = call(
                    "$fitting",
                    vec![whole, int((*length).into())?, text(&PgType::spelling(kind))?],
                )?;
                if matches!(kind, Type::Char(_)) {
                    without_trailing_blanks(fitting)
                } else {
                    fitting
                }
            }
            _ => self.convert(value, kind).map_err(|error| match error.code {
                ErrorCode::TypeMismatch => {
                    error.code.because(format!("Column {}: {}", target.name, error.message))
                }
                _ => error,
            })?,
        };
        if target.declared.as_ref().is_some_and(|it| it.is_required) {
            value = call("$not_null", vec![value, text(&target.name)?])?;
        }
        relabelled(value, &target.kind)
    }
}
