//! Whole-file compression.

use std::io::{self, BufRead, Cursor, Read};

use serde::{Deserialize, Serialize};

/// 128 MiB, the default limit of the `zstd` command.
const MAX_ZSTD_WINDOW_LOG: u32 = 27;
const MAX_SNAPPY_BLOCK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Compression {
    None,
    Gzip,
    Bzip2,
    Zstd,
    HadoopSnappy,
    FramedSnappy,
    Deflate,
}

impl Compression {
    pub fn detect(start: &[u8], extension: &str) -> Self {
        match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => Self::Bzip2,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ if start.starts_with(b"\xff\x06\0\0sNaPpY") => Self::FramedSnappy,
            // It has no magic bytes, but starts with the length of a block.
            [0, ..] if extension == "snappy" => Self::HadoopSnappy,
            _ if extension == "deflate" => Self::Deflate,
            _ => Self::None,
        }
    }

    /// The compression that Spark and Trino assume. They look only at the extension.
    pub fn of_extension(extension: &str) -> Self {
        match extension {
            "gz" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "zst" => Self::Zstd,
            "snappy" => Self::HadoopSnappy,
            "deflate" => Self::Deflate,
            _ => Self::None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::HadoopSnappy | Self::FramedSnappy => "snappy",
            Self::Deflate => "deflate",
        }
    }

    /// Adds context to an error from the decoder or from the storage under it.
    pub fn failure(self, error: io::Error) -> io::Error {
        match self {
            Self::None => error,
            _ => io::Error::new(
                error.kind(),
                format!("its {} data is cut short or corrupt ({error})", self.name()),
            ),
        }
    }

    pub fn decoder<'a>(
        self,
        input: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Zstd => {
                let mut decoder = zstd::stream::read::Decoder::with_buffer(input)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::HadoopSnappy => {
                Box::new(HadoopSnappy { input, left_in_block: 0, chunk: Cursor::default() })
            }
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Self::FramedSnappy => Box::new(snap::read::FrameDecoder::new(input)),
        })
    }
}

/// Each block is its decoded length, then chunks that each start with their own length.
struct HadoopSnappy<Input> {
    input: Input,
    left_in_block: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<Input: BufRead> HadoopSnappy<Input> {
    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Some(u32::from_be_bytes(bytes) as usize)
            .filter(|&length| length <= MAX_SNAPPY_BLOCK_BYTES)
            .ok_or_else(|| io::Error::other("a block is over 16 MiB"))
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let mut compressed = vec![0; self.length()?];
        self.input.read_exact(&mut compressed)?;
        self.left_in_block = self
            .left_in_block
            .checked_sub(snap::raw::decompress_len(&compressed)?)
            .ok_or_else(|| io::Error::other("a chunk is longer than its block"))?;
        self.chunk = Cursor::new(snap::raw::Decoder::new().decompress_vec(&compressed)?);
        Ok(())
    }
}

impl<Input: BufRead> Read for HadoopSnappy<Input> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.left_in_block > 0 {
                self.next_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                break;
            } else {
                self.left_in_block = self.length()?;
            }
        }
        self.chunk.read(buffer)
    }
}
