//! Every difference between SQLite's SQL and PostgreSQL's.

use lakebinder_model::Result;

use super::{Flow, Row, Session, params};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

/// What a read keeps other transactions from doing to a row until this one ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    None,
    /// Others cannot remove the row.
    Keep,
    /// Others cannot change or lock the row.
    Exclusive,
}

impl Dialect {
    /// Respells SQLite's DDL. The C collation orders text by its bytes, as SQLite does.
    pub fn schema(self, sql: &str) -> String {
        match self {
            Self::Sqlite => sql.to_owned(),
            Self::Postgres => sql
                .replace(" INTEGER", " BIGINT")
                .replace(" BLOB", " BYTEA")
                .replace(" TEXT", " TEXT COLLATE \"C\"")
                .replace(" WITHOUT ROWID", ""),
        }
    }

    /// The end of a query whose main table has the alias `it`. SQLite has one writer at a time,
    /// and so needs no locks.
    pub fn lock(self, lock: Lock) -> &'static str {
        match (self, lock) {
            (Self::Sqlite, _) | (_, Lock::None) => "",
            (Self::Postgres, Lock::Keep) => "FOR KEY SHARE OF it",
            (Self::Postgres, Lock::Exclusive) => "FOR UPDATE OF it",
        }
    }

    /// The end of a query whose rows others may lock likewise, but not change.
    pub fn share(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => "FOR SHARE",
        }
    }

    /// The sizes of `INSERT` to use, ending in 1. PostgreSQL opens every index anew for each statement.
    pub fn rows_per_insert(self) -> &'static [usize] {
        match self {
            Self::Sqlite => &[1],
            Self::Postgres => &[25, 5, 1],
        }
    }

    /// Like an exclusive [`Self::lock`], but skips rows that another transaction holds.
    pub fn claim(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => "FOR UPDATE SKIP LOCKED",
        }
    }
}

impl dyn Session + '_ {
    pub fn new_ids(&self, counter: &str, count: usize) -> Result<Vec<i64>> {
        match self.dialect() {
            Dialect::Sqlite => {
                let sql =
                    "UPDATE counters SET value = value + ?2 WHERE name = ?1 RETURNING value - ?2";
                let before = self.all(sql, params![counter, count], |row| row.int(0))?;
                Ok(before.into_iter().flat_map(|before| (before + 1..).take(count)).collect())
            }
            Dialect::Postgres => {
                let sql = format!("SELECT nextval('{counter}') FROM generate_series(1, ?1)");
                self.all(&sql, params![count], |row| row.int(0))
            }
        }
    }

    /// No id beyond this one has been given out.
    pub fn last_id(&self, counter: &str) -> Result<i64> {
        let sql = match self.dialect() {
            Dialect::Sqlite => format!("SELECT value FROM counters WHERE name = '{counter}'"),
            Dialect::Postgres => format!("SELECT last_value FROM {counter}"),
        };
        self.one(&sql, params![], |row| row.int(0)).map(Option::unwrap_or_default)
    }

    pub fn set_last_id(&self, counter: &str, last: i64) -> Result<()> {
        self.script(&match self.dialect() {
            Dialect::Sqlite => {
                format!("UPDATE counters SET value = {last} WHERE name = '{counter}'")
            }
            Dialect::Postgres => format!("SELECT setval('{counter}', {})", last.max(1)),
        })
    }

    /// Visits a whole table, in a transaction. On PostgreSQL no exchange may take long, so it takes many.
    pub fn each_row(
        &self,
        table: &str,
        columns: &[String],
        visit: &mut dyn FnMut(&dyn Row) -> Flow,
    ) -> Result<()> {
        let select = format!("SELECT {} FROM {table}", columns.join(", "));
        if self.dialect() == Dialect::Sqlite {
            return self.query_each(&select, &[params![]], &mut |_, row| visit(row));
        }
        self.script(&format!("DECLARE all_{table} NO SCROLL CURSOR FOR {select}"))?;
        let mut has_more = true;
        while std::mem::take(&mut has_more) {
            self.query_each(
                &format!("FETCH 2000 FROM all_{table}"),
                &[params![]],
                &mut |_, row| {
                    has_more = true;
                    visit(row)
                },
            )?;
        }
        Ok(())
    }

    /// Makes other transactions that name the same `subject` wait until this one ends.
    pub fn exclude_others(&self, subject: &str) -> Result<()> {
        if self.dialect() == Dialect::Postgres {
            let sql = "SELECT pg_advisory_xact_lock(hashtextextended('lakebinder ' || ?1, 0))";
            self.execute(sql, params![subject])?;
        }
        Ok(())
    }
}
