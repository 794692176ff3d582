use std::borrow::Cow;

use lakebinder_model::filter::{KeyPredicate, PartitionFilter};
use lakebinder_model::{
    Action, Caller, Change, Error, ErrorKind, KeyType, Partition, PartitionDefinition, Permissions,
    Result, Segment, Subject, Table, TableRef, Timestamp, excerpt, read_values,
};
use lakebinder_policy::lake::Cells;
use lakebinder_store::{PartitionCursor, PartitionQuery, Reader, TableRecord, Writer};

use super::PartitionsApi;
use super::partition_indexes::IndexedKeys;
use super::partition_layouts::check_restrictions_hold;
use super::staged_locations::without_staging;
use crate::access::Checked;
use crate::files::put_claims;
use crate::transaction::{Scope, Written, item_outcome, succeeded};
use crate::{BatchOutcome, Listing, PageRequest};

/// Any one permission of each set is enough.
const TO_PUT: Permissions = Permissions::ALTER.and(Permissions::INSERT);
const TO_DELETE: Permissions = Permissions::ALTER.and(Permissions::DELETE);

/// Which of a table's partitions to list.
#[derive(Clone, Debug, Default)]
pub struct PartitionSelection {
    /// In Glue's grammar. Blank selects everything.
    pub expression: String,
    pub segment: Segment,
}

impl PartitionsApi<'_> {
    /// A wrong number of values fails the whole batch; other faults fail only their item.
    pub fn create_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        new: &mut [PartitionDefinition],
    ) -> Result<BatchOutcome> {
        new.iter_mut().for_each(normalise);
        self.write(caller, at.database.catalog, |scope, tx| create(scope, tx, at, new))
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
            let table = scope.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?;
            let mut found: Vec<_> =
                scope.tx.partitions_by_values(&table, &distinct)?.into_iter().flatten().collect();
            found.retain(|it| is_shown(&table, &it.definition.values));
            table.rights.visibility.redact_partitions(
                &table.definition,
                found.iter_mut().map(|it| &mut it.definition),
            );
            Ok(found)
        })
    }

    pub fn list_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        selection: &PartitionSelection,
        page: &PageRequest,
    ) -> Result<Listing<Partition>> {
        self.read(caller, at.database.catalog, |scope| {
            let table = scope.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?;
            let mut listing = scope.partitions_of(&table, selection, shown(&table), page)?;
            let found = listing.items.iter_mut().map(|it| &mut it.definition);
            table.rights.visibility.redact_partitions(&table.definition, found);
            Ok(listing)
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
        self.write(caller, at.database.catalog, |scope, tx| update(scope, tx, at, updates))
    }

    pub fn delete_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        unwanted: &[Vec<String>],
    ) -> Result<BatchOutcome> {
        self.write(caller, at.database.catalog, |scope, tx| delete(scope, tx, at, unwanted))
    }
}

fn as_stored<'a>(
    scope: Scope<'_>,
    table: &Checked<TableRecord>,
    present: Option<&str>,
    sent: &'a PartitionDefinition,
) -> Result<Cow<'a, PartitionDefinition>> {
    let mut stored = scope.with_registry_columns(table, sent)?;
    if let Some(storage) = without_staging(scope.tx, table, present, stored.storage.as_ref())? {
        stored.to_mut().storage = Some(storage);
    }
    Ok(stored)
}

