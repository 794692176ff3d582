//! A flat column whose pages all hold codes into its dictionary. A predicate then runs once for each
//! entry, and only the rows that pass ever become values.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewBuilder, PrimitiveArray, UInt32Array, make_array,
    new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::Chunks;
use super::runs::RleDecoder;
use crate::readers::ReadError;

/// A dictionary of up to this many entries is converted at once, and a longer one as its entries are used.
const MAX_EAGER_ENTRIES: usize = 16_384;

pub(super) struct DictionaryColumn {
    pages: SerializedPageReader<Chunks>,
    physical: Physical,
    kind: DataType,
    is_nullable: bool,
    dictionary: Option<ArrayRef>,
    left_in_page: usize,
    levels: RleDecoder,
    stream: RleDecoder,
    /// The dictionary index of each row of the batch. NULL has the index after the last entry.
    pub codes: Vec<u32>,
    has_nulls: bool,
}

fn is_dictionary_encoding(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
}

impl DictionaryColumn {
    pub fn can_read(chunk: &ColumnChunkMetaData, kind: &DataType) -> bool {
        use DataType::*;
        let is_plain_type = matches!(
            (chunk.column_type(), kind),
            (Physical::INT32, Int8 | Int16 | Int32 | Date32 | Decimal128(..))
                | (Physical::INT64, Int64 | Timestamp(..) | Decimal128(..))
                | (Physical::FLOAT, Float32)
                | (Physical::DOUBLE, Float64)
                | (Physical::BYTE_ARRAY, Utf8View | BinaryView)
        );
        let of_pages = chunk.page_encoding_stats_mask();
        is_plain_type
            && of_pages.is_some_and(|all| {
                all.encodings().any(is_dictionary_encoding)
                    && all.encodings().all(is_dictionary_encoding)
            })
    }

    pub fn new(
        chunks: Arc<Chunks>,
        chunk: &ColumnChunkMetaData,
        kind: &DataType,
        rows: usize,
    ) -> Result<Self, ReadError> {
        Ok(Self {
            pages: SerializedPageReader::new(chunks, chunk, rows, None)?,
            physical: chunk.column_type(),
            kind: kind.clone(),
            is_nullable: chunk.column_descr().max_def_level() > 0,
            dictionary: None,
            left_in_page: 0,
            levels: RleDecoder::default(),
            stream: RleDecoder::default(),
            codes: Vec::new(),
            has_nulls: false,
        })
    }

    fn dictionary(&mut self) -> Result<ArrayRef, ReadError> {
        if let Some(known) = &self.dictionary {
            return Ok(Arc::clone(known));
        }
        let Some(Page::DictionaryPage { buf, num_values, .. }) = self.pages.get_next_page()? else {
            return Err("a column lacks its dictionary".into());
        };
        let count = num_values as usize;
        let entries = match self.physical {
            Physical::INT32 => numbers::<Int32Type, _>(&buf, count, i32::from_le_bytes),
            Physical::INT64 => numbers::<Int64Type, _>(&buf, count, i64::from_le_bytes),
            Physical::FLOAT => numbers::<Float32Type, _>(&buf, count, f32::from_le_bytes),
            Physical::DOUBLE => numbers::<Float64Type, _>(&buf, count, f64::from_le_bytes),
            _ => byte_strings(&buf, count),
        };
        let entries = entries.ok_or("a dictionary is shorter than it says")?;
        let is_converted_now = count <= MAX_EAGER_ENTRIES || self.physical == Physical::BYTE_ARRAY;
        Ok(Arc::clone(self.dictionary.insert(if is_converted_now {
            converted(entries, &self.kind)?
        } else {
            entries
        })))
    }

    /// Returns the dictionary's values, and a single NULL.
    pub fn entries(&mut self) -> Result<[ArrayRef; 2], ReadError> {
        Ok([converted(self.dictionary()?, &self.kind)?, new_null_array(&self.kind, 1)])
    }

    /// Reads the dictionary indices of the next `rows` rows as the current batch.
    pub fn advance(&mut self, rows: usize) -> Result<(), ReadError> {
        let null = self.dictionary()?.len() as u32;
        self.codes.clear();
        self.has_nulls = false;
        while self.codes.len() < rows {
            if self.left_in_page == 0 {
                self.next_page()?;
                continue;
            }
            let count = self.left_in_page.min(rows - self.codes.len());
            self.left_in_page -= count;
            if !self.is_nullable || self.levels.skip_repeats_of(1, count)? {
                read_codes(&mut self.stream, count, null, &mut self.codes)?;
                continue;
            }
            let (mut levels, mut present) = (Vec::new(), Vec::new());
            self.levels.read(count, &mut levels)?;
            read_codes(
                &mut self.stream,
                levels.iter().filter(|it| **it == 1).count(),
                null,
                &mut present,
            )?;
            self.has_nulls |= present.len() < count;
            let mut present = present.into_iter();
            self.codes.extend(
                levels
                    .iter()
                    .map(|level| (*level == 1).then(|| present.next()).flatten().unwrap_or(null)),
            );
        }
        Ok(())
    }

