use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Action, Caller, Change, Error, Partition, PartitionDefinition, Result, Segment, Subject, Table,
    TableRef, Timestamp, excerpt,
};
use lakebinder_store::{PartitionCursor, PartitionQuery, Reader, TableRecord};

use crate::partition_indexes::IndexedKeys;
use crate::scope::{Scope, item_outcome, succeeded};
use crate::{BatchOutcome, Catalog, Listing, PageRequest};

/// Which of a table's partitions to list.
#[derive(Clone, Debug, Default)]
pub struct PartitionSelection {
    /// In Glue's grammar. Blank selects everything.
    pub expression: String,
    pub segment: Segment,
}

impl Catalog {
    /// A wrong number of values fails the whole batch; other faults fail only their item.
    pub fn create_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        new: &mut [PartitionDefinition],
    ) -> Result<BatchOutcome> {
        new.iter_mut().for_each(normalise);
        let new = &*new;
        self.write(caller, at.database.catalog, |scope, tx| {
            let table = scope.holder(&at.database.name, &at.name)?;
            new.iter().try_for_each(|partition| check_value_count(&table, &partition.values))?;
            let indexed = IndexedKeys::of(tx, &table)?;
            let mut outcomes: Vec<_> =
                new.iter().map(|partition| indexed.check(&partition.values)).collect();
            let accepted = succeeded(new, &outcomes).unwrap_or_default();
            let inserted = tx.insert_partitions(&table, Timestamp::this_second(), &accepted)?;
            for (outcome, inserted) in
                outcomes.iter_mut().filter(|outcome| outcome.is_ok()).zip(inserted)
            {
                *outcome = inserted.then_some(()).ok_or_else(partition_exists);
            }
            let change = change(
                scope,
                &table,
                Action::Create,
                new.iter().map(|partition| &partition.values),
                &outcomes,
            );
            Ok((outcomes, change))
        })
    }

    pub fn get_partition(
        &self,
        caller: &Caller,
        at: &TableRef,
        values: &[String],
    ) -> Result<Partition> {
        self.get_partitions(caller, at, &[values])?
            .pop()
            .ok_or_else(|| Error::not_found("Cannot find partition."))
    }

    /// Those of `wanted` that exist, each once.
    pub fn get_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        wanted: &[&[String]],
    ) -> Result<Vec<Partition>> {
        let mut seen = std::collections::HashSet::new();
        let distinct: Vec<_> =
            wanted.iter().copied().filter(|values| seen.insert(*values)).collect();
        self.read(caller, at.database.catalog, |scope| {
            let table = scope.holder(&at.database.name, &at.name)?;
            Ok(scope.tx.partitions_by_values(&table, &distinct)?.into_iter().flatten().collect())
        })
    }

    pub fn list_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        selection: &PartitionSelection,
        page: &PageRequest,
    ) -> Result<Listing<Partition>> {
        let PartitionSelection { expression, segment } = selection;
        let Segment { number, total } = *segment;
        if number >= total {
            return Err(Error::invalid(format!(
                "SegmentNumber {number} must be less than TotalSegments {total}."
            )));
        }
        self.read(caller, at.database.catalog, |scope| {
            let table = scope.holder(&at.database.name, &at.name)?;
            if table.definition.target_table.is_some() {
                return Ok(Listing { items: Vec::new(), next_token: None });
            }
            let filter = PartitionFilter::parse(expression, table.definition.keys())?;
            // The plan, and so the order, follows from which keys the filter's names turn out to mean.
            let (id, keys) = (table.id.0, filter.keys());
            let pager = self.pager(
                format_args!(
                    "partitions of {id}, {number} of {total}, on {keys:?} where {expression}"
                ),
                page,
            )?;
            let after = pager.after(PartitionCursor::from_bytes)?;
            let query =
                PartitionQuery { filter: &filter, segment: *segment, after, limit: page.limit };
            let (items, cursor) = scope.tx.partitions(&table, &query)?;
            Ok(Listing { items, next_token: cursor.map(|cursor| pager.token(&cursor.to_bytes())) })
        })
    }

    /// Gives the partition with the first values the whole second definition. Other values in
    /// that definition move the partition; none keep it where it is.
    pub fn update_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        updates: &mut [(Vec<String>, PartitionDefinition)],
    ) -> Result<BatchOutcome> {
        for (values, definition) in &mut *updates {
            normalise(definition);
            if definition.values.is_empty() {
                definition.values.clone_from(values);
            }
        }
        let updates = &*updates;
        self.write(caller, at.database.catalog, |scope, tx| {
            let table = scope.holder(&at.database.name, &at.name)?;
            let indexed = IndexedKeys::of(tx, &table)?;
            let update = |(values, new): &(Vec<String>, PartitionDefinition)| {
                let old = existing_partition(tx, &table, values)?;
                if new.values != *values {
                    check_value_count(&table, &new.values)?;
                    indexed.check(&new.values)?;
                }
                tx.replace_partition(&table, &old, new)?.then_some(()).ok_or_else(partition_exists)
            };
            let outcomes = updates
                .iter()
                .map(|item| item_outcome(update(item)))
                .collect::<Result<Vec<_>>>()?;
            let change = succeeded(updates, &outcomes).map(|done| {
                let touched = done.into_iter().flat_map(|(old, new)| {
                    [Some(old), (new.values != *old).then_some(&new.values)]
                });
                partition_change(
                    scope,
                    &table,
                    Action::Update,
                    touched.flatten().cloned().collect(),
                )
            });
            Ok((outcomes, change))
        })
    }

    pub fn delete_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        unwanted: &[Vec<String>],
    ) -> Result<BatchOutcome> {
        self.write(caller, at.database.catalog, |scope, tx| {
            let table = scope.holder(&at.database.name, &at.name)?;
            let deleted = tx.delete_partitions(
                &table,
                &unwanted.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            )?;
            let outcome = |(deleted, values): (bool, &Vec<String>)| {
                deleted.then_some(()).ok_or_else(|| partition_not_found(values))
            };
            let outcomes: Vec<_> = deleted.into_iter().zip(unwanted).map(outcome).collect();
            let change = change(scope, &table, Action::Delete, unwanted, &outcomes);
            Ok((outcomes, change))
        })
    }
}

