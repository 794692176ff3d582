//! The rules for names and nesting that every format's columns follow.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::{fmt, mem};

use serde::{Deserialize, Serialize};

use super::{BinaryFormat, Container, Parsed};
use crate::shape::Format;
use crate::{Field, HiveType, Shape};

/// How many types a schema may have, nested ones included.
pub(crate) const MAX_TYPES: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;

/// A reason why another engine may misread a column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Caveat {
    pub column: String,
    text: String,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {} {}", self.column, self.text)
    }
}

/// Collects the columns of one file.
#[derive(Default)]
pub(super) struct Columns {
    fields: Vec<Field>,
    caveats: BTreeSet<Caveat>,
    /// Warnings for the column that is pushed next.
    notes: BTreeSet<String>,
}

impl Columns {
    /// Notes that the next column holds `what`, for which `kind` only stands in.
    pub fn stand_in(&mut self, kind: HiveType, what: &str) -> HiveType {
        self.notes.insert(format!("holds {what}, which Spark or Trino may not read as {kind}"));
        kind
    }

    pub fn union(&mut self, kinds: Vec<HiveType>) -> HiveType {
        self.notes.insert("holds a uniontype, which Spark cannot read from a catalog".into());
        HiveType::Union(kinds)
    }

    pub fn push(&mut self, name: &str, mut kind: HiveType) -> Parsed<()> {
        let name = name.to_lowercase();
        fit_to_hive(&mut kind, 0, &mut self.notes)?;
        let notes = mem::take(&mut self.notes).into_iter();
        self.caveats.extend(notes.map(|text| Caveat { column: name.clone(), text }));
        self.fields.push(Field { name, kind });
        Ok(())
    }

    pub fn into_shape(self, container: Container) -> Parsed<Arc<Shape>> {
        if self.fields.is_empty() {
            return Err("it has no columns".into());
        }
        check_names(self.fields.iter().map(|field| field.name.as_str()))?;
        let format = Format::Binary(BinaryFormat { container, caveats: self.caveats });
        Ok(Arc::new(Shape { format, fields: self.fields, conflicts: Default::default() }))
    }
}

pub(crate) fn check_depth(depth: usize) -> Parsed<()> {
    if depth > HiveType::MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(())
}

pub(super) fn too_deep() -> String {
    format!("its types nest more than {} deep", HiveType::MAX_DEPTH)
}

pub(super) fn too_many_types() -> String {
    format!("its schema has more than {MAX_TYPES} types")
}

pub(crate) fn check_names<'a>(names: impl Iterator<Item = &'a str>) -> Parsed<()> {
    let mut seen = HashSet::new();
    for name in names {
        if name.trim().is_empty() {
            return Err("a field has no name".into());
        } else if name.len() > MAX_NAME_BYTES {
            return Err(format!("the name of a field is longer than {MAX_NAME_BYTES} bytes"));
        } else if !seen.insert(name.to_lowercase()) {
            return Err(format!("two fields are named {name:?} when case is ignored"));
        }
    }
    Ok(())
}

/// `None` if Hive has no such decimal.
pub(super) fn decimal(precision: i64, scale: i64) -> Option<HiveType> {
    ((1..=38).contains(&precision) && (0..=precision).contains(&scale))
        .then_some(HiveType::Decimal(precision as u8, scale as u8))
}

/// The text of a Hive type has no quoting, so its own punctuation cannot be in a name.
pub fn struct_field_name(name: &str) -> String {
    name.trim().replace([':', ',', '<', '>', '(', ')'], "_")
}

fn fit_to_hive(kind: &mut HiveType, depth: usize, notes: &mut BTreeSet<String>) -> Parsed<()> {
    check_depth(depth)?;
    let inner = match kind {
        HiveType::Array(item) => vec![&mut **item],
        HiveType::Map(key, value) => vec![&mut **key, &mut **value],
        HiveType::Union(kinds) => kinds.iter_mut().collect(),
        HiveType::Struct(fields) => {
            if fields.is_empty() {
                notes.insert("holds a struct without fields, which no reader takes".into());
            }
            for Field { name, .. } in fields.iter_mut() {
                let held = struct_field_name(name);
                if held != *name {
                    notes.insert(format!(
                        "has a field {name:?} that a Hive type cannot name: it is listed as {held}, where readers may find only nulls"
                    ));
                    *name = held;
                } else if !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
                    notes.insert(format!("has a field {name:?} that Spark or Trino may not parse"));
                }
            }
            check_names(fields.iter().map(|field| field.name.as_str()))?;
            fields.iter_mut().map(|field| &mut field.kind).collect()
        }
        _ => Vec::new(),
    };
    inner.into_iter().try_for_each(|kind| fit_to_hive(kind, depth + 1, notes))
}
