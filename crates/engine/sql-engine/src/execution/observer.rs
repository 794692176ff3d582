//! A step that sees each batch, and leaves the rows and their order as they are.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, SendableRecordBatchStream,
};
use futures_util::StreamExt;

pub(super) trait Tap: fmt::Debug + Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn pass(&self, batch: RecordBatch) -> Result<RecordBatch>;

    fn fail(&self, error: DataFusionError) -> DataFusionError {
        error
    }

    /// After the last batch of a partition.
    fn end(&self) {}
}

#[derive(Debug)]
pub(super) struct TapExec {
    input: Arc<dyn ExecutionPlan>,
    tap: Arc<dyn Tap>,
}

impl TapExec {
    pub fn over(input: Arc<dyn ExecutionPlan>, tap: impl Tap) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { input, tap: Arc::new(tap) })
    }
}

impl DisplayAs for TapExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for TapExec {
    fn name(&self) -> &str {
        self.tap.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.swap_remove(0), tap: Arc::clone(&self.tap) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (mut input, tap) = (self.input.execute(partition, context)?, Arc::clone(&self.tap));
        let batches = futures_util::stream::poll_fn(move |context| {
            let next = std::task::ready!(input.poll_next_unpin(context));
            if next.is_none() {
                tap.end();
            }
            Poll::Ready(next.map(|batch| tap.pass(batch.map_err(|it| tap.fail(it))?)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
