//! One box for names, columns, descriptions and LF-Tags.

use lakebinder_model::{Result, words};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::databases::kind_of;
use crate::context::{PageContext, Reply};
use crate::json::Json;

/// Databases are searched by listing them, up to this many pages.
const MAX_PAGES: usize = 10;
const MAX_TAGS: usize = 5;

fn has_any(text: &str, wanted: &str) -> bool {
    words::split(text).any(|word| words::split(wanted).any(|it| it == word))
}

/// The columns by which a table may have been found.
fn matching_columns(table: &Value, wanted: &str) -> Vec<String> {
    let columns = table.list("StorageDescriptor.Columns").iter().chain(table.list("PartitionKeys"));
    let matching = columns
        .filter(|it| has_any(&it.text("Name"), wanted) || has_any(&it.text("Comment"), wanted));
    matching.map(|it| it.text("Name")).take(8).collect()
}

fn databases(context: &PageContext, text: &str) -> Vec<Value> {
    let (mut found, mut token) = (Vec::new(), Value::Null);
    for _ in 0..MAX_PAGES {
        let mut page = context.if_allowed(
            "glue:GetDatabases",
            json!({"ResourceShareType": "ALL", "NextToken": token}),
        );
        let matches = |it: &&Value| {
            ["Name", "Description"].iter().any(|path| it.text(path).to_lowercase().contains(text))
        };
        found.extend(page.list("DatabaseList").iter().filter(matches).cloned());
        token = page["NextToken"].take();
        if token.is_null() || found.len() >= PAGE_SIZE {
            break;
        }
    }
    found.truncate(PAGE_SIZE);
    found
}

/// The LF-Tags that the text names: by key, by value, or as `key=value`.
fn tags(context: &PageContext, text: &str) -> Vec<Value> {
    let (key, value) =
        text.split_once('=').map_or((text, text), |(key, value)| (key.trim(), value.trim()));
    let all = context.if_allowed("lakeformation:ListLFTags", json!({"MaxResults": 1000}));
    let named = |tag: &Value| {
        let values = match (tag["TagKey"] == key, tag.list("TagValues").contains(&json!(value))) {
            (true, false) if key == value => tag["TagValues"].clone(),
            (is_key, true) if is_key || key == value => json!([value]),
            _ => return None,
        };
        Some(json!({"TagKey": tag["TagKey"], "TagValues": values}))
    };
    all.list("LFTags").iter().filter_map(named).take(MAX_TAGS).collect()
}

pub(crate) fn page(context: &PageContext) -> Result<Reply> {
    let (text, is_first) =
        (context.get("q").trim().to_lowercase(), context.given("after").is_none());
    let (mut tables, mut found, mut tagged) = (Value::Null, Vec::new(), Vec::new());
    if !text.is_empty() {
        let request = json!({"SearchText": text, "ResourceShareType": "ALL", "MaxResults": PAGE_SIZE, "NextToken": context.given("after")});
        tables = context.shown("glue:SearchTables", request)?;
    }
    if !text.is_empty() && is_first {
        found = databases(context, &text);
        for tag in tags(context, &text) {
            let of_tag = context.if_allowed(
                "lakeformation:SearchDatabasesByLFTags",
                json!({"Expression": [tag], "MaxResults": PAGE_SIZE}),
            );
            for database in of_tag.list("DatabaseList").iter().map(|it| it.at("Database")) {
                found.extend(
                    found.iter().all(|it| it["Name"] != database["Name"]).then(|| database.clone()),
                );
            }
            let parameter = format!("after-{}", tag.text("TagKey"));
            let request = json!({"Expression": [tag], "MaxResults": PAGE_SIZE, "NextToken": context.given(&parameter)});
            tagged.push((
                tag,
                parameter,
                context.shown("lakeformation:SearchTablesByLFTags", request)?,
            ));
        }
    }
    page!("search.html", context, tables: Value = tables, databases: Vec<Value> = found, tagged: Vec<(Value, String, Value)> = tagged)
}
