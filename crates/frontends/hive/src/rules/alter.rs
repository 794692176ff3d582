//! `alter_table`, which also renames, and is how Iceberg commits.

use std::sync::Arc;

use lakebinder_catalog::{TableUpdate, Transaction};
use lakebinder_iceberg::hints_for_commit;
use lakebinder_model::{
    Column, ColumnHints, Error, ErrorKind, Location, METADATA_LOCATION, PREVIOUS_METADATA_LOCATION,
    Properties, Result, StorageDescriptor, Table, TableDefinition, TableRef, excerpt,
};

use super::check_name;
use super::folders::{Move, is_same_location};
use super::tables::{is_managed, prepare, table_type};
use crate::Call;
use crate::shapes::{ThriftTable, is_same_skew};

impl Call<'_> {
    pub fn alter_table(
        &self,
        at: &TableRef,
        sent: &ThriftTable,
        context: &Properties,
    ) -> Result<()> {
        let changes_database = at.database.name != sent.at.database.name;
        let hints = hints_for_commit(self.catalog, self.lake, &self.caller, at, &sent.definition);
        self.commit_with_move(changes_database, |tx| {
            self.alter(tx, at, sent, context, hints.clone())
        })
        .map(drop)
    }

    fn alter(
        &self,
        tx: &Transaction<'_>,
        at: &TableRef,
        sent: &ThriftTable,
        context: &Properties,
        hints: ColumnHints,
    ) -> Result<Option<Move>> {
        let (old, to, mut new) = (tx.table(at)?, &sent.at, sent.definition.clone());
        prepare(&mut new, Some(&old.definition))?;
        check_expectations(&old.definition, &new, context)?;
        let names =
            |table: &TableDefinition| Vec::from_iter(table.keys().iter().map(|it| it.name.clone()));
        if !new.is_view() && names(&old.definition) != names(&new) {
            return Err(Error::invalid("partition keys can not be changed."));
        }
        keep_glue_parts(&old.definition, &mut new);

        let mut move_source = None;
        if (&at.database.name, &at.name) != (&to.database.name, &to.name) {
            check_name(to.name.as_str())?;
            if tx.named_table(at)?.id != old.id {
                return Err(Error::invalid("A resource link is renamed through Glue."));
            } else if let Some(location) = self.location_to_move(tx, at, &old, &new)? {
                move_source = self.folder_to_move(tx, at, location)?;
                match &move_source {
                    Some([folder, _]) => {
                        tx.release_folder(at, folder)?;
                        new.storage.get_or_insert_default().location =
                            Some(self.default_table_location(tx, to)?);
                    }
                    // Spark has already pointed its own parameter at the new folder.
                    None if spark_path(&old.definition) != spark_path(&new) => {
                        return Err(Error::invalid(format!(
                            "The table cannot be renamed, because the server cannot move its folder {location}: it is under no lake root, or is shared."
                        )));
                    }
                    None => {}
                }
            } else if old.definition.location() == new.location() {
                keep_spark_path(&old.definition, &mut new);
            }
        }

        let is_same_database = at.database.name == to.database.name;
        if !is_same_database {
            tx.move_table(at, to)?;
        }
        let (new_name, skip_archive) = (Some(to.name.clone()), new.iceberg_kind().is_some());
        let update = TableUpdate {
            definition: new,
            new_name,
            skip_archive,
            hints,
            ..TableUpdate::default()
        };
        tx.update_table(if is_same_database { at } else { to }, &update)?;
        let new = &update.definition;
        if context.get("CASCADE").is_some_and(|it| it.eq_ignore_ascii_case("true"))
            && old.definition.columns() != new.columns()
        {
            let own = |it: &mut StorageDescriptor| {
                Arc::make_mut(&mut it.layout).columns = Some(new.columns().to_vec())
            };
            tx.update_every_partition(to, |it| it.storage.as_mut().map(own).is_some())?;
        }
        let (Some(from), Some(before), Some(after)) =
            (move_source, old.definition.location(), new.location())
        else {
            return Ok(None);
        };
        let before = Location::parse(before)?;
        tx.update_every_partition(to, |it| {
            it.storage.as_mut().and_then(|it| relocate(it, &before, after)).is_some()
        })?;
        self.move_to(tx, to, from, after).map(Some)
    }

    /// A rename moves a managed table at its default location. Iceberg tables stay, as their files hold absolute paths.
    fn location_to_move<'t>(
        &self,
        tx: &Transaction<'_>,
        at: &TableRef,
        old: &'t Table,
        new: &TableDefinition,
    ) -> Result<Option<&'t str>> {
        let Some(location) = old.definition.location().filter(|_| {
            is_managed(&old.definition) && is_managed(new) && new.iceberg_kind().is_none()
        }) else {
            return Ok(None);
        };
        let stays = new.location().is_some_and(|it| is_same_location(it, location));
        Ok((stays && is_same_location(location, &self.default_table_location(tx, at)?))
            .then_some(location))
    }
}

