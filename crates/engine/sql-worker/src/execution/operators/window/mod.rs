//! Window functions, a bucket of partitions at a time. A bucket that does not fit in memory is left to DataFusion's
//! sort, which spills, and to the step that this one replaces.

mod aggregates;
mod functions;
mod order;

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{SortOptions, concat_batches, take_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ExecutionPlan, PlanProperties, SendableRecordBatchStream, WindowExpr,
};
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use lakebinder_sql_functions::arrays::batch_of;

use self::functions::Partitions;
use super::buckets::{Bucket, Partitioner, StoredBatch};
use super::keys::GroupKeys;
use super::tasks::{SharedTask, each_partition, locked, output, spawned, unordered};
use crate::execution::split::slices;
use crate::execution::step::display_by_name;
use crate::execution::{OpaqueExec, Plan, finished, scans_of};

/// Up to this many rows are one bucket.
const MAX_UNCUT_ROWS: usize = 1 << 15;
/// About what sorting takes for each row, and what each function does.
const WORKING_BYTES_PER_ROW: usize = 40;

#[derive(Clone, Debug)]
pub struct BucketWindowExec {
    input: Plan,
    /// DataFusion's step.
    model: Plan,
    /// They share their keys.
    functions: Arc<[Arc<dyn WindowExpr>]>,
    properties: Arc<PlanProperties>,
    buckets: Arc<SharedTask<Mutex<Vec<Bucket>>>>,
    metrics: ExecutionPlanMetricsSet,
}

impl BucketWindowExec {
    /// `None` unless the step is a window that needs a sort, and whose results are of a bounded size.
    pub fn like(step: &Plan, threads: usize) -> Result<Option<Plan>> {
        let bounded = step.downcast_ref().map(BoundedWindowAggExec::window_expr);
        let Some(functions) = bounded.or(step.downcast_ref().map(WindowAggExec::window_expr))
        else {
            return Ok(None);
        };
        let (input, first) = (Arc::clone(step.children()[0]), &functions[0]);
        let kinds = first.partition_by().iter().map(|it| it.data_type(&input.schema()));
        let kinds = kinds.collect::<Result<Vec<_>>>()?;
        let results = Vec::from_iter(
            step.schema().fields().iter().skip(input.schema().fields().len()).cloned(),
        );
        let is_alike = |it: &Arc<dyn WindowExpr>| {
            it.partition_by() == first.partition_by() && it.order_by() == first.order_by()
        };
        let fits = kinds.iter().all(GroupKeys::takes)
            && kinds.len() + first.order_by().len() > 0
            && results.iter().all(|it| !it.data_type().is_nested())
            && functions.iter().all(is_alike);
        Ok(fits.then(|| {
            let (buckets, metrics) = Default::default();
            let (model, properties) = (Arc::clone(step), unordered(step.schema(), threads));
            Arc::new(Self {
                input,
                model,
                functions: functions.into(),
                properties,
                buckets,
                metrics,
            }) as _
        }))
    }

    pub fn partition_keys(&self) -> &[Arc<dyn datafusion::physical_expr::PhysicalExpr>] {
        self.functions[0].partition_by()
    }

    async fn fill_buckets(self, context: Arc<TaskContext>) -> Result<Mutex<Vec<Bucket>>> {
        let spills = MetricBuilder::new(&self.metrics).spill_count(0);
        let consume = |mut batches: SendableRecordBatchStream| {
            let buckets = Partitioner::new(self.partition_keys().to_vec(), 0, &context, &spills);
            async move {
                let mut buckets = buckets?;
                while let Some(batch) = batches.try_next().await? {
                    buckets.add(batch)?;
                }
                Ok(buckets)
            }
        };
        let parts = each_partition(&self.input, &context, consume).await?;
        let is_small = !parts.iter().any(Partitioner::has_cut)
            && parts.iter().map(Partitioner::gathered_rows).sum::<usize>() <= MAX_UNCUT_ROWS;
        Ok(Mutex::new(match is_small {
            true => Bucket::merged(parts.into_iter().map(|it| vec![it.into_gathered()])),
            false => Bucket::merged(
                try_join_all(parts.into_iter().map(|it| spawned(async { it.finish() }))).await?,
            ),
        }))
    }

    fn rows_of(
        &self,
        bucket: Bucket,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let memory = MemoryConsumer::new("Window").register(context.memory_pool());
        let working_bytes = bucket.rows * WORKING_BYTES_PER_ROW * (1 + self.functions.len());
        if bucket.rows > u32::MAX as usize
            || memory.try_grow(2 * bucket.bytes + working_bytes).is_err()
        {
            return Ok(self.by_model(bucket, context)?.boxed());
        }
        let batches =
            bucket.batches.into_iter().map(StoredBatch::read).collect::<Result<Vec<_>>>()?;
        let rows = concat_batches(&self.input.schema(), &batches)?;
        drop((batches, bucket.memory));
        let (order, starts) = order::sorted(&rows, &*self.functions[0])?;
        let partitions = Partitions::new(take_record_batch(&rows, &order)?, starts);
        drop(rows);
        let mut columns = partitions.rows.columns().to_vec();
        for function in self.functions.iter() {
            columns.push(partitions.evaluate(&**function)?);
        }
        let all = batch_of(self.schema(), columns, bucket.rows)?;
        let batches = slices(all, context.session_config().batch_size());
        Ok(stream::iter(batches.map(move |batch| Ok((batch, &memory).0))).boxed())
    }

    fn by_model(
        &self,
        bucket: Bucket,
        context: &Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let schema = self.input.schema();
        let source = Arc::new(BucketStream(Arc::clone(&schema), Mutex::new(bucket)));
        let mut rows: Plan =
            Arc::new(StreamingTableExec::try_new(schema, vec![source], None, [], false, None)?);
        let keys = self
            .partition_keys()
            .iter()
            .map(|it| PhysicalSortExpr::new(Arc::clone(it), SortOptions::default()));
        if let Some(order) =
            LexOrdering::new(keys.chain(self.functions[0].order_by().iter().cloned()))
        {
            rows = Arc::new(SortExec::new(order, OpaqueExec::over(rows)));
        }
        let plan = Arc::clone(&self.model).with_new_children(vec![rows])?;
        finished(plan, &scans_of(context.session_config())?)?.execute(0, Arc::clone(context))
    }
}

/// Can be read once.
struct BucketStream(SchemaRef, Mutex<Bucket>);

impl std::fmt::Debug for BucketStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Bucket")
    }
}

impl PartitionStream for BucketStream {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches =
            stream::iter(std::mem::take(&mut *locked(&self.1)).batches).map(StoredBatch::read);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.0), batches))
    }
}

display_by_name!(BucketWindowExec);

impl ExecutionPlan for BucketWindowExec {
    fn name(&self) -> &str {
        "BucketWindow"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        let (buckets, metrics) = Default::default();
        Ok(Arc::new(Self { input: inputs.swap_remove(0), buckets, metrics, ..Self::clone(&self) }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let step = self.clone();
        let all = async move {
            // The task must not hold the step that holds it.
            let alone = Self { buckets: Arc::default(), ..step.clone() };
            let buckets = step.buckets.start(|| alone.fill_buckets(Arc::clone(&context))).await?;
            let each = std::iter::from_fn(move || locked(&buckets).pop());
            Result::<_>::Ok(
                stream::iter(each.map(move |it| step.rows_of(it, &context))).try_flatten(),
            )
        };
        Ok(output(self.schema(), (&self.metrics, partition), stream::once(all).try_flatten()))
    }
}
