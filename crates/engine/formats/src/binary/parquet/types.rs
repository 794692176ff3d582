//! Parquet's types as Hive's.

use std::sync::Arc;

use super::schema::{Annotation, Node, Physical};
use crate::binary::columns::{Columns, decimal};
use crate::binary::{Container, Parsed};
use crate::{Field, HiveType, Shape};

pub(super) fn shape(root: &Node) -> Parsed<Arc<Shape>> {
    let mut columns = Columns::default();
    for column in &root.children {
        let kind = field_type(column, &mut columns)?;
        columns.push(column.name, kind)?;
    }
    columns.into_shape(Container::Parquet)
}

fn field_type(node: &Node, columns: &mut Columns) -> Parsed<HiveType> {
    let kind = value_type(node, columns)?;
    Ok(if node.is_repeated { HiveType::Array(kind.into()) } else { kind })
}

/// The type of a single value, even if the node is repeated.
fn value_type(node: &Node, columns: &mut Columns) -> Parsed<HiveType> {
    if let Some(physical) = node.physical {
        return Ok(primitive(physical, node.annotation, columns));
    }
    let malformed = || format!("the list or map {:?} is malformed", node.name);
    match (node.annotation, &node.children[..]) {
        (Some(Annotation::List), [repeated]) if repeated.is_repeated => {
            // The specification's rules for telling a wrapper from an element of an older writer.
            let is_element =
                repeated.name == "array" || repeated.name.strip_suffix("_tuple") == Some(node.name);
            let item = match &repeated.children[..] {
                [element] if !is_element && !element.is_repeated => value_type(element, columns)?,
                _ => value_type(repeated, columns)?,
            };
            Ok(HiveType::Array(item.into()))
        }
        (Some(Annotation::Map), [entry]) if entry.is_repeated => match &entry.children[..] {
            [key, value] => Ok(HiveType::Map(
                field_type(key, columns)?.into(),
                field_type(value, columns)?.into(),
            )),
            [key] => {
                let keys = HiveType::Array(field_type(key, columns)?.into());
                Ok(columns.stand_in(keys, "maps without values"))
            }
            _ => Err(malformed()),
        },
        (Some(Annotation::List | Annotation::Map), _) => Err(malformed()),
        (annotation, children) => {
            let field = |child: &Node| {
                Ok(Field { name: child.name.to_owned(), kind: field_type(child, columns)? })
            };
            let kind = HiveType::Struct(children.iter().map(field).collect::<Parsed<_>>()?);
            Ok(match annotation {
                Some(Annotation::Unsupported(what)) => columns.stand_in(kind, what),
                _ => kind,
            })
        }
    }
}

fn primitive(physical: Physical, annotation: Option<Annotation>, notes: &mut Columns) -> HiveType {
    let stored = match physical {
        Physical::Boolean => HiveType::Boolean,
        Physical::Int32 => HiveType::Int,
        Physical::Int64 => HiveType::BigInt,
        Physical::Int96 => HiveType::Timestamp,
        Physical::Float => HiveType::Float,
        Physical::Double => HiveType::Double,
        Physical::Bytes => HiveType::Binary,
    };
    match annotation {
        Some(Annotation::Text) => HiveType::String,
        Some(Annotation::Date) => HiveType::Date,
        Some(Annotation::Timestamp { is_nanos: false }) => HiveType::Timestamp,
        Some(Annotation::Timestamp { .. }) => notes.stand_in(HiveType::Timestamp, "nanoseconds"),
        Some(Annotation::Decimal { precision, scale }) => decimal(precision, scale)
            .unwrap_or_else(|| notes.stand_in(stored, "decimals beyond Hive's 38 digits")),
        Some(Annotation::Integer { bits, is_signed }) => match (bits, is_signed) {
            (8, true) => HiveType::TinyInt,
            (8, false) | (16, true) => HiveType::SmallInt,
            (32, false) => HiveType::BigInt,
            (64, false) => notes.stand_in(HiveType::Decimal(20, 0), "unsigned 64-bit integers"),
            _ => stored,
        },
        Some(Annotation::Null) => notes.stand_in(HiveType::Unknown, "only untyped nulls"),
        Some(Annotation::Unsupported(what)) => notes.stand_in(stored, what),
        Some(Annotation::List | Annotation::Map) | None => stored,
    }
}
