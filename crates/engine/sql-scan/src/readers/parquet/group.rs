//! One row group, a batch at a time: the sieves choose rows, and then the wanted columns are built.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use roaring::RoaringTreemap;

use super::Chunks;
use super::coded::Coded;
use crate::scan::readers::columnar::Matched;
use crate::scan::readers::{BATCH_ROWS, Unread};
use crate::scan::sieve::Sieve;

enum Source {
    Absent,
    /// With the rows that it has been advanced by. One that no row is wanted of is never decompressed.
    Coded(Box<Coded>, usize),
    /// At this place in the batches of the crate's own reader.
    Plain(usize),
}

/// What is read of each row group of a file.
pub(super) struct Wanted {
    pub matched: Arc<Matched>,
    /// How many of the matched columns are given. The others are only for the sieves.
    pub columns: usize,
    /// Each with the place of its column.
    pub sieves: Vec<(usize, Sieve)>,
    /// By their position in the file.
    pub deleted: Arc<RoaringTreemap>,
}

pub(super) struct Group {
    matched: Arc<Matched>,
    wanted: usize,
    deleted: Arc<RoaringTreemap>,
    /// Its position in the file.
    first_row: u64,
    sources: Vec<Source>,
    plain: Option<ParquetRecordBatchReader>,
    /// Each with the place of its column and, for one of codes, its verdict on each code.
    sieves: Vec<(usize, Sieve, Option<Vec<bool>>)>,
    rows: usize,
    done: usize,
}

