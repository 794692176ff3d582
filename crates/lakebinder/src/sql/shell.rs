//! The interactive shell. A statement runs once a semicolon ends it.

use std::os::unix::fs::DirBuilderExt;

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::Session;
use crate::output::printable;

const MAX_HISTORY: usize = 1000;

pub(super) fn run(session: &mut Session) -> Result<()> {
    let mut editor =
        DefaultEditor::with_config(Config::builder().max_history_size(MAX_HISTORY)?.build())?;
    // The shell works without a history, wherever none can be kept.
    let folder = dirs::state_dir().or_else(dirs::data_local_dir).map(|it| it.join("lakebinder"));
    let history = folder
        .filter(|it| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(it).is_ok())
        .map(|it| it.join("sql_history"));
    let _ = history.as_ref().map(|file| editor.load_history(file));
    eprintln!("End a statement with ';'. USE NAME; picks a database, and Ctrl-D leaves.");
    let mut text = String::new();
    loop {
        let name = printable(session.options.database.as_deref().unwrap_or("sql"));
        let prompt = if text.is_empty() {
            format!("{name}> ")
        } else {
            format!("{:>width$}> ", "-", width = name.chars().count())
        };
        match editor.readline(&prompt) {
            Ok(line)
                if text.is_empty()
                    && ["exit", "quit"].contains(&line.trim().trim_end_matches(';')) =>
            {
                return Ok(());
            }
            Ok(line) => text.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        let (statements, rest) = lakebinder_sql_syntax::split_statements(&text);
        for statement in statements {
            editor.add_history_entry(format!("{statement};"))?;
            let _ = history.as_ref().map(|file| editor.append_history(file));
            if let Err(error) = session.execute(statement) {
                eprintln!("{error:#}");
                break;
            }
        }
        text = rest.to_owned();
    }
}
