//! Who has access, and why.

use lakebinder_catalog::PageRequest;
use lakebinder_model::{IdentityKind, Result};
use serde_json::{Value, json};

use super::grants::{foreign_owner, resource_in_words, revocation, short_principal};
use super::sign_in::identities;
use super::table::{about, named};
use crate::json::Json;
use crate::visit::Visit;

const PAGE_SIZE: usize = 20;

/// Those of its rights that are allowed.
fn allowed(explained: &Value) -> Vec<String> {
    explained
        .list("Rights")
        .iter()
        .filter(|it| it.has("Allowed"))
        .map(|it| it.text("Name"))
        .collect()
}

fn limits(explained: &Value) -> &'static str {
    let is_whole = |column: &Value| column.has("Visible") && column["Rows"] == "TRUE";
    let reads = allowed(explained).iter().any(|it| it == "SELECT");
    if reads && !explained.list("Columns").iter().all(is_whole) {
        "some rows or columns"
    } else {
        ""
    }
}

pub(super) fn tab(visit: &Visit, _: &Value) -> Result<String> {
    let explain =
        |who: &str| visit.call("lakebinder:ExplainAccess", about(visit, json!({"Principal": who})));
    let chosen = match visit.given("who") {
        Some(who) => visit.filtered(explain(who.trim()), &[("who", "")])?,
        None => explain(&visit.principal().map(|it| it.identity_arn()).unwrap_or_default())
            .unwrap_or_default(),
    };
    let mut people = Vec::new();
    for kind in [IdentityKind::Role, IdentityKind::User] {
        let page =
            PageRequest { token: visit.given(kind.word()).map(String::from), limit: PAGE_SIZE };
        let Ok(found) = identities(visit, visit.caller()?, kind, &page) else { continue };
        let explained =
            Vec::from_iter(found.items.iter().map_while(|it| explain(&it.who.arn()).ok()));
        people.push((kind.word(), explained, json!({"NextToken": found.next_token})));
    }
    let request = json!({"Resource": {"Table": named(visit)}, "IncludeRelated": "TRUE", "MaxResults": PAGE_SIZE, "NextToken": visit.given("after")});
    render!(
        "table/access.html",
        visit,
        chosen: Value = chosen,
        people: Vec<(&'static str, Vec<Value>, Value)> = people,
        grants: Value = visit.shown("lakeformation:ListPermissions", request)?,
    )
}
