//! The rules that optimise a plan. Those of DataFusion are named one by one, since several of its
//! others change answers. `tests/scripts/optimiser.sql` has a query for each bug that is guarded against.

use std::sync::Arc;

use datafusion::common::FunctionalDependencies;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, merge_schema, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection};
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::eliminate_filter::EliminateFilter;
use datafusion::optimizer::eliminate_join::EliminateJoin;
use datafusion::optimizer::eliminate_limit::EliminateLimit;
use datafusion::optimizer::eliminate_outer_join::EliminateOuterJoin;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::optimize_unions::OptimizeUnions;
use datafusion::optimizer::propagate_empty_relation::PropagateEmptyRelation;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::push_down_limit::PushDownLimit;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

use super::equalities::with_keys;
use super::offsets::OffsetsFirst;
use super::opaque::HideProperties;
use super::operators::LocalOperators;
use super::simplify::Simplifier;

/// How many nodes a predicate may gain from naming a computed column several times.
const MAX_COPIED_NODES: usize = 100;

type Rewritten = Result<Transformed<LogicalPlan>>;

#[derive(Debug)]
struct Rule(&'static str, Option<ApplyOrder>, fn(LogicalPlan, &dyn OptimizerConfig) -> Rewritten);

impl OptimizerRule for Rule {
    fn name(&self) -> &str {
        self.0
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.1
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        self.2(plan, config)
    }
}

/// The logical optimiser rules. Join reordering runs after them.
pub(super) fn logical() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    vec![
        Arc::new(OptimizeUnions::new()),
        Arc::new(Rule("simplify", Some(ApplyOrder::BottomUp), |step, _| simplified(step))),
        Arc::new(EliminateJoin::new()),
        Arc::new(Rule("equalities", Some(ApplyOrder::BottomUp), |step, _| with_keys(step))),
        Arc::new(EliminateFilter::new()),
        Arc::new(EliminateLimit::new()),
        Arc::new(PropagateEmptyRelation::new()),
        Arc::new(EliminateOuterJoin::new()),
        Arc::new(PushDownLimit::new()),
        Arc::new(Rule("push_down_filter", Some(ApplyOrder::TopDown), pushed_down)),
        Arc::new(SingleDistinctToGroupBy::new()),
        Arc::new(CommonSubexprEliminate::new()),
        Arc::new(Rule("prune_columns", None, pruned)),
    ]
}

pub(super) fn physical() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    const TRUSTED: [&str; 11] = [
        "OutputRequirements",
        "join_selection",
        "LimitedDistinctAggregation",
        "EnforceDistribution",
        "CombinePartialFinalAggregate",
        "EnforceSorting",
        "OptimizeAggregateOrder",
        "ProjectionPushdown",
        "LimitPushdown",
        "EnsureCooperative",
        "SanityCheckPlan",
    ];
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| TRUSTED.contains(&rule.name()));
    rules.insert(0, Arc::new(OffsetsFirst));
    rules.insert(1, Arc::new(HideProperties));
    let distribution = rules.iter().position(|it| it.name() == "EnforceDistribution");
    rules.insert(distribution.unwrap_or(0), Arc::new(LocalOperators));
    rules
}

/// Skips scans, which have promised to apply their filters unchanged. Also skips aggregates over grouping sets: if two
/// became identical, DataFusion would merge them and lose what GROUPING needs.
fn simplified(step: LogicalPlan) -> Rewritten {
    let has_sets = matches!(&step, LogicalPlan::Aggregate(it) if matches!(it.group_expr[..], [Expr::GroupingSet(_)]));
    if has_sets || step.inputs().is_empty() {
        return Ok(Transformed::no(step));
    }
    let simplifier = Simplifier::new(merge_schema(&step.inputs()).into());
    let names = NamePreserver::new(&step);
    step.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(Transformed::yes(name.restore(simplifier.run(expr)?)))
    })
}

/// Guards DataFusion's filter pushdown. That keeps only the strictest comparison on a column, and misjudges those with
/// NULL or with the constant on the left. It also pushes a constant predicate below a global aggregate, which returns a
/// row for empty input, and a volatile predicate to where it runs on different rows.
fn pushed_down(step: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    let LogicalPlan::Filter(Filter { mut predicate, mut input, .. }) = step else {
        return PushDownFilter::new().rewrite(step, config);
    };
    while let LogicalPlan::Filter(below) = &*input {
        (predicate, input) = (below.predicate.clone().and(predicate), Arc::clone(&below.input));
    }
    let predicate = Simplifier::new(Arc::clone(input.schema())).run(predicate)?;
    let has_total = matches!(&*input, LogicalPlan::Aggregate(step)
        if matches!(step.group_expr[..], [] | [Expr::GroupingSet(_)]));
    let (kept, moved): (Vec<_>, Vec<_>) = split_conjunction_owned(predicate)
        .into_iter()
        .partition(|it| has_total || it.is_volatile() || grows_too_much(it, &input));
    let mut plan = Arc::unwrap_or_clone(input);
    if let Some(moved) = conjunction(moved) {
        let filter = LogicalPlan::Filter(Filter::try_new(moved, plan.into())?);
        plan = PushDownFilter::new().rewrite(filter, config)?.data;
    }
    if let Some(kept) = conjunction(kept) {
        plan = LogicalPlan::Filter(Filter::try_new(kept, plan.into())?);
    }
    Ok(Transformed::yes(plan))
}

/// Below a projection a predicate has a copy of an expression wherever it names its column, so it can grow
/// exponentially through a chain of them.
fn grows_too_much(predicate: &Expr, input: &LogicalPlan) -> bool {
    let LogicalPlan::Projection(projection) = input else { return false };
    let size = |expr: &Expr| {
        let mut nodes = 0;
        // The visitor cannot fail.
        let _ = expr.apply(|part| {
            nodes += usize::from(!matches!(part, Expr::Alias(_)));
            Ok(TreeNodeRecursion::Continue)
        });
        nodes
    };
    let copies = predicate.column_refs_counts().into_iter().filter_map(|(column, uses)| {
        Some(
            (uses - 1)
                * (size(&projection.expr[projection.schema.maybe_index_of_column(column)?]) - 1),
        )
    });
    copies.sum::<usize>() > MAX_COPIED_NODES
}

/// Prunes columns after clearing functional dependencies. DataFusion drops a GROUP BY key that it believes depends on
/// the others, and wrongly keeps that belief across outer joins and UNNEST.
pub(super) fn pruned(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    let plan = plan.transform_up_with_subqueries(|step| match step {
        LogicalPlan::Aggregate(mut step)
            if !step.input.schema().functional_dependencies().is_empty() =>
        {
            let schema = step.input.schema().as_ref().clone();
            let schema = schema.with_functional_dependencies(FunctionalDependencies::empty())?;
            let same = Projection::new_from_schema(step.input, schema.into());
            step.input = LogicalPlan::Projection(same).into();
            Ok(Transformed::yes(LogicalPlan::Aggregate(step)))
        }
        other => Ok(Transformed::no(other)),
    })?;
    OptimizeProjections::new().rewrite(plan.data, config)
}
