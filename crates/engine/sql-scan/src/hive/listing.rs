//! The data files under a table's folders. Every place goes through the catalog's one check.

use std::io;
use std::sync::Arc;

use lakebinder_catalog::{FileAction, OpenTable, Permit, WriteSnapshot};
use lakebinder_formats::{
    EXCLUSIONS_PARAMETER, FileSelection, FileVersion, SKIPPED_PARAMETER, Source, is_hidden,
};
use lakebinder_iceberg::PlannedFile;
use lakebinder_lake::{File, Folder};
use lakebinder_model::{Location, Timestamp, compacted_in};

use super::table::Origin;
use super::test::Range;
use super::{Table, Test, partitions};
use crate::error::{Fault, Result, SqlError};
use crate::session::{Control, Session};
use crate::types::Value;
use crate::types::time::Zone;

const LISTING_THREADS: usize = 16;
const MOST_FILES: usize = 1_000_000;

pub(crate) fn storage_failure(place: impl std::fmt::Display, error: &io::Error) -> SqlError {
    Fault::Storage.because(format!("{place}: {error}"))
}

/// Finds the permits for a table's places. Most lie under the table's own, and need no other.
pub(crate) struct Places<'a> {
    session: &'a Session,
    open: &'a OpenTable,
    actions: &'a [FileAction],
    own: Option<Arc<Permit>>,
}

impl<'a> Places<'a> {
    pub fn new(session: &'a Session, open: &'a OpenTable, actions: &'a [FileAction]) -> Self {
        let own = open
            .table
            .definition
            .location()
            .and_then(|it| session.catalog.permit_in(&session.caller, open, it, actions).ok());
        Self { session, open, actions, own: own.map(Arc::new) }
    }

    /// With where the place really is.
    pub fn permit(&self, location: &str) -> Result<(Arc<Permit>, Location)> {
        if let Some(own) = &self.own
            && let Ok(real) = own.reach(&Location::parse(location)?)
        {
            return Ok((Arc::clone(own), real));
        }
        let permit = self.session.catalog.permit_in(
            &self.session.caller,
            self.open,
            location,
            self.actions,
        )?;
        let real = permit.location().clone();
        Ok((Arc::new(permit), real))
    }
}

pub(super) struct DataFile {
    pub partition: Arc<partitions::Folder>,
    pub permit: Arc<Permit>,
    pub folder: Location,
    pub file: File,
    /// For one of an Iceberg table, whose columns go by id.
    pub planned: Option<PlannedFile>,
}

/// Counts what is read of it.
struct Metered(Box<dyn Source>, Arc<Control>);

impl Source for Metered {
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

    /// Without its folder.
    pub fn name(&self) -> &str {
        if self.file.name.is_empty() { self.folder.name() } else { &self.file.name }
    }

    pub fn is_remote(&self) -> bool {
        self.folder.path().is_none()
    }

    pub fn open(&self, session: &Session) -> io::Result<Arc<dyn Source>> {
        let folder = Folder::of(&self.permit)
            .descendant(&self.folder)
            .ok_or(io::ErrorKind::PermissionDenied)?;
        Ok(Arc::new(Metered(session.lake.open(&folder, &self.file)?, Arc::clone(&session.control))))
    }

    /// The value that all its rows have in a column, unless that is one of the file's own.
    pub fn constant(&self, origin: Origin) -> Option<Value<'_>> {
        let Timestamp(modified_at) = self.file.modified_at;
        Some(match origin {
            Origin::Data(_) => return None,
            Origin::Key(position) => (&self.partition.keys[position]).into(),
            Origin::Path => self.url().into(),
            Origin::FileSize => Value::Int(self.file.size as i64),
            Origin::FileTime => Value::Zoned(modified_at.saturating_mul(1000), Zone::UTC),
            Origin::PartitionPath => self.partition.name.as_str().into(),
        })
    }
}

/// At any depth, each with its folder. What cannot be read fails, since passing it over would lose rows.
/// Those of writes that have not committed are among them.
pub(crate) fn data_files(
    session: &Session,
    snapshot: WriteSnapshot,
    permit: &Permit,
    start: &Location,
) -> Result<Vec<(Location, File)>> {
    selected_files(session, snapshot, permit, start, &FileSelection::default())
}

