//! Work that the partitions of one step have in common.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ExecutionPlanProperties, Partitioning, PlanProperties, SendableRecordBatchStream,
};
use futures_util::future::{BoxFuture, Shared, try_join_all};
use futures_util::{FutureExt, Stream, StreamExt};
use lakebinder_sql_syntax::SqlError;

use crate::execution::Plan;
use crate::process::panicked;

type Outcome<T> = Shared<BoxFuture<'static, Result<Arc<T>, SqlError>>>;

/// A task that the first partition to need it starts. It is stopped when nothing refers to it any more.
pub struct SharedTask<T>(Mutex<Option<Outcome<T>>>);

impl<T: Send + Sync + 'static> SharedTask<T> {
    pub fn start<F>(&self, work: impl FnOnce() -> F) -> Outcome<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let start = || spawned(work()).map(|it| Ok(Arc::new(it?))).boxed().shared();
        locked(&self.0).get_or_insert_with(start).clone()
    }

    /// Frees the result, once no partition holds it.
    pub fn forget(&self) {
        locked(&self.0).take();
    }
}

impl<T> Default for SharedTask<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> fmt::Debug for SharedTask<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedTask")
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn spawned<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    SpawnedTask::spawn(work).map(|it| it.unwrap_or_else(|_| Err(panicked().into())))
}

/// Gives each partition of `input` to `consume`, in a task of its own.
pub async fn each_partition<T, F>(
    input: &Plan,
    context: &Arc<TaskContext>,
    consume: impl Fn(SendableRecordBatchStream) -> F,
) -> Result<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let partitions = 0..input.output_partitioning().partition_count();
    let streams = partitions.map(|it| input.execute(it, Arc::clone(context)));
    let streams = streams.collect::<Result<Vec<_>>>()?;
    let tasks = Vec::from_iter(streams.into_iter().map(|it| spawned(consume(it))));
    try_join_all(tasks).await
}

/// Of a step that promises nothing about the order of its rows, or which partition has them.
pub fn unordered(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Final,
        Boundedness::Bounded,
    ))
}

/// The output of one partition. It counts its rows for `EXPLAIN ANALYZE`, and lets other tasks have their turn.
pub fn output(
    schema: SchemaRef,
    (metrics, partition): (&ExecutionPlanMetricsSet, usize),
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> SendableRecordBatchStream {
    let metrics = BaselineMetrics::new(metrics, partition);
    let counted = batches.then(move |batch| {
        metrics.record_output(batch.as_ref().map_or(0, RecordBatch::num_rows));
        tokio::task::coop::consume_budget().map(|()| batch)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, counted))
}
