//! Finds the rows of a JSON file as it streams by. What a path leads to is a row or, if it is an array, its items are.

use std::io;
use std::ops::Range;

use lakebinder_model::excerpt;

use super::lexer::{JsonError, Lexer, MAX_DEPTH, too_deep};
use super::path::{JsonPath, Step};
use crate::text::stream::Text;

pub struct JsonRows<'a> {
    pub(super) text: Text<'a>,
    pub(super) walk: Walk,
    /// The length of the last row and what led to it, which stay pending until the next is asked for.
    taken: usize,
}

pub(super) struct Walk {
    steps: Vec<Step>,
    /// The objects and arrays around the current position, outermost first.
    open: Vec<Container>,
    has_started: bool,
    /// Whether each row has been an object on a line of its own.
    pub is_lines: bool,
    pub is_lenient: bool,
}

#[derive(Clone, Copy)]
struct Container {
    close: u8,
    position: PathPosition,
    index: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum PathPosition {
    /// On the path, after this many steps.
    After(usize),
    Row,
    OffPath,
}

enum Found {
    Row(Range<usize>),
    Other,
    End,
}

impl<'a> JsonRows<'a> {
    pub fn new(text: Text<'a>, path: JsonPath) -> Self {
        let is_lines = path.steps.is_empty();
        let walk = Walk {
            steps: path.steps,
            open: Vec::new(),
            has_started: false,
            is_lines,
            is_lenient: false,
        };
        Self { text, walk, taken: 0 }
    }

    /// A row may have what only [`super::strict_json`] makes valid.
    pub fn next_row(&mut self) -> io::Result<Option<&str>> {
        let row = self.read_row(|lexer| lexer.skip_value(0))?;
        Ok(row.map(|row| &self.text.pending()[row]))
    }

    fn is_between_documents(&mut self) -> bool {
        self.text.advance(std::mem::take(&mut self.taken));
        self.walk.steps.is_empty() && self.walk.open.is_empty()
    }

    /// A shortcut for a row that is a document of its own. `read` gives its length, unless it cannot take what comes
    /// next in the text, for which there is [`Self::next_row`].
    pub fn next_document<T>(&mut self, read: impl FnOnce(&str) -> Option<(T, usize)>) -> Option<T> {
        let (row, length) = self.is_between_documents().then(|| read(self.text.pending()))??;
        (self.taken, self.walk.has_started) = (length, true);
        Some(row)
    }

    /// See [`Text::split_off`]. It cuts where one line closes an object and the next opens one. If that is within a
    /// document after all, the rows that are split off end in an error.
    pub fn split_off(&mut self) -> io::Result<Option<Self>> {
        let end_of = |text: &str, length: usize| {
            let end = memchr::memmem::rfind(&text.as_bytes()[..length], b"\n{")?;
            text[..end].trim_end().ends_with('}').then_some(end + 1)
        };
        let piece = if self.is_between_documents() && self.walk.has_started {
            self.text.split_off(end_of)?
        } else {
            None
        };
        Ok(piece.map(|text| {
            let mut rows = Self::new(text, JsonPath { text: "$".into(), steps: Vec::new() });
            rows.walk.has_started = true;
            rows
        }))
    }

