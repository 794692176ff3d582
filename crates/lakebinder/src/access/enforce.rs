//! `lakebinder access enforce`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use lakebinder_aws::shapes::{EnforceAccessRequest, EnforceAccessResponse, Loss};

use crate::client::Client;
use crate::output::{Output, counted, show_progress, table};

/// The limit on table names kept for one loss. Its count includes the rest.
const MAX_TABLE_NAMES: usize = 1000;
const NAMES_SHOWN: usize = 3;

pub(super) fn run(database_name: Option<String>, dry_run: bool, output: &Output) -> Result<()> {
    let client = Client::from_environment()?.with_long_timeout();
    let mut request = EnforceAccessRequest { database_name, dry_run, next_token: None };
    let mut all = EnforceAccessResponse { dry_run, ..Default::default() };
    let mut losses = BTreeMap::new();
    let outcome = loop {
        let step: EnforceAccessResponse = match client.call("EnforceAccess", &request) {
            Ok(step) => step,
            Err(error) if request.next_token.is_none() || dry_run => return Err(error),
            Err(error) => break Err(error),
        };
        all.settings_changed |= step.settings_changed;
        all.files_closed |= step.files_closed;
        all.catalog_closed |= step.catalog_closed;
        all.database_defaults_changed += step.database_defaults_changed;
        all.databases_closed += step.databases_closed;
        all.tables_closed += step.tables_closed;
        for mut loss in step.losses {
            let (count, names) = (loss.table_count, std::mem::take(&mut loss.table_names));
            let key = (
                loss.principal.clone(),
                loss.database_name.clone(),
                count > 0,
                loss.permissions.clone(),
            );
            let sum = losses.entry(key).or_insert(Loss { table_count: 0, ..loss });
            sum.table_count += count;
            sum.table_names.extend(names.into_iter().take(MAX_TABLE_NAMES - sum.table_names.len()));
        }
        show_progress(&counted(all.tables_closed, "table"));
        request.next_token = step.next_token;
        if request.next_token.is_none() {
            break Ok(());
        }
    };
    show_progress("");
    all.losses = losses.into_values().collect();
    all.losses.iter_mut().for_each(|it| it.table_names.sort());
    // A second run cannot list what this one has already taken away.
    if outcome.is_ok() || !changes(&all).is_empty() {
        output.print(&all, render_text)?;
    }
    outcome.context("It stopped before the end. Run it again to do the rest")
}

fn changes(all: &EnforceAccessResponse) -> Vec<String> {
    let some = |count: usize, noun| (count > 0).then(|| counted(count, noun));
    let closed = [
        all.catalog_closed.then(|| "the catalog".to_owned()),
        some(all.databases_closed, "database"),
        some(all.tables_closed, "table"),
    ];
    let defaults = [
        all.settings_changed.then(|| "the data lake settings".to_owned()),
        some(all.database_defaults_changed, "database"),
    ];
    let [revoke, clear, close] = match all.dry_run {
        true => ["Would revoke", "Would clear", "Would close"],
        false => ["Revoked", "Cleared", "Closed"],
    };
    let sentence = |start: String, parts: &[Option<String>]| {
        let parts = Vec::from_iter(parts.iter().flatten().cloned());
        parts.split_last().map(|(last, rest)| match rest {
            [] => format!("{start} {last}."),
            _ => format!("{start} {} and {last}.", rest.join(", ")),
        })
    };
    let sentences = [
        sentence(format!("{revoke} the grants to IAM_ALLOWED_PRINCIPALS on"), &closed),
        sentence(format!("{clear} the default permissions of"), &defaults),
        all.files_closed
            .then(|| format!("{close} the tables' files to those who have only an s3: policy.")),
    ];
    sentences.into_iter().flatten().collect()
}

fn render_text(all: &EnforceAccessResponse) -> String {
    let changes = changes(all).join("\n");
    if changes.is_empty() {
        return "Grants already decide. There is nothing to change.".into();
    } else if all.losses.is_empty() {
        return format!("{changes}\nNobody loses access.");
    }
    let heading = ["PRINCIPAL", "LOSES", "ON"].map(String::from);
    let row = |it: &Loss| [it.principal.clone(), it.permissions.join(", "), object(it)];
    format!("{}\n\n{changes}", table([heading].into_iter().chain(all.losses.iter().map(row))))
}

fn object(loss: &Loss) -> String {
    let Some(database) = &loss.database_name else { return "the catalog".into() };
    let names = loss.table_names.iter().take(NAMES_SHOWN).map(|it| format!("{database}.{it}"));
    let names = Vec::from_iter(names).join(", ");
    match loss.table_count {
        0 => format!("database {database}"),
        1..=NAMES_SHOWN => names,
        count => format!("{names} and {} more", count - NAMES_SHOWN),
    }
}
