//! Single crawls, and the progress and report of any crawl.

use lakebinder_catalog::Catalog;
use lakebinder_crawler::check_crawler;
use lakebinder_model::{Caller, CrawlerDefinition, CrawlerTargets, Error, PathTarget, Result};

use super::shapes::{Crawl, CrawlRequest, StartCrawlRequest};
use crate::glue::crawl_state;
use crate::wire::Done;

pub(super) fn start(
    catalog: &Catalog,
    caller: &Caller,
    request: StartCrawlRequest,
) -> Result<CrawlRequest> {
    let target = PathTarget {
        paths: request.paths,
        exclusions: request.exclusions,
        ..PathTarget::default()
    };
    let definition = CrawlerDefinition {
        database: Some(request.database_name),
        targets: CrawlerTargets { paths: vec![target], ..CrawlerTargets::default() },
        classifiers: request.classifiers,
        table_prefix: request.table_prefix,
        configuration: request.configuration,
        is_dry_run: request.dry_run,
        ..CrawlerDefinition::default()
    };
    check_crawler(&definition)?;
    let (handle, id) = catalog.crawlers().start_one_off_crawl(caller, &definition)?;
    Ok(CrawlRequest { handle: Some(handle), crawler_name: None, crawl_id: Some(id) })
}

pub(super) fn get(catalog: &Catalog, caller: &Caller, request: CrawlRequest) -> Result<Crawl> {
    let (name, is_one_off) = crawler_of(&request)?;
    let (crawl, report) =
        catalog.crawlers().get_crawl(caller, name, is_one_off, request.crawl_id.as_deref())?;
    Ok(Crawl {
        crawl_id: crawl.id,
        state: crawl_state(crawl.state).into(),
        error_message: crawl.error,
        folders_listed: crawl.progress.folders_listed,
        files_to_read: crawl.progress.files_to_read,
        files_read: crawl.progress.files_read,
        report: serde_json::from_str(&report).unwrap_or_default(),
    })
}

/// Stopping a crawl that has already ended is not an error.
pub(super) fn stop(catalog: &Catalog, caller: &Caller, request: CrawlRequest) -> Result<Done> {
    match crawler_of(&request)? {
        (handle, true) => catalog.crawlers().stop_crawler(caller, handle, true).map(|_| Done {}),
        (_, false) => Err(Error::invalid("A crawler is stopped with Glue's StopCrawler.")),
    }
}

fn crawler_of(request: &CrawlRequest) -> Result<(&str, bool)> {
    match (&request.handle, &request.crawler_name) {
        (Some(handle), None) => Ok((handle, true)),
        (None, Some(name)) => Ok((name, false)),
        _ => Err(Error::invalid("Give either Handle or CrawlerName.")),
    }
}
