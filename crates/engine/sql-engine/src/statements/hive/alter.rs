//! ALTER TABLE, which on a Hive table edits the catalog's entries.

use std::sync::Arc;

use lakebinder_catalog::{OpenTable, TableEdits};
use lakebinder_model::filter::{Comparison, PartitionFilter};
use lakebinder_model::{
    Column, PartitionDefinition, StorageDescriptor, TableDefinition, join_location, partition_path,
};
use lakebinder_sql_scan::{Buckets, key_filter};
use lakebinder_sql_syntax::ast::{AlterTableAction, ColumnChange, PartitionSpec};
use lakebinder_sql_syntax::{ErrorCode, Result, unsupported};

use crate::statements::define::check_columns;
use crate::statements::{Execution, no_property};

pub(super) fn edits_of(open: &OpenTable) -> TableEdits {
    TableEdits { basis: Some((open.table.id, open.table.version)), ..TableEdits::default() }
}

/// A partition in the table's file format. It lies under the table's location unless it has its own.
pub(super) fn new_partition(
    table: &TableDefinition,
    values: Vec<String>,
    location: Option<String>,
) -> PartitionDefinition {
    let usual = || {
        Some(join_location(
            table.location()?,
            partition_path(table.keys(), &values).trim_end_matches('/'),
        ))
    };
    let layout = table.storage.as_ref().map(|it| Arc::clone(&it.layout)).unwrap_or_default();
    let storage = StorageDescriptor {
        location: location.or_else(usual),
        layout,
        parameters: Some(Default::default()),
        ..StorageDescriptor::default()
    };
    PartitionDefinition { values, storage: Some(storage), ..PartitionDefinition::default() }
}

fn key_position(keys: &[Column], name: &str) -> Result<usize> {
    keys.iter()
        .position(|key| key.name == name)
        .ok_or_else(|| ErrorCode::ColumnNotFound.because(format!("{name} is not a partition key")))
}

fn filter_on(
    keys: &[Column],
    name: &str,
    comparison: Comparison,
    value: &str,
) -> Result<PartitionFilter> {
    let invalid = || {
        ErrorCode::InvalidPartitionValue
            .because(format!("'{}' is not of the type of {name}", lakebinder_model::excerpt(value)))
    };
    key_filter(keys, key_position(keys, name)?, comparison, value).ok_or_else(invalid)
}

/// The values of a partition, in the order of the table's keys.
pub(super) fn values_of(keys: &[Column], spec: &PartitionSpec) -> Result<Vec<String>> {
    spec.iter()
        .try_for_each(|(name, value)| filter_on(keys, name, Comparison::Equal, value).map(drop))?;
    let value = |key: &Column| {
        spec.iter().find(|(name, _)| *name == key.name).map(|(_, value)| value.clone())
    };
    let values = keys
        .iter()
        .map(value)
        .collect::<Option<Vec<_>>>()
        .filter(|values| values.len() == spec.len());
    values.ok_or_else(|| {
        ErrorCode::User.because("A partition needs one value for each partition key")
    })
}