impl Group {
    pub fn new(
        footer: &ArrowReaderMetadata,
        number: usize,
        chunks: Chunks,
        wanted: &Wanted,
    ) -> Result<Self, Unread> {
        let (matched, sieves) = (Arc::clone(&wanted.matched), &wanted.sieves);
        let (group, schema) = (footer.metadata().row_group(number), footer.parquet_schema());
        let (rows, shared) = (usize::try_from(group.num_rows())?, Arc::new(chunks.clone()));
        let coded_chunk = |root: usize| {
            let chunk = group.column(
                (0..schema.num_columns()).find(|leaf| schema.get_column_root_idx(*leaf) == root)?,
            );
            Coded::can_read(chunk, footer.schema().field(root).data_type()).then_some(chunk)
        };
        let plain_roots: Vec<_> =
            matched.in_file.iter().copied().filter(|root| coded_chunk(*root).is_none()).collect();
        let source = |root: Option<usize>| -> Result<Source, Unread> {
            let Some(root) = root else { return Ok(Source::Absent) };
            Ok(match coded_chunk(root) {
                Some(chunk) => Source::Coded(
                    Coded::new(
                        Arc::clone(&shared),
                        chunk,
                        footer.schema().field(root).data_type(),
                        rows,
                    )?
                    .into(),
                    0,
                ),
                None => Source::Plain(plain_roots.partition_point(|it| *it < root)),
            })
        };
        let sources = matched.places_in_file().map(source).collect::<Result<_, _>>()?;
        let reader = || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, footer.clone())
                .with_row_groups(vec![number])
                .with_projection(ProjectionMask::roots(schema, plain_roots.iter().copied()))
                .with_batch_size(BATCH_ROWS)
                .build()
        };
        let plain = (!plain_roots.is_empty()).then(reader).transpose()?;
        let sieves = sieves.iter().map(|(at, sieve)| (*at, sieve.clone(), None)).collect();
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
            sieves,
            rows,
            done: 0,
        })
    }

    fn next_batch(&mut self) -> Result<(Vec<ArrayRef>, usize), Unread> {
        let rows = BATCH_ROWS.min(self.rows - self.done);
        let next = |reader: &mut ParquetRecordBatchReader| -> Result<RecordBatch, Unread> {
            Ok(reader
                .next()
                .transpose()?
                .filter(|it| it.num_rows() == rows)
                .ok_or("a row group has fewer rows than it says")?)
        };
        let plain = self.plain.as_mut().map(next).transpose()?;
        let start = self.first_row + self.done as u64;
        self.done += rows;
        let stays = |row: &u32| !self.deleted.contains(start + u64::from(*row));
        let staying =
            (!self.deleted.is_empty()).then(|| Vec::from_iter((0..rows as u32).filter(stays)));
        let mut chosen = staying.filter(|it| it.len() < rows);
        for sieve in 0..self.sieves.len() {
            if chosen.as_ref().is_none_or(|it: &Vec<u32>| !it.is_empty()) {
                chosen = Some(self.sift(sieve, plain.as_ref(), rows, chosen)?)
                    .filter(|it| it.len() < rows);
            }
        }
        let columns =
            (0..self.wanted).map(|at| self.values(at, plain.as_ref(), rows, chosen.as_deref()));
        Ok((columns.collect::<Result<_, _>>()?, chosen.map_or(rows, |it| it.len())))
    }

    fn sift(
        &mut self,
        sieve: usize,
        plain: Option<&RecordBatch>,
        rows: usize,
        chosen: Option<Vec<u32>>,
    ) -> Result<Vec<u32>, Unread> {
        let (at, test, verdicts) = &mut self.sieves[sieve];
        let Source::Coded(column, done) = &mut self.sources[*at] else {
            let (at, test) = (*at, test.clone());
            let passing = test.passes(&self.values(at, plain, rows, chosen.as_deref())?)?;
            return Ok(passing
                .set_indices()
                .map(|row| chosen.as_ref().map_or(row as u32, |it| it[row]))
                .collect());
        };
        let verdicts = match verdicts {
            Some(known) => known,
            None => {
                let judge = |entries: &ArrayRef| -> Result<BooleanBuffer, Unread> {
                    Ok(test.passes(&self.matched.conform_one(*at, entries)?)?)
                };
                let [of_entries, of_null] = column.entries()?.each_ref().map(judge);
                verdicts.insert(of_entries?.iter().chain(&of_null?).collect())
            }
        };
        catch_up(column, done, self.done)?;
        let (codes, verdicts, mut count) = (&column.codes[..], &verdicts[..], 0);
        let mut kept = chosen.unwrap_or_else(|| (0..rows as u32).collect());
        // Without a branch, which the processor would guess wrong half of the time.
        for at in 0..kept.len() {
            let row = kept[at];
            kept[count] = row;
            count += usize::from(verdicts[codes[row as usize] as usize]);
        }
        kept.truncate(count);
        Ok(kept)
    }

    fn values(
        &mut self,
        at: usize,
        plain: Option<&RecordBatch>,
        rows: usize,
        chosen: Option<&[u32]>,
    ) -> Result<ArrayRef, Unread> {
        let stored = match (&mut self.sources[at], plain, chosen) {
            (Source::Coded(column, done), _, None | Some([_, ..])) => {
                catch_up(column, done, self.done)?;
                column.values(chosen)?
            }
            (Source::Plain(place), Some(batch), None) => Arc::clone(batch.column(*place)),
            (Source::Plain(place), Some(batch), Some(rows)) => {
                take(batch.column(*place), &UInt32Array::from(rows.to_vec()), None)?
            }
            _ => new_null_array(
                &datafusion::arrow::datatypes::DataType::Null,
                chosen.map_or(rows, <[_]>::len),
            ),
        };
        self.matched.conform_one(at, &stored)
    }
}

/// Leaves the column at the batch that ends with row `end`.
fn catch_up(column: &mut Coded, done: &mut usize, end: usize) -> Result<(), Unread> {
    while *done < end {
        let rows = BATCH_ROWS.min(end - *done);
        column.advance(rows)?;
        *done += rows;
    }
    Ok(())
}

impl Iterator for Group {
    type Item = Result<(Vec<ArrayRef>, usize), Unread>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.done < self.rows).then(|| self.next_batch())
    }
}
