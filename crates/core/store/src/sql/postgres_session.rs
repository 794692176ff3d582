//! One connection to PostgreSQL, driven from the calling thread.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, TryStreamExt};
use lakebinder_model::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, SimpleQueryMessage, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Dialect, Flow, Params, Row, Session, Value};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Only a server that has stopped answering should hit this timeout.
pub(super) const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(30);

/// Every query here is written for one index, so the planner is left no other choice and need
/// not wait for statistics. The lock timeout keeps one held table from tying up every writer, and
/// the idle timeout frees the locks of a node that has vanished.
pub(super) const SESSION_SETTINGS: &str = "
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_sort = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET lock_timeout = '3s';
    SET idle_in_transaction_session_timeout = '15s';
    SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

pub(super) struct PostgresSession {
    client: Client,
    statements: RefCell<HashMap<String, Statement>>,
    /// A `BEGIN` that will travel with the next exchange, to save a round trip.
    unsent_begin: Cell<Option<&'static str>>,
    /// A query was left before its last row.
    has_unread_rows: Cell<bool>,
    broken: Cell<bool>,
    runtime: DetachedRuntime,
}

/// A runtime that, unlike a plain one, may be dropped inside another.
pub(super) struct DetachedRuntime(Option<Runtime>);

impl DetachedRuntime {
    pub fn wait<T>(&self, timeout: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = self.0.as_ref().ok_or_else(|| Error::internal("The session is closed."))?;
        let timed = runtime.block_on(async { tokio::time::timeout(timeout, work).await });
        timed.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Unavailable, "PostgreSQL did not answer in time."))
        })
    }
}

impl Drop for DetachedRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl PostgresSession {
    pub fn connect(config: &Config, tls: &MakeRustlsConnect) -> Result<Self> {
        let (client, runtime) = connect(&mut Builder::new_current_thread(), config, tls)?;
        Ok(Self {
            client,
            statements: RefCell::default(),
            unsent_begin: Cell::default(),
            has_unread_rows: Cell::default(),
            broken: Cell::default(),
            runtime,
        })
    }

    pub fn configured(self) -> Result<Self> {
        self.script(SESSION_SETTINGS).map(|()| self)
    }

    /// The id of the server's process. Asking leaves nothing behind on a connection that a pooler shares.
    pub fn backend(&self) -> Result<Option<String>> {
        let replies = self.exchange(async {
            self.client.simple_query("SELECT pg_backend_pid()").await.map_err(classify)
        })?;
        Ok(replies.iter().find_map(|it| {
            if let SimpleQueryMessage::Row(row) = it { row.get(0).map(String::from) } else { None }
        }))
    }

    pub fn is_broken(&self) -> bool {
        self.broken.get() || self.client.is_closed()
    }

    pub fn begin(&self, sql: &'static str) {
        self.unsent_begin.set(Some(sql));
    }

    /// Usually does not wait for the answer, which the next exchange skips. But unread rows could fill the socket, and
    /// keep the transaction open for as long as the session lay idle.
    pub fn roll_back(&self) {
        if self.unsent_begin.take().is_some() || self.is_broken() {
            return;
        }
        let sent = self.exchange(async {
            let rollback = self.client.batch_execute("ROLLBACK");
            if self.has_unread_rows.take() {
                return rollback.await.map_err(classify);
            }
            let _ = rollback.now_or_never();
            tokio::task::yield_now().await;
            Ok(())
        });
        self.broken.set(sent.is_err());
    }

