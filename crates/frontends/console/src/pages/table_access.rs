//! Who has access, and why.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::grants::{foreign_owner, format_resource, revocation, short_principal};
use super::table::{about, named};
use crate::context::PageContext;
use crate::form::ANY;
use crate::json::Json;

const PAGE_SIZE: usize = 20;

fn is_whole(column: &Value) -> bool {
    column.has("Visible") && column["Rows"] == "TRUE"
}

/// Whether the principal may read only a part of the table.
fn is_limited(explained: &Value) -> bool {
    explained.list("Rights").iter().any(|it| it["Name"] == "SELECT" && it.has("Allowed"))
        && !explained.list("Columns").iter().all(is_whole)
}

pub(super) fn tab(context: &PageContext, _: &Value) -> Result<String> {
    let explain = |who: &str| {
        context.call("lakebinder:ExplainAccess", about(context, json!({"Principal": who})))
    };
    let chosen = match context.given("who") {
        Some(who) => context.filtered(explain(who.trim()), &[("who", ANY)])?,
        None => explain(&context.principal().map(|it| it.identity_arn()).unwrap_or_default())
            .unwrap_or_default(),
    };
    let page = json!({"MaxResults": PAGE_SIZE, "NextToken": context.given("principals")});
    let holders = context.shown("lakebinder:ListTableAccess", about(context, page))?;
    let request = json!({"Resource": {"Table": named(context)}, "IncludeRelated": "TRUE", "MaxResults": PAGE_SIZE, "NextToken": context.given("after")});
    render!(
        "table/access.html",
        context,
        chosen: Value = chosen,
        holders: Value = holders,
        grants: Value = context.shown("lakeformation:ListPermissions", request)?,
    )
}
