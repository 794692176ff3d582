//! The common aggregates over windows, for many partitions at once.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, PrimitiveArray, UInt32Array,
};
use datafusion::arrow::compute::{nullif, take};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use datafusion::error::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, SlidingAggregateWindowExpr};
use datafusion::physical_plan::WindowExpr;
use lakebinder_sql_functions::aggregates::{IGNORE_NULLS, add_exactly, aggregate_of_window};

use super::functions::{Partitions, call_of};

/// Each row of a frame takes a pass over all rows.
const MAX_FRAME_ROWS: usize = 64;

impl Partitions {
    /// `None` for a function or a frame that needs the general way.
    pub(super) fn aggregated(&self, window: &dyn WindowExpr) -> Result<Option<ArrayRef>> {
        let plain =
            window.as_any().downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
        let sliding =
            window.as_any().downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr);
        let ours = call_of(window).and_then(|it| {
            let kinds = it.args().iter().map(|it| it.data_type(self.rows.schema_ref()).ok());
            aggregate_of_window(it.fun(), kinds.collect::<Option<_>>()?)
        });
        let function = plain.or(sliding).or(ours.as_ref());
        let Some(function) =
            function.filter(|it| IGNORE_NULLS.contains(&it.fun().name()) && !it.is_distinct())
        else {
            return Ok(None);
        };
        let arguments = window.evaluate_args(&self.rows)?;
        // Our own functions take a filter last, which the planner has made part of the value.
        let (values, frame) = (&arguments[0], window.get_window_frame());
        if !function.groups_accumulator_supported() {
            return Ok(None);
        } else if frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded() {
            return self.of_partitions(function, values).map(Some);
        }
        let Some(frames) = self.frames(window)? else { return Ok(None) };
        if !frame.start_bound.is_unbounded() {
            return of_short_frames(function, values, &frames);
        }
        let lasts = UInt32Array::from_iter(frames.iter().map(|it| it.clone().next_back()));
        let counts = || {
            let mut count = 0;
            Int64Array::from(self.each_row(|row, own| {
                count = if row == own.start { 0 } else { count }
                    + i64::from(values.is_valid(row as usize));
                count
            }))
        };
        if function.fun().name() == "count" {
            let counts = counts();
            return Ok(Some(Arc::new(Int64Array::from_iter_values(
                lasts.iter().map(|it| it.map_or(0, |it| counts.value(it as usize))),
            ))));
        }
        let Some(mut running) = self.running(function, values) else { return Ok(None) };
        let counts = counts();
        if function.fun().name() == "avg" {
            let mean = |sum: f64, count: i64| sum / count as f64;
            let means: PrimitiveArray<Float64Type> = datafusion::arrow::compute::binary(
                running.as_primitive::<Float64Type>(),
                &counts,
                mean,
            )?;
            running = Arc::new(means);
        }
        let running = nullif(&running, &BooleanArray::from_unary(&counts, |it| it == 0))?;
        Ok(Some(take(&running, &lasts, None)?))
    }

    fn of_partitions(
        &self,
        function: &AggregateFunctionExpr,
        values: &ArrayRef,
    ) -> Result<ArrayRef> {
        let mut groups = Vec::with_capacity(values.len());
        self.ranges().enumerate().for_each(|(number, own)| groups.resize(own.end as usize, number));
        let mut totals = function.create_groups_accumulator()?;
        totals.update_batch(std::slice::from_ref(values), &groups, None, self.ranges().len())?;
        let groups = UInt32Array::from_iter_values(groups.into_iter().map(|it| it as u32));
        Ok(take(&totals.evaluate(EmitTo::All)?, &groups, None)?)
    }

    /// The sum, the least or the greatest of each row and those before it. It means nothing before the first value.
    fn running(&self, function: &AggregateFunctionExpr, values: &ArrayRef) -> Option<ArrayRef> {
        let result = function.field().data_type().clone();
        macro_rules! extremes {
            ($kind:ty, $name:expr) => {
                self.scan::<$kind>(values, result, if $name == "min" { Ord::min } else { Ord::max })
            };
        }
        Some(match (function.fun().name(), values.data_type()) {
            ("sum" | "avg", DataType::Float64) => {
                // A sum starts from zero, so it is never -0.
                let values: ArrayRef = Arc::new(
                    values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| it + 0.0),
                );
                self.scan::<Float64Type>(&values, result, |sum, it| sum + it)
            }
            ("sum", DataType::Int64) => self.scan::<Int64Type>(values, result, i64::wrapping_add),
            ("exact_sum", _) => self.scan::<Decimal128Type>(values, result, |mut sum, it| {
                add_exactly(&mut sum, it);
                sum
            }),
            (name @ ("min" | "max"), kind) => match kind {
                DataType::Int32 => extremes!(Int32Type, name),
                DataType::Int64 => extremes!(Int64Type, name),
                DataType::Date32 => extremes!(Date32Type, name),
                DataType::Timestamp(..) => extremes!(TimestampMicrosecondType, name),
                DataType::Decimal128(..) => extremes!(Decimal128Type, name),
                _ => return None,
            },
            _ => return None,
        })
    }

    fn scan<T: ArrowPrimitiveType>(
        &self,
        values: &ArrayRef,
        result: DataType,
        combine: fn(T::Native, T::Native) -> T::Native,
    ) -> ArrayRef {
        let (values, mut total) = (values.as_primitive::<T>(), None);
        let totals = self.each_row(|row, own| {
            total = total.filter(|_| row > own.start);
            if values.is_valid(row as usize) {
                let value = values.value(row as usize);
                total = Some(total.map_or(value, |it| combine(it, value)));
            }
            total.unwrap_or_default()
        });
        Arc::new(PrimitiveArray::<T>::new(totals.into(), None).with_data_type(result))
    }
}

/// Each row is a group, which is given the first row of its frame, then the second, and so on.
fn of_short_frames(
    function: &AggregateFunctionExpr,
    values: &ArrayRef,
    frames: &[Range<u32>],
) -> Result<Option<ArrayRef>> {
    let longest = frames.iter().map(Range::len).max().unwrap_or(0);
    if longest > MAX_FRAME_ROWS {
        return Ok(None);
    }
    let mut totals = function.create_groups_accumulator()?;
    for step in 0..longest.max(1) as u32 {
        let (mut groups, mut rows) =
            (Vec::with_capacity(frames.len()), Vec::with_capacity(frames.len()));
        for (group, frame) in frames.iter().enumerate().filter(|it| it.1.len() > step as usize) {
            groups.push(group);
            rows.push(frame.start + step);
        }
        // Until an accumulator has met a NULL or a filter, it takes every group to have a value.
        let has_empty_frames = step == 0 && groups.len() < frames.len();
        let all = has_empty_frames.then(|| BooleanArray::from(vec![true; groups.len()]));
        totals.update_batch(
            &[take(values, &UInt32Array::from(rows), None)?],
            &groups,
            all.as_ref(),
            frames.len(),
        )?;
    }
    totals.evaluate(EmitTo::All).map(Some)
}
