//! Cursors. Each is a query that is still running, and ends with its transaction.

use std::sync::Arc;

use lakebinder_model::excerpt;
use lakebinder_sql_syntax::ast::{Expr, Query};
use lakebinder_sql_syntax::redshift::Command;
use lakebinder_sql_syntax::{ErrorCode, Result};

use super::{Outcome, Session, TransactionStatus};
use crate::Rows;
use crate::statement::Statement;

const MAX_CURSORS: usize = 16;

impl Session {
    pub(super) fn declare(
        &mut self,
        statement: &Arc<Statement>,
        name: String,
        query: Query,
        parameters: Vec<Expr>,
    ) -> Result<()> {
        if self.status() == TransactionStatus::Idle {
            return ErrorCode::NoTransaction
                .err("DECLARE CURSOR can only be used in transaction blocks");
        } else if self.cursors.contains_key(&name) {
            return ErrorCode::CursorExists
                .err(format!("cursor \"{}\" already exists", excerpt(&name)));
        } else if self.cursors.len() >= MAX_CURSORS {
            return ErrorCode::Limit
                .err(format!("A session has at most {MAX_CURSORS} open cursors"));
        }
        let rows = self.query(statement, Command::Query(query), parameters)?;
        self.cursors.insert(name, rows);
        Ok(())
    }

    /// The protocol takes a cursor for a portal of that name.
    pub fn cursor(&self, name: &str) -> Result<&Rows> {
        self.cursors.get(name).ok_or_else(|| {
            ErrorCode::NoCursor.because(format!("cursor \"{}\" does not exist", excerpt(name)))
        })
    }

    pub(super) fn fetch(&self, name: &str, count: Option<u64>, is_move: bool) -> Result<Outcome> {
        let mut rows = self.cursor(name)?.part(count.unwrap_or(u64::MAX), "FETCH");
        if !is_move {
            return Ok(Outcome::Rows(rows));
        }
        let mut skipped = 0;
        while let Some(batch) = rows.next(u64::MAX)? {
            skipped += batch.num_rows();
        }
        Ok(Outcome::Done("MOVE", Some(skipped)))
    }

    /// Without a name it closes all.
    pub(super) fn close_cursor(&mut self, name: Option<&str>) -> Result<()> {
        name.map(|it| self.cursor(it)).transpose()?;
        self.cursors.retain(|own, _| name.is_some_and(|it| it != own));
        Ok(())
    }
}
