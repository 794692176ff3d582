//! The list of databases, and one database with its tables.

use lakebinder_model::{ErrorObject, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::form::{ANY, Blame, Submitted};
use crate::json::Json;
use crate::link::Link;
use crate::visit::{Reply, Visit};

pub(crate) fn list(visit: &Visit) -> Result<Reply> {
    let request = json!({"ResourceShareType": "ALL", "MaxResults": PAGE_SIZE, "NextToken": visit.given("after")});
    page!("databases.html", visit, found: Value = visit.shown("glue:GetDatabases", request)?)
}

pub(crate) fn create(visit: &Visit) -> Submitted {
    let name = visit.required("name")?;
    let input = json!({"Name": name, "Description": visit.optional("description"), "LocationUri": visit.optional("location")});
    let created = visit.call("glue:CreateDatabase", json!({"DatabaseInput": input}));
    created.blame(&[
        ("description", &[ErrorObject::Description]),
        ("location", &[ErrorObject::Location]),
        ("name", ANY),
    ])?;
    Ok(Link::to("/database").with("db", name.to_lowercase()))
}

fn named(visit: &Visit) -> Value {
    json!({"CatalogId": visit.given("catalog"), "Name": visit.get("db")})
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

pub(crate) fn one(visit: &Visit) -> Result<Reply> {
    let database = visit.call("glue:GetDatabase", named(visit))?["Database"].take();
    let part = visit
        .given("filter")
        .map(|it| format!(".*{}.*", regex_syntax::escape(&it.trim().to_lowercase())));
    let request = json!({
        "CatalogId": visit.given("catalog"),
        "DatabaseName": visit.get("db"),
        "Expression": part,
        "MaxResults": PAGE_SIZE,
        "NextToken": visit.given("after"),
    });
    let tags = visit.if_allowed(
        "lakeformation:GetResourceLFTags",
        json!({"Resource": {"Database": named(visit)}}),
    );
    let tables = visit.filtered(
        visit.call("glue:GetTables", request),
        &[("filter", &[ErrorObject::NamePattern])],
    )?;
    page!("database.html", visit, database: Value = database, tables: Value = tables, tags: Value = tags)
}

pub(crate) fn describe(visit: &Visit) -> Submitted {
    let mut input = visit.call("glue:GetDatabase", named(visit))?["Database"].take();
    (input["CreateTime"], input["CatalogId"]) = (Value::Null, Value::Null);
    // Anything more would be written through a link.
    if input.has("TargetDatabase") {
        input = json!({"Name": input["Name"], "TargetDatabase": input["TargetDatabase"]});
    }
    input["Description"] = json!(visit.optional("description"));
    let mut request = named(visit);
    request["DatabaseInput"] = input;
    visit.call("glue:UpdateDatabase", request).blame(&[("description", ANY)])?;
    Ok(visit.here())
}
