//! How delimited files are written, and the settings that read them.

use std::collections::BTreeSet;

use lakebinder_model::CSV_COLUMNS_PARAMETER;
use serde::{Deserialize, Serialize};

use crate::text::format::{LAZY_SERDE, Settings};
use crate::{Field, HiveType};

const OPEN_CSV_SERDE: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::text) struct CsvFormat {
    pub(super) delimiter: char,
    /// Set only if some cell is quoted.
    pub(super) quote: Option<char>,
    pub(super) has_names: bool,
    /// Whether the names are the header's own, and not a classifier's.
    pub(super) is_by_header: bool,
    /// To tell when merged files have their columns in different orders.
    pub(super) names: Vec<String>,
    pub(super) skipped_lines: usize,
    /// Set only if a number depends on it.
    pub(super) decimal_separator: Option<char>,
    /// The null markers found in columns that are not text.
    pub(super) null_words: BTreeSet<String>,
    pub(super) habits: BTreeSet<CsvFeature>,
}

/// What at least one of the files has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum CsvFeature {
    BlankRows,
    Padding,
    QuotedLineBreaks,
    DoubledQuotes,
    EscapedQuotes,
    Backslashes,
    QuotesInPlainCells,
    /// A null marker in a text column, where NA may mean Namibia.
    NullWordsInText,
    /// Such as `1,234.5`.
    FormattedNumbers,
    /// More cells than the header has.
    LongRows,
    /// A total, or the header again.
    RowsOfNoData,
    /// A classifier has made quotes ordinary characters.
    NoQuoting,
    /// The merged files differ in their headers. A single file never has this.
    DifferentHeaders,
}

impl CsvFormat {
    fn has(&self, feature: CsvFeature) -> bool {
        self.habits.contains(&feature)
    }

    pub fn family(&self) -> String {
        let header = if self.has_names { "" } else { " without a header" };
        match self.delimiter {
            ',' => format!("csv{header}"),
            '\t' => format!("csv separated by tabs{header}"),
            other => format!("csv separated by {other:?}{header}"),
        }
    }

    pub fn is_by_header(&self) -> bool {
        self.is_by_header
    }

    /// Whether a reader that goes by position finds the same columns in both.
    fn has_same_positions(&self, other: &Self) -> bool {
        self.skipped_lines == other.skipped_lines
            && self.names.iter().zip(&other.names).all(|(own, other)| own == other)
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let agree =
            |own: Option<char>, other: Option<char>| own.zip(other).is_none_or(|(a, b)| a == b);
        let escapes_clash = |one: &Self, other: &Self| {
            one.has(CsvFeature::EscapedQuotes)
                && (other.has(CsvFeature::DoubledQuotes) || other.has(CsvFeature::Backslashes))
        };
        (self.is_by_header && other.is_by_header || self.has_same_positions(other))
            && agree(self.quote, other.quote)
            && agree(self.decimal_separator, other.decimal_separator)
            && !escapes_clash(self, other)
            && !escapes_clash(other, self)
    }

    pub fn merge(&self, other: &Self) -> Self {
        let mut habits = &self.habits | &other.habits;
        habits.extend(
            (self.is_by_header && !self.has_same_positions(other))
                .then_some(CsvFeature::DifferentHeaders),
        );
        Self {
            names: self
                .names
                .iter()
                .chain(other.names.iter().skip(self.names.len()))
                .cloned()
                .collect(),
            quote: self.quote.or(other.quote),
            decimal_separator: self.decimal_separator.or(other.decimal_separator),
            null_words: &self.null_words | &other.null_words,
            habits,
            ..*self
        }
    }

