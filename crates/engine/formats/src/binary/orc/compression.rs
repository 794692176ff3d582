//! The chunks that an ORC footer is compressed in.

use std::io::Read;

use crate::binary::Parsed;

/// A chunk's header has 23 bits for its length, so no writer has larger blocks.
const MAX_BLOCK_BYTES: u64 = 1 << 23;
const MAX_CHUNKS: usize = 4096;
/// LZO expands data by a factor of about 255 at most.
const MAX_LZO_CHUNK_BYTES: usize = 256 << 10;

pub(super) fn decompress(
    codec: u64,
    block: u64,
    mut rest: &[u8],
    max_bytes: usize,
) -> Parsed<Vec<u8>> {
    if codec == 0 {
        return Ok(rest.to_vec());
    }
    let mut plain = Vec::new();
    for _ in 0..MAX_CHUNKS {
        let [low, middle, high, after @ ..] = rest else { break };
        let header = u32::from_le_bytes([*low, *middle, *high, 0]) as usize;
        let (chunk, after) = after.split_at_checked(header >> 1).ok_or_else(corrupt)?;
        rest = after;
        if header & 1 == 1 {
            plain.extend(chunk);
        } else {
            plain.extend(expand(codec, chunk, block.min(MAX_BLOCK_BYTES) as usize)?);
        }
        if plain.len() > max_bytes {
            return Err(format!("its footer is larger than {} MiB", max_bytes >> 20));
        }
    }
    if rest.is_empty() { Ok(plain) } else { Err(corrupt()) }
}

fn expand(codec: u64, chunk: &[u8], block: usize) -> Parsed<Vec<u8>> {
    let plain = match codec {
        1 => {
            let mut plain = Vec::new();
            let mut decoder = flate2::bufread::DeflateDecoder::new(chunk).take(block as u64 + 1);
            decoder.read_to_end(&mut plain).ok().map(|_| plain)
        }
        2 => snap::raw::decompress_len(chunk)
            .ok()
            .filter(|&length| length <= block)
            .and_then(|_| snap::raw::Decoder::new().decompress_vec(chunk).ok()),
        // The crate has no limit of its own, and panics on some damage.
        3 if chunk.len() <= MAX_LZO_CHUNK_BYTES => {
            std::panic::catch_unwind(|| lzokay_native::decompress_all(chunk, None).ok())
                .ok()
                .flatten()
        }
        4 => lz4_flex::block::decompress(chunk, block).ok(),
        5 => zstd::bulk::decompress(chunk, block).ok(),
        _ => return Err(format!("its footer has the unsupported compression {codec}")),
    };
    plain.filter(|plain| plain.len() <= block).ok_or_else(corrupt)
}

fn corrupt() -> String {
    "its footer does not decompress".into()
}
