//! An Iceberg table, from its current metadata file.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use lakebinder_model::{Column, Layout, TableDefinition};
use serde::Deserialize;

use super::types::{self, Member};
use super::{MetadataFolder, external_table, number, properties};
use crate::Unreadable;
use crate::binary::Parsed;

const HINT: &str = "version-hint.text";
const MAX_HINT_BYTES: u64 = 1024;
pub const MAX_METADATA_BYTES: u64 = 64 << 20;
const SUFFIXES: [&str; 3] = [".gz.metadata.json", ".metadata.json.gz", ".metadata.json"];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Metadata {
    format_version: u32,
    view_uuid: Option<String>,
    current_schema_id: Option<i64>,
    #[serde(default)]
    schemas: Vec<Schema>,
    /// Version 1 may have only this.
    schema: Option<Schema>,
    properties: Option<TableProperties>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Schema {
    #[serde(default)]
    schema_id: i64,
    fields: Vec<Member>,
}

#[derive(Deserialize)]
struct TableProperties {
    comment: Option<String>,
}

/// `location` is the table's folder as readers should name it, without a closing slash.
/// `None` if the folder holds no Iceberg metadata.
pub fn iceberg(
    location: &str,
    metadata: &dyn MetadataFolder,
) -> Result<Option<TableDefinition>, Unreadable> {
    let Some(name) = current_file(metadata)? else { return Ok(None) };
    let source = metadata.open(&name)?;
    let table = match source.size() {
        size if size > MAX_METADATA_BYTES => Err(too_large()),
        size => table(location, &name, source.read(0..size)?),
    };
    table.map(Some).map_err(|cause| refusal(format!("{name}: {cause}")))
}

fn stem(name: &str) -> Option<&str> {
    SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix))
}

/// Parses the version from a name such as `v3` or `00003-uuid`.
fn version(stem: &str) -> Option<u64> {
    number(stem.strip_prefix('v').unwrap_or(stem).split('-').next()?)
}

fn current_file(folder: &dyn MetadataFolder) -> Result<Option<String>, Unreadable> {
    let names = folder.names();
    let mut files: Vec<_> =
        names.iter().filter_map(|name| Some((version(stem(name)?)?, name))).collect();
    files.sort();
    let Some(&(highest, _)) = files.last() else { return Ok(None) };
    files.retain(|(version, _)| *version == highest);

    // The hint is written after a commit, so it may lag but never lead.
    let hint = if names.iter().any(|name| name == HINT) { hint(folder)? } else { String::new() };
    let hint = stem(&hint).unwrap_or(&hint);
    if version(hint).is_some_and(|hinted| hinted > highest) {
        return Err(refusal(format!("{HINT} names version {hint}, whose file is missing")));
    }
    let hinted: Vec<_> = files.iter().filter(|(_, name)| stem(name) == Some(hint)).collect();
    match (&files[..], &hinted[..]) {
        ([(_, name)], _) | (_, [(_, name)]) => Ok(Some((*name).clone())),
        _ => {
            let names: Vec<_> = files.iter().take(2).map(|(_, name)| name.as_str()).collect();
            Err(refusal(format!("{} both claim to be version {highest}", names.join(" and "))))
        }
    }
}

fn hint(folder: &dyn MetadataFolder) -> Result<String, Unreadable> {
    let source = folder.open(HINT)?;
    let bytes = match source.size().min(MAX_HINT_BYTES) {
        0 => Vec::new(),
        size => source.read(0..size)?,
    };
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn table(location: &str, name: &str, bytes: Vec<u8>) -> Parsed<TableDefinition> {
    let bytes = metadata_json(bytes)?;
    let metadata: Metadata = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
    if metadata.view_uuid.is_some() {
        return Err("it describes a view".into());
    } else if !(1..=3).contains(&metadata.format_version) {
        return Err(format!("format version {} is not supported", metadata.format_version));
    }
    let is_current = |schema: &&Schema| Some(schema.schema_id) == metadata.current_schema_id;
    let schema = metadata.schemas.iter().find(is_current).or(metadata.schema.as_ref());
    let members = &schema.ok_or("the current schema is missing")?.fields;

    let layout = Layout { columns: Some(columns(members)?), ..Layout::default() };
    let parameters = [
        ("classification", "iceberg"),
        ("table_type", "ICEBERG"),
        ("metadata_location", &format!("{location}/metadata/{name}")),
    ];
    let description = metadata.properties.and_then(|properties| properties.comment);
    Ok(external_table(location, description.as_deref(), layout, Vec::new(), &parameters))
}

/// Glue's columns for the JSON of an Iceberg schema.
pub fn iceberg_columns(schema: &serde_json::Value) -> Parsed<Vec<Column>> {
    columns(&Schema::deserialize(schema).map_err(|error| error.to_string())?.fields)
}

fn columns(members: &[Member]) -> Parsed<Vec<Column>> {
    types::columns(members)?.into_iter().zip(members).map(with_field_parameters).collect()
}

fn with_field_parameters((column, member): (Column, &Member)) -> Parsed<Column> {
    let id = member.id.ok_or_else(|| format!("the field {:?} has no id", member.name))?;
    let parameters = properties(&[
        ("iceberg.field.id", &id.to_string()),
        ("iceberg.field.optional", &(!member.required).to_string()),
        ("iceberg.field.current", "true"),
    ]);
    Ok(Column { parameters: Some(parameters), ..column })
}

/// The content of a metadata file, which may be compressed whatever its name is.
pub fn metadata_json(bytes: Vec<u8>) -> Parsed<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut plain = Vec::new();
    let mut decoder = MultiGzDecoder::new(&bytes[..]).take(MAX_METADATA_BYTES + 1);
    decoder.read_to_end(&mut plain).map_err(|error| error.to_string())?;
    if plain.len() as u64 > MAX_METADATA_BYTES { Err(too_large()) } else { Ok(plain) }
}

fn too_large() -> String {
    format!("it is larger than {} MiB", MAX_METADATA_BYTES >> 20)
}

fn refusal(cause: String) -> Unreadable {
    Unreadable::Content(format!("its Iceberg metadata cannot be read: {cause}"))
}
