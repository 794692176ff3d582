//! The new data files and delete files of one statement.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use lakebinder_catalog::{FileAction, Permit, TABLE_AS_RESULT};
use lakebinder_iceberg::spec::TableMetadata;
use lakebinder_iceberg::{Content, Entry, IcebergTable, Metrics};
use lakebinder_lake::{File, Folder, Lake, Upload, Uploaded};
use lakebinder_model::{Encryption, Location};
use lakebinder_sql_scan::iceberg::{ChangedTable, default_value, of_iceberg};
use lakebinder_sql_scan::storage_failure;
use lakebinder_sql_scan::write::{ChangedRows, WriteSpec, WrittenFile};
use lakebinder_sql_syntax::ast::Statement;
use lakebinder_sql_syntax::{ErrorCode, Result, Type, unsupported};
use lakebinder_sql_worker::protocol::Target;

use crate::statements::Execution;
use crate::worker::{FileStore, Output, Worker};

/// They are uploaded together.
const MAX_CLOSED_FILES: usize = 64;

/// The columns that a statement fills.
pub(super) fn targets_of(table: &TableMetadata) -> Result<Vec<Target>> {
    if table.properties().contains_key("encryption.key-id") {
        return unsupported("Writing an encrypted Iceberg table");
    }
    let mut targets = Vec::new();
    for field in table.current_schema().as_struct().fields() {
        let name = field.name.to_lowercase();
        let kind = of_iceberg(&field.field_type)
            .or_else(|what| unsupported(format!("Writing {what}, as in column {name},")))?;
        let default = default_value(&field.write_default, &kind);
        let default = default
            .map_or_else(|| unsupported(format!("The nested default of column {name}")), Ok)?;
        targets.push(Target { name, kind, default, declared: None });
    }
    Ok(targets)
}

pub(super) fn kinds_of(targets: &[Target]) -> Vec<Type> {
    targets.iter().map(|it| it.kind.clone()).collect()
}

pub(super) struct NewFiles<'a> {
    table: &'a IcebergTable,
    changed_table: Option<&'a ChangedTable>,
    permit: Arc<Permit>,
    folder: Location,
    /// How the manifests name the folder.
    url: String,
    created: usize,
    /// What the names of the files start with.
    pub prefix: String,
    pub added: Vec<(Entry, Metrics)>,
    pub changed_rows: ChangedRows,
    /// That of the files which these replace. The statement's own comes first.
    pub kept_encryption: Option<Encryption>,
}

impl NewFiles<'_> {
    pub fn data_files(&self) -> impl Iterator<Item = &Entry> {
        self.added.iter().map(|it| &it.0).filter(|it| it.content == Content::Data)
    }

    pub fn urls(&self) -> Vec<String> {
        self.data_files().map(|it| it.url.clone()).collect()
    }
}

