//! A query that is computed once, as the table that each of its readers scans.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Projection, TableProviderFilterPushDown, TableScan,
    TableType,
};
use lakebinder_sql_syntax::ErrorCode;

use super::exec::{MaterializedExec, Rows};
use crate::execution::{Plan, ordered, physical, refined, state_of};

#[derive(Debug)]
pub struct SharedQuery {
    /// As it was written.
    pub(super) plan: LogicalPlan,
    /// The optimised plan for just what the readers need, and the positions of its columns among those of `plan`.
    pub(super) narrowed: OnceLock<(LogicalPlan, Vec<usize>)>,
    physical: OnceLock<Plan>,
    rows: Arc<Rows>,
}

#[derive(Debug)]
pub struct SharedTable {
    pub query: Arc<SharedQuery>,
    /// The query's columns, under this reader's names.
    schema: SchemaRef,
}

impl SharedQuery {
    pub fn new(plan: LogicalPlan) -> Arc<Self> {
        Arc::new(Self {
            plan,
            narrowed: OnceLock::new(),
            physical: OnceLock::new(),
            rows: Arc::default(),
        })
    }

    /// A plan that gives the query's rows, and has the columns of `like`.
    pub fn reader(self: &Arc<Self>, name: &str, like: &LogicalPlan) -> Result<LogicalPlan> {
        let table =
            SharedTable { query: Arc::clone(self), schema: Arc::clone(like.schema().inner()) };
        let scan =
            LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?.build()?;
        let columns = scan.schema().columns().into_iter().zip(like.schema().columns());
        let exprs =
            columns.map(|(it, own)| Expr::Column(it).alias_qualified(own.relation, own.name));
        Ok(LogicalPlan::Projection(Projection::try_new(exprs.collect(), scan.into())?))
    }

    pub fn scanned_by(scan: &TableScan) -> Option<Arc<Self>> {
        Some(Arc::clone(
            &source_as_provider(&scan.source).ok()?.downcast_ref::<SharedTable>()?.query,
        ))
    }

    /// Its optimised plan, and the position of each of that plan's columns in a reader.
    pub fn narrowed(&self) -> Option<&(LogicalPlan, Vec<usize>)> {
        self.narrowed.get()
    }
}

#[async_trait]
impl TableProvider for SharedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// A scan only has them so that [`narrow`](super::narrow) can see them.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        let (query, state, all) =
            (&self.query, state_of(state)?, Vec::from_iter(0..self.schema.fields().len()));
        let plan = match (query.physical.get(), query.narrowed()) {
            (Some(known), _) => Arc::clone(known),
            (None, Some((plan, _))) => physical(&ordered(plan.clone(), state)?, state)?,
            (None, None) => physical(&refined(&query.plan, state)?, state)?,
        };
        let (wanted, stored) =
            (projection.unwrap_or(&all), query.narrowed().map_or(&all, |it| &it.1));
        let columns = wanted.iter().map(|it| stored.binary_search(it).ok()).collect::<Option<_>>();
        let columns =
            columns.ok_or_else(|| ErrorCode::Internal.because("A shared query lacks a column"))?;
        let plan = Arc::clone(query.physical.get_or_init(|| plan));
        Ok(MaterializedExec::over(
            plan,
            Arc::clone(&query.rows),
            columns,
            self.schema.project(wanted)?.into(),
        ))
    }
}
