//! An interval of months and microseconds.

use std::fmt;

use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use crate::types::time::{DAY, SECOND};
use crate::types::{Value, decimal};

/// Where intervals are compared or scaled.
const MONTH: i64 = 30 * DAY;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    pub months: i32,
    pub micros: i64,
}

fn out_of_range<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| ErrorCode::OutOfRange.because("interval out of range"))
}

impl Interval {
    /// Also takes Athena's two kinds of interval.
    pub fn of(value: &Value<'_>, kind: &Type) -> Self {
        match (kind, value.bytes().split_first_chunk()) {
            (Type::Months, _) => Self { months: value.int() as i32, micros: 0 },
            (Type::Millis, _) => Self { months: 0, micros: value.int().saturating_mul(1000) },
            (_, Some((length, &[a, b, c, d]))) => {
                let months = i32::from_be_bytes([a, b, c, d]);
                let length = i64::from_be_bytes(*length) ^ i64::MIN;
                Self { months, micros: length.wrapping_sub(i64::from(months).wrapping_mul(MONTH)) }
            }
            _ => Self::default(),
        }
    }

    pub fn length(self) -> Result<i64> {
        out_of_range(
            i64::from(self.months).checked_mul(MONTH).and_then(|it| it.checked_add(self.micros)),
        )
    }

    /// The length comes first, so that the bytes sort as the intervals do.
    pub fn value(self) -> Result<Value<'static>> {
        Ok([&(self.length()? ^ i64::MIN).to_be_bytes()[..], &self.months.to_be_bytes()]
            .concat()
            .into())
    }

    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        let months = out_of_range(self.months.checked_add(other.months))?;
        Ok(Self { months, micros: out_of_range(self.micros.checked_add(other.micros))? })
    }

    pub(crate) fn times(self, factor: f64) -> Result<Self> {
        let months = f64::from(self.months) * factor;
        // A whole factor keeps every microsecond.
        let micros = match factor.fract() == 0.0 && factor.abs() < 9e18 {
            true => self.micros.checked_mul(factor as i64),
            false => Some(self.micros as f64 * factor + months.fract() * MONTH as f64)
                .filter(|it| it.abs() < 9e18)
                .map(|it| it.round() as i64),
        };
        let months = out_of_range((months.abs() < 2e9).then_some(months as i32))?;
        Ok(Self { months, micros: out_of_range(micros)? })
    }

    /// Takes `1 year 2 months`, `1w, 3d ago`, `2 03:04:05` and `1-6`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase().replace([',', '@'], " ");
        let (mut rest, mut total) = (text.trim(), Self::default());
        if rest.is_empty() {
            return None;
        }
        while !rest.is_empty() {
            if rest == "ago" {
                return total.times(-1.0).ok();
            }
            let (number, after) = rest.split_at(
                rest.find(|it: char| it == ' ' || it.is_alphabetic()).unwrap_or(rest.len()),
            );
            let after = after.trim_start();
            let (unit, after) =
                after.split_at(after.find(|it: char| !it.is_alphabetic()).unwrap_or(after.len()));
            rest = after.trim_start();
            let (sign, digits) = number.strip_prefix('-').map_or((1.0, number), |it| (-1.0, it));
            let part = match (unit, digits.split_once('-')) {
                ("", Some((years, months))) => {
                    Self::in_unit(years, "year")?.plus(Self::in_unit(months, "month")?).ok()?
                }
                (_, None) if digits.contains(':') => {
                    let parts = Vec::from_iter(digits.split(':'));
                    let mut parts = parts
                        .iter()
                        .zip(["hour", "minute", "second"])
                        .filter(|_| parts.len() <= 3 && unit.is_empty())
                        .peekable();
                    parts.peek()?;
                    parts.try_fold(Self::default(), |sum, (number, unit)| {
                        sum.plus(Self::in_unit(number, unit)?).ok()
                    })?
                }
                ("", None) => {
                    Self::in_unit(digits, if rest.is_empty() { "second" } else { "day" })?
                }
                (_, None) => Self::in_unit(digits, unit)?,
                _ => return None,
            };
            total = total.plus(part.times(sign).ok()?).ok()?;
        }
        Some(total)
    }

    fn in_unit(number: &str, unit: &str) -> Option<Self> {
        use crate::scalar::dates::Unit;
        let millionths = decimal::parse(number, 6)?;
        let (months, micros) = match crate::scalar::redshift::DatePart::named(unit)?.unit()? {
            Unit::Months(months) => {
                let months = millionths.checked_mul(months.into())?;
                (months / 1_000_000, months % 1_000_000 * i128::from(MONTH / SECOND))
            }
            Unit::Days(days) => (0, millionths.checked_mul((days * DAY / SECOND).into())?),
            Unit::Micros(length) => (0, millionths.checked_mul(length.into())? / 1_000_000),
        };
        Some(Self { months: months.try_into().ok()?, micros: micros.try_into().ok()? })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut parts, mut follows_negative) = (Vec::new(), false);
        let counts = [
            ((self.months / 12).into(), "year"),
            ((self.months % 12).into(), "mon"),
            (self.micros / DAY, "day"),
        ];
        for (count, unit) in counts.into_iter().filter(|it| it.0 != 0) {
            let plus = if follows_negative && count > 0 { "+" } else { "" };
            parts.push(format!("{plus}{count} {unit}{}", if count == 1 { "" } else { "s" }));
            follows_negative = count < 0;
        }
        let time = self.micros % DAY;
        if time != 0 || parts.is_empty() {
            let sign = if time < 0 {
                "-"
            } else if follows_negative {
                "+"
            } else {
                ""
            };
            let mut clock = Vec::new();
            super::output::write_clock(&mut clock, time.abs());
            parts.push(format!("{sign}{}", String::from_utf8_lossy(&clock)));
        }
        f.write_str(&parts.join(" "))
    }
}
