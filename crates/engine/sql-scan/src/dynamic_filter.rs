//! Dynamic filtering: join keys from the smaller side of a join filter the scans of the larger side.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::buffer::{BooleanBuffer, ScalarBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

use crate::pruning::Range;

const BITS_PER_KEY: usize = 64;
/// A wider range of statistics is assumed to have one of the keys.
const MAX_TRIED_KEYS: u64 = 1 << 14;

/// A bitmap of keys. It can give false positives, whose rows the join itself then drops.
#[derive(Debug)]
pub struct DynamicFilter {
    least: i64,
    span: u64,
    /// The bitmap, indexed by a key's distance from the least key, which wraps around. Its length is a power of two.
    words: Vec<u64>,
}

impl DynamicFilter {
    pub fn takes(kind: &DataType) -> bool {
        kind.is_signed_integer() || *kind == DataType::Date32
    }

    /// Converts keys to integers. A NULL becomes an arbitrary number.
    pub fn numbers(keys: &ArrayRef) -> Result<ScalarBuffer<i64>> {
        Ok(cast(keys, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
    }

    /// Returns `None` if the keys are too dense to filter much, as when a whole dimension table is joined.
    pub fn new(keys: &[i64]) -> Option<Self> {
        let least = keys.iter().copied().min().unwrap_or(0);
        let span = keys.iter().max().map_or(0, |greatest| greatest.abs_diff(least));
        let bits = span.min((keys.len() * BITS_PER_KEY).max(1 << 18) as u64) as usize + 1;
        let mut words = vec![0_u64; bits.div_ceil(64).next_power_of_two()];
        let last = words.len() - 1;
        keys.iter()
            .map(|key| key.abs_diff(least))
            .for_each(|at| words[(at >> 6) as usize & last] |= 1 << (at & 63));
        let distinct = words.iter().map(|it| u64::from(it.count_ones())).sum::<u64>();
        (distinct < 1000 || distinct < span / 4 * 3).then_some(Self { least, span, words })
    }

    #[inline]
    pub fn may_have_one(&self, key: i64) -> bool {
        let at = key.wrapping_sub(self.least) as u64;
        (at <= self.span)
            & (self.words[(at >> 6) as usize & (self.words.len() - 1)] >> (at & 63) & 1 == 1)
    }

    pub(crate) fn may_overlap(&self, range: &Range<'_>) -> bool {
        let (Value::Int(least), Value::Int(greatest)) = (&range.least, &range.greatest) else {
            return true;
        };
        let (first, last) =
            (self.least.max(*least), self.least.saturating_add_unsigned(self.span).min(*greatest));
        first <= last
            && (last.abs_diff(first) > MAX_TRIED_KEYS
                || (first..=last).any(|it| self.may_have_one(it)))
    }

    pub(crate) fn may_have(&self, keys: &ArrayRef) -> Result<BooleanBuffer> {
        let numbers = Self::numbers(keys)?;
        let word = |keys: &[i64]| {
            keys.iter().rfold(0, |word, key| word << 1 | u64::from(self.may_have_one(*key)))
        };
        Ok(BooleanBuffer::new(numbers.chunks(64).map(word).collect(), 0, numbers.len()))
    }
}

/// Names a dynamic filter in a plan. It is random, so that keys which come late cannot pass for another query's.
pub type FilterId = u128;

/// The keys of one partition of a join's smaller side.
#[derive(Clone, Serialize, Deserialize)]
pub struct FilterPart {
    pub filter: FilterId,
    /// How many parts there are, on all workers together.
    pub count: usize,
    /// `None` if they are too many, so that there is no filter.
    pub keys: Option<Vec<i64>>,
}

/// The filters of the query that a process is running.
#[derive(Default)]
pub struct DynamicFilters(Mutex<HashMap<FilterId, PendingFilter>>);

#[derive(Default)]
struct PendingFilter {
    keys: Vec<i64>,
    parts: usize,
    whole: Arc<SetOnce<Option<Arc<DynamicFilter>>>>,
}

impl DynamicFilters {
    fn lock(&self) -> MutexGuard<'_, HashMap<FilterId, PendingFilter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, part: FilterPart) {
        let mut all = self.lock();
        let filter = all.entry(part.filter).or_default();
        if filter.whole.initialized() {
            return;
        }
        filter.parts += 1;
        let is_wanted = part.keys.map(|it| filter.keys.extend(it)).is_some();
        if !is_wanted || filter.parts == part.count {
            let keys = Some(std::mem::take(&mut filter.keys)).filter(|_| is_wanted);
            // Nothing has set it, since the lock is still held.
            let _ = filter.whole.set(keys.and_then(|it| DynamicFilter::new(&it)).map(Arc::new));
        }
    }

    /// Ends when the join has all of its smaller side, before which it takes no row of the scan anyway.
    pub(crate) async fn wait(&self, filter: FilterId) -> Option<Arc<DynamicFilter>> {
        let whole = Arc::clone(&self.lock().entry(filter).or_default().whole);
        whole.wait().await.clone()
    }

    pub fn clear(&self) {
        self.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn it_has_every_key_however_far_apart() {
        for keys in [&[][..], &[7], &[i64::MIN, -1, 0, 1 << 40, i64::MAX], &[-65, 63, 64]] {
            let set = DynamicFilter::new(keys).expect("few keys");
            assert!(keys.iter().all(|key| set.may_have_one(*key)) && !set.may_have_one(5));
        }
    }

    #[test]
    fn a_filter_waits_for_all_its_parts_unless_one_gives_up() {
        let filters = DynamicFilters::default();
        let add = |filter, keys| filters.add(FilterPart { filter, count: 2, keys });
        add(1, Some(vec![3]));
        add(2, None);
        assert!(filters.wait(1).now_or_never().is_none());
        add(1, Some(vec![9]));
        add(2, Some(vec![9]));
        let whole = filters.wait(1).now_or_never().flatten().expect("both parts");
        assert_eq!([3, 5, 9].map(|it| whole.may_have_one(it)), [true, false, true]);
        assert!(matches!(filters.wait(2).now_or_never(), Some(None)));
    }
}
