//! Finds the delimiter, and how quotes are escaped.

use std::collections::BTreeMap;

use super::Options;
use super::records::{Dialect, Record, Records};
use crate::text::sample::Sample;
use crate::text::scalar::Scalar;

/// In a tie the later delimiter wins, because it is rarer inside values.
const DELIMITERS: [char; 5] = [',', '|', ';', '\t', '\u{1}'];
const HEAD_RECORDS: usize = 200;

/// The first records that are not blank, in one dialect.
pub(super) struct Head<'a> {
    pub dialect: Dialect,
    pub records: Vec<Record<'a>>,
    /// The commonest number of cells, not counting records of one cell unless all are.
    pub width: usize,
}

/// The delimiter that Excel's `sep=` line names.
pub(super) fn declared_delimiter(text: &str) -> Option<char> {
    let line = text.split(['\r', '\n']).next()?.trim_matches('"');
    let mut rest = line.strip_prefix("sep=").or_else(|| line.strip_prefix("SEP="))?.chars();
    rest.next().filter(|&delimiter| rest.all(|it| it == delimiter || it == ' '))
}

pub(super) fn most_common(numbers: impl Iterator<Item = usize>) -> Option<usize> {
    let mut counts = BTreeMap::<usize, usize>::new();
    numbers.for_each(|number| *counts.entry(number).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(number, _)| number)
}

impl<'a> Head<'a> {
    pub fn detect(sample: &Sample<'a>, options: &Options) -> Option<Self> {
        let given = options.delimiter.or_else(|| declared_delimiter(sample.text));
        let candidates = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let usable = candidates.iter().filter(|&&it| Some(it) != options.quote);
        // A delimiter that does not occur cannot win, and trying it would scan each whole line as one cell.
        let usable =
            usable.filter(|it| given.is_some() || **it == ',' || sample.text.contains(**it));
        let has_escaped_quote =
            options.quote.is_some_and(|it| sample.text.contains(&format!("\\{it}")));
        let heads = usable.map(|&delimiter| {
            let dialect = Dialect { delimiter, quote: options.quote, escape: None };
            let strays = |dialect| {
                let records = Records::new(sample.text, sample.is_whole, dialect);
                records.filter(|record| record.has_stray_quote).count()
            };
            let escaped = Dialect { escape: Some('\\'), ..dialect };
            let is_escaped = has_escaped_quote && strays(escaped) < strays(dialect);
            Self::new(sample, if is_escaped { escaped } else { dialect })
        });
        heads.max_by_key(Self::score)
    }

    pub fn new(sample: &Sample<'a>, dialect: Dialect) -> Self {
        let records: Vec<_> = Records::new(sample.text, sample.is_whole, dialect)
            .skip(usize::from(declared_delimiter(sample.text).is_some()))
            .filter(|record| !record.is_blank())
            .take(HEAD_RECORDS)
            .collect();
        let widths = records.iter().map(|record| record.cells.len()).filter(|&width| width > 1);
        Self { dialect, width: most_common(widths).unwrap_or(1), records }
    }

    /// Ranks by the share of regular records, then by the share of typed cells, which a wrong delimiter breaks up.
    fn score(&self) -> (usize, usize, bool) {
        if self.width == 1 {
            return (0, 0, self.dialect.delimiter == ',');
        }
        let points = |record: &Record| match record.cells.len() {
            1 => 0,
            width if width == self.width && !record.has_stray_quote => 3,
            _ => 1,
        };
        let regular = self.records.iter().map(points).sum::<usize>() * 1000 / self.records.len();
        let values = || self.records.iter().flat_map(Record::values);
        let has_other = |value: &str| value.contains([';', '\t', '\u{1}']);
        let typed = values().filter(|value| Scalar::of(value) != Scalar::Text).count();
        let unsplit = values().filter(|value| has_other(value)).count();
        (regular, typed.saturating_sub(unsplit) * 1000 / values().count(), unsplit == 0)
    }
}
