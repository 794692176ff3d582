//! The step that reads the rows of a query which is computed once for all its readers.

use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, PlanProperties, SendableRecordBatchStream,
};
use futures_util::{TryStreamExt, stream};
use lakebinder_sql_functions::arrays::batch_of;
use lakebinder_sql_functions::batches::compacted;
use lakebinder_sql_scan::SpillFile;

use crate::execution::operators::buckets::{StoredBatch, spilling_reservation};
use crate::execution::operators::tasks::{SharedTask, each_partition, output, unordered};
use crate::execution::step::display_by_name;
use crate::execution::{Plan, add_dynamic_filters, finished, scans_of};

/// The batches of each partition.
pub(super) type Rows = SharedTask<Vec<(Vec<StoredBatch>, MemoryReservation)>>;

#[derive(Clone, Debug)]
pub struct MaterializedExec {
    /// It is not yet finished.
    query: Plan,
    rows: Arc<Rows>,
    columns: Vec<usize>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl MaterializedExec {
    pub(super) fn over(
        query: Plan,
        rows: Arc<Rows>,
        columns: Vec<usize>,
        schema: SchemaRef,
    ) -> Plan {
        let properties = unordered(schema, query.output_partitioning().partition_count());
        Arc::new(Self { query, rows, columns, properties, metrics: Default::default() })
    }

    pub fn query(&self) -> &Plan {
        &self.query
    }
}

async fn store(
    query: Plan,
    context: Arc<TaskContext>,
) -> Result<Vec<(Vec<StoredBatch>, MemoryReservation)>> {
    let scans = scans_of(context.session_config())?;
    let query = finished(add_dynamic_filters(query, &scans)?, &scans)?;
    let consume = |mut batches: SendableRecordBatchStream| {
        let (memory, context) =
            (spilling_reservation("Materialized", &context), Arc::clone(&context));
        async move {
            let (mut all, mut file) = (Vec::new(), None);
            while let Some(batch) = batches.try_next().await? {
                let batch = compacted(batch)?;
                let fits = file.is_none() && memory.try_grow(batch.get_array_memory_size()).is_ok();
                let mut batch = StoredBatch::InMemory(batch);
                if let Some(file) = &file {
                    batch.spill(file)?;
                }
                all.push(batch);
                // Its readers will need the memory.
                if !fits && file.is_none() {
                    let file = file.insert(Arc::new(Mutex::new(SpillFile::new(&context)?)));
                    all.iter_mut().try_for_each(|it| it.spill(file))?;
                    memory.free();
                }
            }
            Ok((all, memory))
        }
    };
    each_partition(&query, &context, consume).await
}

display_by_name!(MaterializedExec);

impl ExecutionPlan for MaterializedExec {
    fn name(&self) -> &str {
        "Materialized"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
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
            let rows = step.rows.start(|| store(Arc::clone(&step.query), context)).await?;
            let projected = move |stored: StoredBatch| {
                let batch = stored.read()?;
                let columns = step.columns.iter().map(|at| Arc::clone(batch.column(*at))).collect();
                Ok(batch_of(step.schema(), columns, batch.num_rows())?)
            };
            Result::<_>::Ok(stream::iter(rows[partition].0.clone().into_iter().map(projected)))
        };
        Ok(output(self.schema(), (&self.metrics, partition), stream::once(all).try_flatten()))
    }
}
