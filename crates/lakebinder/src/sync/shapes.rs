//! Converts a catalog's replies into another's inputs, and compares two objects.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

pub(super) const DATABASE: &[&str] =
    &["Name", "Description", "LocationUri", "Parameters", "TargetDatabase"];
pub(super) const TABLE: &[&str] = &[
    "Name",
    "Description",
    "Owner",
    "LastAccessTime",
    "LastAnalyzedTime",
    "Retention",
    "StorageDescriptor",
    "PartitionKeys",
    "ViewOriginalText",
    "ViewExpandedText",
    "TableType",
    "Parameters",
    "TargetTable",
];
pub(super) const PARTITION: &[&str] =
    &["Values", "LastAccessTime", "LastAnalyzedTime", "StorageDescriptor", "Parameters"];
pub(super) const FUNCTION: &[&str] =
    &["FunctionName", "ClassName", "OwnerName", "OwnerType", "FunctionType", "ResourceUris"];

/// The members and parameters that hold a location.
const LOCATIONS: [&str; 8] = [
    "AdditionalLocations",
    "Location",
    "LocationUri",
    "Uri",
    "metadata_location",
    "path",
    "previous_metadata_location",
    "storage.location.template",
];

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// With only `members`, and locations rewritten.
pub(super) fn input(shown: Value, members: &[&str], rewrites: &[(String, String)]) -> Value {
    let Value::Object(mut all) = shown else { return shown };
    // A link shows its target's properties.
    let link = ["TargetDatabase", "TargetTable"]
        .into_iter()
        .find(|it| all.get(*it).is_some_and(Value::is_object));
    all.retain(|key, _| {
        members.contains(&key.as_str()) && link.is_none_or(|link| key == link || key == "Name")
    });
    let mut input = all.into();
    clean(&mut input, "", rewrites);
    input
}

fn clean(value: &mut Value, key: &str, rewrites: &[(String, String)]) {
    match value {
        Value::Object(members) => {
            // The registry is not copied, and the columns are there without it. Glue refuses these when they are empty.
            let is_refused = |key: &str, it: &Value| {
                it == ""
                    && ["Name", "Owner", "OwnerName", "LocationUri", "SerializationLibrary"]
                        .contains(&key)
            };
            members.retain(|own, it| {
                key == "Parameters"
                    || !(it.is_null() || own == "SchemaReference" || is_refused(own, it))
            });
            members.iter_mut().for_each(|(key, it)| clean(it, key, rewrites));
        }
        Value::Array(items) => items.iter_mut().for_each(|it| clean(it, key, rewrites)),
        Value::String(location) if LOCATIONS.contains(&key) => {
            let moved = rewrites.iter().find_map(|(old, new)| {
                let rest = location
                    .strip_prefix(old)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
                Some(format!("{new}{rest}"))
            });
            *location = moved.unwrap_or(std::mem::take(location));
        }
        _ => {}
    }
}

/// Removes what catalogs fill in or spell differently: defaults, the case of names, and fractions of a second.
pub(super) fn normalized(value: &Value, key: &str) -> Value {
    match value {
        Value::Object(members) if key == "Parameters" => {
            Value::from(Some(members.clone()).filter(|it| !it.is_empty()))
        }
        Value::Object(members) => {
            let kept = members
                .iter()
                .map(|(key, it)| (key.clone(), normalized(it, key)))
                .filter(|it| !it.1.is_null() && it.0 != "AnalyzedTime");
            Some(Map::from_iter(kept)).filter(|it| !it.is_empty()).into()
        }
        Value::Array(all) if key == "Values" => all.clone().into(),
        Value::Array(all) if !all.is_empty() => all.iter().map(|it| normalized(it, key)).collect(),
        Value::String(name)
            if !name.is_empty() && ["Name", "ColumnName", "FunctionName"].contains(&key) =>
        {
            name.to_lowercase().into()
        }
        Value::String(text)
            if !text.is_empty() && (key, text.as_str()) != ("UnscaledValue", "AA==") =>
        {
            value.clone()
        }
        Value::Number(number) if key.ends_with("Time") => {
            number.as_f64().map(f64::floor).filter(|it| *it != 0.0).into()
        }
        Value::Number(number) if number.as_f64() != Some(0.0) => {
            match number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15) {
                Some(whole) => (whole as i64).into(),
                None => value.clone(),
            }
        }
        Value::Bool(true) => value.clone(),
        _ => Value::Null,
    }
}

/// Millions of partitions are compared by this, to keep them out of memory.
pub(super) fn digest(input: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    normalized(input, "").hash(&mut hasher);
    hasher.finish()
}

/// Each as `path: old -> new`.
pub(super) fn differences(old: &Value, new: &Value, path: &str, lines: &mut Vec<String>) {
    let step = |key: &dyn std::fmt::Display| {
        if path.is_empty() { key.to_string() } else { format!("{path}.{key}") }
    };
    match (old, new) {
        _ if old == new => {}
        (Value::Object(one), Value::Object(other)) => {
            let keys = std::collections::BTreeSet::from_iter(one.keys().chain(other.keys()));
            keys.into_iter().for_each(|key| differences(&old[key], &new[key], &step(key), lines));
        }
        (Value::Array(one), Value::Array(other)) => {
            (0..one.len().max(other.len()))
                .for_each(|index| differences(&old[index], &new[index], &step(&index), lines));
        }
        _ => {
            let shown = |it: &Value| {
                if it.is_null() {
                    "(none)".into()
                } else {
                    lakebinder_model::excerpt(&it.to_string())
                }
            };
            lines.push(format!("{path}: {} -> {}", shown(old), shown(new)));
        }
    }
}
