//! CREATE TABLE AS and UNLOAD, which write a query's rows into a new folder.

use std::sync::Arc;

use lakebinder_catalog::{FileAction, TableEdits};
use lakebinder_model::{Column, Location, TableDefinition, TableRef};
use lakebinder_sql_functions::Value;
use lakebinder_sql_scan::write::{Compression, FileSettings, MAX_PARTITIONS};
use lakebinder_sql_scan::{Buckets, OwnObject, StorageFormat, data_files};
use lakebinder_sql_syntax::ast::{CreateTableAs, Options, Query};
use lakebinder_sql_syntax::{At, ErrorCode, FileFormat, Result, Type, unsupported};

use super::alter::new_partition;
use super::insert::Destination;
use crate::session::Session;
use crate::statements::define::external_table;
use crate::statements::{Execution, named_columns, output_columns};

/// The options in `WITH (...)`.
#[derive(Default)]
struct TableOptions {
    format: Option<FileFormat>,
    location: Option<String>,
    keys: Vec<String>,
    bucket_columns: Vec<String>,
    bucket_count: Option<i32>,
    compression: Option<String>,
    level: Option<i32>,
    delimiter: Option<String>,
}

impl Execution<'_> {
    pub(super) fn create_hive_as(&mut self, at: TableRef, create: &CreateTableAs) -> Result<()> {
        let chosen = self.options(&create.options, "write_compression")?;
        let planned = self.worker.plan(&create.query)?;
        let columns = named_columns(&planned, create.columns.as_deref()).at(create.name.at)?;
        let location = match self.frontend.table_location(chosen.location.clone())? {
            Some(location) => Some(location),
            None => self.default_location(&at)?,
        };
        let location = location.ok_or_else(|| ErrorCode::User.because("The table has no location: give it an external_location, the query an OutputLocation, or its database a location"))?;
        let mut table = chosen
            .table(&columns, Location::parse(&location)?.to_string(), create.comment.clone())
            .at(create.name.at)?;
        table.lineage = Some(self.worker.lineage(&columns)?.into());
        self.check_is_empty(&location)?;
        let partitions = self.write_new(create.has_data, &table, &chosen)?;
        if let Some(compression) = &chosen.compression {
            let key = if chosen.format.is_none_or(|it| it == FileFormat::Parquet) {
                "parquet.compression"
            } else {
                "write.compression"
            };
            table.parameters.get_or_insert_default().insert(key.into(), compression.to_uppercase());
        }
        let added_partitions =
            partitions.into_iter().map(|values| new_partition(&table, values, None)).collect();
        self.commit_edits(
            at,
            TableEdits { definition: Some(table), added_partitions, ..TableEdits::default() },
        );
        Ok(())
    }

    pub(in crate::statements) fn unload(
        &mut self,
        query: &Query,
        to: &str,
        options: &Options,
    ) -> Result<()> {
        let chosen = self.options(options, "compression")?;
        if chosen.format.is_none() || chosen.location.is_some() {
            return ErrorCode::InvalidProperty
                .err("UNLOAD needs the option format, and takes no external_location");
        }
        let planned = self.worker.plan(query)?;
        let names = Vec::from_iter(output_columns(&planned).into_iter().map(|it| it.name));
        let columns = named_columns(&planned, Some(&names)).at(query.at)?;
        let table = chosen.table(&columns, to.to_owned(), None).at(query.at)?;
        if chosen.keys.is_empty() {
            self.check_is_empty(to)?;
        }
        self.write_new(true, &table, &chosen).map(drop)
    }

    /// Fails unless the location is empty. Files that a failed write has left there do not count.
    fn check_is_empty(&mut self, location: &str) -> Result<()> {
        let Session { catalog, caller, .. } = self.session;
        let (permit, snapshot) =
            (catalog.files().permit_new_folder(caller, location)?, catalog.write_log().snapshot()?);
        let start = (permit.location(), OwnObject::of(location, false));
        let files = data_files(&self.session.for_scan(), snapshot, &permit, start)?;
        let uncommitted = catalog.write_log().uncommitted(snapshot)?;
        if !files.iter().all(|(_, file)| uncommitted.has_file(&file.name)) {
            return ErrorCode::PathExists
                .err(format!("Target directory already exists, and is not empty: {location}"));
        }
        self.new_folder = Some((permit.location().clone(), snapshot));
        Ok(())
    }

    /// Returns the values of the partitions.
    fn write_new(
        &mut self,
        has_data: bool,
        table: &TableDefinition,
        chosen: &TableOptions,
    ) -> Result<Vec<Vec<String>>> {
        let storage_format = Arc::new(StorageFormat::new(table, None)?);
        let compression =
            Compression::named(chosen.compression.as_deref(), chosen.level, storage_format.format)?;
        if !has_data {
            return self.report(0, Vec::new()).map(|()| Vec::new());
        }
        let permit = Arc::new(self.session.catalog.files().permit(
            &self.session.caller,
            table.location().unwrap_or_default(),
            FileAction::Write,
            None,
        )?);
        let kinds = table
            .all_columns()
            .map(|it| super::insert::written_type(it, self.session.dialect))
            .collect::<Result<Vec<_>>>()?;
        self.worker.cast(kinds)?;
        self.write(table, |_, values| {
            let location = Location::parse(&format!(
                "{}{}",
                permit.location(),
                lakebinder_model::partition_path(table.keys(), values)
            ))?;
            Ok(Destination {
                folder: permit.resolve(&location)?,
                permit: Arc::clone(&permit),
                settings: FileSettings { storage_format: Arc::clone(&storage_format), compression },
            })
        })
    }

    fn options(&self, options: &Options, compression: &str) -> Result<TableOptions> {
        let mut chosen = TableOptions::default();
        for (name, expr) in options {
            let (value, kind) = self.worker.constant(expr)?;
            let text = Some(value.text().to_owned());
            match (name.as_str(), &value) {
                ("format", Value::Text(format)) => {
                    chosen.format = Some(FileFormat::named(format).at(expr.at)?)
                }
                ("external_location", Value::Text(_)) => chosen.location = text,
                ("field_delimiter", Value::Text(_)) => chosen.delimiter = text,
                (key, Value::Text(_))
                    if [compression, "parquet_compression", "orc_compression"].contains(&key) =>
                {
                    chosen.compression = text
                }
                ("compression_level", Value::Int(level @ 1..=22)) => {
                    chosen.level = Some(*level as i32)
                }
                ("partitioned_by", Value::List(keys))
                    if keys.is_empty() || kind.item().is_text() =>
                {
                    chosen.keys = keys.iter().map(|it| it.text().to_lowercase()).collect()
                }
                ("table_type", Value::Text(kind)) if kind.eq_ignore_ascii_case("hive") => {}
                ("is_external", Value::Bool(true)) => {}
                ("table_type" | "is_external", _) => {
                    return unsupported("A table that is neither an external one of Hive's kind nor an Iceberg table")
                        .at(expr.at);
                }
                ("bucketed_by", Value::List(names))
                    if names.is_empty() || kind.item().is_text() =>
                {
                    chosen.bucket_columns =
                        names.iter().map(|it| it.text().to_lowercase()).collect()
                }
                ("bucket_count", Value::Int(count)) if kind.is_integer() => {
                    chosen.bucket_count = Some(i32::try_from(*count).unwrap_or(0))
                }
                _ => {
                    return ErrorCode::InvalidProperty
                        .err(format!("The option {name} is unknown, or cannot have this value"))
                        .at(expr.at);
                }
            }
        }
        Ok(chosen)
    }
}

