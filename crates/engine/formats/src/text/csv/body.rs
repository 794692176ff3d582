//! What the rows below the header hold, and what is odd about them.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::Column;
use super::format::CsvFeature;
use super::records::{Cell, Dialect, Record};
use super::totals;

pub(super) struct Body {
    dialect: Dialect,
    /// How many cells a row should have.
    width: usize,
    trims: bool,
    pub columns: Vec<Column>,
    pub habits: BTreeSet<CsvFeature>,
    pub is_quoted: bool,
    pub rows: u64,
    /// For each number of cells: how many rows have it, and the line of the first.
    lengths: BTreeMap<usize, (u64, usize)>,
    /// The same, without the empty cells that end a row.
    extents: BTreeMap<usize, (u64, usize)>,
    first_stray_quote: Option<usize>,
    /// The line of the first row that reads as a total.
    total: Option<usize>,
}

impl Body {
    pub fn new(dialect: Dialect, width: usize, trims: bool) -> Self {
        Self {
            dialect,
            width,
            trims,
            columns: Vec::new(),
            habits: BTreeSet::new(),
            is_quoted: false,
            rows: 0,
            lengths: BTreeMap::new(),
            extents: BTreeMap::new(),
            first_stray_quote: None,
            total: None,
        }
    }

    pub fn add(&mut self, record: &Record) {
        let extent = record.extent();
        self.rows += 1;
        self.lengths.entry(record.cells.len()).or_insert((0, record.line)).0 += 1;
        self.extents.entry(extent).or_insert((0, record.line)).0 += 1;
        if record.has_stray_quote {
            self.first_stray_quote.get_or_insert(record.line);
        }
        if record.last_line > record.line {
            self.habits.insert(CsvFeature::QuotedLineBreaks);
        }
        if self.total.is_none() && totals::starts_with_bare_label(record) {
            self.total = Some(record.line);
        }
        if self.columns.len() < extent {
            self.columns.resize_with(extent, Column::default);
        }
        let quote = self.dialect.quote.and_then(|it| u8::try_from(it).ok().filter(u8::is_ascii));
        let may_have_escapes =
            quote.is_none_or(|it| memchr::memchr2(it, b'\\', record.text.as_bytes()).is_some());
        for (position, cell) in record.cells.iter().enumerate() {
            let value = if self.trims { cell.value() } else { cell.raw };
            if self.trims && cell.is_padded || value.len() < cell.raw.len() {
                self.habits.insert(CsvFeature::Padding);
            }
            if may_have_escapes {
                self.note_quotes(cell);
            }
            if let Some(column) = self.columns.get_mut(position) {
                column.add(value, record.line);
            }
        }
    }

    fn note_quotes(&mut self, cell: &Cell) {
        self.is_quoted |= cell.is_quoted;
        let escapes = self.dialect.escape.is_some();
        if !escapes && cell.raw.as_bytes().contains(&b'\\') {
            self.habits.insert(CsvFeature::Backslashes);
        }
        if self.dialect.quote.is_some_and(|quote| cell.raw.contains(quote)) {
            self.habits.insert(match (cell.is_quoted, escapes) {
                (false, _) => CsvFeature::QuotesInPlainCells,
                (true, false) => CsvFeature::DoubledQuotes,
                (true, true) => CsvFeature::EscapedQuotes,
            });
        }
    }

    /// A separator that ends every line makes no column, and a few rows that are too long add none.
    pub fn column_count(&self, named: Option<usize>) -> usize {
        let Some(named) = named else { return self.width };
        let is_usual = |(_, (rows, _)): &(&usize, &(u64, usize))| rows * 2 > self.rows;
        let usual = self.extents.iter().find(is_usual).map_or(0, |(&extent, _)| extent);
        named.max(self.columns.len().min(self.width)).max(usual)
    }

    pub fn has_more_cells_than(&self, count: usize) -> bool {
        self.extents.range(count + 1..).next().is_some()
    }

    pub fn warnings(&self, count: usize) -> Vec<String> {
        let sum = |(rows, line): (u64, usize), (more, other): (u64, usize)| {
            (rows + more, line.min(other))
        };
        let short = self.lengths.range(..count).map(|(_, seen)| *seen).reduce(sum);
        let long =
            self.extents.range(count.min(self.width) + 1..).map(|(_, seen)| *seen).reduce(sum);
        let rows = |what: &str, (rows, line): (u64, usize)| {
            format!("{rows} of its rows {what}, the first at line {line}")
        };
        let warnings = [
            short.map(|seen| rows(&format!("have fewer than {count} cells"), seen)),
            long.map(|seen| rows(&format!("have more than {} cells", count.min(self.width)), seen)),
            self.first_stray_quote
                .map(|line| format!("line {line} opens a quote that does not end with its cell")),
            self.total.map(|line| format!("line {line} looks like a total, but is read as a row: only a last row that has the sums of all the others is skipped")),
        ];
        warnings.into_iter().flatten().collect()
    }
}
