//! What the worker that validates views asks of the catalog. These calls are the server's own.

use std::time::Duration;

use lakebinder_model::{
    AccountId, Action, Anchor, Caller, Error, ErrorKind, ErrorObject, ObjectId, Principal,
    RequestContext, Result, Subject, Timestamp, ViewFailure, ViewState, ViewStatus,
};
use lakebinder_store::{TableRecord, Writer};

use super::{Definer, PlannedView, put_status};
use crate::Catalog;
use crate::scope::{Scope, Written, item_outcome};

const LEASE_MILLIS: i64 = 10_000;
/// A text that keeps taking its node down must not do so for ever.
const MOST_ATTEMPTS: i32 = 5;

/// One node's turn at one change.
pub struct ClaimedValidation {
    view: ObjectId,
    request: RequestContext,
    attempt: i32,
    pub text: String,
    pub connection: String,
    pub definer: Definer,
    /// The connection's name for the view's account.
    pub data_source: Option<String>,
}

impl Catalog {
    /// Returns early when a view is changed on this node, or [`Self::wake_validators`] is called.
    pub fn wait_for_validation(&self, longest: Duration) {
        self.validation_bell.wait(longest);
    }

    pub fn wake_validators(&self) {
        self.validation_bell.ring();
    }

    /// Takes a change that is queued, or has lost its node.
    pub fn claim_validation(&self) -> Result<Option<ClaimedValidation>> {
        for id in self.store.look_up(|tx| tx.validations_due(Timestamp::now(), 16))? {
            let claimed = self.with_pending(id, |scope, tx, view, status| {
                let now = Timestamp::now();
                // Each attempt gets longer, in case it was only slow.
                let until =
                    Timestamp(now.0 + (LEASE_MILLIS << status.attempts.clamp(0, MOST_ATTEMPTS)));
                if !tx.lease_validation(id, now, until)? {
                    return Ok((None, None));
                }
                let status = ViewStatus {
                    state: ViewState::InProgress,
                    attempts: status.attempts + 1,
                    updated_at: Timestamp::this_second(),
                    ..status
                };
                match item_outcome(scope.claimed(view, &status))? {
                    Ok(claimed) => put_status(tx, view, status).map(|()| (Some(claimed), None)),
                    Err(error) => scope
                        .fail(tx, view, status, refusal(&error))
                        .map(|((), change)| (None, change)),
                }
            })?;
            if let Some(claimed) = claimed.flatten() {
                return Ok(Some(claimed));
            }
        }
        Ok(None)
    }

    /// Does nothing if the view is gone, or another node has taken over.
    pub fn finish_validation(
        &self,
        claimed: &ClaimedValidation,
        outcome: Result<&PlannedView, &ViewFailure>,
    ) -> Result<()> {
        let finished = self.with_pending(claimed.view, |scope, tx, view, status| {
            if (&status.request, status.attempts) != (&claimed.request, claimed.attempt) {
                return Ok(((), None));
            }
            let commit = |planned| {
                item_outcome(scope.commit_view(
                    tx,
                    view,
                    &claimed.definer,
                    status.clone(),
                    Some(planned),
                ))
            };
            match outcome.map(commit) {
                Ok(Ok(Ok(written))) => tx.delete_validation(view.id).map(|()| written),
                Ok(Ok(Err(error))) => scope.fail(tx, view, status, refusal(&error)),
                Ok(Err(error)) => Err(error),
                Err(failure) => scope.fail(tx, view, status, failure.clone()),
            }
        });
        finished.map(drop)
    }

    /// Runs `work` on the locked view. `None` if it is gone, or has no change pending.
    fn with_pending<T>(
        &self,
        id: ObjectId,
        work: impl Fn(Scope<'_>, &Writer<'_>, &TableRecord, ViewStatus) -> Written<T>,
    ) -> Result<Option<T>> {
        let server = |account: AccountId| {
            let request = RequestContext {
                service: "glue".into(),
                operation: "ValidateView".into(),
                ..RequestContext::default()
            };
            Caller::of_server(Principal::Root(account), request)
        };
        self.write(&server(self.first_account()), None, |scope, tx| {
            scope.require_in_own_account()?;
            let view = scope.lock_table(id)?;
            match view.as_ref().and_then(|it| {
                Some((it, it.definition.status.as_ref().filter(|it| it.state.is_pending())?))
            }) {
                Some((view, status)) => work(scope, tx, view, ViewStatus::clone(status))
                    .map(|(answer, change)| (Some(answer), change)),
                None => tx.delete_validation(id).map(|()| (None, None)),
            }
        })
    }
}

fn refusal(error: &Error) -> ViewFailure {
    ViewFailure { is_of_engine: false, message: error.message().to_owned() }
}

impl Scope<'_> {
    fn claimed(&self, view: &TableRecord, status: &ViewStatus) -> Result<ClaimedValidation> {
        if status.attempts > MOST_ATTEMPTS {
            let message = format!(
                "The validation was begun {MOST_ATTEMPTS} times, and each time its node stopped answering."
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let database = self
            .database_of(Anchor::of_table(view))?
            .ok_or_else(|| Error::not_found("Database not found.").about(ErrorObject::Database))?;
        let athena = status
            .change
            .athena()
            .ok_or_else(|| Error::invalid("The change has no text to validate."))?;
        let definer =
            self.definer(status.change.definer.as_deref().unwrap_or_default(), &database)?;
        let connection = athena.connection.clone().unwrap_or_default();
        Ok(ClaimedValidation {
            view: view.id,
            request: status.request.clone(),
            attempt: status.attempts,
            text: athena.original_text.clone(),
            data_source: self.data_source(&definer, &connection)?,
            connection,
            definer,
        })
    }

    fn fail(
        &self,
        tx: &Writer<'_>,
        view: &TableRecord,
        status: ViewStatus,
        failure: ViewFailure,
    ) -> Written<()> {
        let status = ViewStatus {
            state: ViewState::Failed,
            failure: Some(failure),
            updated_at: Timestamp::this_second(),
            ..status
        };
        put_status(tx, view, status)?;
        tx.delete_validation(view.id)?;
        Ok(((), Some(self.change_in(view, Action::Delete, Subject::ViewValidation, Vec::new()))))
    }
}
