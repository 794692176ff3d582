//! An Iceberg table at one snapshot: its columns, and the files that its manifests name.

mod deletes;
mod governed;
mod metadata_tables;
pub(crate) mod types;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use datafusion::logical_expr::Expr;
use lakebinder_catalog::{FileAction, OpenTable};
use lakebinder_iceberg::spec::{
    NestedFieldRef, PrimitiveType, SchemaRef, SnapshotRef, TableMetadata, Transform,
};
use lakebinder_iceberg::{Entry, Filter, IcebergTable, PlannedFile, Pruning};
use lakebinder_lake::File;
use lakebinder_model::filter::Comparison;
use lakebinder_model::{Column, Error, ErrorKind, excerpt};
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type, unsupported};

use self::deletes::DeleteFiles;
use self::types::{datum, value_of_literal};
pub use self::types::{default_value, iceberg_field, of_iceberg};
use crate::context::ScanSession;
use crate::field_names::FieldNames;
use crate::files::{DataFile, Partition};
use crate::format::{AsOf, FileHandle, FileSource, MetadataTable, TableReader, TableVersion};
use crate::pushdown::PushdownPredicate;
use crate::readers::{self, Batches, ReadError, ReadRequest};
use crate::storage::StorageFormat;
use crate::table::{ColumnSource, TableColumn, TableScan};
use crate::{PruningPredicate, Table};

pub(crate) struct IcebergReader;

impl TableReader for IcebergReader {
    fn open(
        &self,
        session: &ScanSession,
        open: &mut OpenTable,
        as_of: Option<&AsOf>,
    ) -> Result<TableVersion> {
        let (snapshot, columns) = IcebergSnapshot::open(session, open, as_of)?;
        Ok(TableVersion {
            columns,
            hidden_columns: &[ColumnSource::Path, ColumnSource::FileSize],
            has_former_columns: true,
            files: Arc::new(snapshot),
        })
    }

    fn metadata_table(
        &self,
        session: &ScanSession,
        open: &OpenTable,
        suffix: &str,
    ) -> Result<MetadataTable> {
        metadata_tables::read(session, open, suffix)
    }

    fn check_lists_partitions(&self, _: &OpenTable) -> Result<()> {
        unsupported("Listing the partitions of an Iceberg table")
    }
}

/// A file that a manifest lists, with the delete files that apply to it.
struct ManifestFile {
    snapshot: Arc<IcebergSnapshot>,
    planned: PlannedFile,
}

impl FileHandle for ManifestFile {
    fn open(
        &self,
        request: &ReadRequest<'_>,
        pushdowns: Vec<PushdownPredicate>,
    ) -> Result<Batches, ReadError> {
        let deleted = self.snapshot.deleted(request.table, &request.split.file, &self.planned)?;
        // Equality deletes can compare columns that the query does not read.
        let compared =
            BTreeSet::from_iter(deleted.columns().filter(|it| !request.columns.contains(it)));
        let wanted = request.columns.len();
        let columns = Vec::from_iter(request.columns.iter().copied().chain(compared));
        let read =
            Vec::from_iter(columns.iter().map(|at| (*at, request.table.columns[*at].kind.clone())));
        let batches = readers::open(
            &ReadRequest { columns: &columns, ..*request },
            pushdowns,
            Arc::clone(&deleted.positions),
        )?;
        Ok(Box::new(batches.map(move |batch| {
            let (mut columns, rows) =
                batch.and_then(|(columns, rows)| deleted.apply(&read, columns, rows))?;
            columns.truncate(wanted);
            Ok((columns, rows))
        })))
    }

    fn field_names(&self) -> Option<&FieldNames> {
        Some(&self.snapshot.names)
    }

    fn has_column_defaults(&self) -> bool {
        true
    }

    fn column_default(&self, position: usize, kind: &Type) -> Result<Value<'static>, String> {
        self.snapshot.absent_value(&self.planned.data, position, kind)
    }
}

/// A position delete file or a deletion vector, whose layout does not depend on the table's schema.
struct PositionDeleteFile;

impl FileHandle for PositionDeleteFile {}

struct IcebergSnapshot {
    table: IcebergTable,
    snapshot: Option<SnapshotRef>,
    /// The Iceberg field of each data column.
    fields: Vec<NestedFieldRef>,
    names: FieldNames,
    deletes: DeleteFiles,
}

