//! The background thread that removes what dropped objects leave behind.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use lakebinder_catalog::Catalog;

const PAUSE_WHEN_IDLE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Stops when dropped.
pub struct Sweeper(Option<(Sender<()>, JoinHandle<()>)>);

impl Sweeper {
    pub fn start(catalog: Arc<Catalog>) -> std::io::Result<Self> {
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("sweeper".into()).spawn(move || {
            while stopped.recv_timeout(step(&catalog)) == Err(RecvTimeoutError::Timeout) {}
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

/// Returns how long to pause. Resting as long as a step took leaves callers half the store's time.
fn step(catalog: &Catalog) -> Duration {
    let started = Instant::now();
    match catalog.sweep() {
        Ok(true) => started.elapsed(),
        Ok(false) => PAUSE_WHEN_IDLE,
        Err(error) => {
            tracing::warn!(cause = error.for_log(), "the sweep failed, and will try again");
            PAUSE_AFTER_FAILURE
        }
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
