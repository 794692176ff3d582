//! Splits schemas at their `anyOf` and `oneOf` into cases, and says what is certain of each.
//!
//! A case may accept more values than its schemas do, but never fewer.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::number::{Bound, Side};
use super::validate::{is_valid, respelled};
use super::{Id, KINDS, Kind, Node, NodeRef, Pattern, Size};
use crate::search::{Budget, CompatibilityError};

/// How far into required properties a contradiction is looked for.
const CONTRADICTION_DEPTH: usize = 3;
/// A range of integers up to this size is tried value by value.
const MAX_ENUMERATED_INTEGERS: i128 = 256;

/// Nodes that all hold for one value.
#[derive(Clone, Default)]
pub(super) struct Case<'a>(pub Vec<NodeRef<'a>>);

impl<'a> Case<'a> {
    /// The cases in which `more` hold as well.
    pub fn with(
        &self,
        more: &[NodeRef<'a>],
        budget: &Budget,
    ) -> Result<Vec<Self>, CompatibilityError> {
        let (mut done, mut open) = (Vec::new(), vec![(self.clone(), more.to_vec(), Vec::new())]);
        while let Some((mut case, mut waiting, mut choices)) = open.pop() {
            while let Some(at) = waiting.pop() {
                budget.spend(1 + case.0.len() / 16)?;
                if !at.is_anything() && !case.0.iter().any(|it| it.address() == at.address()) {
                    case.0.push(at);
                    waiting.extend(at.all_of.iter().map(|id| at.to(*id)));
                    let lists = [&at.node.any_of, &at.node.one_of].into_iter();
                    choices.extend(lists.filter(|it| !it.is_empty()).map(|it| (at, it)));
                }
            }
            let Some((at, branches)) = choices.pop() else {
                done.push(case);
                continue;
            };
            budget.spend(branches.len() * (1 + case.0.len() + choices.len()))?;
            let taken = |id: &Id| (case.clone(), vec![at.to(*id)], choices.clone());
            open.extend(branches.iter().rev().map(taken));
        }
        Ok(done)
    }

    pub fn allows(&self, kind: Kind) -> bool {
        self.0.iter().all(|it| it.allows(kind))
    }

    pub fn size(&self, of: impl Fn(&Node) -> Size) -> Size {
        Size::of_all(self.0.iter().map(|it| of(it)))
    }

    pub fn bound(&self, kind: Kind, side: Side) -> Option<Bound> {
        let bounds = self
            .0
            .iter()
            .filter_map(|it| if side == Side::Lower { it.minimum } else { it.maximum });
        Bound::tightest(bounds, side)
            .map(|it| if kind == Kind::Fraction { it } else { it.whole(side) })
    }

    pub fn item(&self, position: usize) -> Vec<NodeRef<'a>> {
        self.0.iter().map(|it| it.item(position)).collect()
    }

