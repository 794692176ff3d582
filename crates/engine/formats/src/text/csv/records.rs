//! Splits text into records. Unlike a CSV reader, it tells how each cell was written.

use std::borrow::Cow;

use crate::text::MAX_COLUMNS;

/// A quote that is still open after this much of a sample is taken for an ordinary character.
const MAX_OPEN_QUOTE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: char,
    pub quote: Option<char>,
    /// Inside quotes, it can stand before a quote or itself.
    pub escape: Option<char>,
}

pub struct Cell<'a> {
    /// Doubled and escaped quotes are left as they are.
    pub raw: &'a str,
    pub is_quoted: bool,
    /// Whether there are spaces around its quotes.
    pub is_padded: bool,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn value(&self) -> &'a str {
        match self.raw.as_bytes() {
            [b'!'..=b'~', .., b'!'..=b'~'] => self.raw,
            _ => self.raw.trim(),
        }
    }

    #[inline]
    pub fn unescaped(&self, dialect: Dialect) -> Cow<'a, str> {
        let Some(quote) = dialect.quote.filter(|_| self.is_quoted) else { return self.raw.into() };
        let is_escape = |it| it == quote || Some(it) == dialect.escape;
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
    /// At most `MAX_COLUMNS + 1` cells are kept.
    pub cells: Vec<Cell<'a>>,
    /// As it is written, without the end of its line.
    pub text: &'a str,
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

    /// Also true of the line that opens or closes a Markdown code block.
    pub(super) fn is_blank(&self) -> bool {
        let is_fence = |it: &str| {
            it.strip_prefix("```").is_some_and(|it| it.chars().all(char::is_alphanumeric))
        };
        self.values().all(str::is_empty) || self.cells.len() == 1 && is_fence(self.text.trim_end())
    }

    /// Whether a space follows each delimiter, as in a sentence.
    pub(super) fn is_prose(&self) -> bool {
        let mut later = self.cells.iter().skip(1).filter(|it| !it.raw.is_empty()).peekable();
        later.peek().is_some() && later.all(|it| it.raw.starts_with(' ') || it.is_padded)
    }
}

