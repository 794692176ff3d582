//! A table's data files, as the server hands them to a worker.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use lakebinder_catalog::Permit;
use lakebinder_formats::Source;
use lakebinder_lake::{File, FileAccess, Folder, OpenFile};
use lakebinder_model::{Location, Timestamp};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::codec::shared;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::{ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::ScanContext;
use crate::format::{FileHandle, FileKind};
use crate::hive::bucket_of;
use crate::session::ScanSession;
use crate::storage::StorageFormat;
use crate::table::ColumnSource;

/// A partition, or the whole of a table that has none.
#[derive(Serialize, Deserialize)]
pub(crate) struct Partition {
    pub location: String,
    pub keys: Vec<Value<'static>>,
    /// The partition's name, such as `k=v/l=w`.
    pub name: String,
    #[serde(with = "shared")]
    pub storage_format: Arc<StorageFormat>,
}

impl Partition {
    /// For the files of a table whose own metadata lists them.
    pub fn of_parquet() -> Self {
        Self {
            location: String::new(),
            keys: Vec::new(),
            name: String::new(),
            storage_format: Arc::new(StorageFormat::parquet_by_name()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct DataFile {
    #[serde(with = "shared")]
    pub(crate) partition: Arc<Partition>,
    pub(crate) url: String,
    pub(crate) size: u64,
    pub(crate) fingerprint: u64,
    pub(crate) modified_at: Timestamp,
    pub(crate) kind: FileKind,
    access: FileAccess,
}

/// Counts the bytes that are read from a file.
pub(crate) struct MeteredSource(OpenFile, Arc<ScanContext>);

impl MeteredSource {
    /// The ranges are in the order of their starts.
    pub fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        if ranges.iter().any(|it| it.start > it.end || it.end > self.size()) {
            return Err(io::Error::other("it points beyond its own end"));
        }
        if !self.1.is_restricted() {
            let bytes = ranges.iter().map(|it| (it.end - it.start) as usize).sum();
            self.1.count(bytes, 0).map_err(io::Error::other)?;
        }
        self.0.read_ranges(ranges)
    }
}

impl Source for MeteredSource {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self.read_ranges(&[range])?.remove(0).into())
    }
}

impl DataFile {
    pub(crate) fn new(
        session: &ScanSession,
        permit: &Permit,
        (folder, file): (&Location, &File),
        partition: &Arc<Partition>,
        kind: FileKind,
    ) -> Result<Self> {
        let url = format!("{folder}{}", file.name).trim_end_matches('/').to_owned();
        let inside =
            Folder::of(permit).descendant(folder).ok_or(io::ErrorKind::PermissionDenied.into());
        let access = inside
            .and_then(|it| session.lake.access(&it, file, session.access_lifetime))
            .map_err(|cause| ErrorCode::BadData.because(format!("Cannot read {url}: {cause}")))?;
        let File { size, fingerprint, modified_at, .. } = *file;
        Ok(Self {
            partition: Arc::clone(partition),
            url,
            size,
            fingerprint,
            modified_at,
            kind,
            access,
        })
    }

    /// Its URL, size, time and partition values.
    pub fn description(&self) -> (&str, u64, Timestamp, &[Value<'static>]) {
        (&self.url, self.size, self.modified_at, &self.partition.keys)
    }

    pub(crate) fn with_kind(self, kind: FileKind) -> Self {
        Self { kind, ..self }
    }

    /// For a table's metadata, which does not count as scanned.
    pub(crate) fn read_all(&self, context: &ScanContext) -> io::Result<Vec<u8>> {
        context.reader.open(&self.access, self.size)?.read(0..self.size)
    }

    /// The file's name without its folder.
    pub(crate) fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }

    /// All that decides which rows it gives, if its table's metadata stays the same.
    pub fn version(&self) -> impl Serialize {
        (&self.url, self.size, self.fingerprint, self.modified_at, &*self.partition)
    }

    /// Where it lies on the server's machine, unless it is in an object store.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.access.path()
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.path().is_none()
    }

    pub(crate) fn handle(&self) -> &dyn FileHandle {
        self.kind.handle()
    }

    pub(crate) fn open(&self, context: &Arc<ScanContext>) -> io::Result<Arc<MeteredSource>> {
        let source = context.reader.open(&self.access, self.size)?;
        Ok(Arc::new(MeteredSource(source, Arc::clone(context))))
    }

    /// The value that all its rows have in a column, unless that is one of the file's own.
    pub(crate) fn constant(&self, origin: ColumnSource) -> Option<Value<'_>> {
        Some(match origin {
            ColumnSource::Data(_)
            | ColumnSource::RowPosition
            | ColumnSource::RowId
            | ColumnSource::RowSequence => return None,
            ColumnSource::FileNumber => self.kind.as_iceberg()?.number.into(),
            ColumnSource::Key(position) => (&self.partition.keys[position]).into(),
            ColumnSource::Path => self.url.as_str().into(),
            ColumnSource::Bucket => bucket_of(self.name()).into(),
            ColumnSource::FileSize => Value::Int(self.size as i64),
            ColumnSource::FileTime => {
                Value::TimestampTz(self.modified_at.0.saturating_mul(1000), Zone::UTC)
            }
            ColumnSource::PartitionPath => self.partition.name.as_str().into(),
        })
    }
}
