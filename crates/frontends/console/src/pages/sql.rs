//! The SQL editor.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use askama::Template;
use askama::filters::HtmlSafe;
use lakebinder_model::{ErrorObject, Result};
use serde_json::{Value, json};

use super::Pager;
use crate::context::{PageContext, Reply};
use crate::form::{ANY, AttachToField, Submitted};
use crate::json::Json;
use crate::link::Link;

const ROWS_PER_PAGE: usize = 100;
const HISTORY_PER_PAGE: usize = 15;
/// Most queries finish within this time, so their page needs no refresh.
const FIRST_WAIT: Duration = Duration::from_millis(400);

#[derive(Template)]
#[template(path = "parts/rows.html")]
pub(crate) struct Rows {
    columns: Vec<Value>,
    rows: Vec<Vec<Value>>,
    written: String,
    pager: Pager,
}

impl HtmlSafe for Rows {}

pub(crate) fn is_numeric(column: &Value) -> bool {
    ["tinyint", "smallint", "integer", "bigint", "float", "real", "double", "decimal"]
        .contains(&column.text("Type").as_str())
}

pub(crate) fn is_running(query: &Value) -> bool {
    matches!(query.text("Status.State").as_str(), "QUEUED" | "RUNNING")
}

/// The rows of a page of results. The first page of a `SELECT` starts with the names of its columns.
pub(crate) fn data_rows(page: &Value, is_first: bool) -> &[Value] {
    let (rows, columns) =
        (page.list("ResultSet.Rows"), page.list("ResultSet.ResultSetMetadata.ColumnInfo"));
    let is_header = |row: &Value| {
        row.list("Data")
            .iter()
            .map(|it| &it["VarCharValue"])
            .eq(columns.iter().map(|it| &it["Name"]))
    };
    &rows[usize::from(is_first && rows.first().is_some_and(is_header))..]
}

/// `DESCRIBE` puts all of a row in its first cell, with tabs between.
pub(crate) fn cells(row: &Value, columns: usize) -> Vec<Value> {
    match row.list("Data") {
        [only] if columns > 1 => {
            let text = only.text("VarCharValue");
            let parts = text.splitn(columns, '\t').map(str::trim).chain(std::iter::repeat(""));
            parts.take(columns).map(|it| json!({"VarCharValue": it})).collect()
        }
        cells => cells.to_vec(),
    }
}

pub(crate) fn wait_for(context: &PageContext, id: &str, timeout: Duration) -> Result<Value> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(10));
    loop {
        let query = context.call("athena:GetQueryExecution", json!({"QueryExecutionId": id}))?["QueryExecution"].take();
        if !is_running(&query) || started.elapsed() >= timeout {
            return Ok(query);
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(FIRST_WAIT);
    }
}

pub(crate) fn rows(context: &PageContext, query: &Value) -> Result<Rows> {
    let token = context.given("after");
    let size = ROWS_PER_PAGE + usize::from(token.is_none());
    let page = context.call("athena:GetQueryResults", json!({"QueryExecutionId": query["QueryExecutionId"], "MaxResults": size, "NextToken": token}))?;
    let columns = page.list("ResultSet.ResultSetMetadata.ColumnInfo");
    Ok(Rows {
        columns: columns.to_vec(),
        rows: data_rows(&page, token.is_none())
            .iter()
            .map(|row| cells(row, columns.len()))
            .collect(),
        written: if page.number("UpdateCount").is_some_and(|it| it > 0.0) {
            page.count("UpdateCount")
        } else {
            String::new()
        },
        pager: context.pager(&page),
    })
}

pub(crate) fn page(context: &PageContext) -> Result<Reply> {
    let query = context.or_notice(
        context.given("id").map_or(Ok(Value::Null), |id| wait_for(context, id, Duration::ZERO)),
    )?;
    let rows = if query.text("Status.State") == "SUCCEEDED" {
        context.or_notice(rows(context, &query).map(Some))?
    } else {
        None
    };
    let group = context
        .given("workgroup")
        .map(String::from)
        .or(query["WorkGroup"].as_str().map(String::from));
    let listed = context.if_allowed("athena:ListQueryExecutions", json!({"WorkGroup": group, "MaxResults": HISTORY_PER_PAGE, "NextToken": context.given("older")}));
    let history = match listed.has("QueryExecutionIds") {
        true => context.if_allowed(
            "athena:BatchGetQueryExecution",
            json!({"QueryExecutionIds": listed["QueryExecutionIds"]}),
        ),
        false => Value::Null,
    };
    let databases = context.if_allowed("glue:GetDatabases", json!({}));
    page!(
        "sql.html",
        context,
        is_live: bool = is_running(&query),
        nonce: String = lakebinder_model::new_request_id(),
        query: Value = query,
        rows: Option<Rows> = rows,
        listed: Value = listed,
        history: Value = history,
        databases: Vec<String> = databases.list("DatabaseList").iter().map(|it| it.text("Name")).collect(),
    )
}

pub(crate) fn run(context: &PageContext) -> Submitted {
    let mut request = json!({
        "QueryString": context.required("text")?,
        "QueryExecutionContext": {"Database": context.optional("database")},
        "WorkGroup": context.optional("workgroup"),
    });
    // A double click sends the same form twice, which must be one query.
    if let Some(nonce) = context.optional("nonce") {
        let mut hasher = DefaultHasher::new();
        (nonce, request.to_string()).hash(&mut hasher);
        request["ClientRequestToken"] = json!(format!("console-{:032x}", hasher.finish()));
    }
    let started = context
        .call("athena:StartQueryExecution", request)
        .attach_to_field(&[("workgroup", &[ErrorObject::WorkGroup]), ("text", ANY)])?;
    let id = started.text("QueryExecutionId");
    wait_for(context, &id, FIRST_WAIT)?;
    Ok(Link::to("/sql").with("id", id))
}

pub(crate) fn cancel(context: &PageContext) -> Submitted {
    context.call("athena:StopQueryExecution", json!({"QueryExecutionId": context.get("id")}))?;
    Ok(context.here())
}
