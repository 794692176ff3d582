//! Trino's aggregate and window functions, made of DataFusion's.

mod array_agg;
mod distinct;
mod frames;
mod functions;
mod holistic;
mod lead_lag;
mod partition;
mod sketch;
mod sum;
mod windows;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Float64Type, Int64Type};
use datafusion::functions_aggregate as theirs;
use datafusion::logical_expr::expr::{
    AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::{
    AggregateUDF, Case, Expr, SortExpr, WindowFrame, WindowFrameUnits, WindowFunctionDefinition,
    lit,
};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use self::frames::framed;
pub use self::functions::aggregate_of_window;
pub(crate) use self::functions::{WindowSpec, aggregate_named};
pub use self::partition::{PartitionAggregate, PartitionTotal};
pub use self::sum::add_exactly;
pub(crate) use self::sum::checked_sum;
use self::sum::exact_sum;
use crate::kernel::{KernelCall, Operation, TypedExpr};
use crate::names;
use crate::operators::{arithmetic, cast, identity};
use crate::scalar::{Helper, call};
use crate::types::ToArrow;

/// Aggregates of one argument that pass over NULLs. Over a window they have no filter, since that is made part of the argument.
pub const IGNORE_NULLS: [&str; 6] = ["count", "sum", "exact_sum", "avg", "min", "max"];

pub fn is_aggregate(name: &str) -> bool {
    names::is_among(names::AGGREGATES, name)
}

pub fn needs_window(name: &str) -> bool {
    names::is_among(names::WINDOW_FUNCTIONS, name)
}

#[derive(Clone)]
pub struct Over {
    pub partition: Vec<Expr>,
    pub order: Vec<SortExpr>,
    pub frame: WindowFrame,
}

/// All that a call says besides its name and arguments.
#[derive(Clone, Default)]
pub struct Aggregation {
    pub is_distinct: bool,
    pub filter: Option<Expr>,
    pub order: Vec<SortExpr>,
    pub ignores_nulls: bool,
    pub over: Option<Over>,
}

impl Aggregation {
    pub fn call(&self, name: &str, arguments: Vec<TypedExpr>) -> Result<TypedExpr> {
        let known = if needs_window(name) {
            self.of_window(name, &arguments)?
        } else {
            self.aggregate(name, &arguments)?
        };
        known.ok_or_else(|| {
            let given: Vec<_> = arguments.iter().map(|it| it.kind.to_string()).collect();
            ErrorCode::FunctionNotFound.because(format!(
                "Unexpected parameters ({}) for function {name}",
                given.join(", ")
            ))
        })
    }

    fn aggregate(&self, name: &str, arguments: &[TypedExpr]) -> Result<Option<TypedExpr>> {
        let is_number = |it: &TypedExpr| it.kind.is_number() || it.kind == Type::Unknown;
        let is_truth = |it: &TypedExpr| matches!(it.kind, Type::Boolean | Type::Unknown);
        let same = |function, it: &TypedExpr| TypedExpr {
            expr: self.apply(function, vec![it.expr.clone()]),
            ..it.clone()
        };
        Ok(Some(match (name, arguments) {
            ("count", []) => self.count(lit(1_i64)),
            ("count", [it]) if self.is_distinct => self.count(identity(it.clone())),
            ("count", [it]) => self.count(it.expr.clone()),
            ("count_if", [it]) if is_truth(it) => self.only_if(it.expr.clone()).count(lit(1_i64)),
            ("sum", [it]) if is_number(it) => self.sum(it.clone())?,
            ("avg", [it @ TypedExpr { kind: Type::Decimal(..), .. }]) => cast(
                arithmetic('/', self.sum(it.clone())?, self.count(it.expr.clone()))?,
                &it.kind,
            )?,
            ("sum" | "avg", [it @ TypedExpr { kind: Type::Millis | Type::Months, .. }]) => {
                let length = Helper::Length.call(vec![it.clone()], Type::BigInt);
                Helper::Interval.call(
                    vec![cast(self.call(name, vec![length])?, &Type::BigInt)?],
                    it.kind.clone(),
                )
            }
            ("min" | "max", [it]) if it.kind.is_floating() => self.floating_extreme(name, it)?,
            ("min", [it]) => same(theirs::min_max::min_udaf(), it),
            ("max", [it]) => same(theirs::min_max::max_udaf(), it),
            ("bool_and" | "every", [it]) if is_truth(it) => {
                TypedExpr::boolean(same(theirs::min_max::min_udaf(), it).expr)
            }
            ("bool_or", [it]) if is_truth(it) => {
                TypedExpr::boolean(same(theirs::min_max::max_udaf(), it).expr)
            }
            ("arbitrary" | "any_value", [it]) if self.order.is_empty() => {
                same(theirs::min_max::min_udaf(), it)
            }
            ("arbitrary" | "any_value", [it]) => {
                self.only_if(it.expr.clone().is_not_null()).first(it.clone())
            }
            ("bitwise_and_agg", [it]) if it.kind.is_integer() => {
                same(theirs::bit_and_or_xor::bit_and_udaf(), &cast(it.clone(), &Type::BigInt)?)
            }
            ("bitwise_or_agg", [it]) if it.kind.is_integer() => {
                same(theirs::bit_and_or_xor::bit_or_udaf(), &cast(it.clone(), &Type::BigInt)?)
            }
            ("min_by" | "max_by", [it, key]) if self.over.is_none() => {
                let order = vec![key.expr.clone().sort(name == "min_by", false)];
                Self { order, ..self.only_if(key.expr.clone().is_not_null()) }.first(it.clone())
            }
            ("approx_distinct", [it] | [it, _]) => {
                match arguments.get(1).and_then(TypedExpr::value) {
                    // DataFusion's sketch has a typical error of 0.8%.
                    error
                        if (it.kind.is_integer() || it.kind.is_text())
                            && self.over.is_none()
                            && error.as_ref().is_none_or(|it| it.double() > 0.01) =>
                    {
                        counted(self.apply(
                            theirs::approx_distinct::approx_distinct_udaf(),
                            vec![it.expr.clone()],
                        ))
                    }
                    _ => Self { is_distinct: true, ..self.clone() }.count(identity(it.clone())),
                }
            }
            // DataFusion's sum wraps around, as this one must.
            ("checksum", [it]) => {
                let terms = Helper::ChecksumTerm.call(vec![it.clone()], Type::BigInt);
                Helper::Checksum.call(vec![same(theirs::sum::sum_udaf(), &terms)], Type::Binary)
            }
            ("geometric_mean", [it]) if is_number(it) => {
                call("exp", vec![self.call("avg", vec![call("ln", vec![it.clone()])?])?])?
            }
            _ => match statistic(name, arguments.len()).filter(|_| arguments.iter().all(is_number))
            {
                Some(function) => {
                    let doubles =
                        arguments.iter().map(|it| Ok(cast(it.clone(), &Type::Double)?.expr));
                    let result = TypedExpr {
                        expr: self.apply(function, doubles.collect::<Result<_>>()?),
                        kind: Type::Double,
                    };
                    cast(
                        result,
                        if name == "avg" && arguments[0].kind == Type::Real {
                            &Type::Real
                        } else {
                            &Type::Double
                        },
                    )?
                }
                None => return self.collecting(name, arguments),
            },
        }))
    }

    /// An argument that is used after the rows are aggregated. It may be a column, if that has one value in the group.
    fn parameter(&self, argument: &TypedExpr) -> Result<TypedExpr> {
        if !argument.expr.any_column_refs() {
            return Ok(argument.clone());
        }
        let plain = Self { is_distinct: false, order: Vec::new(), ..self.clone() };
        let bound = |name| plain.call(name, vec![argument.clone()]);
        crate::scalar::call("$constant", vec![bound("min")?, bound("max")?])
    }

    fn apply(&self, function: Arc<AggregateUDF>, arguments: Vec<Expr>) -> Expr {
        if let (Some(filter), Some(_), [value]) = (&self.filter, &self.over, &arguments[..])
            && IGNORE_NULLS.contains(&function.name())
        {
            let value = Case::new(None, vec![(filter.clone().into(), value.clone().into())], None);
            return Self { filter: None, ..self.clone() }.apply(function, vec![Expr::Case(value)]);
        }
        // DataFusion's `min` keeps its last value once a frame has only NULLs.
        let can_retract = matches!(function.name(), "count" | "exact_sum" | "max");
        let needs_recompute = |frame: &WindowFrame| {
            !frame.start_bound.is_unbounded()
                && (frame.units != WindowFrameUnits::Rows || !can_retract)
        };
        let own = match self.over.as_ref().map(|it| &it.frame) {
            Some(frame) if frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded() => {
                Some(PartitionAggregate::of(Arc::clone(&function), self.is_distinct, false))
            }
            Some(frame) if needs_recompute(frame) => {
                Some(framed(Arc::clone(&function), self.is_distinct, frames::is_short(frame)))
            }
            _ => None,
        };
        if let Some(own) = own {
            let arguments = [arguments, vec![self.filter.clone().unwrap_or(lit(true))]].concat();
            let plain = Self { over: self.over.clone(), ..Self::default() };
            return plain.windowed(WindowFunctionDefinition::WindowUDF(own), arguments);
        } else if self.over.is_some() {
            return self.windowed(WindowFunctionDefinition::AggregateUDF(function), arguments);
        }
        let needs_order = matches!(function.name(), "array_agg" | "first_value");
        let order = if needs_order { self.order.clone() } else { Vec::new() };
        // Some of DataFusion's aggregates take a row whose filter is NULL.
        let filter = self.filter.clone().map(|it| it.is_true().into());
        Expr::AggregateFunction(AggregateFunction::new_udf(
            function,
            arguments,
            self.is_distinct,
            filter,
            order,
            None,
        ))
    }

    fn windowed(&self, fun: WindowFunctionDefinition, args: Vec<Expr>) -> Expr {
        let whole =
            || Over { partition: Vec::new(), order: Vec::new(), frame: WindowFrame::new(None) };
        let over = self.over.clone().unwrap_or_else(whole);
        let params = WindowFunctionParams {
            args,
            partition_by: over.partition,
            order_by: over.order,
            window_frame: over.frame,
            filter: self.filter.clone().map(Box::new),
            null_treatment: self.ignores_nulls.then_some(NullTreatment::IgnoreNulls),
            distinct: self.is_distinct,
        };
        WindowFunction { fun, params }.into()
    }

    fn only_if(&self, condition: Expr) -> Self {
        Self {
            filter: self.filter.clone().into_iter().chain([condition]).reduce(Expr::and),
            ..self.clone()
        }
    }

    fn count(&self, counted: Expr) -> TypedExpr {
        TypedExpr {
            expr: self.apply(theirs::count::count_udaf(), vec![counted]),
            kind: Type::BigInt,
        }
    }

    fn first(&self, value: TypedExpr) -> TypedExpr {
        TypedExpr {
            expr: self.apply(theirs::first_last::first_value_udaf(), vec![value.expr]),
            ..value
        }
    }

    fn sum(&self, value: TypedExpr) -> Result<TypedExpr> {
        let plain = |value, kind: Type| {
            Ok(TypedExpr {
                expr: self.apply(theirs::sum::sum_udaf(), vec![cast(value, &kind)?.expr]),
                kind,
            })
        };
        let result = match value.kind {
            Type::Decimal(_, scale) => Type::Decimal(38, scale),
            Type::BigInt => Type::BigInt,
            Type::Real | Type::Double => {
                return plain(value.clone(), Type::Double).and_then(|it| cast(it, &value.kind));
            }
            // Overflow would take over four billion of the largest integers.
            _ => return plain(value, Type::BigInt),
        };
        let wide = Type::Decimal(38, result.scale());
        let digits =
            if value.kind == Type::BigInt { cast(value, &Type::Decimal(19, 0))? } else { value };
        let function = if self.is_distinct { theirs::sum::sum_udaf() } else { exact_sum() };
        let unchecked = TypedExpr { expr: self.apply(function, vec![digits.expr]), kind: wide };
        Ok(KernelCall::new(format!("checked<{result}>"), vec![unchecked], result)
            .of(Operation::CheckedSum))
    }

    /// NaN wins only if there is nothing else. DataFusion's own depends on the order of rows.
    fn floating_extreme(&self, name: &str, value: &TypedExpr) -> Result<TypedExpr> {
        let of_nan = if name == "max" { i64::MIN } else { i64::MAX };
        let doubles = vec![cast(value.clone(), &Type::Double)?];
        let ranks = KernelCall::new(format!("place<{name}>"), doubles, Type::BigInt)
            .of(Operation::Rank(of_nan));
        let extreme = vec![self.call(name, vec![ranks])?];
        let number = KernelCall::new(format!("at_place<{name}>"), extreme, Type::Double)
            .of(Operation::OfRank(of_nan));
        cast(number, &value.kind)
    }
}

/// This mapping is its own inverse, and the integers sort in the same order as the doubles.
fn flipped(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

pub(crate) fn ranks(doubles: &ArrayRef, of_nan: i64) -> ArrayRef {
    let rank = |it: f64| if it.is_nan() { of_nan } else { flipped(it.to_bits() as i64) };
    Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Int64Type>(rank))
}

pub(crate) fn of_ranks(ranks: &ArrayRef, of_nan: i64) -> ArrayRef {
    let number = |it: i64| if it == of_nan { f64::NAN } else { f64::from_bits(flipped(it) as u64) };
    Arc::new(ranks.as_primitive::<Int64Type>().unary::<_, Float64Type>(number))
}

fn counted(unsigned: Expr) -> TypedExpr {
    TypedExpr {
        expr: datafusion::logical_expr::cast(unsigned, Type::BigInt.arrow()),
        kind: Type::BigInt,
    }
}

fn statistic(name: &str, arguments: usize) -> Option<Arc<AggregateUDF>> {
    Some(match (name, arguments) {
        ("avg", 1) => theirs::average::avg_udaf(),
        ("stddev" | "stddev_samp", 1) => theirs::stddev::stddev_udaf(),
        ("stddev_pop", 1) => theirs::stddev::stddev_pop_udaf(),
        ("variance" | "var_samp", 1) => theirs::variance::var_samp_udaf(),
        ("var_pop", 1) => theirs::variance::var_pop_udaf(),
        ("corr", 2) => theirs::correlation::corr_udaf(),
        ("covar_samp", 2) => theirs::covariance::covar_samp_udaf(),
        ("covar_pop", 2) => theirs::covariance::covar_pop_udaf(),
        ("regr_slope", 2) => theirs::regr::regr_slope_udaf(),
        ("regr_intercept", 2) => theirs::regr::regr_intercept_udaf(),
        _ => return None,
    })
}
