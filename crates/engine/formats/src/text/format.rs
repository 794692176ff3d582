//! How text files are written, which of them one descriptor can read, and what it must hold.

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_model::{CSV_COLUMNS_PARAMETER, Properties};
use serde::{Deserialize, Serialize};

use super::compression::Compression;
use super::csv::CsvFormat;
use super::dates::{DATES_PARAMETER, DateFormat, DateOrder};
use super::encoding::DETECTED;
use super::extent::Extent;
use super::grok::GrokFormat;
use super::json::JsonFormat;
use super::options::TextOptions;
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
    CSV_COLUMNS_PARAMETER,
    "lakebinder.csv.decimalSeparator",
    "lakebinder.csv.longRows",
    "lakebinder.csv.quotedLineBreaks",
    "lakebinder.csv.quoting",
    "lakebinder.csv.trim",
    "lakebinder.detectedEncoding",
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

const UTF_8: &str = "UTF-8";
const INPUT_FORMAT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const OUTPUT_FORMAT: &str = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat";
pub(super) const LAZY_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// For each column or field, by its path. A list and not a map, since it is stored as JSON.
type DateFormats = Vec<(Vec<String>, DateFormat)>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TextFormat {
    syntax: Syntax,
    compression: Compression,
    is_misnamed: bool,
    /// The names of the encodings. ASCII counts as UTF-8.
    encodings: BTreeSet<String>,
    is_encoding_detected: bool,
    has_byte_order_mark: bool,
    dates: DateFormats,
    converts_dates: bool,
    date_order: DateOrder,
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
    pub(super) fn new(
        syntax: Syntax,
        extent: &Extent,
        dates: BTreeMap<Vec<String>, DateFormat>,
        options: &TextOptions,
    ) -> Self {
        Self {
            syntax,
            compression: extent.compression,
            is_misnamed: extent.is_misnamed,
            encodings: [extent.encoding.map_or(UTF_8, |it| it.name()).to_owned()].into(),
            is_encoding_detected: options.encoding.is_none(),
            has_byte_order_mark: extent.has_byte_order_mark,
            dates: dates.into_iter().collect(),
            converts_dates: options.convert_dates == Some(true),
            date_order: options.date_order.unwrap_or_default(),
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

    pub fn is_by_header(&self) -> bool {
        matches!(&self.syntax, Syntax::Csv(csv) if csv.is_by_header())
    }

    pub fn can_share_folder(&self, fields: &[Field], other: &Self, other_fields: &[Field]) -> bool {
        let names_agree = || fields.iter().zip(other_fields).all(|(a, b)| a.name == b.name);
        self.agrees_with(other)
            && (!self.is_positional()
                || self.is_by_header() && other.is_by_header()
                || names_agree())
    }

    /// Only a table that names UTF-16 reads it without a byte order mark, and then it reads nothing else.
    fn is_unmarked_utf16(&self) -> bool {
        !self.has_byte_order_mark && self.encodings.iter().any(|it| it.starts_with("UTF-16"))
    }

    fn agrees_with(&self, other: &Self) -> bool {
        (self.encodings == other.encodings
            || !self.is_unmarked_utf16() && !other.is_unmarked_utf16())
            && match (&self.syntax, &other.syntax) {
                (Syntax::Csv(own), Syntax::Csv(other)) => own.agrees_with(other),
                (Syntax::Json(own), Syntax::Json(other)) => own.agrees_with(other),
                (Syntax::Xml(own), Syntax::Xml(other)) => own.agrees_with(other),
                (own, other) => own == other,
            }
    }

    pub fn merge(&self, other: &Self) -> Self {
        let mut dates = BTreeMap::from_iter(self.dates.iter().cloned());
        for (path, spelling) in &other.dates {
            dates
                .entry(path.clone())
                .and_modify(|own| *own = own.merge(spelling))
                .or_insert_with(|| spelling.clone());
        }
        Self {
            syntax: match (&self.syntax, &other.syntax) {
                (Syntax::Csv(own), Syntax::Csv(other)) => Syntax::Csv(own.merge(other)),
                (Syntax::Json(own), Syntax::Json(other)) => Syntax::Json(own.merge(other)),
                (Syntax::Xml(own), Syntax::Xml(other)) => Syntax::Xml(own.merge(other)),
                (own, _) => own.clone(),
            },
            compression: self.compression.max(other.compression),
            is_misnamed: self.is_misnamed || other.is_misnamed,
            encodings: &self.encodings | &other.encodings,
            is_encoding_detected: self.is_encoding_detected,
            dates: dates.into_iter().collect(),
            converts_dates: self.converts_dates,
            date_order: self.date_order,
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
            "the files differ in title lines, encoding, decimal separator, \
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
        self.add_dates(&mut storage);
        storage
    }

    fn add_dates(&self, storage: &mut Storage) {
        for (path, spelling) in &self.dates {
            let mut columns = storage.layout.columns.iter_mut().flatten();
            let Some(column) = columns.find(|it| Some(&it.name) == path.first()) else { continue };
            let order = spelling.order(self.date_order);
            let outcome = match order {
                Err(why) => format!("they stay as they are written, since {why}"),
                Ok(_) if !self.converts_dates => {
                    "they stay as they are written, unless the crawl is set to convert dates"
                        .to_owned()
                }
                Ok(order) => {
                    let key = path
                        .iter()
                        .skip(1)
                        .fold(DATES_PARAMETER.to_owned(), |key, field| format!("{key}.{field}"));
                    column.parameters.get_or_insert_default().insert(key, order.name().into());
                    "lakebinder's SQL gives them as ISO text, and other engines as they are written"
                        .to_owned()
                }
            };
            let (name, pattern) = (path.join("."), spelling.pattern(order.ok()));
            storage.warnings.push(format!("column {name} has dates spelt as {pattern}: {outcome}"));
        }
    }

    fn add_encoding(&self, settings: &mut Settings) {
        let others =
            Vec::from_iter(self.encodings.iter().map(String::as_str).filter(|it| *it != UTF_8));
        let Some(name) = others.first().copied() else {
            return settings.warn_if(
                self.has_byte_order_mark && !settings.table.contains_key("skip.header.line.count"),
                "Trino may take the byte order mark for part of the first row",
            );
        };
        // Hadoop splits lines before it decodes them, so no setting makes it read UTF-16.
        let is_utf16 = name.starts_with("UTF-16");
        let is_alone = others.len() == 1 && (!is_utf16 || self.encodings.len() == 1);
        settings.set_on_table("lakebinder.encoding", if is_alone { name } else { DETECTED });
        if is_alone && !is_utf16 && self.is_encoding_detected {
            settings.set_on_table("lakebinder.detectedEncoding", name);
        }
        if is_alone && !is_utf16 && settings.library == Some(LAZY_SERDE) {
            settings.set_on_table("serialization.encoding", name);
            settings.set_on_serde("serialization.encoding", name);
            settings.warnings.push(format!("Trino reads these {name} files as UTF-8"));
        } else {
            settings.warnings.push(format!(
                "Spark and Trino read these {} files as UTF-8",
                others.join(" and ")
            ));
        }
    }
}
