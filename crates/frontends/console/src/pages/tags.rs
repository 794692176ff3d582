//! LF-Tags, and what has them.

use lakebinder_model::{ErrorKind, ErrorObject, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::context::{PageContext, Reply};
use crate::form::{ANY, AttachToField, Submitted, form_error};
use crate::json::Json;
use crate::link::Link;

pub(crate) fn page(context: &PageContext) -> Result<Reply> {
    let request = json!({"ResourceShareType": "ALL", "MaxResults": PAGE_SIZE, "NextToken": context.given("after")});
    page!("tags.html", context, found: Value = context.shown("lakeformation:ListLFTags", request)?)
}

/// Creates an LF-Tag, or adds the values if its key exists.
pub(crate) fn save(context: &PageContext) -> Submitted {
    let (key, values) = (context.required("key")?, context.required_items("values")?);
    let saved = match context.call("lakeformation:GetLFTag", json!({"TagKey": key})) {
        Ok(_) => context
            .call("lakeformation:UpdateLFTag", json!({"TagKey": key, "TagValuesToAdd": values})),
        Err(error) if error.kind() == ErrorKind::Internal => Err(error),
        Err(_) => {
            context.call("lakeformation:CreateLFTag", json!({"TagKey": key, "TagValues": values}))
        }
    };
    saved.attach_to_field(&[("values", &[ErrorObject::LfTagValue]), ("key", ANY)])?;
    Ok(Link::to("/tags"))
}

pub(crate) fn delete(context: &PageContext) -> Submitted {
    context.call(
        "lakeformation:DeleteLFTag",
        json!({"CatalogId": context.optional("catalog"), "TagKey": context.sent("key")}),
    )?;
    Ok(Link::to("/tags"))
}

pub(crate) fn assign(context: &PageContext) -> Submitted {
    let (tag, database, table, columns) = (
        context.required("tag")?,
        context.required("db")?,
        context.optional("table"),
        context.items("columns"),
    );
    let (key, value) =
        tag.split_once('=').ok_or_else(|| form_error("tag", "Write it as key=value."))?;
    let resource = match (&table, columns.is_empty()) {
        (None, true) => json!({"Database": {"Name": database}}),
        (None, false) => return Err(form_error("table", "Name the table that has these columns.")),
        (Some(name), true) => json!({"Table": {"DatabaseName": database, "Name": name}}),
        (Some(name), false) => {
            json!({"TableWithColumns": {"DatabaseName": database, "Name": name, "ColumnNames": columns}})
        }
    };
    let action = if context.sent("how") == "remove" {
        "lakeformation:RemoveLFTagsFromResource"
    } else {
        "lakeformation:AddLFTagsToResource"
    };
    let request = json!({"Resource": resource, "LFTags": [{"TagKey": key.trim(), "TagValues": [value.trim()]}]});
    let reply = context.call(action, request).attach_to_field(&[
        ("columns", &[ErrorObject::Column]),
        ("tag", &[ErrorObject::LfTag, ErrorObject::LfTagValue]),
        (if table.is_some() { "table" } else { "db" }, ANY),
    ])?;
    match reply.list("Failures").first() {
        Some(failure) => Err(form_error("tag", &failure.text("Error.ErrorMessage"))),
        None => Ok(json!({"DatabaseName": database, "Name": table}).link("")),
    }
}
