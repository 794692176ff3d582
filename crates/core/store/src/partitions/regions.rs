//! Rewrites a filter as a union of regions, each of which bounds some keys.
//!
//! The regions may hold more partitions than match, never fewer: the filter itself is applied afterwards.

use std::collections::BTreeMap;

use lakebinder_model::KeyValue;
use lakebinder_model::filter::{Comparison, KeyPredicate, PartitionFilter};

use super::terms::{AFTER_ALL, FIRST_PRESENT, Range, text_prefix_bytes, value_bytes};

/// How many spans multiplying out `(a OR b) AND (c OR d)` may make in all. Past it, each side is
/// widened to one region, so that no filter can make planning slow.
const MAX_MULTIPLIED_SPANS: usize = 50_000;

/// Some values of one key.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub range: Range,
    /// The span is the one value `range.start`, so a bound on the next key can be appended to it.
    pub is_point: bool,
}

/// Sorted, disjoint spans for each bounded key, by position.
pub(super) type Region = BTreeMap<usize, Vec<Span>>;

pub(super) fn regions(filter: &PartitionFilter) -> Vec<Region> {
    let mut budget = MAX_MULTIPLIED_SPANS;
    rewrite(filter, &mut budget)
}

fn rewrite(filter: &PartitionFilter, budget: &mut usize) -> Vec<Region> {
    match filter {
        PartitionFilter::Key(position, test) => vec![Region::from([(*position, spans(test))])],
        PartitionFilter::Any(parts) => {
            simplify(parts.iter().flat_map(|part| rewrite(part, budget)).collect())
        }
        PartitionFilter::All(parts) => all_of(parts, budget),
    }
}

/// By halves, so that a long chain of `AND`s does not take quadratic time.
fn all_of(parts: &[PartitionFilter], budget: &mut usize) -> Vec<Region> {
    let (left, right) = match parts {
        [] => return vec![Region::new()],
        [only] => return rewrite(only, budget),
        _ => parts.split_at(parts.len() / 2),
    };
    let (mut left, mut right) = (all_of(left, budget), all_of(right, budget));
    if left.len() > 1 || right.len() > 1 {
        let weight = |regions: &[Region]| {
            regions.iter().flat_map(Region::values).map(Vec::len).sum::<usize>()
        };
        match budget.checked_sub(left.len() * weight(&right) + right.len() * weight(&left)) {
            Some(rest) => *budget = rest,
            None => (left, right) = (vec![hull(&left)], vec![hull(&right)]),
        }
    }
    simplify(
        left.iter().flat_map(|one| right.iter().map(move |other| intersect(one, other))).collect(),
    )
}

/// Drops empty regions, and joins those that bound only the same one key.
fn simplify(regions: Vec<Region>) -> Vec<Region> {
    if regions.iter().any(Region::is_empty) {
        return vec![Region::new()];
    }
    let non_empty =
        regions.into_iter().filter(|region| region.values().all(|spans| !spans.is_empty()));
    let (simple, mut kept): (Vec<_>, Vec<_>) = non_empty.partition(|region| region.len() == 1);
    let mut by_key = Region::new();
    for (position, spans) in simple.into_iter().flatten() {
        by_key.entry(position).or_default().extend(spans);
    }
    kept.extend(
        by_key.into_iter().map(|(position, spans)| Region::from([(position, union(spans))])),
    );
    kept
}

/// One region that holds all of `regions`.
fn hull(regions: &[Region]) -> Region {
    let keys = regions.first().into_iter().flat_map(Region::keys);
    let bounded_in_all = keys.filter(|key| regions.iter().all(|region| region.contains_key(key)));
    bounded_in_all
        .map(|key| (*key, union(regions.iter().flat_map(|region| region[key].clone()).collect())))
        .collect()
}

fn intersect(one: &Region, other: &Region) -> Region {
    let mut both = one.clone();
    for (position, spans) in other {
        both.insert(
            *position,
            one.get(position).map_or_else(|| spans.clone(), |own| overlap(own, spans)),
        );
    }
    both
}

fn overlap(mut left: &[Span], mut right: &[Span]) -> Vec<Span> {
    let mut shared = Vec::new();
    while let ([a, later_left @ ..], [b, later_right @ ..]) = (left, right) {
        let (start, end) = ((&a.range.start).max(&b.range.start), (&a.range.end).min(&b.range.end));
        if start < end {
            // No bound falls inside a point, so what is left of one is all of it.
            shared.push(Span {
                range: Range { start: start.clone(), end: end.clone() },
                is_point: a.is_point || b.is_point,
            });
        }
        if a.range.end <= b.range.end { left = later_left } else { right = later_right }
    }
    shared
}

pub(super) fn union(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by(|a, b| a.range.cmp(&b.range));
    spans.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps && next.range != kept.range {
            kept.is_point = false;
            kept.range.end =
                std::mem::take(&mut kept.range.end).max(std::mem::take(&mut next.range.end));
        }
        overlaps
    });
    spans
}

fn spans(test: &KeyPredicate) -> Vec<Span> {
    let point =
        |value: &KeyValue| Span { range: Range::starting_with(value_bytes(value)), is_point: true };
    let between = |start, end| Span { range: Range { start, end }, is_point: false };
    let (lowest, highest) = (vec![FIRST_PRESENT], vec![AFTER_ALL]);
    let all_but = |values: &mut dyn Iterator<Item = &KeyValue>| {
        let (mut gaps, mut start) = (Vec::new(), lowest.clone());
        for excluded in values.map(point) {
            gaps.push(between(
                std::mem::replace(&mut start, excluded.range.end),
                excluded.range.start,
            ));
        }
        gaps.push(between(start, highest.clone()));
        gaps
    };
    match test {
        KeyPredicate::Compare(comparison, value) => {
            let Range { start, end } = point(value).range;
            match comparison {
                Comparison::Equal => vec![point(value)],
                Comparison::NotEqual => all_but(&mut std::iter::once(value)),
                Comparison::Less => vec![between(lowest, start)],
                Comparison::LessOrEqual => vec![between(lowest, end)],
                Comparison::Greater => vec![between(end, highest)],
                Comparison::GreaterOrEqual => vec![between(start, highest)],
            }
        }
        KeyPredicate::In(values) => values.iter().map(point).collect(),
        KeyPredicate::NotIn(values) => all_but(&mut values.iter()),
        KeyPredicate::Like(pattern) => vec![Span {
            range: Range::starting_with(text_prefix_bytes(&pattern.prefix())),
            is_point: false,
        }],
        KeyPredicate::IsNull => vec![point(&KeyValue::Missing), point(&KeyValue::Null)],
        KeyPredicate::NotLike(_) | KeyPredicate::IsNotNull => vec![between(lowest, highest)],
    }
}