    fn next_page(&mut self) -> Result<(), ReadError> {
        let (mut bytes, count, level_bytes) = match self.pages.get_next_page()? {
            Some(Page::DataPage { mut buf, num_values, encoding, def_level_encoding, .. })
                if is_dictionary_encoding(encoding)
                    && (!self.is_nullable || def_level_encoding == Encoding::RLE) =>
            {
                let length = if self.is_nullable { buf.try_get_u32_le()? } else { 0 };
                (buf, num_values, length)
            }
            Some(Page::DataPageV2 {
                mut buf,
                num_values,
                encoding,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) if is_dictionary_encoding(encoding) => {
                buf.advance(buf.len().min(rep_levels_byte_len as usize));
                (buf, num_values, def_levels_byte_len)
            }
            _ => return Err("a column's pages are not as its footer says".into()),
        };
        self.levels = RleDecoder::new(bytes.split_to(bytes.len().min(level_bytes as usize)), 1);
        // A page of nothing but NULLs may end here.
        let width = bytes.try_get_u8().unwrap_or(0);
        (self.stream, self.left_in_page) = (RleDecoder::new(bytes, width), count as usize);
        Ok(())
    }

    /// Decodes these rows of the batch, or all of them.
    pub fn values(&mut self, chosen: Option<&[u32]>) -> Result<ArrayRef, ReadError> {
        let dictionary = self.dictionary()?;
        let codes = match chosen {
            Some(rows) => rows.iter().map(|row| self.codes[*row as usize]).collect(),
            None => self.codes.clone(),
        };
        let null = dictionary.len() as u32;
        let nulls = self.has_nulls.then(|| {
            NullBuffer::new(BooleanBuffer::collect_bool(codes.len(), |row| codes[row] != null))
        });
        converted(take(&dictionary, &UInt32Array::new(codes.into(), nulls), None)?, &self.kind)
    }
}

fn read_codes(
    stream: &mut RleDecoder,
    count: usize,
    entries: u32,
    out: &mut Vec<u32>,
) -> Result<(), ReadError> {
    stream.read(count, out)?;
    // There is no early exit, so that the loop is vectorised.
    match out[out.len() - count..].iter().fold(false, |any, code| any | (*code >= entries)) {
        true => Err("a page points beyond its dictionary".into()),
        false => Ok(()),
    }
}

fn numbers<T: ArrowPrimitiveType, const N: usize>(
    bytes: &[u8],
    count: usize,
    read: impl Fn([u8; N]) -> T::Native,
) -> Option<ArrayRef> {
    let values: Vec<_> = bytes.as_chunks().0.get(..count)?.iter().map(|it| read(*it)).collect();
    Some(Arc::new(PrimitiveArray::<T>::new(values.into(), None)))
}

fn byte_strings(bytes: &Bytes, count: usize) -> Option<ArrayRef> {
    let (mut all, mut next) = (BinaryViewBuilder::with_capacity(count.min(bytes.len() / 4)), 0_u32);
    let block = all.append_block(bytes.clone().into());
    for _ in 0..count {
        let length = u32::from_le_bytes(*bytes.get(next as usize..)?.first_chunk()?);
        all.try_append_view(block, next + 4, length).ok()?;
        next += 4 + length;
    }
    Some(Arc::new(all.finish()))
}

/// From the type that Parquet stores to the one that its schema means.
fn converted(stored: ArrayRef, kind: &DataType) -> Result<ArrayRef, ReadError> {
    Ok(match (stored.data_type(), kind) {
        (own, _) if own == kind => stored,
        (DataType::Int32, DataType::Decimal128(..)) => {
            converted(cast(&stored, &DataType::Int64)?, kind)?
        }
        (_, DataType::Decimal128(..)) => Arc::new(
            stored
                .as_primitive::<Int64Type>()
                .unary::<_, Decimal128Type>(i128::from)
                .with_data_type(kind.clone()),
        ),
        (_, DataType::Date32 | DataType::Timestamp(..)) => {
            make_array(stored.to_data().into_builder().data_type(kind.clone()).build()?)
        }
        (_, DataType::Utf8View) => Arc::new(stored.as_binary_view().clone().to_string_view()?),
        _ => cast(&stored, kind)?,
    })
}
