//! `lakebinder access explain`.

use anyhow::Result;
use lakebinder_aws::shapes::{
    ColumnAccess, ExplainAccessRequest, ExplainAccessResponse, Right, TableName,
};

use crate::client::{Client, table_name};
use crate::output::{Output, printable, table};

pub(super) fn run(principal: String, table: &str, output: &Output) -> Result<()> {
    let TableName { catalog_id, database_name, table_name } = table_name(table)?;
    let request = ExplainAccessRequest { principal, catalog_id, database_name, table_name };
    output.print(&Client::from_environment()?.call("ExplainAccess", &request)?, render_text)
}

fn render_text(found: &ExplainAccessResponse) -> String {
    let title = format!(
        "{} on {}:{}.{}",
        found.principal, found.catalog_id, found.database_name, found.table_name
    );
    let mut parts = vec![
        printable(&title),
        table(heading(["RIGHT", "ALLOWED", "WHY"]).chain(found.rights.iter().flat_map(right_rows))),
    ];
    if !found.columns.is_empty() {
        parts.push(table(
            heading(["COLUMN", "VISIBLE", "READABLE IN"])
                .chain(found.columns.iter().map(column_row)),
        ));
    }
    if !found.notes.is_empty() {
        parts.push(table(found.notes.iter().map(|note| [format!("Note: {note}.")])));
    }
    parts.join("\n\n")
}

fn heading(titles: [&str; 3]) -> impl Iterator<Item = [String; 3]> {
    std::iter::once(titles.map(String::from))
}

fn right_rows(right: &Right) -> impl Iterator<Item = [String; 3]> {
    right.reasons.iter().enumerate().map(|(line, reason)| match line {
        0 => [right.name.clone(), yes_or_no(right.allowed), reason.clone()],
        _ => [String::new(), String::new(), reason.clone()],
    })
}

fn column_row(column: &ColumnAccess) -> [String; 3] {
    let rows = match column.rows.as_deref() {
        Some("TRUE") => "all rows".into(),
        Some("FALSE") => "no rows".into(),
        Some(condition) => format!("rows where {condition}"),
        None => "rows that depend on a column hidden from you".into(),
    };
    [column.name.clone(), yes_or_no(column.visible), rows]
}

fn yes_or_no(truth: bool) -> String {
    if truth { "yes" } else { "no" }.into()
}
