//! Tests of one column that cannot fail. A reader applies them first, and builds only the rows that pass.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::FilterBuilder;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::KeySet;
use crate::error::Result;
use crate::functions::deferred::Deferred;
use crate::functions::operators::COMPARISONS;

#[derive(Clone)]
pub(super) struct Sieve {
    /// Its position in the table. It is one that files hold.
    pub column: usize,
    test: Mesh,
}

#[derive(Clone)]
enum Mesh {
    Condition(Arc<Deferred>),
    Keys(Arc<KeySet>),
}

/// The name of the column, if the condition does nothing but compare that with constants.
pub(super) fn sieved_column(condition: &Expr, may_match_patterns: bool) -> Option<&str> {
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

impl Sieve {
    pub fn of_condition(column: usize, condition: Expr) -> Result<Self> {
        Ok(Self { column, test: Mesh::Condition(Arc::new(Deferred::new(condition, &[], &[])?.0)) })
    }

    pub fn of_keys(column: usize, keys: Arc<KeySet>) -> Self {
        Self { column, test: Mesh::Keys(keys) }
    }

    pub fn passes(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let condition = match &self.test {
            Mesh::Keys(keys) => return keys.may_have(values),
            Mesh::Condition(condition) => condition,
        };
        let verdicts = condition.evaluate(vec![Arc::clone(values)], values.len())?;
        let (truths, nulls) = (verdicts.as_boolean().values(), verdicts.nulls());
        Ok(nulls.map_or_else(|| truths.clone(), |nulls| truths & nulls.inner()))
    }
}

/// The first `wanted` columns, of the rows that pass. Each sieve comes with the place of its column.
pub(super) fn sifted(
    sieves: &[(usize, Sieve)],
    mut columns: Vec<ArrayRef>,
    rows: usize,
    wanted: usize,
) -> Result<(Vec<ArrayRef>, usize)> {
    let verdicts =
        sieves.iter().map(|(at, sieve)| sieve.passes(&columns[*at])).collect::<Result<Vec<_>>>()?;
    let Some(passing) = verdicts.into_iter().reduce(|all, more| &all & &more) else {
        return Ok((columns, rows));
    };
    let filter = FilterBuilder::new(&BooleanArray::from(passing)).optimize().build();
    columns.truncate(wanted);
    Ok((columns.iter().map(|it| filter.filter(it)).collect::<Result<_, _>>()?, filter.count()))
}
