//! Functions of doubles.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::Float64Type;
use lakebinder_sql_syntax::Type;

use super::Batch;
use crate::scalar::math::to_places_of_double;

/// Arrow sorts a NaN with its sign bit set first.
#[inline]
fn plain(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}

fn each(batch: Batch<'_>, work: impl Fn(f64) -> f64) -> Option<Float64Array> {
    Some(batch.column(0)?.as_primitive_opt::<Float64Type>()?.unary(|it| plain(work(it))))
}

fn each_pair(batch: Batch<'_>, work: impl Fn(f64, f64) -> f64) -> Option<Float64Array> {
    let side = |at: usize| {
        batch.operands[at].whole(batch.rows).ok()?.as_primitive_opt::<Float64Type>().cloned()
    };
    binary(&side(0)?, &side(1)?, |own, other| plain(work(own, other))).ok()
}

pub(super) fn run(batch: Batch<'_>) -> Option<ArrayRef> {
    (*batch.result == Type::Double).then_some(())?;
    let numbers = match (batch.names, batch.types.len()) {
        ("-", 1) => each(batch, |it| -it),
        ("abs", _) => each(batch, f64::abs),
        ("floor", _) => each(batch, f64::floor),
        ("ceil ceiling", _) => each(batch, f64::ceil),
        ("sqrt", _) => each(batch, f64::sqrt),
        ("exp", _) => each(batch, f64::exp),
        ("ln", _) => each(batch, f64::ln),
        ("log10", _) => each(batch, f64::log10),
        ("sin", _) => each(batch, f64::sin),
        ("cos", _) => each(batch, f64::cos),
        ("radians", _) => each(batch, f64::to_radians),
        ("round" | "truncate", _) => each(
            batch,
            to_places_of_double(batch.constant_or(1, 0_i64)?.int(), batch.names == "round"),
        ),
        ("pow power", _) => each_pair(batch, f64::powf),
        // NaN wins only if there is nothing else.
        ("greatest", 2) => {
            each_pair(batch, |own, other| if own > other || other.is_nan() { own } else { other })
        }
        ("least", 2) => {
            each_pair(batch, |own, other| if own <= other || other.is_nan() { own } else { other })
        }
        _ => None,
    };
    Some(Arc::new(numbers?))
}
