//! One value of any type. Its meaning depends on its [`Type`](lakebinder_sql_syntax::Type).

use std::borrow::Cow;
use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::time::Zone;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    /// An integer, a date in days since 1970, a time in microseconds, or an interval.
    Int(i64),
    Double(f64),
    /// The unscaled digits. The type has the scale.
    Decimal(i128),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Microseconds since 1970 in UTC.
    TimestampTz(i64, Zone),
    /// An array's items, a map's entries or a row's members.
    List(Vec<Value<'a>>),
}

/// The accessors are for values whose type has been checked, and give a zero for any other.
impl<'a> Value<'a> {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    #[inline]
    pub fn int(&self) -> i64 {
        if let Self::Int(number) | Self::TimestampTz(number, _) = self { *number } else { 0 }
    }

    #[inline]
    pub fn double(&self) -> f64 {
        if let Self::Double(number) = self { *number } else { 0.0 }
    }

    /// The digits of a decimal or an integer.
    #[inline]
    pub fn exact(&self) -> i128 {
        if let Self::Decimal(number) = self { *number } else { self.int().into() }
    }

    #[inline]
    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { self.text().as_bytes() }
    }

    #[inline]
    pub fn list(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    #[inline]
    pub fn at(&self, position: usize) -> &Self {
        self.list().get(position).unwrap_or(&Value::Null)
    }

    #[inline]
    pub fn entry(key: Self, value: Self) -> Self {
        Self::List(vec![key, value])
    }

    #[inline]
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Int(number) => Value::Int(number),
            Self::Double(number) => Value::Double(number),
            Self::Decimal(number) => Value::Decimal(number),
            Self::Text(text) => text.into_owned().into(),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::TimestampTz(instant, zone) => Value::TimestampTz(instant, zone),
            Self::List(items) => items.into_iter().map(Self::into_owned).collect(),
        }
    }

    /// About how many bytes it holds.
    #[inline]
    pub fn size(&self) -> usize {
        // Apart, so that the rest can be inlined.
        fn of_items(items: &[Value<'_>]) -> usize {
            items.iter().map(Value::size).sum()
        }
        8 + if let Self::List(items) = self { of_items(items) } else { self.bytes().len() }
    }

    /// SQL's `=`, which is unknown if only a NULL could make a difference.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Null, _) | (_, Self::Null) => None,
            (Self::Double(own), Self::Double(others)) => Some(own == others),
            (Self::List(own), Self::List(others)) if own.len() == others.len() => {
                let each = || own.iter().zip(others).map(|(own, other)| own.equals(other));
                if each().any(|it| it == Some(false)) {
                    Some(false)
                } else {
                    each().all(|it| it.is_some()).then_some(true)
                }
            }
            _ => Some(self == other),
        }
    }
}

/// The order of sorting, in which NaN and then NULL come last.
impl Ord for Value<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Null, _) | (_, Self::Null) => self.is_null().cmp(&other.is_null()),
            (Self::Bool(own), Self::Bool(others)) => own.cmp(others),
            (Self::Double(own), Self::Double(others)) => {
                own.partial_cmp(others).unwrap_or_else(|| own.is_nan().cmp(&others.is_nan()))
            }
            (Self::Text(_) | Self::Bytes(_), _) => self.bytes().cmp(other.bytes()),
            (Self::List(own), Self::List(others)) => own.cmp(others),
            _ => self.exact().cmp(&other.exact()),
        }
    }
}

impl PartialOrd for Value<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

macro_rules! values_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl<'a> From<$source> for Value<'a> {
            #[inline]
            fn from(source: $source) -> Self {
                let convert: fn($source) -> Self = $convert;
                convert(source)
            }
        }
    )*};
}

values_from! {
    bool => Self::Bool;
    i64 => Self::Int;
    u32 => |number| Self::Int(number.into());
    usize => |count| Self::Int(count as i64);
    f64 => Self::Double;
    &'a str => |text| Self::Text(text.into());
    String => |text| Self::Text(text.into());
    Cow<'a, str> => Self::Text;
    Vec<u8> => |bytes| Self::Bytes(bytes.into());
    Vec<Self> => Self::List;
    &'a Value<'a> => |value| if let Self::Text(text) = value { (&**text).into() } else { value.clone() };
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(T::into).collect())
    }
}
