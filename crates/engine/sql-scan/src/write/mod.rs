//! Data files in a table's format.

mod columnar;
mod iceberg;
mod iceberg_partitions;
mod orc;
mod text;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::ArrayRef;
use lakebinder_lake::Upload;
use lakebinder_sql_syntax::{ErrorCode, FileFormat, Result, SqlError, Type, unsupported};

use self::columnar::Columnar;
pub use self::iceberg::{IcebergFile, IcebergLayout};
use self::orc::Orc;
use self::text::Lines;
use crate::storage::StorageFormat;

#[derive(Clone, Copy, Debug, PartialEq)]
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

/// An upload that stays ours when an encoder takes its writer and does not give it back.
#[derive(Clone)]
struct Sink(Arc<Mutex<Upload>>);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Encoder {
    Columnar(Box<Columnar>),
    Orc(Box<Orc>),
    Lines(Box<Lines>),
}

pub struct FileWriter {
    encoder: Encoder,
    sink: Sink,
}

fn write_failure(cause: impl std::fmt::Display) -> SqlError {
    ErrorCode::Storage.because(format!("A data file could not be written: {cause}"))
}

impl FileWriter {
    /// `create` gets the end of the file's name.
    pub fn new(
        columns: &[(String, Type)],
        storage_format: Arc<StorageFormat>,
        compression: Compression,
        create: impl FnOnce(&str) -> Result<Upload>,
    ) -> Result<Self> {
        let suffix = match (storage_format.format, compression) {
            (FileFormat::Parquet, _) => ".parquet",
            (FileFormat::Orc, _) => ".orc",
            (FileFormat::Avro, _) => ".avro",
            (FileFormat::Xml | FileFormat::Grok | FileFormat::Regex, _) => {
                return unsupported(format!("Writing {:?}", storage_format.format));
            }
            (_, Compression::Gzip) => ".gz",
            (_, Compression::Zstd(_)) => ".zst",
            _ => "",
        };
        let sink = Sink(Arc::new(Mutex::new(create(suffix)?)));
        let encoder =
            match storage_format.format {
                FileFormat::Orc => {
                    Encoder::Orc(Box::new(Orc::new(sink.clone(), columns, compression)?))
                }
                FileFormat::Parquet | FileFormat::Avro => Encoder::Columnar(Box::new(
                    Columnar::new(sink.clone(), columns, storage_format.format, compression)?,
                )),
                _ => Encoder::Lines(Box::new(Lines::new(
                    sink.clone(),
                    columns,
                    storage_format,
                    compression,
                )?)),
            };
        Ok(Self { encoder, sink })
    }

    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        match &mut self.encoder {
            Encoder::Columnar(file) => file.write(columns),
            Encoder::Orc(file) => file.write(columns),
            Encoder::Lines(file) => file.write(columns),
        }
    }

    /// About how much [`Self::flush`] would free.
    pub fn buffered(&self) -> usize {
        match &self.encoder {
            Encoder::Columnar(file) => file.buffered(),
            Encoder::Orc(file) => file.buffered(),
            Encoder::Lines(_) => 0,
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        match &mut self.encoder {
            Encoder::Columnar(file) => file.flush(),
            Encoder::Orc(file) => file.flush(),
            Encoder::Lines(_) => Ok(()),
        }
    }

    pub fn close(self) -> Result<Upload> {
        match self.encoder {
            Encoder::Columnar(file) => file.close()?,
            Encoder::Orc(file) => file.close()?,
            Encoder::Lines(file) => file.close()?,
        }
        self.sink.into_upload()
    }
}

impl Sink {
    fn into_upload(self) -> Result<Upload> {
        let upload = Arc::into_inner(self.0).ok_or_else(|| write_failure("it is still in use"))?;
        Ok(upload.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
