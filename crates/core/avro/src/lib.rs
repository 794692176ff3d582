//! Avro schemas. The `apache-avro` crate panics on some bad names, refuses some valid defaults and gives
//! no positions, so their JSON is read here.

mod parse;

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_model::excerpt;
use serde_json::Value;

pub use parse::{SchemaError, Strictness, parse};

/// The placeholder type for a field whose types conflict between files. It appears only in a crawler's saved state,
/// never in the catalog. A lenient parse returns it as a null with this logical type.
pub const CONFLICT: &str = "lakebinder.conflict";

pub struct Schema {
    pub root: Type,
    pub named: Vec<Named>,
}

pub enum Type {
    Primitive(Primitive, Option<Logical>),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    /// An index into [`Schema::named`].
    Named(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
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

#[derive(Clone, Debug, PartialEq)]
pub enum Logical {
    Decimal { precision: i64, scale: i64 },
    Other(String),
}

pub struct Named {
    /// With its namespace.
    pub name: String,
    pub aliases: Vec<String>,
    pub body: Body,
}

pub enum Body {
    Record(Record),
    Enum { symbols: Vec<String>, symbol_set: BTreeSet<String>, default: Option<String> },
    Fixed(u64, Option<Logical>),
}

#[derive(Default)]
pub struct Record {
    pub fields: Vec<Field>,
    pub positions: BTreeMap<String, usize>,
}

pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub doc: Option<String>,
    pub kind: Type,
    pub default: Option<Value>,
}

impl Primitive {
    pub fn name(self) -> &'static str {
        PRIMITIVES.iter().find(|it| it.1 == self).map_or("", |it| it.0)
    }
}

impl Schema {
    /// The name that distinguishes a type from the other branches of a union.
    pub fn name_of(&self, kind: &Type) -> &str {
        match kind {
            Type::Primitive(primitive, _) => primitive.name(),
            Type::Array(_) => "array",
            Type::Map(_) => "map",
            Type::Union(_) => "union",
            Type::Named(index) => &self.named[*index].name,
        }
    }

    pub fn describe(&self, kind: &Type) -> String {
        excerpt(&match kind {
            Type::Union(all) => {
                format!("[{}]", Vec::from_iter(all.iter().map(|it| self.name_of(it))).join(", "))
            }
            Type::Named(index) => {
                let word = match self.named[*index].body {
                    Body::Record(_) => "record",
                    Body::Enum { .. } => "enum",
                    Body::Fixed(..) => "fixed",
                };
                format!("{word} {}", self.name_of(kind))
            }
            _ => self.name_of(kind).into(),
        })
    }
}

/// A full name without its namespace.
pub fn short(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

pub fn namespace(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(space, _)| space)
}
