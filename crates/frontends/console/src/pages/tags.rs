//! LF-Tags, and what has them.

use lakebinder_model::{ErrorKind, ErrorObject, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::form::{ANY, Blame, Submitted, mistake};
use crate::json::Json;
use crate::link::Link;
use crate::visit::{Reply, Visit};

pub(crate) fn page(visit: &Visit) -> Result<Reply> {
    let request = json!({"ResourceShareType": "ALL", "MaxResults": PAGE_SIZE, "NextToken": visit.given("after")});
    page!("tags.html", visit, found: Value = visit.shown("lakeformation:ListLFTags", request)?)
}

/// To a key that exists, it adds the values.
pub(crate) fn save(visit: &Visit) -> Submitted {
    let (key, values) = (visit.required("key")?, visit.required_items("values")?);
    let saved = match visit.call("lakeformation:GetLFTag", json!({"TagKey": key})) {
        Ok(_) => visit
            .call("lakeformation:UpdateLFTag", json!({"TagKey": key, "TagValuesToAdd": values})),
        Err(error) if error.kind() == ErrorKind::Internal => Err(error),
        Err(_) => {
            visit.call("lakeformation:CreateLFTag", json!({"TagKey": key, "TagValues": values}))
        }
    };
    saved.blame(&[("values", &[ErrorObject::LfTagValue]), ("key", ANY)])?;
    Ok(Link::to("/tags"))
}

pub(crate) fn delete(visit: &Visit) -> Submitted {
    visit.call(
        "lakeformation:DeleteLFTag",
        json!({"CatalogId": visit.optional("catalog"), "TagKey": visit.sent("key")}),
    )?;
    Ok(Link::to("/tags"))
}

pub(crate) fn assign(visit: &Visit) -> Submitted {
    let (tag, database, table, columns) = (
        visit.required("tag")?,
        visit.required("db")?,
        visit.optional("table"),
        visit.items("columns"),
    );
    let (key, value) =
        tag.split_once('=').ok_or_else(|| mistake("tag", "Write it as key=value."))?;
    let resource = match (&table, columns.is_empty()) {
        (None, true) => json!({"Database": {"Name": database}}),
        (None, false) => return Err(mistake("table", "Name the table that has these columns.")),
        (Some(name), true) => json!({"Table": {"DatabaseName": database, "Name": name}}),
        (Some(name), false) => {
            json!({"TableWithColumns": {"DatabaseName": database, "Name": name, "ColumnNames": columns}})
        }
    };
    let action = if visit.sent("how") == "remove" {
        "lakeformation:RemoveLFTagsFromResource"
    } else {
        "lakeformation:AddLFTagsToResource"
    };
    let request = json!({"Resource": resource, "LFTags": [{"TagKey": key.trim(), "TagValues": [value.trim()]}]});
    let reply = visit.call(action, request).blame(&[
        ("columns", &[ErrorObject::Column]),
        ("tag", &[ErrorObject::LfTag, ErrorObject::LfTagValue]),
        (if table.is_some() { "table" } else { "db" }, ANY),
    ])?;
    match reply.list("Failures").first() {
        Some(failure) => Err(mistake("tag", &failure.text("Error.ErrorMessage"))),
        None => Ok(json!({"DatabaseName": database, "Name": table}).link("")),
    }
}
