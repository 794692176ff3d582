//! A table of the catalog, as a worker and DataFusion see it.

use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakebinder_model::{Column, ColumnHistory, Properties, Timestamp};
use lakebinder_sql_functions::CompiledExpr;
use lakebinder_sql_functions::arrays::build;
use lakebinder_sql_functions::operators::balanced;
use lakebinder_sql_syntax::{Result, Type};
use serde::{Deserialize, Serialize};

use crate::delta::{DeltaLog, DeltaSnapshot};
use crate::estimate::{ColumnEstimate, Sample};
use crate::exec::{ScanExec, ScanSpec};
use crate::files::DataFile;
use crate::policy::{Policy, PolicySpec};
use crate::pushdown::{Condition, pushable_column};
use crate::readers::Split;
use crate::{PruningPredicate, ScanContext, ScanSchema};

/// A limit of up to so many rows, with no filter, is first tried on so many partitions, which spares listing the others.
const MAX_PREVIEW_ROWS: usize = 10_000;
const PREVIEW_PARTITIONS: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum ColumnSource {
    /// At this position among the descriptor's columns.
    Data(usize),
    Key(usize),
    Path,
    FileSize,
    FileTime,
    PartitionPath,
    Bucket,
    /// What the server calls the file, in a table that the statement changes.
    FileNumber,
    /// The position of a row in its file, and the two columns of Iceberg's row lineage.
    RowPosition,
    RowId,
    RowSequence,
}

impl ColumnSource {
    /// Whether the reader of a file makes its values, which need not be in the file.
    pub fn is_of_row(self) -> bool {
        matches!(self, Self::RowPosition | Self::RowId | Self::RowSequence)
    }
}

/// The names of hidden columns. No statement can name the first two.
pub const FILE_NUMBER: &str = "\0file";
pub const ROW_POSITION: &str = "\0position";
pub const ROW_ID: &str = "$row_id";
pub const ROW_SEQUENCE: &str = "$last_updated_sequence_number";

#[derive(Serialize, Deserialize)]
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

/// All that a worker knows of a table.
#[derive(Serialize, Deserialize)]
pub struct TableSpec {
    /// What the server calls it in this query.
    pub number: usize,
    pub name: String,
    /// The data columns, the partition keys, and the hidden columns such as `$path`.
    pub(crate) columns: Vec<TableColumn>,
    pub(crate) policy: PolicySpec,
    /// The declared types of the columns that are read whole, and not cut to their length or rounded.
    pub uncut: Vec<(String, Type)>,
    pub is_restricted: bool,
    /// Whether the caller may also read the columns that the table once had.
    pub(crate) has_all_rights: bool,
    pub(crate) definition: Definition,
}

/// The part of the catalog's entry that readers need.
#[derive(Serialize, Deserialize)]
pub(crate) struct Definition {
    pub columns: Vec<Column>,
    pub keys: Vec<String>,
    pub history: ColumnHistory,
    pub properties: Properties,
    pub updated_at: Timestamp,
}

impl TableSpec {
    pub fn readable(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().filter(|column| column.is_readable)
    }

    pub(crate) fn first_key(&self) -> usize {
        self.definition.columns.len()
    }
}

pub struct Table {
    pub(crate) spec: Arc<TableSpec>,
    pub(crate) policy: Policy,
    pub(crate) context: Arc<ScanContext>,
    /// Only where the query is planned.
    delta: Option<DeltaSnapshot>,
}

impl Table {
    pub fn new(spec: Arc<TableSpec>, context: &Arc<ScanContext>) -> Result<Self> {
        if spec.is_restricted {
            context.restrict();
        }
        Ok(Self { policy: Policy::new(&spec)?, spec, context: Arc::clone(context), delta: None })
    }

    pub fn of_delta(log: DeltaLog, context: &Arc<ScanContext>) -> Result<Self> {
        let (snapshot, spec) = DeltaSnapshot::open(log, context)?;
        Ok(Self { delta: Some(snapshot), ..Self::new(spec, context)? })
    }
}

impl Deref for Table {
    type Target = TableSpec;

    fn deref(&self) -> &TableSpec {
        &self.spec
    }
}

/// One use of a table. Its columns are the readable ones.
pub struct TableScan {
    pub(crate) table: Arc<Table>,
    scan_schema: ScanSchema,
    /// The position in the table of each column of the scan.
    positions: Vec<usize>,
    /// The files that were found first, with the filters that chose them.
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

    /// `None` unless it is true of just the rows that pass the filters.
    pub fn exact_predicate(&self, filters: Vec<Expr>) -> Option<PruningPredicate> {
        let find =
            |name: &str| self.find(name).filter(|(at, _)| !self.table.columns[*at].is_hidden());
        let filters = unnormalize_cols(filters);
        filters
            .iter()
            .map(|it| PruningPredicate::exact(it, &find))
            .collect::<Option<_>>()
            .map(PruningPredicate::All)
    }

    /// One predicate for each filtered column, in the order of the query.
    fn pushdowns(&self, filters: &[Expr]) -> Vec<Condition> {
        let mut parts: Vec<_> =
            filters.iter().filter_map(|it| Some((self.pushdown_column(it)?, it.clone()))).collect();
        let mut pushdowns = Vec::new();
        while let Some(column) = parts.first().map(|it| it.0) {
            let own = parts.extract_if(.., |it| it.0 == column).map(|it| it.1).collect();
            pushdowns.extend(balanced(own, Expr::and).map(|expr| Condition { column, expr }));
        }
        pushdowns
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
        let kept = self.passing_partitions(filters, predicate)?;
        let files = match &self.table.delta {
            Some(snapshot) => snapshot.files(&self.table, predicate)?,
            None => self.table.context.server.files(self.table.number, predicate, kept)?,
        };
        let _ = self.listed.set((filters.to_vec(), files.clone()));
        Ok(files)
    }

