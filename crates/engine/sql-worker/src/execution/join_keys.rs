//! Dynamic filtering: the keys from the build side of a hash join filter the scans of its probe side.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use lakebinder_sql_scan::{DynamicFilter, FilterId, ScanContext, ScanExec};

use super::operators::{BucketWindowExec, GroupByExec};
use super::{GatherKeysExec, Plan, ProtectedExec};

/// It needs the whole plan, since a join and its scans may run on different machines.
pub(crate) fn add_dynamic_filters(plan: Plan, scans: &Arc<ScanContext>) -> Result<Plan> {
    // Each iteration of a recursive query has different keys.
    if plan.exists(|step| Ok(step.name() == "RecursiveQueryExec"))? {
        return Ok(plan);
    }
    let connect = |step: Plan| {
        if let Some(view) = step.downcast_ref::<ProtectedExec>() {
            let changed = view.with_hidden_plan(|inside| add_dynamic_filters(inside, scans))?;
            return Ok(changed.map_or(Transformed::no(step), Transformed::yes));
        }
        let Some(join) = step.downcast_ref::<HashJoinExec>().filter(|it| needs_only_matches(it))
        else {
            return Ok(Transformed::no(step));
        };
        let (smaller, mut keys) = (Arc::clone(join.left()), Vec::new());
        for (own, other) in join.on() {
            let filter = fastrand::u128(..);
            if DynamicFilter::takes(&own.data_type(&smaller.schema())?)
                && name_of(other).is_some_and(|name| push_to_scans(join.right(), name, filter))
            {
                keys.push((filter, Arc::clone(own)));
            }
        }
        if keys.is_empty() {
            return Ok(Transformed::no(step));
        }
        let smaller = GatherKeysExec::over(smaller, keys, scans, None);
        let larger = Arc::clone(join.right());
        step.with_new_children(vec![smaller, larger]).map(Transformed::yes)
    };
    Ok(plan.transform_down(connect)?.data)
}

fn needs_only_matches(join: &HashJoinExec) -> bool {
    use JoinType::*;
    matches!(join.join_type(), Inner | Left | LeftSemi | RightSemi | LeftAnti)
        && (*join.partition_mode(), join.null_equality())
            == (PartitionMode::CollectLeft, NullEquality::NullEqualsNothing)
        && join.left().properties().partitioning.partition_count() == 1
}

fn name_of(expr: &Arc<dyn PhysicalExpr>) -> Option<&str> {
    Some(expr.downcast_ref::<Column>()?.name())
}

/// Pushes a dynamic filter down to the scan of a column. It passes only through nodes where dropping a value affects no
/// rows but those that have it.
fn push_to_scans(step: &Plan, name: &str, filter: FilterId) -> bool {
    let position_in = |plan: &Plan| {
        let schema = plan.schema();
        let mut positions =
            (0..schema.fields().len()).filter(|at| schema.field(*at).name() == name);
        positions.next().filter(|_| positions.next().is_none())
    };
    let below =
        |expr| name_of(expr).is_some_and(|name| push_to_scans(step.children()[0], name, filter));
    let Some(position) = position_in(step).filter(|_| step.fetch().is_none()) else { return false };
    if let Some(scan) = step.downcast_ref::<ScanExec>() {
        scan.add_dynamic_filter(name, filter)
    } else if let Some(projection) = step.downcast_ref::<ProjectionExec>() {
        below(&projection.expr()[position].expr)
    } else if let Some(aggregate) = step.downcast_ref::<GroupByExec>() {
        aggregate.key_at(position).is_some_and(below)
    } else if let Some(aggregate) = step.downcast_ref::<AggregateExec>() {
        let is_plain =
            aggregate.limit_options().is_none() && !aggregate.group_expr().has_grouping_set();
        is_plain && aggregate.group_expr().expr().get(position).is_some_and(|it| below(&it.0))
    } else if let Some(window) = step.downcast_ref::<BucketWindowExec>() {
        window.partition_keys().iter().any(|key| name_of(key) == Some(name) && below(key))
    } else if step.is::<UnionExec>() {
        let into = |it: &Plan| push_to_scans(it, it.schema().field(position).name(), filter);
        step.children().into_iter().filter(|it| into(it)).count() > 0
    } else {
        let passes_rows_on = matches!(
            step.name(),
            "FilterExec"
                | "RepartitionExec"
                | "CoalescePartitionsExec"
                | "CooperativeExec"
                | "HashJoinExec"
                | "Opaque"
        );
        let has_it = |it: &&Plan| it.schema().column_with_name(name).is_some();
        match step.children().into_iter().filter(has_it).collect::<Vec<_>>()[..] {
            [source] if passes_rows_on => {
                push_to_scans(source, name, filter) | push_to_equal_keys(step, name, filter)
            }
            _ => false,
        }
    }
}

/// Where a join gives only rows with a partner, the partner's key has the same values.
fn push_to_equal_keys(step: &Plan, name: &str, filter: FilterId) -> bool {
    let is_matching = |it: &&HashJoinExec| {
        matches!(it.join_type(), JoinType::Inner | JoinType::LeftSemi | JoinType::RightSemi)
    };
    let Some(join) = step.downcast_ref().filter(is_matching) else { return false };
    let into = |(left, right): &&(_, _)| match (name_of(left), name_of(right)) {
        (Some(own), Some(other)) if own == name => push_to_scans(join.right(), other, filter),
        (Some(other), Some(own)) if own == name => push_to_scans(join.left(), other, filter),
        _ => false,
    };
    join.on().iter().filter(into).count() > 0
}