#[derive(Clone)]
pub struct Records<'a> {
    text: &'a str,
    is_whole: bool,
    dialect: Dialect,
    position: usize,
    lines: usize,
    usual_width: usize,
    max_open_quote_bytes: usize,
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
            usual_width: 0,
            max_open_quote_bytes: MAX_OPEN_QUOTE_BYTES,
        }
    }

    /// For a reader that will fetch more of the file until a quote closes.
    pub fn of_stream(text: &'a str, is_whole: bool, dialect: Dialect) -> Self {
        Self { max_open_quote_bytes: usize::MAX, ..Self::new(text, is_whole, dialect) }
    }

    /// Where the last record ends that does so within the first `length` bytes. It looks only at quotes and line feeds.
    pub fn last_end(&self, length: usize) -> Option<usize> {
        let (bytes, quote) =
            (&self.text.as_bytes()[..length], self.dialect.quote.map(u8::try_from));
        let quote = quote.map_or(Some(None), |it| it.ok().filter(u8::is_ascii).map(Some))?;
        let (mut outside, mut end) = (0, None);
        while outside < length {
            let next = quote
                .and_then(|it| memchr::memchr(it, &bytes[outside..]))
                .map_or(length, |it| outside + it);
            end = memchr::memrchr(b'\n', &bytes[outside..next]).map(|it| outside + it + 1).or(end);
            if next == length {
                break;
            }
            let before =
                self.text[..next].trim_end_matches(|it| it == ' ' && self.dialect.delimiter != ' ');
            let starts_cell =
                before.is_empty() || before.ends_with([self.dialect.delimiter, '\r', '\n']);
            outside = match self.quoted(&self.text[next..]).filter(|_| starts_cell) {
                Some(Quoted::Closed(_, rest)) => self.text.len() - rest.len(),
                Some(Quoted::Open) => break,
                Some(Quoted::Stray) | None => next + 1,
            };
        }
        end
    }

    /// For text that comes after `lines` lines, whose rows have `usual_width` cells.
    pub(super) fn after(self, lines: usize, usual_width: usize) -> Self {
        Self { lines, usual_width, ..self }
    }

    #[inline]
    fn unpadded(&self, text: &'a str) -> &'a str {
        let spaces = text.bytes().take_while(|it| *it == b' ' && self.dialect.delimiter != ' ');
        &text[spaces.count()..]
    }

    #[inline]
    fn plain_cell_end(&self, text: &str) -> usize {
        let delimiter = self.dialect.delimiter;
        let end = match u8::try_from(delimiter).ok().filter(u8::is_ascii) {
            Some(delimiter) => first_of(text.as_bytes(), [delimiter, b'\n', b'\r']),
            None => text.find([delimiter, '\r', '\n']),
        };
        end.unwrap_or(text.len())
    }

    /// The offset of the next quote or escape character.
    #[inline]
    fn find_special(&self, text: &str, quote: char) -> Option<usize> {
        let escape = self.dialect.escape.unwrap_or(quote);
        match quote.is_ascii() && escape.is_ascii() {
            true => memchr::memchr2(quote as u8, escape as u8, text.as_bytes()),
            false => text.find([quote, escape]),
        }
    }

    /// `None` if the cell does not start with a quote.
    #[inline]
    fn quoted(&self, text: &'a str) -> Option<Quoted<'a>> {
        let (quote, opening) = (self.dialect.quote?, self.unpadded(text));
        let inside = after(opening, quote)?;
        let mut unread = inside;
        while let Some(at) = self.find_special(unread, quote) {
            let mut characters = unread[at..].chars();
            if characters.next() != Some(quote) || after(characters.as_str(), quote).is_some() {
                characters.next();
                unread = characters.as_str();
                continue;
            }
            let (closed, rest) = (characters.as_str(), self.unpadded(characters.as_str()));
            if !rest.is_empty() && !rest.starts_with([self.dialect.delimiter, '\r', '\n']) {
                return Some(Quoted::Stray);
            }
            let is_padded = opening.len() < text.len() || rest.len() < closed.len();
            let raw = &inside[..inside.len() - unread.len() + at];
            return Some(Quoted::Closed(Cell { raw, is_quoted: true, is_padded }, rest));
        }
        let may_close = !self.is_whole && inside.len() < self.max_open_quote_bytes;
        Some(if may_close { Quoted::Open } else { Quoted::Stray })
    }
}

/// Looks at eight bytes at a time. Most cells are too short for a call of `memchr3` to pay.
#[inline]
fn first_of(bytes: &[u8], wanted: [u8; 3]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (number, word) in words.iter().enumerate() {
        let differences = wanted.map(|it| u64::from_le_bytes(*word) ^ (ONES * u64::from(it)));
        let zeros =
            differences.iter().fold(0, |all, it| all | it.wrapping_sub(ONES) & !it & ONES << 7);
        if zeros != 0 {
            return Some(8 * number + zeros.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|it| wanted.contains(it)).map(|it| 8 * words.len() + it)
}

/// As `strip_prefix`, which is several times slower for a character that is not known when compiling.
#[inline]
fn after(text: &str, first: char) -> Option<&str> {
    let mut characters = text.chars();
    (characters.next() == Some(first)).then_some(characters.as_str())
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    /// Never returns a record that the end of a sample truncates.
    fn next(&mut self) -> Option<Record<'a>> {
        let delimiter = self.dialect.delimiter;
        let mut rest = Some(&self.text[self.position..]).filter(|rest| !rest.is_empty())?;
        let cells = Vec::with_capacity(self.usual_width);
        let mut record = Record { cells, line: self.lines + 1, ..Record::default() };
        record.last_line = record.line;
        loop {
            let cell;
            (cell, rest) = match self.quoted(rest) {
                Some(Quoted::Open) => return None,
                Some(Quoted::Closed(cell, rest)) => {
                    let bytes = cell.raw.as_bytes();
                    let breaks = memchr::memchr2_iter(b'\r', b'\n', bytes);
                    record.last_line +=
                        breaks.filter(|at| !bytes[*at..].starts_with(b"\r\n")).count();
                    (cell, rest)
                }
                stray => {
                    record.has_stray_quote |= stray.is_some();
                    let end = self.plain_cell_end(rest);
                    (Cell { raw: &rest[..end], is_quoted: false, is_padded: false }, &rest[end..])
                }
            };
            if record.cells.len() <= MAX_COLUMNS {
                record.cells.push(cell);
            }
            match after(rest, delimiter) {
                Some(next) => rest = next,
                None if !self.is_whole && matches!(rest, "" | "\r") => return None,
                None => break,
            }
        }
        let line_end = if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) };
        record.text = &self.text[self.position..self.text.len() - rest.len()];
        record.end = self.text.len() - rest.len() + line_end;
        (self.position, self.lines) = (record.end, record.last_line);
        Some(record)
    }
}
