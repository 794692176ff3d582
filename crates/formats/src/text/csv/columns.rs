//! The type of each column, from its values.

use std::collections::BTreeSet;

use lakebinder_model::excerpt;

use crate::text::scalar::Scalar;
use crate::{Field, HiveType};

#[derive(Default)]
pub(super) struct Column<'a> {
    kind: Option<HiveType>,
    pub null_words: BTreeSet<&'a str>,
    typed: usize,
    untyped: usize,
    /// The first value that is text, and its line.
    first_text: Option<(&'a str, usize)>,
    has_words: bool,
    point: Option<Fractions<'a>>,
    comma: Option<Fractions<'a>>,
}

#[derive(Clone, Copy)]
struct Fractions<'a> {
    example: &'a str,
    line: usize,
    could_be_thousands: bool,
}

impl<'a> Column<'a> {
    pub fn add(&mut self, value: &'a str, line: usize) {
        let scalar = Scalar::of(value);
        match scalar {
            Scalar::Empty | Scalar::Code => {}
            Scalar::NullWord => drop(self.null_words.insert(value)),
            Scalar::Text => {
                self.untyped += 1;
                self.first_text.get_or_insert((value, line));
                self.has_words = self.has_words || !is_formatted_number(value);
            }
            Scalar::Fraction { separator, could_be_thousands } => {
                self.typed += 1;
                let seen = if separator == '.' { &mut self.point } else { &mut self.comma };
                seen.get_or_insert(Fractions { example: value, line, could_be_thousands })
                    .could_be_thousands &= could_be_thousands;
            }
            _ => self.typed += 1,
        }
        let kind = scalar.kind();
        self.kind = Some(self.kind.as_ref().unwrap_or(&kind).widen(&kind));
    }

    fn is_double(&self) -> bool {
        self.kind == Some(HiveType::Double)
    }

    /// Sets the field's type, and says why if that is string though its values look like more.
    pub fn decide(&self, field: &mut Field, decimal_separator: Option<char>) -> Option<String> {
        field.kind = self.kind.clone().unwrap_or(HiveType::Unknown);
        let foreign = match decimal_separator {
            Some('.') => self.comma,
            Some(_) => self.point,
            None => self.comma.or(self.point),
        };
        let (value, line, why) = match (foreign, self.first_text) {
            (Some(Fractions { example, line, .. }), _) if self.is_double() => {
                field.kind = HiveType::String;
                (example, line, "whose separator may not be a decimal one")
            }
            (_, Some((value, line))) if !self.has_words => (value, line, "not a plain number"),
            (_, Some((value, line))) if self.typed >= self.untyped => {
                (value, line, "unlike its other values")
            }
            _ => return None,
        };
        let (name, value) = (&field.name, excerpt(value).replace(char::is_control, " "));
        Some(format!("column '{name}' is string because line {line} has '{value}', {why}"))
    }
}

/// As in `1,234.50`, `$5`, `(12)`, `3 kg` or `7%`, but not a date or an address.
fn is_formatted_number(value: &str) -> bool {
    let is_unit = |unit: &str| unit.len() <= 3 && unit.chars().all(char::is_alphabetic);
    let value = value.rsplit_once(' ').filter(|(_, unit)| is_unit(unit)).map_or(value, |it| it.0);
    let bare = value.trim_matches(|it| "$€£¥%()−-+ \u{a0}".contains(it));
    let mut groups = bare.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let is_digits = |group: &str| !group.is_empty() && group.chars().all(char::is_numeric);
    groups.next().is_some_and(is_digits)
        && groups.next_back().is_none_or(is_digits)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// One for the whole file. `None` where it has no fractions, or they could all be thousands.
pub(super) fn decimal_separator(columns: &[Column], delimiter: char) -> Option<char> {
    let doubles = || columns.iter().filter(|column| column.is_double());
    // Semicolons come from the countries that write a thousand as 1.000.
    let is_sure = |seen: Fractions| !seen.could_be_thousands;
    let has_comma = delimiter != ',' && doubles().filter_map(|it| it.comma).any(is_sure);
    let mut points = doubles().filter_map(|column| column.point);
    if points.any(|seen| is_sure(seen) || delimiter != ';' && !has_comma) {
        Some('.')
    } else {
        has_comma.then_some(',')
    }
}
