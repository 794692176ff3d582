//! A step after each sort. The text of a sorted batch points into every batch that went in, and the
//! steps that hold it would be charged for all of those.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, SendableRecordBatchStream,
};
use futures_util::StreamExt;

#[derive(Debug)]
struct CompactExec(Arc<dyn ExecutionPlan>);

pub(super) fn after_sorts(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let wrap = |step: Arc<dyn ExecutionPlan>| match step.is::<SortExec>() {
        true => Ok(Transformed::yes(Arc::new(CompactExec(step)) as _)),
        false => Ok(Transformed::no(step)),
    };
    Ok(plan.transform_up(wrap)?.data)
}

fn compacted(batch: Result<RecordBatch>) -> Result<RecordBatch> {
    let (schema, columns, rows) = batch?.into_parts();
    let column = |column: ArrayRef| match (column.as_string_view_opt(), column.as_binary_view_opt())
    {
        (Some(texts), _) => Arc::new(texts.gc()) as ArrayRef,
        (_, Some(bytes)) => Arc::new(bytes.gc()),
        _ => column,
    };
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema,
        columns.into_iter().map(column).collect(),
        &options,
    )?)
}

impl DisplayAs for CompactExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for CompactExec {
    fn name(&self) -> &str {
        "CompactExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(inputs.pop().map_or(self, |input| Arc::new(Self(input))))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            self.0.execute(partition, context)?.map(compacted),
        )))
    }
}
