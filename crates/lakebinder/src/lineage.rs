//! `lakebinder lineage`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use lakebinder_aws::shapes::{Dependent, GetLineageResponse, Relative, TableName};

use crate::client::{Client, table_name};
use crate::output::{Output, printable, table};

#[derive(clap::Args)]
pub struct Options {
    /// DATABASE.TABLE in your own catalog, or ACCOUNT:DATABASE.TABLE
    table: String,
    #[command(flatten)]
    output: Output,
}

pub fn run(options: Options) -> Result<()> {
    options.output.print(
        &Client::from_environment()?.call("GetLineage", &table_name(&options.table)?)?,
        render_text,
    )
}

fn render_text(found: &GetLineageResponse) -> String {
    let own_account = found.table.catalog_id.as_deref().unwrap_or_default();
    let name =
        |it: &TableName| match it.catalog_id.as_deref().filter(|account| *account != own_account) {
            Some(account) => format!("{account}:{}.{}", it.database_name, it.table_name),
            None => format!("{}.{}", it.database_name, it.table_name),
        };
    let mut parts = vec![printable(&format!("{own_account}:{}", name(&found.table)))];
    if !found.sources.is_empty() {
        let row = |it: &Relative| {
            let feeds =
                it.columns.iter().map(|(column, from)| format!("{column} <- {}", listed(from)));
            let job = it.job.iter().map(|job| format!("(read by the job {job})"));
            [name(&it.table), kind(it), Vec::from_iter(feeds.chain(job)).join("; ")]
        };
        parts.push(table(
            [["MADE FROM", "KIND", "COLUMNS"].map(String::from)]
                .into_iter()
                .chain(found.sources.iter().map(row)),
        ));
    }
    let broken =
        |it| printable(&format!("It is broken: it reads {}, which does not exist.", name(it)));
    parts.extend(found.missing_sources.iter().map(broken));
    if found.dependents.is_empty() {
        parts.push("Nothing that you may see depends on it.".into());
        return parts.join("\n\n");
    }
    let row = |it: &Dependent| {
        let effect = if it.breaks_on_drop_or_rename { "breaks it" } else { "does not affect it" };
        [
            name(&it.relative.table),
            kind(&it.relative),
            it.through.as_ref().map(name).unwrap_or_default(),
            effect.into(),
        ]
    };
    let heading = ["DEPENDENT", "KIND", "THROUGH", "A DROP OR RENAME"].map(String::from);
    parts.push(table([heading].into_iter().chain(found.dependents.iter().map(row))));

    // For each column: what a change of it breaks, and where its values go.
    let mut columns = BTreeMap::<&str, [BTreeSet<String>; 2]>::new();
    for Dependent { relative, needed_columns, .. } in &found.dependents {
        let needed = needed_columns
            .as_ref()
            .map_or(vec!["(any)"], |all| all.iter().map(String::as_str).collect());
        for column in needed {
            columns.entry(column).or_default()[0].insert(name(&relative.table));
        }
        for (column, from) in relative
            .columns
            .iter()
            .flat_map(|(column, from)| from.iter().map(move |it| (column, it)))
        {
            columns.entry(from).or_default()[1]
                .insert(format!("{}.{column}", name(&relative.table)));
        }
    }
    let rows = columns
        .iter()
        .map(|(column, [breaks, feeds])| [column.to_string(), listed(breaks), listed(feeds)]);
    parts.extend((!columns.is_empty()).then(|| {
        table(
            [["COLUMN", "A CHANGE BREAKS", "ITS VALUES GO TO"].map(String::from)]
                .into_iter()
                .chain(rows),
        )
    }));
    parts.join("\n\n")
}

fn kind(relative: &Relative) -> String {
    if relative.is_view { "view" } else { "table" }.into()
}

fn listed(names: &BTreeSet<String>) -> String {
    Vec::from_iter(names.iter().map(String::as_str)).join(", ")
}
