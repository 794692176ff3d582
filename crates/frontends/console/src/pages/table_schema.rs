//! Columns, with the fields of nested types below them.

use lakebinder_formats::HiveType;
use lakebinder_model::Result;
use serde_json::{Value, json};

use super::table::{columns, named};
use crate::context::PageContext;
use crate::json::Json;

struct Column<'a> {
    own: &'a Value,
    kind: String,
    is_key: bool,
    tags: Vec<Value>,
    /// The depth, name and type of each.
    fields: Vec<(usize, String, String)>,
}

/// A type in few words, and what is in it.
fn parts(kind: &HiveType) -> (String, Vec<(String, &HiveType)>) {
    match kind {
        HiveType::Struct(fields) => {
            ("struct".into(), fields.iter().map(|it| (it.name.clone(), &it.kind)).collect())
        }
        HiveType::Union(kinds) => (
            "uniontype".into(),
            kinds.iter().enumerate().map(|(tag, it)| (tag.to_string(), it)).collect(),
        ),
        HiveType::Array(item) => {
            let (name, inner) = parts(item);
            (format!("array<{name}>"), inner)
        }
        HiveType::Map(key, value) => {
            let (name, inner) = parts(value);
            (format!("map<{key}, {name}>"), inner)
        }
        plain => (plain.to_string(), Vec::new()),
    }
}

fn flatten(
    fields: Vec<(String, &HiveType)>,
    depth: usize,
    rows: &mut Vec<(usize, String, String)>,
) {
    for (name, kind) in fields {
        let (kind, inner) = parts(kind);
        rows.push((depth, name, kind));
        flatten(inner, depth + 1, rows);
    }
}

pub(super) fn tab(context: &PageContext, table: &Value) -> Result<String> {
    let tags = context.if_allowed(
        "lakeformation:GetResourceLFTags",
        json!({"Resource": {"Table": named(context)}, "ShowAssignedLFTags": true}),
    );
    let first_key = table.list("StorageDescriptor.Columns").len();
    let column = |(position, own)| {
        let (mut kind, mut fields) = (Json::text(own, "Type"), Vec::new());
        if let Some((short, inner)) =
            HiveType::parse(&kind).as_ref().map(parts).filter(|it| !it.1.is_empty())
        {
            flatten(inner, 1, &mut fields);
            kind = short;
        }
        let tagged =
            tags.list("LFTagsOnColumns").iter().filter(|it| it["Name"] == *Json::at(own, "Name"));
        Column {
            own,
            kind,
            is_key: position >= first_key,
            tags: tagged.flat_map(|it| it.list("LFTags")).cloned().collect(),
            fields,
        }
    };
    render!(
        "table/schema.html",
        context,
        columns: Vec<Column<'a>> = columns(table).enumerate().map(column).collect(),
        takes_comments: bool = !table.has("Parameters.metadata_location") && !table.has("TargetTable"),
    )
}
