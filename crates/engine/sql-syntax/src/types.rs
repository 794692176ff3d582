//! Trino's data types, the rules that coerce one to another, and their Hive equivalents.

use std::fmt;
use std::sync::Arc;

use lakebinder_formats::HiveType;
use lakebinder_model::{Column, excerpt};
use serde::{Deserialize, Serialize};

use crate::error::{ErrorCode, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// The type of a bare NULL.
    Unknown,
    Boolean,
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    Real,
    Double,
    Decimal(u8, u8),
    Varchar(Option<u32>),
    /// Held without its padding.
    Char(u32),
    Binary,
    Json,
    Uuid,
    Encoded(Encoded),
    Date,
    /// Times and timestamps are held in microseconds, and have this many digits after the second.
    Time(u8),
    Timestamp(u8),
    TimestampTz(u8),
    /// `interval year to month`
    Months,
    /// `interval day to second`
    Millis,
    Array(Arc<Type>),
    /// Held as an array of these rows of key and value, in order of key.
    Map(Arc<Type>),
    Row(Arc<[RowField]>),
}

/// A type whose values are held as bytes, which only its own functions look into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Encoded {
    IpAddress,
    Geometry,
    SphericalGeography,
    BingTile,
    HyperLogLog,
    TDigest,
    /// Redshift's, which has both months and microseconds.
    Interval,
}

