//! Wakes the threads of this node that wait for something.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub struct Notify {
    count: Mutex<u64>,
    changed: Condvar,
}

impl Notify {
    pub fn notify_all(&self) {
        *self.lock() += 1;
        self.changed.notify_all();
    }

    /// Read this before looking for work, so that no notification in between is missed.
    pub fn count(&self) -> u64 {
        *self.lock()
    }

    /// Returns once the count has passed `seen`, or after `timeout`.
    pub fn wait(&self, seen: u64, timeout: Duration) {
        drop(self.changed.wait_timeout_while(self.lock(), timeout, |count| *count == seen));
    }

    fn lock(&self) -> MutexGuard<'_, u64> {
        self.count.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
