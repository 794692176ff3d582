//! A few rows, from a query like any other, so that the caller's row and column filters hold.

use std::time::Duration;

use lakebinder_model::{Error, Result};
use serde_json::{Value, json};

use super::sql::{self, Rows};
use super::table::about;
use crate::context::PageContext;
use crate::json::Json;

const ROWS: usize = 20;
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(8);
/// Past this many, the sample is of the first partition, since a query starts by finding all that it could read.
const FEW_PARTITIONS: usize = 1000;

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// SQL names another account by a data catalog.
fn data_catalog(context: &PageContext, account: &str) -> Result<String> {
    let listed = context.if_allowed("athena:ListDataCatalogs", json!({}));
    let is_it = |name: &String| {
        context.if_allowed("athena:GetDataCatalog", json!({"Name": name}))["DataCatalog"]["Parameters"]
            ["catalog-id"]
            == account
    };
    listed.list("DataCatalogsSummary").iter().map(|it| it.text("CatalogName")).find(is_it).ok_or_else(|| {
        Error::invalid(format!("SQL reaches a table of account {account} through a resource link, or an Athena data catalog for that account. Make one first."))
    })
}

pub(super) fn statement(context: &PageContext, condition: &str, limit: usize) -> Result<String> {
    let catalog = context.foreign_account().map(|it| data_catalog(context, it)).transpose()?;
    let names = catalog.as_deref().into_iter().chain([context.get("db"), context.get("table")]);
    Ok(format!(
        "SELECT * FROM {}{condition} LIMIT {limit}",
        Vec::from_iter(names.map(quoted)).join(".")
    ))
}

fn partition_filter(context: &PageContext, table: &Value) -> Option<String> {
    table.list("PartitionKeys").first()?;
    let found = context.if_allowed(
        "glue:GetPartitions",
        about(context, json!({"MaxResults": FEW_PARTITIONS, "ExcludeColumnSchema": true})),
    );
    let first = found.list("Partitions").first().filter(|_| found.has("NextToken"))?;
    let test = |(key, value): (&Value, &Value)| {
        let text = format!("'{}'", value.text("").replace('\'', "''"));
        let literal = match key.text("Type").to_lowercase().as_str() {
            "tinyint" | "smallint" | "int" | "bigint" => {
                value.text("").parse::<i64>().ok()?.to_string()
            }
            "date" => format!("DATE {text}"),
            "string" => text,
            _ => return None,
        };
        Some(format!("{} = {literal}", quoted(&key.text("Name"))))
    };
    let tests = Vec::from_iter(
        table.list("PartitionKeys").iter().zip(first.list("Values")).filter_map(test),
    );
    (!tests.is_empty()).then(|| format!(" WHERE {}", tests.join(" AND ")))
}

pub(super) fn tab(context: &PageContext, table: &Value) -> Result<String> {
    let text = statement(context, &partition_filter(context, table).unwrap_or_default(), ROWS)?;
    let id = context
        .call("athena:StartQueryExecution", json!({"QueryString": text}))?
        .text("QueryExecutionId");
    let query = sql::wait_for(context, &id, SAMPLE_TIMEOUT)?;
    if sql::is_running(&query) {
        context.call("athena:StopQueryExecution", json!({"QueryExecutionId": id}))?;
        return Err(Error::invalid(
            "The sample took over 8 seconds, and was cancelled. Run a query with a filter instead.",
        ));
    } else if query.text("Status.State") != "SUCCEEDED" {
        return Err(Error::invalid(query.text("Status.StateChangeReason")));
    }
    render!("table/sample.html", context, text: String = text, rows: Rows = sql::rows(context, &query)?)
}
