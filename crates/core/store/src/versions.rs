//! A table's replaced versions. They follow the table through a rename.

use lakebinder_model::{Result, Table, TableDefinition};

use crate::sql::{Row, params};
use crate::{Page, Reader, TableRecord, Writer};

const SELECT: &str = "SELECT version, updated_at, body FROM table_versions WHERE table_id = ?1";

fn parse(current: &Table, row: &dyn Row) -> Result<Table> {
    Ok(Table {
        version: row.int(0)?,
        updated_at: row.time(1)?,
        // The status describes a later change, so it is not part of an archived version.
        definition: TableDefinition { status: None, ..row.record(2)? },
        database: current.database.clone(),
        name: current.name.clone(),
        created_by: current.created_by.clone(),
        ..*current
    })
}

impl Reader<'_> {
    pub fn archived_version(&self, table: &Table, version: i64) -> Result<Option<Table>> {
        self.sql.one(&format!("{SELECT} AND version = ?2"), params![table.id, version], |row| {
            parse(table, row)
        })
    }

    /// The versions below `before`, the current one included, newest first.
    pub fn versions(&self, table: &TableRecord, before: i64, limit: usize) -> Result<Page<Table>> {
        let mut page = Page::new(limit);
        if table.version < before {
            // An empty page always accepts an item.
            let _ = page.offer(table.table.clone(), table.bytes);
        }
        let sql = format!("{SELECT} AND version < ?2 ORDER BY version DESC LIMIT ?3");
        self.sql.walk(&sql, params![table.id], params![before], page.wanted(), |row| {
            Ok(page.offer(parse(table, row)?, row.blob(2)?.len()))
        })?;
        Ok(page)
    }
}

impl Writer<'_> {
    pub fn archive_current_version(&self, table: &Table) -> Result<()> {
        let sql = "INSERT INTO table_versions SELECT id, version, updated_at, body FROM tables WHERE id = ?1";
        self.sql.execute(sql, params![table.id]).map(drop)
    }

    /// False if there is no such archived version.
    pub fn delete_archived_version(&self, table: &Table, version: i64) -> Result<bool> {
        let sql = "DELETE FROM table_versions WHERE table_id = ?1 AND version = ?2";
        Ok(self.sql.execute(sql, params![table.id, version])? > 0)
    }

    pub fn keep_newest_archived_versions(&self, table: &Table, count: usize) -> Result<()> {
        let sql = "DELETE FROM table_versions WHERE table_id = ?1 AND version <= \
                   (SELECT version FROM table_versions WHERE table_id = ?1 ORDER BY version DESC LIMIT 1 OFFSET ?2)";
        self.sql.execute(sql, params![table.id, count]).map(drop)
    }
}
