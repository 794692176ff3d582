//! Lists the data files in the folders of a Hive table.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lakebinder_catalog::{FileAction, Permit, WriteSnapshot};
use lakebinder_formats::{
    EXCLUSIONS_PARAMETER, FileSelection, FileVersion, SKIPPED_PARAMETER, is_hidden,
};
use lakebinder_lake::{CONCURRENT_LISTINGS, File, Folder};
use lakebinder_model::{Location, compacted_in};
use lakebinder_sql_syntax::{ErrorCode, Result};

use super::buckets::{Buckets, bucket_of};
use super::{OwnObject, symlinks};
use crate::files::{DataFile, Partition};
use crate::format::FileKind;
use crate::permits::{LocationPermits, storage_failure};
use crate::pruning::Range;
use crate::session::ScanSession;
use crate::{PruningPredicate, TableSource};

const MAX_FILES: usize = 1_000_000;

/// The files under `start` at any depth, each with its folder. They include those of uncommitted writes.
/// An unreadable file is an error, since skipping it would lose rows.
pub fn data_files(
    session: &ScanSession,
    snapshot: WriteSnapshot,
    permit: &Permit,
    start: (&Location, OwnObject),
) -> Result<Vec<(Location, File)>> {
    selected_files(session, snapshot, permit, start, &FileSelection::default())
}

fn selected_files(
    session: &ScanSession,
    snapshot: WriteSnapshot,
    permit: &Permit,
    (start, own_object): (&Location, OwnObject),
    selection: &FileSelection,
) -> Result<Vec<(Location, File)>> {
    let closed = |location: &dyn std::fmt::Display, why: &str| {
        ErrorCode::Denied.because(format!("{location} cannot be read: {why}"))
    };
    let mut pending = vec![Folder::of(permit).descendant(start).ok_or_else(|| {
        closed(start, "it has moved, or is the result of another principal's query")
    })?];
    let mut files = Vec::new();
    while let Some(folder) = pending.pop() {
        let (location, listing) = (
            folder.location(),
            (if folder.location() == start { own_object } else { OwnObject::Never })
                .list(&session.lake, &folder)
                .map_err(|error| storage_failure(folder.location(), &error))?,
        );
        let has = |name: &str, version| !is_hidden(name) && selection.has(location, name, version);
        for (name, why) in listing.unusable.iter().filter(|(name, _)| has(name, None)) {
            if !session.catalog.write_log().uncommitted(snapshot)?.has_file(name) {
                return Err(closed(&format_args!("{location}{name}"), why));
            }
        }
        session.context.add_listed(0, listing.files.len())?;
        files.extend(
            listing
                .files
                .into_iter()
                .filter(|it| {
                    it.size > 0 && has(&it.name, Some(FileVersion(it.size, it.modified_at.0)))
                })
                .map(|file| (location.clone(), file)),
        );
        for name in listing.folders.iter().rev().filter(|name| has(name, None)) {
            pending.push(
                folder.child(name).map_err(|why| closed(&format_args!("{location}{name}"), why))?,
            );
        }
        check_count(files.len())?;
    }
    Ok(files)
}

fn check_count(files: usize) -> Result<()> {
    if files > MAX_FILES {
        ErrorCode::Limit.err(format!("The query would read over {MAX_FILES} files of one table"))
    } else {
        Ok(())
    }
}

