//! INSERT into a Hive table, and how rows get into the files of their partitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use lakebinder_catalog::{FileAction, OpenTable, Permit};
use lakebinder_lake::{Folder, Upload};
use lakebinder_model::{Column, ColumnHistory, ColumnMapping, Location, TableDefinition};
use lakebinder_sql_functions::Value;
use lakebinder_sql_scan::write::{
    BUCKET_MARK, Compression, FileSettings, HiveTarget, MAX_PARTITIONS, WriteSpec, WrittenFile,
    too_many_partitions,
};
use lakebinder_sql_scan::{
    Buckets, LocationPermits, OwnObject, StorageFormat, check_is_hive, storage_failure,
    templated_location,
};
use lakebinder_sql_syntax::ast::{ObjectName, Query};
use lakebinder_sql_syntax::{At, Dialect, ErrorCode, FileFormat, Result, Type, unsupported};
use lakebinder_sql_worker::protocol::Target;

use super::alter::{edits_of, new_partition};
use crate::statements::Execution;
use crate::worker::{FileStore, Output};

pub(super) struct Destination {
    pub permit: Arc<Permit>,
    pub folder: Location,
    pub settings: FileSettings,
}

impl Execution<'_> {
    pub(super) fn insert_hive(
        &mut self,
        name: &ObjectName,
        open: &OpenTable,
        named: Option<&[String]>,
        query: &Query,
    ) -> Result<()> {
        let table = &open.table.definition;
        let targets = targets_of(table, self.session.dialect).at(name.at)?;
        self.worker.plan_insert(query, &targets, named).at(name.at)?;
        let session = self.session.for_scan();
        let (permits, mut edits) =
            (LocationPermits::new(&session, open, &[FileAction::Write]), edits_of(open));
        edits.added_lineage = self.written_lineage(&targets)?;
        self.write(table, |run, values| {
            // Queries on a projected table pass over the catalog's partitions.
            let templated = templated_location(&session, table, values)?;
            let is_listed = !values.is_empty() && templated.is_none();
            let existing = if is_listed { run.partition(&open.at, values)? } else { None };
            let new = new_partition(table, values.to_vec(), templated);
            let own = existing.as_ref().and_then(|it| Some((it.storage.as_ref()?, &it.parameters)));
            let location = own
                .map(|it| it.0)
                .into_iter()
                .chain(&new.storage)
                .find_map(|it| it.location.as_deref().filter(|it| !it.is_empty()));
            let ((permit, folder), storage_format) = (
                permits.permit(location.unwrap_or_default())?,
                Arc::new(StorageFormat::new(table, own)?),
            );
            let is_moved = |(at, own): (usize, &Option<usize>)| own.is_some_and(|it| it != at);
            if storage_format.mapping == ColumnMapping::Position
                && storage_format.positions.iter().enumerate().any(is_moved)
            {
                return unsupported(
                    "Writing into a partition whose columns are in another order than its table's",
                );
            }
            let keys: &[_] = match storage_format.format {
                FileFormat::Parquet => &["parquet.compression", "parquet.compress"],
                FileFormat::Orc => &["orc.compress"],
                FileFormat::Avro => &["avro.output.codec"],
                _ => &[],
            };
            let chosen =
                keys.iter().chain(&["write.compression"]).find_map(|key| storage_format.get(key));
            let compression = Compression::named(chosen, None, storage_format.format)?;
            let as_spelt = if values.is_empty() { table.location() } else { location };
            let is_one_file = || {
                let own = Folder::of(&permit).descendant(&folder).unwrap_or(Folder::of(&permit));
                OwnObject::of(as_spelt.unwrap_or_default(), storage_format.is_crawled())
                    .is_one_file(&run.session.lake, &own)
                    .map_err(|error| storage_failure(&folder, &error))
            };
            let may_have_rows = values.is_empty() || existing.is_some();
            if may_have_rows && is_one_file()? {
                return unsupported("INSERT into a table or a partition that is one file");
            }
            // Rows would be lost if a compaction moved the partition to another folder before the commit.
            let own_location = own.and_then(|it| it.0.location.clone());
            edits.unmoved_partitions.extend(
                (!values.is_empty() && existing.is_some()).then(|| (values.to_vec(), own_location)),
            );
            edits.added_partitions.extend((existing.is_none() && is_listed).then_some(new));
            Ok(Destination {
                permit,
                folder,
                settings: FileSettings { storage_format, compression },
            })
        })?;
        self.commit_edits(open.at.clone(), edits);
        Ok(())
    }

    /// The query that was planned gives the table's columns and then its keys. Returns the values of the partitions written.
    pub(super) fn write(
        &mut self,
        table: &TableDefinition,
        destination: impl FnMut(&Self, &[String]) -> Result<Destination>,
    ) -> Result<Vec<Vec<String>>> {
        let columns = table
            .all_columns()
            .map(|it| Ok((it.name.clone(), written_type(it, self.session.dialect)?)))
            .collect::<Result<Vec<_>>>()?;
        let (data, keys) = columns.split_at(table.columns().len());
        // With a renamed column's new name in its header, a file would look foreign to the next crawl.
        let history = ColumnHistory::of(table);
        let (names, mut as_crawled) = (history.names_in_files(), data.to_vec());
        for (name, _) in &mut as_crawled {
            if let Some(first) = names.get(name.as_str()).and_then(|all| all.last()) {
                *name = (*first).to_owned();
            }
        }
        let keys = keys.iter().map(|it| it.1.clone()).collect();
        let buckets = Buckets::of_table(table);
        self.worker.has_one_writer = buckets.is_some();
        let bucket_count = buckets.as_ref().map_or(1, |it| it.count as usize);
        let (plan, target) = (
            self.prepare()?,
            HiveTarget { columns: data.to_vec(), in_header: as_crawled, keys, buckets },
        );
        let mut store = HiveFiles {
            run: self,
            destination,
            partitions: BTreeMap::new(),
            files: Vec::new(),
            rows: 0,
        };
        self.worker.run(&plan, Some(WriteSpec::Hive(target)), Output::Files(&mut store))?;
        let HiveFiles { partitions, mut files, rows, .. } = store;
        self.check_open_partitions(partitions.len() * bucket_count)?;
        files.sort_by(|own, other| own.url().cmp(other.url()));
        let urls = files.iter().map(|it| it.url().to_owned()).collect();
        self.unfinished = files;
        self.report(rows, urls)
            .map(|()| partitions.into_keys().filter(|values| !values.is_empty()).collect())
    }
}

