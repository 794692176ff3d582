//! Values as Redshift reads them from text.

use chrono::{NaiveDate, NaiveDateTime, TimeDelta};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{Encoded, ErrorCode, Result, Type};

use super::Interval;
use crate::types::time::{self, SECOND, Zone};
use crate::types::{Value, decimal, text};

const DATE_FORMATS: [&str; 9] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%m/%d/%Y",
    "%m-%d-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%Y-%B-%d",
];

/// A time without a zone of its own is in `zone`.
pub fn parse_value<'a>(text: &'a str, kind: &Type, zone: Zone) -> Result<Value<'a>> {
    let bare = text.trim();
    let value = match kind {
        Type::Array(item) => {
            return parse_array(text)?.iter().map(|it| parse_item(it, item, zone)).collect();
        }
        Type::Boolean => match bare.to_ascii_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "on" | "1" => Some(true.into()),
            "f" | "false" | "n" | "no" | "off" | "0" => Some(false.into()),
            _ => None,
        },
        Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => {
            moment(bare).map(|(local, own)| {
                let has_zone = matches!(kind, Type::TimestampTz(_));
                time::in_zone_later(local, if has_zone { own.unwrap_or(zone) } else { Zone::UTC })
                    .value(kind)
            })
        }
        Type::Time(digits) => clock(bare).map(|it| (time::round(it.0, *digits) % time::DAY).into()),
        Type::Encoded(Encoded::Interval) => {
            Interval::parse(bare).map(Interval::value).transpose()?
        }
        Type::Binary if let Some(digits) = text.strip_prefix("\\x") => {
            hex::decode(digits).ok().map(Value::from)
        }
        _ => text::parse(text, kind),
    };
    value.ok_or_else(|| {
        let (text, name) = (excerpt(text), PgType::of(kind).title);
        let is_number = if kind.is_integer() {
            bare.parse::<i128>().is_ok()
        } else {
            decimal::parse(bare, 0).is_some()
        };
        if kind.is_number() && is_number {
            return ErrorCode::OutOfRange.because(format!(
                "value \"{text}\" is out of range for type {}",
                PgType::spelling(kind)
            ));
        }
        let is_plain =
            kind.is_number() || matches!(kind, Type::Boolean | Type::Binary | Type::Uuid);
        let code = if is_plain { ErrorCode::InvalidCast } else { ErrorCode::InvalidDateTime };
        code.because(format!("invalid input syntax for type {name}: \"{text}\""))
    })
}

fn parse_item(item: &Option<String>, kind: &Type, zone: Zone) -> Result<Value<'static>> {
    item.as_ref().map_or(Ok(Value::Null), |it| parse_value(it, kind, zone).map(Value::into_owned))
}

/// The items of `{a,"b c",NULL}`.
pub fn parse_array(text: &str) -> Result<Vec<Option<String>>> {
    let malformed = || {
        ErrorCode::InvalidCast.because(format!("malformed array literal: \"{}\"", excerpt(text)))
    };
    let inside =
        text.trim().strip_prefix('{').and_then(|it| it.strip_suffix('}')).ok_or_else(malformed)?;
    let (mut items, mut rest) = (Vec::new(), inside.trim_start());
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('"') {
            let (mut item, mut characters) = (String::new(), quoted.chars());
            loop {
                match characters.next().ok_or_else(malformed)? {
                    '"' => break,
                    '\\' => item.extend(characters.next()),
                    other => item.push(other),
                }
            }
            items.push(Some(item));
            rest = characters.as_str().trim_start();
        } else {
            let item;
            (item, rest) = rest.split_at(rest.find([',', '{', '"']).unwrap_or(rest.len()));
            items.push(
                Some(item.trim_end().to_owned()).filter(|it| !it.eq_ignore_ascii_case("null")),
            );
        }
        if !rest.is_empty() {
            rest = rest.strip_prefix(',').ok_or_else(malformed)?.trim_start();
        }
    }
    Ok(items)
}

fn moment(text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
    if text.eq_ignore_ascii_case("epoch") {
        return Some((NaiveDateTime::default(), Some(Zone::UTC)));
    }
    let (date, rest) =
        match text.split_at_checked(8).filter(|it| it.0.bytes().all(|it| it.is_ascii_digit())) {
            Some((digits, rest)) => (NaiveDate::parse_from_str(digits, "%Y%m%d").ok()?, rest),
            // A year of two digits could be taken for a day or a month.
            None => DATE_FORMATS.iter().find_map(|format| {
                let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
                let year = format!("{:04}", chrono::Datelike::year(&date));
                text[..text.len() - rest.len()].contains(&year).then_some((date, rest))
            })?,
        };
    let (micros, zone) = match rest.trim_start_matches([' ', 'T']) {
        "" => (0, None),
        zone if zone.starts_with(['+', '-']) && rest.starts_with(' ') => {
            (0, Some(Zone::parse(zone)?))
        }
        time if time.len() < rest.len() => clock(time)?,
        _ => return None,
    };
    Some((NaiveDateTime::from(date).checked_add_signed(TimeDelta::microseconds(micros))?, zone))
}

/// Microseconds since midnight, and the zone if there is one.
fn clock(text: &str) -> Option<(i64, Option<Zone>)> {
    let is_in_time = |it: char| it.is_ascii_digit() || it == ':' || it == '.';
    let (time, rest) = text.split_at(text.find(|it| !is_in_time(it)).unwrap_or(text.len()));
    let (mut micros, mut rest) = (time::parse_time(time)?.0, rest.trim_start());
    let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
    if let Some(half) = ["am", "pm"].iter().position(|it| word.eq_ignore_ascii_case(it)) {
        const HALF_DAY: i64 = 12 * 3600 * SECOND;
        micros = Some(micros).filter(|it| *it < HALF_DAY + 3600 * SECOND)? % HALF_DAY
            + half as i64 * HALF_DAY;
        rest = after;
    }
    Some((micros, if rest.is_empty() { None } else { Some(Zone::of_redshift(rest)?) }))
}

impl Zone {
    /// A name or an abbreviation, or an offset east of Greenwich. After `UTC` or `GMT`, the offset is west, as in POSIX.
    pub fn of_redshift(text: &str) -> Option<Self> {
        const ABBREVIATIONS: [(&str, i64); 14] = [
            ("est", -5),
            ("edt", -4),
            ("cst", -6),
            ("cdt", -5),
            ("mst", -7),
            ("mdt", -6),
            ("pst", -8),
            ("pdt", -7),
            ("bst", 1),
            ("cet", 1),
            ("cest", 2),
            ("eet", 2),
            ("jst", 9),
            ("aest", 10),
        ];
        if let Some((_, hours)) = ABBREVIATIONS.iter().find(|it| it.0.eq_ignore_ascii_case(text)) {
            return Self::of_offset(hours * 60);
        }
        let zone = Self::parse(text)?;
        match zone.region().is_none() && text.starts_with(char::is_alphabetic) {
            true => Self::of_offset(-zone.offset_at(0) / (60 * SECOND)),
            false => Some(zone),
        }
    }
}
