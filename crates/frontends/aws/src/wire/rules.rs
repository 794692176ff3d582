//! The constraints of a service model.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::OnceLock;

use regex::Regex;

use super::{Checked, Double, Path};

pub(crate) trait Validate {
    fn validate(&self, at: &Path<'_>) -> Checked;
}

pub(crate) trait Rule<T> {
    fn check(&self, value: &T, at: &Path<'_>) -> Checked;
}

/// No constraint.
pub(crate) struct Free;

/// The constraints of a structure's own members.
pub(crate) struct Nested;

pub(crate) struct OneOf(pub &'static [&'static str]);

pub(crate) struct Number {
    pub min: Option<i64>,
    pub max: Option<i64>,
}

pub(crate) struct Text {
    pub min: Option<usize>,
    pub max: Option<usize>,
    pub pattern: Pattern,
}

pub(crate) enum Pattern {
    Any,
    OneLine,
    Lines,
    Regex(&'static str, OnceLock<Option<Regex>>),
}

pub(crate) struct List<R: 'static> {
    pub min: Option<usize>,
    pub max: Option<usize>,
    pub item: &'static R,
}

pub(crate) struct Map<K: 'static, V: 'static> {
    pub min: Option<usize>,
    pub max: Option<usize>,
    pub key: &'static K,
    pub value: &'static V,
}

impl<T> Rule<T> for Free {
    fn check(&self, _: &T, _: &Path<'_>) -> Checked {
        Ok(())
    }
}

impl<T: Validate> Rule<T> for Nested {
    fn check(&self, value: &T, at: &Path<'_>) -> Checked {
        value.validate(at)
    }
}

impl Rule<String> for OneOf {
    fn check(&self, value: &String, at: &Path<'_>) -> Checked {
        if self.0.contains(&value.as_str()) {
            return Ok(());
        }
        Err(at.violation(
            Some(value),
            format_args!("satisfy enum value set: [{}]", self.0.join(", ")),
        ))
    }
}

impl Rule<i32> for Number {
    fn check(&self, value: &i32, at: &Path<'_>) -> Checked {
        self.check(&i64::from(*value), at)
    }
}

impl Rule<i64> for Number {
    fn check(&self, value: &i64, at: &Path<'_>) -> Checked {
        check_bounds("value", *value, (self.min, self.max), Some(value), at)
    }
}

impl Rule<Double> for Number {
    fn check(&self, Double(value): &Double, at: &Path<'_>) -> Checked {
        let bound = |bound: Option<i64>| bound.map(|bound| bound as f64);
        check_bounds("value", *value, (bound(self.min), bound(self.max)), Some(value), at)
    }
}

impl Rule<String> for Text {
    fn check(&self, value: &String, at: &Path<'_>) -> Checked {
        check_bounds("length", value.chars().count(), (self.min, self.max), Some(value), at)?;
        let is_printable =
            |character| character >= ' ' && !matches!(character, '\u{fffe}' | '\u{ffff}');
        // Without an early exit this compiles to vector instructions, and it is the only check that most text needs.
        let is_plain_ascii =
            value.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~'));
        let only = |also: &str| {
            is_plain_ascii
                || value
                    .chars()
                    .all(|character| is_printable(character) || also.contains(character))
        };
        let unmet = match &self.pattern {
            Pattern::OneLine if !only("\t") => "no line break or other control character but tab",
            Pattern::Lines if !only("\t\r\n") => "no control character but tab and line breaks",
            Pattern::Regex(source, compiled) => {
                let regex = compiled.get_or_init(|| Regex::new(&format!("^(?:{source})$")).ok());
                if regex.as_ref().is_some_and(|regex| regex.is_match(value)) {
                    return Ok(());
                } else {
                    source
                }
            }
            Pattern::Any | Pattern::OneLine | Pattern::Lines => return Ok(()),
        };
        Err(at.violation(Some(value), format_args!("satisfy regular expression pattern: {unmet}")))
    }
}

impl Pattern {
    pub const fn regex(source: &'static str) -> Self {
        Self::Regex(source, OnceLock::new())
    }
}

impl<T, R: Rule<T>> Rule<Vec<T>> for List<R> {
    fn check(&self, items: &Vec<T>, at: &Path<'_>) -> Checked {
        check_bounds("length", items.len(), (self.min, self.max), None, at)?;
        items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| self.item.check(item, &Path::Item(at, index)))
    }
}

impl<T, K: Rule<String>, V: Rule<T>> Rule<BTreeMap<String, T>> for Map<K, V> {
    fn check(&self, entries: &BTreeMap<String, T>, at: &Path<'_>) -> Checked {
        check_bounds("length", entries.len(), (self.min, self.max), None, at)?;
        entries.iter().try_for_each(|(key, value)| {
            self.key.check(key, &Path::Entry(at, "key"))?;
            self.value.check(value, &Path::Entry(at, key))
        })
    }
}

fn check_bounds<N: PartialOrd + Display>(
    measure: &str,
    actual: N,
    bounds: (Option<N>, Option<N>),
    value: Option<&dyn Display>,
    at: &Path<'_>,
) -> Checked {
    match bounds {
        (Some(min), _) if actual < min => {
            Err(at.violation(value, format_args!("have {measure} greater than or equal to {min}")))
        }
        (_, Some(max)) if actual > max => {
            Err(at.violation(value, format_args!("have {measure} less than or equal to {max}")))
        }
        _ => Ok(()),
    }
}
