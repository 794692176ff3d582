//! A metadata file: its JSON as it was written, and its parsed form, which is built on first use.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use iceberg::spec::{
    MAIN_BRANCH, PartitionSpec, SnapshotReference, SnapshotRetention, SortOrder, TableMetadata,
    ViewMetadata,
};
use lakebinder_formats::lakehouse::{MAX_METADATA_BYTES, metadata_json};
use lakebinder_model::{Error, IcebergKind, ObjectId, Result};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::error::{from_json, guarded, shortened, unreadable};
use crate::parse_schema;

const CACHE_BYTES: u64 = 128 << 20;
/// A parsed document takes about this many times its text.
const PARSED_WEIGHT: u64 = 4;

pub(crate) type Refs = BTreeMap<String, SnapshotReference>;

pub struct Document {
    /// Empty for a table that is only staged.
    pub file: String,
    pub json: String,
    kind: IcebergKind,
    outline: Outline,
    table: OnceLock<Result<TableMetadata>>,
}

/// Enough to tell that a file is metadata. Clients get the whole file, including fields that are unknown here.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Outline {
    format_version: u64,
    location: String,
    last_column_id: Option<IgnoredAny>,
    view_uuid: Option<IgnoredAny>,
    current_snapshot_id: Option<i64>,
    /// The crate drops the refs of format version 1.
    refs: Option<Refs>,
}

impl Document {
    pub(crate) fn parse(file: &str, bytes: Vec<u8>, kind: IcebergKind) -> Result<Self> {
        // The cause could quote a file that is no metadata, and that the caller may not read.
        let other =
            || unreadable(file, &format!("it is not the metadata of an Iceberg {}", kind.word()));
        let bytes = metadata_json(bytes).map_err(|why| unreadable(file, &why))?;
        let json = String::from_utf8(bytes).ok().filter(|it| it.trim_start().starts_with('{'));
        let json = json.ok_or_else(other)?;
        let outline: Outline =
            serde_json::from_str(&json).map_err(|error| match error.is_data() {
                true => other(),
                false => unreadable(
                    file,
                    &format!(
                        "its JSON is broken at line {}, column {}",
                        error.line(),
                        error.column()
                    ),
                ),
            })?;
        let is_of_kind = match kind {
            IcebergKind::Table => outline.last_column_id.is_some() && outline.view_uuid.is_none(),
            IcebergKind::View => outline.view_uuid.is_some(),
        };
        if !is_of_kind {
            return Err(other());
        }
        Ok(Self { file: file.to_owned(), json, kind, outline, table: OnceLock::new() })
    }

    /// Read back from its own text, so that what is committed is known to be readable.
    pub(crate) fn of_table(file: &str, metadata: &TableMetadata, refs: &Refs) -> Result<Self> {
        let mut json = to_json(metadata)?;
        json["refs"] = json!(refs);
        // Some readers need these fields, and assume that lists are in chronological order.
        let no_snapshot =
            if metadata.format_version() as u8 >= 3 { Value::Null } else { json!(-1) };
        for (name, empty) in [("properties", json!({})), ("current-snapshot-id", no_snapshot)] {
            json[name] = Some(json[name].take()).filter(|it| !it.is_null()).unwrap_or(empty);
        }
        sort_list(&mut json, "snapshots", &["sequence-number", "timestamp-ms"]);
        sort_list(&mut json, "snapshot-log", &[]);
        sort_list(&mut json, "metadata-log", &[]);
        sort_list(&mut json, "schemas", &["schema-id"]);
        sort_list(&mut json, "partition-specs", &["spec-id"]);
        sort_list(&mut json, "sort-orders", &["order-id"]);
        let document = Self::of_json(file, &json, IcebergKind::Table)?;
        document.table()?;
        Ok(document)
    }

    pub(crate) fn of_view(file: &str, metadata: &ViewMetadata) -> Result<Self> {
        let mut json = to_json(metadata)?;
        sort_list(&mut json, "versions", &["version-id"]);
        sort_list(&mut json, "schemas", &["schema-id"]);
        let document = Self::of_json(file, &json, IcebergKind::View)?;
        document.view().map(|_| document)
    }

