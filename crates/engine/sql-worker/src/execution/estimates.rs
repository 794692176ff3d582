//! Cardinality estimates for plan nodes. A wrong estimate costs time, but never changes a result.

use std::collections::HashMap;

use ::lakebinder_sql_scan;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, TableScan};
use lakebinder_sql_functions::arrays::value_of;
use lakebinder_sql_scan::ColumnEstimate;
use lakebinder_sql_syntax::Result;

use super::ProtectedView;
use super::materialized::SharedQuery;

/// The assumed row count of an in-memory table.
const IN_MEMORY_ROWS: f64 = 100.0;
/// The assumed row count of a protected view. A plan based on the true count would leak the rows it filters out.
const PROTECTED_ROWS: f64 = 1e7;
/// The default selectivities of a predicate without statistics: in general, and for an equality or LIKE.
pub(super) const DEFAULT_SELECTIVITY: f64 = 0.3;
const EQUALITY_SELECTIVITY: f64 = 0.05;

/// Column statistics, keyed by column name. Names are unique within a plan.
#[derive(Default)]
pub(super) struct Estimates(HashMap<String, ColumnEstimate>);

impl Estimates {
    /// Estimates the output rows of any node but a join, given the row counts of its inputs.
    pub fn rows(&mut self, step: &LogicalPlan, inputs: &[f64]) -> Result<f64> {
        let all = inputs.iter().sum::<f64>();
        let rows = match step {
            LogicalPlan::TableScan(scan) => self.scanned(scan)?,
            LogicalPlan::Filter(filter) => all * self.selectivity(&filter.predicate),
            LogicalPlan::Aggregate(aggregate) => {
                let groups =
                    aggregate.group_expr.iter().map(|key| self.distinct(key).unwrap_or(all));
                groups.product::<f64>().min(all)
            }
            LogicalPlan::Projection(projection) => {
                for (expr, field) in projection.expr.iter().zip(projection.schema.fields()) {
                    self.0.extend(
                        self.column_estimate(expr).cloned().map(|it| (field.name().clone(), it)),
                    );
                }
                all
            }
            LogicalPlan::Limit(limit) => match limit.get_fetch_type() {
                Ok(datafusion::logical_expr::FetchType::Literal(Some(max))) => all.min(max as f64),
                _ => all,
            },
            LogicalPlan::Sort(sort) => sort.fetch.map_or(all, |max| all.min(max as f64)),
            LogicalPlan::Unnest(_) => all * 4.0,
            _ => all,
        };
        Ok(rows.max(1.0))
    }

    fn scanned(&mut self, step: &TableScan) -> Result<f64> {
        if let Some((plan, positions)) =
            SharedQuery::scanned_by(step).as_ref().and_then(|it| it.narrowed())
        {
            let (rows, names) = (super::joins::estimated_rows(plan, self)?, step.source.schema());
            for (field, at) in plan.schema().fields().iter().zip(positions) {
                self.0.extend(
                    self.0
                        .get(field.name())
                        .cloned()
                        .map(|it| (names.field(*at).name().clone(), it)),
                );
            }
            return Ok(rows);
        }
        let provider = source_as_provider(&step.source)?;
        let Some(table) = provider.downcast_ref::<lakebinder_sql_scan::TableScan>() else {
            let is_protected = provider.downcast_ref::<ProtectedView>().is_some();
            return Ok(if is_protected { PROTECTED_ROWS } else { IN_MEMORY_ROWS });
        };
        let (rows, column_estimates) = table.estimate(step.projection.as_ref(), &step.filters)?;
        self.0.extend(column_estimates);
        let applied = step.filters.iter().filter(|it| table.pushdown_column(it).is_some()).cloned();
        Ok(rows * conjunction(applied).map_or(1.0, |it| self.selectivity(&it)))
    }

    fn column_estimate(&self, expr: &Expr) -> Option<&ColumnEstimate> {
        match expr {
            Expr::Column(column) => self.0.get(&column.name),
            Expr::Alias(alias) => self.column_estimate(&alias.expr),
            Expr::Cast(cast) => self.column_estimate(&cast.expr),
            Expr::ScalarFunction(call) if call.name() == "without_trailing_blanks" => {
                self.column_estimate(call.args.first()?)
            }
            _ => None,
        }
    }

    fn distinct(&self, expr: &Expr) -> Option<f64> {
        self.column_estimate(expr).map(|it| it.distinct.unwrap_or(it.table_rows))
    }

