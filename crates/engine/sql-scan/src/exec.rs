//! The step of a physical plan that reads files. Its partitions take pieces of work from one queue.
//! It has no statistics, so no query is ever answered from them.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream,
};
use lakebinder_sql_functions::arrays::{batch_of, scalar};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};

use crate::files::DataFile;
use crate::pushdown::PushdownPredicate;
use crate::readers::{Batches, ReadError, ReadRequest, Split};
use crate::table::ColumnSource;
use crate::{DynamicFilter, PruningPredicate, Table};

/// The minimum parallelism on an object store, where readers mostly wait for I/O.
const REMOTE_READERS: usize = 8;

struct ScanState {
    table: Arc<Table>,
    schema: SchemaRef,
    /// Positions in the table: of the columns to give, and of those to read from files.
    wanted: Vec<usize>,
    read: Vec<usize>,
    predicate: PruningPredicate,
    pushdowns: Vec<PushdownPredicate>,
    /// The dynamic filters that joins above will fill in, each with the position of its column.
    join_keys: Mutex<Vec<(usize, PendingKeys)>>,
    splits: Vec<Split>,
}

type PendingKeys = Arc<OnceLock<Arc<DynamicFilter>>>;

#[derive(Clone)]
pub struct ScanExec {
    work: Arc<ScanState>,
    next: Arc<AtomicUsize>,
    properties: Arc<PlanProperties>,
}

impl ScanExec {
    pub(crate) fn new(
        table: Arc<Table>,
        schema: SchemaRef,
        wanted: Vec<usize>,
        predicate: PruningPredicate,
        pushdowns: Vec<PushdownPredicate>,
        files: &[Arc<DataFile>],
        threads: usize,
    ) -> Self {
        let mut read: Vec<_> = wanted.iter().chain(table.policy.inputs()).copied().collect();
        read.retain(|position| matches!(table.columns[*position].origin, ColumnSource::Data(_)));
        read.sort_unstable();
        read.dedup();
        let splits: Vec<_> = files.iter().flat_map(Split::all_of).collect();
        let readers = if files.iter().any(|file| file.is_remote()) {
            threads.max(REMOTE_READERS)
        } else {
            threads
        };
        let partitioning = Partitioning::UnknownPartitioning(splits.len().clamp(1, readers));
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&schema)),
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            work: Arc::new(ScanState {
                table,
                schema,
                wanted,
                read,
                predicate,
                pushdowns,
                join_keys: Mutex::default(),
                splits,
            }),
            next: Arc::default(),
            properties: Arc::new(properties),
        }
    }

    /// Adds a dynamic filter on a column. Returns false if it cannot, as for a masked column: which rows are dropped
    /// early must not depend on a hidden value.
    pub fn add_dynamic_filter(&self, name: &str, keys: &PendingKeys) -> bool {
        let ScanState { table, schema, wanted, join_keys, .. } = &*self.work;
        let position =
            schema.index_of(name).ok().map(|at| wanted[at]).filter(|it| !table.policy.masks(*it));
        join_keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(position.map(|it| (it, Arc::clone(keys))));
        position.is_some()
    }
}

struct Worker {
    work: Arc<ScanState>,
    next: Arc<AtomicUsize>,
    current: Option<(usize, Batches)>,
}

impl Worker {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let work = &*self.work;
        loop {
            work.table.session.context.check()?;
            let Some((number, batches)) = &mut self.current else {
                let number = self.next.fetch_add(1, Ordering::Relaxed);
                let Some(split) = work.splits.get(number) else { return Ok(None) };
                let Some(pushdowns) = work.pushdowns_for(&split.file) else { continue };
                // Count the whole split. With a limit on scanned bytes, the true count would leak the statistics of
                // hidden rows.
                if work.table.session.context.is_restricted() {
                    work.table
                        .session
                        .context
                        .count((split.bytes.end - split.bytes.start) as usize, 0);
                }
                let request = ReadRequest {
                    table: &work.table,
                    columns: &work.read,
                    predicate: &work.predicate,
                    split,
                };
                self.current = Some((
                    number,
                    work.read_step(&split.file, || split.file.handle.open(&request, pushdowns))?,
                ));
                continue;
            };
            let file = &work.splits[*number].file;
            match work.read_step(file, || batches.next().transpose())? {
                Some((columns, rows)) => return work.finish(file, &columns, rows).map(Some),
                None => self.current = None,
            }
        }
    }
}

impl ScanState {
    /// `None` if no row of the file can join.
    fn pushdowns_for(&self, file: &DataFile) -> Option<Vec<PushdownPredicate>> {
        let mut pushdowns = [&self.table.policy.pushdowns[..], &self.pushdowns].concat();
        let join_keys = self.join_keys.lock().unwrap_or_else(PoisonError::into_inner);
        for (position, keys) in
            join_keys.iter().filter_map(|(position, keys)| Some((*position, keys.get()?)))
        {
            match file.constant(self.table.columns[position].origin) {
                Some(value) if !keys.may_have_one(value.int()) => return None,
                Some(_) => {}
                None => pushdowns.push(PushdownPredicate::of_keys(position, Arc::clone(keys))),
            }
        }
        Some(pushdowns)
    }

    /// Names the file if a step fails. The readers of some formats panic on a corrupt one.
    fn read_step<T>(
        &self,
        file: &DataFile,
        step: impl FnOnce() -> Result<T, ReadError>,
    ) -> Result<T> {
        let step =
            || catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| Err("it is corrupt".into()));
        let outcome = if file.is_remote() { tokio::task::block_in_place(step) } else { step() };
        outcome.map_err(|ReadError(cause)| {
            // A cause can quote a value, or name a column.
            let cause = if self.table.is_restricted {
                "only a reader of the whole table is told why"
            } else {
                &cause
            };
            let stopped = self.table.session.context.check().err();
            stopped.unwrap_or_else(|| {
                ErrorCode::BadData.because(format!("Cannot read {}: {cause}", file.url()))
            })
        })
    }

    fn finish(&self, file: &DataFile, read: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let column = |position: usize| -> Result<ArrayRef> {
            let column = &self.table.columns[position];
            match (file.constant(column.origin), self.read.binary_search(&position)) {
                (Some(value), _) => Ok(scalar(&value, &column.kind)?.to_array_of_size(rows)?),
                (None, Ok(at)) => Ok(Arc::clone(&read[at])),
                (None, Err(_)) => ErrorCode::Internal.err("A column was not read"),
            }
        };
        self.table.session.context.count(0, rows);
        let (columns, rows) = self.table.policy.apply(column, rows, &self.wanted)?;
        batch_of(Arc::clone(&self.schema), columns, rows)
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "ScanExec: {}, splits={}",
            self.work.table.open.table.name,
            self.work.splits.len()
        )
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    /// A recursive query also calls this to restart the scan.
    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { next: Arc::default(), ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        _: usize,
        _: Arc<TaskContext>,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        let mut worker =
            Worker { work: Arc::clone(&self.work), next: Arc::clone(&self.next), current: None };
        let batches =
            std::iter::from_fn(move || worker.next_batch().map_err(SqlError::into).transpose());
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            futures_util::stream::iter(batches),
        )))
    }
}
