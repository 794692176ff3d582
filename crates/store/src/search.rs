//! An inverted index from words to the tables and databases that hold them, and the orders in
//! which a search can list tables. Both give candidates, which the caller still has to test.

use std::collections::BTreeSet;

use lakebinder_model::{AccountId, Database, ObjectId, Result, Table, words};

use crate::sql::{Row, params};
use crate::{Reader, Writer};

/// Longer words are filed under their beginning.
const MOST_WORD_BYTES: usize = 64;
const IN_TABLE: u8 = b't';
const IN_DATABASE: u8 = b'd';

type Terms = BTreeSet<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortField {
    Name,
    CreateTime,
    UpdateTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableOrder {
    pub field: SortField,
    pub descending: bool,
}

/// A table's place in an order. Whichever of `time` and `name` is not sorted on is left empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey {
    pub time: i64,
    pub name: String,
    pub id: ObjectId,
}

impl SortField {
    fn column(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::CreateTime => "created_at",
            Self::UpdateTime => "updated_at",
        }
    }

    pub fn key_of(self, table: &Table) -> SortKey {
        let (time, name) = match self {
            Self::Name => (0, table.name.as_str()),
            Self::CreateTime => (table.created_at.0, ""),
            Self::UpdateTime => (table.updated_at.0, ""),
        };
        SortKey { time, name: name.to_owned(), id: table.id }
    }

    fn parse(self, row: &dyn Row) -> Result<SortKey> {
        let (time, name) = if self == Self::Name { (0, row.text(0)?) } else { (row.int(0)?, "") };
        Ok(SortKey { time, name: name.to_owned(), id: row.id(1)? })
    }
}

fn term(account: AccountId, place: u8, word: &str) -> Vec<u8> {
    // An account's twelve digits fit in five bytes.
    let account = &account.number().to_be_bytes()[3..];
    [account, &[place], &word.as_bytes()[..word.len().min(MOST_WORD_BYTES)]].concat()
}

fn terms(account: AccountId, place: u8, texts: Vec<&str>) -> Terms {
    texts.into_iter().flat_map(words::split).map(|word| term(account, place, &word)).collect()
}

pub(crate) fn table_terms(table: &Table) -> Terms {
    terms(table.account, IN_TABLE, words::table_texts(table))
}

pub(crate) fn database_terms(database: &Database) -> Terms {
    terms(database.account, IN_DATABASE, words::database_texts(database))
}

impl Reader<'_> {
    /// The first `limit` ids above `after` of the tables that hold `word` or whose database does.
    pub fn tables_with_word(
        &self,
        account: AccountId,
        word: &str,
        after: ObjectId,
        limit: usize,
    ) -> Result<Vec<ObjectId>> {
        let holders = |place, after: ObjectId, limit: usize| {
            let sql = "SELECT object_id FROM search_terms WHERE term = ?1 AND object_id > ?2 ORDER BY object_id LIMIT ?3";
            self.sql.all(sql, params![term(account, place, word), after, limit], |row| row.id(0))
        };
        let mut ids = holders(IN_TABLE, after, limit)?;
        // Only ids below the last one that is kept can still matter, which keeps later reads short.
        for databases in holders(IN_DATABASE, ObjectId(0), usize::MAX)?.chunks(16) {
            let below = ids.get(limit - 1).map_or(i64::MAX, |last| last.0);
            let sql = "SELECT id FROM tables WHERE database_id = ?1 AND id > ?2 AND id < ?3 ORDER BY id LIMIT ?4";
            let runs: Vec<_> =
                databases.iter().map(|database| params![*database, after, below, limit]).collect();
            ids.extend(self.sql.all_of_each(sql, &runs, |row| row.id(0))?);
            ids.sort_unstable();
            ids.dedup();
            ids.truncate(limit);
        }
        Ok(ids)
    }

    pub fn sort_keys(&self, field: SortField, ids: &[ObjectId]) -> Result<Vec<SortKey>> {
        let sql = format!("SELECT {}, id FROM tables WHERE id = ?1", field.column());
        let runs: Vec<_> = ids.iter().map(|id| params![*id]).collect();
        self.sql.all_of_each(&sql, &runs, |row| field.parse(row))
    }

    pub fn tables_in_order(
        &self,
        account: AccountId,
        order: TableOrder,
        after: Option<&SortKey>,
        limit: usize,
    ) -> Result<Vec<SortKey>> {
        let column = order.field.column();
        let (direction, beyond) = if order.descending { ("DESC", "<") } else { ("ASC", ">") };
        let mut values = params![account, limit];
        let mut resume = String::new();
        if let Some(SortKey { time, name, id }) = after {
            resume = format!("AND ({column}, id) {beyond} (?3, ?4)");
            values.extend(if order.field == SortField::Name {
                params![name.as_str(), *id]
            } else {
                params![*time, *id]
            });
        }
        let sql = format!(
            "SELECT {column}, id FROM tables WHERE account = ?1 {resume} ORDER BY {column} {direction}, id {direction} LIMIT ?2"
        );
        self.sql.all(&sql, values, |row| order.field.parse(row))
    }
}

impl Writer<'_> {
    pub(crate) fn change_terms(&self, object: ObjectId, old: &Terms, new: &Terms) -> Result<()> {
        for (sql, these, but_not) in [
            ("DELETE FROM search_terms WHERE term = ?1 AND object_id = ?2", old, new),
            ("INSERT INTO search_terms VALUES (?1, ?2) ON CONFLICT DO NOTHING", new, old),
        ] {
            let runs: Vec<_> =
                these.difference(but_not).map(|term| params![term.as_slice(), object]).collect();
            runs.chunks(4096).try_for_each(|runs| self.sql.execute_each(sql, runs).map(drop))?;
        }
        Ok(())
    }
}
