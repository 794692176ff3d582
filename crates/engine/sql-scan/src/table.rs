//! A table of the catalog, as DataFusion sees it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakebinder_catalog::{OpenTable, WriteSnapshot};
use lakebinder_model::Permissions;
use lakebinder_sql_functions::operators::balanced;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use crate::context::ScanSession;
use crate::estimate::{ColumnEstimate, Sample};
use crate::exec::ScanExec;
use crate::files::DataFile;
use crate::format::{AsOf, FileSource, TableFormat, TableVersion};
use crate::policy::{Policy, sees_every_cell};
use crate::pushdown::{PushdownPredicate, pushable_column};
use crate::{PruningPredicate, ScanSchema};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnSource {
    /// At this position among the descriptor's columns.
    Data(usize),
    Key(usize),
    Path,
    FileSize,
    FileTime,
    PartitionPath,
}

pub struct TableColumn {
    pub name: String,
    pub kind: Type,
    pub(crate) origin: ColumnSource,
    pub(crate) is_readable: bool,
}

impl TableColumn {
    /// Whether `SELECT *` leaves it out.
    pub fn is_hidden(&self) -> bool {
        !matches!(self.origin, ColumnSource::Data(_) | ColumnSource::Key(_))
    }
}

pub struct Table {
    pub(crate) session: ScanSession,
    pub open: OpenTable,
    /// The data columns, the partition keys, and the hidden columns such as `$path`.
    pub(crate) columns: Vec<TableColumn>,
    pub(crate) policy: Policy,
    pub(crate) is_restricted: bool,
    files: Arc<dyn FileSource>,
    pub(crate) snapshot: WriteSnapshot,
}

impl Table {
    pub fn new(session: &ScanSession, mut open: OpenTable, as_of: Option<&AsOf>) -> Result<Self> {
        if open.rights.held.is_outdated() && open.rights.held.cells.is_empty() {
            return ErrorCode::Denied.err(format!(
                "Insufficient Lake Formation permission(s): {} is closed to you until it is granted or tagged anew, \
                 because its columns have changed in a way that your grants cannot follow",
                open.table.name
            ));
        } else if !open.rights.has(Permissions::SELECT) {
            return ErrorCode::Denied.err(format!(
                "Insufficient Lake Formation permission(s): Required Select on {}",
                open.table.name
            ));
        }
        let reader = TableFormat::of(&open.table.definition).reader();
        let TableVersion { mut columns, hidden_columns, has_former_columns, files } =
            reader.open(session, &mut open, as_of)?;
        // A grant on all of today's columns does not cover those that a file or a snapshot still has.
        let sees_all = if has_former_columns {
            open.rights.held.is_unrestricted()
        } else {
            sees_every_cell(&open)
        };
        let (policy, is_restricted) = (Policy::new(&open, &columns)?, !sees_all);
        if is_restricted {
            session.context.restrict();
        } else {
            let of_files = [
                ("$path", Type::TEXT, ColumnSource::Path),
                ("$file_size", Type::BigInt, ColumnSource::FileSize),
                ("$file_modified_time", Type::TimestampTz(3), ColumnSource::FileTime),
                ("$partition", Type::TEXT, ColumnSource::PartitionPath),
            ];
            columns.extend(of_files.into_iter().filter(|it| hidden_columns.contains(&it.2)).map(
                |(name, kind, origin)| TableColumn {
                    name: name.into(),
                    kind,
                    origin,
                    is_readable: true,
                },
            ));
        }
        let snapshot = session.snapshot_for(&open)?;
        Ok(Self { session: session.clone(), open, columns, policy, is_restricted, files, snapshot })
    }

    pub fn readable(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().filter(|column| column.is_readable)
    }

    pub(crate) fn first_key(&self) -> usize {
        self.open.table.definition.columns().len()
    }
}

/// One use of a table. Its columns are the readable ones.
pub struct TableScan {
    pub(crate) table: Arc<Table>,
    scan_schema: ScanSchema,
    /// The position in the table of each column of the scan.
    positions: Vec<usize>,
    /// The files that were found for an estimate, with the filters that chose them.
    listed: OnceLock<(Vec<Expr>, Vec<Arc<DataFile>>)>,
}

