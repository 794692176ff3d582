//! Every part of a definition that can send a reader or writer to files.

use std::collections::BTreeSet;

use lakebinder_model::{
    Location, METADATA_LOCATION, PREVIOUS_METADATA_LOCATION, Partition, PartitionDefinition,
    Properties, StorageDescriptor, Table, TableDefinition, join_location, partition_path,
};

/// Parameters that name a folder. Spark reads a SerDe's `path` before the location.
const FOLDER_PARAMETERS: [&str; 5] = [
    "path",
    "write.data.path",
    "write.metadata.path",
    "write.folder-storage.path",
    "write.object-storage.path",
];
/// Parameters that name a file. Iceberg names a new one with each commit, so its folder is taken.
const FILE_PARAMETERS: [&str; 2] = [METADATA_LOCATION, PREVIOUS_METADATA_LOCATION];
const TEMPLATE_PARAMETER: &str = "storage.location.template";

/// The outermost locations that a table points at.
pub(crate) fn table_locations(table: &TableDefinition) -> BTreeSet<Location> {
    if table.target_table.is_some() {
        return BTreeSet::new();
    }
    outermost(in_table(table).into_iter().flat_map(Location::readings).collect())
}

/// The partition's locations that are outside all of its table's locations.
pub(crate) fn partition_locations(
    partition: &PartitionDefinition,
    of_table: &BTreeSet<Location>,
) -> BTreeSet<Location> {
    let texts = in_definition(&partition.storage, &partition.parameters);
    let mut locations = outermost(texts.into_iter().flat_map(Location::readings).collect());
    locations.retain(|location| !of_table.iter().any(|own| own.contains(location)));
    locations
}

/// The outermost locations as they are written, without the other ways in which a reader could interpret them.
pub fn named_locations(table: &TableDefinition) -> BTreeSet<Location> {
    outermost(in_table(table).into_iter().filter_map(|text| Location::parse(text).ok()).collect())
}

/// A partition without a location lies in its table's, under its keys.
pub(crate) fn named_partition_locations(
    table: &Table,
    partition: &Partition,
) -> BTreeSet<Location> {
    let PartitionDefinition { storage, values, .. } = &partition.definition;
    let own = storage.as_ref().and_then(|it| it.location.clone()).filter(|it| !it.is_empty());
    let path = partition_path(table.definition.keys(), values);
    let text = own.or_else(|| Some(join_location(table.definition.location()?, &path)));
    text.and_then(|text| Location::parse(&text).ok()).into_iter().collect()
}

fn in_table(table: &TableDefinition) -> Vec<&str> {
    let mut texts = in_definition(&table.storage, &table.parameters);
    // Trino stores an Iceberg table with nothing but its pointer.
    let implied = table.iceberg_file().and_then(|file| folder_of(file).strip_suffix("/metadata/"));
    texts.extend(implied.filter(|_| table.location().is_none_or(str::is_empty)));
    texts
}

fn in_definition<'a>(
    storage: &'a Option<StorageDescriptor>,
    parameters: &'a Option<Properties>,
) -> Vec<&'a str> {
    let mut texts = Vec::from_iter(in_parameters(parameters));
    if let Some(StorageDescriptor { location, additional_locations, parameters, layout }) = storage
    {
        let skewed =
            layout.skewed_info.iter().flat_map(|skew| &skew.skewed_column_value_location_maps);
        let named = location.iter().chain(additional_locations.iter().flatten());
        texts.extend(named.chain(skewed.flat_map(Properties::values)).map(String::as_str));
        texts.extend(in_parameters(parameters));
        texts.extend(layout.serde_info.iter().flat_map(|serde| in_parameters(&serde.parameters)));
    }
    texts
}

fn in_parameters(parameters: &Option<Properties>) -> impl Iterator<Item = &str> {
    parameters.iter().flatten().filter_map(|(key, value)| {
        let is_one_of = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(key));
        if is_one_of(&FOLDER_PARAMETERS) {
            Some(value.as_str())
        } else if is_one_of(&FILE_PARAMETERS) {
            Some(folder_of(value))
        } else {
            // The values that fill a template are checked when it is used.
            is_one_of(&[TEMPLATE_PARAMETER]).then(|| {
                value.split_once("${").map_or(value.as_str(), |(fixed, _)| folder_of(fixed))
            })
        }
    })
}

pub(super) fn folder_of(text: &str) -> &str {
    &text[..text.rfind('/').map_or(0, |slash| slash + 1)]
}

fn outermost(all: BTreeSet<Location>) -> BTreeSet<Location> {
    let mut kept = BTreeSet::new();
    // In sorted order, a location comes directly before all the locations inside it.
    for location in all {
        if !kept.last().is_some_and(|outer: &Location| outer.contains(&location)) {
            kept.insert(location);
        }
    }
    kept
}
