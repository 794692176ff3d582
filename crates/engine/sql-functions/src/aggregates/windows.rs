//! The functions that only a window has.

use datafusion::functions_window as windows;
use datafusion::logical_expr::{Expr, WindowFunctionDefinition, lit};
use lakebinder_sql_syntax::{Result, Type, bad_argument, unsupported};

use super::lead_lag::shift;
use super::{Aggregation, counted};
use crate::kernel::TypedExpr;
use crate::operators::{cast, unified};
use crate::types::Value;

impl Aggregation {
    pub(super) fn of_window(
        &self,
        name: &str,
        arguments: &[TypedExpr],
    ) -> Result<Option<TypedExpr>> {
        let apply = |function, arguments| {
            self.windowed(WindowFunctionDefinition::WindowUDF(function), arguments)
        };
        let constant = |it: &TypedExpr, min| match it.value() {
            Some(Value::Int(number))
                if it.kind.is_integer() && (min..=i32::MAX.into()).contains(&number) =>
            {
                Ok(lit(number))
            }
            Some(_) => bad_argument(format!("{name} needs a whole number of at least {min}")),
            None => unsupported(format!("{name} with a number that is not constant")),
        };
        let like = |it: &TypedExpr, function, more: Option<Expr>| TypedExpr {
            expr: apply(function, [it.expr.clone()].into_iter().chain(more).collect()),
            ..it.clone()
        };
        let fraction =
            |function| TypedExpr { expr: apply(function, Vec::new()), kind: Type::Double };
        Ok(Some(match (name, arguments) {
            ("row_number", []) => {
                counted(apply(windows::row_number::row_number_udwf(), Vec::new()))
            }
            ("rank", []) => counted(apply(windows::rank::rank_udwf(), Vec::new())),
            ("dense_rank", []) => counted(apply(windows::rank::dense_rank_udwf(), Vec::new())),
            ("percent_rank", []) => fraction(windows::rank::percent_rank_udwf()),
            ("cume_dist", []) => fraction(windows::cume_dist::cume_dist_udwf()),
            ("ntile", [count]) => {
                counted(apply(windows::ntile::ntile_udwf(), vec![constant(count, 1)?]))
            }
            ("first_value", [it]) => like(it, windows::nth_value::first_value_udwf(), None),
            ("last_value", [it]) => like(it, windows::nth_value::last_value_udwf(), None),
            ("nth_value", [it, position]) => {
                like(it, windows::nth_value::nth_value_udwf(), Some(constant(position, 1)?))
            }
            ("lag" | "lead", [it, more @ ..])
                if more.len() <= 2 && more.first().is_none_or(|it| it.kind.is_integer()) =>
            {
                let distance = more.first().cloned().map_or_else(
                    || TypedExpr::constant(1_i64, Type::BigInt),
                    |it| cast(it, &Type::BigInt),
                )?;
                let default = more
                    .get(1)
                    .cloned()
                    .map_or_else(|| TypedExpr::constant(Value::Null, Type::Unknown), Ok)?;
                let (mut arguments, kind) =
                    unified(vec![it.clone(), default], "A value and its default")?;
                arguments.insert(1, distance.expr);
                TypedExpr { expr: apply(shift(name == "lag", self.ignores_nulls), arguments), kind }
            }
            _ => return Ok(None),
        }))
    }
}
