//! Dates, times and intervals.

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};

use super::{date_formats, zone};
use crate::redshift::Interval;
use crate::scalar::dates::{Unit, add};
use crate::scalar::{Call, Definition};
use crate::types::Value;
use crate::types::time::{self, DAY, Moment, SECOND, Zone, out_of_range};

pub(super) static ALL: &[Definition] = &[
    ("$date_part", "varchar,M->double", |c| {
        Ok(DatePart::of(c)?.in_moment(c.moment(1)?, &c.types[1]).into())
    }),
    ("$date_part", "varchar,interval->double", |c| DatePart::of(c)?.in_interval(interval(c, 1))),
    ("$dateadd", "varchar,bigint,M->M", |c| {
        Ok(add(c.moment(2)?, unit(c)?, c.int(1))?.value(c.result))
    }),
    ("$datediff", "varchar,M,M->bigint", |c| {
        let unit = unit(c)?;
        Ok((boundaries(unit, c.moment(2)?) - boundaries(unit, c.moment(1)?)).into())
    }),
    ("$date_trunc", "varchar,M->M", |c| {
        let moment = c.moment(1)?;
        let start = match unit(c)? {
            // A century and a millennium start with their year 1.
            Unit::Months(months @ 120..) => {
                let (years, first) = (months.cast_signed() / 12, i32::from(months > 120));
                let year = (moment.local.year() - first).div_euclid(years) * years + first;
                NaiveDate::from_ymd_opt(year, 1, 1).map(NaiveDateTime::from)
            }
            unit => unit.floor(moment.local),
        };
        Ok(moment.showing(start.ok_or_else(out_of_range)?).value(c.result))
    }),
    ("$add_months", "D,bigint->D", |c| {
        let from = c.moment(0)?;
        let mut to = add(from, Unit::Months(1), c.int(1))?;
        if is_last_day(from.local) {
            to = to.showing(
                to.local.with_day(to.local.num_days_in_month().into()).ok_or_else(out_of_range)?,
            );
        }
        Ok(to.value(c.result))
    }),
    ("$months_between", "D,D->double", |c| {
        let (later, earlier) = (c.moment(0)?, c.moment(1)?);
        let months = boundaries(Unit::Months(1), later) - boundaries(Unit::Months(1), earlier);
        let days = f64::from(later.local.day()) - f64::from(earlier.local.day());
        let are_last = is_last_day(later.local) && is_last_day(earlier.local);
        Ok((months as f64 + if are_last { 0.0 } else { days / 31.0 }).into())
    }),
    ("$next_day", "D,varchar->date", |c| {
        let (from, start) = (c.moment(0)?, c.text(1).trim().to_ascii_lowercase());
        let mut days = date_formats::DAYS
            .iter()
            .enumerate()
            .filter(|it| it.1.to_ascii_lowercase().starts_with(&start));
        let (Some((day, _)), None) = (days.next(), days.next()) else {
            return bad_argument(format!("\"{}\" is not a day of the week", excerpt(c.text(1))));
        };
        let ahead =
            (day as i64 - i64::from(from.local.weekday().num_days_from_sunday()) + 6) % 7 + 1;
        Ok(add(from, Unit::Days(1), ahead)?.value(c.result))
    }),
    ("$to_char", "M,varchar->varchar", |c| {
        date_formats::write(c.moment(0)?, &c.types[0], c.text(1)).map(Value::from)
    }),
    ("$to_timestamp", "varchar,varchar,boolean,bigint->timestamp(6) with time zone", |c| {
        let (local, own) = date_formats::read(c.text(0), c.text(1), c.value(2).is_true())?;
        Ok(Value::TimestampTz(
            time::in_zone_later(local, own.unwrap_or(zone(c, 3))).instant(),
            zone(c, 3),
        ))
    }),
    ("$to_date", "varchar,varchar,boolean->date", |c| {
        let (local, _) = date_formats::read(c.text(0), c.text(1), c.value(2).is_true())?;
        Ok(time::in_zone_later(local, Zone::UTC).value(c.result))
    }),
    ("$in_zone", "D,bigint->D", |c| Ok(Value::TimestampTz(c.int(0), zone(c, 1)))),
    ("$from_zone", "D,bigint->timestamp(6) with time zone", |c| {
        Ok(time::in_zone_later(c.moment(0)?.local, zone(c, 1)).value(c.result))
    }),
    ("$zone", "varchar->bigint", |c| {
        // A number by itself counts hours to the west, as in POSIX.
        let is_bare = c.text(0).starts_with(['+', '-']);
        match Zone::of_redshift(&format!(
            "{}{}",
            if is_bare { "UTC" } else { "" },
            c.text(0).trim()
        )) {
            Some(zone) => Ok(i64::from(zone.0).into()),
            None => bad_argument(format!("time zone \"{}\" not recognized", excerpt(c.text(0)))),
        }
    }),
    ("$plus_interval", "M,interval->M", |c| {
        let Interval { months, micros } = interval(c, 1);
        Ok(add(add(c.moment(0)?, Unit::Months(1), months.into())?, Unit::Micros(1), micros)?
            .value(c.result))
    }),
    ("$plus_interval", "interval,interval->interval", |c| {
        interval(c, 0).plus(interval(c, 1))?.value()
    }),
    ("$time_between", "M,M->interval", |c| {
        let micros = c.moment(0)?.instant().checked_sub(c.moment(1)?.instant());
        Interval { months: 0, micros: micros.ok_or_else(out_of_range)? }.value()
    }),
    ("$times", "interval,double->interval", |c| interval(c, 0).times(c.double(1))?.value()),
    ("$as_interval", "T->interval", |c| interval(c, 0).value()),
    ("$interval", "bigint,bigint->interval", |c| {
        Interval { months: c.int(0).try_into().map_err(|_| out_of_range())?, micros: c.int(1) }
            .value()
    }),
    ("$interval_months", "interval->bigint", |c| Ok(i64::from(interval(c, 0).months).into())),
    ("$interval_micros", "interval->bigint", |c| Ok(interval(c, 0).micros.into())),
    ("$interval_length", "interval->bigint", |c| Ok(interval(c, 0).length()?.into())),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DatePart {
    Of(Unit),
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Epoch,
    /// The zone's offset, in units of this many seconds.
    Offset(i64),
}

impl DatePart {
    pub fn named(name: &str) -> Option<Self> {
        Some(Self::Of(match name.to_ascii_lowercase().as_str() {
            "millennium" | "millennia" | "mil" | "mils" => Unit::Months(12_000),
            "century" | "centuries" | "c" | "cent" | "cents" => Unit::Months(1200),
            "decade" | "decades" | "dec" | "decs" => Unit::Months(120),
            "year" | "years" | "y" | "yr" | "yrs" => Unit::Months(12),
            "quarter" | "quarters" | "qtr" | "qtrs" => Unit::Months(3),
            "month" | "months" | "mon" | "mons" => Unit::Months(1),
            "week" | "weeks" | "w" => Unit::Days(7),
            "day" | "days" | "d" => Unit::Days(1),
            "hour" | "hours" | "h" | "hr" | "hrs" => Unit::Micros(3600 * SECOND),
            "minute" | "minutes" | "m" | "min" | "mins" => Unit::Micros(60 * SECOND),
            "second" | "seconds" | "s" | "sec" | "secs" => Unit::Micros(SECOND),
            "millisecond" | "milliseconds" | "ms" | "msec" | "msecs" | "millisec" | "millisecs" => {
                Unit::Micros(1000)
            }
            "microsecond" | "microseconds" | "us" | "usec" | "usecs" | "microsec" | "microsecs" => {
                Unit::Micros(1)
            }
            "dayofweek" | "dow" | "dw" | "weekday" => return Some(Self::DayOfWeek),
            "isodow" => return Some(Self::IsoDayOfWeek),
            "dayofyear" | "doy" | "dy" | "yearday" => return Some(Self::DayOfYear),
            "isoyear" => return Some(Self::IsoYear),
            "epoch" => return Some(Self::Epoch),
            "timezone" => return Some(Self::Offset(1)),
            "timezone_minute" => return Some(Self::Offset(60)),
            "timezone_hour" => return Some(Self::Offset(3600)),
            _ => return None,
        }))
    }

    fn of(c: &Call<'_>) -> Result<Self> {
        Self::named(c.text(0)).map_or_else(|| unknown_part(c), Ok)
    }

    pub fn unit(self) -> Option<Unit> {
        if let Self::Of(unit) = self { Some(unit) } else { None }
    }

    fn in_moment(self, moment: Moment, kind: &Type) -> f64 {
        let (local, year) = (moment.local, moment.local.year());
        match self {
            Self::Of(Unit::Months(1)) => local.month().into(),
            Self::Of(Unit::Months(3)) => (local.month0() / 3 + 1).into(),
            Self::Of(Unit::Months(12)) => year.into(),
            Self::Of(Unit::Months(120)) => year.div_euclid(10).into(),
            Self::Of(Unit::Months(months)) => {
                ((year - 1).div_euclid(months.cast_signed() / 12) + 1).into()
            }
            Self::Of(Unit::Days(1)) => local.day().into(),
            Self::Of(Unit::Days(_)) => local.iso_week().week().into(),
            Self::Of(Unit::Micros(length)) => in_clock(
                i64::from(local.num_seconds_from_midnight()) * SECOND
                    + i64::from(local.nanosecond() / 1000),
                length,
            ),
            Self::DayOfWeek => local.weekday().num_days_from_sunday().into(),
            Self::IsoDayOfWeek => local.weekday().number_from_monday().into(),
            Self::DayOfYear => local.ordinal().into(),
            Self::IsoYear => local.iso_week().year().into(),
            Self::Epoch => moment.instant() as f64 / 1e6,
            Self::Offset(_) if !matches!(kind, Type::TimestampTz(_)) => 0.0,
            Self::Offset(60) => (moment.offset / (60 * SECOND) % 60) as f64,
            Self::Offset(seconds) => (moment.offset / (seconds * SECOND)) as f64,
        }
    }

    fn in_interval(self, Interval { months, micros }: Interval) -> Result<Value<'static>> {
        Ok(Value::Double(match self {
            Self::Of(Unit::Months(1)) => (months % 12).into(),
            Self::Of(Unit::Months(3)) => (months % 12 / 3 + 1).into(),
            Self::Of(Unit::Months(length)) => (months / length.cast_signed()).into(),
            Self::Of(Unit::Days(days)) => (micros / (days * DAY)) as f64,
            Self::Of(Unit::Micros(length)) => in_clock(micros % DAY, length),
            Self::Epoch => {
                (f64::from(months / 12) * 365.25 + f64::from(months % 12) * 30.0) * 86_400.0
                    + micros as f64 / 1e6
            }
            _ => return bad_argument("An interval does not have that part"),
        }))
    }
}

