//! Finds where the table starts, and whether its first row is a header.

use std::collections::HashSet;

use super::dialect::{Head, commonest};
use super::records::Record;
use crate::text::scalar::Scalar;

const MOST_TITLE_RECORDS: usize = 30;
const MOST_NAME_CHARACTERS: usize = 150;
/// Words that end the names of columns far more often than they end values.
const NAME_WORDS: &[&str] = &[
    "address",
    "amount",
    "category",
    "city",
    "code",
    "comment",
    "country",
    "date",
    "department",
    "description",
    "email",
    "firstname",
    "id",
    "key",
    "label",
    "lastname",
    "name",
    "notes",
    "phone",
    "price",
    "region",
    "status",
    "surname",
    "text",
    "title",
    "type",
    "url",
    "username",
    "value",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Header {
    Present,
    Absent,
    /// The first row could be names, but nothing sets it apart from the others.
    Undecided,
}

/// The position of the table's first record, below any titles and comments.
pub(super) fn table_start(head: &Head) -> usize {
    let records = &head.records[..];
    let reach = commonest(records.iter().map(Record::extent).filter(|&it| it > 1)).unwrap_or(1);
    let has_gap_after =
        |at: usize| records.get(at + 1).is_some_and(|next| next.line > records[at].last_line + 1);
    let is_comment = |record: &Record| {
        record.value(0).starts_with('#')
            && (record.cells.len() != head.width || record.extent() < reach)
    };
    let is_clear_header = |at: usize| {
        records[at].extent() >= reach
            && !is_comment(&records[at])
            && records[at].values().all(|value| value.is_empty() || is_name(value))
            && type_votes(&records[at..]).0 > 0
    };

    // Of the headers above the first row of data, the fullest is the one that names the columns.
    let (mut best, mut has_passed_data) = (None::<usize>, false);
    for (at, record) in records.iter().enumerate().take(MOST_TITLE_RECORDS) {
        let opens_block = at > 0 && has_gap_after(at - 1) && !has_gap_after(at);
        let is_better = best.map_or(!has_passed_data || opens_block, |best| {
            !has_passed_data && record.filled() > records[best].filled()
        });
        if is_better && is_clear_header(at) {
            best = Some(at);
        }
        has_passed_data |= record.extent() >= reach && record.values().any(is_typed);
    }
    let is_title = |&at: &usize| {
        let record = &records[at];
        let is_alone = record.extent() == 1 && !is_typed(record.value(0));
        is_comment(record)
            || head.width > 1 && record.cells.len() == 1
            || record.extent() < reach && has_gap_after(at)
            || is_alone && reach > 1 && judge(&records[at + 1..]) == Header::Present
    };
    let last_title = || {
        let short = |&at: &usize| records[at].extent() < reach || is_comment(&records[at]);
        (0..records.len().min(MOST_TITLE_RECORDS)).take_while(short).filter(is_title).last()
    };
    match best {
        // A header with a name too few is still the header, though a row of words follows it.
        Some(at) if at > 0 && is_short_header(records, at, reach) => 0,
        Some(at) => at,
        None => last_title().map_or(0, |at| at + 1).min(records.len().saturating_sub(1)),
    }
}

fn is_short_header(records: &[Record], found: usize, reach: usize) -> bool {
    let first = &records[0];
    found > 1
        && first.filled() > 1
        && first.filled() + 1 >= reach
        && records[found].line - first.line == found
        && records[1..found].iter().all(|record| record.extent() >= reach)
}

pub(super) fn judge(records: &[Record]) -> Header {
    let Some((first, below)) = records.split_first() else { return Header::Absent };
    let (unlike, alike) = type_votes(records);
    if unlike > alike || alike == 0 && has_years_as_names(records) {
        return Header::Present;
    }
    let names = || first.values().filter(|value| !value.is_empty());
    if alike > 0 || !names().all(is_name) {
        return Header::Absent;
    }
    let (mut unlike, mut alike) = (0, 0);
    for (column, name) in first.values().enumerate().filter(|(_, name)| !name.is_empty()) {
        let values = values_in(below, column);
        if values.contains(&name) {
            alike += 2;
        } else if is_name_word(name) {
            unlike += 2;
        } else if stands_out(name, &values) {
            unlike += 1;
        }
    }
    match (unlike, alike) {
        _ if below.is_empty() || unlike > alike => Header::Present,
        (0, 1..) => Header::Absent,
        _ => Header::Undecided,
    }
}

fn values_in<'a>(records: &[Record<'a>], column: usize) -> Vec<&'a str> {
    let values = records.iter().map(|record| record.value(column));
    values.filter(|value| !Scalar::of(value).is_null()).collect()
}

