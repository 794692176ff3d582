//! What the readers of text share: rows into columns, and words into values.

use std::sync::Arc;

use base64::Engine;
use datafusion::arrow::array::ArrayRef;
use lakebinder_formats::{NULL_WORDS, Text};
use lakebinder_model::{ColumnMapping, excerpt};

use super::{BATCH_ROWS, Batches, Request, Unread};
use crate::functions::date_formats::DateFormat;
use crate::storage::{FileFormat, Reading};
use crate::types::arrays::Builder;
use crate::types::{Type, Value, decimal, text, time};

const BATCH_BYTES: usize = 32 << 20;

pub(super) struct Column {
    pub name: String,
    pub kind: Type,
    /// In a row of delimited text.
    pub position: Option<usize>,
}

/// The columns that are being filled.
pub(super) struct Batch<'a> {
    pub columns: &'a [Column],
    builders: Vec<Builder>,
}

impl Batch<'_> {
    pub fn add_row<'v>(
        &mut self,
        mut value: impl FnMut(&Column) -> Result<Value<'v>, Unread>,
    ) -> Result<(), Unread> {
        for (column, builder) in self.columns.iter().zip(&mut self.builders) {
            builder.push(
                &value(column)
                    .map_err(|Unread(cause)| format!("in column {}, {cause}", column.name))?,
            )?;
        }
        Ok(())
    }
}

pub(super) trait Rows: Send + 'static {
    /// False at the end of the file.
    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, Unread>;
}

pub(super) fn open<R: Rows>(
    request: &Request<'_>,
    rows: fn(Text, Arc<Reading>) -> Result<R, Unread>,
) -> Result<Batches, Unread> {
    let (file, reading) = (&request.split.file, &request.split.file.partition.reading);
    let encoding = reading.get("lakebinder.encoding").or(reading.get("serialization.encoding"));
    let mut text = Text::open(&file.url(), file.open(&request.table.session)?, encoding)?;
    let by_header = match reading.mapping {
        ColumnMapping::Header => super::header::read(request, &mut text)?,
        _ => None,
    };
    let mut skipped =
        0..if by_header.is_some() { 0 } else { reading.count("skip.header.line.count")? };
    while skipped.next().is_some() && text.next_line()?.is_some() {}
    if let count @ 1.. = reading.count("skip.footer.line.count")? {
        text.drop_last_lines(count)?;
    }
    let columns = request.each_column().zip(request.columns);
    let columns: Vec<_> = columns
        .map(|(it, at)| Column {
            name: it.name.clone(),
            kind: it.kind.clone(),
            position: by_header.as_ref().unwrap_or(&reading.positions)[*at],
        })
        .collect();
    let (mut rows, mut done) = (rows(text, Arc::clone(reading))?, 0);
    let mut next = move || -> Result<Option<(Vec<ArrayRef>, usize)>, Unread> {
        let (mut batch, mut count) = (
            Batch {
                columns: &columns,
                builders: columns.iter().map(|it| Builder::new(&it.kind)).collect(),
            },
            0,
        );
        let is_full = |batch: &Batch<'_>, count| {
            count == BATCH_ROWS
                || count % 16 == 1
                    && batch.builders.iter().map(Builder::bytes).sum::<usize>() > BATCH_BYTES
        };
        while !is_full(&batch, count)
            && rows
                .read_row(&mut batch)
                .map_err(|Unread(cause)| format!("at row {}, {cause}", done + count + 1))?
        {
            count += 1;
        }
        done += count;
        Ok((count > 0).then(|| (batch.builders.into_iter().map(Builder::finish).collect(), count)))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// How one file writes the values that are not nested.
pub(super) struct Words {
    format: FileFormat,
    null_words: Vec<String>,
    has_decimal_commas: bool,
    timestamp_formats: Vec<DateFormat>,
    /// Hive reads what does not fit as NULL. Where nobody has declared the type, that would hide a wrong guess.
    is_lenient: bool,
}

impl Words {
    pub fn new(reading: &Reading) -> Result<Self, Unread> {
        let listed: Vec<String> =
            reading.get("lakebinder.nullValues").map_or(Ok(Vec::new()), serde_json::from_str)?;
        let formats = reading.get("timestamp.formats").into_iter().flat_map(|all| all.split(','));
        let is_of_hive =
            matches!(reading.format, FileFormat::Text | FileFormat::Regex | FileFormat::Grok);
        Ok(Self {
            format: reading.format,
            null_words: listed
                .into_iter()
                .chain(
                    NULL_WORDS
                        .iter()
                        .filter(|_| reading.is_crawled() && reading.format != FileFormat::Json)
                        .map(|it| it.to_string()),
                )
                .collect(),
            has_decimal_commas: reading.is("lakebinder.csv.decimalSeparator", ","),
            timestamp_formats: formats
                .filter(|it| *it != "millis")
                .map(|it| DateFormat::java(it.trim()))
                .collect::<Result<_, _>>()?,
            is_lenient: is_of_hive && !reading.is_crawled()
                || reading.is("use.null.for.invalid.data", "true"),
        })
    }

    pub fn value<'a>(&self, written: &'a str, kind: &Type) -> Result<Value<'a>, Unread> {
        if kind.is_text() {
            return Ok(text::parse(written, kind).into());
        }
        let word = written.trim();
        let is_null = || word.is_empty() || self.null_words.iter().any(|it| it == word);
        match self.typed(word, kind) {
            Some(value) if !value.double().is_nan() || !is_null() => Ok(value),
            _ if self.is_lenient || is_null() => Ok(Value::Null),
            _ => Err(format!("'{}' is not {kind}", excerpt(written)).into()),
        }
    }

    fn typed(&self, word: &str, kind: &Type) -> Option<Value<'static>> {
        let plain = |word: &str| text::parse(word, kind).map(Value::into_owned);
        match kind {
            Type::Boolean => plain(word).filter(|_| word.len() > 1),
            Type::Binary => Some(
                base64::prelude::BASE64_STANDARD
                    .decode(word)
                    .unwrap_or_else(|_| word.into())
                    .into(),
            ),
            Type::Date => {
                plain(word.get(..10).filter(|_| word[10..].starts_with([' ', 'T'])).unwrap_or(word))
                    .or_else(|| {
                        text::fitting_integer(
                            word.parse().ok().filter(|_| self.format != FileFormat::Text)?,
                            kind,
                        )
                    })
            }
            Type::Timestamp(digits) => {
                let moment = self
                    .timestamp_formats
                    .iter()
                    .find_map(|it| it.read(word))
                    .or_else(|| Some(time::parse_timestamp(word, &[' ', 'T'])?.0));
                // Quoted CSV counts milliseconds. So does JSON, once seconds would be beyond the year 5000.
                let in_seconds =
                    self.format == FileFormat::Json && word.split('.').next()?.len() < 12;
                let counted =
                    || decimal::parse(word, if in_seconds { 6 } else { 3 })?.try_into().ok();
                Some(
                    time::round(moment.map(time::Moment::instant).or_else(counted)?, *digits)
                        .into(),
                )
            }
            _ if kind.is_integer() => plain(word).or_else(|| {
                let (whole, fraction) = word.split_once('.')?;
                let is_dropped =
                    |digit: u8| digit == b'0' || self.is_lenient && digit.is_ascii_digit();
                plain(whole).filter(|_| fraction.bytes().all(is_dropped))
            }),
            // Beside decimal commas, a point groups thousands.
            _ if self.has_decimal_commas => {
                (!word.contains('.')).then(|| plain(&word.replace(',', ".")))?
            }
            _ => plain(word),
        }
    }
}
