//! One partition of a join's right side, as it is matched with the build side.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::SendableRecordBatchStream;
use datafusion::physical_plan::joins::utils::ColumnIndex;
use futures_util::TryStreamExt;
use lakebinder_sql_functions::arrays::batch_of;

use super::JoinExec;
use super::build::BuildSide;
use crate::execution::operators::keys::ABSENT;

pub(super) struct Probe {
    step: JoinExec,
    build: Arc<BuildSide>,
    /// `None` after its last batch.
    input: Option<SendableRecordBatchStream>,
    current: Option<ProbedBatch>,
    /// The rows of the build side that this partition has still to judge, after all probing.
    left_over: std::ops::Range<u32>,
    batch_rows: usize,
}

struct ProbedBatch {
    batch: RecordBatch,
    /// The number of each row's key on the build side.
    numbers: Vec<u32>,
    /// The next row, and how many of its candidates have been paired with it.
    next: (usize, usize),
    matched: Vec<bool>,
}

/// Which rows of one side a batch has.
enum Rows {
    These(UInt32Array),
    All,
    Nulls,
}

impl Probe {
    pub fn new(
        step: JoinExec,
        build: Arc<BuildSide>,
        input: SendableRecordBatchStream,
        batch_rows: usize,
    ) -> Self {
        Self { step, build, input: Some(input), current: None, left_over: 0..0, batch_rows }
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let keeps_right =
            matches!(self.step.join.kind, JoinType::Right | JoinType::Full | JoinType::RightAnti);
        loop {
            let rows = if let Some(mut current) = self.current.take() {
                if current.next.0 == current.numbers.len() {
                    self.right_rows(&current)?
                } else {
                    let pairs = self.pairs(&mut current)?;
                    self.current = Some(current);
                    pairs
                }
            } else if let Some(input) = &mut self.input {
                match if self.build.rows > 0 || keeps_right {
                    input.try_next().await?
                } else {
                    None
                } {
                    Some(batch) => self.current = Some(self.look_up(batch)?),
                    None => self.end_input(),
                }
                continue;
            } else if !self.left_over.is_empty() {
                self.left_rows()?
            } else {
                return Ok(None);
            };
            match rows {
                Some(batch) if batch.num_rows() > 0 => return Ok(Some(batch)),
                _ => tokio::task::coop::consume_budget().await,
            }
        }
    }

    fn end_input(&mut self) {
        self.input = None;
        if self.step.finish_partition() && self.step.join.tracks_left() {
            self.left_over = 0..self.build.rows as u32;
        }
    }

    fn look_up(&self, batch: RecordBatch) -> Result<ProbedBatch> {
        let (join, rows) = (&self.step.join, batch.num_rows());
        let keys = evaluate_expressions_to_arrays(&join.right_keys, &batch)?;
        let mut numbers = self.build.keys.find(&keys, rows);
        for nulls in keys
            .iter()
            .filter_map(|it| it.nulls())
            .filter(|it| !join.matches_nulls && it.null_count() > 0)
        {
            (!nulls.inner()).set_indices().for_each(|row| numbers[row] = ABSENT);
        }
        // Without a filter, a semi or anti join needs no pairs.
        let (next, matched) = match join.kind {
            JoinType::RightSemi | JoinType::RightAnti if join.filter.is_none() => {
                (rows, numbers.iter().map(|it| *it != ABSENT).collect())
            }
            JoinType::LeftSemi | JoinType::LeftAnti if join.filter.is_none() => {
                for own in numbers.iter().map(|it| self.build.rows_of(it)) {
                    if own.first().is_some_and(|it| !self.build.is_matched(*it)) {
                        own.iter().for_each(|it| self.build.set_matched(*it));
                    }
                }
                (rows, Vec::new())
            }
            JoinType::Right | JoinType::Full | JoinType::RightSemi | JoinType::RightAnti => {
                (0, vec![false; rows])
            }
            _ => (0, Vec::new()),
        };
        Ok(ProbedBatch { batch, numbers, next: (next, 0), matched })
    }

