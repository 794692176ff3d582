//! A Parquet footer's schema and row count.

pub(crate) mod schema;
pub(crate) mod thrift;
mod types;

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::window::Window;
use super::{Parsed, refusal};
use crate::{Inspection, Shape, Unreadable};
use thrift::{I64, LIST, STRUCT, Thrift};

const MAX_FOOTER_BYTES: u64 = 64 << 20;
const SCHEMA_CACHE_BYTES: u64 = 4 << 20;
const ENCRYPTED: &str = "it is encrypted";
/// A column order and the end of the footer, after which a signature would have come.
const UNSIGNED_ENDING: &[u8] = &[0x1c, 0, 0, 0];

pub(super) struct Reader {
    shapes: Cache<Vec<u8>, Arc<Shape>, SchemaLength>,
}

#[derive(Clone)]
struct SchemaLength;

impl Weighter<Vec<u8>, Arc<Shape>> for SchemaLength {
    fn weight(&self, schema: &Vec<u8>, _: &Arc<Shape>) -> u64 {
        schema.len().max(256) as u64
    }
}

impl Default for Reader {
    fn default() -> Self {
        // A low item estimate gives few shards, each with room for a very wide schema.
        Self { shapes: Cache::with_weighter(64, SCHEMA_CACHE_BYTES, SchemaLength) }
    }
}

impl Reader {
    pub fn inspect(&self, window: &mut Window) -> Result<Inspection, Unreadable> {
        self.read(footer(window)?).map_err(|cause| refusal("Parquet", cause))
    }

    fn read(&self, footer: &[u8]) -> Parsed<Inspection> {
        let (schema, rows) = schema_and_rows(footer)?;
        let shape =
            self.shapes.get_or_insert_with(schema, || types::shape(&schema::parse(schema)?))?;
        Ok(Inspection { shape, records: Some(rows), warnings: Vec::new() })
    }
}

pub(super) fn has_trailer(tail: &[u8]) -> bool {
    // In text that ends with these letters, the top byte of the length is at least a tab.
    matches!(tail, [.., 0..b'\t', b'P', b'A', b'R', b'1' | b'E'])
}

pub(crate) fn footer<'a>(window: &'a mut Window) -> Result<&'a [u8], Unreadable> {
    let length = match *window.tail()? {
        [.., a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
        [.., b'P', b'A', b'R', b'E'] => return Err(refusal("Parquet", ENCRYPTED)),
        _ => return Err(refusal("Parquet", "it is cut short, without a footer")),
    };
    if length + 12 > window.size {
        return Err(refusal("Parquet", "its footer is longer than the file"));
    } else if length > MAX_FOOTER_BYTES {
        let cause = format!("its footer is larger than {} MiB", MAX_FOOTER_BYTES >> 20);
        return Err(refusal("Parquet", cause));
    }
    let end = window.size - 8;
    Ok(window.get(end - length..end)?)
}

/// Returns the footer after checking its declared sizes, because the `parquet` crate allocates whatever they claim.
pub fn check_footer(source: &dyn crate::Source) -> Result<Vec<u8>, Unreadable> {
    let mut window = Window::new(source);
    let footer = footer(&mut window)?;
    let checked = schema_and_rows(footer).and_then(|(schema, _)| schema::parse(schema).map(drop));
    let checked = checked.and_then(|()| Thrift(footer).skip(STRUCT));
    checked.map(|()| footer.to_vec()).map_err(|cause| refusal("Parquet", cause))
}

