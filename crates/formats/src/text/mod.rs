//! CSV, JSON, XML and logs, from a sample of their start.

mod compression;
mod csv;
mod encoding;
mod format;
mod grok;
mod json;
mod names;
mod sample;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;
mod tree;
mod xml;

use std::sync::Arc;

use lakebinder_model::{ClassifierDefinition, Error, Result};

use crate::shape::Format;
use crate::{Field, Inspection, Shape, Source, Unreadable};
pub use csv::{Cell, Dialect, Records, header_names};
pub use format::READER_PARAMETERS;
use format::Syntax;
pub(crate) use format::TextFormat;
pub use grok::Grok;
pub use json::{JsonPath, Step};
use sample::Sample;
pub use scalar::NULL_WORDS;
pub use stream::Text;

const SAMPLE_BYTES: usize = 1 << 20;
/// How far JSON and XML are read to find their first record.
const MOST_SAMPLE_BYTES: usize = 10 << 20;
/// The fields of structs count too.
const MOST_COLUMNS: usize = 4096;

/// What one syntax made of a sample.
struct Table {
    syntax: Syntax,
    fields: Vec<Field>,
    records: u64,
    /// How much of the sample's text those records take.
    bytes: usize,
    warnings: Vec<String>,
}

enum Mismatch {
    /// The sample ends before the first record does.
    NeedsMore,
    /// Completes "Skipped: …".
    Cause(String),
}

impl<Text: Into<String>> From<Text> for Mismatch {
    fn from(cause: Text) -> Self {
        Self::Cause(cause.into())
    }
}

enum Classifier {
    Csv(csv::Options),
    Json(json::JsonPath),
    Xml { classification: String, row_tag: Option<String> },
    Grok(grok::Grok),
}

impl Classifier {
    fn new(definition: &ClassifierDefinition) -> Result<Self, String> {
        Ok(match definition {
            ClassifierDefinition::Csv(csv) => Self::Csv(csv::Options::new(csv)?),
            ClassifierDefinition::Json(json) => Self::Json(json::JsonPath::parse(&json.json_path)?),
            ClassifierDefinition::Xml(xml) => Self::Xml {
                classification: checked_classification(&xml.classification)?,
                row_tag: xml::checked_row_tag(xml.row_tag.as_deref())?,
            },
            ClassifierDefinition::Grok(grok) => Self::Grok(grok::Grok::new(grok)?),
        })
    }

    fn built_in(sample: &Sample) -> Self {
        if json::is_likely(sample) {
            Self::Json(json::JsonPath::root())
        } else if xml::is_likely(sample) {
            Self::Xml { classification: "xml".into(), row_tag: None }
        } else {
            Self::Csv(csv::Options::default())
        }
    }

    /// Lines of JSON have commas too, so a classifier sees only files of its own kind.
    fn applies_to(&self, built_in: &Self) -> bool {
        matches!(self, Self::Grok(_))
            || std::mem::discriminant(self) == std::mem::discriminant(built_in)
    }

    fn read(&self, sample: &Sample) -> Result<Table, Mismatch> {
        match self {
            Self::Csv(options) => csv::read(sample, options),
            Self::Json(path) => json::read(sample, path),
            Self::Xml { classification, row_tag } => {
                xml::read(sample, classification, row_tag.as_deref())
            }
            Self::Grok(grok) => grok.read(sample),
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
}

impl Reader {
    pub fn new(classifiers: &[ClassifierDefinition]) -> Result<Self> {
        let classifiers = classifiers.iter().map(Classifier::new).collect::<Result<_, _>>();
        Ok(Self { classifiers: classifiers.map_err(Error::invalid)? })
    }

    pub fn inspect(&self, name: &str, source: &dyn Source) -> Result<Inspection, Unreadable> {
        let mut sample = Sample::read(name, source, SAMPLE_BYTES)?;
        let built_in = Classifier::built_in(&sample);
        let mut is_longest = false;
        let mut attempt = |classifier: &Classifier| -> Result<_, Unreadable> {
            let mut outcome = classifier.read(&sample);
            if matches!(outcome, Err(Mismatch::NeedsMore)) && !is_longest {
                (sample, is_longest) = (Sample::read(name, source, MOST_SAMPLE_BYTES)?, true);
                outcome = classifier.read(&sample);
            }
            Ok(match outcome {
                Ok(table) => Ok(inspection(table, &sample)),
                Err(Mismatch::Cause(cause)) => Err(cause),
                Err(Mismatch::NeedsMore) => Err("no record ends within its first 10 MiB; a \
                    classifier's JsonPath or RowTag can say where its rows are"
                    .into()),
            })
        };
        let mut misses = Vec::new();
        for (number, classifier) in (1..).zip(&self.classifiers) {
            if classifier.applies_to(&built_in) {
                match attempt(classifier)? {
                    Ok(found) => return Ok(found),
                    Err(cause) => misses.push(format!("classifier {number} did not fit: {cause}")),
                }
            }
        }
        match attempt(&built_in)? {
            Ok(mut found) => {
                found.warnings.extend(misses);
                Ok(found)
            }
            Err(cause) => Err(Unreadable::Content([vec![cause], misses].concat().join("; "))),
        }
    }
}

fn inspection(table: Table, sample: &Sample) -> Inspection {
    let format = Format::Text(TextFormat::new(table.syntax, sample));
    Inspection {
        shape: Arc::new(Shape { format, fields: table.fields, conflicts: Default::default() }),
        records: sample.records_in_file(table.records, table.bytes),
        warnings: sample.warning.map(String::from).into_iter().chain(table.warnings).collect(),
    }
}
