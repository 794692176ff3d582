//! Optimises plans, and runs them on threads of their own that have a low priority.

mod compact;
mod equalities;
mod estimates;
mod join_keys;
mod joins;
mod memory;
mod nested_loops;
mod observer;
mod offsets;
mod opaque;
mod protected;
mod recursion;
mod rules;
mod simplify;
mod subqueries;

use std::num::NonZero;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use futures_util::StreamExt;
use lakebinder_sql_functions::short_circuited;
use lakebinder_sql_syntax::{ErrorCode, Result};
use tokio::runtime::Runtime;

pub(crate) use self::protected::ProtectedView;
pub(crate) use self::subqueries::subquery_of;
use crate::session::Session;

/// The stack that a thread needs to parse, plan or run a statement, since most steps on a plan recurse.
/// Only the part that is used takes memory.
pub const STACK_BYTES: usize = 128 << 20;
const NICENESS: i32 = 10;

pub(crate) struct Executor {
    /// Only ever `None` while it is dropped.
    runtime: Option<Runtime>,
    state: SessionState,
}

pub(crate) struct PreparedPlan {
    logical: LogicalPlan,
    pub physical: Arc<dyn ExecutionPlan>,
}

/// Lets catalog calls go ahead of the current thread. Only Linux has a priority for each thread.
pub fn lower_thread_priority() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::setpriority_process(None, NICENESS);
    }
}

impl Executor {
    pub fn new(memory_bytes: usize, spill_folder: &Path) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("sql")
            .thread_stack_size(STACK_BYTES)
            .on_thread_start(lower_thread_priority)
            .enable_time()
            .build()
            .map_err(|error| {
                ErrorCode::Internal.because(format!("No thread could be started: {error}"))
            })?;
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(spill_folder);
        made.map_err(|error| {
            ErrorCode::Internal.because(format!("The folder for spilling cannot be made: {error}"))
        })?;
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(memory::Pool::new(memory_bytes)))
            .with_temp_file_path(spill_folder)
            .build_arc()?;
        let mut config = SessionConfig::new()
            .with_target_partitions(threads.max(2))
            .with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        options.execution.sort_spill_reservation_bytes =
            (memory_bytes / threads / 16).min(10 << 20);
        // `joins` chooses the join order, and the larger side is streamed as the probe side.
        (options.optimizer.join_reordering, options.optimizer.repartition_joins) = (false, false);
        // Logical and physical plans disagree on whether `IS TRUE` is nullable.
        options.execution.skip_physical_aggregate_schema_check = true;
        options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(environment)
            .with_optimizer_rules(rules::logical())
            .with_physical_optimizer_rules(rules::physical())
            .build();
        Ok(Self { runtime: Some(runtime), state })
    }

    pub fn optimised(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        optimised(plan, &self.state)
    }

    /// Makes the physical plan, which includes listing the files to read.
    pub fn prepare(&self, plan: &LogicalPlan) -> Result<PreparedPlan> {
        let logical = refined(plan, &self.state)?;
        Ok(PreparedPlan { physical: physical(&logical, &self.state)?, logical })
    }

    /// A hash join cannot spill. If memory runs out before the first row, the joins sort their sides instead.
    pub fn run(
        &self,
        session: &Session,
        plan: &PreparedPlan,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut has_emitted = false;
        let outcome = self.stream(session, Arc::clone(&plan.physical), |batch| {
            has_emitted = true;
            take(batch)
        });
        match outcome {
            Err(error)
                if error.code == ErrorCode::Memory && !has_emitted && has_joins(&plan.logical)? =>
            {
                let mut state = self.state.clone();
                let options = &mut state.config_mut().options_mut().optimizer;
                (options.prefer_hash_join, options.repartition_joins) = (false, true);
                self.stream(session, physical(&plan.logical, &state)?, take)
            }
            outcome => outcome,
        }
    }

    fn stream(
        &self,
        session: &Session,
        plan: Arc<dyn ExecutionPlan>,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let runtime = self
            .runtime
            .as_ref()
            .ok_or_else(|| ErrorCode::Internal.because("The engine has stopped"))?;
        let mut batches =
            runtime.block_on(async { execute_stream(plan, self.state.task_ctx()) })?;
        loop {
            let next = runtime.block_on(async {
                tokio::select! {
                    biased;
                    reason = session.context.stopped() => Err(reason),
                    batch = batches.next() => Ok(batch.transpose()?),
                }
            });
            match next? {
                Some(batch) => take(batch)?,
                None => return session.context.check(),
            }
        }
    }
}

fn optimised(plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    Ok(state.optimize(&subqueries::as_joins(plan.clone())?)?)
}

/// Optimises a plan, and puts its joins in order.
fn refined(plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let plan = rules::pruned(joins::reorder_joins(optimised(plan, state)?)?, state)?.data;
    let logical = plan
        .transform_up_with_subqueries(|step| {
            let names = NamePreserver::new(&step);
            match step {
                LogicalPlan::TableScan(_) => Ok(Transformed::no(step)),
                _ => step.map_expressions(|expr| {
                    let name = names.save(&expr);
                    Ok(Transformed::yes(name.restore(short_circuited(expr)?)))
                }),
            }
        })?
        .data;
    Ok(logical)
}

/// Polls the planner by hand, because scans call the catalog, which is not allowed inside an async runtime. The future
/// never waits for I/O.
fn physical(plan: &LogicalPlan, state: &SessionState) -> Result<Arc<dyn ExecutionPlan>> {
    let planner = DefaultPhysicalPlanner::default();
    let mut planning = planner.create_physical_plan(plan, state);
    loop {
        if let Poll::Ready(plan) = planning.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            let plan = compact::after_sorts(join_keys::add_dynamic_filters(plan?)?)?;
            return Ok(recursion::bounded(nested_loops::in_memory(plan)?)?);
        }
    }
}

/// Optimises and plans a subplan separately. The enclosing query sees it as a table.
fn plan_separately(
    plan: &LogicalPlan,
    state: &dyn datafusion::catalog::Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let state = state.as_any().downcast_ref::<SessionState>();
    let state = state.ok_or_else(|| ErrorCode::Internal.because("A plan has no session"))?;
    physical(&refined(plan, state)?, state)
}

fn has_joins(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|step| {
        found |= matches!(step, LogicalPlan::Join(_)) || ProtectedView::is_scanned_by(step);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

impl Drop for Executor {
    fn drop(&mut self) {
        // A plain drop would block, which async code that holds the engine may not.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
