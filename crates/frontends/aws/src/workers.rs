//! Runs blocking catalog calls on a few threads, behind a bounded queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lakebinder_model::Error;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::error::{AwsError, Code};

/// Nested Iceberg types take more than the usual. Only what is touched is ever resident.
const STACK_BYTES: usize = 16 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Workers {
    /// One for each call that is running or waiting.
    places: Arc<Semaphore>,
    capacity: usize,
    /// Only its blocking threads are used. They take the next call without going to sleep between.
    pool: Option<Runtime>,
}

impl Workers {
    pub fn new(name: &str, threads: usize, queue: usize) -> std::io::Result<Self> {
        let pool = Builder::new_current_thread()
            .thread_name(name)
            .thread_stack_size(STACK_BYTES)
            .max_blocking_threads(threads)
            .build()?;
        Ok(Self {
            places: Arc::new(Semaphore::new(threads + queue)),
            capacity: threads + queue,
            pool: Some(pool),
        })
    }

    pub fn length(&self) -> usize {
        self.capacity - self.places.available_permits()
    }

    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T, AwsError> + Send + 'static,
    ) -> Result<T, AwsError> {
        let full = || Code::Throttling.because("Rate exceeded: the server's queue is full.");
        let late = || {
            Code::Throttling
                .because("Rate exceeded: the call waited too long behind others, and was not run.")
        };
        let place = Arc::clone(&self.places).try_acquire_owned().map_err(|_| full())?;
        // Whoever sets this first decides: the thread that the call runs, or the clock that it never will.
        let is_decided = Arc::new(AtomicBool::new(false));
        let is_decided_here = Arc::clone(&is_decided);
        let mut running = self.pool.as_ref().ok_or_else(full)?.spawn_blocking(move || {
            let _place = place;
            if is_decided.swap(true, Ordering::SeqCst) { Err(late()) } else { call() }
        });
        let outcome = match tokio::time::timeout(LONGEST_WAIT, &mut running).await {
            Ok(outcome) => outcome,
            Err(_) if is_decided_here.swap(true, Ordering::SeqCst) => running.await,
            Err(_) => return Err(late()),
        };
        outcome.map_err(|panic| Error::internal("The call failed.").caused_by(panic))?
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A plain drop would block, which the async code that holds the door may not.
        if let Some(pool) = self.pool.take() {
            pool.shutdown_background();
        }
    }
}
