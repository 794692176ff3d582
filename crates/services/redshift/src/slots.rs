//! How many statements have a query worker at once.

use std::sync::{Arc, Condvar, Mutex};

use lakebinder_sql_syntax::Result;

use crate::lock;
use crate::statement::Statement;

/// So many more may have a worker that only waits for its client to read.
const MAX_PAUSED: usize = 64;

pub(crate) struct Slots {
    max_running: usize,
    counts: Mutex<Counts>,
    changed: Condvar,
}

#[derive(Default)]
struct Counts {
    open: usize,
    running: usize,
}

/// A turn, which ends when it is dropped.
pub struct Slot {
    slots: Arc<Slots>,
    is_running: bool,
}

impl Slots {
    pub fn new(max_running: usize) -> Self {
        Self { max_running, counts: Mutex::default(), changed: Condvar::new() }
    }

    pub fn take(self: &Arc<Self>, statement: &Statement) -> Result<Slot> {
        let is_free = |it: &mut Counts| {
            Ok(it.running < self.max_running && it.open < self.max_running + MAX_PAUSED)
        };
        let mut counts = statement.wait(&self.changed, lock(&self.counts), is_free)?;
        (counts.open, counts.running) = (counts.open + 1, counts.running + 1);
        Ok(Slot { slots: Arc::clone(self), is_running: true })
    }
}

impl Slot {
    /// Lets another statement run while this one waits for its client.
    pub(crate) fn paused<T>(
        &mut self,
        statement: &Statement,
        wait: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Slots { max_running, counts, changed } = &*self.slots;
        lock(counts).running -= 1;
        self.is_running = false;
        changed.notify_all();
        let outcome = wait()?;
        statement.wait(changed, lock(counts), |it| Ok(it.running < *max_running))?.running += 1;
        self.is_running = true;
        Ok(outcome)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counts = lock(&self.slots.counts);
        (counts.open, counts.running) =
            (counts.open - 1, counts.running - usize::from(self.is_running));
        self.slots.changed.notify_all();
    }
}
