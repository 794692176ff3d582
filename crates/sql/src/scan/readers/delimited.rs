//! Text whose fields go by position: delimited, quoted, or taken apart by a pattern.

use std::borrow::Cow;
use std::sync::Arc;

use lakebinder_formats::{Dialect, Grok, Records, Text};
use lakebinder_model::GrokClassifier;

use super::Unread;
use super::text::{Batch, Rows, Words};
use crate::storage::{FileFormat, Reading};
use crate::types::{Type, Value};

enum Syntax {
    Plain,
    Quoted(Dialect),
    Grok(Box<Grok>),
    Regex(fancy_regex::Regex),
}

pub(super) struct Lines {
    text: Text,
    syntax: Syntax,
    cells: Cells,
}

/// What the text of one field means.
struct Cells {
    words: Words,
    /// Between fields, and then at each level inside them.
    delimiters: Vec<char>,
    escape: Option<char>,
    null: Option<String>,
    trims: bool,
    is_crawled: bool,
    width: usize,
}

impl Lines {
    pub fn new(text: Text, reading: Arc<Reading>) -> Result<Self, Unread> {
        let setting = |key: &str| {
            reading.get(key).map(String::from).ok_or_else(|| format!("its SerDe has no {key}"))
        };
        let syntax = match reading.format {
            FileFormat::QuotedText => {
                let has_backslash_escapes =
                    reading.has_backslash_escapes().map_err(|error| error.message)?;
                Syntax::Quoted(Dialect {
                    delimiter: reading.character("separatorChar").unwrap_or(','),
                    quote: reading.character("quoteChar").or(Some('"')),
                    has_backslash_escapes,
                })
            }
            FileFormat::Grok => {
                let (grok_pattern, custom_patterns) =
                    (setting("input.format")?, setting("input.grokCustomPatterns").ok());
                Syntax::Grok(Box::new(Grok::new(&GrokClassifier {
                    classification: "grok".into(),
                    grok_pattern,
                    custom_patterns,
                })?))
            }
            FileFormat::Regex => Syntax::Regex(fancy_regex::Regex::new(&format!(
                "^(?:{})$",
                setting("input.regex")?
            ))?),
            _ if reading.may_have_quotes() => Syntax::Quoted(Dialect {
                delimiter: reading.delimiters()[0],
                quote: Some('"'),
                has_backslash_escapes: false,
            }),
            _ => Syntax::Plain,
        };
        let is_plain = reading.format == FileFormat::Text;
        let cells = Cells {
            words: Words::new(&reading)?,
            delimiters: reading.delimiters(),
            escape: reading.character("escape.delim").filter(|_| is_plain),
            null: is_plain
                .then(|| reading.get("serialization.null.format").unwrap_or("\\N").to_owned()),
            trims: reading.is("lakebinder.csv.trim", "true"),
            is_crawled: reading.is_crawled(),
            width: reading.width,
        };
        Ok(Self { text, syntax, cells })
    }
}

impl Rows for Lines {
    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, Unread> {
        let Self { text, syntax, cells } = self;
        loop {
            let is_row = if let Syntax::Quoted(dialect) = syntax {
                let Some(record) =
                    Records::of_stream(text.pending(), text.is_whole(), *dialect).next()
                else {
                    if text.is_whole() {
                        return Ok(false);
                    }
                    text.fetch()?;
                    continue;
                };
                let fields: Vec<Cow<'_, str>> =
                    record.cells.iter().map(|cell| cell.unescaped(*dialect)).collect();
                let is_row =
                    cells.add(batch, &fields.iter().map(|it| Some(&**it)).collect::<Vec<_>>())?;
                text.advance(record.end);
                is_row
            } else {
                let Some(line) = text.next_line()? else { return Ok(false) };
                let fields = match syntax {
                    Syntax::Plain | Syntax::Quoted(_) => cells.split(line, 0).map(Some).collect(),
                    _ if line.trim().is_empty() => continue,
                    Syntax::Grok(grok) => grok.split(line)?,
                    Syntax::Regex(regex) => regex
                        .captures(line)?
                        .map(|it| it.iter().skip(1).map(|it| Some(it?.as_str())).collect())
                        .unwrap_or(vec![None]),
                };
                cells.add(batch, &fields)?
            };
            if is_row {
                return Ok(true);
            }
        }
    }
}

impl Cells {
    /// False if the row is blank. In a table of one column, an empty line is a value.
    fn add(&self, batch: &mut Batch<'_>, fields: &[Option<&str>]) -> Result<bool, Unread> {
        let is_blank = match self.is_crawled {
            true => fields.iter().all(|field| field.is_some_and(|it| it.trim().is_empty())),
            false => self.width > 1 && fields == [Some("")],
        };
        if !is_blank {
            batch.add_row(|column| match column.position.and_then(|at| *fields.get(at)?) {
                Some(field) => {
                    self.value(if self.trims { field.trim() } else { field }, &column.kind, 1)
                }
                None => Ok(Value::Null),
            })?;
        }
        Ok(!is_blank)
    }

    fn split<'a>(&self, text: &'a str, level: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        let (delimiter, escape, mut is_escaped) =
            (self.delimiters.get(level).copied(), self.escape, false);
        text.split(move |character| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && Some(character) == escape;
            !was_escaped && Some(character) == delimiter
        })
    }

    fn value<'a>(&self, text: &'a str, kind: &Type, level: usize) -> Result<Value<'a>, Unread> {
        let parts = || self.split(text, level).filter(|_| !text.is_empty());
        match kind {
            _ if self.null.as_deref() == Some(text) => Ok(Value::Null),
            Type::Array(item) => parts().map(|part| self.value(part, item, level + 1)).collect(),
            Type::Map(entry) => parts().map(|part| self.value(part, entry, level + 1)).collect(),
            Type::Row(members) => self
                .split(text, level)
                .zip(members.iter())
                .map(|(part, it)| self.value(part, &it.kind, level + 1))
                .collect(),
            _ => match self.escape.filter(|escape| text.contains(*escape)) {
                None => self.words.value(text, kind),
                Some(escape) => {
                    let mut rest = text.chars();
                    let plain: String = std::iter::from_fn(|| {
                        rest.next().and_then(|it| if it == escape { rest.next() } else { Some(it) })
                    })
                    .collect();
                    Ok(self.words.value(&plain, kind)?.into_owned())
                }
            },
        }
    }
}
