use lakebinder_model::{Compaction, CompactionPhase, InputFile, ObjectId, Result, Timestamp};

use crate::codec::{Decoder, Encoder, Read, Stored, Written, encode, stored_enums, stored_structs};
use crate::sql::params;
use crate::{Lock, Reader, Writer};

stored_structs! {
    Compaction {
        id, account, table, partition, home_text, home, staging_text, staging, inputs, outputs, unmerged,
        deletes_inputs, phase, phase_began_at, awaited, copied, epoch, failure,
    }
    InputFile { name, size, modified_at }
}

stored_enums! {
    CompactionPhase { Merging = 0, Away = 1, Copying = 2, Removing = 3, Back = 4 }
}

impl Reader<'_> {
    pub fn compaction(&self, id: &str, lock: Lock) -> Result<Option<(Compaction, Timestamp)>> {
        let sql = format!(
            "SELECT body, due_at FROM compactions AS it WHERE id = ?1 {}",
            self.sql.dialect().lock(lock)
        );
        self.sql.one(&sql, params![id], |row| Ok((row.record(0)?, row.time(1)?)))
    }

    pub fn compactions_of(&self, table: ObjectId) -> Result<Vec<Compaction>> {
        self.sql.all("SELECT body FROM compactions WHERE table_id = ?1", params![table], |row| {
            row.record(0)
        })
    }

    pub fn next_compaction_due(&self, now: Timestamp) -> Result<Option<String>> {
        let sql = "SELECT id FROM compactions WHERE due_at <= ?1 ORDER BY due_at LIMIT 1";
        self.sql.one(sql, params![now], |row| Ok(row.text(0)?.to_owned()))
    }
}

impl Writer<'_> {
    pub fn put_compaction(&self, compaction: &Compaction, due_at: Timestamp) -> Result<()> {
        let sql = "INSERT INTO compactions VALUES (?1, ?2, ?3, ?4) \
                   ON CONFLICT (id) DO UPDATE SET due_at = excluded.due_at, body = excluded.body";
        self.sql
            .execute(
                sql,
                params![compaction.id.as_str(), compaction.table, due_at, encode(compaction)],
            )
            .map(drop)
    }

    pub fn delete_compaction(&self, id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM compactions WHERE id = ?1", params![id]).map(drop)
    }
}
