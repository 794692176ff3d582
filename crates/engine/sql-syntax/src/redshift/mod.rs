//! Redshift's statements and types. Its queries have the same syntax tree as Athena's.

mod command;
mod types;

pub use self::command::*;
pub use self::types::{PG_TYPES, PgType};
pub use crate::parser::redshift::{RESERVED, parse_commands, parse_expression, parse_type};

/// A name that is read back as it is.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|it: char| it.is_ascii_lowercase() || it == '_')
        && name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_')
        && !RESERVED.split(' ').any(|it| it == name);
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// PostgreSQL reads a `bytea` in hex after `\x`, and otherwise with `\\` and octal escapes. Gives the first form.
pub fn bytea_as_hex(text: &str) -> crate::Result<String> {
    if text.starts_with("\\x") {
        return Ok(text.into());
    }
    let (mut hex, mut rest) = (String::from("\\x"), text.as_bytes());
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return Ok(hex),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', ..] => {
                return crate::ErrorCode::InvalidCast.err("invalid input syntax for type bytea");
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        hex.extend(
            [byte >> 4, byte & 15].into_iter().filter_map(|it| char::from_digit(it.into(), 16)),
        );
    }
}
