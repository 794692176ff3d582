//! Comparisons. Redshift ignores the blanks at the end of text.

use datafusion::logical_expr::{Expr, lit};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::operators::{balanced, cast, compare, without_trailing_blanks};
use lakebinder_sql_functions::{TypedExpr, Value, call};
use lakebinder_sql_syntax::{Result, Type};

use super::conversions::text;
use crate::plan::Planner;

/// A longer list of `IN` is bounded by one range.
const MAX_RANGES: usize = 32;
const DAY: i64 = 86_400_000_000;

impl Planner<'_> {
    /// The values in the form in which the dialect compares them.
    pub(in crate::plan) fn for_comparison(
        &mut self,
        values: Vec<TypedExpr>,
    ) -> Result<Vec<TypedExpr>> {
        if !self.is_redshift() {
            return Ok(values);
        }
        let compared = |value: TypedExpr| match value.kind {
            Type::Varchar(_) => Ok(without_trailing_blanks(value)),
            Type::INTERVAL => call("$interval_length", vec![value]),
            Type::Json => call("$super_key", vec![value]),
            Type::Real | Type::Double => call("$float_key", vec![value]),
            _ => Ok(value),
        };
        let has_date = values.iter().any(|it| it.kind == Type::Date);
        let values = values
            .into_iter()
            .map(|it| if has_date { as_date_if_midnight(it) } else { Ok(it) })
            .collect::<Result<Vec<_>>>()?;
        // A super keeps its digits beside a number.
        let is_of_numbers = values
            .iter()
            .all(|it| it.kind.is_number() && !it.kind.is_floating() || it.kind == Type::Json);
        let mut values = if is_of_numbers { self.alike(values)? } else { self.comparable(values)? };
        if values.iter().any(|it| it.kind.is_floating()) {
            values = values.into_iter().map(|it| cast(it, &Type::Double)).collect::<Result<_>>()?;
        }
        values.into_iter().map(compared).collect()
    }

    /// The value in the form in which the dialect sorts it.
    pub(in crate::plan) fn for_sorting(&self, value: TypedExpr) -> Result<TypedExpr> {
        if self.is_redshift() && value.kind == Type::Json {
            call("$super_key", vec![value])
        } else {
            Ok(value)
        }
    }

    pub(in crate::plan) fn pair_for_comparison(
        &mut self,
        left: TypedExpr,
        right: TypedExpr,
    ) -> Result<(TypedExpr, TypedExpr)> {
        let mut pair = self.for_comparison(vec![left, right])?;
        Ok((pair.remove(0), pair.remove(0)))
    }

    pub(in crate::plan) fn compare(
        &mut self,
        comparison: Comparison,
        left: TypedExpr,
        right: TypedExpr,
    ) -> Result<Expr> {
        let sides = [left.clone(), right.clone()];
        // NaN fails these in both dialects, and only the plain form lets a scan skip files.
        let limits = |it: &TypedExpr, own| {
            it.kind.is_number()
                && it.value().is_some_and(|it| !it.double().is_nan())
                && matches!(own, Comparison::Equal | Comparison::Less | Comparison::LessOrEqual)
        };
        if self.is_redshift()
            && (left.kind == Type::Double && limits(&right, comparison)
                || right.kind == Type::Double && limits(&left, comparison.mirrored()))
        {
            return compare(comparison, left, right);
        }
        let (left, right) = self.pair_for_comparison(left, right)?;
        let (has_lower, has_upper) = match comparison {
            Comparison::Equal => (true, true),
            Comparison::NotEqual => (false, false),
            Comparison::Greater | Comparison::GreaterOrEqual => (true, false),
            Comparison::Less | Comparison::LessOrEqual => (false, true),
        };
        let range = match self.text_range(
            &sides[0],
            std::slice::from_ref(&right),
            (has_lower, has_upper),
        )? {
            None => {
                self.text_range(&sides[1], std::slice::from_ref(&left), (has_upper, has_lower))?
            }
            found => found,
        };
        Ok(range
            .into_iter()
            .fold(compare(comparison, left, right)?, |exact, range| range.and(exact)))
    }

    /// Bounds on a column as it is stored, which hold whenever it passes a comparison with one of the constants. They
    /// let a scan skip partitions and files.
    pub(in crate::plan) fn text_range(
        &self,
        column: &TypedExpr,
        constants: &[TypedExpr],
        (has_lower, has_upper): (bool, bool),
    ) -> Result<Option<Expr>> {
        let plain = |it: &TypedExpr| match it.value() {
            Some(Value::Text(text)) if !text.contains(char::is_control) => Some(text.into_owned()),
            _ => None,
        };
        let is_column =
            matches!(column.kind, Type::Varchar(_)) && column.expr.try_as_col().is_some();
        let all = constants.iter().filter(|_| is_column && self.is_redshift()).map(plain);
        let mut all = all.collect::<Option<Vec<_>>>().unwrap_or_default();
        if all.is_empty() || !has_lower && !has_upper {
            return Ok(None);
        }
        all.sort_unstable();
        let range = |some: &[String]| {
            // This character follows the blank.
            let end = some.iter().map(|it| format!("{it}!")).max().unwrap_or_default();
            let lower = has_lower.then_some(column.expr.clone().gt_eq(text(&some[0])?.expr));
            let upper = has_upper.then_some(column.expr.clone().lt(text(&end)?.expr));
            Ok(lower.into_iter().chain(upper).reduce(Expr::and).unwrap_or(lit(true)))
        };
        let ranges = all.chunks(if all.len() > MAX_RANGES { all.len() } else { 1 }).map(range);
        Ok(balanced(ranges.collect::<Result<_>>()?, Expr::or))
    }
}

/// A date plus an interval is a timestamp. A column of dates that stays one beside it lets a scan skip files.
fn as_date_if_midnight(value: TypedExpr) -> Result<TypedExpr> {
    match (&value.kind, value.value()) {
        (Type::Timestamp(_), Some(Value::Int(micros))) if micros % DAY == 0 => {
            TypedExpr::constant(micros / DAY, Type::Date)
        }
        _ => Ok(value),
    }
}
