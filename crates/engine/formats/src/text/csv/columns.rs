//! The type of each column, from its values.

use std::collections::BTreeSet;

use lakebinder_model::excerpt;

use crate::text::dates::DateCounts;
use crate::text::numbers::{could_be_text, plain_number};
use crate::text::scalar::Scalar;
use crate::{Field, HiveType};

const DECIMAL_SEPARATORS: [char; 2] = ['.', ','];
const DATE_WORDS: [&str; 8] =
    ["at", "created", "date", "datetime", "day", "on", "timestamp", "updated"];
/// The days from 1954 to 2064, as a spreadsheet counts them.
const SERIAL_DAYS: std::ops::Range<f64> = 20_000.0..60_000.0;

#[derive(Default)]
pub(super) struct Column {
    pub null_words: BTreeSet<String>,
    pub dates: DateCounts,
    booleans: u64,
    numbers: u64,
    texts: u64,
    has_codes: bool,
    first_number: Option<Example>,
    first_text: Option<Example>,
    has_words: bool,
    /// One for each decimal separator.
    readings: [Reading; 2],
    /// A number with a comma or point that can group thousands as well as start a fraction.
    ambiguous: Option<Example>,
    /// A value such as `31E27`. It is a number only if the column also has clear fractions.
    bare_exponent: Option<Example>,
    has_sure_fractions: bool,
    /// A value such as `(12)`. It is a number only if the column also has clear numbers.
    doubtful: Option<Example>,
    has_sure_numbers: bool,
}

struct Example {
    value: String,
    line: usize,
}

#[derive(Default)]
struct Reading {
    mismatch: Option<Example>,
    has_fractions: bool,
    /// Whether some number is not written as a program would write it.
    is_formatted: bool,
}

fn note(example: &mut Option<Example>, value: &str, line: usize) {
    if example.is_none() {
        *example = Some(Example { value: excerpt(value).replace(char::is_control, " "), line });
    }
}

impl Column {
    #[inline]
    pub fn add(&mut self, value: &str, line: usize) {
        match Scalar::of(value) {
            Scalar::Empty => {}
            Scalar::NullWord => {
                self.null_words
                    .extend((!self.null_words.contains(value)).then(|| value.to_owned()));
            }
            Scalar::Boolean => self.booleans += 1,
            Scalar::Code => self.has_codes = true,
            // Most columns of text show it at once, and need not be tried as numbers again.
            Scalar::Text if self.texts > self.numbers || !self.add_formatted(value, line) => {
                self.texts += 1;
                self.dates.add(value);
                note(&mut self.first_text, value, line);
                self.has_words = self.has_words || !is_number_with_unit(value);
            }
            number => self.add_number(number, value, line),
        }
    }

    #[inline]
    fn add_number(&mut self, number: Scalar, value: &str, line: usize) {
        match number {
            Scalar::Integer => self.has_sure_numbers = true,
            Scalar::Float => self.add_fraction(None, value, line),
            Scalar::BareExponent => {
                note(&mut self.bare_exponent, value, line);
                self.readings.iter_mut().for_each(|it| it.has_fractions = true);
            }
            Scalar::Fraction { separator, could_be_thousands: false } => {
                self.add_fraction(Some(separator), value, line);
            }
            Scalar::Fraction { separator, could_be_thousands: true } => {
                note(&mut self.ambiguous, value, line);
                self.has_sure_numbers = true;
                let own = usize::from(separator == ',');
                self.readings[own].has_fractions = true;
                self.readings[1 - own].is_formatted = true;
            }
            _ => {}
        }
        self.numbers += 1;
        note(&mut self.first_number, value, line);
    }

    fn add_fraction(&mut self, separator: Option<char>, value: &str, line: usize) {
        (self.has_sure_numbers, self.has_sure_fractions) = (true, true);
        for (reading, decimal) in self.readings.iter_mut().zip(DECIMAL_SEPARATORS) {
            match separator.is_none_or(|it| it == decimal) {
                true => reading.has_fractions = true,
                false => note(&mut reading.mismatch, value, line),
            }
        }
    }

    /// Returns false if the value is not a number.
    fn add_formatted(&mut self, value: &str, line: usize) -> bool {
        let fits = |plain: &String| plain.contains('.') || plain.parse::<i64>().is_ok();
        let plains = DECIMAL_SEPARATORS.map(|decimal| plain_number(value, decimal).filter(fits));
        match &plains {
            [None, None] => return false,
            [Some(one), Some(other)] if one != other => note(&mut self.ambiguous, value, line),
            _ => {}
        }
        match could_be_text(value) && !value.contains(DECIMAL_SEPARATORS) {
            true => note(&mut self.doubtful, value, line),
            false => self.has_sure_numbers = true,
        }
        for (reading, plain) in self.readings.iter_mut().zip(plains) {
            reading.is_formatted = true;
            match plain {
                Some(plain) => reading.has_fractions |= plain.contains('.'),
                None => note(&mut reading.mismatch, value, line),
            }
        }
        true
    }

    fn is_numeric(&self) -> bool {
        self.numbers > 0 && self.texts + self.booleans == 0 && !self.has_codes
    }

    /// The one decimal separator that all its numbers fit, if only one does.
    fn shown_separator(&self) -> Option<char> {
        match self.readings.each_ref().map(|it| it.mismatch.is_none() && self.is_numeric()) {
            [true, false] => Some('.'),
            [false, true] => Some(','),
            _ => None,
        }
    }

