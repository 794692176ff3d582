//! Avro: a strict parse, the check of defaults, and the columns of a schema.

mod defaults;
mod resolve;

pub(crate) use lakebinder_avro::Schema;
use lakebinder_avro::{Body, Field, Logical, Primitive, Strictness, Type};
use lakebinder_model::{Column, Result};

pub(crate) use resolve::reads;

use crate::columns::{Member, Shape, columns_of, scalar};
use crate::document::Document;
use crate::search::Budget;

pub(crate) fn parse(text: &str) -> Result<Schema> {
    let document = &Document::parse(text)?;
    let (schema, defaults) = lakebinder_avro::parse(&document.root, Strictness::Specification)
        .map_err(|error| document.error(error.at, error.problem))?;
    let budget = Budget::default();
    for (record, field, default) in defaults {
        let Body::Record(record) = &schema.named[record].body else { continue };
        let Field { name, kind, .. } = &record.fields[field];
        let problem = match defaults::fits(&schema, kind, default, &budget) {
            Ok(true) => continue,
            Ok(false) => format!("is not of its type, {}", schema.describe(kind)),
            Err(_) => "is too complex to check".into(),
        };
        return Err(document.error(default, format!("the default of '{name}' {problem}")));
    }
    Ok(schema)
}

fn shape<'a>(schema: &'a Schema, kind: &'a Type) -> Shape<&'a Type> {
    match kind {
        Type::Primitive(primitive, logical) => hive_scalar(*primitive, logical.as_ref()),
        Type::Array(item) => Shape::Generic("array", vec![item]),
        Type::Map(value) => Shape::StringMap(value),
        Type::Union(all) => {
            let is_null = |it: &Type| matches!(it, Type::Primitive(Primitive::Null, _));
            match Vec::from_iter(all.iter().filter(|it| !is_null(it))) {
                none if none.is_empty() => scalar("string"),
                one if one.len() == 1 => shape(schema, one[0]),
                several => Shape::Generic("uniontype", several),
            }
        }
        Type::Named(index) => match &schema.named[*index].body {
            Body::Enum { .. } => scalar("string"),
            Body::Fixed(_, logical) => hive_scalar(Primitive::Bytes, logical.as_ref()),
            Body::Record(record) => {
                let member = |it: &'a Field| Member {
                    name: it.name.clone(),
                    comment: it.doc.clone(),
                    kind: &it.kind,
                };
                Shape::Struct(record.fields.iter().map(member).collect())
            }
        },
    }
}

pub(crate) fn columns(schema: &Schema) -> Result<Vec<Column>> {
    columns_of(&&schema.root, |kind| shape(schema, kind))
}

fn hive_scalar<T>(primitive: Primitive, logical: Option<&Logical>) -> Shape<T> {
    scalar(match (primitive, logical) {
        (_, Some(Logical::Decimal { precision: precision @ ..=38, scale })) => {
            return Shape::Scalar(format!("decimal({precision},{scale})"));
        }
        (_, Some(Logical::Other(name))) if name == "date" => "date",
        (_, Some(Logical::Other(name))) if name.contains("timestamp") => "timestamp",
        (Primitive::Boolean, _) => "boolean",
        (Primitive::Int, _) => "int",
        (Primitive::Long, _) => "bigint",
        (Primitive::Float, _) => "float",
        (Primitive::Double, _) => "double",
        (Primitive::Bytes, _) => "binary",
        (Primitive::Null | Primitive::String, _) => "string",
    })
}
