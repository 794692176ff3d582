//! Dates, times and zones. The session's zone is always UTC.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::TZ_VARIANTS;
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type};
use serde::{Deserialize, Serialize};

use super::Value;

pub const SECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;
const MAX_OFFSET_MINUTES: i64 = 14 * 60;
const FIRST_REGION: u16 = 2000;

/// UTC, an offset or a region, as one number. It is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Zone(pub u16);

impl Zone {
    pub const UTC: Self = Self(0);

    pub fn of_offset(minutes: i64) -> Option<Self> {
        match minutes {
            0 => Some(Self::UTC),
            _ => (minutes.unsigned_abs() <= MAX_OFFSET_MINUTES as u64)
                .then(|| Self((minutes + MAX_OFFSET_MINUTES + 1) as u16)),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let offset = ["UTC", "GMT", "UT", "Z"].iter().find_map(|name| {
            text.get(..name.len())
                .filter(|start| start.eq_ignore_ascii_case(name))
                .map(|_| &text[name.len()..])
        });
        let offset = offset.unwrap_or(text);
        if let Some(digits) = offset.strip_prefix(['+', '-']) {
            let (hours, minutes) = digits
                .split_once(':')
                .or_else(|| digits.split_at_checked(2))
                .unwrap_or((digits, ""));
            let minutes =
                if minutes.is_empty() { 0 } else { number(minutes, 2).filter(|it| *it < 60)? };
            let total = i64::from(number(hours, 2)? * 60 + minutes);
            return Self::of_offset(if offset.starts_with('-') { -total } else { total });
        } else if offset.is_empty() {
            return (!text.is_empty()).then_some(Self::UTC);
        }
        let region = TZ_VARIANTS.iter().position(|zone| zone.name().eq_ignore_ascii_case(text))?;
        Some(Self(FIRST_REGION + region as u16))
    }

    pub fn named(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| {
            ErrorCode::InvalidArgument
                .because(format!("'{}' is not a valid time zone", excerpt(text)))
        })
    }

    #[inline]
    pub fn region(self) -> Option<chrono_tz::Tz> {
        TZ_VARIANTS.get(usize::from(self.0.checked_sub(FIRST_REGION)?)).copied()
    }

    /// In microseconds.
    #[inline]
    pub fn offset_at(self, instant: i64) -> i64 {
        match (self.region(), date_time(instant)) {
            (Some(region), Ok(utc)) => {
                let utc = within_rules(utc);
                i64::from(region.offset_from_utc_datetime(&utc).fix().local_minus_utc()) * SECOND
            }
            (None, _) if self != Self::UTC => {
                (i64::from(self.0) - MAX_OFFSET_MINUTES - 1) * 60 * SECOND
            }
            _ => 0,
        }
    }

    /// A local time that occurs twice gives its first instant. One that a clock change skips moves forward.
    pub fn instant_of(self, local: i64) -> i64 {
        let [before, after] = [-DAY, DAY].map(|shift| self.offset_at(local.saturating_add(shift)));
        let fits = |offset: i64| self.offset_at(local.saturating_sub(offset)) == offset;
        local.saturating_sub(if fits(before) || !fits(after) { before } else { after })
    }
}

/// Zone rules are tabulated up to 2099 and continue unchanged. A later year uses one with the same calendar.
fn within_rules(time: NaiveDateTime) -> NaiveDateTime {
    let calendar = |it: NaiveDateTime| (it.weekday(), it.date().leap_year());
    let mut alike = (2072..=2099).rev().filter_map(|year| time.with_year(year));
    match time.year() {
        ..=2099 => time,
        _ => alike.find(|it| calendar(*it) == calendar(time)).unwrap_or(time),
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.region() {
            Some(region) => f.write_str(region.name()),
            None if *self == Self::UTC => f.write_str("UTC"),
            None => f.write_str(&offset_text(self.offset_at(0), ":")),
        }
    }
}

