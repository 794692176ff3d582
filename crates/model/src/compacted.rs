//! Where a compaction puts its files. Whatever sets locations must not undo that.

use std::collections::BTreeSet;

use crate::{KeyType, KeyValue, PartitionDefinition, TableDefinition};

/// Inside the table's folder. Readers and crawlers pass over it.
pub const COMPACTED_FOLDER: &str = "_compacted";

/// The folder of the table, if `location` is one that a compaction made.
pub fn compacted_in(location: &str) -> Option<&str> {
    Some(location.split_once(&format!("/{COMPACTED_FOLDER}/"))?.0)
}

/// A table's compacted partitions. The folder that one has left may spell its values in another way, as in `month=01`.
#[derive(Default)]
pub struct CompactedPartitions(BTreeSet<Vec<KeyValue>>);

impl CompactedPartitions {
    /// Passes over one that is not compacted.
    pub fn note(&mut self, table: &TableDefinition, partition: &PartitionDefinition) {
        let location = partition.storage.as_ref().and_then(|it| it.location.as_deref());
        self.0.extend(location.and_then(compacted_in).map(|_| typed(table, &partition.values)));
    }

    pub fn has(&self, table: &TableDefinition, values: &[String]) -> bool {
        self.0.contains(&typed(table, values))
    }
}

fn typed(table: &TableDefinition, values: &[String]) -> Vec<KeyValue> {
    table.keys().iter().zip(values).map(|(key, value)| KeyType::of(key).read(value)).collect()
}
