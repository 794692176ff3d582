//! Dates in other spellings than ISO's, and their ISO text.

use std::borrow::Cow;

use chrono::{Month, NaiveDate};
use lakebinder_model::excerpt;
use serde::{Deserialize, Serialize};

/// On a column whose dates are read as ISO text. For a nested field, its path follows after a dot.
pub const DATES_PARAMETER: &str = "lakebinder.dates";
/// Date detection stops for a column once other values outnumber its dates by this many.
const MAX_EXCESS_NON_DATES: u64 = 100;

/// What `01/02/2024` means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DateOrder {
    #[serde(rename = "DMY")]
    DayFirst,
    #[serde(rename = "MDY")]
    MonthFirst,
    /// Each date must be unambiguous by itself.
    #[default]
    #[serde(rename = "auto")]
    Unknown,
}

impl DateOrder {
    pub fn parse(text: &str) -> Result<Self, String> {
        let all = [Self::DayFirst, Self::MonthFirst, Self::Unknown];
        let found = all.into_iter().find(|it| it.name().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            format!("{DATES_PARAMETER} is '{}', not DMY, MDY or auto", excerpt(text))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::DayFirst => "DMY",
            Self::MonthFirst => "MDY",
            Self::Unknown => "auto",
        }
    }

    /// Text that is no date stays as it is.
    pub fn to_iso(self, text: &str) -> Result<Cow<'_, str>, String> {
        let Some(parsed) = ParsedDate::parse(text.trim()) else { return Ok(text.into()) };
        let date = match (self, parsed.day_first, parsed.month_first) {
            (Self::Unknown, ..) if parsed.has_short_year => None,
            (Self::Unknown, Some(one), Some(other)) => Some(one).filter(|_| one == other),
            (Self::Unknown, one, other) => one.or(other),
            (Self::DayFirst, date, _) | (Self::MonthFirst, _, date) => date,
        };
        match (date, self) {
            (Some(date), _) => Ok(format!("{date}{}", parsed.time).into()),
            (None, Self::Unknown) => {
                Err(format!("'{}' can be several dates; crawl it again", excerpt(text)))
            }
            (None, _) => Err(format!(
                "'{}' is no date in the column's order, {}",
                excerpt(text),
                self.name()
            )),
        }
    }
}

/// One date. Where its spelling leaves no doubt, both readings are the same.
struct ParsedDate {
    day_first: Option<NaiveDate>,
    month_first: Option<NaiveDate>,
    has_short_year: bool,
    /// A Java date pattern. It has the day first if the order is ambiguous.
    pattern: &'static str,
    /// Empty, or a space and the time on the 24-hour clock.
    time: String,
}

fn is_iso(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'0'..=b'9', _, _, _, b'-', b'0'..=b'1', _, b'-', b'0'..=b'3', b'0'..=b'9', ..]
    )
}

/// A run of digits or of letters, and what follows it.
fn part(text: &str) -> (&str, &str) {
    let is_number = text.starts_with(|it: char| it.is_ascii_digit());
    let is_same = |it: &u8| if is_number { it.is_ascii_digit() } else { it.is_ascii_alphabetic() };
    text.split_at(text.bytes().take_while(is_same).count())
}

fn separator(text: &str) -> Option<(char, &str)> {
    let first = text.chars().next().filter(|it| "/.-, 年月".contains(*it))?;
    let rest = &text[first.len_utf8()..];
    Some((first, rest.strip_prefix(' ').unwrap_or(rest)))
}

