//! The server's side of Glue jobs. The rules are the catalog's, and scripts run in a job runner, which is a client.

mod reads;
mod tasks;

use std::sync::Arc;
use std::time::{Duration, Instant};

use lakebinder_catalog::System;
use lakebinder_model::Result;
use lakebinder_sql_engine::Engine;
use tokio::sync::Semaphore;

pub use tasks::StepHandler;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A server that shuts down waits for its calls.
const MAX_WAIT: Duration = Duration::from_secs(3);
const MAX_READS: usize = 8;

pub struct Jobs {
    system: System,
    engine: Arc<Engine>,
    reads: Arc<Semaphore>,
}

impl Jobs {
    pub fn new(system: System, engine: Arc<Engine>) -> Self {
        Self { system, engine, reads: Semaphore::new(MAX_READS).into() }
    }

    /// See [`System::offered_runs`].
    pub fn offered_runs(&self) -> Result<Option<u32>> {
        self.system.offered_runs()
    }

    /// Returns after a while, or once other runs wait than those that a runner has `seen`.
    pub async fn wait_for_runs(&self, seen: Option<u32>) {
        let started = Instant::now();
        while started.elapsed() < MAX_WAIT {
            let system = self.system.clone();
            match tokio::task::spawn_blocking(move || system.offered_runs()).await {
                Ok(Ok(now)) if now.is_none() || now == seen => {
                    tokio::time::sleep(POLL_INTERVAL).await
                }
                _ => return,
            }
        }
    }
}
