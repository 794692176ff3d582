//! An Iceberg table's entry mirrors its metadata file, so a plain update must not cut it loose from that.

use std::sync::Arc;

use lakebinder_model::{
    Column, Error, IcebergKind, METADATA_LOCATION, PREVIOUS_METADATA_LOCATION, Result, TABLE_TYPE,
    TableDefinition,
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
    if after.columns().is_empty() {
        Arc::make_mut(&mut after.layout).columns.clone_from(&before.layout.columns);
    } else if !before.columns().is_empty() && schema(before.columns()) != schema(after.columns()) {
        return Err(Error::invalid(
            "The columns of an Iceberg table come from its metadata file, so a plain UpdateTable cannot change them. \
             Use ALTER TABLE, UpdateOpenTableFormatInput or an Iceberg engine, and send the columns that the table has.",
        ));
    }
    Ok(())
}

fn schema(columns: &[Column]) -> Vec<(&str, String)> {
    let spelled =
        |it: &Column| it.r#type.as_deref().unwrap_or_default().to_lowercase().replace(' ', "");
    columns.iter().filter(|it| it.is_current()).map(|it| (it.name.as_str(), spelled(it))).collect()
}