impl TableScan {
    pub fn new(table: Arc<Table>, scan_schema: ScanSchema) -> Self {
        let positions =
            (0..table.columns.len()).filter(|at| table.columns[*at].is_readable).collect();
        Self { table, scan_schema, positions, listed: OnceLock::new() }
    }

    /// Estimates the number of rows in the files to read, and the values of each column.
    pub fn estimate(
        &self,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
    ) -> Result<(f64, Vec<(String, ColumnEstimate)>)> {
        let filters = unnormalize_cols(filters.iter().cloned());
        let files = self.files(&filters, &self.predicate(&filters))?;
        let sample = Sample::of(&self.table, &files);
        let tested: Vec<_> = filters
            .iter()
            .flat_map(Expr::column_refs)
            .filter_map(|it| Some(self.scan_schema.find(&it.name)?.0))
            .collect();
        let _ = self.listed.set((filters, files));
        let column = |at: usize| {
            (
                self.scan_schema.schema.field(at).name().clone(),
                sample.column_estimate(&self.table.columns[self.positions[at]]),
            )
        };
        Ok((
            sample.rows,
            self.scan_schema.projected(projection).into_iter().chain(tested).map(column).collect(),
        ))
    }

    pub(crate) fn find(&self, name: &str) -> Option<(usize, &Type)> {
        self.scan_schema.find(name).map(|(at, kind)| (self.positions[at], kind))
    }

    /// The position of the column, if a reader can apply the filter itself. It sees cells before they are masked.
    pub fn pushdown_column(&self, filter: &Expr) -> Option<usize> {
        let (position, kind) = self.find(pushable_column(filter, !self.table.is_restricted)?)?;
        let is_in_files = matches!(self.table.columns[position].origin, ColumnSource::Data(_));
        (is_in_files && !kind.is_nested() && !self.table.policy.masks(position)).then_some(position)
    }

    /// One predicate for each filtered column, in the order of the query.
    fn pushdowns(&self, filters: &[Expr]) -> Result<Vec<PushdownPredicate>> {
        let mut parts: Vec<_> =
            filters.iter().filter_map(|it| Some((self.pushdown_column(it)?, it.clone()))).collect();
        let mut pushdowns = Vec::new();
        while let Some(column) = parts.first().map(|it| it.0) {
            let own = parts.extract_if(.., |it| it.0 == column).map(|it| it.1).collect();
            pushdowns.extend(
                balanced(own, Expr::and)
                    .map(|it| PushdownPredicate::of_condition(column, it))
                    .transpose()?,
            );
        }
        Ok(pushdowns)
    }

    /// A masked column is NULL where its file has a value, so the file's statistics say nothing of it.
    fn predicate(&self, filters: &[Expr]) -> PruningPredicate {
        let own = PruningPredicate::of(filters, &|name| {
            self.find(name).filter(|(position, _)| !self.table.policy.masks(*position))
        });
        PruningPredicate::All(vec![own, self.table.policy.predicate.clone()])
    }

    fn files(&self, filters: &[Expr], predicate: &PruningPredicate) -> Result<Vec<Arc<DataFile>>> {
        if let Some((_, files)) = self.listed.get().filter(|(known, _)| known == filters) {
            return Ok(files.clone());
        }
        Arc::clone(&self.table.files).files(self, filters, predicate)
    }
}

impl fmt::Debug for TableScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scan_schema.fmt(f)
    }
}

#[async_trait]
impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.scan_schema.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Inexact};
        Ok(filters
            .iter()
            .map(|it| if self.pushdown_column(it).is_some() { Exact } else { Inexact })
            .collect())
    }

    async fn scan(
        &self,
        state: &dyn datafusion::catalog::Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let (projection, predicate) =
            (self.scan_schema.projected(projection), self.predicate(filters));
        let schema = Arc::new(self.scan_schema.schema.project(&projection)?);
        let wanted = projection.iter().map(|at| self.positions[*at]).collect();
        let files = self.files(filters, &predicate)?;
        Ok(Arc::new(ScanExec::new(
            Arc::clone(&self.table),
            schema,
            wanted,
            predicate,
            self.pushdowns(filters)?,
            &files,
            state.config().target_partitions(),
        )))
    }
}
