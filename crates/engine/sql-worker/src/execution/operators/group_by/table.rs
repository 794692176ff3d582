//! The groups of one task, with their aggregates.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_empty_array,
};
use datafusion::arrow::compute::{FilterBuilder, prep_null_mask_filter};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::metrics::Count;
use lakebinder_sql_functions::arrays::batch_of;

use super::{Call, Expression, Grouping};
use crate::execution::operators::buckets::{Bucket, Partitioner, spilling_reservation};
use crate::execution::operators::keys::GroupKeys;

/// A larger table is slower than cutting its groups into buckets.
const MAX_GROUPS: usize = 1 << 20;
/// If at least 19 in 20 of a table's first rows start a group, later rows go straight to the buckets.
const SAMPLED_ROWS: usize = 1 << 17;
/// A bucket that has been cut this often has too few groups to be cut again.
const MAX_DEPTH: u64 = 4;

pub(super) struct Aggregator {
    pub grouping: Arc<Grouping>,
    /// How often its rows have been cut into buckets.
    depth: u64,
    table: Table,
    skips_table: bool,
    buckets: Partitioner,
    memory: MemoryReservation,
}

struct Table {
    keys: GroupKeys,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    rows: usize,
}

impl Table {
    fn new(grouping: &Grouping) -> Result<Self> {
        let kinds = grouping.keys.iter().map(|it| it.data_type(&grouping.input));
        Ok(Self {
            keys: GroupKeys::new(kinds.collect::<Result<Vec<_>>>()?),
            accumulators: grouping.calls.iter().map(Call::accumulator).collect::<Result<_>>()?,
            rows: 0,
        })
    }

    fn bytes(&self) -> usize {
        self.keys.bytes() + self.accumulators.iter().map(|it| it.size()).sum::<usize>()
    }

    /// The group of each row.
    fn add_keys(&mut self, keys: &[ArrayRef], rows: usize) -> Vec<usize> {
        self.rows += rows;
        self.keys.add(keys, rows).into_iter().map(|it| it as usize).collect()
    }

    /// The keys, and then the states or the results.
    fn into_columns(mut self, as_states: bool) -> Result<Vec<ArrayRef>> {
        let mut columns = self.keys.finish()?;
        for accumulator in &mut self.accumulators {
            match as_states {
                true => columns.extend(accumulator.state(EmitTo::All)?),
                false => columns.push(accumulator.evaluate(EmitTo::All)?),
            }
        }
        Ok(columns)
    }
}

fn unnamed_batch(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields = columns.iter().map(|it| Field::new("", it.data_type().clone(), true));
    Ok(batch_of(Schema::new(Vec::from_iter(fields)).into(), columns, rows)?)
}

impl Call {
    fn accumulator(&self) -> Result<Box<dyn GroupsAccumulator>> {
        if self.function.groups_accumulator_supported() {
            return self.function.create_groups_accumulator();
        }
        let function = Arc::clone(&self.function);
        Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
    }

    pub(super) fn state_without_rows(&self, input: &Schema) -> Result<Vec<ArrayRef>> {
        let mut accumulator = self.accumulator()?;
        self.add_nothing(&mut *accumulator, input)?;
        accumulator.state(EmitTo::All)
    }

    /// Starts the first group. Until an accumulator has met a NULL or a filter, it takes every group to have a value.
    fn add_nothing(&self, accumulator: &mut dyn GroupsAccumulator, input: &Schema) -> Result<()> {
        if let Some(state) = &self.empty_state {
            return accumulator.merge_batch(state, &[0], None, 1);
        }
        let nothing = self.arguments.iter().map(|it| Ok(new_empty_array(&it.data_type(input)?)));
        let filter = BooleanArray::new_null(0);
        accumulator.update_batch(&nothing.collect::<Result<Vec<_>>>()?, &[], Some(&filter), 1)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Option<ArrayRef>)> {
        let filter =
            self.filter.as_ref().map(|it| it.evaluate(batch)?.into_array(batch.num_rows()));
        let filter = filter.transpose()?;
        // An argument may fail on the rows that the filter leaves out.
        let argument = |it: &Expression| match (it.evaluate(batch), &filter) {
            (Err(_), Some(filter)) => {
                it.evaluate_selection(batch, filter.as_boolean())?.into_array(batch.num_rows())
            }
            (outcome, _) => outcome?.into_array(batch.num_rows()),
        };
        Ok((self.arguments.iter().map(argument).collect::<Result<_>>()?, filter))
    }

    fn update(
        &self,
        accumulator: &mut dyn GroupsAccumulator,
        batch: &RecordBatch,
        groups: &[usize],
        count: usize,
    ) -> Result<()> {
        let (arguments, filter) = self.evaluate(batch)?;
        match (filter.as_ref().map(AsArray::as_boolean), &self.empty_state) {
            (filter, None) => accumulator.update_batch(&arguments, groups, filter, count),
            (None, Some(_)) => accumulator.merge_batch(&arguments, groups, None, count),
            // Not every accumulator heeds a filter when it merges.
            (Some(filter), Some(empty)) => {
                // Some groups may get no row. See `add_nothing`.
                accumulator.merge_batch(empty, &[0], None, count)?;
                let filter =
                    if filter.null_count() > 0 { &prep_null_mask_filter(filter) } else { filter };
                let groups = Vec::from_iter(filter.values().set_indices().map(|row| groups[row]));
                let filter = FilterBuilder::new(filter).build();
                let states =
                    arguments.iter().map(|it| filter.filter(it)).collect::<Result<Vec<_>, _>>()?;
                accumulator.merge_batch(&states, &groups, None, count)
            }
        }
    }
}

