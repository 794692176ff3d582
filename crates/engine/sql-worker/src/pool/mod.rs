//! The worker processes of one machine. Each runs one statement at a time, and is killed to stop it.

mod monitor;
mod worker;

use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lakebinder_sql_scan::QueryContext;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};

use self::worker::Worker;
pub(crate) use self::worker::program;
use crate::channel;
use crate::protocol::{FromWorker, ToWorker};

/// The only argument of a worker process. A program that has a [`Pool`] must answer it with
/// [`run_process`](crate::run_process).
pub const PROCESS_ARGUMENT: &str = "--query-process";
const SHUT_DOWN: &str = "The node or query worker that ran the query was shut down. Run it again.";
/// How long a statement waits for a worker to be done with the one before, until it takes another.
const READY_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    /// Another process of the running program.
    Process,
    /// A thread, which cannot be killed and whose memory is not measured. It is for a program that cannot start
    /// itself, such as a test.
    Thread,
}

#[derive(Clone)]
pub struct PoolSettings {
    pub launcher: Launcher,
    /// The limit for all workers together.
    pub memory_bytes: usize,
    /// The folder for data that spills. The first worker creates it.
    pub spill_folder: PathBuf,
}

pub struct Pool(Arc<Shared>);

struct Shared {
    settings: PoolSettings,
    state: Mutex<State>,
    /// Wakes the monitor.
    leased: Condvar,
}

#[derive(Default)]
struct State {
    busy: Vec<Busy>,
    /// The one that was used last is last, and is used first, since it has the most in its caches.
    idle: Vec<Idle>,
    started: usize,
    is_monitored: bool,
    is_shut_down: bool,
}

#[derive(Clone)]
struct Busy {
    worker: Arc<Worker>,
    deadline: Option<Instant>,
    query: Arc<QueryContext>,
    frees_eagerly: Arc<AtomicBool>,
}

struct Idle {
    worker: Arc<Worker>,
    reader: BufReader<UnixStream>,
    since: Instant,
}

/// The use of one worker. Unless it is released, the worker is killed.
pub struct Lease {
    pool: Arc<Shared>,
    /// `None` once it is released.
    reader: Option<BufReader<UnixStream>>,
    worker: Arc<Worker>,
    handle: LeaseHandle,
}

