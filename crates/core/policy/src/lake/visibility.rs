//! Removes from a table's metadata what a caller may not see.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lakebinder_model::{
    Column, Layout, PartitionDefinition, Permissions, Properties, StorageDescriptor,
    TableDefinition,
};

use super::{Access, Columns};

/// Parameters that start with one of these spell out a schema, perhaps encoded or in pieces.
const SCHEMA_PARAMETERS: [&str; 14] = [
    "avro.schema.",
    "column_stats_accurate",
    "columns",
    "current-schema",
    "default-partition-spec",
    "default-sort-order",
    "grokpattern",
    "hbase.columns.",
    "input.regex",
    "orc.bloom.filter.columns",
    "paths",
    "schema.",
    "spark.sql.sources.schema",
    "spark.sql.statistics.colstats.",
];

/// Parameters that start with one of these count or sample rows.
const ROW_PARAMETERS: [&str; 4] =
    ["current-snapshot-summary", "numrows", "recordcount", "spark.sql.statistics."];

/// Readers need these, and a hidden column called `type` or `location` must not take them away.
const STRUCTURAL_PARAMETERS: [&str; 7] = [
    "classification",
    "field.delim",
    "metadata_location",
    "path",
    "serialization.format",
    "skip.header.line.count",
    "table_type",
];

#[derive(Clone, Debug, PartialEq)]
pub struct MetadataVisibility {
    pub columns: Columns,
    hides_rows: bool,
}

/// Applies a [`MetadataVisibility`], knowing the names that must not appear.
struct Redactor<'a> {
    visibility: &'a MetadataVisibility,
    hidden: BTreeSet<String>,
}

impl MetadataVisibility {
    pub const FULL: Self = Self { columns: Columns::All, hides_rows: false };

    pub(super) fn of(access: &Access) -> Self {
        let columns = access.visible_columns();
        let writes = access.permissions.has_any(Permissions::ALTER);
        let hides_rows = !writes
            && (!access.cells.is_empty() || access.is_outdated())
            && !access.whole_columns().has_all(&columns);
        Self { columns, hides_rows }
    }

    pub fn is_full(&self) -> bool {
        *self == Self::FULL
    }

    pub fn redact_table(&self, table: &mut TableDefinition) {
        self.redact_version(&TableDefinition::default(), table);
    }

    /// For `version`, which is or was the definition of the table that is now `current`.
    pub fn redact_version(&self, current: &TableDefinition, version: &mut TableDefinition) {
        if self.is_full() {
            return;
        }
        let redactor = self.redactor(current.columns().iter().chain(version.all_columns()));
        redactor.parameters(&mut version.parameters);
        redactor.text(&mut version.description);
        redactor.columns(&mut version.partition_keys);
        if let Some(storage) = &mut version.storage {
            redactor.parameters(&mut storage.parameters);
            redactor.layout(Arc::make_mut(&mut storage.layout));
        }
        if self.columns != Columns::All {
            (version.view_original_text, version.view_expanded_text, version.status) =
                (None, None, None);
            for one in
                version.view.iter_mut().flat_map(|view| &mut Arc::make_mut(view).representations)
            {
                (one.original_text, one.expanded_text) = (String::new(), None);
            }
        }
    }

    pub fn redact_partitions<'a>(
        &self,
        table: &TableDefinition,
        partitions: impl Iterator<Item = &'a mut PartitionDefinition>,
    ) {
        if self.is_full() {
            return;
        }
        // Partitions share layouts. Each entry keeps its original alive, so no address is reused.
        let mut layouts = HashMap::new();
        let plain = self.redactor(table.columns().iter());
        for partition in partitions {
            let Some(StorageDescriptor { layout, parameters, .. }) = &mut partition.storage else {
                plain.parameters(&mut partition.parameters);
                continue;
            };
            let (_, redactor, redacted) = layouts.entry(Arc::as_ptr(layout)).or_insert_with(|| {
                let redactor =
                    self.redactor(table.columns().iter().chain(layout.columns.iter().flatten()));
                let mut redacted = Layout::clone(layout);
                redactor.layout(&mut redacted);
                (Arc::clone(layout), redactor, Arc::new(redacted))
            });
            *layout = Arc::clone(redacted);
            redactor.parameters(parameters);
            redactor.parameters(&mut partition.parameters);
        }
    }

    fn redactor<'a>(&self, known: impl Iterator<Item = &'a Column>) -> Redactor<'_> {
        let hidden = known.filter(|column| !self.columns.has(&column.name));
        Redactor { visibility: self, hidden: hidden.map(|column| column.name.clone()).collect() }
    }
}

impl Redactor<'_> {
    fn layout(&self, layout: &mut Layout) {
        let shows = |name: &String| self.visibility.columns.has(&name.to_lowercase());
        self.columns(&mut layout.columns);
        if let Some(serde) = &mut layout.serde_info {
            self.parameters(&mut serde.parameters);
        }
        // A partial list of bucket or sort columns would be wrong, so the whole list is removed.
        if layout.bucket_columns.take_if(|names| !names.iter().all(shows)).is_some() {
            layout.number_of_buckets = 0;
        }
        if !layout.sort_columns.iter().all(|order| shows(&order.column)) {
            layout.sort_columns.clear();
        }
        layout.skewed_info.take_if(|skew| {
            self.visibility.hides_rows || !skew.skewed_column_names.iter().flatten().all(shows)
        });
    }

    fn columns(&self, columns: &mut Option<Vec<Column>>) {
        let Some(columns) = columns else { return };
        columns.retain(|column| self.visibility.columns.has(&column.name));
        for column in columns {
            self.text(&mut column.comment);
            self.parameters(&mut column.parameters);
        }
    }

    fn parameters(&self, parameters: &mut Option<Properties>) {
        let Some(parameters) = parameters else { return };
        parameters.retain(|key, value| {
            let key = key.to_lowercase();
            let is_one_of = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
            let gives_columns_away = self.visibility.columns != Columns::All
                && !STRUCTURAL_PARAMETERS.contains(&key.as_str())
                && (is_one_of(&SCHEMA_PARAMETERS)
                    || self.mentions_hidden(&key)
                    || self.mentions_hidden(value));
            !(gives_columns_away || (self.visibility.hides_rows && is_one_of(&ROW_PARAMETERS)))
        });
    }

    fn text(&self, text: &mut Option<String>) {
        text.take_if(|text| self.mentions_hidden(text));
    }

    /// As whole words: `id` is mentioned in `max_id`, but not in `valid`.
    fn mentions_hidden(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let is_in_name = |character: char| character.is_alphanumeric();
        self.hidden.iter().filter(|name| text.contains(name.as_str())).any(|name| {
            text.match_indices(name.as_str()).any(|(start, _)| {
                !text[..start].ends_with(is_in_name)
                    && !text[start + name.len()..].starts_with(is_in_name)
            })
        })
    }
}
