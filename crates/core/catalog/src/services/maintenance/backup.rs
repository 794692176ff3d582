//! The catalog's part of a backup.

use std::fs::File;

use lakebinder_model::{Caller, Error, Principal, Result};
use lakebinder_store::Dump;

use super::MaintenanceApi;

impl MaintenanceApi<'_> {
    pub fn authorise_backup(&self, caller: &Caller) -> Result<()> {
        self.authorise_for_whole_store(caller, "A backup holds")
    }

    /// `what` starts the sentence of a refusal.
    pub fn authorise_for_whole_store(&self, caller: &Caller, what: &str) -> Result<()> {
        self.iam().authorise(caller)?;
        if caller.principal == Principal::Root(self.first_account()) {
            return Ok(());
        }
        Err(Error::denied(format!(
            "{what} every account, so only the first account's root may ask for one."
        )))
    }

    /// Starts an archive in `file`. `alongside` is called at the moment that the archive shows.
    pub fn back_up<T>(
        &self,
        caller: &Caller,
        file: File,
        alongside: impl Fn() -> T,
    ) -> Result<(Dump, T)> {
        self.authorise_backup(caller)?;
        // If this fails, the backup only lacks the queued calls. A backup is needed most when writes fail.
        let _ = self.audit().store_calls();
        self.store.dump(file, alongside)
    }
}
