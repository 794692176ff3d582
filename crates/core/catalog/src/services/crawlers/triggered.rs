//! Crawls that a trigger starts.

use lakebinder_model::jobs::RunKey;
use lakebinder_model::{Crawl, CrawlState, Error, ObjectId, Result, Timestamp};
use lakebinder_store::{Lock, Writer};

use super::runs::{MAX_KEPT_CRAWLS, begin_crawl};
use super::task::record_crawl;
use super::{check_idle, schedule_crawl};

/// The workflow run's task becomes due when the crawl ends.
pub(in crate::services) fn start_crawl_for(
    tx: &Writer<'_>,
    run: &RunKey,
    name: &str,
) -> Result<(ObjectId, Crawl)> {
    let found = tx.crawler(run.account, name, Lock::Exclusive)?.filter(|it| !it.is_one_off());
    let mut crawler =
        found.ok_or_else(|| Error::not_found(format!("There is no crawler named '{name}'.")))?;
    check_idle(&crawler).map_err(|error| Error::invalid(error.message()))?;
    crawler.workflow_run = Some(run.clone());
    let crawl = begin_crawl(tx, &mut crawler)?;
    schedule_crawl(tx, &crawler, Some(crawl.started_at))?;
    Ok((crawler.id, record_crawl(tx, &crawler, crawl)?))
}

/// The crawl as it is now. It cannot end before this transaction does, so its end is never missed.
pub(in crate::services) fn follow_crawl(
    tx: &Writer<'_>,
    id: ObjectId,
    seen: &Crawl,
    stops: bool,
) -> Result<Crawl> {
    let crawler = tx.crawler_by_id(id, Lock::Exclusive)?;
    let found = tx.crawls(id, MAX_KEPT_CRAWLS)?.into_iter().find(|it| it.id == seen.id);
    let Some((mut crawler, crawl)) = crawler.zip(found) else {
        let error = Some("The crawler was deleted.".into());
        return Ok(Crawl {
            state: CrawlState::Failed,
            ended_at: Some(Timestamp::now()),
            error,
            ..seen.clone()
        });
    };
    if let Some(running) =
        crawler.running.as_mut().filter(|_| stops && crawl.state == CrawlState::Running)
    {
        running.is_stopping = true;
        tx.update_crawler(&crawler)?;
    }
    Ok(crawl)
}
