//! The functions that only a window has.

use datafusion::common::ScalarValue;
use datafusion::functions_window as windows;
use datafusion::logical_expr::{
    Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, lit,
};
use lakebinder_sql_syntax::{Result, Type, bad_argument, unsupported};

use super::lead_lag::shift;
use super::{Aggregation, Over, counted};
use crate::kernel::TypedExpr;
use crate::operators::{arithmetic, cast, unified};
use crate::scalar::Helper;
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
        let row_number = || counted(apply(windows::row_number::row_number_udwf(), Vec::new()));
        let rank = || counted(apply(windows::rank::rank_udwf(), Vec::new()));
        Ok(Some(match (name, arguments) {
            ("row_number", []) => row_number(),
            ("rank", []) => rank(),
            ("dense_rank", []) => counted(apply(windows::rank::dense_rank_udwf(), Vec::new())),
            // DataFusion's own three would hold a whole partition in memory.
            ("percent_rank", []) => {
                Helper::PercentRank.call(vec![rank(), self.rows(false)], Type::Double)
            }
            ("cume_dist", []) => arithmetic(
                '/',
                cast(self.rows(true), &Type::Double)?,
                cast(self.rows(false), &Type::Double)?,
            )?,
            ("ntile", [count]) => {
                let count = TypedExpr { expr: constant(count, 1)?, kind: Type::BigInt };
                Helper::Ntile.call(vec![row_number(), self.rows(false), count], Type::BigInt)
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

    /// The number of rows in the partition, or of those up to the current row's last peer.
    fn rows(&self, is_up_to_peers: bool) -> TypedExpr {
        let over = self.over.clone().map(|over| match is_up_to_peers && !over.order.is_empty() {
            // DataFusion has no RANGE over bytes or rows.
            true => {
                let first = WindowFrameBound::Preceding(ScalarValue::UInt64(None));
                Over {
                    frame: WindowFrame::new_bounds(
                        WindowFrameUnits::Groups,
                        first,
                        WindowFrameBound::CurrentRow,
                    ),
                    ..over
                }
            }
            false => Over { frame: WindowFrame::new(None), order: Vec::new(), ..over },
        });
        Self { over, ..Self::default() }.count(lit(1_i64))
    }
}
