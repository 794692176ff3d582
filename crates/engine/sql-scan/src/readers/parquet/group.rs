//! One row group, a batch at a time: the pushdown predicates choose rows, and then the wanted columns are built.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use roaring::RoaringTreemap;

use super::chunks::Chunks;
use super::flat::FlatColumn;
use crate::pushdown::PushdownPredicate;
use crate::readers::ReadError;
use crate::readers::columnar::MatchedColumns;

enum Source {
    Absent,
    RowPosition,
    Flat(Box<FlatColumn>),
    /// At this position in the batches of the crate's own reader.
    Plain(usize),
}

/// What is read of each row group of a file.
pub(super) struct ReadPlan {
    pub matched: Arc<MatchedColumns>,
    /// How many of the matched columns are given. The others are only for the pushdown predicates.
    pub columns: usize,
    /// Each predicate comes with the position of its column.
    pub pushdowns: Vec<(usize, PushdownPredicate)>,
    /// The positions in the file of the deleted rows.
    pub deleted: Arc<RoaringTreemap>,
    /// The column that gives the position of each row in the file.
    pub row_position: Option<usize>,
    pub batch_rows: usize,
    /// For each column of the file, its first column chunk. [`super::read_groups`] fills it.
    pub first_leaves: Vec<usize>,
}

pub(super) struct Group {
    matched: Arc<MatchedColumns>,
    wanted: usize,
    deleted: Arc<RoaringTreemap>,
    /// The position in the file of the group's first row.
    first_row: u64,
    sources: Vec<Source>,
    plain: Option<ParquetRecordBatchReader>,
    pushdowns: Vec<Pushdown>,
    rows: usize,
    batch_rows: usize,
    done: usize,
}

struct Pushdown {
    column: usize,
    predicate: PushdownPredicate,
    /// For each entry of the column's dictionary, and for NULL.
    verdicts: Option<Vec<bool>>,
    tested: usize,
    passed: usize,
}

