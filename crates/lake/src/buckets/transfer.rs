//! Moves content between a file and a client. No thread waits for the client.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};
use rustix::buffer::spare_capacity;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::objects::{Content, Incoming, ObjectError, Outcome};

const PIECE_BYTES: usize = 512 << 10;

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    joined(spawn_blocking(work)).await
}

async fn joined<T>(work: JoinHandle<Outcome<T>>) -> Outcome<T> {
    work.await.map_err(io::Error::other)?
}

pub(super) fn send(file: File, range: Range<u64>) -> Content {
    let (file, end) = (Arc::new(file), range.end);
    let piece = move |start: u64| {
        let (file, length) = (Arc::clone(&file), (end - start).min(PIECE_BYTES as u64) as usize);
        blocking(move || {
            let mut bytes = Vec::with_capacity(length);
            while bytes.len() < length {
                let offset = start + bytes.len() as u64;
                if rustix::io::pread(&*file, spare_capacity(&mut bytes), offset)
                    .map_err(io::Error::from)?
                    == 0
                {
                    return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
                }
            }
            bytes.truncate(length);
            Ok(Bytes::from(bytes))
        })
    };
    stream::iter(range.step_by(PIECE_BYTES)).map(piece).buffered(2).boxed()
}

struct Writing {
    file: Arc<File>,
    offset: u64,
    md5: Md5,
}

/// Writes it from `offset` on, one piece while the next arrives, and returns its MD5 in hex. It is not yet synced.
pub(super) async fn receive(
    file: &Arc<File>,
    offset: u64,
    incoming: &mut Incoming,
) -> Outcome<String> {
    let first = Writing { file: Arc::clone(file), offset, md5: Md5::new() };
    let (mut idle, mut busy, mut left) = (Some(first), None, incoming.size);
    loop {
        let (mut piece, mut length) = (Vec::new(), 0);
        while length < PIECE_BYTES
            && let Some(bytes) = incoming.content.try_next().await?
        {
            length += bytes.len();
            piece.push(bytes);
        }
        // What follows in the file may be another part.
        left = left
            .checked_sub(length as u64)
            .ok_or_else(|| io::Error::other("the content is too long"))?;
        if let Some(work) = busy.take() {
            idle = Some(joined(work).await?);
        }
        let writing = idle.take().ok_or_else(|| io::Error::other("the writer is gone"))?;
        let work = spawn_blocking(move || writing.write(&piece));
        if length < PIECE_BYTES {
            return checked(joined(work).await?.md5, incoming.md5.as_deref());
        }
        busy = Some(work);
    }
}

fn checked(md5: Md5, claimed: Option<&str>) -> Outcome<String> {
    let digest = md5.finalize();
    if claimed.is_some_and(|it| it != BASE64_STANDARD.encode(digest)) {
        return Err(ObjectError::new("BadDigest", "The Content-MD5 is not that of the content."));
    }
    Ok(hex::encode(digest))
}

impl Writing {
    fn write(mut self, piece: &[Bytes]) -> Outcome<Self> {
        let start = self.offset;
        for bytes in piece {
            self.md5.update(bytes);
            self.file.write_all_at(bytes, self.offset)?;
            self.offset += bytes.len() as u64;
        }
        start_writeback(&self.file, start..self.offset);
        Ok(self)
    }
}

/// So that the sync at the end has little left to do. Only speed depends on it.
#[cfg(target_os = "linux")]
fn start_writeback(file: &File, range: Range<u64>) {
    if let Some(length) = std::num::NonZeroU64::new(range.end - range.start) {
        let _ = rustix::fs::fadvise(file, range.start, Some(length), rustix::fs::Advice::DontNeed);
    }
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: Range<u64>) {}
