//! Dynamic filtering: join keys from the smaller side of a join filter the scans of the larger side.

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::buffer::{BooleanBuffer, ScalarBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use lakebinder_sql_syntax::Result;

const BITS_PER_KEY: usize = 64;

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

    pub fn may_have_one(&self, key: i64) -> bool {
        let at = key.wrapping_sub(self.least) as u64;
        (at <= self.span)
            & (self.words[(at >> 6) as usize & (self.words.len() - 1)] >> (at & 63) & 1 == 1)
    }

    pub(crate) fn may_have(&self, keys: &ArrayRef) -> Result<BooleanBuffer> {
        let numbers = Self::numbers(keys)?;
        Ok(BooleanBuffer::collect_bool(numbers.len(), |row| self.may_have_one(numbers[row])))
    }
}

#[cfg(test)]
#[test]
fn it_has_every_key_however_far_apart() {
    for keys in [&[][..], &[7], &[i64::MIN, -1, 0, 1 << 40, i64::MAX], &[-65, 63, 64]] {
        let set = DynamicFilter::new(keys).expect("few keys");
        assert!(keys.iter().all(|key| set.may_have_one(*key)) && !set.may_have_one(5));
    }
}
