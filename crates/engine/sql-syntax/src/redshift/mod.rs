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
