//! ORC's types as Hive's.

use std::sync::Arc;

use crate::binary::columns::{Columns, check_depth, decimal};
use crate::binary::{Container, Parsed};
use crate::{Field, HiveType, Shape};

pub(super) const STRUCT: u64 = 12;

#[derive(Clone, prost::Message)]
pub(super) struct Type {
    #[prost(uint64, tag = "1")]
    pub kind: u64,
    #[prost(uint32, repeated, tag = "2")]
    pub subtypes: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub field_names: Vec<String>,
    #[prost(uint32, tag = "4")]
    pub maximum_length: u32,
    #[prost(uint32, tag = "5")]
    pub precision: u32,
    #[prost(uint32, tag = "6")]
    pub scale: u32,
}

pub(super) fn shape(types: &[Type]) -> Parsed<Arc<Shape>> {
    let root = types.first().filter(|root| root.kind == STRUCT);
    let root = root.ok_or("its rows are not structs, so it has no columns")?;
    if root.field_names.len() != root.subtypes.len() {
        return Err(malformed());
    }
    let mut walk = Walk { types, last: 0, columns: Columns::default() };
    for (name, &id) in root.field_names.iter().zip(&root.subtypes) {
        let kind = walk.hive_type(id, 0)?;
        walk.columns.push(name, kind)?;
    }
    walk.columns.into_shape(Container::Orc)
}

struct Walk<'a> {
    types: &'a [Type],
    /// The last type id visited. Types are numbered in pre-order, so none can be visited twice.
    last: u32,
    columns: Columns,
}

impl Walk<'_> {
    fn hive_type(&mut self, id: u32, depth: usize) -> Parsed<HiveType> {
        check_depth(depth)?;
        let found = self.types.get(id as usize).filter(|_| id > self.last).ok_or_else(malformed)?;
        self.last = id;
        let inner = found.subtypes.iter().map(|&id| self.hive_type(id, depth + 1));
        let inner = inner.collect::<Parsed<Vec<_>>>()?;
        Ok(match (found.kind, &inner[..]) {
            (0, []) => HiveType::Boolean,
            (1, []) => HiveType::TinyInt,
            (2, []) => HiveType::SmallInt,
            (3, []) => HiveType::Int,
            (4, []) => HiveType::BigInt,
            (5, []) => HiveType::Float,
            (6, []) => HiveType::Double,
            (7, []) => HiveType::String,
            (8, []) => HiveType::Binary,
            (9, []) => HiveType::Timestamp,
            (10, [item]) => HiveType::Array(item.clone().into()),
            (11, [key, value]) => HiveType::Map(key.clone().into(), value.clone().into()),
            (STRUCT, _) if inner.len() == found.field_names.len() => {
                let fields = found.field_names.iter().cloned().zip(inner);
                HiveType::Struct(fields.map(|(name, kind)| Field { name, kind }).collect())
            }
            (13, [_, ..]) => self.columns.union(inner),
            // Hive 0.11 wrote no precision. This is what ORC's C++ reader, and so pyarrow, assumes.
            (14, []) if found.precision == 0 => {
                self.columns.stand_in(HiveType::Decimal(38, 6), "decimals without a scale")
            }
            (14, []) => {
                decimal(found.precision.into(), found.scale.into()).ok_or_else(malformed)?
            }
            (15, []) => HiveType::Date,
            (16, []) if (1..=65_535).contains(&found.maximum_length) => {
                HiveType::Varchar(found.maximum_length)
            }
            (17, []) if (1..=255).contains(&found.maximum_length) => {
                HiveType::Char(found.maximum_length)
            }
            (16 | 17, []) => HiveType::String,
            (18, []) => self.columns.stand_in(HiveType::Timestamp, "timestamps with a time zone"),
            (19 | 20, []) => self.columns.stand_in(HiveType::Binary, "geometries"),
            _ => return Err(malformed()),
        })
    }
}

fn malformed() -> String {
    "its schema is malformed".into()
}
