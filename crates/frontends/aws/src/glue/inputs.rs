//! Definitions as the JSON that Glue's create calls take, for a client that has them from elsewhere.

use lakebinder_model::{
    ColumnStatistics, DatabaseDefinition, FunctionDefinition, PartitionDefinition,
    StorageDescriptor, TableDefinition,
};
use serde_json::{Value, json};

use super::convert::Convert;
use super::wire;
use crate::wire::Seconds;

pub fn database(name: &str, it: DatabaseDefinition) -> Value {
    json!({"Name": name, "Description": it.description, "LocationUri": it.location_uri, "Parameters": it.parameters})
}

pub fn table(name: &str, it: TableDefinition) -> Value {
    json!({
        "Name": name,
        "Owner": it.owner,
        "LastAccessTime": it.last_access_time.map(Seconds),
        "Retention": it.retention,
        "StorageDescriptor": storage(it.storage),
        "PartitionKeys": Convert::<Option<Vec<wire::Column>>>::convert(it.partition_keys),
        "ViewOriginalText": it.view_original_text,
        "ViewExpandedText": it.view_expanded_text,
        "TableType": it.table_type,
        "Parameters": it.parameters,
    })
}

pub fn partition(it: PartitionDefinition) -> Value {
    json!({"Values": it.values, "LastAccessTime": it.last_access_time.map(Seconds), "StorageDescriptor": storage(it.storage), "Parameters": it.parameters})
}

pub fn function(name: &str, it: FunctionDefinition) -> Value {
    let resources: Option<Vec<wire::ResourceUri>> = it.resource_uris.convert();
    json!({"FunctionName": name, "ClassName": it.class_name, "OwnerName": it.owner_name, "OwnerType": it.owner_type, "ResourceUris": resources})
}

pub fn statistics(it: ColumnStatistics) -> Value {
    json!(Convert::<wire::ColumnStatistics>::convert(it))
}

fn storage(it: Option<StorageDescriptor>) -> Option<wire::StorageDescriptor> {
    it.convert()
}
