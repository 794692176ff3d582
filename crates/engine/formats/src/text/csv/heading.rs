//! The names that a header gives, where it can have a row of groups above it and one of units below.

use std::collections::HashSet;

use super::dialect::Head;
use super::header::{self, is_name, is_typed, is_typed_column, values_in};
use super::records::{Dialect, Record};
use super::rows::Preamble;
use crate::text::names;
use crate::text::sample::Sample;
use crate::text::stream::Text;

const UNITS: &str = "% ‰ $ € £ ¥ ° °c °f k deg degc degf usd eur gbp jpy cny chf mg g kg t lb lbs oz mm cm m km in ft mi \
    ha ml l ms s sec min h hr d days years yr hz khz mhz v mv a ma w kw mw kwh mwh j kj kcal n pa hpa kpa bar psi \
    b kb mb gb ppm ppb mol mmol pcs rpm mph utc count percent";

pub struct Heading {
    /// Distinct, as columns are named. A file's rows may have more cells.
    pub names: Vec<String>,
    /// The names that come from the file and were not generated from a position.
    pub written: Vec<String>,
    pub preamble: Preamble,
    /// The line of the units or second names that are skipped.
    pub(super) units: Option<usize>,
}

impl Heading {
    /// The headers that a file can have: the one that a crawl finds and, if it is not below that, the row that
    /// ends at `line`. With `is_plain` that row is taken as it stands, and comes first.
    pub fn candidates(
        text: &Text<'_>,
        dialect: Dialect,
        width: usize,
        line: usize,
        is_plain: bool,
    ) -> Vec<Self> {
        let head = Head::new(&Sample::of(text), dialect);
        if head.records.is_empty() {
            return Vec::new();
        } else if text.is_written_by_sql() {
            // It has its header on each line that its table skips.
            let is_header = |it: &&Record| it.last_line <= line && it.text == head.records[0].text;
            let last = head.records.iter().take_while(is_header).count().saturating_sub(1);
            let heading = Self::plain(&head, last, width);
            return vec![Self { preamble: Preamble::of_lines(heading.preamble.lines), ..heading }];
        }
        let found = header::table_start(&head);
        let at_line = head.records[..=found].iter().position(|it| it.last_line == line);
        let mut all = vec![Self::at(&head, found, width)];
        match at_line {
            Some(at) if is_plain => all.insert(0, Self::plain(&head, at, width)),
            Some(at) if at < found => all.push(Self::at(&head, at, width)),
            _ => {}
        }
        all
    }

    /// The heading at record `at`, padded to at least `width` columns.
    pub(super) fn at(head: &Head, at: usize, width: usize) -> Self {
        let (records, own) = (&head.records[..], written_names(&head.records[at], head.dialect));
        let upper =
            at.checked_sub(1).map(|it| &records[it]).filter(|it| is_group_row(it, &records[at]));
        let names = match upper {
            Some(upper) => combined(&written_names(upper, head.dialect), own),
            None => own,
        };
        let mut heading = Self::new(names, &records[at], width);
        if let Some(second) =
            records.get(at + 1).filter(|it| describes_columns(it, &records[at + 2..]))
        {
            (heading.units, heading.preamble.lines) = (Some(second.line), second.last_line);
        }
        heading
    }

    pub(super) fn plain(head: &Head, at: usize, width: usize) -> Self {
        Self::new(written_names(&head.records[at], head.dialect), &head.records[at], width)
    }

    /// How many columns there are up to the last that has a name.
    pub(super) fn extent(&self) -> usize {
        self.names
            .iter()
            .rposition(|name| Some(name) == self.written.last())
            .map_or(0, |last| last + 1)
    }

    fn new(mut written: Vec<String>, header: &Record, width: usize) -> Self {
        written.resize(written.len().max(width), String::new());
        let names = names::distinct(written.clone());
        let pairs = names.iter().zip(&written).filter(|(_, own)| !own.is_empty());
        Self {
            written: pairs.map(|(name, _)| name.clone()).collect(),
            names,
            preamble: Preamble {
                lines: header.last_line,
                header: header.values().map(String::from).collect(),
            },
            units: None,
        }
    }
}

