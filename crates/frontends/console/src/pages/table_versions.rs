//! Versions, and what each changed.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::table::{about, columns};
use crate::context::PageContext;
use crate::json::Json;

const PAGE_SIZE: usize = 20;
/// The members that are compared, besides columns and parameters.
const COMPARED: [(&str, &str); 6] = [
    ("Description", "description"),
    ("Owner", "owner"),
    ("StorageDescriptor.Location", "location"),
    ("StorageDescriptor.SerdeInfo.SerializationLibrary", "format"),
    ("ViewOriginalText", "text"),
    ("ViewDefinition", "definition"),
];

/// `added` or `removed`, and the line.
type Change = (&'static str, String);

fn line(column: &Value) -> String {
    let comment = if column.has("Comment") {
        format!("  -- {}", column.text("Comment"))
    } else {
        String::new()
    };
    format!("{} {}{comment}", column.text("Name"), column.text("Type"))
}

fn schema_changes(old: &Value, new: &Value) -> Vec<Change> {
    let [old, new] = [old, new].map(|table| Vec::from_iter(columns(table).map(line)));
    let mut changes = crate::pages::registry::differences(&old.join("\n"), &new.join("\n"));
    changes.retain(|(kind, _)| !kind.is_empty());
    changes
}

fn other_changes(old: &Value, new: &Value) -> String {
    let members = COMPARED
        .iter()
        .filter(|(path, _)| old.at(path) != new.at(path))
        .map(|(_, name)| name.to_string());
    let mut parameters = Vec::from_iter(
        [old, new].iter().flat_map(|it| it.pairs("Parameters")).map(|(name, _)| name),
    );
    parameters.retain(|name| old["Parameters"][name] != new["Parameters"][name]);
    parameters.sort_unstable();
    parameters.dedup();
    Vec::from_iter(members.chain(parameters)).join(", ")
}

pub(super) fn tab(context: &PageContext, _: &Value) -> Result<String> {
    let page = |size: usize, token: Value| {
        context.call(
            "glue:GetTableVersions",
            about(context, json!({"MaxResults": size, "NextToken": token})),
        )
    };
    let found = page(PAGE_SIZE, json!(context.given("after")))?;
    let beyond =
        if found.has("NextToken") { page(1, found["NextToken"].clone())? } else { Value::Null };
    let newest_first = Vec::from_iter(
        [&found, &beyond].iter().flat_map(|it| it.list("TableVersions")).map(|it| it.at("Table")),
    );
    let row = |(position, new): (usize, &&Value)| {
        let old = newest_first.get(position + 1);
        ((*new).clone(), old.map(|old| (schema_changes(old, new), other_changes(old, new))))
    };
    let rows =
        newest_first.iter().enumerate().take(found.list("TableVersions").len()).map(row).collect();
    render!("table/versions.html", context, found: &'a Value = &found, rows: Vec<(Value, Option<(Vec<Change>, String)>)> = rows)
}
