//! Hive tables, whose data files are whatever lies in the folders of their partitions.

mod buckets;
mod listing;
mod own_object;
mod partitions;
mod projection;
mod symlinks;

use std::sync::{Arc, Mutex, PoisonError};

use lakebinder_catalog::OpenTable;
use lakebinder_formats::{Source, has_extension};
use lakebinder_model::{Column, ColumnHistory};
use lakebinder_sql_syntax::{ErrorCode, FileFormat, Result, Type};

pub use self::buckets::Buckets;
pub(crate) use self::buckets::bucket_of;
pub use self::listing::data_files;
pub use self::own_object::OwnObject;
pub use self::partitions::{key_filter, partition_values};
pub use self::projection::templated_location;
use crate::files::{DataFile, Partition};
use crate::format::{AsOf, FileHandle, FileSource, MetadataTable, TableReader, TableVersion};
use crate::pushdown::PushdownPredicate;
use crate::readers::{self, Batches, ReadError, ReadRequest};
use crate::session::ScanSession;
use crate::storage::{StorageFormat, check_is_hive};
use crate::table::{ColumnSource, TableColumn};
use crate::{PruningPredicate, Rows, TableSource};

pub(crate) struct HiveReader;

impl TableReader for HiveReader {
    fn open(
        &self,
        _: &ScanSession,
        open: &mut OpenTable,
        as_of: Option<&AsOf>,
    ) -> Result<TableVersion> {
        if as_of.is_some() {
            return ErrorCode::NotSupported.err(format!(
                "{} is not an Iceberg or Delta table, and so has no versions",
                open.at.name
            ));
        }
        let history = ColumnHistory::of(&open.table.definition);
        let mut hidden_columns = vec![
            ColumnSource::Path,
            ColumnSource::FileSize,
            ColumnSource::FileTime,
            ColumnSource::PartitionPath,
        ];
        let storage = open.table.definition.storage.as_ref();
        hidden_columns.extend(
            storage.filter(|it| it.layout.number_of_buckets > 0).map(|_| ColumnSource::Bucket),
        );
        Ok(TableVersion {
            columns: hive_columns(open)?,
            hidden_columns,
            has_former_columns: history.columns.iter().any(|it| !it.is_current),
            files: Box::<HiveFolders>::default(),
        })
    }

    fn metadata_table(
        &self,
        _: &ScanSession,
        open: &OpenTable,
        suffix: &str,
    ) -> Result<MetadataTable> {
        ErrorCode::TableNotFound
            .err(format!("{} is not an Iceberg table, and so has no ${suffix}", open.at.name))
    }

    fn check_lists_partitions(&self, open: &OpenTable) -> Result<()> {
        if open.table.definition.keys().is_empty() {
            return ErrorCode::NotSupported
                .err(format!("Table {} is not partitioned", open.table.name));
        }
        Ok(())
    }
}

/// Keeps the partitions whose keys a worker is judging.
#[derive(Default)]
struct HiveFolders(Mutex<Vec<Partition>>);

impl FileSource for HiveFolders {
    fn partition_keys(&self, table: &TableSource, predicate: &PruningPredicate) -> Result<Rows> {
        let mut listed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *listed = partitions::folders(table, predicate)?;
        Ok(listed.iter().map(|it| it.keys.clone()).collect())
    }

    fn files(
        &self,
        table: &TableSource,
        predicate: &PruningPredicate,
        kept: Option<&[bool]>,
    ) -> Result<Vec<Arc<DataFile>>> {
        let listed = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let folders = match kept.filter(|it| it.len() == listed.len()) {
            Some(kept) => listed.into_iter().zip(kept).filter(|it| *it.1).map(|it| it.0).collect(),
            None => partitions::folders(table, predicate)?,
        };
        listing::of_folders(table, folders, predicate)
    }
}

pub(crate) struct HiveFile;

impl FileHandle for HiveFile {
    fn open(
        &self,
        request: &ReadRequest<'_>,
        pushdowns: Vec<PushdownPredicate>,
    ) -> Result<Batches, ReadError> {
        match readers::open(request, pushdowns, Arc::default()) {
            Err(_) if is_foreign(request)? => Ok(Box::new(std::iter::empty())),
            batches => batches,
        }
    }

    fn uses_serde(&self) -> bool {
        true
    }
}

fn hive_columns(open: &OpenTable) -> Result<Vec<TableColumn>> {
    let (definition, readable) = (&open.table.definition, open.rights.held.readable_columns());
    check_is_hive(definition)?;
    StorageFormat::new(definition, None)
        .map(drop)
        .or_else(|error| if definition.keys().is_empty() { Err(error) } else { Ok(()) })?;
    let column = |column: &Column, origin| {
        // Hive forbids a column with a key's name, and Glue does not. The key wins.
        let is_shadowed = matches!(origin, ColumnSource::Data(_))
            && definition.keys().iter().any(|key| key.name == column.name);
        let is_readable = readable.has(&column.name) && !is_shadowed;
        let kind = Type::of_column(column)
            .or_else(|error| if is_readable { Err(error) } else { Ok(Type::Unknown) })?;
        Ok(TableColumn { name: column.name.clone(), kind, origin, is_readable })
    };
    let data =
        definition.columns().iter().enumerate().map(|(at, it)| column(it, ColumnSource::Data(at)));
    let keys =
        definition.keys().iter().enumerate().map(|(at, it)| column(it, ColumnSource::Key(at)));
    data.chain(keys).collect()
}

/// Whether a file that lies among those of a crawled binary table is of another format, by its name and its start.
fn is_foreign(request: &ReadRequest<'_>) -> Result<bool, ReadError> {
    let (file, storage_format) =
        (&request.split.file, &request.split.file.partition.storage_format);
    let (extension, magic): (_, &[u8]) = match storage_format.format {
        FileFormat::Parquet => ("parquet", b"PAR"),
        FileFormat::Orc => ("orc", b"ORC"),
        FileFormat::Avro => ("avro", b"Obj"),
        _ => return Ok(false),
    };
    if !storage_format.is_crawled() || has_extension(file.name(), &[extension]) {
        return Ok(false);
    }
    Ok(!magic.starts_with(&file.open(&request.table.context)?.read(0..file.size.min(3))?))
}
