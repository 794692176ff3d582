//! The start of a file, decompressed and decoded.

use std::io::{self, BufRead, Cursor, Read};

use super::SAMPLE_BYTES;
use super::compression::Compression;
use super::encoding::{self, Encoding};
use crate::{Source, Unreadable};

/// An archive can hold any number of bytes that decode to nothing.
const MOST_STORED_BYTES: u64 = 32 << 20;

pub(super) struct Sample {
    pub text: String,
    /// Whether the file ends where `text` does.
    pub is_whole: bool,
    /// In lower case, without the extension of a compression.
    pub name: String,
    pub compression: Compression,
    /// Whether the extension names another compression than the file has.
    pub is_misnamed: bool,
    pub encoding: Encoding,
    pub has_byte_order_mark: bool,
    pub warning: Option<&'static str>,
    /// The file's size over that of its part that gave `text`.
    scale: f64,
}

impl Sample {
    pub fn read(name: &str, source: &dyn Source, most_bytes: usize) -> Result<Self, Unreadable> {
        let mut input = Chunks { source, fetched: 0, chunk: Cursor::default(), failure: None };
        input.fetch()?;
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let compression = Compression::detect(input.chunk.get_ref(), &extension.to_lowercase());
        let named = Compression::of_extension(extension);
        let mut bytes = Vec::new();
        let outcome = compression
            .decoder(&mut input)
            .and_then(|decoder| decoder.take(most_bytes as u64).read_to_end(&mut bytes));
        if let Some(failure) = input.failure {
            return Err(Unreadable::Io(failure));
        }
        if let Err(error) = outcome {
            let kind = compression.name();
            return Err(Unreadable::Content(format!(
                "its {kind} data is cut short or corrupt ({error})"
            )));
        }
        let is_whole = match compression {
            Compression::None => bytes.len() as u64 == source.size(),
            _ => bytes.len() < most_bytes,
        };
        let decoded = encoding::decode(&bytes, is_whole).map_err(Unreadable::Content)?;
        let unread = input.chunk.get_ref().len() as u64 - input.chunk.position();
        let has_suffix = named != Compression::None
            || matches!(&*extension.to_lowercase(), "gz" | "gzip" | "zstd" | "sz");
        Ok(Self {
            text: decoded.text,
            is_whole,
            name: if has_suffix { stem } else { name }.to_lowercase(),
            compression,
            is_misnamed: named != compression,
            encoding: decoded.encoding,
            has_byte_order_mark: decoded.has_byte_order_mark,
            warning: decoded.warning,
            scale: source.size() as f64 / (input.fetched - unread).max(1) as f64,
        })
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        self.name.rsplit_once('.').is_some_and(|(_, own)| extensions.contains(&own))
    }

    pub fn is_named_as_table(&self) -> bool {
        self.has_extension(crate::TABLE_EXTENSIONS)
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    /// Given that the first `bytes` of the text hold `records`.
    pub fn records_in_file(&self, records: u64, bytes: usize) -> Option<u64> {
        if self.is_whole {
            return Some(records);
        }
        // Its blocks are as large as the sample, so the input taken says little about the output.
        (self.compression != Compression::Bzip2).then(|| {
            (records as f64 * self.scale * self.text.len() as f64 / bytes.max(1) as f64) as u64
        })
    }
}

/// Reads a source in few, growing ranges, and keeps its failure apart from those of a decoder.
struct Chunks<'a> {
    source: &'a dyn Source,
    fetched: u64,
    chunk: Cursor<Vec<u8>>,
    failure: Option<io::Error>,
}

impl Chunks<'_> {
    fn fetch(&mut self) -> io::Result<()> {
        let end = self.source.size().min((self.fetched * 4).max(SAMPLE_BYTES as u64));
        let end = end.min(MOST_STORED_BYTES);
        if end > self.fetched {
            self.chunk = Cursor::new(self.source.read(self.fetched..end)?);
            self.fetched = end;
        }
        Ok(())
    }
}

impl BufRead for Chunks<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() {
            if self.fetched >= MOST_STORED_BYTES {
                return Err(io::Error::other("its first 32 MiB decode to almost nothing"));
            }
            if let Err(failure) = self.fetch() {
                self.failure = Some(failure);
                return Err(io::ErrorKind::Other.into());
            }
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.consume(amount);
    }
}

impl Read for Chunks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
