//! Tables whose rows are made in memory, when the plan is ready.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::{Shape, Test};
use crate::error::Result;
use crate::types::Value;
use crate::types::arrays::{batch_of, build};

type Rows = Vec<Vec<Value<'static>>>;
type List = dyn Fn(&Test) -> Result<Rows> + Send + Sync;

pub(crate) struct ListedRows {
    shape: Shape,
    list: Box<List>,
}

impl ListedRows {
    /// `list` may leave out the rows that fail the test.
    pub fn new(shape: Shape, list: impl Fn(&Test) -> Result<Rows> + Send + Sync + 'static) -> Self {
        Self { shape, list: Box::new(list) }
    }
}

impl fmt::Debug for ListedRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}

#[async_trait]
impl TableProvider for ListedRows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.shape.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let rows = (self.list)(&Test::of(filters, &|name| self.shape.find(name)))?;
        let batch = |rows: &[Vec<Value<'static>>]| {
            let columns = self
                .shape
                .kinds
                .iter()
                .enumerate()
                .map(|(at, kind)| build(kind, rows.iter().map(|row| &row[at])));
            batch_of(self.schema(), columns.collect::<Result<_>>()?, rows.len())
        };
        let batches = rows.chunks(super::readers::BATCH_ROWS).map(batch).collect::<Result<_>>()?;
        Ok(MemorySourceConfig::try_new_exec(&[batches], self.schema(), projection.cloned())?)
    }
}
