//! The field ids behind a table's columns, by which grants follow a commit that renames one.

use iceberg::spec::TableMetadata;
use lakebinder_catalog::{Catalog, FileAction};
use lakebinder_formats::lakehouse::MAX_METADATA_BYTES;
use lakebinder_lake::Lake;
use lakebinder_model::{
    Caller, ColumnHints, ColumnHistory, FieldIds, IcebergKind, Location, TableDefinition, TableRef,
};

use crate::Document;

pub(crate) fn field_ids(table: &TableMetadata) -> FieldIds {
    table
        .current_schema()
        .as_struct()
        .fields()
        .iter()
        .map(|it| (it.name.to_lowercase(), it.id))
        .collect()
}

/// For an engine's own commit, whose columns may lack field ids. If a metadata file cannot be read there are no hints,
/// and the catalog then denies access to the columns that it cannot track.
pub fn hints_for_commit(
    catalog: &Catalog,
    lake: &Lake,
    caller: &Caller,
    at: &TableRef,
    new: &TableDefinition,
) -> ColumnHints {
    let is_table = new.iceberg_kind() == Some(IcebergKind::Table) && !new.columns().is_empty();
    let Some(open) = is_table.then(|| catalog.files().open_table(caller, at).ok()).flatten() else {
        return ColumnHints::default();
    };
    let read = |table: &TableDefinition| {
        let url = table.iceberg_file()?;
        let file = Location::parse(url).ok()?;
        let permit = catalog
            .files()
            .permit_in(caller, &open, file.parent()?.as_str(), &[FileAction::ReadMetadata])
            .ok()?;
        let bytes = lake.read(&permit, &permit.resolve(&file).ok()?, MAX_METADATA_BYTES).ok()?;
        Document::parse(url, bytes, IcebergKind::Table).ok()?.table().ok().map(field_ids)
    };
    let old = &open.table.definition;
    let lacks_old = ColumnHistory::of(old).current().any(|it| it.field_id.is_none());
    let lacks_new = new.columns().iter().any(|it| it.field_id().is_none());
    let [old_field_ids, new_field_ids] = [(lacks_old, old), (lacks_new, new)]
        .map(|(lacks, table)| lacks.then(|| read(table)).flatten().unwrap_or_default());
    ColumnHints { old_field_ids, new_field_ids, ..ColumnHints::default() }
}
