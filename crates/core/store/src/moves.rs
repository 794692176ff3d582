//! Moves a table to another database, with its grants, claims, LF-Tags and filters.

use lakebinder_model::{Anchor, Claim, Error, ErrorKind, Grant, Result, Table};

use crate::codec::encode;
use crate::search::table_terms;
use crate::sql::params;
use crate::{Key, TableRecord, Writer};

impl Writer<'_> {
    /// `new` may differ in its database, name, version, time and column history. The caller must hold the lock on the
    /// policy version.
    pub fn move_table(&self, old: &TableRecord, new: &Table) -> Result<()> {
        let sql = "UPDATE tables SET database_id = ?3, name = ?4, version = ?5, updated_at = ?6, body = ?7 \
            WHERE id = ?1 AND version = ?2";
        let values = params![
            old.id,
            old.version,
            new.database_id,
            &new.name,
            new.version,
            new.updated_at,
            encode(&new.definition)
        ];
        if self.sql.execute(sql, values)? == 0 {
            return Err(Error::new(ErrorKind::Contention, "The table was changed meanwhile."));
        }
        self.change_terms(old.id, &table_terms(old), &table_terms(new))?;

        let (before, anchor) = (Anchor::of_table(old), Anchor::of_table(new));
        let sql = "SELECT body FROM grants WHERE account = ?1 AND object_id = ?2";
        for grant in self.sql.all(sql, params![old.account, old.id], |row| row.record(0))? {
            self.delete_grant(&grant)?;
            self.put_grant(&Grant { anchor, ..grant })?;
        }
        for claim in self.claims_of(old.id)? {
            self.put_claim(&Claim { anchor, ..claim })?;
        }
        if let Some(mut tags) = self.record(&Key::assigned_tags(before))? {
            tags.anchor = anchor;
            self.put_record(&tags)?;
        }
        for mut filter in self.all_records(&Key::filters_on(before), |_| true)? {
            filter.table = anchor;
            self.put_record(&filter)?;
        }
        self.drop_records_on(before)
    }
}
