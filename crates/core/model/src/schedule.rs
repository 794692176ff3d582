//! AWS's cron: `cron(minutes hours day-of-month month day-of-week year)`, in UTC.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use jiff::civil::{Date, Weekday};
use jiff::tz::Offset;

use crate::{Error, ErrorObject, Result, Timestamp, excerpt};

const MIN_MINUTES_APART: i16 = 5;
const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

type Values = BTreeSet<i16>;

#[derive(Debug)]
pub struct Schedule {
    expression: String,
    minutes_of_day: Values,
    days: Days,
    months: Values,
    years: Values,
}

/// Weekdays count from Sunday, as 1.
#[derive(Debug)]
enum Days {
    OfMonth(Values),
    Last,
    /// The working day nearest to this one within its month. `None` is the last.
    NearestWorking(Option<i16>),
    OfWeek(Values),
    /// A weekday, and which of its month's. `None` is the last.
    NthOfWeek(i16, Option<i16>),
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(&text.trim().to_ascii_uppercase()).map_err(|why| {
            Error::invalid(format!("Invalid schedule '{}': {why}.", excerpt(text)))
                .about(ErrorObject::Schedule)
        })
    }

    /// In upper case, with single spaces.
    pub fn expression(&self) -> &str {
        &self.expression
    }

    fn read(text: &str) -> Result<Self, String> {
        let inside =
            text.strip_prefix("CRON(").and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
        let [minutes, hours, of_month, months, of_week, years] =
            Vec::from_iter(inside.split_whitespace())[..]
        else {
            return Err(
                "it needs the form cron(minutes hours day-of-month month day-of-week year)".into(),
            );
        };
        let (minutes, hours) = (values(minutes, 0..=59, &[])?, values(hours, 0..=23, &[])?);
        let minutes_of_day = Values::from_iter(
            hours.iter().flat_map(|hour| minutes.iter().map(move |minute| hour * 60 + minute)),
        );
        let next_times = minutes_of_day
            .iter()
            .skip(1)
            .copied()
            .chain(minutes_of_day.first().map(|first| first + 24 * 60));
        if minutes_of_day.iter().zip(next_times).any(|(time, next)| next - time < MIN_MINUTES_APART)
        {
            return Err(format!("it would run more often than every {MIN_MINUTES_APART} minutes"));
        }
        let weekday = |text| value(text, &(1..=7), &WEEKDAYS);
        let days = match (of_month, of_week) {
            _ if (of_month == "?") == (of_week == "?") => {
                return Err("exactly one of the two day fields must be ?".into());
            }
            ("L", _) => Days::Last,
            ("LW", _) => Days::NearestWorking(None),
            (_, "?") => match of_month.strip_suffix('W') {
                Some(day) => Days::NearestWorking(Some(value(day, &(1..=31), &[])?)),
                None => Days::OfMonth(values(of_month, 1..=31, &[])?),
            },
            (_, "L") => Days::OfWeek([7].into()),
            _ => match (of_week.strip_suffix('L'), of_week.split_once('#')) {
                (Some(day), _) => Days::NthOfWeek(weekday(day)?, None),
                (_, Some((day, nth))) => {
                    Days::NthOfWeek(weekday(day)?, Some(value(nth, &(1..=5), &[])?))
                }
                _ => Days::OfWeek(values(of_week, 1..=7, &WEEKDAYS)?),
            },
        };
        Ok(Self {
            expression: Vec::from_iter(text.split_whitespace()).join(" "),
            minutes_of_day,
            days,
            months: values(months, 1..=12, &MONTHS)?,
            years: values(years, 1970..=2199, &[])?,
        })
    }

    /// `None` if it never runs again.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let now = Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(time.0).ok()?);
        let (last_year, this_minute) =
            (*self.years.last()?, i16::from(now.hour()) * 60 + i16::from(now.minute()));
        let dates = std::iter::successors(Some(now.date()), |date| date.tomorrow().ok());
        dates
            .take_while(|date| date.year() <= last_year)
            .filter(|date| self.runs_on(*date))
            .find_map(|date| {
                let minute = self
                    .minutes_of_day
                    .iter()
                    .find(|minute| date > now.date() || **minute > this_minute)?;
                let midnight = Offset::UTC.to_timestamp(date.into()).ok()?;
                Some(Timestamp(midnight.as_millisecond() + i64::from(*minute) * 60_000))
            })
    }

    fn runs_on(&self, date: Date) -> bool {
        let (day, last) = (i16::from(date.day()), i16::from(date.days_in_month()));
        let weekday = i16::from(date.weekday().to_sunday_one_offset());
        self.years.contains(&date.year())
            && self.months.contains(&date.month().into())
            && match &self.days {
                Days::OfMonth(days) => days.contains(&day),
                Days::Last => day == last,
                Days::OfWeek(weekdays) => weekdays.contains(&weekday),
                Days::NthOfWeek(wanted, nth) => {
                    weekday == *wanted && nth.map_or(day + 7 > last, |nth| (day + 6) / 7 == nth)
                }
                Days::NearestWorking(wanted) => match (date.weekday(), wanted.unwrap_or(last)) {
                    (Weekday::Saturday | Weekday::Sunday, _) => false,
                    (_, wanted) if wanted > last => false,
                    (Weekday::Friday, wanted) => {
                        wanted == day || wanted == day + 1 || (wanted, last) == (day + 2, day + 2)
                    }
                    (Weekday::Monday, wanted) => {
                        wanted == day || wanted == day - 1 || (wanted, day) == (1, 3)
                    }
                    (_, wanted) => wanted == day,
                },
            }
    }
}