impl Group {
    pub fn new(
        footer: &ArrowReaderMetadata,
        number: usize,
        chunks: Chunks,
        wanted: &ReadPlan,
        batch_rows: usize,
    ) -> Result<Self, ReadError> {
        let (matched, pushdowns) = (Arc::clone(&wanted.matched), &wanted.pushdowns);
        let (group, schema) = (footer.metadata().row_group(number), footer.parquet_schema());
        let (rows, shared) = (usize::try_from(group.num_rows())?, Arc::new(chunks.clone()));
        let flat_chunk = |root: usize| {
            let chunk = group.column(wanted.first_leaves[root]);
            FlatColumn::can_read(chunk, footer.schema().field(root).data_type()).then_some(chunk)
        };
        let plain_roots: Vec<_> =
            matched.in_file.iter().copied().filter(|root| flat_chunk(*root).is_none()).collect();
        let source = |root: Option<usize>| -> Result<Source, ReadError> {
            let Some(root) = root else { return Ok(Source::Absent) };
            Ok(match flat_chunk(root) {
                Some(chunk) => Source::Flat(
                    FlatColumn::new(
                        Arc::clone(&shared),
                        chunk,
                        footer.schema().field(root).data_type(),
                        rows,
                    )?
                    .into(),
                ),
                None => Source::Plain(plain_roots.partition_point(|it| *it < root)),
            })
        };
        let mut sources = matched.indexes_in_file().map(source).collect::<Result<Vec<_>, _>>()?;
        if let Some(at) = wanted.row_position {
            sources[at] = Source::RowPosition;
        }
        let reader = || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, footer.clone())
                .with_row_groups(vec![number])
                .with_projection(ProjectionMask::roots(schema, plain_roots.iter().copied()))
                .with_batch_size(batch_rows)
                .build()
        };
        let plain = (!plain_roots.is_empty()).then(reader).transpose()?;
        let pushdowns = pushdowns
            .iter()
            .cloned()
            .map(|(column, predicate)| Pushdown {
                column,
                predicate,
                verdicts: None,
                tested: 0,
                passed: 0,
            })
            .collect();
        let first_row = footer.metadata().row_groups()[..number]
            .iter()
            .map(|it| it.num_rows().cast_unsigned())
            .sum();
        let deleted = Arc::clone(&wanted.deleted);
        Ok(Self {
            matched,
            wanted: wanted.columns,
            deleted,
            first_row,
            sources,
            plain,
            pushdowns,
            rows,
            batch_rows,
            done: 0,
        })
    }

    fn next_batch(&mut self) -> Result<(Vec<ArrayRef>, usize), ReadError> {
        let rows = self.batch_rows.min(self.rows - self.done);
        let next = |reader: &mut ParquetRecordBatchReader| -> Result<RecordBatch, ReadError> {
            Ok(reader
                .next()
                .transpose()?
                .filter(|it| it.num_rows() == rows)
                .ok_or("a row group has fewer rows than it says")?)
        };
        let plain = self.plain.as_mut().map(next).transpose()?;
        let start = self.first_row + self.done as u64;
        self.done += rows;
        let mut chosen = staying(&self.deleted, start, rows as u32);
        for pushdown in 0..self.pushdowns.len() {
            if chosen.as_ref().is_none_or(|it: &Vec<u32>| !it.is_empty()) {
                chosen = Some(self.apply_pushdown(pushdown, plain.as_ref(), rows, chosen)?)
                    .filter(|it| it.len() < rows);
            }
        }
        // None can fail, so the one that drops the most rows may come first.
        self.pushdowns.sort_by_key(|it| 8 * (it.passed + 1) / (it.tested + 1));
        let columns =
            (0..self.wanted).map(|at| self.values(at, plain.as_ref(), rows, chosen.as_deref()));
        Ok((columns.collect::<Result<_, _>>()?, chosen.map_or(rows, |it| it.len())))
    }

    fn apply_pushdown(
        &mut self,
        pushdown: usize,
        plain: Option<&RecordBatch>,
        rows: usize,
        chosen: Option<Vec<u32>>,
    ) -> Result<Vec<u32>, ReadError> {
        let Pushdown { column: at, predicate, verdicts, .. } = &mut self.pushdowns[pushdown];
        let mut kept = None;
        if let Source::Flat(column) = &mut self.sources[*at] {
            column.load(self.done - rows..self.done)?;
            if let Some(mut codes) = column.codes(chosen.as_deref())? {
                let verdicts = match verdicts {
                    Some(known) => known,
                    None => {
                        let evaluate = |entries: &ArrayRef| -> Result<BooleanBuffer, ReadError> {
                            Ok(predicate.passes(&self.matched.conform_one(*at, entries)?)?)
                        };
                        let [of_entries, of_null] = column.entries()?.each_ref().map(evaluate);
                        verdicts.insert(of_entries?.iter().chain(&of_null?).collect())
                    }
                };
                // The loop is branchless, since a branch would be mispredicted half of the time.
                let (verdicts, list, mut count) = (&verdicts[..], &mut codes[..], 0);
                for row in 0..list.len() {
                    let passes = verdicts[list[row] as usize];
                    list[count] = row as u32;
                    count += usize::from(passes);
                }
                codes.truncate(count);
                kept = Some(codes);
            }
        }
        let (at, predicate) = (*at, predicate.clone());
        let mut kept = match kept {
            Some(kept) => kept,
            None => predicate
                .passes(&self.values(at, plain, rows, chosen.as_deref())?)?
                .set_indices_u32()
                .collect(),
        };
        if let Some(chosen) = &chosen {
            kept.iter_mut().for_each(|row| *row = chosen[*row as usize]);
        }
        self.pushdowns[pushdown].tested += chosen.map_or(rows, |it| it.len());
        self.pushdowns[pushdown].passed += kept.len();
        Ok(kept)
    }

    fn values(
        &mut self,
        at: usize,
        plain: Option<&RecordBatch>,
        rows: usize,
        chosen: Option<&[u32]>,
    ) -> Result<ArrayRef, ReadError> {
        let stored = match (&mut self.sources[at], plain, chosen) {
            (Source::Flat(column), _, None | Some([_, ..])) => {
                column.load(self.done - rows..self.done)?;
                column.values(chosen)?
            }
            (Source::RowPosition, ..) => {
                let start = (self.first_row + (self.done - rows) as u64).cast_signed();
                Arc::new(match chosen {
                    Some(chosen) => Int64Array::from_iter_values(
                        chosen.iter().map(|row| start + i64::from(*row)),
                    ),
                    None => Int64Array::from_iter_values(start..start + rows as i64),
                })
            }
            (Source::Plain(index), Some(batch), None) => Arc::clone(batch.column(*index)),
            (Source::Plain(index), Some(batch), Some(rows)) => {
                take(batch.column(*index), &UInt32Array::from(rows.to_vec()), None)?
            }
            _ => new_null_array(
                &datafusion::arrow::datatypes::DataType::Null,
                chosen.map_or(rows, <[_]>::len),
            ),
        };
        self.matched.conform_one(at, &stored)
    }
}

/// The numbers of a batch's rows that are not deleted, unless that is all of them. `start` is the position of its first.
fn staying(deleted: &RoaringTreemap, start: u64, rows: u32) -> Option<Vec<u32>> {
    let mut later = deleted.iter();
    later.advance_to(start);
    let mut gaps = later.map(|it| it - start).take_while(|it| *it < rows.into()).peekable();
    gaps.peek()?;
    let (mut kept, mut next) = (Vec::with_capacity(rows as usize), 0);
    for gap in gaps.map(|it| it as u32).chain([rows]) {
        kept.extend(next..gap);
        next = gap + 1;
    }
    Some(kept)
}

impl Iterator for Group {
    type Item = Result<(Vec<ArrayRef>, usize), ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batches = std::iter::from_fn(|| (self.done < self.rows).then(|| self.next_batch()));
        batches.find(|it| !matches!(it, Ok((_, 0))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_keeps_the_rows_that_are_not_deleted() {
        let far = 1 << 32;
        let deleted = RoaringTreemap::from_iter([0, 3, 4, 9, far - 1, far + 1]);
        assert_eq!(staying(&deleted, 0, 5), Some(vec![1, 2]));
        assert_eq!(staying(&deleted, 5, 4), None);
        assert_eq!(staying(&deleted, far - 2, 4), Some(vec![0, 2]));
        assert_eq!(staying(&deleted, far, 3), Some(vec![0, 2]));
        assert_eq!(staying(&deleted, 3 * far, 3), None);
    }
}
