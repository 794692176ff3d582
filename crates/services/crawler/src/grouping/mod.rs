//! Decides which folders are tables, and which are partitions of one.

mod joining;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::Arc;

use lakebinder_formats::{FileVersion, Shape, SkippedEntries};
use lakebinder_model::Location;

use crate::listing::{Content, FileGroup, Totals, Tree, are_similar, merged, subtree};
use crate::names::{looks_like_partition, partition_of};
use crate::report::Report;

const MAX_CLUSTERS: usize = 5;

/// A table of plain files.
#[derive(Clone, Debug)]
pub(crate) struct TableCandidate {
    pub location: Location,
    /// Whether `location` is one file, not a folder.
    pub is_file: bool,
    pub shape: Arc<Shape>,
    /// Outermost first. A plain folder has no name for its key.
    pub keys: Vec<Option<String>>,
    /// The folders that hold its files, in order. Without keys there is one, its own.
    pub leaves: Vec<Leaf>,
    pub reason: String,
    /// Whether it must not become part of a table further out.
    is_final: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub location: Location,
    pub shape: Arc<Shape>,
    pub totals: Totals,
    /// The entries of its folder that do not belong to the table.
    pub skipped: SkippedEntries,
}

/// Where tables are, each with the names of its keys.
pub(crate) type KnownTables = BTreeMap<Location, Vec<String>>;

pub(crate) struct Grouping<'a> {
    pub combines: bool,
    pub table_level: Option<usize>,
    /// The existing tables. Each stays a table as long as its data allows it.
    pub existing: &'a KnownTables,
    pub report: &'a mut Report,
}

/// One folder, and the constraints that the configuration and the existing tables put on it.
#[derive(Clone, Copy)]
struct FolderContext<'a> {
    location: &'a Location,
    /// At or under the table level.
    is_forced: bool,
    /// The versions of its files, if the files are of several kinds.
    versions: &'a BTreeMap<String, FileVersion>,
    /// The keys below it, where it is an existing table or a partition of one.
    expected: Option<&'a [String]>,
}

/// A folder's name, and the tables in it.
type Child = (String, Vec<TableCandidate>);

impl FolderContext<'_> {
    /// Whether it can hold no second table.
    fn is_one_table(&self) -> bool {
        self.is_forced || looks_like_partition(self.location.name())
    }
}

/// A key with a doubled slash, as `t//b.csv` beside `t/a.csv`, belongs with the files of its folder.
fn merge_double_slash_files(groups: &[FileGroup], children: &mut Vec<Child>) -> Option<FileGroup> {
    let ([own], [(name, candidates)]) = (groups, &children[..]) else { return None };
    let [TableCandidate { is_file: false, shape, leaves, keys, location, .. }] = &candidates[..]
    else {
        return None;
    };
    if !(name.is_empty()
        && location.name().is_empty()
        && keys.is_empty()
        && leaves.iter().all(|it| it.skipped.is_empty())
        && own.shape.can_share_folder(shape))
    {
        return None;
    }
    let totals = leaves.iter().fold(own.totals, |sum, it| sum.and(it.totals));
    let joined = FileGroup { shape: merged(&own.shape, shape), totals, files: own.files.clone() };
    children.clear();
    Some(joined)
}

impl<'a> Grouping<'a> {
    pub fn tables(&mut self, tree: &'a Tree, root: &'a Location) -> Vec<TableCandidate> {
        let mut candidates = self.next_folder(&mut subtree(tree, root).peekable(), None);
        candidates
            .iter_mut()
            .filter(|candidate| !candidate.is_final)
            .for_each(TableCandidate::drop_lone_folders);
        candidates
    }

    /// Takes one folder and all that are in it from `folders`, which has parents before children.
    fn next_folder(
        &mut self,
        folders: &mut Peekable<impl Iterator<Item = (&'a Location, &'a Content)>>,
        outer: Option<FolderContext<'a>>,
    ) -> Vec<TableCandidate> {
        let Some((location, content)) = folders.next() else { return Vec::new() };
        let is_forced = self.table_level.is_some_and(|level| location.depth() >= level);
        let (own, is_partition) =
            (self.existing.get(location), looks_like_partition(location.name()));
        let inherited = outer
            .and_then(|outer| outer.expected?.get(1..).filter(|_| is_partition || outer.is_forced));
        let context = FolderContext {
            location,
            is_forced,
            versions: &content.versions,
            expected: inherited.or(own.map(Vec::as_slice)),
        };
        let (mut children, mut has_lakehouse) = (Vec::new(), false);
        while let Some((child, inner)) =
            folders.peek().filter(|(child, _)| location.contains(child)).copied()
        {
            has_lakehouse |= inner.lakehouse.is_some();
            let candidates = self.next_folder(folders, Some(context));
            children
                .extend((!candidates.is_empty()).then(|| (child.name().to_owned(), candidates)));
        }

        let joined = merge_double_slash_files(&content.groups, &mut children);
        let groups = joined.as_ref().map_or(&content.groups[..], std::slice::from_ref);
        let mut candidates = self.of_folder(context, groups, children, has_lakehouse);
        if let Some(candidate) =
            candidates.iter_mut().find(|candidate| candidate.location == *location)
        {
            let is_at_level = is_forced && !outer.is_some_and(|outer| outer.is_forced);
            // A table that was once made of one partition must not keep the whole from being found.
            candidate.is_final =
                is_at_level || (own.is_some() && !is_partition && !is_forced && !self.combines);
            if is_at_level {
                candidate.reason = format!("it is at the table level, and {}", candidate.reason);
            }
        }
        candidates
    }