    fn reading(&self, decimal_separator: Option<char>) -> &Reading {
        &self.readings[usize::from(decimal_separator == Some(','))]
    }

    pub fn is_formatted(&self, decimal_separator: Option<char>) -> bool {
        self.reading(decimal_separator).is_formatted
    }

    /// Sets the field's type, and returns what a person should know about it.
    pub fn decide(&self, field: &mut Field, separator: Separator) -> Option<String> {
        let (reading, name) = (self.reading(separator.character()), &field.name);
        let as_text = |example: &Example, why: &str| {
            let Example { value, line } = example;
            format!("column '{name}' is string because line {line} has '{value}', {why}")
        };
        if !self.is_numeric() {
            field.kind =
                match (self.booleans, self.numbers + self.texts + u64::from(self.has_codes)) {
                    (0, 0) => HiveType::Unknown,
                    (_, 0) => HiveType::Boolean,
                    _ => HiveType::String,
                };
            return match self.first_text.as_ref().filter(|_| !self.dates.are_most())? {
                text if !self.has_words => Some(as_text(text, "not a plain number")),
                text => (self.numbers + self.booleans >= self.texts)
                    .then(|| as_text(text, "unlike its other values")),
            };
        }
        let open =
            "whose separator may not be a decimal one; name the decimal separator for the crawl";
        let doubts = [
            (reading.mismatch.as_ref(), open),
            (self.ambiguous.as_ref().filter(|_| separator == Separator::Unknown), open),
            (
                self.bare_exponent.as_ref().filter(|_| !self.has_sure_fractions),
                "which may be a code and no power of ten",
            ),
            (self.doubtful.as_ref().filter(|_| !self.has_sure_numbers), "not a plain number"),
        ];
        if let Some(warning) =
            doubts.into_iter().find_map(|(example, why)| Some(as_text(example?, why)))
        {
            field.kind = HiveType::String;
            return Some(warning);
        }
        field.kind = if reading.has_fractions { HiveType::Double } else { HiveType::BigInt };
        let is_serial_date = |it: &&Example| {
            name.split(|it: char| !it.is_alphabetic()).any(|word| DATE_WORDS.contains(&word))
                && it.value.parse().is_ok_and(|days| SERIAL_DAYS.contains(&days))
        };
        let is_assumed = |it: &&Example| match separator {
            Separator::AssumedPoint { between_commas } => !between_commas || it.value.contains(','),
            _ => false,
        };
        match (
            self.ambiguous.as_ref().filter(is_assumed),
            self.first_number.as_ref().filter(is_serial_date),
        ) {
            (Some(Example { value, line }), _) => Some(format!(
                "column '{name}' has '{value}' at line {line}, whose {}; if that is wrong, name the decimal \
                 separator for the crawl",
                if value.contains(',') {
                    "comma was taken to group thousands"
                } else {
                    "point was taken for a decimal one"
                }
            )),
            (_, Some(Example { value, line })) => Some(format!(
                "column '{name}' has '{value}' at line {line}, which may be a spreadsheet's count of days; \
                 date_add('day', N, DATE '1899-12-30') gives its date"
            )),
            _ => None,
        }
    }
}

/// As in `$5`, `3 kg` or `7%`, but not a date or an address.
fn is_number_with_unit(value: &str) -> bool {
    let is_unit = |unit: &str| unit.len() <= 3 && unit.chars().all(char::is_alphabetic);
    let value = value.rsplit_once(' ').filter(|(_, unit)| is_unit(unit)).map_or(value, |it| it.0);
    let bare = value.trim_matches(|it| "$€£¥%()−-+ \u{a0}".contains(it));
    let mut groups = bare.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let is_digits = |group: &str| !group.is_empty() && group.chars().all(char::is_numeric);
    groups.next().is_some_and(is_digits)
        && groups.next_back().is_none_or(is_digits)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// The decimal separator. All columns of a file share one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    Sure(char),
    /// No number shows it, but the file's delimiter does not come from a country of decimal commas.
    AssumedPoint {
        between_commas: bool,
    },
    Unknown,
}

impl Separator {
    pub fn of(columns: &[Column], delimiter: char, given: Option<char>) -> Self {
        let is_shown = |separator| columns.iter().any(|it| it.shown_separator() == Some(separator));
        let ambiguous =
            || columns.iter().filter(|it| it.is_numeric()).filter_map(|it| it.ambiguous.as_ref());
        let assumed = Self::AssumedPoint { between_commas: delimiter == ',' };
        match given {
            Some(given)
                if is_shown(given)
                    || !is_shown('.') && !is_shown(',') && ambiguous().next().is_some() =>
            {
                Self::Sure(given)
            }
            _ if is_shown('.') => Self::Sure('.'),
            // Between commas, `1,2` is as likely a list.
            _ if is_shown(',') && delimiter != ',' => Self::Sure(','),
            // Semicolons come from the countries that write a thousand as 1.000.
            _ if delimiter != ';' && ambiguous().any(|it| it.value.contains('.')) => assumed,
            _ if delimiter == ',' && !is_shown(',') && ambiguous().next().is_some() => assumed,
            _ => Self::Unknown,
        }
    }

    pub fn character(self) -> Option<char> {
        match self {
            Self::Sure(character) => Some(character),
            Self::AssumedPoint { .. } => Some('.'),
            Self::Unknown => None,
        }
    }
}
