//! Optimises plans, and runs them.

mod equalities;
mod estimates;
mod finish;
mod gather_keys;
mod join_keys;
mod joins;
mod materialized;
mod memory;
mod nested_loops;
mod observer;
mod offsets;
mod opaque;
mod operators;
mod protected;
mod recursion;
mod rules;
mod sharing;
mod simplify;
mod split;
pub(crate) mod step;
mod subqueries;
mod window_text;
mod windows;
mod write;

use std::collections::HashSet;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use futures_util::StreamExt;
use lakebinder_sql_functions::{short_circuited, with_choices};
use lakebinder_sql_scan::{ScanContext, ScanExec};
use lakebinder_sql_syntax::{ErrorCode, Result};
use tokio::runtime::Runtime;

pub(crate) use self::finish::finished;
pub(crate) use self::gather_keys::{GatherKeysExec, Relay};
pub(crate) use self::join_keys::add_dynamic_filters;
use self::materialized::MaterializedExec;
pub(crate) use self::materialized::NamedUse;
pub(crate) use self::memory::MemoryLimit;
pub(crate) use self::observer::{BatchObserver, ObserverExec};
pub(crate) use self::opaque::OpaqueExec;
pub(crate) use self::protected::{ProtectedExec, ProtectedView};
pub(crate) use self::subqueries::subquery_of;
pub(crate) use self::write::WriteExec;
use crate::process::STACK_BYTES;
use crate::protocol::{Prepared, Tuning};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

/// A task that does not end within this time after its statement takes the process with it.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// What the statements of one worker have in common.
pub(crate) struct Environment {
    state: SessionState,
    cores: usize,
}

impl Environment {
    pub fn new(limit: Arc<MemoryLimit>, spill_folder: &Path) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(memory::Pool::new(limit)))
            .with_temp_file_path(spill_folder)
            .build_arc()?;
        let state = SessionStateBuilder::new()
            .with_config(SessionConfig::new().with_create_default_catalog_and_schema(false))
            .with_runtime_env(runtime)
            .with_optimizer_rules(rules::logical())
            .with_physical_optimizer_rules(rules::physical())
            .build();
        Ok(Self { state, cores: cores() })
    }
}

/// The threads and the settings of one statement.
pub(crate) struct Executor {
    pub runtime: Runtime,
    pub scans: Arc<ScanContext>,
    pub state: SessionState,
}

pub(crate) struct PreparedPlan {
    pub logical: LogicalPlan,
    /// It is not yet [`finished`].
    pub physical: Plan,
    pub state: SessionState,
}

/// `cores` is how many each machine has.
pub(crate) fn configure(
    config: &mut SessionConfig,
    scans: &Arc<ScanContext>,
    tuning: Tuning,
    cores: usize,
) {
    config.set_extension(Arc::clone(scans));
    config.set_extension(Arc::new(tuning));
    // Most steps hold a few batches without asking the memory pool.
    let (options, max_rows) = (config.options_mut(), (scans.memory_bytes >> 16).max(1));
    (options.execution.target_partitions, options.execution.batch_size) =
        (cores.max(2), tuning.batch_rows.min(max_rows));
    options.execution.sort_spill_reservation_bytes = memory::merge_reserve(scans.memory_bytes);
    // Logical and physical plans disagree on whether `IS TRUE` is nullable.
    options.execution.skip_physical_aggregate_schema_check = true;
    let optimizer = &mut options.optimizer;
    // `joins` chooses the join order, and the larger side is streamed as the probe side.
    optimizer.join_reordering = false;
    (optimizer.prefer_hash_join, optimizer.repartition_joins) =
        (!tuning.sorts_joins, tuning.sorts_joins);
    optimizer.enable_dynamic_filter_pushdown = false;
    optimizer.enable_join_dynamic_filter_pushdown = false;
    optimizer.enable_topk_dynamic_filter_pushdown = false;
    optimizer.enable_aggregate_dynamic_filter_pushdown = false;
}

impl Executor {
    pub fn new(environment: &Environment, scans: Arc<ScanContext>) -> Result<Self> {
        Self::with_threads(environment, scans, environment.cores)
    }

    /// A step can keep its thread for a long time, so there are some to spare for serving the peers.
    pub fn for_tasks(environment: &Environment, scans: Arc<ScanContext>) -> Result<Self> {
        Self::with_threads(environment, scans, 2 * environment.cores.max(2))
    }

    fn with_threads(
        environment: &Environment,
        scans: Arc<ScanContext>,
        threads: usize,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("sql")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
            .map_err(|error| {
                ErrorCode::Internal.because(format!("No thread could be started: {error}"))
            })?;
        let mut state = environment.state.clone();
        configure(state.config_mut(), &scans, Tuning::default(), environment.cores);
        Ok(Self { runtime, scans, state })
    }

    pub fn optimised(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        optimised(&materialized::inlined(plan.clone())?, &self.state)
    }

