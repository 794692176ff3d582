//! Compacts string views after each sort. A sorted batch points into the buffers of every input batch, and the
//! operators that hold it would be charged for all of them.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use lakebinder_sql_functions::arrays::batch_of;

use super::observer::{BatchObserver, ObserverExec};

#[derive(Debug)]
struct BatchCompactor;

pub(super) fn after_sorts(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let wrap = |step: Arc<dyn ExecutionPlan>| match step.is::<SortExec>() {
        true => Ok(Transformed::yes(ObserverExec::over(step, BatchCompactor))),
        false => Ok(Transformed::no(step)),
    };
    Ok(plan.transform_up(wrap)?.data)
}

impl BatchObserver for BatchCompactor {
    fn name(&self) -> &'static str {
        "Compact"
    }

    fn on_batch(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (schema, columns, rows) = batch.into_parts();
        let column =
            |column: ArrayRef| match (column.as_string_view_opt(), column.as_binary_view_opt()) {
                (Some(texts), _) => Arc::new(texts.gc()) as ArrayRef,
                (_, Some(bytes)) => Arc::new(bytes.gc()),
                _ => column,
            };
        Ok(batch_of(schema, columns.into_iter().map(column).collect(), rows)?)
    }
}
