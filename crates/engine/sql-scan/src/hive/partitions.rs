//! Which of a table's folders a query needs.

use std::sync::Arc;

use lakebinder_catalog::OpenTable;
use lakebinder_model::filter::{self, Comparison, PartitionFilter};
use lakebinder_model::{
    Column, HIVE_NULL, KeyType, KeyValue, PartitionDefinition, excerpt, join_location,
    partition_path,
};
use lakebinder_sql_functions::{Value, text, time};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use super::projection::Projection;
use crate::files::Partition;
use crate::pruning::Range;
use crate::session::ScanSession;
use crate::storage::StorageFormat;
use crate::{PruningPredicate, TableSource};

pub(super) const MAX_PARTITIONS: usize = 1_000_000;

pub(super) fn too_many<T>() -> Result<T> {
    ErrorCode::Limit.err(format!("The query would read over {MAX_PARTITIONS} partitions of one table; filter on its partition keys"))
}

pub(super) fn key_value(written: &str, kind: &Type) -> Option<Value<'static>> {
    match kind {
        _ if written == HIVE_NULL => Some(Value::Null),
        Type::Timestamp(_) => Some(time::parse_timestamp(written, &[' ', 'T'])?.0.value(kind)),
        _ => text::parse(written, kind).map(Value::into_owned),
    }
}

/// A partition that is older than a key has NULL for it.
pub(super) fn key_values(
    keys: &[Column],
    kinds: &[Type],
    written: &[String],
    may_quote: bool,
) -> Result<Vec<Value<'static>>> {
    let value = |(position, (key, kind)): (usize, (&Column, &Type))| {
        let text = written.get(position).map_or(HIVE_NULL, String::as_str);
        let shown = || if may_quote { format!(" '{}'", excerpt(text)) } else { String::new() };
        key_value(text, kind).ok_or_else(|| {
            ErrorCode::InvalidPartitionValue.because(format!(
                "Invalid partition value{} for {kind} partition key: {}",
                shown(),
                key.name
            ))
        })
    };
    keys.iter().zip(kinds).enumerate().map(value).collect()
}

pub(super) fn key_types(
    session: &ScanSession,
    table: &lakebinder_model::TableDefinition,
) -> Result<Vec<Type>> {
    let kinds = table.keys().iter().map(Type::of_column);
    match session.reads_whole_values {
        true => kinds.map(|it| Ok(it?.with_microseconds())).collect(),
        false => kinds.collect(),
    }
}

/// The rows of `$partitions`. The predicate's columns are the keys.
pub fn partition_values(
    session: &ScanSession,
    open: &OpenTable,
    predicate: &PruningPredicate,
) -> Result<Vec<Vec<Value<'static>>>> {
    let (keys, kinds, mut rows) =
        (open.table.definition.keys(), key_types(session, &open.table.definition)?, Vec::new());
    session.catalog.files().each_partition(
        &session.caller,
        open,
        &catalog_filter(predicate, keys, &kinds, 0),
        |page| {
            session.context.add_listed(page.len(), 0)?;
            for partition in page {
                rows.push(key_values(keys, &kinds, &partition.definition.values, true)?);
            }
            if rows.len() > MAX_PARTITIONS { too_many() } else { Ok(()) }
        },
    )?;
    Ok(rows)
}

