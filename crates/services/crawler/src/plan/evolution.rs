//! Brings a definition up to date, and keeps what people wrote in it.

use std::collections::HashMap;
use std::sync::Arc;

use lakebinder_formats::{DATES_PARAMETER, HiveType};
use lakebinder_model::{Column, Layout, Properties, StorageDescriptor, TableDefinition};

use super::DEPRECATED_PARAMETER;
use super::describe::{COUNT_PARAMETERS, SELECTION_PARAMETERS, SERDE_PREFIX, WRITTEN_PARAMETER};

const MAX_DIFFERENCES: usize = 50;

/// The classification and delimiter. If either changes, old and new files cannot be read together.
pub(super) fn format_of(table: &TableDefinition) -> Option<(&String, Option<&String>)> {
    let parameters = table.parameters.as_ref()?;
    Some((parameters.get("classification")?, parameters.get("delimiter")))
}

pub(super) fn evolve(
    old: &TableDefinition,
    fresh: TableDefinition,
    only_adds: bool,
    keeps_order: bool,
) -> TableDefinition {
    let written = written_keys(&old.parameters);
    let storage = fresh.storage.map(|fresh| match &old.storage {
        Some(own) => evolve_storage(own, fresh, &written, |old, new| {
            evolve_columns(old, new, only_adds, keeps_order)
        }),
        None => fresh,
    });
    TableDefinition {
        parameters: evolve_parameters(&old.parameters, fresh.parameters, &written),
        description: old.description.clone().or(fresh.description),
        partition_keys: fresh.partition_keys,
        storage,
        ..old.clone()
    }
}

pub(super) fn written_keys(parameters: &Option<Properties>) -> Vec<&str> {
    parameters
        .iter()
        .filter_map(|all| all.get(WRITTEN_PARAMETER))
        .flat_map(|list| list.split(','))
        .collect()
}

pub(super) fn evolve_parameters(
    old: &Option<Properties>,
    fresh: Option<Properties>,
    written: &[&str],
) -> Option<Properties> {
    let mut parameters = fresh.unwrap_or_default();
    for (key, value) in old.iter().flatten() {
        let is_ours = [
            &COUNT_PARAMETERS[..],
            &SELECTION_PARAMETERS,
            &[WRITTEN_PARAMETER, DEPRECATED_PARAMETER],
            written,
        ]
        .iter()
        .any(|keys| keys.contains(&key.as_str()));
        if !is_ours && !parameters.contains_key(key) {
            parameters.insert(key.clone(), value.clone());
        }
    }
    (old.is_some() || !parameters.is_empty()).then_some(parameters)
}

/// Updates only the file selection parameters, for a definition that otherwise stays as it is.
pub(super) fn renew_selection(own: &mut Option<Properties>, fresh: &Option<Properties>) {
    for key in SELECTION_PARAMETERS {
        match fresh.as_ref().and_then(|it| it.get(key)) {
            Some(value) => drop(own.get_or_insert_default().insert(key.to_owned(), value.clone())),
            None => own.iter_mut().for_each(|all| drop(all.remove(key))),
        }
    }
}

pub(super) fn evolve_storage(
    old: &StorageDescriptor,
    fresh: StorageDescriptor,
    written: &[&str],
    columns: impl Fn(&[Column], &[Column]) -> Vec<Column>,
) -> StorageDescriptor {
    let layout = if old.layout == fresh.layout {
        Arc::clone(&fresh.layout)
    } else {
        let mut serde_info = fresh.layout.serde_info.clone();
        if let (Some(new), Some(own)) = (&mut serde_info, &old.layout.serde_info)
            && new.serialization_library == own.serialization_library
        {
            let written: Vec<_> =
                written.iter().filter_map(|key| key.strip_prefix(SERDE_PREFIX)).collect();
            new.parameters = evolve_parameters(&own.parameters, new.parameters.take(), &written);
            new.name.clone_from(&own.name);
        }
        Arc::new(Layout {
            columns: Some(columns(old.columns(), fresh.columns())),
            input_format: fresh.layout.input_format.clone(),
            output_format: fresh.layout.output_format.clone(),
            compressed: fresh.layout.compressed,
            serde_info,
            ..Layout::clone(&old.layout)
        })
    };
    let parameters = evolve_parameters(&old.parameters, fresh.parameters, written);
    StorageDescriptor {
        parameters,
        layout,
        location: old.location.clone().or(fresh.location),
        additional_locations: old.additional_locations.clone(),
    }
}

