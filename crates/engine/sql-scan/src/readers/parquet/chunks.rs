//! The bytes of a row group's wanted columns.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use lakebinder_formats::Source;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::files::MeteredSource;
use crate::readers::ReadError;
use crate::readers::columnar::Cursor;

const PAGE_HEADER_BYTES: usize = 1 << 10;

#[derive(Clone)]
pub(super) struct Chunks {
    source: Arc<dyn Source>,
    /// By where they start in the file.
    fetched: Arc<BTreeMap<u64, Bytes>>,
    /// The columns that are read a page at a time.
    unfetched: Vec<Range<u64>>,
}

impl Chunks {
    /// Fetches the smallest columns, up to `max_bytes`.
    pub fn fetch(
        source: &Arc<MeteredSource>,
        columns: &[&ColumnChunkMetaData],
        max_bytes: u64,
    ) -> Result<Self, ReadError> {
        let ranges =
            columns.iter().map(|it| it.byte_range()).map(|(start, length)| start..start + length);
        let (mut ranges, mut total) = (Vec::from_iter(ranges), 0_u64);
        ranges.sort_by_key(|range| range.end - range.start);
        let is_over = |range: &mut Range<u64>| {
            total = total.saturating_add(range.end - range.start);
            total > max_bytes
        };
        let unfetched = ranges.extract_if(.., is_over).collect();
        ranges.sort_by_key(|range| range.start);
        // Columns overlap only in a corrupt file.
        ranges.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        let fetched = ranges.iter().map(|it| it.start).zip(source.read_ranges(&ranges)?).collect();
        Ok(Self { source: Arc::clone(source) as _, fetched: Arc::new(fetched), unfetched })
    }

    fn is_unfetched(&self, start: u64, length: usize) -> bool {
        self.unfetched.iter().any(|it| it.contains(&start) && length as u64 <= it.end - start)
    }

    fn from(&self, start: u64, length: usize) -> Result<Bytes> {
        let chunk = self
            .fetched
            .range(..=start)
            .next_back()
            .map(|(first, bytes)| ((start - first) as usize, bytes));
        let chunk = chunk.filter(|(skipped, bytes)| skipped.saturating_add(length) <= bytes.len());
        chunk
            .map(|(skipped, bytes)| bytes.slice(skipped..))
            .ok_or_else(|| ParquetError::EOF("a page lies outside its column".into()))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.source.size()
    }
}

impl ChunkReader for Chunks {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        if self.is_unfetched(start, 0) {
            let cursor = Cursor { source: Arc::clone(&self.source), position: start };
            return Ok(Box::new(BufReader::with_capacity(PAGE_HEADER_BYTES, cursor)));
        }
        Ok(Box::new(self.from(start, 0)?.reader()))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match self.is_unfetched(start, length) {
            true => Ok(self.source.read(start..start + length as u64)?.into()),
            false if length == 0 => Ok(Bytes::new()),
            false => self.from(start, length).map(|bytes| bytes.slice(..length)),
        }
    }
}