impl ParsedDate {
    /// `None` for an ISO date too.
    fn parse(text: &str) -> Option<Self> {
        let (first, rest) = part(Some(text).filter(|it| it.len() >= 6 && !is_iso(it))?);
        let (between, rest) = separator(rest)?;
        let (second, rest) = part(rest);
        let (again, rest) = separator(rest)?;
        let (third, rest) = part(rest);
        let small = |text: &str| text.parse::<u32>().ok().filter(|_| text.len() <= 2);
        let named = |text: &str| Some(text.parse::<Month>().ok()?.number_from_month());
        let is_even = between == again;
        // Finds the day and month of the first interpretation, and whether they could be swapped.
        let (pattern, year, month, day, is_ambiguous) = match (between, named(first), named(second))
        {
            (' ' | '.', Some(month), _) => ("MMM d, yyyy", third, month, second, false),
            (' ' | '.', _, Some(month)) => ("d MMM yyyy", third, month, first, false),
            ('-' | '/', _, Some(month)) if is_even => ("d-MMM-yyyy", third, month, first, false),
            ('年', ..) if again == '月' => ("yyyy年M月d日", first, small(second)?, third, false),
            _ if !is_even => return None,
            ('/', ..) if first.len() == 4 => ("yyyy/MM/dd", first, small(second)?, third, false),
            ('.', ..) if first.len() == 4 => ("yyyy.MM.dd", first, small(second)?, third, false),
            ('-', ..) if first.len() == 4 => ("yyyy-M-d", first, small(second)?, third, false),
            // With a short year it could be the number of a version.
            ('.', ..) if third.len() == 4 => ("dd.MM.yyyy", third, small(second)?, first, false),
            ('/', ..) => ("dd/MM/yyyy", third, small(second)?, first, true),
            ('-', ..) if third.len() == 4 => ("dd-MM-yyyy", third, small(second)?, first, true),
            _ => return None,
        };
        let (day, has_short_year) = (small(day)?, year.len() == 2);
        let year = match (year.len(), year.parse::<i32>().ok()?) {
            (4, year) => year,
            (2, year) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        let day_first = NaiveDate::from_ymd_opt(year, month, day);
        let month_first =
            if is_ambiguous { NaiveDate::from_ymd_opt(year, day, month) } else { day_first };
        day_first.or(month_first)?;
        let time = time_of_day(rest.strip_prefix('日').unwrap_or(rest))?;
        Some(Self { day_first, month_first, has_short_year, pattern, time })
    }
}

fn time_of_day(text: &str) -> Option<String> {
    if text.is_empty() {
        return Some(String::new());
    }
    let (hour, rest) =
        text.strip_prefix(',').unwrap_or(text).strip_prefix([' ', 'T'])?.split_once(':')?;
    let (rest, half) = rest.split_at(rest.find(['A', 'P', 'a', 'p']).unwrap_or(rest.len()));
    let hour = match (hour.trim_start().parse::<u8>().ok()?, half.to_ascii_lowercase().as_str()) {
        (hour @ 0..24, "") => hour,
        (hour @ 1..=12, "am") => hour % 12,
        (hour @ 1..=12, "pm") => hour % 12 + 12,
        _ => return None,
    };
    let rest = rest.trim_end();
    let is_clock =
        rest.len() >= 2 && rest.bytes().all(|it| it.is_ascii_digit() || b":.+-Z ".contains(&it));
    is_clock.then(|| format!(" {hour:02}:{rest}"))
}

pub(super) fn is_date(text: &str) -> bool {
    is_iso(text) || ParsedDate::parse(text).is_some()
}

/// How a column's dates are spelt, where that is not ISO's way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DateFormat {
    pattern: String,
    can_be_day_first: bool,
    can_be_month_first: bool,
    /// Whether the two orders give different dates.
    depends_on_order: bool,
    has_short_years: bool,
}

impl DateFormat {
    pub fn merge(&self, other: &Self) -> Self {
        Self {
            pattern: self.pattern.clone().min(other.pattern.clone()),
            can_be_day_first: self.can_be_day_first && other.can_be_day_first,
            can_be_month_first: self.can_be_month_first && other.can_be_month_first,
            depends_on_order: self.depends_on_order || other.depends_on_order,
            has_short_years: self.has_short_years || other.has_short_years,
        }
    }

