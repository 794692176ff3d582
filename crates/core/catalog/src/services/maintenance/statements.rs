//! The record of a running SQL statement that is no Athena query. It is a task, whose lease its node holds from the start.
//! If that node dies, the task's handler fails the statement, and its files are removed.

use lakebinder_model::{Caller, Error, Location, Result, TableRef, Timestamp};
use lakebinder_store::{Lease, Writer};
use lakebinder_tasks::DEFAULT_LEASE;

use crate::files::writes;
use crate::ids::new_uuid;
use crate::services::glue::edits::apply;
use crate::{Permit, STATEMENT_TASK, System, TableEdits, WriteSnapshot};

impl System {
    /// The lease's key is the statement's id, which the names of its files must start with.
    pub fn begin_statement(&self, caller: &Caller) -> Result<Lease> {
        let id = self.query_ids.signed(&new_uuid()?, &self.query_ids.owner_of(&caller.principal));
        self.store.write(|tx| {
            tx.schedule_task(STATEMENT_TASK, &id, Timestamp(0))?;
            let lease = tx.claim_task(STATEMENT_TASK, &id, DEFAULT_LEASE)?;
            lease.ok_or_else(|| Error::internal("A new statement could not be leased."))
        })
    }

    pub fn record_statement_write(
        &self,
        lease: &Lease,
        folders: &[(&Permit, &Location)],
    ) -> Result<()> {
        self.store.write(|tx| {
            tx.check_lease(lease).and_then(|()| writes::record_write(tx, lease.key(), folders))
        })
    }

    pub fn commit_statement(
        &self,
        caller: &Caller,
        lease: &Lease,
        edits: Option<&(TableRef, TableEdits)>,
        new_folder: Option<&(Location, WriteSnapshot)>,
    ) -> Result<()> {
        let Some((at, edits)) = edits else { return self.store.write(|tx| end(tx, lease, true)) };
        self.write(&caller.doing(&["glue:GetTable"]), at.database.catalog, |scope, tx| {
            if let Some((folder, snapshot)) = new_folder {
                writes::check_no_commit_since(tx, *snapshot, folder, lease.key())?;
            }
            apply(scope, tx, at, edits)?;
            end(tx, lease, true).map(|()| ((), None))
        })
    }

    pub fn fail_statement(&self, lease: &Lease) -> Result<()> {
        self.store.write(|tx| end(tx, lease, false))
    }
}

fn end(tx: &Writer<'_>, lease: &Lease, has_succeeded: bool) -> Result<()> {
    tx.check_lease(lease)?;
    writes::end_write(tx, lease.key(), has_succeeded)?;
    tx.complete_task(lease)
}