fn selected_files(
    session: &Session,
    snapshot: WriteSnapshot,
    permit: &Permit,
    start: &Location,
    selection: &FileSelection,
) -> Result<Vec<(Location, File)>> {
    let closed = |place: &dyn std::fmt::Display, why: &str| {
        Fault::Denied.because(format!("{place} cannot be read: {why}"))
    };
    let mut pending = vec![Folder::of(permit).descendant(start).ok_or_else(|| {
        closed(start, "it has moved, or is the result of another principal's query")
    })?];
    let mut files = Vec::new();
    while let Some(folder) = pending.pop() {
        let (place, listing) = (
            folder.location(),
            session
                .lake
                .list(&folder)
                .map_err(|error| storage_failure(folder.location(), &error))?,
        );
        let has = |name: &str, version| !is_hidden(name) && selection.has(place, name, version);
        for (name, why) in listing.unusable.iter().filter(|(name, _)| has(name, None)) {
            if !session.catalog.uncommitted_writes(snapshot)?.has_file(name) {
                return Err(closed(&format_args!("{place}{name}"), why));
            }
        }
        files.extend(
            listing
                .files
                .into_iter()
                .filter(|it| {
                    it.size > 0 && has(&it.name, Some(FileVersion(it.size, it.modified_at.0)))
                })
                .map(|file| (place.clone(), file)),
        );
        for name in listing.folders.iter().rev().filter(|name| has(name, None)) {
            pending.push(
                folder.child(name).map_err(|why| closed(&format_args!("{place}{name}"), why))?,
            );
        }
        check_count(files.len())?;
    }
    Ok(files)
}

fn check_count(files: usize) -> Result<()> {
    if files > MOST_FILES {
        Fault::Limit.err(format!("The query would read over {MOST_FILES} files of one table"))
    } else {
        Ok(())
    }
}

pub(super) fn of_folders(
    table: &Table,
    folders: Vec<partitions::Folder>,
    test: &Test,
) -> Result<Vec<Arc<DataFile>>> {
    let (session, folders) =
        (&table.session, folders.into_iter().map(Arc::new).collect::<Vec<_>>());
    let places = Places::new(session, &table.open, &[FileAction::List, FileAction::Read]);
    let selection =
        FileSelection::of_table(table.open.table.definition.parameter(EXCLUSIONS_PARAMETER))?;
    let list = |some: &[Arc<partitions::Folder>]| {
        let mut files = Vec::new();
        for partition in some {
            session.control.check()?;
            let (permit, location) = places.permit(&partition.location)?;
            let selection =
                selection.in_folder(&location, partition.reading.get(SKIPPED_PARAMETER))?;
            let found = selected_files(session, table.snapshot, &permit, &location, &selection)?;
            if found.is_empty() && compacted_in(location.as_str()).is_some() {
                return Fault::Storage
                    .err(format!("The merged files in {location} are gone. Run the query again"));
            }
            for (folder, file) in found {
                let file = DataFile {
                    partition: Arc::clone(partition),
                    permit: Arc::clone(&permit),
                    folder,
                    file,
                    planned: None,
                };
                let range = |column: usize| {
                    Some(Range::of(&file.constant(table.columns[column].origin)?).into_owned())
                };
                if test.may_hold(&range) {
                    files.push(Arc::new(file));
                }
            }
            check_count(files.len())?;
        }
        Ok(files)
    };
    let committed = |mut files: Vec<Arc<DataFile>>| {
        let uncommitted = session.catalog.uncommitted_writes(table.snapshot)?;
        files.retain(|it| !uncommitted.has_file(&it.file.name));
        Ok(files)
    };
    if folders.len() < 4 {
        return committed(list(&folders)?);
    }
    // Each listing of an object store is a round trip.
    let listed: Result<Vec<_>> = std::thread::scope(|threads| {
        let workers: Vec<_> = folders
            .chunks(folders.len().div_ceil(LISTING_THREADS))
            .map(|some| threads.spawn(|| list(some)))
            .collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|_| Fault::Internal.err("A listing failed")))
            .collect()
    });
    let files = listed?.concat();
    check_count(files.len()).and_then(|()| committed(files))
}
