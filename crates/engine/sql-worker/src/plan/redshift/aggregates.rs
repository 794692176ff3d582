//! Aggregate and window functions.

use lakebinder_sql_functions::aggregates::Aggregation;
use lakebinder_sql_functions::operators::{arithmetic, cast};
use lakebinder_sql_functions::{TypedExpr, call};
use lakebinder_sql_syntax::ast::{Bound, Call, FrameUnits};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use super::conversions::{is_interval, is_loose};
use crate::plan::Planner;
use crate::plan::scope::Scope;

/// In a window with `ORDER BY`, each needs a frame.
pub(super) const FRAMED: &str = "any_value array_agg avg bit_and bit_or bool_and bool_or corr count covar_pop covar_samp \
    every first_value last_value max min nth_value stddev stddev_pop stddev_samp sum var_pop var_samp variance";
pub(super) const OTHERS: &str = "cume_dist dense_rank lag lead listagg median ntile percent_rank percentile_cont \
    percentile_disc rank ratio_to_report row_number string_agg";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

pub(super) fn is_aggregate(name: &str) -> bool {
    is_among(FRAMED, name) || is_among(OTHERS, name) || name == "approximate count"
}

impl Planner<'_> {
    pub(super) fn redshift_aggregate(
        &mut self,
        written: &Call,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        let name = written.name.as_str();
        let lacks_frame =
            written.over.as_ref().is_some_and(|it| !it.order.is_empty() && it.frame.is_none());
        if lacks_frame && is_among(FRAMED, name) {
            return ErrorCode::Syntax
                .err("Aggregate window functions with an ORDER BY clause require a frame clause");
        }
        let renamed = |name: &str| Call { name: name.to_owned(), ..written.clone() };
        let mut call = match name {
            "median" | "percentile_cont" | "percentile_disc" => {
                return self.percentile(written, scope);
            }
            "ratio_to_report" if written.over.is_some() && written.arguments.len() == 1 => {
                let parts = [
                    self.expr(&written.arguments[0], scope)?,
                    self.aggregate_call(&renamed("sum"), scope)?,
                ];
                return self.expanded(
                    "CAST(a AS double) / nullif(CAST(b AS double), 0)",
                    parts.into(),
                    scope,
                );
            }
            "approximate count" => renamed("approx_distinct"),
            "bit_and" => renamed("bitwise_and_agg"),
            "bit_or" => renamed("bitwise_or_agg"),
            "string_agg" => renamed("listagg"),
            _ => written.clone(),
        };
        if let Some(over) = call.over.as_mut().filter(|_| call.name == "listagg") {
            over.order = std::mem::take(&mut call.order);
            over.frame = Some((FrameUnits::Rows, Bound::Preceding(None), Bound::Following(None)));
        }
        self.aggregate_call(&call, scope)
    }

    fn percentile(&mut self, written: &Call, scope: &Scope<'_>) -> Result<TypedExpr> {
        let (sorted, fraction, is_ascending) =
            match (written.name == "median", &written.arguments[..], &written.order[..]) {
                (true, [value], []) => (value, TypedExpr::constant(0.5, Type::Double)?, true),
                (false, [fraction], [key]) => {
                    (&key.expr, self.constant(fraction)?, key.is_ascending)
                }
                _ => {
                    return ErrorCode::Syntax.err(
                        "Write median(value), or a percentile with WITHIN GROUP (ORDER BY value)",
                    );
                }
            };
        let gathering = Call {
            name: "array_agg".into(),
            arguments: vec![sorted.clone()],
            order: Vec::new(),
            ..written.clone()
        };
        let values = self.aggregate_call(&gathering, scope)?;
        let (name, values) = match values.kind.item().digits() {
            _ if written.name == "percentile_disc" => ("$percentile_disc", values),
            Some((precision, scale)) => {
                let more = (38 - precision).min(if written.name == "median" { 1 } else { 4 });
                (
                    "$percentile_decimal",
                    cast(values, &Type::array(Type::Decimal(precision + more, scale + more)))?,
                )
            }
            None => ("$percentile_cont", values),
        };
        let fraction = self.convert(fraction, &Type::Double)?;
        call(name, vec![values, fraction, TypedExpr::constant(is_ascending, Type::Boolean)?])
    }

    /// Calls an aggregate or window function on arguments that have been planned.
    pub(in crate::plan) fn redshift_aggregation(
        &mut self,
        aggregation: Aggregation,
        name: &str,
        mut arguments: Vec<TypedExpr>,
    ) -> Result<TypedExpr> {
        let kind = arguments.first().map_or(Type::Unknown, |it| it.kind.clone());
        let outside = Scope::new(&[], None, "An aggregate");
        match name {
            "sum" | "avg" if is_interval(&kind) && arguments.len() == 1 => {
                let interval = self.convert(arguments.remove(0), &Type::INTERVAL)?;
                let sum = |part| aggregation.call("sum", vec![call(part, vec![interval.clone()])?]);
                let total =
                    call("$interval", vec![sum("$interval_months")?, sum("$interval_micros")?])?;
                let count = aggregation.call("count", vec![interval])?;
                let count = self.expanded("nullif(a, 0)", vec![count], &outside)?;
                return if name == "sum" {
                    Ok(total)
                } else {
                    self.redshift_arithmetic('/', total, count)
                };
            }
            "avg" if kind.digits().is_some() => {
                let (sum, count) = (
                    aggregation.call("sum", arguments.clone())?,
                    aggregation.call("count", arguments)?,
                );
                return arithmetic('/', sum, count);
            }
            "sum" if kind == Type::Json && !aggregation.is_distinct => {
                // The sum of whole numbers is exact.
                let whole = self.expanded(r"if(regexp_like(json_format(a), '^-?\d{1,28}$'), CAST(json_format(a) AS decimal(38, 0)))", arguments.clone(), &outside)?;
                let mut parts = Vec::new();
                for value in [whole, self.convert(arguments.remove(0), &Type::Double)?] {
                    parts.extend([
                        aggregation.call("count", vec![value.clone()])?,
                        self.convert(aggregation.call("sum", vec![value])?, &Type::Json)?,
                    ]);
                }
                return self.expanded("if(a = c, b, d)", parts, &outside);
            }
            "min" | "max" if kind == Type::Json && arguments.len() == 1 => {
                let key = self.for_sorting(arguments[0].clone())?;
                return Aggregation { is_distinct: false, ..aggregation }
                    .call(&format!("{name}_by"), vec![arguments.remove(0), key]);
            }
            "count" if kind == Type::Json => {
                arguments[0] = self.for_sorting(arguments[0].clone())?
            }
            "max" if kind.is_floating() && arguments.len() == 1 => {
                let has_nan = Aggregation { is_distinct: false, ..aggregation.clone() }
                    .call("bool_or", vec![call("is_nan", arguments.clone())?])?;
                let parts = vec![
                    has_nan,
                    cast(TypedExpr::constant(f64::NAN, Type::Double)?, &kind)?,
                    aggregation.call(name, arguments)?,
                ];
                return self.expanded("if(a, b, c)", parts, &outside);
            }
            "listagg" | "array_agg"
                if aggregation.is_distinct
                    && aggregation
                        .order
                        .iter()
                        .any(|key| arguments.first().is_some_and(|it| it.expr != key.expr)) =>
            {
                return ErrorCode::InvalidArgument.err("in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list");
            }
            "sum" | "avg" if kind == Type::Real || is_loose(&kind) && kind != Type::Unknown => {
                arguments[0] = self.convert(arguments[0].clone(), &Type::Double)?;
            }
            "listagg" if !arguments.is_empty() => {
                let text = self.convert(arguments[0].clone(), &Type::TEXT)?;
                // With DISTINCT, the order must be by the very argument.
                if aggregation.is_distinct
                    && text.expr != arguments[0].expr
                    && !aggregation.order.is_empty()
                {
                    let all = aggregation.call("array_agg", vec![arguments[0].clone()])?;
                    let parts = [all]
                        .into_iter()
                        .chain(arguments.get(1).cloned())
                        .chain([super::conversions::text("")?]);
                    return call("array_join", parts.take(2).collect());
                }
                arguments[0] = text;
            }
            "lag" | "lead" | "ntile" | "nth_value" => {
                if let Some(count) = arguments.get_mut(usize::from(name != "ntile")) {
                    *count = self.as_number(count.clone(), &Type::Integer)?;
                }
                if let [value, _, default] = &mut arguments[..] {
                    let mut both = self.alike(vec![value.clone(), default.clone()])?;
                    (*value, *default) = (both.remove(0), both.remove(0));
                }
            }
            _ => {}
        }
        aggregation.call(name, arguments)
    }
}
