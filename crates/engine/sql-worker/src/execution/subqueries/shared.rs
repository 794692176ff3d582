//! Materialises the rows that a plan reads twice and that could differ the second time.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use super::{name_of, outer_columns, unsupported_subquery};
use crate::execution::materialized::SharedQuery;

/// A limit and a window may break ties either way, and a sum of doubles or a sketch depends on the order of its rows.
pub(super) fn is_repeatable(plan: &LogicalPlan) -> Result<bool> {
    let varies = |step: &LogicalPlan| match step {
        LogicalPlan::Limit(_) | LogicalPlan::Window(_) => true,
        LogicalPlan::Aggregate(step) => step.aggr_expr.iter().any(|call| {
            let kind = call.get_type(step.input.schema());
            kind.is_ok_and(|it| it.is_floating() || it == DataType::Binary)
                || matches!(name_of(call), Some("array_agg" | "first_value"))
        }),
        _ => false,
    };
    Ok(!plan.exists(|step| Ok(varies(step) || step.expressions().iter().any(Expr::is_volatile)))?)
}

/// A plan with the same columns, all of whose copies give the same rows.
pub(super) fn shared(plan: LogicalPlan, name: &str) -> Result<LogicalPlan> {
    if !outer_columns(&plan)?.is_empty() || reads_work_table(&plan)? {
        return unsupported_subquery();
    }
    SharedQuery::new(plan.clone()).reader(name, &plan)
}

/// Whether the plan reads the work table of an enclosing recursive query.
pub fn reads_work_table(plan: &LogicalPlan) -> Result<bool> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            Ok(source_as_provider(&scan.source)?.downcast_ref::<CteWorkTable>().is_some())
        }
        LogicalPlan::RecursiveQuery(_) => Ok(false),
        _ => plan.inputs().into_iter().try_fold(false, |any, it| Ok(any || reads_work_table(it)?)),
    }
}
