//! The life of a worker: it takes one statement after another, until its server goes away.

use std::ffi::c_long;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lakebinder_lake::FileReader;
use lakebinder_sql_scan::{DynamicFilters, FooterCache, ScanContext};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};
use rustix::process::{Resource, Rlimit};

use crate::execution::{Environment, Executor, MemoryLimit};
use crate::link::Link;
use crate::protocol::{FromWorker, ToWorker};
use crate::{channel, remote, statement};

/// The stack that a thread needs to parse, plan or run a statement, since most steps on a plan recurse.
/// Only the part that is used takes memory.
pub const STACK_BYTES: usize = 128 << 20;
/// What comes from an object store is cached in this part of the memory for queries.
const CACHE_SHARE: usize = 8;
/// A worker that has waited so long for a statement returns the memory that it has freed.
const IDLE_TIME: Duration = Duration::from_secs(1);
const NICENESS: i32 = 10;
/// With a higher limit, a worker keeps freed memory for longer, which saves a tenth of its time.
const AMPLE_BYTES: usize = 1 << 30;

/// Lets catalog calls go ahead of the current thread, and of those that it starts. Only Linux has a priority for each
/// thread.
pub fn lower_thread_priority() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::setpriority_process(None, NICENESS);
    }
}

/// What a process has resident, without the pages of the program, which all workers share. Zero where that is unknown.
pub(crate) fn resident_bytes(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
    line.and_then(|it| it.split_whitespace().next()?.parse::<usize>().ok()).unwrap_or(0) << 10
}

/// Freed memory is resident until the allocator returns it. To return it at once makes queries a third slower.
fn return_freed_memory_after(millis: c_long) {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_mult, 1);
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, millis);
}

fn return_freed_memory_at_once() {
    mimalloc::collect(true);
    return_freed_memory_after(0);
}

/// The whole of a worker process, whose standard input is a socket to its pool.
pub fn run_process() -> ExitCode {
    // If the machine runs out of memory, the kernel should end a query and not the server.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = std::fs::write("/proc/self/comm", "lakebinder-sql");
    // A core file would hold rows.
    let _ =
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let _ = rustix::process::setpriority_process(None, NICENESS);
    let socket = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    match socket.and_then(|it| spawn(it, true)).map(std::thread::JoinHandle::join) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

pub(crate) fn spawn(
    socket: UnixStream,
    is_process: bool,
) -> io::Result<std::thread::JoinHandle<io::Result<()>>> {
    std::thread::Builder::new()
        .name("sql".into())
        .stack_size(STACK_BYTES)
        .spawn(move || serve(socket, is_process))
}

fn serve(socket: UnixStream, is_process: bool) -> io::Result<()> {
    let mut reader = BufReader::new(socket.try_clone()?);
    let ToWorker::Start { memory_bytes, spill_folder } = channel::receive(&mut reader)? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let ((jobs, inbox), (replies, answered)) = (mpsc::channel(), mpsc::channel());
    let (link, limit) = (
        Arc::new(Link::new(socket, answered)),
        Arc::new(MemoryLimit::new(memory_bytes, is_process)),
    );
    let environment =
        Environment::new(Arc::clone(&limit), spill_folder.as_ref()).map_err(io::Error::other)?;
    if is_process {
        lakebinder_sql_functions::limit_column_bytes((memory_bytes / 4).clamp(16 << 20, 512 << 20));
        let link = Arc::clone(&link);
        std::panic::set_hook(Box::new(move |panic| {
            let _ = link.send(&FromWorker::Panicked(
                panic.location().map(ToString::to_string).unwrap_or_default(),
            ));
        }));
    }
    let filters = Arc::new(DynamicFilters::default());
    let (filled, files) = (Arc::clone(&filters), FileReader::new(memory_bytes / CACHE_SHARE));
    let cached = files.clone();
    // This thread is never busy with a query, so it notices at once when the server has gone.
    std::thread::Builder::new().name("link".into()).stack_size(STACK_BYTES).spawn(move || {
        while let Ok(message) = channel::receive(&mut reader) {
            match message {
                ToWorker::Reply(bytes) => drop(replies.send(bytes)),
                ToWorker::MemoryShare(bytes) => limit.set_share(bytes),
                ToWorker::FreeEagerly => {
                    cached.resize_cache(0);
                    if is_process {
                        return_freed_memory_at_once();
                    }
                }
                ToWorker::Keys(part) => filled.add(part),
                message => drop(jobs.send(message)),
            }
        }
        if is_process {
            let folder = PathBuf::from(spill_folder);
            let _ = (std::fs::remove_dir_all(&folder), folder.parent().map(std::fs::remove_dir));
            std::process::exit(0);
        }
    })?;
    let footers = Arc::new(FooterCache::new(memory_bytes));
    loop {
        files.resize_cache(memory_bytes / CACHE_SHARE);
        if is_process {
            return_freed_memory_after(if memory_bytes > AMPLE_BYTES { 1000 } else { 10 });
        }
        let scans = ScanContext::new(
            Arc::clone(&link) as _,
            Arc::clone(&footers),
            files.clone(),
            Arc::clone(&filters),
            memory_bytes,
        );
        serve_one(&environment, scans, &link, &inbox).map_err(io::Error::other)?;
        filters.clear();
    }
}

fn serve_one(
    environment: &Environment,
    scans: ScanContext,
    link: &Arc<Link>,
    inbox: &Receiver<ToWorker>,
) -> Result<()> {
    let mut executor = Executor::new(environment, scans.into())?;
    let first = inbox.recv_timeout(IDLE_TIME).or_else(|_| {
        mimalloc::collect(true);
        inbox.recv()
    });
    if matches!(first, Ok(ToWorker::Lease)) {
        link.send(&FromWorker::Ready)?;
    }
    match inbox.recv() {
        Ok(ToWorker::Begin(session)) => statement::serve(&session, &executor, link, inbox)?,
        Ok(ToWorker::Listen) => {
            executor = Executor::for_tasks(environment, executor.scans)?;
            remote::serve_tasks(&executor, link, inbox)?;
        }
        _ => return ErrorCode::Cancelled.err("The server has gone"),
    }
    executor.shut_down()
}

pub(crate) fn panicked() -> SqlError {
    ErrorCode::Internal
        .because("Internal error. Please report it with the query and the server's log")
}

pub(crate) fn without_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(panicked()))
}
