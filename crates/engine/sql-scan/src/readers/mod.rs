//! A reader for each format. All give the columns that are asked for, in the table's types.

mod avro;
mod columnar;
mod delimited;
mod header;
mod json;
mod orc;
pub(crate) mod parquet;
mod pieces;
pub(crate) mod properties;
mod text;
mod text_parser;
mod xml;

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use lakebinder_sql_syntax::FileFormat;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

pub use self::parquet::FooterCache;
pub(crate) use self::pieces::is_read_in_pieces;
use crate::files::DataFile;
use crate::pushdown::{PushdownPredicate, apply_pushdowns};
use crate::table::TableColumn;
use crate::{PruningPredicate, Table};

pub const BATCH_ROWS: usize = 8192;

/// Why a file cannot be read.
pub(crate) struct ReadError(pub String);

impl<Cause: std::fmt::Display> From<Cause> for ReadError {
    fn from(cause: Cause) -> Self {
        Self(cause.to_string())
    }
}

/// Each batch is its columns and its number of rows.
pub(crate) type Batches =
    Box<dyn Iterator<Item = Result<(Vec<ArrayRef>, usize), ReadError>> + Send>;

/// The row groups or stripes of a file that start within these bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    #[serde(with = "lakebinder_sql_functions::codec::shared")]
    pub file: Arc<DataFile>,
    pub bytes: Range<u64>,
}

impl Split {
    pub fn all_of(file: &Arc<DataFile>) -> impl Iterator<Item = Self> {
        let size = file.size;
        let length = match file.partition.storage_format.format {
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

pub(crate) struct ReadRequest<'a> {
    pub table: &'a Table,
    /// Positions in the table, which for these columns are those in its descriptor.
    pub columns: &'a [usize],
    pub predicate: &'a PruningPredicate,
    pub split: &'a Split,
    /// The most rows in a batch.
    pub batch_rows: usize,
    /// How many cores this reader has to itself.
    pub threads: usize,
}

impl ReadRequest<'_> {
    fn each_column(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().map(|position| &self.table.columns[*position])
    }
}

/// Gives the rows that pass every pushdown predicate. Only Parquet files can have `deleted` positions.
pub(crate) fn open(
    request: &ReadRequest<'_>,
    pushdowns: Vec<PushdownPredicate>,
    deleted: Arc<RoaringTreemap>,
) -> Result<Batches, ReadError> {
    let (wanted, mut columns) = (request.columns.len(), request.columns.to_vec());
    let mut index = |column: usize| {
        columns.iter().position(|it| *it == column).unwrap_or_else(|| {
            columns.push(column);
            columns.len() - 1
        })
    };
    let pushdowns: Vec<_> = pushdowns.into_iter().map(|it| (index(it.column), it)).collect();
    let request = &ReadRequest { columns: &columns, ..*request };
    let all_rows = match request.split.file.partition.storage_format.format {
        FileFormat::Parquet => return parquet::open(request, wanted, pushdowns, deleted),
        FileFormat::Orc => orc::open(request),
        FileFormat::Avro => avro::open(request),
        FileFormat::Json => text::open(request, json::Documents::new),
        FileFormat::Xml => text::open(request, xml::Elements::new),
        FileFormat::Text | FileFormat::QuotedText | FileFormat::Grok | FileFormat::Regex => {
            text::open(request, delimited::Lines::new)
        }
    };
    Ok(Box::new(all_rows?.map(move |batch| {
        batch.and_then(|(columns, rows)| Ok(apply_pushdowns(&pushdowns, columns, rows, wanted)?))
    })))
}