    /// Lists the files of several scans at once, each with its filters. What fails here fails when it is asked for.
    pub fn list_together(scans: &[(&Self, &[Expr])]) -> Result<()> {
        let mut scans = scans.to_vec();
        // The server remembers the partitions that it listed last for each table.
        let mut tables = HashSet::new();
        scans.retain(|(it, _)| {
            it.table.delta.is_none() && it.listed.get().is_none() && tables.insert(it.table.number)
        });
        let [(first, _), _, ..] = scans[..] else { return Ok(()) };
        let (mut wanted, mut all_filters) = (Vec::new(), Vec::new());
        for (scan, filters) in &scans {
            let filters = unnormalize_cols(filters.iter().cloned());
            let predicate = scan.predicate(&filters);
            let kept = scan.passing_partitions(&filters, &predicate)?;
            wanted.push((scan.table.number, predicate, kept));
            all_filters.push(filters);
        }
        let found = first.table.context.server.files_of_each(wanted)?;
        for (((scan, _), filters), files) in scans.iter().zip(all_filters).zip(found) {
            let _ = files.map(|it| scan.listed.set((filters, it)));
        }
        Ok(())
    }

    /// The files of the first few partitions, if there are many more, and the caller may see all their rows.
    fn first_files(&self, predicate: &PruningPredicate) -> Result<Option<Vec<Arc<DataFile>>>> {
        let (table, server) = (&self.table, &self.table.context.server);
        if table.is_restricted
            || table.definition.keys.is_empty()
            || table.delta.is_some()
            || self.listed.get().is_some()
        {
            return Ok(None);
        }
        let count = server.partition_keys(table.number, predicate)?.len();
        let kept = Vec::from_iter((0..count).map(|it| it < PREVIEW_PARTITIONS));
        (count > 4 * PREVIEW_PARTITIONS)
            .then(|| server.files(table.number, predicate, Some(kept)))
            .transpose()
    }

    /// Applies the filters that use nothing but keys. One that fails is left to fail on the rows, if there are any.
    fn passing_partitions(
        &self,
        filters: &[Expr],
        predicate: &PruningPredicate,
    ) -> Result<Option<Vec<bool>>> {
        let key = |input: &Expr| {
            let (position, kind) = self.find(&input.try_as_col()?.name)?;
            let ColumnSource::Key(key) = self.table.columns[position].origin else { return None };
            Some((key, kind))
        };
        let of_keys = |filter: &Expr| {
            let (condition, inputs) = CompiledExpr::new(filter.clone(), &[], &[]).ok()?;
            Some((condition, inputs.iter().map(key).collect::<Option<Vec<_>>>()?))
        };
        let conditions =
            Vec::from_iter(filters.iter().filter(|it| !it.is_volatile()).filter_map(of_keys));
        // An expression would run on the keys of rows that a restricted caller may not see.
        if conditions.is_empty()
            || self.table.is_restricted
            || self.table.definition.keys.is_empty()
        {
            return Ok(None);
        }
        let partitions = self.table.context.server.partition_keys(self.table.number, predicate)?;
        let mut passing = Vec::from_iter(0..partitions.len());
        for (condition, keys) in conditions {
            let values = |(key, kind): &(usize, &Type)| {
                build(kind, passing.iter().map(|it| &partitions[*it][*key]))
            };
            let verdicts = keys
                .iter()
                .map(values)
                .collect::<Result<_>>()
                .and_then(|it| condition.evaluate(it, passing.len()));
            if let Some(verdicts) = verdicts.ok().filter(|it| it.len() == passing.len()) {
                let mut verdicts = verdicts.as_boolean_opt().into_iter().flatten();
                passing.retain(|_| verdicts.next().is_none_or(|verdict| verdict == Some(true)));
            }
        }
        let mut kept = vec![false; partitions.len()];
        passing.into_iter().for_each(|at| kept[at] = true);
        Ok(Some(kept))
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
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let predicate = self.predicate(filters);
        let scan = |files: &[Arc<DataFile>], projection: Vec<usize>| {
            let column = |at: &usize| {
                (self.scan_schema.schema.field(*at).name().clone(), self.positions[*at])
            };
            let (splits, threads) = (
                Vec::from_iter(files.iter().flat_map(Split::all_of)),
                state.config().target_partitions(),
            );
            let spec = ScanSpec {
                table: Arc::clone(&self.table.spec),
                columns: projection.iter().map(column).collect(),
                predicate: predicate.clone(),
                conditions: self.pushdowns(filters),
                partitions: ScanSpec::partitions_for(
                    &splits,
                    threads,
                    &self.table.context,
                    limit.is_some(),
                ),
                splits,
                dynamic_filters: Vec::new(),
            };
            ScanExec::of(Arc::clone(&self.table), spec)
        };
        let projection = self.scan_schema.projected(projection);
        if let Some(rows) = limit.filter(|it| filters.is_empty() && *it <= MAX_PREVIEW_ROWS)
            && let Some(files) = self.first_files(&predicate)?
            && scan(&files, Vec::new())?.starts_with_rows(rows)
        {
            return Ok(Arc::new(scan(&files, projection)?));
        }
        Ok(Arc::new(scan(&self.files(filters, &predicate)?, projection)?))
    }
}
