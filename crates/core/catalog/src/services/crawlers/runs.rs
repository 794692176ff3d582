//! Starting and stopping crawls, and looking at them.

use std::hash::{DefaultHasher, Hash, Hasher};

use lakebinder_model::filter::Comparison;
use lakebinder_model::{
    Action, Caller, Change, Crawl, CrawlState, Crawler, CrawlerDefinition, CrawlerIdentity, Error,
    Result, RunningCrawl, Subject, Timestamp,
};
use lakebinder_store::Writer;

use super::{CrawlersApi, check_idle, schedule_crawl};
use crate::ids::new_uuid;
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

pub(super) const MAX_KEPT_CRAWLS: usize = 100;

#[derive(Clone, Debug)]
pub struct CrawlerStatus {
    pub crawler: Crawler,
    /// Newest first.
    pub crawls: Vec<Crawl>,
}

#[derive(Clone, Debug)]
pub enum CrawlFilter {
    Id(Comparison, String),
    State(Comparison, CrawlState),
    Start(Comparison, Timestamp),
    End(Comparison, Timestamp),
}

impl CrawlersApi<'_> {
    /// It is running when this returns. Returns the crawl's id.
    pub fn start_crawler(&self, caller: &Caller, name: &str) -> Result<String> {
        self.write(caller, None, |scope, tx| {
            let mut crawler = scope.crawler(name)?;
            check_idle(&crawler)?;
            let crawl = begin_crawl(tx, &mut crawler)?;
            schedule_crawl(tx, &crawler, Some(crawl.started_at))?;
            Ok((crawl.id.clone(), Some(crawl_change(&crawler, crawl))))
        })
    }

    /// Crawls once with the caller's own rights. Returns the name under which only it finds the crawl, and the crawl's id.
    pub fn start_one_off_crawl(
        &self,
        caller: &Caller,
        definition: &CrawlerDefinition,
    ) -> Result<(String, String)> {
        // The name is a hash, so that repeating a crawl finds the state that the last one saved.
        let mut hasher = DefaultHasher::new();
        format!(
            "{} {:?} {:?}",
            caller.principal.identity_id(),
            definition.database,
            definition.targets
        )
        .hash(&mut hasher);
        let name = format!("{:016x}", hasher.finish());
        let id = self.write(caller, None, |scope, tx| {
            scope.require_in_own_account()?;
            scope.check_targets(definition)?;
            let acts_as = CrawlerIdentity::Caller(caller.principal.clone());
            let mut crawler = scope.new_crawler(
                tx.new_object_id()?,
                &one_off_name(&name),
                definition.clone(),
                acts_as,
            )?;
            if !tx.insert_crawler(&crawler)? {
                let old = scope.one_off_crawler(&name)?;
                check_idle(&Crawler { name: name.clone(), ..old.clone() })?;
                (crawler.id, crawler.crawls_started) = (old.id, old.crawls_started);
            }
            let crawl = begin_crawl(tx, &mut crawler)?;
            schedule_crawl(tx, &crawler, Some(crawl.started_at))?;
            Ok((crawl.id, scope.change_of(Action::Create, Subject::Crawl, &name)))
        })?;
        Ok((name, id))
    }

    /// What is written stays, and no table is left half written. Returns whether it was already
    /// stopping, or `None` if it was not running.
    pub fn stop_crawler(
        &self,
        caller: &Caller,
        name: &str,
        is_one_off: bool,
    ) -> Result<Option<bool>> {
        self.write(caller, None, |scope, tx| {
            let mut crawler =
                if is_one_off { scope.one_off_crawler(name) } else { scope.crawler(name) }?;
            let was_stopping = crawler
                .running
                .as_mut()
                .map(|crawl| std::mem::replace(&mut crawl.is_stopping, true));
            if was_stopping != Some(false) {
                return Ok((was_stopping, None));
            }
            tx.update_crawler(&crawler)?;
            Ok((was_stopping, scope.change_of(Action::Update, Subject::Crawl, name)))
        })
    }

    /// Newest first.
    pub fn list_crawls(
        &self,
        caller: &Caller,
        name: &str,
        filters: &[CrawlFilter],
        page: &PageRequest,
    ) -> Result<Listing<Crawl>> {
        self.read(caller, None, |scope| {
            let crawler = scope.crawler(name)?;
            let crawls = scope.tx.crawls(crawler.id, MAX_KEPT_CRAWLS)?.into_iter();
            let wanted = crawls.filter(|crawl| filters.iter().all(|filter| filter.takes(crawl)));
            self.page_of(&format!("crawls of {}", crawler.id.0), wanted, page, |crawl| {
                (i64::MAX - crawl.number).to_string()
            })
        })
    }

    /// The crawl with this id, or else the latest, and its report once it has ended.
    pub fn get_crawl(
        &self,
        caller: &Caller,
        name: &str,
        is_one_off: bool,
        id: Option<&str>,
    ) -> Result<(Crawl, String)> {
        self.read(caller, None, |scope| {
            let crawler =
                if is_one_off { scope.one_off_crawler(name) } else { scope.crawler(name) }?;
            let crawls =
                scope.tx.crawls(crawler.id, if id.is_some() { MAX_KEPT_CRAWLS } else { 1 })?;
            let crawl = crawls.into_iter().find(|crawl| id.is_none_or(|id| crawl.id == id));
            let crawl = crawl
                .ok_or_else(|| Error::not_found(format!("Crawler {name} has no such crawl.")))?;
            let report = scope.tx.crawl_report(crawler.id, crawl.number)?;
            Ok((crawl, report))
        })
    }
}

