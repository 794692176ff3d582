//! Values as Athena's results show them, and as they are read from text.

use std::borrow::Cow;

use lakebinder_sql_syntax::{Encoded, Type};

use super::time::{self, Moment};
use super::{Value, decimal, geometry, ip_address};
use crate::scalar::Tile;

pub fn render<'a>(value: &'a Value<'_>, kind: &Type) -> Cow<'a, str> {
    let joined = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(", ");
    Cow::Owned(match (value, kind) {
        (Value::Null, _) => return "null".into(),
        (Value::Text(text), Type::Char(length)) => padded(text, *length),
        (Value::Text(text), _) => return (&**text).into(),
        (Value::Bool(truth), _) => truth.to_string(),
        (Value::Double(number), _) => java_number(*number, kind),
        (Value::Decimal(number), _) => decimal::to_text(*number, kind.scale()),
        (Value::Bytes(bytes), Type::Encoded(Encoded::IpAddress)) => {
            ip_address::of_bytes(bytes).map(|it| it.to_string()).unwrap_or_default()
        }
        (Value::Bytes(bytes), Type::Encoded(Encoded::Geometry | Encoded::SphericalGeography)) => {
            geometry::from_wkb(bytes).map(|it| geometry::to_wkt(&it)).unwrap_or_default()
        }
        (Value::Bytes(bytes), Type::Encoded(Encoded::BingTile)) => Tile::of(bytes).to_string(),
        (Value::Bytes(bytes), _) => {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
        }
        (Value::Int(months), Type::Months) => {
            format!(
                "{}{}-{}",
                sign(*months),
                months.unsigned_abs() / 12,
                months.unsigned_abs() % 12
            )
        }
        (Value::Int(millis), Type::Millis) => {
            let (days, rest) = (millis.unsigned_abs() / 86_400_000, (millis % 86_400_000).abs());
            format!("{}{days} {}", sign(*millis), render(&Value::Int(rest * 1000), &Type::Time(3)))
        }
        (Value::Int(number), _) if kind.is_integer() => {
            itoa::Buffer::new().format(*number).to_owned()
        }
        (Value::Int(number) | Value::TimestampTz(number, _), _) => Moment::of(value, kind)
            .map_or_else(|_| format!("out of range: {number}"), |it| it.text(kind)),
        (Value::List(entries), Type::Map(_)) => {
            let (key, item) = kind.key_and_value();
            let entry =
                |it: &Value<'_>| format!("{}={}", render(it.at(0), key), render(it.at(1), item));
            format!("{{{}}}", joined(&mut entries.iter().map(entry)))
        }
        (Value::List(values), Type::Row(members)) => {
            let mut members =
                members.iter().zip(values).enumerate().map(|(at, (member, value))| {
                    let name = member.name.clone().unwrap_or_else(|| format!("field{at}"));
                    format!("{name}={}", render(value, &member.kind))
                });
            format!("{{{}}}", joined(&mut members))
        }
        (Value::List(items), _) => {
            format!(
                "[{}]",
                joined(&mut items.iter().map(|item| render(item, kind.item()).into_owned()))
            )
        }
    })
}

fn sign(number: i64) -> &'static str {
    if number < 0 { "-" } else { "" }
}

pub(crate) fn padded(text: &str, length: u32) -> String {
    text.to_owned() + &" ".repeat((length as usize).saturating_sub(text.chars().count()))
}

#[inline]
pub(crate) fn truncated(text: &str, length: u32) -> &str {
    match text.as_bytes().get(..length as usize) {
        None => text,
        Some(start) if start.is_ascii() => &text[..start.len()],
        Some(_) => text.char_indices().nth(length as usize).map_or(text, |(end, _)| &text[..end]),
    }
}

/// The shortest digits that read back the same, as in `1.5E0`.
pub(crate) fn scientific(number: f64, kind: &Type) -> String {
    let text = match kind {
        _ if number.is_nan() => return "NaN".into(),
        _ if number.is_infinite() => {
            return format!("{}Infinity", if number < 0.0 { "-" } else { "" });
        }
        _ if number == 0.0 => return format!("{number:E}"),
        Type::Real => format!("{:E}", number as f32),
        _ => format!("{number:E}"),
    };
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

pub(crate) fn java_number(number: f64, kind: &Type) -> String {
    match kind {
        _ if number != 0.0 && !(1e-3..1e7).contains(&number.abs()) => scientific(number, kind),
        Type::Real => format!("{:?}", number as f32),
        _ => format!("{number:?}"),
    }
}

#[inline]
pub fn fitting_integer(number: i64, kind: &Type) -> Option<Value<'static>> {
    let fits = match kind {
        Type::TinyInt => i8::try_from(number).is_ok(),
        Type::SmallInt => i16::try_from(number).is_ok(),
        Type::Integer | Type::Date | Type::Months => i32::try_from(number).is_ok(),
        _ => true,
    };
    fits.then_some(Value::Int(number))
}

/// A value of a type that is not nested, as Trino's cast reads it.
#[inline]
pub fn parse<'a>(text: &'a str, kind: &Type) -> Option<Value<'a>> {
    let bare = || text.trim();
    Some(match kind {
        Type::Varchar(length) => length.map_or(text, |length| truncated(text, length)).into(),
        Type::Char(length) => truncated(text, *length).trim_end_matches(' ').into(),
        Type::Binary => Value::Bytes(text.as_bytes().into()),
        Type::Boolean => {
            let is_any =
                |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
            let is_true = is_any(["true", "t", "1"]);
            (is_true || is_any(["false", "f", "0"])).then_some(is_true)?.into()
        }
        Type::Real => f64::from(bare().parse::<f32>().ok()?).into(),
        Type::Double => bare().parse::<f64>().ok()?.into(),
        Type::Decimal(precision, scale) => {
            Value::Decimal(decimal::fitting(decimal::parse(bare(), *scale)?, *precision)?)
        }
        Type::Uuid => uuid::Uuid::try_parse(text).ok()?.to_string().into(),
        Type::Encoded(Encoded::IpAddress) => ip_address::value(text.parse().ok()?),
        Type::Date => (time::micros(time::parse_date(bare())?.into()) / time::DAY).into(),
        Type::Time(digits) => {
            (time::round(time::parse_time(bare())?.0, *digits) % time::DAY).into()
        }
        Type::Timestamp(_) | Type::TimestampTz(_) => {
            time::parse_timestamp(bare(), &[' '])?.0.value(kind)
        }
        _ if kind.is_integer() => fitting_integer(bare().parse().ok()?, kind)?,
        _ => return None,
    })
}
