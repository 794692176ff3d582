//! Runs blocking catalog calls on a few threads, behind a bounded queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lakebinder_model::Error;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::Rejection;

/// Nested Iceberg types need more than the default stack. Only the pages that are touched use memory.
const STACK_BYTES: usize = 16 << 20;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Pool {
    /// One for each call that is running or waiting.
    slots: Arc<Semaphore>,
    capacity: usize,
    /// Only its blocking threads are used. They take the next call without going to sleep between.
    runtime: Option<Runtime>,
}

impl Pool {
    pub(crate) fn new(name: &str, threads: usize, queue: usize) -> std::io::Result<Self> {
        let pool = Builder::new_current_thread()
            .thread_name(name)
            .thread_stack_size(STACK_BYTES)
            .max_blocking_threads(threads)
            .build()?;
        Ok(Self {
            slots: Arc::new(Semaphore::new(threads + queue)),
            capacity: threads + queue,
            runtime: Some(pool),
        })
    }

    pub(crate) fn length(&self) -> usize {
        self.capacity - self.slots.available_permits()
    }

    pub async fn run<T: Send + 'static, E: From<Rejection> + Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let full = || Rejection::Throttled("Rate exceeded: the server's queue is full.".into());
        let late = || {
            Rejection::Throttled(
                "Rate exceeded: the call waited too long behind others, and was not run.".into(),
            )
        };
        let slot = Arc::clone(&self.slots).try_acquire_owned().map_err(|_| full())?;
        // Whichever sets this first wins: the thread runs the call, or the timeout ensures that it never runs.
        let is_decided = Arc::new(AtomicBool::new(false));
        let is_decided_here = Arc::clone(&is_decided);
        let mut running = self.runtime.as_ref().ok_or_else(full)?.spawn_blocking(move || {
            let _slot = slot;
            if is_decided.swap(true, Ordering::SeqCst) { Err(late().into()) } else { call() }
        });
        let outcome = match tokio::time::timeout(QUEUE_TIMEOUT, &mut running).await {
            Ok(outcome) => outcome,
            Err(_) if is_decided_here.swap(true, Ordering::SeqCst) => running.await,
            Err(_) => return Err(late().into()),
        };
        outcome.map_err(|panic| {
            Rejection::from(Error::internal("The call failed.").caused_by(panic))
        })?
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A plain drop would block, which the async code that holds the pool may not.
        if let Some(pool) = self.runtime.take() {
            pool.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_queue_throttles_and_a_panic_frees_its_slot() {
        let pool = Pool::new("test", 1, 0).unwrap();
        let (release, released) = std::sync::mpsc::channel::<()>();
        let blocked =
            pool.run(move || -> Result<(), Rejection> { panic!("{:?}", released.recv()) });
        let beside = async {
            let outcome = pool.run(|| Ok::<_, Rejection>(())).await;
            drop(release);
            outcome
        };
        let (blocked, beside) = tokio::join!(biased; blocked, beside);
        assert!(matches!(
            (blocked, beside),
            (Err(Rejection::Catalog(_)), Err(Rejection::Throttled(_)))
        ));
        assert_eq!(pool.run(|| Ok::<_, Rejection>(7)).await.unwrap(), 7);
    }
}