impl Execution<'_> {
    /// With what Redshift has declared, if the table is a native one.
    pub(super) fn declared_targets(&self, table: &TableMetadata) -> Result<Vec<Target>> {
        let mut declared = self.session.native_target().into_iter().flat_map(|it| it.1);
        Ok(targets_of(table)?
            .into_iter()
            .map(|it| Target { declared: declared.next().cloned(), ..it })
            .collect())
    }

    /// Comes before the statement's first file.
    pub(super) fn begin_files<'a>(
        &self,
        table: &'a IcebergTable,
        changed_table: Option<&'a ChangedTable>,
    ) -> Result<NewFiles<'a>> {
        let url = table.data_folder()?;
        let (permit, folder) = table.files.permit(&url, FileAction::Write)?;
        let (for_manifests, manifests) =
            table.files.permit(&table.manifest_folder()?, FileAction::WriteMetadata)?;
        self.frontend.record_write(&[(&permit, &folder), (&for_manifests, &manifests)])?;
        let (prefix, changed_rows) = (self.file_prefix(table, &folder)?, ChangedRows::default());
        Ok(NewFiles {
            table,
            changed_table,
            permit,
            folder,
            url,
            created: 0,
            prefix,
            added: Vec::new(),
            changed_rows,
            kept_encryption: None,
        })
    }

    /// Rows and statistics that were written as a query's result stay marked when a later statement copies them.
    pub(super) fn file_prefix(&self, table: &IcebergTable, folder: &Location) -> Result<String> {
        let (prefix, current) =
            (self.frontend.file_prefix(folder), table.document.table()?.current_snapshot());
        let is_marked = |name: &str| name.contains(TABLE_AS_RESULT);
        let was_marked =
            current.and_then(|it| it.manifest_list().rsplit('/').next()).is_some_and(is_marked);
        Ok(if was_marked && !is_marked(&prefix) { prefix + TABLE_AS_RESULT } else { prefix })
    }

    /// Writes the rows of the query that was planned.
    pub(super) fn write_rows(&mut self, files: &mut NewFiles<'_>, spec: WriteSpec) -> Result<()> {
        let plan = self.prepare()?;
        self.store_files(files, |worker, output| worker.run(&plan, Some(spec), output))?;
        if matches!(self.statement, Statement::Optimize { .. }) {
            return Ok(());
        }
        self.check_open_partitions(
            HashSet::<_>::from_iter(files.data_files().map(Entry::partition)).len(),
        )
    }

    pub(super) fn encryption_of(
        &self,
        table: &IcebergTable,
        file: &Entry,
    ) -> Result<Option<Encryption>> {
        let (permit, location) = table.files.permit(&file.url, FileAction::Read)?;
        let Some(folder) = location.parent().and_then(|it| Folder::of(&permit).descendant(&it))
        else {
            return Ok(None);
        };
        let named = File::named(location.name(), file.size, 0);
        let found = self.session.lake.encryption_of(&folder, [&named].into_iter());
        found.map_err(|error| storage_failure(&file.url, &error))
    }

    pub(super) fn store_files<T>(
        &mut self,
        files: &mut NewFiles<'_>,
        run: impl FnOnce(&Worker<'_>, Output<'_>) -> Result<T>,
    ) -> Result<T> {
        let lake = &self.session.lake.encrypting(files.kept_encryption.as_ref());
        let spool = self.worker.spill_folder();
        let mut store =
            Store { lake, spool, files, closed: Vec::new(), written: &mut self.written };
        let outcome = run(&self.worker, Output::Files(&mut store))?;
        store.finish_closed().map(|()| outcome)
    }
}

struct Store<'a, 'b> {
    lake: &'a Lake,
    spool: &'a Path,
    files: &'a mut NewFiles<'b>,
    closed: Vec<Upload>,
    written: &'a mut Vec<Uploaded>,
}

impl Store<'_, '_> {
    fn finish_closed(&mut self) -> Result<()> {
        let finished = self.lake.finish_all(std::mem::take(&mut self.closed), self.written);
        finished.map_err(|error| ErrorCode::Storage.because(error.to_string()))
    }
}

impl FileStore for Store<'_, '_> {
    /// A statement can run several queries, so the files are counted here.
    fn create(&mut self, _: &[String], _: usize, suffix: &str) -> Result<Upload> {
        let NewFiles { permit, folder, url, created, prefix, .. } = self.files;
        let folder = Folder::of(permit).descendant(folder);
        let folder = folder
            .ok_or_else(|| ErrorCode::Denied.because(format!("Access to {url} is denied")))?;
        let name = format!("{prefix}-{:05}{suffix}", std::mem::replace(created, *created + 1));
        self.lake
            .create_spooled(&folder, &name, Some(self.spool))
            .map_err(|error| storage_failure(url, &error))
    }

    /// No reader finds a file before the commit names it, so it is finished with the next few.
    fn close(&mut self, file: Upload, written: WrittenFile) -> Result<()> {
        let url = format!("{}/{}", self.files.url, file.name());
        self.closed.push(file);
        if self.closed.len() == MAX_CLOSED_FILES {
            self.finish_closed()?;
        }
        let files = &mut *self.files;
        let data_file = |number| {
            let table = files.changed_table.ok_or_else(|| {
                ErrorCode::Internal.because("An insert has written a delete file")
            })?;
            Ok(table.file(number)?.data)
        };
        files.added.push(written.in_manifest(files.table.document.table()?, url, data_file)?);
        Ok(())
    }

    fn changed(&mut self, rows: ChangedRows) -> Result<()> {
        self.files.changed_rows.add(rows)
    }
}
