//! A crawl's report, for people.

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_aws::shapes::{Crawl, TableEntry};

use crate::output::printable;

const MAX_SHOWN_COLUMNS: usize = 12;
const MAX_SHOWN_SUBJECTS: usize = 5;

/// Each warning, with the tables or paths that it is about.
#[derive(Default)]
struct Warnings<'a>(BTreeMap<&'a str, BTreeSet<String>>);

impl<'a> Warnings<'a> {
    fn add(&mut self, subject: &str, text: &'a str) {
        self.0.entry(text).or_default().insert(subject.to_owned());
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(text, subjects)| {
            let shown =
                Vec::from_iter(subjects.iter().take(MAX_SHOWN_SUBJECTS).cloned()).join(", ");
            match subjects.len().saturating_sub(MAX_SHOWN_SUBJECTS) {
                0 => format!("  {shown}: {text}"),
                more => format!("  {shown} and {more} more: {text}"),
            }
        })
    }
}

pub fn render_text(crawl: &Crawl, is_dry_run: bool) -> String {
    let report = &crawl.report;
    let mut warnings = Warnings::default();
    for table in &report.tables {
        let name = format!("{}.{}", table.database, table.name);
        table.warnings.iter().for_each(|text| warnings.add(&name, text));
    }
    // A warning about just one table stands with that table.
    warnings.0.retain(|_, tables| tables.len() > 1);
    let mut lines: Vec<_> =
        report.tables.iter().flat_map(|table| table_lines(table, is_dry_run, &warnings)).collect();
    if !report.skipped.is_empty() {
        let skipped = report.skipped.iter().map(|it| format!("  {}: {}", it.path, it.reason));
        lines.extend(section("Skipped:", skipped));
    }
    report.warnings.iter().for_each(|it| warnings.add(&it.path, &it.reason));
    if !warnings.0.is_empty() {
        lines.extend(section("Warnings:", warnings.lines()));
    }
    let mut summary = format!(
        "{}, from {} listed and {} read.",
        count(report.tables.len() as u64, "table"),
        count(crawl.folders_listed.cast_unsigned(), "folder"),
        count(crawl.files_read.cast_unsigned(), "file")
    );
    if report.ignored > 0 {
        summary += &format!(" Hidden, empty or excluded: {}.", report.ignored);
    }
    if report.omitted > 0 {
        summary += &format!(" Too many to list: {} more.", report.omitted);
    }
    lines.push(summary);
    lines.extend(is_dry_run.then(|| "This was a dry run: nothing was changed.".to_owned()));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn table_lines(table: &TableEntry, is_dry_run: bool, shared: &Warnings<'_>) -> Vec<String> {
    let tense = if is_dry_run && table.outcome != "failed" { "would be " } else { "" };
    let mut facts = vec![table.classification.clone()];
    facts.extend(
        [(table.files, "file"), (table.partitions, "partition")]
            .into_iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, noun)| count(n, noun)),
    );
    let mut columns =
        table.columns.iter().take(MAX_SHOWN_COLUMNS).cloned().collect::<Vec<_>>().join(", ");
    if table.columns.len() > MAX_SHOWN_COLUMNS {
        columns += ", ...";
    }
    let details = [
        ("at", table.location.clone()),
        ("columns", columns),
        ("keys", table.partition_keys.join(", ")),
        ("why", table.reason.clone()),
    ];
    let details = details.into_iter().filter(|(_, text)| !text.is_empty());
    let mut seen = BTreeSet::new();
    let own =
        table.warnings.iter().filter(|it| !shared.0.contains_key(it.as_str()) && seen.insert(*it));
    let remarks = table
        .changes
        .iter()
        .map(|text| ("change", text.clone()))
        .chain(own.into_iter().map(|text| ("warning", text.clone())));
    let title = format!(
        "{}.{}: {tense}{} ({})",
        table.database,
        table.name,
        table.outcome,
        facts.join(", ")
    );
    let details = details.chain(remarks).map(|(label, text)| format!("  {label:<8}{text}"));
    std::iter::once(title).chain(details).chain([String::new()]).collect()
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    std::iter::once(title.to_owned()).chain(lines).chain([String::new()])
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
