//! Data cells filters.

use lakebinder_model::{ErrorObject, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::context::{PageContext, Reply};
use crate::form::{ANY, AttachToField, ErrorField, Submitted};
use crate::json::Json;
use crate::link::Link;

pub(crate) fn page(context: &PageContext) -> Result<Reply> {
    let request = json!({"MaxResults": PAGE_SIZE, "NextToken": context.given("after")});
    page!("filters.html", context, found: Value = context.shown("lakeformation:ListDataCellsFilter", request)?)
}

fn named(context: &PageContext, [database, table, name]: [String; 3]) -> Value {
    let catalog = context.optional("catalog").unwrap_or_else(|| context.account());
    json!({"TableCatalogId": catalog, "DatabaseName": database, "TableName": table, "Name": name})
}

pub(crate) fn create(context: &PageContext) -> Submitted {
    let mut filter = named(
        context,
        [context.required("db")?, context.required("table")?, context.required("name")?],
    );
    filter["RowFilter"] = context
        .optional("rows")
        .map_or(json!({"AllRowsWildcard": {}}), |it| json!({"FilterExpression": it}));
    if context.sent("keep") == "Only these" {
        filter["ColumnNames"] = json!(context.required_items("columns")?);
    } else {
        filter["ColumnWildcard"] = json!({"ExcludedColumnNames": Some(context.items("columns")).filter(|it| !it.is_empty())});
    }
    let error_fields: [ErrorField; _] = [
        ("name", &[ErrorObject::Name]),
        ("db", &[ErrorObject::Database]),
        ("table", &[ErrorObject::LakeResource, ErrorObject::Table]),
        ("columns", &[ErrorObject::Column]),
        ("rows", ANY),
    ];
    let filled = Vec::from_iter(
        error_fields.into_iter().filter(|(field, _)| context.optional(field).is_some()),
    );
    context
        .call("lakeformation:CreateDataCellsFilter", json!({"TableData": filter}))
        .attach_to_field(&filled)?;
    Ok(Link::to("/filters"))
}

pub(crate) fn delete(context: &PageContext) -> Submitted {
    context.call(
        "lakeformation:DeleteDataCellsFilter",
        named(context, ["db", "table", "name"].map(|it| context.sent(it).to_owned())),
    )?;
    Ok(Link::to("/filters"))
}
