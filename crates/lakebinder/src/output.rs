//! What commands print.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Output {
    /// Print JSON instead
    #[arg(long, global = true, env = "LAKEBINDER_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    pub json: bool,
}

impl Output {
    pub fn print<T: Serialize>(
        &self,
        reply: &T,
        render_text: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let text =
            if self.json { serde_json::to_string_pretty(reply)? } else { render_text(reply) };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}

/// Replaces the last line of progress, on a terminal. No text clears it.
pub fn show_progress(text: &str) {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K{}", printable(text));
    }
}

/// Other users wrote some of what is printed, and it must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// As in "1 table" and "2 tables".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rows in aligned columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    aligned(rows.into_iter().map(Vec::from), |_| false).trim_fmt()
}

/// Columns are two spaces apart, and as wide as a terminal shows their text.
pub fn aligned(
    rows: impl Iterator<Item = Vec<String>>,
    is_number: impl Fn(usize) -> bool,
) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.add_rows(rows.map(|row| Vec::from_iter(row.iter().map(|cell| printable(cell)))));
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if is_number(position) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_after_wide_and_combining_characters() {
        let rows = [["東京", "a"], ["e\u{301}", "b"], ["x\ny\u{1b}z", ""]]
            .map(|row| row.map(String::from));
        assert_eq!(table(rows), "東京   a\ne\u{301}      b\nx y z");
    }
}
