//! Transactions. Outside `BEGIN`, the statements up to the next sync are one transaction, as in PostgreSQL.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lakebinder_catalog::{DatabaseTransaction, Edit, MAX_TRANSACTION_AGE};
use lakebinder_model::redshift::Privileges;
use lakebinder_model::{Caller, ErrorKind, ObjectId, excerpt};
use lakebinder_sql_syntax::redshift::{TransactionCommand, TransactionMode};
use lakebinder_sql_syntax::{ErrorCode, Result};

use super::{Session, Settings};
use crate::failure::failure;
use crate::lock;
use crate::names::Snapshot;
use crate::statement::{Statement, caller_for};

const MAX_SAVEPOINTS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum TransactionStatus {
    Idle,
    InBlock,
    Failed,
}

pub(crate) struct Transaction {
    pub database: DatabaseTransaction,
    pub snapshot: Option<Arc<Snapshot>>,
    /// The folders of the tables that are not in the store: the transaction's new ones, and the temporary ones.
    pub folders: Vec<ObjectId>,
    pub has_locks: bool,
    status: TransactionStatus,
    /// Whether the client has sent several statements as one text.
    is_script: bool,
    pub(super) mode: TransactionMode,
    savepoints: Vec<Savepoint>,
    /// The settings after a rollback, and after a commit.
    pub(super) settings: [Arc<Settings>; 2],
    /// Since when the session has had files that only it knows of.
    private_since: Option<Instant>,
}

struct Savepoint {
    name: String,
    edits: usize,
    settings: [Arc<Settings>; 2],
}

impl Transaction {
    pub(super) fn new(database: DatabaseTransaction, settings: &Arc<Settings>) -> Self {
        Self {
            database,
            snapshot: None,
            folders: Vec::new(),
            has_locks: false,
            status: TransactionStatus::Idle,
            is_script: false,
            mode: TransactionMode::default(),
            savepoints: Vec::new(),
            settings: [Arc::clone(settings), Arc::clone(settings)],
            private_since: None,
        }
    }

    pub fn check_may_write(&self, tag: &str) -> Result<()> {
        match self.mode.is_read_only.unwrap_or(self.settings[0].is_read_only()) {
            true => {
                ErrorCode::ReadOnly.err(format!("cannot execute {tag} in a read-only transaction"))
            }
            false => Ok(()),
        }
    }

    /// For what commits by itself, and so could not be rolled back.
    pub fn check_is_alone(&self, what: &str) -> Result<()> {
        if self.status == TransactionStatus::Idle
            && !self.is_script
            && self.database.edit_count() == 0
        {
            return Ok(());
        }
        ErrorCode::InTransaction.err(format!("{what} cannot run inside a transaction block. Switch autocommit on, and send it by itself"))
    }

    pub(super) fn is_serializable(&self) -> bool {
        self.mode.is_serializable.unwrap_or(self.settings[0].is_serializable())
    }
}

impl Session {
    pub fn status(&self) -> TransactionStatus {
        self.transaction.status
    }

    /// Comes before the statements of a text that has several.
    pub fn begin_script(&mut self) {
        self.transaction.is_script = true;
    }

