//! The memory of a node's queries. In DataFusion's own pools, a step that merges what it has spilled
//! takes all that is free, and then any other fails for want of one batch.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};

/// A step that holds up to this much, or an eighth of the pool, is small.
const SMALL_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub(super) struct Pool {
    size: usize,
    used: Mutex<Used>,
}

#[derive(Debug, Default)]
struct Used {
    total: usize,
    by_step: HashMap<usize, usize>,
}

impl Used {
    fn add(&mut self, step: &MemoryConsumer, bytes: usize) {
        self.total += bytes;
        *self.by_step.entry(step.id()).or_default() += bytes;
    }
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self { size, used: Mutex::default() }
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pool of {} bytes", self.size)
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "queries"
    }

    fn unregister(&self, step: &MemoryConsumer) {
        self.used().by_step.remove(&step.id());
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.used().add(reservation.consumer(), bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        let mut used = self.used();
        used.total -= bytes;
        used.by_step.entry(reservation.consumer().id()).and_modify(|own| *own -= bytes);
    }

    /// A quarter is kept for small steps. One that can do with less leaves as much free as it holds.
    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (step, mut used) = (reservation.consumer(), self.used());
        let (own, total) = (used.by_step.get(&step.id()).unwrap_or(&0) + bytes, used.total + bytes);
        let (eighth, is_merge) = (self.size / 8, step.name().starts_with("ExternalSorterMerge"));
        let fits = match own {
            _ if own <= SMALL_BYTES.min(eighth) => total <= self.size,
            // A sort needs its merge to spill at all.
            _ if is_merge && own <= 2 * eighth => total <= 7 * eighth,
            _ if is_merge || step.can_spill() => total + own <= 6 * eighth,
            _ => total <= 6 * eighth,
        };
        if !fits {
            let kind = step.name().split(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
            return Err(DataFusionError::ResourcesExhausted(format!(
                "{kind} wanted {own} bytes, and all steps {total}, of {self}"
            )));
        }
        used.add(step, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used().total
    }
}
