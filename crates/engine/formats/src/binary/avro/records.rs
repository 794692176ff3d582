//! Decodes a whole Avro file in memory, with limits that hold whatever the file contains.

use std::io::Read;

use super::expand::expand;
use super::schema::{Member, Schema};
use super::{SYNC_BYTES, read_header, take_bytes};
use crate::binary::{Parsed, take_zigzag};

const MAX_PLAIN_BYTES: usize = 512 << 20;
pub(super) const MAX_BLOCK_BYTES: usize = 128 << 20;
pub(super) const MAX_VALUES_IN_RECORD: usize = 1 << 20;
/// A null or an empty record takes no bytes, so a count alone could keep a reader busy for ever.
pub(super) const MAX_VALUES_PER_BYTE: usize = 8;

#[derive(Debug, PartialEq)]
pub enum AvroValue<'a> {
    Null,
    Boolean(bool),
    /// An int, a long, or the number of a symbol.
    Long(i64),
    Double(f64),
    /// Also a string or a fixed.
    Bytes(&'a [u8]),
    /// A map is a list of records of `key` and `value`.
    List(Vec<AvroValue<'a>>),
    Record(Vec<(&'a str, AvroValue<'a>)>),
}

impl<'a> AvroValue<'a> {
    /// Null if there is no such member.
    pub fn get(&self, name: &str) -> &Self {
        self.members().iter().find(|it| it.0 == name).map_or(&AvroValue::Null, |it| &it.1)
    }

    pub fn members(&self) -> &[(&'a str, Self)] {
        if let Self::Record(members) = self { members } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn long(&self) -> Option<i64> {
        if let Self::Long(number) = self { Some(*number) } else { None }
    }

    pub fn bytes(&self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(&self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }
}

/// An error says what is wrong with the file, and quotes none of its records.
pub fn each_avro_record(
    file: &[u8],
    mut visit: impl FnMut(&AvroValue<'_>) -> Parsed<()>,
) -> Parsed<()> {
    let header = read_header(file).ok_or("it is not an Avro file")?;
    let schema = serde_json::from_slice(header.schema).ok().and_then(|it| expand(&it).ok());
    let schema = schema.ok_or("its Avro schema cannot be read")?;
    let (mut rest, mut plain_bytes) = (header.rest, 0);
    while !rest.is_empty() {
        let count = take_zigzag(&mut rest).ok_or_else(corrupt)?;
        let block = take_bytes(&mut rest).ok_or_else(corrupt)?;
        if count < 0 || rest.split_off(..SYNC_BYTES) != Some(header.sync) {
            return Err(corrupt());
        }
        let plain = decompress(header.codec, block)?;
        plain_bytes += plain.len();
        if plain.len() > MAX_BLOCK_BYTES || plain_bytes > MAX_PLAIN_BYTES {
            return Err(too_large());
        }
        let (mut bytes, mut budget) = (&plain[..], MAX_VALUES_PER_BYTE * plain.len());
        for _ in 0..count {
            let allowed = budget.min(MAX_VALUES_IN_RECORD);
            let mut decoder = Decoder { rest: bytes, values_left: allowed };
            visit(&decoder.value(&schema).ok_or_else(corrupt)?)?;
            (bytes, budget) = (decoder.rest, budget - (allowed - decoder.values_left));
        }
        if !bytes.is_empty() {
            return Err(corrupt());
        }
    }
    Ok(())
}

pub(super) fn decompress(codec: &[u8], block: &[u8]) -> Parsed<Vec<u8>> {
    let bounded = |decoder: &mut dyn Read| {
        let mut plain = Vec::new();
        let read = decoder.take(MAX_BLOCK_BYTES as u64 + 1).read_to_end(&mut plain);
        read.map(|_| plain).map_err(|_| corrupt())
    };
    match codec {
        b"null" => Ok(block.to_vec()),
        b"deflate" => bounded(&mut flate2::bufread::DeflateDecoder::new(block)),
        b"bzip2" => bounded(&mut bzip2::bufread::BzDecoder::new(block)),
        b"zstandard" => bounded(&mut zstd::Decoder::with_buffer(block).map_err(|_| corrupt())?),
        b"xz" => bounded(&mut liblzma::bufread::XzDecoder::new(block)),
        b"snappy" => {
            let (block, _checksum) = block.split_last_chunk::<4>().ok_or_else(corrupt)?;
            if snap::raw::decompress_len(block).map_err(|_| corrupt())? > MAX_BLOCK_BYTES {
                return Err(too_large());
            }
            snap::raw::Decoder::new().decompress_vec(block).map_err(|_| corrupt())
        }
        _ => Err("its Avro codec is not deflate, snappy, zstandard, bzip2 or xz".into()),
    }
}

struct Decoder<'a> {
    rest: &'a [u8],
    values_left: usize,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, schema: &'a Schema) -> Option<AvroValue<'a>> {
        self.values_left = self.values_left.checked_sub(1)?;
        Some(match schema {
            Schema::Null => AvroValue::Null,
            Schema::Primitive("boolean", _) => AvroValue::Boolean(self.array::<1>()? != [0]),
            Schema::Primitive("float", _) => {
                AvroValue::Double(f32::from_le_bytes(self.array()?).into())
            }
            Schema::Primitive("double", _) => AvroValue::Double(f64::from_le_bytes(self.array()?)),
            Schema::Primitive("int" | "long", _) | Schema::Enum(..) => {
                AvroValue::Long(take_zigzag(&mut self.rest)?)
            }
            Schema::Primitive(..) => AvroValue::Bytes(take_bytes(&mut self.rest)?),
            Schema::Fixed(_, size, _) => {
                AvroValue::Bytes(self.rest.split_off(..usize::try_from(*size).ok()?)?)
            }
            Schema::Array(item) => self.list(|decoder| decoder.value(item))?,
            Schema::Map(value) => self.list(|decoder| {
                let key = AvroValue::Bytes(take_bytes(&mut decoder.rest)?);
                Some(AvroValue::Record(vec![("key", key), ("value", decoder.value(value)?)]))
            })?,
            Schema::Union(branches) => {
                let branch = usize::try_from(take_zigzag(&mut self.rest)?).ok()?;
                self.value(branches.get(branch)?)?
            }
            Schema::Record(_, members) => {
                let member = |it: &'a Member| Some((&*it.name.full, self.value(&it.schema)?));
                AvroValue::Record(members.iter().map(member).collect::<Option<_>>()?)
            }
            Schema::Recursive(_) | Schema::Conflict => return None,
        })
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn list(&mut self, item: impl Fn(&mut Self) -> Option<AvroValue<'a>>) -> Option<AvroValue<'a>> {
        let mut items = Vec::new();
        loop {
            match take_zigzag(&mut self.rest)? {
                0 => return Some(AvroValue::List(items)),
                count => {
                    if count < 0 {
                        take_zigzag(&mut self.rest)?;
                    }
                    for _ in 0..count.unsigned_abs() {
                        items.push(item(self)?);
                    }
                }
            }
        }
    }
}

pub(super) fn corrupt() -> String {
    "its Avro records are corrupt or cut short".into()
}

fn too_large() -> String {
    format!(
        "it expands to over {} MiB, or one of its blocks to over {} MiB",
        MAX_PLAIN_BYTES >> 20,
        MAX_BLOCK_BYTES >> 20
    )
}

#[cfg(test)]
mod tests {
    use super::super::defaults::{long, sized};
    use super::*;

    fn file(schema: &str, count: i64, block: &[u8]) -> Vec<u8> {
        let (key, value, sync) = (sized(b"avro.schema"), sized(schema.as_bytes()), vec![7; 16]);
        let header = [b"Obj\x01\x02".to_vec(), key, value, vec![0], sync.clone()];
        [header.concat(), long(count), sized(block), sync].concat()
    }

    const ROW: &str = r#"{"type": "record", "name": "r", "fields": [
        {"name": "n", "type": ["null", "long"]}, {"name": "all", "type": {"type": "array", "items": "string"}}]}"#;

    #[test]
    fn reads_records() {
        let mut seen = Vec::new();
        let bytes = file(ROW, 2, b"\x02\x05\x02\x04hi\x00\x00\x00");
        each_avro_record(&bytes, |row| {
            let first = row.get("all").items().first().and_then(AvroValue::text);
            seen.push((row.get("n").long(), first.map(str::to_owned)));
            Ok(())
        })
        .expect("a sound file");
        assert_eq!(seen, [(Some(-3), Some("hi".into())), (None, None)]);
    }

    #[test]
    fn counts_without_bytes_are_refused() {
        let nulls = r#"{"type": "array", "items": "null"}"#;
        for bytes in [file(r#""null""#, i64::MAX, b""), file(nulls, 1, &long(i64::MAX))] {
            assert_eq!(each_avro_record(&bytes, |_| Ok(())), Err(corrupt()));
        }
    }

    #[test]
    fn a_file_that_is_cut_within_a_block_is_refused() {
        let bytes = file(ROW, 2, b"\x02\x05\x02\x04hi\x00\x00\x00");
        for missing in 1..27 {
            assert!(each_avro_record(&bytes[..bytes.len() - missing], |_| Ok(())).is_err());
        }
    }
}
