//! Redshift's tokens. A backslash escapes in every string, and every name is folded to lower case.

use super::{Kind, Lexer, Token, number_length};
use crate::error::{ErrorCode, Result};

const SYMBOLS: &str = "!~~* !~~ !~* ~~* ||/ !~ ~~ ~* :: <> != <= >= << >> || |/ ( ) [ ] , . ; + - * / % = < > : | @ ^ ~ & #";

impl<'a> Lexer<'a> {
    pub(super) fn redshift_token(&mut self) -> Result<Token<'a>> {
        self.skip_blanks()?;
        let (rest, offset, at) = (self.rest(), self.offset, self.at);
        let word_from = |start: usize, is_in_word: fn(char) -> bool| {
            start + rest[start..].find(|it| !is_in_word(it)).unwrap_or(rest.len() - start)
        };
        let is_plain = |it: char| it.is_alphanumeric() || it == '_';
        // In `struct<a:int>` the colon follows a name.
        let follows_word = self.text[..offset].ends_with(|it: char| is_plain(it) || it == '"');
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('\'') => string(rest, 1)?,
            Some('E' | 'e' | 'N' | 'n') if rest[1..].starts_with('\'') => string(rest, 2)?,
            Some('"') => self
                .quoted('"')
                .map(|(name, length)| (Kind::Quoted(name.to_lowercase()), length))?,
            Some('$') if rest[1..].starts_with(|it: char| it.is_ascii_digit()) => {
                (Kind::Parameter, word_from(1, |it| it.is_ascii_digit()))
            }
            Some('$') if rest[word_from(1, is_plain)..].starts_with('$') => {
                let (tag, inside) = rest.split_at(word_from(1, is_plain) + 1);
                let unclosed =
                    || ErrorCode::Syntax.because("The dollar-quoted string is never closed");
                let (text, _) = inside.split_once(tag).ok_or_else(unclosed)?;
                (Kind::Text(text.to_owned()), text.len() + 2 * tag.len())
            }
            Some(':') if rest[1..].starts_with(is_plain) && !follows_word => {
                (Kind::Parameter, word_from(1, is_plain))
            }
            _ if number_length(rest) > 0 => (Kind::Number, number_length(rest)),
            Some(first) if is_plain(first) => {
                (Kind::Word, word_from(0, |it| it.is_alphanumeric() || "_$".contains(it)))
            }
            Some(other) => match SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => (Kind::Symbol, symbol.len()),
                None => {
                    return ErrorCode::Syntax.err(format!("syntax error at or near \"{other}\""));
                }
            },
        };
        Ok(Token { kind, written: self.advance(length), offset, at })
    }
}

/// The content, which starts at `start`, and the length as written.
fn string(written: &str, start: usize) -> Result<(Kind, usize)> {
    let (bytes, mut content, mut at) = (written.as_bytes(), Vec::new(), start);
    let code = |from: usize, max: usize, radix: u32| {
        let digits = bytes[from..]
            .iter()
            .take(max)
            .take_while(|it| char::from(**it).is_digit(radix))
            .count();
        Some((u32::from_str_radix(written.get(from..from + digits)?, radix).ok()?, from + digits))
    };
    loop {
        let (byte, next) = match bytes[at..] {
            [] => return ErrorCode::Syntax.err("The quote ' is never closed"),
            [b'\'', b'\'', ..] => (b'\'', at + 2),
            [b'\'', ..] => break,
            [b'\\', b'0'..=b'7', ..] if let Some((code, end)) = code(at + 1, 3, 8) => {
                (code as u8, end)
            }
            [b'\\', b'x', ..] if let Some((code, end)) = code(at + 2, 2, 16) => (code as u8, end),
            [b'\\', b'b', ..] => (8, at + 2),
            [b'\\', b'f', ..] => (12, at + 2),
            [b'\\', b'n', ..] => (b'\n', at + 2),
            [b'\\', b'r', ..] => (b'\r', at + 2),
            [b'\\', b't', ..] => (b'\t', at + 2),
            [b'\\', other, ..] => (other, at + 2),
            [other, ..] => (other, at + 1),
        };
        content.push(byte);
        at = next;
    }
    let invalid = |_| ErrorCode::Syntax.because("The string's escapes are not valid UTF-8");
    Ok((Kind::Text(String::from_utf8(content).map_err(invalid)?), at + 1))
}