pub(super) fn folders(table: &TableSource, predicate: &PruningPredicate) -> Result<Vec<Partition>> {
    let (TableSource { session, open, .. }, definition) = (table, &table.open.table.definition);
    let location = || {
        let location = definition.location().filter(|it| !it.trim().is_empty());
        location.ok_or_else(|| {
            ErrorCode::InvalidMetadata.because(format!("Table {} has no location", open.table.name))
        })
    };
    let (keys, kinds) = (definition.keys(), key_types(session, definition)?);
    if keys.is_empty() {
        return Ok(vec![Partition {
            location: location()?.to_owned(),
            keys: Vec::new(),
            name: String::new(),
            storage_format: Arc::new(StorageFormat::new(definition, None)?),
        }]);
    } else if let Some(projection) = Projection::of(session, definition, &kinds)? {
        return projection.folders(
            (predicate, table.spec.first_key()),
            table.spec.is_restricted,
            location(),
            Arc::new(StorageFormat::new(definition, None)?),
        );
    }
    let mut folders: Vec<Partition> = Vec::new();
    session.catalog.files().each_partition(
        &session.caller,
        open,
        &catalog_filter(predicate, keys, &kinds, table.spec.first_key()),
        |page| {
            for PartitionDefinition { values, storage, parameters, .. } in
                page.into_iter().map(|it| it.definition)
            {
                let typed = key_values(keys, &kinds, &values, !table.spec.is_restricted)?;
                if !predicate.may_match(&|column| {
                    typed.get(column.checked_sub(table.spec.first_key())?).map(Range::of)
                }) {
                    continue;
                }
                let storage_format =
                    StorageFormat::new(definition, storage.as_ref().map(|it| (it, &parameters)))?;
                let same = folders
                    .last()
                    .map(|last| &last.storage_format)
                    .filter(|last| ***last == storage_format);
                let (storage_format, path) = (
                    same.cloned().unwrap_or_else(|| Arc::new(storage_format)),
                    partition_path(keys, &values),
                );
                let location = match storage.and_then(|it| it.location).filter(|it| !it.is_empty())
                {
                    Some(own) => own,
                    None => join_location(location()?, &path),
                };
                session.context.add_listed(1, 0)?;
                folders.push(Partition {
                    location,
                    keys: typed,
                    name: path.trim_end_matches('/').to_owned(),
                    storage_format,
                });
            }
            if folders.len() > MAX_PARTITIONS { too_many() } else { session.context.check() }
        },
    )?;
    Ok(folders)
}

/// `None` if the text is not of the key's type.
pub fn key_filter(
    keys: &[Column],
    key: usize,
    comparison: Comparison,
    text: &str,
) -> Option<PartitionFilter> {
    let predicate = match KeyType::of(&keys[key]).read(text) {
        KeyValue::Invalid => return None,
        KeyValue::Null => filter::KeyPredicate::IsNull,
        value => filter::KeyPredicate::Compare(comparison, value),
    };
    Some(PartitionFilter::Key(key, predicate))
}

/// The part of the predicate that the catalog's partition index can evaluate. Column `first` is the first key.
fn catalog_filter(
    predicate: &PruningPredicate,
    keys: &[Column],
    kinds: &[Type],
    first: usize,
) -> PartitionFilter {
    let each = |parts: &[PruningPredicate]| {
        parts.iter().map(|part| catalog_filter(part, keys, kinds, first)).collect::<Vec<_>>()
    };
    // Other types are rounded or trimmed when they are read, and the index has them as they are written.
    let key = |column: usize| {
        column.checked_sub(first).filter(|at| {
            kinds.get(*at).is_some_and(|it| {
                it.is_integer() || matches!(it, Type::Varchar(_) | Type::Date | Type::Boolean)
            })
        })
    };
    let filter = || match predicate {
        PruningPredicate::All(parts) => Some(PartitionFilter::All(
            each(parts).into_iter().filter(|it| *it != PartitionFilter::EVERYTHING).collect(),
        )),
        PruningPredicate::Any(parts) => Some(each(parts))
            .filter(|it| !it.contains(&PartitionFilter::EVERYTHING))
            .map(PartitionFilter::Any),
        PruningPredicate::Compare(column, comparison, value) => key(*column)
            .and_then(|key| key_filter(keys, key, *comparison, &text::render(value, &kinds[key]))),
        PruningPredicate::In(column, values) => {
            let key = key(*column)?;
            let values = values
                .iter()
                .map(|value| KeyType::of(&keys[key]).read(&text::render(value, &kinds[key])));
            Some(PartitionFilter::Key(key, filter::KeyPredicate::In(values.collect())))
        }
        PruningPredicate::IsNull(column) => {
            let key = key(*column)?;
            Some(PartitionFilter::Any(vec![
                PartitionFilter::Key(key, filter::KeyPredicate::IsNull),
                key_filter(keys, key, Comparison::Equal, HIVE_NULL)?,
            ]))
        }
        PruningPredicate::IsNotNull(_) => None,
    };
    filter().unwrap_or(PartitionFilter::EVERYTHING)
}