    fn exchange<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let begin = async {
            let Some(sql) = self.unsent_begin.take() else { return Ok(()) };
            self.client.batch_execute(sql).await.map_err(classify)
        };
        let both =
            async { futures_util::future::try_join(begin, work).await.map(|((), output)| output) };
        let outcome = self.runtime.wait(EXCHANGE_TIMEOUT, both);
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            self.broken.set(true);
        }
        outcome
    }

    fn prepare(&self, sql: &str, params: &Params<'_>) -> Result<Statement> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement =
            self.exchange(prepare(&self.client, sql, params).map(|it| it.map_err(classify)))?;
        self.statements.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Session for PostgresSession {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.exchange(async { self.client.batch_execute(sql).await.map_err(classify) })
    }

    fn execute_each(&self, sql: &str, runs: &[Params<'_>]) -> Result<Vec<u64>> {
        let Some(first) = runs.first() else { return Ok(Vec::new()) };
        let statement = self.prepare(sql, first)?;
        let pipeline: FuturesOrdered<_> =
            runs.iter().map(|params| self.client.execute_raw(&statement, bound(params))).collect();
        self.exchange(pipeline.map_err(classify).try_collect())
    }

    fn query_each(
        &self,
        sql: &str,
        runs: &[Params<'_>],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Flow,
    ) -> Result<()> {
        let Some(first) = runs.first() else { return Ok(()) };
        let statement = self.prepare(sql, first)?;
        let mut pipeline: FuturesOrdered<_> =
            runs.iter().map(|params| self.client.query_raw(&statement, bound(params))).collect();
        self.exchange(async move {
            self.has_unread_rows.set(true);
            let mut run = 0;
            while let Some(rows) = pipeline.try_next().await.map_err(classify)? {
                let mut rows = pin!(rows);
                while let Some(row) = rows.try_next().await.map_err(classify)? {
                    if visit(run, &row)?.is_break() {
                        return Ok(());
                    }
                }
                run += 1;
            }
            self.has_unread_rows.set(false);
            Ok(())
        })
    }
}

pub(super) fn connect(
    threads: &mut Builder,
    config: &Config,
    tls: &MakeRustlsConnect,
) -> Result<(Client, DetachedRuntime)> {
    let runtime = DetachedRuntime(Some(threads.enable_all().build().map_err(unreachable_store)?));
    let timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    let client = runtime.wait(timeout, async {
        let (client, connection) = config.connect(tls.clone()).await.map_err(unreachable_store)?;
        tokio::spawn(connection);
        Ok(client)
    })?;
    Ok((client, runtime))
}

pub(super) async fn prepare(
    client: &Client,
    sql: &str,
    params: &Params<'_>,
) -> Result<Statement, tokio_postgres::Error> {
    let types: Vec<_> = params.iter().map(|value| typed(value).1).collect();
    client.prepare_typed(&sql.replace('?', "$"), &types).await
}

fn typed<'a>(value: &'a Value<'_>) -> (&'a (dyn ToSql + Sync), Type) {
    match value {
        Value::Int(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        Value::Blob(bytes) => (bytes, Type::BYTEA),
        Value::NullBlob => (&None::<&[u8]>, Type::BYTEA),
        Value::NullInt => (&None::<i64>, Type::INT8),
    }
}

pub(super) fn bound<'a>(
    params: &'a Params<'_>,
) -> impl ExactSizeIterator<Item = &'a (dyn ToSql + Sync)> {
    params.iter().map(|value| typed(value).0)
}

fn unreachable_store(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Unavailable, "PostgreSQL cannot be reached.").caused_by(cause)
}

pub(super) fn classify(error: tokio_postgres::Error) -> Error {
    let Some(state) = error.code() else { return unreachable_store(error) };
    let (kind, message) = match (state, &state.code()[..2]) {
        (&SqlState::DISK_FULL, _) => {
            (ErrorKind::StorageFull, "The store's disk is full. Nothing was changed.")
        }
        (&SqlState::UNIQUE_VIOLATION, _) | (_, "40") => {
            (ErrorKind::Contention, "The change collided with another.")
        }
        (&SqlState::LOCK_NOT_AVAILABLE, _) => {
            (ErrorKind::Busy, "Another change is holding this object. Nothing was changed.")
        }
        (&SqlState::READ_ONLY_SQL_TRANSACTION, _) => {
            (ErrorKind::Unavailable, "PostgreSQL is read-only; it may be a standby.")
        }
        // Connection, transaction state, resources, shutdown and system errors.
        (_, "08" | "25" | "53" | "57" | "58") => return unreachable_store(error),
        _ => (ErrorKind::Internal, "The store failed."),
    };
    Error::new(kind, message).caused_by(error)
}

impl Row for tokio_postgres::Row {
    fn int(&self, column: usize) -> Result<i64> {
        self.try_get(column).map_err(unreadable)
    }

    fn text(&self, column: usize) -> Result<&str> {
        self.try_get(column).map_err(unreadable)
    }

    fn blob(&self, column: usize) -> Result<&[u8]> {
        self.try_get(column).map_err(unreadable)
    }

    fn value(&self, column: usize) -> Result<Value<'static>> {
        let value = match *self.columns()[column].type_() {
            Type::INT2 => {
                self.try_get(column).map(|it: Option<i16>| it.map(|it| Value::Int(it.into())))
            }
            Type::INT8 => self.try_get(column).map(|it: Option<i64>| it.map(Value::Int)),
            Type::TEXT => {
                self.try_get(column).map(|it: Option<String>| it.map(|it| Value::Text(it.into())))
            }
            _ => self.try_get(column).map(|it: Option<Vec<u8>>| it.map(Value::from)),
        };
        Ok(value.map_err(unreadable)?.unwrap_or(Value::NullBlob))
    }
}

fn unreadable(error: tokio_postgres::Error) -> Error {
    crate::damaged("row").caused_by(error)
}
