//! The part of a filter that prunes partitions, files and row groups by their statistics. It only compares
//! with constants and never fails, so it is safe on values that the caller may not see.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::arrays::value_of;
use lakebinder_sql_functions::operators::COMPARISONS;
use lakebinder_sql_syntax::Type;
use serde::{Deserialize, Serialize};

/// True of every row that passes the filter, and perhaps of more. Columns are by position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PruningPredicate {
    All(Vec<PruningPredicate>),
    Any(Vec<PruningPredicate>),
    Compare(usize, Comparison, Value<'static>),
    In(usize, BTreeSet<Value<'static>>),
    IsNull(usize),
    IsNotNull(usize),
}

/// What is known of a column in some rows. A bound that is NULL is not known.
#[derive(Clone)]
pub(crate) struct Range<'a> {
    pub least: Value<'a>,
    pub greatest: Value<'a>,
    pub has_nulls: bool,
    pub has_values: bool,
}

impl<'a> Range<'a> {
    pub fn of(value: &'a Value<'a>) -> Self {
        Self {
            least: value.into(),
            greatest: value.into(),
            has_nulls: value.is_null(),
            has_values: !value.is_null(),
        }
    }

    pub fn into_owned(self) -> Range<'static> {
        let Self { least, greatest, has_nulls, has_values } = self;
        Range { least: least.into_owned(), greatest: greatest.into_owned(), has_nulls, has_values }
    }

    fn may_match(&self, comparison: Comparison, value: &Value<'_>) -> bool {
        let order = |bound: &Value<'_>, unknown| {
            if bound.is_null() || bound.double().is_nan() { unknown } else { bound.cmp(value) }
        };
        let possible =
            order(&self.least, Ordering::Less)..=order(&self.greatest, Ordering::Greater);
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
        self.has_values
            && orders.into_iter().any(|it| possible.contains(&it) && comparison.holds(it))
    }
}

type Find<'a> = dyn Fn(&str) -> Option<(usize, &'a Type)> + 'a;

impl PruningPredicate {
    pub const ANYTHING: Self = Self::All(Vec::new());

