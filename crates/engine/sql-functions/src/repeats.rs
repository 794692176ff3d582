//! Computes a function once for each distinct value of a column that has few, as one from a dictionary does.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use lakebinder_sql_syntax::Result;

const MIN_ROWS: usize = 256;
/// A column has few values if it has at least this many rows for each.
const MIN_REPEATS: usize = 4;

/// `work` must give NULL for NULL, and nothing nested. It gives one result for all integers, dates or timestamps whose
/// quotient by `resolution` is the same. `None` if the values are many, or if `work` fails, since it may be given values that no row has.
pub(crate) fn once_per_value(
    column: &ArrayRef,
    resolution: i64,
    work: impl FnOnce(ArrayRef) -> Result<ArrayRef>,
) -> Option<ArrayRef> {
    let (values, positions) = match column.data_type() {
        _ if column.len() < MIN_ROWS => return None,
        DataType::Utf8View => distinct_views(column)?,
        DataType::Int32 | DataType::Int64 | DataType::Date32 => range(column, 1)?,
        DataType::Timestamp(..) if resolution > 1 => range(column, resolution)?,
        _ => return None,
    };
    take(&work(values).ok()?, &UInt32Array::new(positions.into(), column.nulls().cloned()), None)
        .ok()
}

/// Equal texts at different addresses count as different.
fn distinct_views(column: &ArrayRef) -> Option<(ArrayRef, Vec<u32>)> {
    const SLOT_BITS: u32 = 13;
    let (views, nulls) = (column.as_string_view().views(), column.nulls());
    let (mut slots, mut firsts) = (vec![u32::MAX; 1 << SLOT_BITS], Vec::<u32>::new());
    let mut positions = Vec::with_capacity(views.len());
    for (row, view) in views.iter().enumerate() {
        // The view of a NULL may be that of another row's text.
        if nulls.is_some_and(|it| it.is_null(row)) {
            positions.push(0);
            continue;
        }
        let folded = (*view as u64).rotate_left(29) ^ (view >> 64) as u64;
        let slot =
            &mut slots[(folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize];
        if firsts.get(*slot as usize).is_none_or(|first| views[*first as usize] != *view) {
            *slot = firsts.len() as u32;
            firsts.push(row as u32);
            // The first rows are all new only if the values are very many.
            if firsts.len() > views.len() / MIN_REPEATS
                || firsts.len() == MIN_ROWS && row < MIN_ROWS + 4
            {
                return None;
            }
        }
        positions.push(*slot);
    }
    Some((take(column, &UInt32Array::from(firsts), None).ok()?, positions))
}

/// Every multiple of `resolution` from the least value to the greatest.
fn range(column: &ArrayRef, resolution: i64) -> Option<(ArrayRef, Vec<u32>)> {
    let numbers = cast(column, &DataType::Int64).ok()?;
    let numbers = numbers.as_primitive::<Int64Type>();
    let (least, greatest) =
        datafusion::arrow::compute::min(numbers).zip(datafusion::arrow::compute::max(numbers))?;
    let first = least.checked_sub(least.rem_euclid(resolution))?;
    let last = greatest.abs_diff(first) / resolution.unsigned_abs();
    (last < (column.len() / MIN_REPEATS) as u64).then_some(())?;
    let values = Int64Array::from_iter_values((0..=last as i64).map(|it| first + it * resolution));
    let position = |it: &i64| match resolution {
        1 => it.wrapping_sub(first) as u32,
        _ => (it.wrapping_sub(first) as u64 / resolution.unsigned_abs()) as u32,
    };
    Some((cast(&values, column.data_type()).ok()?, numbers.values().iter().map(position).collect()))
}
