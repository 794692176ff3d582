//! The receivers of events, and what waits for each.

use lakebinder_model::{ChangeRecord, Result, Timestamp};

use crate::sql::params;
use crate::{Reader, Writer};

const ROWS_PER_SWEEP: usize = 1000;

impl Reader<'_> {
    /// Oldest first, each with its id.
    pub fn waiting_changes(&self, webhook: &str, limit: usize) -> Result<Vec<(i64, ChangeRecord)>> {
        let sql = "SELECT id, body FROM outbox WHERE webhook = ?1 ORDER BY id LIMIT ?2";
        self.sql.all(sql, params![webhook, limit], |row| Ok((row.int(0)?, row.record(1)?)))
    }

    pub fn webhooks_named_before(&self, time: Timestamp) -> Result<Vec<String>> {
        let sql = "SELECT id FROM webhooks WHERE named_at < ?1";
        self.sql.all(sql, params![time], |row| Ok(row.text(0)?.to_owned()))
    }

    /// How many rows wait for receivers, and for the sweep. Each is counted up to `limit`.
    pub fn backlogs(&self, limit: usize) -> Result<[i64; 2]> {
        let count = |table: &str| {
            let sql = format!("SELECT COUNT(*) FROM (SELECT 1 FROM {table} LIMIT ?1) AS it");
            self.sql.one(&sql, params![limit], |row| row.int(0)).map(Option::unwrap_or_default)
        };
        Ok([count("outbox")?, count("garbage")?])
    }
}

impl Writer<'_> {
    pub fn register_webhook(&self, webhook: &str) -> Result<()> {
        let sql =
            "INSERT INTO webhooks VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET named_at = ?2";
        self.sql.execute(sql, params![webhook, Timestamp::now()]).map(drop)
    }

    pub fn delete_waiting_changes(&self, webhook: &str, ids: &[i64]) -> Result<()> {
        let runs = Vec::from_iter(ids.iter().map(|id| params![webhook, *id]));
        self.sql.execute_each("DELETE FROM outbox WHERE webhook = ?1 AND id = ?2", &runs).map(drop)
    }

    /// Removes some of what waits for it and, once nothing does, the webhook.
    pub fn sweep_webhook(&self, webhook: &str) -> Result<()> {
        let sql = "SELECT id FROM outbox WHERE webhook = ?1 ORDER BY id LIMIT ?2";
        let ids = self.sql.all(sql, params![webhook, ROWS_PER_SWEEP], |row| row.int(0))?;
        if ids.len() < ROWS_PER_SWEEP {
            self.sql.execute("DELETE FROM webhooks WHERE id = ?1", params![webhook])?;
        }
        self.delete_waiting_changes(webhook, &ids)
    }

    pub(crate) fn announce(&self, id: i64, body: &[u8]) -> Result<()> {
        self.sql
            .execute("INSERT INTO outbox SELECT id, ?1, ?2 FROM webhooks", params![id, body])
            .map(drop)
    }
}
