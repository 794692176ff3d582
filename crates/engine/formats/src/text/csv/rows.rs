//! The rows of a crawled file. A crawl and a query both read them from here, and so see the same.

use std::io;

use super::records::{Dialect, Record, Records};
use super::totals::{self, Sums, Verdict};
use crate::text::stream::Text;

/// Further from the end of a file, only the first cell of a row is searched for the label of a total.
const MAX_TAIL_BYTES: usize = 4096;

/// The title and header lines above the rows.
#[derive(Clone, Default)]
pub struct Preamble {
    pub lines: usize,
    /// The cells of the header, to recognise it when it is repeated.
    pub(super) header: Vec<String>,
}

impl Preamble {
    pub fn of_lines(lines: usize) -> Self {
        Self { lines, header: Vec::new() }
    }

    /// The number of cells in the header, if there is one.
    pub fn width(&self) -> Option<usize> {
        Some(self.header.len()).filter(|it| *it > 0)
    }

    fn is_repeated_by(&self, record: &Record) -> bool {
        record.cells.len() == self.header.len() && record.values().eq(&self.header)
    }
}

pub struct CsvRows<'a> {
    pub(super) text: Text<'a>,
    dialect: Dialect,
    preamble: Preamble,
    /// In a file that SQL wrote, a row of empty values is data too.
    is_written_by_sql: bool,
    drops_total: bool,
    lines: usize,
    width: usize,
    pub(super) skipped_rows: SkippedRows,
}

/// The lines among the rows that are not data.
#[derive(Default)]
pub(super) struct SkippedRows {
    pub has_blank_rows: bool,
    /// This and the next fields are line numbers.
    pub repeated_header: Option<usize>,
    pub total: Option<usize>,
    /// A last row that may be a total, and was kept.
    pub doubtful_total: Option<usize>,
}

impl<'a> CsvRows<'a> {
    /// `text` is at its start.
    pub fn new(
        mut text: Text<'a>,
        dialect: Dialect,
        preamble: Preamble,
        drops_total: bool,
    ) -> io::Result<Self> {
        text.skip_lines(preamble.lines)?;
        let is_written_by_sql = text.is_written_by_sql();
        let drops_total = drops_total && !is_written_by_sql;
        let (lines, skipped_rows) = (preamble.lines, SkippedRows::default());
        Ok(Self {
            text,
            dialect,
            preamble,
            is_written_by_sql,
            drops_total,
            lines,
            width: 0,
            skipped_rows,
        })
    }

    /// See [`Text::split_off`].
    pub fn split_off(&mut self) -> io::Result<Option<Self>> {
        let (dialect, has_ended) = (self.dialect, self.skipped_rows.total.is_some());
        let end_of = |text: &str, length| {
            let end =
                Records::of_stream(text, false, dialect).last_end(length).filter(|_| !has_ended)?;
            // No row before this one can be the total.
            let next = Records::of_stream(&text[end..], false, dialect).next()?;
            (!next.is_blank() && !totals::is_footnote(&next)).then_some(end)
        };
        let Some(text) = self.text.split_off(end_of)? else { return Ok(None) };
        let (bytes, lines) = (text.pending().as_bytes(), self.lines);
        let lone_returns =
            memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
        self.lines += memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count();
        let (preamble, skipped_rows) = (self.preamble.clone(), SkippedRows::default());
        Ok(Some(Self { text, preamble, drops_total: false, lines, skipped_rows, ..*self }))
    }

    /// Gives `visit` the next row. `None` at the end.
    pub fn next_row<T>(&mut self, visit: impl FnOnce(&Record<'_>) -> T) -> io::Result<Option<T>> {
        loop {
            let mut records =
                Records::of_stream(self.text.pending(), self.text.is_whole(), self.dialect)
                    .after(self.lines, self.width);
            let Some(record) = records.next() else {
                if self.text.is_whole() {
                    return Ok(None);
                }
                self.text.fetch()?;
                continue;
            };
            let (end, last_line) = (record.end, record.last_line);
            if !self.is_written_by_sql && record.is_blank() {
                self.skipped_rows.has_blank_rows = true;
            } else if self.preamble.is_repeated_by(&record) {
                self.skipped_rows.repeated_header.get_or_insert(record.line);
            } else if self.skipped_rows.total.is_none() {
                let is_near_end = self.text.pending().len() - end < MAX_TAIL_BYTES;
                let may_be_total = self.drops_total
                    && (totals::starts_with_label(&record)
                        || is_near_end && totals::could_be_total(&record))
                    && record.extent() > 1
                    && records.all(|it| it.is_blank() || totals::is_footnote(&it));
                // Bytes that do not decode are reported at their own row.
                if may_be_total && !self.text.is_whole() && self.text.check_is_decoded().is_ok() {
                    self.text.fetch()?;
                    continue;
                }
                let verdict = if may_be_total && self.text.is_whole() {
                    self.classify_total(&record)?
                } else {
                    Verdict::Data
                };
                if verdict == Verdict::Total {
                    self.skipped_rows.total = Some(record.line);
                } else {
                    self.skipped_rows.doubtful_total =
                        (verdict == Verdict::Doubtful).then_some(record.line);
                    let visited = visit(&record);
                    (self.lines, self.width) = (last_line, record.cells.len());
                    self.text.advance(end);
                    return Ok(Some(visited));
                }
            }
            self.lines = last_line;
            self.text.advance(end);
        }
    }

    /// Reads the file again, so that sums are computed only for a file that ends in a possible total.
    fn classify_total(&self, last: &Record) -> io::Result<Verdict> {
        let mut above =
            Self::new(self.text.file.open()?, self.dialect, self.preamble.clone(), false)?;
        let mut sums = Sums::default();
        while above.next_row(|row| (row.line < last.line).then(|| sums.add(row)))?.is_some() {}
        Ok(sums.classify(last))
    }
}