    pub fn settings(&self, fields: &[Field]) -> Settings {
        let mut settings = match self.quote {
            Some(quote) => self.open_csv_settings(quote, fields),
            None => self.lazy_settings(),
        };
        settings.set_on_table("delimiter", self.delimiter);
        settings.set_on_table("columnsOrdered", true);
        settings.set_on_table("areColumnsQuoted", self.quote.is_some());
        settings.set_on_table(
            CSV_COLUMNS_PARAMETER,
            if self.is_by_header { "header" } else { "position" },
        );
        if self.skipped_lines > 0 {
            settings.set_on_table("skip.header.line.count", self.skipped_lines);
            settings
                .warn_if(true, "Spark ignores skip.header.line.count, and reads a header as a row");
        }
        if !self.null_words.is_empty() {
            settings.set_on_table("lakebinder.nullValues", serde_json::json!(self.null_words));
        }
        if self.decimal_separator == Some(',') {
            settings.set_on_table("lakebinder.csv.decimalSeparator", ',');
            settings.warn_if(true, "Spark and Trino do not read decimal commas as numbers");
        }
        if self.has(CsvFeature::FormattedNumbers) {
            settings.set_on_table(
                "lakebinder.csv.decimalSeparator",
                self.decimal_separator.unwrap_or('.'),
            );
            settings
                .warn_if(true, "Spark and Trino do not read such as 1,234.5 or (12) as numbers");
        }
        if self.has(CsvFeature::LongRows) {
            settings.set_on_table("lakebinder.csv.longRows", true);
        }
        if self.has(CsvFeature::NoQuoting) {
            settings.set_on_table("lakebinder.csv.quoting", "none");
        }
        settings.warn_if(
            self.has(CsvFeature::DifferentHeaders),
            "the files differ in their order of columns or their title lines, and Spark and Trino go by position",
        );
        settings.warn_if(
            self.has(CsvFeature::RowsOfNoData),
            "Spark and Trino read a total or a repeated header as a row",
        );
        if self.has(CsvFeature::Padding) {
            settings.set_on_table("lakebinder.csv.trim", true);
            settings.warn_if(
                true,
                "Spark and Trino keep spaces around cells, and may read such numbers as null",
            );
        }
        if self.has(CsvFeature::QuotedLineBreaks) {
            settings.set_on_table("lakebinder.csv.quotedLineBreaks", true);
            settings.warn_if(true, "Spark and Trino end a row at a line break inside quotes");
        }
        settings
            .warn_if(self.has(CsvFeature::BlankRows), "Spark and Trino read blank lines as rows");
        settings.warn_if(!self.delimiter.is_ascii(), "Spark and Trino may need an ASCII delimiter");
        settings
    }

    fn lazy_settings(&self) -> Settings {
        let mut settings = Settings::new("csv", Some(LAZY_SERDE));
        settings.set_on_serde("field.delim", self.delimiter);
        // The SerDe applies it to text too, and reads any other word in a number column as null.
        if let [word] = self.null_words.iter().collect::<Vec<_>>()[..]
            && (!self.has(CsvFeature::NullWordsInText) || word.eq_ignore_ascii_case("null"))
        {
            settings.set_on_serde("serialization.null.format", word);
            settings.set_on_table("serialization.null.format", word);
        }
        settings
    }

    fn open_csv_settings(&self, quote: char, fields: &[Field]) -> Settings {
        let mut settings = Settings::new("csv", Some(OPEN_CSV_SERDE));
        settings.set_on_serde("separatorChar", self.delimiter);
        settings.set_on_serde("quoteChar", quote);
        if self.has(CsvFeature::EscapedQuotes) {
            settings.set_on_serde("escapeChar", '\\');
        }
        settings.warn_if(
            fields.iter().any(|field| !matches!(field.kind, HiveType::String | HiveType::Unknown)),
            "quoted files need OpenCSVSerde, with which Spark and Trino read every column as text \
             or refuse the other types",
        );
        settings.warn_if(
            self.has(CsvFeature::Backslashes),
            "Spark and Trino may drop backslashes from quoted files",
        );
        settings.warn_if(
            self.has(CsvFeature::QuotesInPlainCells),
            "Spark and Trino may misread rows with a quote inside a cell that is not quoted",
        );
        settings
    }
}
