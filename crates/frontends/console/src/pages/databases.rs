//! The list of databases, and one database with its tables.

use lakebinder_model::{ErrorObject, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::context::{PageContext, Reply};
use crate::form::{ANY, AttachToField, Submitted};
use crate::json::Json;
use crate::link::Link;

pub(crate) fn list(context: &PageContext) -> Result<Reply> {
    let request = json!({"ResourceShareType": "ALL", "MaxResults": PAGE_SIZE, "NextToken": context.given("after")});
    page!("databases.html", context, found: Value = context.shown("glue:GetDatabases", request)?)
}

pub(crate) fn create(context: &PageContext) -> Submitted {
    let name = context.required("name")?;
    let input = json!({"Name": name, "Description": context.optional("description"), "LocationUri": context.optional("location")});
    let created = context.call("glue:CreateDatabase", json!({"DatabaseInput": input}));
    created.attach_to_field(&[
        ("description", &[ErrorObject::Description]),
        ("location", &[ErrorObject::Location]),
        ("name", ANY),
    ])?;
    Ok(Link::to("/database").with("db", name.to_lowercase()))
}

fn named(context: &PageContext) -> Value {
    json!({"CatalogId": context.given("catalog"), "Name": context.get("db")})
}

/// What a table is, in a word or two.
pub(crate) fn kind_of(table: &Value) -> String {
    let format = table.text("StorageDescriptor.InputFormat").to_lowercase();
    let is_view = table.text("TableType").ends_with("VIEW")
        || table.has("IsMultiDialectView")
        || table.has("Status");
    let told =
        [("TargetTable", "link"), ("Parameters.table_type", ""), ("Parameters.classification", "")];
    match told.iter().find(|(path, _)| table.has(path)) {
        _ if is_view => "view".into(),
        Some((path, "")) => table.text(path).to_lowercase(),
        Some((_, word)) => (*word).into(),
        None => ["parquet", "orc", "avro", "text"]
            .into_iter()
            .find(|it| format.contains(it))
            .unwrap_or("table")
            .into(),
    }
}

pub(crate) fn one(context: &PageContext) -> Result<Reply> {
    let database = context.call("glue:GetDatabase", named(context))?["Database"].take();
    let part = context
        .given("filter")
        .map(|it| format!(".*{}.*", regex_syntax::escape(&it.trim().to_lowercase())));
    let request = json!({
        "CatalogId": context.given("catalog"),
        "DatabaseName": context.get("db"),
        "Expression": part,
        "MaxResults": PAGE_SIZE,
        "NextToken": context.given("after"),
    });
    let tags = context.if_allowed(
        "lakeformation:GetResourceLFTags",
        json!({"Resource": {"Database": named(context)}}),
    );
    let tables = context.filtered(
        context.call("glue:GetTables", request),
        &[("filter", &[ErrorObject::NamePattern])],
    )?;
    page!("database.html", context, database: Value = database, tables: Value = tables, tags: Value = tags)
}

pub(crate) fn describe(context: &PageContext) -> Submitted {
    let mut input = context.call("glue:GetDatabase", named(context))?["Database"].take();
    (input["CreateTime"], input["CatalogId"]) = (Value::Null, Value::Null);
    // Any other member would be written through the resource link to its target.
    if input.has("TargetDatabase") {
        input = json!({"Name": input["Name"], "TargetDatabase": input["TargetDatabase"]});
    }
    input["Description"] = json!(context.optional("description"));
    let mut request = named(context);
    request["DatabaseInput"] = input;
    context.call("glue:UpdateDatabase", request).attach_to_field(&[("description", ANY)])?;
    Ok(context.here())
}
