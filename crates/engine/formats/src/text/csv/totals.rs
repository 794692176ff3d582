//! A last row that adds up the others.

use super::records::Record;
use crate::text::numbers::plain_number;

const LABELS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "totaal",
    "totale",
    "totalt",
    "razem",
    "итого",
    "всего",
    "合计",
    "合計",
    "总计",
    "합계",
];
const DECIMAL_SEPARATORS: [char; 2] = ['.', ','];

fn label<'a>(record: &Record<'a>) -> &'a str {
    record.values().find(|value| !value.is_empty()).unwrap_or_default()
}

/// What follows the label at the start of `text`.
fn after_label(text: &str) -> Option<String> {
    // This runs for every row, and nearly all fail here.
    let start = text.as_bytes().first_chunk::<3>()?.map(|it| it.to_ascii_lowercase());
    if start.is_ascii() && !LABELS.iter().any(|it| it.as_bytes().first_chunk() == Some(&start))
        || text.len() > 40
    {
        return None;
    }
    let text = text.to_lowercase();
    let mut rests = LABELS.iter().filter_map(|label| text.strip_prefix(label));
    rests
        .find(|rest| !rest.starts_with(char::is_alphanumeric))
        .map(|it| it.trim_matches([':', ' ']).to_owned())
}

/// Such as `Total` or `Total sales`, in its first cell that is filled.
pub(super) fn starts_with_label(record: &Record) -> bool {
    after_label(label(record)).is_some()
}

pub(super) fn starts_with_bare_label(record: &Record) -> bool {
    after_label(label(record)).is_some_and(|rest| rest.is_empty())
}

fn has_label(record: &Record) -> bool {
    record.values().any(|it| after_label(it).is_some())
}

/// Whether it has a label anywhere, or nothing but numbers and an empty first cell.
pub(super) fn could_be_total(record: &Record) -> bool {
    let is_number =
        |it: &str| DECIMAL_SEPARATORS.into_iter().any(|decimal| number(it, decimal).is_some());
    has_label(record)
        || record.value(0).is_empty() && record.values().all(|it| it.is_empty() || is_number(it))
}

/// What can stand below a total, such as the source of the figures.
pub(super) fn is_footnote(record: &Record) -> bool {
    record.extent() == 1 && record.value(0).contains(char::is_alphabetic)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Data,
    /// It has no label, and its one sum may be chance.
    Doubtful,
    Total,
}

/// The sum of each column, for each decimal separator.
#[derive(Default)]
pub(super) struct Sums {
    columns: Vec<[f64; 2]>,
    rows: u64,
}

/// Returns the number and its rounding error, which is half a unit of its last digit.
fn number(value: &str, decimal: char) -> Option<(f64, f64)> {
    let bare = value.trim_matches(|it: char| it.is_whitespace() || "$€£¥%".contains(it));
    let plain =
        plain_number(bare, decimal).or_else(|| (decimal == '.').then(|| bare.to_owned()))?;
    let decimal_places = plain.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Some((
        plain.parse().ok().filter(|it: &f64| it.is_finite())?,
        0.5 * 0.1_f64.powi(decimal_places as i32),
    ))
}

impl Sums {
    pub fn add(&mut self, row: &Record) {
        self.rows += 1;
        self.columns.resize(self.columns.len().max(row.cells.len()), [0.0; 2]);
        for (sums, value) in self.columns.iter_mut().zip(row.values()) {
            for (sum, decimal) in sums.iter_mut().zip(DECIMAL_SEPARATORS) {
                *sum += number(value, decimal).map_or(0.0, |it| it.0);
            }
        }
    }

    pub fn classify(&self, last: &Record) -> Verdict {
        let under = |way: usize| {
            let are_sums =
                Vec::from_iter(last.values().zip(&self.columns).filter_map(|(value, sums)| {
                    let (total, rounding) =
                        number(value, DECIMAL_SEPARATORS[way]).filter(|it| it.0 != 0.0)?;
                    Some((total - sums[way]).abs() <= rounding + total.abs() * 1e-9)
                }));
            match (are_sums.iter().filter(|it| **it).count(), are_sums.len()) {
                (0, _) => Verdict::Data,
                _ if self.rows < 2 && !starts_with_bare_label(last) => Verdict::Data,
                // The others may be averages.
                (sums, all) if has_label(last) && sums * 2 >= all => Verdict::Total,
                (sums, all) if sums < all => Verdict::Data,
                (2.., _) if self.rows > 2 => Verdict::Total,
                _ => Verdict::Doubtful,
            }
        };
        under(0).max(under(1))
    }
}
