//! Parquet's plain encoding, which dictionaries have too.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, GenericByteViewBuilder, PrimitiveArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::*;
use parquet::basic::Type as Physical;
use parquet::file::metadata::ColumnChunkMetaData;

use super::runs::cut_short;
use super::selection::Selection;
use crate::readers::ReadError;

/// A type that Parquet stores, and the one that its schema means.
pub(super) struct PlainType {
    physical: Physical,
    /// `None` if each value has its length before it.
    width: Option<usize>,
    kind: DataType,
}

pub(super) struct PlainValues {
    bytes: Bytes,
    /// The start and the length of each value, unless they have a fixed width.
    spans: Vec<(u32, u32)>,
}

impl PlainType {
    pub fn of(chunk: &ColumnChunkMetaData, kind: &DataType) -> Option<Self> {
        use DataType::*;
        let (physical, length) = (chunk.column_type(), chunk.column_descr().type_length());
        let width = match (physical, kind) {
            (Physical::INT32, Int8 | Int16 | Int32 | Date32 | Decimal128(..))
            | (Physical::FLOAT, Float32) => Some(4),
            (Physical::INT64, Int64 | Timestamp(..) | Decimal128(..))
            | (Physical::DOUBLE, Float64) => Some(8),
            (Physical::FIXED_LEN_BYTE_ARRAY, Decimal128(..)) if (1..=16).contains(&length) => {
                Some(length as usize)
            }
            (Physical::BYTE_ARRAY, Utf8View | BinaryView) => None,
            _ => return None,
        };
        Some(Self { physical, width, kind: kind.clone() })
    }

    pub fn kind(&self) -> &DataType {
        &self.kind
    }

    /// Takes the first `count` values of `page`.
    pub fn split_off(&self, page: &mut Bytes, count: usize) -> Result<PlainValues, ReadError> {
        let (mut spans, mut end) = (Vec::new(), self.width.unwrap_or(0).saturating_mul(count));
        if self.width.is_none() {
            spans.reserve(count.min(page.len() / 4));
            for _ in 0..count {
                let Some(length) = page.get(end..).and_then(<[u8]>::first_chunk) else {
                    return cut_short();
                };
                let length = u32::from_le_bytes(*length);
                spans.push((end as u32 + 4, length));
                end += 4 + length as usize;
            }
        }
        if end > page.len() {
            cut_short()
        } else {
            Ok(PlainValues { bytes: page.split_to(end), spans })
        }
    }

    pub fn decode(
        &self,
        values: &PlainValues,
        rows: &Selection<'_>,
    ) -> Result<ArrayRef, ReadError> {
        use DataType::*;
        use TimeUnit::*;
        let (fours, eights) = (values.bytes.as_chunks::<4>().0, values.bytes.as_chunks::<8>().0);
        let (int, long) =
            (|it: &[u8; 4]| i32::from_le_bytes(*it), |it: &[u8; 8]| i64::from_le_bytes(*it));
        Ok(match (self.physical, &self.kind) {
            (_, Utf8View) => byte_strings::<StringViewType>(values, rows)?,
            (_, BinaryView) => byte_strings::<BinaryViewType>(values, rows)?,
            (Physical::INT32, Decimal128(..)) => {
                self.numbers::<Decimal128Type, _>(fours, rows, |it| int(it).into())
            }
            (Physical::INT64, Decimal128(..)) => {
                self.numbers::<Decimal128Type, _>(eights, rows, |it| long(it).into())
            }
            (_, Decimal128(..)) => {
                let each = Vec::from_iter(values.bytes.chunks_exact(self.width.unwrap_or(1)));
                self.numbers::<Decimal128Type, _>(&each, rows, |bytes| {
                    let sign = i128::from(bytes[0].cast_signed() >> 7);
                    bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte))
                })
            }
            (_, Float32) => {
                self.numbers::<Float32Type, _>(fours, rows, |it| f32::from_le_bytes(*it))
            }
            (_, Float64) => {
                self.numbers::<Float64Type, _>(eights, rows, |it| f64::from_le_bytes(*it))
            }
            (_, Date32) => self.numbers::<Date32Type, _>(fours, rows, int),
            (_, Int64) => self.numbers::<Int64Type, _>(eights, rows, long),
            (_, Timestamp(Second, _)) => self.numbers::<TimestampSecondType, _>(eights, rows, long),
            (_, Timestamp(Millisecond, _)) => {
                self.numbers::<TimestampMillisecondType, _>(eights, rows, long)
            }
            (_, Timestamp(Microsecond, _)) => {
                self.numbers::<TimestampMicrosecondType, _>(eights, rows, long)
            }
            (_, Timestamp(Nanosecond, _)) => {
                self.numbers::<TimestampNanosecondType, _>(eights, rows, long)
            }
            (_, kind) => cast(
                &PrimitiveArray::<Int32Type>::new(
                    rows.pick(fours, int, 0).into(),
                    rows.nulls.clone(),
                ),
                kind,
            )?,
        })
    }

    #[inline]
    fn numbers<T: ArrowPrimitiveType, S>(
        &self,
        stored: &[S],
        rows: &Selection<'_>,
        read: impl Fn(&S) -> T::Native,
    ) -> ArrayRef {
        let values = rows.pick(stored, read, T::Native::default());
        Arc::new(
            PrimitiveArray::<T>::new(values.into(), rows.nulls.clone())
                .with_data_type(self.kind.clone()),
        )
    }
}

fn byte_strings<T: ByteViewType>(
    values: &PlainValues,
    rows: &Selection<'_>,
) -> Result<ArrayRef, ReadError> {
    let mut all = GenericByteViewBuilder::<T>::with_capacity(rows.rows);
    let block = all.append_block(values.bytes.clone().into());
    for (start, length) in rows.pick(&values.spans, |it| *it, (0, 0)) {
        match start {
            0 => all.append_null(),
            _ => all
                .try_append_view(block, start, length)
                .map_err(|_| "it has text that is not UTF-8")?,
        }
    }
    Ok(Arc::new(all.finish()))
}
