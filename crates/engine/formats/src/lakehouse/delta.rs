//! A Delta table, from the newest `metaData` action in its log.

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_model::{Layout, SerDe, TableDefinition};
use serde::Deserialize;

use super::types::{self, Member};
use super::{MetadataFolder, checkpoint, external_table, number, properties};
use crate::binary::Parsed;
use crate::{Source, Unreadable};

const READ_BYTES: u64 = 4 << 20;
const MAX_ACTION_BYTES: usize = 16 << 20;
const MAX_COMMIT_BYTES: u64 = 1 << 30;
/// As Delta's own Spark catalog writes it, so that Spark takes the columns from the log.
const NO_SCHEMA: &str = r#"{"type":"struct","fields":[]}"#;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub schema_string: String,
    #[serde(default)]
    pub partition_columns: Vec<String>,
    pub description: Option<String>,
}

#[derive(Deserialize)]
struct Action {
    #[serde(rename = "metaData")]
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Schema {
    fields: Vec<Member>,
}

/// The files of one version.
#[derive(Default)]
struct Version<'a> {
    commit: Option<&'a str>,
    /// Checkpoints may be partly written, so any part with the action will do.
    checkpoints: BTreeSet<&'a str>,
}

/// `location` is the table's folder as readers should name it, without a closing slash.
pub fn delta(location: &str, log: &dyn MetadataFolder) -> Result<TableDefinition, Unreadable> {
    let table = newest_metadata(log)
        .and_then(|metadata| table(location, &metadata).map_err(Unreadable::Content));
    table.map_err(|error| explained(error, "its Delta log cannot be read"))
}

fn explained(error: Unreadable, context: &str) -> Unreadable {
    match error {
        Unreadable::Content(cause) => Unreadable::Content(format!("{context}: {cause}")),
        error => error,
    }
}

fn versions(names: &[String]) -> BTreeMap<u64, Version<'_>> {
    let mut versions = BTreeMap::<_, Version>::new();
    for name in names {
        let Some((digits, rest)) = name.split_once('.') else { continue };
        let Some(version) = number(digits).filter(|_| digits.len() == 20) else { continue };
        if rest == "json" {
            versions.entry(version).or_default().commit = Some(name);
        } else if rest.starts_with("checkpoint.")
            && (rest.ends_with(".parquet") || rest.ends_with(".json"))
        {
            versions.entry(version).or_default().checkpoints.insert(name);
        }
    }
    versions
}

fn newest_metadata(log: &dyn MetadataFolder) -> Result<Metadata, Unreadable> {
    let names = log.names();
    let versions = versions(&names);
    let newest = versions.keys().next_back();
    let newest = *newest.ok_or_else(|| Unreadable::Content("it has no commits".into()))?;
    // A broken checkpoint matters only if the commits before it are gone.
    let mut broken_checkpoint = None;
    let mut cause = "no commit has a metaData action".to_owned();
    for number in (0..=newest).rev() {
        let version = versions.get(&number);
        let commit = version.and_then(|version| version.commit);
        if let Some(name) = commit
            && let Some(metadata) = metadata_in(log, name)?
        {
            return Ok(metadata);
        }
        for name in version.into_iter().flat_map(|version| &version.checkpoints) {
            match metadata_in(log, name) {
                Ok(Some(metadata)) => return Ok(metadata),
                Ok(None) => {}
                Err(Unreadable::Content(cause)) => broken_checkpoint = Some(cause),
                Err(error) => return Err(error),
            }
        }
        if commit.is_none() {
            cause = format!("commit {number} is missing, and no checkpoint replaces it");
            break;
        }
    }
    Err(Unreadable::Content(broken_checkpoint.unwrap_or(cause)))
}

fn metadata_in(log: &dyn MetadataFolder, name: &str) -> Result<Option<Metadata>, Unreadable> {
    let read = if name.ends_with(".json") { metadata_in_lines } else { checkpoint::metadata };
    read(&*log.open(name)?).map_err(|error| explained(error, name))
}

/// Reads in pieces, because a commit that adds many files is large.
fn metadata_in_lines(source: &dyn Source) -> Result<Option<Metadata>, Unreadable> {
    let size = source.size();
    let mut pending = Vec::new();
    for start in (0..size).step_by(READ_BYTES as usize) {
        if start >= MAX_COMMIT_BYTES || pending.len() > MAX_ACTION_BYTES {
            return Err(Unreadable::Content("it, or one of its actions, is too large".into()));
        }
        let end = size.min(start + READ_BYTES);
        pending.extend(source.read(start..end)?);
        let last_line = pending.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        let whole = if end == size { pending.len() } else { last_line };
        for action in serde_json::Deserializer::from_slice(&pending[..whole]).into_iter() {
            let action: Action = action.map_err(|error| Unreadable::Content(error.to_string()))?;
            if action.metadata.is_some() {
                return Ok(action.metadata);
            }
        }
        pending.drain(..whole);
    }
    Ok(None)
}

fn table(location: &str, metadata: &Metadata) -> Parsed<TableDefinition> {
    let schema: Schema = serde_json::from_str(&metadata.schema_string)
        .map_err(|error| format!("the schema is invalid: {error}"))?;
    let mut columns = types::columns(&schema.fields)?;
    let mut keys = Vec::new();
    for key in metadata.partition_columns.iter().map(|key| key.to_lowercase()) {
        let position = columns.iter().position(|column| column.name == key);
        let missing = || format!("the partition column {key:?} is not in the schema");
        keys.push(columns.remove(position.ok_or_else(missing)?));
    }
    let layout = Layout {
        columns: Some(columns),
        input_format: Some("org.apache.hadoop.mapred.SequenceFileInputFormat".into()),
        output_format: Some("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat".into()),
        number_of_buckets: -1,
        serde_info: Some(SerDe {
            name: None,
            serialization_library: Some(
                "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe".into(),
            ),
            parameters: Some(properties(&[("path", location), ("serialization.format", "1")])),
        }),
        bucket_columns: Some(Vec::new()),
        ..Layout::default()
    };
    let parameters = [
        ("EXTERNAL", "TRUE"),
        ("classification", "delta"),
        ("table_type", "delta"),
        ("spark.sql.partitionProvider", "catalog"),
        ("spark.sql.sources.provider", "delta"),
        ("spark.sql.sources.schema.numParts", "1"),
        ("spark.sql.sources.schema.part.0", NO_SCHEMA),
    ];
    Ok(external_table(location, metadata.description.as_deref(), layout, keys, &parameters))
}
