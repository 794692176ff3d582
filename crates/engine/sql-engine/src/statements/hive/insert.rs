//! INSERT, and how every statement that writes gets rows into the files of their partitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use lakebinder_catalog::{FileAction, Permit};
use lakebinder_lake::Folder;
use lakebinder_model::{
    Column, ColumnHistory, ColumnMapping, HIVE_NULL, Location, Permissions, TableDefinition,
};

use super::Run;
use super::alter::{edits_of, new_partition};
use crate::error::{At, Fault, Result, unsupported};
use crate::functions::kernel::Typed;
use crate::functions::operators::cast;
use crate::functions::row_by_row;
use crate::plan::{Field, Relation};
use crate::scan::{Places, storage_failure};
use crate::storage::{FileFormat, Reading, check_is_plain};
use crate::syntax::ast::{ObjectName, Query};
use crate::types::arrays::Reader;
use crate::types::{Type, Value, text};
use crate::write::{Compression, FileWriter};

pub(super) const MOST_PARTITIONS: usize = 1000;
/// Of all open files together.
pub(super) const MOST_BUFFERED_BYTES: usize = 256 << 20;

/// A column that is filled.
pub(super) struct Target {
    pub name: String,
    pub kind: Type,
    pub default: Value<'static>,
}

pub(super) struct Destination {
    pub permit: Arc<Permit>,
    pub folder: Location,
    pub reading: Arc<Reading>,
    pub compression: Compression,
}

