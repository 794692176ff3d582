//! Batches that wait in memory or on disk, and rows that are cut into such buckets by the hash of their keys.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::metrics::Count;
use lakebinder_sql_functions::batches::compacted;
use lakebinder_sql_scan::SpillFile;

use super::tasks::locked;
use crate::execution::scans_of;

const MIN_BUCKETS: usize = 64;
/// Rows are cut once this many are there, so that each bucket gets a piece worth handling.
const GATHERED_ROWS: usize = 1 << 17;

#[derive(Clone)]
pub enum StoredBatch {
    InMemory(RecordBatch),
    Spilled(Arc<Mutex<SpillFile>>, Range<u64>),
}

impl StoredBatch {
    pub fn read(self) -> Result<RecordBatch> {
        match self {
            Self::InMemory(batch) => Ok(batch),
            Self::Spilled(file, range) => Ok(locked(&file).read(range)?),
        }
    }

    pub fn spill(&mut self, file: &Arc<Mutex<SpillFile>>) -> Result<()> {
        if let Self::InMemory(batch) = self {
            let range = locked(file).push(batch.clone())?;
            *self = Self::Spilled(Arc::clone(file), range);
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Bucket {
    pub batches: Vec<StoredBatch>,
    pub rows: usize,
    /// What its batches take once they are all in memory.
    pub bytes: usize,
    /// The batches before this position are spilled, and the others take `held_bytes`.
    spilled: usize,
    held_bytes: usize,
    pub memory: Vec<MemoryReservation>,
}

impl Bucket {
    pub fn push(&mut self, batch: RecordBatch) -> usize {
        let bytes = batch.get_array_memory_size();
        self.rows += batch.num_rows();
        self.bytes += bytes;
        self.held_bytes += bytes;
        self.batches.push(StoredBatch::InMemory(batch));
        bytes
    }

    /// Joins the buckets that have the same position, and leaves out the empty ones.
    pub fn merged(lists: impl IntoIterator<Item = Vec<Self>>) -> Vec<Self> {
        let mut all = Vec::new();
        for list in lists {
            all.resize_with(all.len().max(list.len()), Self::default);
            for (whole, part) in all.iter_mut().zip(list) {
                whole.batches.extend(part.batches);
                whole.memory.extend(part.memory);
                whole.rows += part.rows;
                whole.bytes += part.bytes;
            }
        }
        all.retain(|it| it.rows > 0);
        all
    }
}

pub fn spilling_reservation(name: &str, context: &TaskContext) -> MemoryReservation {
    MemoryConsumer::new(name).with_can_spill(true).register(context.memory_pool())
}

/// Fills the buckets of one task. Those of all tasks with the same keys and depth belong together.
pub(super) struct Partitioner {
    context: Arc<TaskContext>,
    keys: Vec<Arc<dyn PhysicalExpr>>,
    hasher: RandomState,
    gathered: Bucket,
    max_gathered_bytes: usize,
    buckets: Vec<Bucket>,
    file: Option<Arc<Mutex<SpillFile>>>,
    spills: Count,
    memory: MemoryReservation,
}

impl Partitioner {
    /// `depth` is how often the rows have been cut before.
    pub fn new(
        keys: Vec<Arc<dyn PhysicalExpr>>,
        depth: u64,
        context: &Arc<TaskContext>,
        spills: &Count,
    ) -> Result<Self> {
        let threads = context.session_config().target_partitions();
        let count = if keys.is_empty() { 1 } else { MIN_BUCKETS.max(4 * threads) };
        Ok(Self {
            context: Arc::clone(context),
            keys,
            hasher: RandomState::with_seed(depth),
            gathered: Bucket::default(),
            max_gathered_bytes: scans_of(context.session_config())?.batch_bytes(),
            buckets: Vec::from_iter((0..count).map(|_| Bucket::default())),
            file: None,
            spills: spills.clone(),
            memory: spilling_reservation("Buckets", context),
        })
    }

    /// Whether it has put rows in buckets.
    pub fn has_cut(&self) -> bool {
        self.buckets.iter().any(|it| it.rows > 0)
    }

    pub fn is_empty(&self) -> bool {
        self.gathered.rows == 0 && !self.has_cut()
    }

    pub fn gathered_rows(&self) -> usize {
        self.gathered.rows
    }

    /// The rows that it has not cut yet.
    pub fn into_gathered(self) -> Bucket {
        self.gathered
    }

    pub fn add(&mut self, batch: RecordBatch) -> Result<()> {
        // A few rows may point into a great deal of text.
        let is_sparse = batch.get_array_memory_size() > self.max_gathered_bytes / 16;
        self.gathered.push(if is_sparse { compacted(batch)? } else { batch });
        if self.gathered.rows >= GATHERED_ROWS || self.gathered.bytes > self.max_gathered_bytes {
            self.cut_gathered()?;
        }
        Ok(())
    }

    pub fn cut_gathered(&mut self) -> Result<()> {
        let batches = std::mem::take(&mut self.gathered).batches.into_iter().map(StoredBatch::read);
        let batches = batches.collect::<Result<Vec<_>>>()?;
        let Some(first) = batches.first() else { return Ok(()) };
        let rows = concat_batches(first.schema_ref(), &batches)?;
        drop(batches);
        self.cut(&rows)
    }

    pub fn cut(&mut self, rows: &RecordBatch) -> Result<()> {
        let (mut hashes, count) = (vec![0; rows.num_rows()], self.buckets.len());
        create_hashes(
            evaluate_expressions_to_arrays(&self.keys, rows)?,
            &self.hasher,
            &mut hashes,
        )?;
        let mut members =
            Vec::from_iter((0..count).map(|_| Vec::with_capacity(hashes.len() / count * 5 / 4)));
        for (row, hash) in hashes.into_iter().enumerate() {
            let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            members[((mixed * count as u64) >> 32) as usize].push(row as u32);
        }
        let mut bytes = 0;
        for (bucket, own) in self.buckets.iter_mut().zip(members) {
            for piece in own.chunks(self.context.session_config().batch_size()) {
                bytes += bucket
                    .push(compacted(take_record_batch(rows, &UInt32Array::from(piece.to_vec()))?)?);
            }
        }
        if self.memory.try_grow(bytes).is_err() { self.spill() } else { Ok(()) }
    }

    pub fn spill(&mut self) -> Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(SpillFile::new(&self.context)?.into())),
        };
        for bucket in &mut self.buckets {
            bucket.batches[bucket.spilled..].iter_mut().try_for_each(|it| it.spill(file))?;
            (bucket.spilled, bucket.held_bytes) = (bucket.batches.len(), 0);
        }
        self.memory.free();
        self.spills.add(1);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Bucket>> {
        self.cut_gathered()?;
        // Memory is short then, and the work on each bucket needs it more.
        if self.file.is_some() {
            self.spill()?;
        }
        for bucket in &mut self.buckets {
            bucket.memory.push(self.memory.split(bucket.held_bytes));
        }
        Ok(self.buckets)
    }
}
