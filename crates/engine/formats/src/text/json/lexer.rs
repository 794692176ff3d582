//! Walks JSON that may be cut short. Unlike a JSON library, it takes what scripts and people add:
//! comments, a Markdown fence, a comma after the last item, `NaN` and `Infinity`.

use std::borrow::Cow;

pub(super) const MAX_DEPTH: usize = 128;

pub(super) enum JsonError {
    /// The text ends before the value does.
    Truncated,
    Syntax(&'static str),
    /// Valid JSON that makes no table.
    Limit(String),
}

#[derive(Clone, Copy)]
pub(super) enum Word {
    Null,
    Boolean,
    Integer,
    Fraction,
}

pub(super) struct Lexer<'a> {
    pub text: &'a str,
    pub at: usize,
    is_whole: bool,
    /// Whether it has met something that JSON does not allow.
    pub is_lenient: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, is_whole: bool) -> Self {
        Self { text, at: 0, is_whole, is_lenient: false }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The first byte of the next token, or `None` at the end of the file.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>, JsonError> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                Some(b'/' | b'#' | b'`') => self.skip_comment()?,
                Some(byte) => return Ok(Some(*byte)),
                None if self.is_whole => return Ok(None),
                None => return Err(JsonError::Truncated),
            }
        }
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, JsonError> {
        self.peek()?.ok_or(JsonError::Truncated)
    }

    #[cold]
    fn skip_comment(&mut self) -> Result<(), JsonError> {
        let rest = self.rest();
        let length = match rest {
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map(|end| end + 4),
            [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..] => {
                memchr::memchr2(b'\n', b'\r', rest).or(self.is_whole.then_some(rest.len()))
            }
            _ if rest.len() < 3 && !self.is_whole => None,
            _ => return Err(JsonError::Syntax("expected a value")),
        };
        self.at += length.ok_or(JsonError::Truncated)?;
        self.is_lenient = true;
        Ok(())
    }

    /// What stands between the quotes, with its escapes.
    #[inline]
    pub fn string(&mut self) -> Result<&'a str, JsonError> {
        let (quote, start) = (self.byte()?, self.at + 1);
        let (bytes, mut at) = (self.text.as_bytes(), start);
        loop {
            let rest = bytes.get(at..).ok_or(JsonError::Truncated)?;
            // Most strings end before a vector search would pay.
            let near =
                rest.iter().take(12).position(|it| *it == quote || matches!(it, b'\\' | b'\n'));
            at += near
                .or_else(|| memchr::memchr3(quote, b'\\', b'\n', rest))
                .ok_or(JsonError::Truncated)?;
            match bytes[at] {
                b'\\' => at += 2,
                b'\n' => return Err(JsonError::Syntax("a string does not end on its line")),
                _ => break,
            }
        }
        self.at = at + 1;
        Ok(&self.text[start..at])
    }

    /// What is written without quotes.
    #[inline]
    pub fn bare(&mut self) -> Result<&'a str, JsonError> {
        let ends = |byte: &u8| {
            matches!(
                byte,
                0..=b' '
                    | b','
                    | b'}'
                    | b']'
                    | b'{'
                    | b'['
                    | b':'
                    | b'='
                    | b';'
                    | b'/'
                    | b'\\'
                    | b'#'
            )
        };
        let (start, rest) = (self.at, self.rest());
        match rest.iter().position(ends).or(self.is_whole.then_some(rest.len())) {
            Some(0) => Err(JsonError::Syntax("expected a value")),
            Some(length) => {
                self.at += length;
                Ok(&self.text[start..self.at])
            }
            None => Err(JsonError::Truncated),
        }
    }

    #[inline]
    pub fn word(&mut self) -> Result<(Word, &'a str), JsonError> {
        let text = self.bare()?;
        let word = number(text.as_bytes()).or_else(|| {
            self.is_lenient |= matches!(text, "NaN" | "Infinity" | "-Infinity");
            match text {
                "null" | "NaN" => Some(Word::Null),
                "true" | "false" => Some(Word::Boolean),
                "Infinity" | "-Infinity" => Some(Word::Fraction),
                _ => None,
            }
        });
        word.map(|word| (word, text)).ok_or(JsonError::Syntax("expected a value"))
    }

    /// Inside an object or array, goes to its next member or item. False after its end.
    #[inline]
    pub fn has_next(&mut self, close: u8, is_first: bool) -> Result<bool, JsonError> {
        let mut next = self.byte()?;
        if !is_first && next != close {
            if next != b',' {
                return Err(JsonError::Syntax("expected a comma or a closing bracket"));
            }
            self.at += 1;
            next = self.byte()?;
            self.is_lenient |= next == close;
        }
        self.at += usize::from(next == close);
        Ok(next != close)
    }

    /// Also consumes the colon.
    #[inline]
    pub fn key(&mut self) -> Result<Cow<'a, str>, JsonError> {
        if self.byte()? != b'"' {
            return Err(JsonError::Syntax("a key must be in double quotes"));
        }
        let key = self.string()?;
        if self.byte()? != b':' {
            return Err(JsonError::Syntax("expected a colon"));
        }
        self.at += 1;
        Ok(unescaped(key))
    }

    pub fn skip_value(&mut self, depth: usize) -> Result<(), JsonError> {
        let close = match self.byte()? {
            b'"' => return self.string().map(drop),
            _ if depth > MAX_DEPTH => return Err(too_deep(MAX_DEPTH)),
            b'{' => b'}',
            b'[' => b']',
            _ => return self.word().map(drop),
        };
        self.at += 1;
        let mut is_first = true;
        while self.has_next(close, std::mem::take(&mut is_first))? {
            if close == b'}' {
                self.key()?;
            }
            self.skip_value(depth + 1)?;
        }
        Ok(())
    }
}

pub(super) fn too_deep(max_depth: usize) -> JsonError {
    JsonError::Limit(format!("it nests over {max_depth} levels deep"))
}

/// As JSON's grammar has it.
#[inline]
pub(super) fn number(text: &[u8]) -> Option<Word> {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|it| it.is_ascii_digit()).count();
        (count > 0).then(|| &text[count..])
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let rest = unsigned.strip_prefix(b"0").or_else(|| after_digits(unsigned))?;
    if rest.is_empty() {
        return Some(Word::Integer);
    }
    let rest = match rest.strip_prefix(b".").map_or(Some(rest), after_digits)? {
        [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..] => after_digits(power)?,
        rest => rest,
    };
    rest.is_empty().then_some(Word::Fraction)
}

/// An escape that JSON lacks stands for its own character.
#[inline]
pub(super) fn unescaped(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|it| it == b'\\') {
        return text.into();
    }
    let (mut units, mut rest) = (Vec::new(), text.chars());
    while let Some(character) = rest.next() {
        let plain = match (character == '\\').then(|| rest.next()).flatten() {
            None => character,
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('u')
                if let Some(Ok(unit)) =
                    rest.as_str().get(..4).map(|it| u16::from_str_radix(it, 16)) =>
            {
                units.push(unit);
                rest.nth(3);
                continue;
            }
            Some(other) => other,
        };
        units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units).into()
}
