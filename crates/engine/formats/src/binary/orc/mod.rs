//! An ORC footer's schema and row count.

mod compression;
mod types;

use prost::Message;

use super::columns::{MAX_TYPES, too_many_types};
use super::window::Window;
use super::{Parsed, refusal};
use crate::{Inspection, Unreadable};
use types::Type;

const MAX_FOOTER_BYTES: usize = 4 << 20;
const DEFAULT_BLOCK_BYTES: u64 = 256 << 10;
/// The last field of a postscript, with its tag and length.
const MAGIC_FIELD: &[u8] = b"\x82\xf4\x03\x03ORC";
const TRANSACTIONAL_COLUMNS: [&str; 6] =
    ["operation", "originaltransaction", "bucket", "rowid", "currenttransaction", "row"];

#[derive(Message)]
struct Postscript {
    #[prost(uint64, tag = "1")]
    footer_length: u64,
    #[prost(uint64, tag = "2")]
    compression: u64,
    #[prost(uint64, optional, tag = "3")]
    block_size: Option<u64>,
}

#[derive(Message)]
struct Footer {
    #[prost(message, repeated, tag = "4")]
    types: Vec<Type>,
    #[prost(uint64, tag = "6")]
    rows: u64,
    #[prost(message, optional, tag = "10")]
    encryption: Option<()>,
}

/// A footer's types as items of no size, to count them before any is allocated.
#[derive(Message)]
struct TypeCount {
    #[prost(message, repeated, tag = "4")]
    types: Vec<()>,
}

pub(super) fn has_postscript(tail: &[u8]) -> bool {
    tail.split_last().is_some_and(|(_, before)| before.ends_with(MAGIC_FIELD))
}

pub(super) fn inspect(window: &mut Window) -> Result<Inspection, Unreadable> {
    let cut_short = || refusal("ORC", "it is cut short, or its postscript is corrupt");
    let (&length, before) = window.tail()?.split_last().ok_or_else(cut_short)?;
    let start = before.len().checked_sub(length.into()).ok_or_else(cut_short)?;
    let postscript = Postscript::decode(&before[start..]).map_err(|_| cut_short())?;
    let end = window.size - 1 - u64::from(length);
    if !(1..=end).contains(&postscript.footer_length) {
        return Err(cut_short());
    } else if postscript.footer_length > MAX_FOOTER_BYTES as u64 {
        let cause = format!("its footer is larger than {} MiB", MAX_FOOTER_BYTES >> 20);
        return Err(refusal("ORC", cause));
    }
    let footer = window.get(end - postscript.footer_length..end)?;
    read(&postscript, footer).map_err(|cause| refusal("ORC", cause))
}

fn read(postscript: &Postscript, footer: &[u8]) -> Parsed<Inspection> {
    let block = postscript.block_size.unwrap_or(DEFAULT_BLOCK_BYTES);
    let footer = compression::decompress(postscript.compression, block, footer, MAX_FOOTER_BYTES)?;
    let corrupt = |_| "its footer is corrupt";
    if TypeCount::decode(&*footer).map_err(corrupt)?.types.len() > MAX_TYPES {
        return Err(too_many_types());
    }
    let footer = Footer::decode(&*footer).map_err(corrupt)?;
    if footer.encryption.is_some() {
        return Err("it is encrypted".into());
    }
    let shape = types::shape(&footer.types)?;
    let mut warnings = Vec::new();
    if shape.fields.iter().map(|field| &field.name).eq(TRANSACTIONAL_COLUMNS) {
        warnings.push("it holds the changes of a Hive transactional table, not its rows".into());
    }
    Ok(Inspection { shape, records: Some(footer.rows), warnings })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::binary::testing::{self, described, refused, survives_damage};

    fn of(kind: u64, subtypes: &[u32], names: &[&str]) -> Type {
        let field_names = names.iter().map(|&name| name.into()).collect();
        Type { kind, subtypes: subtypes.into(), field_names, ..Type::default() }
    }

    fn file(types: Vec<Type>, compression: u64) -> Vec<u8> {
        let plain = Footer { types, rows: 7, encryption: None }.encode_to_vec();
        let mut footer = match compression {
            1 => {
                let mut packed = Vec::new();
                let mut encoder = flate2::read::DeflateEncoder::new(&*plain, Default::default());
                encoder.read_to_end(&mut packed).unwrap();
                packed
            }
            2 => snap::raw::Encoder::new().compress_vec(&plain).unwrap(),
            3 => lzokay_native::compress(&plain).unwrap(),
            4 => lz4_flex::block::compress(&plain),
            5 => zstd::bulk::compress(&plain, 1).unwrap(),
            _ => plain,
        };
        if compression > 0 {
            footer = [&(footer.len() * 2).to_le_bytes()[..3], &footer].concat();
        }
        let footer_length = footer.len() as u64;
        let postscript =
            Postscript { footer_length, compression, block_size: Some(4096) }.encode_to_vec();
        let length = (postscript.len() + MAGIC_FIELD.len()) as u8;
        [b"ORC", &*footer, &postscript, MAGIC_FIELD, &[length]].concat()
    }

    #[test]
    fn every_compression_gives_the_columns_and_survives_damage() {
        let types = vec![
            of(12, &[1, 4, 5], &["Map", "old", "either"]),
            of(11, &[2, 3], &[]),
            Type { maximum_length: 5, ..of(16, &[], &[]) },
            Type { precision: 9, scale: 2, ..of(14, &[], &[]) },
            of(14, &[], &[]),
            of(13, &[6, 7], &[]),
            of(1, &[], &[]),
            of(15, &[], &[]),
        ];
        for compression in 0..=5 {
            let file = file(types.clone(), compression);
            let found = testing::inspect(&file).unwrap();
            assert_eq!(
                described(&found.shape),
                "map:map<varchar(5),decimal(9,2)> old:decimal(38,6) either:uniontype<tinyint,date>"
            );
            assert_eq!((found.records, found.shape.storage(&[]).warnings.len()), (Some(7), 2));
            survives_damage(&file);
        }
    }

    #[test]
    fn unusable_footers_are_refused() {
        let root = || of(12, &[1], &["a"]);
        let deep = [root()].into_iter().chain((2..999).map(|id| of(10, &[id], &[])));
        for (types, compression, cause) in [
            (vec![root(), of(10, &[1], &[])], 0, "malformed"),
            (deep.collect(), 0, "32 deep"),
            (vec![of(3, &[], &[])], 0, "not structs"),
            (vec![root()], 6, "unsupported compression 6"),
            (vec![root(); 9999], 5, "does not decompress"),
            (vec![Type::default(); MAX_TYPES + 1], 0, "100000 types"),
        ] {
            assert!(
                refused(testing::inspect(&file(types, compression))).contains(cause),
                "{cause}"
            );
        }
    }
}
