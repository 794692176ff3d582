//! The step of a physical plan that reads files. Its partitions take pieces of work from one queue.
//! It has no statistics, so no query is ever answered from them.

use std::fmt;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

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
use futures_util::FutureExt;
use lakebinder_sql_functions::arrays::{batch_of, scalar};
use lakebinder_sql_functions::batches::expanded_bytes;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};
use serde::{Deserialize, Serialize};

use crate::files::DataFile;
use crate::pushdown::{Condition, PushdownPredicate};
use crate::readers::{Batches, ReadError, ReadRequest, Split, is_read_in_pieces};
use crate::table::ColumnSource;
use crate::{DynamicFilter, FilterId, PruningPredicate, ScanContext, ScanSchema, Table, TableSpec};

/// The parallelism on an object store, where readers mostly wait for I/O. Each may hold the whole of a file.
const REMOTE_READERS: RangeInclusive<usize> = 8..=64;

/// About what the steps above a reader hold for it.
const READER_BYTES: usize = 2 << 20;
/// A row that takes less than this needs no smaller batches.
const WIDE_ROW_BYTES: usize = 2 << 10;

/// A scan as data: its policy, its splits, and access to just their files.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScanSpec {
    pub(crate) table: Arc<TableSpec>,
    /// The columns to give, each with its name in the plan and its position in the table.
    pub(crate) columns: Vec<(String, usize)>,
    pub(crate) predicate: PruningPredicate,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) splits: Vec<Split>,
    pub(crate) partitions: usize,
    /// Each with the position of its column.
    pub(crate) dynamic_filters: Vec<(usize, FilterId)>,
}

impl ScanSpec {
    /// A scan that `has_limit` is likely to end early.
    pub(crate) fn partitions_for(
        splits: &[Split],
        threads: usize,
        context: &ScanContext,
        has_limit: bool,
    ) -> usize {
        let largest =
            splits.iter().filter(|it| it.file.is_remote()).map(|it| it.file.size as usize).max();
        let readers = largest.map_or(0, |bytes| {
            let fitting =
                if has_limit { 0 } else { context.buffer_bytes() / (bytes + READER_BYTES) };
            fitting.clamp(*REMOTE_READERS.start(), *REMOTE_READERS.end())
        });
        splits.len().clamp(1, threads.max(readers))
    }

    pub fn bytes(&self) -> u64 {
        self.splits.iter().map(|it| it.bytes.end - it.bytes.start).sum()
    }

    pub fn split_count(&self) -> usize {
        self.splits.len()
    }

    /// The paths of its files that are on the server's machine.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.splits.iter().filter_map(|it| it.file.path())
    }
}

struct ScanState {
    table: Arc<Table>,
    spec: ScanSpec,
    schema: SchemaRef,
    /// Positions in the table: of the columns to give, and of those to read from files.
    wanted: Vec<usize>,
    read: Vec<usize>,
    pushdowns: Vec<PushdownPredicate>,
    /// Those of the spec, and those that the joins above have added since.
    dynamic_filters: Mutex<Vec<(usize, FilterId)>>,
}

#[derive(Clone)]
pub struct ScanExec {
    work: Arc<ScanState>,
    next: Arc<AtomicUsize>,
    properties: Arc<PlanProperties>,
}

impl ScanExec {
    pub fn new(spec: ScanSpec, context: &Arc<ScanContext>) -> Result<Self> {
        Self::of(Table::new(Arc::clone(&spec.table), context)?.into(), spec)
    }

