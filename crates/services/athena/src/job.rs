//! One query, from its turn to its record in the store.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lakebinder_catalog::{Admission, Catalog, QueryEnd};
use lakebinder_model::{Caller, ErrorKind, Query, QueryFailure, QueryOutcome, Timestamp};

use super::{Shared, audit};
use crate::error::{Fault, Result};
use crate::session::Control;
use crate::statements::Run;
use crate::syntax::ast::{Expr, Statement};

pub(super) struct Job {
    pub caller: Caller,
    pub query: Query,
    pub admission: Admission,
    pub statement: Statement,
    pub placeholders: usize,
    pub parameters: Vec<Expr>,
}

impl Job {
    pub fn run(self, shared: &Shared, control: Arc<Control>) {
        let queued_millis = Timestamp::now().0 - self.query.submitted_at.0;
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.execute(shared, &control, queued_millis)));
        let Err(error) =
            outcome.unwrap_or_else(|_| Fault::Internal.err("The query met a fault in lakebinder"))
        else {
            return;
        };
        let failure = error.failure();
        // The message stays out of the log, because it may quote data.
        tracing::info!(query = self.query.id, error = failure.name, "query failed");
        let outcome =
            QueryOutcome { queued_millis, scanned: control.scanned(), ..QueryOutcome::default() };
        fail(&shared.catalog, &self.caller, &self.query.id, failure, outcome);
    }

    fn execute(&self, shared: &Shared, control: &Arc<Control>, queued_millis: i64) -> Result<()> {
        let (expected, found) = (self.placeholders, self.parameters.len());
        if expected > 0 && expected != found {
            return Fault::InvalidParameters.err(format!(
                "Incorrect number of parameters: expected {expected} but found {found}"
            ));
        }
        if let Some(most) = self.admission.settings.most_scanned_bytes {
            let _ = control.most_bytes.set(most);
        }
        let chosen =
            (self.query.request.catalog.as_deref(), self.query.request.database.as_deref());
        // The call that started the query has its own record.
        let caller = Caller { trace: Arc::default(), ..self.caller.clone() };
        let (runner, session) = shared.session(&caller, chosen, Arc::clone(control))?;
        let mut run = Run::new(&session, runner, &self.query, &self.admission, &self.parameters);
        let outcome = run.execute(&self.statement).and_then(|()| run.commit(queued_millis));
        audit::note_outcome(&session, &self.statement, &outcome);
        outcome
    }
}

/// If even this fails, the query's lease runs out, and any node then fails it.
pub(super) fn fail(
    catalog: &Catalog,
    caller: &Caller,
    id: &str,
    failure: QueryFailure,
    outcome: QueryOutcome,
) {
    let ending = QueryEnd {
        outcome: QueryOutcome { failure: Some(failure), ..outcome },
        ..QueryEnd::default()
    };
    if let Err(error) = catalog.end_query(caller, id, &ending)
        && error.kind() != ErrorKind::Cancelled
    {
        tracing::warn!(
            query = id,
            cause = error.for_log(),
            "the failure of a query could not be recorded"
        );
    }
}
