//! A definition as a table's columns, and as JSON for a diff.

use lakebinder_model::{Column, Error, Result};
use protox::prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Value, json};

use super::{Schema, type_name};
use crate::columns::{Member, Shape, columns_of, scalar};

enum Part {
    Field(FieldDescriptor),
    Value(Kind),
}

pub(crate) fn columns(schema: &Schema) -> Result<Vec<Column>> {
    let record =
        schema.records.first().ok_or_else(|| Error::invalid("The schema has no message."))?;
    columns_of(&Part::Value(Kind::Message(record.clone())), shape)
}

fn shape(part: &Part) -> Shape<Part> {
    match part {
        Part::Field(field) => match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                Shape::Generic("map", entry.fields().map(Part::Field).collect())
            }
            kind if field.is_list() => Shape::Generic("array", vec![Part::Value(kind)]),
            kind => shape(&Part::Value(kind)),
        },
        Part::Value(kind) => scalar(match kind {
            Kind::Message(message) => return message_shape(message),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => "int",
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 | Kind::Uint32 | Kind::Fixed32 => "bigint",
            Kind::Uint64 | Kind::Fixed64 => "decimal(20,0)",
            Kind::Float => "float",
            Kind::Double => "double",
            Kind::Bool => "boolean",
            Kind::Bytes => "binary",
            Kind::String | Kind::Enum(_) => "string",
        }),
    }
}

fn message_shape(message: &MessageDescriptor) -> Shape<Part> {
    match (message.parent_file().name(), message.get_field(1)) {
        ("google/protobuf/timestamp.proto", _) => scalar("timestamp"),
        ("google/type/date.proto", _) => scalar("date"),
        ("google/protobuf/wrappers.proto", Some(value)) => shape(&Part::Field(value)),
        ("google/protobuf/struct.proto" | "google/protobuf/empty.proto", _) => scalar("string"),
        _ => {
            let declared = message.descriptor_proto().field.iter();
            let fields = declared.filter_map(|it| message.get_field_by_name(it.name()));
            let member = |field: FieldDescriptor| Member {
                name: field.name().into(),
                comment: None,
                kind: Part::Field(field),
            };
            Shape::Struct(fields.map(member).collect())
        }
    }
}

pub(crate) fn outline(schema: &Schema) -> Value {
    let field = |it: FieldDescriptor| {
        let label = format!("{:?}", it.cardinality()).to_lowercase();
        let oneof = it.containing_oneof().map(|it| it.name().to_owned());
        let default = &it.field_descriptor_proto().default_value;
        let facts = json!({"name": it.name(), "type": type_name(&it.kind()), "label": label, "oneof": oneof, "default": default});
        (it.number().to_string(), facts)
    };
    let messages = schema.messages.iter().map(|it| {
        let ranges = it.reserved_ranges().map(|it| json!([it.start, it.end - 1]));
        let reserved = Value::from_iter(ranges.chain(it.reserved_names().map(Value::from)));
        (
            it.full_name(),
            json!({"fields": Value::from_iter(it.fields().map(field)), "reserved": reserved}),
        )
    });
    let enums = schema.file.parent_pool().all_enums().filter(|it| it.parent_file() == schema.file);
    let enums = enums.map(|it| {
        let values = Value::from_iter(it.values().map(|it| (it.name().to_owned(), it.number())));
        (it.full_name().to_owned(), values)
    });
    let methods = schema.file.services().flat_map(|it| Vec::from_iter(it.methods())).map(|it| {
        let streams = [it.is_client_streaming(), it.is_server_streaming()];
        let facts = json!({"request": it.input().full_name(), "response": it.output().full_name(), "streams": streams});
        (it.full_name().to_owned(), facts)
    });
    json!({
        "syntax": format!("{:?}", schema.file.syntax()).to_lowercase(),
        "messages": Value::from_iter(messages),
        "enums": Value::from_iter(enums),
        "rpcs": Value::from_iter(methods),
    })
}
