//! Claims and runs the tasks of one handler.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lakebinder_model::{Error, ErrorKind, Result, Timestamp};

use crate::handler::pause;
use crate::{CancellationToken, Handler, Lease, Next, Task, TaskKind, TaskQueue, Trigger};

/// How soon a task is found that another node added, or whose time has come.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const POLL_INTERVAL_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Other nodes may take the first few before this one does.
const SPARE_CANDIDATES: usize = 8;
const NEVER: Timestamp = Timestamp(i64::MAX);

/// All the threads of one handler share this.
pub(crate) struct Worker {
    pub kind: TaskKind,
    queue: TaskQueue,
    handler: Box<dyn Handler>,
    shutdown: CancellationToken,
    /// This node claims nothing before then: the first time of a schedule, or the end of a polled task's backoff.
    not_before: AtomicI64,
    /// How often a polled task has failed on this node since its last success.
    failures: AtomicUsize,
    /// Only one idle thread polls the store.
    polling: Mutex<()>,
    /// A node that was too slow to renew a lease must not start the same task a second time.
    running: Mutex<HashSet<String>>,
}

impl Worker {
    pub fn new(
        queue: TaskQueue,
        handler: Box<dyn Handler>,
        shutdown: CancellationToken,
    ) -> Result<Self> {
        let kind = handler.kind();
        let not_before = match &kind.trigger {
            Trigger::Scheduled(_, next_after) => next_after(Timestamp::now()).unwrap_or(NEVER),
            // An embedded store has one node, which need not wait for the lease that it held before a crash.
            Trigger::Polled(key) if queue.store.is_embedded() => {
                queue.store.write(|tx| tx.delete_task(kind.name, key)).map(|()| Timestamp(0))?
            }
            _ => Timestamp(0),
        };
        Ok(Self {
            kind,
            queue,
            handler,
            shutdown,
            not_before: not_before.0.into(),
            failures: AtomicUsize::new(0),
            polling: Mutex::default(),
            running: Mutex::default(),
        })
    }

    pub fn run(&self) {
        while let Some(lease) = self.next_lease() {
            let task = Task { lease, cancellation: self.shutdown.child() };
            let (name, key) = (self.kind.name, task.lease.key());
            let mut has_started = true;
            let outcome = self.queue.metrics.observe(name, Some(key), || {
                match self
                    .queue
                    .renewing(&task.lease, &task.cancellation, || self.handler.run(&task))?
                {
                    Next::Done => Ok(None),
                    Next::After(pause) => Ok(Some(pause)),
                    Next::NotStarted(error) => {
                        has_started = false;
                        Err(error)
                    }
                }
            });
            let recorded = match outcome {
                Ok(pause) => self.succeed(&task.lease, pause),
                Err(error) => self.fail(&task.lease, &error, has_started),
            };
            if let Err(error) = recorded {
                tracing::warn!(
                    task = name,
                    key,
                    cause = error.for_log(),
                    "the end of a task was not recorded"
                );
            }
            self.running().remove(key);
        }
    }

    /// `None` once the node shuts down.
    fn next_lease(&self) -> Option<Lease> {
        let _polling = self.polling.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let due_tasks = self.queue.store.due_tasks();
            let seen = due_tasks.count();
            if self.shutdown.is_cancelled() {
                return None;
            }
            match self.claim() {
                Ok(Some(lease)) => return Some(lease),
                Ok(None) => due_tasks.wait(seen, POLL_INTERVAL),
                Err(error) => {
                    tracing::warn!(
                        task = self.kind.name,
                        cause = error.for_log(),
                        "no task could be claimed"
                    );
                    due_tasks.wait(seen, POLL_INTERVAL_AFTER_FAILURE);
                }
            }
        }
    }

    fn claim(&self) -> Result<Option<Lease>> {
        if self.not_before.load(Ordering::Relaxed) > Timestamp::now().0
            || !self.handler.has_work()?
        {
            return Ok(None);
        }
        let (name, running) = (self.kind.name, self.running().clone());
        let due = self.queue.store.look_up(|tx| match &self.kind.trigger {
            Trigger::Queued => tx.tasks_due(name, running.len() + SPARE_CANDIDATES),
            Trigger::Polled(key) | Trigger::Scheduled(key, _) => {
                let is_due = tx.task_due_at(name, key)?.is_none_or(|time| time <= Timestamp::now());
                Ok(Vec::from_iter(is_due.then(|| key.clone())))
            }
        })?;
        for key in due.into_iter().filter(|key| !running.contains(key)) {
            let lease = self.queue.store.write(|tx| {
                if !matches!(self.kind.trigger, Trigger::Queued) {
                    tx.add_task(name, &key)?;
                }
                tx.claim_task(name, &key, self.kind.lease)
            })?;
            if lease.is_some() {
                self.running().insert(key);
                return Ok(lease);
            }
        }
        Ok(None)
    }

    /// This changes nothing if the handler's own transaction has rescheduled or deleted the task.
    fn succeed(&self, lease: &Lease, pause: Option<Duration>) -> Result<()> {
        self.failures.store(0, Ordering::Relaxed);
        self.queue.store.write(|tx| match (pause, &self.kind.trigger) {
            (Some(pause), _) => tx.release_lease(lease, Timestamp::after(pause), 0),
            (None, Trigger::Scheduled(_, next_after)) => {
                tx.release_lease(lease, next_after(Timestamp::now()).unwrap_or(NEVER), 0)
            }
            (None, _) => tx.complete_task(lease),
        })
    }

    fn fail(&self, lease: &Lease, error: &Error, has_started: bool) -> Result<()> {
        let (now, attempt) = (Timestamp::now(), lease.attempt());
        let after_backoff = |failures| Timestamp::after(pause(&self.kind.backoff, failures));
        let (due_at, attempts) = match self.kind.trigger {
            _ if error.kind() == ErrorKind::Cancelled && self.shutdown.is_cancelled() => {
                (now, attempt - 1)
            }
            Trigger::Polled(_) => {
                let failures = self.failures.fetch_add(1, Ordering::Relaxed) + 1;
                self.not_before.store(after_backoff(failures).0, Ordering::Relaxed);
                (now, attempt)
            }
            _ => (after_backoff(attempt), attempt - usize::from(!has_started)),
        };
        self.queue.store.write(|tx| tx.release_lease(lease, due_at, attempts))
    }

    fn running(&self) -> MutexGuard<'_, HashSet<String>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
