//! The audit, in order of time: a row for each change, and one for each batch of other calls.

use lakebinder_model::{AccountId, CallRecord, ChangeRecord, Result, Timestamp};

use crate::codec::{decode, encode};
use crate::sql::params;
use crate::{Reader, Writer, damaged};

pub(crate) const CHANGE: i64 = 0;
/// A change to another account's catalog, in the account of its caller.
pub(crate) const COPY: i64 = 1;
const READS: i64 = 2;
const OTHER_CALLS: i64 = 3;

const ROWS_PER_SWEEP: usize = 500;

/// A row's time and id.
pub type AuditPosition = (Timestamp, i64);

pub enum AuditRow {
    Change(Box<ChangeRecord>),
    /// Oldest first.
    Calls(Vec<CallRecord>),
}

/// Calls of one second that are all reads or all not, ready to be stored.
pub struct CallBatch {
    last_at: Timestamp,
    kind: i64,
    body: Vec<u8>,
}

impl CallBatch {
    pub fn new(calls: &Vec<CallRecord>) -> Result<Self> {
        let body = zstd::bulk::compress(&encode(calls), 1)
            .map_err(|cause| damaged("batch").caused_by(cause))?;
        let kind = if calls.iter().all(|it| it.request.is_read()) { READS } else { OTHER_CALLS };
        Ok(Self { last_at: calls.iter().map(|it| it.time).max().unwrap_or_default(), kind, body })
    }
}

impl Reader<'_> {
    /// Newest first, from `last` itself back to `since`.
    pub fn audit_rows(
        &self,
        account: AccountId,
        (since, last): (Timestamp, AuditPosition),
        with_reads: bool,
        limit: usize,
    ) -> Result<Vec<(AuditPosition, AuditRow)>> {
        let sql = "SELECT recorded_at, id, kind, body FROM changes WHERE account = ?1 AND recorded_at >= ?2 \
                   AND (recorded_at, id) <= (?3, ?4) AND kind <> ?5 ORDER BY recorded_at DESC, id DESC LIMIT ?6";
        let skipped = if with_reads { -1 } else { READS };
        self.sql.all(sql, params![account, since, last.0, last.1, skipped, limit], |row| {
            let content = match row.int(2)? {
                CHANGE | COPY => AuditRow::Change(row.record::<ChangeRecord>(3)?.into()),
                _ => {
                    let bytes =
                        zstd::decode_all(row.blob(3)?).map_err(|_| damaged("batch of calls"))?;
                    AuditRow::Calls(decode(&bytes)?)
                }
            };
            Ok(((row.time(0)?, row.int(1)?), content))
        })
    }

    /// The row of the last numbered event stays, because the next number follows from it.
    pub fn expired_audit_rows(&self, account: AccountId, before: Timestamp) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM changes WHERE account = ?1 AND recorded_at < ?2 AND COALESCE(last_event, 0) < ?3 \
                   ORDER BY recorded_at, id LIMIT ?4";
        let kept = self.last_event(account)?.max(1);
        self.sql.all(sql, params![account, before, kept, ROWS_PER_SWEEP], |row| row.int(0))
    }
}

impl Writer<'_> {
    pub fn record_calls(&self, account: AccountId, batch: &CallBatch) -> Result<()> {
        self.record_without_events(account, batch.last_at, batch.kind, &batch.body)
    }

    pub(crate) fn record_without_events(
        &self,
        account: AccountId,
        time: Timestamp,
        kind: i64,
        body: &[u8],
    ) -> Result<()> {
        let sql = "INSERT INTO changes (account, recorded_at, body, last_event, kind) VALUES (?1, ?2, ?3, 0, ?4)";
        self.sql.execute(sql, params![account, time, body, kind]).map(drop)
    }

    pub fn delete_audit_rows(&self, ids: &[i64]) -> Result<()> {
        let runs = Vec::from_iter(ids.iter().map(|id| params![*id]));
        self.sql.execute_each("DELETE FROM changes WHERE id = ?1", &runs).map(drop)
    }
}
