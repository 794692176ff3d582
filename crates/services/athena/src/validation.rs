//! The task that validates the texts of a view, by planning them as the view's definer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lakebinder_catalog::{System, VIEW_VALIDATION_TASK};
use lakebinder_model::{Error, ViewFailure};
use lakebinder_sql_engine::{Engine, STACK_BYTES, lower_thread_priority};
use lakebinder_sql_syntax::{Dialect, ErrorCode, parse_query};
use lakebinder_tasks::{DEFAULT_LEASE, Handler, Next, Task, TaskKind, Trigger};

pub struct ValidationHandler {
    pub system: System,
    pub engine: Arc<Engine>,
}

impl Handler for ValidationHandler {
    fn kind(&self) -> TaskKind {
        let backoff = DEFAULT_LEASE..=16 * DEFAULT_LEASE;
        TaskKind {
            backoff,
            stack_bytes: STACK_BYTES,
            ..TaskKind::new(VIEW_VALIDATION_TASK, Trigger::Queued)
        }
    }

    fn run(&self, task: &Task) -> Result<Next, Error> {
        lower_thread_priority();
        let claimed = match self.system.claim_validation(&task.lease) {
            Ok(Some(claimed)) => claimed,
            Ok(None) => return Ok(Next::Done),
            Err(error) => return Ok(Next::NotStarted(error)),
        };
        let mut planned = Vec::new();
        for (text, data_source) in &claimed.texts {
            let dialect = if text.dialect == lakebinder_model::Dialect::Redshift {
                Dialect::Redshift
            } else {
                Dialect::Athena
            };
            let plan = || {
                self.engine.describe_view(
                    &claimed.definer,
                    data_source.clone(),
                    (dialect, &parse_query(dialect, &text.original_text)?),
                )
            };
            let panicked = |_| {
                ErrorCode::Internal
                    .err("Internal error. Please report it with the text of the view")
            };
            match catch_unwind(AssertUnwindSafe(plan)).unwrap_or_else(panicked) {
                Ok(one) => planned.push(one),
                // These say nothing about the view, so the task is retried.
                Err(error) if matches!(error.code, ErrorCode::Catalog | ErrorCode::WorkerLost) => {
                    return Err(Error::internal(error.message));
                }
                Err(error) => {
                    let connection = text.connection.as_deref().unwrap_or_default();
                    let message =
                        format!("Validation through the connection {connection} failed: {error}");
                    return self
                        .system
                        .finish_validation(
                            &claimed,
                            Err(&ViewFailure { is_of_engine: true, message }),
                        )
                        .map(|()| Next::Done);
                }
            }
        }
        self.system.finish_validation(&claimed, Ok(&planned)).map(|()| Next::Done)
    }
}