    pub fn property(
        &self,
        name: &str,
        budget: &Budget,
    ) -> Result<Vec<NodeRef<'a>>, CompatibilityError> {
        budget.spend(
            self.0.iter().map(|it| 1 + it.pattern_properties.len() * Pattern::STEPS).sum(),
        )?;
        Ok(self.0.iter().flat_map(|it| it.property(name).0).collect())
    }

    pub fn property_names(&self) -> BTreeSet<&'a String> {
        self.0.iter().flat_map(|it| it.node.properties.keys()).collect()
    }

    pub fn required(&self) -> BTreeSet<&'a String> {
        self.0.iter().flat_map(|it| &it.node.required).collect()
    }

    /// All its values of this kind, if they are few enough to list.
    pub fn values(&self, kind: Kind, budget: &Budget) -> Option<Vec<Value>> {
        let listed =
            self.0.iter().filter_map(|it| it.node.values.as_ref()).min_by_key(|it| it.len());
        let candidates = match (listed, kind) {
            (Some(listed), _) => listed.clone(),
            (None, Kind::Null) => vec![Value::Null],
            (None, Kind::Boolean) => vec![true.into(), false.into()],
            (None, Kind::Integer | Kind::WholeFloat) => {
                let end = |side| {
                    Some(self.bound(kind, side)?.value.floor)
                        .filter(|it| it.unsigned_abs() < 1 << 53)
                };
                let (min, max) = (end(Side::Lower)?, end(Side::Upper)?);
                (max - min < MAX_ENUMERATED_INTEGERS)
                    .then(|| (min..=max).map(|it| (it as i64).into()).collect())?
            }
            _ => return None,
        };
        budget.spend(candidates.len()).ok()?;
        let spellings = |value: &Value| match kind {
            Kind::Array | Kind::Object => vec![respelled(value, false), respelled(value, true)],
            _ => vec![respelled(value, kind == Kind::WholeFloat)],
        };
        let may_hold = |value: &Value| {
            Kind::of(value) == kind
                && self.0.iter().all(|at| is_valid(*at, value, budget) != Some(false))
        };
        Some(candidates.iter().flat_map(spellings).filter(may_hold).collect())
    }

    /// True only if no value of this kind can be in it.
    pub fn is_empty(&self, kind: Kind, budget: &Budget) -> bool {
        self.is_empty_within(kind, CONTRADICTION_DEPTH, budget)
    }

    fn is_empty_within(&self, kind: Kind, depth: usize, budget: &Budget) -> bool {
        if !self.allows(kind) {
            return true;
        }
        let denies_another =
            |at: &NodeRef<'a>| at.not.is_some_and(|not| self.has_same(at.to(not), budget));
        if self.0.iter().any(denies_another) {
            return true;
        }
        if self.0.iter().any(|it| it.values.is_some()) {
            return self.values(kind, budget).is_some_and(|it| it.is_empty());
        }
        let is_impossible = |schemas: &[NodeRef<'a>]| {
            depth > 0 && accept_nothing_within(schemas, depth - 1, budget)
        };
        match kind {
            Kind::Integer | Kind::WholeFloat | Kind::Fraction => {
                let bounds = self.bound(kind, Side::Lower).zip(self.bound(kind, Side::Upper));
                bounds.is_some_and(|(min, max)| {
                    min.value > max.value
                        || (min.value == max.value && (min.is_exclusive || max.is_exclusive))
                })
            }
            Kind::String => self.size(|it| it.length).is_empty(),
            Kind::Array => {
                let count = self.size(|it| it.item_count);
                count.is_empty() || (count.min > 0 && is_impossible(&self.item(0)))
            }
            Kind::Object => {
                let cost = self.0.iter().map(|it| it.required.len()).sum();
                self.size(|it| it.property_count).is_empty()
                    || budget.spend(cost).is_ok()
                        && self.required().iter().any(|name| {
                            self.property(name, budget).is_ok_and(|it| is_impossible(&it))
                        })
            }
            Kind::Null | Kind::Boolean => false,
        }
    }

    /// True only if `other` accepts none of its values of this kind.
    pub fn avoids(&self, kind: Kind, other: NodeRef<'a>, budget: &Budget) -> bool {
        self.with(&[other], budget)
            .is_ok_and(|cases| cases.iter().all(|it| it.is_empty(kind, budget)))
    }

    pub fn has_same(&self, other: NodeRef<'a>, budget: &Budget) -> bool {
        other.is_anything() || self.0.iter().any(|it| are_same(*it, other, budget))
    }
}

/// True only if no value passes all of `schemas`.
pub(super) fn accept_nothing(schemas: &[NodeRef<'_>], budget: &Budget) -> bool {
    accept_nothing_within(schemas, CONTRADICTION_DEPTH, budget)
}

fn accept_nothing_within(schemas: &[NodeRef<'_>], depth: usize, budget: &Budget) -> bool {
    let is_empty =
        |case: &Case<'_>| KINDS.iter().all(|kind| case.is_empty_within(*kind, depth, budget));
    Case::default().with(schemas, budget).is_ok_and(|cases| cases.iter().all(is_empty))
}

/// Whether they say the same, but for annotations.
pub(super) fn are_same(one: NodeRef<'_>, other: NodeRef<'_>, budget: &Budget) -> bool {
    let (mut seen, mut waiting, mut next) = (HashSet::new(), Vec::new(), Some((one, other)));
    while let Some((one, other)) = next {
        if budget.spend(1).is_err() || one.signature != other.signature {
            return false;
        }
        if !one.children.is_empty() && seen.insert((one.address(), other.address())) {
            let pairs = one.children.iter().zip(&other.children);
            waiting.extend(pairs.map(|(own, others)| (one.to(*own), other.to(*others))));
        }
        next = waiting.pop();
    }
    true
}
