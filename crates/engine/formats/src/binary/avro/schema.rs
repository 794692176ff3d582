//! An Avro schema with every named type written out where it is used.

use std::collections::BTreeSet;

pub(super) use lakebinder_avro::{CONFLICT, Logical};
use serde_json::Value;

use crate::binary::columns::{Columns, decimal};
use crate::{Field, HiveType};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Schema {
    Null,
    Primitive(&'static str, Option<Logical>),
    Fixed(Name, u64, Option<Logical>),
    /// The name, the symbols, and the default for unknown symbols.
    Enum(Name, Vec<String>, Option<String>),
    Array(Box<Schema>),
    Map(Box<Schema>),
    Union(Vec<Schema>),
    Record(Name, Vec<Member>),
    /// The full name of a record that this is inside of.
    Recursive(String),
    /// Files have types here that no one type reads.
    Conflict,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Name {
    pub full: String,
    pub aliases: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub name: Name,
    pub schema: Schema,
    pub default: Option<Value>,
}

impl Name {
    pub fn new(full: &str) -> Self {
        Self { full: full.to_owned(), aliases: BTreeSet::new() }
    }
}

impl Member {
    /// A field that some files may lack.
    pub fn optional(name: Name, schema: &Schema) -> Self {
        Self { name, schema: schema.or_null(), default: Some(Value::Null) }
    }
}

impl Schema {
    pub fn is_nullable(&self) -> bool {
        matches!(self, Self::Null) || matches!(self, Self::Union(all) if all.contains(&Self::Null))
    }

    /// What a value that is not null can be.
    pub fn branches(&self) -> Vec<&Self> {
        match self {
            Self::Null => Vec::new(),
            Self::Union(all) => all.iter().filter(|branch| **branch != Self::Null).collect(),
            only => vec![only],
        }
    }

    /// Null comes first, as Avro requires for a default of null.
    pub fn or_null(&self) -> Self {
        Self::Union([&Self::Null].into_iter().chain(self.branches()).cloned().collect())
    }

    pub fn hive_type(&self, notes: &mut Columns) -> HiveType {
        match self {
            Self::Null => HiveType::Unknown,
            Self::Primitive(name, logical) => scalar(name, logical.as_ref(), notes),
            Self::Fixed(_, _, logical) => scalar("bytes", logical.as_ref(), notes),
            Self::Enum(..) | Self::Conflict => HiveType::String,
            Self::Recursive(_) => notes.stand_in(HiveType::String, "a record inside itself"),
            Self::Array(item) => HiveType::Array(item.hive_type(notes).into()),
            Self::Map(value) => {
                HiveType::Map(HiveType::String.into(), value.hive_type(notes).into())
            }
            Self::Union(_) => match &self.branches()[..] {
                [] => HiveType::Unknown,
                [only] => only.hive_type(notes),
                several => {
                    let kinds = several.iter().map(|branch| branch.hive_type(notes)).collect();
                    notes.union(kinds)
                }
            },
            Self::Record(_, members) => {
                let field = |member: &Member| Field {
                    name: member.name.full.clone(),
                    kind: member.schema.hive_type(notes),
                };
                HiveType::Struct(members.iter().map(field).collect())
            }
        }
    }
}

fn scalar(primitive: &str, logical: Option<&Logical>, notes: &mut Columns) -> HiveType {
    let stored = match primitive {
        "boolean" => HiveType::Boolean,
        "int" => HiveType::Int,
        "long" => HiveType::BigInt,
        "float" => HiveType::Float,
        "double" => HiveType::Double,
        "bytes" => HiveType::Binary,
        _ => HiveType::String,
    };
    match (primitive, logical) {
        ("bytes", Some(&Logical::Decimal { precision, scale })) => decimal(precision, scale)
            .unwrap_or_else(|| notes.stand_in(stored, "decimals beyond Hive's 38 digits")),
        (_, Some(Logical::Other(logical))) => match (primitive, logical.as_str()) {
            ("int", "date") => HiveType::Date,
            ("long", "timestamp-millis" | "timestamp-micros") => HiveType::Timestamp,
            ("long", "local-timestamp-millis" | "local-timestamp-micros") => {
                notes.stand_in(HiveType::Timestamp, "local timestamps")
            }
            ("long", "timestamp-nanos" | "local-timestamp-nanos") => {
                notes.stand_in(HiveType::Timestamp, "nanoseconds")
            }
            ("int", "time-millis") | ("long", "time-micros") => {
                notes.stand_in(stored, "times of day")
            }
            _ => stored,
        },
        _ => stored,
    }
}
