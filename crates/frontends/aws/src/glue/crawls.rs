//! Starting and stopping crawlers, by hand and by schedule, and their history.

use lakebinder_catalog::{Catalog, CrawlFilter, CrawlerStatus};
use lakebinder_model::filter::Comparison;
use lakebinder_model::{
    Caller, ChangeCounts, Crawl, CrawlState, Error, Properties, Result, Timestamp, excerpt,
};
use serde_json::{Map, Value, json};

use super::convert::Convert;
use super::crawler_targets::non_empty;
use super::crawlers::parse_enum;
use super::{Done, page, wire};
use crate::error::{AwsError, Code};

pub(super) const LOG_GROUP: &str = "/aws-glue/crawlers";
const CRAWLS_IN_METRICS: usize = 100;
const COMPARISONS: [(&str, Comparison); 6] = [
    ("GT", Comparison::Greater),
    ("GE", Comparison::GreaterOrEqual),
    ("LT", Comparison::Less),
    ("LE", Comparison::LessOrEqual),
    ("EQ", Comparison::Equal),
    ("NE", Comparison::NotEqual),
];

pub(crate) fn crawl_state(state: CrawlState) -> &'static str {
    match state {
        CrawlState::Running => "RUNNING",
        CrawlState::Completed => "COMPLETED",
        CrawlState::Failed => "FAILED",
        CrawlState::Stopped => "STOPPED",
    }
}

pub(super) fn start(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StartCrawlerRequest,
) -> Result<Done> {
    catalog.crawlers().start_crawler(caller, &request.name).map(|_| Done {})
}

pub(super) fn stop(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StopCrawlerRequest,
) -> Result<Done, AwsError> {
    let refusal = |code, state| {
        Err(Code::Special(code).because(format!("Crawler with name {} is {state}.", request.name)))
    };
    match catalog.crawlers().stop_crawler(caller, &request.name, false)? {
        None => refusal("CrawlerNotRunningException", "not running"),
        Some(true) => refusal("CrawlerStoppingException", "stopping"),
        Some(false) => Ok(Done {}),
    }
}

pub(super) fn update_schedule(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateCrawlerScheduleRequest,
) -> Result<Done> {
    catalog.crawlers().set_crawler_schedule(
        caller,
        &request.crawler_name,
        non_empty(request.schedule).as_deref(),
    )?;
    Ok(Done {})
}

pub(super) fn start_schedule(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StartCrawlerScheduleRequest,
) -> Result<Done, AwsError> {
    match catalog.crawlers().switch_crawler_schedule(caller, &request.crawler_name, true)? {
        None => Err(Code::Special("NoScheduleException").because("The crawler has no schedule.")),
        Some(true) => {
            Err(Code::Special("SchedulerRunningException").because("The schedule is already on."))
        }
        Some(false) => Ok(Done {}),
    }
}