pub(super) fn of_folders(
    table: &TableSource,
    folders: Vec<Partition>,
    predicate: &PruningPredicate,
) -> Result<Vec<Arc<DataFile>>> {
    let (session, folders) =
        (&table.session, folders.into_iter().map(Arc::new).collect::<Vec<_>>());
    let permits = LocationPermits::new(session, &table.open, &[FileAction::List, FileAction::Read]);
    let selection =
        FileSelection::of_table(table.open.table.definition.parameter(EXCLUSIONS_PARAMETER))?;
    let (count, session) = (AtomicUsize::new(0), &prelisting(session, &permits, &folders));
    let list = |partition: &Arc<Partition>| {
        session.context.check()?;
        let (permit, location) = permits.permit(&partition.location)?;
        let format = &partition.storage_format;
        let selection = selection.in_folder(&location, format.get(SKIPPED_PARAMETER))?;
        let start = (&location, OwnObject::of(&partition.location, format.is_crawled()));
        let mut found = selected_files(session, table.snapshot, &permit, start, &selection)?;
        if found.is_empty() && compacted_in(location.as_str()).is_some() {
            return ErrorCode::Storage
                .err(format!("The merged files in {location} are gone. Run the query again"));
        }
        if let Some(buckets) = &format.buckets {
            prune_buckets(&mut found, buckets, predicate);
        }
        let found = match format.is_symlinked {
            true => symlinks::targets(table, &permits, (&permit, found))?,
            false => found
                .into_iter()
                .map(|(folder, file)| (Arc::clone(&permit), folder, file))
                .collect(),
        };
        let mut files = Vec::new();
        for (permit, folder, file) in found {
            let file =
                DataFile::new(session, &permit, (&folder, &file), partition, FileKind::Hive)?;
            let range = |column: usize| {
                Some(Range::of(&file.constant(table.spec.columns[column].origin)?).into_owned())
            };
            files.extend(predicate.may_match(&range).then(|| Arc::new(file)));
        }
        check_count(files.len() + count.fetch_add(files.len(), Ordering::Relaxed)).map(|()| files)
    };
    let mut files = in_parallel(&folders, list)?;
    let uncommitted = session.catalog.write_log().uncommitted(table.snapshot)?;
    files.retain(|it| !uncommitted.has_file(it.name()));
    Ok(files)
}

/// A session that has listed the folder which the partitions have in common, if that saves requests.
fn prelisting(
    session: &ScanSession,
    permits: &LocationPermits<'_>,
    partitions: &[Arc<Partition>],
) -> ScanSession {
    let lake = || {
        let locations = || partitions.iter().map(|it| it.location.as_str());
        let (first, last) = (locations().min()?, locations().max()?);
        let shared = first.bytes().zip(last.bytes()).take_while(|it| it.0 == it.1).count();
        let top = &first[..=first.as_bytes()[..shared].iter().rposition(|it| *it == b'/')?];
        let (permit, top) = permits.within_table(top)?;
        Some(session.lake.prelisting(&Folder::of(&permit).descendant(&top)?, partitions.len()))
    };
    ScanSession { lake: lake().unwrap_or_else(|| session.lake.clone()), ..session.clone() }
}

/// Nothing is pruned in a folder with a file whose name gives no bucket, since its buckets are then in doubt.
fn prune_buckets(
    files: &mut Vec<(Location, File)>,
    buckets: &Buckets,
    predicate: &PruningPredicate,
) {
    let number = |file: &File| bucket_of(&file.name).filter(|it| *it < buckets.count);
    if let Some(wanted) = buckets.matching(predicate)
        && files.iter().all(|it| number(&it.1).is_some())
    {
        files.retain(|it| number(&it.1).is_some_and(|it| wanted.contains(&it)));
    }
}

/// Each listing of an object store is a round trip.
pub(super) fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    list: impl Fn(&T) -> Result<Vec<U>> + Sync,
) -> Result<Vec<U>> {
    let some = |items: &[T]| items.iter().map(&list).collect::<Result<Vec<_>>>();
    if items.len() < 4 {
        return Ok(some(items)?.into_iter().flatten().collect());
    }
    let listed: Result<Vec<_>> = std::thread::scope(|threads| {
        let chunks = items.chunks(items.len().div_ceil(CONCURRENT_LISTINGS));
        let workers = Vec::from_iter(chunks.map(|items| threads.spawn(|| some(items))));
        let failed = |_| ErrorCode::Internal.err("A listing failed");
        workers.into_iter().map(|worker| worker.join().unwrap_or_else(failed)).collect()
    });
    Ok(listed?.into_iter().flatten().flatten().collect())
}
