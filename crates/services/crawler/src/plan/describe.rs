//! What a crawl found, as the catalog would have it if nobody had written anything there.

use std::sync::Arc;

use lakebinder_formats::{EXCLUSIONS_PARAMETER, SKIPPED_PARAMETER, Shape, Storage};
use lakebinder_model::{
    Column, Layout, Location, Partition, Properties, StorageDescriptor, TableDefinition,
};

use crate::grouping::{Leaf, TableCandidate};
use crate::listing::Totals;
use crate::names::{key_names, keys_agree};

pub(crate) const OWNER_PARAMETER: &str = "UPDATED_BY_CRAWLER";
pub(crate) const CONNECTION_PARAMETER: &str = "connectionName";
/// Lists the reader settings that the crawler wrote, so that it can later remove only those.
pub(super) const WRITTEN_PARAMETER: &str = "lakebinder.crawler.wrote";
pub(super) const SERDE_PREFIX: &str = "serde:";
pub(super) const COUNT_PARAMETERS: [&str; 4] =
    ["objectCount", "sizeKey", "recordCount", "averageRecordSize"];

/// They say which files are read, and are kept up to date under every policy.
pub(super) const SELECTION_PARAMETERS: [&str; 2] = [EXCLUSIONS_PARAMETER, SKIPPED_PARAMETER];

pub(crate) struct DiscoveredTable {
    /// The name of its folder, file or source table.
    pub name: String,
    /// The location in the form that the catalog stores.
    pub location: String,
    pub reason: String,
    pub source: Source,
}

pub(crate) enum Source {
    /// With the exclusions of their target, as the table's parameter has them.
    Files(TableCandidate, Option<String>),
    /// A table that describes itself, in its metadata or in a database.
    Described(Box<TableDefinition>),
}

/// What the descriptors of one shape's folders have in common.
pub(super) struct SharedStorage {
    pub layout: Arc<Layout>,
    pub parameters: Properties,
}

impl DiscoveredTable {
    pub fn of_files(candidate: TableCandidate, exclusions: Option<String>) -> Self {
        let text = candidate.location.as_str();
        let location = if candidate.is_file { text.trim_end_matches('/') } else { text }.to_owned();
        Self {
            name: candidate.location.name().to_owned(),
            location,
            reason: candidate.reason.clone(),
            source: Source::Files(candidate, exclusions),
        }
    }

    pub fn candidate(&self) -> Option<&TableCandidate> {
        match &self.source {
            Source::Files(candidate, _) => Some(candidate),
            Source::Described(_) => None,
        }
    }

    pub fn totals(&self) -> Totals {
        self.candidate()
            .into_iter()
            .flat_map(|candidate| &candidate.leaves)
            .fold(Totals::NONE, |all, leaf| all.and(leaf.totals))
    }

    pub(super) fn has_partition_folders(&self) -> bool {
        self.candidate().is_some()
    }

    pub(super) fn is_positional(&self) -> bool {
        self.candidate().is_none_or(|candidate| candidate.shape.is_positional())
    }

