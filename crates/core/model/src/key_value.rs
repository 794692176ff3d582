//! How the text of a partition value is read under its key's declared type.
//!
//! The store indexes partitions by these parsed values, so changing how one is parsed needs a migration.

use crate::{Column, Decimal};

/// Hive's spelling of a null partition value.
pub const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    Text,
    Integer,
    Fractional,
    Date,
    Timestamp,
    Boolean,
    /// A type that filters cannot compare, such as `binary`.
    Opaque,
}

/// A partition value, ordered as its type orders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyValue {
    /// The partition is older than the key.
    Missing,
    /// The text is not of the key's type.
    Invalid,
    Null,
    Number(Decimal),
    /// Also dates, times and booleans, in one spelling that sorts correctly.
    Text(String),
}

impl KeyType {
    pub fn of(key: &Column) -> Self {
        Self::named(key.r#type.as_deref().unwrap_or_default())
    }

    pub fn named(declared: &str) -> Self {
        let name = declared.split('(').next().unwrap_or_default().trim().to_ascii_lowercase();
        match name.as_str() {
            "" | "string" | "char" | "varchar" => Self::Text,
            "tinyint" | "smallint" | "int" | "integer" | "bigint" | "long" => Self::Integer,
            "decimal" | "numeric" | "float" | "double" => Self::Fractional,
            "date" => Self::Date,
            "timestamp" => Self::Timestamp,
            "boolean" => Self::Boolean,
            _ => Self::Opaque,
        }
    }

    pub fn read(self, text: &str) -> KeyValue {
        let value = match self {
            Self::Text | Self::Opaque => Some(KeyValue::Text(text.to_owned())),
            _ if text == HIVE_NULL => Some(KeyValue::Null),
            Self::Integer => {
                text.parse::<i64>().ok().and_then(|_| Decimal::parse(text)).map(KeyValue::Number)
            }
            Self::Fractional => fractional(text).map(KeyValue::Number),
            Self::Date => sortable_date(text).map(KeyValue::Text),
            Self::Timestamp => sortable_timestamp(text).map(KeyValue::Text),
            Self::Boolean => ["true", "false"]
                .into_iter()
                .find(|word| word.eq_ignore_ascii_case(text))
                .map(|word| KeyValue::Text(word.to_owned())),
        };
        value.unwrap_or(KeyValue::Invalid)
    }

    /// Completes "… is not".
    pub fn expectation(self) -> &'static str {
        match self {
            Self::Text | Self::Opaque => "text",
            Self::Integer => "an integer",
            Self::Fractional => "a number",
            Self::Date => "a date (yyyy-MM-dd)",
            Self::Timestamp => "a timestamp (yyyy-MM-dd HH:mm:ss)",
            Self::Boolean => "a boolean",
        }
    }
}

/// Reads a partition's values, one for each key.
pub fn read_values(types: &[KeyType], values: &[String]) -> Vec<KeyValue> {
    let read = |(position, key): (usize, &KeyType)| {
        values.get(position).map_or(KeyValue::Missing, |text| key.read(text))
    };
    types.iter().enumerate().map(read).collect()
}

/// Infinities and NaN stand in as numbers beyond any double, with NaN last as Spark orders it.
fn fractional(text: &str) -> Option<Decimal> {
    Decimal::parse(match text {
        "-Infinity" => "-1e1999",
        "Infinity" => "1e1999",
        "NaN" => "2e1999",
        number => number,
    })
}

fn number(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<i16> {
    let is_digits = lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits.then(|| text.parse().ok())?
}

fn sortable_date(text: &str) -> Option<String> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let (year, month, day) = (number(year, 4..=4)?, number(month, 1..=2)?, number(day, 1..=2)?);
    jiff::civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(format!("{year:04}-{month:02}-{day:02}"))
}

fn sortable_timestamp(text: &str) -> Option<String> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));
    let (hour, rest) = clock.split_once(':')?;
    let (minute, second) = rest.split_once(':').or(fraction.is_empty().then_some((rest, "0")))?;
    let (hour, minute, second) =
        (number(hour, 1..=2)?, number(minute, 1..=2)?, number(second, 1..=2)?);
    let is_fraction = fraction.len() <= 9 && fraction.bytes().all(|byte| byte.is_ascii_digit());
    if hour > 23 || minute > 59 || second > 59 || !is_fraction {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{} {hour:02}:{minute:02}:{second:02}{point}{fraction}", sortable_date(date)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_read_alike() {
        let cases = [
            (KeyType::Integer, "02", "2"),
            (KeyType::Fractional, "1.50", "1.5"),
            (KeyType::Date, "2024-2-9", "2024-02-09"),
            (KeyType::Timestamp, "2024-02-09T10:00:00.000", "2024-02-09 10:00:00"),
            (KeyType::Timestamp, "2024-02-09", "2024-02-09 00:00:00"),
            (KeyType::Boolean, "TRUE", "true"),
        ];
        for (key, one, other) in cases {
            assert_ne!(key.read(one), KeyValue::Invalid, "{one}");
            assert_eq!(key.read(one), key.read(other));
        }
    }

    #[test]
    fn text_of_another_type_is_invalid() {
        let cases = [
            (KeyType::Integer, "1.0"),
            (KeyType::Integer, "1e3"),
            (KeyType::Integer, "9223372036854775808"),
            (KeyType::Date, "2023-02-29"),
            (KeyType::Date, "20240209"),
            (KeyType::Timestamp, "2024-02-09 24:00:00"),
            (KeyType::Timestamp, "2024-02-09 10:00.5"),
            (KeyType::Boolean, "yes"),
        ];
        for (key, text) in cases {
            assert_eq!(key.read(text), KeyValue::Invalid, "{text}");
        }
    }

    #[test]
    fn the_hive_null_is_null_only_on_a_typed_key() {
        assert_eq!(KeyType::Integer.read(HIVE_NULL), KeyValue::Null);
        assert_eq!(KeyType::Text.read(HIVE_NULL), KeyValue::Text(HIVE_NULL.into()));
    }
}
