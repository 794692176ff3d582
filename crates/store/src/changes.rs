use lakebinder_model::{AccountId, ChangeRecord, Result};

use crate::codec::encode;
use crate::sql::params;
use crate::{Reader, Writer};

impl Reader<'_> {
    /// The account's most recent changes, newest first.
    pub fn latest_changes(&self, account: AccountId, limit: usize) -> Result<Vec<ChangeRecord>> {
        let sql = "SELECT body FROM changes WHERE account = ?1 ORDER BY id DESC LIMIT ?2";
        self.sql.all(sql, params![account, limit], |row| row.record(0))
    }
}

impl Writer<'_> {
    pub fn record_change(&self, record: &ChangeRecord) -> Result<()> {
        let sql = "INSERT INTO changes (account, recorded_at, body) VALUES (?1, ?2, ?3)";
        self.sql.execute(sql, params![record.change.account, record.time, encode(record)]).map(drop)
    }
}
