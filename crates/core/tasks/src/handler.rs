//! What a kind of work has to provide.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use lakebinder_model::{Error, ErrorKind, Result, Schedule, Timestamp};

use crate::{CancellationToken, Lease};

pub const DEFAULT_LEASE: Duration = Duration::from_secs(10);
pub(crate) const DEFAULT_BACKOFF: RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(5);
/// A task may make the same calls as a frontend does. Only what is touched is ever resident.
const DEFAULT_STACK_BYTES: usize = 16 << 20;

pub trait Handler: Send + Sync + 'static {
    fn kind(&self) -> TaskKind;

    /// An error or a panic has the task tried again.
    fn run(&self, task: &Task) -> Result<Next>;

    /// Is asked before each claim, so that a [`Trigger::Polled`] task writes nothing while it is idle.
    fn has_work(&self) -> Result<bool> {
        Ok(true)
    }
}

pub struct TaskKind {
    /// It is stored in each row, and labels the metrics.
    pub name: &'static str,
    pub trigger: Trigger,
    /// On this node. 0 leaves the tasks to other nodes.
    pub max_running: usize,
    /// How long a task waits for a node that has stopped answering.
    pub lease: Duration,
    /// How long a node that shuts down waits for a handler to return. `None` waits for as long as it takes.
    pub shutdown_timeout: Option<Duration>,
    /// The pause after a failure, which doubles from the first of these to the last.
    pub backoff: RangeInclusive<Duration>,
    /// Of each of its threads.
    pub stack_bytes: usize,
}

type NextTime = Box<dyn Fn(Timestamp) -> Option<Timestamp> + Send + Sync>;

pub enum Trigger {
    /// A call adds each task in its own transaction.
    Queued,
    /// The one task of this key runs whenever [`Handler::has_work`] says so, on one node at a time.
    /// Each node has its own backoff, so that one which fails does not hold up the others.
    Polled(String),
    /// The one task of this key runs once at each time, however many nodes have it. A time that passes while none runs is skipped.
    Scheduled(String, NextTime),
}

/// One attempt at a task.
pub struct Task {
    pub lease: Lease,
    /// Is cancelled when the lease is lost, or the node shuts down.
    pub cancellation: CancellationToken,
}

pub enum Next {
    Done,
    /// Gives the lease up, and runs the task again after this pause.
    After(Duration),
    /// A failure before the work began. The task is tried again, and this attempt does not count.
    NotStarted(Error),
}

impl TaskKind {
    pub fn new(name: &'static str, trigger: Trigger) -> Self {
        Self {
            name,
            trigger,
            max_running: 1,
            lease: DEFAULT_LEASE,
            shutdown_timeout: None,
            backoff: DEFAULT_BACKOFF,
            stack_bytes: DEFAULT_STACK_BYTES,
        }
    }
}

impl Trigger {
    pub fn cron(schedule: Arc<Schedule>) -> Self {
        Self::Scheduled(
            schedule.expression().to_owned(),
            Box::new(move |time| schedule.next_after(time)),
        )
    }
}

impl Task {
    /// A handler that returns this error on a shutdown gives its task back, and the attempt does not count.
    pub fn check_cancelled(&self) -> Result<()> {
        match self.cancellation.is_cancelled() {
            true => Err(Error::new(ErrorKind::Cancelled, "The task was cancelled.")),
            false => Ok(()),
        }
    }
}

/// The pause after this many failures in a row.
pub(crate) fn pause(backoff: &RangeInclusive<Duration>, failures: usize) -> Duration {
    let pauses =
        ExponentialBuilder::new().with_min_delay(*backoff.start()).with_max_delay(*backoff.end());
    pauses.with_max_times(32).build().nth(failures.saturating_sub(1)).unwrap_or(*backoff.end())
}
