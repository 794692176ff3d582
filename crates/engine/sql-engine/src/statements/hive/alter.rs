//! ALTER TABLE.

use std::sync::Arc;

use lakebinder_catalog::{OpenTable, TableEdits};
use lakebinder_model::filter::{Comparison, PartitionFilter};
use lakebinder_model::{
    Column, PartitionDefinition, Permissions, StorageDescriptor, TableDefinition, join_location,
    partition_path,
};

use super::Run;
use super::define::check_columns;
use crate::error::{Fault, Result, unsupported};
use crate::scan::key_filter;
use crate::syntax::ast::{Alteration, ColumnChange, ObjectName, PartitionSpec};

pub(super) fn edits_of(open: &OpenTable) -> TableEdits {
    TableEdits { basis: Some((open.table.id, open.table.version)), ..TableEdits::default() }
}

/// In the table's format, and under its location unless it has its own.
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

pub(super) fn no_property<T>(key: &str) -> Result<T> {
    let key = lakebinder_model::excerpt(key);
    Fault::NotFound.err(format!("The table has no property {key}; IF EXISTS allows for that"))
}

fn key_position(keys: &[Column], name: &str) -> Result<usize> {
    keys.iter()
        .position(|key| key.name == name)
        .ok_or_else(|| Fault::ColumnNotFound.because(format!("{name} is not a partition key")))
}

fn filter_on(
    keys: &[Column],
    name: &str,
    comparison: Comparison,
    value: &str,
) -> Result<PartitionFilter> {
    let invalid = || {
        Fault::InvalidPartitionValue
            .because(format!("'{}' is not of the type of {name}", lakebinder_model::excerpt(value)))
    };
    key_filter(keys, key_position(keys, name)?, comparison, value).ok_or_else(invalid)
}

/// In the order of the keys.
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
    values.ok_or_else(|| Fault::User.because("A partition needs one value for each partition key"))
}

