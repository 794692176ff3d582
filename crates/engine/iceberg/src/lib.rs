//! Iceberg tables and views. The catalog holds a pointer to each one's metadata file, and a commit
//! writes the next file and swaps the pointer. Every call takes a [`Caller`], and blocks.

mod commit;
mod creation;
mod definition;
mod document;
mod entry;
mod error;
mod field_ids;
mod files;
mod filter;
mod manifests;
mod name_mapping;
mod native;
mod purge;
mod reachable;
mod rewrite;
mod scan;
mod schema;
mod specs;
mod time_transforms;
mod transforms;
mod updates;
mod vacuum;
mod views;
mod write;

use std::str::FromStr;
use std::sync::Arc;

pub use iceberg::{TableRequirement, TableUpdate, ViewUpdate, spec};
use lakebinder_catalog::{Catalog, OpenTable};
use lakebinder_lake::Lake;
use lakebinder_model::{Caller, Error, IcebergKind, Result, TableRef};

pub use commit::{Commit, Draft};
pub use creation::{NewTable, format_version};
pub use document::Document;
use document::DocumentCache;
pub use entry::{Content, Entry, Metrics, Partition, reserved_ids};
pub use error::{from_json, guarded};
pub use field_ids::hints_for_commit;
pub use files::TableFiles;
pub use filter::Filter;
pub use manifests::decoded;
pub use name_mapping::{NAME_MAPPING, updates_to_schema};
pub use rewrite::{
    DATA_FILE_THRESHOLD, DELETE_FILE_THRESHOLD, files_to_rewrite, target_file_bytes,
};
pub use scan::{PlannedFile, Pruning};
pub use schema::{
    check_evolution, columns_of, parse_schema, schema_of_columns, with_added_columns,
};
pub use specs::partition_types;
pub use transforms::partition_value;
pub use updates::parse_update;
use vacuum::SelfContained;
pub use vacuum::{Expired, OrphanSearch, Retention, Vacuum, Vacuumed};
pub use views::{NewView, VIEW_DIALECT, VIEW_NAMESPACE, ViewCommit};
pub use write::{AllowedDeletes, ReadSet, Removal, SnapshotChange};

#[derive(Clone)]
pub struct Iceberg {
    pub catalog: Arc<Catalog>,
    pub lake: Lake,
    documents: Arc<DocumentCache>,
    self_contained: Arc<SelfContained>,
}

/// One version of a table or view, as one caller has it.
pub struct IcebergTable {
    pub files: TableFiles,
    pub document: Arc<Document>,
}

impl Iceberg {
    pub fn new(catalog: Arc<Catalog>, lake: Lake) -> Self {
        Self { catalog, lake, documents: Arc::default(), self_contained: Arc::default() }
    }

    /// For a client that will be shown the metadata.
    pub fn load(&self, caller: &Caller, at: &TableRef, kind: IcebergKind) -> Result<IcebergTable> {
        self.read(self.open_for_client(caller, at, kind, false)?, kind)
    }

    /// As [`Self::load`], for a client that will also open the table's files itself.
    pub fn load_with_permits(&self, caller: &Caller, at: &TableRef) -> Result<IcebergTable> {
        self.read(self.open_for_client(caller, at, IcebergKind::Table, true)?, IcebergKind::Table)
    }

    /// As [`Self::load`], but `None` where that would have to read a file.
    pub fn load_if_cached(
        &self,
        caller: &Caller,
        at: &TableRef,
        kind: IcebergKind,
    ) -> Result<Option<Arc<Document>>> {
        let files = self.open_for_client(caller, at, kind, false)?;
        let open = files.stored()?;
        files.permit(current_file(open)?, lakebinder_catalog::FileAction::ReadMetadata)?;
        Ok(self.documents.get(open.table.id, current_file(open)?, kind))
    }

    /// For the server's own use. Whoever holds it must show no more than the caller's rights allow.
    pub fn open(&self, caller: &Caller, open: OpenTable) -> Result<IcebergTable> {
        check_kind(&open, IcebergKind::Table)?;
        self.read(TableFiles::of_stored(self, caller, open, None), IcebergKind::Table)
    }

    /// The catalog's entry alone, for which no file is read.
    pub fn find(&self, caller: &Caller, at: &TableRef, kind: IcebergKind) -> Result<OpenTable> {
        let open = self.catalog.files().open_table(caller, at)?;
        check_kind(&open, kind).map(|()| open)
    }

    fn open_for_client(
        &self,
        caller: &Caller,
        at: &TableRef,
        kind: IcebergKind,
        opens_files: bool,
    ) -> Result<TableFiles> {
        let table = self.catalog.files().open_for_client(caller, at, opens_files)?;
        check_kind(&table.open, kind)?;
        let permit = table.metadata.ok_or_else(|| no_file(&table.open))??;
        let mut files = TableFiles::of_stored(self, caller, table.open, Some(permit));
        files.client_permits = table.files;
        Ok(files)
    }

    fn read(&self, files: TableFiles, kind: IcebergKind) -> Result<IcebergTable> {
        let open = files.stored()?;
        let (id, file) = (open.table.id, current_file(open)?);
        // The permit is checked even on a cache hit, since another caller may have loaded the document.
        files.permit(file, lakebinder_catalog::FileAction::ReadMetadata)?;
        let document = match self.documents.get(id, file, kind) {
            Some(known) => known,
            None => self.documents.keep(id, files.read_document(file, kind)?.into()),
        };
        Ok(IcebergTable { files, document })
    }
}

impl IcebergTable {
    /// The same table as it is now.
    pub fn latest(&self) -> Result<Self> {
        let (TableFiles { iceberg, caller, .. }, known) = (&self.files, self.files.stored()?);
        // A native table's transaction finds out about other commits itself.
        let open = if known.is_native() {
            known.clone()
        } else {
            iceberg.catalog.files().open_table(caller, &known.at)?
        };
        if open.table.id != known.table.id {
            return Err(error::conflict(format!("Table {} was replaced meanwhile.", open.at.name)));
        }
        iceberg.open(caller, open)
    }
}

/// `None` if the table lacks the property, or if its value is not of this type.
pub fn property<T: FromStr>(table: &spec::TableMetadata, name: &str) -> Option<T> {
    table.properties().get(name)?.trim().to_ascii_lowercase().parse().ok()
}

fn check_kind(open: &OpenTable, kind: IcebergKind) -> Result<()> {
    if open.table.definition.iceberg_kind() == Some(kind) {
        return Ok(());
    }
    Err(Error::not_found(format!("{} is not an Iceberg {}.", open.at.name, kind.word())))
}

fn current_file(open: &OpenTable) -> Result<&str> {
    open.table.definition.iceberg_file().ok_or_else(|| no_file(open))
}

fn no_file(open: &OpenTable) -> Error {
    Error::invalid(format!(
        "The Iceberg table {} has no parameter metadata_location.",
        open.at.name
    ))
}
