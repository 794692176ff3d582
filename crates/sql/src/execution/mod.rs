//! Optimises plans, and runs them on threads of their own that give way to all others.

use std::num::NonZero;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use futures_util::StreamExt;
use tokio::runtime::Runtime;

use crate::error::{Fault, Result};
use crate::functions::deferred::short_circuited;
use crate::session::Session;

/// Plans nest deeply, and most steps on them recurse. Only what is used of it takes memory.
pub(crate) const STACK_BYTES: usize = 128 << 20;
const NICENESS: i32 = 10;

pub(crate) struct Runner {
    /// Only ever `None` while it is dropped.
    runtime: Option<Runtime>,
    state: SessionState,
}

/// On Linux, a priority belongs to one thread.
pub(crate) fn give_way() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::setpriority_process(None, NICENESS);
    }
}

impl Runner {
    pub fn new(memory_bytes: usize, spill_folder: &Path) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("sql")
            .thread_stack_size(STACK_BYTES)
            .on_thread_start(give_way)
            .enable_time()
            .build()
            .map_err(|error| {
                Fault::Internal.because(format!("No thread could be started: {error}"))
            })?;
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(spill_folder);
        made.map_err(|error| {
            Fault::Internal.because(format!("The folder for spilling cannot be made: {error}"))
        })?;
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(memory_bytes)))
            .with_temp_file_path(spill_folder)
            .build_arc()?;
        let mut config = SessionConfig::new()
            .with_target_partitions(threads)
            .with_create_default_catalog_and_schema(false);
        config.options_mut().execution.sort_spill_reservation_bytes =
            (memory_bytes / threads / 16).min(10 << 20);
        let state =
            SessionStateBuilder::new().with_config(config).with_runtime_env(environment).build();
        Ok(Self { runtime: Some(runtime), state })
    }

    pub fn optimised(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        Ok(self.state.optimize(plan)?)
    }

    /// Also lists the files to read.
    pub fn prepare(&self, plan: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = self.optimised(plan)?.transform_up_with_subqueries(|step| {
            let names = NamePreserver::new(&step);
            step.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(Transformed::yes(name.restore(short_circuited(expr)?)))
            })
        })?;
        // Scans call the catalog, which may not be done inside a runtime. Nothing here really waits.
        let planner = DefaultPhysicalPlanner::default();
        let mut planning = planner.create_physical_plan(&plan.data, &self.state);
        loop {
            if let Poll::Ready(plan) =
                planning.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return Ok(plan?);
            }
        }
    }

    pub fn run(
        &self,
        session: &Session,
        plan: Arc<dyn ExecutionPlan>,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let runtime = self
            .runtime
            .as_ref()
            .ok_or_else(|| Fault::Internal.because("The engine has stopped"))?;
        let mut batches =
            runtime.block_on(async { execute_stream(plan, self.state.task_ctx()) })?;
        loop {
            let next = runtime.block_on(async {
                tokio::select! {
                    biased;
                    reason = session.control.stopped() => Err(reason),
                    batch = batches.next() => Ok(batch.transpose()?),
                }
            });
            match next? {
                Some(batch) => take(batch)?,
                None => return session.control.check(),
            }
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // A plain drop would block, which async code that holds the engine may not.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
