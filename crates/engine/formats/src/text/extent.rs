//! How much of a file was read, and how it turned out to be stored.

use encoding_rs::{Encoding, UTF_8};

use super::compression::Compression;
use super::stream::Text;

/// The warning about a file that was not read to its end.
pub const SAMPLED: &str =
    "only its first 256 MiB were sampled, so a column or type that first appears later is missed";

pub(super) struct Extent {
    /// An estimate, if the file was not read to its end.
    pub records: u64,
    pub compression: Compression,
    /// Whether the extension names another compression than the file has.
    pub is_misnamed: bool,
    /// `None` for ASCII.
    pub encoding: Option<&'static Encoding>,
    pub has_byte_order_mark: bool,
    pub warnings: Vec<String>,
}

impl Extent {
    /// `records` is the number of records that have been read from `text`.
    pub fn of(text: &Text<'_>, records: u64, is_whole: bool) -> Self {
        let is_whole = is_whole || text.is_whole() && text.pending().trim().is_empty();
        let (encoding, has_byte_order_mark) =
            (text.decoder.encoding(), text.decoder.has_byte_order_mark);
        let name = encoding.unwrap_or(UTF_8).name();
        let warnings = [
            (!is_whole).then(|| SAMPLED.to_owned()),
            text.malformed_line.map(|line| {
                format!("line {line} has bytes that are not {name}, so a query that reads it fails")
            }),
            encoding.filter(|it| *it != UTF_8 && !has_byte_order_mark && text.file.decoding.detects()).map(|_| {
                format!("it is not UTF-8, and was read as {name}; if that is wrong, name the encoding for the crawl")
            }),
        ];
        let extension = text.file.name.rsplit_once('.').unwrap_or_default().1;
        Self {
            records: if is_whole { records } else { (records as f64 / text.share_taken()) as u64 },
            compression: text.compression,
            is_misnamed: Compression::of_extension(extension) != text.compression,
            encoding,
            has_byte_order_mark,
            warnings: warnings.into_iter().flatten().collect(),
        }
    }
}
