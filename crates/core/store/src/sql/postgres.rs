//! A bounded pool of PostgreSQL sessions, and the transactions that run on them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use lakebinder_model::{Error, ErrorKind, Result};

use super::postgres_pipeline::Pipeline;
use super::postgres_session::PostgresSession;
use super::{Backend, Mode, PostgresSettings, Session, Work, params};

const POOL_TIMEOUT: Duration = Duration::from_secs(10);

/// A dead connection fails at once. After a timeout, trying again would only double the wait.
const RETRY_WINDOW: Duration = Duration::from_secs(2);

const MIN_CONNECTIONS_FOR_PIPELINE: usize = 8;
/// One process of PostgreSQL answers them all, so more at once take connections of their own.
const MAX_PIPELINED_READS: usize = 16;

pub(crate) struct Postgres {
    settings: PostgresSettings,
    pool: Mutex<Pool>,
    returned: Condvar,
    /// The host that answered last, which is tried first.
    host: AtomicUsize,
    pipeline: RwLock<Option<Arc<Pipeline>>>,
    opening_pipeline: Mutex<()>,
    /// Each short read holds a clone.
    short_reads: Arc<()>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<PostgresSession>,
    in_use: usize,
}

/// The right to use one of the pool's connections. It is released on drop.
struct PoolPermit<'a>(&'a Postgres);

impl Postgres {
    pub fn open(settings: &PostgresSettings) -> Result<Self> {
        let postgres = Self {
            settings: settings.clone(),
            pool: Mutex::default(),
            returned: Condvar::new(),
            host: 0.into(),
            pipeline: RwLock::default(),
            opening_pipeline: Mutex::default(),
            short_reads: Arc::default(),
        };
        let session = postgres.unshared_session()?.configured()?;
        postgres.pool().idle.push(session);
        postgres.run(Mode::Statements, &mut check_server)?;
        Ok(postgres)
    }

    fn connect(&self) -> Result<PostgresSession> {
        let (hosts, first) = (&self.settings.hosts, self.host.load(Ordering::Relaxed));
        let attempt = |step: usize| {
            let index = (first + step) % hosts.len();
            PostgresSession::connect(&hosts[index], &self.settings.tls)
                .inspect(|_| self.host.store(index, Ordering::Relaxed))
        };
        (1..hosts.len()).fold(attempt(0), |outcome, step| outcome.or_else(|_| attempt(step)))
    }