/// Hides the cause from a caller with limited rights, since it can name a column or quote its type.
pub fn metadata_failure(open: &OpenTable, error: Error) -> SqlError {
    let code = match error.kind() {
        ErrorKind::InvalidInput => ErrorCode::InvalidIceberg,
        ErrorKind::Unsupported => ErrorCode::NotSupported,
        ErrorKind::Unavailable => ErrorCode::Storage,
        ErrorKind::AccessDenied => ErrorCode::Denied,
        _ => return error.into(),
    };
    match open.rights.is_limited() {
        false => code.because(error.message()),
        true => code.because(format!(
            "The files of {} cannot be read; only a reader of the whole table is told why",
            open.at.name
        )),
    }
}

impl FileSource for IcebergSnapshot {
    fn files(
        self: Arc<Self>,
        scan: &TableScan,
        _: &[Expr],
        predicate: &PruningPredicate,
    ) -> Result<Vec<Arc<DataFile>>> {
        let table = &scan.table;
        let Some(snapshot) = &self.snapshot else { return Ok(Vec::new()) };
        let context = &table.session.context;
        let check = || {
            context.check().map_err(|_| Error::new(ErrorKind::Cancelled, "The query was stopped."))
        };
        // With a limit on scanned bytes, pruning by statistics would leak the statistics of hidden rows.
        let pruning = Pruning {
            filter: &self.filter(predicate),
            by_statistics: !table.is_restricted,
            check: &check,
        };
        let planned = self.table.plan_files(snapshot, &pruning);
        context.check()?;
        let planned = planned.map_err(|it| metadata_failure(&table.open, it))?;
        let folder = Arc::new(Partition {
            location: String::new(),
            keys: Vec::new(),
            name: String::new(),
            storage_format: Arc::new(StorageFormat::parquet_by_name()),
        });
        let file = |planned: PlannedFile| {
            planned.deletes.iter().try_for_each(|delete| self.check_delete(delete))?;
            if planned.data.format != "PARQUET" {
                return unsupported(format!(
                    "Reading an Iceberg data file in {}",
                    excerpt(&planned.data.format)
                ));
            }
            let file = self.data_file(table, &planned.data, &folder)?;
            let handle = Box::new(ManifestFile { snapshot: Arc::clone(&self), planned });
            Ok(Arc::new(DataFile { handle, ..file }))
        };
        planned.into_iter().map(file).collect()
    }
}

impl IcebergSnapshot {
    /// Also returns the columns, and puts them in `open`, because the metadata file overrides the catalog's entry.
    pub fn open(
        session: &ScanSession,
        open: &mut OpenTable,
        as_of: Option<&AsOf>,
    ) -> Result<(Self, Vec<TableColumn>)> {
        let table = session
            .iceberg
            .open(&session.caller, open.clone())
            .map_err(|it| metadata_failure(open, it))?;
        let metadata = table.document.table().map_err(|it| metadata_failure(open, it))?;
        let snapshot = match as_of {
            None => metadata.current_snapshot().cloned(),
            Some(as_of) => Some(chosen(&table, metadata, as_of)?),
        };
        // Grants refer to current column names, so a limited reader must not reach a hidden column by an earlier name.
        let earlier =
            snapshot.as_ref().filter(|_| as_of.is_some() && open.rights.held.is_unrestricted());
        let schema = earlier
            .and_then(|it| metadata.schema_by_id(it.schema_id()?))
            .unwrap_or(metadata.current_schema());

        let (mut fields, readable) =
            (schema.as_struct().fields().to_vec(), open.rights.held.readable_columns());
        let (unbound, mut columns) = (governed::unbound_names(open, metadata)?, Vec::new());
        for field in &fields {
            let name = field.name.to_lowercase();
            let is_readable = readable.has(&name) && !unbound.contains(&name);
            let kind = match of_iceberg(&field.field_type) {
                Ok(_) if columns.iter().any(|it: &TableColumn| it.name == name) => {
                    return unsupported("A table whose columns differ only in case");
                }
                Ok(kind) => kind,
                Err(what) if is_readable => {
                    return unsupported(format!("Reading {what}, as in column {name},"));
                }
                Err(_) => Type::Unknown,
            };
            columns.push(TableColumn {
                name,
                kind,
                origin: ColumnSource::Data(columns.len()),
                is_readable,
            });
        }
        // An equality delete may compare a column that has since been dropped.
        for field in other_fields(metadata, schema) {
            let Ok(kind) = of_iceberg(&field.field_type) else { continue };
            let (name, origin) =
                (FieldNames::of_other(field.id), ColumnSource::Data(columns.len()));
            columns.push(TableColumn { name, kind, origin, is_readable: false });
            fields.push(field);
        }
        let definition = &mut open.table.definition;
        let described =
            columns.iter().map(|it| Column { name: it.name.clone(), ..Column::default() });
        Arc::make_mut(&mut definition.storage.get_or_insert_default().layout).columns =
            Some(described.collect());
        definition.partition_keys = None;
        let names = FieldNames::new(metadata, schema);
        Ok((Self { table, snapshot, fields, names, deletes: DeleteFiles::default() }, columns))
    }

