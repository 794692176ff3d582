//! Runs blocking catalog calls on a few threads, behind a bounded queue.

use std::sync::Arc;
use std::time::Duration;

use lakebinder_model::Error;
use tokio::sync::Semaphore;

use crate::error::{AwsError, Code};

const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Workers {
    /// One for each call that is running or waiting.
    places: Arc<Semaphore>,
    threads: Arc<Semaphore>,
}

impl Workers {
    pub fn new(threads: usize, queue: usize) -> Self {
        Self {
            places: Arc::new(Semaphore::new(threads + queue)),
            threads: Arc::new(Semaphore::new(threads)),
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T, AwsError> + Send + 'static,
    ) -> Result<T, AwsError> {
        let overloaded = || Code::Throttling.because("Rate exceeded: the server's queue is full.");
        let place = Arc::clone(&self.places).try_acquire_owned().map_err(|_| overloaded())?;
        let thread =
            tokio::time::timeout(LONGEST_WAIT, Arc::clone(&self.threads).acquire_owned()).await;
        let thread = thread.ok().and_then(Result::ok).ok_or_else(overloaded)?;
        // The permits go with the call, which runs on even if its client hangs up.
        let running = tokio::task::spawn_blocking(move || {
            let _permits = (place, thread);
            call()
        });
        running.await.map_err(|panic| Error::internal("The call failed.").caused_by(panic))?
    }
}
