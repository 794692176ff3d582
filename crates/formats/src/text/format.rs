//! How text files are written, which of them one descriptor can read, and what it must hold.

use lakebinder_model::Properties;
use serde::{Deserialize, Serialize};

use super::compression::Compression;
use super::csv::CsvFormat;
use super::encoding::Encoding;
use super::grok::GrokFormat;
use super::json::JsonFormat;
use super::sample::Sample;
use super::xml::XmlFormat;
use crate::{Field, Storage};

/// Every parameter that a text format can put on a table. A crawl removes those that no longer apply.
pub const READER_PARAMETERS: &[&str] = &[
    "areColumnsQuoted",
    "columnsOrdered",
    "delimiter",
    "grokCustomPatterns",
    "grokPattern",
    "jsonPath",
    lakebinder_model::CSV_COLUMNS_PARAMETER,
    "lakebinder.csv.decimalSeparator",
    "lakebinder.csv.quotedLineBreaks",
    "lakebinder.csv.trim",
    "lakebinder.encoding",
    "lakebinder.json.layout",
    "lakebinder.json.valueColumn",
    "lakebinder.nullValues",
    "lakebinder.xml.names",
    "lakebinder.xml.rowDepth",
    "rowTag",
    "serialization.encoding",
    "serialization.null.format",
    "skip.header.line.count",
];

const INPUT_FORMAT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const OUTPUT_FORMAT: &str = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat";
pub(super) const LAZY_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TextFormat {
    syntax: Syntax,
    compression: Compression,
    is_misnamed: bool,
    encoding: Encoding,
    has_byte_order_mark: bool,
    /// Whether this stands for files that need different settings.
    is_mixed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Syntax {
    Csv(CsvFormat),
    Json(JsonFormat),
    Xml(XmlFormat),
    Grok(GrokFormat),
}

/// One syntax's part of a [`Storage`].
#[derive(Default)]
pub(super) struct Settings {
    pub classification: String,
    pub library: Option<&'static str>,
    pub serde: Properties,
    pub table: Properties,
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn new(classification: &str, library: Option<&'static str>) -> Self {
        Self { classification: classification.to_owned(), library, ..Self::default() }
    }

    pub fn set_on_serde(&mut self, key: &str, value: impl ToString) {
        self.serde.insert(key.to_owned(), value.to_string());
    }

    pub fn set_on_table(&mut self, key: &str, value: impl ToString) {
        self.table.insert(key.to_owned(), value.to_string());
    }

    pub fn warn_if(&mut self, applies: bool, warning: &str) {
        self.warnings.extend(applies.then(|| warning.to_owned()));
    }
}

impl TextFormat {
    pub(super) fn new(syntax: Syntax, sample: &Sample) -> Self {
        Self {
            syntax,
            compression: sample.compression,
            is_misnamed: sample.is_misnamed,
            encoding: sample.encoding,
            has_byte_order_mark: sample.has_byte_order_mark,
            is_mixed: false,
        }
    }

    pub fn family(&self) -> String {
        match &self.syntax {
            Syntax::Csv(csv) => csv.family(),
            Syntax::Json(json) => json.family(),
            Syntax::Xml(xml) => xml.family(),
            Syntax::Grok(grok) => grok.family(),
        }
    }

    pub fn is_positional(&self) -> bool {
        matches!(self.syntax, Syntax::Csv(_) | Syntax::Grok(_))
    }

    pub fn can_share_folder(&self, fields: &[Field], other: &Self, other_fields: &[Field]) -> bool {
        let names_agree = || fields.iter().zip(other_fields).all(|(a, b)| a.name == b.name);
        self.agrees_with(other) && (!self.is_positional() || names_agree())
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.encoding.common(other.encoding).is_some()
            && match (&self.syntax, &other.syntax) {
                (Syntax::Csv(own), Syntax::Csv(other)) => own.agrees_with(other),
                (Syntax::Json(own), Syntax::Json(other)) => own.agrees_with(other),
                (Syntax::Xml(own), Syntax::Xml(other)) => own.agrees_with(other),
                (own, other) => own == other,
            }
    }

    pub fn merge(&self, other: &Self) -> Self {
        Self {
            syntax: match (&self.syntax, &other.syntax) {
                (Syntax::Csv(own), Syntax::Csv(other)) => Syntax::Csv(own.merge(other)),
                (Syntax::Json(own), Syntax::Json(other)) => Syntax::Json(own.merge(other)),
                (Syntax::Xml(own), Syntax::Xml(other)) => Syntax::Xml(own.merge(other)),
                (own, _) => own.clone(),
            },
            compression: self.compression.max(other.compression),
            is_misnamed: self.is_misnamed || other.is_misnamed,
            encoding: self.encoding.common(other.encoding).unwrap_or(self.encoding),
            has_byte_order_mark: self.has_byte_order_mark || other.has_byte_order_mark,
            is_mixed: self.is_mixed || other.is_mixed || !self.agrees_with(other),
        }
    }

    pub fn storage(&self, fields: &[Field]) -> Storage {
        let mut settings = match &self.syntax {
            Syntax::Csv(csv) => csv.settings(fields),
            Syntax::Json(json) => json.settings(fields),
            Syntax::Xml(xml) => xml.settings(),
            Syntax::Grok(grok) => grok.settings(),
        };
        self.add_encoding(&mut settings);
        if self.compression == Compression::FramedSnappy {
            settings.warn_if(true, "Spark and Trino read only Hadoop's form of snappy, not frames");
        } else {
            settings.warn_if(
                self.is_misnamed,
                "Spark and Trino tell compression by the extension (.gz, .bz2, .zst or .snappy), \
                 and that of some files is wrong",
            );
        }
        settings.warn_if(
            self.is_mixed,
            "the files differ in order of columns, title lines, encoding, decimal separator, \
             quoting or spelling of keys, so a reader must use each partition's own settings",
        );
        let mut storage = Storage::new(
            &settings.classification,
            self.compression.name(),
            fields,
            [INPUT_FORMAT, OUTPUT_FORMAT, ""],
            settings.serde,
        );
        if let Some(serde) = &mut storage.layout.serde_info {
            serde.serialization_library = settings.library.map(String::from);
        }
        storage.parameters.extend(settings.table);
        storage.warnings = settings.warnings;
        storage
    }

    fn add_encoding(&self, settings: &mut Settings) {
        let Some(name) = self.encoding.name() else {
            return settings.warn_if(
                self.has_byte_order_mark && !settings.table.contains_key("skip.header.line.count"),
                "Trino may take the byte order mark for part of the first row",
            );
        };
        settings.set_on_table("lakebinder.encoding", name);
        // Hadoop splits lines before it decodes them, so no setting makes it read UTF-16.
        if self.encoding == Encoding::Windows1252 && settings.library == Some(LAZY_SERDE) {
            settings.set_on_table("serialization.encoding", name);
            settings.set_on_serde("serialization.encoding", name);
            settings.warn_if(true, "Trino reads these windows-1252 files as UTF-8");
        } else {
            settings.warnings.push(format!("Spark and Trino read these {name} files as UTF-8"));
        }
    }
}
