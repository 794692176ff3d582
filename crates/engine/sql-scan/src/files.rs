//! A table's data files, and the permits to read them. Every location goes through the catalog's check.

use std::io;
use std::sync::Arc;

use lakebinder_catalog::{FileAction, OpenTable, Permit};
use lakebinder_formats::Source;
use lakebinder_lake::{File, Folder};
use lakebinder_model::{Location, Timestamp};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};

use crate::context::{QueryContext, ScanSession};
use crate::format::FileHandle;
use crate::storage::StorageFormat;
use crate::table::ColumnSource;

pub fn storage_failure(location: impl std::fmt::Display, error: &io::Error) -> SqlError {
    ErrorCode::Storage.because(format!("{location}: {error}"))
}

/// Finds the permits for a table's locations. Most lie under the table's own, and need no other.
pub struct LocationPermits<'a> {
    session: &'a ScanSession,
    open: &'a OpenTable,
    actions: &'a [FileAction],
    own: Option<Arc<Permit>>,
}

impl<'a> LocationPermits<'a> {
    pub fn new(session: &'a ScanSession, open: &'a OpenTable, actions: &'a [FileAction]) -> Self {
        let own = open.table.definition.location().and_then(|it| {
            session.catalog.files().permit_in(&session.caller, open, it, actions).ok()
        });
        Self { session, open, actions, own: own.map(Arc::new) }
    }

    /// Also returns where the location really is.
    pub fn permit(&self, location: &str) -> Result<(Arc<Permit>, Location)> {
        if let Some(own) = &self.own
            && let Ok(real) = own.resolve(&Location::parse(location)?)
        {
            return Ok((Arc::clone(own), real));
        }
        let permit = self.session.catalog.files().permit_in(
            &self.session.caller,
            self.open,
            location,
            self.actions,
        )?;
        let real = permit.location().clone();
        Ok((Arc::new(permit), real))
    }
}

/// A partition, or the whole of a table that has none.
pub(crate) struct Partition {
    pub location: String,
    pub keys: Vec<Value<'static>>,
    /// The partition's name, such as `k=v/l=w`.
    pub name: String,
    pub storage_format: Arc<StorageFormat>,
}

pub(crate) struct DataFile {
    pub partition: Arc<Partition>,
    pub permit: Arc<Permit>,
    pub folder: Location,
    pub file: File,
    pub handle: Box<dyn FileHandle>,
}

/// Counts the bytes that are read from a file.
struct MeteredSource(Box<dyn Source>, Arc<QueryContext>);

impl Source for MeteredSource {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: std::ops::Range<u64>) -> io::Result<Vec<u8>> {
        if range.start > range.end || range.end > self.size() {
            return Err(io::Error::other("it points beyond its own end"));
        }
        if !self.1.is_restricted() {
            self.1.count((range.end - range.start) as usize, 0);
        }
        self.1.check().map_err(io::Error::other)?;
        self.0.read(range)
    }
}

impl DataFile {
    pub fn url(&self) -> String {
        format!("{}{}", self.folder, self.file.name).trim_end_matches('/').to_owned()
    }

    /// The file's name without its folder.
    pub fn name(&self) -> &str {
        if self.file.name.is_empty() { self.folder.name() } else { &self.file.name }
    }

    pub fn is_remote(&self) -> bool {
        self.folder.path().is_none()
    }

    pub fn open(&self, session: &ScanSession) -> io::Result<Arc<dyn Source>> {
        let folder = Folder::of(&self.permit)
            .descendant(&self.folder)
            .ok_or(io::ErrorKind::PermissionDenied)?;
        Ok(Arc::new(MeteredSource(
            session.lake.open(&folder, &self.file)?,
            Arc::clone(&session.context),
        )))
    }

    /// The value that all its rows have in a column, unless that is one of the file's own.
    pub fn constant(&self, origin: ColumnSource) -> Option<Value<'_>> {
        let Timestamp(modified_at) = self.file.modified_at;
        Some(match origin {
            ColumnSource::Data(_) => return None,
            ColumnSource::Key(position) => (&self.partition.keys[position]).into(),
            ColumnSource::Path => self.url().into(),
            ColumnSource::FileSize => Value::Int(self.file.size as i64),
            ColumnSource::FileTime => {
                Value::TimestampTz(modified_at.saturating_mul(1000), Zone::UTC)
            }
            ColumnSource::PartitionPath => self.partition.name.as_str().into(),
        })
    }
}