    fn of_folder(
        &mut self,
        context: FolderContext<'_>,
        groups: &[FileGroup],
        mut children: Vec<Child>,
        has_lakehouse: bool,
    ) -> Vec<TableCandidate> {
        let location = context.location;
        let has_partitions = children.iter().any(|(name, _)| looks_like_partition(name));
        let is_key_and_value = partition_of(location.name()).0.is_some();
        let is_flat = context.expected.map_or(is_key_and_value && !has_partitions, <[_]>::is_empty);
        let may_join = self.table_level.is_none() || context.is_forced;
        let has_more = !groups.is_empty() || has_lakehouse;
        let mut candidates =
            if !groups.is_empty() && (is_flat || (children.is_empty() && !has_lakehouse)) {
                self.of_files(
                    context,
                    groups,
                    is_flat || context.is_forced || context.expected.is_some(),
                )
            } else if let Some(candidate) =
                may_join.then(|| self.join(context, &mut children, has_more)).flatten()
            {
                let why = "it lies beside the partitions of a table, in none of them";
                groups.iter().for_each(|group| self.leave_out(location, group, why));
                vec![candidate]
            } else {
                self.file_tables(location, groups, "it lies beside folders that are tables")
            };
        let is_table = candidates.iter().any(|candidate| candidate.location == *location);
        for (name, inner) in children {
            if is_table && (context.is_one_table() || looks_like_partition(&name)) {
                self.report.skip(
                    format_args!("{location}{name}/"),
                    candidates[0].mismatch_reason(&name, &inner),
                );
            } else {
                candidates.extend(inner);
            }
        }
        candidates
    }

    /// The tables that a folder's own files make.
    fn of_files(
        &mut self,
        FolderContext { location, versions, expected, .. }: FolderContext<'_>,
        groups: &[FileGroup],
        must_be_one: bool,
    ) -> Vec<TableCandidate> {
        // A newer file must not displace one that an existing table already has.
        let weight = |group: &&FileGroup| {
            let times = group.files.iter().filter_map(|(name, _)| Some(versions.get(name)?.1));
            (
                group.totals.files(),
                Reverse(times.min().filter(|_| expected.is_some())),
                group.totals.bytes(),
            )
        };
        let Some(largest) = groups.iter().rev().max_by_key(weight) else {
            return Vec::new();
        };
        if largest.files.iter().any(|(name, _)| name.is_empty()) {
            return vec![TableCandidate {
                is_file: true,
                ..TableCandidate::of_folder(
                    location.clone(),
                    largest,
                    "the target is this one file".into(),
                )
            }];
        }
        // Any two files with headers could be read together, so their columns must show that they belong together.
        let needs_similarity = largest.shape.is_by_header() && !self.combines;
        let fits = |group: &&FileGroup| {
            std::ptr::eq(*group, largest)
                || largest.shape.can_share_folder(&group.shape)
                    && (!needs_similarity || are_similar(&largest.shape, &group.shape))
        };
        let count = |counts: &dyn Fn(&&FileGroup) -> bool| {
            groups.iter().filter(counts).map(|group| group.totals.files()).sum::<u64>()
        };
        let (all, alike) =
            (count(&|_| true), if self.combines { count(&fits) } else { largest.totals.files() });
        if !must_be_one
            && !(is_large_majority(alike, all) && (self.combines || groups.len() <= MAX_CLUSTERS))
        {
            return self.file_tables(
                location,
                groups,
                "the files of its folder differ in format or columns",
            );
        }
        let mut whole = FileGroup {
            totals: Totals::NONE,
            files: Vec::new(),
            shape: Arc::clone(&largest.shape),
        };
        let mut mismatched = SkippedEntries::new();
        for group in groups {
            if fits(&group) {
                (whole.shape, whole.totals) =
                    (merged(&whole.shape, &group.shape), whole.totals.and(group.totals));
            } else {
                let (own, others) = (group.shape.family(), largest.shape.family());
                let how = if own == others {
                    "its columns, first lines, quoting or decimal separator differ from the others'"
                        .into()
                } else {
                    format!("it is {own} among {others} files")
                };
                let why = format!("{how}; Spark and Trino would misread it, so move it away");
                self.leave_out(location, group, &why);
                mismatched.extend(group.files.iter().map(|(name, _)| (name.clone(), None)));
            }
        }
        let reason = match (groups.len(), all) {
            (1, 1) => "its folder holds one file".into(),
            (1, _) => format!("its {all} files have one format and similar columns"),
            _ => format!("{alike} of its {all} files go together"),
        };
        let mut candidate = TableCandidate::of_folder(location.clone(), &whole, reason);
        candidate.leaves[0].skipped = mismatched;
        vec![candidate]
    }

