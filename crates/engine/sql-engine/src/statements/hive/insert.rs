//! INSERT into a Hive table, and how rows get into the files of their partitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use lakebinder_catalog::{FileAction, OpenTable, Permit};
use lakebinder_lake::Folder;
use lakebinder_model::{
    Column, ColumnHistory, ColumnMapping, HIVE_NULL, Location, TableDefinition,
};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::{Value, text};
use lakebinder_sql_scan::write::{Compression, FileWriter};
use lakebinder_sql_scan::{LocationPermits, StorageFormat, check_is_hive, storage_failure};
use lakebinder_sql_syntax::ast::{ObjectName, Query};
use lakebinder_sql_syntax::{At, ErrorCode, FileFormat, Result, Type, unsupported};

use super::alter::{edits_of, new_partition};
use crate::plan::Relation;
use crate::statements::Execution;
use crate::statements::insert::{
    MAX_BUFFERED_BYTES, MAX_PARTITIONS, Target, arranged, too_many_partitions,
};

pub(super) struct Destination {
    pub permit: Arc<Permit>,
    pub folder: Location,
    pub storage_format: Arc<StorageFormat>,
    pub compression: Compression,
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
        check_is_writable(table).at(name.at)?;
        let mut planner = self.planner();
        let rows = planner.plan(query)?;
        let target = |column: &Column| {
            Ok(Target {
                name: column.name.clone(),
                kind: Type::of_column(column)?,
                default: Value::Null,
            })
        };
        let targets = table.all_columns().map(target).collect::<Result<Vec<_>>>().at(name.at)?;
        let fields = arranged(&rows, &targets, named).at(name.at)?;
        let rows = planner.project(rows.plan, fields)?;
        let session = self.session.for_scan();
        let (permits, mut edits) =
            (LocationPermits::new(&session, open, &[FileAction::Write]), edits_of(open));
        self.write(&rows, table, |run, values| {
            let existing = if values.is_empty() { None } else { run.partition(&open.at, values)? };
            let new = new_partition(table, values.to_vec(), None);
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
            let listing = run
                .session
                .lake
                .list(&Folder::of(&permit))
                .map_err(|error| storage_failure(&folder, &error));
            if values.is_empty() && listing?.files.iter().any(|file| file.name.is_empty()) {
                return unsupported("INSERT into a table that is one file");
            }
            // Rows would be lost if a compaction moved the partition to another folder before the commit.
            let own_location = own.and_then(|it| it.0.location.clone());
            edits.unmoved_partitions.extend(
                (!values.is_empty() && existing.is_some()).then(|| (values.to_vec(), own_location)),
            );
            edits
                .added_partitions
                .extend((existing.is_none() && !values.is_empty()).then_some(new));
            Ok(Destination { permit, folder, storage_format, compression })
        })?;
        self.commit_edits(open.at.clone(), edits);
        Ok(())
    }

    /// The rows have the table's columns and then its keys. Returns the values of the partitions written.
    pub(super) fn write(
        &mut self,
        rows: &Relation,
        table: &TableDefinition,
        mut destination: impl FnMut(&Self, &[String]) -> Result<Destination>,
    ) -> Result<Vec<Vec<String>>> {
        let columns = table
            .all_columns()
            .map(|it| Ok((it.name.clone(), Type::of_column(it)?)))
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
        let (plan, mut files, mut count) =
            (self.prepare(rows)?, BTreeMap::<Vec<String>, FileWriter>::new(), 0);
        self.executor.run(self.session, &plan, |batch| {
            count += batch.num_rows();
            let (parts, mut new) = (by_partition(&batch, keys)?, Vec::new());
            for (values, _) in parts.iter().filter(|(values, _)| !files.contains_key(values)) {
                if files.len() + new.len() == MAX_PARTITIONS {
                    return too_many_partitions();
                }
                new.push((values, destination(self, values)?));
            }
            if !new.is_empty() {
                let folders = Vec::from_iter(new.iter().map(|(_, it)| (&*it.permit, &it.folder)));
                self.frontend.record_write(&folders)?;
            }
            for (values, Destination { permit, folder, storage_format, compression }) in new {
                let inside = Folder::of(&permit).descendant(&folder).ok_or_else(|| {
                    ErrorCode::Denied.because(format!("Access to {folder} is denied"))
                })?;
                let name = format!("{}-{:05}", self.frontend.file_prefix(&folder), files.len());
                let create = |suffix: &str| {
                    self.session
                        .lake
                        .create(&inside, &format!("{name}{suffix}"))
                        .map_err(|error| storage_failure(&folder, &error))
                };
                let columns = if storage_format.mapping == ColumnMapping::Header {
                    &as_crawled
                } else {
                    data
                };
                files.insert(
                    values.clone(),
                    FileWriter::new(columns, storage_format, compression, create)?,
                );
            }
            for (values, arrays) in &parts {
                files.get_mut(values).map(|file| file.write(arrays)).transpose()?;
            }
            if files.values().map(FileWriter::buffered).sum::<usize>() > MAX_BUFFERED_BYTES {
                files.values_mut().try_for_each(FileWriter::flush)?;
            }
            Ok(())
        })?;
        let partitions = files.keys().filter(|values| !values.is_empty()).cloned().collect();
        self.unfinished = files.into_values().map(FileWriter::close).collect::<Result<_>>()?;
        let urls = self.unfinished.iter().map(|it| it.url().to_owned()).collect();
        self.report(count, urls).map(|()| partitions)
    }
}

fn check_is_writable(table: &TableDefinition) -> Result<()> {
    check_is_hive(table)?;
    if table.storage.as_ref().is_some_and(|it| it.layout.number_of_buckets > 0) {
        unsupported("INSERT into a table with buckets")
    } else if table
        .parameters
        .iter()
        .flatten()
        .any(|(key, _)| key.eq_ignore_ascii_case("storage.location.template"))
    {
        unsupported("INSERT into a table with a storage.location.template")
    } else if table.columns().is_empty() {
        ErrorCode::InvalidMetadata.err("The table has no columns")
    } else {
        Ok(())
    }
}

/// The columns before the keys, for the rows of each partition.
fn by_partition(
    batch: &RecordBatch,
    keys: &[(String, Type)],
) -> Result<Vec<(Vec<String>, Vec<ArrayRef>)>> {
    let (data, values) = batch.columns().split_at(batch.num_columns() - keys.len());
    if keys.is_empty() {
        return Ok(Vec::from_iter((batch.num_rows() > 0).then(|| (Vec::new(), data.to_vec()))));
    }
    let readers: Vec<_> = values
        .iter()
        .zip(keys)
        .map(|(array, (_, kind))| (Reader::new(array, kind), kind))
        .collect();
    let mut rows = BTreeMap::<_, Vec<u32>>::new();
    for row in 0..batch.num_rows() {
        let text = |(reader, kind): &(Reader<'_>, &Type)| match reader.get(row) {
            value if value.is_null() || kind.is_text() && value.text().is_empty() => {
                HIVE_NULL.to_owned()
            }
            value => text::render(&value, kind).into_owned(),
        };
        rows.entry(readers.iter().map(text).collect::<Vec<_>>()).or_default().push(row as u32);
    }
    rows.into_iter()
        .map(|(values, rows)| Ok((values, take_arrays(data, &UInt32Array::from(rows), None)?)))
        .collect()
}
