//! Who has access, and why.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::grants::{foreign_owner, resource_in_words, revocation, short_principal};
use super::table::{about, named};
use crate::form::ANY;
use crate::json::Json;
use crate::visit::Visit;

const PAGE_SIZE: usize = 20;

fn is_whole(column: &Value) -> bool {
    column.has("Visible") && column["Rows"] == "TRUE"
}

/// Whether it may read, but only a part.
fn is_limited(explained: &Value) -> bool {
    explained.list("Rights").iter().any(|it| it["Name"] == "SELECT" && it.has("Allowed"))
        && !explained.list("Columns").iter().all(is_whole)
}

pub(super) fn tab(visit: &Visit, _: &Value) -> Result<String> {
    let explain =
        |who: &str| visit.call("lakebinder:ExplainAccess", about(visit, json!({"Principal": who})));
    let chosen = match visit.given("who") {
        Some(who) => visit.filtered(explain(who.trim()), &[("who", ANY)])?,
        None => explain(&visit.principal().map(|it| it.identity_arn()).unwrap_or_default())
            .unwrap_or_default(),
    };
    let page = json!({"MaxResults": PAGE_SIZE, "NextToken": visit.given("principals")});
    let holders = visit.shown("lakebinder:ListTableAccess", about(visit, page))?;
    let request = json!({"Resource": {"Table": named(visit)}, "IncludeRelated": "TRUE", "MaxResults": PAGE_SIZE, "NextToken": visit.given("after")});
    render!(
        "table/access.html",
        visit,
        chosen: Value = chosen,
        holders: Value = holders,
        grants: Value = visit.shown("lakeformation:ListPermissions", request)?,
    )
}
