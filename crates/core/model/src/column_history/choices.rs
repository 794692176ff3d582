//! Which columns a stored choice includes, and which names callers see for them. Stored choices hold ids.

use std::collections::{BTreeSet, HashMap};

use super::{ColumnHistory, KnownColumn};
use crate::ColumnChoice;

/// What a grant does for one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Hidden,
    /// The grant included it, but it may now show the values of a column that the grant hides.
    Outdated,
    Covered,
}

/// What a grant does for a table's present columns.
pub struct Coverage<'a> {
    /// Also the former names of those that it covers, which older versions and Iceberg's entries have.
    pub names: BTreeSet<&'a str>,
    pub is_outdated: bool,
}

impl ColumnHistory {
    /// Returns a verdict for each known column. `stated` is the rule's explicit decision for a column, and `by_default`
    /// is its decision for a column that it does not name.
    pub fn verdicts(
        &self,
        stated: impl Fn(&KnownColumn) -> Option<bool>,
        by_default: bool,
    ) -> Vec<Verdict> {
        let mut verdicts = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            let inherits = column.ancestors().all(|it| verdicts[it] == Verdict::Covered);
            verdicts.push(match (stated(column), column.replaces) {
                (Some(true), _) => Verdict::Covered,
                (Some(false), _) => Verdict::Hidden,
                (None, Some(_)) if inherits => Verdict::Covered,
                (None, Some(was)) if column.is_key || verdicts[was] != Verdict::Hidden => {
                    Verdict::Outdated
                }
                (None, None) if inherits && (by_default || column.names.is_empty()) => {
                    Verdict::Covered
                }
                (None, _) => Verdict::Hidden,
            });
        }
        verdicts
    }

    pub fn coverage(&self, verdicts: &[Verdict]) -> Coverage<'_> {
        let is_covered =
            |all: &Vec<usize>| all.last().is_some_and(|it| verdicts[*it] == Verdict::Covered);
        let holders = self.holders().into_iter().filter(|(_, all)| is_covered(all));
        let mut current = self.columns.iter().zip(verdicts).filter(|(it, _)| it.is_current);
        Coverage {
            names: holders.map(|(name, _)| name).collect(),
            is_outdated: current.any(|(_, verdict)| *verdict == Verdict::Outdated),
        }
    }

    pub fn verdicts_of(&self, choice: &ColumnChoice) -> Vec<Verdict> {
        let is_only = matches!(choice, ColumnChoice::Only(_));
        self.verdicts(|column| choice.named().contains(&column.id).then_some(is_only), !is_only)
    }

    /// The stored form of a choice that a caller gave by column names.
    pub fn bind(&self, choice: &ColumnChoice) -> ColumnChoice {
        let ids = self.ids();
        let named =
            choice.named().iter().map(|name| ids.get(name.as_str()).map_or(name.as_str(), |it| it));
        // Whoever grants now accepts that a column has become a partition key.
        let keys = self.current().filter(|it| it.is_key && it.replaces.is_some());
        let keys =
            keys.filter(|_| matches!(choice, ColumnChoice::Only(_))).map(|it| it.id.as_str());
        choice.of(named.chain(keys).map(String::from).collect())
    }

    /// The ids under which a stored choice can hold the columns with these names.
    pub fn ids_behind(&self, names: &BTreeSet<String>) -> BTreeSet<String> {
        let holders = self.holders();
        let each = names.iter().flat_map(|name| {
            match holders.get(name.as_str()).and_then(|it| it.last()) {
                Some(index) => Vec::from_iter(
                    self.with_replaced_columns(*index).map(|it| &self.columns[it].id),
                ),
                None => vec![name],
            }
        });
        each.cloned().collect()
    }

    /// A stored choice in today's names. A column that is simply gone keeps its last name.
    pub fn spell(&self, choice: &ColumnChoice) -> ColumnChoice {
        let is_only = matches!(choice, ColumnChoice::Only(_));
        let mut names = BTreeSet::new();
        for (column, verdict) in self.columns.iter().zip(self.verdicts_of(choice)) {
            let is_listed = column.is_current && (verdict != Verdict::Hidden) == is_only;
            names.extend(is_listed.then(|| column.name()));
        }
        let by_id = HashMap::<_, _>::from_iter(self.columns.iter().map(|it| (&it.id, it)));
        let last_names =
            choice.named().iter().map(|id| (id, by_id.get(id).map_or(id.as_str(), |it| it.name())));
        let current = BTreeSet::from_iter(self.current().map(KnownColumn::name));
        let is_gone = |(id, name): &(&String, &str)| {
            !current.contains(name) && (is_only || !self.has_successor(id))
        };
        names.extend(last_names.clone().filter(is_gone).map(|it| it.1));
        if names.is_empty() {
            names.extend(last_names.map(|it| it.1));
        }
        choice.of(names.into_iter().map(String::from).collect())
    }

    /// For each known column, all that `stated` gives for it or, where that is `None`, for its ancestors.
    pub fn inherited<T: Ord + Clone>(
        &self,
        stated: impl Fn(&KnownColumn) -> Option<BTreeSet<T>>,
    ) -> Vec<BTreeSet<T>> {
        let mut all = Vec::<BTreeSet<T>>::with_capacity(self.columns.len());
        for column in &self.columns {
            let of_ancestors =
                || column.ancestors().flat_map(|it| all[it].iter().cloned()).collect();
            all.push(stated(column).unwrap_or_else(of_ancestors));
        }
        all
    }
}