pub(crate) fn offset_text(offset: i64, colon: &str) -> String {
    let minutes = offset.abs() / (60 * SECOND);
    format!("{}{:02}{colon}{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
}

pub fn out_of_range() -> SqlError {
    ErrorCode::InvalidArgument.because("The date or time is out of range")
}

#[inline]
pub fn date_time(micros: i64) -> Result<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc()).ok_or_else(out_of_range)
}

#[inline]
pub(crate) fn micros(time: NaiveDateTime) -> i64 {
    time.and_utc().timestamp_micros()
}

/// Rounds half up to this many fractional digits of a second.
#[inline]
pub fn round(micros: i64, digits: u8) -> i64 {
    let to = |unit: i64| micros.saturating_add(unit / 2).div_euclid(unit).saturating_mul(unit);
    // A division by a constant is several times faster.
    match digits {
        3 => to(1000),
        6.. => micros,
        _ => to(10_i64.pow(6 - u32::from(digits))),
    }
}

/// A date, a time or a timestamp, as a clock in its zone shows it.
#[derive(Clone, Copy)]
pub struct Moment {
    pub local: NaiveDateTime,
    pub zone: Zone,
    pub offset: i64,
}

impl Moment {
    pub fn of(value: &Value<'_>, kind: &Type) -> Result<Self> {
        let (instant, zone) = match (value, kind) {
            (Value::TimestampTz(instant, zone), _) => (*instant, *zone),
            (_, Type::Date) => (value.int().saturating_mul(DAY), Zone::UTC),
            _ => (value.int(), Zone::UTC),
        };
        let offset = zone.offset_at(instant);
        Ok(Self { local: date_time(instant.saturating_add(offset))?, zone, offset })
    }

    #[inline]
    pub fn instant(self) -> i64 {
        micros(self.local) - self.offset
    }

    /// Another time on the same clock, at the same offset if the zone has it then.
    pub fn showing(self, local: NaiveDateTime) -> Self {
        let same = Self { local, ..self };
        if self.zone.offset_at(same.instant()) == self.offset {
            return same;
        }
        Self { offset: micros(local) - self.zone.instant_of(micros(local)), ..same }
    }

    #[inline]
    pub fn value(self, kind: &Type) -> Value<'static> {
        match kind {
            Type::Date => micros(self.local).div_euclid(DAY).into(),
            Type::Time(digits) => round(micros(self.local), *digits).rem_euclid(DAY).into(),
            Type::TimestampTz(digits) => {
                Value::TimestampTz(round(self.instant(), *digits), self.zone)
            }
            Type::Timestamp(digits) => round(micros(self.local), *digits).into(),
            _ => Value::Null,
        }
    }

    pub fn text(self, kind: &Type) -> String {
        let mut out = String::with_capacity(32);
        self.write(kind, &mut out);
        out
    }

    pub fn write(self, kind: &Type, out: &mut String) {
        let local = self.local;
        if !matches!(kind, Type::Time(_)) {
            write_number(out, local.year().into(), 4 + usize::from(local.year() < 0));
            for part in [local.month(), local.day()] {
                out.push('-');
                write_number(out, part.into(), 2);
            }
        }
        let (Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits)) = *kind
        else {
            return;
        };
        out.extend((!matches!(kind, Type::Time(_))).then_some(' '));
        for (part, after) in [(local.hour(), ':'), (local.minute(), ':'), (local.second(), '.')] {
            write_number(out, part.into(), 2);
            out.push(after);
        }
        write_number(out, (local.nanosecond() / 1000).into(), 6);
        out.truncate(out.len() - 6 + usize::from(digits) - usize::from(digits == 0));
        if let Type::TimestampTz(_) = kind {
            *out += &format!(" {}", self.zone);
        }
    }
}

