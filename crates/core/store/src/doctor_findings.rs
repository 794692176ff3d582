//! How many findings of each kind the last scheduled doctor had.

use lakebinder_model::{Result, Timestamp};

use crate::sql::params;
use crate::{Reader, Writer};

impl Reader<'_> {
    pub fn doctor_findings(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT kind, count FROM doctor_findings WHERE expires_at > ?1";
        self.sql
            .all(sql, params![Timestamp::now()], |row| Ok((row.text(0)?.to_owned(), row.int(1)?)))
    }
}

impl Writer<'_> {
    pub fn put_doctor_findings(
        &self,
        counts: &[(&str, usize)],
        expires_at: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO doctor_findings VALUES (?1, ?2, ?3) ON CONFLICT (kind) DO UPDATE SET count = ?2, expires_at = ?3";
        let runs =
            Vec::from_iter(counts.iter().map(|(kind, count)| params![*kind, *count, expires_at]));
        self.sql.execute_each(sql, &runs).map(drop)
    }
}
