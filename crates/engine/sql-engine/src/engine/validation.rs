//! The task that validates the Athena dialect of a view, by planning it as the view's definer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lakebinder_catalog::{ClaimedValidation, PlannedView, System, VIEW_VALIDATION_TASK};
use lakebinder_model::{Error, ViewFailure};
use lakebinder_tasks::{DEFAULT_LEASE, Handler, Next, Task, TaskKind, Trigger};

use super::{Engine, Shared};
use crate::error::{Fault, Result};
use crate::execution::{STACK_BYTES, give_way};
use crate::plan::Planner;
use crate::syntax;

pub struct Validator {
    pub system: System,
    pub engine: Arc<Engine>,
}

impl Handler for Validator {
    fn kind(&self) -> TaskKind {
        let backoff = DEFAULT_LEASE..=DEFAULT_LEASE;
        TaskKind {
            backoff,
            stack_bytes: STACK_BYTES,
            ..TaskKind::new(VIEW_VALIDATION_TASK, Trigger::Queued)
        }
    }

    fn run(&self, task: &Task) -> Result<Next, Error> {
        give_way();
        let shared = &self.engine.0;
        let Some(claimed) = self.system.take_up_validation(&task.lease)? else {
            return Ok(Next::Done);
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| plan(shared, &claimed)));
        let outcome = match outcome
            .unwrap_or_else(|_| Fault::Internal.err("The text met a fault in lakebinder"))
        {
            // That says nothing about the view. Its lease runs out, and it is taken again.
            Err(error) if error.fault == Fault::Catalog => {
                return Err(Error::internal(error.message));
            }
            outcome => outcome.map_err(|error| ViewFailure {
                is_of_engine: true,
                message: format!(
                    "Validation through the connection {} failed: {error}",
                    claimed.connection
                ),
            }),
        };
        self.system.finish_validation(&claimed, outcome.as_ref()).map(|()| Next::Done)
    }
}

fn plan(shared: &Shared, claimed: &ClaimedValidation) -> Result<PlannedView> {
    let ClaimedValidation { definer, data_source, text, .. } = claimed;
    let (runner, session) = shared.session(definer.caller(), (None, None), Arc::default())?;
    let (relation, planned) = Planner::new(&session, &[]).plan_definition(
        definer,
        data_source.clone(),
        definer.database.to_string(),
        &syntax::query(text)?,
    )?;
    runner.optimised(&relation.plan).map(|_| planned)
}
