//! Numbers the distinct rows of key columns from 0, in the order of their first appearance. NULLs are equal.

mod packed;
mod recent;
mod slots;
mod texts;

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BooleanArray, Int64Array, make_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::error::Result;

pub(super) use self::packed::ABSENT;
use self::packed::{Integers, PackedRows};
use self::texts::Texts;

pub(super) struct GroupKeys {
    columns: Vec<KeyColumn>,
    rows: PackedRows,
}

/// How a column becomes integers.
enum KeyColumn {
    /// One column of numbers.
    Text(Box<Texts>),
    /// The low bits, the high bits, and whether the value is NULL. A NULL takes the low bits of the first value, which
    /// widens no range.
    Fixed { kind: DataType, filler: Option<i64> },
}

impl GroupKeys {
    pub fn takes(kind: &DataType) -> bool {
        matches!(kind, DataType::Utf8View | DataType::Boolean)
            || kind.is_primitive() && kind.primitive_width().is_some_and(|it| it <= 16)
    }

    pub fn new(kinds: impl IntoIterator<Item = DataType>) -> Self {
        let columns = Vec::from_iter(kinds.into_iter().map(|kind| match kind {
            DataType::Utf8View => KeyColumn::Text(Texts::new().into()),
            kind => KeyColumn::Fixed { kind, filler: None },
        }));
        let width = columns.iter().map(|it| if matches!(it, KeyColumn::Text(_)) { 1 } else { 3 });
        Self { rows: PackedRows::new(width.sum()), columns }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn bytes(&self) -> usize {
        let of_column =
            |it: &KeyColumn| if let KeyColumn::Text(texts) = it { texts.bytes() } else { 0 };
        self.rows.bytes() + self.columns.iter().map(of_column).sum::<usize>()
    }

    /// The number of each row.
    pub fn add(&mut self, columns: &[ArrayRef], rows: usize) -> Vec<u32> {
        let mut integers = Vec::new();
        for (own, column) in self.columns.iter_mut().zip(columns).filter(|_| rows > 0) {
            match own {
                KeyColumn::Text(texts) => {
                    integers.push(Some(texts.add(column.as_string_view()).into()))
                }
                KeyColumn::Fixed { filler, .. } => {
                    let halves = halves(column);
                    let first =
                        || (0..rows).find(|it| column.is_valid(*it)).map_or(0, |it| halves.0[it]);
                    let filler = *filler.get_or_insert_with(first);
                    integers.extend(with_nulls(halves, column, filler));
                }
            }
        }
        self.rows.add(&integers, rows)
    }

    /// The number of each row, or [`ABSENT`].
    pub fn find(&self, columns: &[ArrayRef], rows: usize) -> Vec<u32> {
        let mut integers = Vec::new();
        for (own, column) in self.columns.iter().zip(columns) {
            match own {
                KeyColumn::Text(texts) => {
                    integers.push(Some(texts.find(column.as_string_view()).into()))
                }
                KeyColumn::Fixed { filler, .. } => {
                    integers.extend(with_nulls(halves(column), column, filler.unwrap_or(0)));
                }
            }
        }
        self.rows.find(&integers, rows)
    }

    /// The distinct rows, by their numbers.
    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        let (rows, mut integers) = (self.len(), self.rows.columns().into_iter());
        let or_zeros = |it: Integers| it.unwrap_or_else(|| vec![0; rows].into());
        let column = |own| {
            let low = or_zeros(integers.next().flatten());
            let kind = match own {
                KeyColumn::Text(texts) => {
                    return Ok(take(&texts.finish()?, &Int64Array::new(low, None), None)?);
                }
                KeyColumn::Fixed { kind, .. } => kind,
            };
            let (high, is_null) = (integers.next().flatten(), integers.next().flatten());
            let nulls = is_null
                .map(|it| NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| it[row] == 0)));
            let values: Buffer = match kind.primitive_width() {
                None => {
                    let truths = BooleanBuffer::collect_bool(rows, |row| low[row] != 0);
                    return Ok(Arc::new(BooleanArray::new(truths, nulls)) as _);
                }
                Some(1) => low.iter().map(|it| *it as i8).collect(),
                Some(2) => low.iter().map(|it| *it as i16).collect(),
                Some(4) => low.iter().map(|it| *it as i32).collect(),
                Some(8) => low.into_inner(),
                _ => {
                    let whole = |(low, high): (&i64, &i64)| {
                        (i128::from(*high) << 64).wrapping_add((*low).into())
                    };
                    low.iter().zip(&or_zeros(high)).map(whole).collect()
                }
            };
            Ok(make_array(
                ArrayData::builder(kind).len(rows).add_buffer(values).nulls(nulls).build()?,
            ))
        };
        self.columns.into_iter().map(column).collect()
    }
}

/// All rows in the order of their numbers, of which there are `count`. Also gives where the rows of each number start,
/// and where the last end.
pub(super) fn rows_by_number(numbers: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut rows, mut starts, mut total) = (vec![0; numbers.len()], vec![0_u32; count + 1], 0);
    numbers.iter().for_each(|it| starts[*it as usize] += 1);
    for end in &mut starts {
        total += *end;
        *end = total;
    }
    for (row, number) in numbers.iter().enumerate().rev() {
        let start = &mut starts[*number as usize];
        *start -= 1;
        rows[*start as usize] = row as u32;
    }
    (rows, starts)
}