/// Over columns of numbers or dates: how many have a name on top, and how many another value.
fn type_votes(records: &[Record]) -> (usize, usize) {
    let Some((first, below)) = records.split_first() else { return (0, 0) };
    let has_years = has_years_as_names(records);
    let (mut unlike, mut alike) = (0, 0);
    for (column, top) in first.values().enumerate() {
        let values = values_in(below, column);
        if values.iter().filter(|value| is_typed(value)).count() * 2 >= values.len().max(1) {
            unlike += usize::from(is_name(top));
            alike += usize::from(is_typed(top) && !(has_years && year(top).is_some()));
        }
    }
    (unlike, alike)
}

/// As in `country,2023,2024`.
fn has_years_as_names(records: &[Record]) -> bool {
    let Some((first, below)) = records.split_first() else { return false };
    let typed: Vec<_> = first.values().enumerate().filter(|(_, top)| is_typed(top)).collect();
    let is_name = |&(column, top): &(usize, &str)| {
        year(top).is_some() && !below.iter().any(|row| year(row.value(column)).is_some())
    };
    typed.len() > 1 && typed.is_sorted_by(|a, b| a.1 < b.1) && typed.iter().all(is_name)
}

fn year(value: &str) -> Option<u16> {
    value.parse().ok().filter(|year| (1900..2100).contains(year))
}

/// A boolean or a number, or digits and punctuation as in a date, a time or a price.
fn is_typed(value: &str) -> bool {
    match Scalar::of(value) {
        Scalar::Empty | Scalar::NullWord => false,
        Scalar::Text => {
            value.contains(|it: char| it.is_ascii_digit())
                && !value.starts_with(char::is_alphabetic)
                && !value.contains(|it: char| it.is_alphabetic() && !matches!(it, 'T' | 'Z'))
        }
        _ => true,
    }
}

fn is_name(value: &str) -> bool {
    Scalar::of(value) == Scalar::Text
        && !is_typed(value)
        && value.chars().count() < MOST_NAME_CHARACTERS
        && !value.contains("://")
        && !(value.contains('@') && value.contains('.'))
}

fn is_name_word(name: &str) -> bool {
    let last = name.rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    // "Mexico City" is a value.
    let is_place = name.contains(' ') && last == "City";
    !is_place && NAME_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last))
}

/// Whether all values have something in common that the name lacks.
fn stands_out(name: &str, values: &[&str]) -> bool {
    let marks: [fn(&str) -> bool; 3] = [
        |text| text.contains(|it: char| it.is_ascii_digit()),
        |text| text.contains(['@', '/']),
        |text| text.starts_with(char::is_uppercase),
    ];
    let is_capitals = |text: &str| !text.contains(char::is_lowercase);
    let length = |text: &str| text.chars().count();
    let distinct: HashSet<_> = values.iter().collect();
    let Some(first) = values.first().filter(|_| values.len() >= 2) else { return false };
    marks.iter().any(|has| !has(name) && values.iter().all(|value| has(value)))
        || values.iter().all(|value| is_capitals(value) != is_capitals(name))
        || values.len() >= 4
            && length(first) != length(name)
            && values.iter().all(|value| length(value) == length(first))
        || values.len() >= 10 * distinct.len()
}
