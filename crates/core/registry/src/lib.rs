//! Reads Avro, JSON Schema and Protobuf definitions, and decides whether one reads another's data.
//! Nothing here does I/O, so no reference or import can reach a file or a URL.

mod avro;
mod columns;
mod document;
mod json;
mod protobuf;
mod search;

use aws_lc_rs::digest::{SHA256, digest};
use lakebinder_model::{Column, Error, Result, SchemaFormat};

use document::Document;
pub use search::CompatibilityError;

/// The most characters in a definition, as on AWS.
const MAX_CHARACTERS: usize = 170_000;

/// A definition that is valid.
pub struct Parsed(Kind);

enum Kind {
    Avro(avro::Schema),
    Json(json::Schema),
    Protobuf(protobuf::Schema),
}

impl Parsed {
    pub fn new(format: SchemaFormat, text: &str) -> Result<Self> {
        let text = checked(text)?;
        Ok(Self(match format {
            SchemaFormat::Avro => Kind::Avro(avro::parse(text)?),
            SchemaFormat::Json => Kind::Json(json::parse(text, false)?),
            SchemaFormat::Protobuf => Kind::Protobuf(protobuf::parse(text)?),
        }))
    }

    /// Whether this schema reads all that the `earlier` one can write.
    pub fn reads(&self, earlier: &Self) -> Result<(), CompatibilityError> {
        compare(self, earlier, true)
    }

    /// Whether the `earlier` schema reads all that this one can write.
    pub fn is_read_by(&self, earlier: &Self) -> Result<(), CompatibilityError> {
        compare(earlier, self, false)
    }
}

fn compare(
    reader: &Parsed,
    writer: &Parsed,
    is_reader_newer: bool,
) -> Result<(), CompatibilityError> {
    match (&reader.0, &writer.0) {
        (Kind::Avro(reader), Kind::Avro(writer)) => avro::reads(reader, writer),
        (Kind::Json(reader), Kind::Json(writer)) => json::accepts(reader, writer),
        (Kind::Protobuf(reader), Kind::Protobuf(writer)) => {
            protobuf::reads(reader, writer, is_reader_newer)
        }
        _ => Err(CompatibilityError::new("the two have different formats")),
    }
}

/// The same for definitions that differ only in layout. It is stored, so it must not change.
pub fn fingerprint(format: SchemaFormat, text: &str) -> Result<Box<[u8]>> {
    let text = checked(text)?;
    let canonical = match format {
        SchemaFormat::Protobuf => protobuf::canonical(text)?,
        _ => Document::parse(text)?.root.to_string(),
    };
    Ok(digest(&SHA256, format!("{} {canonical}", format.word()).as_bytes()).as_ref().into())
}

/// The columns of a table whose rows have this schema.
pub fn columns(format: SchemaFormat, text: &str) -> Result<Vec<Column>> {
    let text = checked(text)?;
    match format {
        SchemaFormat::Avro => avro::columns(&avro::parse(text)?),
        SchemaFormat::Json => json::columns(&json::parse(text, true)?),
        SchemaFormat::Protobuf => protobuf::columns(&protobuf::parse(text)?),
    }
}

/// The JSON Patch from one definition to another. For Protobuf it applies to an outline.
pub fn diff(format: SchemaFormat, first: &str, second: &str) -> Result<String> {
    let as_json = |text| match format {
        SchemaFormat::Protobuf => Ok(protobuf::outline(&protobuf::parse(checked(text)?)?)),
        _ => Ok::<_, Error>(Document::parse(checked(text)?)?.root),
    };
    Ok(json_patch::diff(&as_json(first)?, &as_json(second)?).to_string())
}

/// Checks the length, and strips the byte order mark that some editors add.
fn checked(text: &str) -> Result<&str> {
    if text.chars().nth(MAX_CHARACTERS).is_some() {
        return Err(Error::invalid(format!(
            "A schema definition has at most {MAX_CHARACTERS} characters."
        )));
    }
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// An error at a byte of `text`.
fn malformed(text: &str, offset: usize, problem: &str) -> Error {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|it| *it != '\n').count() + 1;
    let problem = problem[..problem.floor_char_boundary(1000)].trim_end_matches('.');
    Error::invalid(format!(
        "Schema definition is not valid at line {line}, column {column}: {problem}."
    ))
}
