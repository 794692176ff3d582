//! Turns subqueries into joins, the innermost first. Only a scalar subquery that uses nothing from
//! outside can stay as it is.
//!
//! DataFusion's own rules for this lose the NULLs of NOT IN, and move conditions past outer joins and limits.

mod domain;
mod in_joins;
mod joining;
mod pull_up;
mod shared;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Expr, Filter, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, Subquery, lit,
};
use lakebinder_sql_syntax::unsupported;

use self::in_joins::{in_join, is_lateral, lateral};
use self::joining::SubqueryJoiner;
pub(super) use self::shared::reads_work_table;

/// Each pass takes one more level of the subqueries that cannot be turned from the inside out.
const MAX_PASSES: usize = 8;

pub(crate) fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(exists) => Some(&exists.subquery),
        Expr::InSubquery(within) => Some(&within.subquery),
        _ => None,
    }
}

/// DataFusion hands the value of a scalar subquery to its users in memory, so a plan for several machines cannot have
/// `keeps_scalars`.
pub(super) fn as_joins(mut plan: LogicalPlan, keeps_scalars: bool) -> Result<LogicalPlan> {
    let mut names = Names { count: 0, keeps_scalars };
    for _ in 0..MAX_PASSES {
        let mut is_left = false;
        let rewrite = |step: LogicalPlan| match without_subqueries(&step, &mut names) {
            Ok(rewritten) => Ok(rewritten.map_or(Transformed::no(step), Transformed::yes)),
            // Its rows cannot be shared while they depend on a query further out, so that one has to go first.
            Err(_) if !outer_columns(&step)?.is_empty() => {
                is_left = true;
                Ok(Transformed::no(step))
            }
            Err(error) => Err(error),
        };
        plan = plan.transform_up_with_subqueries(rewrite)?.data;
        if !is_left && outer_columns(&plan)?.is_empty() {
            return Ok(plan);
        }
    }
    unsupported_subquery()
}

/// `None` if the step has none.
fn without_subqueries(step: &LogicalPlan, names: &mut Names) -> Result<Option<LogicalPlan>> {
    let rewritten = match step {
        LogicalPlan::Join(join) if is_lateral(join)? => lateral(join, names)?,
        _ if !step.expressions().iter().any(has_subquery) => return Ok(None),
        LogicalPlan::Filter(filter) => in_filter(filter, names)?,
        LogicalPlan::Projection(projection) => {
            let (input, exprs) = in_values(&projection.input, &projection.expr, names)?;
            return project(input, exprs).map(Some);
        }
        LogicalPlan::Join(join) => in_join(join, names)?,
        _ => return unsupported_subquery(),
    };
    project(rewritten, columns(step)).map(Some)
}

fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|part| Ok(subquery_of(part).is_some())).unwrap_or(true)
}

fn in_filter(filter: &Filter, names: &mut Names) -> Result<LogicalPlan> {
    let parts = split_conjunction(&filter.predicate).into_iter().cloned();
    let (with_subqueries, plain): (Vec<_>, Vec<_>) = parts.partition(has_subquery);
    let input = filtered(LogicalPlan::clone(&filter.input), plain)?;
    let keep = |joining: &mut SubqueryJoiner<'_>| {
        with_subqueries.iter().try_for_each(|it| joining.keep(it))
    };
    Ok(SubqueryJoiner::run(input, names, keep)?.0)
}

fn in_values(
    input: &LogicalPlan,
    exprs: &[Expr],
    names: &mut Names,
) -> Result<(LogicalPlan, Vec<Expr>)> {
    SubqueryJoiner::run(input.clone(), names, |joining| {
        exprs.iter().map(|it| joining.value(it)).collect()
    })
}

/// Makes names for new columns, with a prefix that the planner never uses.
struct Names {
    count: usize,
    /// Whether a scalar subquery that uses nothing from outside needs no column.
    keeps_scalars: bool,
}

impl Names {
    fn next(&mut self, hint: &str) -> String {
        self.count += 1;
        format!("_{hint}_{}", self.count)
    }
}

