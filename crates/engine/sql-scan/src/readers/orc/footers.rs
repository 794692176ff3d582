//! Rewrites file and stripe footers for the ORC crate, which needs fields that old writers omitted, and knows fewer
//! time zones than Java.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use lakebinder_formats::Source;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{Footer, PostScript, StripeFooter, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::stripe::StripeMetadata;
use prost::Message;

use crate::readers::ReadError;
use crate::readers::columnar::Cursor;

/// Enough for most footers, so that one request fetches them with the postscript.
const TAIL_BYTES: u64 = 16 << 10;
const CHUNK_BYTES: usize = 1 << 20;
const MAX_FOOTER_BYTES: u64 = 64 << 20;

fn decoded<M: Message + Default>(bytes: Vec<u8>, how: Option<Compression>) -> Result<M, ReadError> {
    let mut plain = Vec::new();
    let reader = Decompressor::new(bytes.into(), how, Vec::new());
    if reader.take(MAX_FOOTER_BYTES).read_to_end(&mut plain)? as u64 == MAX_FOOTER_BYTES {
        return Err(format!("a footer is larger than {} MiB", MAX_FOOTER_BYTES >> 20).into());
    }
    Ok(M::decode(&plain[..])?)
}

/// A compressed file may have chunks that are marked as plain.
fn encoded(message: &impl Message, has_chunks: bool) -> Vec<u8> {
    let plain = message.encode_to_vec();
    let chunk = |it: &[u8]| [&(it.len() << 1 | 1).to_le_bytes()[..3], it].concat();
    if has_chunks { plain.chunks(CHUNK_BYTES).flat_map(chunk).collect() } else { plain }
}

fn metadata_of(postscript: &PostScript, footer: &Footer) -> Result<FileMetadata, ReadError> {
    let footer = encoded(footer, postscript.compression.unwrap_or(0) != 0);
    let postscript = PostScript {
        footer_length: Some(footer.len() as u64),
        metadata_length: Some(0),
        compression: postscript.compression,
        compression_block_size: postscript.compression_block_size,
        ..PostScript::default()
    };
    let length = vec![postscript.encoded_len() as u8];
    Ok(read_metadata(&mut Bytes::from([footer, postscript.encode_to_vec(), length].concat()))?)
}

/// Reads the file footer without its statistics, which are unused. `scale` is for Hive 0.11 decimals, which have none.
pub(super) fn of_file(source: &dyn Source, scale: u8) -> Result<FileMetadata, ReadError> {
    let (size, cut_short) = (source.size(), "it is cut short");
    let mut tail = source.read(size.saturating_sub(TAIL_BYTES)..size)?;
    let length = usize::from(tail.pop().ok_or(cut_short)?);
    let postscript = tail.split_off(tail.len().checked_sub(length).ok_or(cut_short)?);
    let (postscript, end) = (PostScript::decode(&postscript[..])?, size - 1 - length as u64);
    let footer = match tail.len().checked_sub(postscript.footer_length() as usize) {
        Some(start) => tail.split_off(start),
        None => source.read(end.saturating_sub(postscript.footer_length())..end)?,
    };
    // Only the crate can say what a postscript's compression is.
    let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
    let empty = metadata_of(&postscript, &Footer { types: vec![root], ..Footer::default() })?;
    let mut footer: Footer = decoded(footer, empty.compression())?;
    footer.statistics.clear();
    for kind in
        footer.types.iter_mut().filter(|it| it.kind() == Kind::Decimal && it.precision() == 0)
    {
        (kind.precision, kind.scale) = (Some(38), Some(scale.into()));
    }
    metadata_of(&postscript, &footer)
}

/// Presents a stripe's footer with the writer's time zone removed.
pub(super) struct StripeReader {
    source: Arc<dyn Source>,
    footer_at: (u64, u64),
    footer: Bytes,
}

impl StripeReader {
    /// Also returns the name of that zone.
    pub fn new(
        source: &Arc<dyn Source>,
        file: &FileMetadata,
        stripe: &StripeMetadata,
    ) -> Result<(Self, String), ReadError> {
        let (start, length) = (stripe.footer_offset(), stripe.footer_length());
        let bytes = source.read(start..start.saturating_add(length))?;
        let mut footer: StripeFooter = decoded(bytes, file.compression())?;
        let zone = footer.writer_timezone.take().unwrap_or_default();
        let footer = encoded(&footer, file.compression().is_some()).into();
        Ok((Self { source: Arc::clone(source), footer_at: (start, length), footer }, zone))
    }
}

impl ChunkReader for StripeReader {
    type T = Cursor;

    fn len(&self) -> u64 {
        self.source.size()
    }

    fn get_read(&self, position: u64) -> io::Result<Cursor> {
        Ok(Cursor { source: Arc::clone(&self.source), position })
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        match (start, length) == self.footer_at {
            true => Ok(self.footer.clone()),
            false => self.source.read(start..start.saturating_add(length)).map(Bytes::from),
        }
    }
}
