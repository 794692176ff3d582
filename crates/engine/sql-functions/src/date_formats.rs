//! Patterns for dates: MySQL's, with `%`, Java's, with letters, and Teradata's.

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike, Weekday};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{Result, bad_argument};

pub use crate::scalar::dates::Unit;
use crate::types::time::{self, Moment, Zone};

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Java's letters, each with how often it is repeated.
#[derive(Debug)]
enum Piece {
    Literal(char),
    Field(char, usize),
}

#[derive(Debug)]
pub struct DateFormat(Vec<Piece>);

impl DateFormat {
    pub fn java(pattern: &str) -> Result<Self> {
        let (mut pieces, mut is_quoted) = (Vec::new(), false);
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            if character == '\'' && characters.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !character.is_ascii_alphabetic() {
                pieces.push(Piece::Literal(character));
            } else if "yYuxMdDweEaHhkKmsSZz".contains(character) {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
                pieces.push(Piece::Field(
                    if "Yu".contains(character) { 'y' } else { character },
                    count.min(20),
                ));
            } else {
                return bad_argument(format!(
                    "Illegal pattern component {character} in '{}'",
                    excerpt(pattern)
                ));
            }
        }
        Ok(Self(pieces))
    }

    pub fn mysql(pattern: &str) -> Result<Self> {
        let (mut pieces, mut characters) = (Vec::with_capacity(pattern.len()), pattern.chars());
        while let Some(character) = characters.next() {
            let specifier = (character == '%').then(|| characters.next()).flatten();
            let (letter, count) = match specifier.unwrap_or('%') {
                'a' => ('E', 3),
                'W' => ('E', 4),
                'b' => ('M', 3),
                'M' => ('M', 4),
                'c' => ('M', 1),
                'm' => ('M', 2),
                'd' => ('d', 2),
                'e' => ('d', 1),
                'f' => ('S', 6),
                'H' => ('H', 2),
                'k' => ('H', 1),
                'h' | 'I' => ('h', 2),
                'l' => ('h', 1),
                'i' => ('m', 2),
                'j' => ('D', 3),
                'p' => ('a', 1),
                'S' | 's' => ('s', 2),
                'v' => ('w', 2),
                'x' => ('x', 4),
                'Y' => ('y', 4),
                'y' => ('y', 2),
                time @ ('r' | 'T') => {
                    pieces
                        .extend(Self::java(if time == 'r' { "hh:mm:ss a" } else { "HH:mm:ss" })?.0);
                    continue;
                }
                other @ ('D' | 'U' | 'u' | 'V' | 'w' | 'X') => {
                    return bad_argument(format!("%{other} not supported in date format string"));
                }
                _ => {
                    pieces.push(Piece::Literal(specifier.unwrap_or(character)));
                    continue;
                }
            };
            pieces.push(Piece::Field(letter, count));
        }
        Ok(Self(pieces))
    }

    pub fn teradata(mut pattern: &str) -> Result<Self> {
        const FIELDS: [(&str, char, usize); 8] = [
            ("yyyy", 'y', 4),
            ("yy", 'y', 2),
            ("mm", 'M', 2),
            ("dd", 'd', 2),
            ("hh24", 'H', 2),
            ("hh", 'K', 2),
            ("mi", 'm', 2),
            ("ss", 's', 2),
        ];
        let mut pieces = Vec::new();
        while let Some(first) = pattern.chars().next() {
            let (piece, length) = match FIELDS.iter().find(|it| pattern.starts_with(it.0)) {
                Some(&(name, letter, count)) => (Piece::Field(letter, count), name.len()),
                None if "-/,.;: \t\r\n".contains(first) => (Piece::Literal(first), 1),
                None => {
                    return bad_argument(format!(
                        "The pattern can have yyyy, yy, mm, dd, hh24, hh, mi, ss and punctuation, in lower case, and not '{}'",
                        excerpt(pattern)
                    ));
                }
            };
            pieces.push(piece);
            pattern = &pattern[length..];
        }
        Ok(Self(pieces))
    }

    fn fields(&self) -> impl Iterator<Item = (char, usize)> {
        self.0.iter().filter_map(|piece| {
            if let Piece::Field(letter, count) = piece { Some((*letter, *count)) } else { None }
        })
    }

    /// The smallest unit that the format shows.
    pub fn unit(&self) -> Unit {
        let units = [
            ("S", "millisecond"),
            ("s", "second"),
            ("m", "minute"),
            ("HhkK", "hour"),
            ("dDeE", "day"),
            ("w", "week"),
            ("M", "month"),
        ];
        let shown = units
            .iter()
            .find(|(letters, _)| self.fields().any(|(letter, _)| letters.contains(letter)));
        shown.and_then(|(_, name)| Unit::named(name)).unwrap_or(Unit::Months(12))
    }

    /// Whether its texts sort as their times do, in years of four digits.
    pub fn keeps_order(&self) -> bool {
        let ordered = [('y', 4), ('M', 2), ('d', 2), ('H', 2), ('m', 2), ('s', 2), ('S', 3)];
        self.fields().enumerate().all(|(position, field)| ordered.get(position) == Some(&field))
    }

    pub fn has_half_days(&self) -> bool {
        self.fields().any(|(letter, _)| letter == 'a')
    }

    pub fn text(&self, moment: Moment) -> String {
        let mut out = String::new();
        self.write(moment, &mut out);
        out
    }

    pub fn write(&self, moment: Moment, out: &mut String) {
        let (time, name) =
            (moment.local, |name: &'static str, count| if count > 3 { name } else { &name[..3] });
        for piece in &self.0 {
            match *piece {
                Piece::Literal(character) => out.push(character),
                Piece::Field('M', count @ 3..) => {
                    *out += name(MONTHS[time.month0() as usize], count)
                }
                Piece::Field('E', count) => {
                    *out += name(WEEKDAYS[time.weekday().num_days_from_monday() as usize], count)
                }
                Piece::Field('a', _) => *out += if time.hour() < 12 { "AM" } else { "PM" },
                Piece::Field('S', count) => {
                    *out += &format!("{:0<20}", format!("{:03}", time.nanosecond() / 1_000_000))
                        [..count]
                }
                Piece::Field('Z', count @ ..3) => {
                    *out += &time::offset_text(moment.offset, if count == 2 { ":" } else { "" })
                }
                Piece::Field('z', _) if let Some(region) = moment.zone.region() => {
                    let utc = chrono::DateTime::from_timestamp_micros(moment.instant());
                    out.extend(utc.map(|it| it.with_timezone(&region).offset().to_string()));
                }
                Piece::Field('Z' | 'z', _) => *out += &moment.zone.to_string(),
                Piece::Field(letter @ ('y' | 'x'), 2) => {
                    time::write_number(out, number(letter, time).rem_euclid(100), 2)
                }
                Piece::Field(letter, count) => time::write_number(out, number(letter, time), count),
            }
        }
    }

    pub fn read(&self, mut text: &str) -> Option<Moment> {
        let (mut found, mut zone) = ([None::<i32>; 128], Zone::UTC);
        for (position, piece) in self.0.iter().enumerate() {
            let (letter, count) = match *piece {
                Piece::Literal(character) => {
                    text = text.strip_prefix(|it: char| it.eq_ignore_ascii_case(&character))?;
                    continue;
                }
                Piece::Field(letter, count) => (letter, count),
            };
            found[letter as usize] = Some(match (letter, count) {
                ('M', 3..) => take_name(&mut text, &MONTHS)? + 1,
                ('E', _) => take_name(&mut text, &WEEKDAYS)? + 1,
                ('a', _) => take_name(&mut text, &["AM", "PM"])?,
                ('Z' | 'z', _) => {
                    let (name, rest) =
                        text.split_at(text.find([' ', ']', ')']).unwrap_or(text.len()));
                    (zone, text) = (Zone::parse(name)?, rest);
                    0
                }
                _ => {
                    let is_before_number = matches!(self.0.get(position + 1), Some(Piece::Field(next, _)) if !"EaZz".contains(*next));
                    take_number(&mut text, letter, count, is_before_number)?
                }
            });
        }
        text.is_empty().then(|| Some(time::in_zone(assemble(&found)?, zone)))?
    }
}

