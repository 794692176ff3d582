//! Partition filters: Glue's `WHERE` fragments, typed by the table's keys. Row filters use the same lexer.

mod cursor;
mod lexer;
mod like;
mod parser;
mod renaming;
mod rows;
mod strict;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::BTreeSet;

pub use like::LikePattern;
pub use renaming::with_columns_renamed;
pub use rows::{RowFilter, RowPredicate};

use serde::{Deserialize, Serialize};

use crate::{Column, Error, KeyValue, Result};

pub const MAX_BYTES: usize = 256 * 1024;
/// Parentheses and `NOT`s inside one another.
pub const MAX_DEPTH: usize = 256;

/// A filter with every `NOT` pushed into its tests. SQL's "unknown" can then be read as false.
#[derive(Clone, Debug, PartialEq)]
pub enum PartitionFilter {
    All(Vec<PartitionFilter>),
    Any(Vec<PartitionFilter>),
    /// A test of the key at this position.
    Key(usize, KeyPredicate),
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyPredicate {
    Compare(Comparison, KeyValue),
    In(BTreeSet<KeyValue>),
    NotIn(BTreeSet<KeyValue>),
    Like(LikePattern),
    NotLike(LikePattern),
    IsNull,
    IsNotNull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl PartitionFilter {
    pub const EVERYTHING: Self = Self::All(Vec::new());

    /// Only blank text selects everything; whatever is not understood is an error.
    pub fn parse(text: &str, keys: &[Column]) -> Result<Self> {
        Self::read(text, keys, false)
    }

    /// As the Hive Metastore has it, where `LIKE` takes a regular expression.
    pub fn parse_hive(text: &str, keys: &[Column]) -> Result<Self> {
        Self::read(text, keys, true)
    }

    fn read(text: &str, keys: &[Column], is_hive: bool) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::invalid(format!(
                "Invalid partition expression! It has {} bytes, and the limit is {MAX_BYTES}.",
                text.len()
            )));
        }
        if text.trim().is_empty() {
            return Ok(Self::EVERYTHING);
        }
        let parse = |backslash| parser::parse(&lexer::tokens(text, backslash)?, keys, is_hive);
        // Hive writes a quote as \', while Trino sends a value's trailing backslash as it is.
        parse(lexer::Backslash::EscapesQuote)
            .or_else(|error| parse(lexer::Backslash::Plain).map_err(|_| error))
            .map_err(|error| {
                Error::invalid(format!("Invalid partition expression! {}", error.explain(text)))
            })
    }

    pub fn matches(&self, values: &[KeyValue]) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(values)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(values)),
            Self::Key(position, test) => {
                test.passes(values.get(*position).unwrap_or(&KeyValue::Missing))
            }
        }
    }

    /// The positions of the keys that it tests.
    pub fn keys(&self) -> BTreeSet<usize> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::keys).collect(),
            Self::Key(position, _) => BTreeSet::from([*position]),
        }
    }

    fn negated(self) -> Self {
        let each_negated = |parts: Vec<Self>| parts.into_iter().map(Self::negated).collect();
        match self {
            Self::All(parts) => Self::Any(each_negated(parts)),
            Self::Any(parts) => Self::All(each_negated(parts)),
            Self::Key(position, test) => Self::Key(position, test.negated()),
        }
    }
}

impl KeyPredicate {
    fn passes(&self, value: &KeyValue) -> bool {
        match (self, value) {
            (Self::IsNull, KeyValue::Null | KeyValue::Missing) => true,
            (_, KeyValue::Null | KeyValue::Missing | KeyValue::Invalid) => false,
            (Self::Compare(comparison, literal), _) => comparison.holds(value.cmp(literal)),
            (Self::In(literals), _) => literals.contains(value),
            (Self::NotIn(literals), _) => !literals.contains(value),
            (Self::Like(pattern), KeyValue::Text(text)) => pattern.matches(text),
            (Self::NotLike(pattern), KeyValue::Text(text)) => !pattern.matches(text),
            (Self::IsNotNull, _) => true,
            (Self::IsNull | Self::Like(_) | Self::NotLike(_), _) => false,
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Compare(comparison, literal) => Self::Compare(comparison.negated(), literal),
            Self::In(literals) => Self::NotIn(literals),
            Self::NotIn(literals) => Self::In(literals),
            Self::Like(pattern) => Self::NotLike(pattern),
            Self::NotLike(pattern) => Self::Like(pattern),
            Self::IsNull => Self::IsNotNull,
            Self::IsNotNull => Self::IsNull,
        }
    }
}

impl Comparison {
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }

    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// The same comparison with its sides swapped.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }
}

/// What is wrong with a filter, and at which byte.
struct ParseError {
    offset: usize,
    reason: String,
}

impl ParseError {
    fn new(offset: usize, reason: impl Into<String>) -> Self {
        Self { offset, reason: reason.into() }
    }

    fn explain(&self, text: &str) -> String {
        format!("At position {}: {}.", text[..self.offset].chars().count() + 1, self.reason)
    }
}
