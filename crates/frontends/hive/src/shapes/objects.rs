//! Databases, tables, partitions and functions.

use std::ops::RangeInclusive;
use std::sync::Arc;

use lakebinder_model::{
    Column, Database, DatabaseDefinition, Error, Function, FunctionDefinition, FunctionResource,
    Layout, Name, PartitionDefinition, Result, StorageDescriptor, Table, TableDefinition, TableRef,
    Timestamp,
};

use super::storage::{NO_PROPERTIES, StorageView, or_empty};
use super::{CATALOG, number_of, seconds, time_of, word_of};
use crate::rules::{EventFilter, partition_location, table_type};
use crate::thrift::{Fields, Get, Record, STRUCT, record};

const OWNER_TYPES: &[&str] = &["USER", "ROLE", "GROUP"];
const RESOURCE_TYPES: &[&str] = &["JAR", "FILE", "ARCHIVE"];
const JAVA: i32 = 1;

pub(crate) struct ThriftTable {
    pub at: TableRef,
    pub definition: TableDefinition,
}

pub(crate) struct ThriftPartition {
    pub at: Option<TableRef>,
    pub definition: PartitionDefinition,
}

pub(crate) fn read_database(sent: &Fields<'_>) -> Result<DatabaseDefinition> {
    if !sent.or_default::<&str>(10)?.is_empty() || sent.has(12) {
        return Err(Error::unsupported("A database with a managed location or a data connector"));
    }
    database_of(sent)
}

pub(crate) fn database_of(sent: &Fields<'_>) -> Result<DatabaseDefinition> {
    Ok(DatabaseDefinition {
        description: sent.get(2)?,
        location_uri: sent.get::<String>(3)?.filter(|it| !it.is_empty()),
        parameters: sent.get(4)?,
        owner: sent.get(6)?,
        owner_type: word_of(OWNER_TYPES, sent.get(7)?),
        ..DatabaseDefinition::default()
    })
}

pub(crate) fn encode_database(
    Database { name, created_at, definition, .. }: &Database,
    location: &str,
) -> Record {
    record![
        1 => name.as_str(),
        2 => definition.description,
        3 => location,
        4 => or_empty(&definition.parameters),
        6 => definition.owner,
        7 => number_of(OWNER_TYPES, definition.owner_type.as_deref()),
        8 => CATALOG,
        9 => seconds(*created_at),
    ]
}

impl Get<'_> for ThriftTable {
    const KIND: u8 = STRUCT;

    fn get(input: &mut &[u8]) -> Result<Self> {
        let sent = <Fields as Get>::get(input)?;
        let definition = TableDefinition {
            owner: sent.get(3)?,
            last_access_time: time_of(sent.or_default(5)?),
            retention: sent.or_default(6)?,
            storage: sent.get(7)?,
            partition_keys: Some(sent.or_default(8)?),
            parameters: Some(sent.or_default(9)?),
            view_original_text: sent.get(10)?,
            view_expanded_text: sent.get(11)?,
            table_type: sent.get(12)?,
            owner_type: word_of(OWNER_TYPES, sent.get(18)?),
            ..TableDefinition::default()
        };
        Ok(Self { at: sent.in_catalog(17)?.table(2, 1)?, definition })
    }
}

/// Uses the names that the client asked for, which can be those of a resource link.
pub(crate) fn encode_table(at: &TableRef, table: &Table) -> Record {
    let (definition, no_storage) = (&table.definition, StorageDescriptor::default());
    let storage = definition.storage.as_ref().unwrap_or(&no_storage);
    let columns = Vec::from_iter(storage.columns().iter().filter(|it| it.is_current()).cloned());
    let (location, layout) =
        (storage.location.as_deref().filter(|it| !it.is_empty()), &*storage.layout);
    record![
        1 => at.name.as_str(),
        2 => at.database.name.as_str(),
        3 => definition.owner,
        4 => seconds(table.created_at),
        5 => definition.last_access_time.map_or(0, seconds),
        6 => definition.retention,
        7 => StorageView { columns: &columns, location, layout, parameters: or_empty(&storage.parameters) },
        8 => definition.keys(),
        9 => or_empty(&definition.parameters),
        10 => definition.view_original_text,
        11 => definition.view_expanded_text,
        12 => table_type(definition),
        15 => false,
        17 => CATALOG,
        18 => number_of(OWNER_TYPES, definition.owner_type.as_deref()).unwrap_or(1),
    ]
}

/// For a request whose fields with these ids are lists of constraints.
pub(crate) fn no_constraints<'r, 'a>(
    request: &'r Fields<'a>,
    ids: RangeInclusive<i16>,
) -> Result<&'r Fields<'a>> {
    for id in ids {
        if !request.or_default::<Vec<Fields<'_>>>(id)?.is_empty() {
            return Err(Error::unsupported("A table with constraints"));
        }
    }
    Ok(request)
}

impl Get<'_> for ThriftPartition {
    const KIND: u8 = STRUCT;

    fn get(input: &mut &[u8]) -> Result<Self> {
        let sent = <Fields as Get>::get(input)?;
        let definition = PartitionDefinition {
            values: sent.or_default(1)?,
            last_access_time: time_of(sent.or_default(5)?),
            last_analyzed_time: None,
            storage: sent.get(6)?,
            parameters: Some(sent.or_default(7)?),
        };
        let at =
            (sent.has(2) || sent.has(3)).then(|| sent.in_catalog(9)?.table(2, 3)).transpose()?;
        Ok(Self { at, definition })
    }
}