impl Run<'_> {
    /// The rights come first, since what fails later could tell of hidden columns and partitions.
    pub(super) fn open_to_change(
        &self,
        name: &ObjectName,
        needed: Permissions,
    ) -> Result<OpenTable> {
        let open = self.session.open_named(name)?;
        if !open.rights.has(needed) {
            let needed = needed.names().collect::<Vec<_>>().join(" or ");
            Fault::Denied.err(format!(
                "Insufficient Lake Formation permission(s): Required {needed} on {}",
                open.at.name
            ))
        } else if open.table.definition.is_view() {
            Fault::NotSupported
                .err(format!("{} is a view, and this statement needs a table", open.at.name))
        } else {
            Ok(open)
        }
    }

    pub(super) fn partition(
        &self,
        at: &lakebinder_model::TableRef,
        values: &[String],
    ) -> Result<Option<PartitionDefinition>> {
        let caller = self.session.caller.doing(&["glue:GetPartition", "glue:BatchGetPartition"]);
        Ok(self
            .session
            .catalog
            .get_partitions(&caller, at, &[values])?
            .pop()
            .map(|it| it.definition))
    }

    pub(super) fn existing_partition(
        &self,
        at: &lakebinder_model::TableRef,
        keys: &[Column],
        spec: &PartitionSpec,
    ) -> Result<PartitionDefinition> {
        let values = values_of(keys, spec)?;
        self.partition(at, &values)?.ok_or_else(|| {
            Fault::NotFound
                .because(format!("Partition {} does not exist", partition_path(keys, &values)))
        })
    }

    fn check_is_new(&self, open: &OpenTable, values: &[String]) -> Result<()> {
        match self.partition(&open.at, values)? {
            Some(_) => Fault::AlreadyExists.err(format!(
                "Partition {} already exists",
                partition_path(open.table.definition.keys(), values)
            )),
            None => Ok(()),
        }
    }

    pub(super) fn alter_table(&mut self, name: &ObjectName, alteration: &Alteration) -> Result<()> {
        let open = self.open_to_change(
            name,
            Permissions::ALTER
                | match alteration {
                    Alteration::AddPartitions { .. } => Permissions::INSERT,
                    Alteration::DropPartitions { .. } => Permissions::DELETE,
                    _ => Permissions::NONE,
                },
        )?;
        if open.table.definition.iceberg_kind().is_some() {
            return self.alter_iceberg(&open, alteration);
        }
        let (table, mut edits) = (&open.table.definition, edits_of(&open));
        match alteration {
            Alteration::Rename(_) => return unsupported("ALTER TABLE RENAME of a Hive table"),
            Alteration::SetProperties(properties) => {
                let definition = edits.definition.insert(table.clone());
                definition.parameters.get_or_insert_default().extend(properties.clone());
                definition.description =
                    properties.get("comment").cloned().or(definition.description.take());
            }
            Alteration::UnsetProperties { may_be_missing, keys } => {
                let definition = edits.definition.insert(table.clone());
                for key in keys {
                    let value = definition.parameters.as_mut().and_then(|it| it.remove(key));
                    let comment = definition.description.take_if(|_| key == "comment");
                    if value.or(comment).is_none() && !may_be_missing {
                        return no_property(key);
                    }
                }
            }
            Alteration::SetLocation(partition, location) => {
                self.storage_to_change(&open, partition, &mut edits)?.location =
                    Some(location.clone());
            }
            Alteration::Columns(partition, change) => {
                let storage = self.storage_to_change(&open, partition, &mut edits)?;
                let own = Some(storage.columns()).filter(|it| !it.is_empty());
                let columns = changed(own.unwrap_or(table.columns()).to_vec(), change)?;
                Arc::make_mut(&mut storage.layout).columns = Some(columns);
                check_columns(&TableDefinition {
                    storage: Some(storage.clone()),
                    ..table.clone()
                })?;
                if let ColumnChange::Change { old, new, .. } = change {
                    edits.hints.renamed = Some((old.clone(), new.name.clone()));
                }
            }
            Alteration::AddPartitions { may_exist, partitions } => {
                for (spec, location) in partitions {
                    let values = values_of(table.keys(), spec)?;
                    if !may_exist {
                        self.check_is_new(&open, &values)?;
                    }
                    edits.added_partitions.push(new_partition(table, values, location.clone()));
                }
            }
            Alteration::DropPartitions { may_be_missing, partitions } => {
                for tests in partitions {
                    let filter = tests.iter().map(|(key, comparison, value)| {
                        filter_on(table.keys(), key, *comparison, value)
                    });
                    let (filter, before) = (
                        PartitionFilter::All(filter.collect::<Result<_>>()?),
                        edits.removed_partitions.len(),
                    );
                    self.session.catalog.each_partition(
                        &self.session.caller,
                        &open,
                        &filter,
                        |page| {
                            edits
                                .removed_partitions
                                .extend(page.into_iter().map(|it| it.definition.values));
                            self.session.control.check()
                        },
                    )?;
                    if !may_be_missing && edits.removed_partitions.len() == before {
                        return Fault::NotFound.err("No partition fits; IF EXISTS allows for that");
                    }
                }
            }
            Alteration::RenamePartition(from, to) => {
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
        self.ending.edits = Some((open.at, edits));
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
        columns
            .iter()
            .position(|it| it.name == name)
            .ok_or_else(|| Fault::ColumnNotFound.because(format!("The table has no column {name}")))
    };
    match change {
        ColumnChange::Drop(_) => return unsupported("ALTER TABLE DROP COLUMN of a Hive table"),
        ColumnChange::Add(more) => columns.extend(more.clone()),
        ColumnChange::Replace(all) => columns.clone_from(all),
        ColumnChange::Change { old, new, after } => {
            let was_at = position(&columns, old)?;
            let old = columns.remove(was_at);
            let place = match after {
                None => was_at,
                Some(None) => 0,
                Some(Some(name)) => position(&columns, name)? + 1,
            };
            columns.insert(
                place,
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
