//! Keeps a table's name mapping in step with a schema that the server sets, as Iceberg's libraries do.

use iceberg::TableUpdate;
use iceberg::spec::{MappedField, NameMapping, NestedFieldRef, Schema, TableMetadata, Type};

pub const NAME_MAPPING: &str = "schema.name-mapping.default";

/// The updates that make `schema` the current one.
pub fn updates_to_schema(table: &TableMetadata, schema: Schema) -> Vec<TableUpdate> {
    let old = table.properties().get(NAME_MAPPING).and_then(|it| it.parse::<NameMapping>().ok());
    let new = old.map(|old| merged(Vec::from_iter(old.fields()), schema.as_struct().fields()));
    let text = new.and_then(|fields| serde_json::to_string(&NameMapping::new(fields)).ok());
    let mapping = text
        .map(|text| TableUpdate::SetProperties { updates: [(NAME_MAPPING.into(), text)].into() });
    let last_added = -1;
    let updates = [
        TableUpdate::AddSchema { schema },
        TableUpdate::SetCurrentSchema { schema_id: last_added },
    ];
    updates.into_iter().chain(mapping).collect()
}

/// A field keeps its earlier names, unless another has taken one.
fn merged(old: Vec<&MappedField>, fields: &[NestedFieldRef]) -> Vec<MappedField> {
    let mapped = |field: &NestedFieldRef| {
        let was = old.iter().find(|it| it.field_id() == Some(field.id));
        let earlier = was
            .into_iter()
            .flat_map(|it| it.names())
            .filter(|name| fields.iter().all(|it| it.name != **name));
        let inner = match &*field.field_type {
            Type::Struct(members) => members.fields().to_vec(),
            Type::List(list) => vec![list.element_field.clone()],
            Type::Map(map) => vec![map.key_field.clone(), map.value_field.clone()],
            Type::Primitive(_) | Type::Variant(_) => Vec::new(),
        };
        let inner =
            merged(was.into_iter().flat_map(|it| it.fields()).map(AsRef::as_ref).collect(), &inner);
        MappedField::new(Some(field.id), earlier.chain([&field.name]).cloned().collect(), inner)
    };
    fields.iter().map(mapped).collect()
}