fn number(letter: char, time: NaiveDateTime) -> i64 {
    i64::from(match letter {
        'y' => return time.year().into(),
        'x' => return time.iso_week().year().into(),
        'M' => time.month(),
        'd' => time.day(),
        'D' => time.ordinal(),
        'w' => time.iso_week().week(),
        'e' => time.weekday().number_from_monday(),
        'H' => time.hour(),
        'k' => (time.hour() + 23) % 24 + 1,
        'h' => time.hour12().1,
        'K' => time.hour() % 12,
        'm' => time.minute(),
        _ => time.second(),
    })
}

/// Consumes a name, in full or as its first three letters.
fn take_name(text: &mut &str, names: &[&str]) -> Option<i32> {
    let mut spellings =
        (0..).zip(names).flat_map(|(at, name)| [(at, *name), (at, &name[..name.len().min(3)])]);
    let (position, name) = spellings
        .find(|(_, name)| text.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name)))?;
    *text = &text[name.len()..];
    Some(position)
}

/// `is_before_number` means that another number follows without a separator.
fn take_number(text: &mut &str, letter: char, count: usize, is_before_number: bool) -> Option<i32> {
    let max = match letter {
        'y' | 'x' | 'S' if is_before_number => count,
        'y' | 'x' | 'S' => 9,
        'D' => 3,
        'e' => 1,
        _ => 2,
    };
    let (digits, rest) =
        text.split_at(text.bytes().take(max).take_while(u8::is_ascii_digit).count());
    let number: i32 = digits.parse().ok()?;
    *text = rest;
    Some(match letter {
        'S' => format!("{digits:0<3}")[..3].parse().ok()?,
        'y' | 'x' if count == 2 && digits.len() == 2 => {
            number + if number < 70 { 2000 } else { 1900 }
        }
        _ => number,
    })
}

/// Builds a timestamp from the number that was parsed for each pattern letter.
fn assemble(found: &[Option<i32>; 128]) -> Option<NaiveDateTime> {
    let get = |letter: char| found[letter as usize].map(i32::unsigned_abs);
    let year = found['x' as usize].or(found['y' as usize]).unwrap_or(1970);
    let date = match (get('w'), get('D')) {
        (Some(week), _) => {
            let weekday = u8::try_from(get('e').or(get('E')).unwrap_or(1)).ok()?.checked_sub(1)?;
            NaiveDate::from_isoywd_opt(year, week, Weekday::try_from(weekday).ok()?)
        }
        (None, Some(day)) => NaiveDate::from_yo_opt(year, day),
        _ => NaiveDate::from_ymd_opt(year, get('M').unwrap_or(1), get('d').unwrap_or(1)),
    };
    let half_day = Some(get('h').or(get('K')).unwrap_or(0)).filter(|hour| *hour <= 12)? % 12
        + 12 * get('a').unwrap_or(0);
    let hour = get('H').or(get('k').map(|hour| hour % 24)).unwrap_or(half_day);
    date?.and_hms_milli_opt(
        hour,
        get('m').unwrap_or(0),
        get('s').unwrap_or(0),
        get('S').unwrap_or(0),
    )
}
