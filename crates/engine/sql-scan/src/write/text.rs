//! Delimited text and JSON Lines. What would not read back the same is refused.

use std::io::Write;
use std::sync::Arc;

use base64::Engine;
use datafusion::arrow::array::ArrayRef;
use lakebinder_formats::Dialect;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::{Value, json, text};
use lakebinder_sql_syntax::{ErrorCode, FileFormat, Result, Type, unsupported};

use super::{Compression, Sink, write_failure};
use crate::storage::StorageFormat;

enum Stream {
    Plain(Sink),
    Gzip(flate2::write::GzEncoder<Sink>),
    Zstd(zstd::Encoder<'static, Sink>),
}

pub(super) struct Lines {
    stream: Stream,
    columns: Vec<(String, Type)>,
    storage_format: Arc<StorageFormat>,
    delimiters: Vec<char>,
    dialect: Dialect,
}

impl Lines {
    pub fn new(
        sink: Sink,
        columns: &[(String, Type)],
        storage_format: Arc<StorageFormat>,
        compression: Compression,
    ) -> Result<Self> {
        let unwritable = ["lakebinder.json.valueColumn", "jsonPath", "timestamp.formats"];
        if let Some(setting) = unwritable.into_iter().find(|key| storage_format.get(key).is_some())
        {
            return unsupported(format!("Writing text with the setting {setting}"));
        } else if storage_format.count("skip.footer.line.count")? > 0
            || storage_format.starting_with("mapping.").next().is_some()
            || !storage_format.is_utf8()
        {
            return unsupported("Writing text with a footer, mapped keys or another encoding");
        } else if storage_format.is("lakebinder.csv.decimalSeparator", ",")
            || storage_format.has_raw_delimiter()
        {
            return unsupported(
                "Writing text with decimal commas, or with a delimiter that is a byte outside ASCII",
            );
        } else if storage_format.is("hive.serialization.decode.binary.as.base64", "false")
            || storage_format.is("json.binary.format", "rawstring")
        {
            return unsupported("Writing text whose binary values are not in Base64");
        } else if storage_format.format != FileFormat::Json
            && !storage_format.positions.iter().copied().eq((0..storage_format.width).map(Some))
        {
            return unsupported(
                "Writing text into a partition whose columns differ from its table's",
            );
        }
        let stream = match compression {
            Compression::Gzip => {
                Stream::Gzip(flate2::write::GzEncoder::new(sink, flate2::Compression::default()))
            }
            Compression::Zstd(level) => {
                Stream::Zstd(zstd::Encoder::new(sink, level).map_err(write_failure)?)
            }
            _ => Stream::Plain(sink),
        };
        let mut lines = Self {
            stream,
            columns: columns.to_vec(),
            delimiters: storage_format.delimiters(),
            dialect: storage_format.dialect(),
            storage_format,
        };
        let mut header = String::new();
        for _ in 0..lines.storage_format.count("skip.header.line.count")?.min(1000) {
            lines.write_row(
                &mut header,
                columns.iter().map(|(name, _)| (name.as_str().into(), &Type::TEXT)),
            )?;
        }
        lines.send(&header).map(|()| lines)
    }

    pub fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let readers: Vec<_> = arrays
            .iter()
            .zip(&self.columns)
            .map(|(array, (_, kind))| (Reader::new(array, kind), kind))
            .collect();
        let mut out = String::new();
        for row in 0..arrays.first().map_or(0, |array| array.len()) {
            self.write_row(
                &mut out,
                readers.iter().map(|(reader, kind)| (reader.get(row), *kind)),
            )?;
        }
        drop(readers);
        self.send(&out)
    }

    pub fn close(self) -> Result<()> {
        match self.stream {
            Stream::Plain(_) => Ok(()),
            Stream::Gzip(stream) => stream.finish().map(drop).map_err(write_failure),
            Stream::Zstd(stream) => stream.finish().map(drop).map_err(write_failure),
        }
    }

    fn send(&mut self, text: &str) -> Result<()> {
        let stream: &mut dyn Write = match &mut self.stream {
            Stream::Plain(stream) => stream,
            Stream::Gzip(stream) => stream,
            Stream::Zstd(stream) => stream,
        };
        stream.write_all(text.as_bytes()).map_err(write_failure)
    }

