//! What a crawl found and did, and why. It is kept, and served, as JSON.

use serde::{Deserialize, Serialize};

/// The limit for each list in the report. Further entries are only counted.
const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Report {
    pub tables: Vec<TableEntry>,
    /// Files and folders that are in no table.
    pub skipped: Vec<ReportEntry>,
    pub warnings: Vec<ReportEntry>,
    /// Hidden files, markers, empty files and exclusions, in the folders that were listed.
    pub ignored: u64,
    /// How many entries did not fit the three lists.
    pub omitted: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TableEntry {
    pub database: String,
    pub name: String,
    pub location: String,
    pub classification: String,
    /// As `name type`. A long list ends early.
    pub columns: Vec<String>,
    pub partition_keys: Vec<String>,
    pub partitions: u64,
    pub files: u64,
    /// `created`, `updated`, `unchanged`, `deprecated`, `deleted`, `left alone` or `failed`.
    pub outcome: String,
    /// Why its files are one table.
    pub reason: String,
    /// What changed or, under `LOG`, would have.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ReportEntry {
    pub path: String,
    pub reason: String,
}

impl Report {
    pub(crate) fn add_table(&mut self, entry: TableEntry) {
        add(&mut self.tables, &mut self.omitted, entry);
    }

    pub(crate) fn skip(&mut self, path: impl ToString, reason: impl Into<String>) {
        add(
            &mut self.skipped,
            &mut self.omitted,
            ReportEntry { path: path.to_string(), reason: reason.into() },
        );
    }

    pub(crate) fn warn(&mut self, path: impl ToString, reason: impl Into<String>) {
        add(
            &mut self.warnings,
            &mut self.omitted,
            ReportEntry { path: path.to_string(), reason: reason.into() },
        );
    }
}

fn add<T>(entries: &mut Vec<T>, omitted: &mut u64, entry: T) {
    if entries.len() < MAX_ENTRIES { entries.push(entry) } else { *omitted += 1 }
}
