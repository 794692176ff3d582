//! The last changes to a physical plan. The process that runs a step makes them, so they are never encoded.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion_distributed::NetworkBoundaryExt;
use lakebinder_sql_functions::batches::{compacted, expanded_bytes};
use lakebinder_sql_functions::shared_values::is_shared;
use lakebinder_sql_scan::ScanContext;

use super::operators::{BucketWindowExec, GroupByExec, JoinExec};
use super::split::SplitExec;
use super::windows::WindowExec;
use super::{BatchObserver, ObserverExec, Plan, ProtectedExec, nested_loops, recursion};
use crate::remote::receiving;

/// A top-N keeps its rows in memory, and one of groups allocates them in advance. Above this limit a plain sort or
/// aggregation takes its place, which can spill.
const MAX_TOP_ROWS: usize = 100_000;

/// Leaves out the stages that run elsewhere.
pub(crate) fn finished(step: Plan, scans: &Arc<ScanContext>) -> Result<Plan> {
    if step.is_network_boundary() {
        return Ok(receiving(step));
    }
    let partitions = step.output_partitioning().partition_count();
    let step = step.map_children(|it| finished(it, scans).map(Transformed::yes))?.data;
    // The branches of a union that other tasks run arrive here as one empty partition each, so the union shrinks when it
    // is built again. The next stage still asks for every partition that was planned.
    let lacking = partitions.saturating_sub(step.output_partitioning().partition_count());
    if lacking > 0 {
        let rest = EmptyExec::new(step.schema()).with_partitions(lacking);
        return UnionExec::try_new(vec![step, Arc::new(rest)]);
    }
    if let Some(join) = JoinExec::like(&step) {
        return Ok(join);
    }
    let step = with_compact_inputs(step)?;
    let has_shared =
        |input: &Plan| input.schema().fields().iter().any(|it| is_shared(it.data_type()));
    Ok(if let Some(view) = step.downcast_ref::<ProtectedExec>() {
        view.with_hidden_plan(|inside| finished(inside, scans))?.unwrap_or(step)
    } else if let Some(sort) = step.downcast_ref::<SortExec>() {
        let sort: Plan = match sort.fetch().filter(|it| *it > MAX_TOP_ROWS) {
            Some(limit) => {
                let plain = SortExec::new(sort.expr().clone(), Arc::clone(sort.input()));
                Arc::new(LocalLimitExec::new(
                    Arc::new(plain.with_preserve_partitioning(sort.preserve_partitioning())),
                    limit,
                ))
            }
            None => step,
        };
        ObserverExec::over(sort, BatchCompactor)
    } else if let Some(aggregate) = step.downcast_ref::<AggregateExec>()
        && aggregate.limit_options().is_some_and(|it| it.limit > MAX_TOP_ROWS)
    {
        Arc::new(aggregate.with_new_limit_options(None))
    } else if let Some(query) = step.downcast_ref::<RecursiveQueryExec>() {
        Arc::clone(&step).with_new_children(recursion::bounded(query))?
    } else if let Some(join) = step.downcast_ref::<NestedLoopJoinExec>() {
        Arc::clone(&step).with_new_children(nested_loops::in_memory(join))?
    } else if let Some(window) = step.downcast_ref::<WindowAggExec>() {
        WindowExec::like(window)
    } else if step.is::<UnnestExec>() {
        SplitExec::by_rows(step)
    } else if let Some(filter) =
        step.downcast_ref::<FilterExec>().filter(|it| has_shared(it.input()))
    {
        // To put small batches together, it would copy the shared values of each.
        Arc::new(filter.with_batch_size(1)?)
    } else if let Some(projection) = step.downcast_ref::<ProjectionExec>() {
        let (mut copies_shared, mut constant_bytes) = (false, 0);
        let schema = step.schema();
        for (made, field) in
            projection.expr().iter().zip(schema.fields()).filter(|it| it.1.data_type().is_nested())
        {
            match made.expr.downcast_ref::<Literal>() {
                Some(constant) => constant_bytes += expanded_bytes(&constant.value().to_array()?),
                None => copies_shared |= !is_shared(field.data_type()) && !made.expr.is::<Column>(),
            }
        }
        if copies_shared && has_shared(projection.input()) || constant_bytes > 1 << 10 {
            let input = SplitExec::by_bytes(
                Arc::clone(projection.input()),
                scans.batch_bytes(),
                constant_bytes,
            );
            step.with_new_children(vec![input])?
        } else {
            step
        }
    } else {
        step
    })
}

/// The rows of our own steps point into all the text of a hash table or a bucket, and DataFusion's would be charged for
/// that with each batch that they hold.
fn with_compact_inputs(step: Plan) -> Result<Plan> {
    let holding = match step.name() {
        "SortExec" | "RepartitionExec" | "HashJoinExec" | "NestedLoopJoinExec"
        | "CrossJoinExec" | "WindowAggExec" | "RecursiveQueryExec" => step.children(),
        _ => return Ok(step),
    };
    let is_ours = |it: &Plan| {
        Ok(it.is::<JoinExec>() || it.is::<GroupByExec>() || it.is::<BucketWindowExec>())
    };
    let mut inputs = Vec::from_iter(holding.into_iter().cloned());
    if !inputs[0].exists(is_ours)? {
        return Ok(step);
    }
    inputs[0] = ObserverExec::over(Arc::clone(&inputs[0]), BatchCompactor);
    step.with_new_children(inputs)
}

/// A sorted batch points into the text of every input batch, and the steps that hold it would be charged for all of it.
#[derive(Debug)]
pub(super) struct BatchCompactor;

impl BatchObserver for BatchCompactor {
    fn name(&self) -> &'static str {
        "Compact"
    }

    fn on_batch(&self, batch: RecordBatch) -> Result<RecordBatch> {
        Ok(compacted(batch)?)
    }
}