    fn write_row<'a>(
        &self,
        out: &mut String,
        values: impl Iterator<Item = (Value<'a>, &'a Type)>,
    ) -> Result<()> {
        let format = self.storage_format.format;
        let separator = if format == FileFormat::Json { ',' } else { self.dialect.delimiter };
        out.extend((format == FileFormat::Json).then_some('{'));
        for (position, ((value, kind), (name, _))) in values.zip(&self.columns).enumerate() {
            out.extend((position > 0).then_some(separator));
            let written = match format {
                FileFormat::Json => {
                    *out += &format!("{}:", json::quoted(name));
                    json::write(out, &value, kind)
                }
                FileFormat::QuotedText if value.is_null() => Ok(()),
                FileFormat::QuotedText if kind.is_nested() => {
                    unsupported("Writing a nested type as quoted text")
                }
                FileFormat::QuotedText => self.write_quoted(out, &word(&value, kind)),
                _ => self.write_field(out, &value, kind, 1),
            };
            written.map_err(|error| {
                error.code.because(format!("In column {name}: {}", error.message))
            })?;
        }
        *out += if format == FileFormat::Json { "}\n" } else { "\n" };
        Ok(())
    }

    fn write_quoted(&self, out: &mut String, text: &str) -> Result<()> {
        let Dialect { delimiter, quote, escape } = self.dialect;
        if quote.is_none() && text.contains([delimiter, '\r', '\n']) {
            return ErrorCode::InvalidArgument
                .err("a value holds a line break or the delimiter, and the table has no quote");
        }
        out.extend(quote);
        for character in text.chars() {
            let is_doubled = quote.is_some() && [quote, escape].contains(&Some(character));
            out.extend(std::iter::repeat_n(character, 1 + usize::from(is_doubled)));
        }
        out.extend(quote);
        Ok(())
    }

    fn write_field(
        &self,
        out: &mut String,
        value: &Value<'_>,
        kind: &Type,
        level: usize,
    ) -> Result<()> {
        let null = self.storage_format.get("serialization.null.format").unwrap_or("\\N");
        match value {
            Value::Null => *out += null,
            Value::List(_) if level >= self.delimiters.len() => {
                return unsupported(format!(
                    "Writing text that nests over {} levels deep",
                    level - 1
                ));
            }
            Value::List(parts) if matches!(&parts[..], [only] if only.is_null() || matches!(only, Value::Text(it) if it.is_empty())) =>
            {
                return ErrorCode::InvalidArgument.err("a value holds nothing but one NULL or empty text, and would not read back. Choose another format");
            }
            Value::List(parts) => {
                for (position, part) in parts.iter().enumerate() {
                    out.extend((position > 0).then_some(self.delimiters[level]));
                    self.write_field(
                        out,
                        part,
                        kind.members().get(position).map_or(kind.item(), |it| &it.kind),
                        level + 1,
                    )?;
                }
            }
            _ => {
                let escape = self.storage_format.escape();
                for (at, character) in word(value, kind).char_indices() {
                    if matches!(character, '\n' | '\r') && self.storage_format.escapes_line_breaks()
                    {
                        out.extend(escape.into_iter().chain([if character == '\n' {
                            'n'
                        } else {
                            'r'
                        }]));
                        continue;
                    }
                    let is_special = self.delimiters[..level].contains(&character)
                        || Some(character) == escape
                        || (at, character) == (0, '"') && self.dialect.quote.is_some();
                    if matches!(character, '\n' | '\r') || is_special && escape.is_none() {
                        return ErrorCode::InvalidArgument.err("a value holds a line break, the delimiter or an opening quote, and would not read back. Choose another delimiter or format");
                    }
                    out.extend(escape.filter(|_| is_special).into_iter().chain([character]));
                }
            }
        }
        Ok(())
    }
}

fn word(value: &Value<'_>, kind: &Type) -> String {
    match value {
        Value::Bytes(bytes) => base64::prelude::BASE64_STANDARD.encode(bytes),
        _ => text::render(value, kind).into_owned(),
    }
}
