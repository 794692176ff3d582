//! Avro files: the schema in the header, and the records of Iceberg's manifests.

mod defaults;
mod expand;
mod fit;
mod merge;
mod records;
mod resolve;
mod schema;
#[cfg(test)]
mod tests;
mod transcode;
mod write;

use std::sync::Arc;

use serde_json::Value;

use super::columns::Columns;
use super::window::Window;
use super::{Container, Parsed, refusal, take_zigzag};
use crate::{Field, Inspection, Shape, Unreadable};
use expand::expand;
pub use records::{AvroValue, each_avro_record};
use schema::{Name, Schema};
pub use transcode::AvroTranscoder;

pub(super) const MAGIC: &[u8] = b"Obj\x01";
const MAX_HEADER_BYTES: u64 = 1 << 20;
const SYNC_BYTES: usize = 16;
/// The longest value that Glue takes for a parameter.
const MAX_LITERAL_BYTES: usize = 512_000;

pub(super) fn inspect(window: &mut Window) -> Result<Inspection, Unreadable> {
    let size = window.size;
    let mut head = window.head()?;
    if read_header(head).is_none() {
        head = window.get(0..size.min(MAX_HEADER_BYTES))?;
    }
    let shape = match read_header(head) {
        // Every block ends with the header's sync marker. This is checked only if the whole file is already in memory,
        // to save a request.
        Some(Header { sync, .. }) if head.len() as u64 == size && !head.ends_with(sync) => {
            Err("its last block is cut short".into())
        }
        Some(Header { schema, .. }) => shape(schema),
        None if size <= MAX_HEADER_BYTES => Err("its header is cut short or corrupt".into()),
        None => Err(format!("its header is corrupt or over {} MiB", MAX_HEADER_BYTES >> 20)),
    };
    let shape = shape.map_err(|cause| refusal("Avro", cause))?;
    Ok(Inspection { shape, records: None, warnings: Vec::new() })
}

struct Header<'a> {
    schema: &'a [u8],
    codec: &'a [u8],
    sync: &'a [u8],
    /// The bytes after the header.
    rest: &'a [u8],
}

fn read_header(head: &[u8]) -> Option<Header<'_>> {
    let mut rest = head.strip_prefix(MAGIC)?;
    let (mut schema, mut codec) = (None, &b"null"[..]);
    loop {
        let count = take_zigzag(&mut rest)?;
        if count == 0 {
            let (sync, rest) = rest.split_at_checked(SYNC_BYTES)?;
            return Some(Header { schema: schema?, codec, sync, rest });
        } else if count < 0 {
            // A negative count is followed by the block's size.
            take_zigzag(&mut rest)?;
        }
        for _ in 0..count.unsigned_abs() {
            match (take_bytes(&mut rest)?, take_bytes(&mut rest)?) {
                (b"avro.schema", value) => schema = Some(value),
                (b"avro.codec", value) => codec = value,
                _ => {}
            }
        }
    }
}

fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_zigzag(rest)?).ok()?;
    rest.split_off(..length)
}

fn shape(text: &[u8]) -> Parsed<Arc<Shape>> {
    let json: Value = serde_json::from_slice(text)
        .map_err(|error| format!("its schema cannot be parsed: {error}"))?;
    let Schema::Record(_, members) = expand(&json)? else {
        return Err("its rows are not records, so it has no columns".into());
    };
    let mut columns = Columns::default();
    for member in members {
        let kind = member.schema.hive_type(&mut columns);
        columns.push(&member.name.full, kind)?;
    }
    columns.into_shape(Container::Avro(json.to_string()))
}

/// A merged schema can exceed the limits. It then counts as a conflict, because no schema is known to read the files.
fn parse_literal(literal: &str) -> Schema {
    let json = serde_json::from_str(literal).ok();
    json.and_then(|json| expand(&json).ok()).unwrap_or(Schema::Conflict)
}

pub(super) fn merge_literals(own: &str, other: &str) -> String {
    let schema = parse_literal(own);
    let merged = merge::merge(&schema, &parse_literal(other));
    if merged == schema { own.to_owned() } else { write::write(&merged) }
}

/// The `avro.schema.literal` of a table with these columns, and warnings about it.
pub(super) fn literal_for(literal: &str, fields: &[Field]) -> (String, Vec<String>) {
    let mut warnings = Vec::new();
    let (name, members) = match parse_literal(literal) {
        Schema::Record(name, members) => (name, members),
        _ => {
            warnings
                .push("the Avro schemas cannot be merged, so some files may not be read".into());
            (Name::new("Row"), Vec::new())
        }
    };
    let fitted = fit::fit_members(&members, fields, &mut |Field { name, kind }| {
        warnings.push(format!(
            "column {name} has Avro types that no one schema reads as {kind}, so readers will fail on some files or misread them"
        ));
    });
    // A file's own text is kept where it can be, for its docs and other properties.
    let literal = if fitted == members {
        literal.to_owned()
    } else {
        write::write(&Schema::Record(name, fitted))
    };
    if literal.len() > MAX_LITERAL_BYTES {
        warnings.push(format!("the Avro schema is over {MAX_LITERAL_BYTES} bytes, Glue's limit"));
    }
    (literal, warnings)
}
