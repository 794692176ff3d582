//! The task that runs a crawl.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use lakebinder_catalog::{CRAWL_TASK, CrawlEnd, System};
use lakebinder_lake::Lake;
use lakebinder_model::{Error, ErrorKind, Result};
use lakebinder_tasks::{DEFAULT_LEASE, Handler, Next, Task, TaskKind, Trigger, while_repeating};

use crate::Databases;
use crate::monitor::CrawlMonitor;
use crate::report::Report;
use crate::run::crawl;

/// How often progress is saved, and so how soon a crawl notices a stop request.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

pub struct CrawlHandler {
    pub system: System,
    pub lake: Lake,
    pub databases: Databases,
    pub max_crawls: usize,
}

impl Handler for CrawlHandler {
    fn kind(&self) -> TaskKind {
        // A crawl has only a few attempts, which one short outage of the store must not use up.
        let backoff = DEFAULT_LEASE..=DEFAULT_LEASE;
        TaskKind {
            max_running: self.max_crawls,
            // A crawl may be waiting on a store that does not answer, and can be cut off at any point.
            shutdown_timeout: Some(Duration::from_secs(3)),
            backoff,
            ..TaskKind::new(CRAWL_TASK, Trigger::Queued)
        }
    }

    fn run(&self, task: &Task) -> Result<Next> {
        let claimed = match self.system.claim_crawl(&task.lease) {
            Ok(Some(claimed)) => claimed,
            Ok(None) => return Ok(Next::Done),
            Err(error) => return Ok(Next::NotStarted(error)),
        };
        let (monitor, mut report) =
            (CrawlMonitor::new(task.cancellation.child()), Report::default());
        let save_progress = || {
            let saved = self.system.save_crawl_progress(&claimed, &monitor.progress());
            if saved.is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
                monitor.cancellation.cancel();
            }
        };
        let outcome = while_repeating(PROGRESS_INTERVAL, save_progress, || {
            catch_unwind(AssertUnwindSafe(|| crawl(self, &claimed, &monitor, &mut report)))
                .unwrap_or_else(|_| Err(Error::internal("The crawl failed unexpectedly.")))
        });
        let (id, kind) = (&claimed.crawl.id, outcome.as_ref().err().map(Error::kind));
        match &outcome {
            Err(error) if error.kind() == ErrorKind::Internal => {
                tracing::error!(crawl = id, cause = error.for_log(), "crawl");
            }
            _ => tracing::info!(crawl = id, completed = outcome.is_ok(), "crawl"),
        }
        match kind {
            // Neither a shutdown nor an outage of the store ends a crawl.
            Some(ErrorKind::Cancelled) => task.check_cancelled()?,
            Some(ErrorKind::Unavailable | ErrorKind::OutcomeUnknown) => outcome.clone()?,
            _ => {}
        }
        let end = CrawlEnd {
            error: outcome.err().map(|error| error.to_string()),
            progress: monitor.progress(),
            report: serde_json::to_string(&report).unwrap_or_default(),
        };
        self.system.finish_crawl(&claimed, &end).map(|()| Next::Done)
    }
}
