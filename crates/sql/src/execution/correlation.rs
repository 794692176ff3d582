//! The correlated subqueries that DataFusion cannot make into joins: those that compare other than
//! by `=`, or have a LIMIT, HAVING or UNNEST.
//! Each is worked out once for every distinct value that it takes from outside.

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::builder::unnest_with_options;
use datafusion::logical_expr::{
    Aggregate, Expr, ExprFunctionExt, FetchType, Filter, JoinType, Limit, LogicalPlan,
    LogicalPlanBuilder, Operator, Projection, SkipType, Subquery, WindowFrame, binary_expr, lit,
    when,
};

use crate::error::unsupported;

fn is_correlated(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarSubquery(it) if !it.outer_ref_columns.is_empty())
}

pub(super) fn has_any(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|step| {
        found |= step.contains_outer_reference();
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

/// Whether DataFusion makes the right join of it, if any. It does not where a step gives a row for no rows.
pub(crate) fn is_plainly_correlated(plan: &LogicalPlan) -> Result<bool> {
    let is_special = |step: &LogicalPlan| match step {
        LogicalPlan::Aggregate(it) => matches!(it.group_expr[..], [] | [Expr::GroupingSet(_)]),
        _ => {
            matches!(step, LogicalPlan::Limit(_) | LogicalPlan::Unnest(_) | LogicalPlan::Window(_))
        }
    };
    Ok(!plan.exists(|step| Ok(is_special(step) && has_any(step)?))?)
}

/// For a subquery of one row, which is an aggregate. Of those, DataFusion knows what `count` gives for no rows.
fn is_for_datafusion(plan: &LogicalPlan) -> Result<bool> {
    match plan {
        LogicalPlan::Projection(step) => is_for_datafusion(&step.input),
        LogicalPlan::Aggregate(step) => {
            Ok(!step.aggr_expr.iter().any(|it| name_of(it) == Some("approx_distinct"))
                && is_plainly_correlated(&step.input)?)
        }
        _ => Ok(false),
    }
}

fn name_of(aggregate: &Expr) -> Option<&str> {
    match aggregate {
        Expr::Alias(alias) => name_of(&alias.expr),
        Expr::AggregateFunction(call) => Some(call.func.name()),
        _ => None,
    }
}

/// Without `takes_all`, it leaves those that DataFusion may manage.
pub(super) fn as_joins(plan: LogicalPlan, takes_all: bool) -> Result<LogicalPlan> {
    let mut count = 0;
    let rewritten = plan.transform_up_with_subqueries(|step| {
        let (LogicalPlan::Projection(Projection { input, .. })
        | LogicalPlan::Filter(Filter { input, .. })) = &step
        else {
            return Ok(Transformed::no(step));
        };
        let (outer, mut joined) = (input.as_ref(), LogicalPlan::clone(input));
        let mut replace = |part: Expr| match &part {
            Expr::ScalarSubquery(subquery)
                if is_correlated(&part)
                    && (takes_all || !is_for_datafusion(&subquery.subquery)?) =>
            {
                count += 1;
                let value;
                (joined, value) =
                    Domain::new(outer, subquery, count)?.join(joined.clone(), subquery)?;
                Ok(Transformed::yes(value))
            }
            _ => Ok(Transformed::no(part)),
        };
        let exprs = step
            .expressions()
            .into_iter()
            .map(|it| Ok(it.transform_down(&mut replace)?.data))
            .collect::<Result<_>>()?;
        if joined == *outer {
            return Ok(Transformed::no(step));
        }
        let rewritten = step.with_new_exprs(exprs, vec![joined])?;
        Ok(Transformed::yes(project(rewritten, columns(&step))?))
    });
    Ok(rewritten?.data)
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

fn left_join(left: LogicalPlan, right: LogicalPlan, on: Vec<(Expr, Expr)>) -> Result<LogicalPlan> {
    let same = |(own, other)| binary_expr(own, Operator::IsNotDistinctFrom, other);
    LogicalPlanBuilder::from(left).join_on(right, JoinType::Left, on.into_iter().map(same))?.build()
}

fn refusal<T>() -> Result<T> {
    Ok(unsupported("A correlated subquery of this form")?)
}

/// The distinct values that a subquery takes from the query around it.
struct Domain {
    plan: LogicalPlan,
    outside: Vec<Column>,
    name: String,
}

impl Domain {
    fn new(outer: &LogicalPlan, subquery: &Subquery, number: usize) -> Result<Self> {
        let column = |expr: &Expr| match expr {
            Expr::OuterReferenceColumn(_, column) if outer.schema().has_column(column) => {
                Ok(column.clone())
            }
            _ => refusal(),
        };
        // The outer rows are read twice, and must be the same both times.
        if outer.exists(|step| {
            Ok(matches!(step, LogicalPlan::Limit(_) | LogicalPlan::Window(_))
                || step.expressions().iter().any(Expr::is_volatile))
        })? {
            return refusal();
        }
        let outside = subquery.outer_ref_columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        let domain = Self { plan: outer.clone(), outside, name: format!("_outer_{number}") };
        let values = domain
            .outside
            .iter()
            .zip(domain.names(""))
            .map(|(column, name)| Expr::Column(column.clone()).alias(name));
        let values = project(outer.clone(), values.collect())?;
        Ok(Self {
            plan: LogicalPlan::Aggregate(Aggregate::try_new(
                values.into(),
                domain.keys(""),
                Vec::new(),
            )?),
            ..domain
        })
    }

    fn names(&self, suffix: &str) -> Vec<String> {
        (0..self.outside.len()).map(|at| format!("{}_{at}{suffix}", self.name)).collect()
    }

    fn keys(&self, suffix: &str) -> Vec<Expr> {
        self.names(suffix).iter().map(|name| named(name)).collect()
    }

    /// The planner gives every such subquery exactly one row. Returns its column too.
    fn join(&self, outer: LogicalPlan, subquery: &Subquery) -> Result<(LogicalPlan, Expr)> {
        let value = columns(&subquery.subquery).swap_remove(0).alias(&self.name);
        let answers =
            project(self.for_each(&subquery.subquery)?, [vec![value], self.keys("")].concat())?;
        let on = self.outside.iter().cloned().map(Expr::Column).zip(self.keys("")).collect();
        Ok((left_join(outer, answers, on)?, named(&self.name)))
    }

    fn inside(&self, expr: &Expr) -> Result<Expr> {
        let replace = |part: Expr| match &part {
            Expr::OuterReferenceColumn(_, column) => self
                .outside
                .iter()
                .position(|it| it == column)
                .map_or_else(refusal, |at| Ok(Transformed::yes(self.keys("").swap_remove(at)))),
            _ => Ok(Transformed::no(part)),
        };
        Ok(expr.clone().transform_down(replace)?.data)
    }

    fn all_inside(&self, exprs: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|it| self.inside(it)).collect()
    }

    /// The plan's rows for each of the values, with those as its last columns.
    fn for_each(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        match plan {
            _ if !has_any(plan)? => {
                LogicalPlanBuilder::from(plan.clone()).cross_join(self.plan.clone())?.build()
            }
            LogicalPlan::Projection(step) => project(
                self.for_each(&step.input)?,
                [self.all_inside(&step.expr)?, self.keys("")].concat(),
            ),
            LogicalPlan::Filter(step) => Ok(LogicalPlan::Filter(Filter::try_new(
                self.inside(&step.predicate)?,
                self.for_each(&step.input)?.into(),
            )?)),
            LogicalPlan::Sort(step) => self.for_each(&step.input),
            LogicalPlan::Limit(step) => self.limited(step),
            LogicalPlan::Unnest(step) => unnest_with_options(
                self.for_each(&step.input)?,
                step.exec_columns.clone(),
                step.options.clone(),
            ),
            LogicalPlan::Aggregate(step)
                if !matches!(step.group_expr[..], [Expr::GroupingSet(_)]) =>
            {
                self.aggregated(step)
            }
            LogicalPlan::Join(step)
                if matches!(step.join_type, JoinType::Inner | JoinType::Left)
                    && !has_any(&step.right)? =>
            {
                let filter = step.filter.as_ref().map(|it| self.inside(it)).transpose()?;
                LogicalPlanBuilder::from(self.for_each(&step.left)?)
                    .join_on(LogicalPlan::clone(&step.right), step.join_type, filter)?
                    .build()
            }
            _ => refusal(),
        }
    }

    fn aggregated(&self, step: &Aggregate) -> Result<LogicalPlan> {
        let keys = [self.all_inside(&step.group_expr)?, self.keys("")].concat();
        let groups = LogicalPlan::Aggregate(Aggregate::try_new(
            self.for_each(&step.input)?.into(),
            keys,
            self.all_inside(&step.aggr_expr)?,
        )?);
        if !step.group_expr.is_empty() {
            return Ok(groups);
        }
        // Without GROUP BY, no rows give one row too.
        let found =
            self.keys("").into_iter().zip(self.names("_found")).map(|(key, name)| key.alias(name));
        let results = columns(&groups).split_off(self.outside.len());
        let groups = project(groups, found.chain(results.clone()).collect())?;
        let all = left_join(
            self.plan.clone(),
            groups,
            self.keys("").into_iter().zip(self.keys("_found")).collect(),
        )?;
        let result =
            |((column, call), field): ((Expr, &Expr), &datafusion::arrow::datatypes::FieldRef)| {
                match name_of(call) {
                    Some("count" | "approx_distinct") => {
                        let zero =
                            lit(datafusion::common::ScalarValue::new_zero(field.data_type())?);
                        Ok(when(column.clone().is_null(), zero)
                            .otherwise(column)?
                            .alias(field.name()))
                    }
                    _ => Ok(column),
                }
            };
        let results =
            results.into_iter().zip(&step.aggr_expr).zip(step.schema.fields()).map(result);
        project(all, results.chain(self.keys("").into_iter().map(Ok)).collect::<Result<_>>()?)
    }

    fn limited(&self, step: &Limit) -> Result<LogicalPlan> {
        let (SkipType::Literal(skipped), FetchType::Literal(most)) =
            (step.get_skip_type()?, step.get_fetch_type()?)
        else {
            return refusal();
        };
        let mut input = &*step.input;
        while let LogicalPlan::Projection(choice) = input
            && choice.expr.iter().all(|it| it.try_as_col().is_some())
        {
            input = &choice.input;
        }
        let order = match input {
            LogicalPlan::Sort(sort) => sort.expr.clone(),
            _ if input.exists(|it| Ok(matches!(it, LogicalPlan::Sort(_))))? => return refusal(),
            _ => Vec::new(),
        };
        let name = format!("{}_rank", self.name);
        let rank = row_number()
            .partition_by(self.keys(""))
            .order_by(order)
            .window_frame(WindowFrame::new(None))
            .build()?
            .alias(&name);
        let last = most.map_or(u64::MAX, |most| (skipped + most) as u64);
        let kept = LogicalPlanBuilder::from(self.for_each(input)?)
            .window([rank])?
            .filter(named(&name).between(lit(skipped as u64 + 1), lit(last)))?;
        project(kept.build()?, [columns(&step.input), self.keys("")].concat())
    }
}
