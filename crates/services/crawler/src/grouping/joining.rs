//! Whether the folders in one folder are the partitions of a table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lakebinder_formats::Shape;

use super::{Child, Grouping, MAX_CLUSTERS, Place, Unit, is_most};
use crate::names::{keys_agree, looks_like_partition, partition_of};
use crate::survey::{are_nearly_equal, are_similar, merged};

/// A child that is one table, by its position.
type Member<'a> = (usize, &'a Unit);

struct Cluster<T> {
    /// The narrowest member, which all that only add columns resemble.
    first: Arc<Shape>,
    all: Arc<Shape>,
    members: Vec<T>,
}

impl Grouping<'_> {
    /// Takes those that are out of `children`. `has_more` is whether the folder also holds something else.
    pub(super) fn join(
        &self,
        place: Place<'_>,
        children: &mut Vec<Child>,
        has_more: bool,
    ) -> Option<Unit> {
        let location = place.location;
        let named = children.iter().filter(|(name, _)| looks_like_partition(name)).count();
        let has_keys = children.iter().any(|(name, _)| partition_of(name).0.is_some());
        let by_name = !place.is_forced && (has_keys || named * 2 > children.len());
        let is_candidate = |name: &str| !by_name || looks_like_partition(name);
        let (keys, mut members) = best_layout(place, children, is_candidate)?;

        let ignores_columns = self.combines || place.is_forced;
        let (alike, all, is_enough) = if by_name {
            let leaves =
                members.iter().flat_map(|(_, unit)| &unit.leaves).map(|leaf| (&leaf.shape, ()));
            let sizes: Vec<_> =
                clusters(leaves, if ignores_columns { |_, _| true } else { are_similar })
                    .iter()
                    .map(|it| it.members.len())
                    .collect();
            let units =
                children.iter().filter(|(name, _)| is_candidate(name)).flat_map(|(_, units)| units);
            let (alike, all) =
                (sizes.iter().copied().max()?, units.map(|unit| unit.leaves.len()).sum::<usize>());
            // Inside a partition the question is left to the table, which counts all its folders.
            (
                alike,
                all,
                place.is_one_table()
                    || (is_most(alike as u64, all as u64) && sizes.len() <= MAX_CLUSTERS),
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
        if !is_enough && !place.is_forced && place.expected.is_none_or(<[_]>::is_empty) {
            if alike < all && (by_name || alike > 1) {
                let why = format!(
                    "only {alike} of the {all} folders in {location} have one format, similar columns and the same keys"
                );
                children
                    .iter_mut()
                    .flat_map(|(_, units)| units)
                    .for_each(|unit| unit.reason = format!("{}; {why}", unit.reason));
            }
            return None;
        }

        let taken: BTreeSet<_> = members.iter().map(|(position, _)| *position).collect();
        let mut positions = 0..;
        let parts = children
            .extract_if(.., |_| positions.next().is_some_and(|position| taken.contains(&position)));
        let parts: Vec<_> = parts.flat_map(|(_, units)| units).collect();
        let shape = parts
            .iter()
            .map(|unit| Arc::clone(&unit.shape))
            .reduce(|all, shape| merged(&all, &shape))?;
        let leaves: Vec<_> = parts.into_iter().flat_map(|unit| unit.leaves).collect();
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
        Some(Unit {
            location: location.clone(),
            is_file: false,
            shape,
            keys,
            leaves,
            reason,
            is_settled: false,
        })
    }
}

/// The keys, and the children that have them and one format: as in the existing table, or else as most have.
fn best_layout<'a>(
    place: Place<'_>,
    children: &'a [Child],
    is_candidate: impl Fn(&str) -> bool,
) -> Option<(Vec<Option<String>>, Vec<Member<'a>>)> {
    let is_whole = |unit: &Unit| {
        !unit.is_file && !unit.is_settled && unit.location.depth() == place.location.depth() + 1
    };
    let mut layouts = BTreeMap::<_, Vec<Member<'a>>>::new();
    for (position, (name, units)) in children.iter().enumerate() {
        if let [unit] = &units[..]
            && is_whole(unit)
            && is_candidate(name)
        {
            layouts
                .entry((unit.keys_under(name), unit.shape.family()))
                .or_default()
                .push((position, unit));
        }
    }
    let best = layouts.into_iter().max_by_key(|((keys, _), members)| {
        let fit = place
            .expected
            .map(|expected| (keys_agree(keys, expected), keys.len() == expected.len()));
        (fit, members.iter().map(|(_, unit)| unit.leaves.len()).sum::<usize>())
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
