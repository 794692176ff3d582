//! A parser's position among the tokens.

use super::lexer::{Kind, Token};
use super::{MAX_DEPTH, ParseError};

pub(super) type Parsed<T> = Result<T, ParseError>;

pub(super) struct Cursor<'a> {
    tokens: &'a [Token],
    next: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Self { tokens, next: 0 }
    }

    pub fn peek(&self, ahead: usize) -> &'a Token {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub fn skip(&mut self, count: usize) {
        self.next += count;
    }

    pub fn take(&mut self, kind: &Kind) -> bool {
        let found = self.peek(0).kind == *kind;
        self.skip(found.into());
        found
    }

    pub fn take_keyword(&mut self, keyword: &str) -> bool {
        let found =
            matches!(&self.peek(0).kind, Kind::Word(word) if word.eq_ignore_ascii_case(keyword));
        self.skip(found.into());
        found
    }

    pub fn expect(&mut self, kind: &Kind, wanted: &str) -> Parsed<()> {
        if self.take(kind) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    pub fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.take_keyword(keyword) { Ok(()) } else { Err(self.expected(keyword)) }
    }

    pub fn check_depth(&self, depth: usize) -> Parsed<()> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("it is nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    pub fn expected(&self, wanted: &str) -> ParseError {
        self.error(format!("expected {wanted}"))
    }

    pub fn error(&self, reason: String) -> ParseError {
        ParseError::new(self.peek(0).offset, reason)
    }
}