/// Reaches a worker from another thread, as long as the lease lasts.
#[derive(Clone)]
pub struct LeaseHandle(Arc<Mutex<Option<Arc<Worker>>>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pool {
    /// Starts nothing yet, since many servers run no query.
    pub fn new(settings: PoolSettings) -> Self {
        Self(Arc::new(Shared { settings, state: Mutex::default(), leased: Condvar::new() }))
    }

    /// The worker is killed if it is still leased after `timeout`, or when `query` is stopped. What the server
    /// lists for that query counts as the worker's memory.
    pub fn lease(&self, timeout: Option<Duration>, query: Arc<QueryContext>) -> Result<Lease> {
        let (worker, reader) = match self.take_idle() {
            Some(Idle { worker, reader, .. }) => (worker, reader),
            None => self.start()?,
        };
        let mut state = self.0.lock();
        if state.is_shut_down {
            return ErrorCode::WorkerLost.err(SHUT_DOWN);
        }
        state.busy.push(Busy {
            worker: Arc::clone(&worker),
            deadline: timeout.map(|it| Instant::now() + it),
            query: Arc::clone(&query),
            frees_eagerly: Arc::default(),
        });
        let pool = Arc::clone(&self.0);
        let monitor = std::thread::Builder::new().name("query monitor".into());
        state.is_monitored =
            state.is_monitored || monitor.spawn(move || monitor::run(&pool)).is_ok();
        let is_monitored = state.is_monitored;
        drop(state);
        self.0.leased.notify_one();
        let handle = LeaseHandle(Arc::new(Mutex::new(Some(Arc::clone(&worker)))));
        let killer = handle.clone();
        query.on_stop(move |reason| killer.kill(reason));
        let lease = Lease { pool: Arc::clone(&self.0), reader: Some(reader), worker, handle };
        is_monitored
            .then_some(lease)
            .ok_or_else(|| ErrorCode::WorkerLost.because("No thread could be started"))
    }

    fn take_idle(&self) -> Option<Idle> {
        loop {
            let mut idle = self.0.lock().idle.pop()?;
            // The memory that it has not given back would count against the next query.
            if wait_until_ready(&idle.worker, &mut idle.reader, Some(READY_TIMEOUT))
                && idle.worker.memory_bytes() <= monitor::max_reused_bytes(&self.0.settings)
            {
                return Some(idle);
            }
        }
    }

    fn start(&self) -> Result<(Arc<Worker>, BufReader<UnixStream>)> {
        let number = {
            let mut state = self.0.lock();
            state.started += 1;
            state.started
        };
        let (worker, mut reader) = Worker::start(&self.0.settings, number).map_err(|error| {
            ErrorCode::WorkerLost.because(format!("No query worker could be started: {error}"))
        })?;
        if wait_until_ready(&worker, &mut reader, None) {
            Ok((worker.into(), reader))
        } else {
            Err(worker.failure())
        }
    }

    /// Kills every worker, and starts no more.
    pub fn shut_down(&self) {
        let mut state = self.0.lock();
        state.is_shut_down = true;
        let reason = ErrorCode::WorkerLost.because(SHUT_DOWN);
        state.busy.iter().for_each(|it| it.worker.kill(reason.clone()));
        state.idle.clear();
        // The folder is not there if no statement ran.
        let _ = std::fs::remove_dir_all(&self.0.settings.spill_folder);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shut_down();
    }
}

/// What the last statement's tasks still sent is of no use to anyone.
fn wait_until_ready(
    worker: &Worker,
    reader: &mut BufReader<UnixStream>,
    timeout: Option<Duration>,
) -> bool {
    worker.send(&ToWorker::Lease).is_ok()
        && reader.get_ref().set_read_timeout(timeout).is_ok()
        && std::iter::from_fn(|| channel::receive(reader).ok())
            .any(|it| matches!(it, FromWorker::Ready))
        && reader.get_ref().set_read_timeout(None).is_ok()
}

impl Lease {
    pub fn send(&self, message: &ToWorker) -> Result<()> {
        self.worker.send(message).map_err(|_| self.worker.failure())
    }

    /// Fails with the reason, once the worker has ended.
    pub fn receive(&mut self) -> Result<FromWorker> {
        loop {
            match self.reader.as_mut().and_then(|it| channel::receive(it).ok()) {
                Some(FromWorker::Panicked(location)) => {
                    tracing::warn!(location, "a query worker panicked")
                }
                Some(FromWorker::Cached(bytes)) => {
                    self.worker.cached_bytes.store(bytes, Ordering::Relaxed)
                }
                message => return message.ok_or_else(|| self.worker.failure()),
            }
        }
    }

    pub fn handle(&self) -> LeaseHandle {
        self.handle.clone()
    }

    /// Gives the worker back for another statement. It must not be on a job.
    pub fn release(mut self) {
        self.handle.lock().take();
        let has_ended = self.worker.send(&ToWorker::End).is_ok();
        let mut state = self.pool.lock();
        state.busy.retain(|it| !Arc::ptr_eq(&it.worker, &self.worker));
        if let Some(reader) = self.reader.take().filter(|_| has_ended && !state.is_shut_down) {
            state.idle.push(Idle {
                worker: Arc::clone(&self.worker),
                reader,
                since: Instant::now(),
            });
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.handle.lock().take().is_some() {
            self.pool.lock().busy.retain(|it| !Arc::ptr_eq(&it.worker, &self.worker));
        }
    }
}

impl LeaseHandle {
    fn lock(&self) -> MutexGuard<'_, Option<Arc<Worker>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lease then fails with `reason`.
    pub fn kill(&self, reason: SqlError) {
        if let Some(worker) = &*self.lock() {
            worker.kill(reason);
        }
    }

    pub(crate) fn send(&self, message: &ToWorker) -> bool {
        let worker = self.lock().clone();
        worker.is_some_and(|it| it.send(message).is_ok())
    }
}
