//! Claims and runs the tasks of one handler.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lakebinder_model::{ErrorKind, Result, Timestamp};

use crate::handler::pause;
use crate::{CancellationToken, Handler, Lease, Next, Task, TaskKind, TaskQueue, Trigger};

/// How soon a task is found that another node added, or whose time has come.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const POLL_INTERVAL_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Other nodes may take the first few before this one does.
const SPARE_CANDIDATES: usize = 8;

/// All the threads of one handler share this.
pub(crate) struct Worker {
    pub kind: TaskKind,
    queue: TaskQueue,
    handler: Box<dyn Handler>,
    shutdown: CancellationToken,
    /// A scheduled task is left alone until its first time after this node's start.
    first_time: Option<Timestamp>,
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
        if let Trigger::Polled(key) = &kind.trigger {
            // An embedded store has one node, which need not wait for the lease that it held before a crash.
            queue.store.write(|tx| match queue.store.is_embedded() {
                true => tx.delete_task(kind.name, key),
                false => tx.end_backoff(kind.name, key),
            })?;
        }
        let first_time = match &kind.trigger {
            Trigger::Scheduled(_, next_after) => next_after(Timestamp::now()),
            _ => Some(Timestamp(0)),
        };
        Ok(Self {
            kind,
            queue,
            handler,
            shutdown,
            first_time,
            polling: Mutex::default(),
            running: Mutex::default(),
        })
    }

    pub fn run(&self) {
        while let Some(lease) = self.next_lease() {
            let task = Task { lease, cancellation: self.shutdown.child() };
            let (name, key) = (self.kind.name, task.lease.key());
            let outcome = self.queue.metrics.observe(name, Some(key), || {
                self.queue.renewing(&task.lease, self.kind.lease, &task.cancellation, || {
                    self.handler.run(&task)
                })
            });
            if let Err(error) = self.finish(&task.lease, &outcome) {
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
        if self.first_time.is_none_or(|time| time > Timestamp::now()) || !self.handler.has_work()? {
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
                tx.claim_task(name, &key, Timestamp::after(self.kind.lease))
            })?;
            if lease.is_some() {
                self.running().insert(key);
                return Ok(lease);
            }
        }
        Ok(None)
    }

    /// This changes nothing if the handler's own transaction has rescheduled or deleted the task.
    fn finish(&self, lease: &Lease, outcome: &Result<Next>) -> Result<()> {
        let (now, attempt) = (Timestamp::now(), lease.attempt());
        self.queue.store.write(|tx| match (outcome, &self.kind.trigger) {
            (Ok(Next::Done), Trigger::Queued | Trigger::Polled(_)) => tx.complete_task(lease),
            (Ok(Next::Done), Trigger::Scheduled(_, next_after)) => {
                tx.release_lease(lease, next_after(now).unwrap_or(Timestamp(i64::MAX)), 0)
            }
            (Ok(Next::After(delay)), _) => tx.release_lease(lease, Timestamp::after(*delay), 0),
            (Err(error), _)
                if error.kind() == ErrorKind::Cancelled && self.shutdown.is_cancelled() =>
            {
                tx.release_lease(lease, now, attempt - 1)
            }
            (Err(_), _) => tx.release_lease(
                lease,
                Timestamp::after(pause(&self.kind.backoff, attempt)),
                attempt,
            ),
        })
    }

    fn running(&self) -> MutexGuard<'_, HashSet<String>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