impl Aggregator {
    pub fn new(
        grouping: &Arc<Grouping>,
        depth: u64,
        context: &Arc<TaskContext>,
        spills: &Count,
    ) -> Result<Self> {
        let keys = (0..grouping.keys.len()).map(|at| Arc::new(Column::new("", at)) as _).collect();
        Ok(Self {
            grouping: Arc::clone(grouping),
            depth,
            table: Table::new(grouping)?,
            skips_table: false,
            buckets: Partitioner::new(keys, depth, context, spills)?,
            memory: spilling_reservation("GroupBy", context),
        })
    }

    /// Those in its table.
    pub fn groups(&self) -> usize {
        self.table.keys.len()
    }

    pub fn has_buckets(&self) -> bool {
        !self.buckets.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.groups() == 0 && !self.has_buckets()
    }

    /// Takes rows of the step's input.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let (Grouping { keys, calls, .. }, rows) = (&*self.grouping, batch.num_rows());
        if rows == 0 {
            return Ok(());
        }
        let mut columns = evaluate_expressions_to_arrays(keys, batch)?;
        if self.skips_table {
            for (call, accumulator) in calls.iter().zip(&self.table.accumulators) {
                let (arguments, filter) = call.evaluate(batch)?;
                columns.extend(match call.empty_state.is_some() {
                    true => arguments,
                    false => accumulator
                        .convert_to_state(&arguments, filter.as_ref().map(AsArray::as_boolean))?,
                });
            }
            return self.buckets.add(unnamed_batch(columns, rows)?);
        }
        let (groups, table) = (self.table.add_keys(&columns, rows), &mut self.table);
        for (call, accumulator) in calls.iter().zip(&mut table.accumulators) {
            call.update(&mut **accumulator, batch, &groups, table.keys.len())?;
        }
        let can_skip = |at: usize| match &calls[at] {
            Call { empty_state: Some(_), filter, .. } => filter.is_none(),
            Call { function, .. } => {
                function.groups_accumulator_supported()
                    && table.accumulators[at].supports_convert_to_state()
            }
        };
        self.skips_table = table.rows >= SAMPLED_ROWS
            && table.keys.len() * 20 >= table.rows * 19
            && (0..calls.len()).all(can_skip);
        if self.skips_table || self.groups() >= MAX_GROUPS { self.flush() } else { self.reserve() }
    }

    /// Takes the keys and states of a bucket.
    pub fn merge(&mut self, batch: &RecordBatch) -> Result<()> {
        let (keys, mut states) = batch.columns().split_at(self.grouping.keys.len());
        let groups = self.table.add_keys(keys, batch.num_rows());
        for (call, accumulator) in self.grouping.calls.iter().zip(&mut self.table.accumulators) {
            let own;
            (own, states) = states.split_at(call.function.state_fields()?.len());
            accumulator.merge_batch(own, &groups, None, self.table.keys.len())?;
        }
        if self.groups() >= 4 * MAX_GROUPS && self.depth < MAX_DEPTH {
            self.flush()
        } else {
            self.reserve()
        }
    }

    fn reserve(&mut self) -> Result<()> {
        match self.memory.try_resize(self.table.bytes()) {
            Err(_) if self.depth < MAX_DEPTH && !self.grouping.keys.is_empty() => {
                self.flush()?;
                self.buckets.spill()
            }
            outcome => outcome,
        }
    }

    fn flush(&mut self) -> Result<()> {
        let (groups, table) =
            (self.groups(), std::mem::replace(&mut self.table, Table::new(&self.grouping)?));
        if groups > 0 {
            let states = unnamed_batch(table.into_columns(true)?, groups)?;
            self.memory.free();
            self.buckets.cut(&states)?;
        }
        Ok(())
    }

    pub fn into_buckets(mut self) -> Result<Vec<Bucket>> {
        self.flush()?;
        self.buckets.finish()
    }

    pub fn into_states(self) -> Result<RecordBatch> {
        let groups = self.groups();
        unnamed_batch(self.table.into_columns(true)?, groups)
    }

    /// The columns of the groups, and their number. `None` if there is no group.
    pub fn finish(mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let Grouping { input, keys, calls, gives_states, .. } = &*self.grouping;
        if keys.is_empty() && self.groups() == 0 {
            self.table.add_keys(&[], 1);
            for (call, accumulator) in calls.iter().zip(&mut self.table.accumulators) {
                call.add_nothing(&mut **accumulator, input)?;
            }
        }
        let groups = self.groups();
        (groups > 0).then(|| Ok((self.table.into_columns(*gives_states)?, groups))).transpose()
    }
}
