//! Crawlers and classifiers as objects, and the leases under which a worker runs a crawl.
//! As on AWS, IAM alone guards them; what a crawl may do follows from its role.

mod classifiers;
mod definitions;
mod events;
mod leases;
mod runs;

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use lakebinder_model::{Crawler, Error, ErrorKind, Location, Result, excerpt};

pub use leases::{ClaimedCrawl, CrawlEnd, CrawlLease};
pub use runs::{CrawlFilter, CrawlerStatus};

use crate::scope::Scope;

/// Wakes this node's workers early. Other nodes find new work by looking.
#[derive(Default)]
pub(crate) struct Doorbell(Mutex<bool>, Condvar);

impl Doorbell {
    pub fn ring(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.1.notify_all();
    }

    pub fn wait(&self, longest: Duration) {
        let rung = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .1
            .wait_timeout_while(rung, longest, |rung| !*rung)
            .unwrap_or_else(PoisonError::into_inner)
            .0 = false;
    }
}

impl Scope<'_> {
    /// One on which the call's action is allowed.
    pub fn crawler(&self, name: &str) -> Result<Crawler> {
        self.require_on_crawler(name)?;
        let found = self.tx.crawler(self.account, &name.replace('\0', ""), self.lock())?;
        let absent = || {
            Error::not_found(format!("Crawler entry with name {} does not exist", excerpt(name)))
        };
        found.filter(|crawler| !crawler.is_one_off() && crawler.name == name).ok_or_else(absent)
    }

    fn require_on_crawler(&self, name: &str) -> Result<()> {
        self.require(self.ask(&format!(
            "arn:aws:glue:{}:{}:crawler/{name}",
            self.catalog.region(),
            self.account
        )))
    }
}

/// As on AWS, a target may name a bucket without `s3://`.
pub fn target_url(path: &str) -> String {
    if path.contains(":/") || path.starts_with('/') || path.starts_with("arn:") {
        path.to_owned()
    } else {
        format!("s3://{path}")
    }
}

fn target_location(path: &str) -> Result<Location> {
    Location::parse(&target_url(path))
}

fn check_idle(crawler: &Crawler) -> Result<()> {
    match crawler.lease {
        Some(_) => Err(Error::new(
            ErrorKind::Running,
            format!("Crawler with name {} is running.", crawler.name),
        )),
        None => Ok(()),
    }
}
