//! Reads and counts ranges of one partition index.

use std::ops::ControlFlow;

use lakebinder_model::{Result, Segment};

use super::terms::Range;
use crate::Reader;
use crate::sql::{CONTINUE, Flow, params};

/// Divisible by every number of segments from 1 to 10, so that segments come out even.
const SPREAD_BUCKETS: u64 = 2520;
const MAX_RANGES_PER_ROUND_TRIP: usize = 128;
const MIN_ROWS_PER_RANGE: usize = 32;
const MAX_ROWS_PER_ROUND_TRIP: usize = 4096;

/// Decides a partition's segment: the FNV-1a hash of its values.
pub(super) fn spread(values: &[String]) -> i64 {
    let bytes = values.iter().flat_map(|value| value.bytes().chain([0xff]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    ((hash >> 16) % SPREAD_BUCKETS) as i64
}

impl Reader<'_> {
    /// Calls `visit` with the identity and body of each row in `ranges`, in order, until it breaks.
    ///
    /// Sparse ranges are read many to a round trip, and dense ones alone. `expected` is a guess at
    /// how many rows `visit` will take.
    pub(super) fn scan(
        &self,
        column: &str,
        mut ranges: Vec<Range>,
        segment: Segment,
        mut expected: usize,
        mut visit: impl FnMut(&[u8], &[u8]) -> Flow,
    ) -> Flow {
        let (term, term_column) =
            if column == "k0" { (String::new(), 0) } else { (format!(", {column}"), 2) };
        let sql = format!(
            "SELECT k0, body{term} FROM partitions WHERE {column} >= ?1 AND {column} < ?2 AND spread % ?3 = ?4 \
             ORDER BY {column} LIMIT ?5"
        );
        let (total, number) = (i64::from(segment.total), i64::from(segment.number));
        let (mut next, mut width) = (0, 8);
        while next < ranges.len() {
            let group = &ranges[next..ranges.len().min(next + width)];
            let limit = (expected / group.len()).max(MIN_ROWS_PER_RANGE);
            let runs: Vec<_> = group
                .iter()
                .map(|range| params![&range.start[..], &range.end[..], total, number, limit])
                .collect();
            let mut rows_seen = vec![0; group.len()];
            let (mut flow, mut unfinished) = (ControlFlow::Continue(()), None);
            self.sql.query_each(&sql, &runs, &mut |run, row| {
                flow = visit(row.blob(0)?, row.blob(1)?)?;
                rows_seen[run] += 1;
                if flow.is_continue() && rows_seen[run] == limit {
                    unfinished = Some((run, successor(row.blob(term_column)?)));
                    return Ok(ControlFlow::Break(()));
                }
                Ok(flow)
            })?;
            match unfinished {
                _ if flow.is_break() => return Ok(flow),
                Some((run, rest)) => {
                    next += run;
                    ranges[next].start = rest;
                    width = run.max(1);
                    expected = (expected * 2).min(MAX_ROWS_PER_ROUND_TRIP);
                }
                None => {
                    next += group.len();
                    width = (width * 2).min(MAX_RANGES_PER_ROUND_TRIP);
                }
            }
        }
        CONTINUE
    }

    /// How many rows `ranges` hold. Counting stops at about `limit`.
    pub(super) fn count_up_to(
        &self,
        column: &str,
        ranges: &[Range],
        limit: usize,
    ) -> Result<usize> {
        let sql = format!(
            "SELECT COUNT(*) FROM (SELECT 1 FROM partitions WHERE {column} >= ?1 AND {column} < ?2 LIMIT ?3) AS counted"
        );
        let mut count = 0;
        for group in ranges.chunks(8) {
            if count >= limit {
                break;
            }
            let runs: Vec<_> = group
                .iter()
                .map(|range| params![&range.start[..], &range.end[..], limit - count])
                .collect();
            count +=
                self.sql.all_of_each(&sql, &runs, |row| row.count(0))?.into_iter().sum::<usize>();
        }
        Ok(count)
    }
}

/// The least term that sorts after `term`.
pub(super) fn successor(term: &[u8]) -> Vec<u8> {
    [term, &[0]].concat()
}
