//! Dates, times and intervals.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};

use super::{Call, Definition, check_size};
use crate::date_formats::DateFormat;
use crate::types::time::{self, DAY, Moment, SECOND, Zone, out_of_range};
use crate::types::{Value, cast, text};

macro_rules! part {
    ($names:literal, $signature:literal, $part:expr) => {
        ($names, $signature, |c| {
            let part: fn(NaiveDateTime) -> i64 = $part;
            Ok(part(c.moment(0)?.local).into())
        })
    };
}

pub(super) static ALL: &[Definition] = &[
    part!("year", "D->bigint", |it| it.year().into()),
    part!("quarter", "D->bigint", |it| (it.month0() / 3 + 1).into()),
    part!("month", "D->bigint", |it| it.month().into()),
    part!("week week_of_year", "D->bigint", |it| it.iso_week().week().into()),
    part!("year_of_week yow", "D->bigint", |it| it.iso_week().year().into()),
    part!("day day_of_month", "D->bigint", |it| it.day().into()),
    part!("day_of_week dow", "D->bigint", |it| it.weekday().number_from_monday().into()),
    part!("day_of_year doy", "D->bigint", |it| it.ordinal().into()),
    part!("hour", "M->bigint", |it| it.hour().into()),
    part!("minute", "M->bigint", |it| it.minute().into()),
    part!("second", "M->bigint", |it| it.second().into()),
    part!("millisecond", "M->bigint", |it| (it.nanosecond() / 1_000_000).into()),
    ("year", "months->bigint", |c| Ok((c.int(0) / 12).into())),
    ("month", "months->bigint", |c| Ok((c.int(0) % 12).into())),
    ("day", "millis->bigint", |c| Ok((c.int(0) / 86_400_000).into())),
    ("hour", "millis->bigint", |c| Ok((c.int(0) / 3_600_000 % 24).into())),
    ("minute", "millis->bigint", |c| Ok((c.int(0) / 60_000 % 60).into())),
    ("second", "millis->bigint", |c| Ok((c.int(0) / 1000 % 60).into())),
    ("millisecond", "millis->bigint", |c| Ok((c.int(0) % 1000).into())),
    ("to_milliseconds", "millis->bigint", |c| Ok(c.value(0).into())),
    ("timezone_hour", "D->bigint", |c| Ok((c.moment(0)?.offset / (3600 * SECOND)).into())),
    ("timezone_minute", "D->bigint", |c| Ok((c.moment(0)?.offset / (60 * SECOND) % 60).into())),
    ("current_timezone", "->varchar", |_| Ok("UTC".into())),
    ("date_trunc", "varchar,M->M", truncate),
    ("date_add", "varchar,bigint,M->M", |c| {
        Ok(add(c.moment(2)?, Unit::of(c, 2)?, c.int(1))?.value(c.result))
    }),
    ("date_diff", "varchar,M,M->bigint", difference),
    ("last_day_of_month", "D->date", |c| {
        let moment = c.moment(0)?;
        let last = moment
            .local
            .with_day(moment.local.num_days_in_month().into())
            .ok_or_else(out_of_range)?;
        Ok(moment.showing(last).value(c.result))
    }),
    ("to_unixtime", "D->double", |c| Ok((c.moment(0)?.instant() as f64 / 1e6).into())),
    // Unlike Trino's, Athena's has no zone.
    ("from_unixtime", "double->timestamp", |c| Ok(from_unixtime(c, Zone::UTC)?.int().into())),
    ("from_unixtime", "double,varchar->zoned", |c| from_unixtime(c, Zone::named(c.text(1))?)),
    ("from_unixtime_nanos", "N->timestamp(6) with time zone", |c| {
        let nanos = cast::cast(c.value(0), &c.types[0], &Type::Decimal(38, 0))?.exact();
        let instant = i64::try_from((nanos + 500).div_euclid(1000)).map_err(|_| out_of_range())?;
        time::date_time(instant).map(|_| Value::TimestampTz(instant, Zone::UTC))
    }),
    ("from_iso8601_timestamp_nanos", "varchar->timestamp(6) with time zone", |c| {
        Ok(from_iso8601(c.text(0))?.value(c.result))
    }),
    ("from_unixtime", "double,bigint,bigint->zoned", |c| {
        from_unixtime(c, offset_zone(c.int(1).saturating_mul(60).saturating_add(c.int(2)))?)
    }),
    ("$at_timezone", "D,varchar->D", |c| Ok(Value::TimestampTz(c.int(0), Zone::named(c.text(1))?))),
    ("$at_timezone", "D,millis->D", |c| {
        Ok(Value::TimestampTz(c.int(0), offset_zone(c.int(1) / 60_000)?))
    }),
    ("$with_timezone", "D,varchar->D", |c| {
        Ok(time::in_zone(c.moment(0)?.local, Zone::named(c.text(1))?).value(c.result))
    }),
    ("to_iso8601", "D->varchar", |c| {
        let (moment, kind) = (c.moment(0)?, &c.types[0]);
        let Type::TimestampTz(digits) = kind else {
            return Ok(moment.text(kind).replace(' ', "T").into());
        };
        let offset =
            if moment.offset == 0 { "Z".into() } else { time::offset_text(moment.offset, ":") };
        Ok((moment.text(&Type::Timestamp(*digits)).replace(' ', "T") + &offset).into())
    }),
    ("from_iso8601_timestamp", "varchar->zoned", |c| {
        let moment = from_iso8601(c.text(0))?;
        Ok(Value::TimestampTz(moment.instant().div_euclid(1000) * 1000, moment.zone))
    }),
    ("from_iso8601_date", "varchar->date", |c| match c.text(0).contains('T') {
        true => invalid_format(c.text(0)),
        false => Ok(from_iso8601(c.text(0))?.value(c.result)),
    }),
    ("date_format", "D,varchar->varchar", |c| write(c, &DateFormat::mysql(c.text(1))?)),
    ("format_datetime", "D,varchar->varchar", |c| write(c, &DateFormat::java(c.text(1))?)),
    ("to_char", "D,varchar->varchar", |c| write(c, &DateFormat::teradata(c.text(1))?)),
    ("to_date", "varchar,varchar->date", |c| read(c, &DateFormat::teradata(c.text(1))?)),
    ("to_timestamp", "varchar,varchar->timestamp", |c| read(c, &DateFormat::teradata(c.text(1))?)),
    ("date_parse", "varchar,varchar->timestamp", |c| read(c, &DateFormat::mysql(c.text(1))?)),
    ("parse_datetime", "varchar,varchar->zoned", |c| read(c, &DateFormat::java(c.text(1))?)),
    ("+", "M,millis->M", |c| shifted(c, 0, 1)),
    ("+", "D,months->D", |c| shifted(c, 0, 1)),
    ("+", "millis,M->M", |c| shifted(c, 1, 1)),
    ("+", "months,D->D", |c| shifted(c, 1, 1)),
    ("-", "M,millis->M", |c| shifted(c, 0, -1)),
    ("-", "D,months->D", |c| shifted(c, 0, -1)),
    ("-", "M,M->millis", |c| {
        Ok((time::round(c.moment(0)?.instant() - c.moment(1)?.instant(), 3) / 1000).into())
    }),
    ("+", "millis,millis->millis", |c| interval(c, c.int(0).checked_add(c.int(1)))),
    ("+", "months,months->months", |c| interval(c, c.int(0).checked_add(c.int(1)))),
    ("-", "millis,millis->millis", |c| interval(c, c.int(0).checked_sub(c.int(1)))),
    ("-", "months,months->months", |c| interval(c, c.int(0).checked_sub(c.int(1)))),
    ("-", "millis->millis", |c| interval(c, c.int(0).checked_neg())),
    ("-", "months->months", |c| interval(c, c.int(0).checked_neg())),
    ("*", "millis,double->millis", |c| scaled(c, c.int(0) as f64 * c.double(1))),
    ("*", "months,double->months", |c| scaled(c, c.int(0) as f64 * c.double(1))),
    ("*", "double,millis->millis", |c| scaled(c, c.int(1) as f64 * c.double(0))),
    ("*", "double,months->months", |c| scaled(c, c.int(1) as f64 * c.double(0))),
    ("/", "millis,double->millis", |c| scaled(c, c.int(0) as f64 / c.double(1))),
    ("/", "months,double->months", |c| scaled(c, c.int(0) as f64 / c.double(1))),
];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Unit {
    Micros(i64),
    /// Calendar days, regardless of daylight saving changes.
    Days(i64),
    Months(u32),
}

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        const ALL: [(&str, Unit); 9] = [
            ("millisecond", Unit::Micros(1000)),
            ("second", Unit::Micros(SECOND)),
            ("minute", Unit::Micros(60 * SECOND)),
            ("hour", Unit::Micros(3600 * SECOND)),
            ("day", Unit::Days(1)),
            ("week", Unit::Days(7)),
            ("month", Unit::Months(1)),
            ("quarter", Unit::Months(3)),
            ("year", Unit::Months(12)),
        ];
        ALL.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
    }

    /// The first argument, as a unit of the one at `position`.
    fn of(c: &Call<'_>, position: usize) -> Result<Self> {
        match (Self::named(c.text(0)), &c.types[position]) {
            (Some(Self::Micros(_)), Type::Date)
            | (Some(Self::Days(_) | Self::Months(_)), Type::Time(_))
            | (None, _) => bad_argument(format!(
                "'{}' is not a valid {} field",
                excerpt(c.text(0)),
                c.types[position].name()
            )),
            (Some(unit), _) => Ok(unit),
        }
    }

    pub fn add(self, time: NaiveDateTime, count: i64) -> Option<NaiveDateTime> {
        match self {
            Self::Micros(length) => {
                time.checked_add_signed(TimeDelta::microseconds(count.checked_mul(length)?))
            }
            Self::Days(days) => Self::Micros(days * DAY).add(time, count),
            Self::Months(length) => {
                let months =
                    Months::new(u32::try_from(count.unsigned_abs()).ok()?.checked_mul(length)?);
                if count < 0 {
                    time.checked_sub_months(months)
                } else {
                    time.checked_add_months(months)
                }
            }
        }
    }

    /// How many can be added to `from` without passing `to`, which is not before it.
    pub fn between(self, from: NaiveDateTime, to: NaiveDateTime) -> i64 {
        match self {
            Self::Micros(length) => (time::micros(to) - time::micros(from)) / length,
            Self::Days(days) => Self::Micros(days * DAY).between(from, to),
            Self::Months(length) => {
                let months = i64::from(to.year() - from.year()) * 12 + i64::from(to.month())
                    - i64::from(from.month());
                (months - i64::from(Self::Months(1).add(from, months) > Some(to)))
                    / i64::from(length)
            }
        }
    }

    pub(super) fn floor(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        match self {
            Self::Micros(length) => {
                time::date_time(time::micros(time).div_euclid(length) * length).ok()
            }
            Self::Days(1) => Some(time.date().into()),
            Self::Days(_) => Self::Days(1)
                .add(time.date().into(), -i64::from(time.weekday().num_days_from_monday())),
            Self::Months(length) => {
                NaiveDate::from_ymd_opt(time.year(), time.month0() / length * length + 1, 1)
                    .map(Into::into)
            }
        }
    }
}

