//! Tells a crawled table's files from other files in the same folder.

use std::io;

use super::sample::Sample;
use super::stream::{Text, TextFile};
use super::{json, not_text, xml};
use crate::{TABLE_EXTENSIONS, has_extension, is_document, is_written_by_sql};

#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Delimited,
    Json,
    Xml,
    /// Lines for a pattern, which can be of any kind.
    Log,
}

impl TextKind {
    /// Whether a file's name says that it is of this kind.
    pub fn is_named_in(self, name: &str) -> bool {
        let extensions = match self {
            Self::Delimited => TABLE_EXTENSIONS,
            Self::Json => &["json", "jsonl", "ndjson"],
            Self::Xml => &["xml"],
            Self::Log => &["log"],
        };
        has_extension(name, extensions) || is_written_by_sql(name)
    }

    fn fits(self, text: &Text<'_>) -> bool {
        let sample = Sample::of(text);
        let found = if json::is_likely(&sample) {
            Self::Json
        } else if xml::is_likely(&sample) {
            Self::Xml
        } else {
            Self::Delimited
        };
        not_text::check_characters(sample.text).is_ok() && (self == found || self == Self::Log)
    }
}

impl<'a> TextFile<'a> {
    /// Returns `None` for a file that a crawl would leave out of a table of this kind. A file with this kind's
    /// extension is never left out, because it is more likely damaged than unrelated.
    pub fn open_as(&self, kind: TextKind) -> io::Result<Option<Text<'a>>> {
        if kind == TextKind::Delimited && is_document(&self.name) {
            return Ok(None);
        } else if kind.is_named_in(&self.name) {
            return self.open().map(Some);
        }
        let text = match self.open() {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(None),
            text => text?,
        };
        if text.check_is_decoded().is_ok() {
            return Ok(kind.fits(&text).then_some(text));
        }
        let mut lenient = self.clone();
        lenient.decoding.is_strict = false;
        Ok(kind.fits(&lenient.open()?).then_some(text))
    }
}
