//! An Iceberg table's catalog entry mirrors its metadata file, so a plain update must not make the two disagree.

use std::sync::Arc;

use lakebinder_model::{
    Column, Error, ErrorKind, IcebergKind, Location, METADATA_LOCATION, PREVIOUS_METADATA_LOCATION,
    Result, StorageDescriptor, TABLE_TYPE, TableDefinition,
};

const POINTERS: [&str; 7] = [
    TABLE_TYPE,
    METADATA_LOCATION,
    PREVIOUS_METADATA_LOCATION,
    "write.data.path",
    "write.metadata.path",
    "write.folder-storage.path",
    "write.object-storage.path",
];

/// Terraform and CDK send only what they manage, and an engine's commit only what it knows.
pub(crate) fn keep_what_is_omitted(old: &TableDefinition, new: &mut TableDefinition) -> Result<()> {
    let is_retyped =
        new.parameter(TABLE_TYPE).is_some() && new.iceberg_kind() != old.iceberg_kind();
    if old.iceberg_file().is_none() || is_retyped {
        return Ok(());
    }
    if new.parameter(METADATA_LOCATION).is_none() {
        let omitted = Vec::from_iter(POINTERS.into_iter().filter(|it| new.parameter(it).is_none()));
        let kept = omitted
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), old.parameter(name)?.to_owned())));
        new.parameters.get_or_insert_default().extend(kept);
    }
    if new.iceberg_file() != old.iceberg_file() {
        check_is_not_stale(old, new)?;
        new.description = new.description.take().or(old.description.clone());
        return Ok(());
    }
    let Some(before) =
        old.storage.as_ref().filter(|_| old.iceberg_kind() == Some(IcebergKind::Table))
    else {
        return Ok(());
    };
    let after = new.storage.get_or_insert_with(|| before.clone());
    after.location = after.location.take().filter(|it| !it.is_empty()).or(before.location.clone());
    let location_of = |it: &StorageDescriptor| Location::parse(it.location.as_deref()?).ok();
    if location_of(before).is_some_and(|it| Some(it) != location_of(after)) {
        return Err(fixed_by_metadata("location"));
    } else if after.columns().is_empty() {
        Arc::make_mut(&mut after.layout).columns.clone_from(&before.layout.columns);
    } else if !before.columns().is_empty() && schema(before.columns()) != schema(after.columns()) {
        return Err(fixed_by_metadata("columns"));
    }
    if !new.keys().is_empty() && schema(new.keys()) != schema(old.keys()) {
        return Err(fixed_by_metadata("partition keys"));
    }
    Ok(())
}

fn fixed_by_metadata(what: &str) -> Error {
    Error::invalid(format!(
        "A plain UpdateTable cannot change the {what} of an Iceberg table, which its metadata file decides. \
         Use ALTER TABLE, UpdateOpenTableFormatInput or an Iceberg engine, and send the {what} that the table has."
    ))
}

/// A definition that was read before a commit and sent back after it would undo that commit. A deliberate rollback
/// starts from the current definition, and so names one of the current files as the previous one.
fn check_is_not_stale(old: &TableDefinition, new: &TableDefinition) -> Result<()> {
    fn version(table: &TableDefinition) -> Option<(&str, u32)> {
        Some((table.iceberg_file()?.rsplit_once('/')?.0, table.iceberg_file_number()?))
    }
    let previous = new.parameter(PREVIOUS_METADATA_LOCATION);
    let is_meant =
        [old.iceberg_file(), old.parameter(PREVIOUS_METADATA_LOCATION)].contains(&previous);
    match version(old).zip(version(new)) {
        Some((old, new)) if old.0 == new.0 && new.1 < old.1 && !is_meant => Err(Error::new(
            ErrorKind::StaleVersion,
            "The metadata_location is older than the table's, so this would undo a commit. Get the table again. \
             To go back on purpose, send its present metadata_location as previous_metadata_location.",
        )),
        _ => Ok(()),
    }
}

fn schema(columns: &[Column]) -> Vec<(&str, String)> {
    let spelled =
        |it: &Column| it.r#type.as_deref().unwrap_or_default().to_lowercase().replace(' ', "");
    columns.iter().filter(|it| it.is_current()).map(|it| (it.name.as_str(), spelled(it))).collect()
}
