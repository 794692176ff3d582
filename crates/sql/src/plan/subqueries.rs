//! Queries inside expressions.

use datafusion::common::Spans;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Subquery, lit};
use lakebinder_model::filter::Comparison;

use super::aggregation::found_in;
use super::expressions::choice;
use super::scope::{Scope, from_outside};
use super::{Field, Planner, Relation, balanced, filtered};
use crate::error::{At, Fault, Result, unsupported};
use crate::execution::is_plainly_correlated;
use crate::functions::aggregates::Aggregation;
use crate::functions::kernel::Typed;
use crate::functions::operators::{comparable, compare, identity};
use crate::functions::row_by_row;
use crate::syntax::ast::{self, Body, Form, Query};
use crate::types::{Type, Value};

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
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        _ => false,
    }
}

impl Planner<'_> {
    /// For WHERE and HAVING, where unknown is as good as false, and a subquery can be a plain join.
    pub(super) fn condition(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<Expr> {
        let (is_negated, inner) = match &*expr.form {
            Form::Not(inner) => (true, inner),
            _ => (false, expr),
        };
        match &*inner.form {
            Form::And(parts) if !is_negated => {
                let parts =
                    parts.iter().map(|part| self.condition(part, scope)).collect::<Result<_>>()?;
                Ok(balanced(parts, Expr::and).unwrap_or(lit(true)))
            }
            Form::Exists(query) => match self.query(query, Some(scope))?.plan {
                plan if is_plainly_correlated(&plan)? => {
                    Ok(Expr::Exists(Exists::new(subquery(plan), is_negated)))
                }
                plan => self.has_rows(plan).map(|found| if is_negated { !found } else { found }),
            },
            Form::Any(Comparison::Equal, value, query) => {
                let (value, candidates, plan) =
                    self.against_subquery(value, query, scope).at(inner.at)?;
                if is_negated && (value.kind.is_nested() || !plan.all_out_ref_exprs().is_empty())
                    || !is_plainly_correlated(&plan)?
                {
                    let found = self
                        .exact_any(Comparison::Equal, value, candidates, plan, scope)
                        .at(inner.at)?;
                    return Ok(if is_negated { !found } else { found });
                }
                let key = Typed { expr: identity(candidates.clone()), ..candidates };
                let plan = self.project(plan, vec![Field::new(None, key)])?.plan;
                Ok(Expr::InSubquery(InSubquery::new(
                    Box::new(identity(value)),
                    subquery(plan),
                    is_negated,
                )))
            }
            _ => self.truth(expr, scope),
        }
    }

    /// Several columns count as one row.
    fn single_column(&mut self, query: &Query, scope: &Scope<'_>) -> Result<(Typed, LogicalPlan)> {
        let Relation { plan, fields } = self.query(query, Some(scope))?;
        let mut values: Vec<_> = fields.into_iter().map(|field| field.value).collect();
        let kind = Type::row(values.iter().map(|it| it.kind.clone()));
        Ok((
            if values.len() == 1 {
                values.remove(0)
            } else {
                row_by_row("row", values, kind, |c| Ok(c.values.iter().collect()))
            },
            plan,
        ))
    }

    fn against_subquery(
        &mut self,
        value: &ast::Expr,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<(Typed, Typed, LogicalPlan)> {
        let (value, (candidates, plan)) =
            (self.expr(value, scope)?, self.single_column(query, scope)?);
        comparable(value, "IN", candidates).map(|(value, candidates)| (value, candidates, plan))
    }

    /// One aggregate over the plan's rows, as a value in the query around it.
    fn summary(&mut self, plan: LogicalPlan, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        let Typed { expr, kind } = Aggregation::default().call(name, arguments)?;
        let plan =
            Aggregate::try_new(plan.into(), Vec::new(), vec![expr.alias(self.symbol(name))])?;
        Ok(Typed { expr: Expr::ScalarSubquery(subquery(LogicalPlan::Aggregate(plan))), kind })
    }

    fn has_rows(&mut self, plan: LogicalPlan) -> Result<Expr> {
        Ok(self.summary(plan, "count", Vec::new())?.expr.gt(lit(0_i64)))
    }

    pub(super) fn exists(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Expr> {
        let plan = self.query(query, Some(scope))?.plan;
        self.has_rows(plan)
    }

    pub(super) fn scalar_subquery(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Typed> {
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
            return Ok(Typed { expr: Expr::ScalarSubquery(subquery(plan)), kind });
        }
        let all = self.summary(plan, "array_agg", vec![value])?;
        Ok(row_by_row("only", vec![all], kind, |c| match c.list(0) {
            [_, _, ..] => Fault::SubqueryRows.err("Scalar sub-query has returned multiple rows"),
            rows => Ok(rows.first().into()),
        }))
    }

    pub(super) fn any(
        &mut self,
        comparison: Comparison,
        value: &ast::Expr,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<Expr> {
        let (value, candidates, plan) = self.against_subquery(value, query, scope)?;
        self.exact_any(comparison, value, candidates, plan, scope)
    }

    /// With all three truth values.
    fn exact_any(
        &mut self,
        comparison: Comparison,
        value: Typed,
        candidates: Typed,
        plan: LogicalPlan,
        scope: &Scope<'_>,
    ) -> Result<Expr> {
        self.spend(0, 50)?;
        let mut passes_at = |extreme| {
            compare(
                comparison,
                value.clone(),
                self.summary(plan.clone(), extreme, vec![candidates.clone()])?,
            )
        };
        let passes = match comparison {
            Comparison::Less | Comparison::LessOrEqual => passes_at("max")?,
            Comparison::Greater | Comparison::GreaterOrEqual => passes_at("min")?,
            Comparison::NotEqual => passes_at("min")?.or(passes_at("max")?),
            Comparison::Equal => {
                let is_equal =
                    identity(candidates.clone()).eq(identity(seen_from_inside(&value, scope)?));
                self.has_rows(filtered(plan.clone(), is_equal)?)?
            }
        };
        let has_nulls = self.has_rows(filtered(plan.clone(), candidates.expr.is_null())?)?;
        let is_unknown = has_nulls.or(self.copy(&value)?.expr.is_null().and(self.has_rows(plan)?));
        let results = [Value::Bool(true), Value::Null, Value::Bool(false)]
            .map(|it| Typed::constant(it, Type::Boolean));
        Ok(choice(None, vec![passes, is_unknown], results.into_iter().collect::<Result<_>>()?)?
            .expr)
    }
}

fn seen_from_inside(value: &Typed, scope: &Scope<'_>) -> Result<Typed> {
    let is_late = |it: &Expr| matches!(it, Expr::AggregateFunction(_) | Expr::WindowFunction(_));
    if !found_in(std::slice::from_ref(&value.expr), is_late)?.is_empty() {
        return unsupported(
            "An aggregate before IN and a subquery, other than as a condition of its own,",
        );
    }
    let outside = |part: Expr| {
        let field =
            scope.outwards().flat_map(|scope| scope.fields).find(|it| it.value.expr == part);
        match field.filter(|_| part.try_as_col().is_some()) {
            Some(field) => Ok(Transformed::yes(from_outside(field.value.clone())?.expr)),
            None => Ok(Transformed::no(part)),
        }
    };
    Ok(Typed { expr: value.expr.clone().transform_up(outside)?.data, kind: value.kind.clone() })
}
