//! The partition that a value lies in.

use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType, Transform};
use iceberg::transform::create_transform_function;
use lakebinder_model::Result;

use crate::error::guarded;

const HOUR_MICROS: i64 = 3_600_000_000;

/// The crate is off by one day in the last second of a day before 1970, cannot truncate binary values, and panics where
/// Iceberg's Java library wraps around.
pub fn partition_value(transform: Transform, value: &Datum) -> Result<Option<Datum>> {
    let is_in_micros =
        matches!(value.data_type(), PrimitiveType::Timestamp | PrimitiveType::Timestamptz);
    Ok(Some(match (transform, value.literal()) {
        (Transform::Identity, _) => value.clone(),
        (Transform::Day, PrimitiveLiteral::Long(micros)) if is_in_micros => {
            Datum::date(micros.div_euclid(24 * HOUR_MICROS) as i32)
        }
        (Transform::Truncate(width), PrimitiveLiteral::Binary(bytes)) => {
            Datum::binary(bytes.iter().copied().take(width as usize))
        }
        (Transform::Truncate(width @ 1..), PrimitiveLiteral::Int(number)) => {
            Datum::int(number.wrapping_sub(i64::from(*number).rem_euclid(width.into()) as i32))
        }
        (Transform::Truncate(width @ 1..), PrimitiveLiteral::Long(number)) => {
            Datum::long(number.wrapping_sub(number.rem_euclid(width.into())))
        }
        _ => return guarded(|| create_transform_function(&transform)?.transform_literal(value)),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_second_before_1970_is_in_1969() {
        for transform in [Transform::Year, Transform::Month, Transform::Day, Transform::Hour] {
            let transformed =
                partition_value(transform, &Datum::timestamp_micros(-500_000)).expect("a time");
            assert_eq!(
                transformed.map(PrimitiveLiteral::from),
                Some(PrimitiveLiteral::Int(-1)),
                "{transform}"
            );
        }
    }
}
