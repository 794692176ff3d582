//! Keeps a nested loop join from spilling. To spill, DataFusion reads the input a second time, and loses or repeats
//! rows. Only DataFusion's own out-of-memory error triggers the spill, so that error is converted to ours.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use lakebinder_sql_syntax::SqlError;

use super::observer::{BatchObserver, ObserverExec};

#[derive(Debug)]
struct OpaqueErrors;

pub(super) fn own_error(error: DataFusionError) -> DataFusionError {
    SqlError::from(error).into()
}

pub(super) fn in_memory(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let guard = |step: Arc<dyn ExecutionPlan>| {
        let Some(join) = step.downcast_ref::<NestedLoopJoinExec>() else {
            return Ok(Transformed::no(step));
        };
        let inputs = vec![
            ObserverExec::over(Arc::clone(join.left()), OpaqueErrors),
            Arc::clone(join.right()),
        ];
        step.with_new_children(inputs).map(Transformed::yes)
    };
    Ok(plan.transform_up(guard)?.data)
}

impl BatchObserver for OpaqueErrors {
    fn name(&self) -> &'static str {
        "InMemory"
    }

    fn on_batch(&self, batch: RecordBatch) -> Result<RecordBatch> {
        Ok(batch)
    }

    fn on_error(&self, error: DataFusionError) -> DataFusionError {
        own_error(error)
    }
}
