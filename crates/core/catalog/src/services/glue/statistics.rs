//! Column statistics. With partition values they are that partition's, otherwise the table's.

use lakebinder_model::{
    Action, Caller, Change, ColumnStatistics, Error, PartitionId, Permissions, RangeStatistics,
    Result, Subject, TableRef,
};
use lakebinder_store::{TableRecord, Writer};

use super::PartitionsApi;
use super::partitions::{existing_partition, is_shown, partition_not_found};
use crate::BatchOutcome;
use crate::access::Checked;
use crate::transaction::{Scope, Written, succeeded};

/// Engines write statistics as part of an insert.
const TO_CHANGE: Permissions = Permissions::ALTER.and(Permissions::INSERT);

impl PartitionsApi<'_> {
    /// One outcome for each column, in order. Those that the caller may not see are not found.
    pub fn get_statistics(
        &self,
        caller: &Caller,
        at: &TableRef,
        partition: Option<&[String]>,
        columns: &[String],
    ) -> Result<Vec<Result<ColumnStatistics>>> {
        let columns: Vec<_> = columns.iter().map(|column| column.to_lowercase()).collect();
        let found = self.read(caller, at.database.catalog, |scope| {
            let (table, partition) = subject(scope, at, partition, Permissions::DESCRIBE)?;
            let (mut found, shown) = (
                scope.tx.statistics(&table, partition, &columns)?,
                table.rights.columns_with_statistics(),
            );
            found.retain(|statistics| shown.has(&statistics.column_name));
            Ok(found)
        })?;
        let of_column = |column: &String| {
            let statistics = found.iter().find(|statistics| statistics.column_name == *column);
            statistics.cloned().map(with_bounds).ok_or_else(|| {
                Error::not_found(format!("No statistics were found for column {column}."))
            })
        };
        Ok(columns.iter().map(of_column).collect())
    }

    pub fn update_statistics(
        &self,
        caller: &Caller,
        at: &TableRef,
        partition: Option<&[String]>,
        all: &[ColumnStatistics],
    ) -> Result<BatchOutcome> {
        let outcomes: Vec<_> = all.iter().map(check).collect();
        let accepted = succeeded(all.iter().cloned(), &outcomes).unwrap_or_default();
        self.write(caller, at.database.catalog, |scope, tx| {
            put(scope, tx, at, partition, &accepted)
        })?;
        Ok(outcomes)
    }

    /// Succeeds also if there are none: Trino would read "not found" as the table being gone.
    pub fn delete_statistics(
        &self,
        caller: &Caller,
        at: &TableRef,
        partition: Option<&[String]>,
        column: &str,
    ) -> Result<()> {
        let column = column.to_lowercase();
        self.write(caller, at.database.catalog, |scope, tx| {
            let (table, id) = subject(scope, at, partition, TO_CHANGE)?;
            let deleted = tx.delete_statistics(&table, id, &[&column])?;
            Ok((
                (),
                deleted.then(|| {
                    change(scope, &table, partition, Action::Delete, vec![column.clone()])
                }),
            ))
        })
    }
}

pub(crate) fn put(
    scope: Scope<'_>,
    tx: &Writer<'_>,
    at: &TableRef,
    partition: Option<&[String]>,
    all: &[ColumnStatistics],
) -> Written<()> {
    let (table, id) = subject(scope, at, partition, TO_CHANGE)?;
    let lower_case = |it: &ColumnStatistics| ColumnStatistics {
        column_name: it.column_name.to_lowercase(),
        ..it.clone()
    };
    let all = Vec::from_iter(all.iter().map(lower_case));
    tx.put_statistics(&table, id, &all)?;
    let columns = Vec::from_iter(all.into_iter().map(|it| it.column_name));
    Ok((
        (),
        (!columns.is_empty()).then(|| change(scope, &table, partition, Action::Update, columns)),
    ))
}

fn subject(
    scope: Scope<'_>,
    at: &TableRef,
    partition: Option<&[String]>,
    needed: Permissions,
) -> Result<(Checked<TableRecord>, Option<PartitionId>)> {
    let table = scope.resolve_table(&at.database.name, &at.name, needed)?;
    if let Some(hidden) = partition.filter(|values| !is_shown(&table, values)) {
        return Err(partition_not_found(hidden));
    }
    let partition =
        partition.map(|values| existing_partition(scope.tx, &table, values)).transpose()?;
    Ok((table, partition.map(|partition| partition.id)))
}

fn change(
    scope: Scope<'_>,
    table: &TableRecord,
    partition: Option<&[String]>,
    action: Action,
    columns: Vec<String>,
) -> Change {
    let partitions = partition.into_iter().map(<[String]>::to_vec).collect();
    Change { partitions, ..scope.change_in(table, action, Subject::Statistics, columns) }
}

fn check(statistics: &ColumnStatistics) -> Result<()> {
    if statistics.data.has_data_of_its_kind() {
        return Ok(());
    }
    let (column, kind) = (&statistics.column_name, &statistics.data.kind);
    Err(Error::invalid(format!(
        "The statistics of column {column} have type {kind}, but no data of that type."
    )))
}

/// Glue reads an omitted bound back as zero, and Trino counts on finding one.
fn with_bounds(mut statistics: ColumnStatistics) -> ColumnStatistics {
    fn fill_bounds<T: Default>(range: &mut Option<RangeStatistics<T>>) {
        if let Some(range) = range {
            range.minimum_value.get_or_insert_default();
            range.maximum_value.get_or_insert_default();
        }
    }
    fill_bounds(&mut statistics.data.date);
    fill_bounds(&mut statistics.data.decimal);
    fill_bounds(&mut statistics.data.double);
    fill_bounds(&mut statistics.data.long);
    statistics
}
