//! The audit. A change is recorded by its own transaction. Other calls wait here, and are stored in batches.

mod search;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lakebinder_model::{
    Account, AccountId, CallFailure, CallRecord, Caller, RequestContext, Result, Table, Timestamp,
    Touched, account_of_arn,
};
use lakebinder_store::{CallBatch, Key};

pub use search::AuditSearch;

use crate::Catalog;
use crate::shares::new_uuid;

/// Past this, as while the store is down, calls are counted and not kept.
const MOST_WAITING: usize = 100_000;
const MOST_IN_A_BATCH: usize = 500;

#[derive(Default)]
pub(crate) struct WaitingCalls {
    calls: Mutex<Vec<CallRecord>>,
    /// Held while a batch is on its way, so that a search can wait for it.
    storing: Mutex<()>,
}

impl WaitingCalls {
    pub fn calls(&self) -> MutexGuard<'_, Vec<CallRecord>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Who made a call that has ended.
pub enum Called {
    By(Caller),
    /// It got no further than signing in.
    Anonymously(RequestContext),
}

impl Catalog {
    /// Every door tells of every call here. It never waits for the store.
    pub fn note_call(&self, called: Called, failure: Option<CallFailure>, took: Duration) {
        let (principal, request, trace) = match called {
            Called::By(Caller { principal, request, trace, .. }) => {
                (Some(principal), request, trace)
            }
            Called::Anonymously(request) => (None, request, Default::default()),
        };
        self.metrics.count_call(&request, failure.as_ref(), took);
        if failure.is_some() || !trace.has_changed() {
            self.keep_call(CallRecord {
                time: Timestamp::now(),
                principal_arn: principal.as_ref().map(|it| it.arn()),
                principal_id: principal.map(|it| it.unique_id()),
                request,
                touched: trace.take_touched(),
                failure,
            });
        }
    }

    /// A query reads after its call has ended. As on AWS, each table that it reads is a call of its own.
    pub fn note_data_access(
        &self,
        caller: &Caller,
        table: &Table,
        failure: Option<CallFailure>,
    ) -> Result<()> {
        let (database, name) = (Some(table.database.clone()), Some(table.name.clone()));
        self.keep_call(CallRecord {
            time: Timestamp::now(),
            principal_arn: Some(caller.principal.arn()),
            principal_id: Some(caller.principal.unique_id()),
            request: RequestContext {
                id: new_uuid()?,
                service: "lakeformation".into(),
                operation: "GetDataAccess".into(),
                parameters: Some(format!(r#"{{"causedByRequestId":"{}"}}"#, caller.request.id)),
                ..caller.request.clone()
            },
            touched: vec![Touched { account: table.account, database, table: name }],
            failure,
        });
        Ok(())
    }

    fn keep_call(&self, call: CallRecord) {
        let mut calls = self.waiting_calls.calls();
        if calls.len() < MOST_WAITING { calls.push(call) } else { self.metrics.lost_calls.inc() }
    }

    /// If the store fails, they go on waiting.
    pub fn store_calls(&self) -> Result<()> {
        let _turn = self.waiting_calls.storing.lock().unwrap_or_else(PoisonError::into_inner);
        let calls = std::mem::take(&mut *self.waiting_calls.calls());
        if calls.is_empty() {
            return Ok(());
        }
        let groups = self.grouped(calls);
        let stored = groups
            .iter()
            .map(|(account, calls)| Ok((*account, CallBatch::new(calls)?)))
            .collect::<Result<Vec<_>>>();
        let stored = stored.and_then(|batches| {
            self.store.write(|tx| {
                batches.iter().try_for_each(|(account, batch)| {
                    match tx.record(&Key::account(*account))? {
                        Some(_) => tx.record_calls(*account, batch),
                        // A caller can name any catalog.
                        None => Ok(()),
                    }
                })
            })
        });
        if stored.is_err() {
            for (account, calls) in groups {
                calls
                    .into_iter()
                    .filter(|it| self.home_of(it) == account)
                    .for_each(|it| self.keep_call(it));
            }
        }
        stored
    }

    fn home_of(&self, call: &CallRecord) -> AccountId {
        call.principal_arn.as_deref().and_then(account_of_arn).unwrap_or(self.first_account())
    }

    /// Each call goes to its caller's account, and to those whose catalogs it reached.
    fn grouped(&self, calls: Vec<CallRecord>) -> Vec<(AccountId, Vec<CallRecord>)> {
        let mut groups = BTreeMap::<_, Vec<Vec<CallRecord>>>::new();
        let mut add = |account: AccountId, call: CallRecord| {
            let batches =
                groups.entry((call.time.0 / 1000, account, call.request.is_read())).or_default();
            match batches.last_mut().filter(|it| it.len() < MOST_IN_A_BATCH) {
                Some(batch) => batch.push(call),
                None => batches.push(vec![call]),
            }
        };
        for call in calls {
            let home = self.home_of(&call);
            let mut others =
                Vec::from_iter(call.touched.iter().map(|it| it.account).filter(|it| *it != home));
            others.sort_unstable();
            others.dedup();
            others.into_iter().for_each(|account| add(account, call.clone()));
            add(home, call);
        }
        groups
            .into_iter()
            .flat_map(|((_, account, _), batches)| batches.into_iter().map(move |it| (account, it)))
            .collect()
    }

    /// Removes some of what is older than `retention`. False if there was none.
    pub fn expire_audit(&self, retention: Duration) -> Result<bool> {
        let before = Timestamp(
            Timestamp::now().0.saturating_sub(retention.as_millis().try_into().unwrap_or(i64::MAX)),
        );
        let expired = self.store.look_up(|tx| {
            let accounts = tx.all_records(&Key::<Account>::all(None), |_| true)?;
            let mut each = accounts.iter().map(|it| tx.expired_audit_rows(it.id, before));
            each.find(|ids| !ids.as_ref().is_ok_and(Vec::is_empty)).transpose()
        })?;
        expired
            .map(|ids| self.store.write(|tx| tx.delete_audit_rows(&ids)))
            .transpose()
            .map(|it| it.is_some())
    }
}
