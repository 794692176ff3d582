//! Splits text into records. Unlike a CSV reader, it tells how each cell was written.

use std::borrow::Cow;

use crate::text::MOST_COLUMNS;

/// A quote that is still open after this much of a sample is taken for an ordinary character.
const MOST_OPEN_QUOTE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: char,
    pub quote: Option<char>,
    pub has_backslash_escapes: bool,
}

pub struct Cell<'a> {
    /// Doubled and escaped quotes are left as they are.
    pub raw: &'a str,
    pub is_quoted: bool,
    /// Whether there are spaces around its quotes.
    pub is_padded: bool,
}

impl<'a> Cell<'a> {
    pub fn value(&self) -> &'a str {
        self.raw.trim()
    }

    pub fn unescaped(&self, dialect: Dialect) -> Cow<'a, str> {
        let Some(quote) = dialect.quote.filter(|_| self.is_quoted) else { return self.raw.into() };
        let is_escape = |it| it == quote || it == '\\' && dialect.has_backslash_escapes;
        if !self.raw.contains(is_escape) {
            return self.raw.into();
        }
        let (mut text, mut rest) = (String::new(), self.raw.chars().peekable());
        while let Some(character) = rest.next() {
            let escaped =
                rest.next_if(|next| is_escape(character) && (*next == quote || *next == character));
            text.push(escaped.unwrap_or(character));
        }
        text.into()
    }
}

#[derive(Default)]
pub struct Record<'a> {
    /// One more than the most columns, at most.
    pub cells: Vec<Cell<'a>>,
    /// From 1, as an editor counts.
    pub line: usize,
    pub last_line: usize,
    pub end: usize,
    /// Whether a cell opens a quote that does not close where the cell does.
    pub has_stray_quote: bool,
}

impl<'a> Record<'a> {
    pub fn values(&self) -> impl Iterator<Item = &'a str> {
        self.cells.iter().map(Cell::value)
    }

    pub fn value(&self, column: usize) -> &'a str {
        self.cells.get(column).map_or("", Cell::value)
    }

    /// How many cells there are up to the last that is not empty.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.value().is_empty()).map_or(0, |last| last + 1)
    }

    pub fn filled(&self) -> usize {
        self.values().filter(|value| !value.is_empty()).count()
    }
}

#[derive(Clone)]
pub struct Records<'a> {
    text: &'a str,
    is_whole: bool,
    dialect: Dialect,
    position: usize,
    lines: usize,
    most_open_quote_bytes: usize,
}

enum Quoted<'a> {
    /// The cell, and what follows it.
    Closed(Cell<'a>, &'a str),
    Stray,
    Open,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, is_whole: bool, dialect: Dialect) -> Self {
        Self {
            text,
            is_whole,
            dialect,
            position: 0,
            lines: 0,
            most_open_quote_bytes: MOST_OPEN_QUOTE_BYTES,
        }
    }

    /// For a reader that will fetch more of the file until a quote closes.
    pub fn of_stream(text: &'a str, is_whole: bool, dialect: Dialect) -> Self {
        Self { most_open_quote_bytes: usize::MAX, ..Self::new(text, is_whole, dialect) }
    }

    fn unpadded(&self, text: &'a str) -> &'a str {
        text.trim_start_matches(|it| it == ' ' && it != self.dialect.delimiter)
    }

    /// `None` if the cell does not start with a quote.
    fn quoted(&self, text: &'a str) -> Option<Quoted<'a>> {
        let Dialect { delimiter, quote, has_backslash_escapes } = self.dialect;
        let (quote, opening) = (quote?, self.unpadded(text));
        let inside = opening.strip_prefix(quote)?;
        let mut characters = inside.char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            if character == '\\' && has_backslash_escapes {
                characters.next();
            } else if character == quote && characters.next_if(|it| it.1 == quote).is_none() {
                let after = &inside[at + quote.len_utf8()..];
                let rest = self.unpadded(after);
                if !rest.is_empty() && !rest.starts_with([delimiter, '\r', '\n']) {
                    return Some(Quoted::Stray);
                }
                let is_padded = opening.len() < text.len() || rest.len() < after.len();
                let cell = Cell { raw: &inside[..at], is_quoted: true, is_padded };
                return Some(Quoted::Closed(cell, rest));
            }
        }
        let may_close = !self.is_whole && inside.len() < self.most_open_quote_bytes;
        Some(if may_close { Quoted::Open } else { Quoted::Stray })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    /// Never gives a record that the end of a sample cuts.
    fn next(&mut self) -> Option<Record<'a>> {
        let delimiter = self.dialect.delimiter;
        let mut rest = Some(&self.text[self.position..]).filter(|rest| !rest.is_empty())?;
        let mut record = Record { line: self.lines + 1, ..Record::default() };
        record.last_line = record.line;
        loop {
            let cell;
            (cell, rest) = match self.quoted(rest) {
                Some(Quoted::Open) => return None,
                Some(Quoted::Closed(cell, rest)) => {
                    record.last_line +=
                        cell.raw.matches(['\r', '\n']).count() - cell.raw.matches("\r\n").count();
                    (cell, rest)
                }
                stray => {
                    record.has_stray_quote |= stray.is_some();
                    let end = rest.find([delimiter, '\r', '\n']).unwrap_or(rest.len());
                    (Cell { raw: &rest[..end], is_quoted: false, is_padded: false }, &rest[end..])
                }
            };
            if record.cells.len() <= MOST_COLUMNS {
                record.cells.push(cell);
            }
            match rest.strip_prefix(delimiter) {
                Some(next) => rest = next,
                None if rest.is_empty() && !self.is_whole => return None,
                None => break,
            }
        }
        let line_end = if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) };
        record.end = self.text.len() - rest.len() + line_end;
        (self.position, self.lines) = (record.end, record.last_line);
        Some(record)
    }
}
