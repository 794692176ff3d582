//! The patterns of `to_char`, `to_date` and `to_timestamp`.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use crate::date_formats::MONTHS;
use crate::scalar::check_size;
use crate::types::time::{Moment, SECOND, Zone, offset_text};

pub(super) const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
/// Each comes before those that it starts with.
const FIELDS: &str = "MONTH MON MM MI MS YYYY YYY YY Y IYYY IYY IY IW ID CC Q WW W DAY DDD DD DY D J HH24 HH12 HH SSSS SS US \
    AM PM A.M. P.M. TZ OF";
const JULIAN_DAY_BEFORE_YEAR_ONE: i64 = 1_721_425;

enum Piece<'a> {
    Literal(&'a str),
    Field { name: &'static str, written: &'a str, is_padded: bool, suffix: Option<&'a str> },
}

fn after<'a>(text: &'a str, start: &str) -> Option<(&'a str, &'a str)> {
    text.split_at_checked(start.len()).filter(|it| it.0.eq_ignore_ascii_case(start))
}

fn pieces(mut format: &str) -> Vec<Piece<'_>> {
    let mut all = Vec::new();
    while let Some(first) = format.chars().next() {
        let unpadded = after(format, "FM").map(|it| it.1);
        let field = FIELDS
            .split(' ')
            .find_map(|name| Some((name, after(unpadded.unwrap_or(format), name)?)));
        let piece;
        (piece, format) = match field {
            Some((name, (written, rest))) => {
                let suffix = after(rest, "TH");
                let field = Piece::Field {
                    name,
                    written,
                    is_padded: unpadded.is_none(),
                    suffix: suffix.map(|it| it.0),
                };
                (field, suffix.map_or(rest, |it| it.1))
            }
            None => {
                let (text, rest) = match first {
                    '"' => format[1..].split_once('"').unwrap_or((&format[1..], "")),
                    _ => format.split_at(first.len_utf8()),
                };
                (Piece::Literal(text), rest)
            }
        };
        all.push(piece);
    }
    all
}

fn cased_like(written: &str, word: &str) -> String {
    match [0, 1].map(|at| written.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase)) {
        [true, _] => word.to_lowercase(),
        [false, true] => word.to_owned(),
        [false, false] => word.to_uppercase(),
    }
}

pub(super) fn write(moment: Moment, kind: &Type, format: &str) -> Result<String> {
    check_size(format.len() * 8)?;
    let (time, mut out) = (moment.local, String::new());
    let (month, day) =
        (MONTHS[time.month0() as usize], DAYS[time.weekday().num_days_from_sunday() as usize]);
    for piece in pieces(format) {
        let (name, written, is_padded, suffix) = match piece {
            Piece::Field { name, written, is_padded, suffix } => (name, written, is_padded, suffix),
            Piece::Literal(text) => {
                out += text;
                continue;
            }
        };
        let padded = |word: &str| format!("{word:<0$}", if is_padded { 9 } else { 0 });
        let half = usize::from(time.hour() >= 12);
        let word = match name {
            "MONTH" => padded(month),
            "MON" => month[..3].to_owned(),
            "DAY" => padded(day),
            "DY" => day[..3].to_owned(),
            "AM" | "PM" => ["AM", "PM"][half].to_owned(),
            "A.M." | "P.M." => ["A.M.", "P.M."][half].to_owned(),
            "TZ" if !matches!(kind, Type::TimestampTz(_)) => String::new(),
            "TZ" if let Some(region) = moment.zone.region() => {
                chrono::TimeZone::timestamp_micros(&region, moment.instant())
                    .single()
                    .map(|it| it.offset().to_string())
                    .unwrap_or_default()
            }
            "TZ" => moment.zone.to_string(),
            "OF" => offset_text(moment.offset, ":").trim_end_matches(":00").to_owned(),
            _ => {
                let (number, width) = number_in(time, name);
                out += &format!("{number:00$}", if is_padded { width } else { 0 });
                let ending = match (number % 100, number % 10) {
                    (11..=13, _) => "th",
                    (_, 1) => "st",
                    (_, 2) => "nd",
                    (_, 3) => "rd",
                    _ => "th",
                };
                out.extend(suffix.map(|it| cased_like(it, ending)));
                continue;
            }
        };
        out += &cased_like(written, &word);
    }
    Ok(out)
}

/// A field's value, and its usual number of digits.
fn number_in(time: NaiveDateTime, name: &str) -> (i64, usize) {
    let last_digits = |year: u32| {
        (if name.len() == 4 { year } else { year % 10_u32.pow(name.len() as u32) }, name.len())
    };
    let (number, width) = match name {
        "J" => return (i64::from(time.num_days_from_ce()) + JULIAN_DAY_BEFORE_YEAR_ONE, 1),
        "YYYY" | "YYY" | "YY" | "Y" => last_digits(time.year_ce().1),
        "IYYY" | "IYY" | "IY" => last_digits(time.iso_week().year().unsigned_abs()),
        "CC" => (time.year_ce().1.div_ceil(100), 2),
        "Q" => (time.month0() / 3 + 1, 1),
        "MM" => (time.month(), 2),
        "IW" => (time.iso_week().week(), 2),
        "WW" => (time.ordinal0() / 7 + 1, 2),
        "W" => (time.day0() / 7 + 1, 1),
        "DDD" => (time.ordinal(), 3),
        "DD" => (time.day(), 2),
        "D" => (time.weekday().number_from_sunday(), 1),
        "ID" => (time.weekday().number_from_monday(), 1),
        "HH24" => (time.hour(), 2),
        "HH12" | "HH" => (time.hour12().1, 2),
        "MI" => (time.minute(), 2),
        "SS" => (time.second(), 2),
        "SSSS" => (time.num_seconds_from_midnight(), 1),
        "MS" => (time.nanosecond() / 1_000_000, 3),
        _ => (time.nanosecond() / 1000, 6),
    };
    (number.into(), width)
}

