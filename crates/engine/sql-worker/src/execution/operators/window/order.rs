//! Puts the rows of each partition together, and in their order.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{SortColumn, lexsort_to_indices};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::WindowExpr;

use crate::execution::operators::keys::{GroupKeys, halves, rows_by_number};

/// Returns the rows in that order, and where each partition starts and the last ends.
pub(super) fn sorted(
    rows: &RecordBatch,
    window: &dyn WindowExpr,
) -> Result<(UInt32Array, Vec<u32>)> {
    let columns = evaluate_expressions_to_arrays(window.partition_by(), rows)?;
    let mut keys = GroupKeys::new(columns.iter().map(|it| it.data_type().clone()));
    let numbers = keys.add(&columns, rows.num_rows());
    let (mut order, starts) = rows_by_number(&numbers, keys.len());
    let mut sort_keys = window.order_by_columns(rows)?;
    if sort_keys.is_empty() {
        return Ok((order.into(), starts));
    }
    let Some(packed) = packed(&sort_keys, rows.num_rows()) else {
        sort_keys
            .insert(0, SortColumn { values: Arc::new(UInt32Array::from(numbers)), options: None });
        return Ok((lexsort_to_indices(&sort_keys, None)?, starts));
    };
    let mut packed = Vec::from_iter(
        order.iter().map(|row| packed[*row as usize] << u32::BITS | u128::from(*row)),
    );
    starts.windows(2).for_each(|it| packed[it[0] as usize..it[1] as usize].sort_unstable());
    order.iter_mut().zip(packed).for_each(|(row, key)| *row = key as u32);
    Ok((order.into(), starts))
}

/// For each row, a number that sorts as its keys do. `None` unless that leaves room for the number of the row.
fn packed(keys: &[SortColumn], rows: usize) -> Option<Vec<u128>> {
    let (mut packed, mut free_bits) = (vec![0_u128; rows], u128::BITS - u32::BITS);
    for SortColumn { values, options } in keys {
        let (kind, options) = (values.data_type(), options.unwrap_or_default());
        let is_signed = kind.is_signed_integer()
            || matches!(
                kind,
                DataType::Date32
                    | DataType::Timestamp(..)
                    | DataType::Decimal128(..)
                    | DataType::Boolean
            );
        let numbers = match kind {
            DataType::Float64 => {
                halves(values).0.iter().map(|bits| bits ^ (bits >> 63 & i64::MAX)).collect()
            }
            _ if is_signed => Some(halves(values)).filter(|it| it.1.is_none())?.0,
            _ => return None,
        };
        let (least, greatest) =
            numbers.iter().fold((i64::MAX, i64::MIN), |all, it| (all.0.min(*it), all.1.max(*it)));
        // There is a number for NULL at either end.
        let after_last = u128::from(greatest.abs_diff(least)) + 2;
        let bits = u128::BITS - after_last.leading_zeros();
        free_bits = free_bits.checked_sub(bits)?;
        let (first, of_null) = (
            if options.descending { greatest } else { least },
            if options.nulls_first { 0 } else { after_last },
        );
        let nulls = values.nulls();
        for (row, (key, number)) in packed.iter_mut().zip(&numbers).enumerate() {
            let is_null = nulls.is_some_and(|it| it.is_null(row));
            *key = *key << bits
                | if is_null { of_null } else { u128::from(number.abs_diff(first)) + 1 };
        }
    }
    Some(packed)
}