pub(crate) fn create(
    scope: Scope<'_>,
    tx: &Writer<'_>,
    at: &TableRef,
    new: &[PartitionDefinition],
) -> Written<BatchOutcome> {
    let table = scope.resolve_table(&at.database.name, &at.name, TO_PUT)?;
    new.iter().try_for_each(|partition| check_value_count(&table, &partition.values))?;
    let new =
        new.iter().map(|it| as_stored(scope, &table, None, it)).collect::<Result<Vec<_>>>()?;
    let (indexed, partition_claims) =
        (IndexedKeys::of(tx, &table)?, scope.partition_claims(&table));
    let check = |new: &PartitionDefinition| {
        let checked = indexed
            .check(&new.values)
            .and_then(|()| check_restrictions_hold(tx, &table, None, new));
        item_outcome(checked.and_then(|()| partition_claims.check(tx, None, new)))
    };
    let checked = new.iter().map(|it| check(it)).collect::<Result<Vec<_>>>()?;
    let accepted: Vec<_> = new
        .iter()
        .zip(&checked)
        .filter(|(_, claims)| claims.is_ok())
        .map(|(new, _)| &**new)
        .collect();
    let mut inserted =
        tx.insert_partitions(&table, Timestamp::this_second(), &accepted)?.into_iter();
    let finish = |claims: Result<_>| match claims {
        Ok(claims) if inserted.next() == Some(true) => put_claims(tx, claims).map(Ok),
        Ok(_) => Ok(Err(partition_exists())),
        Err(refusal) => Ok(Err(refusal)),
    };
    let outcomes = checked.into_iter().map(finish).collect::<Result<Vec<_>>>()?;
    let change = change(
        scope,
        &table,
        Action::Create,
        new.iter().map(|partition| &partition.values),
        &outcomes,
    );
    Ok((outcomes, change))
}

pub(crate) fn update(
    scope: Scope<'_>,
    tx: &Writer<'_>,
    at: &TableRef,
    updates: &[(Vec<String>, PartitionDefinition)],
) -> Written<BatchOutcome> {
    let table = scope.resolve_table(&at.database.name, &at.name, TO_PUT)?;
    let (indexed, partition_claims) =
        (IndexedKeys::of(tx, &table)?, scope.partition_claims(&table));
    let update = |(values, new): &(Vec<String>, PartitionDefinition)| {
        let old = existing_partition(tx, &table, values)?;
        if new.values != *values {
            check_value_count(&table, &new.values)?;
            indexed.check(&new.values)?;
        }
        let present = old.definition.storage.as_ref().and_then(|it| it.location.as_deref());
        let new = &*as_stored(scope, &table, present.filter(|_| new.values == *values), new)?;
        check_restrictions_hold(tx, &table, Some(&old.definition), new)?;
        let claims = partition_claims.check(tx, Some(&old.definition), new)?;
        if tx.replace_partition(&table, &old, new)? {
            put_claims(tx, claims)
        } else {
            Err(partition_exists())
        }
    };
    let outcomes =
        updates.iter().map(|item| item_outcome(update(item))).collect::<Result<Vec<_>>>()?;
    let change = succeeded(updates, &outcomes).map(|done| {
        let touched = done
            .into_iter()
            .flat_map(|(old, new)| [Some(old), (new.values != *old).then_some(&new.values)]);
        partition_change(scope, &table, Action::Update, touched.flatten().cloned().collect())
    });
    Ok((outcomes, change))
}

