//! A table that the server has opened for a query. It finds the files that a worker asks for.

use std::sync::Arc;

use lakebinder_catalog::{OpenTable, WriteSnapshot};
use lakebinder_model::{ColumnHistory, Permissions};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use crate::files::DataFile;
use crate::format::{AsOf, FileSource, TableFormat, TableVersion};
use crate::policy::{Policy, PolicySpec, sees_every_cell};
use crate::readers::properties;
use crate::session::ScanSession;
use crate::table::{
    ColumnSource, Definition, FILE_NUMBER, ROW_ID, ROW_POSITION, ROW_SEQUENCE, TableColumn,
    TableSpec,
};
use crate::{PruningPredicate, Rows};

pub struct TableSource {
    pub(crate) session: ScanSession,
    pub(crate) open: OpenTable,
    pub spec: Arc<TableSpec>,
    files: Box<dyn FileSource>,
    pub(crate) snapshot: WriteSnapshot,
}

impl TableSource {
    /// `number` is what the worker will call it.
    pub fn new(
        session: &ScanSession,
        open: OpenTable,
        as_of: Option<&AsOf>,
        number: usize,
    ) -> Result<Self> {
        let reader = TableFormat::of(&open.table.definition).reader();
        Self::of_version(session, open, number, |open| reader.open(session, open, as_of))
    }

    pub(crate) fn of_version(
        session: &ScanSession,
        mut open: OpenTable,
        number: usize,
        version: impl FnOnce(&mut OpenTable) -> Result<TableVersion>,
    ) -> Result<Self> {
        check_may_select(&open)?;
        let TableVersion { mut columns, hidden_columns, has_former_columns, files } =
            version(&mut open)?;
        // A grant on all of today's columns does not cover those that a file or a snapshot still has.
        let sees_all = if has_former_columns {
            open.rights.held.is_unrestricted()
        } else {
            sees_every_cell(&open)
        };
        let uncut = if session.reads_whole_values { widen(&mut columns) } else { Vec::new() };
        let (policy, is_restricted) = (PolicySpec::new(&open, &columns), !sees_all);
        if is_restricted {
            session.context.restrict();
        } else {
            let of_files = [
                ("$path", Type::TEXT, ColumnSource::Path),
                ("$file_size", Type::BigInt, ColumnSource::FileSize),
                ("$file_modified_time", Type::TimestampTz(3), ColumnSource::FileTime),
                ("$partition", Type::TEXT, ColumnSource::PartitionPath),
                ("$bucket", Type::Integer, ColumnSource::Bucket),
                (ROW_ID, Type::BigInt, ColumnSource::RowId),
                (ROW_SEQUENCE, Type::BigInt, ColumnSource::RowSequence),
                (FILE_NUMBER, Type::BigInt, ColumnSource::FileNumber),
                (ROW_POSITION, Type::BigInt, ColumnSource::RowPosition),
            ];
            let is_changed = hidden_columns.contains(&ColumnSource::FileNumber);
            columns.extend(of_files.into_iter().filter(|it| hidden_columns.contains(&it.2)).map(
                |(name, kind, origin)| TableColumn {
                    name: name.into(),
                    kind,
                    origin,
                    is_readable: is_changed || origin != ColumnSource::RowPosition,
                },
            ));
        }
        let declared = &open.table.definition;
        let definition = Definition {
            columns: declared.columns().to_vec(),
            keys: declared.keys().iter().map(|it| it.name.clone()).collect(),
            history: ColumnHistory::of(declared).into_owned(),
            properties: properties::of_table(declared),
            updated_at: open.table.updated_at,
        };
        let (name, has_all_rights) =
            (open.table.name.to_string(), open.rights.held.is_unrestricted());
        let spec = TableSpec {
            number,
            name,
            columns,
            policy,
            uncut,
            is_restricted,
            has_all_rights,
            definition,
        };
        // A policy that cannot be applied is a denial, which the server must audit.
        Policy::new(&spec)?;
        let snapshot = session.snapshot_for(&open)?;
        Ok(Self { session: session.clone(), open, spec: spec.into(), files, snapshot })
    }

    /// See [`ScanServer::partition_keys`](crate::ScanServer::partition_keys).
    pub fn partition_keys(&self, predicate: &PruningPredicate) -> Result<Rows> {
        self.files.partition_keys(self, predicate)
    }

    /// See [`ScanServer::files`](crate::ScanServer::files).
    pub fn files(
        &self,
        predicate: &PruningPredicate,
        kept: Option<&[bool]>,
    ) -> Result<Vec<Arc<DataFile>>> {
        self.files.files(self, predicate, kept)
    }
}

/// Returns the columns' former types, in which row filters test them, so that those pass the same rows in every dialect.
fn widen(columns: &mut [TableColumn]) -> Vec<(String, Type)> {
    let former = |column: &mut TableColumn| {
        let wide = match column.kind {
            Type::Varchar(Some(_)) | Type::Char(_)
                if matches!(column.origin, ColumnSource::Data(_)) =>
            {
                Type::TEXT
            }
            _ => column.kind.with_microseconds(),
        };
        (wide != column.kind)
            .then(|| (column.name.clone(), std::mem::replace(&mut column.kind, wide)))
    };
    columns.iter_mut().filter_map(former).collect()
}

pub(crate) fn check_may_select(open: &OpenTable) -> Result<()> {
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
    Ok(())
}
