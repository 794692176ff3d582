//! What one statement reads of each Iceberg table. Every use of a table sees the same snapshot, which cannot expire
//! before the statement ends.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use lakebinder_catalog::OpenTable;
use lakebinder_iceberg::spec::SnapshotRef;
use lakebinder_iceberg::{Filter, IcebergTable};
use lakebinder_model::{ObjectId, excerpt};
use lakebinder_sql_syntax::{ErrorCode, Result};

use super::metadata_failure;
use crate::{AsOf, ScanSession};

#[derive(Default)]
pub(crate) struct IcebergReads {
    /// The statement's id. One that only plans has none.
    pub reader: OnceLock<String>,
    recorded: Mutex<HashSet<(ObjectId, i64)>>,
    tables: Mutex<HashMap<ObjectId, TableRead>>,
}

/// Time travel is left out, since no commit changes what it reads.
#[derive(Clone)]
pub struct TableRead {
    pub snapshot: Option<SnapshotRef>,
    /// How often the statement and its views name the table.
    pub uses: usize,
    /// One for each listing of its files.
    pub filters: Vec<Filter>,
}

impl IcebergReads {
    fn tables(&self) -> MutexGuard<'_, HashMap<ObjectId, TableRead>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn of(&self, table: ObjectId) -> Option<TableRead> {
        self.tables().get(&table).cloned()
    }

    pub(super) fn add_filter(&self, table: ObjectId, filter: &Filter) {
        self.tables().entry(table).and_modify(|it| it.filters.push(filter.clone()));
    }
}

/// Opens a table, with the snapshot that the statement reads.
pub(super) fn open_snapshot(
    session: &ScanSession,
    open: &OpenTable,
    as_of: Option<&AsOf>,
) -> Result<(IcebergTable, Option<SnapshotRef>)> {
    let (reads, id, failure) =
        (&session.context.iceberg_reads, open.table.id, |error| metadata_failure(open, error));
    let mut table = session.iceberg.open(&session.caller, open.clone()).map_err(failure)?;
    loop {
        let current = table.document.table().map_err(failure)?.current_snapshot().cloned();
        let snapshot = match as_of {
            Some(as_of) => Some(chosen(&table, as_of)?),
            None => reads.tables().get(&id).map_or(current, |it| it.snapshot.clone()),
        };
        let is_new = |snapshot: &i64| {
            reads.recorded.lock().unwrap_or_else(PoisonError::into_inner).insert((id, *snapshot))
        };
        if let Some((reader, wanted)) = reads
            .reader
            .get()
            .filter(|_| !open.is_native())
            .zip(snapshot.as_ref().map(|it| it.snapshot_id()).filter(is_new))
        {
            session.catalog.write_log().record_read(reader, open, wanted)?;
            let latest = table.latest().map_err(failure)?;
            if latest.document.table().map_err(failure)?.snapshot_by_id(wanted).is_none() {
                table = latest;
                continue;
            }
        }
        if as_of.is_none() {
            let first = TableRead { snapshot: snapshot.clone(), uses: 0, filters: Vec::new() };
            reads.tables().entry(id).or_insert(first).uses += 1;
        }
        return Ok((table, snapshot));
    }
}

fn chosen(table: &IcebergTable, as_of: &AsOf) -> Result<SnapshotRef> {
    let metadata = table.document.table()?;
    let (id, missing) = match as_of {
        AsOf::Snapshot(id) => (Some(*id), format!("Iceberg snapshot ID does not exist: {id}")),
        AsOf::Reference(name) => (
            table.document.refs().get(name).map(|it| it.snapshot_id),
            format!("The table has no branch or tag '{}'", excerpt(name)),
        ),
        AsOf::Time(time) => (
            metadata.history().iter().rfind(|it| it.timestamp_ms <= *time).map(|it| it.snapshot_id),
            "The table has no snapshot at or before that time".to_owned(),
        ),
    };
    id.and_then(|id| metadata.snapshot_by_id(id))
        .cloned()
        .ok_or_else(|| ErrorCode::NotFound.because(missing))
}
