//! Lets concurrent writes to SQLite share one transaction, and so one sync.
//!
//! Each write runs in its own savepoint, and whoever finds nobody behind it in the queue commits
//! for all. No member is answered before that, not even with a refusal, because the refusal may
//! rest on another member's change.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use lakebinder_model::{Error, ErrorKind, Result};
use rusqlite::Connection;

use super::Work;
use super::sqlite::command;

/// Bounds how long the first member waits.
const MAX_GROUP_SIZE: usize = 32;

pub(super) struct GroupCommit {
    queued: AtomicUsize,
    state: Mutex<State>,
}

struct State {
    connection: Connection,
    members: usize,
    outcome: Arc<OnceLock<Result<()>>>,
}

impl GroupCommit {
    pub fn new(connection: Connection) -> Self {
        Self {
            queued: AtomicUsize::new(0),
            state: Mutex::new(State { connection, members: 0, outcome: Arc::default() }),
        }
    }

    pub fn run(&self, work: Work<'_>) -> Result<()> {
        self.queued.fetch_add(1, Ordering::SeqCst);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.queued.fetch_sub(1, Ordering::SeqCst);
        let group_outcome = Arc::clone(&state.outcome);
        let own_outcome = state.join(work);
        if state.members > 0
            && (state.members >= MAX_GROUP_SIZE || self.queued.load(Ordering::SeqCst) == 0)
        {
            state.commit();
        }
        drop(state);
        group_outcome.wait().clone().and(own_outcome)
    }
}

impl State {
    fn join(&mut self, work: Work<'_>) -> Result<()> {
        let is_first = self.members == 0;
        self.members += 1;
        let connection = &self.connection;
        // The first member needs no savepoint: it can undo the whole transaction.
        if let Err(error) =
            command(connection, if is_first { "BEGIN IMMEDIATE" } else { "SAVEPOINT member" })
        {
            return self.abandon(error);
        }
        // A panic must not leave the other members waiting for ever.
        let outcome = catch_unwind(AssertUnwindSafe(|| work(connection)))
            .unwrap_or_else(|_| Err(Error::internal("A write panicked, and was undone.")));
        let ended = match &outcome {
            Ok(()) if is_first => Ok(()),
            Ok(()) => command(connection, "RELEASE member"),
            // On a full disk SQLite may already have undone everything.
            Err(error) if is_first || connection.is_autocommit() => Err(error.clone()),
            Err(_) => command(connection, "ROLLBACK TO member")
                .and_then(|()| command(connection, "RELEASE member")),
        };
        ended.or_else(|error| self.abandon(error)).and(outcome)
    }

    fn commit(&mut self) {
        let outcome = command(&self.connection, "COMMIT").map_err(|error| match error.kind() {
            ErrorKind::StorageFull => error,
            _ => Error::new(ErrorKind::OutcomeUnknown, "The store did not confirm the commit.")
                .caused_by(error),
        });
        self.end(outcome);
    }

    fn abandon(&mut self, error: Error) -> Result<()> {
        self.end(Err(error.clone()));
        Err(error)
    }

    fn end(&mut self, outcome: Result<()>) {
        if !self.connection.is_autocommit() {
            // Should this fail too, the next BEGIN reports it.
            let _ = command(&self.connection, "ROLLBACK");
        }
        self.members = 0;
        std::mem::take(&mut self.outcome).get_or_init(|| outcome);
    }
}
