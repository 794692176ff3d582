//! What a worker asks of the catalog. These calls are the server's own, and have no caller.

use std::time::Duration;

use lakebinder_model::{
    Caller, ClassifierDefinition, Crawl, CrawlProgress, CrawlState, Crawler, CrawlerIdentity,
    Error, ErrorKind, Lease, ObjectId, Principal, RequestContext, Result, Timestamp, WaitingEvents,
};
use lakebinder_store::{FolderEvent, Lock, Reader, Writer};

use super::definitions::set_schedule;
use super::runs::{begin_crawl, crawl_change};
use crate::Catalog;
use crate::scope::record;

pub(super) const SERVICE: &str = "glue.amazonaws.com";
const LEASE_MILLIS: i64 = 10_000;
/// A crawl that keeps taking its node down must not do so for ever.
const MOST_ATTEMPTS: i32 = 3;
const KEEP_ONE_OFF_MILLIS: i64 = 7 * 24 * 3_600_000;
const RETRY_EVENTS_MILLIS: i64 = 60_000;

/// Names one node's turn at one crawl.
#[derive(Clone, Copy, Debug)]
pub struct CrawlLease {
    crawler: ObjectId,
    number: i64,
    epoch: i64,
}

pub struct ClaimedCrawl {
    pub lease: CrawlLease,
    pub crawler: Crawler,
    pub crawl: Crawl,
    /// Those that wait now. They are done with when the crawl completes.
    pub events: Vec<FolderEvent>,
}

pub struct CrawlEnd {
    /// Why it failed, if it did.
    pub error: Option<String>,
    pub progress: CrawlProgress,
    pub report: String,
}

impl Catalog {
    /// Returns early when a crawl is started on this node, or [`Self::wake_crawl_workers`] is called.
    pub fn wait_for_crawl(&self, longest: Duration) {
        self.doorbell.wait(longest);
    }

    pub fn wake_crawl_workers(&self) {
        self.doorbell.ring();
    }

    /// Takes a crawl that was started, is due, or has lost its node. `running` are this node's crawlers.
    pub fn claim_crawl(&self, running: &[ObjectId]) -> Result<Option<ClaimedCrawl>> {
        let due = self.store.look_up(|tx| tx.crawlers_due(Timestamp::now(), running.len() + 8))?;
        for id in due.into_iter().filter(|id| !running.contains(id)) {
            if let Some(claimed) = self.store.write(|tx| claim(tx, id))? {
                return Ok(Some(claimed));
            }
        }
        Ok(None)
    }

    /// Whom the crawl acts as, and its classifiers.
    pub fn prepare_crawl(
        &self,
        claimed: &ClaimedCrawl,
    ) -> Result<(Caller, Vec<ClassifierDefinition>)> {
        let ClaimedCrawl { crawler, crawl, .. } = claimed;
        let server = server_of(crawler, crawl, "StartCrawler");
        self.read(&server, None, |scope| {
            scope.require_in_own_account()?;
            let principal = match &crawler.acts_as {
                CrawlerIdentity::Caller(principal) => principal.clone(),
                named @ (CrawlerIdentity::Role(arn) | CrawlerIdentity::MadeUpRole(arn)) => {
                    let may_be_root = matches!(named, CrawlerIdentity::MadeUpRole(_))
                        && self.settings.takes_made_up_roles;
                    match scope
                        .identity_by_arn(arn)?
                        .filter(|role| role.who.account == crawler.account)
                    {
                        Some(role) => scope.service_principal(role, SERVICE)?,
                        None if may_be_root => server.principal.clone(),
                        None => {
                            return Err(Error::invalid(format!(
                                "The crawler's role {arn} does not exist."
                            )));
                        }
                    }
                }
            };
            let classifiers = crawler
                .definition
                .classifiers
                .iter()
                .map(|name| Ok(scope.classifier(name)?.definition));
            Ok((Caller { principal, ..server.clone() }, classifiers.collect::<Result<_>>()?))
        })
    }

    /// Fails with [`ErrorKind::Cancelled`] once the crawl is to stop, or is another node's.
    pub fn renew_crawl(&self, lease: CrawlLease, progress: &CrawlProgress) -> Result<()> {
        let is_stopping = self.store.write(|tx| {
            let (mut crawler, held) = lease.holder(tx)?;
            crawler.lease =
                Some(Lease { until: Timestamp(Timestamp::now().0 + LEASE_MILLIS), ..held });
            tx.update_crawler(&crawler)?;
            tx.put_crawl(
                crawler.id,
                &Crawl { progress: progress.clone(), ..latest_crawl(tx, &crawler)? },
                "",
            )?;
            Ok(held.is_stopping)
        })?;
        if is_stopping { Err(cancelled()) } else { Ok(()) }
    }

    /// Gives the crawl back, for another node or the next start to take up at once.
    pub fn release_crawl(&self, lease: CrawlLease) -> Result<()> {
        self.store.write(|tx| {
            let (mut crawler, held) = lease.holder(tx)?;
            crawler.lease =
                Some(Lease { until: Timestamp::now(), attempts: held.attempts - 1, ..held });
            tx.update_crawler(&crawler)
        })
    }

    pub fn finish_crawl(&self, claimed: &ClaimedCrawl, end: &CrawlEnd) -> Result<()> {
        self.store.write(|tx| {
            let (mut crawler, held) = claimed.lease.holder(tx)?;
            if end.error.is_none() && !held.is_stopping {
                tx.delete_crawl_events(crawler.id, &claimed.events)?;
            }
            finish(tx, &mut crawler, end)
        })
    }

