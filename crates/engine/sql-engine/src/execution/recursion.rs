//! Ends a recursive query that does not end by itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;

use super::tap::{Tap, TapExec};
use crate::error::Fault;

const MOST_ROUNDS: usize = 10_000;

#[derive(Debug, Default)]
struct Rounds(AtomicUsize);

pub(super) fn bounded(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let bind = |step: Arc<dyn ExecutionPlan>| {
        let Some(query) = step.downcast_ref::<RecursiveQueryExec>() else {
            return Ok(Transformed::no(step));
        };
        let inputs = vec![
            Arc::clone(query.static_term()),
            TapExec::over(Arc::clone(query.recursive_term()), Rounds::default()),
        ];
        step.with_new_children(inputs).map(Transformed::yes)
    };
    Ok(plan.transform_up(bind)?.data)
}

impl Tap for Rounds {
    fn name(&self) -> &'static str {
        "CountRounds"
    }

    fn pass(&self, batch: RecordBatch) -> Result<RecordBatch> {
        match batch.num_rows() > 0 && self.0.load(Ordering::Relaxed) >= MOST_ROUNDS {
            true => Err(Fault::Limit
                .because(format!("Recursion depth limit exceeded ({MOST_ROUNDS})"))
                .into()),
            false => Ok(batch),
        }
    }

    fn end(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}
