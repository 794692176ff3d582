//! Queries inside expressions.

use datafusion::common::Spans;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery, lit};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::aggregates::Aggregation;
use lakebinder_sql_functions::operators::{balanced, comparable, compare, identity};
use lakebinder_sql_functions::{Helper, TypedExpr, Value};
use lakebinder_sql_syntax::ast::{self, Body, ExprKind, Query};
use lakebinder_sql_syntax::{At, Result, Type, unsupported};

use super::aggregation::{Groups, found_in};
use super::calls::LAMBDA_PARAMETER;
use super::expressions::choice;
use super::scope::{Scope, from_outside};
use super::{Field, Planner, Relation, filtered};

fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery {
        outer_ref_columns: plan.all_out_ref_exprs(),
        subquery: plan.into(),
        spans: Spans::new(),
    }
}

fn is_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_one_row(&projection.input),
        LogicalPlan::Extension(_) => is_one_row(plan.inputs()[0]),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        _ => false,
    }
}

impl Planner<'_> {
    /// Plans a WHERE or HAVING condition. There NULL acts as false, so a subquery can become a semi or anti join.
    pub(super) fn condition(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<Expr> {
        let (is_negated, inner) = match &*expr.kind {
            ExprKind::Not(inner) => (true, inner),
            _ => (false, expr),
        };
        match &*inner.kind {
            ExprKind::And(parts) if !is_negated => {
                let parts =
                    parts.iter().map(|part| self.condition(part, scope)).collect::<Result<_>>()?;
                Ok(balanced(parts, Expr::and).unwrap_or(lit(true)))
            }
            ExprKind::Exists(query) => {
                let plan = self.query(query, Some(scope))?.plan;
                Ok(Expr::Exists(Exists::new(subquery(plan), is_negated)))
            }
            ExprKind::Any(Comparison::Equal, value, query) => {
                let (value, candidates, plan) =
                    self.against_subquery(value, query, scope).at(inner.at)?;
                match is_negated && value.kind.is_nested() {
                    true => self.nested_in(value, candidates, plan, scope).map(|found| !found),
                    false => self.within(value, candidates, plan, is_negated),
                }
                .at(inner.at)
            }
            _ => self.truth(expr, scope),
        }
    }

    /// Several columns count as one row.
    fn single_column(
        &mut self,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<(TypedExpr, LogicalPlan)> {
        let Relation { plan, fields } = self.query(query, Some(scope))?;
        let mut values: Vec<_> = fields.into_iter().map(|field| field.value).collect();
        let kind = Type::row(values.iter().map(|it| it.kind.clone()));
        Ok((
            if values.len() == 1 { values.remove(0) } else { Helper::Row.call(values, kind) },
            plan,
        ))
    }

    fn against_subquery(
        &mut self,
        value: &ast::Expr,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<(TypedExpr, TypedExpr, LogicalPlan)> {
        let (value, (candidates, plan)) =
            (self.expr(value, scope)?, self.single_column(query, scope)?);
        let (value, candidates) = self.pair_for_comparison(value, candidates)?;
        comparable(value, "IN", candidates).map(|(value, candidates)| (value, candidates, plan))
    }

    /// One aggregate over the plan's rows, as a value in the query around it.
    fn summary(
        &mut self,
        plan: LogicalPlan,
        name: &str,
        arguments: Vec<TypedExpr>,
    ) -> Result<TypedExpr> {
        let mut value = Aggregation::default().call(name, arguments)?;
        let exprs = std::slice::from_mut(&mut value.expr);
        let plan = self.aggregate(plan, &[], Groups::by_all([]), exprs)?;
        let plan = self.project(plan, vec![Field::new(None, value.clone())])?.plan;
        Ok(TypedExpr { expr: Expr::ScalarSubquery(subquery(plan)), ..value })
    }

    fn has_rows(&mut self, plan: LogicalPlan) -> Result<Expr> {
        Ok(self.summary(plan, "count", Vec::new())?.expr.gt(lit(0_i64)))
    }

    pub(super) fn exists(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Expr> {
        let plan = self.query(query, Some(scope))?.plan;
        self.has_rows(plan)
    }

    pub(super) fn scalar_subquery(
        &mut self,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        if let Body::Select(select) = &*query.body
            && let (None, None, [ast::Item::One(only, _)]) =
                (&select.from, &select.filter, &select.items[..])
            && query.with.is_empty()
            && query.limit.is_none()
            && query.offset.is_none()
            && select.having.is_none()
            && let Ok(value) = self.expr(only, &scope.plain("A subquery"))
        {
            return Ok(value);
        }
        let (value, plan) = self.single_column(query, scope)?;
        let kind = value.kind.clone();
        if is_one_row(&plan) {
            let plan = self.project(plan, vec![Field::new(None, value)])?.plan;
            return Ok(TypedExpr { expr: Expr::ScalarSubquery(subquery(plan)), kind });
        }
        let all = self.summary(plan, "array_agg", vec![value])?;
        Ok(Helper::Only.call(vec![all], kind))
    }

    pub(super) fn any(
        &mut self,
        comparison: Comparison,
        value: &ast::Expr,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<Expr> {
        let (value, candidates, plan) = self.against_subquery(value, query, scope)?;
        self.spend(0, 50)?;
        match comparison {
            Comparison::Equal if value.kind.is_nested() => {
                self.nested_in(value, candidates, plan, scope)
            }
            Comparison::Equal => self.within(value, candidates, plan, false),
            _ => self.some_extreme(comparison, (value, candidates, plan), |value, extreme| {
                compare(comparison, value, extreme)
            }),
        }
    }

    pub(super) fn all(
        &mut self,
        comparison: Comparison,
        value: &ast::Expr,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<Expr> {
        let sides = self.against_subquery(value, query, scope)?;
        self.spend(0, 50)?;
        // NaN passes neither a comparison nor its opposite.
        let fails = |value, extreme| compare(comparison, value, extreme).map(|it| !it);
        self.some_extreme(comparison.negated(), sides, fails).map(|it| !it)
    }

    /// Whether `predicate` holds for the candidate that is likeliest to pass `comparison`.
    fn some_extreme(
        &mut self,
        comparison: Comparison,
        (value, candidates, plan): (TypedExpr, TypedExpr, LogicalPlan),
        predicate: impl Fn(TypedExpr, TypedExpr) -> Result<Expr>,
    ) -> Result<Expr> {
        let extremes: &[_] = match comparison {
            Comparison::Less | Comparison::LessOrEqual => &["max"],
            Comparison::Greater | Comparison::GreaterOrEqual => &["min"],
            Comparison::Equal | Comparison::NotEqual => &["min", "max"],
        };
        let mut passes = lit(false);
        for extreme in extremes {
            let extreme = self.summary(plan.clone(), extreme, vec![candidates.clone()])?;
            passes = passes.or(predicate(self.copy(&value)?, extreme)?);
        }
        // `has_nulls` is NULL if the subquery is empty.
        let is_null = TypedExpr::boolean(candidates.expr.is_null());
        let has_nulls = self.summary(plan, "bool_or", vec![is_null])?.expr;
        let has_rows = has_nulls.clone().is_not_null();
        three_valued(passes, has_rows.and(has_nulls.or(value.expr.is_null())))
    }

    /// Plans IN. For an array, map or row, only a true result is reliable.
    fn within(
        &mut self,
        value: TypedExpr,
        candidates: TypedExpr,
        mut plan: LogicalPlan,
        is_negated: bool,
    ) -> Result<Expr> {
        if value.expr.column_refs().iter().any(|it| it.name.starts_with(LAMBDA_PARAMETER)) {
            return unsupported("A lambda's parameter before IN and a subquery");
        } else if value.kind.is_nested() {
            plan = filtered(plan, equals_itself(&candidates)?)?;
        }
        let key = TypedExpr { expr: identity(candidates.clone()), ..candidates };
        let plan = self.project(plan, vec![Field::new(None, key)])?.plan;
        Ok(Expr::InSubquery(InSubquery::new(identity(value).into(), subquery(plan), is_negated)))
    }

    /// Plans IN for nested values. A NULL inside either side makes the result unknown only if all else is equal.
    fn nested_in(
        &mut self,
        value: TypedExpr,
        candidates: TypedExpr,
        plan: LogicalPlan,
        scope: &Scope<'_>,
    ) -> Result<Expr> {
        let outer = seen_from_inside(&value, scope)?;
        let may_be_equal = compare(Comparison::Equal, candidates.clone(), outer.clone())?.is_null();
        let mut is_unknown = lit(false);
        // Checking each side separately compares only the few values that hold a NULL with all the others.
        for side in [&candidates, &outer] {
            let condition = equals_itself(side)?.is_null().and(may_be_equal.clone());
            is_unknown = is_unknown.or(self.has_rows(filtered(plan.clone(), condition)?)?);
        }
        three_valued(self.within(value, candidates, plan, false)?, is_unknown)
    }
}

/// Evaluates to NULL for a value that contains a NULL.
fn equals_itself(value: &TypedExpr) -> Result<Expr> {
    compare(Comparison::Equal, value.clone(), value.clone())
}

fn three_valued(is_true: Expr, is_unknown: Expr) -> Result<Expr> {
    let results = [Value::Bool(true), Value::Null, Value::Bool(false)]
        .map(|it| TypedExpr::constant(it, Type::Boolean));
    Ok(choice(None, vec![is_true, is_unknown], results.into_iter().collect::<Result<_>>()?)?.expr)
}

fn seen_from_inside(value: &TypedExpr, scope: &Scope<'_>) -> Result<TypedExpr> {
    let is_late = |it: &Expr| matches!(it, Expr::AggregateFunction(_) | Expr::WindowFunction(_));
    if !found_in(std::slice::from_ref(&value.expr), is_late)?.is_empty() {
        return unsupported("An aggregate inside an array, map or row before IN and a subquery");
    }
    let outside = |part: Expr| {
        let field =
            scope.outwards().flat_map(|scope| scope.fields).find(|it| it.value.expr == part);
        match field.filter(|_| part.try_as_col().is_some()) {
            Some(field) => Ok(Transformed::yes(from_outside(field.value.clone())?.expr)),
            None => Ok(Transformed::no(part)),
        }
    };
    Ok(TypedExpr { expr: value.expr.clone().transform_up(outside)?.data, kind: value.kind.clone() })
}
