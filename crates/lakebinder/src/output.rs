//! What commands print.

use std::io::{IsTerminal, Write};

use anyhow::Result;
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
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(reply)? } else { for_people(reply) };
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
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()))
            .collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
