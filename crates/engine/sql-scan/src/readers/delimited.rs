//! Text whose fields go by position: delimited, quoted, or taken apart by a pattern.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use lakebinder_formats::{Cell, CsvRows, Dialect, Grok, Preamble, Records, Text, TextKind};
use lakebinder_model::GrokClassifier;
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::{FileFormat, Type};

use super::ReadError;
use super::text::{Batch, Column, Rows};
use super::text_parser::{Dates, TextParser};
use crate::storage::StorageFormat;

enum Input {
    /// The last field is the maximum number of cells in a row.
    Crawled(CsvRows<'static>, Dialect, usize),
    Quoted(Text<'static>, Dialect),
    Lines(Text<'static>, Arc<Syntax>),
}

enum Syntax {
    Plain,
    Separated(String),
    Grok(Box<Grok>),
    Regex(fancy_regex::Regex),
}

pub(super) struct Lines {
    input: Input,
    cells: Arc<Cells>,
}

/// What the text of one field means.
struct Cells {
    text_parser: TextParser,
    /// The field delimiter, followed by the delimiter of each nesting level.
    delimiters: Vec<char>,
    escape: Option<char>,
    escapes_line_breaks: bool,
    last_takes_rest: bool,
    null: Option<String>,
    /// Only without quotes.
    empty_is_null: bool,
    trims: bool,
    skips_blank_lines: bool,
    width: usize,
}

impl Syntax {
    fn of(storage_format: &StorageFormat) -> Result<Self, ReadError> {
        let setting = |key: &str| {
            storage_format
                .get(key)
                .map(String::from)
                .ok_or_else(|| format!("its SerDe has no {key}"))
        };
        Ok(match storage_format.format {
            FileFormat::Grok => Self::Grok(Box::new(Grok::new(&GrokClassifier {
                classification: "grok".into(),
                grok_pattern: setting("input.format")?,
                custom_patterns: setting("input.grokCustomPatterns").ok(),
            })?)),
            FileFormat::Regex => {
                let flags = if storage_format.is("input.regex.case.insensitive", "true") {
                    "(?i)"
                } else {
                    ""
                };
                Self::Regex(fancy_regex::Regex::new(&format!(
                    "{flags}^(?:{})$",
                    setting("input.regex")?
                ))?)
            }
            _ => storage_format.separator.clone().map_or(Self::Plain, Self::Separated),
        })
    }
}

impl Lines {
    pub fn new(
        mut text: Text<'static>,
        preamble: Preamble,
        storage_format: Arc<StorageFormat>,
    ) -> Result<Self, ReadError> {
        let cells = Cells {
            text_parser: TextParser::new(&storage_format)?,
            delimiters: storage_format.delimiters(),
            escape: storage_format.escape(),
            escapes_line_breaks: storage_format.escapes_line_breaks(),
            last_takes_rest: storage_format.last_column_takes_rest(),
            null: (storage_format.format == FileFormat::Text).then(|| {
                storage_format.get("serialization.null.format").unwrap_or("\\N").to_owned()
            }),
            empty_is_null: storage_format.is("lakebinder.csv.emptyIsNull", "true"),
            trims: storage_format.is("lakebinder.csv.trim", "true") && !text.is_written_by_sql(),
            skips_blank_lines: storage_format.is_crawled(),
            width: storage_format.width,
        };
        let is_as_crawled = storage_format.is_crawled()
            && storage_format.text_kind() == Some(TextKind::Delimited)
            && cells.escape.is_none()
            && storage_format.separator.is_none()
            && !cells.last_takes_rest;
        let input = if is_as_crawled {
            // Detection of a totals row would add up the footer lines that the user has chosen to skip.
            let drops_total = storage_format.has_only_data_rows()
                && storage_format.count("skip.footer.line.count")? == 0;
            // A crawl has reported the overlong rows that it saw. Any other overlong row would lose cells silently.
            let is_checked = storage_format.has_only_data_rows()
                && !storage_format.is("lakebinder.csv.longRows", "true");
            let max_cells = preamble.width().filter(|_| is_checked).unwrap_or(usize::MAX);
            let rows = CsvRows::new(text, storage_format.dialect(), preamble, drops_total)?;
            Input::Crawled(rows, storage_format.dialect(), max_cells)
        } else {
            text.skip_lines(preamble.lines)?;
            match storage_format.format {
                FileFormat::QuotedText => Input::Quoted(text, storage_format.dialect()),
                _ => Input::Lines(text, Syntax::of(&storage_format)?.into()),
            }
        };
        Ok(Self { input, cells: cells.into() })
    }
}

impl Rows for Lines {
    fn split_off(&mut self) -> Result<Option<Self>, ReadError> {
        let input = match &mut self.input {
            Input::Crawled(rows, dialect, max_cells) => {
                rows.split_off()?.map(|it| Input::Crawled(it, *dialect, *max_cells))
            }
            Input::Quoted(text, dialect) => {
                let end_of =
                    |text: &str, length| Records::of_stream(text, false, *dialect).last_end(length);
                text.split_off(end_of)?.map(|it| Input::Quoted(it, *dialect))
            }
            Input::Lines(text, syntax) => {
                text.split_off_lines()?.map(|it| Input::Lines(it, Arc::clone(syntax)))
            }
        };
        Ok(input.map(|input| Self { input, cells: Arc::clone(&self.cells) }))
    }

    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, ReadError> {
        let Self { input, cells } = self;
        match input {
            Input::Crawled(rows, dialect, max_cells) => {
                let added = rows.next_row(|row| {
                    if row.cells.len() > *max_cells && row.extent() > *max_cells {
                        return Err("there are more cells than in the header; correct the file, or crawl it".into());
                    }
                    cells.add_quoted(batch, &row.cells, *dialect)
                })?;
                added.transpose().map(|it| it.is_some())
            }
            Input::Quoted(text, dialect) => loop {
                match Records::of_stream(text.pending(), text.is_whole(), *dialect).next() {
                    Some(row) => {
                        cells.add_quoted(
                            batch,
                            if row.text.is_empty() { &[] } else { &row.cells },
                            *dialect,
                        )?;
                        text.advance(row.end);
                        return Ok(true);
                    }
                    None if text.is_whole() => return Ok(false),
                    None => text.fetch()?,
                }
            },
            Input::Lines(text, syntax) => loop {
                let Some(line) = text.next_line()? else { return Ok(false) };
                let fields = match &**syntax {
                    _ if cells.skips_blank_lines && line.trim().is_empty() => continue,
                    Syntax::Plain => {
                        let used = batch
                            .columns
                            .iter()
                            .filter_map(|it| it.position)
                            .max()
                            .map_or(0, |last| last + 1);
                        let mut fields = Vec::with_capacity(used);
                        fields.extend(cells.split_row(line, 0, cells.width).take(used).map(Some));
                        fields
                    }
                    Syntax::Separated(separator) => {
                        let max = if cells.last_takes_rest { cells.width } else { usize::MAX };
                        line.splitn(max, separator.as_str()).map(Some).collect()
                    }
                    Syntax::Grok(grok) => grok.split(line)?,
                    Syntax::Regex(regex) => regex
                        .captures(line)?
                        .map(|it| it.iter().skip(1).map(|it| Some(it?.as_str())).collect())
                        .unwrap_or_default(),
                };
                return cells.add(batch, |at| *fields.get(at)?).map(|()| true);
            },
        }
    }
}

impl Cells {
    fn add_quoted(
        &self,
        batch: &mut Batch<'_>,
        cells: &[Cell<'_>],
        dialect: Dialect,
    ) -> Result<(), ReadError> {
        let is_null =
            |cell: &&Cell<'_>| self.empty_is_null && !cell.is_quoted && cell.raw.is_empty();
        batch.add_row(|column| {
            let cell = column.position.and_then(|at| cells.get(at)).filter(|it| !is_null(it));
            match cell.map(|it| it.unescaped(dialect)) {
                Some(Cow::Borrowed(field)) => self.field(field, column),
                Some(Cow::Owned(field)) => Ok(self.field(&field, column)?.into_owned()),
                None => Ok(Value::Null),
            }
        })
    }

    fn add<'a>(
        &self,
        batch: &mut Batch<'_>,
        field: impl Fn(usize) -> Option<&'a str>,
    ) -> Result<(), ReadError> {
        batch.add_row(|column| {
            column.position.and_then(&field).map_or(Ok(Value::Null), |it| self.field(it, column))
        })
    }

    #[inline]
    fn field<'a>(&self, field: &'a str, column: &Column) -> Result<Value<'a>, ReadError> {
        self.value(if self.trims { field.trim() } else { field }, &column.kind, 1, &column.dates)
    }

    /// Splits into at most `max` parts. The last part keeps its delimiters.
    fn split<'a>(
        &self,
        text: &'a str,
        level: usize,
        max: usize,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let (delimiter, escape, mut is_escaped) = (self.delimiters[level], self.escape, false);
        text.splitn(max, move |character| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && Some(character) == escape;
            !was_escaped && character == delimiter
        })
    }

    fn split_row<'a>(
        &self,
        text: &'a str,
        level: usize,
        width: usize,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        self.split(text, level, if self.last_takes_rest { width } else { usize::MAX })
    }

    fn value<'a>(
        &self,
        text: &'a str,
        kind: &Type,
        level: usize,
        dates: &Dates,
    ) -> Result<Value<'a>, ReadError> {
        let parts = || self.split(text, level, usize::MAX).filter(|_| !text.is_empty());
        let inner =
            |part, kind: &Type, levels: usize| self.value(part, kind, level + levels, dates);
        match kind {
            _ if self.null.as_deref() == Some(text) => Ok(Value::Null),
            _ if kind.is_nested()
                && level + usize::from(matches!(kind, Type::Map(_))) >= self.delimiters.len() =>
            {
                Err(format!(
                    "the type nests deeper than the {} levels that have a delimiter; \
                     hive.serialization.extend.nesting.levels gives 23",
                    self.delimiters.len() - 1
                )
                .into())
            }
            Type::Array(item) => parts().map(|part| inner(part, item, 1)).collect(),
            Type::Map(_) => {
                let ((key_type, value_type), mut entries) = (kind.key_and_value(), Vec::new());
                let mut keys = HashSet::new();
                for part in parts() {
                    let mut halves = self.split(part, level + 1, 2);
                    let written = halves.next().unwrap_or_default();
                    let key = inner(written, key_type, 2)?;
                    // Of a key that is repeated, the first value counts.
                    if !key.is_null() && keys.insert(written) {
                        let value =
                            halves.next().map_or(Ok(Value::Null), |it| inner(it, value_type, 2))?;
                        entries.push(Value::entry(key, value));
                    }
                }
                Ok(entries.into_iter().collect())
            }
            Type::Row(members) => self
                .split_row(text, level, members.len())
                .zip(members.iter())
                .map(|(part, it)| inner(part, &it.kind, 1))
                .collect(),
            _ => match self.escape.filter(|escape| text.contains(*escape)) {
                None => self.text_parser.dated_value(text, kind, Some(dates)),
                Some(escape) => Ok(self
                    .text_parser
                    .dated_value(&self.unescaped(text, escape), kind, Some(dates))?
                    .into_owned()),
            },
        }
    }

    fn unescaped(&self, text: &str, escape: char) -> String {
        let mut rest = text.chars();
        let next = || {
            let character = rest.next()?;
            Some(match (character == escape).then(|| rest.next()).flatten() {
                Some('n') if self.escapes_line_breaks => '\n',
                Some('r') if self.escapes_line_breaks => '\r',
                escaped => escaped.unwrap_or(character),
            })
        };
        std::iter::from_fn(next).collect()
    }
}
