//! Finds where the table starts, and whether its first row is a header.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::dialect::{Head, most_common};
use super::heading::has_repeats;
use super::records::Record;
use crate::text::dates::is_date;
use crate::text::scalar::Scalar;

const MAX_TITLE_RECORDS: usize = 30;
const MAX_NAME_CHARACTERS: usize = 150;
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

/// The position of the table's first record, below any titles, comments and names of groups of columns.
pub(super) fn table_start(head: &Head) -> usize {
    let records = &head.records[..];
    let mut at = below_short_titles(records, head.width);
    while at < MAX_TITLE_RECORDS
        && records.len() > at + 2
        && is_above_header(&records[at], &records[at + 1..])
    {
        at += 1;
    }
    at
}

/// Whether a row is a title or a row of groups, although it is as wide as the table and so could be its header.
fn is_above_header(row: &Record, table: &[Record]) -> bool {
    let [next, first_of_data, ..] = table else { return false };
    if next.values().any(|it| is_typed(it) && year(it).is_none() && !is_period(it)) {
        return false;
    }
    let name_words = |row: &Record| row.values().filter(|it| is_name_word(it)).count();
    let has_gap = |upper: &Record, lower: &Record| lower.line > upper.last_line + 1;
    let is_sentence = row.is_prose() && !next.is_prose();
    let is_set_off = has_gap(row, next) && !has_gap(next, first_of_data);
    let spans = |column: usize| row.value(column).is_empty() && !next.value(column).is_empty();
    let has_groups = has_repeats(row.values()) || (1..next.extent()).any(spans);
    let named_columns = type_votes(table).0;
    let stands_out_below = |(column, name): (usize, &str)| {
        let values = values_in(&table[1..], column);
        !is_typed_column(&values) && stands_out(name, &values)
    };
    let is_unlike_rows = named_columns > 1
        && !has_repeats(next.values())
        && next.values().enumerate().any(stands_out_below);
    let is_wider = row.extent() > next.cells.len();
    let is_title = match name_words(next).cmp(&name_words(row)) {
        Ordering::Greater if named_columns > 0 && !has_repeats(next.values()) => true,
        Ordering::Less => {
            is_sentence && (named_columns > 0 || row.values().any(|it| it.split(' ').count() > 2))
        }
        _ => {
            is_sentence || is_set_off || is_wider || is_unlike_rows && next.filled() >= row.filled()
        }
    };
    let is_data =
        !is_sentence && !is_set_off && row.values().any(|it| is_typed(it) && year(it).is_none());
    let recurs = |(column, name): (usize, &str)| values_in(&table[1..], column).contains(&name);
    let names_typed_columns = || {
        let is_null_word = |it: &str| Scalar::of(it) == Scalar::NullWord;
        !next.values().any(is_null_word) && !next.values().enumerate().any(recurs)
    };
    let is_units = || super::heading::has_units(next, &table[1..]);
    (is_title || has_groups)
        && !is_data
        && names_typed_columns()
        && classify(table) == Header::Present
        && !is_units()
}

fn below_short_titles(records: &[Record], width: usize) -> usize {
    let usual_extent =
        most_common(records.iter().map(Record::extent).filter(|&it| it > 1)).unwrap_or(1);
    let has_gap_after =
        |at: usize| records.get(at + 1).is_some_and(|next| next.line > records[at].last_line + 1);
    let is_comment = |record: &Record| {
        record.value(0).starts_with('#')
            && (record.cells.len() != width || record.extent() < usual_extent)
    };
    let is_clear_header = |at: usize| {
        records[at].extent() >= usual_extent
            && !is_comment(&records[at])
            && records[at].values().all(|value| value.is_empty() || is_name(value))
            && type_votes(&records[at..]).0 > 0
    };

    // Of the headers above the first row of data, the fullest is the one that names the columns.
    let (mut best, mut has_passed_data) = (None::<usize>, false);
    for (at, record) in records.iter().enumerate().take(MAX_TITLE_RECORDS) {
        let opens_block = at > 0 && has_gap_after(at - 1) && !has_gap_after(at);
        let is_better = best.map_or(!has_passed_data || opens_block, |best| {
            !has_passed_data && record.filled() > records[best].filled()
        });
        if is_better && is_clear_header(at) {
            best = Some(at);
        }
        has_passed_data |= record.extent() >= usual_extent && record.values().any(is_typed);
    }
    let is_title = |&at: &usize| {
        let record = &records[at];
        let is_alone = record.extent() == 1 && !is_typed(record.value(0));
        is_comment(record)
            || width > 1 && record.cells.len() == 1
            || record.extent() < usual_extent && has_gap_after(at)
            || is_alone && usual_extent > 1 && classify(&records[at + 1..]) == Header::Present
    };
    let last_title = || {
        let short = |&at: &usize| records[at].extent() < usual_extent || is_comment(&records[at]);
        (0..records.len().min(MAX_TITLE_RECORDS)).take_while(short).filter(is_title).last()
    };
    match best {
        // A header with a name too few is still the header, though a row of words follows it.
        Some(at) if at > 0 && is_short_header(records, at, usual_extent) => 0,
        Some(at) => at,
        None => last_title().map_or(0, |at| at + 1).min(records.len().saturating_sub(1)),
    }
}

fn is_short_header(records: &[Record], found: usize, usual_extent: usize) -> bool {
    let first = &records[0];
    found > 1
        && first.filled() > 1
        && first.filled() + 1 >= usual_extent
        && records[found].line - first.line == found
        && records[1..found].iter().all(|record| record.extent() >= usual_extent)
}