/// Seconds keep their fraction. Milliseconds and microseconds are counted within the second.
fn in_clock(micros: i64, length: i64) -> f64 {
    match length / SECOND {
        0 => (micros % SECOND) as f64 / length as f64,
        1 => (micros % (60 * SECOND)) as f64 / 1e6,
        _ => (micros / length % 60) as f64,
    }
}

fn unknown_part<T>(c: &Call<'_>) -> Result<T> {
    ErrorCode::InvalidArgument
        .err(format!("\"{}\" is not a date part that this function takes", excerpt(c.text(0))))
}

fn unit(c: &Call<'_>) -> Result<Unit> {
    DatePart::of(c)?.unit().map_or_else(|| unknown_part(c), Ok)
}

fn interval(c: &Call<'_>, position: usize) -> Interval {
    Interval::of(c.value(position), &c.types[position])
}

fn is_last_day(time: NaiveDateTime) -> bool {
    time.day() == u32::from(time.num_days_in_month())
}

/// How many units have begun since some fixed time. A week begins on Sunday.
fn boundaries(unit: Unit, moment: Moment) -> i64 {
    let local = moment.local;
    match unit {
        Unit::Micros(length) => {
            (time::micros(local).div_euclid(length) * length - moment.offset).div_euclid(length)
        }
        Unit::Days(days) => i64::from(local.num_days_from_ce()).div_euclid(days),
        Unit::Months(months) => {
            (i64::from(local.year()) * 12 + i64::from(local.month0())).div_euclid(months.into())
        }
    }
}
