//! What the audit keeps of a call that changed nothing, and what it shows of any.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::{AccountId, Change, Name, RequestContext, Timestamp};

const MOST_TOUCHED: usize = 16;

/// A catalog, a database or a table that a call asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Touched {
    pub account: AccountId,
    pub database: Option<Name>,
    pub table: Option<Name>,
}

/// What the catalog notices about a call while it runs.
#[derive(Debug, Default)]
pub struct Trace {
    has_changed: AtomicBool,
    touched: Mutex<Vec<Touched>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallRecord {
    pub time: Timestamp,
    /// Absent if the caller did not sign in.
    pub principal_arn: Option<String>,
    pub principal_id: Option<String>,
    pub request: RequestContext,
    pub touched: Vec<Touched>,
    pub failure: Option<CallFailure>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallFailure {
    pub code: String,
    /// Only that of a denial, because others may quote what the caller sent.
    pub message: Option<String>,
}

/// One entry, as one account may see it.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditEvent {
    pub id: String,
    pub recipient: AccountId,
    pub call: CallRecord,
    pub change: Option<Change>,
    /// The caller's account, if that is another.
    pub foreign_account: Option<AccountId>,
}

impl Trace {
    pub fn note_change(&self) {
        self.has_changed.store(true, Ordering::Relaxed);
    }

    /// It tells of a commit only if the call succeeded.
    pub fn has_changed(&self) -> bool {
        self.has_changed.load(Ordering::Relaxed)
    }

    /// Keeps only the innermost: a table stands for its database and its catalog.
    pub fn touch(&self, account: AccountId, database: Option<&Name>, table: Option<&Name>) {
        let mut all = self.touched.lock().unwrap_or_else(PoisonError::into_inner);
        let holds = |outer: Option<&Name>, inner: Option<&Name>| outer.is_none() || outer == inner;
        let own = || all.iter().filter(|it| it.account == account);
        let is_known =
            |it: &Touched| holds(database, it.database.as_ref()) && holds(table, it.table.as_ref());
        if own().any(is_known) || own().count() >= MOST_TOUCHED || all.len() >= 4 * MOST_TOUCHED {
            return;
        }
        all.retain(|it| {
            it.account != account
                || !holds(it.database.as_ref(), database)
                || !holds(it.table.as_ref(), table)
        });
        all.push(Touched { account, database: database.cloned(), table: table.cloned() });
    }

    pub fn take_touched(&self) -> Vec<Touched> {
        std::mem::take(&mut self.touched.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl RequestContext {
    /// Every door names its reads with these words.
    pub fn is_read(&self) -> bool {
        const STARTS: [&str; 17] = [
            "get",
            "head",
            "list",
            "describe",
            "search",
            "batchget",
            "query",
            "check",
            "lookup",
            "load",
            "explain",
            "validate",
            "show",
            "fetch",
            "assumerole",
            "set_ugi",
            "partition_name",
        ];
        let starts_with = |start: &&str| {
            self.operation.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
        };
        STARTS.iter().any(starts_with) || self.operation.ends_with("Exists")
    }
}

/// The account in a principal's ARN.
pub fn account_of_arn(arn: &str) -> Option<AccountId> {
    arn.split(':').nth(4)?.parse().ok()
}

/// A UUID of its own for each of the things that come of one request.
pub fn derived_id(request_id: &str, number: i64, part: usize) -> String {
    let start = request_id.get(..19).unwrap_or("00000000-0000-4000-");
    format!("{start}{:04x}-{:012x}", 0x8000 | (part & 0x3fff), number & 0xffff_ffff_ffff)
}
