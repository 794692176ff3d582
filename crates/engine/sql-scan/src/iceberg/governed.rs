//! Grants are on the columns of the catalog's entry, and rows are read by the metadata file's fields. An engine
//! can commit a file that the entry does not describe, so a limited reader gets only the fields on which both agree.

use std::collections::BTreeSet;

use lakebinder_catalog::OpenTable;
use lakebinder_iceberg::NAME_MAPPING;
use lakebinder_iceberg::spec::{NameMapping, NestedFieldRef, TableMetadata};
use lakebinder_model::ColumnHistory;
use lakebinder_sql_syntax::{ErrorCode, Result};

/// The names of the current fields that might differ from the catalog's columns of the same names.
pub(super) fn unbound_names(
    open: &OpenTable,
    metadata: &TableMetadata,
) -> Result<BTreeSet<String>> {
    let held = &open.rights.held;
    if held.is_unrestricted() {
        return Ok(BTreeSet::new());
    }
    let history = ColumnHistory::of(&open.table.definition);
    let holders = history.holders();
    let mapping =
        metadata.properties().get(NAME_MAPPING).and_then(|it| it.parse::<NameMapping>().ok());
    let is_unbound = |field: &&NestedFieldRef| {
        let Some(index) =
            holders.get(field.name.to_lowercase().as_str()).and_then(|it| it.last().copied())
        else {
            return history.columns.iter().any(|it| it.field_id == Some(field.id));
        };
        let column = &history.columns[index];
        // Files without ids are read by the names in the mapping.
        let mapped = mapping
            .iter()
            .flat_map(NameMapping::fields)
            .filter(|it| it.field_id() == Some(field.id));
        let schemas = metadata.schemas_iter().filter(|_| column.field_id.is_none());
        let earlier = schemas.filter_map(|it| Some(&it.field_by_id(field.id)?.name));
        let mut names = mapped.flat_map(|it| it.names()).chain(earlier).map(|it| it.to_lowercase());
        !column.is_current
            || column.field_id.is_some_and(|id| id != field.id)
            || names.any(|name| {
                holders
                    .get(name.as_str())
                    .is_some_and(|all| all.iter().any(|it| !history.descends(index, *it)))
            })
    };
    let fields = metadata.current_schema().as_struct().fields().iter();
    let unbound = BTreeSet::from_iter(fields.filter(is_unbound).map(|it| it.name.to_lowercase()));
    let mut tested = held.cells.iter().flat_map(|it| &it.rows).flat_map(|it| it.filter.columns());
    if tested.any(|name| unbound.contains(name)) {
        return ErrorCode::Denied
            .err(format!("A row filter on {} does not fit the table's columns", open.table.name));
    }
    Ok(unbound)
}
