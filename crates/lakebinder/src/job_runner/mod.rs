//! The job runner, which takes job runs from a server and starts their scripts. It is a client like any other, also
//! when it is part of the server's process.

mod folders;
pub mod library;
mod options;
mod process;
mod programs;
mod reports;
mod sandbox;

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lakebinder_aws::shapes::{ClaimJobRunRequest, ClaimJobRunResponse};

use crate::client::{ApiError, Client};
use crate::serve::{logging, stop_signal};
use folders::RunnerFolder;
pub use options::{HELP, Options, RunOptions, spark_dir};
use programs::Programs;
pub use programs::SPARK_VERSIONS;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Settings {
    pub client: Client,
    pub options: RunOptions,
    pub is_sandboxed: bool,
    /// What stays out of the sandbox even if it lies in a folder that scripts can see.
    pub hidden: Vec<PathBuf>,
}

struct Runner {
    settings: Settings,
    programs: Programs,
    /// Made for the first run.
    folder: Mutex<Option<Arc<RunnerFolder>>>,
    /// It goes with the `JobRunner`, so that a thread which outlives that does not keep a server's store open.
    has_work: Mutex<Option<Box<dyn Fn() -> bool + Send>>>,
    is_stopping: AtomicBool,
    /// The runs that it holds, and those among them that have a process or a folder.
    runs: AtomicUsize,
    scripts: AtomicUsize,
}

/// Kills its scripts when it is dropped.
pub struct JobRunner(Arc<Runner>);

impl JobRunner {
    fn new(settings: Settings, has_work: impl Fn() -> bool + Send + 'static) -> Self {
        let has_work = Mutex::new(Some(Box::new(has_work) as _));
        let (programs, folder, is_stopping, runs, scripts) = Default::default();
        Self(Runner { settings, programs, folder, has_work, is_stopping, runs, scripts }.into())
    }

    /// For a server's own runner, which calls only when `has_work` says so.
    pub fn start(settings: Settings, has_work: impl Fn() -> bool + Send + 'static) -> Result<Self> {
        let runner = Self::new(settings, has_work);
        runner.take_runs(false).map(|()| runner)
    }

    fn take_runs(&self, waits: bool) -> Result<()> {
        let runner = Arc::clone(&self.0);
        let work = move || {
            let mut request = ClaimJobRunRequest { waits, seen: None };
            while !runner.is_stopping() {
                if runner.runs.load(Ordering::SeqCst) >= runner.settings.options.max_job_runs.into()
                    || !runner.has_work()
                {
                    std::thread::sleep(POLL_INTERVAL);
                } else if let Err(error) = runner.take_run(&mut request) {
                    tracing::warn!(cause = format!("{error:#}"), "no job run could be taken");
                    std::thread::sleep(RETRY_INTERVAL);
                }
            }
        };
        Ok(std::thread::Builder::new().name("job runner".into()).spawn(work).map(drop)?)
    }
}

impl Runner {
    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    fn has_work(&self) -> bool {
        self.has_work.lock().is_ok_and(|it| it.as_ref().is_some_and(|ask| ask()))
    }

    fn take_run(self: &Arc<Self>, request: &mut ClaimJobRunRequest) -> Result<()> {
        let ClaimJobRunResponse { run, seen } =
            self.settings.client.call("ClaimJobRun", request)?;
        request.seen = seen.filter(|_| run.is_none());
        let Some(run) = run else { return Ok(()) };
        let (runner, counted) = (Arc::clone(self), Counted::new(self, |it| &it.runs));
        let work = move || {
            reports::attend(&runner, &run);
            drop(counted);
        };
        Ok(std::thread::Builder::new().name("job run".into()).spawn(work).map(drop)?)
    }

    fn stop(&self, counter: &AtomicUsize) {
        self.is_stopping.store(true, Ordering::SeqCst);
        let started = Instant::now();
        while counter.load(Ordering::SeqCst) > 0 && started.elapsed() < STOP_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for JobRunner {
    /// It does not wait for reports, since its own server no longer answers them.
    fn drop(&mut self) {
        self.0.stop(&self.0.scripts);
        self.0.has_work.lock().map(|mut it| it.take()).ok();
        self.0.folder.lock().map(|mut it| it.take()).ok();
    }
}

/// Adds one to a counter for as long as it lives.
struct Counted(Arc<Runner>, fn(&Runner) -> &AtomicUsize);

impl Counted {
    fn new(runner: &Arc<Runner>, counter: fn(&Runner) -> &AtomicUsize) -> Self {
        counter(runner).fetch_add(1, Ordering::SeqCst);
        Self(Arc::clone(runner), counter)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.1(&self.0).fetch_sub(1, Ordering::SeqCst);
    }
}

/// `lakebinder job-runner`.
pub fn run(options: Options) -> Result<()> {
    logging::start(options.log_format, options.log_level);
    let runtime = tokio::runtime::Runtime::new()?;
    let stop = runtime.block_on(async { stop_signal() })?;
    let Options { run: options, no_sandbox, .. } = options;
    ensure!(
        no_sandbox || options.job_network || options.is_local(),
        "A Spark cluster is reached over the network, so --spark-master needs --job-network."
    );
    let client = Client::from_environment()?;
    let runner = JobRunner::new(
        Settings { client, options, is_sandboxed: !no_sandbox, hidden: Vec::new() },
        || true,
    );
    process::check(&runner.0)?;
    // A server that is not up yet is no reason to stop, but one that refuses the key is.
    if let Err(error) = runner.0.take_run(&mut ClaimJobRunRequest::default())
        && error
            .downcast_ref::<ApiError>()
            .is_some_and(|it| it.status.is_client_error() && it.code != "ThrottlingException")
    {
        return Err(error).context("The server refuses this runner");
    }
    runner.take_runs(true)?;
    let (version, server) = (env!("CARGO_PKG_VERSION"), runner.0.settings.client.http().host());
    // Nobody may be reading, which is no reason to stop.
    let _ = writeln!(std::io::stdout(), "lakebinder {version} is a job runner for {server}");
    runtime.block_on(stop);
    runner.0.stop(&runner.0.runs);
    Ok(())
}
