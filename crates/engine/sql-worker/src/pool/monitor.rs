//! Holds the workers of a pool to their memory and their time, and ends those that are no longer needed.

use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use lakebinder_sql_syntax::ErrorCode;

use super::{Busy, Idle, PoolSettings, Shared};
use crate::protocol::ToWorker;

/// A core can fill a few tens of MiB in this time.
const BUSY_INTERVAL: Duration = Duration::from_millis(10);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// The worker that was used last stays for this long, with its caches, unless it is large without them.
const WARM_TIME: Duration = Duration::from_secs(300);
const IDLE_TIME: Duration = Duration::from_secs(5);
const LARGE_BYTES: usize = 128 << 20;

/// Queries spill to stay within the limit, but they hold some memory that no step accounts for.
fn max_total_bytes(settings: &PoolSettings) -> usize {
    settings.memory_bytes + settings.memory_bytes / 4 + (64 << 20)
}

pub(super) fn max_reused_bytes(settings: &PoolSettings) -> usize {
    (settings.memory_bytes / 4).max(32 << 20)
}

/// Returns when the pool has no worker.
pub(super) fn run(pool: &Shared) {
    let mut last_busy = Instant::now();
    loop {
        let mut state = pool.lock();
        if !state.busy.is_empty() {
            last_busy = Instant::now();
        } else if state.idle.is_empty() {
            state.is_monitored = false;
            return;
        } else if last_busy.elapsed() > IDLE_INTERVAL {
            state = pool
                .leased
                .wait_timeout(state, IDLE_INTERVAL)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        for late in state.busy.iter().filter(|it| it.deadline.is_some_and(|it| it < Instant::now()))
        {
            late.worker.kill(
                ErrorCode::Time
                    .because("Query exceeded the maximum time limit, which --query-timeout sets"),
            );
        }
        let busy = Vec::from_iter(
            state
                .busy
                .iter()
                .map(|it| (it.clone(), it.worker.memory_bytes() + it.query.listed_bytes())),
        );
        let free = pool.settings.memory_bytes.saturating_sub(busy.iter().map(|it| it.1).sum());
        let retired = retire(&mut state.idle, free);
        drop(state);
        share_memory(&pool.settings, &busy);
        drop((retired, busy));
        std::thread::sleep(BUSY_INTERVAL);
    }
}

/// Takes out the idle workers that have waited long enough, and those for which `free_bytes` has no room.
fn retire(idle: &mut Vec<Idle>, mut free_bytes: usize) -> Vec<Idle> {
    let mut retired = Vec::new();
    for position in (0..idle.len()).rev() {
        let (Idle { worker, since, .. }, is_last) = (&idle[position], position + 1 == idle.len());
        let bytes = worker.memory_bytes();
        let patience =
            if is_last && bytes < LARGE_BYTES + worker.cached_bytes.load(Ordering::Relaxed) {
                WARM_TIME
            } else {
                IDLE_TIME
            };
        if since.elapsed() > patience || bytes > free_bytes || worker.has_ended() {
            retired.push(idle.remove(position));
        } else {
            free_bytes -= bytes;
        }
    }
    retired
}

/// Each query may use what the others leave, and at least an equal part. If they go over the limit together, the
/// largest is killed.
fn share_memory(settings: &PoolSettings, busy: &[(Busy, usize)]) {
    let (limit, total) = (settings.memory_bytes, busy.iter().map(|it| it.1).sum::<usize>());
    if let Some((largest, _)) =
        busy.iter().max_by_key(|it| it.1).filter(|_| total > max_total_bytes(settings))
    {
        largest.query.stop(
            ErrorCode::Memory.because(
                "The query needs more memory than --query-memory leaves it, and was stopped",
            ),
        );
    }
    for (Busy { worker, frees_eagerly, .. }, own) in busy {
        if total > limit / 2 && !frees_eagerly.load(Ordering::Relaxed) {
            frees_eagerly.store(worker.try_send(&ToWorker::FreeEagerly), Ordering::Relaxed);
        }
        worker.offer_memory(limit.saturating_sub(total - own).max(limit / busy.len()));
    }
}