impl TableOptions {
    /// `columns` are those that are no partition keys.
    fn checked_bucket_count(&self, columns: &[(String, Type)]) -> Result<Option<i32>> {
        for name in &self.bucket_columns {
            match columns.iter().find(|it| it.0 == *name) {
                Some((_, kind)) if Buckets::can_hash(kind) => {}
                Some((_, kind)) => {
                    return unsupported(format!("Bucketing by a column of the type {kind}"));
                }
                None => {
                    return ErrorCode::InvalidProperty.err(format!(
                        "bucketed_by names {name}, which is no column, or is a partition key"
                    ));
                }
            }
        }
        match (self.bucket_count, &self.bucket_columns[..]) {
            (None, []) => Ok(None),
            (Some(count), [_, ..]) if (1..=MAX_PARTITIONS as i32).contains(&count) => {
                Ok(Some(count))
            }
            _ => ErrorCode::InvalidProperty.err(format!(
                "bucketed_by and a bucket_count from 1 to {MAX_PARTITIONS} must be given together"
            )),
        }
    }

    fn table(
        &self,
        columns: &[(String, Type)],
        location: String,
        comment: Option<String>,
    ) -> Result<TableDefinition> {
        let column = |(name, kind): &(String, Type)| match kind.hive() {
            Some(hive) => Ok(Column {
                name: name.clone(),
                r#type: Some(hive.to_string()),
                ..Column::default()
            }),
            None => ErrorCode::NotSupported
                .err(format!("Unsupported Hive type: {kind}, of column {name}")),
        };
        let mut data = columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        let keys = data.split_off(data.len().saturating_sub(self.keys.len()));
        if data.is_empty() || !keys.iter().map(|key| &key.name).eq(&self.keys) {
            return ErrorCode::InvalidProperty.err("Partition keys must be the last columns in the table and in the same order as in partitioned_by, and not the only ones");
        }
        let format = self.format.unwrap_or(FileFormat::Parquet);
        let mut layout = format.layout();
        if let Some(count) = self.checked_bucket_count(&columns[..data.len()])? {
            (layout.number_of_buckets, layout.bucket_columns) =
                (count, Some(self.bucket_columns.clone()));
        }
        layout.columns = Some(data);
        match (&self.delimiter, layout.serde_info.as_mut().and_then(|it| it.parameters.as_mut())) {
            (Some(delimiter), Some(serde))
                if format == FileFormat::Text
                    && (delimiter.chars().count() == 1 || delimiter == "\\t") =>
            {
                serde.extend(
                    ["field.delim", "serialization.format"]
                        .map(|key| (key.into(), delimiter.replace("\\t", "\t"))),
                );
            }
            (Some(_), _) => {
                return ErrorCode::InvalidProperty
                    .err("field_delimiter is one character, and only for the format TEXTFILE");
            }
            (None, _) => {}
        }
        external_table(layout, keys, location, comment)
    }
}
