//! A whole text file, decompressed and decoded a piece at a time.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::compression::Compression;
use super::encoding::{Decoder, Decoding};
use super::not_text;
use crate::Source;

pub(super) const PIECE_BYTES: usize = 1 << 20;
/// What stays pending when rows are split off.
const MIN_KEPT_BYTES: usize = 16 << 10;
/// Each read may be a request over a network.
const MAX_READ_BYTES: u64 = 4 << 20;
/// The limit for one row, or for a file that must be read whole.
const MAX_PENDING_BYTES: usize = 256 << 20;
/// An archive can hold any number of bytes that decode to nothing.
const MAX_BYTES_WITHOUT_TEXT: u64 = 32 << 20;

/// All that it takes to read a file from its start.
#[derive(Clone)]
pub struct TextFile<'a> {
    /// Without its folder.
    pub name: String,
    pub source: Arc<dyn Source + 'a>,
    pub decoding: Decoding,
}

pub struct Text<'a> {
    pub(super) file: TextFile<'a>,
    pub(super) compression: Compression,
    pub(super) decoder: Decoder,
    /// The line of the first bytes that did not decode.
    pub(super) malformed_line: Option<usize>,
    pub(super) max_pending_bytes: usize,
    input: Box<dyn Read + Send + 'a>,
    progress: Arc<Progress>,
    decoded: String,
    start: usize,
    is_whole: bool,
    /// These two count the text that came before `decoded`.
    dropped_bytes: u64,
    dropped_lines: usize,
}

/// Positions in the stored file.
#[derive(Default)]
struct Progress {
    taken: AtomicU64,
    at_last_piece: AtomicU64,
}

struct SourceReader<'a> {
    source: Arc<dyn Source + 'a>,
    progress: Arc<Progress>,
    fetched: u64,
    chunk: Cursor<Vec<u8>>,
}

impl BufRead for SourceReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() && self.fetched < self.source.size() {
            let idle = self.fetched - self.progress.at_last_piece.load(Ordering::Relaxed);
            if idle > MAX_BYTES_WITHOUT_TEXT + MAX_PENDING_BYTES as u64 {
                return Err(io::Error::other("it decodes to almost nothing"));
            }
            let length = if self.fetched == 0 { PIECE_BYTES as u64 } else { MAX_READ_BYTES };
            let end = self.source.size().min(self.fetched + length);
            self.chunk = Cursor::new(self.source.read(self.fetched..end)?);
            self.fetched = end;
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.consume(bytes);
        self.progress.taken.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}

impl Read for SourceReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<'a> TextFile<'a> {
    /// An `Unsupported` error means that the file is not readable text.
    pub fn open(&self) -> io::Result<Text<'a>> {
        let refusal = |why: String| io::Error::new(io::ErrorKind::Unsupported, why);
        let progress = Arc::<Progress>::default();
        let mut stored = SourceReader {
            source: Arc::clone(&self.source),
            progress: Arc::clone(&progress),
            fetched: 0,
            chunk: Cursor::default(),
        };
        let extension = self.name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
        if matches!(extension.as_str(), "lz4" | "lzo") {
            let why = format!("{extension} is not implemented; use gzip, bzip2, zstd or snappy");
            return Err(refusal(why));
        }
        let compression = Compression::detect(stored.fill_buf()?, &extension);
        let mut text = Text {
            file: self.clone(),
            compression,
            decoder: Decoder::new(&self.decoding, &[]).0,
            malformed_line: None,
            max_pending_bytes: MAX_PENDING_BYTES,
            input: compression.decoder(stored)?,
            progress,
            decoded: String::new(),
            start: 0,
            is_whole: false,
            dropped_bytes: 0,
            dropped_lines: 0,
        };
        let mut bytes = Vec::with_capacity(self.source.size().min(PIECE_BYTES as u64) as usize);
        text.read_more(&mut bytes, PIECE_BYTES)?;
        not_text::check_signature(&bytes).map_err(refusal)?;
        let mark;
        (text.decoder, mark) = Decoder::new(&self.decoding, &bytes);
        bytes.drain(..mark);
        text.decode(bytes).map(|()| text)
    }
}