/// As `{:0width$}`, which is several times slower.
#[inline]
pub(crate) fn write_number(out: &mut String, number: i64, width: usize) {
    if let (0..100, 2) = (number, width) {
        out.push(char::from(b'0' + number as u8 / 10));
        return out.push(char::from(b'0' + number as u8 % 10));
    }
    let mut buffer = itoa::Buffer::new();
    let (sign, digits) = (if number < 0 { "-" } else { "" }, buffer.format(number.unsigned_abs()));
    out.push_str(sign);
    (sign.len() + digits.len()..width).for_each(|_| out.push('0'));
    out.push_str(digits);
}

#[inline]
fn number(text: &str, max_digits: usize) -> Option<u32> {
    let add = |number: u32, digit: u8| {
        digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0'))
    };
    text.bytes()
        .take(max_digits)
        .try_fold(0, add)
        .filter(|_| (1..=max_digits).contains(&text.len()))
}

pub(crate) fn parse_date(text: &str) -> Option<NaiveDate> {
    let (year, month, day) = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => (&text[..4], &text[5..7], &text[8..]),
        _ => {
            let (rest, day) = text.rsplit_once('-')?;
            let (year, month) = rest.rsplit_once('-').filter(|(year, _)| year.len() >= 4)?;
            (year, month, day)
        }
    };
    NaiveDate::from_ymd_opt(year.parse().ok()?, number(month, 2)?, number(day, 2)?)
}

/// Microseconds since midnight, and how many digits followed the second.
pub fn parse_time(text: &str) -> Option<(i64, u8)> {
    let (clock, fraction) = text.split_once(['.']).unwrap_or((text, ""));
    let mut parts = clock.split([':']).map(|part| number(part, 2));
    let seconds = match (parts.next()??, parts.next()??, parts.next(), parts.next()) {
        (hour @ 0..24, minute @ 0..60, None, _) if fraction.is_empty() => hour * 3600 + minute * 60,
        (hour @ 0..24, minute @ 0..60, Some(Some(second @ 0..60)), None) => {
            hour * 3600 + minute * 60 + second
        }
        _ => return None,
    };
    let is_digits = fraction.len() <= 12 && fraction.bytes().all(|it| it.is_ascii_digit());
    let digits = is_digits.then_some(fraction)?.bytes().chain(std::iter::repeat(b'0'));
    let tenths_of_micros = digits.take(7).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    Some((i64::from(seconds) * SECOND + (tenths_of_micros + 5) / 10, fraction.len() as u8))
}

/// A date, then perhaps a time and a zone. The type is the one that holds all that was written.
pub fn parse_timestamp(text: &str, separators: &[char]) -> Option<(Moment, Type)> {
    let (date, rest) = text.split_once(separators).unwrap_or((text, ""));
    let is_in_time = |it: char| it.is_ascii_digit() || it == ':' || it == '.';
    let (time, zone) = rest.split_at(rest.find(|it| !is_in_time(it)).unwrap_or(rest.len()));
    let (time, digits) = if time.is_empty() { (0, 0) } else { parse_time(time)? };
    let local =
        NaiveDateTime::from(parse_date(date)?).checked_add_signed(TimeDelta::microseconds(time))?;
    if zone.is_empty() {
        return Some((Moment { local, zone: Zone::UTC, offset: 0 }, Type::Timestamp(digits)));
    }
    Some((in_zone(local, Zone::parse(zone.trim_start())?), Type::TimestampTz(digits)))
}

#[inline]
/// As [`in_zone`], but a local time that occurs twice gives its second instant, as in PostgreSQL.
pub(crate) fn in_zone_later(local: NaiveDateTime, zone: Zone) -> Moment {
    let offset = zone.offset_at(micros(local).saturating_add(DAY));
    if zone.offset_at(micros(local).saturating_sub(offset)) == offset {
        Moment { local, zone, offset }
    } else {
        in_zone(local, zone)
    }
}

pub(crate) fn in_zone(local: NaiveDateTime, zone: Zone) -> Moment {
    Moment { local, zone, offset: micros(local) - zone.instant_of(micros(local)) }
}
