//! Avro, a block at a time. Given a whole file, the crate ends quietly where that is cut short, and
//! never ends if a block has more bytes than records.

use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;

use arrow_avro::reader::{ReaderBuilder, read_header_info};
use datafusion::arrow::array::RecordBatch;
use regex::bytes::Regex;

use super::columnar::{Cursor, Matched, checked};
use super::{Batches, Request, Unread};

const SYNC_BYTES: usize = 16;

pub(super) fn open(request: &Request<'_>) -> Result<Batches, Unread> {
    let source = checked(request, "avro")?;
    let from = |position, most: u64| {
        BufReader::with_capacity(
            source.size().min(most) as usize,
            Cursor { source: source.clone(), position },
        )
    };
    let header = source.read(0..read_header_info(from(0, 64 << 10))?.header_len())?;
    let header = with_uuids_as_text(&header);
    let schema = ReaderBuilder::new().build(&header[..])?.schema();
    let matched = Matched::new(
        request,
        &schema.fields().iter().map(|it| it.name().as_str()).collect::<Vec<_>>(),
    )?;
    let mut blocks = from(header.len() as u64, 4 << 20);
    let batches = std::iter::from_fn(move || next_block(&header, &mut blocks).transpose());
    Ok(Box::new(batches.map(move |batch| {
        let batch = batch?.project(&matched.in_file)?;
        matched.conform(batch.columns(), batch.num_rows())
    })))
}

/// The crate would turn a UUID's string into 16 bytes. It passes over a logical type that it does not know.
fn with_uuids_as_text(header: &[u8]) -> Vec<u8> {
    static UUID: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"("logicalType"\s*:\s*)"uuid""#).ok());
    UUID.as_ref()
        .map_or(header.into(), |it| it.replace_all(header, &br#"$1"text""#[..]))
        .into_owned()
}

fn next_block(header: &[u8], input: &mut impl BufRead) -> Result<Option<RecordBatch>, Unread> {
    while !input.fill_buf()?.is_empty() {
        let mut block = Vec::new();
        let (records, size) = (count(input, &mut block)?, count(input, &mut block)?);
        let whole = size + SYNC_BYTES;
        if input.by_ref().take(whole as u64).read_to_end(&mut block)? < whole
            || !block.ends_with(&header[header.len() - SYNC_BYTES..])
        {
            return Err("a block is cut short, or does not end where it says".into());
        } else if records > 0 {
            let batch = ReaderBuilder::new()
                .with_batch_size(records)
                .build(header.chain(&block[..]))?
                .next()
                .transpose()?;
            return batch
                .filter(|it| it.num_rows() == records)
                .map(Some)
                .ok_or("a block has fewer records than it says".into());
        }
    }
    Ok(None)
}

/// Its bytes are kept in `block`.
fn count(input: &mut impl BufRead, block: &mut Vec<u8>) -> Result<usize, Unread> {
    let start = block.len();
    for byte in input.bytes().take(10) {
        if *block.push_mut(byte?) < 0x80 {
            break;
        }
    }
    let zigzag = prost::encoding::decode_varint(&mut &block[start..]).ok().filter(|it| it & 1 == 0);
    Ok((zigzag.ok_or("a block is cut short, or has no length")? >> 1) as usize)
}
