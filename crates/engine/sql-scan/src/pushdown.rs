//! Predicates on one column that cannot fail. A reader applies them first, and builds only the rows that pass.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::FilterBuilder;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use lakebinder_sql_functions::CompiledExpr;
use lakebinder_sql_functions::operators::COMPARISONS;
use lakebinder_sql_syntax::Result;
use serde::{Deserialize, Serialize};

use crate::DynamicFilter;

/// A filter of the query that a reader applies.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Condition {
    pub column: usize,
    #[serde(with = "lakebinder_sql_functions::codec::expr")]
    pub expr: Expr,
}

#[derive(Clone)]
pub(crate) struct PushdownPredicate {
    /// The column's position in the table. It is always a data column.
    pub column: usize,
    kind: PredicateKind,
}

#[derive(Clone)]
enum PredicateKind {
    Condition(Arc<CompiledExpr>),
    Keys(Arc<DynamicFilter>),
}

/// The name of the column, if the condition does nothing but compare that with constants.
pub fn pushable_column(condition: &Expr, may_match_patterns: bool) -> Option<&str> {
    let columns = Vec::from_iter(condition.column_refs());
    (columns.len() == 1 && cannot_fail(condition, may_match_patterns))
        .then(|| columns[0].name.as_str())
}

fn cannot_fail(expr: &Expr, may_match_patterns: bool) -> bool {
    let is_safe = |part: &Expr| cannot_fail(part, may_match_patterns);
    let is_comparison = |sign: &str| COMPARISONS.iter().any(|it| it.1.to_string() == sign);
    match expr {
        Expr::Column(_) | Expr::Literal(..) => true,
        Expr::Not(inner) | Expr::IsNull(inner) | Expr::IsNotNull(inner) => is_safe(inner),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            (matches!(op, Operator::And | Operator::Or) || is_comparison(&op.to_string()))
                && is_safe(left)
                && is_safe(right)
        }
        Expr::ScalarFunction(call) => is_comparison(call.name()) && call.args.iter().all(is_safe),
        Expr::InList(list) => is_safe(&list.expr) && list.list.iter().all(is_safe),
        Expr::Like(like) => {
            may_match_patterns && is_safe(&like.expr) && like.pattern.as_literal().is_some()
        }
        _ => false,
    }
}

impl PushdownPredicate {
    pub fn of_condition(column: usize, condition: Expr) -> Result<Self> {
        Ok(Self {
            column,
            kind: PredicateKind::Condition(Arc::new(CompiledExpr::new(condition, &[], &[])?.0)),
        })
    }

    pub fn of_keys(column: usize, keys: Arc<DynamicFilter>) -> Self {
        Self { column, kind: PredicateKind::Keys(keys) }
    }

    pub fn keys(&self) -> Option<&DynamicFilter> {
        if let PredicateKind::Keys(keys) = &self.kind { Some(keys) } else { None }
    }

    pub fn passes(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let condition = match &self.kind {
            PredicateKind::Keys(keys) => return keys.may_have(values),
            PredicateKind::Condition(condition) => condition,
        };
        let verdicts = condition.evaluate(vec![Arc::clone(values)], values.len())?;
        let (truths, nulls) = (verdicts.as_boolean().values(), verdicts.nulls());
        Ok(nulls.map_or_else(|| truths.clone(), |nulls| truths & nulls.inner()))
    }
}

/// The first `wanted` columns, of the rows that pass. Each pushdown predicate comes with the position of its column.
pub(crate) fn apply_pushdowns(
    pushdowns: &[(usize, PushdownPredicate)],
    mut columns: Vec<ArrayRef>,
    rows: usize,
    wanted: usize,
) -> Result<(Vec<ArrayRef>, usize)> {
    let verdicts = pushdowns
        .iter()
        .map(|(at, pushdown)| pushdown.passes(&columns[*at]))
        .collect::<Result<Vec<_>>>()?;
    let Some(passing) = verdicts.into_iter().reduce(|all, more| &all & &more) else {
        return Ok((columns, rows));
    };
    let filter = FilterBuilder::new(&BooleanArray::from(passing)).optimize().build();
    columns.truncate(wanted);
    Ok((columns.iter().map(|it| filter.filter(it)).collect::<Result<_, _>>()?, filter.count()))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Int64Array;
    use datafusion::logical_expr::{col, lit};

    use super::*;

    #[test]
    fn a_condition_that_can_fail_is_not_pushed_down() {
        assert_eq!(pushable_column(&col("a").gt(lit(1)).or(col("a").is_null()), false), Some("a"));
        assert_eq!(pushable_column(&(lit(1) / col("a")).gt(lit(1)), true), None);
        assert_eq!(pushable_column(&col("a").gt(col("b")), true), None);
        assert_eq!(pushable_column(&col("a").like(lit("x%")), false), None);
    }

    #[test]
    fn it_drops_failing_rows_and_the_columns_that_only_it_reads() -> Result<()> {
        let numbers = |all: &[Option<i64>]| Arc::new(Int64Array::from(all.to_vec())) as ArrayRef;
        let columns =
            vec![numbers(&[Some(10), Some(20), Some(30)]), numbers(&[Some(1), None, Some(3)])];
        let predicate = PushdownPredicate::of_condition(1, col("a").gt(lit(1_i64)))?;
        assert_eq!(
            apply_pushdowns(&[(1, predicate)], columns, 3, 1)?,
            (vec![numbers(&[Some(30)])], 1)
        );
        Ok(())
    }
}