pub(super) fn add(moment: Moment, unit: Unit, count: i64) -> Result<Moment> {
    let local = unit.add(moment.local, count).ok_or_else(out_of_range)?;
    match unit {
        Unit::Micros(_) => Moment::of(
            &Value::TimestampTz(Moment { local, ..moment }.instant(), moment.zone),
            &Type::TimestampTz(6),
        ),
        _ => Ok(moment.showing(local)),
    }
}

fn truncate<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let moment = c.moment(1)?;
    Ok(moment
        .showing(Unit::of(c, 1)?.floor(moment.local).ok_or_else(out_of_range)?)
        .value(c.result))
}

fn difference<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (unit, from, to) = (Unit::of(c, 1)?, c.moment(1)?, c.moment(2)?.instant());
    let offset =
        if matches!(unit, Unit::Micros(_)) { from.offset } else { from.zone.offset_at(to) };
    let (from, to) = (from.local, time::date_time(to + offset)?);
    Ok(if from <= to { unit.between(from, to) } else { -unit.between(to, from) }.into())
}

/// The argument at `position`, moved by the other.
fn shifted(c: &Call<'_>, position: usize, direction: i64) -> Result<Value<'static>> {
    let count = c.int(1 - position).saturating_mul(direction);
    let unit =
        if c.types[1 - position] == Type::Months { Unit::Months(1) } else { Unit::Micros(1000) };
    if *c.result == Type::Date && unit != Unit::Months(1) && count % (DAY / 1000) != 0 {
        return bad_argument("Cannot add hours, minutes or seconds to a date");
    }
    Ok(add(c.moment(position)?, unit, count)?.value(c.result))
}

fn interval(c: &Call<'_>, length: Option<i64>) -> Result<Value<'static>> {
    length
        .and_then(|it| text::fitting_integer(it, c.result))
        .ok_or_else(|| ErrorCode::OutOfRange.because("The interval is out of range"))
}

fn scaled(c: &Call<'_>, length: f64) -> Result<Value<'static>> {
    interval(c, (length.abs() < 9e18).then_some(length as i64))
}

fn offset_zone(minutes: i64) -> Result<Zone> {
    Zone::of_offset(minutes)
        .map_or_else(|| bad_argument(format!("Invalid offset minutes {minutes}")), Ok)
}

fn from_unixtime(c: &Call<'_>, zone: Zone) -> Result<Value<'static>> {
    let instant = ((c.double(0) * 1000.0).round() as i64).saturating_mul(1000);
    time::date_time(instant).map(|_| Value::TimestampTz(instant, zone))
}

fn invalid_format<T>(text: &str) -> Result<T> {
    bad_argument(format!("Invalid format: \"{}\"", excerpt(text)))
}

fn from_iso8601(text: &str) -> Result<Moment> {
    let shorter = ["yyyy", "yyyy-MM", "yyyy-DDD", "xxxx-'W'ww-e", "yyyy-MM-dd'T'HH"];
    let read = |pattern: &&str| DateFormat::java(pattern).ok()?.read(text);
    let moment = time::parse_timestamp(text, &['T'])
        .map(|it| it.0)
        .or_else(|| shorter.iter().find_map(read));
    moment.map_or_else(|| invalid_format(text), Ok)
}

fn write(c: &Call<'_>, format: &DateFormat) -> Result<Value<'static>> {
    let text = format.text(c.moment(0)?);
    check_size(text.len()).map(|()| text.into())
}

fn read(c: &Call<'_>, format: &DateFormat) -> Result<Value<'static>> {
    format
        .read(c.text(0))
        .map_or_else(|| invalid_format(c.text(0)), |moment| Ok(moment.value(c.result)))
}