    pub fn keys(&self) -> Vec<Column> {
        let key = |name| Column { name, r#type: Some("string".into()), ..Column::default() };
        match &self.source {
            Source::Files(candidate, _) => {
                key_names(&candidate.keys).into_iter().map(key).collect()
            }
            Source::Described(definition) => definition.keys().to_vec(),
        }
    }

    /// Whether `keys` fit the folders. Users may rename or retype keys, so they also fit if an existing partition still
    /// points at one of the folders.
    pub(super) fn fits_keys(&self, keys: &[Column], partitions: &[Partition]) -> bool {
        let Some(candidate) = self.candidate() else { return keys == self.keys() };
        let is_at_a_leaf = |partition: &Partition| {
            let location = partition
                .definition
                .storage
                .as_ref()
                .and_then(|it| Location::parse(it.location.as_deref()?).ok());
            location.is_some_and(|location| {
                candidate.leaves.binary_search_by_key(&&location, |leaf| &leaf.location).is_ok()
            })
        };
        keys_agree(&candidate.keys, &Vec::from_iter(keys.iter().map(|key| key.name.clone())))
            || (keys.len() == candidate.keys.len() && partitions.iter().any(is_at_a_leaf))
    }

    /// Whether any of its data folders contains, or is inside, the location `text`.
    pub(super) fn has_files_at(&self, text: &str) -> bool {
        let (Some(candidate), Ok(location)) = (self.candidate(), Location::parse(text)) else {
            return false;
        };
        let next = candidate.leaves.partition_point(|leaf| leaf.location < location);
        candidate.leaves[next.saturating_sub(1)..]
            .iter()
            .take(2)
            .any(|leaf| leaf.location.overlaps(&location))
    }

    pub fn table(&self, crawler: &str, keys: &[Column]) -> TableDefinition {
        let mut definition = match &self.source {
            Source::Described(definition) => TableDefinition::clone(definition),
            Source::Files(candidate, exclusions) => {
                let storage = SharedStorage::of(&candidate.shape, keys)
                    .descriptor(self.location.clone(), self.totals());
                let mut parameters = match &candidate.leaves[..] {
                    [only] if candidate.keys.is_empty() => with_skipped(&storage, only),
                    _ => storage.parameters.clone().unwrap_or_default(),
                };
                let exclusions = exclusions.clone().filter(|_| !candidate.is_file);
                parameters.extend(exclusions.map(|it| (EXCLUSIONS_PARAMETER.to_owned(), it)));
                TableDefinition {
                    parameters: Some(parameters),
                    storage: Some(storage),
                    partition_keys: Some(keys.to_vec()),
                    ..Default::default()
                }
            }
        };
        let marks = [
            (OWNER_PARAMETER, crawler),
            ("CrawlerSchemaSerializerVersion", "1.0"),
            ("CrawlerSchemaDeserializerVersion", "1.0"),
        ];
        let on_storage = definition
            .storage
            .as_mut()
            .filter(|_| self.has_partition_folders())
            .map(|storage| &mut storage.parameters);
        for parameters in on_storage.into_iter().chain([&mut definition.parameters]) {
            parameters
                .get_or_insert_default()
                .extend(marks.map(|(key, value)| (key.to_owned(), value.to_owned())));
        }
        TableDefinition {
            owner: Some("owner".into()),
            table_type: Some("EXTERNAL_TABLE".into()),
            ..definition
        }
    }

    pub(super) fn warnings(&self, keys: &[Column]) -> Vec<String> {
        let Some(candidate) = self.candidate() else { return Vec::new() };
        let mut warnings = storage_of(&candidate.shape, keys).warnings;
        warnings.extend(candidate.is_file.then(|| {
            "Trino and Athena read folders, so put this file in one of its own".to_owned()
        }));
        warnings
    }

    /// The reason, if any, why the crawler must not update `table`, which has the same location.
    pub(super) fn reason_to_skip(&self, table: &TableDefinition) -> Option<&'static str> {
        let has =
            |key| table.parameters.as_ref().is_some_and(|parameters| parameters.contains_key(key));
        if has("metadata_location")
            && (has("previous_metadata_location")
                || !has(OWNER_PARAMETER)
                || self.candidate().is_some())
        {
            // The newest metadata file may be that of a commit which lost.
            Some(
                "it is an Iceberg table whose writers commit through this catalog, so the catalog is ahead of any crawl",
            )
        } else {
            (table.view_original_text.is_some() || table.target_table.is_some())
                .then_some("it is a view or a resource link")
        }
    }

    pub fn connection(&self) -> Option<&str> {
        match &self.source {
            Source::Described(definition) => connection_of(definition),
            Source::Files(..) => None,
        }
    }
}

/// Two JDBC databases can have tables of the same name, so the connection is part of such a table's identity.
pub(crate) fn connection_of(table: &TableDefinition) -> Option<&str> {
    table.parameters.as_ref()?.get(CONNECTION_PARAMETER).map(String::as_str)
}

/// The parameters of the table or partition whose files are in `leaf`.
pub(super) fn with_skipped(storage: &StorageDescriptor, leaf: &Leaf) -> Properties {
    let mut parameters = storage.parameters.clone().unwrap_or_default();
    let skipped = Some(&leaf.skipped)
        .filter(|it| !it.is_empty())
        .and_then(|it| serde_json::to_string(it).ok());
    parameters.extend(skipped.map(|it| (SKIPPED_PARAMETER.to_owned(), it)));
    parameters
}

fn storage_of(shape: &Shape, keys: &[Column]) -> Storage {
    shape.storage(&keys.iter().map(|key| key.name.clone()).collect::<Vec<_>>())
}

impl SharedStorage {
    pub fn of(shape: &Shape, keys: &[Column]) -> Self {
        let Storage { layout, mut parameters, .. } = storage_of(shape, keys);
        let of_serde = layout
            .serde_info
            .iter()
            .flat_map(|serde| serde.parameters.iter().flat_map(Properties::keys));
        let own = parameters
            .keys()
            .filter(|key| !["classification", "compressionType"].contains(&key.as_str()))
            .cloned();
        let written: Vec<_> = own
            .chain(
                of_serde
                    .filter(|key| *key != "serialization.format")
                    .map(|key| format!("{SERDE_PREFIX}{key}")),
            )
            .collect();
        parameters.extend(
            (!written.is_empty()).then(|| (WRITTEN_PARAMETER.to_owned(), written.join(","))),
        );
        parameters.insert("typeOfData".into(), "file".into());
        Self { layout: layout.into(), parameters }
    }

    pub fn descriptor(&self, location: String, totals: Totals) -> StorageDescriptor {
        let counts = [
            Some(totals.files()),
            Some(totals.bytes()),
            totals.records(),
            totals.records().and_then(|records| totals.bytes().checked_div(records)),
        ];
        let mut parameters = self.parameters.clone();
        parameters.extend(
            COUNT_PARAMETERS
                .iter()
                .zip(counts)
                .filter_map(|(key, count)| Some((key.to_string(), count?.to_string()))),
        );
        StorageDescriptor {
            location: Some(location),
            additional_locations: None,
            parameters: Some(parameters),
            layout: Arc::clone(&self.layout),
        }
    }
}