impl Text<'_> {
    pub fn is_written_by_sql(&self) -> bool {
        crate::is_written_by_sql(&self.file.name)
    }

    /// What has been decoded and not yet taken.
    pub fn pending(&self) -> &str {
        &self.decoded[self.start..]
    }

    /// Whether the file ends where [`Self::pending`] does.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn advance(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// How much of the text has been taken.
    pub(super) fn position(&self) -> u64 {
        self.dropped_bytes + self.start as u64
    }

    /// The part of the file that has been taken, from 0 to 1.
    pub(super) fn share_taken(&self) -> f64 {
        let stored = self.progress.taken.load(Ordering::Relaxed) as f64;
        let decoded = self.dropped_bytes as f64 + self.decoded.len() as f64;
        stored / self.file.source.size() as f64 * self.position() as f64 / decoded
    }

    /// The 1-based line number of an offset in [`Self::pending`].
    pub(super) fn line_at(&self, offset: usize) -> usize {
        let end = self.decoded.len().min(self.start + offset);
        1 + self.dropped_lines + count_lines(&self.decoded.as_bytes()[..end])
    }

    /// Fails if the text ends early, at bytes that do not decode.
    pub fn check_is_decoded(&self) -> io::Result<()> {
        let (Some(line), true) = (self.malformed_line, self.file.decoding.is_strict) else {
            return Ok(());
        };
        let encoding = self.decoder.encoding().unwrap_or(encoding_rs::UTF_8).name();
        Err(io::Error::other(format!(
            "line {line} has bytes that are not {encoding}; fix the file, or crawl it again"
        )))
    }

    /// Decodes more.
    pub fn fetch(&mut self) -> io::Result<()> {
        self.check_is_decoded()?;
        let taken = self.decoded.floor_char_boundary(self.start);
        self.dropped_lines += count_lines(&self.decoded.as_bytes()[..taken]);
        self.dropped_bytes += taken as u64;
        self.decoded.drain(..taken);
        self.start -= taken;
        if self.decoded.len() >= self.max_pending_bytes {
            let (line, max_mib) = (self.line_at(0), self.max_pending_bytes >> 20);
            let why = format!(
                "what starts at line {line} must be read at once, and is over {max_mib} MiB"
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, why));
        }
        let wanted = self.decoded.len().max(PIECE_BYTES);
        let mut bytes = Vec::with_capacity(wanted);
        self.read_more(&mut bytes, wanted)?;
        self.decode(bytes)
    }

    fn read_more(&mut self, bytes: &mut Vec<u8>, wanted: usize) -> io::Result<()> {
        let count = (&mut self.input).take(wanted as u64).read_to_end(bytes);
        self.is_whole = count.map_err(|error| self.compression.failure(error))? < wanted;
        let taken = self.progress.taken.load(Ordering::Relaxed);
        self.progress.at_last_piece.store(taken, Ordering::Relaxed);
        Ok(())
    }

    fn decode(&mut self, mut bytes: Vec<u8>) -> io::Result<()> {
        // The first letters outside ASCII may come at the very end of a piece.
        if !self.is_whole && self.decoder.is_determined_by(&bytes) {
            self.read_more(&mut bytes, PIECE_BYTES)?;
        }
        if let Some(at) = self.decoder.decode(&bytes, self.is_whole, &mut self.decoded) {
            let line = self.line_at(at - self.start);
            self.malformed_line.get_or_insert(line);
            if self.file.decoding.is_strict {
                self.decoded.truncate(at);
                self.is_whole = false;
            }
        }
        Ok(())
    }

    /// Takes the next rows as a text of their own, for another thread. `end_of` gives where the last whole row ends
    /// within the first so many bytes of a text. The rows near the end of a file are never taken.
    pub fn split_off(
        &mut self,
        end_of: impl FnOnce(&str, usize) -> Option<usize>,
    ) -> io::Result<Option<Self>> {
        if self.pending().len() < PIECE_BYTES / 2
            && !self.is_whole
            && self.check_is_decoded().is_ok()
        {
            self.fetch()?;
        }
        let length = self
            .pending()
            .len()
            .checked_sub(MIN_KEPT_BYTES)
            .filter(|it| *it > MIN_KEPT_BYTES && !self.is_whole);
        let Some(end) = length.and_then(|it| end_of(self.pending(), it.min(2 * PIECE_BYTES)))
        else {
            return Ok(None);
        };
        let decoded = self.pending()[..end].to_owned();
        self.advance(end);
        Ok(Some(Self {
            file: self.file.clone(),
            compression: self.compression,
            decoder: Decoder::new(&self.file.decoding, &[]).0,
            malformed_line: None,
            max_pending_bytes: self.max_pending_bytes,
            input: Box::new(io::empty()),
            progress: Arc::default(),
            decoded,
            start: 0,
            is_whole: true,
            dropped_bytes: 0,
            dropped_lines: 0,
        }))
    }

    /// As [`Self::split_off`], where each line is a row.
    pub fn split_off_lines(&mut self) -> io::Result<Option<Self>> {
        self.split_off(|text, length| Some(memchr::memrchr(b'\n', &text.as_bytes()[..length])? + 1))
    }

    /// Without its LF, CRLF or CR.
    pub fn next_line(&mut self) -> io::Result<Option<&str>> {
        let (length, ending) = loop {
            let pending = self.pending().as_bytes();
            match memchr::memchr2(b'\n', b'\r', pending) {
                Some(end) if &pending[end..] != b"\r" || self.is_whole => {
                    break (end, 1 + usize::from(pending[end..].starts_with(b"\r\n")));
                }
                _ if !self.is_whole => self.fetch()?,
                _ if pending.is_empty() => return Ok(None),
                _ => break (pending.len(), 0),
            }
        };
        self.start += length + ending;
        Ok(Some(&self.decoded[self.start - ending - length..][..length]))
    }

    pub fn skip_lines(&mut self, count: usize) -> io::Result<()> {
        let mut skipped = 0..count;
        while skipped.next().is_some() && self.next_line()?.is_some() {}
        Ok(())
    }

    pub fn drop_last_lines(&mut self, count: usize) -> io::Result<()> {
        while !self.is_whole {
            self.fetch()?;
        }
        for _ in 0..count.min(self.decoded.len()) {
            let text = self.pending().strip_suffix('\n').unwrap_or(self.pending());
            let kept = text
                .strip_suffix('\r')
                .unwrap_or(text)
                .rfind(['\n', '\r'])
                .map_or(0, |end| end + 1);
            self.decoded.truncate(self.start + kept);
        }
        Ok(())
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count(),
        lines => lines,
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.start += count;
        Ok(count)
    }
}

/// As UTF-8. Do not mix this with the other ways to read.
impl BufRead for Text<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.start == self.decoded.len() && !self.is_whole {
            self.fetch()?;
        }
        Ok(&self.decoded.as_bytes()[self.start..])
    }

    fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }
}
