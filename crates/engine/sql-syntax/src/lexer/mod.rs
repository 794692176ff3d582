//! Splits a statement into tokens.

mod redshift;

use crate::Dialect;
use crate::error::{At, ErrorCode, Position, Result};

/// Some are only for JSON paths, and some for row patterns, which must be read to be refused by name.
const SYMBOLS: &str =
    "<> != <= >= || -> => == && .. ( ) [ ] , . ; + - * / % = < > ? : | $ @ ! { } ^";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    /// In double quotes or backticks.
    Quoted(String),
    Text(String),
    Number,
    /// Redshift's `$1` or `:name`.
    Parameter,
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub written: &'a str,
    pub offset: usize,
    pub at: Position,
}

struct Lexer<'a> {
    text: &'a str,
    offset: usize,
    at: Position,
    /// Hive's strings have backslash escapes, and Trino's have none.
    is_hive: bool,
}

/// Each takes some hundred bytes in the syntax tree.
const MAX_TOKENS: usize = 1_000_000;

/// The last is always `End`.
pub(super) fn tokens(dialect: Dialect, text: &str) -> Result<Vec<Token<'_>>> {
    let mut lexer = Lexer { text, offset: 0, at: Position { line: 1, column: 1 }, is_hive: false };
    let mut tokens: Vec<Token<'_>> = Vec::new();
    while tokens.last().is_none_or(|last| last.kind != Kind::End) {
        if tokens.len() > MAX_TOKENS {
            return ErrorCode::Limit.err(format!(
                "The text has over {MAX_TOKENS} words, values and signs. Send it in parts"
            ));
        } else if dialect == Dialect::Redshift {
            tokens.push(lexer.redshift_token().at(lexer.at)?);
            continue;
        }
        tokens.push(lexer.token().at(lexer.at)?);
        lexer.is_hive = lexer.is_hive || starts_hive_statement(&tokens);
    }
    Ok(tokens)
}

/// `CREATE TABLE` is Hive's where its columns have types, and Trino's before a query.
fn starts_hive_statement(tokens: &[Token<'_>]) -> bool {
    let is = |token: &Token<'_>, words: &[&str]| {
        words.iter().any(|word| token.written.eq_ignore_ascii_case(word))
    };
    match tokens {
        [first, second] if is(first, &["alter"]) => !is(second, &["view"]),
        [first, second] => {
            is(first, &["create"]) && is(second, &["external", "database", "schema"])
        }
        [first, second, name @ .., open, _, kind] => {
            is(first, &["create"])
                && is(second, &["table"])
                && is(open, &["("])
                && !is(kind, &[",", ")"])
                && !name.iter().any(|token| is(token, &["(", "as", "with"]))
        }
        _ => false,
    }
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let passed = &self.rest()[..bytes];
        for character in passed.chars() {
            self.at = match character {
                '\n' => Position { line: self.at.line + 1, column: 1 },
                _ => Position { column: self.at.column + 1, ..self.at },
            };
        }
        self.offset += bytes;
        passed
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            let rest = self.rest();
            let unpadded =
                rest.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
            self.advance(if unpadded.len() < rest.len() {
                rest.len() - unpadded.len()
            } else if rest.starts_with("--") {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let unclosed = || ErrorCode::Syntax.because("The comment is never closed");
                comment.find("*/").ok_or_else(unclosed)? + 4
            } else {
                return Ok(());
            });
        }
    }

    fn token(&mut self) -> Result<Token<'a>> {
        self.skip_blanks()?;
        let (rest, offset, at) = (self.rest(), self.offset, self.at);
        let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
        let word = rest.find(|it| !is_in_word(it)).unwrap_or(rest.len());
        let number = number_length(rest);
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('\'') => self.quoted('\'').map(|(text, length)| (Kind::Text(text), length))?,
            Some(quote @ ('"' | '`')) => {
                self.quoted(quote).map(|(name, length)| (Kind::Quoted(name), length))?
            }
            Some('U' | 'u') if rest[1..].starts_with("&'") => {
                self.advance(2);
                let (text, length) = self.quoted('\'')?;
                self.advance(length);
                let (kind, written) = (Kind::Text(unicode_unescaped(&text)?), &rest[..length + 2]);
                return Ok(Token { kind, written, offset, at });
            }
            _ if number > 0 && !rest[number..].starts_with(is_in_word) => (Kind::Number, number),
            _ if word > 0 => (Kind::Word, word),
            Some(other) => match SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => (Kind::Symbol, symbol.len()),
                None => return ErrorCode::Syntax.err(format!("mismatched input '{other}'")),
            },
        };
        Ok(Token { kind, written: self.advance(length), offset, at })
    }

    /// The content, and the length as written.
    fn quoted(&self, quote: char) -> Result<(String, usize)> {
        let (mut content, mut rest) = (String::new(), self.rest()[1..].chars());
        while let Some(character) = rest.next() {
            if character == '\\' && self.is_hive && quote != '`' {
                rest = unescape(rest.as_str(), &mut content).chars();
            } else if character != quote {
                content.push(character);
            } else if rest.as_str().starts_with(quote) {
                content.extend(rest.next());
            } else {
                return Ok((content, self.rest().len() - rest.as_str().len()));
            }
        }
        ErrorCode::Syntax.err(format!("The quote {quote} is never closed"))
    }
}

/// The content of `U&'...'`, in which `\00E9` and `\+01F600` are characters.
fn unicode_unescaped(mut text: &str) -> Result<String> {
    let mut out = String::new();
    while let Some((plain, rest)) = text.split_once('\\') {
        let code = |digits: Option<&str>| char::from_u32(u32::from_str_radix(digits?, 16).ok()?);
        let (character, length) = match rest.chars().next() {
            Some('\\') => (Some('\\'), 1),
            Some('+') => (code(rest.get(1..7)), 7),
            _ => (code(rest.get(..4)), 4),
        };
        let invalid = || ErrorCode::Syntax.because("The string has an invalid Unicode escape");
        out += plain;
        out.push(character.ok_or_else(invalid)?);
        text = &rest[length..];
    }
    Ok(out + text)
}

/// Reads what follows a backslash, and returns the rest.
fn unescape<'a>(text: &'a str, out: &mut String) -> &'a str {
    let code =
        |digits: Option<&str>, radix| char::from_u32(u32::from_str_radix(digits?, radix).ok()?);
    if let Some(character) = code(text.get(..3), 8).filter(char::is_ascii) {
        out.push(character);
        return &text[3..];
    }
    if let Some(character) = code(text.get(1..5), 16).filter(|_| text.starts_with('u')) {
        out.push(character);
        return &text[5..];
    }
    let mut rest = text.chars();
    match rest.next() {
        Some('t') => out.push('\t'),
        Some('n') => out.push('\n'),
        Some('r') => out.push('\r'),
        Some('b') => out.push('\u{8}'),
        Some('0') => out.push('\0'),
        Some(kept @ ('%' | '_')) => out.extend(['\\', kept]),
        other => out.extend(other),
    }
    rest.as_str()
}

fn number_length(text: &str) -> usize {
    let digits = |from: usize| text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    if text[end..].starts_with('.') && end + digits(end + 1) > 0 {
        end += 1 + digits(end + 1);
    }
    if end > 0 && text[end..].starts_with(['e', 'E']) {
        let start = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(start) > 0 {
            end = start + digits(start);
        }
    }
    end
}
