use lakebinder_model::{Compaction, CompactionPhase, InputFile, ObjectId, Result};

use crate::codec::{Decoder, Encoder, Read, Stored, Written, encode, stored_enums, stored_structs};
use crate::sql::params;
use crate::{Reader, Writer};

stored_structs! {
    Compaction {
        id, account, table, partition, home_text, home, staging_text, staging, inputs, outputs, unmerged,
        deletes_inputs, phase, phase_began_at, awaited, copied, _, failure,
    }
    InputFile { name, size, modified_at }
}

stored_enums! {
    CompactionPhase { Merging = 0, Away = 1, Copying = 2, Removing = 3, Back = 4 }
}

impl Reader<'_> {
    pub fn compaction(&self, id: &str) -> Result<Option<Compaction>> {
        self.sql.one("SELECT body FROM compactions WHERE id = ?1", params![id], |row| row.record(0))
    }

    pub fn compactions_of(&self, table: ObjectId) -> Result<Vec<Compaction>> {
        self.sql.all("SELECT body FROM compactions WHERE table_id = ?1", params![table], |row| {
            row.record(0)
        })
    }
}

impl Writer<'_> {
    pub fn put_compaction(&self, compaction: &Compaction) -> Result<()> {
        let sql = "INSERT INTO compactions VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET body = excluded.body";
        self.sql
            .execute(sql, params![compaction.id.as_str(), compaction.table, encode(compaction)])
            .map(drop)
    }

    pub fn delete_compaction(&self, id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM compactions WHERE id = ?1", params![id]).map(drop)
    }
}