/// The columns that a plan takes from the queries around it.
fn outer_columns(plan: &LogicalPlan) -> Result<Vec<Column>> {
    let mut found = Vec::new();
    plan.apply_with_subqueries(|step| {
        step.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::OuterReferenceColumn(_, column) = part
                    && !found.contains(column)
                {
                    found.push(column.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    // A subquery or a lateral join that is still in it takes its columns from within the plan.
    plan.apply_with_subqueries(|step| {
        found.retain(|it| !step.schema().has_column(it));
        Ok(if found.is_empty() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(found)
}

/// The columns that a subquery takes from its immediately enclosing query. Those from further out are treated as
/// constants until their own query is decorrelated.
#[derive(Clone)]
struct OuterReferences(Vec<Column>);

impl OuterReferences {
    fn of(subquery: &LogicalPlan, outer: &LogicalPlan) -> Result<Self> {
        let mut used = outer_columns(subquery)?;
        used.retain(|column| outer.schema().has_column(column));
        Ok(Self(used))
    }

    fn position(&self, expr: &Expr) -> Option<usize> {
        let Expr::OuterReferenceColumn(_, column) = expr else { return None };
        self.0.iter().position(|it| it == column)
    }

    fn is_in(&self, expr: &Expr) -> bool {
        let is_inside =
            |part: &Expr| subquery_of(part).is_some_and(|it| self.is_in_plan(&it.subquery));
        expr.exists(|part| Ok(self.position(part).is_some() || is_inside(part))).unwrap_or(true)
    }

    fn is_in_step(&self, step: &LogicalPlan) -> bool {
        step.expressions().iter().any(|it| self.is_in(it))
    }

    fn is_in_plan(&self, plan: &LogicalPlan) -> bool {
        plan.exists(|step| Ok(self.is_in_step(step))).unwrap_or(true)
    }

    fn columns(&self) -> Vec<Expr> {
        self.0.iter().cloned().map(Expr::Column).collect()
    }

    /// Replaces each outer reference with the element of `values` at the same position.
    fn replaced(&self, expr: &Expr, values: &[Expr]) -> Result<Expr> {
        let replace = |part: Expr| match self.position(&part) {
            Some(at) => Ok(Transformed::yes(values[at].clone())),
            None => self.renamed_inside(part, values),
        };
        Ok(expr.clone().transform_up(replace)?.data)
    }

    /// Makes a subquery that is not yet a join refer to the columns `values`.
    fn renamed_inside(&self, mut expr: Expr, values: &[Expr]) -> Result<Transformed<Expr>> {
        let subquery = match &mut expr {
            Expr::ScalarSubquery(subquery) => subquery,
            Expr::Exists(exists) => &mut exists.subquery,
            Expr::InSubquery(within) => &mut within.subquery,
            _ => return Ok(Transformed::no(expr)),
        };
        let rename = |part: Expr| match (
            self.position(&part).and_then(|at| values[at].try_as_col()),
            part,
        ) {
            (Some(new), Expr::OuterReferenceColumn(field, _)) => {
                Ok(Transformed::yes(Expr::OuterReferenceColumn(field, new.clone())))
            }
            (_, part) => Ok(Transformed::no(part)),
        };
        let plan = LogicalPlan::clone(&subquery.subquery);
        let plan = plan.transform_up_with_subqueries(|step| {
            step.map_expressions(|it| it.transform_up(rename))
        })?;
        subquery.subquery = plan.data.into();
        Ok(Transformed::yes(expr))
    }
}

/// Whether an aggregate gives 0 for no rows. All others give NULL.
fn counts(aggregate: &Expr) -> bool {
    matches!(name_of(aggregate), Some("count" | "approx_distinct"))
}

fn name_of(aggregate: &Expr) -> Option<&str> {
    match aggregate {
        Expr::Alias(alias) => name_of(&alias.expr),
        Expr::AggregateFunction(call) => Some(call.func.name()),
        _ => None,
    }
}

fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

fn named(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

fn project(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, input.into())?))
}

fn filtered(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Ok(LogicalPlan::Filter(Filter::try_new(condition, input.into())?)),
        None => Ok(input),
    }
}

fn joined(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    let condition = conjunction(conditions).or((kind != JoinType::Inner).then(|| lit(true)));
    match condition {
        Some(condition) => LogicalPlanBuilder::from(left).join_on(right, kind, [condition]),
        None => LogicalPlanBuilder::from(left).cross_join(right),
    }?
    .build()
}

fn unsupported_subquery<T>() -> Result<T> {
    Ok(unsupported("A correlated subquery of this form")?)
}
