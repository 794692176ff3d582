//! A table of the catalog, as DataFusion sees it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakebinder_catalog::{OpenTable, WriteSnapshot};
use lakebinder_model::{Column, ColumnHistory, IcebergKind, Permissions};

use super::estimate::{Sample, Spread};
use super::exec::ScanExec;
use super::files::DataFile;
use super::iceberg::{AsOf, Version};
use super::policy::{Policy, sees_every_cell};
use super::sieve::{Sieve, sieved_column};
use super::{Shape, Test, files, partitions};
use crate::error::{Fault, Result};
use crate::plan::balanced;
use crate::session::Session;
use crate::storage::{Reading, check_is_plain};
use crate::types::Type;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// At this place among the descriptor's columns.
    Data(usize),
    Key(usize),
    Path,
    FileSize,
    FileTime,
    PartitionPath,
}

pub(crate) struct TableColumn {
    pub name: String,
    pub kind: Type,
    pub(super) origin: Origin,
    pub(super) is_readable: bool,
}

impl TableColumn {
    /// From `*`.
    pub fn is_hidden(&self) -> bool {
        !matches!(self.origin, Origin::Data(_) | Origin::Key(_))
    }
}

pub(crate) struct Table {
    pub(super) session: Session,
    pub open: OpenTable,
    /// The descriptor's, the keys, and those that tell of files.
    pub(super) columns: Vec<TableColumn>,
    pub(super) policy: Policy,
    pub(super) is_restricted: bool,
    pub(super) iceberg: Option<Version>,
    pub(super) snapshot: WriteSnapshot,
}

impl Table {
    pub fn new(session: &Session, mut open: OpenTable, as_of: Option<&AsOf>) -> Result<Self> {
        if open.rights.held.is_outdated() && open.rights.held.cells.is_empty() {
            return Fault::Denied.err(format!(
                "Insufficient Lake Formation permission(s): {} is closed to you until it is granted or tagged anew, \
                 because its columns have changed in a way that your grants cannot follow",
                open.table.name
            ));
        } else if !open.rights.has(Permissions::SELECT) {
            return Fault::Denied.err(format!(
                "Insufficient Lake Formation permission(s): Required Select on {}",
                open.table.name
            ));
        }
        let (iceberg, mut columns) = match open.table.definition.iceberg_kind() {
            Some(IcebergKind::Table) => Version::open(session, &mut open, as_of)
                .map(|(version, columns)| (Some(version), columns))?,
            _ if as_of.is_some() => {
                return Fault::NotSupported.err(format!(
                    "{} is not an Iceberg table, and so has no versions",
                    open.at.name
                ));
            }
            _ => (None, hive_columns(&open)?),
        };
        // A list of all of today's columns does not take in those that a file or a snapshot still has.
        let has_former =
            ColumnHistory::of(&open.table.definition).columns.iter().any(|it| !it.is_current);
        let sees_all = if iceberg.is_some() || has_former {
            open.rights.held.is_unrestricted()
        } else {
            sees_every_cell(&open)
        };
        let (policy, is_restricted) = (Policy::new(&open, &columns)?, !sees_all);
        if is_restricted {
            session.control.restrict();
        } else {
            let of_files = [
                ("$path", Type::TEXT, Origin::Path),
                ("$file_size", Type::BigInt, Origin::FileSize),
                ("$file_modified_time", Type::Zoned(3), Origin::FileTime),
                ("$partition", Type::TEXT, Origin::PartitionPath),
            ];
            let known = if iceberg.is_some() { 2 } else { of_files.len() };
            columns.extend(of_files.into_iter().take(known).map(|(name, kind, origin)| {
                TableColumn { name: name.into(), kind, origin, is_readable: true }
            }));
        }
        let snapshot = session.snapshot_for(&open)?;
        Ok(Self {
            session: session.clone(),
            open,
            columns,
            policy,
            is_restricted,
            iceberg,
            snapshot,
        })
    }

    pub fn readable(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().filter(|column| column.is_readable)
    }

    pub(super) fn first_key(&self) -> usize {
        self.open.table.definition.columns().len()
    }
}

fn hive_columns(open: &OpenTable) -> Result<Vec<TableColumn>> {
    let (definition, readable) = (&open.table.definition, open.rights.held.readable_columns());
    check_is_plain(definition)?;
    Reading::new(definition, None)
        .map(drop)
        .or_else(|error| if definition.keys().is_empty() { Err(error) } else { Ok(()) })?;
    let column = |column: &Column, origin| {
        // Hive forbids a column with a key's name, and Glue does not. The key wins.
        let is_shadowed = matches!(origin, Origin::Data(_))
            && definition.keys().iter().any(|key| key.name == column.name);
        let is_readable = readable.has(&column.name) && !is_shadowed;
        let kind = Type::of_column(column)
            .or_else(|error| if is_readable { Err(error) } else { Ok(Type::Unknown) })?;
        Ok(TableColumn { name: column.name.clone(), kind, origin, is_readable })
    };
    let data = definition.columns().iter().enumerate().map(|(at, it)| column(it, Origin::Data(at)));
    let keys = definition.keys().iter().enumerate().map(|(at, it)| column(it, Origin::Key(at)));
    data.chain(keys).collect()
}

