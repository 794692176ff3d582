//! Avro. The `apache-avro` crate panics on some bad names, refuses some valid defaults and gives
//! no positions, so the JSON is read here.

mod defaults;
mod parse;
mod resolve;

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_model::{Column, Result, excerpt};

pub(crate) use parse::parse;
pub(crate) use resolve::reads;

use crate::columns::{Member, Shape, columns_of, scalar};

pub(crate) struct Schema {
    root: Type,
    named: Vec<Named>,
}

enum Type {
    Primitive(Primitive, Option<Logical>),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    /// A place in [`Schema::named`].
    Named(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Primitive {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
}

const PRIMITIVES: [(&str, Primitive); 8] = [
    ("null", Primitive::Null),
    ("boolean", Primitive::Boolean),
    ("int", Primitive::Int),
    ("long", Primitive::Long),
    ("float", Primitive::Float),
    ("double", Primitive::Double),
    ("bytes", Primitive::Bytes),
    ("string", Primitive::String),
];

#[derive(Clone, Copy, PartialEq)]
enum Logical {
    Decimal { precision: u64, scale: u64 },
    Other(&'static str),
}

struct Named {
    name: String,
    aliases: Vec<String>,
    body: Body,
}

enum Body {
    Record(Record),
    Enum { symbols: BTreeSet<String>, has_default: bool },
    Fixed(u64, Option<Logical>),
}

#[derive(Default)]
struct Record {
    fields: Vec<Field>,
    places: BTreeMap<String, usize>,
}

struct Field {
    name: String,
    aliases: Vec<String>,
    doc: Option<String>,
    kind: Type,
    has_default: bool,
}

impl Schema {
    /// What tells a type from the others in a union.
    fn name_of(&self, kind: &Type) -> &str {
        match kind {
            Type::Primitive(primitive, _) => {
                PRIMITIVES.iter().find(|it| it.1 == *primitive).map_or("", |it| it.0)
            }
            Type::Array(_) => "array",
            Type::Map(_) => "map",
            Type::Union(_) => "union",
            Type::Named(place) => &self.named[*place].name,
        }
    }

    fn describe(&self, kind: &Type) -> String {
        excerpt(&match kind {
            Type::Union(all) => {
                format!("[{}]", Vec::from_iter(all.iter().map(|it| self.name_of(it))).join(", "))
            }
            Type::Named(place) => {
                let word = match self.named[*place].body {
                    Body::Record(_) => "record",
                    Body::Enum { .. } => "enum",
                    Body::Fixed(..) => "fixed",
                };
                format!("{word} {}", self.name_of(kind))
            }
            _ => self.name_of(kind).into(),
        })
    }

    fn shape<'a>(&'a self, kind: &'a Type) -> Shape<&'a Type> {
        match kind {
            Type::Primitive(primitive, logical) => hive_scalar(*primitive, *logical),
            Type::Array(item) => Shape::Generic("array", vec![item]),
            Type::Map(value) => Shape::StringMap(value),
            Type::Union(all) => {
                let is_null = |it: &Type| matches!(it, Type::Primitive(Primitive::Null, _));
                match Vec::from_iter(all.iter().filter(|it| !is_null(it))) {
                    none if none.is_empty() => scalar("string"),
                    one if one.len() == 1 => self.shape(one[0]),
                    several => Shape::Generic("uniontype", several),
                }
            }
            Type::Named(place) => match &self.named[*place].body {
                Body::Enum { .. } => scalar("string"),
                Body::Fixed(_, logical) => hive_scalar(Primitive::Bytes, *logical),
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
}

pub(crate) fn columns(schema: &Schema) -> Result<Vec<Column>> {
    columns_of(&&schema.root, |kind| schema.shape(kind))
}

fn hive_scalar<T>(primitive: Primitive, logical: Option<Logical>) -> Shape<T> {
    scalar(match (primitive, logical) {
        (_, Some(Logical::Decimal { precision: precision @ ..=38, scale })) => {
            return Shape::Scalar(format!("decimal({precision},{scale})"));
        }
        (_, Some(Logical::Other("date"))) => "date",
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

fn short(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
