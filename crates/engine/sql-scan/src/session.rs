//! What the server keeps for the scans of one query.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use lakebinder_catalog::{Catalog, OpenTable, WriteSnapshot};
use lakebinder_iceberg::Iceberg;
use lakebinder_lake::Lake;
use lakebinder_model::{Caller, ObjectId, Scanned, Timestamp};
use lakebinder_sql_syntax::{Result, SqlError};

use crate::delta::LogFile;
use crate::iceberg::IcebergReads;

/// Who reads, and the catalog and storage that they read from.
#[derive(Clone)]
pub struct ScanSession {
    pub catalog: Arc<Catalog>,
    pub lake: Lake,
    pub iceberg: Iceberg,
    /// How long a worker may use its access to a file.
    pub access_lifetime: Duration,
    pub caller: Caller,
    pub started_at: Timestamp,
    pub context: Arc<QueryContext>,
    pub dialect: lakebinder_model::Dialect,
    /// Whether text that is longer than its column is left uncut, and timestamps keep their microseconds.
    pub reads_whole_values: bool,
}

impl ScanSession {
    /// Every use of a table in one query sees the same writes.
    pub(crate) fn snapshot_for(&self, open: &OpenTable) -> Result<WriteSnapshot> {
        let mut known = self.context.snapshots.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match known.entry(open.table.id) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(self.catalog.write_log().snapshot()?),
        })
    }
}

/// About what a partition, and a file with its presigned URL, take until a worker has them.
const PARTITION_BYTES: usize = 512;
const FILE_BYTES: usize = 1024;

type StopAction = Box<dyn FnOnce(SqlError) + Send>;

/// The state that all parts of one query share. It cancels the query, and counts what the query reads.
#[derive(Default)]
pub struct QueryContext {
    snapshots: Mutex<HashMap<ObjectId, WriteSnapshot>>,
    pub(crate) iceberg_reads: IcebergReads,
    pub(crate) delta_logs: Mutex<HashMap<ObjectId, Arc<Vec<LogFile>>>>,
    reason: OnceLock<SqlError>,
    on_stop: Mutex<Vec<StopAction>>,
    bytes: AtomicI64,
    rows: AtomicI64,
    scan_limit: OnceLock<(i64, SqlError)>,
    is_restricted: AtomicBool,
    listed_bytes: AtomicUsize,
}

impl QueryContext {
    /// Gives the id under which the catalog knows the running statement. The snapshots that it reads are recorded for it.
    pub fn identify(&self, id: &str) {
        let _ = self.iceberg_reads.reader.set(id.to_owned());
    }

    /// The first reason is the one that the query fails with.
    pub fn stop(&self, reason: SqlError) {
        let reason = self.reason.get_or_init(|| reason);
        let actions =
            std::mem::take(&mut *self.on_stop.lock().unwrap_or_else(PoisonError::into_inner));
        actions.into_iter().for_each(|action| action(reason.clone()));
    }

    /// Runs `action` with the reason when the query is stopped, or at once if it has been.
    pub fn on_stop(&self, action: impl FnOnce(SqlError) + Send + 'static) {
        self.on_stop.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(action));
        if let Err(reason) = self.check() {
            self.stop(reason);
        }
    }

    /// Fails if the query has been stopped.
    pub fn check(&self) -> Result<()> {
        self.reason.get().cloned().map_or(Ok(()), Err)
    }

    /// Counts what the server is listing as memory of the query. Fails if the query has been stopped.
    pub fn add_listed(&self, partitions: usize, files: usize) -> Result<()> {
        self.listed_bytes
            .fetch_add(partitions * PARTITION_BYTES + files * FILE_BYTES, Ordering::Relaxed);
        self.check()
    }

    pub fn clear_listed(&self) {
        self.listed_bytes.store(0, Ordering::Relaxed);
    }

    /// Zero once the query is stopped.
    pub fn listed_bytes(&self) -> usize {
        self.check().map_or(0, |()| self.listed_bytes.load(Ordering::Relaxed))
    }

    pub fn count(&self, bytes: usize, rows: usize) {
        self.rows.fetch_add(rows as i64, Ordering::Relaxed);
        let total = self.bytes.fetch_add(bytes as i64, Ordering::Relaxed) + bytes as i64;
        if let Some((_, reason)) = self.scan_limit.get().filter(|(max, _)| total > *max) {
            self.stop(reason.clone());
        }
    }

    /// Stops the query with `reason` once it has scanned more than `max` bytes.
    pub fn limit_scanned_bytes(&self, max: i64, reason: SqlError) {
        let _ = self.scan_limit.set((max, reason));
    }

    /// Says that the query reads a table of which the caller may see only a part.
    pub fn restrict(&self) {
        self.is_restricted.store(true, Ordering::Relaxed);
    }

    pub fn is_restricted(&self) -> bool {
        self.is_restricted.load(Ordering::Relaxed)
    }

    /// `None` for a restricted query, where the counts could tell of hidden rows.
    pub fn scanned(&self) -> Option<Scanned> {
        let [bytes, rows] = [&self.bytes, &self.rows].map(|count| count.load(Ordering::Relaxed));
        (!self.is_restricted()).then_some(Scanned { bytes, rows })
    }
}