pub(crate) fn existing_partition(
    tx: &Reader<'_>,
    table: &TableRecord,
    values: &[String],
) -> Result<Partition> {
    tx.partitions_by_values(table, &[values])?
        .pop()
        .flatten()
        .ok_or_else(|| partition_not_found(values))
}

fn change<'a>(
    scope: Scope<'_>,
    table: &Table,
    action: Action,
    values: impl IntoIterator<Item = &'a Vec<String>>,
    outcomes: &[Result<()>],
) -> Option<Change> {
    succeeded(values.into_iter().cloned(), outcomes)
        .map(|partitions| partition_change(scope, table, action, partitions))
}

fn partition_change(
    scope: Scope<'_>,
    table: &Table,
    action: Action,
    partitions: Vec<Vec<String>>,
) -> Change {
    Change { partitions, ..scope.change_in(table, action, Subject::Partition, Vec::new()) }
}

fn normalise(partition: &mut PartitionDefinition) {
    if let Some(storage) = &mut partition.storage {
        storage.lower_case_column_names();
    }
}

fn check_value_count(table: &Table, values: &[String]) -> Result<()> {
    match table.definition.keys().len() {
        0 => Err(Error::invalid("Cannot create partitions in table without partition keys")),
        keys if keys != values.len() => Err(Error::invalid(
            "The number of partition keys do not match the number of partition values",
        )),
        _ => Ok(()),
    }
}

fn partition_exists() -> Error {
    Error::already_exists("Partition already exists.")
}

fn partition_not_found(values: &[String]) -> Error {
    Error::not_found(format!("Partition [{}] not found", excerpt(&values.join(", "))))
}
