//! A whole text file, decompressed and decoded a piece at a time.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use super::compression::Compression;
use super::encoding;
use crate::Source;

const PIECE_BYTES: usize = 1 << 20;
/// Of one row, or of a file that must be read at once.
const MOST_PENDING_BYTES: usize = 256 << 20;

pub struct Text {
    input: Box<dyn Read + Send>,
    decoder: encoding_rs::Decoder,
    decoded: String,
    start: usize,
    is_whole: bool,
}

struct Stored {
    source: Arc<dyn Source>,
    position: u64,
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.source.size().min(self.position + buffer.len() as u64);
        let bytes = self.source.read(self.position..end)?;
        self.position = end;
        (&bytes[..]).read(buffer)
    }
}

impl Text {
    /// A byte order mark wins over `encoding`, and UTF-8 is the default.
    pub fn open(name: &str, source: Arc<dyn Source>, encoding: Option<&str>) -> io::Result<Self> {
        let known = |label: &str| {
            let unknown = || io::Error::other(format!("the encoding {label} is not known"));
            encoding_rs::Encoding::for_label(label.as_bytes()).ok_or_else(unknown)
        };
        let decoder = encoding.map_or(Ok(encoding_rs::UTF_8), known)?.new_decoder();
        let capacity = (source.size() as usize).clamp(1, 4 * PIECE_BYTES);
        let mut stored = BufReader::with_capacity(capacity, Stored { source, position: 0 });
        let extension = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
        let input = match extension.as_str() {
            "deflate" => Box::new(flate2::bufread::ZlibDecoder::new(stored)),
            "lz4" | "lzo" => {
                return Err(io::Error::other(format!(
                    "{extension} is not implemented; use gzip, bzip2, zstd or snappy"
                )));
            }
            _ => Compression::detect(stored.fill_buf()?, &extension).decoder(stored)?,
        };
        let mut text = Self { input, decoder, decoded: String::new(), start: 0, is_whole: false };
        text.fetch_checking(|start| match start {
            [b'P', b'A', b'R', b'1', 0x15, ..]
            | [b'O', b'b', b'j', 1, ..]
            | [b'O', b'R', b'C', 0..9, ..] => Err("it is not text, as its table says".into()),
            _ => encoding::check_is_text(start),
        })?;
        Ok(text)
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

    /// Decodes more.
    pub fn fetch(&mut self) -> io::Result<()> {
        self.fetch_checking(|_| Ok(()))
    }

    fn fetch_checking(&mut self, check: impl Fn(&[u8]) -> Result<(), String>) -> io::Result<()> {
        self.decoded.drain(..self.decoded.floor_char_boundary(self.start));
        self.start = 0;
        if self.decoded.len() >= MOST_PENDING_BYTES {
            let most = MOST_PENDING_BYTES >> 20;
            return Err(io::Error::other(format!(
                "a row, or a file that must be read at once, is over {most} MiB"
            )));
        }
        let (wanted, mut bytes) = (self.decoded.len().max(PIECE_BYTES), Vec::new());
        self.is_whole = (&mut self.input).take(wanted as u64).read_to_end(&mut bytes)? < wanted;
        check(&bytes).map_err(io::Error::other)?;
        self.decoded.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let _ = self.decoder.decode_to_string(&bytes, &mut self.decoded, self.is_whole);
        Ok(())
    }

    pub fn fetch_all(&mut self) -> io::Result<()> {
        while !self.is_whole {
            self.fetch()?;
        }
        Ok(())
    }

    /// Without its LF, CRLF or CR.
    pub fn next_line(&mut self) -> io::Result<Option<&str>> {
        let (length, ending) = loop {
            let pending = self.pending().as_bytes();
            match pending.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
                Some(end) if end + 1 < pending.len() || self.is_whole => {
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

    pub fn drop_last_lines(&mut self, count: usize) -> io::Result<()> {
        self.fetch_all()?;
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

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.start += count;
        Ok(count)
    }
}

/// As UTF-8. Do not mix this with the other ways to read.
impl BufRead for Text {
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