/// Columns that are matched by name keep their positions, and new ones go last.
pub(super) fn evolve_columns(
    old: &[Column],
    fresh: &[Column],
    only_adds: bool,
    keeps_order: bool,
) -> Vec<Column> {
    // A file without a header has no names to replace those that people gave.
    let named = |(position, column): (usize, &Column)| match old.get(position) {
        Some(own)
            if keeps_order
                && column.name == format!("col{position}")
                && fresh.iter().all(|other| other.name != own.name) =>
        {
            Column { name: own.name.clone(), ..column.clone() }
        }
        _ => column.clone(),
    };
    let fresh: Vec<_> = fresh.iter().enumerate().map(named).collect();
    let positions: HashMap<_, _> =
        old.iter().enumerate().map(|(position, column)| (&column.name, position)).collect();
    let evolved = |column: &Column| {
        let Some(own) = positions.get(&column.name).map(|position| &old[*position]) else {
            return column.clone();
        };
        let parsed = |column: &Column| HiveType::parse(column.r#type.as_deref()?);
        let r#type = match (only_adds, parsed(own), parsed(column)) {
            (_, Some(kept), Some(found))
                if kept == found || (only_adds && kept.with_new_fields(&found) == kept) =>
            {
                own.r#type.clone()
            }
            (true, Some(kept), Some(found)) => Some(kept.with_new_fields(&found).to_string()),
            (true, ..) => own.r#type.clone(),
            (false, ..) => column.r#type.clone(),
        };
        let of_dates = own.parameters.iter().flat_map(Properties::keys).map(String::as_str);
        let of_dates = Vec::from_iter(of_dates.filter(|key| key.starts_with(DATES_PARAMETER)));
        let parameters = evolve_parameters(&own.parameters, column.parameters.clone(), &of_dates);
        Column {
            r#type,
            parameters,
            comment: own.comment.clone().or(column.comment.clone()),
            name: own.name.clone(),
        }
    };
    let mut columns: Vec<_> = fresh.iter().map(evolved).collect();
    if only_adds {
        columns.extend(
            old.iter().filter(|own| fresh.iter().all(|column| column.name != own.name)).cloned(),
        );
    }
    if only_adds || !keeps_order {
        columns.sort_by_key(|column| positions.get(&column.name).copied().unwrap_or(usize::MAX));
    }
    columns
}

/// Describes the changes for the report. Counts and sizes are left out.
pub(super) fn differences(old: &TableDefinition, new: &TableDefinition) -> Vec<String> {
    let types = |table: &'_ TableDefinition| -> HashMap<String, String> {
        table
            .columns()
            .iter()
            .map(|column| (column.name.clone(), column.r#type.clone().unwrap_or_default()))
            .collect()
    };
    let (before, after) = (types(old), types(new));
    let mut changes: Vec<_> = new
        .columns()
        .iter()
        .filter_map(|Column { name, .. }| match before.get(name) {
            None => Some(format!("column {name} {} is new", after[name])),
            Some(kind) => (*kind != after[name])
                .then(|| format!("column {name} goes from {kind} to {}", after[name])),
        })
        .collect();
    changes.extend(
        old.columns()
            .iter()
            .filter(|column| !after.contains_key(&column.name))
            .map(|column| format!("column {} is gone", column.name)),
    );
    changes.truncate(MAX_DIFFERENCES);
    if old.keys() != new.keys() {
        changes.push(format!(
            "the partition keys are now [{}]",
            Vec::from_iter(new.keys().iter().map(|key| key.name.as_str())).join(", ")
        ));
    }
    changes.extend(
        format_of(new)
            .filter(|_| format_of(old).is_some_and(|old| Some(old) != format_of(new)))
            .map(|(format, _)| format!("the format is now {format}")),
    );
    changes
}
