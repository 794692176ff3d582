//! PostgreSQL's binary forms of values.

use bytes::{Buf, BufMut};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::redshift::{self, Interval, write_text};
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{Encoded, ErrorCode, Result, Type};

use crate::results::with_length;
use crate::wire::utf8;

pub(crate) const UUID: u32 = 2950;
const DAY: i64 = 86_400_000_000;
/// From 1970 to 2000, where PostgreSQL starts to count.
const EPOCH_DAYS: i64 = 10_957;
const NEGATIVE: u16 = 0x4000;
/// Far more than a decimal holds.
const MAX_NUMERIC_DIGITS: u16 = 1000;

/// How a session's client wants values.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub zone: Zone,
    /// Redshift's Python driver reads an interval's days and months as two bytes each.
    pub has_short_intervals: bool,
}

/// The value is not NULL.
pub(crate) fn write(out: &mut Vec<u8>, value: &Value<'_>, kind: &Type, style: Style) -> Result<()> {
    match kind {
        Type::Boolean => out.push(value.is_true().into()),
        Type::TinyInt | Type::SmallInt => out.put_i16(value.int() as i16),
        Type::Integer => out.put_i32(value.int() as i32),
        Type::BigInt | Type::Time(_) => out.put_i64(value.int()),
        Type::Real => out.put_f32(value.double() as f32),
        Type::Double => out.put_f64(value.double()),
        Type::Decimal(_, scale) => write_numeric(out, value.exact(), *scale),
        Type::Binary => out.extend_from_slice(value.bytes()),
        Type::Date => out.put_i32((value.int() - EPOCH_DAYS).max(i32::MIN.into()) as i32),
        Type::Timestamp(_) | Type::TimestampTz(_) => {
            out.put_i64(value.int().saturating_sub(EPOCH_DAYS * DAY))
        }
        Type::Months | Type::Millis | Type::Encoded(Encoded::Interval) => {
            let Interval { months, micros } = Interval::of(value, kind);
            out.put_i64(micros % DAY);
            for part in [micros / DAY, months.into()] {
                match style.has_short_intervals {
                    true => out.put_i16(part.try_into().map_err(|_| {
                        ErrorCode::OutOfRange.because("The interval is too long for this driver")
                    })?),
                    false => out.put_i32(part as i32),
                }
            }
        }
        Type::Array(item) if PgType::sent_oid(kind) != PgType::VARCHAR => {
            let items = value.list();
            let header = [
                i32::from(!items.is_empty()),
                items.iter().any(Value::is_null).into(),
                PgType::of(item).oid.cast_signed(),
                items.len() as i32,
                1,
            ];
            header[..if items.is_empty() { 3 } else { 5 }].iter().for_each(|it| out.put_i32(*it));
            for value in items {
                if value.is_null() {
                    out.put_i32(-1)
                } else {
                    with_length(out, 0, |out| write(out, value, item, style))?
                }
            }
        }
        _ => write_text(out, value, kind, style.zone)?,
    }
    Ok(())
}

/// The digits are in base 10,000, and the weight is the power of the first.
fn write_numeric(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    let (mut digits, mut count, mut rest) = ([0_u16; 11], 0, unscaled.unsigned_abs());
    // The last digit is filled up with zeros.
    let mut base = 10_u128.pow(u32::from(scale + 3) % 4 + 1);
    while rest > 0 {
        digits[count] = (rest % base * (10_000 / base)) as u16;
        (count, rest, base) = (count + 1, rest / base, 10_000);
    }
    let significant = &digits[digits[..count].iter().take_while(|it| **it == 0).count()..count];
    out.put_u16(significant.len() as u16);
    out.put_i16(if count == 0 { 0 } else { count as i16 - 1 - i16::from(scale.div_ceil(4)) });
    out.put_u16(if unscaled < 0 { NEGATIVE } else { 0 });
    out.put_u16(scale.into());
    significant.iter().rev().for_each(|it| out.put_u16(*it));
}

/// A binary parameter as the text that stands for the same value.
pub(crate) fn to_text(mut bytes: &[u8], oid: u32) -> Result<String> {
    let text = read(&mut bytes, oid).filter(|_| bytes.is_empty());
    text.unwrap_or_else(|| {
        ErrorCode::InvalidCast.err("incorrect binary data format in bind parameter")
    })
}

