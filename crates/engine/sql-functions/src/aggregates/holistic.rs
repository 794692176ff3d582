//! The aggregates that need all of a group's values at once.

use std::sync::Arc;

use datafusion::logical_expr::lit;
use lakebinder_sql_syntax::{Result, Type};

use super::Aggregation;
use crate::batches::without_views;
use crate::kernel::TypedExpr;
use crate::scalar::{Helper, call};
use crate::types::ToArrow;

impl Aggregation {
    pub(super) fn collecting(
        &self,
        name: &str,
        arguments: &[TypedExpr],
    ) -> Result<Option<TypedExpr>> {
        let present = |it: &TypedExpr| self.only_if(it.expr.clone().is_not_null());
        let pairs = |key: &TypedExpr, value: &TypedExpr| {
            let kind = Type::row([key.kind.clone(), value.kind.clone()]);
            present(key).gather(Helper::Row.call(vec![key.clone(), value.clone()], kind))
        };
        let to_map = |entries: TypedExpr| {
            let kind = Type::Map(Arc::new(entries.kind.item().clone()));
            Helper::ToMap.call(vec![entries], kind)
        };
        Ok(Some(match (name, arguments) {
            ("array_agg", [it]) => self.gather(it.clone())?,
            ("listagg", [it, separator @ ..]) if it.kind.is_text() && separator.len() < 2 => {
                let separator = separator
                    .first()
                    .cloned()
                    .map_or_else(|| TypedExpr::constant("", Type::TEXT), Ok)?;
                call("array_join", vec![present(it).gather(it.clone())?, separator])?
            }
            ("listagg", [it, .., filler, has_count])
                if it.kind.is_text() && has_count.kind == Type::Boolean && arguments.len() < 5 =>
            {
                let separator = if arguments.len() == 4 {
                    arguments[1].clone()
                } else {
                    TypedExpr::constant("", Type::TEXT)?
                };
                let parts = vec![
                    present(it).gather(it.clone())?,
                    separator,
                    filler.clone(),
                    has_count.clone(),
                ];
                Helper::TruncatedList.call(parts, Type::TEXT)
            }
            ("histogram", [it]) => call("array_histogram", vec![present(it).gather(it.clone())?])?,
            ("map_agg", [key, value]) => to_map(pairs(key, value)?),
            ("multimap_agg", [key, value]) => {
                call("multimap_from_entries", vec![pairs(key, value)?])?
            }
            ("map_union", [it]) => to_map(call(
                "flatten",
                vec![present(it).gather(call("map_entries", vec![it.clone()])?)?],
            )?),
            ("min" | "max", [it, count]) if count.kind.is_integer() => {
                extremes(name, pairs(it, it)?, self.parameter(count)?)
            }
            ("min_by" | "max_by", [it, key, count]) if count.kind.is_integer() => {
                extremes(name, pairs(key, it)?, self.parameter(count)?)
            }
            ("min_by" | "max_by", [it, key]) => {
                let one = TypedExpr::constant(1_i64, Type::BigInt)?;
                call("element_at", vec![extremes(name, pairs(key, it)?, one.clone()), one])?
            }
            ("approx_most_frequent", [count, it, _]) if count.kind.is_integer() => {
                let counts = call("array_histogram", vec![present(it).gather(it.clone())?])?;
                let kind = counts.kind.clone();
                Helper::MostFrequent.call(vec![counts, self.parameter(count)?], kind)
            }
            ("geometry_union_agg" | "convex_hull_agg", [it]) => {
                let all = present(it).gather(it.clone())?;
                call(
                    if name == "convex_hull_agg" { "$convex_hull" } else { "geometry_union" },
                    vec![all],
                )?
            }
            // The planner applies the lambdas.
            ("reduce_agg", [it]) => present(it).gather(it.clone())?,
            _ => return self.sketching(name, arguments),
        }))
    }

    fn gather(&self, value: TypedExpr) -> Result<TypedExpr> {
        use datafusion::logical_expr::cast;
        let (counted, mut call) =
            (cast(value.expr.clone(), without_views(&value.kind.arrow())), self.clone());
        // With DISTINCT, the order must be by the very argument.
        call.order
            .iter_mut()
            .filter(|key| key.expr == value.expr)
            .for_each(|key| key.expr = counted.clone());
        let kind = Type::array(value.kind).checked()?;
        let gathered = call.apply(super::array_agg::array_agg(), vec![counted]);
        Ok(TypedExpr { expr: cast(gathered, kind.arrow()), kind })
    }
}

/// The values of the `count` pairs that have the least or the greatest keys.
fn extremes(name: &str, pairs: TypedExpr, count: TypedExpr) -> TypedExpr {
    let kind = Type::array(pairs.kind.key_and_value().1.clone());
    let is_greatest = TypedExpr::boolean(lit(name.starts_with("max")));
    Helper::Extremes.call(vec![pairs, count, is_greatest], kind)
}