pub(crate) fn delete(
    scope: Scope<'_>,
    tx: &Writer<'_>,
    at: &TableRef,
    unwanted: &[Vec<String>],
) -> Written<BatchOutcome> {
    let table = scope.resolve_table(&at.database.name, &at.name, TO_DELETE)?;
    let deleted =
        tx.delete_partitions(&table, &unwanted.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    let outcome = |(deleted, values): (bool, &Vec<String>)| {
        deleted.then_some(()).ok_or_else(|| partition_not_found(values))
    };
    let outcomes: Vec<_> = deleted.into_iter().zip(unwanted).map(outcome).collect();
    let change = change(scope, &table, Action::Delete, unwanted, &outcomes);
    Ok((outcomes, change))
}

impl Scope<'_> {
    pub(in crate::services) fn partitions_of(
        &self,
        table: &TableRecord,
        selection: &PartitionSelection,
        shown: Option<PartitionFilter>,
        page: &PageRequest,
    ) -> Result<Listing<Partition>> {
        let PartitionSelection { expression, segment } = selection;
        let Segment { number, total } = *segment;
        if number >= total {
            return Err(Error::invalid(format!(
                "SegmentNumber {number} must be less than TotalSegments {total}."
            )));
        } else if table.definition.target_table.is_some() {
            return Ok(Listing { items: Vec::new(), next_token: None });
        }
        let asked = PartitionFilter::parse(expression, table.definition.keys())?;
        if self.catalog.is_strict() && !expression.is_empty() {
            asked.check_is_valid_on_aws(expression, table.definition.keys())?;
            self.check_no_default_partition(table, &asked, shown.as_ref())?;
        }
        let filter = match shown {
            Some(shown) => PartitionFilter::All(vec![asked, shown]),
            None => asked,
        };
        // The plan, and so the order, follows from which keys the filter's names turn out to mean.
        let (id, keys) = (table.id.0, filter.keys());
        let pager = self.catalog.pager(
            format_args!("partitions of {id}, {number} of {total}, on {keys:?} where {expression}"),
            page,
        )?;
        let after = pager.after(PartitionCursor::from_bytes)?;
        let query = PartitionQuery { filter: &filter, segment: *segment, after, limit: page.limit };
        let (items, cursor) = self.tx.partitions(table, &query)?;
        Ok(Listing { items, next_token: cursor.map(|cursor| pager.token(&cursor.to_bytes())) })
    }

    /// AWS fails a filter on a number or a date if any partition has Hive's null there.
    fn check_no_default_partition(
        &self,
        table: &TableRecord,
        asked: &PartitionFilter,
        shown: Option<&PartitionFilter>,
    ) -> Result<()> {
        let keys = table.definition.keys();
        for at in asked.keys().into_iter().filter(|at| KeyType::of(&keys[*at]) != KeyType::Text) {
            let is_null = PartitionFilter::Key(at, KeyPredicate::IsNull);
            let filter =
                PartitionFilter::All(shown.cloned().into_iter().chain([is_null]).collect());
            let segment = Segment { number: 0, total: 1 };
            let query = PartitionQuery { filter: &filter, segment, after: None, limit: 1 };
            if !self.tx.partitions(table, &query)?.0.is_empty() {
                let refusal = Error::not_on_aws(&format!(
                    "AWS cannot filter on '{}', since a partition has __HIVE_DEFAULT_PARTITION__ for that key",
                    keys[at].name
                ));
                return Err(Error::new(ErrorKind::InvalidState, refusal.message()));
            }
        }
        Ok(())
    }
}

/// Partition values are also row data. So a caller with row filters sees a partition only if its keys prove that all
/// of its rows are readable.
fn shown(table: &Checked<TableRecord>) -> Option<PartitionFilter> {
    let (held, keys) = (&table.rights.held, table.definition.keys());
    if table.rights.visibility.is_full() || held.permissions.has_any(TO_PUT.and(TO_DELETE)) {
        return None;
    }
    let is_limited = !held.cells.is_empty() || held.is_outdated();
    let of = |cells: &Cells| {
        PartitionFilter::All(cells.rows.iter().map(|it| it.filter.on_keys(keys)).collect())
    };
    (is_limited && held.cells.iter().all(|it| !it.rows.is_empty()))
        .then(|| PartitionFilter::Any(held.cells.iter().map(of).collect()))
}

pub(crate) fn is_shown(table: &Checked<TableRecord>, values: &[String]) -> bool {
    shown(table).is_none_or(|filter| {
        let types = Vec::from_iter(table.definition.keys().iter().map(KeyType::of));
        filter.matches(&read_values(&types, values))
    })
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

pub(crate) fn partition_change(
    scope: Scope<'_>,
    table: &Table,
    action: Action,
    partitions: Vec<Vec<String>>,
) -> Change {
    let keys = table.definition.keys().iter().map(|key| key.name.clone()).collect();
    Change { partitions, ..scope.change_in(table, action, Subject::Partition, keys) }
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

pub(crate) fn partition_not_found(values: &[String]) -> Error {
    Error::not_found(format!("Partition [{}] not found", excerpt(&values.join(", "))))
}