    /// `find` gives the columns that may be tested.
    pub fn of<'a>(filters: &[Expr], find: &Find<'a>) -> Self {
        Self::All(filters.iter().filter_map(|filter| Self::of_one(filter, find)).collect())
    }

    fn of_one(filter: &Expr, find: &Find<'_>) -> Option<Self> {
        let column =
            |expr: &Expr| find(&expr.try_as_col()?.name).filter(|(_, kind)| !kind.is_nested());
        let constant = |expr: &Expr, kind| {
            value_of(expr.as_literal()?, kind).filter(|it| !it.is_null() && !it.double().is_nan())
        };
        let comparison =
            |operator: &str, left: &Expr, right: &Expr| {
                let comparison = COMPARISONS.iter().find(|it| it.1.to_string() == operator)?.0;
                let ((position, kind), comparison, other) = column(left)
                    .map(|it| (it, comparison, right))
                    .or_else(|| Some((column(right)?, comparison.mirrored(), left)))?;
                // Statistics leave NaN out, and it differs from everything.
                (comparison != Comparison::NotEqual || !kind.is_floating())
                    .then_some(Self::Compare(position, comparison, constant(other, kind)?))
            };
        match filter {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => Some(Self::All(
                [left, right].into_iter().filter_map(|side| Self::of_one(side, find)).collect(),
            )),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                Some(Self::Any(vec![Self::of_one(left, find)?, Self::of_one(right, find)?]))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                comparison(&op.to_string(), left, right)
            }
            Expr::ScalarFunction(call) => {
                comparison(call.name(), call.args.first()?, call.args.get(1)?)
            }
            Expr::InList(list) if !list.negated => {
                let (position, kind) = column(&list.expr)?;
                Some(Self::In(
                    position,
                    list.list.iter().map(|item| constant(item, kind)).collect::<Option<_>>()?,
                ))
            }
            Expr::Like(like) if !like.negated => {
                let ((position, kind), pattern) = (column(&like.expr)?, &like.pattern);
                let start = constant(pattern, kind)?.text().split(['%', '_']).next()?.to_owned();
                let mut end = start.clone();
                let last = end.pop()?;
                end.push(char::from_u32(u32::from(last) + 1)?);
                Some(Self::All(vec![
                    Self::Compare(position, Comparison::GreaterOrEqual, start.into()),
                    Self::Compare(position, Comparison::Less, end.into()),
                ]))
            }
            Expr::IsNull(inner) => Some(Self::IsNull(column(inner)?.0)),
            Expr::IsNotNull(inner) => Some(Self::IsNotNull(column(inner)?.0)),
            Expr::Not(inner) => {
                Some(Self::Compare(column(inner)?.0, Comparison::Equal, false.into()))
            }
            other => Some(Self::Compare(column(other)?.0, Comparison::Equal, true.into())),
        }
    }

    pub(crate) fn exact(filter: &Expr, find: &Find<'_>) -> Option<Self> {
        let both = |sides: [&Expr; 2]| {
            sides.into_iter().map(|it| Self::exact(it, find)).collect::<Option<_>>()
        };
        // Statistics leave NaN out.
        let has_nan = |name: &str| find(name).is_some_and(|(_, kind)| kind.is_floating());
        match filter {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                both([left, right]).map(Self::All)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                both([left, right]).map(Self::Any)
            }
            Expr::Like(_) => None,
            _ if filter.column_refs().iter().any(|it| has_nan(&it.name)) => None,
            _ => Self::of_one(filter, find),
        }
    }

    /// For an exact predicate: true of every row that does not pass it.
    #[must_use]
    pub fn complement(&self) -> Self {
        let each = |parts: &[Self]| parts.iter().map(Self::complement).collect();
        match self {
            Self::All(parts) => Self::Any(each(parts)),
            Self::Any(parts) => Self::All(each(parts)),
            Self::Compare(column, comparison, value) => Self::Any(vec![
                Self::IsNull(*column),
                Self::Compare(*column, comparison.negated(), value.clone()),
            ]),
            Self::In(column, values) => {
                let differs = |value: &Value<'static>| {
                    Self::Compare(*column, Comparison::NotEqual, value.clone())
                };
                Self::Any(vec![
                    Self::IsNull(*column),
                    Self::All(values.iter().map(differs).collect()),
                ])
            }
            Self::IsNull(column) => Self::IsNotNull(*column),
            Self::IsNotNull(column) => Self::IsNull(*column),
        }
    }

    /// False only if no row within the ranges passes.
    pub(crate) fn may_match<'a>(&self, range: &dyn Fn(usize) -> Option<Range<'a>>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_match(range)),
            Self::Any(parts) => parts.iter().any(|part| part.may_match(range)),
            Self::Compare(column, comparison, value) => {
                range(*column).is_none_or(|it| it.may_match(*comparison, value))
            }
            Self::In(column, values) => range(*column)
                .is_none_or(|it| values.iter().any(|value| it.may_match(Comparison::Equal, value))),
            Self::IsNull(column) => range(*column).is_none_or(|it| it.has_nulls),
            Self::IsNotNull(column) => range(*column).is_none_or(|it| it.has_values),
        }
    }

    /// False only if a row with these values cannot pass. A column without a value can have any.
    pub fn may_pass<'a>(&self, value_at: &dyn Fn(usize) -> Option<&'a Value<'a>>) -> bool {
        self.may_match(&|at| value_at(at).map(Range::of))
    }

    /// Like [`Self::values_of`], for a column of names. In Redshift's dialect a text also equals itself with blanks at its
    /// end, so that equality arrives as a range, which ends before the text with the character after the blank.
    pub fn texts_of(&self, wanted: usize) -> Option<BTreeSet<Value<'static>>> {
        let is_end = |part: &Self, start: &Value<'_>| matches!(part, Self::Compare(column, Comparison::Less, end) if *column == wanted && end.text().strip_suffix('!') == Some(start.text()));
        match self {
            Self::All(parts) => {
                let of_part = |part: &Self| match part {
                    Self::Compare(column, Comparison::GreaterOrEqual, start)
                        if *column == wanted =>
                    {
                        parts.iter().any(|it| is_end(it, start)).then(|| [start.clone()].into())
                    }
                    _ => part.texts_of(wanted),
                };
                parts.iter().filter_map(of_part).reduce(|all, more| &all & &more)
            }
            Self::Any(parts) => parts
                .iter()
                .try_fold(BTreeSet::new(), |all, part| Some(&all | &part.texts_of(wanted)?)),
            _ => self.values_of(wanted),
        }
    }

    /// The only values that a column can have, if the predicate names them all.
    pub fn values_of(&self, wanted: usize) -> Option<BTreeSet<Value<'static>>> {
        match self {
            Self::All(parts) => parts
                .iter()
                .filter_map(|part| part.values_of(wanted))
                .reduce(|all, more| &all & &more),
            Self::Any(parts) => parts
                .iter()
                .try_fold(BTreeSet::new(), |all, part| Some(&all | &part.values_of(wanted)?)),
            Self::Compare(column, Comparison::Equal, value) if *column == wanted => {
                Some([value.clone()].into())
            }
            Self::In(column, values) if *column == wanted => Some(values.clone()),
            _ => None,
        }
    }

    pub fn columns(&self) -> BTreeSet<usize> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::Compare(column, ..)
            | Self::In(column, _)
            | Self::IsNull(column)
            | Self::IsNotNull(column) => [*column].into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::logical_expr::{col, lit};

    use super::*;

    /// Whether rows whose column `a` lies between 10 and 20, and is never NULL, may pass.
    fn may_pass(filter: Expr) -> bool {
        let range = Range {
            least: Value::Int(10),
            greatest: Value::Int(20),
            has_nulls: false,
            has_values: true,
        };
        predicate(filter).may_match(&|_| Some(range.clone()))
    }

    fn predicate(filter: Expr) -> PruningPredicate {
        PruningPredicate::of(&[filter], &|name| (name == "a").then_some((0, &Type::BigInt)))
    }

    #[test]
    fn it_prunes_only_ranges_in_which_no_row_passes() {
        for (value, expected) in [(9_i64, false), (10, true), (20, true), (21, false)] {
            assert_eq!(may_pass(col("a").eq(lit(value))), expected, "{value}");
        }
        assert!(!may_pass(lit(20_i64).lt(col("a"))));
        assert!(!may_pass(col("a").is_null()));
    }

    #[test]
    fn an_unknown_part_counts_as_true() {
        let (never, unknown) = (col("a").gt(lit(20_i64)), col("b").eq(lit(1_i64)));
        assert!(may_pass(never.clone().or(unknown.clone())));
        assert!(!may_pass(never.and(unknown)));
    }

    #[test]
    fn only_a_filter_that_is_known_in_full_has_a_complement() {
        let exact = |filter: Expr| {
            PruningPredicate::exact(&filter, &|name| (name == "a").then_some((0, &Type::BigInt)))
        };
        let may_fail = |filter: Expr, has_nulls: bool| {
            let range = Range {
                least: Value::Int(10),
                greatest: Value::Int(20),
                has_nulls,
                has_values: true,
            };
            exact(filter).unwrap().complement().may_match(&|_| Some(range.clone()))
        };
        assert!(!may_fail(col("a").lt_eq(lit(20_i64)), false));
        assert!(may_fail(col("a").lt_eq(lit(20_i64)), true));
        assert!(may_fail(col("a").lt(lit(20_i64)), false));
        assert!(may_fail(col("a").in_list(vec![lit(10_i64), lit(20_i64)], false), false));
        assert!(!may_fail(col("a").is_null().or(col("a").gt(lit(0_i64))), false));
        assert!(exact(col("a").gt(lit(0_i64)).and(col("b").eq(lit(1_i64)))).is_none());
    }

    #[test]
    fn it_lists_the_values_that_a_filter_allows() {
        let listed = col("a").in_list(vec![lit(1_i64), lit(2_i64)], false);
        let values = predicate(listed.clone().or(col("a").eq(lit(5_i64)))).values_of(0);
        assert_eq!(values, Some([1, 2, 5].map(Value::Int).into()));
        assert_eq!(predicate(listed.or(col("a").gt(lit(5_i64)))).values_of(0), None);
    }
}