/// The bits of values of a fixed width, as signed integers. A value that fits the low half has zero in the high one.
pub(super) fn halves(column: &ArrayRef) -> (ScalarBuffer<i64>, Integers) {
    fn bits<T: ArrowNativeType>(column: &ArrayRef) -> ScalarBuffer<T> {
        let data = column.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
    fn widened<T: ArrowNativeType + Into<i64>>(column: &ArrayRef) -> ScalarBuffer<i64> {
        bits::<T>(column).iter().map(|it| (*it).into()).collect()
    }
    match column.data_type().primitive_width() {
        None => (column.as_boolean().values().iter().map(i64::from).collect(), None),
        Some(1) => (widened::<i8>(column), None),
        Some(2) => (widened::<i16>(column), None),
        Some(4) => (widened::<i32>(column), None),
        Some(8) => (bits(column), None),
        _ => {
            let wide = bits::<i128>(column);
            let high = |it: &i128| (it.wrapping_sub((*it as i64).into()) >> 64) as i64;
            let has_high = wide.iter().fold(0, |any, it| any | high(it)) != 0;
            (
                wide.iter().map(|it| *it as i64).collect(),
                has_high.then(|| wide.iter().map(high).collect()),
            )
        }
    }
}

fn with_nulls(
    (low, high): (ScalarBuffer<i64>, Integers),
    column: &ArrayRef,
    filler: i64,
) -> [Integers; 3] {
    let Some(nulls) = column.nulls().filter(|it| it.null_count() > 0) else {
        return [Some(low), high, None];
    };
    let null_rows = !nulls.inner();
    let filled = |mut values: Vec<i64>, filler| {
        null_rows.set_indices().for_each(|row| values[row] = filler);
        Some(values.into())
    };
    [
        filled(low.into(), filler),
        high.and_then(|it| filled(it.into(), 0)),
        filled(vec![0; column.len()], 1),
    ]
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{Decimal128Array, Int32Array, StringViewArray, UInt32Array};
    use datafusion::common::utils::get_row_at_idx;

    use super::*;

    /// Its ranges and its share of NULLs change from batch to batch.
    fn random_column(kind: usize, rows: usize, random: &mut fastrand::Rng) -> ArrayRef {
        let (bits, nulls) = (*random.choice(&[0, 1, 3, 9, 20, 62, 64]).unwrap(), random.u8(..3));
        let base = *random.choice(&[0, 0, 0, -5, i64::MAX, i64::MIN]).unwrap();
        let values = Vec::from_iter((0..rows).map(|_| {
            let distance = random.i64(..).checked_shr(64 - bits).unwrap_or(0);
            (random.u8(..2) >= nulls).then_some(base.wrapping_add(distance))
        }));
        let each = values.into_iter();
        match kind {
            0 => Arc::new(Int64Array::from_iter(each)),
            1 => Arc::new(Int32Array::from_iter(each.map(|it| Some(it? as i32)))),
            2 => Arc::new(Decimal128Array::from_iter(each.map(|it| Some(i128::from(it?) * 5)))),
            3 => Arc::new(BooleanArray::from_iter(each.map(|it| Some(it? % 2 == 0)))),
            _ => {
                let texts =
                    StringViewArray::from_iter(each.map(|it| Some(format!("text {}", it?))));
                let repeats =
                    UInt32Array::from_iter_values((0..rows).map(|_| random.u32(..rows as u32)));
                take(&texts, &repeats, None).unwrap()
            }
        }
    }

    #[test]
    fn numbers_rows_as_a_plain_map_does() {
        for seed in 0..60 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let kinds = Vec::from_iter((0..random.usize(1..4)).map(|_| random.usize(..5)));
            let types = kinds.iter().map(|it| random_column(*it, 1, random).data_type().clone());
            let mut keys = GroupKeys::new(types.collect::<Vec<_>>());
            let mut known = std::collections::HashMap::new();
            for _ in 0..6 {
                let rows = *random.choice(&[0, 1, 40, 1100]).unwrap();
                let columns =
                    Vec::from_iter(kinds.iter().map(|it| random_column(*it, rows, random)));
                let each = || (0..rows).map(|row| get_row_at_idx(&columns, row).unwrap());
                let before = each().map(|it| known.get(&it).copied().unwrap_or(ABSENT));
                assert_eq!(keys.find(&columns, rows), Vec::from_iter(before), "seed {seed}");
                let after = each().map(|it| {
                    let next = known.len() as u32;
                    *known.entry(it).or_insert(next)
                });
                assert_eq!(keys.add(&columns, rows), Vec::from_iter(after), "seed {seed}");
            }
            let distinct = keys.finish().unwrap();
            assert_eq!(distinct[0].len(), known.len());
            for (row, number) in known {
                assert_eq!(get_row_at_idx(&distinct, number as usize).unwrap(), row, "seed {seed}");
            }
        }
    }
}