    pub(crate) fn of(table: Arc<Table>, spec: ScanSpec) -> Result<Self> {
        let typed = |(name, at): &(String, usize)| (name.clone(), table.columns[*at].kind.clone());
        let schema = ScanSchema::new(spec.columns.iter().map(typed).collect()).schema;
        let wanted = Vec::from_iter(spec.columns.iter().map(|it| it.1));
        let mut read: Vec<_> = wanted.iter().chain(table.policy.inputs()).copied().collect();
        read.retain(|position| {
            let origin = table.columns[*position].origin;
            matches!(origin, ColumnSource::Data(_)) || origin.is_of_row()
        });
        read.sort_unstable();
        read.dedup();
        let pushdown = |it: &Condition| PushdownPredicate::of_condition(it.column, it.expr.clone());
        let pushdowns = spec.conditions.iter().map(pushdown).collect::<Result<_>>()?;
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&schema)),
            Partitioning::UnknownPartitioning(spec.partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let dynamic_filters = spec.dynamic_filters.clone().into();
        let work = ScanState { table, spec, schema, wanted, read, pushdowns, dynamic_filters };
        Ok(Self { work: work.into(), next: Arc::default(), properties: properties.into() })
    }

    /// Whether it has this many rows. It reads them to find out.
    pub(crate) fn starts_with_rows(&self, wanted: usize) -> bool {
        let mut reader = Reader {
            work: Arc::clone(&self.work),
            next: Arc::default(),
            join_keys: Vec::new(),
            current: None,
            batch_rows: crate::BATCH_ROWS.min(wanted.max(1)),
            threads: 1,
            gathered: None,
        };
        let mut rows = 0;
        while rows < wanted
            && let Ok(Some(batch)) = reader.next_batch()
        {
            rows += batch.num_rows();
        }
        rows >= wanted
    }

    pub fn spec(&self) -> &ScanSpec {
        &self.work.spec
    }

    /// The spec with the dynamic filters that have been added.
    pub fn to_spec(&self) -> ScanSpec {
        ScanSpec { dynamic_filters: self.work.dynamic_filters().clone(), ..self.spec().clone() }
    }

    /// Scans that read each split once between them, and about as many bytes each.
    pub fn divided(&self, count: usize) -> Result<Vec<Self>> {
        let (mut shares, spec) = (vec![(0, Vec::new()); count], self.spec());
        for split in &spec.splits {
            if let Some((bytes, splits)) = shares.iter_mut().min_by_key(|it| it.0) {
                *bytes += split.bytes.end - split.bytes.start;
                splits.push(split.clone());
            }
        }
        let empty = ScanSpec { splits: Vec::new(), ..self.to_spec() };
        let scan = |(_, splits)| {
            Self::of(Arc::clone(&self.work.table), ScanSpec { splits, ..empty.clone() })
        };
        shares.into_iter().map(scan).collect()
    }

    /// Adds a dynamic filter on a column. Returns false if it cannot, as for a masked column: which rows are dropped
    /// early must not depend on a hidden value.
    pub fn add_dynamic_filter(&self, name: &str, filter: FilterId) -> bool {
        let ScanState { table, schema, wanted, .. } = &*self.work;
        let position = schema.index_of(name).ok().map(|at| wanted[at]);
        let position = position
            .filter(|it| !table.policy.masks(*it) && !table.columns[*it].origin.is_of_row());
        let mut known = self.work.dynamic_filters();
        let new = position.map(|it| (it, filter)).filter(|it| !known.contains(it));
        known.extend(new);
        position.is_some()
    }
}

/// Each filter has the position of its column.
type JoinKeys = Vec<(usize, Arc<DynamicFilter>)>;

