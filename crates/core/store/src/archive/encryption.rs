//! AES-256-GCM over a stream, by the STREAM construction.
//!
//! A random salt gives each archive a key of its own. Chunks of one size follow, and a shorter last one.
//! A chunk's nonce is its number and whether it is the last, so none can be moved, dropped or added unnoticed.

use std::io::{self, ErrorKind, Read, Write};

use aws_lc_rs::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use lakebinder_model::Result;

use super::frames::{DAMAGED, read_error, write_error};
use crate::{MasterKey, random};

const SALT_BYTES: usize = 32;
const CHUNK_BYTES: usize = 64 << 10;
const TAG_BYTES: usize = 16;

pub(super) struct Encryptor<W> {
    pub out: W,
    key: LessSafeKey,
    number: u64,
    chunk: Vec<u8>,
}

/// Gives no byte before its chunk is authenticated, and ends only after the last chunk.
pub(super) struct Decryptor<R> {
    input: R,
    key: LessSafeKey,
    number: u64,
    chunk: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

fn nonce(number: u64, is_last: bool) -> Nonce {
    let mut bytes = [0; NONCE_LEN];
    bytes[..8].copy_from_slice(&number.to_be_bytes());
    bytes[8] = is_last.into();
    Nonce::assume_unique_for_key(bytes)
}

impl<W: Write> Encryptor<W> {
    pub fn new(mut out: W, key: &MasterKey) -> Result<Self> {
        let salt = random::<SALT_BYTES>()?;
        out.write_all(&salt).map_err(write_error)?;
        let chunk = Vec::with_capacity(CHUNK_BYTES + TAG_BYTES);
        Ok(Self { out, key: key.for_archive(&salt)?, number: 0, chunk })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.seal_chunk().and_then(|()| self.out.flush())
    }

    fn seal_chunk(&mut self) -> io::Result<()> {
        let nonce = nonce(self.number, self.chunk.len() < CHUNK_BYTES);
        self.number += 1;
        let sealed = self.key.seal_in_place_append_tag(nonce, Aad::empty(), &mut self.chunk);
        let written =
            sealed.map_err(io::Error::other).and_then(|()| self.out.write_all(&self.chunk));
        self.chunk.clear();
        written
    }
}

impl<W: Write> Write for Encryptor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(CHUNK_BYTES - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..count]);
        if self.chunk.len() == CHUNK_BYTES {
            self.seal_chunk()?;
        }
        Ok(count)
    }

    /// A chunk that is not full has to wait.
    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<R: Read> Decryptor<R> {
    pub fn new(mut input: R, key: &MasterKey) -> Result<Self> {
        let mut salt = [0; SALT_BYTES];
        input.read_exact(&mut salt).map_err(read_error)?;
        let key = key.for_archive(&salt)?;
        Ok(Self { input, key, number: 0, chunk: io::Cursor::default(), has_ended: false })
    }

    fn open_chunk(&mut self) -> io::Result<()> {
        let mut chunk = std::mem::take(&mut self.chunk).into_inner();
        chunk.clear();
        (&mut self.input).take((CHUNK_BYTES + TAG_BYTES) as u64).read_to_end(&mut chunk)?;
        let is_last = chunk.len() < CHUNK_BYTES + TAG_BYTES;
        let opened = self.key.open_in_place(nonce(self.number, is_last), Aad::empty(), &mut chunk);
        let length = opened.map_err(|_| io::Error::new(ErrorKind::InvalidData, DAMAGED))?.len();
        chunk.truncate(length);
        (self.chunk, self.number, self.has_ended) =
            (io::Cursor::new(chunk), self.number + 1, is_last);
        Ok(())
    }
}

impl<R: Read> Read for Decryptor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 && !self.has_ended {
            self.open_chunk()?;
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(letter: &str) -> MasterKey {
        MasterKey::parse(&letter.repeat(32)).unwrap()
    }

    fn sealed(plain: &[u8]) -> Vec<u8> {
        let mut sealed = Vec::new();
        let mut out = Encryptor::new(&mut sealed, &key("a")).unwrap();
        out.write_all(plain).unwrap();
        out.finish().unwrap();
        sealed
    }

    fn opened(sealed: &[u8], key: &MasterKey) -> Option<Vec<u8>> {
        let mut plain = Vec::new();
        Decryptor::new(sealed, key).ok()?.read_to_end(&mut plain).ok().map(|_| plain)
    }

    #[test]
    fn a_stream_of_any_length_opens_only_whole_and_with_its_key() {
        for length in [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES] {
            let plain = Vec::from_iter((0..length).map(|it| (it % 251) as u8));
            let whole = sealed(&plain);
            assert_eq!(opened(&whole, &key("a")), Some(plain));
            assert_eq!(opened(&whole, &key("b")), None);
            assert_eq!(opened(&[&whole[..], b"x"].concat(), &key("a")), None);
            let boundaries = (SALT_BYTES..whole.len()).step_by(CHUNK_BYTES + TAG_BYTES);
            for end in boundaries.chain([0, whole.len() - 1]) {
                assert_eq!(opened(&whole[..end], &key("a")), None, "{length} cut at {end}");
            }
        }
    }

    #[test]
    fn a_chunk_opens_only_at_its_position_in_its_own_stream() {
        let [own, other] = [(); 2].map(|()| sealed(&[0; 2 * CHUNK_BYTES]));
        let (salt, rest) = own.split_at(SALT_BYTES);
        let chunks = Vec::from_iter(rest.chunks(CHUNK_BYTES + TAG_BYTES));
        let foreign = &other[SALT_BYTES..][..CHUNK_BYTES + TAG_BYTES];
        let opens =
            |parts: &[&[u8]]| opened(&[salt, &parts.concat()].concat(), &key("a")).is_some();
        assert!(opens(&chunks));
        assert!(!opens(&[chunks[1], chunks[0], chunks[2]]));
        assert!(!opens(&[chunks[0], chunks[2]]));
        assert!(!opens(&[foreign, chunks[1], chunks[2]]));
    }
}
