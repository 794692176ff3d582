//! A crawl's report, for people.

use lakebinder_aws::shapes::{Crawl, ReportEntry, TableEntry};

use crate::output::printable;

const MAX_SHOWN_COLUMNS: usize = 12;

pub fn render_text(crawl: &Crawl, is_dry_run: bool) -> String {
    let report = &crawl.report;
    let mut lines: Vec<_> =
        report.tables.iter().flat_map(|table| table_lines(table, is_dry_run)).collect();
    lines.extend(remark_lines("Skipped:", &report.skipped));
    lines.extend(remark_lines("Warnings:", &report.warnings));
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

fn table_lines(table: &TableEntry, is_dry_run: bool) -> Vec<String> {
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
    let remarks = table
        .changes
        .iter()
        .map(|text| ("change", text.clone()))
        .chain(table.warnings.iter().map(|text| ("warning", text.clone())));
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

fn remark_lines(title: &str, remarks: &[ReportEntry]) -> Vec<String> {
    if remarks.is_empty() {
        return Vec::new();
    }
    let lines = remarks.iter().map(|remark| format!("  {}: {}", remark.path, remark.reason));
    std::iter::once(title.to_owned()).chain(lines).chain([String::new()]).collect()
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
