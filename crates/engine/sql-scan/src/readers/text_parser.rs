//! Parses a field of a text file as a value of its column's type.

use std::collections::HashMap;

use base64::Engine;
use lakebinder_formats::{DATES_PARAMETER, DateOrder, NULL_WORDS, TextKind, plain_number};
use lakebinder_model::{Column, excerpt};
use lakebinder_sql_functions::date_formats::DateFormat;
use lakebinder_sql_functions::{Value, decimal, text, time};
use lakebinder_sql_syntax::{FileFormat, Type};

use super::ReadError;
use crate::storage::StorageFormat;

/// Enough to tell a whole number from a fraction, with room for 19 digits before the point.
const FRACTION_DIGITS: u8 = 18;

/// The parts of a column in which a crawl found dates, which are converted to ISO text when they are read.
#[derive(Default)]
pub(super) struct Dates {
    order: Option<DateOrder>,
    fields: HashMap<String, Dates>,
}

impl Dates {
    pub fn of(column: &Column) -> Result<Self, ReadError> {
        let mut all = Self::default();
        for (key, order) in column.parameters.iter().flatten() {
            if let Some(path) = key.strip_prefix(DATES_PARAMETER) {
                let fields = path.split('.').skip(1);
                let own = fields.fold(&mut all, |outer, field| {
                    outer.fields.entry(field.to_owned()).or_default()
                });
                own.order = Some(DateOrder::parse(order)?);
            }
        }
        Ok(all)
    }

    pub fn of_field(&self, name: &str) -> Option<&Self> {
        self.fields.get(name)
    }
}

/// How one file writes the values that are not nested.
pub(super) struct TextParser {
    format: FileFormat,
    null_words: Vec<String>,
    numbers: Numbers,
    timestamp_formats: Vec<DateFormat>,
    has_short_booleans: bool,
    has_base64: bool,
    /// Hive reads an invalid value as NULL. If a crawler inferred the type, that would hide a wrong inference.
    is_lenient: bool,
    drops_fractions: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Plain,
    /// They may have thousands separators, where that leaves no doubt.
    Formatted,
    DecimalPoints,
    DecimalCommas,
}

impl TextParser {
    pub fn new(storage_format: &StorageFormat) -> Result<Self, ReadError> {
        let (format, is_crawled) = (storage_format.format, storage_format.is_crawled());
        let mut null_words: Vec<String> = storage_format
            .get("lakebinder.nullValues")
            .map_or(Ok(Vec::new()), serde_json::from_str)?;
        if is_crawled && format != FileFormat::Json {
            null_words.extend(NULL_WORDS.iter().map(|it| it.to_string()));
        }
        // A comma inside a format follows a backslash.
        let formats =
            storage_format.get("timestamp.formats").unwrap_or_default().replace("\\,", "\0");
        let formats = formats.split(',').map(str::trim).filter(|it| !matches!(*it, "" | "millis"));
        let is_of_hive = matches!(format, FileFormat::Text | FileFormat::Regex | FileFormat::Grok);
        let is_lenient =
            is_of_hive && !is_crawled || storage_format.is("use.null.for.invalid.data", "true");
        Ok(Self {
            format,
            null_words,
            numbers: match storage_format.get("lakebinder.csv.decimalSeparator") {
                Some(",") => Numbers::DecimalCommas,
                Some(".") => Numbers::DecimalPoints,
                _ if is_crawled && storage_format.text_kind() == Some(TextKind::Delimited) => {
                    Numbers::Formatted
                }
                _ => Numbers::Plain,
            },
            timestamp_formats: formats
                .map(|it| DateFormat::java(&it.replace('\0', ",")))
                .collect::<Result<_, _>>()?,
            has_short_booleans: storage_format
                .is("hive.lazysimple.extended_boolean_literal", "true"),
            has_base64: !storage_format.is("hive.serialization.decode.binary.as.base64", "false")
                && !storage_format.is("json.binary.format", "rawstring"),
            is_lenient,
            drops_fractions: is_lenient || format == FileFormat::Json && !is_crawled,
        })
    }

    /// The same as [`Self::value`], for a column or field that may have dates to convert.
    pub fn dated_value<'a>(
        &self,
        written: &'a str,
        kind: &Type,
        dates: Option<&Dates>,
    ) -> Result<Value<'a>, ReadError> {
        match dates.and_then(|it| it.order) {
            Some(order) => Ok(self.value(&order.to_iso(written)?, kind)?.into_owned()),
            None => self.value(written, kind),
        }
    }

    pub fn value<'a>(&self, written: &'a str, kind: &Type) -> Result<Value<'a>, ReadError> {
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
            Type::Boolean => plain(word).filter(|_| word.len() > 1 || self.has_short_booleans),
            Type::Binary => {
                let decoded =
                    self.has_base64.then(|| base64::prelude::BASE64_STANDARD.decode(word).ok());
                Some(decoded.flatten().unwrap_or_else(|| word.into()).into())
            }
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
                // A number is epoch milliseconds in quoted CSV. In JSON it is epoch seconds, unless that would be
                // beyond the year 5000.
                let in_seconds =
                    self.format == FileFormat::Json && word.split('.').next()?.len() < 12;
                let counted =
                    || decimal::parse(word, if in_seconds { 6 } else { 3 })?.try_into().ok();
                Some(
                    time::round(moment.map(time::Moment::instant).or_else(counted)?, *digits)
                        .into(),
                )
            }
            _ if kind.is_number() => self.formatted_number(word, kind),
            _ => plain(word),
        }
    }

    fn formatted_number(&self, word: &str, kind: &Type) -> Option<Value<'static>> {
        if self.numbers == Numbers::DecimalCommas {
            // Beside decimal commas, a point can only group thousands.
            let ungrouped = || (!word.contains('.')).then(|| word.replace(',', "."));
            return self.number(&plain_number(word, ',').or_else(ungrouped)?, kind);
        }
        self.number(word, kind).or_else(|| {
            let plain = plain_number(word, '.').filter(|_| self.numbers != Numbers::Plain)?;
            let is_sure = self.numbers == Numbers::DecimalPoints
                || plain_number(word, ',').is_none_or(|it| it == plain);
            self.number(&plain, kind).filter(|_| is_sure)
        })
    }

    fn number(&self, word: &str, kind: &Type) -> Option<Value<'static>> {
        text::parse(word, kind).map(Value::into_owned).or_else(|| {
            if !kind.is_integer() || self.format != FileFormat::Json && word.contains(['e', 'E']) {
                return None;
            }
            let (exact, one) =
                (decimal::parse(word, FRACTION_DIGITS)?, 10_i128.pow(FRACTION_DIGITS.into()));
            let whole = (exact % one == 0 || self.drops_fractions).then_some(exact / one)?;
            text::fitting_integer(whole.try_into().ok()?, kind)
        })
    }
}