    /// Estimates the distinct values of the join keys between two relations. Statistics give only an upper bound for
    /// each side, and one side's keys are usually a subset of the other's, so the smaller count is used.
    pub fn key_values(&self, keys: &[&(Expr, Expr)], rows: f64) -> f64 {
        let of_pair = |(left, right): &&(Expr, Expr)| {
            [left, right]
                .into_iter()
                .filter_map(|key| self.distinct(key))
                .reduce(f64::min)
                .unwrap_or(rows)
        };
        let tables = keys
            .iter()
            .flat_map(|(left, right)| [left, right])
            .filter_map(|key| Some(self.column_estimate(key)?.table_rows));
        tables.fold(keys.iter().map(of_pair).product(), f64::min).max(1.0)
    }

    /// The selectivity of a filter: the share of rows that pass it.
    pub fn selectivity(&self, condition: &Expr) -> f64 {
        let (mut selectivity, mut ranges) = (1.0, HashMap::<&str, f64>::new());
        let parts = split_conjunction(condition);
        for part in parts.iter().filter(|it| !only_prunes(it, &parts)) {
            match self.range(part) {
                // A lower and an upper bound on one column remove disjoint sets of rows.
                Some((column, passing)) => *ranges.entry(column).or_insert(1.0) -= 1.0 - passing,
                None => selectivity *= self.predicate_selectivity(part),
            }
        }
        selectivity * ranges.into_values().map(|it| it.max(0.001)).product::<f64>()
    }

    fn predicate_selectivity(&self, predicate: &Expr) -> f64 {
        let equal = |value: &Expr| {
            self.column_estimate(value)
                .and_then(|it| it.distinct)
                .map_or(EQUALITY_SELECTIVITY, f64::recip)
        };
        let either = |selectivity: f64, is_negated: bool| {
            if is_negated { 1.0 - selectivity.min(0.5) } else { selectivity.min(1.0) }
        };
        match predicate {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                1.0 - (1.0 - self.selectivity(left)) * (1.0 - self.selectivity(right))
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::Eq | Operator::NotEq),
                ..
            }) => either(equal(left), *op == Operator::NotEq),
            Expr::InList(list) => either(equal(&list.expr) * list.list.len() as f64, list.negated),
            Expr::Like(like) => either(EQUALITY_SELECTIVITY, like.negated),
            Expr::IsNotNull(_) => either(EQUALITY_SELECTIVITY, true),
            _ => DEFAULT_SELECTIVITY,
        }
    }

    /// For an inequality between a column and a constant, returns the column and the fraction of its range that passes.
    fn range<'e>(&self, predicate: &'e Expr) -> Option<(&'e str, f64)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = predicate else { return None };
        let (column, column_estimate) = (&left.try_as_col()?.name, self.column_estimate(left)?);
        let ((least, greatest), as_number) = (
            column_estimate.bounds?,
            ColumnEstimate::as_number(&value_of(right.as_literal()?, &column_estimate.kind)?)?,
        );
        let below = Some((as_number - least) / (greatest - least))
            .filter(|it| !it.is_nan())?
            .clamp(0.0, 1.0);
        match op {
            Operator::Lt | Operator::LtEq => Some((column, below)),
            Operator::Gt | Operator::GtEq => Some((column, 1.0 - below)),
            _ => None,
        }
    }
}

/// In Redshift's dialect, an equality of texts comes with the bounds `'x'` and `'x!'`, which remove no further row.
fn only_prunes(part: &Expr, all: &[&Expr]) -> bool {
    fn bound(expr: &Expr) -> Option<(&Expr, Operator, &str)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
        let text = right.as_literal()?.try_as_str()??;
        Some((left, *op, if *op == Operator::Lt { text.strip_suffix('!')? } else { text }))
    }
    match bound(part) {
        Some((_, Operator::Lt, _)) => true,
        Some((column, Operator::GtEq, text)) => {
            all.iter().any(|it| bound(it) == Some((column, Operator::Lt, text)))
        }
        _ => false,
    }
}

/// Has the files of the plan's tables listed at once. A scan with a limit may do with fewer.
pub(super) fn list_files(plan: &LogicalPlan) -> Result<()> {
    let mut found = Vec::new();
    plan.apply_with_subqueries(|step| {
        if let LogicalPlan::TableScan(scan @ TableScan { fetch: None, .. }) = step {
            found.push((source_as_provider(&scan.source)?, scan.filters.clone()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let scans = found.iter().filter_map(|(it, filters)| Some((it.downcast_ref()?, &filters[..])));
    lakebinder_sql_scan::TableScan::list_together(&Vec::from_iter(scans))
}
