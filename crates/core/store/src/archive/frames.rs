//! The archive's container format: its magic line and its frames.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use lakebinder_model::{Error, ErrorKind, Result};

use super::encryption::{Decryptor, Encryptor};
use super::{ArchiveEntry, signed};
use crate::MasterKey;
use crate::codec::{Stored, decode, encode};

const MAGIC: &[u8] = b"lakebinder archive 2\n";
pub(super) const DAMAGED: &str = "The archive is damaged: it is cut short, or was changed.";

type Sink = Box<dyn Write + Send>;

/// The bytes of an object are written to it right after its entry.
pub struct ArchiveWriter(zstd::Encoder<'static, Encryptor<Sink>>);

/// The bytes of an object are read from it right after its entry.
pub struct ArchiveReader<'a> {
    frames: zstd::Decoder<'static, BufReader<Box<dyn Read + 'a>>>,
    has_entries: bool,
}

pub(super) fn write_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::StorageFull, format!("The archive could not be written: {cause}."))
}

pub(super) fn read_error(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => Error::invalid(DAMAGED),
        _ => Error::invalid(format!("The archive cannot be read: {cause}.")),
    }
}

impl ArchiveWriter {
    /// Replaces what the file holds.
    pub(super) fn new(mut file: &File, key: &MasterKey) -> Result<Self> {
        file.set_len(0).and_then(|()| file.rewind()).map_err(write_error)?;
        file.write_all(&[MAGIC, key.fingerprint()].concat()).map_err(write_error)?;
        let out: Sink = Box::new(file.try_clone().map_err(write_error)?);
        zstd::Encoder::new(Encryptor::new(out, key)?, 3).map(Self).map_err(write_error)
    }

    /// `out` must have had all that was written so far.
    pub(super) fn continue_in(&mut self, out: Sink) {
        self.0.get_mut().out = out;
    }

    pub(super) fn write_frame(&mut self, record: &impl Stored) -> Result<()> {
        let bytes = encode(record);
        self.0
            .write_all(&(bytes.len() as u64).to_be_bytes())
            .and_then(|()| self.0.write_all(&bytes))
            .map_err(write_error)
    }

    pub fn write_entry(&mut self, entry: ArchiveEntry) -> Result<()> {
        self.write_frame(&Some(entry))
    }

    /// Without this, the archive is one that was cut short.
    pub fn finish(mut self) -> Result<()> {
        self.write_frame(&None::<ArchiveEntry>)?;
        self.0.finish().and_then(Encryptor::finish).map_err(write_error)
    }
}

impl Write for ArchiveWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<'a> ArchiveReader<'a> {
    /// Reads the whole file, and fails unless it is as the holder of `key` wrote it.
    pub(super) fn check(file: &File, key: &MasterKey) -> Result<()> {
        io::copy(&mut content(file, key)?.0, &mut io::sink()).map(drop).map_err(read_error)
    }

    pub(super) fn new(file: &'a File, key: &MasterKey) -> Result<Self> {
        let (content, has_entries) = content(file, key)?;
        Ok(Self { frames: zstd::Decoder::new(content).map_err(read_error)?, has_entries })
    }

    pub(super) fn read_frame<T: Stored>(&mut self) -> Result<T> {
        let (mut length, mut bytes) = ([0; 8], Vec::new());
        self.read_exact(&mut length).map_err(read_error)?;
        self.take(u64::from_be_bytes(length)).read_to_end(&mut bytes).map_err(read_error)?;
        decode(&bytes)
    }

    pub fn read_entry(&mut self) -> Result<Option<ArchiveEntry>> {
        if self.has_entries { self.read_frame() } else { Ok(None) }
    }
}

impl Read for ArchiveReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.frames.read(buffer)
    }
}

/// The zstd stream, and whether it is of a format that has entries.
fn content<'a>(mut file: &'a File, key: &MasterKey) -> Result<(Box<dyn Read + 'a>, bool)> {
    let (mut start, length) = (Vec::new(), MAGIC.len() + key.fingerprint().len());
    file.rewind()
        .and_then(|()| file.take(length as u64).read_to_end(&mut start))
        .map_err(read_error)?;
    let Some(fingerprint) = start.strip_prefix(MAGIC).or_else(|| start.strip_prefix(signed::MAGIC))
    else {
        return Err(Error::invalid(
            "The file is no archive of this release of lakebinder, or of an older one.",
        ));
    };
    if start.len() < length {
        Err(Error::invalid(DAMAGED))
    } else if fingerprint != key.fingerprint() {
        Err(Error::invalid("The master key is not the one that the archive was made with."))
    } else if start.starts_with(MAGIC) {
        Ok((Box::new(Decryptor::new(file, key)?), true))
    } else {
        Ok((Box::new(signed::content(file, key)?), false))
    }
}