impl Run<'_> {
    pub(super) fn insert(
        &mut self,
        name: &ObjectName,
        named: Option<&[String]>,
        query: &Query,
    ) -> Result<()> {
        let open = self.open_to_change(name, Permissions::INSERT).at(name.at)?;
        let table = &open.table.definition;
        if table.iceberg_kind().is_some() {
            return self.insert_iceberg(&open, named, query).at(name.at);
        }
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
        let (places, mut edits) =
            (Places::new(self.session, &open, &[FileAction::Write]), edits_of(&open));
        self.write(&rows, table, |run, values| {
            let existing = if values.is_empty() { None } else { run.partition(&open.at, values)? };
            let new = new_partition(table, values.to_vec(), None);
            let own = existing.as_ref().and_then(|it| Some((it.storage.as_ref()?, &it.parameters)));
            let location = own
                .map(|it| it.0)
                .into_iter()
                .chain(&new.storage)
                .find_map(|it| it.location.as_deref().filter(|it| !it.is_empty()));
            let ((permit, folder), reading) =
                (places.permit(location.unwrap_or_default())?, Arc::new(Reading::new(table, own)?));
            let is_moved = |(at, own): (usize, &Option<usize>)| own.is_some_and(|it| it != at);
            if reading.mapping == ColumnMapping::Position
                && reading.positions.iter().enumerate().any(is_moved)
            {
                return unsupported(
                    "Writing into a partition whose columns are in another order than its table's",
                );
            }
            let keys: &[_] = match reading.format {
                FileFormat::Parquet => &["parquet.compression", "parquet.compress"],
                FileFormat::Orc => &["orc.compress"],
                FileFormat::Avro => &["avro.output.codec"],
                _ => &[],
            };
            let chosen = keys.iter().chain(&["write.compression"]).find_map(|key| reading.get(key));
            let compression = Compression::named(chosen, None, reading.format)?;
            let listing = run
                .session
                .lake
                .list(&Folder::of(&permit))
                .map_err(|error| storage_failure(&folder, &error));
            if values.is_empty() && listing?.files.iter().any(|file| file.name.is_empty()) {
                return unsupported("INSERT into a table that is one file");
            }
            // Rows that go to a folder which a compaction has left would be lost.
            let place = own.and_then(|it| it.0.location.clone());
            edits.unmoved_partitions.extend(
                (!values.is_empty() && existing.is_some()).then(|| (values.to_vec(), place)),
            );
            edits
                .added_partitions
                .extend((existing.is_none() && !values.is_empty()).then_some(new));
            Ok(Destination { permit, folder, reading, compression })
        })?;
        self.ending.edits = Some((open.at.clone(), edits));
        Ok(())
    }

    /// Rows under the output location are results, and so not for everyone who can reach that.
    pub(super) fn prefix_of_files_in(&self, folder: &Location) -> String {
        let mark =
            match self.admission.output.as_ref().is_some_and(|it| it.location().contains(folder)) {
                true if self.query.subkind == "UNLOAD" => lakebinder_catalog::UNLOADED_AS_RESULT,
                true => lakebinder_catalog::TABLE_AS_RESULT,
                false => "",
            };
        format!("{}{mark}", self.query.id)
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
        self.runner.run(self.session, &plan, |batch| {
            count += batch.num_rows();
            let (parts, mut new) = (by_partition(&batch, keys)?, Vec::new());
            for (values, _) in parts.iter().filter(|(values, _)| !files.contains_key(values)) {
                if files.len() + new.len() == MOST_PARTITIONS {
                    return too_many_partitions();
                }
                new.push((values, destination(self, values)?));
            }
            if !new.is_empty() {
                let folders = Vec::from_iter(new.iter().map(|(_, it)| (&*it.permit, &it.folder)));
                self.session.catalog.record_write(&self.query.id, &folders)?;
            }
            for (values, Destination { permit, folder, reading, compression }) in new {
                let inside = Folder::of(&permit)
                    .descendant(&folder)
                    .ok_or_else(|| Fault::Denied.because(format!("{folder} is closed to you")))?;
                let name = format!("{}-{:05}", self.prefix_of_files_in(&folder), files.len());
                let create = |suffix: &str| {
                    self.session
                        .lake
                        .create(&inside, &format!("{name}{suffix}"))
                        .map_err(|error| storage_failure(&folder, &error))
                };
                let columns =
                    if reading.mapping == ColumnMapping::Header { &as_crawled } else { data };
                files.insert(
                    values.clone(),
                    FileWriter::new(columns, reading, compression, create)?,
                );
            }
            for (values, arrays) in &parts {
                files.get_mut(values).map(|file| file.write(arrays)).transpose()?;
            }
            if files.values().map(FileWriter::buffered).sum::<usize>() > MOST_BUFFERED_BYTES {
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

pub(super) fn too_many_partitions() -> Result<()> {
    Fault::TooManyPartitions
        .err(format!("Exceeded limit of {MOST_PARTITIONS} open writers for partitions"))
}

fn check_is_writable(table: &TableDefinition) -> Result<()> {
    check_is_plain(table)?;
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
        Fault::InvalidMetadata.err("The table has no columns")
    } else {
        Ok(())
    }
}

/// A field for each column of the table, in its type.
pub(super) fn arranged(
    rows: &Relation,
    targets: &[Target],
    named: Option<&[String]>,
) -> Result<Vec<Field>> {
    let all = || targets.iter().map(|it| it.name.clone()).collect();
    let names: Vec<String> =
        named.map_or_else(all, |names| names.iter().map(|it| it.to_lowercase()).collect());
    if let Some(name) = names.iter().find(|name| targets.iter().all(|it| it.name != **name)) {
        return Fault::ColumnNotFound
            .err(format!("Insert column name does not exist in target table: {name}"));
    } else if let Some((_, name)) =
        names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
    {
        return Fault::DuplicateColumnName
            .err(format!("Insert column name is specified more than once: {name}"));
    } else if names.len() != rows.fields.len() {
        return Fault::TypeMismatch.err(format!(
            "Insert query has {} columns, and {} are to be filled",
            rows.fields.len(),
            names.len()
        ));
    }
    let field = |column: &Target| {
        let kind = column.kind.clone();
        let value = match names
            .iter()
            .position(|name| *name == column.name)
            .map(|at| rows.fields[at].value.clone())
        {
            None => Typed::constant(column.default.clone(), kind)?,
            Some(value) if value.kind.unify(&kind).is_some() => {
                cast(whole_text(value, &kind)?, &kind)?
            }
            Some(value) => return Fault::TypeMismatch.err(format!(
                "Insert query has mismatched column types: {} is {kind}, and the query gives {}",
                column.name, value.kind
            )),
        };
        Ok(Field::new(Some(column.name.clone()), value))
    };
    targets.iter().map(field).collect()
}

/// A cast cuts text that is too long, and INSERT must not.
fn whole_text(value: Typed, column: &Type) -> Result<Typed> {
    let (Type::Varchar(Some(length)) | Type::Char(length)) = column else { return Ok(value) };
    let arguments = vec![cast(value, &Type::TEXT)?, Typed::constant(*length, Type::BigInt)?];
    Ok(row_by_row("fitting", arguments, Type::TEXT, |c| {
        match c.value(0).text().trim_end_matches(' ').chars().count() as i64 > c.value(1).int() {
            true => Fault::InvalidCast.err(format!(
                "Cannot truncate non-space characters to a length of {} on INSERT",
                c.value(1).int()
            )),
            false => Ok(c.value(0).into()),
        }
    }))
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
