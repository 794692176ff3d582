//! The start of a file, from which its syntax is told.

use super::compression::Compression;
use super::stream::Text;

pub(super) struct Sample<'a> {
    pub text: &'a str,
    /// Whether the file ends where `text` does.
    pub is_whole: bool,
    /// In lower case, without the extension of a compression.
    pub name: String,
}

impl<'a> Sample<'a> {
    /// Nothing may have been consumed from `text` yet.
    pub fn of(text: &'a Text<'_>) -> Self {
        let name = text.file.name.to_lowercase();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
        let has_suffix = Compression::of_extension(extension) != Compression::None
            || matches!(extension, "gzip" | "zstd" | "sz");
        let name = if has_suffix { stem } else { &name }.to_owned();
        Self { text: text.pending(), is_whole: text.is_whole(), name }
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        self.name.rsplit_once('.').is_some_and(|(_, own)| extensions.contains(&own))
    }

    pub fn is_named_as_table(&self) -> bool {
        self.has_extension(crate::TABLE_EXTENSIONS)
    }
}
