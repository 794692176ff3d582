//! Data files in a table's format. A worker encodes them, and the server stores their bytes.

mod columnar;
mod hive;
mod iceberg;
mod iceberg_changes;
mod iceberg_deletes;
mod iceberg_partitions;
mod orc;
mod partitioned;
mod sink;
mod text;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::LexOrdering;
use lakebinder_sql_syntax::{ErrorCode, FileFormat, Result, SqlError, unsupported};
use serde::{Deserialize, Serialize};

pub use self::columnar::Columnar;
use self::hive::HiveLayout;
pub use self::hive::{BUCKET_MARK, FileSettings, HiveTarget};
use self::iceberg::IcebergLayout;
pub use self::iceberg::{IcebergStatistics, IcebergTarget};
use self::iceberg_changes::ChangeWriter;
pub use self::iceberg_changes::ChangedRows;
pub use self::iceberg_deletes::DeleteFormat;
use self::partitioned::PartitionedWriter;
use self::sink::Sink;

pub const MAX_PARTITIONS: usize = 1000;

pub fn too_many_partitions<T>(max: usize) -> Result<T> {
    ErrorCode::TooManyPartitions.err(format!("Exceeded limit of {max} open writers for partitions"))
}

/// How the rows of a query become data files.
#[derive(Clone, Serialize, Deserialize)]
pub enum WriteSpec {
    Hive(HiveTarget),
    Iceberg(IcebergTarget),
    /// After the target's columns, a row has the file number and the position of the row that it deletes or replaces,
    /// and whether it is itself to be written.
    IcebergChange(IcebergTarget),
}

/// What a writer asks of the server.
pub trait WriteServer: Send + Sync {
    /// Comes before the first file of each partition of a Hive table.
    fn open_partitions(&self, partitions: Vec<Vec<String>>) -> Result<Vec<FileSettings>>;

    /// `suffix` ends the file's name. Returns the file's number.
    fn create(&self, partition: Vec<String>, suffix: &str) -> Result<usize>;

    fn append(&self, file: usize, bytes: Vec<u8>) -> Result<()>;

    fn close(&self, file: usize, written: WrittenFile) -> Result<()>;

    /// Comes once from each writer of a [`WriteSpec::IcebergChange`], at its end.
    fn changed(&self, rows: ChangedRows) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
pub struct WrittenFile {
    pub rows: usize,
    /// Empty for a Hive table.
    pub statistics: IcebergStatistics,
}

pub trait RowWriter: Send {
    fn write(&mut self, rows: &RecordBatch) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;
}

impl WriteSpec {
    /// `memory_bytes` is the limit for all queries on this machine.
    pub fn writer(
        &self,
        server: Arc<dyn WriteServer>,
        context: Arc<TaskContext>,
        memory_bytes: usize,
    ) -> Result<Box<dyn RowWriter>> {
        Ok(match self {
            Self::Hive(target) => Box::new(PartitionedWriter::new(
                HiveLayout::new(target.clone(), server),
                context,
                memory_bytes,
            )),
            Self::Iceberg(target) => Box::new(PartitionedWriter::new(
                IcebergLayout::new(target.clone(), server)?,
                context,
                memory_bytes,
            )),
            Self::IcebergChange(target) => {
                let rows = Self::Iceberg(target.clone()).writer(
                    Arc::clone(&server),
                    context,
                    memory_bytes,
                )?;
                Box::new(ChangeWriter::new(rows, server))
            }
        })
    }

    /// The order in which the writer needs its rows, which have this schema.
    pub fn sort_order(&self, schema: &Schema) -> Result<Option<LexOrdering>> {
        match self {
            Self::Hive(_) => Ok(None),
            Self::Iceberg(target) | Self::IcebergChange(target) => target.sort_order(schema),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Zstd(i32),
}

impl Compression {
    pub fn named(name: Option<&str>, level: Option<i32>, format: FileFormat) -> Result<Self> {
        let has_blocks = matches!(format, FileFormat::Parquet | FileFormat::Avro | FileFormat::Orc);
        Ok(match (name.map(str::to_lowercase).as_deref(), format) {
            (Some("zstd" | "zstandard"), _) => Self::Zstd(level.unwrap_or(3)),
            _ if level.is_some() => {
                return ErrorCode::InvalidProperty.err("compression_level goes only with ZSTD");
            }
            (Some("none" | "null" | "uncompressed"), _) => Self::None,
            (Some("gzip" | "deflate" | "zlib") | None, _) => Self::Gzip,
            (Some("snappy"), _) if has_blocks => Self::Snappy,
            (name, _) => {
                return unsupported(format!(
                    "Writing {format:?} with the compression {}",
                    name.unwrap_or_default().to_uppercase()
                ));
            }
        })
    }
}

fn write_failure(cause: impl std::fmt::Display) -> SqlError {
    ErrorCode::Storage.because(format!("A data file could not be written: {cause}"))
}
