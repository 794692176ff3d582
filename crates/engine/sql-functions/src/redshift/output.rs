//! Values as PostgreSQL writes them. Every cell of a result in text goes through here.

use std::io::Write;

use chrono::Datelike;
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{Encoded, Result, Type};

use super::Interval;
use crate::types::time::{self, DAY, SECOND, Zone};
use crate::types::{Value, decimal, json, text};

pub fn to_text(value: &Value<'_>, kind: &Type, zone: Zone) -> Result<String> {
    let mut out = Vec::new();
    write_text(&mut out, value, kind, zone).map(|()| String::from_utf8_lossy(&out).into_owned())
}

/// The value is not NULL. An instant is shown in `zone`.
#[inline]
pub fn write_text(out: &mut Vec<u8>, value: &Value<'_>, kind: &Type, zone: Zone) -> Result<()> {
    match (value, kind) {
        (Value::Text(text), Type::Char(length)) => out.extend(text::padded(text, *length).bytes()),
        (Value::Text(text), _) => out.extend_from_slice(text.as_bytes()),
        (Value::Int(number), _) if kind.is_integer() => {
            out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes())
        }
        (Value::Bool(truth), _) => out.push(if *truth { b't' } else { b'f' }),
        (Value::Double(number), _) => write_float(out, *number, kind),
        (Value::Decimal(number), _) => out.extend(decimal::to_text(*number, kind.scale()).bytes()),
        (_, Type::Months | Type::Millis | Type::Encoded(Encoded::Interval)) => {
            out.extend(Interval::of(value, kind).to_string().bytes())
        }
        (Value::Int(micros), Type::Time(_)) => write_clock(out, *micros),
        (Value::Int(_) | Value::TimestampTz(..), _) => write_moment(out, value.int(), kind, zone)?,
        (Value::Bytes(bytes), Type::Binary) => {
            out.extend(format!("\\x{}", hex::encode(bytes)).bytes())
        }
        (Value::List(items), _) if PgType::sent_oid(kind) != PgType::VARCHAR => {
            write_array(out, items, kind.item(), zone)?
        }
        (Value::List(_), _) => {
            let mut text = String::new();
            write_json(&mut text, value, kind, zone)?;
            out.extend(text.bytes());
        }
        _ => out.extend(text::render(value, kind).bytes()),
    }
    Ok(())
}

/// The shortest digits that read back the same.
fn write_float(out: &mut Vec<u8>, number: f64, kind: &Type) {
    let is_real = *kind == Type::Real;
    let is_plain =
        number == 0.0 || (1e-4..if is_real { 1e6 } else { 1e15 }).contains(&number.abs());
    // Writing to a vector cannot fail.
    let _ = match is_real {
        _ if !number.is_finite() => out.write_all(text::scientific(number, kind).as_bytes()),
        true if is_plain => write!(out, "{}", number as f32),
        false if is_plain => write!(out, "{number}"),
        _ => {
            let text = if is_real { format!("{:e}", number as f32) } else { format!("{number:e}") };
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            write!(out, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
    };
}

fn write_two(out: &mut Vec<u8>, before: Option<u8>, number: i64) {
    out.extend(before);
    out.extend_from_slice(&[b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]);
}

pub(super) fn write_clock(out: &mut Vec<u8>, micros: i64) {
    let (seconds, fraction) = (micros / SECOND, micros % SECOND);
    write_two(out, None, seconds / 3600);
    write_two(out, Some(b':'), seconds / 60 % 60);
    write_two(out, Some(b':'), seconds % 60);
    if fraction != 0 {
        write_two(out, Some(b'.'), fraction / 10_000);
        write_two(out, None, fraction / 100);
        write_two(out, None, fraction);
        while out.pop_if(|it| *it == b'0').is_some() {}
    }
}

fn write_moment(out: &mut Vec<u8>, held: i64, kind: &Type, zone: Zone) -> Result<()> {
    let offset = matches!(kind, Type::TimestampTz(_)).then(|| zone.offset_at(held));
    let local = if *kind == Type::Date {
        held.saturating_mul(DAY)
    } else {
        held.saturating_add(offset.unwrap_or(0))
    };
    let date = time::date_time(local)?.date();
    let (is_common_era, year) = date.year_ce();
    if year > 9999 {
        out.extend((year / 10_000).to_string().bytes());
    }
    write_two(out, None, (year / 100).into());
    write_two(out, None, year.into());
    write_two(out, Some(b'-'), date.month().into());
    write_two(out, Some(b'-'), date.day().into());
    if *kind != Type::Date {
        out.push(b' ');
        write_clock(out, local.rem_euclid(DAY));
    }
    if let Some(offset) = offset {
        let seconds = offset.abs() / SECOND;
        write_two(out, Some(if offset < 0 { b'-' } else { b'+' }), seconds / 3600);
        for (rest, part) in [(seconds % 3600, seconds / 60 % 60), (seconds % 60, seconds % 60)] {
            if rest != 0 {
                write_two(out, Some(b':'), part);
            }
        }
    }
    out.extend_from_slice(if is_common_era { b"" } else { b" BC" });
    Ok(())
}

fn write_array(out: &mut Vec<u8>, items: &[Value<'_>], kind: &Type, zone: Zone) -> Result<()> {
    let item = |item: &Value<'_>| {
        if item.is_null() {
            return Ok("NULL".to_owned());
        }
        let text = to_text(item, kind, zone)?;
        let is_special = |it: char| it.is_whitespace() || "{},\"\\".contains(it);
        Ok(
            match text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special)
            {
                true => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
                false => text,
            },
        )
    };
    out.extend(
        format!("{{{}}}", items.iter().map(item).collect::<Result<Vec<_>>>()?.join(",")).bytes(),
    );
    Ok(())
}

/// What JSON has no type for becomes a string.
pub(crate) fn write_json(
    out: &mut String,
    value: &Value<'_>,
    kind: &Type,
    zone: Zone,
) -> Result<()> {
    let Value::List(items) = value else {
        return match value {
            Value::Null | Value::Bool(_) => json::write(out, value, kind),
            _ if *kind == Type::Json || kind.is_number() && value.double().is_finite() => {
                to_text(value, kind, zone).map(|it| *out += &it)
            }
            _ => to_text(value, kind, zone).map(|it| *out += &json::quoted(&it)),
        };
    };
    let is_array = matches!(kind, Type::Array(_));
    out.push(if is_array { '[' } else { '{' });
    for (at, item) in items.iter().enumerate() {
        out.extend((at > 0).then_some(','));
        let (key, item, kind) = match (kind, kind.key_and_value()) {
            (Type::Map(_), (key, kind)) => {
                (Some(to_text(item.at(0), key, zone)?), item.at(1), kind)
            }
            (Type::Row(members), _) => (
                Some(members[at].name.clone().unwrap_or_else(|| format!("f{}", at + 1))),
                item,
                &members[at].kind,
            ),
            _ => (None, item, kind.item()),
        };
        out.extend(key.map(|it| json::quoted(&it) + ":"));
        write_json(out, item, kind, zone)?;
    }
    out.push(if is_array { ']' } else { '}' });
    Ok(())
}