    /// The next rows of the build side and of the batch whose keys are equal.
    fn candidates(
        &self,
        ProbedBatch { numbers, next, .. }: &mut ProbedBatch,
    ) -> (Vec<u32>, Vec<u32>) {
        if self.build.has_unique_keys() {
            let (mut left, mut right, mut count) =
                (vec![0; numbers.len()], vec![0; numbers.len()], 0);
            // The loop is branchless, since a branch would be mispredicted.
            for (row, number) in numbers.iter().enumerate() {
                (left[count], right[count]) = (*number, row as u32);
                count += usize::from(*number != ABSENT);
            }
            left.truncate(count);
            right.truncate(count);
            next.0 = numbers.len();
            return (left, right);
        }
        let (mut left, mut right) =
            (Vec::with_capacity(self.batch_rows), Vec::with_capacity(self.batch_rows));
        while let (Some(number), room @ 1..) = (numbers.get(next.0), self.batch_rows - left.len()) {
            let own = &self.build.rows_of(number)[next.1..];
            for row in own.iter().take(room) {
                left.push(*row);
                right.push(next.0 as u32);
            }
            *next = if own.len() > room { (next.0, next.1 + room) } else { (next.0 + 1, 0) };
        }
        (left, right)
    }

    /// Matches the next rows, and gives the pairs if the join has those.
    fn pairs(&self, current: &mut ProbedBatch) -> Result<Option<RecordBatch>> {
        let (join, (left, right)) = (&self.step.join, self.candidates(current));
        let (mut left, mut right) = (UInt32Array::from(left), UInt32Array::from(right));
        let sides = |left: &UInt32Array, right: &UInt32Array| {
            let is_all = self.build.has_unique_keys() && right.len() == current.batch.num_rows();
            [Rows::These(left.clone()), if is_all { Rows::All } else { Rows::These(right.clone()) }]
        };
        if let Some(filter) = join.filter.as_ref().filter(|_| !left.is_empty()) {
            let columns = (filter.column_indices(), filter.schema());
            let pairs =
                self.batch(columns, current.batch.columns(), sides(&left, &right), left.len())?;
            let verdicts = filter.expression().evaluate(&pairs)?.into_array(left.len())?;
            let passing = datafusion::arrow::compute::FilterBuilder::new(verdicts.as_boolean())
                .optimize()
                .build();
            left = passing.filter(&left)?.as_primitive().clone();
            right = passing.filter(&right)?.as_primitive().clone();
        }
        if join.tracks_left() {
            left.values().iter().for_each(|row| self.build.set_matched(*row));
        }
        if !current.matched.is_empty() {
            right.values().iter().for_each(|row| current.matched[*row as usize] = true);
        }
        let has_pairs = matches!(
            join.kind,
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full
        );
        let batch = || self.output(current.batch.columns(), sides(&left, &right), left.len());
        (has_pairs && !left.is_empty()).then(batch).transpose()
    }

    /// The rows of a batch that the join gives without a partner.
    fn right_rows(
        &self,
        ProbedBatch { batch, matched, .. }: &ProbedBatch,
    ) -> Result<Option<RecordBatch>> {
        let wanted = self.step.join.kind == JoinType::RightSemi;
        let rows = (0..).zip(matched).filter(|it| *it.1 == wanted).map(|it| it.0);
        let rows = UInt32Array::from(Vec::from_iter(rows));
        let count = rows.len();
        (count > 0)
            .then(|| self.output(batch.columns(), [Rows::Nulls, Rows::These(rows)], count))
            .transpose()
    }

    /// The next rows of the build side that the join gives without a partner.
    fn left_rows(&mut self) -> Result<Option<RecordBatch>> {
        let wanted = self.step.join.kind == JoinType::LeftSemi;
        let rows = self.left_over.by_ref().filter(|it| self.build.is_matched(*it) == wanted);
        let rows = UInt32Array::from(Vec::from_iter(rows.take(self.batch_rows)));
        let count = rows.len();
        self.output(&[], [Rows::These(rows), Rows::Nulls], count).map(Some)
    }

    fn output(&self, right: &[ArrayRef], sides: [Rows; 2], rows: usize) -> Result<RecordBatch> {
        self.batch((&self.step.join.columns, &self.step.join.schema), right, sides, rows)
    }

    fn batch(
        &self,
        (columns, schema): (&[ColumnIndex], &SchemaRef),
        right: &[ArrayRef],
        [of_left, of_right]: [Rows; 2],
        rows: usize,
    ) -> Result<RecordBatch> {
        let column = |(at, ColumnIndex { index, side }): (usize, &ColumnIndex)| {
            let source = match side {
                JoinSide::Left => (self.build.columns[*index].as_ref(), &of_left),
                _ => (right.get(*index), &of_right),
            };
            Ok(match source {
                (Some(values), Rows::These(these)) => take(values, these, None)?,
                (Some(values), Rows::All) => Arc::clone(values),
                _ => new_null_array(schema.field(at).data_type(), rows),
            })
        };
        let columns = columns.iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(batch_of(Arc::clone(schema), columns, rows)?)
    }
}
