//! ORDER BY, OFFSET, LIMIT and FETCH.

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, WindowFrame, lit};
use lakebinder_sql_functions::aggregates::{Aggregation, Over};
use lakebinder_sql_functions::operators::identity;
use lakebinder_sql_functions::{TypedExpr, Value};
use lakebinder_sql_syntax::ast::{self, Body, Query, SortKey};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};

use super::scope::Scope;
use super::{Planner, Relation, filtered};

#[derive(Clone, Copy, Default)]
pub(super) struct Order<'a> {
    pub keys: &'a [SortKey],
    /// For `WITH TIES`, the last rank that is kept.
    max_rank: Option<usize>,
}

impl Planner<'_> {
    pub(super) fn ordered_and_limited(
        &mut self,
        query: &Query,
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        let [offset, limit] = [&query.offset, &query.limit]
            .map(|it| it.as_ref().map_or(Ok(None), |it| self.count(it)));
        let (offset, mut limit) = (offset?.unwrap_or(0), limit?);
        let max_rank = limit.take_if(|it| query.keeps_ties && *it > 0).map(|it| offset + it);
        let order = Order { keys: &query.order, max_rank };
        let mut relation = match &*query.body {
            Body::Select(select) => self.select(select, order, outer)?,
            body => {
                let relation = self.body(body, outer)?;
                let keys = self.order_keys(
                    order.keys,
                    &relation.fields,
                    &Scope::new(&[], outer, "ORDER BY"),
                )?;
                self.sorted(relation, order, keys)?
            }
        };
        if offset > 0 || limit.is_some() {
            relation.plan =
                LogicalPlanBuilder::from(relation.plan).limit(offset, limit)?.build()?;
        }
        Ok(relation)
    }

    /// In Redshift, NULL is the same as no number.
    fn count(&mut self, expr: &ast::Expr) -> Result<Option<usize>> {
        let mut count = self.constant(expr)?;
        if self.is_redshift() {
            count = self.convert(count, &Type::BigInt).at(expr.at)?;
        }
        match count.value() {
            Some(Value::Null) if self.is_redshift() => Ok(None),
            // Small enough for an offset and a limit to be added.
            Some(Value::Int(number @ 0..)) if count.kind.is_integer() => {
                Ok(Some(number.min(1 << 53) as usize))
            }
            _ => ErrorCode::TypeMismatch
                .err("A number of rows must be a whole number, and not negative")
                .at(expr.at),
        }
    }

    /// Leaves any one row for each value of the keys.
    pub(super) fn first_of_each(
        &mut self,
        plan: LogicalPlan,
        partition: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        self.up_to(
            plan,
            "row_number",
            Over { partition, order: Vec::new(), frame: WindowFrame::new(None) },
            1,
        )
    }

    /// Leaves only the fields in the plan.
    pub(super) fn sorted(
        &mut self,
        relation: Relation,
        order: Order<'_>,
        keys: Vec<TypedExpr>,
    ) -> Result<Relation> {
        let keys = keys.into_iter().map(|it| self.for_sorting(it)).collect::<Result<Vec<_>>>()?;
        let (mut exprs, kinds): (Vec<_>, Vec<_>) =
            keys.into_iter().map(|it| (it.expr, it.kind)).unzip();
        let mut plan = self.extend(relation.plan, &mut exprs)?;
        let sorts = Vec::from_iter(
            exprs
                .into_iter()
                .zip(order.keys)
                .map(|(key, how)| key.sort(how.is_ascending, how.nulls_first)),
        );
        if let Some(max_rank) = order.max_rank {
            let peers = sorts.iter().zip(kinds).map(|(it, kind)| {
                it.with_expr(identity(TypedExpr { expr: it.expr.clone(), kind }))
            });
            let over = Over {
                partition: Vec::new(),
                order: peers.collect(),
                frame: WindowFrame::new(Some(true)),
            };
            plan = self.up_to(plan, "rank", over, max_rank)?;
        }
        if !sorts.is_empty() {
            plan = LogicalPlanBuilder::from(plan).sort(sorts)?.build()?;
        }
        self.project(plan, relation.fields)
    }

    fn up_to(
        &mut self,
        plan: LogicalPlan,
        ranking: &str,
        over: Over,
        max_rank: usize,
    ) -> Result<LogicalPlan> {
        let mut rank = [Aggregation { over: Some(over), ..Aggregation::default() }
            .call(ranking, Vec::new())?
            .expr];
        let plan = self.apply_windows(plan, &mut rank)?;
        let [rank] = rank;
        filtered(plan, rank.lt_eq(lit(max_rank as i64)))
    }
}
