//! Hive's types, and the narrowest that holds the values of two.

use std::fmt;

use serde::{Deserialize, Serialize};

const MAX_DECIMAL_DIGITS: u8 = 38;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HiveType {
    /// Only nulls were seen. It gives way to any other type, and is written as `string`.
    Unknown,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    /// Precision and scale.
    Decimal(u8, u8),
    String,
    Char(u32),
    Varchar(u32),
    Binary,
    Date,
    Timestamp,
    Array(Box<HiveType>),
    Map(Box<HiveType>, Box<HiveType>),
    Struct(Vec<Field>),
    Union(Vec<HiveType>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// Names are compared without case. A column's is in lower case.
    pub name: String,
    pub kind: HiveType,
}

impl HiveType {
    /// How deep a type may nest. Readers refuse a file that goes deeper.
    pub const MAX_DEPTH: usize = 32;

    /// `string` where the two really conflict.
    pub fn widen(&self, other: &Self) -> Self {
        use HiveType::*;
        match (self, other) {
            _ if self == other => self.clone(),
            (Unknown, known) | (known, Unknown) => known.clone(),
            (Array(own), Array(other)) => Array(own.widen(other).into()),
            (Map(key, value), Map(other_key, other_value)) => {
                Map(key.widen(other_key).into(), value.widen(other_value).into())
            }
            (Struct(own), Struct(other)) => Struct(merge_fields(own, other, Self::widen)),
            (Date, Timestamp) | (Timestamp, Date) => Timestamp,
            (Char(own) | Varchar(own), Char(other) | Varchar(other)) => Varchar(*own.max(other)),
            (Float | Double, number) | (number, Float | Double)
                if matches!(number, Float | Double) || number.digits().is_some() =>
            {
                Double
            }
            _ => match (self.digits(), other.digits()) {
                (Some(own), Some(others))
                    if !matches!((self, other), (Decimal(..), _) | (_, Decimal(..))) =>
                {
                    if own > others { self.clone() } else { other.clone() }
                }
                (Some((whole, scale)), Some((other_whole, other_scale))) => {
                    let scale = scale.max(other_scale);
                    let precision = whole.max(other_whole).saturating_add(scale);
                    if precision <= MAX_DECIMAL_DIGITS { Decimal(precision, scale) } else { String }
                }
                _ => String,
            },
        }
    }

    /// Whether widening the two makes text of something that is not.
    fn conflicts_with(&self, other: &Self) -> bool {
        use HiveType::*;
        let is_text = |kind: &Self| matches!(kind, String | Char(_) | Varchar(_) | Unknown);
        match (self, other) {
            (Array(own), Array(other)) => own.conflicts_with(other),
            (Map(key, value), Map(other_key, other_value)) => {
                key.conflicts_with(other_key) || value.conflicts_with(other_value)
            }
            (Struct(own), Struct(other)) => conflicting(own, other).next().is_some(),
            _ => self.widen(other) == String && !(is_text(self) && is_text(other)),
        }
    }

    /// Keeps every existing type, and adds the struct fields that only `other` has.
    pub fn with_new_fields(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Array(own), Self::Array(other)) => {
                Self::Array(own.with_new_fields(other).into())
            }
            (Self::Map(key, own), Self::Map(_, other)) => {
                Self::Map(key.clone(), own.with_new_fields(other).into())
            }
            (Self::Struct(own), Self::Struct(other)) => {
                Self::Struct(merge_fields(own, other, Self::with_new_fields))
            }
            _ => self.clone(),
        }
    }

    /// For an exact numeric type, the number of digits before and after the decimal point.
    fn digits(&self) -> Option<(u8, u8)> {
        match self {
            Self::TinyInt => Some((3, 0)),
            Self::SmallInt => Some((5, 0)),
            Self::Int => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((precision.saturating_sub(*scale), *scale)),
            _ => None,
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_at(text, 0)
    }

    fn parse_at(text: &str, depth: usize) -> Option<Self> {
        let text = Some(text.trim()).filter(|_| depth <= Self::MAX_DEPTH)?;
        let (name, inside) = match text.find(['<', '(']) {
            Some(open) => {
                let close = if text[open..].starts_with('<') { '>' } else { ')' };
                (text[..open].trim(), text[open + 1..].strip_suffix(close)?)
            }
            None => (text, ""),
        };
        let inner = |text: &str| Self::parse_at(text, depth + 1);
        let field = |text: &&str| {
            let (name, kind) = text.split_once(':')?;
            Some(Field { name: name.trim().to_owned(), kind: inner(kind)? })
        };
        Some(match (name.to_ascii_lowercase().as_str(), &arguments(inside)[..]) {
            ("boolean", []) => Self::Boolean,
            ("tinyint", []) => Self::TinyInt,
            ("smallint", []) => Self::SmallInt,
            ("int" | "integer", []) => Self::Int,
            ("bigint", []) => Self::BigInt,
            ("float", []) => Self::Float,
            ("double", []) => Self::Double,
            ("decimal", []) => Self::Decimal(10, 0),
            ("decimal", [precision]) => Self::Decimal(precision.parse().ok()?, 0),
            ("decimal", [precision, scale]) => {
                Self::Decimal(precision.parse().ok()?, scale.parse().ok()?)
            }
            ("string", []) => Self::String,
            ("char", [length]) => Self::Char(length.parse().ok()?),
            ("varchar", [length]) => Self::Varchar(length.parse().ok()?),
            ("binary", []) => Self::Binary,
            ("date", []) => Self::Date,
            ("timestamp", []) => Self::Timestamp,
            ("array", [item]) => Self::Array(inner(item)?.into()),
            ("map", [key, value]) => Self::Map(inner(key)?.into(), inner(value)?.into()),
            ("struct" | "uniontype", _) if name == text => return None,
            ("struct", fields) => Self::Struct(fields.iter().map(field).collect::<Option<_>>()?),
            ("uniontype", kinds) => {
                Self::Union(kinds.iter().map(|kind| inner(kind)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

fn arguments(inside: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_between = |character| {
        depth +=
            i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    };
    inside.split(is_between).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// The names of the fields of both whose types conflict.
pub(crate) fn conflicting<'a>(
    own: &'a [Field],
    other: &'a [Field],
) -> impl Iterator<Item = &'a String> {
    let kinds: std::collections::HashMap<_, _> =
        other.iter().map(|field| (&field.name, &field.kind)).collect();
    let conflicts = move |field: &&Field| {
        kinds.get(&field.name).is_some_and(|kind| field.kind.conflicts_with(kind))
    };
    own.iter().filter(conflicts).map(|field| &field.name)
}

/// The fields of `own` in their order, then those that only `other` has.
pub(crate) fn merge_fields(
    own: &[Field],
    other: &[Field],
    both: fn(&HiveType, &HiveType) -> HiveType,
) -> Vec<Field> {
    let mut merged = own.to_vec();
    let positions: std::collections::HashMap<_, _> = own
        .iter()
        .enumerate()
        .map(|(position, field)| (field.name.to_lowercase(), position))
        .collect();
    for field in other {
        match positions.get(&field.name.to_lowercase()) {
            Some(&position) => merged[position].kind = both(&merged[position].kind, &field.kind),
            None => merged.push(field.clone()),
        }
    }
    merged
}

impl fmt::Display for HiveType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: Vec<String>| parts.join(",");
        match self {
            // No engine takes a struct without fields.
            Self::Struct(fields) if fields.is_empty() => f.write_str("string"),
            Self::Unknown => f.write_str("string"),
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                write!(
                    f,
                    "struct<{}>",
                    joined(fields.iter().map(|it| format!("{}:{}", it.name, it.kind)).collect())
                )
            }
            Self::Union(kinds) => {
                write!(f, "uniontype<{}>", joined(kinds.iter().map(Self::to_string).collect()))
            }
            plain => f.write_str(&format!("{plain:?}").to_ascii_lowercase()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_needs_its_brackets() {
        for text in ["struct", "array<uniontype>", "array<int)", "decimal(3>"] {
            assert_eq!(HiveType::parse(text), None, "{text}");
        }
    }

    #[test]
    fn two_types_widen_to_the_narrowest_that_holds_both() {
        for (one, other, expected) in [
            ("int", "bigint", "bigint"),
            ("tinyint", "float", "double"),
            ("decimal(9,2)", "int", "decimal(12,2)"),
            ("decimal(38,0)", "decimal(5,2)", "string"),
            ("date", "timestamp", "timestamp"),
            ("char(3)", "varchar(2)", "varchar(3)"),
            ("int", "boolean", "string"),
            ("array<int>", "int", "string"),
            ("map<string,array<int>>", "map<string,array<double>>", "map<string,array<double>>"),
            (
                "struct<a:int>",
                "struct<a:bigint,b:uniontype<int,string>>",
                "struct<a:bigint,b:uniontype<int,string>>",
            ),
        ] {
            let [one, other] = [one, other].map(|text| HiveType::parse(text).unwrap());
            assert_eq!(
                [one.widen(&other).to_string(), other.widen(&one).to_string()],
                [expected; 2]
            );
        }
    }

    #[test]
    fn new_fields_are_added_without_retyping_old_ones() {
        let [old, new] =
            ["array<struct<A:int>>", "ARRAY< struct<b:date, a:string> >"].map(HiveType::parse);
        assert_eq!(
            old.unwrap().with_new_fields(&new.unwrap()).to_string(),
            "array<struct<A:int,b:date>>"
        );
        assert_eq!(HiveType::parse(&format!("{}int{}", "array<".repeat(99), ">".repeat(99))), None);
    }
}
