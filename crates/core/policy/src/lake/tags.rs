//! LF-Tags: inheritance, and matching.

use std::collections::BTreeSet;

use lakebinder_model::{
    ANY_TAG_VALUE, AssignedTags, ColumnHistory, KnownColumn, Properties, TagExpression, Verdict,
};

/// The tags that hold on a table and its columns. The nearest assignment of a key wins.
pub struct EffectiveTags<'a> {
    pub of_table: Properties,
    assigned: &'a AssignedTags,
    /// Treats kept tags as assigned ones, to tell what a grant did on the table's predecessor.
    as_predecessor: bool,
}

impl<'a> EffectiveTags<'a> {
    pub fn new(database: &AssignedTags, table: &'a AssignedTags) -> Self {
        let all = database.own.iter().chain(&table.own);
        let of_table = all.map(|(key, value)| (key.clone(), value.clone())).collect();
        Self { of_table, assigned: table, as_predecessor: false }
    }

    /// `None` if nothing is kept.
    pub(super) fn of_predecessor(self) -> Option<Self> {
        let has_kept = !self.assigned.kept.is_empty() || !self.assigned.kept_on_columns.is_empty();
        has_kept.then_some(Self { as_predecessor: true, ..self })
    }

    pub(super) fn is_on_columns(&self) -> bool {
        !self.assigned.columns.is_empty() || !self.assigned.kept_on_columns.is_empty()
    }

    /// For each known column. One that is restricted by a predecessor's value shows that value.
    pub fn of_columns(&self, history: &ColumnHistory) -> Vec<Properties> {
        let mut all = vec![self.of_table.clone(); history.columns.len()];
        for key in self.assigned.column_keys() {
            let values = self.assigned.column_values(history, key);
            for ((tags, column), values) in all.iter_mut().zip(&history.columns).zip(values) {
                let is_kept =
                    self.assigned.columns.get(&column.id).is_none_or(|own| !own.contains_key(key));
                if column.replaces.is_some() || !is_kept || tags.contains_key(key) {
                    let other = values.into_iter().find(|value| Some(value) != tags.get(key));
                    tags.extend(other.map(|value| (key.clone(), value)));
                }
            }
        }
        all
    }

    pub(super) fn table_matches(&self, expression: &TagExpression) -> bool {
        !expression.is_empty() && expression.iter().all(|(key, values)| self.table_has(key, values))
    }

    fn table_has(&self, key: &str, values: &BTreeSet<String>) -> bool {
        let inherits = self.of_table.get(key).is_some_and(|value| values_cover(values, value));
        self.beside_kept(inherits, self.assigned.kept.get(key), values)
    }

    fn beside_kept(
        &self,
        inherits: bool,
        kept: Option<&BTreeSet<String>>,
        values: &BTreeSet<String>,
    ) -> bool {
        let Some(kept) = kept.filter(|it| !it.is_empty()) else { return inherits };
        (inherits || self.as_predecessor) && kept.iter().all(|value| values_cover(values, value))
    }

    /// What a grant by `expression` does for each known column.
    pub(super) fn verdicts(
        &self,
        history: &ColumnHistory,
        expression: &TagExpression,
    ) -> Vec<Verdict> {
        let of_key = |(key, values): (&String, &BTreeSet<String>)| {
            let inherits = self.table_has(key, values);
            let stated = |KnownColumn { id, .. }: &KnownColumn| {
                let own = self.assigned.columns.get(id).and_then(|tags| tags.get(key));
                let kept = || self.assigned.kept_on_columns.get(id)?.get(key);
                own.map(|value| values_cover(values, value))
                    .or_else(|| Some(self.beside_kept(inherits, Some(kept()?), values)))
            };
            history.verdicts(stated, inherits)
        };
        let most_restrictive = |all: Vec<_>, more| {
            all.into_iter().zip(more).map(|(a, b)| Verdict::min(a, b)).collect()
        };
        let all = expression.iter().map(of_key).reduce(most_restrictive);
        all.unwrap_or_else(|| vec![Verdict::Hidden; history.columns.len()])
    }

    /// Whether the files may hold a column that the history lacks, and that `expression` would hide.
    pub(super) fn hides_unknown_column(
        &self,
        history: &ColumnHistory,
        expression: &TagExpression,
    ) -> bool {
        let mismatches = |tags: &Properties| {
            expression
                .iter()
                .any(|(key, values)| tags.get(key).is_some_and(|it| !values_cover(values, it)))
        };
        let mut hidden = self.assigned.columns.iter().filter(|(_, tags)| mismatches(tags));
        hidden.any(|(id, _)| history.columns.iter().all(|it| it.id != *id))
    }
}

pub fn matches(expression: &TagExpression, tags: &Properties) -> bool {
    let has = |(key, values): (&String, _)| {
        tags.get(key).is_some_and(|value| values_cover(values, value))
    };
    !expression.is_empty() && expression.iter().all(has)
}

pub fn values_cover(values: &BTreeSet<String>, value: &str) -> bool {
    values.contains(value) || values.contains(ANY_TAG_VALUE)
}

/// Whether everything that matches `narrow` also matches `wide`.
pub fn expression_covers(wide: &TagExpression, narrow: &TagExpression) -> bool {
    wide.iter().all(|(key, values)| {
        narrow.get(key).is_some_and(|asked| asked.iter().all(|value| values_cover(values, value)))
    })
}
