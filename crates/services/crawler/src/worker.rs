//! The threads that take crawls and keep their leases.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Weak};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use lakebinder_catalog::{Catalog, ClaimedCrawl, CrawlEnd};
use lakebinder_lake::Lake;
use lakebinder_model::{Error, ErrorKind, ObjectId, Result};

use crate::Databases;
use crate::report::Report;
use crate::run::crawl;
use crate::watch::Watch;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const RENEW_EVERY: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// A crawl may be waiting on a store that does not answer. Its lease then runs out by itself.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(3);

pub struct WorkerSettings {
    pub lake: Lake,
    pub databases: Databases,
    pub most_crawls: usize,
}

/// When dropped, gives its crawls back for another node, or the next start, to go on with.
pub struct Workers {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

pub(crate) struct Shared {
    pub catalog: Arc<Catalog>,
    pub settings: WorkerSettings,
    is_closing: AtomicBool,
}

impl Workers {
    pub fn start(catalog: Arc<Catalog>, settings: WorkerSettings) -> std::io::Result<Self> {
        let shared = Arc::new(Shared { catalog, settings, is_closing: AtomicBool::new(false) });
        let own = Arc::clone(&shared);
        Ok(Self {
            thread: Some(Builder::new().name("crawls".into()).spawn(move || take_crawls(&own))?),
            shared,
        })
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.is_closing.store(true, Ordering::Relaxed);
        self.shared.catalog.wake_crawl_workers();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn take_crawls(shared: &Arc<Shared>) {
    // A crawl is running for as long as its thread holds its watch.
    let mut running: Vec<(ObjectId, Weak<Watch>)> = Vec::new();
    while !shared.is_closing.load(Ordering::Relaxed) {
        running.retain(|(_, watch)| watch.strong_count() > 0);
        let ids: Vec<_> = running.iter().map(|(id, _)| *id).collect();
        let claimed = if ids.len() < shared.settings.most_crawls {
            shared.catalog.claim_crawl(&ids)
        } else {
            Ok(None)
        };
        match claimed.and_then(|claimed| claimed.map(|claimed| start(shared, claimed)).transpose())
        {
            Ok(Some(started)) => running.push(started),
            Ok(None) => shared.catalog.wait_for_crawl(LOOK_EVERY),
            Err(error) => {
                tracing::warn!(
                    cause = error.for_log(),
                    "no crawl could be taken up, and this will be tried again"
                );
                shared.catalog.wait_for_crawl(PAUSE_AFTER_FAILURE);
            }
        }
    }
    running.iter().filter_map(|(_, watch)| watch.upgrade()).for_each(|watch| watch.cancel());
    let started = Instant::now();
    while running.iter().any(|(_, watch)| watch.strong_count() > 0)
        && started.elapsed() < LONGEST_SHUTDOWN
    {
        shared.catalog.wait_for_crawl(Duration::from_millis(20));
    }
}

fn start(shared: &Arc<Shared>, claimed: ClaimedCrawl) -> Result<(ObjectId, Weak<Watch>)> {
    let (shared, watch) = (Arc::clone(shared), Arc::new(Watch::default()));
    let entry = (claimed.crawler.id, Arc::downgrade(&watch));
    let work = move || {
        if let Err(error) = run(&shared, &claimed, &watch) {
            tracing::warn!(
                crawl = claimed.crawl.id,
                cause = error.for_log(),
                "the end of a crawl was not recorded"
            );
        }
        drop(watch);
        shared.catalog.wake_crawl_workers();
    };
    Builder::new()
        .name("crawl".into())
        .spawn(work)
        .map_err(|error| Error::internal("No thread could be started.").caused_by(error))?;
    Ok(entry)
}

fn run(shared: &Shared, claimed: &ClaimedCrawl, watch: &Watch) -> Result<()> {
    let (catalog, mut report) = (&shared.catalog, Report::default());
    let outcome = std::thread::scope(|scope| {
        let (_running, ended) = channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                // After any other failure the crawl goes on, since each of its writes checks the lease.
                if catalog
                    .renew_crawl(claimed.lease, &watch.progress())
                    .is_err_and(|error| error.kind() == ErrorKind::Cancelled)
                {
                    watch.cancel();
                }
            }
        });
        catch_unwind(AssertUnwindSafe(|| crawl(shared, claimed, watch, &mut report)))
            .unwrap_or_else(|_| Err(Error::internal("The crawl failed unexpectedly.")))
    });
    match &outcome {
        Err(error)
            if error.kind() == ErrorKind::Cancelled
                && shared.is_closing.load(Ordering::Relaxed) =>
        {
            return catalog.release_crawl(claimed.lease);
        }
        // The store is away, so the crawl is left to be taken up again when its lease runs out.
        Err(error)
            if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown) =>
        {
            return outcome;
        }
        Err(error) if error.kind() == ErrorKind::Internal => {
            tracing::error!(crawl = claimed.crawl.id, cause = error.for_log(), "crawl")
        }
        _ => tracing::info!(crawl = claimed.crawl.id, completed = outcome.is_ok(), "crawl"),
    }
    let report = serde_json::to_string(&report).unwrap_or_default();
    catalog.finish_crawl(
        claimed,
        &CrawlEnd {
            error: outcome.err().map(|error| error.to_string()),
            progress: watch.progress(),
            report,
        },
    )
}
