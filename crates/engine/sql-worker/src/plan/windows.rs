//! Window specifications, and the plan nodes that evaluate window functions.

use datafusion::arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    Expr, LogicalPlan, SortExpr, Window, WindowFrame, WindowFrameBound, WindowFrameUnits,
};
use lakebinder_sql_functions::aggregates::{Over, PartitionAggregate};
use lakebinder_sql_functions::operators::{cast, identity};
use lakebinder_sql_functions::{TypedExpr, Value};
use lakebinder_sql_syntax::ast::{self, Bound, FrameUnits, SortKey};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type, unsupported};

use super::aggregation::{found_in, replace_all};
use super::scope::Scope;
use super::{Planner, column};

impl Planner<'_> {
    pub(super) fn sort_keys(
        &mut self,
        keys: &[SortKey],
        scope: &Scope<'_>,
    ) -> Result<Vec<(SortExpr, Type)>> {
        let key = |key: &SortKey| {
            let value = self.expr(&key.expr, scope).and_then(|it| self.for_sorting(it))?;
            Ok((value.expr.sort(key.is_ascending, key.nulls_first), value.kind))
        };
        keys.iter().map(key).collect()
    }

    pub(super) fn window(&mut self, window: &ast::Window, scope: &Scope<'_>) -> Result<Over> {
        let (mut window, mut known) = (window.clone(), scope.windows);
        while let Some(name) = window.extends.take() {
            let Some(position) = known.iter().position(|(own, _)| *own == name) else {
                return ErrorCode::Syntax.err(format!("Cannot resolve WINDOW name {name}"));
            };
            let base = known[position].1.clone();
            window.partition.extend(base.partition);
            window.order = if window.order.is_empty() { base.order } else { window.order };
            (window.frame, window.extends, known) =
                (window.frame.or(base.frame), base.extends, &known[..position]);
        }
        let partition = self.exprs(&window.partition, scope)?.into_iter().map(identity).collect();
        let (units, start, end) =
            window.frame.unwrap_or((FrameUnits::Range, Bound::Preceding(None), Bound::CurrentRow));
        let has_offset =
            |it: &Bound| matches!(it, Bound::Preceding(Some(_)) | Bound::Following(Some(_)));
        let is_measured = units == FrameUnits::Range && (has_offset(&start) || has_offset(&end));
        let (mut order, mut kinds) = (Vec::new(), Vec::new());
        for (key, kind) in self.sort_keys(&window.order, scope)? {
            // DataFusion's sum of a key and an offset wraps around.
            let wide = match kind {
                Type::BigInt if is_measured => Type::Decimal(20, 0),
                _ if is_measured && kind.is_integer() => Type::BigInt,
                _ => kind.clone(),
            };
            let expr = identity(cast(TypedExpr { expr: key.expr, kind: kind.clone() }, &wide)?);
            order.push(SortExpr { expr, ..key });
            kinds.push((kind, wide));
        }
        // Without offsets the two mean the same, and DataFusion has no RANGE over bytes or rows.
        let lacks_range = |it: &(Type, Type)| {
            matches!(it.0, Type::Binary | Type::Encoded(_) | Type::Row(_) | Type::Map(_))
        };
        let is_range = units == FrameUnits::Range;
        let units = if is_range && !is_measured && kinds.iter().any(lacks_range) {
            FrameUnits::Groups
        } else {
            units
        };
        let frame = match (units, &start, &end) {
            (_, Bound::Following(None), _)
            | (_, _, Bound::Preceding(None))
            | (_, Bound::CurrentRow | Bound::Following(_), Bound::Preceding(_))
            | (_, Bound::Following(_), Bound::CurrentRow) => {
                return ErrorCode::Syntax.err("The window frame ends before it starts");
            }
            // Without an order, all rows are peers.
            (
                FrameUnits::Range,
                Bound::Preceding(None) | Bound::CurrentRow,
                Bound::Following(None) | Bound::CurrentRow,
            ) if order.is_empty() => WindowFrame::new(None),
            (FrameUnits::Range, ..) => WindowFrame::new_bounds(
                WindowFrameUnits::Range,
                self.bound(&start, Some(&kinds))?,
                self.bound(&end, Some(&kinds))?,
            ),
            _ => {
                let units = if units == FrameUnits::Rows {
                    WindowFrameUnits::Rows
                } else {
                    WindowFrameUnits::Groups
                };
                WindowFrame::new_bounds(units, self.bound(&start, None)?, self.bound(&end, None)?)
            }
        };
        Ok(Over { partition, order, frame })
    }

    /// For a RANGE frame, `keys` has the type of each sort key, as written and as widened for the offset.
    fn bound(&mut self, bound: &Bound, keys: Option<&[(Type, Type)]>) -> Result<WindowFrameBound> {
        let mut distance = |expr: &Option<ast::Expr>| match expr {
            Some(expr) => self.distance(expr, keys).at(expr.at),
            None => Ok(ScalarValue::UInt64(None)),
        };
        Ok(match bound {
            Bound::Preceding(expr) => WindowFrameBound::Preceding(distance(expr)?),
            Bound::CurrentRow => WindowFrameBound::CurrentRow,
            Bound::Following(expr) => WindowFrameBound::Following(distance(expr)?),
        })
    }

    fn distance(&mut self, expr: &ast::Expr, keys: Option<&[(Type, Type)]>) -> Result<ScalarValue> {
        let distance = self.constant(expr)?;
        let Some(value) =
            distance.value().filter(|it| !it.is_null() && it.exact() >= 0 && it.double() >= 0.0)
        else {
            return ErrorCode::InvalidArgument
                .err("The offset of a window frame must be a constant, and not negative or NULL");
        };
        let interval = |months, millis: i64| {
            let (days, nanos) = (
                (millis / 86_400_000).min(i32::MAX.into()) as i32,
                millis % 86_400_000 * 1_000_000,
            );
            ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(months, days, nanos)))
        };
        Ok(match (keys, &distance.kind, value) {
            (None, kind, Value::Int(count)) if kind.is_integer() => {
                ScalarValue::UInt64(Some(count as u64))
            }
            (Some([(Type::Date | Type::Timestamp(_), _)]), Type::Months, months) => {
                interval(months.int() as i32, 0)
            }
            (Some([(Type::Date | Type::Timestamp(_), _)]), Type::Millis, millis) => {
                interval(0, millis.int())
            }
            (Some([(key, wide)]), kind, _)
                if key.is_number() && (kind.is_integer() || !key.is_integer()) =>
            {
                let distance = cast(cast(distance.clone(), key)?, wide)?.expr.as_literal().cloned();
                distance.ok_or_else(|| {
                    ErrorCode::OutOfRange.because(format!("The offset is too large for {key}"))
                })?
            }
            (_, kind, _) => {
                return unsupported(format!("An offset of type {kind} in this window frame"));
            }
        })
    }

    /// A key such as `rand()` is computed once, or the sort and the window would see different values. `calls` share their keys.
    fn hoist_volatile(&mut self, plan: LogicalPlan, calls: &mut [Expr]) -> Result<LogicalPlan> {
        let calls = calls.iter_mut().filter_map(|it| match it {
            Expr::WindowFunction(call) => Some(&mut call.params),
            _ => None,
        });
        let (mut hoisted, mut places) = (Vec::new(), Vec::new());
        for (number, call) in calls.enumerate() {
            let keys =
                call.partition_by.iter_mut().chain(call.order_by.iter_mut().map(|it| &mut it.expr));
            let keys = Vec::from_iter(keys.filter(|it| it.is_volatile()));
            if number == 0 {
                hoisted.extend(keys.iter().map(|it| (**it).clone()));
            }
            places.extend(keys.into_iter().enumerate());
            for argument in call.args.iter_mut().filter(|it| it.is_volatile()) {
                hoisted.push(argument.clone());
                places.push((hoisted.len() - 1, argument));
            }
        }
        let plan = self.extend(plan, &mut hoisted)?;
        places.into_iter().for_each(|(at, place)| *place = hoisted[at].clone());
        Ok(plan)
    }

    /// Plans the window functions in `exprs`, and replaces each with its output column.
    pub(super) fn apply_windows(
        &mut self,
        mut plan: LogicalPlan,
        exprs: &mut [Expr],
    ) -> Result<LogicalPlan> {
        let mut pending = found_in(exprs, |expr| matches!(expr, Expr::WindowFunction(_)))?;
        // The rows share the result of such an aggregate until another window sorts them.
        pending.sort_by_key(|it| PartitionAggregate::called_by(it).is_some());
        let sorting = |expr: &Expr| match expr {
            Expr::WindowFunction(call) => {
                // Such aggregates can spill only in a step of their own.
                let is_whole = PartitionAggregate::called_by(expr).is_some();
                Some((call.params.partition_by.clone(), call.params.order_by.clone(), is_whole))
            }
            _ => None,
        };
        let mut done = Vec::new();
        while let Some(first) = pending.first().map(sorting) {
            let mut alike: Vec<_> = pending.extract_if(.., |expr| sorting(expr) == first).collect();
            let names: Vec<_> = alike.iter().map(|_| self.symbol("window")).collect();
            done.extend(alike.iter().cloned().zip(names.iter().map(|name| column(name))));
            plan = self.hoist_subqueries(plan, &mut alike)?;
            plan = self.hoist_volatile(plan, &mut alike)?;
            let aliased = alike.into_iter().zip(names).map(|(expr, name)| expr.alias(name));
            plan = LogicalPlan::Window(Window::try_new(aliased.collect(), plan.into())?);
        }
        replace_all(exprs, &done).map(|()| plan)
    }
}
