//! Hash aggregation. Each task aggregates its own rows first, and what does not stay small goes to buckets, which are
//! then merged one by one. One step can group the same rows in several ways.

mod planning;
mod table;

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, SendableRecordBatchStream,
};
use futures_util::{TryStreamExt, stream};
use lakebinder_sql_functions::arrays::batch_of;

use self::table::Aggregator;
use super::buckets::Bucket;
use super::tasks::{SharedTask, each_partition, locked, output};
use crate::execution::Plan;
use crate::execution::split::slices;

/// The groups of all tasks are merged without buckets if they are no more than this.
const MAX_UNCUT_GROUPS: usize = 1 << 15;

type Expression = Arc<dyn PhysicalExpr>;

#[derive(Clone, Debug)]
struct Call {
    function: Arc<AggregateFunctionExpr>,
    arguments: Vec<Expression>,
    /// Set if the arguments are the function's state, and are merged. It is the state of a group without rows.
    empty_state: Option<Vec<ArrayRef>>,
    filter: Option<Expression>,
}

/// One way to group the rows. Without keys it gives one row, even for no input.
#[derive(Debug)]
struct Grouping {
    input: SchemaRef,
    keys: Vec<Expression>,
    calls: Vec<Call>,
    /// Whether it gives the state of each call, and not its result.
    gives_states: bool,
    output: Vec<OutputColumn>,
}

#[derive(Clone, Debug)]
enum OutputColumn {
    /// By its position among the keys, and the results or states after them.
    Own(usize),
    Constant(ScalarValue),
}

#[derive(Debug)]
pub struct GroupByExec {
    input: Plan,
    groupings: Vec<Arc<Grouping>>,
    properties: Arc<PlanProperties>,
    work: Arc<SharedTask<Mutex<Vec<Work>>>>,
    metrics: ExecutionPlanMetricsSet,
}

enum Work {
    /// States that are still to be merged, and how often they have been cut into buckets.
    Merge(Arc<Grouping>, Bucket, u64),
    /// It has all rows of its groups.
    Finish(Box<Aggregator>),
}

impl GroupByExec {
    fn over(input: Plan, groupings: Vec<Arc<Grouping>>, properties: Arc<PlanProperties>) -> Plan {
        let (work, metrics) = Default::default();
        Arc::new(Self { input, groupings, properties, work, metrics })
    }

    /// The expression of the input that the output's column is, if it is a key of every group.
    pub fn key_at(&self, column: usize) -> Option<&Expression> {
        match (&self.groupings[..], &self.groupings[0].output[column]) {
            ([only], OutputColumn::Own(at)) => only.keys.get(*at),
            _ => None,
        }
    }
}

async fn aggregate_input(
    input: Plan,
    groupings: Vec<Arc<Grouping>>,
    context: Arc<TaskContext>,
    spills: Count,
) -> Result<Mutex<Vec<Work>>> {
    let consume = |mut batches: SendableRecordBatchStream| {
        let all = groupings
            .iter()
            .map(|it| Aggregator::new(it, 0, &context, &spills))
            .collect::<Result<Vec<_>>>();
        async move {
            let mut all = all?;
            while let Some(batch) = batches.try_next().await? {
                all.iter_mut().try_for_each(|it| it.add(&batch))?;
            }
            Ok(all)
        }
    };
    let mut tasks = Vec::from_iter(
        each_partition(&input, &context, consume).await?.into_iter().map(Vec::into_iter),
    );
    let mut work = Vec::new();
    for grouping in &groupings {
        let mut parts =
            Vec::from_iter(tasks.iter_mut().filter_map(Iterator::next).filter(|it| !it.is_empty()));
        let is_small = parts.iter().map(Aggregator::groups).sum::<usize>() <= MAX_UNCUT_GROUPS;
        if parts.iter().any(Aggregator::has_buckets) || parts.len() > 1 && !is_small {
            let cut =
                parts.into_iter().map(|it| super::tasks::spawned(async { it.into_buckets() }));
            let buckets = Bucket::merged(futures_util::future::try_join_all(cut).await?);
            work.extend(buckets.into_iter().map(|it| Work::Merge(Arc::clone(grouping), it, 1)));
        } else if parts.len() > 1 {
            let mut bucket = Bucket::default();
            for part in parts {
                bucket.push(part.into_states()?);
            }
            work.push(Work::Merge(Arc::clone(grouping), bucket, 1));
        } else {
            let only =
                parts.pop().map_or_else(|| Aggregator::new(grouping, 0, &context, &spills), Ok)?;
            work.push(Work::Finish(only.into()));
        }
    }
    work.reverse();
    Ok(work.into())
}

/// Does pieces of the work until one gives rows. `None` if no work is left.
fn next_rows(
    work: &Mutex<Vec<Work>>,
    schema: &SchemaRef,
    context: &Arc<TaskContext>,
    spills: &Count,
) -> Result<Option<RecordBatch>> {
    loop {
        let next = locked(work).pop();
        let whole = match next {
            None => return Ok(None),
            Some(Work::Finish(whole)) => *whole,
            Some(Work::Merge(grouping, bucket, depth)) => {
                let mut merged = Aggregator::new(&grouping, depth, context, spills)?;
                bucket.batches.into_iter().try_for_each(|it| merged.merge(&it.read()?))?;
                if merged.has_buckets() {
                    let smaller = Bucket::merged([merged.into_buckets()?]).into_iter();
                    locked(work).extend(
                        smaller.map(|it| Work::Merge(Arc::clone(&grouping), it, depth + 1)),
                    );
                    continue;
                }
                merged
            }
        };
        let grouping = Arc::clone(&whole.grouping);
        let Some((own, rows)) = whole.finish()? else { continue };
        let column = |it: &OutputColumn| -> Result<ArrayRef> {
            match it {
                OutputColumn::Own(at) => Ok(Arc::clone(&own[*at])),
                OutputColumn::Constant(value) => value.to_array_of_size(rows),
            }
        };
        let columns = grouping.output.iter().map(column).collect::<Result<_>>()?;
        return Ok(Some(batch_of(Arc::clone(schema), columns, rows)?));
    }
}

impl DisplayAs for GroupByExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |it: &Arc<Grouping>| {
            let keys = it.keys.iter().map(ToString::to_string);
            let calls = it.calls.iter().map(|it| it.function.fun().name());
            format!("[{}]: [{}]", Vec::from_iter(keys).join(", "), Vec::from_iter(calls).join(", "))
        };
        write!(f, "{}: {}", self.name(), Vec::from_iter(self.groupings.iter().map(list)).join(", "))
    }
}

impl ExecutionPlan for GroupByExec {
    fn name(&self) -> &str {
        "GroupBy"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(inputs.swap_remove(0), self.groupings.clone(), Arc::clone(&self.properties)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (input, groupings) = (Arc::clone(&self.input), self.groupings.clone());
        let (work, schema) = (Arc::clone(&self.work), self.schema());
        let batch_rows = context.session_config().batch_size();
        let spills = MetricBuilder::new(&self.metrics).spill_count(partition);
        let all = async move {
            let work = work
                .start(|| aggregate_input(input, groupings, Arc::clone(&context), spills.clone()))
                .await?;
            let next = move || next_rows(&work, &schema, &context, &spills).transpose();
            let pieces = stream::iter(std::iter::from_fn(next));
            Result::<_>::Ok(
                pieces.map_ok(move |it| stream::iter(slices(it, batch_rows).map(Ok))).try_flatten(),
            )
        };
        Ok(output(self.schema(), (&self.metrics, partition), stream::once(all).try_flatten()))
    }
}
