//! The properties of the SerDes for text.

use lakebinder_formats::{Decoding, Dialect, TextKind};
use lakebinder_model::{CSV_COLUMNS_PARAMETER, excerpt};
use lakebinder_sql_syntax::{FileFormat, Result, unsupported};

use super::StorageFormat;

/// Hive's default delimiters for fields and then for each nesting level. Its further ones are bytes outside ASCII.
const DELIMITERS: &[u8] = &[
    1, 2, 3, 4, 5, 6, 7, 8, 11, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 29, 30, 31,
];
/// The properties of `LazySimpleSerDe` that name one byte.
const BYTE_PROPERTIES: [&str; 6] = [
    "field.delim",
    "serialization.format",
    "collection.delim",
    "colelction.delim",
    "mapkey.delim",
    "escape.delim",
];
/// The start of the private-use characters that stand for bytes which are not valid text by themselves.
const RAW_BYTES: u32 = 0xf700;
const LINE_ENDS: &[&str] = &["", "\n", "\r\n", "\r", "\\n", "\\r\\n", "10", "13"];

impl StorageFormat {
    /// Refuses the values that would change what is read, and are not applied. The property of another SerDe
    /// means nothing, as on Athena.
    pub(super) fn check_text_settings(&self) -> Result<()> {
        let (is_plain, is_hive_json) =
            (self.format == FileFormat::Text, self.format == FileFormat::Json && !self.is_openx);
        let applied: [(bool, &str, &[&str]); 4] = [
            (is_plain, "line.delim", LINE_ENDS),
            (self.text_kind().is_some(), "textinputformat.record.delimiter", LINE_ENDS),
            (is_hive_json, "json.binary.format", &["base64", "rawstring"]),
            (is_hive_json, "text.ignore.extra.fields", &["true"]),
        ];
        for (is_own, key, values) in applied {
            if let Some(value) =
                self.get(key).filter(|_| is_own && !values.iter().any(|it| self.is(key, it)))
            {
                return unsupported(format!(
                    "The property {key} = '{}'",
                    excerpt(value).escape_debug()
                ));
            }
        }
        Ok(())
    }

    /// `None` for a format that is not text.
    pub fn text_kind(&self) -> Option<TextKind> {
        Some(match self.format {
            FileFormat::Text | FileFormat::QuotedText => TextKind::Delimited,
            FileFormat::Json => TextKind::Json,
            FileFormat::Xml => TextKind::Xml,
            FileFormat::Grok | FileFormat::Regex => TextKind::Log,
            FileFormat::Parquet | FileFormat::Orc | FileFormat::Avro => return None,
        })
    }

    fn encoding(&self) -> Option<&str> {
        self.get("lakebinder.encoding").or(self.get("serialization.encoding"))
    }

    pub fn is_utf8(&self) -> bool {
        self.encoding()
            .is_none_or(|it| ["utf-8", "utf8"].iter().any(|name| name.eq_ignore_ascii_case(it)))
    }

    pub fn decoding(&self) -> Result<Decoding, String> {
        let own = BYTE_PROPERTIES.iter().filter(|_| self.format == FileFormat::Text);
        let raw = own.filter_map(|key| self.character(key)).filter_map(|character| {
            let code = u32::from(character);
            let byte = u8::try_from(code.checked_sub(RAW_BYTES).unwrap_or(code)).ok()?;
            (!byte.is_ascii()).then_some((byte, character))
        });
        match self.is_crawled() {
            // The encoding that was detected in the crawled files says nothing about a newer file.
            true if self
                .encoding()
                .is_some_and(|it| self.is("lakebinder.detectedEncoding", it)) =>
            {
                Decoding::crawled(Some("auto"))
            }
            true => Decoding::crawled(self.encoding()),
            false => Decoding::declared(self.encoding(), raw.collect()),
        }
    }

    /// Whether a delimiter is a byte that no UTF-8 text has by itself.
    pub fn has_raw_delimiter(&self) -> bool {
        let is_raw = |it: char| (RAW_BYTES..RAW_BYTES + 256).contains(&it.into());
        self.format == FileFormat::Text
            && BYTE_PROPERTIES.iter().filter_map(|key| self.character(key)).any(is_raw)
    }

    fn character(&self, key: &str) -> Option<char> {
        let text = self.get(key)?;
        // Hive takes a number as the code of a byte, which in Java has a sign.
        match text.parse::<i16>().ok().filter(|_| BYTE_PROPERTIES.contains(&key)) {
            Some(code @ -128..0) if self.is_utf8() => {
                char::from_u32(RAW_BYTES + u32::from(code as u8))
            }
            Some(code @ -128..=255) => Some((code as u8).into()),
            _ if text == "\\t" => Some('\t'),
            _ => text.chars().next(),
        }
    }

    /// The escape character of `LazySimpleSerDe`.
    pub fn escape(&self) -> Option<char> {
        self.get("escape.delim").filter(|_| self.format == FileFormat::Text)?;
        self.character("escape.delim").or(Some('\\'))
    }

    /// Whether `n` and `r` after the escape stand for line breaks.
    pub fn escapes_line_breaks(&self) -> bool {
        self.escape().is_some() && self.is("serialization.escape.crlf", "true")
    }

    pub fn last_column_takes_rest(&self) -> bool {
        self.format == FileFormat::Text && self.is("serialization.last.column.takes.rest", "true")
    }

    /// The delimiters of `LazySimpleSerDe`, for fields and then for each nesting level.
    pub fn delimiters(&self) -> Vec<char> {
        let levels = if self.is("hive.serialization.extend.additional.nesting.levels", "true") {
            DELIMITERS.len()
        } else if self.is("hive.serialization.extend.nesting.levels", "true") {
            24
        } else {
            8
        };
        let field = self.character("field.delim").or(self.character("serialization.format"));
        let item = self.character("collection.delim").or(self.character("colelction.delim"));
        let named = [field, item, self.character("mapkey.delim")]
            .into_iter()
            .chain(std::iter::repeat(None));
        named
            .zip(&DELIMITERS[..levels])
            .map(|(named, usual)| named.unwrap_or((*usual).into()))
            .collect()
    }

    /// A crawler that saw no quotes has described plain text, but a newer file may have them.
    pub fn may_have_quotes(&self) -> bool {
        self.format == FileFormat::Text
            && self.is_crawled()
            && self.delimiters()[0] != '\u{1}'
            && self.escape().is_none()
            && !self.is("lakebinder.csv.quoting", "none")
    }

    /// The CSV dialect of delimited text.
    pub fn dialect(&self) -> Dialect {
        if self.format != FileFormat::QuotedText {
            return Dialect {
                delimiter: self.delimiters()[0],
                quote: self.may_have_quotes().then_some('"'),
                escape: None,
            };
        }
        let quote = Some(self.character("quoteChar").unwrap_or('"')).filter(|it| *it != '\0');
        // A crawler names the escape if there is one; otherwise the SerDe's default holds.
        let escape = self.character("escapeChar").or((!self.is_crawled()).then_some('\\'));
        Dialect {
            delimiter: self.character("separatorChar").unwrap_or(','),
            quote,
            escape: escape.filter(|it| *it != '\0' && Some(*it) != quote),
        }
    }

    /// Whether the crawl excluded rows of units and totals. A crawl that recorded no CSV columns treated them as data.
    pub fn has_only_data_rows(&self) -> bool {
        self.get(CSV_COLUMNS_PARAMETER).is_some()
    }
}