fn written_names(record: &Record, dialect: Dialect) -> Vec<String> {
    record.cells.iter().map(|cell| names::column_name(&cell.unescaped(dialect))).collect()
}

pub(super) fn has_repeats<'a>(mut values: impl Iterator<Item = &'a str>) -> bool {
    let mut seen = HashSet::new();
    values.any(|value| !value.is_empty() && !seen.insert(value))
}

/// A title fills only its first cell, or is a sentence.
fn is_group_row(upper: &Record, lower: &Record) -> bool {
    upper.last_line + 1 == lower.line
        && upper.extent() > 1
        && upper.extent() <= lower.cells.len()
        && !upper.value(0).starts_with('#')
        && (!upper.is_prose() || lower.is_prose())
}

/// The lower names are used alone unless some repeat. A group extends to the start of the next one.
fn combined(upper: &[String], lower: Vec<String>) -> Vec<String> {
    let (needs_groups, mut group) = (has_repeats(lower.iter().map(String::as_str)), "");
    let name = |(column, own): (usize, String)| {
        let above = upper.get(column).map_or("", String::as_str);
        group = if above.is_empty() { group } else { above };
        match own.as_str() {
            "" => above.to_owned(),
            _ if needs_groups && !group.is_empty() && group != own => {
                names::column_name(&format!("{group}_{own}"))
            }
            _ => own,
        }
    };
    lower.into_iter().enumerate().map(name).collect()
}

fn is_unit(value: &str) -> bool {
    let is_bracketed = value.starts_with(['(', '[']) && value.ends_with([')', ']']);
    let is_known =
        |part: &str| UNITS.split(' ').any(|it| it == part.trim_end_matches(['2', '3', '²', '³']));
    is_bracketed && !is_typed(value)
        || value.to_lowercase().replace(['µ', 'μ'], "m").split('/').all(is_known)
}

/// The cells of a row that has only words, none of which comes again below it: those above numbers or dates,
/// and those above text.
fn words_above<'a>(row: &Record<'a>, below: &[Record]) -> Option<[Vec<&'a str>; 2]> {
    if below.is_empty() || !row.values().all(|it| is_placeholder(it) || is_name(it)) {
        return None;
    }
    let (mut typed, mut others) = (Vec::new(), Vec::new());
    for (column, value) in row.values().enumerate() {
        let values = values_in(below, column);
        if !is_placeholder(value) && values.contains(&value) {
            return None;
        } else if is_typed_column(&values) {
            typed.push(value);
        } else if !values.is_empty() {
            others.push(value);
        }
    }
    Some([typed, others])
}

fn is_placeholder(value: &str) -> bool {
    matches!(value, "" | "-" | "–" | "—")
}

pub(super) fn has_units(row: &Record, below: &[Record]) -> bool {
    let is_label = |value: &str| {
        ["unit", "units", "text", "string"].iter().any(|it| it.eq_ignore_ascii_case(value))
    };
    words_above(row, below).is_some_and(|[typed, others]| {
        let has_only_units = typed.len() > 1 && typed.iter().all(|it| is_unit(it));
        has_only_units
            || typed.iter().any(|it| is_unit(it) || !it.is_empty() && is_placeholder(it))
                && others.iter().all(|it| is_placeholder(it) || is_unit(it) || is_label(it))
    })
}

/// Whether the row under a header holds units, or more words about the columns, and no data.
fn describes_columns(row: &Record, below: &[Record]) -> bool {
    let Some([typed, others]) = words_above(row, below) else { return false };
    let is_only_above_numbers = typed.iter().any(|it| !it.is_empty())
        && others.iter().all(|it| is_placeholder(it))
        && (!others.is_empty() || typed.contains(&""));
    // A questionnaire export has `Response` under each question.
    let has_no_key = !typed.is_empty() && (row.value(0).is_empty() || is_typed(below[0].value(0)));
    let is_questionnaire = has_repeats(row.values())
        && below.len() > 1
        && (has_no_key || row.values().any(|it| it.eq_ignore_ascii_case("response")));
    is_only_above_numbers || is_questionnaire || has_units(row, below)
}