    /// Commits, unless the client has begun a transaction.
    pub fn sync(&mut self) -> Result<()> {
        self.transaction.is_script = false;
        match self.status() {
            TransactionStatus::Idle if self.transaction.database.edit_count() > 0 => {
                self.commit(&caller_for(&self.caller, "COMMIT"))
            }
            TransactionStatus::Idle => {
                self.finish(true);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn fail(&mut self) {
        self.transaction.is_script = false;
        match self.status() {
            TransactionStatus::Idle => self.finish(false),
            // Only a savepoint could bring the edits back, so others need not wait for the client's ROLLBACK.
            _ if self.transaction.savepoints.is_empty() => {
                self.finish(false);
                self.transaction.status = TransactionStatus::Failed;
            }
            _ => self.transaction.status = TransactionStatus::Failed,
        }
    }

    pub(super) fn begin_statement(&mut self, statement: &Statement) -> Result<()> {
        let transaction = &mut self.transaction;
        if transaction.status == TransactionStatus::Failed {
            return ErrorCode::FailedTransaction.err(
                "current transaction is aborted, commands ignored until end of transaction block",
            );
        }
        self.node
            .system
            .redshift()
            .refresh(&statement.caller, &mut transaction.database)
            .map_err(failure)?;
        if transaction.snapshot.is_none() && transaction.is_serializable() {
            let (state, (read, written)) =
                (Arc::clone(transaction.database.state()), Default::default());
            transaction.snapshot = Some(Snapshot { state, read, written }.into());
        }
        self.check_age()
    }

    fn check_age(&self) -> Result<()> {
        if self.transaction.private_since.is_none_or(|it| it.elapsed() < MAX_TRANSACTION_AGE) {
            return Ok(());
        }
        let hours = MAX_TRANSACTION_AGE.as_secs() / 3600;
        let reason = ErrorCode::Terminated.because(format!(
            "The session has had temporary tables or uncommitted writes for {hours} hours"
        ));
        self.peer.terminate(reason.clone());
        Err(reason)
    }

    pub(crate) fn edit(&mut self, edit: Edit) -> Result<()> {
        self.transaction.private_since.get_or_insert_with(Instant::now);
        self.transaction.database.apply(edit).map_err(failure)
    }

    /// Returns the tag, if it is not the command's own.
    pub(super) fn control(
        &mut self,
        statement: &Statement,
        command: TransactionCommand,
    ) -> Result<Option<&'static str>> {
        let status = self.status();
        match command {
            TransactionCommand::Begin(_) if status != TransactionStatus::Idle => {
                self.notice("there is already a transaction in progress")
            }
            TransactionCommand::Begin(mode) => {
                self.transaction.status = TransactionStatus::InBlock;
                self.set_mode(mode)?;
            }
            TransactionCommand::SetMode(mode) => self.set_mode(mode)?,
            TransactionCommand::SetDefaultMode(mode) => self.set_default_mode(mode)?,
            TransactionCommand::Commit if status != TransactionStatus::Failed => {
                self.commit(&statement.caller)?
            }
            TransactionCommand::Commit | TransactionCommand::Rollback => {
                self.finish(false);
                return Ok(Some("ROLLBACK"));
            }
            _ if status == TransactionStatus::Idle => {
                return ErrorCode::NoTransaction
                    .err("A savepoint can only be used in transaction blocks");
            }
            TransactionCommand::Savepoint(_)
                if self.transaction.savepoints.len() >= MAX_SAVEPOINTS =>
            {
                return ErrorCode::Limit
                    .err(format!("A transaction has at most {MAX_SAVEPOINTS} savepoints"));
            }
            TransactionCommand::Savepoint(name) => {
                let Transaction { database, savepoints, settings, .. } = &mut self.transaction;
                let settings = [Arc::clone(&self.settings), Arc::clone(&settings[1])];
                savepoints.push(Savepoint {
                    name: excerpt(&name),
                    edits: database.edit_count(),
                    settings,
                });
            }
            TransactionCommand::Release(name) => {
                self.savepoint(&name).map(|at| self.transaction.savepoints.truncate(at))?
            }
            TransactionCommand::RollbackTo(name) => {
                let at = self.savepoint(&name)?;
                let transaction = &mut self.transaction;
                transaction.savepoints.truncate(at + 1);
                transaction
                    .database
                    .roll_back_to(transaction.savepoints[at].edits)
                    .map_err(failure)?;
                [self.settings, transaction.settings[1]] =
                    transaction.savepoints[at].settings.clone();
                transaction.status = TransactionStatus::InBlock;
            }
        }
        Ok(None)
    }

    /// A transaction's snapshot is taken at its first statement after this.
    pub(super) fn set_mode(&mut self, mode: TransactionMode) -> Result<()> {
        let transaction = &mut self.transaction;
        if mode.is_serializable.is_some_and(|it| it != transaction.is_serializable())
            && transaction.database.edit_count() > 0
        {
            return ErrorCode::InTransaction
                .err("The isolation level must be set before the transaction writes");
        }
        let TransactionMode { is_serializable, is_read_only } = transaction.mode;
        transaction.mode = TransactionMode {
            is_serializable: mode.is_serializable.or(is_serializable),
            is_read_only: mode.is_read_only.or(is_read_only),
        };
        transaction.snapshot.take_if(|it| {
            mode.is_serializable == Some(false)
                || lock(&it.read).is_empty() && lock(&it.written).is_empty()
        });
        Ok(())
    }

    fn savepoint(&self, name: &str) -> Result<usize> {
        let (name, all) = (excerpt(name), &self.transaction.savepoints);
        all.iter().rposition(|it| it.name == name).ok_or_else(|| {
            ErrorCode::NoSavepoint.because(format!("savepoint \"{name}\" does not exist"))
        })
    }

    fn commit(&mut self, caller: &Caller) -> Result<()> {
        let outcome = self.check_age().and_then(|()| self.expect_reads()).and_then(|()| {
            let committed = self.node.system.redshift().commit(
                caller,
                &mut self.transaction.database,
                self.node.timeout * 2,
            );
            committed.map_err(|error| {
                // The tables may exist now, so their folders must stay.
                if error.kind() == ErrorKind::OutcomeUnknown {
                    self.transaction.folders.clear();
                }
                failure(error)
            })
        });
        self.finish(outcome.is_ok());
        outcome
    }

    /// A serializable transaction that writes must have read the tables as they are at its commit.
    fn expect_reads(&mut self) -> Result<()> {
        let Some(snapshot) = self
            .transaction
            .snapshot
            .clone()
            .filter(|_| self.transaction.database.edit_count() > 0)
        else {
            return Ok(());
        };
        let only_read = &*lock(&snapshot.read) - &*lock(&snapshot.written);
        let mut tables = only_read
            .into_iter()
            .filter_map(|id| snapshot.state.relation(ObjectId::NONE, id, Privileges::NONE).ok());
        tables.try_for_each(|it| self.edit(Edit::Expect(Arc::clone(it))))
    }

    /// Starts the next transaction afresh. What has not been committed is rolled back.
    fn finish(&mut self, has_committed: bool) {
        let transaction = &mut self.transaction;
        // With no edit left, nothing can fail.
        let _ = transaction.database.roll_back_to(0);
        self.cursors.clear();
        self.settings = Arc::clone(&transaction.settings[usize::from(has_committed)]);
        transaction.settings = [Arc::clone(&self.settings), Arc::clone(&self.settings)];
        (transaction.status, transaction.mode, transaction.snapshot) =
            (TransactionStatus::Idle, TransactionMode::default(), None);
        transaction.savepoints.clear();
        transaction.private_since.take_if(|_| !transaction.database.has_temporary_relations());
        if std::mem::take(&mut transaction.has_locks) {
            self.node.locks.release_all(self.peer.pid);
        }
        let state = Arc::clone(transaction.database.state());
        let relation = |id: &ObjectId| state.relation(ObjectId::NONE, *id, Privileges::NONE).ok();
        let unused =
            Vec::from_iter(transaction.folders.extract_if(.., |id| relation(id).is_none()));
        transaction.folders.retain(|id| relation(id).is_some_and(|it| it.is_temporary()));
        self.release(&unused);
    }

    fn release(&self, folders: &[ObjectId]) {
        // If this fails, the folders go a day later.
        if !folders.is_empty() {
            let _ =
                self.node.system.redshift().release_folders(&self.caller, folders, Duration::ZERO);
        }
    }

    pub(super) fn discard_all(&mut self, statement: &Statement) -> Result<()> {
        self.transaction.check_is_alone("DISCARD ALL")?;
        let ids = BTreeSet::from_iter(
            self.transaction
                .database
                .state()
                .visible_relations(ObjectId::NONE)
                .filter(|it| it.is_temporary())
                .map(|it| it.id),
        );
        if !ids.is_empty() {
            self.edit(Edit::DropRelations { ids, cascades: true })?;
        }
        self.prepared.clear();
        self.reset_settings();
        self.commit(&statement.caller)
    }

    pub(super) fn end(&mut self) {
        self.finish(false);
        self.release(&self.transaction.folders);
    }
}
