use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::{Properties, StorageDescriptor, Timestamp};

/// Identifies a partition for life, also when its values change. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionId(pub i64);

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub id: PartitionId,
    pub created_at: Timestamp,
    pub definition: PartitionDefinition,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartitionDefinition {
    /// The text is the identity: `02` and `2` are two partitions.
    pub values: Vec<String>,
    pub last_access_time: Option<Timestamp>,
    pub last_analyzed_time: Option<Timestamp>,
    pub storage: Option<StorageDescriptor>,
    pub parameters: Option<Properties>,
}

/// One of `total` disjoint shares of a table's partitions, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub number: u32,
    pub total: u32,
}

impl Default for Segment {
    fn default() -> Self {
        Self { number: 0, total: 1 }
    }
}

/// A declared index. Every key is indexed anyway, so this only constrains keys and values.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionIndex {
    pub name: String,
    pub keys: Vec<IndexKey>,
    /// Empty for an active index; otherwise why it failed.
    pub backfill_errors: Vec<BackfillError>,
}

impl PartitionIndex {
    pub fn is_active(&self) -> bool {
        self.backfill_errors.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexKey {
    pub name: String,
    pub r#type: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BackfillError {
    pub reason: InvalidIndexValue,
    /// The values of a few partitions that have this kind of invalid value.
    pub partitions: Vec<Vec<String>>,
}

/// Why a declared index cannot take a partition's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidIndexValue {
    WrongType,
    Missing,
    ReservedCharacter,
}

/// Whether a value holds one of the characters that Glue's indexes refuse.
pub fn has_reserved_character(value: &str) -> bool {
    value.bytes().any(|byte| byte <= 2)
}

/// A folder's name as a partition: its key, if it has the form `k=v`, and its value.
pub fn partition_of(folder: &str) -> (Option<String>, String) {
    let unescaped = |text| {
        percent_decode_str(text).decode_utf8().map_or_else(|_| String::from(text), String::from)
    };
    match folder.split_once('=') {
        Some((key, value)) if !key.is_empty() => {
            (Some(unescaped(key).to_lowercase()), unescaped(value))
        }
        _ => (None, folder.to_owned()),
    }
}

/// As Hive names a partition's folders: `k=v/l=w/`.
pub fn partition_path(keys: &[crate::Column], values: &[impl AsRef<str>]) -> String {
    let mut path = String::new();
    for (key, value) in keys.iter().zip(values) {
        for (text, end) in [(key.name.as_str(), '='), (value.as_ref(), '/')] {
            push_escaped(&mut path, text);
            path.push(end);
        }
    }
    path
}

/// As Hive escapes the name of a folder.
pub fn push_escaped(path: &mut String, text: &str) {
    for it in text.chars() {
        match it {
            '\0'..='\x1f'
            | '\x7f'
            | '"'
            | '#'
            | '%'
            | '\''
            | '*'
            | '/'
            | ':'
            | '='
            | '?'
            | '\\'
            | '{'
            | '['
            | ']'
            | '^' => {
                path.push_str(percent_encode_byte(it as u8));
            }
            _ => path.push(it),
        }
    }
}