/// One use of a table. Its columns are the readable ones.
pub(crate) struct TableScan {
    table: Arc<Table>,
    shape: Shape,
    /// The place of each in the table.
    positions: Vec<usize>,
    /// The files that were found for an estimate, with the filters that chose them.
    listed: OnceLock<(Vec<Expr>, Vec<Arc<DataFile>>)>,
}

impl TableScan {
    pub fn new(table: Arc<Table>, shape: Shape) -> Self {
        let positions =
            (0..table.columns.len()).filter(|at| table.columns[*at].is_readable).collect();
        Self { table, shape, positions, listed: OnceLock::new() }
    }

    /// The rows of its files, and its columns by name.
    pub fn estimate(
        &self,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
    ) -> Result<(f64, Vec<(String, Spread)>)> {
        let filters = unnormalize_cols(filters.iter().cloned());
        let files = self.files(&filters, &self.test(&filters))?;
        let sample = Sample::of(&self.table, &files);
        let tested: Vec<_> = filters
            .iter()
            .flat_map(Expr::column_refs)
            .filter_map(|it| Some(self.shape.find(&it.name)?.0))
            .collect();
        let _ = self.listed.set((filters, files));
        let column = |at: usize| {
            (
                self.shape.schema.field(at).name().clone(),
                sample.spread(&self.table.columns[self.positions[at]]),
            )
        };
        Ok((
            sample.rows,
            self.shape.projected(projection).into_iter().chain(tested).map(column).collect(),
        ))
    }

    fn find(&self, name: &str) -> Option<(usize, &Type)> {
        self.shape.find(name).map(|(at, kind)| (self.positions[at], kind))
    }

    /// The position of the column, if a reader can apply the filter itself. It sees cells before they are masked.
    pub fn sieved(&self, filter: &Expr) -> Option<usize> {
        let (position, kind) = self.find(sieved_column(filter, !self.table.is_restricted)?)?;
        let is_in_files = matches!(self.table.columns[position].origin, Origin::Data(_));
        (is_in_files && !kind.is_nested() && !self.table.policy.masks(position)).then_some(position)
    }

    /// One for each column, in the order of the query.
    fn sieves(&self, filters: &[Expr]) -> Result<Vec<Sieve>> {
        let mut parts: Vec<_> =
            filters.iter().filter_map(|it| Some((self.sieved(it)?, it.clone()))).collect();
        let mut sieves = Vec::new();
        while let Some(column) = parts.first().map(|it| it.0) {
            let own = parts.extract_if(.., |it| it.0 == column).map(|it| it.1).collect();
            sieves.extend(
                balanced(own, Expr::and).map(|it| Sieve::of_condition(column, it)).transpose()?,
            );
        }
        Ok(sieves)
    }

    /// A masked column is NULL where its file has a value, so the file's statistics say nothing of it.
    fn test(&self, filters: &[Expr]) -> Test {
        let own = Test::of(filters, &|name| {
            self.find(name).filter(|(position, _)| !self.table.policy.masks(*position))
        });
        Test::All(vec![own, self.table.policy.test.clone()])
    }

    fn files(&self, filters: &[Expr], test: &Test) -> Result<Vec<Arc<DataFile>>> {
        if let Some((_, files)) = self.listed.get().filter(|(known, _)| known == filters) {
            return Ok(files.clone());
        } else if let Some(version) = &self.table.iceberg {
            return version.files(&self.table, test);
        }
        let mut folders = partitions::folders(&self.table, test)?;
        // Any other expression would run on the keys of rows that do not show.
        if !self.table.is_restricted {
            partitions::keep_passing(&self.table, &mut folders, filters, |name| {
                self.find(name).map(|it| it.0)
            });
        }
        files::of_folders(&self.table, folders, test)
    }
}

impl fmt::Debug for TableScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}

#[async_trait]
impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.shape.schema)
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
            .map(|it| if self.sieved(it).is_some() { Exact } else { Inexact })
            .collect())
    }

    async fn scan(
        &self,
        state: &dyn datafusion::catalog::Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let (projection, test) = (self.shape.projected(projection), self.test(filters));
        let schema = Arc::new(self.shape.schema.project(&projection)?);
        let wanted = projection.iter().map(|at| self.positions[*at]).collect();
        let files = self.files(filters, &test)?;
        Ok(Arc::new(ScanExec::new(
            Arc::clone(&self.table),
            schema,
            wanted,
            test,
            self.sieves(filters)?,
            &files,
            state.config().target_partitions(),
        )))
    }
}
