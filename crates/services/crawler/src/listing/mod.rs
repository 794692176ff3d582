//! What is in each folder of a target: listed, read where it has changed, and remembered.

mod notes;
mod reading;
mod walk;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use lakebinder_formats::{FileVersion, Shape};
use lakebinder_model::Location;
use serde::{Deserialize, Serialize};

pub(crate) use notes::Notes;
pub(crate) use walk::{Scope, TargetListing, Walker};

/// Every folder under a target, also the empty ones.
pub(crate) type Tree = BTreeMap<Location, Content>;

/// `S` is a shape or, in a note, the name of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Content<S = Arc<Shape>> {
    /// A hash of its files' names, sizes and fingerprints, and of how they were read. Zero matches nothing.
    pub fingerprint: u64,
    pub groups: Vec<FileGroup<S>>,
    /// Files by name, each with the reason.
    pub skipped: Vec<(String, String)>,
    pub warnings: Vec<(String, String)>,
    /// The versions of the files that a table may leave out: skipped files and, if there are several groups, their
    /// files.
    pub versions: BTreeMap<String, FileVersion>,
    /// Entries that were not looked into, and so may hold data. The empty name stands for all.
    pub unseen: Vec<String>,
    pub has_folders: bool,
    pub lakehouse: Option<Lakehouse>,
}

/// Files of one folder that one descriptor can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileGroup<S = Arc<Shape>> {
    pub shape: S,
    pub totals: Totals,
    /// Some of the files, each with its own totals, in case they have to be told apart from their neighbours.
    pub files: Vec<(String, Totals)>,
}

/// Files, bytes and, if known, records.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals(pub u64, pub u64, pub Option<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Lakehouse {
    Iceberg,
    Delta,
    Hudi,
}

impl<S> Default for Content<S> {
    fn default() -> Self {
        Self {
            fingerprint: 0,
            groups: Vec::new(),
            skipped: Vec::new(),
            warnings: Vec::new(),
            versions: BTreeMap::new(),
            unseen: Vec::new(),
            has_folders: false,
            lakehouse: None,
        }
    }
}

impl Content {
    /// Whether anything is there, readable or not.
    pub fn has_data(&self) -> bool {
        !self.groups.is_empty() || !self.skipped.is_empty() || self.lakehouse.is_some()
    }
}

impl Totals {
    pub const NONE: Self = Self(0, 0, Some(0));

    pub fn files(self) -> u64 {
        self.0
    }

    pub fn bytes(self) -> u64 {
        self.1
    }

    pub fn records(self) -> Option<u64> {
        self.2
    }

    pub fn and(self, other: Self) -> Self {
        Self(
            self.0 + other.0,
            self.1.saturating_add(other.1),
            self.2.zip(other.2).map(|(own, others)| own.saturating_add(others)),
        )
    }
}

/// The folder at `location`, if it is known, and all that are in it.
pub(crate) fn subtree<'a>(
    tree: &'a Tree,
    location: &'a Location,
) -> impl Iterator<Item = (&'a Location, &'a Content)> {
    tree.range((Bound::Included(location), Bound::Unbounded))
        .take_while(|(inner, _)| location.contains(inner))
}

/// Whether two shapes are likely one data set's: of one format, and with 70% of the narrower one's
/// columns in the other. So shapes that differ only by added columns are.
pub(crate) fn are_similar(one: &Arc<Shape>, other: &Arc<Shape>) -> bool {
    Arc::ptr_eq(one, other)
        || (common_columns(one, other) * 10 >= one.fields.len().min(other.fields.len()) * 7
            && one.family() == other.family())
}

/// For folders whose names do not say that they belong together: two thirds of the wider one's columns are in both.
pub(crate) fn are_nearly_equal(one: &Arc<Shape>, other: &Arc<Shape>) -> bool {
    are_similar(one, other)
        && common_columns(one, other) * 3 >= one.fields.len().max(other.fields.len()) * 2
}

fn common_columns(one: &Shape, other: &Shape) -> usize {
    let names: std::collections::HashSet<_> = one.fields.iter().map(|field| &field.name).collect();
    other.fields.iter().filter(|field| names.contains(&field.name)).count()
}

/// Keeps `own` itself where `other` adds nothing, so that equal shapes stay one in memory.
pub(crate) fn merged(own: &Arc<Shape>, other: &Arc<Shape>) -> Arc<Shape> {
    if own == other {
        return Arc::clone(own);
    }
    let shape = own.merge(other);
    [own, other]
        .into_iter()
        .find(|known| ***known == shape)
        .map_or_else(|| Arc::new(shape), Arc::clone)
}