    /// `read` consumes one value. It is called again if the text read so far ends inside that value.
    pub(super) fn read_row(
        &mut self,
        mut read: impl FnMut(&mut Lexer<'_>) -> Result<(), JsonError>,
    ) -> io::Result<Option<Range<usize>>> {
        loop {
            self.text.advance(std::mem::take(&mut self.taken));
            let mut lexer = Lexer::new(self.text.pending(), self.text.is_whole());
            let found = self.walk.step(&mut lexer, &mut read);
            let at = lexer.at;
            self.walk.is_lenient |= lexer.is_lenient;
            match found {
                Ok(Found::End) => return Ok(None),
                Ok(Found::Other) => self.taken = at,
                Ok(Found::Row(row)) => {
                    self.taken = at;
                    return Ok(Some(row));
                }
                Err(JsonError::Truncated) if !self.text.is_whole() => self.text.fetch()?,
                Err(error) => return Err(io::Error::other(self.explain(error, at))),
            }
        }
    }

    fn explain(&self, error: JsonError, at: usize) -> String {
        let (line, text) = (self.text.line_at(at), self.text.pending());
        match error {
            JsonError::Truncated => format!("its JSON is cut short at line {line}"),
            JsonError::Limit(why) => format!("{why} at line {line}"),
            JsonError::Syntax(why) => {
                let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                let start = line_start.max(text.floor_char_boundary(at.saturating_sub(20)));
                let near = excerpt(text[start..].lines().next().unwrap_or_default().trim());
                format!("its JSON is not valid at line {line}: {why}, near '{near}'")
            }
        }
    }
}

impl Walk {
    /// Takes a row, a scalar or a bracket. A step that fails changes nothing.
    fn step(
        &mut self,
        lexer: &mut Lexer<'_>,
        read: &mut impl FnMut(&mut Lexer<'_>) -> Result<(), JsonError>,
    ) -> Result<Found, JsonError> {
        let position = match self.open.last().copied() {
            None => {
                if self.has_started && lexer.peek()? == Some(b',') {
                    (lexer.at, lexer.is_lenient) = (lexer.at + 1, true);
                }
                match lexer.peek()? {
                    Some(_) => PathPosition::After(0),
                    None => return Ok(Found::End),
                }
            }
            Some(outer) if lexer.has_next(outer.close, outer.index == 0)? => {
                let key = (outer.close == b'}').then(|| lexer.key()).transpose()?;
                self.position_in(outer, key.as_deref())
            }
            Some(_) => {
                self.open.pop();
                return Ok(Found::Other);
            }
        };
        let (first, start) = (lexer.byte()?, lexer.at);
        let position = match position {
            PathPosition::After(done) if done == self.steps.len() && first != b'[' => {
                PathPosition::Row
            }
            position => position,
        };
        let (mut found, mut opened) = (Found::Other, None);
        match (position, first) {
            (PathPosition::Row, b'n' | b'N') => lexer.skip_value(0)?,
            (PathPosition::Row, _) => {
                read(lexer)?;
                let breaks = |text: &str| memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
                self.is_lines = self.is_lines
                    && self.open.is_empty()
                    && first == b'{'
                    && (!self.has_started || breaks(&lexer.text[..start]))
                    && !breaks(&lexer.text[start..lexer.at]);
                found = Found::Row(start..lexer.at);
            }
            _ if self.open.len() > MAX_DEPTH => return Err(too_deep(MAX_DEPTH)),
            (_, b'{' | b'[') => {
                lexer.at += 1;
                opened = Some(Container {
                    close: if first == b'{' { b'}' } else { b']' },
                    position,
                    index: 0,
                });
            }
            _ => lexer.skip_value(0)?,
        }
        if let Some(outer) = self.open.last_mut() {
            outer.index += 1;
        }
        self.open.extend(opened);
        self.has_started = true;
        Ok(found)
    }

    /// The position of the next member or item, relative to the path.
    fn position_in(&self, outer: Container, key: Option<&str>) -> PathPosition {
        let PathPosition::After(done) = outer.position else { return PathPosition::OffPath };
        let is_on_path = match (&self.steps[done..], key) {
            ([] | [Step::EveryItem], None) => return PathPosition::Row,
            ([Step::EveryChild, ..], _) | ([Step::EveryItem, ..], None) => true,
            ([Step::Index(index), ..], None) => *index == outer.index,
            ([Step::Key(wanted), ..], Some(key)) => wanted == key,
            _ => false,
        };
        if is_on_path { PathPosition::After(done + 1) } else { PathPosition::OffPath }
    }
}