impl Scope<'_> {
    pub(super) fn status(&self, crawler: Crawler, crawls: usize) -> Result<CrawlerStatus> {
        Ok(CrawlerStatus { crawls: self.tx.crawls(crawler.id, crawls)?, crawler })
    }

    fn one_off_crawler(&self, name: &str) -> Result<Crawler> {
        self.require_in_own_account()?;
        let own = self.caller.principal.identity_id();
        let is_own = |crawler: &Crawler| matches!(&crawler.acts_as, CrawlerIdentity::Caller(who) if who.identity_id() == own);
        let found = self.tx.crawler(self.account, &one_off_name(name), self.lock())?;
        found
            .filter(is_own)
            .ok_or_else(|| Error::not_found("The caller has started no such crawl."))
    }
}

/// Glue accepts no name with a line break, so this cannot collide with a named crawler.
fn one_off_name(name: &str) -> String {
    format!("\n{}", name.replace('\0', ""))
}

/// For a crawl that has begun or ended. Only those of named crawlers are announced.
pub(super) fn crawl_change(crawler: &Crawler, crawl: Crawl) -> Change {
    let action = if crawl.state == CrawlState::Running { Action::Create } else { Action::Update };
    let change =
        Change::new(crawler.account, action, Subject::Crawl, vec![crawler.name.trim().into()]);
    Change { crawl: (!crawler.is_one_off()).then_some(crawl), ..change }
}

pub(super) fn begin_crawl(tx: &Writer<'_>, crawler: &mut Crawler) -> Result<Crawl> {
    let now = Timestamp::now();
    crawler.crawls_started += 1;
    crawler.running = Some(RunningCrawl::default());
    let crawl = Crawl {
        number: crawler.crawls_started,
        id: new_uuid()?,
        state: CrawlState::Running,
        started_at: now,
        ended_at: None,
        error: None,
        progress: Default::default(),
    };
    tx.update_crawler(crawler)?;
    tx.put_crawl(crawler.id, &crawl, "")?;
    tx.delete_crawls_up_to(crawler.id, crawl.number - MAX_KEPT_CRAWLS as i64)?;
    Ok(crawl)
}

impl CrawlFilter {
    fn takes(&self, crawl: &Crawl) -> bool {
        match self {
            Self::Id(comparison, id) => comparison.holds(crawl.id.cmp(id)),
            Self::State(comparison, state) => {
                comparison.holds((crawl.state as u8).cmp(&(*state as u8)))
            }
            Self::Start(comparison, time) => comparison.holds(crawl.started_at.cmp(time)),
            Self::End(comparison, time) => {
                crawl.ended_at.is_some_and(|end| comparison.holds(end.cmp(time)))
            }
        }
    }
}
