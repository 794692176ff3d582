//! A lock is held once no earlier one clashes with it, so only the requests are stored.

use lakebinder_model::{
    Caller, EngineLock, Error, ErrorKind, LockMode, LockPart, Permissions, Result, Timestamp,
};
use lakebinder_store::{Key, Writer};

use super::MetastoreApi;
use crate::access::Glue;
use crate::transaction::Scope;

/// How long a lock lasts without a heartbeat. This is Hive's default.
const LOCK_TIMEOUT_MILLIS: i64 = 300_000;
const MAX_PARTS: usize = 10_000;
const TO_WRITE: Permissions =
    Permissions::ALTER.and(Permissions::INSERT).and(Permissions::DELETE).and(Permissions::DROP);

pub struct HeldLock {
    pub lock: EngineLock,
    /// The id of a lock that it waits for.
    pub blocker: Option<i64>,
}

impl MetastoreApi<'_> {
    /// Only the parts of `wanted`, and the engine's description of itself, are used.
    pub fn lock(&self, caller: &Caller, wanted: &EngineLock) -> Result<HeldLock> {
        self.write(&caller.doing(&["glue:GetTable"]), None, |scope, tx| {
            let others = scope.live_locks(tx)?;
            if others.iter().chain([wanted]).map(|it| it.parts.len()).sum::<usize>() > MAX_PARTS {
                return Err(Error::over_limit(format!(
                    "An account's locks cover at most {MAX_PARTS} objects at once."
                )));
            }
            wanted.parts.iter().try_for_each(|part| scope.without_locks().check_may_lock(part))?;
            let now = Timestamp::now();
            let lock = EngineLock {
                id: tx.new_object_id()?.0,
                account: scope.account,
                principal_arn: caller.principal.identity_arn(),
                requested_at: now,
                renewed_at: now,
                ..wanted.clone()
            };
            tx.put_record(&lock)?;
            Ok((held(lock, &others), None))
        })
    }

    pub fn renew_lock(&self, caller: &Caller, id: i64) -> Result<HeldLock> {
        self.with_lock(caller, id, |tx, lock| {
            tx.put_record(&EngineLock { renewed_at: Timestamp::now(), ..lock.clone() })
        })
    }

    pub fn unlock(&self, caller: &Caller, id: i64) -> Result<()> {
        self.with_lock(caller, id, |tx, lock| tx.delete_record(lock)).map(drop)
    }

    /// The locks of the caller's role.
    pub fn locks(&self, caller: &Caller) -> Result<Vec<HeldLock>> {
        self.read(&caller.doing(&["glue:GetTable"]), None, |scope| {
            scope.require_on(Glue::Catalog)?;
            let all = scope.tx.all_records(&Key::all(Some(scope.account)), is_live)?;
            let own = all.iter().filter(|it| it.principal_arn == caller.principal.identity_arn());
            Ok(own.map(|lock| held(lock.clone(), &all)).collect())
        })
    }

    fn with_lock(
        &self,
        caller: &Caller,
        id: i64,
        change: impl Fn(&Writer<'_>, &EngineLock) -> Result<()>,
    ) -> Result<HeldLock> {
        self.write(&caller.doing(&["glue:GetTable"]), None, |scope, tx| {
            let all = scope.live_locks(tx)?;
            let own = all
                .iter()
                .find(|it| it.id == id && it.principal_arn == caller.principal.identity_arn());
            let own = own.ok_or_else(|| Error::not_found(format!("No such lock: lockid:{id}")))?;
            change(tx, own).map(|()| (held(own.clone(), &all), None))
        })
    }
}

fn is_live(lock: &EngineLock) -> bool {
    Timestamp::now().0 < lock.renewed_at.0 + LOCK_TIMEOUT_MILLIS
}

fn held(lock: EngineLock, all: &[EngineLock]) -> HeldLock {
    HeldLock { blocker: all.iter().find(|other| lock.waits_for(other)).map(|it| it.id), lock }
}

impl Scope<'_> {
    /// Expired locks are deleted, so that a node with a slower clock cannot bring one back.
    fn live_locks(&self, tx: &Writer<'_>) -> Result<Vec<EngineLock>> {
        self.require_on(Glue::Catalog)?;
        tx.hold_locks(self.account)?;
        let all = tx.all_records(&Key::all(Some(self.account)), |_: &EngineLock| true)?;
        let (live, expired): (Vec<_>, Vec<_>) = all.into_iter().partition(is_live);
        expired.iter().try_for_each(|lock| tx.delete_record(lock)).map(|()| live)
    }

    /// Iceberg locks a table before it makes it.
    fn check_may_lock(&self, part: &LockPart) -> Result<()> {
        let needed =
            if part.mode == LockMode::SharedRead { Permissions::DESCRIBE } else { TO_WRITE };
        let checked = match &part.table {
            Some(table) => self.resolve_table(&part.database, table, needed).map(drop),
            None => self.resolve_database(&part.database, needed).map(drop),
        };
        checked
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}
