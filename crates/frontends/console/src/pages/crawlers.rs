//! Crawlers, and single crawls.

use lakebinder_model::{ErrorObject, IdentityKind, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::sign_in::names;
use crate::context::{PageContext, Reply};
use crate::form::{ANY, AttachToField, ErrorField, Submitted};
use crate::json::Json;
use crate::link::Link;

const FIELDS: [&str; 7] = ["path", "database", "exclusions", "prefix", "name", "role", "schedule"];
const ERROR_FIELDS: [ErrorField; 7] = [
    ("schedule", &[ErrorObject::Schedule]),
    ("role", &[ErrorObject::Role]),
    ("exclusions", &[ErrorObject::Exclusion]),
    ("prefix", &[ErrorObject::TablePrefix]),
    ("database", &[ErrorObject::Database]),
    ("name", &[ErrorObject::Name]),
    ("path", ANY),
];

fn targets(crawler: &Value) -> Vec<String> {
    let lists = crawler.at("Targets").as_object().into_iter().flatten();
    let all = lists.flat_map(|(_, list)| list.list(""));
    all.map(|it| ["Path", "Paths", "DeltaTables", "Tables"].map(|path| it.text(path)).concat())
        .collect()
}

/// What a crawl changed, from the JSON within JSON of its summary.
fn summary(crawl: &Value) -> String {
    let parsed = |text: String| serde_json::from_str::<Value>(&text).unwrap_or_default();
    let (all, mut parts) = (parsed(crawl.text("Summary")), Vec::new());
    for (kind, noun) in [("TABLE", "table"), ("PARTITION", "partition")] {
        for (action, verb) in [("ADD", "added"), ("UPDATE", "updated"), ("DELETE", "deleted")] {
            let count = parsed(all[kind].text(action)).number("Count").filter(|it| *it > 0.0);
            parts.extend(
                count.map(|it| format!("{it} {noun}{} {verb}", if it == 1.0 { "" } else { "s" })),
            );
        }
    }
    if parts.is_empty() && crawl["State"] == "COMPLETED" {
        "Nothing".into()
    } else {
        parts.join(", ")
    }
}

pub(crate) fn list(context: &PageContext) -> Result<Reply> {
    let found = context.shown(
        "glue:GetCrawlers",
        json!({"MaxResults": PAGE_SIZE, "NextToken": context.given("after")}),
    )?;
    page!("crawlers.html", context, is_live: bool = found.list("Crawlers").iter().any(|it| it["State"] != "READY"), found: Value = found)
}

pub(crate) fn new(context: &PageContext) -> Result<Reply> {
    let crawl = context
        .given("handle")
        .map(|it| context.shown("lakebinder:GetCrawl", json!({"Handle": it})))
        .transpose()?;
    let roles = names(context, context.caller()?, IdentityKind::Role);
    page!("new_crawler.html", context, crawl: Value = crawl.unwrap_or_default(), roles: Vec<String> = roles)
}

/// Previews, crawls once, or makes a crawler, by the button that was pressed.
pub(crate) fn create(context: &PageContext) -> Submitted {
    let (path, database, prefix) =
        (context.required("path")?, context.required("database")?, context.optional("prefix"));
    let exclusions = Vec::from_iter(
        context.sent("exclusions").lines().map(str::trim).filter(|it| !it.is_empty()),
    );
    if context.sent("how") == "create" {
        let (name, role) = (context.required("name")?, context.required("role")?);
        let request = json!({
            "Name": name,
            "Role": role,
            "DatabaseName": database,
            "TablePrefix": prefix,
            "Schedule": context.optional("schedule"),
            // So that it makes the tables that the preview showed.
            "Configuration": json!({"Version": 1.0, "TextFiles": {"ConvertDates": true}}).to_string(),
            "Targets": {"S3Targets": [{"Path": path, "Exclusions": exclusions}]},
        });
        context.call("glue:CreateCrawler", request).attach_to_field(&ERROR_FIELDS)?;
        return Ok(Link::to("/crawler").with("name", name));
    }
    let is_preview = context.sent("how") != "once";
    let request = json!({"Paths": [path], "DatabaseName": database, "TablePrefix": prefix, "Exclusions": exclusions, "DryRun": is_preview});
    let started = context.call("lakebinder:StartCrawl", request).attach_to_field(&ERROR_FIELDS)?;
    let typed = FIELDS
        .iter()
        .fold(Link::to("/new-crawler"), |link, name| link.with(name, context.sent(name)));
    Ok(typed
        .with("handle", started.text("Handle"))
        .with("preview", if is_preview { "1" } else { "" }))
}

pub(crate) fn one(context: &PageContext) -> Result<Reply> {
    let name = context.get("name");
    let crawler = context.call("glue:GetCrawler", json!({"Name": name}))?["Crawler"].take();
    let history = context.shown(
        "glue:ListCrawls",
        json!({"CrawlerName": name, "MaxResults": 20, "NextToken": context.given("after")}),
    )?;
    let request = json!({"CrawlerName": name, "CrawlId": context.given("crawl")});
    let crawl = if history.has("Crawls") {
        context.shown("lakebinder:GetCrawl", request)?
    } else {
        Value::Null
    };
    let is_live = crawler["State"] != "READY" || crawl["State"] == "RUNNING";
    page!("crawler.html", context, crawler: Value = crawler, history: Value = history, crawl: Value = crawl, is_live: bool = is_live)
}

pub(crate) fn start(context: &PageContext) -> Submitted {
    context.call("glue:StartCrawler", json!({"Name": context.get("name")}))?;
    Ok(context.here().with("crawl", ""))
}

pub(crate) fn stop(context: &PageContext) -> Submitted {
    match context.given("handle") {
        Some(handle) => context.call("lakebinder:StopCrawl", json!({"Handle": handle}))?,
        None => context.call("glue:StopCrawler", json!({"Name": context.get("name")}))?,
    };
    Ok(context.here())
}