    /// A pooler in transaction mode gives one server process to two clients, or two to one client.
    fn unshared_session(&self) -> Result<PostgresSession> {
        let (own, other) = (self.connect()?, self.connect().ok());
        let mut seen = [BTreeSet::new(), BTreeSet::new()];
        // No pooler's own order of turns fits this one.
        for turn in [0, 0, 1, 0, 1, 1, 0] {
            seen[turn].extend(
                [Some(&own), other.as_ref()][turn].map(PostgresSession::backend).transpose()?,
            );
        }
        if seen[0].len() > 1 || !seen[0].is_disjoint(&seen[1]) {
            return Err(Error::invalid(
                "The connections to PostgreSQL go through a pooler in transaction or statement mode, which loses their settings and \
                 prepared statements. Connect directly, or in session mode.",
            ));
        }
        Ok(own)
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn acquire_permit(&self) -> Result<(PoolPermit<'_>, Option<PostgresSession>)> {
        let is_full = |pool: &mut Pool| {
            pool.in_use + usize::from(self.has_pipeline()) >= self.settings.connections
        };
        let (mut pool, wait) = self
            .returned
            .wait_timeout_while(self.pool(), POOL_TIMEOUT, is_full)
            .unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "Every connection to PostgreSQL is busy.",
            ));
        }
        pool.in_use += 1;
        Ok((PoolPermit(self), pool.idle.pop()))
    }

    /// Whether one of the connections is set aside for the pipeline.
    fn has_pipeline(&self) -> bool {
        self.settings.connections >= MIN_CONNECTIONS_FOR_PIPELINE
    }

    /// A read that is alone is faster on a connection of its own.
    fn run_short(&self, work: Work<'_>) -> Result<()> {
        let counted = Arc::clone(&self.short_reads);
        if !self.has_pipeline() || Arc::strong_count(&counted) <= 2 {
            return self.run_pooled(Mode::Statements, work);
        }
        let known = self.pipeline.read().unwrap_or_else(PoisonError::into_inner).clone();
        let Some(pipeline) = known.filter(|it| !it.is_broken()) else {
            // Only a server that has just answered is worth the wait.
            return self.run_pooled(Mode::Statements, work).inspect(|()| self.open_pipeline());
        };
        if Arc::strong_count(&pipeline) <= 1 + MAX_PIPELINED_READS {
            let (started, outcome) = (Instant::now(), work(&*pipeline));
            if !was_dead(&outcome, started) {
                return outcome;
            }
        }
        drop(pipeline);
        self.run_pooled(Mode::Statements, work)
    }

    fn open_pipeline(&self) {
        let Ok(_alone) = self.opening_pipeline.try_lock() else { return };
        let known = || self.pipeline.write().unwrap_or_else(PoisonError::into_inner);
        known().take_if(|it| it.is_broken());
        if known().is_none() {
            let host = &self.settings.hosts[self.host.load(Ordering::Relaxed)];
            let opened = Pipeline::connect(host, &self.settings.tls);
            *known() = opened.ok().map(Arc::new);
        }
    }

    fn run_pooled(&self, mode: Mode, work: Work<'_>) -> Result<()> {
        let (_permit, idle) = self.acquire_permit()?;
        if let Some(session) = idle {
            let (started, outcome) = (Instant::now(), self.run_on(session, mode, work));
            if !was_dead(&outcome, started) {
                return outcome;
            }
            self.pool().idle.clear();
        }
        self.run_on(self.connect()?.configured()?, mode, work)
    }

    fn run_on(&self, session: PostgresSession, mode: Mode, work: Work<'_>) -> Result<()> {
        let outcome = transact(&session, mode, work);
        if !session.is_broken() {
            self.pool().idle.push(session);
        }
        outcome
    }
}

impl Backend for Postgres {
    fn run(&self, mode: Mode, work: Work<'_>) -> Result<()> {
        if mode == Mode::ShortStatements {
            self.run_short(work)
        } else {
            self.run_pooled(mode, work)
        }
    }

    fn is_embedded(&self) -> bool {
        false
    }
}

impl Drop for PoolPermit<'_> {
    fn drop(&mut self) {
        self.0.pool().in_use -= 1;
        self.0.returned.notify_one();
    }
}

/// PostgreSQL may have restarted while a connection was idle, and be available again.
fn was_dead(outcome: &Result<()>, started: Instant) -> bool {
    outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::Unavailable)
        && started.elapsed() < RETRY_WINDOW
}

fn transact(session: &PostgresSession, mode: Mode, work: Work<'_>) -> Result<()> {
    match mode {
        Mode::Statements | Mode::ShortStatements => return work(session),
        Mode::Snapshot => session.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
        Mode::Write => session.begin("BEGIN ISOLATION LEVEL READ COMMITTED"),
    }
    let outcome = work(session);
    if mode == Mode::Snapshot || outcome.is_err() {
        session.roll_back();
        return outcome;
    }
    session.script("COMMIT").map_err(|error| match error.kind() {
        ErrorKind::Unavailable => {
            Error::new(ErrorKind::OutcomeUnknown, "PostgreSQL did not confirm the commit.")
                .caused_by(error)
        }
        _ => error,
    })
}

fn check_server(session: &dyn Session) -> Result<()> {
    let sql =
        "SELECT current_setting('server_version_num')::bigint, current_setting('server_encoding')";
    match session.one(sql, params![], |row| Ok((row.int(0)? / 10_000, row.text(1)?.to_owned())))? {
        Some((major, _)) if major < 15 => Err(Error::invalid(format!(
            "lakebinder needs PostgreSQL 15 or newer, and this is {major}."
        ))),
        Some((_, encoding)) if encoding != "UTF8" => Err(Error::invalid(format!(
            "The database's encoding must be UTF8, and it is {encoding}."
        ))),
        _ => Ok(()),
    }
}
