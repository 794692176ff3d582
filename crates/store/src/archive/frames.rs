//! The file's outside: its mark, its frames and its signature.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use aws_lc_rs::digest::{Context, SHA256};
use lakebinder_model::{Error, ErrorKind, Result};

use crate::MasterKey;
use crate::codec::{Stored, decode, encode};

const MARK: &[u8] = b"lakebinder archive 1\n";
const PURPOSE: &[u8] = b"archive";
/// A digest and its signature.
const END_BYTES: u64 = 64;

pub(super) struct FrameWriter<'a>(zstd::Encoder<'static, Digesting<BufWriter<&'a File>>>);

pub(super) struct FrameReader<'a>(zstd::Decoder<'static, BufReader<io::Take<&'a File>>>);

struct Digesting<W>(W, Context);

impl<W: Write> Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|count| self.1.update(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn unwritten(cause: io::Error) -> Error {
    Error::new(ErrorKind::StorageFull, format!("The archive could not be written: {cause}."))
}

fn unread(cause: io::Error) -> Error {
    Error::invalid(format!("The archive cannot be read: {cause}."))
}

impl<'a> FrameWriter<'a> {
    /// Replaces what the file holds.
    pub fn new(mut file: &'a File, key: &MasterKey) -> Result<Self> {
        file.set_len(0).and_then(|()| file.rewind()).map_err(unwritten)?;
        let mut out = Digesting(BufWriter::new(file), Context::new(&SHA256));
        out.write_all(&[MARK, key.fingerprint()].concat()).map_err(unwritten)?;
        zstd::Encoder::new(out, 3).map(Self).map_err(unwritten)
    }

    pub fn write(&mut self, record: &impl Stored) -> Result<()> {
        let bytes = encode(record);
        self.0
            .write_all(&(bytes.len() as u64).to_be_bytes())
            .and_then(|()| self.0.write_all(&bytes))
            .map_err(unwritten)
    }

    pub fn finish(self, key: &MasterKey) -> Result<()> {
        let Digesting(mut out, digest) = self.0.finish().map_err(unwritten)?;
        out.write_all(&key.sign(PURPOSE, digest.finish().as_ref()))
            .and_then(|()| out.flush())
            .map_err(unwritten)
    }
}

impl<'a> FrameReader<'a> {
    /// Reads the whole file, and fails unless it is as the holder of `key` wrote it.
    pub fn check(mut file: &File, key: &MasterKey) -> Result<()> {
        let mut start = Vec::new();
        file.rewind()
            .and_then(|()| file.take(start_bytes(key)).read_to_end(&mut start))
            .map_err(unread)?;
        let Some(fingerprint) = start.strip_prefix(MARK) else {
            return Err(Error::invalid(
                "The file is no archive of this release of lakebinder, or of an older one.",
            ));
        };
        let length = file.metadata().map_err(unread)?.len().saturating_sub(END_BYTES);
        let (mut content, mut end) = (Digesting(io::sink(), Context::new(&SHA256)), Vec::new());
        file.rewind()
            .and_then(|()| io::copy(&mut file.take(length), &mut content))
            .and_then(|_| file.read_to_end(&mut end))
            .map_err(unread)?;
        let digest = content.1.finish();
        if !end.starts_with(digest.as_ref())
            || (fingerprint == key.fingerprint() && key.verify(PURPOSE, &end).is_none())
        {
            return Err(Error::invalid("The archive is damaged: it is cut short, or was changed."));
        }
        if fingerprint != key.fingerprint() {
            return Err(Error::invalid(
                "The master key is not the one that the archive was made with.",
            ));
        }
        Ok(())
    }

    /// For a file that has passed the check.
    pub fn new(mut file: &'a File, key: &MasterKey) -> Result<Self> {
        let length =
            file.metadata().map_err(unread)?.len().saturating_sub(start_bytes(key) + END_BYTES);
        file.seek(io::SeekFrom::Start(start_bytes(key))).map_err(unread)?;
        zstd::Decoder::new(file.take(length)).map(Self).map_err(unread)
    }

    pub fn read<T: Stored>(&mut self) -> Result<T> {
        let (mut length, mut bytes) = ([0; 8], Vec::new());
        self.0.read_exact(&mut length).map_err(unread)?;
        (&mut self.0).take(u64::from_be_bytes(length)).read_to_end(&mut bytes).map_err(unread)?;
        decode(&bytes)
    }
}

fn start_bytes(key: &MasterKey) -> u64 {
    (MARK.len() + key.fingerprint().len()) as u64
}