    /// The caller replaces the handle of a file that has the columns of the table.
    fn data_file(
        &self,
        table: &Table,
        entry: &Entry,
        partition: &Arc<Partition>,
    ) -> Result<DataFile> {
        let failure = |error| metadata_failure(&table.open, error);
        let (permit, real) =
            self.table.files.permit(&entry.url, FileAction::Read).map_err(failure)?;
        let folder = real.parent().filter(|_| entry.size > 0);
        let folder = folder.ok_or_else(|| {
            failure(Error::invalid(format!("A manifest lists {}, which is no file.", entry.url)))
        })?;
        let file = File::named(real.name(), entry.size, entry.snapshot_id.cast_unsigned());
        Ok(DataFile {
            partition: Arc::clone(partition),
            permit,
            folder,
            file,
            handle: Box::new(PositionDeleteFile),
        })
    }

    /// What a file's rows have in a column that it lacks.
    pub fn absent_value(
        &self,
        file: &Entry,
        position: usize,
        kind: &Type,
    ) -> Result<Value<'static>, String> {
        let field = &self.fields[position];
        let spec =
            self.table.document.table().ok().and_then(|it| it.partition_spec_by_id(file.spec_id));
        let mut parts = spec.into_iter().flat_map(|spec| spec.fields()).zip(&file.partition);
        let value = match parts
            .find(|(part, _)| part.source_id == field.id && part.transform == Transform::Identity)
        {
            Some((_, value)) => {
                value.as_ref().map_or(Some(Value::Null), |it| value_of_literal(it, kind))
            }
            None => default_value(&field.initial_default, kind),
        };
        value.ok_or_else(|| {
            format!(
                "it lacks the column {}, whose default or partition value cannot be read",
                field.name
            )
        })
    }

    fn filter(&self, predicate: &PruningPredicate) -> Filter {
        let each =
            |parts: &[PruningPredicate]| parts.iter().map(|part| self.filter(part)).collect();
        let compare = |column: &usize, comparison, value: &Value<'_>| {
            let field = self.fields.get(*column)?;
            // Writers disagree on the order of UUIDs.
            let kind =
                field.field_type.as_primitive_type().filter(|it| **it != PrimitiveType::Uuid)?;
            Some(Filter::Compare(field.id, comparison, datum(value, kind)?))
        };
        let filter = match predicate {
            PruningPredicate::All(parts) => Some(Filter::All(each(parts))),
            PruningPredicate::Any(parts) => Some(Filter::Any(each(parts))),
            PruningPredicate::Compare(column, comparison, value) => {
                compare(column, *comparison, value)
            }
            PruningPredicate::In(column, values) => values
                .iter()
                .map(|it| compare(column, Comparison::Equal, it))
                .collect::<Option<_>>()
                .map(Filter::Any),
            PruningPredicate::IsNull(column) => {
                self.fields.get(*column).map(|it| Filter::IsNull(it.id))
            }
            PruningPredicate::IsNotNull(column) => {
                self.fields.get(*column).map(|it| Filter::IsNotNull(it.id))
            }
        };
        filter.unwrap_or(Filter::ANYTHING)
    }
}

fn chosen(table: &IcebergTable, metadata: &TableMetadata, as_of: &AsOf) -> Result<SnapshotRef> {
    let (id, missing) = match as_of {
        AsOf::Snapshot(id) => (Some(*id), format!("Iceberg snapshot ID does not exist: {id}")),
        AsOf::Reference(name) => (
            table.document.refs().get(name).map(|it| it.snapshot_id),
            format!("The table has no branch or tag '{}'", excerpt(name)),
        ),
        AsOf::Time(time) => (
            metadata.history().iter().rfind(|it| it.timestamp_ms <= *time).map(|it| it.snapshot_id),
            "The table has no snapshot at or before that time".to_owned(),
        ),
    };
    id.and_then(|id| metadata.snapshot_by_id(id))
        .cloned()
        .ok_or_else(|| ErrorCode::NotFound.because(missing))
}

/// The latest version of each primitive field that another schema has and `schema` lacks.
fn other_fields(metadata: &TableMetadata, schema: &SchemaRef) -> Vec<NestedFieldRef> {
    let schemas = BTreeMap::from_iter(metadata.schemas_iter().map(|it| (it.schema_id(), it)));
    let mut seen = HashSet::<i32>::from_iter(schema.field_id_to_fields().keys().copied());
    let fields = schemas.values().rev().flat_map(|it| it.as_struct().fields());
    fields
        .filter(|field| field.field_type.is_primitive() && seen.insert(field.id))
        .cloned()
        .collect()
}
