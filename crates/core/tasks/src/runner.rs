//! The threads of one node's background work.

use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use lakebinder_model::{Error, Result};
use lakebinder_store::Notify;

use crate::handler::{DEFAULT_BACKOFF, pause};
use crate::worker::Worker;
use crate::{CancellationToken, Handler, TaskKind, TaskQueue, Trigger};

/// Work that every node does, without a row or a lease: its own, or steps that are safe to take side by side.
pub struct PeriodicTask {
    pub name: &'static str,
    /// The pause after a step that found nothing to do.
    pub interval: Duration,
    /// Takes one small step, and says whether there may be more.
    pub step: Box<dyn Fn() -> Result<bool> + Send>,
}

/// When it is dropped, its tasks are cancelled and given back, for another node or the next start to go on with.
pub struct Runner {
    queue: TaskQueue,
    shutdown: CancellationToken,
    shutdown_signal: Arc<Notify>,
    /// Each with how long a shutdown waits for it.
    threads: Vec<(JoinHandle<()>, Option<Duration>)>,
}

impl PeriodicTask {
    pub fn new(
        name: &'static str,
        interval: Duration,
        step: impl Fn() -> Result<bool> + Send + 'static,
    ) -> Self {
        Self { name, interval, step: Box::new(step) }
    }
}

impl Runner {
    pub fn new(queue: &TaskQueue) -> Self {
        Self {
            queue: queue.clone(),
            shutdown: CancellationToken::default(),
            shutdown_signal: Arc::default(),
            threads: Vec::new(),
        }
    }

    pub fn start(&mut self, handler: impl Handler) -> Result<()> {
        let worker =
            Arc::new(Worker::new(self.queue.clone(), Box::new(handler), self.shutdown.clone())?);
        for _ in 0..worker.kind.max_running {
            let own = Arc::clone(&worker);
            self.spawn(&worker.kind, move || own.run())?;
        }
        Ok(())
    }

    pub fn start_periodic(&mut self, task: PeriodicTask) -> Result<()> {
        let (metrics, signal) = (self.queue.metrics.clone(), Arc::clone(&self.shutdown_signal));
        let kind = TaskKind::new(task.name, Trigger::Queued);
        self.spawn(&kind, move || {
            let mut failures = 0;
            while signal.count() == 0 {
                let started = Instant::now();
                let outcome = metrics.observe(task.name, None, &task.step);
                failures = if outcome.is_ok() { 0 } else { failures + 1 };
                let rest = match outcome {
                    // Resting as long as the step took leaves callers half of the store's time.
                    Ok(true) => started.elapsed(),
                    Ok(false) => task.interval,
                    Err(_) => pause(&DEFAULT_BACKOFF, failures),
                };
                signal.wait(0, rest);
            }
        })
    }

    fn spawn(&mut self, kind: &TaskKind, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.queue.metrics.add_kind(kind.name);
        let thread = Builder::new().name(kind.name.into()).stack_size(kind.stack_bytes).spawn(work);
        let thread = thread
            .map_err(|cause| Error::internal("No thread could be started.").caused_by(cause))?;
        self.threads.push((thread, kind.shutdown_timeout));
        Ok(())
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.shutdown.cancel();
        self.shutdown_signal.notify_all();
        self.queue.store.due_tasks().notify_all();
        let started = Instant::now();
        for (thread, timeout) in self.threads.drain(..) {
            while !thread.is_finished() && timeout.is_some_and(|it| started.elapsed() < it) {
                std::thread::sleep(Duration::from_millis(2));
            }
            if timeout.is_none() || thread.is_finished() {
                let _ = thread.join();
            } else {
                tracing::warn!(
                    task = thread.thread().name(),
                    "a task did not stop in time, and its lease will run out"
                );
            }
        }
    }
}
