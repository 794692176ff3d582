//! Whether the folders in one folder are the partitions of a table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lakebinder_formats::Shape;

use super::{Child, FolderContext, Grouping, MAX_CLUSTERS, TableCandidate, is_large_majority};
use crate::listing::{are_nearly_equal, are_similar, merged};
use crate::names::{keys_agree, looks_like_partition, partition_of};

/// A child that is one table, by its position.
type Member<'a> = (usize, &'a TableCandidate);

struct Cluster<T> {
    /// The member with the fewest columns. Every shape that only adds columns is similar to it.
    first: Arc<Shape>,
    all: Arc<Shape>,
    members: Vec<T>,
}

impl Grouping<'_> {
    /// Joins the children that are partitions into one table, and removes them from `children`. `has_more` is whether
    /// the folder also holds something else.
    pub(super) fn join(
        &self,
        context: FolderContext<'_>,
        children: &mut Vec<Child>,
        has_more: bool,
    ) -> Option<TableCandidate> {
        let location = context.location;
        let named = children.iter().filter(|(name, _)| looks_like_partition(name)).count();
        let has_keys = children.iter().any(|(name, _)| partition_of(name).0.is_some());
        let by_name = !context.is_forced && (has_keys || named * 2 > children.len());
        let is_candidate = |name: &str| !by_name || looks_like_partition(name);
        let (keys, mut members) = best_layout(context, children, is_candidate)?;

        let ignores_columns = self.combines || context.is_forced;
        let (alike, all, is_enough) = if by_name {
            let leaves = members
                .iter()
                .flat_map(|(_, candidate)| &candidate.leaves)
                .map(|leaf| (&leaf.shape, ()));
            let sizes: Vec<_> =
                clusters(leaves, if ignores_columns { |_, _| true } else { are_similar })
                    .iter()
                    .map(|it| it.members.len())
                    .collect();
            let candidates = children
                .iter()
                .filter(|(name, _)| is_candidate(name))
                .flat_map(|(_, candidates)| candidates);
            let (alike, all) = (
                sizes.iter().copied().max()?,
                candidates.map(|candidate| candidate.leaves.len()).sum::<usize>(),
            );
            // Inside a partition the question is left to the table, which counts all its folders.
            (
                alike,
                all,
                context.is_one_table()
                    || (is_large_majority(alike as u64, all as u64) && sizes.len() <= MAX_CLUSTERS),
            )
        } else {
            if !ignores_columns {
                let found = clusters(
                    members.iter().map(|member| (&member.1.shape, *member)),
                    are_nearly_equal,
                );
                members =
                    found.into_iter().rev().max_by_key(|cluster| cluster.members.len())?.members;
            }
            // `orders` and `customers` are two tables however many more folders are like `orders`.
            (members.len(), children.len(), members.len() == children.len() && !has_more)
        };
        if !is_enough && !context.is_forced && context.expected.is_none_or(<[_]>::is_empty) {
            if alike < all && (by_name || alike > 1) {
                let why = format!(
                    "only {alike} of the {all} folders in {location} have one format, similar columns and the same keys"
                );
                children.iter_mut().flat_map(|(_, candidates)| candidates).for_each(|candidate| {
                    candidate.reason = format!("{}; {why}", candidate.reason)
                });
            }
            return None;
        }

        let taken: BTreeSet<_> = members.iter().map(|(position, _)| *position).collect();
        let mut positions = 0..;
        let parts = children
            .extract_if(.., |_| positions.next().is_some_and(|position| taken.contains(&position)));
        let parts: Vec<_> = parts.flat_map(|(_, candidates)| candidates).collect();
        let shape = parts
            .iter()
            .map(|candidate| Arc::clone(&candidate.shape))
            .reduce(|all, shape| merged(&all, &shape))?;
        let leaves: Vec<_> = parts.into_iter().flat_map(|candidate| candidate.leaves).collect();
        let reason = match (alike == all, ignores_columns, leaves.len()) {
            (true, _, 1) => "it has one folder of files".into(),
            (true, false, count) => {
                format!("its {count} folders of files have one format and similar columns")
            }
            (true, true, count) => format!("its {count} folders of files have one format"),
            (false, ..) if is_enough => format!("{alike} of its {all} folders go together"),
            (false, ..) => format!(
                "it must be one table, though only {alike} of its {all} folders go together"
            ),
        };
        Some(TableCandidate {
            location: location.clone(),
            is_file: false,
            shape,
            keys,
            leaves,
            reason,
            is_final: false,
        })
    }
}

/// Chooses the partition keys and format: those of the existing table, or else the most common ones. Returns the keys
/// and the children that match.
fn best_layout<'a>(
    context: FolderContext<'_>,
    children: &'a [Child],
    is_candidate: impl Fn(&str) -> bool,
) -> Option<(Vec<Option<String>>, Vec<Member<'a>>)> {
    let is_whole = |candidate: &TableCandidate| {
        !candidate.is_file
            && !candidate.is_final
            && candidate.location.depth() == context.location.depth() + 1
    };
    let mut layouts = BTreeMap::<_, Vec<Member<'a>>>::new();
    for (position, (name, candidates)) in children.iter().enumerate() {
        if let [candidate] = &candidates[..]
            && is_whole(candidate)
            && is_candidate(name)
        {
            layouts
                .entry((candidate.keys_under(name), candidate.shape.family()))
                .or_default()
                .push((position, candidate));
        }
    }
    let best = layouts.into_iter().max_by_key(|((keys, _), members)| {
        let fit = context
            .expected
            .map(|expected| (keys_agree(keys, expected), keys.len() == expected.len()));
        (fit, members.iter().map(|(_, candidate)| candidate.leaves.len()).sum::<usize>())
    });
    best.map(|((keys, _), members)| (keys, members))
}

fn clusters<'a, T>(
    shapes: impl Iterator<Item = (&'a Arc<Shape>, T)>,
    are_alike: fn(&Arc<Shape>, &Arc<Shape>) -> bool,
) -> Vec<Cluster<T>> {
    let mut shapes = Vec::from_iter(shapes);
    shapes.sort_by_key(|(shape, _)| shape.fields.len());
    let mut clusters: Vec<Cluster<T>> = Vec::new();
    for (shape, member) in shapes {
        let is_like = |cluster: &&mut Cluster<T>| {
            are_alike(&cluster.first, shape) || are_alike(&cluster.all, shape)
        };
        // With this many clusters the folders will not be joined, so more need not be told apart.
        match clusters.iter_mut().take(MAX_CLUSTERS * 20).find(is_like) {
            Some(cluster) => {
                cluster.all = merged(&cluster.all, shape);
                cluster.members.push(member);
            }
            None => clusters.push(Cluster {
                first: Arc::clone(shape),
                all: Arc::clone(shape),
                members: vec![member],
            }),
        }
    }
    clusters
}