pub(super) fn classify(records: &[Record]) -> Header {
    let Some((first, below)) = records.split_first() else { return Header::Absent };
    let (unlike, alike) = type_votes(records);
    if unlike > alike || alike == 0 && has_years_as_names(records) {
        return Header::Present;
    }
    let is_all_names = alike == 0 && first.values().all(|value| value.is_empty() || is_name(value));
    let (mut unlike, mut alike) = (0, 0);
    for (column, name) in first.values().enumerate().filter(|(_, name)| is_name(name)) {
        let values = values_in(below, column);
        if values.contains(&name) {
            alike += 2;
        } else if is_name_word(name) {
            unlike += 2;
        } else if stands_out(name, &values) {
            unlike += 1;
        }
    }
    // As in `county,2019`, where only the other cells can show that the year is a name.
    let (year_columns, is_unlike) =
        (columns_under_years(records).unwrap_or_default(), unlike > alike);
    let is_whole = |value: &&str| value.bytes().all(|it| it.is_ascii_digit());
    let has_other_numbers = year_columns.iter().any(|column| {
        let values = values_in(below, *column);
        values.iter().copied().filter(is_whole).count() * 2 < values.len()
    });
    match (unlike, alike) {
        _ if below.is_empty() && is_all_names => Header::Present,
        (_, 0) if !year_columns.is_empty() && (is_unlike || has_other_numbers) => Header::Present,
        (_, 0) if !year_columns.is_empty() => Header::Undecided,
        _ if !is_all_names && unlike > alike + 1 && !below.is_empty() => Header::Undecided,
        _ if !is_all_names => Header::Absent,
        _ if is_unlike => Header::Present,
        (0, 1..) => Header::Absent,
        _ => Header::Undecided,
    }
}

pub(super) fn values_in<'a>(records: &[Record<'a>], column: usize) -> Vec<&'a str> {
    let values = records.iter().map(|record| record.value(column));
    values.filter(|value| !Scalar::of(value).is_null()).collect()
}

/// Counts the columns of numbers or dates whose first cell is a name, and those whose first cell is another value.
fn type_votes(records: &[Record]) -> (usize, usize) {
    let Some((first, below)) = records.split_first() else { return (0, 0) };
    let has_years = has_years_as_names(records);
    let (mut unlike, mut alike) = (0, 0);
    for (column, top) in first.values().enumerate() {
        let values = values_in(below, column);
        if is_typed_column(&values) {
            let is_period =
                is_period(top) && values.iter().all(|it| Scalar::of(it) != Scalar::Text);
            unlike += usize::from(is_name(top) || is_period);
            alike +=
                usize::from(is_typed(top) && !is_period && !(has_years && year(top).is_some()));
        }
    }
    (unlike, alike)
}

pub(super) fn is_typed_column(values: &[&str]) -> bool {
    values.iter().filter(|value| is_typed(value)).count() * 2 >= values.len().max(1)
}

/// A day, a month such as `2024-01` or a season such as `2023/24`.
fn is_period(value: &str) -> bool {
    let starts_with_year =
        value.split_once(['-', '/']).is_some_and(|(start, _)| year(start).is_some());
    is_date(value) || starts_with_year && is_typed(value)
}

/// As in `country,2023,2024`.
fn has_years_as_names(records: &[Record]) -> bool {
    columns_under_years(records).is_some_and(|columns| columns.len() > 1)
}

/// `None` unless the first row's only numbers are years in order, with few years below them.
fn columns_under_years(records: &[Record]) -> Option<Vec<usize>> {
    let (first, below) = records.split_first()?;
    let typed = first.values().enumerate().filter(|(_, top)| is_typed(top));
    let (columns, years): (Vec<_>, Vec<_>) =
        typed.map(|(column, top)| Some((column, year(top)?))).collect::<Option<_>>()?;
    let has_few_years = |column: &usize| {
        below.iter().filter(|row| year(row.value(*column)).is_some()).count() * 10
            < below.len().max(1)
    };
    // Under names of groups, the same years come again.
    let once = &years
        [..years.iter().skip(1).position(|it| *it == years[0]).map_or(years.len(), |at| at + 1)];
    let is_ordered = once.is_sorted_by(|a, b| a < b) || once.is_sorted_by(|a, b| a > b);
    let repeats_whole = once.len() == years.len()
        || once.len() > 1 && years.chunks(once.len()).all(|it| it == once);
    (is_ordered && repeats_whole && columns.iter().all(has_few_years)).then_some(columns)
}

fn year(value: &str) -> Option<u16> {
    value.parse().ok().filter(|year| (1900..2100).contains(year))
}

/// A boolean or a number, or digits and punctuation as in a date, a time or a price.
pub(super) fn is_typed(value: &str) -> bool {
    match Scalar::of(value) {
        Scalar::Empty | Scalar::NullWord => false,
        Scalar::Text if is_date(value) => true,
        Scalar::Text => {
            value.contains(|it: char| it.is_ascii_digit())
                && !value.starts_with(char::is_alphabetic)
                && !value.contains(|it: char| it.is_alphabetic() && !matches!(it, 'T' | 'Z'))
        }
        _ => true,
    }
}

pub(super) fn is_name(value: &str) -> bool {
    Scalar::of(value) == Scalar::Text
        && !is_typed(value)
        && value.chars().count() < MAX_NAME_CHARACTERS
        && !value.contains("://")
        && !(value.contains('@') && value.contains('.'))
}

fn is_name_word(name: &str) -> bool {
    let last = name.rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    // "Mexico City" is a value.
    let is_city_name = name.contains(' ') && last == "City";
    !is_city_name && NAME_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last))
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
