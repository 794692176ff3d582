//! Crawlers, and single crawls.

use lakebinder_model::{ErrorObject, IdentityKind, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::sign_in::names;
use crate::form::{ANY, Blame, Blamed, Submitted};
use crate::json::Json;
use crate::link::Link;
use crate::visit::{Reply, Visit};

const FIELDS: [&str; 7] = ["path", "database", "exclusions", "prefix", "name", "role", "schedule"];
const BLAMED: [Blamed; 7] = [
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

pub(crate) fn list(visit: &Visit) -> Result<Reply> {
    let found = visit.shown(
        "glue:GetCrawlers",
        json!({"MaxResults": PAGE_SIZE, "NextToken": visit.given("after")}),
    )?;
    page!("crawlers.html", visit, is_live: bool = found.list("Crawlers").iter().any(|it| it["State"] != "READY"), found: Value = found)
}

pub(crate) fn new(visit: &Visit) -> Result<Reply> {
    let crawl = visit
        .given("handle")
        .map(|it| visit.shown("lakebinder:GetCrawl", json!({"Handle": it})))
        .transpose()?;
    let roles = names(visit, visit.caller()?, IdentityKind::Role);
    page!("new_crawler.html", visit, crawl: Value = crawl.unwrap_or_default(), roles: Vec<String> = roles)
}

/// Previews, crawls once, or makes a crawler, by the button that was pressed.
pub(crate) fn create(visit: &Visit) -> Submitted {
    let (path, database, prefix) =
        (visit.required("path")?, visit.required("database")?, visit.optional("prefix"));
    let exclusions =
        Vec::from_iter(visit.sent("exclusions").lines().map(str::trim).filter(|it| !it.is_empty()));
    if visit.sent("how") == "create" {
        let (name, role) = (visit.required("name")?, visit.required("role")?);
        let request = json!({
            "Name": name,
            "Role": role,
            "DatabaseName": database,
            "TablePrefix": prefix,
            "Schedule": visit.optional("schedule"),
            // So that it makes the tables that the preview showed.
            "Configuration": json!({"Version": 1.0, "TextFiles": {"ConvertDates": true}}).to_string(),
            "Targets": {"S3Targets": [{"Path": path, "Exclusions": exclusions}]},
        });
        visit.call("glue:CreateCrawler", request).blame(&BLAMED)?;
        return Ok(Link::to("/crawler").with("name", name));
    }
    let is_preview = visit.sent("how") != "once";
    let request = json!({"Paths": [path], "DatabaseName": database, "TablePrefix": prefix, "Exclusions": exclusions, "DryRun": is_preview});
    let started = visit.call("lakebinder:StartCrawl", request).blame(&BLAMED)?;
    let typed = FIELDS
        .iter()
        .fold(Link::to("/new-crawler"), |link, name| link.with(name, visit.sent(name)));
    Ok(typed
        .with("handle", started.text("Handle"))
        .with("preview", if is_preview { "1" } else { "" }))
}

pub(crate) fn one(visit: &Visit) -> Result<Reply> {
    let name = visit.get("name");
    let crawler = visit.call("glue:GetCrawler", json!({"Name": name}))?["Crawler"].take();
    let history = visit.shown(
        "glue:ListCrawls",
        json!({"CrawlerName": name, "MaxResults": 20, "NextToken": visit.given("after")}),
    )?;
    let request = json!({"CrawlerName": name, "CrawlId": visit.given("crawl")});
    let crawl = if history.has("Crawls") {
        visit.shown("lakebinder:GetCrawl", request)?
    } else {
        Value::Null
    };
    let is_live = crawler["State"] != "READY" || crawl["State"] == "RUNNING";
    page!("crawler.html", visit, crawler: Value = crawler, history: Value = history, crawl: Value = crawl, is_live: bool = is_live)
}

pub(crate) fn start(visit: &Visit) -> Submitted {
    visit.call("glue:StartCrawler", json!({"Name": visit.get("name")}))?;
    Ok(visit.here().with("crawl", ""))
}

pub(crate) fn stop(visit: &Visit) -> Submitted {
    match visit.given("handle") {
        Some(handle) => visit.call("lakebinder:StopCrawl", json!({"Handle": handle}))?,
        None => visit.call("glue:StopCrawler", json!({"Name": visit.get("name")}))?,
    };
    Ok(visit.here())
}
