//! ORC, in its plainest encodings and without indexes. The crate that reads it writes only a few types.

use std::io::Write;

use datafusion::arrow::array::ArrayRef;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::{Value, time};
use lakebinder_sql_syntax::{Result, Type, bad_argument, unsupported};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{self, CompressionKind, stream};
use prost::Message;
use prost::encoding::encode_varint;

use super::{Compression, Sink, write_failure};

const MAGIC: &str = "ORC";
const BLOCK_BYTES: usize = 256 << 10;
const STRIPE_BYTES: usize = 64 << 20;
/// ORC counts time from 2015.
const FIRST_SECOND: i64 = 1_420_070_400;

pub(super) struct Orc {
    sink: Sink,
    compression: Compression,
    footer: proto::Footer,
    /// The columns in depth-first order, starting with the root struct.
    columns: Vec<Column>,
    kinds: Vec<Type>,
    written: u64,
}

#[derive(Default)]
struct Column {
    kind: Kind,
    scale: i64,
    children: Vec<usize>,
    present: Vec<bool>,
    bytes: Vec<u8>,
    numbers: Vec<i64>,
    /// Lengths, scales or nanoseconds.
    extras: Vec<i64>,
}

impl Orc {
    pub fn new(
        mut sink: Sink,
        columns: &[(String, Type)],
        compression: Compression,
    ) -> Result<Self> {
        sink.write_all(MAGIC.as_bytes()).map_err(write_failure)?;
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            number_of_rows: Some(0),
            row_index_stride: Some(0),
            calendar: Some(proto::CalendarKind::ProlepticGregorian.into()),
            ..Default::default()
        };
        let kinds: Vec<_> = columns.iter().map(|(_, kind)| kind.clone()).collect();
        let mut file = Self {
            sink,
            compression,
            footer,
            columns: Vec::new(),
            kinds: kinds.clone(),
            written: MAGIC.len() as u64,
        };
        file.declare(&Type::row(kinds))?;
        file.footer.types[0].field_names = columns.iter().map(|(name, _)| name.clone()).collect();
        Ok(file)
    }

    fn declare(&mut self, declared: &Type) -> Result<usize> {
        let mut own = proto::Type::default();
        let (kind, children) = match declared {
            Type::Boolean => (Kind::Boolean, vec![]),
            Type::TinyInt => (Kind::Byte, vec![]),
            Type::SmallInt => (Kind::Short, vec![]),
            Type::Integer => (Kind::Int, vec![]),
            Type::BigInt => (Kind::Long, vec![]),
            Type::Real => (Kind::Float, vec![]),
            Type::Double => (Kind::Double, vec![]),
            Type::Varchar(_) | Type::Char(_) => (Kind::String, vec![]),
            Type::Binary => (Kind::Binary, vec![]),
            Type::Date => (Kind::Date, vec![]),
            Type::Timestamp(_) => (Kind::Timestamp, vec![]),
            Type::Decimal(precision, scale) => {
                (own.precision, own.scale) = (Some((*precision).into()), Some((*scale).into()));
                (Kind::Decimal, vec![])
            }
            Type::Array(item) => (Kind::List, vec![&**item]),
            Type::Map(entry) => (Kind::Map, entry.members().iter().map(|it| &it.kind).collect()),
            Type::Row(members) => {
                own.field_names =
                    members.iter().map(|it| it.name.clone().unwrap_or_default()).collect();
                (Kind::Struct, members.iter().map(|it| &it.kind).collect())
            }
            other => return unsupported(format!("Writing {other} as ORC")),
        };
        let at = self.columns.len();
        self.columns.push(Column { kind, scale: declared.scale().into(), ..Column::default() });
        self.footer.types.push(proto::Type { kind: Some(kind.into()), ..own });
        self.footer.statistics.push(proto::ColumnStatistics::default());
        for child in children {
            let child = self.declare(child)?;
            self.columns[at].children.push(child);
            self.footer.types[at].subtypes.push(child as u32);
        }
        Ok(at)
    }

    pub fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        for (position, (array, kind)) in arrays.iter().zip(self.kinds.clone()).enumerate() {
            let (reader, at) = (Reader::new(array, &kind), self.columns[0].children[position]);
            (0..array.len()).try_for_each(|row| self.add(at, &reader.get(row)))?;
        }
        self.columns[0]
            .present
            .extend(std::iter::repeat_n(true, arrays.first().map_or(0, |it| it.len())));
        if self.buffered() > STRIPE_BYTES { self.flush() } else { Ok(()) }
    }

    fn add(&mut self, at: usize, value: &Value<'_>) -> Result<()> {
        let column = &mut self.columns[at];
        column.present.push(!value.is_null());
        match column.kind {
            _ if value.is_null() => {}
            Kind::Boolean | Kind::Byte => {
                column.bytes.push(value.int() as u8 | u8::from(value.is_true()))
            }
            Kind::Float => column.bytes.extend((value.double() as f32).to_le_bytes()),
            Kind::Double => column.bytes.extend(value.double().to_le_bytes()),
            Kind::String | Kind::Binary => {
                column.bytes.extend(value.bytes());
                column.extras.push(value.bytes().len() as i64);
            }
            Kind::Decimal => {
                let mut rest = (value.exact() << 1 ^ value.exact() >> 127) as u128;
                while rest >= 0x80 {
                    column.bytes.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                column.bytes.push(rest as u8);
                column.extras.push(column.scale);
            }
            Kind::Timestamp => {
                let (second, micros) =
                    (value.int().div_euclid(time::SECOND), value.int().rem_euclid(time::SECOND));
                // Readers take a second off a time before 1970 that has milliseconds.
                let is_early = second < 0 && micros >= 1000;
                if is_early && second == -1 {
                    return bad_argument("ORC cannot hold a time within the last second of 1969");
                }
                column.numbers.push(second + i64::from(is_early) - FIRST_SECOND);
                column.extras.push((micros * 1000) << 3);
            }
            Kind::Struct => return self.add_members(at, value),
            Kind::List | Kind::Map => {
                column.extras.push(value.list().len() as i64);
                let is_map = column.kind == Kind::Map;
                for item in value.list() {
                    if is_map { self.add_members(at, item) } else { self.add(at + 1, item) }?;
                }
            }
            _ => column.numbers.push(value.int()),
        }
        Ok(())
    }

    fn add_members(&mut self, at: usize, row: &Value<'_>) -> Result<()> {
        (0..self.columns[at].children.len())
            .try_for_each(|member| self.add(self.columns[at].children[member], row.at(member)))
    }

    pub fn buffered(&self) -> usize {
        self.columns
            .iter()
            .map(|it| it.present.len() + it.bytes.len() + 8 * (it.numbers.len() + it.extras.len()))
            .sum()
    }

    /// Ends a stripe.
    pub fn flush(&mut self) -> Result<()> {
        let (rows, offset) = (self.columns[0].present.len() as u64, self.written);
        if rows == 0 {
            return Ok(());
        }
        let mut stripe =
            proto::StripeFooter { writer_timezone: Some("UTC".into()), ..Default::default() };
        for at in 0..self.columns.len() {
            let (present, counts) = (&self.columns[at].present, &mut self.footer.statistics[at]);
            *counts.number_of_values.get_or_insert(0) +=
                present.iter().filter(|it| **it).count() as u64;
            *counts.has_null.get_or_insert(false) |= present.contains(&false);
            for (kind, bytes) in self.columns[at].take_streams() {
                let length = Some(self.put(&bytes)?);
                stripe.streams.push(proto::Stream {
                    kind: Some(kind.into()),
                    column: Some(at as u32),
                    length,
                });
            }
            stripe.columns.push(proto::ColumnEncoding {
                kind: Some(proto::column_encoding::Kind::Direct.into()),
                ..Default::default()
            });
        }
        let (data_length, footer_length) =
            (Some(self.written - offset), Some(self.put(&stripe.encode_to_vec())?));
        let (offset, index_length, number_of_rows) = (Some(offset), Some(0), Some(rows));
        self.footer.stripes.push(proto::StripeInformation {
            offset,
            index_length,
            data_length,
            footer_length,
            number_of_rows,
            ..Default::default()
        });
        *self.footer.number_of_rows.get_or_insert(0) += rows;
        Ok(())
    }

    pub fn close(mut self) -> Result<()> {
        self.flush()?;
        self.footer.content_length = Some(self.written);
        let compression = match self.compression {
            Compression::None => CompressionKind::None,
            Compression::Gzip => CompressionKind::Zlib,
            Compression::Snappy => CompressionKind::Snappy,
            Compression::Zstd(_) => CompressionKind::Zstd,
        };
        let end = proto::PostScript {
            footer_length: Some(self.put(&self.footer.encode_to_vec())?),
            compression: Some(compression.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            magic: Some(MAGIC.into()),
            ..Default::default()
        };
        let mut end = end.encode_to_vec();
        end.push(end.len() as u8);
        self.sink.write_all(&end).map_err(write_failure)
    }

    /// Returns the bytes that it took in the file.
    fn put(&mut self, bytes: &[u8]) -> Result<u64> {
        let start = self.written;
        for block in bytes.chunks(BLOCK_BYTES) {
            let packed = match self.compression {
                Compression::None => Ok(None),
                Compression::Gzip => {
                    let mut encoder =
                        flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
                    encoder.write_all(block).and_then(|()| encoder.finish()).map(Some)
                }
                Compression::Snappy => {
                    snap::raw::Encoder::new().compress_vec(block).map(Some).map_err(Into::into)
                }
                Compression::Zstd(level) => zstd::bulk::compress(block, level).map(Some),
            };
            let framed = |body: &[u8], is_plain| {
                [&(body.len() << 1 | usize::from(is_plain)).to_le_bytes()[..3], body].concat()
            };
            let chunk = match packed.map_err(write_failure)? {
                None => block.to_vec(),
                Some(packed) if packed.len() < block.len() => framed(&packed, false),
                Some(_) => framed(block, true),
            };
            self.sink.write_all(&chunk).map_err(write_failure)?;
            self.written += chunk.len() as u64;
        }
        Ok(self.written - start)
    }
}

impl Column {
    fn take_streams(&mut self) -> Vec<(stream::Kind, Vec<u8>)> {
        use std::mem::take;
        use stream::Kind::{Data, Length, Present, Secondary};
        let (present, bytes, numbers, extras) = (
            take(&mut self.present),
            take(&mut self.bytes),
            take(&mut self.numbers),
            take(&mut self.extras),
        );
        let unsigned = |all: &[i64]| runs(all, &[0], |out, it| encode_varint(it as u64, out));
        let signed = |all: &[i64]| {
            runs(all, &[0], |out, it| encode_varint((it << 1 ^ it >> 63) as u64, out))
        };
        let mut streams = match self.kind {
            Kind::Boolean => {
                vec![(Data, bits(&bytes.iter().map(|it| *it != 0).collect::<Vec<_>>()))]
            }
            Kind::Byte => vec![(Data, runs(&bytes, &[], Vec::push))],
            Kind::Float | Kind::Double => vec![(Data, bytes)],
            Kind::String | Kind::Binary => vec![(Data, bytes), (Length, unsigned(&extras))],
            Kind::Decimal => vec![(Data, bytes), (Secondary, signed(&extras))],
            Kind::Timestamp => vec![(Data, signed(&numbers)), (Secondary, unsigned(&extras))],
            Kind::List | Kind::Map => vec![(Length, unsigned(&extras))],
            Kind::Struct => vec![],
            _ => vec![(Data, signed(&numbers))],
        };
        streams.extend(present.contains(&false).then(|| (Present, bits(&present))));
        streams
    }
}

fn bits(truths: &[bool]) -> Vec<u8> {
    let byte = |eight: &[bool]| {
        eight.iter().enumerate().fold(0, |byte, (at, it)| byte | u8::from(*it) << (7 - at))
    };
    runs(&truths.chunks(8).map(byte).collect::<Vec<u8>>(), &[], Vec::push)
}

/// ORC's run-length encoding, version 1. A run of integers has a `step`, and a run of bytes does not.
fn runs<T: Copy + PartialEq>(
    mut values: &[T],
    step: &[u8],
    write: impl Fn(&mut Vec<u8>, T),
) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(first) = values.first() {
        let mut taken = values.iter().take(130).take_while(|it| *it == first).count();
        if taken >= 3 {
            out.push(taken as u8 - 3);
            out.extend(step);
            write(&mut out, *first);
        } else {
            let next_run =
                values.windows(3).take(128).position(|it| it[0] == it[1] && it[1] == it[2]);
            taken = next_run.unwrap_or(values.len().min(128));
            out.push((taken as u8).wrapping_neg());
            values[..taken].iter().for_each(|it| write(&mut out, *it));
        }
        values = &values[taken..];
    }
    out
}
