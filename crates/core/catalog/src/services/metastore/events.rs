//! The changes of an account's catalog, numbered without gaps.

use lakebinder_model::{Caller, ChangeRecord, Error, Result};
use lakebinder_policy::lake::Rank;

use super::MetastoreApi;
use crate::access::Glue;

const CHANGE_BATCH_SIZE: usize = 1000;

impl MetastoreApi<'_> {
    /// It counts every change that was committed before this call.
    pub fn last_event(&self, caller: &Caller) -> Result<i64> {
        let caller = caller.doing(&["glue:GetTable"]);
        loop {
            let (waiting, last) = self.read(&caller, None, |scope| {
                scope.require_on(Glue::Catalog)?;
                Ok((
                    scope.tx.unnumbered_changes(scope.account, CHANGE_BATCH_SIZE)?.len(),
                    scope.tx.last_event(scope.account)?,
                ))
            })?;
            if waiting == 0 {
                return Ok(last);
            }
            let last = self.store.write(|tx| {
                tx.number_events(caller.account(), CHANGE_BATCH_SIZE)?;
                tx.last_event(caller.account())
            })?;
            if waiting < CHANGE_BATCH_SIZE {
                return Ok(last);
            }
        }
    }

    /// Each change comes with the number of its last event. Events name objects that no longer exist, so grants
    /// cannot filter them.
    pub fn changes_after(
        &self,
        caller: &Caller,
        number: i64,
        limit: usize,
    ) -> Result<Vec<(i64, ChangeRecord)>> {
        self.last_event(caller)?;
        self.read(&caller.doing(&["glue:GetTable"]), None, |scope| {
            scope.require_on(Glue::Catalog)?;
            if scope.rank()? <= Rank::Member {
                return Err(Error::denied("Events tell of every table, so only a data lake administrator may read them, also a read-only one."));
            }
            scope.tx.changes_after(scope.account, number, limit)
        })
    }
}
