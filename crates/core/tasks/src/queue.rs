//! The tasks of one store, and the renewal of their leases.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use lakebinder_model::{Error, ErrorKind, Result, Timestamp};
use lakebinder_store::Store;
use prometheus::Registry;

use crate::metrics::Metrics;
use crate::{CancellationToken, Lease};

const RENEWALS_PER_LEASE: u32 = 5;

#[derive(Clone)]
pub struct TaskQueue {
    pub(crate) store: Arc<Store>,
    pub(crate) metrics: Metrics,
}

impl TaskQueue {
    pub fn new(store: Arc<Store>, registry: &Registry) -> Result<Self> {
        let failed = |cause| Error::internal("The metrics failed.").caused_by(cause);
        Ok(Self { store, metrics: Metrics::new(registry).map_err(failed)? })
    }

    /// For a call that takes a task's first step itself. If that fails, the task's handler gets it at once.
    pub fn run_first_step<T>(&self, lease: &Lease, step: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = self.renewing(lease, &CancellationToken::default(), step);
        if outcome.is_err() {
            // If this fails too, the lease runs out.
            let _ = self.store.write(|tx| tx.release_lease(lease, Timestamp::now(), 0));
        }
        outcome
    }

    /// Renews the lease now, before a step that no transaction guards, such as deleting files. Fails if it is lost.
    pub fn confirm(&self, lease: &Lease) -> Result<()> {
        self.store.write(|tx| tx.check_lease(lease))
    }

    /// A renewal that fails does not stop the work, because each of its writes checks the lease.
    pub(crate) fn renewing<T>(
        &self,
        lease: &Lease,
        on_loss: &CancellationToken,
        work: impl FnOnce() -> T,
    ) -> T {
        let renew = || {
            if self.confirm(lease).is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
                on_loss.cancel();
            }
        };
        while_repeating(lease.duration() / RENEWALS_PER_LEASE, renew, work)
    }
}

/// Runs `work`, and meanwhile calls `repeat` on another thread after each `interval`.
pub fn while_repeating<T>(
    interval: Duration,
    repeat: impl Fn() + Send,
    work: impl FnOnce() -> T,
) -> T {
    std::thread::scope(|threads| {
        let (_working, ended) = channel::<()>();
        threads.spawn(move || {
            while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                repeat();
            }
        });
        work()
    })
}
