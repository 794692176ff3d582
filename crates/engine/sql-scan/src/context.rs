//! What the scans of one query run with, in a worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use lakebinder_lake::FileReader;
use lakebinder_sql_syntax::Result;

use crate::delta::{DeltaReply, DeltaRequest};
use crate::{DataFile, DynamicFilters, FooterCache, PruningPredicate, Rows};

/// The server hears of the scanned bytes in steps of this size.
const REPORTED_BYTES: usize = 1 << 20;

/// What a scan asks of the server. A table is named by [`TableSpec::number`](crate::TableSpec::number).
pub trait ScanServer: Send + Sync {
    /// The keys of the partitions in which a row may pass.
    fn partition_keys(&self, table: usize, predicate: &PruningPredicate) -> Result<Rows>;

    /// `kept` has a verdict for each of the partitions that were listed last.
    fn files(
        &self,
        table: usize,
        predicate: &PruningPredicate,
        kept: Option<Vec<bool>>,
    ) -> Result<Vec<Arc<DataFile>>>;

    /// Lists different tables at once. `None` for one that fails.
    fn files_of_each(&self, wanted: Vec<WantedFiles>) -> Result<Vec<Option<Vec<Arc<DataFile>>>>>;

    fn delta(&self, log: usize, request: DeltaRequest) -> Result<DeltaReply>;

    fn count(&self, bytes: usize, rows: usize) -> Result<()>;

    /// Whether the query may start again with smaller batches. If so, the caller must fail.
    fn may_restart(&self) -> Result<bool>;
}

/// The arguments of [`ScanServer::files`].
pub type WantedFiles = (usize, PruningPredicate, Option<Vec<bool>>);

pub struct ScanContext {
    pub server: Arc<dyn ScanServer>,
    pub(crate) footers: Arc<FooterCache>,
    pub reader: FileReader,
    pub dynamic_filters: Arc<DynamicFilters>,
    /// The limit for all queries on this machine.
    pub memory_bytes: usize,
    is_restricted: AtomicBool,
    unreported_bytes: AtomicUsize,
    unreported_rows: AtomicUsize,
}

impl ScanContext {
    pub fn new(
        server: Arc<dyn ScanServer>,
        footers: Arc<FooterCache>,
        reader: FileReader,
        dynamic_filters: Arc<DynamicFilters>,
        memory_bytes: usize,
    ) -> Self {
        let (is_restricted, unreported_bytes, unreported_rows) = Default::default();
        Self {
            server,
            footers,
            reader,
            dynamic_filters,
            memory_bytes,
            is_restricted,
            unreported_bytes,
            unreported_rows,
        }
    }

    /// The size at which a batch ends before it has all its rows.
    pub fn batch_bytes(&self) -> usize {
        (self.memory_bytes / 64).min(8 << 20)
    }

    /// The most that a step may hold at once without asking the memory pool.
    pub fn buffer_bytes(&self) -> usize {
        (self.memory_bytes / 16).max(4 << 20)
    }

    /// Says that the query reads a table of which the caller may see only a part.
    pub fn restrict(&self) {
        self.is_restricted.store(true, Ordering::Relaxed);
    }

    pub fn is_restricted(&self) -> bool {
        self.is_restricted.load(Ordering::Relaxed)
    }

    pub(crate) fn count(&self, bytes: usize, rows: usize) -> Result<()> {
        self.unreported_rows.fetch_add(rows, Ordering::Relaxed);
        let unreported = self.unreported_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if unreported < REPORTED_BYTES { Ok(()) } else { self.report() }
    }

    /// Tells the server what has been scanned since it last heard.
    pub fn report(&self) -> Result<()> {
        match [&self.unreported_bytes, &self.unreported_rows]
            .map(|it| it.swap(0, Ordering::Relaxed))
        {
            [0, 0] => Ok(()),
            [bytes, rows] => self.server.count(bytes, rows),
        }
    }
}
