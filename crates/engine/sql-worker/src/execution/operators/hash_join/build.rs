//! The side of a join that is held in memory.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::arrow::compute::concat;
use datafusion::common::JoinSide;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::execute_stream;
use futures_util::TryStreamExt;
use lakebinder_sql_functions::batches::{compact, compacted};

use super::Join;
use crate::execution::Plan;
use crate::execution::operators::keys::{ABSENT, GroupKeys, rows_by_number};
use crate::process::STACK_BYTES;

/// About what numbering the keys takes for each row, until its true size is known.
const KEY_BYTES: usize = 16;
const MANY_ROWS: usize = 100_000;

pub(super) struct BuildSide {
    pub rows: usize,
    /// `None` for a column that only the keys need.
    pub columns: Vec<Option<ArrayRef>>,
    pub keys: GroupKeys,
    /// `None` if the keys are unique, so that the number of a key is its row.
    repeats: Option<Repeats>,
    /// For each row, if the join tracks them.
    matched: Vec<AtomicBool>,
    _memory: MemoryReservation,
}

struct Repeats {
    /// All rows, in the order of their keys.
    rows: Vec<u32>,
    /// Where the rows of each key start, and where the last end.
    starts: Vec<u32>,
}

impl BuildSide {
    pub async fn collect(join: Arc<Join>, input: Plan, context: Arc<TaskContext>) -> Result<Self> {
        let (schema, memory) =
            (input.schema(), MemoryConsumer::new("HashJoin").register(context.memory_pool()));
        let used = join.columns.iter().chain(join.filter.iter().flat_map(|it| it.column_indices()));
        let mut parts = vec![None; schema.fields().len()];
        used.filter(|it| it.side == JoinSide::Left)
            .for_each(|it| parts[it.index] = Some(Vec::new()));
        let (mut key_parts, mut rows) = (vec![Vec::new(); join.left_keys.len()], 0);

        let mut batches = execute_stream(input, context)?;
        while let Some(batch) = batches.try_next().await? {
            let batch: RecordBatch = compacted(batch)?;
            memory.try_grow(batch.get_array_memory_size() + KEY_BYTES * batch.num_rows())?;
            rows += batch.num_rows();
            for (parts, key) in
                key_parts.iter_mut().zip(evaluate_expressions_to_arrays(&join.left_keys, &batch)?)
            {
                parts.push(key);
            }
            for (parts, column) in parts.iter_mut().zip(batch.columns()) {
                parts.iter_mut().for_each(|it| it.push(Arc::clone(column)));
            }
        }
        if rows >= ABSENT as usize {
            return Err(DataFusionError::ResourcesExhausted(
                "too many rows for a hash table".into(),
            ));
        }

        let whole = |parts: Vec<ArrayRef>, kind: &_| -> Result<ArrayRef> {
            Ok(match &parts[..] {
                [] => new_empty_array(kind),
                [only] => Arc::clone(only),
                // With all its text in one buffer, a column is cheap to take rows from.
                _ => compact(&concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?)?,
            })
        };
        let numbered = || -> Result<_> {
            let columns = key_parts
                .into_iter()
                .zip(&join.left_keys)
                .map(|(parts, key)| whole(parts, &key.data_type(&schema)?));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let mut keys = GroupKeys::new(columns.iter().map(|it| it.data_type().clone()));
            let numbers = keys.add(&columns, rows);
            let repeats = (keys.len() < rows).then(|| rows_by_number(&numbers, keys.len()));
            Ok((keys, repeats.map(|(rows, starts)| Repeats { rows, starts })))
        };
        let columns = || {
            let each = parts.into_iter().zip(schema.fields());
            each.map(|(parts, field)| parts.map(|it| whole(it, field.data_type())).transpose())
                .collect::<Result<Vec<_>>>()
        };
        // The other threads wait for this side.
        let ((keys, repeats), columns) = match rows < MANY_ROWS {
            true => (numbered()?, columns()?),
            false => std::thread::scope(|threads| -> Result<_> {
                let columns = std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(threads, columns)?;
                Ok((numbered()?, columns.join().unwrap_or_else(|panic| resume_unwind(panic))?))
            })?,
        };
        let matched = Vec::from_iter(
            (0..if join.tracks_left() { rows } else { 0 }).map(|_| AtomicBool::new(false)),
        );

        let of_columns =
            columns.iter().flatten().map(|it| it.get_array_memory_size()).sum::<usize>();
        let of_repeats =
            repeats.as_ref().map_or(0, |it| (it.rows.len() + it.starts.len()) * size_of::<u32>());
        memory.resize(of_columns + keys.bytes() + of_repeats + matched.len());
        Ok(Self { rows, columns, keys, repeats, matched, _memory: memory })
    }

    pub fn has_unique_keys(&self) -> bool {
        self.repeats.is_none()
    }

    /// The rows that have the key of this number.
    #[inline]
    pub fn rows_of<'a>(&'a self, number: &'a u32) -> &'a [u32] {
        match &self.repeats {
            _ if *number == ABSENT => &[],
            None => std::slice::from_ref(number),
            Some(Repeats { rows, starts }) => {
                &rows[starts[*number as usize] as usize..starts[*number as usize + 1] as usize]
            }
        }
    }

    #[inline]
    pub fn is_matched(&self, row: u32) -> bool {
        self.matched[row as usize].load(Ordering::Relaxed)
    }

    #[inline]
    pub fn set_matched(&self, row: u32) {
        // A write would take the cache line from the other cores.
        if !self.is_matched(row) {
            self.matched[row as usize].store(true, Ordering::Relaxed);
        }
    }
}
