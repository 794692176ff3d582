//! CSV, JSON, XML and logs. The syntax is detected from the start of a file, and the columns from all of it.

mod compression;
mod csv;
mod dates;
mod encoding;
mod extent;
mod format;
mod grok;
mod json;
mod kinds;
mod names;
mod not_text;
mod numbers;
mod options;
mod sample;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;
mod tree;
mod xml;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use lakebinder_model::{ClassifierDefinition, Error, Result};

use crate::shape::Format;
use crate::{Field, Inspection, Shape, Source, Unreadable};
pub use csv::{Cell, CsvRows, Dialect, Heading, Preamble, Records, detect_header};
pub use dates::{DATES_PARAMETER, DateOrder};
pub use encoding::Decoding;
use extent::Extent;
pub use extent::SAMPLED;
pub use format::READER_PARAMETERS;
use format::Syntax;
pub(crate) use format::TextFormat;
pub use grok::Grok;
pub use json::{JsonDialect, JsonPath, JsonRows, strict_json};
pub use kinds::TextKind;
pub use numbers::plain_number;
pub use options::TextOptions;
use sample::Sample;
pub use scalar::NULL_WORDS;
pub use stream::{Text, TextFile};

/// How much of a file's text a crawl reads. [`SAMPLED`] names it.
const MAX_CRAWLED_BYTES: u64 = 256 << 20;
/// A crawl reads several files at once, and holds a row of each.
const MAX_ROW_BYTES: usize = 16 << 20;
/// The fields of structs count too.
const MAX_COLUMNS: usize = 4096;

/// What one syntax made of a file.
struct Table {
    syntax: Syntax,
    fields: Vec<Field>,
    /// By the path of a column or field.
    dates: BTreeMap<Vec<String>, dates::DateFormat>,
    extent: Extent,
    warnings: Vec<String>,
}

/// What is known before a file is read.
struct ReadContext<'a> {
    max_bytes: u64,
    decimal_separator: Option<char>,
    /// The columns that the headers of other files in its folder name.
    neighbours: &'a [Field],
}

/// Completes "Skipped: …".
struct Mismatch(String);

impl<Cause: std::fmt::Display> From<Cause> for Mismatch {
    fn from(cause: Cause) -> Self {
        Self(cause.to_string())
    }
}

/// Keeps a failure of the storage apart from those of the decoders above it.
struct ErrorTrackingSource<'a> {
    source: &'a dyn Source,
    failure: Mutex<Option<io::Error>>,
}

impl Source for ErrorTrackingSource<'_> {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.source.read(range).map_err(|error| {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            io::ErrorKind::Other.into()
        })
    }
}

enum Classifier {
    Csv(Box<csv::Options>),
    Json(json::JsonPath),
    Xml { classification: String, row_tag: Option<String> },
    Grok(Box<grok::Grok>),
}

impl Classifier {
    fn new(definition: &ClassifierDefinition) -> Result<Self, String> {
        Ok(match definition {
            ClassifierDefinition::Csv(csv) => Self::Csv(csv::Options::new(csv)?.into()),
            ClassifierDefinition::Json(json) => Self::Json(json::JsonPath::parse(&json.json_path)?),
            ClassifierDefinition::Xml(xml) => Self::Xml {
                classification: checked_classification(&xml.classification)?,
                row_tag: xml::checked_row_tag(xml.row_tag.as_deref())?,
            },
            ClassifierDefinition::Grok(grok) => Self::Grok(grok::Grok::new(grok)?.into()),
        })
    }

    fn built_in(sample: &Sample) -> Self {
        if json::is_likely(sample) {
            Self::Json(json::JsonPath::root())
        } else if xml::is_likely(sample) {
            Self::Xml { classification: "xml".into(), row_tag: None }
        } else {
            Self::Csv(Box::default())
        }
    }

    /// Lines of JSON have commas too, so a classifier sees only files of its own kind.
    fn applies_to(&self, built_in: &Self) -> bool {
        matches!(self, Self::Grok(_))
            || std::mem::discriminant(self) == std::mem::discriminant(built_in)
    }

    fn read(&self, text: Text<'_>, context: &ReadContext<'_>) -> Result<Table, Mismatch> {
        match self {
            Self::Csv(options) => csv::read(text, options, context),
            Self::Json(path) => json::read(text, path, context),
            Self::Xml { classification, row_tag } => {
                xml::read(text, classification, row_tag.as_deref(), context)
            }
            Self::Grok(grok) => grok.read(text, context),
        }
    }
}

fn checked_classification(classification: &str) -> Result<String, String> {
    if classification.trim().is_empty() {
        return Err("Classification must not be empty".into());
    }
    Ok(classification.to_owned())
}

pub(crate) struct Reader {
    classifiers: Vec<Classifier>,
    options: TextOptions,
    decoding: Decoding,
    max_bytes: u64,
}

impl Reader {
    pub fn new(classifiers: &[ClassifierDefinition], options: TextOptions) -> Result<Self> {
        let classifiers = classifiers.iter().map(Classifier::new).collect::<Result<_, _>>();
        let encoding = options.encoding.as_deref().map(encoding::named).transpose();
        Ok(Self {
            classifiers: classifiers.map_err(Error::invalid)?,
            decoding: Decoding::preferring(encoding.map_err(Error::invalid)?),
            options,
            max_bytes: MAX_CRAWLED_BYTES,
        })
    }

    pub fn inspect(
        &self,
        name: &str,
        source: &dyn Source,
        neighbours: &[Field],
    ) -> Result<Inspection, Unreadable> {
        let tracked = Arc::new(ErrorTrackingSource { source, failure: Mutex::default() });
        let file = TextFile {
            name: name.to_owned(),
            source: tracked.clone(),
            decoding: self.decoding.clone(),
        };
        let decimal_separator = self.options.decimal_separator;
        let table = self
            .read(&file, &ReadContext { max_bytes: self.max_bytes, decimal_separator, neighbours });
        if let Some(failure) = tracked.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            return Err(Unreadable::Io(failure));
        }
        let Table { syntax, fields, dates, extent, warnings } =
            table.map_err(|Mismatch(why)| Unreadable::Content(why))?;
        let format = Format::Text(TextFormat::new(syntax, &extent, dates, &self.options));
        Ok(Inspection {
            shape: Arc::new(Shape { format, fields, conflicts: Default::default() }),
            records: Some(extent.records),
            warnings: [extent.warnings, warnings].concat(),
        })
    }

    fn read(&self, file: &TextFile<'_>, context: &ReadContext<'_>) -> Result<Table, Mismatch> {
        let first = file.open()?;
        not_text::check_characters(first.pending())?;
        if first.pending().trim().is_empty() {
            return Err("it is empty".into());
        }
        let (built_in, mut unread) = (Classifier::built_in(&Sample::of(&first)), Some(first));
        let mut attempt = |classifier: &Classifier| {
            let mut text = unread.take().map_or_else(|| file.open(), Ok)?;
            text.max_pending_bytes = MAX_ROW_BYTES;
            classifier.read(text, context)
        };
        let mut misses = Vec::new();
        for (number, classifier) in (1..).zip(&self.classifiers) {
            if classifier.applies_to(&built_in) {
                match attempt(classifier) {
                    Ok(table) => return Ok(table),
                    Err(Mismatch(cause)) => {
                        misses.push(format!("classifier {number} did not fit: {cause}"))
                    }
                }
            }
        }
        match attempt(&built_in) {
            Ok(mut table) => {
                table.warnings.extend(misses);
                Ok(table)
            }
            Err(Mismatch(cause)) => Err([vec![cause], misses].concat().join("; ").into()),
        }
    }
}
