//! A protected view is an optimisation barrier: the enclosing query sees an opaque table.
//!
//! The view's plan is optimised separately. So no filter, join key or expression of the reader sees a row that the view
//! removes, and neither `EXPLAIN` nor an error reveals what is behind the view.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::source_as_provider;
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, TableType};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, reset_plan_states};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, SendableRecordBatchStream,
};
use futures_util::StreamExt;
use lakebinder_sql_functions::arrays::batch_of;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};

use super::plan_separately;

pub(crate) struct ProtectedView {
    name: String,
    /// Its columns are the view's, in their order.
    plan: LogicalPlan,
    schema: SchemaRef,
}

impl ProtectedView {
    pub fn new(name: String, plan: LogicalPlan, schema: SchemaRef) -> Self {
        Self { name, plan, schema }
    }

    /// Redacts an error, since its message can quote a value, a file or a partition of a base table.
    pub fn hidden(view: &str, error: SqlError) -> SqlError {
        let why = match error.code {
            ErrorCode::Cancelled
            | ErrorCode::Time
            | ErrorCode::Memory
            | ErrorCode::TooComplex
            | ErrorCode::Catalog => {
                return SqlError { position: None, ..error };
            }
            ErrorCode::Denied => {
                return ErrorCode::Denied.because(format!(
                    "The definer of the view {view} may not read the files of a base table. It needs lakeformation:GetDataAccess \
                     and glue:GetPartitions, and their location must be registered"
                ));
            }
            ErrorCode::Limit => {
                return ErrorCode::Limit
                    .because(format!("A limit was exceeded in the view {view}"));
            }
            _ => "Its definer can run its text to see why",
        };
        ErrorCode::InvalidView
            .because(format!("The view {view} failed on the data of its base tables. {why}"))
    }

    pub(super) fn is_scanned_by(step: &LogicalPlan) -> bool {
        let LogicalPlan::TableScan(scan) = step else { return false };
        source_as_provider(&scan.source).is_ok_and(|it| it.downcast_ref::<Self>().is_some())
    }

    fn inside(&self, state: &dyn Session, columns: &[usize]) -> Result<Arc<dyn ExecutionPlan>> {
        let all = self.plan.schema().columns();
        let wanted = columns.iter().map(|at| Expr::Column(all[*at].clone())).collect();
        let plan = Projection::try_new(wanted, self.plan.clone().into())?;
        plan_separately(&LogicalPlan::Projection(plan), state)
    }
}

impl fmt::Debug for ProtectedView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[async_trait]
impl TableProvider for ProtectedView {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let inside =
            self.inside(state, &columns).map_err(|error| Self::hidden(&self.name, error))?;
        let properties = PlanProperties::new(
            EquivalenceProperties::new(self.schema.project(&columns)?.into()),
            Partitioning::UnknownPartitioning(inside.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(ProtectedExec {
            view: self.name.clone(),
            inside,
            properties: properties.into(),
        }))
    }
}

#[derive(Clone)]
struct ProtectedExec {
    view: String,
    inside: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl fmt::Debug for ProtectedExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ProtectedView: {}", self.view)
    }
}

impl DisplayAs for ProtectedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for ProtectedExec {
    fn name(&self) -> &str {
        "ProtectedView"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    /// A recursive query also calls this to restart the view.
    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        Ok(Arc::new(Self {
            inside: reset_plan_states(Arc::clone(&self.inside))?,
            ..Self::clone(&self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream, DataFusionError> {
        let (view, schema) = (self.view.clone(), self.schema());
        let hide = move |error: DataFusionError| {
            DataFusionError::from(ProtectedView::hidden(&view, error.into()))
        };
        let batches = self.inside.execute(partition, context).map_err(&hide)?.map(move |batch| {
            let (_, columns, rows) = batch.map_err(&hide)?.into_parts();
            Ok(batch_of(Arc::clone(&schema), columns, rows)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
