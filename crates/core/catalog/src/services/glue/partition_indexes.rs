//! Glue's partition indexes. The store indexes every key anyway, so declaring one is instant, and
//! what remains are Glue's rules for the keys and values that it covers.

use lakebinder_model::{
    Action, BackfillError, Caller, Column, Error, ErrorKind, IndexKey, InvalidIndexValue, KeyType,
    KeyValue, PartitionIndex, Permissions, Result, Subject, Table, TableDefinition, TableRef,
    excerpt, has_reserved_character,
};
use lakebinder_store::{Reader, TableRecord, Writer};

use super::PartitionsApi;
use crate::transaction::{Scope, Written};

const MAX_ACTIVE_INDEXES: usize = 3;
const MAX_FAILED_INDEXES: usize = 10;
const MAX_EXAMPLES: usize = 10;

#[derive(Clone, Debug)]
pub struct IndexDefinition {
    pub name: String,
    pub keys: Vec<String>,
}

impl PartitionsApi<'_> {
    /// Succeeds also when existing partitions break the index, which is then listed as failed.
    pub fn create_partition_index(
        &self,
        caller: &Caller,
        at: &TableRef,
        index: &IndexDefinition,
    ) -> Result<()> {
        self.write(caller, at.database.catalog, |scope, tx| create(scope, tx, at, index))
    }

    pub fn list_partition_indexes(
        &self,
        caller: &Caller,
        at: &TableRef,
    ) -> Result<Vec<PartitionIndex>> {
        self.read(caller, at.database.catalog, |scope| {
            // Terraform asks this of every table, so a link without a target must not fail.
            let named = scope.named_table(&at.database.name, &at.name)?;
            let target = if named.in_linked_database {
                None
            } else {
                scope.readable_target(&named.table)?
            };
            scope.tx.partition_indexes(&target.unwrap_or(named.table))
        })
    }

    pub fn delete_partition_index(&self, caller: &Caller, at: &TableRef, name: &str) -> Result<()> {
        self.write(caller, at.database.catalog, |scope, tx| delete(scope, tx, at, name))
    }
}

pub(crate) fn create(
    scope: Scope<'_>,
    tx: &Writer<'_>,
    at: &TableRef,
    index: &IndexDefinition,
) -> Written<()> {
    let table = scope.resolve_table(&at.database.name, &at.name, Permissions::ALTER)?;
    add_index(tx, &table, index)?;
    Ok((
        (),
        Some(scope.change_in(
            &table,
            Action::Create,
            Subject::PartitionIndex,
            vec![index.name.clone()],
        )),
    ))
}

pub(crate) fn delete(scope: Scope<'_>, tx: &Writer<'_>, at: &TableRef, name: &str) -> Written<()> {
    let table = scope.resolve_table(&at.database.name, &at.name, Permissions::ALTER)?;
    let mut indexes = tx.partition_indexes(&table)?;
    if indexes.extract_if(.., |index| index.name.eq_ignore_ascii_case(name)).count() == 0 {
        return Err(Error::not_found(format!(
            "Index with the given indexName : {name} does not exist."
        )));
    }
    tx.put_partition_indexes(&table, indexes)?;
    Ok((
        (),
        Some(scope.change_in(
            &table,
            Action::Delete,
            Subject::PartitionIndex,
            vec![name.to_owned()],
        )),
    ))
}

