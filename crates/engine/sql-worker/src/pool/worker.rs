//! One worker process, as its pool sees it.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use lakebinder_sql_syntax::{ErrorCode, SqlError};

use super::{Launcher, PROCESS_ARGUMENT, PoolSettings};
use crate::protocol::ToWorker;
use crate::{channel, process};

/// What a worker needs to reach an object store. It gets no other variable, since those hold the server's keys.
const INHERITED_VARIABLES: [&str; 10] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];

/// Dropping it kills the process, and removes what that has spilled.
pub(super) struct Worker {
    /// The id, and the process. `None` for a thread.
    child: Option<(u32, Mutex<Child>)>,
    socket: UnixStream,
    sending: Mutex<()>,
    spill_folder: PathBuf,
    killed_for: OnceLock<SqlError>,
    /// The last that it was told.
    memory_share: AtomicUsize,
    /// The part of its memory that is a cache of files.
    pub cached_bytes: AtomicUsize,
}

/// On Linux this is the running program even after an upgrade has replaced its file.
pub(crate) fn program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

impl Worker {
    pub fn start(
        settings: &PoolSettings,
        number: usize,
    ) -> io::Result<(Self, BufReader<UnixStream>)> {
        let spill_folder = settings.spill_folder.join(number.to_string());
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&spill_folder);
        made.map_err(|error| {
            io::Error::other(format!("the folder for spilling cannot be made: {error}"))
        })?;
        let (socket, theirs) = UnixStream::pair()?;
        let reader = BufReader::new(socket.try_clone()?);
        let child = match settings.launcher {
            Launcher::Thread => process::spawn(theirs, false).map(|_| None)?,
            Launcher::Process => Some(
                Command::new(program()?)
                    .arg0("lakebinder")
                    .arg(PROCESS_ARGUMENT)
                    .env_clear()
                    .envs(
                        INHERITED_VARIABLES
                            .iter()
                            .filter_map(|name| Some((name, std::env::var_os(name)?))),
                    )
                    .stdin(OwnedFd::from(theirs))
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    // Ctrl-C is for the server, which ends its queries in order.
                    .process_group(0)
                    .spawn()?,
            ),
        };
        let start = ToWorker::Start {
            memory_bytes: settings.memory_bytes,
            spill_folder: spill_folder.clone().into(),
        };
        let worker = Self {
            child: child.map(|it| (it.id(), it.into())),
            socket,
            sending: Mutex::default(),
            spill_folder,
            killed_for: OnceLock::new(),
            cached_bytes: AtomicUsize::new(0),
            memory_share: settings.memory_bytes.into(),
        };
        worker.send(&start).map(|()| (worker, reader))
    }

    pub fn send(&self, message: &ToWorker) -> io::Result<()> {
        let _turn = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        channel::send(&self.socket, message)
    }

    /// Gives up if the socket is not free.
    pub fn try_send(&self, message: &ToWorker) -> bool {
        self.sending.try_lock().is_ok_and(|_turn| channel::send(&self.socket, message).is_ok())
    }

    /// Tells the worker its share, if that has changed much.
    pub fn offer_memory(&self, bytes: usize) {
        let known = self.memory_share.load(Ordering::Relaxed);
        if known.abs_diff(bytes) > known / 8 && self.try_send(&ToWorker::MemoryShare(bytes)) {
            self.memory_share.store(bytes, Ordering::Relaxed);
        }
    }

    /// Zero once it is killed.
    pub fn memory_bytes(&self) -> usize {
        let alive = self.child.as_ref().filter(|_| self.killed_for.get().is_none());
        alive.map_or(0, |(id, _)| process::resident_bytes(*id))
    }

    pub fn has_ended(&self) -> bool {
        self.with_child(|it| !matches!(it.try_wait(), Ok(None))).unwrap_or(false)
    }

    pub fn kill(&self, reason: SqlError) {
        let _ = self.killed_for.set(reason);
        self.end();
    }

    /// Why it no longer answers.
    pub fn failure(&self) -> SqlError {
        if let Some(reason) = self.killed_for.get() {
            return reason.clone();
        }
        self.end();
        let status = self.with_child(Child::wait).and_then(Result::ok).map(|it| format!(" ({it})"));
        let status = status.unwrap_or_default();
        tracing::warn!(
            status = status.trim_matches([' ', '(', ')']),
            "a query worker ended unexpectedly"
        );
        ErrorCode::WorkerLost.because(format!(
            "The query's worker process ended unexpectedly{status}. Run the query again"
        ))
    }

    fn end(&self) {
        let _ = (self.with_child(Child::kill), self.socket.shutdown(Shutdown::Both));
    }

    fn with_child<T>(&self, work: impl FnOnce(&mut Child) -> T) -> Option<T> {
        self.child
            .as_ref()
            .map(|(_, child)| work(&mut child.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
        let _ = (self.with_child(Child::wait), std::fs::remove_dir_all(&self.spill_folder));
    }
}