fn read(bytes: &mut &[u8], oid: u32) -> Option<Result<String>> {
    if let Some(item) = PgType::in_array(oid) {
        return read_array(bytes, item.oid);
    } else if oid == UUID {
        let hex = format!("{:032x}", bytes.try_get_u128().ok()?);
        return Some(Ok([0..8, 8..12, 12..16, 16..20, 20..32].map(|it| &hex[it]).join("-")));
    }
    let kind = PgType::with_oid(oid)?.sql_type();
    let value: Value<'_> = match kind {
        Type::Boolean => (bytes.try_get_u8().ok()? != 0).into(),
        Type::SmallInt => i64::from(bytes.try_get_i16().ok()?).into(),
        Type::Integer => i64::from(bytes.try_get_i32().ok()?).into(),
        // An oid.
        Type::BigInt if oid != PgType::of(&kind).oid => bytes.try_get_u32().ok()?.into(),
        Type::BigInt => bytes.try_get_i64().ok()?.into(),
        Type::Real => f64::from(bytes.try_get_f32().ok()?).into(),
        Type::Double => bytes.try_get_f64().ok()?.into(),
        Type::Decimal(..) => return read_numeric(bytes).map(Ok),
        Type::Binary => std::mem::take(bytes).to_vec().into(),
        Type::Date => (i64::from(bytes.try_get_i32().ok()?) + EPOCH_DAYS).into(),
        Type::Time(_) => bytes.try_get_i64().ok().filter(|it| (0..=DAY).contains(it))?.into(),
        Type::Timestamp(_) | Type::TimestampTz(_) => {
            bytes.try_get_i64().ok()?.saturating_add(EPOCH_DAYS * DAY).into()
        }
        Type::Encoded(Encoded::Interval) => {
            let (micros, width) = (bytes.try_get_i64().ok()?, if bytes.len() == 4 { 2 } else { 4 });
            let (days, months) =
                (bytes.try_get_int(width).ok()?, bytes.try_get_int(width).ok()? as i32);
            Interval { months, micros: days.checked_mul(DAY)?.checked_add(micros)? }.value().ok()?
        }
        _ => return Some(utf8(std::mem::take(bytes)).map(String::from)),
    };
    Some(redshift::to_text(&value, &kind, Zone::UTC))
}

/// Has an exponent, so that a huge weight takes no memory.
fn read_numeric(bytes: &mut &[u8]) -> Option<String> {
    let (count, weight, sign, scale) = (
        bytes.try_get_u16().ok()?,
        bytes.try_get_i16().ok()?,
        bytes.try_get_u16().ok()?,
        bytes.try_get_u16().ok()?,
    );
    if count > MAX_NUMERIC_DIGITS {
        return None;
    }
    let digit = |_| bytes.try_get_u16().ok().filter(|it| *it < 10_000).map(|it| format!("{it:04}"));
    let digits: String = (0..count).map(digit).collect::<Option<_>>()?;
    let exponent = 4 * (i64::from(weight) + 1 - i64::from(count));
    // Zeros are added or dropped at the end, until the text has the value's own scale.
    let shown = digits.len().saturating_add_signed((exponent + i64::from(scale)).min(38) as isize);
    let shown = shown.max(digits.trim_end_matches('0').len());
    let (exponent, digits) =
        (exponent + digits.len() as i64 - shown as i64, format!("{digits:0<shown$.shown$}"));
    Some(match sign {
        0 => format!("0{digits}e{exponent}"),
        NEGATIVE => format!("-0{digits}e{exponent}"),
        _ => "NaN".into(),
    })
}

fn read_array(bytes: &mut &[u8], item_oid: u32) -> Option<Result<String>> {
    let mut next = || bytes.try_get_i32().ok();
    let count = match (next()?, next()?, next()?) {
        (0, ..) => 0,
        (1, ..) => (next()?, next()?).0,
        _ => return Some(ErrorCode::NotSupported.err("An array parameter has one dimension")),
    };
    let item = |_| {
        let Ok(length) = usize::try_from(bytes.try_get_i32().ok()?) else {
            return Some(Ok("NULL".to_owned()));
        };
        Some(
            to_text(bytes.split_off(..length)?, item_oid)
                .map(|it| format!("\"{}\"", it.replace('\\', "\\\\").replace('"', "\\\""))),
        )
    };
    let items = (0..count).map(item).collect::<Option<Result<Vec<_>>>>()?;
    Some(items.map(|it| format!("{{{}}}", it.join(","))))
}