struct Reader {
    work: Arc<ScanState>,
    next: Arc<AtomicUsize>,
    join_keys: JoinKeys,
    current: Option<(usize, Batches)>,
    batch_rows: usize,
    threads: usize,
    /// The rows and the bytes that a step above may have gathered into one batch. `None` if that cannot be helped.
    gathered: Option<(usize, usize)>,
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let work = &*self.work;
        loop {
            let Some((number, batches)) = &mut self.current else {
                let number = self.next.fetch_add(1, Ordering::Relaxed);
                let Some(split) = work.spec.splits.get(number) else { return Ok(None) };
                let Some(pushdowns) = work.pushdowns_for(&split.file, &self.join_keys) else {
                    continue;
                };
                // Count the whole split. With a limit on scanned bytes, the true count would leak the statistics of
                // hidden rows.
                if work.table.context.is_restricted() {
                    work.table.context.count((split.bytes.end - split.bytes.start) as usize, 0)?;
                }
                let request = ReadRequest {
                    table: &work.table,
                    columns: &work.read,
                    predicate: &work.spec.predicate,
                    split,
                    batch_rows: self.batch_rows,
                    threads: self.threads,
                };
                self.current = Some((
                    number,
                    work.read_step(&split.file, || split.file.handle().open(&request, pushdowns))?,
                ));
                continue;
            };
            let file = &work.spec.splits[*number].file;
            match work.read_step(file, || batches.next().transpose())? {
                Some((columns, rows)) => {
                    let batch = work.finish(file, &columns, rows)?;
                    return self.check_width(&batch).map(|()| Some(batch));
                }
                None => self.current = None,
            }
        }
    }

    /// DataFusion's steps gather batches by their number of rows alone, so wide rows need a smaller number.
    fn check_width(&mut self, batch: &RecordBatch) -> Result<()> {
        let (context, count) = (&self.work.table.context, batch.num_rows());
        let Some((rows, bytes)) = &mut self.gathered else { return Ok(()) };
        if *rows >= self.batch_rows {
            (*rows, *bytes) = (0, 0);
        }
        *rows += count;
        if batch.get_array_memory_size() > count * WIDE_ROW_BYTES {
            *bytes += batch.columns().iter().map(|it| expanded_bytes(it)).sum::<usize>();
        }
        if *bytes <= context.buffer_bytes() {
            return Ok(());
        }
        self.gathered = None;
        match context.server.may_restart()? {
            true => ErrorCode::BatchSize.err("The rows are too wide for --query-memory"),
            false => Ok(()),
        }
    }
}

impl ScanState {
    fn dynamic_filters(&self) -> MutexGuard<'_, Vec<(usize, FilterId)>> {
        self.dynamic_filters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn join_keys(&self) -> JoinKeys {
        let (filters, mut keys) = (self.dynamic_filters().clone(), Vec::new());
        for (position, filter) in filters {
            keys.extend(
                self.table.context.dynamic_filters.wait(filter).await.map(|it| (position, it)),
            );
        }
        keys
    }

    /// `None` if no row of the file can join.
    fn pushdowns_for(
        &self,
        file: &DataFile,
        join_keys: &JoinKeys,
    ) -> Option<Vec<PushdownPredicate>> {
        let mut pushdowns = [&self.table.policy.pushdowns[..], &self.pushdowns].concat();
        for (position, keys) in join_keys {
            match file.constant(self.table.columns[*position].origin) {
                Some(value) if !keys.may_have_one(value.int()) => return None,
                Some(_) => {}
                None => pushdowns.push(PushdownPredicate::of_keys(*position, Arc::clone(keys))),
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
        let waits = file.is_remote() || is_read_in_pieces(file);
        let outcome = if waits { tokio::task::block_in_place(step) } else { step() };
        outcome.map_err(|ReadError(cause)| {
            // A cause can quote a value or name a column, and a file's path can hold a hidden partition's values.
            ErrorCode::BadData.because(match self.table.is_restricted {
                true => format!(
                    "Cannot read a file of {}: only a reader of the whole table is told why",
                    self.table.name
                ),
                false => format!("Cannot read {}: {cause}", file.url),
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
        self.table.context.count(0, rows)?;
        let (columns, rows) = self.table.policy.apply(column, rows, &self.wanted)?;
        batch_of(Arc::clone(&self.schema), columns, rows)
    }
}

/// Tokio keeps the task that this one woke last from the other threads, until this one gives way. Its own `yield_now`
/// would then keep this one from them.
async fn share_tasks() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ScanExec: {}, splits={}", self.work.table.name, self.work.spec.splits.len())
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
        context: Arc<TaskContext>,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        let (work, next) = (Arc::clone(&self.work), Arc::clone(&self.next));
        let batches = async move {
            let join_keys = work.join_keys().await;
            share_tasks().await;
            let mut reader = Reader {
                join_keys,
                threads: context.session_config().target_partitions() / work.spec.partitions,
                work,
                next,
                current: None,
                batch_rows: context.session_config().batch_size(),
                gathered: Some((0, 0)),
            };
            futures_util::stream::iter(std::iter::from_fn(move || {
                reader.next_batch().map_err(SqlError::into).transpose()
            }))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.flatten_stream())))
    }
}