pub(crate) fn add_index(
    tx: &Writer<'_>,
    table: &TableRecord,
    definition: &IndexDefinition,
) -> Result<()> {
    let positions = key_positions(table, &definition.keys)?;
    let key = |position: &usize| {
        let Column { name, r#type, .. } = table.definition.keys()[*position].clone();
        IndexKey { name, r#type: r#type.unwrap_or_else(|| "string".into()) }
    };
    let keys: Vec<_> = positions.iter().map(key).collect();
    let has_its_name = |index: &PartitionIndex| index.name.eq_ignore_ascii_case(&definition.name);

    let (mut active, mut failed): (Vec<_>, Vec<_>) =
        tx.partition_indexes(table)?.into_iter().partition(PartitionIndex::is_active);
    if let Some(duplicate) = active.iter().find(|index| has_its_name(index) || index.keys == keys) {
        return Err(Error::already_exists(format!(
            "Partition index {} already has this name or these keys.",
            duplicate.name
        )));
    }
    if active.len() >= MAX_ACTIVE_INDEXES {
        return Err(Error::new(
            ErrorKind::LimitExceeded,
            format!("Partition index limit exceeded. Maximum: {MAX_ACTIVE_INDEXES}"),
        ));
    }
    failed.retain(|index| !has_its_name(index));
    let index = PartitionIndex {
        name: definition.name.clone(),
        keys,
        backfill_errors: backfill_errors(tx, table, &positions)?,
    };
    if index.is_active() { &mut active } else { &mut failed }.push(index);
    active.extend(failed.drain(failed.len().saturating_sub(MAX_FAILED_INDEXES)..));
    tx.put_partition_indexes(table, active)
}

fn key_positions(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    let keys = table.definition.keys();
    let mut positions = Vec::new();
    for name in names.iter().map(|name| name.to_lowercase()) {
        let refused = |why| Error::invalid(format!("'{name}' cannot be indexed: {why}."));
        let position = keys
            .iter()
            .position(|key| key.name == name)
            .ok_or_else(|| refused("it is not a partition key"))?;
        if !matches!(KeyType::of(&keys[position]), KeyType::Text | KeyType::Integer | KeyType::Date)
        {
            return Err(refused("its type is not a string, an integer or a date"));
        }
        if positions.contains(&position) {
            return Err(refused("the index names it twice"));
        }
        positions.push(position);
    }
    Ok(positions)
}

fn backfill_errors(
    tx: &Reader<'_>,
    table: &TableRecord,
    positions: &[usize],
) -> Result<Vec<BackfillError>> {
    let mut errors = Vec::new();
    for reason in [
        InvalidIndexValue::WrongType,
        InvalidIndexValue::Missing,
        InvalidIndexValue::ReservedCharacter,
    ] {
        let mut partitions = Vec::new();
        for position in positions {
            partitions.extend(tx.invalid_partitions(table, *position, reason, MAX_EXAMPLES)?);
        }
        partitions.sort();
        partitions.dedup();
        partitions.truncate(MAX_EXAMPLES);
        errors.extend((!partitions.is_empty()).then_some(BackfillError { reason, partitions }));
    }
    Ok(errors)
}

/// The keys that a table's active indexes cover, with their positions.
pub(crate) struct IndexedKeys<'a>(Vec<(usize, &'a Column)>);

impl<'a> IndexedKeys<'a> {
    pub fn of(tx: &Reader<'_>, table: &'a Table) -> Result<Self> {
        let indexes = tx.partition_indexes(table)?;
        let covered: Vec<_> = indexes
            .iter()
            .filter(|index| index.is_active())
            .flat_map(|index| &index.keys)
            .collect();
        let keys = table.definition.keys().iter().enumerate();
        Ok(Self(
            keys.filter(|(_, key)| covered.iter().any(|covered| covered.name == key.name))
                .collect(),
        ))
    }

    pub fn check(&self, values: &[String]) -> Result<()> {
        for (position, key) in &self.0 {
            let (value, kind) =
                (values.get(*position).map_or("", String::as_str), KeyType::of(key));
            let refused = |why: &str| {
                Error::invalid(format!(
                    "Key '{}' is indexed, and {:?} {why}.",
                    key.name,
                    excerpt(value)
                ))
            };
            if kind.read(value) == KeyValue::Invalid {
                return Err(refused(&format!("is not {}", kind.expectation())));
            }
            if has_reserved_character(value) {
                return Err(refused("holds a character from U+0000 to U+0002"));
            }
        }
        Ok(())
    }
}

pub(crate) fn check_keys_may_change(
    tx: &Reader<'_>,
    table: &Table,
    new: &TableDefinition,
) -> Result<()> {
    let (old_keys, new_keys) = (table.definition.keys(), new.keys());
    if old_keys == new_keys {
        return Ok(());
    }
    let IndexedKeys(indexed) = IndexedKeys::of(tx, table)?;
    let stays = |(position, old): &(usize, &Column)| {
        let declared = |key: &Column| key.r#type.as_deref().map(str::to_ascii_lowercase);
        new_keys
            .get(*position)
            .is_some_and(|new| new.name == old.name && declared(new) == declared(old))
    };
    let broken_rule = if indexed.is_empty() {
        return Ok(());
    } else if new_keys.len() < old_keys.len() {
        "PartitionColumns cannot be deleted"
    } else if old_keys.iter().any(|old| new_keys.iter().all(|new| new.name != old.name)) {
        "PartitionColumns cannot be renamed"
    } else if !indexed.iter().all(stays) {
        "Indexed PartitionColumns cannot change their type or order"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{broken_rule} when indexes are enabled on the table.")))
}
