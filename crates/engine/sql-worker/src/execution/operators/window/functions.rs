//! The common window functions, for many partitions at once. Any other is given one partition at a time.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array, UInt64Array};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{concat, is_not_null, partition, take};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::windows::WindowUDFExpr;

/// Whole partitions, each in its order.
pub(super) struct Partitions {
    pub rows: RecordBatch,
    /// Where each starts, and where the last ends.
    starts: Vec<u32>,
}

/// The function of a window that is not one of DataFusion's aggregates.
pub(super) fn call_of(window: &dyn WindowExpr) -> Option<&WindowUDFExpr> {
    window
        .as_any()
        .downcast_ref::<StandardWindowExpr>()?
        .get_standard_func_expr()
        .as_any()
        .downcast_ref()
}

impl Partitions {
    pub fn new(rows: RecordBatch, starts: Vec<u32>) -> Self {
        Self { rows, starts }
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<u32>> {
        self.starts.windows(2).map(|it| it[0]..it[1])
    }

    /// A value for each row, from its position and its partition.
    pub fn each_row<T>(&self, mut value: impl FnMut(u32, &Range<u32>) -> T) -> Vec<T> {
        let mut all = Vec::with_capacity(self.rows.num_rows());
        self.ranges().for_each(|own| all.extend(own.clone().map(|row| value(row, &own))));
        all
    }

    pub fn evaluate(&self, window: &dyn WindowExpr) -> Result<ArrayRef> {
        let at_once = match call_of(window).map(|it| it.fun().name()) {
            Some("row_number") => {
                Some(counts(self.each_row(|row, own| (row - own.start + 1).into())))
            }
            Some(name @ ("rank" | "dense_rank")) => self.ranks(window, name == "dense_rank")?,
            Some("lag") => self.shifted(window, -1)?,
            Some("lead") => self.shifted(window, 1)?,
            _ => self.aggregated(window)?,
        };
        if let Some(column) = at_once {
            return Ok(column);
        }
        let each =
            self.ranges().map(|it| window.evaluate(&self.rows.slice(it.start as usize, it.len())));
        let parts = each.collect::<Result<Vec<_>>>()?;
        Ok(concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?)
    }

    /// For each row, the rows of its partition that it ties with. `None` for keys that Arrow cannot compare so.
    fn peers(&self, window: &dyn WindowExpr) -> Result<Option<Vec<Range<u32>>>> {
        let keys =
            Vec::from_iter(window.order_by_columns(&self.rows)?.into_iter().map(|it| it.values));
        if keys.is_empty() {
            return Ok(Some(self.each_row(|_, own| own.clone())));
        } else if keys.iter().any(|it| it.data_type().is_nested()) {
            return Ok(None);
        }
        let (mut runs, mut run) = (partition(&keys)?.ranges().into_iter(), 0..0);
        Ok(Some(self.each_row(|row, own| {
            if row as usize == run.end {
                run = runs.next().unwrap_or_default();
            }
            own.start.max(run.start as u32)..own.end.min(run.end as u32)
        })))
    }

    /// The frame of each row, which may be empty. `None` unless it is counted in rows, or ends at peers.
    pub fn frames(&self, window: &dyn WindowExpr) -> Result<Option<Vec<Range<u32>>>> {
        let frame = window.get_window_frame();
        let distance = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::CurrentRow => Some(0),
            WindowFrameBound::Preceding(_) if bound.is_unbounded() => Some(-i64::from(u32::MAX)),
            _ if bound.is_unbounded() => Some(u32::MAX.into()),
            _ if frame.units != WindowFrameUnits::Rows => None,
            WindowFrameBound::Preceding(ScalarValue::UInt64(Some(rows))) => {
                Some(-i64::from(u32::try_from(*rows).ok()?))
            }
            WindowFrameBound::Following(ScalarValue::UInt64(Some(rows))) => {
                Some(u32::try_from(*rows).ok()?.into())
            }
            _ => None,
        };
        let (Some(start), Some(end)) = (distance(&frame.start_bound), distance(&frame.end_bound))
        else {
            return Ok(None);
        };
        let around = |current: &Range<u32>, own: &Range<u32>| {
            let within = |at: i64| at.clamp(own.start.into(), own.end.into()) as u32;
            within(i64::from(current.start) + start)..within(i64::from(current.end) + end)
        };
        if frame.units == WindowFrameUnits::Rows {
            return Ok(Some(self.each_row(|row, own| around(&(row..row + 1), own))));
        }
        Ok(self
            .peers(window)?
            .map(|peers| self.each_row(|row, own| around(&peers[row as usize], own))))
    }

    fn ranks(&self, window: &dyn WindowExpr, is_dense: bool) -> Result<Option<ArrayRef>> {
        let Some(peers) = self.peers(window)? else { return Ok(None) };
        let mut rank = 0;
        Ok(Some(counts(self.each_row(|row, own| {
            if row == peers[row as usize].start {
                rank = if is_dense && row > own.start {
                    rank + 1
                } else {
                    (row - own.start + 1).into()
                };
            }
            rank
        }))))
    }

    /// `None` unless the distance is a constant.
    fn shifted(&self, window: &dyn WindowExpr, direction: i64) -> Result<Option<ArrayRef>> {
        let distance =
            window.expressions()[1].downcast_ref::<Literal>().map(|it| it.value().clone());
        let Some(ScalarValue::Int64(Some(distance @ 0..=0xffff_ffff))) = distance else {
            return Ok(None);
        };
        let others = UInt32Array::from(self.each_row(|row, own| {
            u32::try_from(i64::from(row) + direction * distance).ok().filter(|it| own.contains(it))
        }));
        let arguments = window.evaluate_args(&self.rows)?;
        let (values, defaults) = (take(&arguments[0], &others, None)?, &arguments[2]);
        Ok(Some(match defaults.null_count() == defaults.len() {
            true => values,
            false => zip(&is_not_null(&others)?, &values, defaults)?,
        }))
    }
}

fn counts(numbers: Vec<u64>) -> ArrayRef {
    Arc::new(UInt64Array::from(numbers))
}
