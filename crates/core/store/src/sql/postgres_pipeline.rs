//! One connection to PostgreSQL that many threads use at once for short reads.
//!
//! Their statements travel together, so both sides wake up once for several calls.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use lakebinder_model::{Error, ErrorKind, Result};
use tokio_postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::postgres_session::{
    DetachedRuntime, EXCHANGE_TIMEOUT, SESSION_SETTINGS, bound, classify, connect, prepare,
};
use super::{Dialect, Flow, Params, Row, Session};

pub(super) struct Pipeline {
    client: Client,
    statements: RwLock<HashMap<String, Statement>>,
    broken: AtomicBool,
    runtime: DetachedRuntime,
}

impl Pipeline {
    pub fn connect(config: &Config, tls: &MakeRustlsConnect) -> Result<Self> {
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        let (client, runtime) =
            connect(threads.worker_threads(1).thread_name("postgres"), config, tls)?;
        let pipeline =
            Self { client, statements: RwLock::default(), broken: false.into(), runtime };
        pipeline.script(SESSION_SETTINGS).map(|()| pipeline)
    }

    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed) || self.client.is_closed()
    }

    fn exchange<T>(
        &self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let outcome = self.runtime.wait(EXCHANGE_TIMEOUT, async { work.await.map_err(classify) });
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            self.broken.store(true, Ordering::Relaxed);
        }
        outcome
    }

    fn prepared(&self, sql: &str, params: &Params<'_>) -> Result<Statement> {
        if let Some(known) = self.statements.read().unwrap_or_else(PoisonError::into_inner).get(sql)
        {
            return Ok(known.clone());
        }
        let statement = self.exchange(prepare(&self.client, sql, params))?;
        let mut statements = self.statements.write().unwrap_or_else(PoisonError::into_inner);
        Ok(statements.entry(sql.to_owned()).or_insert(statement).clone())
    }
}

impl Session for Pipeline {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.exchange(self.client.batch_execute(sql))
    }

    fn execute_each(&self, _: &str, _: &[Params<'_>]) -> Result<Vec<u64>> {
        Err(Error::internal("A shared connection only reads."))
    }

    fn query_each(
        &self,
        sql: &str,
        runs: &[Params<'_>],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Flow,
    ) -> Result<()> {
        let Some(first) = runs.first() else { return Ok(()) };
        let statement = &self.prepared(sql, first)?;
        // All rows are taken first, since unread ones would hold up the other threads' replies.
        let replies = self.exchange(try_join_all(runs.iter().map(|params| async move {
            self.client.query_raw(statement, bound(params)).await?.try_collect::<Vec<_>>().await
        })))?;
        for (run, rows) in replies.iter().enumerate() {
            for row in rows {
                if visit(run, row)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
