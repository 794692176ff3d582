//! A crawler's notes: a cache of what it found in each folder. Each distinct shape is stored once, under its hash.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use lakebinder_catalog::{ClaimedCrawl, System};
use lakebinder_formats::Shape;
use lakebinder_model::{Location, Result};

use super::{Content, FileGroup, Tree};

/// Sorts before every location, so shapes are read before the folders that name them.
const SHAPE_PREFIX: &str = "#";

#[derive(Default)]
pub(crate) struct Notes {
    pub tree: Tree,
    shapes: HashMap<u64, Arc<Shape>>,
    /// The names of the notes that this release cannot read.
    damaged: Vec<String>,
}

impl Notes {
    pub fn load(system: &System, crawl: &ClaimedCrawl) -> Result<Self> {
        let notes = RefCell::new(Self::default());
        system.each_crawl_note(crawl, |name, text| {
            let mut notes = notes.borrow_mut();
            if notes.load_note(name, text).is_none() {
                notes.damaged.push(name.to_owned());
            }
        })?;
        Ok(notes.into_inner())
    }

    fn load_note(&mut self, name: &str, text: &str) -> Option<()> {
        if let Some(hash) = name.strip_prefix(SHAPE_PREFIX) {
            self.shapes.insert(hash.parse().ok()?, serde_json::from_str(text).ok()?);
            return Some(());
        }
        let content = with_shapes(serde_json::from_str(text).ok()?, |hash: &u64| {
            self.shapes.get(hash).cloned()
        })?;
        self.tree.insert(Location::parse(name).ok()?, content);
        Some(())
    }

    /// Writes only what differs.
    pub fn replace_with(&self, system: &System, crawl: &ClaimedCrawl, new: &Tree) -> Result<()> {
        let mut changes: HashMap<_, _> =
            self.damaged.iter().map(|name| (name.clone(), None)).collect();
        changes.extend(
            self.tree
                .keys()
                .filter(|old| !new.contains_key(old))
                .map(|old| (old.to_string(), None)),
        );
        let mut hashes = HashMap::new();
        let mut hash_of =
            |shape: &Arc<Shape>| *hashes.entry(Arc::as_ptr(shape)).or_insert_with(|| hash(shape));
        let mut used = HashSet::new();
        for (location, content) in new {
            for FileGroup { shape, .. } in &content.groups {
                let hash = hash_of(shape);
                if used.insert(hash) && !self.shapes.contains_key(&hash) {
                    changes
                        .insert(format!("{SHAPE_PREFIX}{hash}"), serde_json::to_string(shape).ok());
                }
            }
            if self.tree.get(location) != Some(content) {
                let note = with_shapes(content.clone(), |shape| Some(hash_of(shape)));
                changes.insert(
                    location.to_string(),
                    note.and_then(|note| serde_json::to_string(&note).ok()),
                );
            }
        }
        changes.extend(
            self.shapes
                .keys()
                .filter(|hash| !used.contains(hash))
                .map(|hash| (format!("{SHAPE_PREFIX}{hash}"), None)),
        );
        let mut changes = Vec::from_iter(changes);
        changes.sort_unstable();
        if changes.is_empty() { Ok(()) } else { system.change_crawl_notes(crawl, &changes) }
    }
}

pub(super) fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn with_shapes<A, B>(
    content: Content<A>,
    mut convert: impl FnMut(&A) -> Option<B>,
) -> Option<Content<B>> {
    let Content {
        fingerprint,
        groups,
        skipped,
        warnings,
        versions,
        unseen,
        has_folders,
        lakehouse,
    } = content;
    let group = |FileGroup { shape, totals, files }| {
        Some(FileGroup { shape: convert(&shape)?, totals, files })
    };
    Some(Content {
        fingerprint,
        groups: groups.into_iter().map(group).collect::<Option<_>>()?,
        skipped,
        warnings,
        versions,
        unseen,
        has_folders,
        lakehouse,
    })
}
