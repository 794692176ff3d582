//! A partition can have its own columns and format. Grants are on the table's columns, so no change here may put
//! one column's values under another's name.

use lakebinder_model::{
    CRAWLER_PARAMETER, Column, ColumnHistory, ColumnMapping, Error, Location, PartitionDefinition,
    Permissions, Result, RowFormat, TableDefinition, join_location, partition_path,
};
use lakebinder_store::{Reader, TableRecord};

use crate::access::Checked;

/// `old` is the partition that `new` replaces.
pub(crate) fn check_restrictions_hold(
    tx: &Reader<'_>,
    table: &Checked<TableRecord>,
    old: Option<&PartitionDefinition>,
    new: &PartitionDefinition,
) -> Result<()> {
    let (definition, rights) = (&table.definition, &table.rights);
    if rights.is_restricted() && !rights.has(Permissions::ALTER) {
        let usual =
            PartitionDefinition { values: new.values.clone(), ..PartitionDefinition::default() };
        let before = old.unwrap_or(&usual);
        if before.values != new.values
            || location_of(definition, before) != location_of(definition, new)
            || remaps_columns(definition, before, new)
        {
            return Err(Error::denied(format!(
                "Insufficient Lake Formation permission(s): a caller that may read only some rows or columns of {} \
                 cannot give a partition its own location, columns or format.",
                table.name
            )));
        }
    }
    if old.is_some_and(|old| {
        remaps_columns(definition, old, new)
            && location_of(definition, old) == location_of(definition, new)
    }) && tx.as_former(table)?.has_restrictions()
    {
        return Err(Error::invalid(format!(
            "The change is refused: it would show the values of one column of {} as another, and the table's grants, \
             filters or LF-Tags could not follow them. Write the partition's files anew, and drop and add it.",
            table.name
        )));
    }
    Ok(())
}

fn location_of(table: &TableDefinition, partition: &PartitionDefinition) -> Option<Location> {
    let own =
        partition.storage.as_ref().and_then(|it| it.location.clone()).filter(|it| !it.is_empty());
    let usual =
        || Some(join_location(table.location()?, &partition_path(table.keys(), &partition.values)));
    Location::parse(&own.or_else(usual)?).ok()
}

fn columns<'a>(table: &'a TableDefinition, partition: &'a PartitionDefinition) -> &'a [Column] {
    partition
        .storage
        .as_ref()
        .map(|it| it.columns())
        .filter(|it| !it.is_empty())
        .unwrap_or(table.columns())
}

fn remaps_columns(
    table: &TableDefinition,
    old: &PartitionDefinition,
    new: &PartitionDefinition,
) -> bool {
    let [before, after] = [old, new]
        .map(|it| RowFormat::of_partition(table, it.storage.as_ref(), it.parameters.as_ref()));
    let is_crawled = after.setting(CRAWLER_PARAMETER).is_some();
    let is_remapped =
        |column: &Column| before.mapped_key(&column.name) != after.mapped_key(&column.name);
    if before.splits_rows_unlike(&after, is_crawled)
        || (!is_crawled && table.columns().iter().any(is_remapped))
    {
        return true;
    }
    let mut renamed = columns(table, old)
        .iter()
        .zip(columns(table, new))
        .filter(|(was, now)| was.name != now.name)
        .peekable();
    if after.mapping() != ColumnMapping::Position || renamed.peek().is_none() {
        return false;
    }
    let history = ColumnHistory::of(table);
    let holders = history.holders();
    renamed.any(|(was, now)| {
        match (
            holders.get(was.name.as_str()),
            holders.get(now.name.as_str()).and_then(|it| it.last()),
        ) {
            (Some(all), Some(column)) => !all.iter().any(|it| history.descends(*column, *it)),
            // A name that the table lacks is read by its position.
            (known, _) => known.is_some(),
        }
    })
}
