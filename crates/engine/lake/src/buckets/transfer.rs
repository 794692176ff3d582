//! Moves content between a file and a client. No thread waits for the client.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::future::join3;
use futures_util::stream::Fuse;
use futures_util::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};
use rustix::buffer::spare_capacity;
use tokio::task::spawn_blocking;

use crate::objects::{Content, Incoming, ObjectError, Outcome};

const PIECE_BYTES: usize = 512 << 10;
const CACHED_BYTES: u64 = 64 << 20;

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    spawn_blocking(work).await.map_err(io::Error::other)?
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

/// Writes it from `offset` on, one piece while the next arrives, and returns its MD5 in hex. It is not yet synced.
pub(super) async fn receive(
    file: &Arc<File>,
    mut offset: u64,
    incoming: &mut Incoming,
) -> Outcome<String> {
    let (mut md5, mut left) = (Md5::new(), incoming.size);
    let mut content = incoming.content.by_ref().fuse();
    let mut piece = next_piece(&mut content, &mut left).await?;
    while !piece.is_empty() {
        let (file, start, to_write, to_hash) =
            (Arc::clone(file), offset, Arc::clone(&piece), piece);
        offset += length_of(&to_write);
        // Hashing takes about as long as all the rest, so it has a thread to itself.
        let hashing = blocking(move || {
            to_hash.iter().for_each(|bytes| md5.update(bytes));
            Ok(md5)
        });
        let writing = blocking(move || write(&file, start, &to_write));
        // Not `try_join`: a write must not go on after its request has ended.
        let (hashed, written, next) =
            join3(hashing, writing, next_piece(&mut content, &mut left)).await;
        written?;
        (md5, piece) = (hashed?, next?);
    }
    checked(md5, incoming.md5.as_deref())
}

/// Empty at the end.
async fn next_piece(content: &mut Fuse<&mut Content>, left: &mut u64) -> Outcome<Arc<[Bytes]>> {
    let (mut piece, mut length) = (Vec::new(), 0);
    while length < PIECE_BYTES
        && let Some(bytes) = content.try_next().await?
    {
        length += bytes.len();
        piece.push(bytes);
    }
    // What follows in the file may be another part.
    *left = left
        .checked_sub(length as u64)
        .ok_or_else(|| io::Error::other("the content is too long"))?;
    Ok(piece.into())
}

fn length_of(piece: &[Bytes]) -> u64 {
    piece.iter().map(|bytes| bytes.len() as u64).sum()
}

fn checked(md5: Md5, claimed: Option<&str>) -> Outcome<String> {
    let digest = md5.finalize();
    if claimed.is_some_and(|it| it != BASE64_STANDARD.encode(digest)) {
        return Err(ObjectError::new("BadDigest", "The Content-MD5 is not that of the content."));
    }
    Ok(hex::encode(digest))
}

fn write(file: &File, start: u64, piece: &[Bytes]) -> Outcome<()> {
    let mut offset = start;
    for bytes in piece {
        file.write_all_at(bytes, offset)?;
        offset += bytes.len() as u64;
    }
    // This starts the writeback, so that the sync at the end has little left to do.
    release(file, start..offset);
    // These are on disk by now. A large object so reuses its own pages, and pushes nothing else out of the cache.
    release(file, start.saturating_sub(CACHED_BYTES)..offset.saturating_sub(CACHED_BYTES));
    Ok(())
}

/// Drops a range from the page cache. Errors are ignored, since only speed depends on it.
#[cfg(target_os = "linux")]
fn release(file: &File, range: Range<u64>) {
    if let Some(length) = std::num::NonZeroU64::new(range.end - range.start) {
        let _ = rustix::fs::fadvise(file, range.start, Some(length), rustix::fs::Advice::DontNeed);
    }
}

#[cfg(not(target_os = "linux"))]
fn release(_: &File, _: Range<u64>) {}
