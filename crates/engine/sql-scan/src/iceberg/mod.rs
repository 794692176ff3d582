//! An Iceberg table at one snapshot: its columns, and the files that its manifests name.

mod deletes;
mod footers;
mod governed;
mod history;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use lakebinder_catalog::{FileAction, OpenTable};
use lakebinder_iceberg::spec::{
    NestedFieldRef, PrimitiveType, SchemaRef, SnapshotRef, TableMetadata, Transform,
};
use lakebinder_iceberg::{Entry, Filter, IcebergTable, PlannedFile, Pruning};
use lakebinder_lake::File;
use lakebinder_model::filter::Comparison;
use lakebinder_model::{Column, Error, ErrorKind, excerpt};

use self::deletes::DeleteFiles;
pub(super) use self::footers::FieldNames;
pub(crate) use self::history::{HISTORIES, history};
use super::files::DataFile;
use super::table::{Origin, TableColumn};
use super::{Table, Test, partitions};
use crate::error::{Fault, Result, SqlError, unsupported};
use crate::session::Session;
use crate::storage::Reading;
use crate::types::iceberg::{datum, default_value, of_iceberg, value_of_literal};
use crate::types::{Type, Value};

/// What `FOR … AS OF` says.
pub(crate) enum AsOf {
    Snapshot(i64),
    /// A branch or a tag.
    Reference(String),
    /// Milliseconds since 1970.
    Time(i64),
}

pub(super) struct Version {
    table: IcebergTable,
    snapshot: Option<SnapshotRef>,
    /// For each of the table's columns that files hold.
    fields: Vec<NestedFieldRef>,
    pub names: FieldNames,
    deletes: DeleteFiles,
}

/// A cause can name a column or quote its type.
pub(crate) fn metadata_failure(open: &OpenTable, error: Error) -> SqlError {
    let fault = match error.kind() {
        ErrorKind::InvalidInput => Fault::InvalidIceberg,
        ErrorKind::Unsupported => Fault::NotSupported,
        ErrorKind::Unavailable => Fault::Storage,
        ErrorKind::AccessDenied => Fault::Denied,
        _ => return error.into(),
    };
    match open.rights.is_limited() {
        false => fault.because(error.message()),
        true => fault.because(format!(
            "The files of {} cannot be read; only a reader of the whole table is told why",
            open.at.name
        )),
    }
}

impl Version {
    /// With the columns, which also replace those of `open`: the metadata file is what counts.
    pub fn open(
        session: &Session,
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
        // Grants name today's columns, so an earlier name must not uncover one.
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
                origin: Origin::Data(columns.len()),
                is_readable,
            });
        }
        // An equality delete may compare a column that has since been dropped.
        for field in other_fields(metadata, schema) {
            let Ok(kind) = of_iceberg(&field.field_type) else { continue };
            let (name, origin) = (FieldNames::of_other(field.id), Origin::Data(columns.len()));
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

    pub fn files(&self, table: &Table, test: &Test) -> Result<Vec<Arc<DataFile>>> {
        let Some(snapshot) = &self.snapshot else { return Ok(Vec::new()) };
        let control = &table.session.control;
        let check = || {
            control.check().map_err(|_| Error::new(ErrorKind::Cancelled, "The query was stopped."))
        };
        // How much is read would tell, at a workgroup's limit, of the statistics of hidden rows.
        let pruning = Pruning {
            filter: &self.filter(test),
            by_statistics: !table.is_restricted,
            check: &check,
        };
        let planned = self.table.plan_files(snapshot, &pruning);
        control.check()?;
        let planned = planned.map_err(|it| metadata_failure(&table.open, it))?;
        let folder = Arc::new(partitions::Folder {
            location: String::new(),
            keys: Vec::new(),
            name: String::new(),
            reading: Arc::new(Reading::of_iceberg()),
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
            Ok(Arc::new(DataFile { planned: Some(planned), ..file }))
        };
        planned.into_iter().map(file).collect()
    }

    fn data_file(
        &self,
        table: &Table,
        entry: &Entry,
        partition: &Arc<partitions::Folder>,
    ) -> Result<DataFile> {
        let failure = |error| metadata_failure(&table.open, error);
        let (permit, real) =
            self.table.files.permit(&entry.url, FileAction::Read).map_err(failure)?;
        let folder = real.parent().filter(|_| entry.size > 0);
        let folder = folder.ok_or_else(|| {
            failure(Error::invalid(format!("A manifest lists {}, which is no file.", entry.url)))
        })?;
        let file = File::named(real.name(), entry.size, entry.snapshot_id.cast_unsigned());
        Ok(DataFile { partition: Arc::clone(partition), permit, folder, file, planned: None })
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

    fn filter(&self, test: &Test) -> Filter {
        let each = |parts: &[Test]| parts.iter().map(|part| self.filter(part)).collect();
        let compare = |column: &usize, comparison, value: &Value<'_>| {
            let field = self.fields.get(*column)?;
            // Writers disagree on the order of UUIDs.
            let kind =
                field.field_type.as_primitive_type().filter(|it| **it != PrimitiveType::Uuid)?;
            Some(Filter::Compare(field.id, comparison, datum(value, kind)?))
        };
        let filter = match test {
            Test::All(parts) => Some(Filter::All(each(parts))),
            Test::Any(parts) => Some(Filter::Any(each(parts))),
            Test::Compare(column, comparison, value) => compare(column, *comparison, value),
            Test::In(column, values) => values
                .iter()
                .map(|it| compare(column, Comparison::Equal, it))
                .collect::<Option<_>>()
                .map(Filter::Any),
            Test::IsNull(column) => self.fields.get(*column).map(|it| Filter::IsNull(it.id)),
            Test::IsNotNull(column) => self.fields.get(*column).map(|it| Filter::IsNotNull(it.id)),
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
        .ok_or_else(|| Fault::NotFound.because(missing))
}

/// The plain columns of the other schemas that `schema` lacks, each as it was last.
fn other_fields(metadata: &TableMetadata, schema: &SchemaRef) -> Vec<NestedFieldRef> {
    let schemas = BTreeMap::from_iter(metadata.schemas_iter().map(|it| (it.schema_id(), it)));
    let mut seen = HashSet::<i32>::from_iter(schema.field_id_to_fields().keys().copied());
    let fields = schemas.values().rev().flat_map(|it| it.as_struct().fields());
    fields
        .filter(|field| field.field_type.is_primitive() && seen.insert(field.id))
        .cloned()
        .collect()
}