    fn file_tables(
        &mut self,
        location: &Location,
        groups: &[FileGroup],
        why: &str,
    ) -> Vec<TableCandidate> {
        let mut candidates = Vec::new();
        for group in groups {
            let unnamed = group.totals.files() - group.files.len() as u64;
            if unnamed > 0 {
                self.report.skip(location, format!("{unnamed} files here are in no table, though each would be one, since {why}"));
            }
            for (file, totals) in group
                .files
                .iter()
                .filter_map(|(name, totals)| Some((location.child(name)?, *totals)))
            {
                let one = FileGroup { totals, files: Vec::new(), shape: Arc::clone(&group.shape) };
                candidates.push(TableCandidate {
                    is_file: true,
                    ..TableCandidate::of_folder(
                        file,
                        &one,
                        format!("it is a table of its own, since {why}"),
                    )
                });
            }
        }
        candidates
    }

    fn leave_out(&mut self, location: &Location, group: &FileGroup, why: &str) {
        group
            .files
            .iter()
            .for_each(|(name, _)| self.report.skip(format_args!("{location}{name}"), why));
        let unnamed = group.totals.files() - group.files.len() as u64;
        if unnamed > 0 {
            self.report.skip(location, format!("for each of {unnamed} more files, {why}"));
        }
    }
}

fn is_large_majority(part: u64, all: u64) -> bool {
    part * 10 > all * 7
}

impl TableCandidate {
    fn of_folder(location: Location, group: &FileGroup, reason: String) -> Self {
        let leaf = Leaf {
            location: location.clone(),
            shape: Arc::clone(&group.shape),
            totals: group.totals,
            skipped: SkippedEntries::new(),
        };
        Self {
            location,
            is_file: false,
            shape: Arc::clone(&group.shape),
            keys: Vec::new(),
            leaves: vec![leaf],
            reason,
            is_final: false,
        }
    }

    /// A lake with only `raw/orders` in it has the table `orders`, not a table of two one-valued keys.
    fn drop_lone_folders(&mut self) {
        while let Some(inner) =
            self.leaves.first().and_then(|leaf| self.location.step_towards(&leaf.location))
            && !looks_like_partition(inner.name())
            && self.leaves.iter().all(|leaf| inner.contains(&leaf.location))
        {
            self.location = inner;
            self.keys.remove(0);
            if self.keys.is_empty() {
                self.reason = "its files have one format and similar columns".into();
            }
        }
    }

    /// Explains why the subfolder `name`, which holds `inner`, is not a partition of this table.
    fn mismatch_reason(&self, name: &str, inner: &[Self]) -> String {
        let layout = |keys: &[Option<String>]| match keys {
            [] => "no folders".to_owned(),
            _ => keys
                .iter()
                .map(|key| key.as_ref().map_or("*/".into(), |key| format!("{key}=*/")))
                .collect(),
        };
        match inner {
            [candidate]
                if !candidate.is_file && candidate.shape.family() != self.shape.family() =>
            {
                format!(
                    "it holds {}, and the table around it holds {}",
                    candidate.shape.family(),
                    self.shape.family()
                )
            }
            [candidate] if !candidate.is_file && candidate.keys_under(name) != self.keys => {
                format!(
                    "its files lie in {}, and those of the table around it in {}",
                    layout(&candidate.keys_under(name)),
                    layout(&self.keys)
                )
            }
            _ => "its files are not like those of the table around it".into(),
        }
    }

    /// The partition keys that it would have as the folder `name` of a larger table.
    fn keys_under(&self, name: &str) -> Vec<Option<String>> {
        std::iter::once(partition_of(name).0).chain(self.keys.iter().cloned()).collect()
    }

    /// The partition values of `leaf`, one for each key.
    pub fn values(&self, leaf: &Leaf) -> Vec<String> {
        leaf.location.as_str()[self.location.as_str().len()..]
            .split_terminator('/')
            .map(|name| partition_of(name).1)
            .collect()
    }
}
