//! The small interface that both databases implement, so that each query is written once.

mod checkpoints;
mod dialect;
mod group_commit;
mod postgres;
mod postgres_pipeline;
mod postgres_session;
mod postgres_settings;
mod postgres_tls;
mod sqlite;
mod value;

use std::ops::ControlFlow;

use lakebinder_model::Result;

pub(crate) use dialect::Dialect;
pub use dialect::Lock;
pub(crate) use postgres::Postgres;
pub use postgres_settings::PostgresSettings;
pub(crate) use sqlite::Sqlite;
pub(crate) use value::{Params, Row, Value, params};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Reads outside any transaction.
    Statements,
    /// The same, none of which takes long.
    ShortStatements,
    Snapshot,
    Write,
}

pub(crate) type Work<'a> = &'a mut dyn FnMut(&dyn Session) -> Result<()>;
pub(crate) type Flow = Result<ControlFlow<()>>;
pub(crate) const CONTINUE: Flow = Ok(ControlFlow::Continue(()));

pub(crate) trait Backend: Send + Sync {
    fn run(&self, mode: Mode, work: Work<'_>) -> Result<()>;
    fn is_embedded(&self) -> bool;
}

/// Parameters are written `?1`, `?2` and so on. A statement runs once for each set of them, which
/// on PostgreSQL takes one round trip in all.
pub(crate) trait Session {
    fn dialect(&self) -> Dialect;
    fn script(&self, sql: &str) -> Result<()>;
    /// Returns how many rows each run changed.
    fn execute_each(&self, sql: &str, runs: &[Params<'_>]) -> Result<Vec<u64>>;
    /// Calls `visit` with each row in order, with the number of its run. `visit` must not use the session.
    fn query_each(
        &self,
        sql: &str,
        runs: &[Params<'_>],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Flow,
    ) -> Result<()>;
}

impl dyn Session + '_ {
    pub fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        Ok(self.execute_each(sql, &[params])?.into_iter().sum())
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        parse: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.all_of_each(sql, &[params], parse)
    }

    pub fn all_of_each<T>(
        &self,
        sql: &str,
        runs: &[Params<'_>],
        parse: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.query_each(sql, runs, &mut |_, row| {
            items.push(parse(row)?);
            CONTINUE
        })?;
        Ok(items)
    }

    pub fn one<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        parse: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, parse)?.pop())
    }

    /// Runs `INSERT INTO {target} VALUES … {ending}` for `rows`, and parses whatever it returns.
    pub fn insert_all<T>(
        &self,
        target: &str,
        rows: &[Params<'_>],
        ending: &str,
        parse: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let width = rows.first().map_or(0, Vec::len);
        let (mut rest, mut returned) = (rows, Vec::new());
        for &count in self.dialect().rows_per_insert() {
            let now;
            (now, rest) = rest.split_at(rest.len() / count * count);
            if !now.is_empty() {
                let tuple = |row: usize| {
                    (1..=width)
                        .map(|column| format!("?{}", row * width + column))
                        .collect::<Vec<_>>()
                        .join(",")
                };
                let tuples = (0..count).map(tuple).collect::<Vec<_>>().join("),(");
                let runs: Vec<_> = now.chunks(count).map(<[_]>::concat).collect();
                returned.extend(self.all_of_each(
                    &format!("INSERT INTO {target} VALUES ({tuples}) {ending}"),
                    &runs,
                    &parse,
                )?);
            }
        }
        Ok(returned)
    }

    /// Visits an ordered query chunk by chunk, until it ends or `visit` breaks.
    ///
    /// The parameters are `fixed`, then `after`, then the chunk's size. The query must select
    /// the columns of `after` first, and return only rows that come after it.
    pub fn walk(
        &self,
        sql: &str,
        fixed: Params<'_>,
        mut after: Params<'_>,
        mut chunk: usize,
        mut visit: impl FnMut(&dyn Row) -> Flow,
    ) -> Result<()> {
        const MAX_CHUNK: usize = 2048;
        loop {
            let params = fixed.iter().chain(&after).cloned().chain([chunk.into()]).collect();
            let (mut seen, mut last) = (0, None);
            self.query_each(sql, &[params], &mut |_, row| {
                let flow = visit(row)?;
                seen += 1;
                if seen == chunk && flow.is_continue() {
                    let columns =
                        after.iter().enumerate().map(|(column, like)| row.value_like(column, like));
                    last = Some(columns.collect::<Result<_>>()?);
                }
                Ok(flow)
            })?;
            let Some(last) = last else { return Ok(()) };
            after = last;
            chunk = (chunk * 4).min(MAX_CHUNK);
        }
    }
}