fn values(field: &str, allowed: RangeInclusive<i16>, names: &[&str]) -> Result<Values, String> {
    let (min, max) = (*allowed.start(), *allowed.end());
    let mut all = Values::new();
    for part in field.split(',') {
        let (range, step) =
            part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (min, max),
            Some((first, last)) => (value(first, &allowed, names)?, value(last, &allowed, names)?),
            None => value(range, &allowed, names)
                .map(|only| (only, if step.is_some() { max } else { only }))?,
        };
        let step = step.map_or(Ok(1), |step| value(step, &(1..=max), &[]))?;
        // A range such as FRI-MON goes round the end.
        let count = (last - first).rem_euclid(max - min + 1) + 1;
        all.extend((first..=max).chain(min..first).take(count as usize).step_by(step as usize));
    }
    Ok(all)
}

fn value(text: &str, allowed: &RangeInclusive<i16>, names: &[&str]) -> Result<i16, String> {
    let named = (1..).zip(names).find(|(_, name)| **name == text).map(|(number, _)| number);
    let number = named.or_else(|| text.parse().ok()).filter(|number| allowed.contains(number));
    number.ok_or_else(|| {
        format!("'{}' is not from {} to {}", excerpt(text), allowed.start(), allowed.end())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_its_next_time() {
        // A Friday.
        let now = Timestamp::parse("2024-05-24 10:07:30").unwrap();
        for (fields, next) in [
            ("0/5 * * * ? *", "2024-05-24 10:10:00"),
            ("7 10 * * ? *", "2024-05-25 10:07:00"),
            ("0 8-17/4 ? * mon-thu *", "2024-05-27 08:00:00"),
            ("0 0 ? * SAT-MON *", "2024-05-25 00:00:00"),
            ("0 0 ? * 1 *", "2024-05-26 00:00:00"),
            ("0 0 29 FEB ? *", "2028-02-29 00:00:00"),
            ("0 0 L 2,6 ? *", "2024-06-30 00:00:00"),
            ("0 0 LW JUN ? *", "2024-06-28 00:00:00"),
            ("0 0 1W * ? *", "2024-06-03 00:00:00"),
            ("0 0 15W * ? *", "2024-06-14 00:00:00"),
            ("0 0 26W * ? *", "2024-05-27 00:00:00"),
            ("0 0 ? * 6L *", "2024-05-31 00:00:00"),
            ("0 0 ? * TUE#2 2025", "2025-01-14 00:00:00"),
            ("0 0 1 1 ? 2020-2023", ""),
            ("0 0 30 2 ? *", ""),
        ] {
            let schedule = Schedule::parse(&format!("cron({fields})")).unwrap();
            assert_eq!(schedule.next_after(now), Timestamp::parse(next), "{fields}");
        }
    }

    #[test]
    fn a_wrong_schedule_is_refused_with_its_cause() {
        for (text, cause) in [
            ("0 12 * * ? *", "the form cron("),
            ("cron(0 12 * * *)", "the form cron("),
            ("cron(0 12 * * * *)", "day fields"),
            ("cron(* * * * ? *)", "every 5 minutes"),
            ("cron(0,58 * * * ? *)", "every 5 minutes"),
            ("cron(0 24 * * ? *)", "'24' is not from 0 to 23"),
            ("cron(0/0 1 * * ? *)", "'0' is not from 1"),
        ] {
            assert!(Schedule::parse(text).unwrap_err().message().contains(cause), "{text}");
        }
    }
}