fn spark_path(table: &TableDefinition) -> Option<&String> {
    table.storage.as_ref()?.layout.serde_info.as_ref()?.parameters.as_ref()?.get("path")
}

/// On a rename Spark points it at the new default folder, even if the files are elsewhere and stay there.
fn keep_spark_path(old: &TableDefinition, new: &mut TableDefinition) {
    let serde =
        new.storage.as_mut().and_then(|it| Arc::make_mut(&mut it.layout).serde_info.as_mut());
    let sent = serde.and_then(|it| it.parameters.as_mut()?.get_mut("path"));
    if let Some((sent, path)) = sent.zip(spark_path(old)) {
        sent.clone_from(path);
    }
}

fn relocate(storage: &mut StorageDescriptor, before: &Location, after: &str) -> Option<()> {
    let location = Location::parse(storage.location.as_deref()?).ok()?;
    let rest = location.as_str().strip_prefix(before.as_str())?;
    storage.location = Some(format!("{after}/{rest}").trim_end_matches('/').to_owned());
    Some(())
}

/// Other frontends take no locks, so an Iceberg commit must also be based on the current metadata file.
/// Iceberg's client matches this exact message, and retries.
fn check_expectations(
    old: &TableDefinition,
    new: &TableDefinition,
    context: &Properties,
) -> Result<()> {
    let sent = context.get("expected_parameter_key").zip(context.get("expected_parameter_value"));
    let is_commit = old.iceberg_file().is_some() && old.iceberg_file() != new.iceberg_file();
    let implied = is_commit.then(|| {
        (METADATA_LOCATION, new.parameter(PREVIOUS_METADATA_LOCATION).unwrap_or_default())
    });
    for (key, expected) in
        sent.map(|(key, value)| (key.as_str(), value.as_str())).into_iter().chain(implied)
    {
        let present = old.parameters.as_ref().and_then(|all| all.get(key)).map(String::as_str);
        if present != Some(expected) {
            let [key, present, expected] = [key, present.unwrap_or("null"), expected].map(excerpt);
            return Err(Error::new(
                ErrorKind::StaleVersion,
                format!(
                    "The table has been modified. The parameter value for key '{key}' is '{present}'. The expected was value was '{expected}'"
                ),
            ));
        }
    }
    Ok(())
}

/// Keeps the Glue fields that Hive lacks or represents differently.
fn keep_glue_parts(old: &TableDefinition, new: &mut TableDefinition) {
    new.description.clone_from(&old.description);
    new.last_analyzed_time = old.last_analyzed_time;
    new.federated_table.clone_from(&old.federated_table);
    if table_type(old) == table_type(new) {
        new.table_type.clone_from(&old.table_type);
    }
    if let Some((old, new)) = old.storage.as_ref().zip(new.storage.as_mut()) {
        keep_storage_parts(old, new);
    }
}

pub(super) fn keep_storage_parts(old: &StorageDescriptor, new: &mut StorageDescriptor) {
    new.location = new.location.take().or(old.location.clone());
    new.additional_locations.clone_from(&old.additional_locations);
    if old.layout.schema_reference.is_some() {
        Arc::make_mut(&mut new.layout).schema_reference.clone_from(&old.layout.schema_reference);
    }
    let skews = old.layout.skewed_info.as_ref().zip(new.layout.skewed_info.as_ref());
    if skews.is_some_and(|(old, new)| is_same_skew(old, new)) {
        Arc::make_mut(&mut new.layout).skewed_info.clone_from(&old.layout.skewed_info);
    }
    let described = old.columns().iter().filter(|it| it.parameters.is_some() && it.is_current());
    let described =
        std::collections::HashMap::<_, &Column>::from_iter(described.map(|it| (&it.name, it)));
    if !described.is_empty() {
        for column in Arc::make_mut(&mut new.layout).columns.iter_mut().flatten() {
            column.parameters = described.get(&column.name).and_then(|it| it.parameters.clone());
        }
    }
}
