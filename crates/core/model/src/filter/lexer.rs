use super::{Comparison, ParseError};

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    /// A keyword, a key, or an unquoted number, date or boolean. The parser decides which.
    Word(String),
    SingleQuoted(String),
    DoubleQuoted(String),
    Backquoted(String),
    Compare(Comparison),
    Open,
    Close,
    Comma,
    End,
}

pub(super) struct Token {
    pub kind: Kind,
    pub offset: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backslash {
    EscapesQuote,
    Plain,
}

/// Longer symbols come first, so that `<=` is not read as `<`.
const COMPARISONS: [(&str, Comparison); 8] = [
    ("<=", Comparison::LessOrEqual),
    (">=", Comparison::GreaterOrEqual),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("==", Comparison::Equal),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

/// The last token is always [`Kind::End`].
pub(super) fn tokens(text: &str, backslash: Backslash) -> Result<Vec<Token>, ParseError> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let quoted = |kind: fn(String) -> Kind| {
            let (content, length) = unquote(rest, first, backslash)
                .ok_or_else(|| ParseError::new(offset, "this quote is never closed"))?;
            Ok((kind(content), length))
        };
        let (kind, length) = match first {
            '(' => (Kind::Open, 1),
            ')' => (Kind::Close, 1),
            ',' => (Kind::Comma, 1),
            '\'' => quoted(Kind::SingleQuoted)?,
            '"' => quoted(Kind::DoubleQuoted)?,
            '`' => quoted(Kind::Backquoted)?,
            _ if is_word_character(first) => {
                let length = word_length(rest);
                (Kind::Word(rest[..length].to_owned()), length)
            }
            _ => COMPARISONS
                .into_iter()
                .find(|(symbol, _)| rest.starts_with(symbol))
                .map(|(symbol, comparison)| (Kind::Compare(comparison), symbol.len()))
                .ok_or_else(|| {
                    ParseError::new(offset, format!("unexpected character {first:?}"))
                })?,
        };
        tokens.push(Token { kind, offset });
        rest = rest[length..].trim_start();
    }
    tokens.push(Token { kind: Kind::End, offset: text.len() });
    Ok(tokens)
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '+' | '.' | ':' | '$')
}

/// An unquoted timestamp is one word despite the space in it.
fn word_length(text: &str) -> usize {
    let run =
        |text: &str| text.find(|character| !is_word_character(character)).unwrap_or(text.len());
    let starts_with_digit =
        |text: &str| text.starts_with(|character: char| character.is_ascii_digit());
    let first = run(text);
    match text[first..].strip_prefix(' ').map(|after| &after[..run(after)]) {
        Some(time) if starts_with_digit(text) && starts_with_digit(time) && time.contains(':') => {
            first + 1 + time.len()
        }
        _ => first,
    }
}

/// The content of the quoted text that `text` starts with, and its length with the quotes.
fn unquote(text: &str, quote: char, backslash: Backslash) -> Option<(String, usize)> {
    let mut content = String::new();
    let mut characters = text.char_indices().skip(1).peekable();
    while let Some((offset, character)) = characters.next() {
        let may_escape =
            character == quote || (character == '\\' && backslash == Backslash::EscapesQuote);
        if may_escape && characters.next_if(|(_, next)| *next == quote).is_some() {
            content.push(quote);
        } else if character == quote {
            return Some((content, offset + 1));
        } else {
            content.push(character);
        }
    }
    None
}
