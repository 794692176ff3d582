//! Computes an entry of WITH once for all its uses, if it aggregates. Any other is planned anew for each, where it
//! gains more from the filters of the query around it.

mod exec;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::{conjunction, disjunction, split_conjunction};
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, LogicalPlanBuilder, TableScan, UserDefinedLogicalNodeCore,
};
use lakebinder_sql_scan::pushable_column;

pub(super) use self::exec::MaterializedExec;
pub(super) use self::table::SharedQuery;
use super::subqueries::reads_work_table;
use super::{is_local, optimised};
use crate::protocol::Tuning;

/// Marks one use of an entry of WITH. No optimiser sees it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(crate) struct NamedUse {
    entry: usize,
    plan: LogicalPlan,
}

impl NamedUse {
    pub fn of(entry: usize, plan: LogicalPlan) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(Self { entry, plan }) })
    }

    fn at(step: &LogicalPlan) -> Option<&Self> {
        if let LogicalPlan::Extension(it) = step { it.node.as_any().downcast_ref() } else { None }
    }
}

impl UserDefinedLogicalNodeCore for NamedUse {
    fn name(&self) -> &str {
        "NamedUse"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.plan]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.plan.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NamedUse")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { entry: self.entry, plan: inputs.swap_remove(0) })
    }
}

/// Gives each use a plan of its own.
pub(super) fn inlined(plan: LogicalPlan) -> Result<LogicalPlan> {
    Sharing::default().rewritten(plan)
}

pub(super) fn optimised_with_shared_queries(
    plan: &LogicalPlan,
    state: &SessionState,
) -> Result<LogicalPlan> {
    let mut sharing = Sharing::default();
    if is_local(state.config_options())
        && state.config().get_extension::<Tuning>().is_some_and(|it| it.shares_queries)
    {
        sharing.count_uses(plan)?;
    }
    let mut plans = vec![optimised(&sharing.rewritten(plan.clone())?, state)?];
    // A query was added after those that it reads.
    for (_, query) in sharing.shared.iter().rev() {
        let (plan, columns) = narrow(query, &plans)?;
        let plan = optimised(&plan, state)?;
        plans.push(query.narrowed.get_or_init(|| (plan, columns)).0.clone());
    }
    Ok(plans.swap_remove(0))
}

#[derive(Default)]
struct Sharing {
    /// Of the entries that are worth sharing.
    uses: HashMap<usize, usize>,
    shared: Vec<(usize, Arc<SharedQuery>)>,
}

impl Sharing {
    fn count_uses(&mut self, plan: &LogicalPlan) -> Result<()> {
        plan.apply_with_subqueries(|step| {
            let Some(NamedUse { entry, plan }) = NamedUse::at(step) else {
                return Ok(TreeNodeRecursion::Continue);
            };
            if let Some(uses) = self.uses.get_mut(entry) {
                *uses += 1;
                return Ok(TreeNodeRecursion::Jump);
            }
            if aggregates(plan) && !is_volatile(plan)? && !reads_work_table(plan)? {
                self.uses.insert(*entry, 1);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(())
    }

    fn rewritten(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let replace = |step: LogicalPlan| {
            let Some(NamedUse { entry, plan }) = NamedUse::at(&step) else {
                return Ok(Transformed::no(step));
            };
            let new = if self.uses.get(entry).is_some_and(|it| *it > 1) {
                let known =
                    self.shared.iter().find(|it| it.0 == *entry).map(|it| Arc::clone(&it.1));
                let query = known.map_or_else(|| self.share(*entry, plan), Ok)?;
                query.reader(&format!("_shared_{entry}"), plan)?
            } else {
                self.rewritten(plan.clone())?
            };
            Ok(Transformed::new(new, true, TreeNodeRecursion::Jump))
        };
        Ok(plan.transform_down_with_subqueries(replace)?.data)
    }

    fn share(&mut self, entry: usize, plan: &LogicalPlan) -> Result<Arc<SharedQuery>> {
        let query = SharedQuery::new(self.rewritten(plan.clone())?);
        self.shared.push((entry, Arc::clone(&query)));
        Ok(query)
    }
}

/// Whether the plan has to read much before it gives a row.
fn aggregates(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => true,
        LogicalPlan::Union(_) => plan.inputs().into_iter().all(aggregates),
        _ => plan.inputs().into_iter().any(aggregates),
    }
}

fn is_volatile(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|step| {
        let behind =
            super::ProtectedView::plan_behind(step).map(|it| is_volatile(&it)).transpose()?;
        found |= behind == Some(true) || step.expressions().iter().any(Expr::is_volatile);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

/// The query with just the columns that its readers in `plans` use, and without rows that all of them filter out.
fn narrow(query: &Arc<SharedQuery>, plans: &[LogicalPlan]) -> Result<(LogicalPlan, Vec<usize>)> {
    let own = Vec::from_iter(query.plan.schema().columns().into_iter().map(Expr::Column));
    let (mut columns, mut readers) = (BTreeSet::new(), Vec::new());
    let mut pending = plans.to_vec();
    while let Some(plan) = pending.pop() {
        plan.apply_with_subqueries(|step| {
            let LogicalPlan::TableScan(scan) = step else { return Ok(TreeNodeRecursion::Continue) };
            match SharedQuery::scanned_by(scan) {
                Some(read) if Arc::ptr_eq(&read, query) => {
                    columns.extend(
                        scan.projection.clone().unwrap_or_else(|| (0..own.len()).collect()),
                    );
                    readers.push(conditions_of(scan, &own)?);
                }
                // Decorrelation can put readers into a shared query of its own.
                Some(other) if other.narrowed().is_none() => pending.push(other.plan.clone()),
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    let of_column = |at: usize| {
        let each = readers.iter().map(|it| conjunction(it.get(&at)?.iter().cloned()));
        disjunction(each.collect::<Option<Vec<_>>>()?)
    };
    let mut plan = LogicalPlanBuilder::from(query.plan.clone());
    if let Some(condition) = conjunction((0..own.len()).filter_map(of_column)) {
        plan = plan.filter(condition)?;
    }
    let plan = plan.project(columns.iter().map(|at| own[*at].clone()))?.build()?;
    Ok((plan, columns.into_iter().collect()))
}

/// A reader's filters that compare one column with constants, by the column's position, and in terms of `own`.
fn conditions_of(scan: &TableScan, own: &[Expr]) -> Result<BTreeMap<usize, Vec<Expr>>> {
    let mut conditions = BTreeMap::<_, Vec<_>>::new();
    for part in scan.filters.iter().flat_map(split_conjunction) {
        if let Some(name) = pushable_column(part, false) {
            let at = scan.source.schema().index_of(name)?;
            let renamed = |it: Expr| {
                Ok(Transformed::yes(if it.try_as_col().is_some() { own[at].clone() } else { it }))
            };
            conditions.entry(at).or_default().push(part.clone().transform_up(renamed)?.data);
        }
    }
    Ok(conditions)
}