#[derive(Default)]
struct Fields {
    year: i64,
    /// These two count from 0.
    month: i64,
    day: i64,
    is_day_of_year: bool,
    clock: [i64; 3],
    micros: i64,
    is_afternoon: Option<bool>,
    zone: Option<Zone>,
}

/// Unless `is_strict`, a field that is too large carries into the next.
pub(super) fn read(
    text: &str,
    format: &str,
    is_strict: bool,
) -> Result<(NaiveDateTime, Option<Zone>)> {
    let (shown, pattern) = (excerpt(text), excerpt(format));
    let invalid = || {
        ErrorCode::InvalidDateTime
            .because(format!("\"{shown}\" does not fit the format \"{pattern}\""))
    };
    let Fields {
        year,
        month,
        day,
        is_day_of_year,
        clock: [mut hour, minute, second],
        micros,
        is_afternoon,
        zone,
    } = fields(text, &pieces(format)).ok_or_else(invalid)?;
    if let Some(is_afternoon) = is_afternoon {
        hour = hour % 12 + 12 * i64::from(is_afternoon);
    }
    let time = || {
        let months = year * 12 + month;
        let first = NaiveDate::from_ymd_opt(
            months.div_euclid(12).try_into().ok()?,
            months.rem_euclid(12) as u32 + 1,
            1,
        )?;
        let days = if is_day_of_year {
            365 + i64::from(first.leap_year())
        } else {
            first.num_days_in_month().into()
        };
        let fits = (0..12).contains(&month)
            && (0..days).contains(&day)
            && hour < 24
            && minute < 60
            && second < 60;
        let seconds = TimeDelta::try_seconds(((day * 24 + hour) * 60 + minute) * 60 + second)?;
        NaiveDateTime::from(first)
            .checked_add_signed(seconds + TimeDelta::microseconds(micros))
            .filter(|_| fits || !is_strict)
    };
    let out_of_range = || {
        ErrorCode::InvalidDateTime
            .because(format!("date/time field value out of range: \"{shown}\""))
    };
    Ok((time().ok_or_else(out_of_range)?, zone))
}

fn fields(mut text: &str, pieces: &[Piece<'_>]) -> Option<Fields> {
    let mut fields = Fields { year: 1, ..Fields::default() };
    text = Some(text.trim()).filter(|it| !it.is_empty())?;
    for (position, piece) in pieces.iter().enumerate() {
        let (name, suffix) = match piece {
            _ if text.is_empty() => break,
            Piece::Field { name, suffix, .. } => (*name, suffix),
            Piece::Literal(literal) => {
                let separator = |it: char| !it.is_alphanumeric();
                text = after(text, literal)
                    .map(|it| it.1)
                    .or(text.strip_prefix(separator))
                    .unwrap_or(text);
                continue;
            }
        };
        text = text.trim_start();
        let mut word = |words: &[&str], length: usize| {
            let found = words
                .iter()
                .enumerate()
                .find_map(|(at, it)| Some((at, after(text, &it[..length.min(it.len())])?.1)))?;
            text = found.1;
            Some(found.0 as i64)
        };
        match name {
            "MONTH" | "MON" => fields.month = word(&MONTHS, 9).or_else(|| word(&MONTHS, 3))?,
            "DAY" | "DY" => drop(word(&DAYS, 9).or_else(|| word(&DAYS, 3))?),
            "AM" | "PM" | "A.M." | "P.M." => {
                fields.is_afternoon = Some(word(&["AM", "PM", "A.M.", "P.M."], 4)? % 2 == 1)
            }
            "TZ" | "OF" => fields.zone = Some(Zone::of_redshift(std::mem::take(&mut text))?),
            _ => {
                // Only a field that runs into the next has a fixed width.
                let is_joined = matches!(pieces.get(position + 1), Some(Piece::Field { .. }));
                let width = if is_joined { number_in(NaiveDateTime::default(), name).1 } else { 9 };
                let digits;
                (digits, text) =
                    text.split_at(text.bytes().take(width).take_while(u8::is_ascii_digit).count());
                fields.set(name, digits)?;
                text = if suffix.is_some() { text.get(2..)? } else { text };
            }
        }
    }
    Some(fields)
}

impl Fields {
    fn set(&mut self, name: &str, digits: &str) -> Option<()> {
        let number: i64 = digits.parse().ok()?;
        match name {
            "YY" | "Y" if digits.len() <= 2 => {
                self.year = number + if number < 70 { 2000 } else { 1900 }
            }
            "YYYY" | "YY" => self.year = number,
            "MM" => self.month = number - 1,
            "DD" | "DDD" => (self.day, self.is_day_of_year) = (number - 1, name == "DDD"),
            "HH24" => self.clock[0] = number,
            "HH12" | "HH" => {
                self.clock[0] = number;
                self.is_afternoon = self.is_afternoon.or(Some(number > 12));
            }
            "MI" => self.clock[1] = number,
            "SS" => self.clock[2] = number,
            "MS" | "US" => self.micros += number * SECOND / 10_i64.pow(digits.len() as u32),
            "D" | "ID" | "Q" => {}
            _ => return None,
        }
        Some(())
    }
}
