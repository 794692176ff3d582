//! A crawl's progress and cancellation.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use lakebinder_model::{CrawlProgress, Error, ErrorKind, Result};
use lakebinder_tasks::CancellationToken;

pub(crate) struct CrawlMonitor {
    progress: Mutex<CrawlProgress>,
    pub cancellation: CancellationToken,
}

impl CrawlMonitor {
    pub fn new(cancellation: CancellationToken) -> Self {
        Self { progress: Mutex::default(), cancellation }
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut CrawlProgress) -> T) -> T {
        change(&mut self.progress.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn progress(&self) -> CrawlProgress {
        self.update(|progress| progress.clone())
    }

    pub fn check(&self) -> Result<()> {
        if self.cancellation.is_cancelled() {
            Err(Error::new(ErrorKind::Cancelled, "The crawl was stopped."))
        } else {
            Ok(())
        }
    }

    /// Runs `work` on each item, on up to `threads` threads, and returns the results in order.
    pub fn in_parallel<T: Sync, A: Send>(
        &self,
        threads: usize,
        items: &[T],
        work: impl Fn(&T) -> A + Sync,
    ) -> Result<Vec<A>> {
        let next = AtomicUsize::new(0);
        let share = || {
            let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let own =
                positions.take_while(|position| *position < items.len() && self.check().is_ok());
            own.map(|position| (position, work(&items[position]))).collect::<Vec<_>>()
        };
        let mut results =
            std::thread::scope(|scope| {
                let workers: Vec<_> =
                    (1..threads.min(items.len())).map(|_| scope.spawn(share)).collect();
                let mut results = share();
                for worker in workers {
                    results.extend(worker.join().map_err(|_| {
                        Error::internal("A part of the crawl failed unexpectedly.")
                    })?);
                }
                Ok::<_, Error>(results)
            })?;
        self.check()?;
        results.sort_unstable_by_key(|(position, _)| *position);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
