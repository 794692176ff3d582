//! Finds the schema of a data file, and the settings that a reader needs for it.
//!
//! Nothing here opens a file: it reads ranges of a [`Source`], and no more of them than it needs.

mod binary;
mod exclusions;
pub mod lakehouse;
mod selection;
mod shape;
mod text;
mod types;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use lakebinder_model::{ClassifierDefinition, Result};

pub use binary::{
    AvroTranscoder, AvroValue, check_parquet_footer, each_avro_record, struct_field_name,
};
pub use exclusions::Exclusions;
pub use selection::{
    EXCLUSIONS_PARAMETER, FileSelection, FileVersion, SKIPPED_PARAMETER, SkippedEntries,
    TargetExclusions,
};
pub use shape::{Shape, Storage};
pub use text::{
    Cell, CsvRows, DATES_PARAMETER, DateOrder, Decoding, Dialect, Grok, Heading, JsonDialect,
    JsonPath, JsonRows, NULL_WORDS, Preamble, READER_PARAMETERS, Records, SAMPLED, Text, TextFile,
    TextKind, TextOptions, detect_header, plain_number, strict_json,
};
pub use types::{Field, HiveType};

/// Markers such as `_SUCCESS`, and the scratch folders of engines.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("_$folder$")
}

const TABLE_EXTENSIONS: &[&str] = &["csv", "tsv", "tab", "psv"];

/// Notes and scripts that lie beside delimited text, and could pass for it.
pub fn is_document(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut parts = name.split('.');
    let (stem, endings) = (parts.next().unwrap_or_default(), parts.collect::<Vec<_>>());
    matches!(endings.last(), Some(&("md" | "rst" | "py" | "sql" | "sh" | "yaml" | "yml" | "toml")))
        || matches!(stem, "readme" | "license" | "licence" | "notice" | "changelog")
            && !endings.iter().any(|it| TABLE_EXTENSIONS.contains(it))
}

/// Whether any of the endings of a name such as `a.csv.gz` is one of these.
pub fn has_extension(name: &str, extensions: &[&str]) -> bool {
    name.split('.').skip(1).any(|own| extensions.iter().any(|it| it.eq_ignore_ascii_case(own)))
}

/// Whether a name starts with a query's id and ends with a file's number, as those of `INSERT` do.
/// Each row of such a file is data, whatever it looks like.
pub fn is_written_by_sql(name: &str) -> bool {
    let endings = [".gz", ".zst", ".parquet", ".orc", ".avro"];
    let stem = endings.into_iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let is_id = |id: &str| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let is_number =
        |number: &str| number.len() >= 5 && number.bytes().all(|it| it.is_ascii_digit());
    stem.rsplit_once('-')
        .is_some_and(|(start, number)| start.get(..36).is_some_and(is_id) && is_number(number))
}

/// The bytes of one file. Each read may be a request over a network.
pub trait Source: Send + Sync {
    fn size(&self) -> u64;
    /// Exactly the bytes of `range`, which lies within the size.
    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>>;
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let bytes = self.get(range.start as usize..range.end as usize);
        bytes.map(<[u8]>::to_vec).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

#[derive(Debug)]
pub enum Unreadable {
    /// The storage failed, which says nothing about the file.
    Io(io::Error),
    /// The file is broken, ambiguous or of no known format. The text completes "Skipped: …".
    Content(String),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

#[derive(Clone, Debug)]
pub struct Inspection {
    pub shape: Arc<Shape>,
    /// Exact where the file says so or was read whole, and otherwise estimated, if it can be.
    pub records: Option<u64>,
    /// What a person should know about this very file, such as rows that were too short.
    pub warnings: Vec<String>,
}

/// Can be used by many threads at once.
pub struct Inspector {
    binary: binary::Reader,
    text: text::Reader,
}

impl Inspector {
    /// The classifiers are tried in order, before the built-in ones for text. One that could never
    /// work is an error.
    pub fn new(classifiers: &[ClassifierDefinition]) -> Result<Self> {
        Self::with_options(classifiers, TextOptions::default())
    }

    pub fn with_options(
        classifiers: &[ClassifierDefinition],
        options: TextOptions,
    ) -> Result<Self> {
        Ok(Self {
            binary: binary::Reader::default(),
            text: text::Reader::new(classifiers, options)?,
        })
    }

    /// `name` is the file's own, without its folder. It is only a hint: the content decides.
    pub fn inspect(&self, name: &str, source: &dyn Source) -> Result<Inspection, Unreadable> {
        self.inspect_with_neighbours(name, source, &[])
    }

    /// A first row that has the column names of its `neighbours` is a header, even if it looks like data.
    pub fn inspect_with_neighbours(
        &self,
        name: &str,
        source: &dyn Source,
        neighbours: &[Field],
    ) -> Result<Inspection, Unreadable> {
        match self.binary.inspect(name, source)? {
            Some(found) => Ok(found),
            None => self.text.inspect(name, source, neighbours),
        }
    }
}