    fn of_json(file: &str, json: &Value, kind: IcebergKind) -> Result<Self> {
        let bytes = json.to_string().into_bytes();
        if bytes.len() as u64 > MAX_METADATA_BYTES {
            return Err(Error::over_limit(format!(
                "The metadata would be over the limit of {} MiB. Expire some snapshots.",
                MAX_METADATA_BYTES >> 20
            )));
        }
        Self::parse(file, bytes, kind)
    }

    pub fn location(&self) -> &str {
        &self.outline.location
    }

    pub fn table(&self) -> Result<&TableMetadata> {
        let parse = || {
            let version = self.outline.format_version;
            if !(1..=3).contains(&version) {
                return Err(Error::unsupported(&format!("Iceberg's format version {version}")));
            }
            guarded(|| Ok(serde_json::from_str(&self.json)))?.map_err(|error| self.diagnose(&error))
        };
        self.table.get_or_init(parse).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn view(&self) -> Result<ViewMetadata> {
        guarded(|| Ok(serde_json::from_str(&self.json)))?.map_err(|error| self.diagnose(&error))
    }

    /// The branches and tags.
    pub fn refs(&self) -> Refs {
        let mut refs = self.outline.refs.clone().unwrap_or_default();
        if let Some(id) = self.outline.current_snapshot_id.filter(|id| *id != -1) {
            let branch = SnapshotReference::new(id, SnapshotRetention::branch(None, None, None));
            refs.entry(MAIN_BRANCH.into()).or_insert(branch);
        }
        refs
    }

    /// Without the snapshots that no branch or tag names.
    pub fn json_of_refs(&self) -> Result<String> {
        let mut json: Value = serde_json::from_str(&self.json)
            .map_err(|it| unreadable(&self.file, &shortened(it)))?;
        let named = Vec::from_iter(self.refs().values().map(|it| Some(it.snapshot_id)));
        if let Some(snapshots) = json.get_mut("snapshots").and_then(Value::as_array_mut) {
            snapshots.retain(|snapshot| named.contains(&snapshot["snapshot-id"].as_i64()));
        }
        Ok(json.to_string())
    }

    /// Finds the invalid part, because the crate says only that no format version fits.
    fn diagnose(&self, error: &serde_json::Error) -> Error {
        let json: Value = serde_json::from_str(&self.json).unwrap_or_default();
        let each = |list: &str| json[list].as_array().into_iter().flatten();
        let parts = || {
            each("schemas").try_for_each(|it| parse_schema(it).map(drop))?;
            for spec in each("partition-specs") {
                from_json::<PartitionSpec>("A partition spec", spec)?;
            }
            each("sort-orders")
                .try_for_each(|it| from_json::<SortOrder>("A sort order", it).map(drop))
        };
        match parts() {
            Err(part) => Error::new(part.kind(), unreadable(&self.file, part.message()).message()),
            Ok(()) if error.to_string().contains("untagged") => {
                let version = self.outline.format_version;
                let why =
                    format!("a member that format version {version} needs is missing or malformed");
                unreadable(&self.file, &why)
            }
            Ok(()) => unreadable(&self.file, &shortened(error)),
        }
    }
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<Value> {
    guarded(|| Ok(serde_json::to_value(value)?))
}

fn sort_list(json: &mut Value, list: &str, keys: &[&str]) {
    match json[list].as_array_mut() {
        Some(items) => {
            items.sort_by_cached_key(|it| Vec::from_iter(keys.iter().map(|key| it[key].as_i64())))
        }
        None => json[list] = json!([]),
    }
}

/// The latest document that was seen for each table. A metadata file never changes.
pub(crate) struct DocumentCache(Cache<ObjectId, Arc<Document>, BySize>);

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<ObjectId, Arc<Document>> for BySize {
    fn weight(&self, _: &ObjectId, document: &Arc<Document>) -> u64 {
        document.json.len() as u64 * PARSED_WEIGHT
    }
}

impl Default for DocumentCache {
    fn default() -> Self {
        // The item estimate is low, or the cache's shards would be too small for a large document.
        Self(Cache::with_weighter(32, CACHE_BYTES, BySize))
    }
}

impl DocumentCache {
    pub fn get(&self, table: ObjectId, file: &str, kind: IcebergKind) -> Option<Arc<Document>> {
        self.0.get(&table).filter(|known| known.file == file && known.kind == kind)
    }

    pub fn keep(&self, table: ObjectId, document: Arc<Document>) -> Arc<Document> {
        self.0.insert(table, Arc::clone(&document));
        document
    }
}