    /// An error says why the dates are ambiguous. An order that the dates show overrides `given`.
    pub fn order(&self, given: DateOrder) -> Result<DateOrder, &'static str> {
        match (self.can_be_day_first, self.can_be_month_first) {
            (false, false) => Err("some have the day first and some the month"),
            _ if self.has_short_years && given == DateOrder::Unknown => {
                Err("their years have two digits; name the date order, DMY or MDY, for the crawl")
            }
            (true, false) => Ok(DateOrder::DayFirst),
            (false, true) => Ok(DateOrder::MonthFirst),
            _ if self.depends_on_order && given == DateOrder::Unknown => Err(
                "none shows whether the day or the month is first; name the date order, DMY or MDY, for the crawl",
            ),
            _ => Ok(given),
        }
    }

    pub fn pattern(&self, order: Option<DateOrder>) -> String {
        let pattern = match order {
            Some(DateOrder::MonthFirst) => {
                self.pattern.replace("dd/MM", "MM/dd").replace("dd-MM", "MM-dd")
            }
            _ => self.pattern.clone(),
        };
        if self.has_short_years { pattern.replace("yyyy", "yy") } else { pattern }
    }
}

/// Finds out whether most of a column's texts are dates.
#[derive(Default)]
pub(super) struct DateCounts {
    dates: u64,
    others: u64,
    spelling: Option<DateFormat>,
}

impl DateCounts {
    pub fn add(&mut self, text: &str) {
        if self.others > self.dates + MAX_EXCESS_NON_DATES || text.is_empty() {
            return;
        }
        let Some(parsed) = ParsedDate::parse(text) else {
            self.dates += u64::from(is_iso(text));
            self.others += u64::from(!is_iso(text));
            return;
        };
        self.dates += 1;
        let seen = self.spelling.get_or_insert_with(|| DateFormat {
            pattern: parsed.pattern.to_owned(),
            can_be_day_first: true,
            can_be_month_first: true,
            depends_on_order: false,
            has_short_years: false,
        });
        seen.can_be_day_first &= parsed.day_first.is_some();
        seen.can_be_month_first &= parsed.month_first.is_some();
        seen.depends_on_order |= parsed.day_first != parsed.month_first;
        seen.has_short_years |= parsed.has_short_year;
    }

    pub fn are_most(&self) -> bool {
        self.dates > self.others
    }

    pub fn spelling(&self) -> Option<DateFormat> {
        self.spelling.clone().filter(|_| self.are_most())
    }
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{DayFirst, MonthFirst, Unknown};

    #[test]
    fn spellings_become_iso_text() {
        for (order, text, expected) in [
            (DayFirst, "01/02/2024", "2024-02-01"),
            (MonthFirst, "1/2/2024 1:05:09 PM", "2024-01-02 13:05:09"),
            (MonthFirst, "1/2/99, 12:05 am", "1999-01-02 00:05"),
            (MonthFirst, "01.02.2024", "2024-02-01"),
            (Unknown, "13-02-2024", "2024-02-13"),
            (Unknown, "2024/01/31 10:00:00.5", "2024-01-31 10:00:00.5"),
            (Unknown, "31 Jan 2024", "2024-01-31"),
            (Unknown, "31-JAN-2024", "2024-01-31"),
            (Unknown, "January 5, 2024", "2024-01-05"),
            (Unknown, "2024年1月5日", "2024-01-05"),
            (DayFirst, "2024-01-02T03:04Z", "2024-01-02T03:04Z"),
            (DayFirst, "31/31/2024", "31/31/2024"),
            (DayFirst, "1.2.24", "1.2.24"),
            (DayFirst, "1/2/2024 or later", "1/2/2024 or later"),
        ] {
            assert_eq!(order.to_iso(text).unwrap(), expected);
        }
        assert!(DayFirst.to_iso("01/31/2024").unwrap_err().contains("DMY"));
        assert!(Unknown.to_iso("01/02/2024").unwrap_err().contains("several dates"));
    }
}
