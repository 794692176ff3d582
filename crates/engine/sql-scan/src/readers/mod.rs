//! A reader for each format. All give the columns that are asked for, in the table's types.

mod avro;
mod columnar;
mod delimited;
mod header;
mod json;
mod orc;
pub(super) mod parquet;
mod properties;
mod text;
mod words;
mod xml;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use lakebinder_formats::has_extension;
use roaring::RoaringTreemap;

pub(crate) use self::parquet::Footers;
use super::files::DataFile;
use super::sieve::{Sieve, sifted};
use super::table::TableColumn;
use super::{Table, Test};
use crate::storage::FileFormat;

pub(super) const BATCH_ROWS: usize = 8192;

/// Why a file cannot be read.
pub(super) struct Unread(pub String);

impl<Cause: std::fmt::Display> From<Cause> for Unread {
    fn from(cause: Cause) -> Self {
        Self(cause.to_string())
    }
}

/// Each is some columns, and their number of rows.
pub(super) type Batches = Box<dyn Iterator<Item = Result<(Vec<ArrayRef>, usize), Unread>> + Send>;

/// The row groups or stripes of a file that start within these bytes.
pub(super) struct Split {
    pub file: Arc<DataFile>,
    pub bytes: Range<u64>,
}

impl Split {
    pub fn all_of(file: &Arc<DataFile>) -> impl Iterator<Item = Self> {
        let size = file.file.size;
        let length = match file.partition.reading.format {
            FileFormat::Parquet => 4 << 20,
            FileFormat::Orc => 64 << 20,
            _ => size,
        };
        (0..size).step_by(length as usize).map(move |start| Self {
            file: Arc::clone(file),
            bytes: start..size.min(start + length),
        })
    }
}

pub(super) struct Request<'a> {
    pub table: &'a Table,
    /// Positions in the table, which for these columns are those in its descriptor.
    pub columns: &'a [usize],
    pub test: &'a Test,
    pub split: &'a Split,
}

impl Request<'_> {
    fn each_column(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().map(|position| &self.table.columns[*position])
    }
}

/// Gives only the rows that pass every sieve, and are not deleted.
pub(super) fn open(request: &Request<'_>, sieves: Vec<Sieve>) -> Result<Batches, Unread> {
    let file = &request.split.file;
    let Some((version, planned)) = request.table.iceberg.as_ref().zip(file.planned.as_ref()) else {
        return match open_sifted(request, sieves, Arc::default()) {
            Err(_) if is_foreign(request)? => Ok(Box::new(std::iter::empty())),
            batches => batches,
        };
    };
    let (deleted, wanted) = (version.deleted(request.table, file, planned)?, request.columns.len());
    let compared =
        BTreeSet::from_iter(deleted.columns().filter(|it| !request.columns.contains(it)));
    let columns = Vec::from_iter(request.columns.iter().copied().chain(compared));
    let read =
        Vec::from_iter(columns.iter().map(|at| (*at, request.table.columns[*at].kind.clone())));
    let batches = open_sifted(
        &Request { columns: &columns, ..*request },
        sieves,
        Arc::clone(&deleted.positions),
    )?;
    Ok(Box::new(batches.map(move |batch| {
        let (mut columns, rows) =
            batch.and_then(|(columns, rows)| deleted.apply(&read, columns, rows))?;
        columns.truncate(wanted);
        Ok((columns, rows))
    })))
}

/// Whether a file that lies among those of a crawled binary table is of another format, by its name and its start.
fn is_foreign(request: &Request<'_>) -> Result<bool, Unread> {
    let (file, reading) = (&request.split.file, &request.split.file.partition.reading);
    let (extension, magic): (_, &[u8]) = match reading.format {
        FileFormat::Parquet => ("parquet", b"PAR"),
        FileFormat::Orc => ("orc", b"ORC"),
        FileFormat::Avro => ("avro", b"Obj"),
        _ => return Ok(false),
    };
    if !reading.is_crawled() || has_extension(file.name(), &[extension]) {
        return Ok(false);
    }
    Ok(!magic.starts_with(&file.open(&request.table.session)?.read(0..file.file.size.min(3))?))
}

/// Only Parquet files have `deleted` rows.
fn open_sifted(
    request: &Request<'_>,
    sieves: Vec<Sieve>,
    deleted: Arc<RoaringTreemap>,
) -> Result<Batches, Unread> {
    let (wanted, mut columns) = (request.columns.len(), request.columns.to_vec());
    let mut place = |column: usize| {
        columns.iter().position(|it| *it == column).unwrap_or_else(|| {
            columns.push(column);
            columns.len() - 1
        })
    };
    let sieves: Vec<_> = sieves.into_iter().map(|it| (place(it.column), it)).collect();
    let request = &Request { columns: &columns, ..*request };
    let all_rows = match request.split.file.partition.reading.format {
        FileFormat::Parquet => return parquet::open(request, wanted, sieves, deleted),
        FileFormat::Orc => orc::open(request),
        FileFormat::Avro => avro::open(request),
        FileFormat::Json => text::open(request, json::Documents::new),
        FileFormat::Xml => text::open(request, xml::Elements::new),
        FileFormat::Text | FileFormat::QuotedText | FileFormat::Grok | FileFormat::Regex => {
            text::open(request, delimited::Lines::new)
        }
    };
    Ok(Box::new(all_rows?.map(move |batch| {
        batch.and_then(|(columns, rows)| Ok(sifted(&sieves, columns, rows, wanted)?))
    })))
}
