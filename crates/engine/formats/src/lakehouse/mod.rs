//! Iceberg and Delta tables, from their metadata.

mod checkpoint;
mod delta;
mod iceberg;
#[cfg(test)]
mod tests;
mod types;

use std::io;
use std::sync::Arc;

use lakebinder_model::{Column, Layout, Properties, StorageDescriptor, TableDefinition};

use crate::Source;
pub use delta::delta;
pub use iceberg::{MAX_METADATA_BYTES, iceberg, iceberg_columns, metadata_json};

/// Glue's limits.
const MAX_COMMENT_CHARS: usize = 255;
const MAX_DESCRIPTION_CHARS: usize = 2048;

/// The files directly in a table's `metadata` or `_delta_log` folder.
pub trait MetadataFolder {
    fn names(&self) -> Vec<String>;
    fn open(&self, name: &str) -> io::Result<Box<dyn Source + '_>>;
}

fn external_table(
    location: &str,
    description: Option<&str>,
    layout: Layout,
    partition_keys: Vec<Column>,
    parameters: &[(&str, &str)],
) -> TableDefinition {
    TableDefinition {
        description: description.map(|text| text.chars().take(MAX_DESCRIPTION_CHARS).collect()),
        storage: Some(StorageDescriptor {
            location: Some(location.to_owned()),
            layout: Arc::new(layout),
            ..StorageDescriptor::default()
        }),
        partition_keys: Some(partition_keys),
        table_type: Some("EXTERNAL_TABLE".into()),
        parameters: Some(properties(parameters)),
        ..TableDefinition::default()
    }
}

fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// Glue takes only one short line.
fn comment(text: &str) -> String {
    text.chars().take(MAX_COMMENT_CHARS).map(|it| if it.is_control() { ' ' } else { it }).collect()
}

/// Digits alone, without the sign that `parse` would take.
fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
