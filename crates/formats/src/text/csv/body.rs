//! What the rows below the header hold, and what is odd about them.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::Column;
use super::format::Habit;
use super::records::{Cell, Dialect, Record};

pub(super) struct Body<'a> {
    dialect: Dialect,
    /// How many cells a row should have.
    width: usize,
    trims: bool,
    pub columns: Vec<Column<'a>>,
    pub habits: BTreeSet<Habit>,
    pub is_quoted: bool,
    pub rows: u64,
    pub end: usize,
    /// For each number of cells: how many rows have it, and the line of the first.
    lengths: BTreeMap<usize, (u64, usize)>,
    /// The same, without the empty cells that end a row.
    extents: BTreeMap<usize, (u64, usize)>,
    first_stray_quote: Option<usize>,
    /// The last row's line, if it reads as a total.
    total: Option<usize>,
}

impl<'a> Body<'a> {
    pub fn new(dialect: Dialect, width: usize, trims: bool) -> Self {
        Self {
            dialect,
            width,
            trims,
            columns: Vec::new(),
            habits: BTreeSet::new(),
            is_quoted: false,
            rows: 0,
            end: 0,
            lengths: BTreeMap::new(),
            extents: BTreeMap::new(),
            first_stray_quote: None,
            total: None,
        }
    }

    pub fn add(&mut self, record: &Record<'a>) {
        self.end = record.end;
        let extent = record.extent();
        if extent == 0 {
            self.habits.insert(Habit::BlankRows);
            return;
        }
        self.rows += 1;
        self.lengths.entry(record.cells.len()).or_insert((0, record.line)).0 += 1;
        self.extents.entry(extent).or_insert((0, record.line)).0 += 1;
        if record.has_stray_quote {
            self.first_stray_quote.get_or_insert(record.line);
        }
        if record.last_line > record.line {
            self.habits.insert(Habit::QuotedLineBreaks);
        }
        let label = record.value(0).trim_end_matches(':');
        let is_total = ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(label));
        self.total = is_total.then_some(record.line);
        if self.columns.len() < extent {
            self.columns.resize_with(extent, Column::default);
        }
        for (position, cell) in record.cells.iter().enumerate() {
            self.note_habits(cell);
            if let Some(column) = self.columns.get_mut(position) {
                column.add(if self.trims { cell.value() } else { cell.raw }, record.line);
            }
        }
    }

    fn note_habits(&mut self, cell: &Cell) {
        self.is_quoted |= cell.is_quoted;
        if self.trims && (cell.is_padded || cell.value().len() < cell.raw.len()) {
            self.habits.insert(Habit::Padding);
        }
        let escapes = self.dialect.has_backslash_escapes;
        if !escapes && cell.raw.contains('\\') {
            self.habits.insert(Habit::Backslashes);
        }
        if self.dialect.quote.is_some_and(|quote| cell.raw.contains(quote)) {
            self.habits.insert(match (cell.is_quoted, escapes) {
                (false, _) => Habit::QuotesInPlainCells,
                (true, false) => Habit::DoubledQuotes,
                (true, true) => Habit::EscapedQuotes,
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
            self.total.map(|line| format!("line {line} looks like a total, and is read as a row")),
        ];
        warnings.into_iter().flatten().collect()
    }
}
