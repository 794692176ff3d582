//! The background thread that validates the Athena dialect of views, by planning it as their definer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use lakebinder_catalog::{ClaimedValidation, PlannedView};
use lakebinder_model::{Error, ViewFailure};
use lakebinder_sql_engine::{STACK_BYTES, lower_thread_priority};
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::{Athena, Shared};

/// How soon the work of another node, or of this one's last run, is found.
const PAUSE: Duration = Duration::from_secs(1);

/// Stops when dropped.
pub struct Validator {
    shared: Arc<Shared>,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Athena {
    pub fn start_validator(&self) -> std::io::Result<Validator> {
        let (shared, is_stopping) = (Arc::clone(&self.0), Arc::new(AtomicBool::new(false)));
        let (own, stop) = (Arc::clone(&shared), Arc::clone(&is_stopping));
        let thread = std::thread::Builder::new()
            .name("validator".into())
            .stack_size(STACK_BYTES)
            .spawn(move || {
            lower_thread_priority();
            while !stop.load(Ordering::Relaxed) {
                match validate_one(&own) {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(error) => tracing::warn!(
                        cause = error.for_log(),
                        "a view could not be validated, and will be tried again"
                    ),
                }
                own.catalog.wait_for_validation(PAUSE);
            }
        })?;
        Ok(Validator { shared, is_stopping, thread: Some(thread) })
    }
}

/// False if none was waiting.
fn validate_one(shared: &Shared) -> Result<bool, Error> {
    let Some(claimed) = shared.catalog.claim_validation()? else { return Ok(false) };
    let outcome = catch_unwind(AssertUnwindSafe(|| plan(shared, &claimed)));
    let outcome = match outcome
        .unwrap_or_else(|_| ErrorCode::Internal.err("The text met a fault in lakebinder"))
    {
        // That says nothing about the view. Its lease runs out, and it is taken again.
        Err(error) if error.code == ErrorCode::Catalog => {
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
    shared.catalog.finish_validation(&claimed, outcome.as_ref()).map(|()| true)
}

fn plan(shared: &Shared, claimed: &ClaimedValidation) -> Result<PlannedView> {
    let ClaimedValidation { definer, data_source, text, .. } = claimed;
    shared.engine.describe_view(
        definer,
        data_source.clone(),
        &lakebinder_sql_syntax::parse_query(text)?,
    )
}

impl Drop for Validator {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        self.shared.catalog.wake_validators();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
