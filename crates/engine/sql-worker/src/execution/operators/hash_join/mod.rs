//! A hash join. It holds its left input in memory, and each partition of the right one probes that.

mod build;
mod probe;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    SendableRecordBatchStream,
};
use futures_util::{TryStreamExt, stream};

use self::build::BuildSide;
use self::probe::Probe;
use super::keys::GroupKeys;
use super::tasks::{SharedTask, output};
use crate::execution::Plan;

#[derive(Debug)]
struct Join {
    kind: JoinType,
    left_keys: Vec<Arc<dyn PhysicalExpr>>,
    right_keys: Vec<Arc<dyn PhysicalExpr>>,
    matches_nulls: bool,
    filter: Option<JoinFilter>,
    columns: Vec<ColumnIndex>,
    schema: SchemaRef,
}

impl Join {
    /// Whether it gives rows of the left side once all probing is done.
    fn tracks_left(&self) -> bool {
        matches!(
            self.kind,
            JoinType::Left | JoinType::Full | JoinType::LeftSemi | JoinType::LeftAnti
        )
    }
}

#[derive(Clone, Debug)]
pub struct JoinExec {
    left: Plan,
    right: Plan,
    join: Arc<Join>,
    properties: Arc<PlanProperties>,
    build: Arc<SharedTask<BuildSide>>,
    /// The partitions that have probed all their rows.
    finished: Arc<AtomicUsize>,
    metrics: ExecutionPlanMetricsSet,
}

impl JoinExec {
    /// `None` unless the step is a join that this can compute.
    pub fn like(step: &Plan) -> Option<Plan> {
        let model = step.downcast_ref::<HashJoinExec>()?;
        let (left, right, kind) = (model.left(), model.right(), *model.join_type());
        let is_key = |(own, other): &(Arc<dyn PhysicalExpr>, Arc<dyn PhysicalExpr>)| {
            let kinds =
                own.data_type(&left.schema()).ok().zip(other.data_type(&right.schema()).ok());
            kinds.is_some_and(|(own, other)| own == other && GroupKeys::takes(&own))
        };
        if *model.partition_mode() != PartitionMode::CollectLeft
            || model.null_aware
            || matches!(kind, JoinType::LeftMark | JoinType::RightMark)
            || !model.on().iter().all(is_key)
        {
            return None;
        }
        let (_, mut columns) = build_join_schema(&left.schema(), &right.schema(), &kind);
        if let Some(projection) = &model.projection {
            columns = projection.iter().map(|at| columns[*at].clone()).collect();
        }
        let (left_keys, right_keys) = model.on().iter().cloned().unzip();
        let join = Join {
            kind,
            left_keys,
            right_keys,
            matches_nulls: model.null_equality() == NullEquality::NullEqualsNull,
            filter: model.filter().cloned(),
            columns,
            schema: step.schema(),
        };
        let own =
            Self::over([left, right].map(Arc::clone), join.into(), Arc::clone(step.properties()));
        Some(
            step.fetch()
                .into_iter()
                .fold(own, |own, rows| Arc::new(LocalLimitExec::new(own, rows))),
        )
    }

    fn over([left, right]: [Plan; 2], join: Arc<Join>, properties: Arc<PlanProperties>) -> Plan {
        let (build, finished, metrics) = Default::default();
        Arc::new(Self { left, right, join, properties, build, finished, metrics })
    }

    fn build(
        &self,
        context: &Arc<TaskContext>,
    ) -> impl Future<Output = Result<Arc<BuildSide>>> + use<> {
        let (join, left) = (Arc::clone(&self.join), Arc::clone(&self.left));
        let task = self.build.start(|| BuildSide::collect(join, left, Arc::clone(context)));
        async { Ok(task.await?) }
    }

    /// The joins that a row passes through all need their build sides at once. One small table keeps only one core busy.
    fn start_builds(&self, context: &Arc<TaskContext>) {
        let mut below = &self.right;
        loop {
            below = match below.downcast_ref::<Self>() {
                Some(join) => {
                    drop(join.build(context));
                    &join.right
                }
                None if matches!(below.name(), "ProjectionExec" | "FilterExec" | "Opaque") => {
                    below.children()[0]
                }
                None => return,
            };
        }
    }

    /// Says that a partition has probed all its rows. True for the last.
    fn finish_partition(&self) -> bool {
        let partitions = self.right.output_partitioning().partition_count();
        let is_last = self.finished.fetch_add(1, Ordering::AcqRel) + 1 == partitions;
        if is_last {
            self.build.forget();
        }
        is_last
    }
}

impl DisplayAs for JoinExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Join { kind, left_keys, right_keys, filter, .. } = &*self.join;
        let keys =
            left_keys.iter().zip(right_keys).map(|(left, right)| format!("{left} = {right}"));
        let conditions = keys.chain(filter.as_ref().map(ToString::to_string));
        write!(f, "{}: {kind} on {}", self.name(), Vec::from_iter(conditions).join(" AND "))
    }
}

impl ExecutionPlan for JoinExec {
    fn name(&self) -> &str {
        "HashJoin"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.left, &self.right]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        let inputs = [0, 1].map(|side| Arc::clone(&inputs[side]));
        Ok(Self::over(inputs, Arc::clone(&self.join), Arc::clone(&self.properties)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (step, input) = (self.clone(), self.right.execute(partition, Arc::clone(&context))?);
        let all = async move {
            let build = step.build(&context);
            step.start_builds(&context);
            let probe =
                Probe::new(step, build.await?, input, context.session_config().batch_size());
            Result::<_>::Ok(stream::try_unfold(probe, async |mut probe| {
                Ok(probe.next().await?.map(|batch| (batch, probe)))
            }))
        };
        Ok(output(self.schema(), (&self.metrics, partition), stream::once(all).try_flatten()))
    }
}