impl Execution<'_> {
    pub(super) fn partition(
        &self,
        at: &lakebinder_model::TableRef,
        values: &[String],
    ) -> Result<Option<PartitionDefinition>> {
        let caller = self.session.caller.doing(&["glue:GetPartition", "glue:BatchGetPartition"]);
        Ok(self
            .session
            .catalog
            .partitions()
            .get_partitions(&caller, at, &[values])?
            .pop()
            .map(|it| it.definition))
    }

    pub(in crate::statements) fn existing_partition(
        &self,
        at: &lakebinder_model::TableRef,
        keys: &[Column],
        spec: &PartitionSpec,
    ) -> Result<PartitionDefinition> {
        let values = values_of(keys, spec)?;
        self.partition(at, &values)?.ok_or_else(|| {
            ErrorCode::NotFound
                .because(format!("Partition {} does not exist", partition_path(keys, &values)))
        })
    }

    fn check_is_new(&self, open: &OpenTable, values: &[String]) -> Result<()> {
        match self.partition(&open.at, values)? {
            Some(_) => ErrorCode::AlreadyExists.err(format!(
                "Partition {} already exists",
                partition_path(open.table.definition.keys(), values)
            )),
            None => Ok(()),
        }
    }

    pub(in crate::statements) fn alter_hive(
        &mut self,
        open: OpenTable,
        alteration: &AlterTableAction,
    ) -> Result<()> {
        let (table, mut edits) = (&open.table.definition, edits_of(&open));
        self.session.catalog.refuse_if_strict(
            matches!(
                alteration,
                AlterTableAction::SetSerDe { .. } | AlterTableAction::UnsetProperties { .. }
            ),
            "Athena has no SET SERDE, SET SERDEPROPERTIES or UNSET TBLPROPERTIES for a Hive table",
        )?;
        match alteration {
            AlterTableAction::Rename(_) => {
                return unsupported("ALTER TABLE RENAME of a Hive table");
            }
            AlterTableAction::SetProperties(properties) => {
                let definition = edits.definition.insert(table.clone());
                definition.parameters.get_or_insert_default().extend(properties.clone());
                definition.description =
                    properties.get("comment").cloned().or(definition.description.take());
            }
            AlterTableAction::UnsetProperties { if_exists, keys } => {
                let definition = edits.definition.insert(table.clone());
                for key in keys {
                    let value = definition.parameters.as_mut().and_then(|it| it.remove(key));
                    let comment = definition.description.take_if(|_| key == "comment");
                    if value.or(comment).is_none() && !if_exists {
                        return no_property(key);
                    }
                }
            }
            AlterTableAction::SetLocation(partition, location) => {
                self.storage_to_change(&open, partition, &mut edits)?.location =
                    Some(location.clone());
            }
            AlterTableAction::SetSerDe { partition, library, properties } => {
                let layout = Arc::make_mut(
                    &mut self.storage_to_change(&open, partition, &mut edits)?.layout,
                );
                let serde = layout.serde_info.get_or_insert_default();
                serde.serialization_library =
                    library.clone().or(serde.serialization_library.take());
                serde.parameters.get_or_insert_default().extend(properties.clone());
            }
            AlterTableAction::Columns(partition, change) => {
                let storage = self.storage_to_change(&open, partition, &mut edits)?;
                let own = Some(storage.columns()).filter(|it| !it.is_empty());
                let columns = changed(own.unwrap_or(table.columns()).to_vec(), change)?;
                Arc::make_mut(&mut storage.layout).columns = Some(columns);
                let after = TableDefinition { storage: Some(storage.clone()), ..table.clone() };
                check_columns(&after)?;
                if partition.is_none() && Buckets::of_table(table) != Buckets::of_table(&after) {
                    return unsupported(
                        "Changing or moving a column that the table is bucketed by",
                    );
                }
                if let ColumnChange::Change { old, new, .. } = change {
                    edits.hints.renamed = Some((old.clone(), new.name.clone()));
                }
            }
            AlterTableAction::AddPartitions { if_not_exists, partitions } => {
                for (spec, location) in partitions {
                    let values = values_of(table.keys(), spec)?;
                    if !if_not_exists {
                        self.check_is_new(&open, &values)?;
                    }
                    edits.added_partitions.push(new_partition(table, values, location.clone()));
                }
            }
            AlterTableAction::DropPartitions { if_exists, partitions } => {
                for tests in partitions {
                    let filter = tests.iter().map(|(key, comparison, value)| {
                        filter_on(table.keys(), key, *comparison, value)
                    });
                    let (filter, before) = (
                        PartitionFilter::All(filter.collect::<Result<_>>()?),
                        edits.removed_partitions.len(),
                    );
                    self.session.catalog.files().each_partition(
                        &self.session.caller,
                        &open,
                        &filter,
                        |page| {
                            edits
                                .removed_partitions
                                .extend(page.into_iter().map(|it| it.definition.values));
                            self.session.context.check()
                        },
                    )?;
                    if !if_exists && edits.removed_partitions.len() == before {
                        return ErrorCode::NotFound
                            .err("No partition fits; IF EXISTS allows for that");
                    }
                }
            }
            AlterTableAction::RenamePartition(from, to) => {
                let (old, values) = (
                    self.existing_partition(&open.at, table.keys(), from)?,
                    values_of(table.keys(), to)?,
                );
                self.check_is_new(&open, &values)?;
                edits
                    .changed_partitions
                    .push((old.values.clone(), PartitionDefinition { values, ..old }));
            }
        }
        self.commit_edits(open.at, edits);
        Ok(())
    }

    /// The descriptor of the table or of a partition, as the edits will store it.
    fn storage_to_change<'e>(
        &self,
        open: &OpenTable,
        partition: &Option<PartitionSpec>,
        edits: &'e mut TableEdits,
    ) -> Result<&'e mut StorageDescriptor> {
        let storage = match partition {
            None => &mut edits.definition.insert(open.table.definition.clone()).storage,
            Some(spec) => {
                let old = self.existing_partition(&open.at, open.table.definition.keys(), spec)?;
                &mut edits.changed_partitions.push_mut((old.values.clone(), old)).1.storage
            }
        };
        Ok(storage.get_or_insert_default())
    }
}

fn changed(mut columns: Vec<Column>, change: &ColumnChange) -> Result<Vec<Column>> {
    let position = |columns: &[Column], name: &str| {
        columns.iter().position(|it| it.name == name).ok_or_else(|| {
            ErrorCode::ColumnNotFound.because(format!("The table has no column {name}"))
        })
    };
    match change {
        ColumnChange::Drop(_) => return unsupported("ALTER TABLE DROP COLUMN of a Hive table"),
        ColumnChange::Add(more) => columns.extend(more.clone()),
        ColumnChange::Replace(all) => columns.clone_from(all),
        ColumnChange::Change { old, new, after } => {
            let was_at = position(&columns, old)?;
            let old = columns.remove(was_at);
            let index = match after {
                None => was_at,
                Some(None) => 0,
                Some(Some(name)) => position(&columns, name)? + 1,
            };
            columns.insert(
                index,
                Column {
                    comment: new.comment.clone().or(old.comment),
                    parameters: old.parameters,
                    ..new.clone()
                },
            );
        }
    }
    Ok(columns)
}