pub(super) fn stop_schedule(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StopCrawlerScheduleRequest,
) -> Result<Done, AwsError> {
    match catalog.crawlers().switch_crawler_schedule(caller, &request.crawler_name, false)? {
        Some(true) => Ok(Done {}),
        _ => Err(Code::Special("SchedulerNotRunningException")
            .because("The crawler has no schedule that is on.")),
    }
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListCrawlsRequest,
) -> Result<wire::ListCrawlsResponse> {
    let filters = request.filters.into_iter().flatten().map(filter).collect::<Result<Vec<_>>>()?;
    let page = page(request.next_token, request.max_results, 20);
    let listing = catalog.crawlers().list_crawls(caller, &request.crawler_name, &filters, &page)?;
    let render = |crawl: Crawl| wire::CrawlerHistory {
        summary: Some(summary(&crawl)),
        crawl_id: Some(crawl.id.clone()),
        state: Some(crawl_state(crawl.state).into()),
        start_time: Some(crawl.started_at.convert()),
        end_time: crawl.ended_at.convert(),
        error_message: crawl.error,
        log_group: Some(LOG_GROUP.into()),
        log_stream: Some(request.crawler_name.clone()),
        message_prefix: Some(crawl.id),
    };
    Ok(wire::ListCrawlsResponse {
        crawls: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn metrics(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetCrawlerMetricsRequest,
) -> Result<wire::GetCrawlerMetricsResponse> {
    let (names, page) = (
        request.crawler_name_list.unwrap_or_default(),
        page(request.next_token, request.max_results, 100),
    );
    let listing = catalog.crawlers().list_crawlers(
        caller,
        &names,
        &Properties::new(),
        CRAWLS_IN_METRICS,
        &page,
    )?;
    Ok(wire::GetCrawlerMetricsResponse {
        crawler_metrics_list: Some(listing.items.into_iter().map(metrics_of).collect()),
        next_token: listing.next_token,
    })
}

fn metrics_of(CrawlerStatus { crawler, crawls }: CrawlerStatus) -> wire::CrawlerMetrics {
    let seconds = |from: Timestamp, to: Timestamp| (to.0 - from.0) as f64 / 1000.0;
    let mut runtimes: Vec<_> = crawls
        .iter()
        .filter_map(|crawl| Some(seconds(crawl.started_at, crawl.ended_at?)))
        .collect();
    let last = runtimes.first().copied().unwrap_or_default();
    runtimes.sort_by(f64::total_cmp);
    let median = runtimes.get(runtimes.len() / 2).copied().unwrap_or_default();
    let elapsed = crawls
        .first()
        .filter(|crawl| crawl.ended_at.is_none())
        .map(|crawl| seconds(crawl.started_at, Timestamp::now()));
    let tables = crawls.first().map(|crawl| crawl.progress.tables).unwrap_or_default();
    wire::CrawlerMetrics {
        crawler_name: Some(crawler.name),
        time_left_seconds: Some(
            elapsed.map_or(0.0, |elapsed| (median - elapsed).max(0.0)).convert(),
        ),
        still_estimating: Some(elapsed.is_some_and(|elapsed| elapsed > median)),
        last_runtime_seconds: Some(last.convert()),
        median_runtime_seconds: Some(median.convert()),
        tables_created: tables.added.try_into().ok(),
        tables_updated: tables.updated.try_into().ok(),
        tables_deleted: tables.deleted.try_into().ok(),
    }
}

fn filter(given: wire::CrawlsFilter) -> Result<CrawlFilter> {
    let (Some(field), Some(comparison), Some(value)) =
        (given.field_name, parse_enum(&COMPARISONS, given.filter_operator), given.field_value)
    else {
        return Err(Error::invalid("A filter needs FieldName, FilterOperator and FieldValue."));
    };
    let wrong =
        |kind| Error::invalid(format!("{field} is {kind}, and '{}' is not.", excerpt(&value)));
    let time =
        || value.parse().map(Timestamp).map_err(|_| wrong("a number of milliseconds since 1970"));
    match field.as_str() {
        "CRAWL_ID" => Ok(CrawlFilter::Id(comparison, value)),
        "START_TIME" => Ok(CrawlFilter::Start(comparison, time()?)),
        "END_TIME" => Ok(CrawlFilter::End(comparison, time()?)),
        "STATE" => {
            let states = [
                CrawlState::Running,
                CrawlState::Completed,
                CrawlState::Failed,
                CrawlState::Stopped,
            ];
            let state = states.into_iter().find(|state| crawl_state(*state) == value);
            Ok(CrawlFilter::State(
                comparison,
                state.ok_or_else(|| wrong("RUNNING, COMPLETED, FAILED or STOPPED"))?,
            ))
        }
        other => Err(Error::unsupported(&format!("Filtering by {other}"))),
    }
}

/// As on AWS, JSON text whose innermost values are JSON text again.
fn summary(crawl: &Crawl) -> String {
    let of = |changes: ChangeCounts| {
        let counts =
            [("ADD", changes.added), ("UPDATE", changes.updated), ("DELETE", changes.deleted)];
        let entry = |(kind, count): (&str, i64)| {
            (kind.to_owned(), json!({ "Count": count }).to_string().into())
        };
        Map::from_iter(counts.into_iter().filter(|(_, count)| *count > 0).map(entry))
    };
    let subjects =
        [("TABLE", of(crawl.progress.tables)), ("PARTITION", of(crawl.progress.partitions))];
    Value::from_iter(subjects.into_iter().filter(|(_, counts)| !counts.is_empty())).to_string()
}