    /// Shows `visit` each name and note of the crawler, in order of name. It may start again from the first.
    pub fn each_crawl_note(&self, lease: CrawlLease, visit: impl Fn(&str, &str)) -> Result<()> {
        self.store.read(|tx| tx.each_crawl_note(lease.crawler, &visit))
    }

    /// With no text, a note is removed.
    pub fn change_crawl_notes(
        &self,
        lease: CrawlLease,
        notes: &[(String, Option<String>)],
    ) -> Result<()> {
        self.store.write(|tx| {
            tx.change_crawl_notes(lease.crawler, notes)?;
            lease.check(tx)
        })
    }
}

impl CrawlLease {
    /// Comes last in a write, so that the crawler is locked only for the commit.
    pub(crate) fn check(self, tx: &Reader<'_>) -> Result<()> {
        if self.holder(tx)?.1.is_stopping { Err(cancelled()) } else { Ok(()) }
    }

    fn holder(self, tx: &Reader<'_>) -> Result<(Crawler, Lease)> {
        let crawler = tx
            .crawler_by_id(self.crawler, Lock::Exclusive)?
            .filter(|it| it.crawls_started == self.number);
        let lease =
            crawler.as_ref().and_then(|it| it.lease).filter(|lease| lease.epoch == self.epoch);
        crawler.zip(lease).ok_or_else(cancelled)
    }
}

fn claim(tx: &Writer<'_>, id: ObjectId) -> Result<Option<ClaimedCrawl>> {
    let (crawler, now) = (tx.crawler_by_id(id, Lock::Exclusive)?, Timestamp::now());
    let Some(mut crawler) = crawler.filter(|it| it.wake_at().is_some_and(|time| time <= now))
    else {
        return Ok(None);
    };
    if crawler.is_one_off() && crawler.lease.is_none() {
        return tx.drop_crawler(&crawler).map(|()| None);
    }
    let crawl = if crawler.lease.is_some() {
        latest_crawl(tx, &crawler)
    } else {
        begin_crawl(tx, &mut crawler).and_then(|crawl| record_crawl(tx, &crawler, crawl))
    }?;
    let old = crawler.lease.ok_or_else(cancelled)?;
    if old.is_stopping || old.attempts >= MOST_ATTEMPTS {
        let error = Some(format!(
            "The crawl was begun {MOST_ATTEMPTS} times, and each time its node stopped answering."
        ));
        return finish(
            tx,
            &mut crawler,
            &CrawlEnd { error, progress: crawl.progress, report: String::new() },
        )
        .map(|()| None);
    }
    let lease = CrawlLease { crawler: id, number: crawl.number, epoch: old.epoch + 1 };
    crawler.lease = Some(Lease {
        epoch: lease.epoch,
        until: Timestamp(now.0 + LEASE_MILLIS),
        attempts: old.attempts + 1,
        ..old
    });
    crawler.waiting_events = None;
    tx.update_crawler(&crawler)?;
    Ok(Some(ClaimedCrawl { lease, events: tx.crawl_events(id)?, crawler, crawl }))
}

fn finish(tx: &Writer<'_>, crawler: &mut Crawler, end: &CrawlEnd) -> Result<()> {
    let (now, was_stopped) =
        (Timestamp::now(), crawler.lease.take().is_some_and(|lease| lease.is_stopping));
    let error = end.error.clone().filter(|_| !was_stopped);
    let state = match error {
        _ if was_stopped => CrawlState::Stopped,
        Some(_) => CrawlState::Failed,
        None => CrawlState::Completed,
    };
    let crawl = Crawl {
        state,
        ended_at: Some(now),
        error,
        progress: end.progress.clone(),
        ..latest_crawl(tx, crawler)?
    };
    tx.put_crawl(crawler.id, &crawl, &end.report)?;
    record_crawl(tx, crawler, crawl)?;
    let word = match state {
        CrawlState::Failed => "failed",
        CrawlState::Stopped => "stopped",
        _ => "succeeded",
    };
    tx.tally("crawls", word);
    // As on AWS, a scheduled time that passed during the crawl is left out.
    set_schedule(crawler, crawler.is_schedule_on)?;
    if crawler.is_one_off() {
        // It is woken only to be forgotten.
        crawler.next_scheduled_at = Some(Timestamp(now.0 + KEEP_ONE_OFF_MILLIS));
    }
    if state == CrawlState::Failed
        && crawler.waiting_events.is_none()
        && !tx.crawl_events(crawler.id)?.is_empty()
    {
        crawler.waiting_events =
            Some(WaitingEvents { since: now, due_at: Timestamp(now.0 + RETRY_EVENTS_MILLIS) });
    }
    tx.update_crawler(crawler)
}

fn server_of(crawler: &Crawler, crawl: &Crawl, operation: &str) -> Caller {
    let (id, user_agent) = (crawl.id.clone(), Some(SERVICE.into()));
    let request = RequestContext {
        id,
        service: "glue".into(),
        operation: operation.into(),
        user_agent,
        ..Default::default()
    };
    Caller::of_server(Principal::Root(crawler.account), request)
}

/// For a start or an end that no caller asked for.
fn record_crawl(tx: &Writer<'_>, crawler: &Crawler, crawl: Crawl) -> Result<Crawl> {
    let operation = if crawl.state == CrawlState::Running { "StartCrawler" } else { "EndCrawl" };
    let change = crawl_change(crawler, crawl.clone());
    record(tx, &server_of(crawler, &crawl, operation), Ok((crawl, Some(change))))
}

fn latest_crawl(tx: &Reader<'_>, crawler: &Crawler) -> Result<Crawl> {
    tx.crawls(crawler.id, 1)?
        .pop()
        .ok_or_else(|| Error::internal("A running crawler has no crawl."))
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "The crawl was stopped.")
}
