//! Data cells filters.

use lakebinder_model::{ErrorObject, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::form::{ANY, Blame, Blamed, Submitted};
use crate::json::Json;
use crate::link::Link;
use crate::visit::{Reply, Visit};

pub(crate) fn page(visit: &Visit) -> Result<Reply> {
    let request = json!({"MaxResults": PAGE_SIZE, "NextToken": visit.given("after")});
    page!("filters.html", visit, found: Value = visit.shown("lakeformation:ListDataCellsFilter", request)?)
}

fn named(visit: &Visit, [database, table, name]: [String; 3]) -> Value {
    let catalog = visit.optional("catalog").unwrap_or_else(|| visit.account());
    json!({"TableCatalogId": catalog, "DatabaseName": database, "TableName": table, "Name": name})
}

pub(crate) fn create(visit: &Visit) -> Submitted {
    let mut filter =
        named(visit, [visit.required("db")?, visit.required("table")?, visit.required("name")?]);
    filter["RowFilter"] = visit
        .optional("rows")
        .map_or(json!({"AllRowsWildcard": {}}), |it| json!({"FilterExpression": it}));
    if visit.sent("keep") == "Only these" {
        filter["ColumnNames"] = json!(visit.required_items("columns")?);
    } else {
        filter["ColumnWildcard"] = json!({"ExcludedColumnNames": Some(visit.items("columns")).filter(|it| !it.is_empty())});
    }
    let blamed: [Blamed; _] = [
        ("name", &[ErrorObject::Name]),
        ("db", &[ErrorObject::Database]),
        ("table", &[ErrorObject::LakeResource, ErrorObject::Table]),
        ("columns", &[ErrorObject::Column]),
        ("rows", ANY),
    ];
    let filled =
        Vec::from_iter(blamed.into_iter().filter(|(field, _)| visit.optional(field).is_some()));
    visit
        .call("lakeformation:CreateDataCellsFilter", json!({"TableData": filter}))
        .blame(&filled)?;
    Ok(Link::to("/filters"))
}

pub(crate) fn delete(visit: &Visit) -> Submitted {
    visit.call(
        "lakeformation:DeleteDataCellsFilter",
        named(visit, ["db", "table", "name"].map(|it| visit.sent(it).to_owned())),
    )?;
    Ok(Link::to("/filters"))
}