struct HiveFiles<'a, 'b, F> {
    run: &'a Execution<'b>,
    destination: F,
    partitions: BTreeMap<Vec<String>, Destination>,
    files: Vec<Upload>,
    rows: usize,
}

impl<'b, F: FnMut(&Execution<'b>, &[String]) -> Result<Destination>> FileStore
    for HiveFiles<'_, 'b, F>
{
    /// Several workers can open the same partition.
    fn open_partitions(&mut self, partitions: Vec<Vec<String>>) -> Result<Vec<FileSettings>> {
        let mut new = Vec::new();
        for values in partitions.iter().filter(|it| !self.partitions.contains_key(*it)) {
            if self.partitions.len() + new.len() == MAX_PARTITIONS {
                return too_many_partitions(MAX_PARTITIONS);
            }
            new.push((values.clone(), (self.destination)(self.run, values)?));
        }
        if !new.is_empty() {
            self.run.frontend.record_write(&Vec::from_iter(
                new.iter().map(|(_, it)| (&*it.permit, &it.folder)),
            ))?;
        }
        self.partitions.extend(new);
        Ok(partitions.iter().map(|it| self.partitions[it].settings.clone()).collect())
    }

    fn create(&mut self, partition: &[String], number: usize, suffix: &str) -> Result<Upload> {
        let Some(Destination { permit, folder, .. }) = self.partitions.get(partition) else {
            return ErrorCode::Internal.err("A file was begun before its partition");
        };
        let inside = Folder::of(permit).descendant(folder);
        let inside = inside
            .ok_or_else(|| ErrorCode::Denied.because(format!("Access to {folder} is denied")))?;
        let Execution { session, frontend, worker, .. } = self.run;
        // Some readers take a partition's files, in order of name, for its buckets.
        let number = if suffix.starts_with(BUCKET_MARK) { 0 } else { number };
        let name = format!("{}-{number:05}{suffix}", frontend.file_prefix(folder));
        session
            .lake
            .create_spooled(&inside, &name, Some(worker.spill_folder()))
            .map_err(|error| storage_failure(folder, &error))
    }

    fn close(&mut self, file: Upload, written: WrittenFile) -> Result<()> {
        self.rows += written.rows;
        self.files.push(file);
        Ok(())
    }
}

/// Hive's `timestamp` has milliseconds in Athena, and microseconds in Redshift.
pub(super) fn written_type(column: &Column, dialect: Dialect) -> Result<Type> {
    let kind = Type::of_column(column)?;
    Ok(if dialect == Dialect::Redshift { kind.with_microseconds() } else { kind })
}

/// The columns and the keys of a table that rows can be inserted into.
pub(in crate::statements) fn targets_of(
    table: &TableDefinition,
    dialect: Dialect,
) -> Result<Vec<Target>> {
    check_is_hive(table)?;
    if table.storage.as_ref().is_some_and(|it| it.layout.number_of_buckets > 0) {
        return unsupported("INSERT into a table with buckets");
    } else if table.columns().is_empty() {
        return ErrorCode::InvalidMetadata.err("The table has no columns");
    }
    let target = |column: &Column| {
        Ok(Target {
            name: column.name.clone(),
            kind: written_type(column, dialect)?,
            default: Value::Null,
            declared: None,
        })
    };
    table.all_columns().map(target).collect()
}
