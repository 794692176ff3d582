//! The `metaData` action of a Delta checkpoint, without reading its long lists of files.

mod footer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedRowGroupReader;
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};

use super::delta::Metadata;
use crate::binary::Parsed;
use crate::binary::parquet::thrift::{I32, STRUCT, Thrift};
use crate::binary::window::Window;
use crate::{Source, Unreadable};

/// For each column in a row group, both compressed and not.
const MAX_COLUMN_BYTES: u64 = 16 << 20;
const MAX_ROWS: u64 = 20_000_000;
const MAX_PARTITION_COLUMNS: u64 = 1024;

pub(super) fn metadata(source: &dyn Source) -> Result<Option<Metadata>, Unreadable> {
    let mut window = Window::new(source);
    let bytes = crate::binary::parquet::footer(&mut window)?;
    let groups = footer::row_groups(bytes).map_err(Unreadable::Content)?;
    let mut all_rows = 0_u64;
    for group in &groups {
        all_rows = all_rows.saturating_add(group.num_rows() as u64);
        if all_rows > MAX_ROWS {
            return Err(too_large());
        } else if group.num_rows() == 0 {
            continue;
        }
        let chunks = Arc::new(Chunks::read(&mut window, group)?);
        let found = catch_panic(|| {
            let properties = Arc::new(ReaderProperties::builder().build());
            let reader = SerializedRowGroupReader::new(chunks, group, None, properties)?;
            RowIter::from_row_group(None, &reader)?
                .find_map(|row| row.map(|row| action(&row)).transpose())
                .transpose()
        })?;
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// The record reader panics if a file contradicts its own schema.
fn catch_panic<T>(read: impl FnOnce() -> ParquetResult<T>) -> Result<T, Unreadable> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(outcome) => outcome.map_err(|error| Unreadable::Content(error.to_string())),
        Err(_) => Err(corrupt()),
    }
}

fn action(row: &Row) -> Option<Metadata> {
    let (_, Field::Group(members)) = row.get_column_iter().next()? else { return None };
    let text = |field: &Field| match field {
        Field::Str(text) => Some(text.clone()),
        _ => None,
    };
    let mut metadata = Metadata::default();
    for (name, value) in members.get_column_iter() {
        match (name.as_str(), value) {
            ("schemaString", _) => metadata.schema_string = text(value)?,
            ("description", _) => metadata.description = text(value),
            (_, Field::ListInternal(keys)) => {
                metadata.partition_columns = keys.elements().iter().filter_map(text).collect();
            }
            _ => {}
        }
    }
    Some(metadata).filter(|metadata| !metadata.schema_string.is_empty())
}

/// The projected columns of one row group, each with its offset in the file.
struct Chunks(Vec<(u64, Bytes)>);

impl Chunks {
    fn read(window: &mut Window, group: &RowGroupMetaData) -> Result<Self, Unreadable> {
        let mut chunks = Vec::new();
        for column in group.columns() {
            let start = column.data_page_offset() as u64;
            let length = column.compressed_size() as u64;
            if start.saturating_add(length) > window.size {
                return Err(corrupt());
            } else if length > MAX_COLUMN_BYTES {
                return Err(too_large());
            }
            let bytes = window.get(start..start + length)?;
            check_pages(bytes, group.num_rows() as u64).map_err(Unreadable::Content)?;
            chunks.push((start, Bytes::copy_from_slice(bytes)));
        }
        Ok(Self(chunks))
    }

    fn rest_from(&self, position: u64) -> ParquetResult<Bytes> {
        let rest = self.0.iter().find_map(|(start, bytes)| {
            let offset = position.checked_sub(*start).filter(|&it| it < bytes.len() as u64)?;
            Some(bytes.slice(offset as usize..))
        });
        rest.ok_or_else(|| ParquetError::EOF("a page lies outside its column".into()))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.iter().map(|(start, bytes)| start + bytes.len() as u64).max().unwrap_or(0)
    }
}

impl ChunkReader for Chunks {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.rest_from(start).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        let rest = self.rest_from(start)?;
        Ok(rest.slice(..length.min(rest.len())))
    }
}

/// The `parquet` crate allocates whatever a page's header claims.
fn check_pages(chunk: &[u8], rows: u64) -> Parsed<()> {
    let mut rest = Thrift(chunk);
    let (mut plain_bytes, mut values, mut entries) = (0_u64, 0_u64, 0_u64);
    while !rest.0.is_empty() {
        let mut stored_bytes = 0;
        rest.fields(|rest, id, kind| {
            match (id, kind) {
                (2, I32) => plain_bytes = plain_bytes.saturating_add(rest.integer()? as u64),
                (3, I32) => stored_bytes = rest.integer()? as usize,
                (5 | 7 | 8, STRUCT) => rest.fields(|rest, inner, kind| {
                    let count = if id == 7 { &mut entries } else { &mut values };
                    match (inner, kind) {
                        (1, I32) => *count = count.saturating_add(rest.integer()? as u64),
                        (1, _) => return Err("a page is corrupt".into()),
                        _ => rest.skip(kind)?,
                    }
                    Ok(())
                })?,
                (2 | 3 | 5 | 7 | 8, _) => return Err("a page is corrupt".into()),
                _ => rest.skip(kind)?,
            }
            Ok(())
        })?;
        rest.0 = rest.0.get(stored_bytes..).ok_or("a page is cut short")?;
    }
    // Only one row has the action, so there are few distinct values.
    let is_small = plain_bytes <= MAX_COLUMN_BYTES
        && entries <= MAX_PARTITION_COLUMNS
        && values <= rows + MAX_PARTITION_COLUMNS;
    if is_small { Ok(()) } else { Err("its pages are too large".into()) }
}

fn corrupt() -> Unreadable {
    Unreadable::Content("it is corrupt".into())
}

fn too_large() -> Unreadable {
    Unreadable::Content("it is too large".into())
}
