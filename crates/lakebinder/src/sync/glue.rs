//! A Glue endpoint, which may throttle.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use backon::{BlockingRetryable, ExponentialBuilder};
use serde_json::{Value, json};

use super::shapes::{items, text};
use super::{PageCallback, Source, Values};
use crate::client::{ApiError, Client};
use crate::http::parse_url;
use crate::keys::Environment;

const MAX_THROTTLED_ATTEMPTS: u32 = 15;
const MAX_FAILED_ATTEMPTS: u32 = 5;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(10))
    .without_max_times()
    .with_jitter();
/// Glue has no call for the statistics of several partitions.
const MAX_CONCURRENT_CALLS: usize = 8;

pub(super) struct Glue(Client);

fn max_attempts(error: &anyhow::Error) -> u32 {
    let has_word = |it: &ApiError, words: &[&str]| words.iter().any(|word| it.code.contains(word));
    match error.downcast_ref::<ApiError>() {
        Some(it) if it.status == 429 || has_word(it, &["Throttl", "TooMany", "Concurrent"]) => {
            MAX_THROTTLED_ATTEMPTS
        }
        Some(it) if !it.status.is_server_error() && !has_word(it, &["Timeout"]) => 1,
        _ => MAX_FAILED_ATTEMPTS,
    }
}

impl Glue {
    pub fn new(url: &str, side: &str, region: Option<String>) -> Result<Self> {
        let (url, own) = (parse_url(url)?, format!("LAKEBINDER_{side}"));
        let of_aws = url
            .host()
            .and_then(|it| it.strip_prefix("glue.")?.split_once(".amazonaws.com"))
            .map(|it| it.0.to_owned());
        let prefix =
            if Environment::of_process().variable(&format!("{own}_ACCESS_KEY_ID"))?.is_some() {
                &own
            } else {
                "AWS"
            };
        Client::new(url, prefix, region.or(of_aws)).map(Self)
    }

    pub fn call(&self, operation: &str, request: &Value) -> Result<Value> {
        let mut attempts = 0;
        let is_worth_retrying = |error: &anyhow::Error| {
            attempts += 1;
            attempts < max_attempts(error)
        };
        let call = || self.0.call_glue(operation, request);
        call.retry(BACKOFF).when(is_worth_retrying).call().with_context(|| operation.to_owned())
    }

    fn pages(
        &self,
        operation: &str,
        mut request: Value,
        member: &str,
        visit: PageCallback<'_>,
    ) -> Result<()> {
        loop {
            let mut reply = self.call(operation, &request)?;
            visit(serde_json::from_value::<Option<_>>(reply[member].take())?.unwrap_or_default())?;
            request["NextToken"] = reply["NextToken"].take();
            if text(&request["NextToken"]).is_empty() {
                return Ok(());
            }
        }
    }

    fn all(&self, operation: &str, request: Value, member: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        self.pages(operation, request, member, &mut |page| {
            all.extend(page);
            Ok(())
        })?;
        Ok(all)
    }

    fn statistics_of(
        &self,
        table: (&str, &str),
        columns: &[String],
        partition: &Values,
    ) -> Result<Vec<Value>> {
        let (kind, mut request) = statistics_request(table, partition);
        let mut all = Vec::new();
        for some in columns.chunks(100) {
            request["ColumnNames"] = json!(some);
            all.extend_from_slice(items(&self.call(&format!("GetColumnStatisticsFor{kind}"), &request)?["ColumnStatisticsList"]));
        }
        Ok(all)
    }
}

/// The end of the call's name, and the members that name what is measured.
pub(super) fn statistics_request(
    (database, table): (&str, &str),
    partition: &Values,
) -> (&'static str, Value) {
    match partition.is_empty() {
        true => ("Table", json!({"DatabaseName": database, "TableName": table})),
        false => (
            "Partition",
            json!({"DatabaseName": database, "TableName": table, "PartitionValues": partition}),
        ),
    }
}

impl Source for Glue {
    fn databases(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Value>> {
        Ok(self
            .all("GetDatabases", json!({}), "DatabaseList")?
            .into_iter()
            .filter(|it| is_wanted(text(&it["Name"])))
            .collect())
    }

    fn tables(
        &self,
        database: &str,
        is_wanted: &dyn Fn(&str) -> bool,
        visit: PageCallback<'_>,
    ) -> Result<()> {
        self.pages("GetTables", json!({"DatabaseName": database}), "TableList", &mut |page| {
            visit(page.into_iter().filter(|it| is_wanted(text(&it["Name"]))).collect())
        })
    }

    fn functions(&self, database: &str) -> Result<Vec<Value>> {
        self.all(
            "GetUserDefinedFunctions",
            json!({"DatabaseName": database, "Pattern": ".*"}),
            "UserDefinedFunctions",
        )
    }

    fn partitions(&self, (database, table): (&str, &str), visit: PageCallback<'_>) -> Result<()> {
        self.pages(
            "GetPartitions",
            json!({"DatabaseName": database, "TableName": table, "MaxResults": 1000}),
            "Partitions",
            visit,
        )
    }

    fn statistics(
        &self,
        table: (&str, &str),
        columns: &[String],
        partitions: &[Values],
    ) -> Result<Vec<Vec<Value>>> {
        let of_some = |some: &[Values]| {
            some.iter().map(|it| self.statistics_of(table, columns, it)).collect::<Result<Vec<_>>>()
        };
        std::thread::scope(|threads| {
            let parts = partitions.chunks(partitions.len().div_ceil(MAX_CONCURRENT_CALLS).max(1));
            let workers = Vec::from_iter(parts.map(|some| threads.spawn(|| of_some(some))));
            let each =
                workers.into_iter().map(|it| it.join().map_err(|_| anyhow!("A thread failed."))?);
            Ok(each.collect::<Result<Vec<_>>>()?.concat())
        })
    }
}
