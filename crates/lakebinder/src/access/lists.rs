//! `lakebinder access who` and `lakebinder access what`.

use anyhow::Result;
use lakebinder_aws::shapes::{
    Access, ColumnAccess, ListAccessResponse, ListPrincipalAccessRequest, ListTableAccessRequest,
    TableName,
};
use serde::Serialize;

use crate::client::{Client, table_name};
use crate::output::{Output, show_progress, table};

pub(super) fn who(name: &str, output: &Output) -> Result<()> {
    let TableName { catalog_id, database_name, table_name } = table_name(name)?;
    let mut all = all_pages("ListTableAccess", |next_token| ListTableAccessRequest {
        catalog_id: catalog_id.clone(),
        database_name: database_name.clone(),
        table_name: table_name.clone(),
        max_results: None,
        next_token,
    })?;
    all.access.sort_by(|one, other| one.principal.cmp(&other.principal));
    output.print(&all, |all| render_text(all, "PRINCIPAL", |it| it.principal.clone()))
}

pub(super) fn what(principal: String, output: &Output) -> Result<()> {
    let all = all_pages("ListPrincipalAccess", |next_token| ListPrincipalAccessRequest {
        principal: principal.clone(),
        max_results: None,
        next_token,
    })?;
    let name = |it: &Access| match (&it.database_name, &it.table_name) {
        (Some(database), Some(table)) => format!("{}:{database}.{table}", it.catalog_id),
        (Some(database), None) => format!("{}:{database}", it.catalog_id),
        (None, _) => it.catalog_id.clone(),
    };
    output.print(&all, |all| render_text(all, "ON", name))
}

fn all_pages<T: Serialize>(
    operation: &str,
    request: impl Fn(Option<String>) -> T,
) -> Result<ListAccessResponse> {
    let (client, mut all) =
        (Client::from_environment()?.with_long_timeout(), ListAccessResponse::default());
    loop {
        let page: ListAccessResponse = client.call(operation, &request(all.next_token))?;
        all.access.extend(page.access);
        all.next_token = page.next_token;
        if all.next_token.is_none() {
            show_progress("");
            return Ok(all);
        }
        show_progress(&format!("Found {}", all.access.len()));
    }
}

fn render_text(all: &ListAccessResponse, title: &str, name: impl Fn(&Access) -> String) -> String {
    if all.access.is_empty() {
        return "There is no access to list.".into();
    }
    let mut rows = vec![[title, "MAY", "THROUGH"].map(String::from)];
    for access in &all.access {
        let listed = |start: &str, names: &[String]| {
            (!names.is_empty()).then(|| format!("{start}{}", names.join(", ")))
        };
        let may = [
            listed("", &access.permissions),
            Some(limits(access)).filter(|it| !it.is_empty()),
            listed("blocked by IAM: ", &access.blocked_by_iam),
            listed("grant ", &access.permissions_with_grant_option),
        ];
        let columns =
            [vec![name(access)], may.into_iter().flatten().collect(), access.reasons.clone()];
        let height = columns.iter().map(Vec::len).max().unwrap_or(0);
        let line = |at: usize| columns.each_ref().map(|it| it.get(at).cloned().unwrap_or_default());
        rows.extend((0..height).map(line));
    }
    table(rows)
}

/// Describes which columns and rows the principal may read. Empty if that is all or none.
fn limits(access: &Access) -> String {
    let Some(columns) = &access.columns else { return String::new() };
    let group = |same: &[ColumnAccess]| {
        let names = Vec::from_iter(same.iter().map(|it| it.name.as_str())).join(", ");
        match same[0].rows.as_deref() {
            Some("TRUE") => names,
            Some(condition) => format!("{names} where {condition}"),
            None => format!("{names} in some rows"),
        }
    };
    let groups = Vec::from_iter(columns.chunk_by(|one, other| one.rows == other.rows).map(group));
    if groups.is_empty() {
        "only columns hidden from you".into()
    } else {
        format!("only {}", groups.join("; "))
    }
}
