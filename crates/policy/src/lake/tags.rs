//! LF-Tags: inheritance, and matching.

use std::collections::BTreeSet;

use lakebinder_model::{ANY_TAG_VALUE, AssignedTags, Properties, TagExpression};

/// The tags that hold on a table and its columns. The nearest assignment of a key wins.
pub struct EffectiveTags<'a> {
    pub of_table: Properties,
    assigned: &'a AssignedTags,
}

impl<'a> EffectiveTags<'a> {
    pub fn new(database: &AssignedTags, table: &'a AssignedTags) -> Self {
        Self { of_table: overridden(&database.own, &table.own), assigned: table }
    }

    pub fn of_column(&self, name: &str) -> Properties {
        overridden(&self.of_table, self.assigned.columns.get(name).unwrap_or(&Properties::new()))
    }

    pub fn column_matches(&self, name: &str, expression: &TagExpression) -> bool {
        let own = self.assigned.columns.get(name);
        matches_by(expression, |key| own.and_then(|own| own.get(key)).or(self.of_table.get(key)))
    }
}

fn overridden(inherited: &Properties, own: &Properties) -> Properties {
    inherited.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub fn matches(expression: &TagExpression, tags: &Properties) -> bool {
    matches_by(expression, |key| tags.get(key))
}

fn matches_by<'a>(
    expression: &TagExpression,
    value_of: impl Fn(&str) -> Option<&'a String>,
) -> bool {
    let has = |(key, values): (&String, _)| {
        value_of(key).is_some_and(|value| values_cover(values, value))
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