    /// Optimises a plan and lists the files to read. A plan for remote workers is given the `cores` of each.
    pub fn prepare(
        &self,
        plan: &LogicalPlan,
        tuning: Tuning,
        cores: Option<usize>,
    ) -> Result<PreparedPlan> {
        let mut state = self.state.clone();
        let config = state.config_mut();
        configure(
            config,
            &self.scans,
            tuning,
            cores.unwrap_or(self.runtime.metrics().num_workers()),
        );
        config.options_mut().optimizer.enable_physical_uncorrelated_scalar_subquery =
            cores.is_none();
        let logical = refined(plan, &state)?;
        Ok(PreparedPlan { physical: physical(&logical, &state)?, logical, state })
    }

    /// For a plan that runs in this process alone.
    pub fn finished(&self, plan: Plan) -> Result<Plan> {
        Ok(finished(add_dynamic_filters(plan, &self.scans)?, &self.scans)?)
    }

    pub fn stream(
        &self,
        plan: Plan,
        state: &SessionState,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        self.runtime.block_on(async {
            let mut batches = execute_stream(plan, state.task_ctx())?;
            while let Some(batch) = batches.next().await {
                take(batch?)?;
            }
            Ok(())
        })
    }

    /// Fails if a task goes on, such as the other side of a query that has reached its limit of rows.
    pub fn shut_down(self) -> Result<()> {
        let started = Instant::now();
        self.runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        if started.elapsed() < SHUTDOWN_TIMEOUT {
            Ok(())
        } else {
            ErrorCode::Cancelled.err("A task does not end")
        }
    }
}

impl PreparedPlan {
    pub fn summary(&self, is_volatile: bool) -> Result<Prepared> {
        let (mut bytes, mut shared, mut pending) =
            (0, HashSet::new(), vec![Arc::clone(&self.physical)]);
        while let Some(plan) = pending.pop() {
            ProtectedExec::open_all(plan)?.apply(|step| {
                bytes += step.downcast_ref::<ScanExec>().map_or(0, |it| it.spec().bytes());
                let inside = step.downcast_ref::<MaterializedExec>().map(MaterializedExec::query);
                pending.extend(inside.filter(|it| shared.insert(Arc::as_ptr(it).addr())).cloned());
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        let shares_queries = !shared.is_empty();
        Ok(Prepared {
            has_joins: shares_queries || has_joins(&self.logical)?,
            shares_queries,
            is_volatile,
            bytes,
        })
    }
}

fn optimised(plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let keeps_scalars = is_local(state.config_options());
    Ok(state.optimize(&subqueries::as_joins(plan.clone(), keeps_scalars)?)?)
}

/// Whether the plan will run in this process alone, which is also when it can keep its scalar subqueries.
fn is_local(options: &ConfigOptions) -> bool {
    options.optimizer.enable_physical_uncorrelated_scalar_subquery
}

fn scans_of(config: &SessionConfig) -> Result<Arc<ScanContext>> {
    config.get_extension().ok_or_else(|| ErrorCode::Internal.because("A plan has no scan context"))
}

/// Optimises a plan, and puts its joins in order.
fn refined(plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    ordered(materialized::optimised_with_shared_queries(plan, state)?, state)
}

/// Takes an optimised plan.
fn ordered(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    estimates::list_files(&plan)?;
    let plan = rules::pruned(joins::reorder_joins(plan)?, state)?.data;
    let logical = plan
        .transform_up_with_subqueries(|step| {
            let names = NamePreserver::new(&step);
            let grouped = match &step {
                LogicalPlan::Aggregate(it) => Some(Arc::clone(it.input.schema())),
                _ => None,
            };
            match step {
                LogicalPlan::TableScan(_) => Ok(Transformed::no(step)),
                _ => step.map_expressions(|expr| {
                    let name = names.save(&expr);
                    let expr = match &grouped {
                        Some(input) if !matches!(expr, Expr::GroupingSet(_)) => {
                            with_choices(expr, input)?
                        }
                        _ => expr,
                    };
                    Ok(Transformed::yes(name.restore(short_circuited(expr)?)))
                }),
            }
        })?
        .data;
    Ok(logical)
}

/// Polls the planner by hand, because scans block on the server and on files, which is not allowed inside an async
/// runtime. The future never waits for anything else.
fn physical(plan: &LogicalPlan, state: &SessionState) -> Result<Plan> {
    let plan = sharing::with_shared_values(
        window_text::with_plain_window_text(plan.clone())?,
        state.config_options().optimizer.prefer_hash_join,
    )?;
    let planner = DefaultPhysicalPlanner::default();
    let mut planning = planner.create_physical_plan(&plan, state);
    loop {
        if let Poll::Ready(plan) = planning.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return Ok(plan?);
        }
    }
}

/// Optimises and plans a subplan separately. The enclosing query sees it as a table.
fn plan_separately(plan: &LogicalPlan, state: &dyn datafusion::catalog::Session) -> Result<Plan> {
    let state = state_of(state)?;
    physical(&refined(plan, state)?, state)
}

fn state_of(session: &dyn datafusion::catalog::Session) -> Result<&SessionState> {
    let state = session.as_any().downcast_ref::<SessionState>();
    state.ok_or_else(|| ErrorCode::Internal.because("A plan has no session"))
}

fn has_joins(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|step| {
        found |= matches!(step, LogicalPlan::Join(_)) || ProtectedView::plan_behind(step).is_some();
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}