impl Encoded {
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Encoded::*;
        let all = [IpAddress, Geometry, SphericalGeography, BingTile, HyperLogLog, TDigest];
        all.into_iter().find(|it| it.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::IpAddress => "ipaddress",
            Self::Geometry => "geometry",
            Self::SphericalGeography => "sphericalgeography",
            Self::BingTile => "bingtile",
            Self::HyperLogLog => "hyperloglog",
            Self::TDigest => "tdigest",
            Self::Interval => "interval",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowField {
    pub name: Option<String>,
    pub kind: Type,
}

impl Type {
    pub const TEXT: Self = Self::Varchar(None);
    pub const INTERVAL: Self = Self::Encoded(Encoded::Interval);
    pub const MAX_CHAR_LENGTH: u32 = 65_536;
    const MAX_PARTS: usize = 100_000;
    const MAX_DEPTH: usize = 2 * HiveType::MAX_DEPTH + 2;

    pub fn array(item: Self) -> Self {
        Self::Array(Arc::new(item))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(Self::row([key, value])))
    }

    pub fn row(kinds: impl IntoIterator<Item = Self>) -> Self {
        Self::Row(kinds.into_iter().map(|kind| RowField { name: None, kind }).collect())
    }

    /// The same type, in which every timestamp without a zone has six digits.
    pub fn with_microseconds(&self) -> Self {
        match self {
            Self::Timestamp(_) => Self::Timestamp(6),
            Self::Array(item) => Self::array(item.with_microseconds()),
            Self::Map(entry) => Self::Map(entry.with_microseconds().into()),
            Self::Row(fields) => Self::Row(
                fields
                    .iter()
                    .map(|it| RowField { kind: it.kind.with_microseconds(), ..it.clone() })
                    .collect(),
            ),
            other => other.clone(),
        }
    }

    /// An array's item, or a map's entry.
    #[inline]
    pub fn item(&self) -> &Self {
        match self {
            Self::Array(item) | Self::Map(item) => item,
            _ => &Self::Unknown,
        }
    }

    #[inline]
    pub fn members(&self) -> &[RowField] {
        if let Self::Row(members) = self { members } else { &[] }
    }

    #[inline]
    pub fn key_and_value(&self) -> (&Self, &Self) {
        match self.item().members() {
            [key, value] => (&key.kind, &value.kind),
            _ => (&Self::Unknown, &Self::Unknown),
        }
    }

    #[inline]
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Integer | Self::BigInt)
    }

    #[inline]
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    #[inline]
    pub fn is_number(&self) -> bool {
        self.is_floating() || self.digits().is_some()
    }

    #[inline]
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Varchar(_) | Self::Char(_))
    }

    #[inline]
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(_) | Self::Row(_))
    }

    /// The precision and scale of an exact number.
    #[inline]
    pub fn digits(&self) -> Option<(u8, u8)> {
        Some(match self {
            Self::TinyInt => (3, 0),
            Self::SmallInt => (5, 0),
            Self::Integer => (10, 0),
            Self::BigInt => (19, 0),
            Self::Decimal(precision, scale) => (*precision, *scale),
            _ => return None,
        })
    }

    #[inline]
    pub fn scale(&self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    /// Fails if the type is too large. Queries that build on one another could otherwise double a type at each step.
    pub fn checked(self) -> Result<Self> {
        fn fits(kind: &Type, depth: usize, parts: &mut usize) -> bool {
            *parts += 1;
            depth <= Type::MAX_DEPTH
                && *parts <= Type::MAX_PARTS
                && match kind {
                    Type::Array(item) | Type::Map(item) => fits(item, depth + 1, parts),
                    _ => kind.members().iter().all(|member| fits(&member.kind, depth + 1, parts)),
                }
        }
        if fits(&self, 0, &mut 0) {
            Ok(self)
        } else {
            ErrorCode::TooComplex.err("A type is too large")
        }
    }

    /// The narrowest type that both become without a cast.
    pub fn common(&self, other: &Self) -> Option<Self> {
        self.common_in_order(other).or_else(|| other.common_in_order(self))
    }

    fn common_in_order(&self, other: &Self) -> Option<Self> {
        use Type::*;
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Unknown, known) => known.clone(),
            (Double, number) if number.is_number() => Double,
            (Real, number) if number.digits().is_some() => Real,
            (Decimal(precision, scale), exact) => {
                let (other_precision, other_scale) = exact.digits()?;
                let whole = (precision - scale).max(other_precision - other_scale);
                let scale = other_scale.max(*scale);
                Decimal((whole + scale).min(38), scale)
            }
            _ if self.is_integer() && other.is_integer() && self.digits() > other.digits() => {
                self.clone()
            }
            (Varchar(own), Varchar(others)) => Varchar(own.zip(*others).map(|(a, b)| a.max(b))),
            (Char(own), Char(others)) => Char(*own.max(others)),
            (Char(own), Varchar(others)) => {
                Char(others.unwrap_or(u32::MAX).clamp(*own, Self::MAX_CHAR_LENGTH.max(*own)))
            }
            (Timestamp(_) | TimestampTz(_), Date) => self.clone(),
            (Time(own), Time(others)) => Time(*own.max(others)),
            (Timestamp(own), Timestamp(others)) => Timestamp(*own.max(others)),
            (TimestampTz(own), TimestampTz(others) | Timestamp(others)) => {
                TimestampTz(*own.max(others))
            }
            _ => return None,
        })
    }

    /// As [`Self::common`], also of nested types.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Array(own), Self::Array(others)) => Self::array(own.unify(others)?),
            (Self::Map(own), Self::Map(others)) => Self::Map(Arc::new(own.unify(others)?)),
            (Self::Row(own), Self::Row(others)) if own.len() == others.len() => {
                let member = |(own, other): (&RowField, &RowField)| {
                    let name = own.name.clone().filter(|_| own.name == other.name);
                    Some(RowField { name, kind: own.kind.unify(&other.kind)? })
                };
                Self::Row(own.iter().zip(others.iter()).map(member).collect::<Option<_>>()?)
            }
            _ => self.common(other)?,
        })
    }

    pub fn of_column(column: &Column) -> Result<Self> {
        let declared = column.r#type.as_deref().unwrap_or_default();
        HiveType::parse(declared).as_ref().and_then(Self::of_hive).ok_or_else(|| {
            let (name, declared) = (&column.name, excerpt(declared));
            ErrorCode::InvalidMetadata.because(format!(
                "Column {name} has the type '{declared}', which is not one of Hive's"
            ))
        })
    }

    pub fn of_hive(kind: &HiveType) -> Option<Self> {
        let member =
            |name: String, kind| Some(RowField { name: Some(name), kind: Self::of_hive(kind)? });
        Some(match kind {
            HiveType::Boolean => Self::Boolean,
            HiveType::TinyInt => Self::TinyInt,
            HiveType::SmallInt => Self::SmallInt,
            HiveType::Int => Self::Integer,
            HiveType::BigInt => Self::BigInt,
            HiveType::Float => Self::Real,
            HiveType::Double => Self::Double,
            HiveType::Decimal(precision @ 1..=38, scale) if scale <= precision => {
                Self::Decimal(*precision, *scale)
            }
            HiveType::Char(length @ 0..=Self::MAX_CHAR_LENGTH) => Self::Char(*length),
            HiveType::Decimal(..) | HiveType::Char(_) => return None,
            HiveType::Unknown | HiveType::String => Self::TEXT,
            HiveType::Varchar(length) => Self::Varchar(Some(*length)),
            HiveType::Binary => Self::Binary,
            HiveType::Date => Self::Date,
            HiveType::Timestamp => Self::Timestamp(3),
            HiveType::Array(item) => Self::array(Self::of_hive(item)?),
            HiveType::Map(key, value) => Self::map(Self::of_hive(key)?, Self::of_hive(value)?),
            HiveType::Struct(fields) => Self::Row(
                fields
                    .iter()
                    .map(|it| member(it.name.trim_matches('`').to_lowercase(), &it.kind))
                    .collect::<Option<_>>()?,
            ),
            HiveType::Union(kinds) => {
                let branches =
                    kinds.iter().enumerate().map(|(tag, kind)| member(format!("field{tag}"), kind));
                Self::Row(
                    [member("tag".into(), &HiveType::TinyInt)]
                        .into_iter()
                        .chain(branches)
                        .collect::<Option<_>>()?,
                )
            }
        })
    }

    /// The closest Hive type, for a view's catalog entry. Readers take the true types from the view's text, so an
    /// approximation does no harm.
    pub fn nearest_hive(&self) -> String {
        match (self.hive(), self) {
            (Some(exact), _) => exact.to_string(),
            (_, Self::TimestampTz(_)) => "timestamp".into(),
            (_, Self::Array(item)) => format!("array<{}>", item.nearest_hive()),
            (_, Self::Map(_)) => {
                let (key, value) = self.key_and_value();
                format!("map<{},{}>", key.nearest_hive(), value.nearest_hive())
            }
            (_, Self::Row(members)) => {
                let field = |(at, it): (usize, &RowField)| {
                    let name = it
                        .name
                        .clone()
                        .filter(|name| !name.contains([':', ',', '<', '>', '(', ')']));
                    format!("{}:{}", name.unwrap_or(format!("field{at}")), it.kind.nearest_hive())
                };
                format!(
                    "struct<{}>",
                    Vec::from_iter(members.iter().enumerate().map(field)).join(",")
                )
            }
            _ => "string".into(),
        }
    }

    /// Whether some part of it is the type of a bare `NULL`.
    pub fn has_unknown(&self) -> bool {
        match self {
            Self::Array(item) => item.has_unknown(),
            Self::Map(_) => <[_; 2]>::from(self.key_and_value()).iter().any(|it| it.has_unknown()),
            Self::Row(members) => members.iter().any(|it| it.kind.has_unknown()),
            _ => *self == Self::Unknown,
        }
    }

    /// `None` if a Hive table cannot hold it.
    pub fn hive(&self) -> Option<HiveType> {
        Some(match self {
            Self::Boolean => HiveType::Boolean,
            Self::TinyInt => HiveType::TinyInt,
            Self::SmallInt => HiveType::SmallInt,
            Self::Integer => HiveType::Int,
            Self::BigInt => HiveType::BigInt,
            Self::Real => HiveType::Float,
            Self::Double => HiveType::Double,
            Self::Decimal(precision, scale) => HiveType::Decimal(*precision, *scale),
            Self::Varchar(Some(length @ 0..=65_535)) => HiveType::Varchar(*length.max(&1)),
            Self::Varchar(_) => HiveType::String,
            Self::Char(length @ 1..=255) => HiveType::Char(*length),
            Self::Binary => HiveType::Binary,
            Self::Date => HiveType::Date,
            Self::Timestamp(_) => HiveType::Timestamp,
            Self::Array(item) => HiveType::Array(item.hive()?.into()),
            Self::Map(_) => {
                let (key, value) = self.key_and_value();
                HiveType::Map(key.hive()?.into(), value.hive()?.into())
            }
            Self::Row(members) => {
                let field = |member: &RowField| {
                    let name = member
                        .name
                        .as_ref()
                        .filter(|name| !name.contains([':', ',', '<', '>', '(', ')']))?;
                    Some(lakebinder_formats::Field {
                        name: name.to_lowercase(),
                        kind: member.kind.hive()?,
                    })
                };
                HiveType::Struct(members.iter().map(field).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The type's name without its parameters.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Real => "real",
            Self::Double => "double",
            Self::Decimal(..) => "decimal",
            Self::Varchar(_) => "varchar",
            Self::Char(_) => "char",
            Self::Binary => "varbinary",
            Self::Json => "json",
            Self::Uuid => "uuid",
            Self::Encoded(encoded) => encoded.name(),
            Self::Date => "date",
            Self::Time(_) => "time",
            Self::Timestamp(_) => "timestamp",
            Self::TimestampTz(_) => "timestamp with time zone",
            Self::Months => "interval year to month",
            Self::Millis => "interval day to second",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Row(_) => "row",
        }
    }
}

/// As Trino writes it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match self {
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::Varchar(Some(length)) | Self::Char(length) => write!(f, "{name}({length})"),
            Self::Time(digits) | Self::Timestamp(digits) => write!(f, "{name}({digits})"),
            Self::TimestampTz(digits) => write!(f, "timestamp({digits}) with time zone"),
            Self::Array(item) => write!(f, "array({item})"),
            Self::Map(_) => {
                write!(f, "map({}, {})", self.key_and_value().0, self.key_and_value().1)
            }
            Self::Row(members) => {
                let member = |RowField { name, kind }: &RowField| match name {
                    Some(name)
                        if name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
                            && !name.starts_with(|it: char| it.is_ascii_digit()) =>
                    {
                        format!("{name} {kind}")
                    }
                    Some(name) => format!("\"{}\" {kind}", name.replace('"', "\"\"")),
                    None => kind.to_string(),
                };
                write!(f, "row({})", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
            _ => f.write_str(name),
        }
    }
}