pub(crate) fn schema_and_rows(footer: &[u8]) -> Parsed<(&[u8], u64)> {
    // Encryption is declared after the row groups. They are scanned only if the file could be encrypted.
    let may_be_encrypted = !footer.ends_with(UNSIGNED_ENDING);
    let (mut rest, mut id) = (Thrift(footer), 0);
    let (mut schema, mut rows) = (None, None);
    while (may_be_encrypted || schema.is_none() || rows.is_none())
        && let Some(field) = rest.field(&mut id)?
    {
        match field {
            (2, LIST) => {
                let start = rest.0;
                rest.skip(LIST)?;
                schema = Some(&start[..start.len() - rest.0.len()]);
            }
            (3, I64) => rows = u64::try_from(rest.integer()?).ok(),
            (8, STRUCT) => return Err(ENCRYPTED.into()),
            (_, kind) => rest.skip(kind)?,
        }
    }
    schema.zip(rows).ok_or_else(|| "its footer lacks a schema or a row count".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binary::testing::*;

    #[test]
    fn types_become_hive_types() {
        let list = |inside: &str| format!("optional group A (LIST) {{ repeated {inside} }}");
        let map = |inside: &str| format!("optional group a (MAP) {{ repeated group {inside} }}");
        let plain = |text: &str| format!("optional {text};");
        for (field, expected, warnings) in [
            (plain("int96 a"), "timestamp", 0),
            (plain("int32 a (INT_8)"), "tinyint", 0),
            (plain("int32 a (INTEGER(8,false))"), "smallint", 0),
            (plain("int32 a (UINT_32)"), "bigint", 0),
            (plain("int64 a (UINT_64)"), "decimal(20,0)", 1),
            (plain("int64 a (DECIMAL(12,3))"), "decimal(12,3)", 0),
            (plain("binary a (DECIMAL(50,3))"), "binary", 1),
            (plain("binary a (ENUM)"), "string", 0),
            (plain("binary a"), "binary", 0),
            (plain("fixed_len_byte_array(16) a (UUID)"), "binary", 1),
            (plain("int64 a (TIMESTAMP(MICROS,true))"), "timestamp", 0),
            (plain("int64 a (TIMESTAMP(NANOS,true))"), "timestamp", 1),
            (plain("int32 a (TIME_MILLIS)"), "int", 1),
            (plain("int32 a (UNKNOWN)"), "string", 1),
            ("repeated int32 a;".into(), "array<int>", 0),
            ("optional group a { required int32 x:y; }".into(), "struct<x_y:int>", 1),
            (list("group list { optional int32 element; }"), "array<int>", 0),
            (list("int32 item;"), "array<int>", 0),
            (list("group array { required int32 X; }"), "array<struct<X:int>>", 0),
            (list("group A_tuple { required int32 x; }"), "array<struct<x:int>>", 0),
            (list("group array (LIST) { repeated int32 array; }"), "array<array<int>>", 0),
            (map("m (MAP_KEY_VALUE) { required int32 k; optional float v; }"), "map<int,float>", 0),
            (map("key_value { required int32 key; }"), "array<int>", 1),
        ] {
            let shape = inspect(&parquet_file(&field)).unwrap().shape;
            let found = (described(&shape), shape.storage(&[]).warnings.len());
            assert_eq!(found, (format!("a:{expected}"), warnings), "{field}");
        }
    }

    #[test]
    fn schemas_that_hive_cannot_hold_are_refused() {
        let nested = |depth| {
            format!("{}required int32 a;{}", "required group g {".repeat(depth), "}".repeat(depth))
        };
        assert!(inspect(&parquet_file(&nested(32))).is_ok());
        for (fields, cause) in [
            (nested(33), "32 deep"),
            (nested(90), "32 deep"),
            ("required int32 a; required int32 A;".into(), "two fields"),
            (String::new(), "no columns"),
        ] {
            assert!(refused(inspect(&parquet_file(&fields))).contains(cause), "{fields}");
        }
    }

    #[test]
    fn encryption_is_found_behind_a_plain_footer() {
        let signed = [&b"\x29\x0c\x16\x02\x5c\x1c\0\0\0"[..], &[7; 28]].concat();
        assert_eq!(schema_and_rows(&signed), Err(ENCRYPTED.into()));
    }

    #[test]
    fn equal_schemas_share_a_shape() {
        let (reader, file) = (Reader::default(), parquet_file("required int32 a;"));
        let [one, other] = [(); 2].map(|()| reader.inspect(&mut Window::new(&file)).unwrap());
        assert!(Arc::ptr_eq(&one.shape, &other.shape));
    }

    #[test]
    fn damage_never_panics() {
        survives_damage(&parquet_file(
            "optional group a (LIST) { repeated int64 b (DECIMAL(9,2)); } optional binary c (STRING);",
        ));
    }
}