/// Hive 4 can send the columns once for all the partitions of a request.
pub(crate) fn with_shared_columns(
    request: &Fields<'_>,
    partitions: i16,
    columns: i16,
) -> Result<Vec<ThriftPartition>> {
    let mut all: Vec<ThriftPartition> = request.or_default(partitions)?;
    if let Some(shared) = request.get::<Vec<Column>>(columns)? {
        let mut last = None::<(Arc<Layout>, Arc<Layout>)>;
        let storages = all.iter_mut().filter_map(|it| it.definition.storage.as_mut());
        for storage in storages.filter(|it| it.columns().is_empty()) {
            let filled = || {
                Layout { columns: Some(shared.clone()), ..Layout::clone(&storage.layout) }.into()
            };
            let known = last.take().filter(|(bare, _)| *bare == storage.layout);
            let (_, layout) =
                last.insert(known.unwrap_or_else(|| (Arc::clone(&storage.layout), filled())));
            storage.layout = Arc::clone(layout);
        }
    }
    Ok(all)
}

pub(crate) fn added_partitions(request: &Fields<'_>) -> Result<Vec<ThriftPartition>> {
    let (at, mut all) = (request.table(1, 2)?, with_shared_columns(request, 3, 9)?);
    for partition in &mut all {
        let own = partition.at.get_or_insert_with(|| at.clone());
        if (&own.database.name, &own.name) != (&at.database.name, &at.name) {
            return Err(crate::exceptions::meta("Partition does not belong to target table."));
        }
    }
    Ok(all)
}

pub(crate) fn dropped_names<'a>(request: &Fields<'a>) -> Result<Vec<&'a str>> {
    let parts = request.need::<Fields<'_>>(3, "the partitions")?;
    parts
        .get(1)?
        .ok_or_else(|| Error::unsupported("Dropping partitions by a serialised Hive expression"))
}

/// Storage settings that a partition lacks are taken from its table.
pub(crate) fn encode_partition(
    at: &TableRef,
    table: &Table,
    partition: &PartitionDefinition,
    created_at: Timestamp,
) -> Record {
    let (own, no_layout) = (partition.storage.as_ref(), Layout::default());
    let readable =
        own.filter(|it| it.layout.input_format.is_some() || it.layout.serde_info.is_some());
    let layout =
        readable.or(table.definition.storage.as_ref()).map_or(&no_layout, |it| &*it.layout);
    let columns = own
        .map(StorageDescriptor::columns)
        .filter(|it| !it.is_empty())
        .unwrap_or(table.definition.columns());
    let location = partition_location(&table.definition, partition);
    let parameters = own.map_or(&NO_PROPERTIES, |it| or_empty(&it.parameters));
    record![
        1 => partition.values,
        2 => at.database.name.as_str(),
        3 => at.name.as_str(),
        4 => seconds(created_at),
        5 => partition.last_access_time.map_or(0, seconds),
        6 => StorageView { columns, location: location.as_deref(), layout, parameters },
        7 => or_empty(&partition.parameters),
        9 => CATALOG,
    ]
}

pub(crate) fn one(mut partitions: Vec<Record>) -> Result<Record> {
    partitions.pop().ok_or_else(|| Error::not_found("Partition not found."))
}

pub(crate) fn read_function(sent: &Fields<'_>) -> Result<FunctionDefinition> {
    let resource = |it: Fields<'_>| {
        Ok(FunctionResource {
            resource_type: word_of(RESOURCE_TYPES, it.get(1)?),
            uri: it.get(2)?,
            last_modified: None,
        })
    };
    Ok(FunctionDefinition {
        class_name: sent.get(3)?,
        owner_name: sent.get(4)?,
        owner_type: word_of(OWNER_TYPES, sent.get(5)?),
        resource_uris: Some(
            sent.or_default::<Vec<_>>(8)?.into_iter().map(resource).collect::<Result<_>>()?,
        ),
        ..FunctionDefinition::default()
    })
}

pub(crate) fn encode_function(
    database: &Name,
    Function { name, created_at, definition, .. }: &Function,
) -> Record {
    let resource = |it: &FunctionResource| record![1 => number_of(RESOURCE_TYPES, it.resource_type.as_deref()).unwrap_or(1), 2 => it.uri];
    record![
        1 => name.as_str(),
        2 => database.as_str(),
        3 => definition.class_name,
        4 => definition.owner_name,
        5 => number_of(OWNER_TYPES, definition.owner_type.as_deref()).unwrap_or(1),
        6 => seconds(*created_at),
        7 => JAVA,
        8 => Vec::from_iter(definition.resource_uris.iter().flatten().map(resource)),
        9 => CATALOG,
    ]
}

pub(crate) fn read_event_filter<'a>(request: &Fields<'a>) -> Result<EventFilter<'a>> {
    Ok(EventFilter {
        skipped_types: request.or_default(3)?,
        database: request.has(5).then(|| request.database(5)).transpose()?.map(|it| it.name),
        tables: request.or_default(6)?,
        types: request.or_default(7)?,
    })
}
