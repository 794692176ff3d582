//! Iceberg lets a partition spec have several of `year`, `month`, `day` and `hour` on one column, but the crate's
//! builder does not. While the builder works on such a table, each is replaced by a bucket count that no real table can
//! have.

use std::collections::HashSet;

use iceberg::spec::{TableMetadata, Transform, UnboundPartitionSpec};
use lakebinder_model::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::document::to_json;
use crate::error::from_json;

const PLACEHOLDERS: [(Transform, Transform); 4] = [
    (Transform::Year, Transform::Bucket(u32::MAX)),
    (Transform::Month, Transform::Bucket(u32::MAX - 1)),
    (Transform::Day, Transform::Bucket(u32::MAX - 2)),
    (Transform::Hour, Transform::Bucket(u32::MAX - 3)),
];

/// It changes nothing for a table that the crate takes as it is.
pub(crate) struct TransformSubstitution {
    is_needed: bool,
}

impl TransformSubstitution {
    pub fn new<'a>(
        table: Option<&TableMetadata>,
        added: impl IntoIterator<Item = &'a UnboundPartitionSpec>,
    ) -> Self {
        let has_several = |spec: &UnboundPartitionSpec| {
            let (mut sources, is_time) =
                (HashSet::new(), |it| PLACEHOLDERS.iter().any(|own| own.0 == it));
            spec.fields().iter().any(|it| is_time(it.transform) && !sources.insert(it.source_id))
        };
        let mut known = table.into_iter().flat_map(TableMetadata::partition_specs_iter);
        let is_needed = known.any(|it| has_several(&it.as_ref().clone().into_unbound()))
            || added.into_iter().any(has_several);
        Self { is_needed }
    }

    /// `value` is a table's metadata or a partition spec.
    pub fn substitute<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        self.replace(value, PLACEHOLDERS)
    }

    pub fn restore<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        self.replace(value, PLACEHOLDERS.map(|(own, placeholder)| (placeholder, own)))
    }

    fn replace<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        pairs: [(Transform, Transform); 4],
    ) -> Result<T> {
        if !self.is_needed {
            return Ok(value);
        }
        let mut json = to_json(&value)?;
        let replace = |fields: Option<&mut Value>| {
            for field in fields.and_then(Value::as_array_mut).into_iter().flatten() {
                let is = |transform: &Transform| field["transform"] == transform.to_string();
                if let Some((_, new)) = pairs.iter().find(|it| is(&it.1)) {
                    return Err(Error::invalid(format!("There is no transform {new}.")));
                } else if let Some((_, new)) = pairs.iter().find(|it| is(&it.0)) {
                    field["transform"] = new.to_string().into();
                }
            }
            Ok(())
        };
        replace(json.get_mut("fields"))?;
        replace(json.get_mut("partition-spec"))?;
        for spec in
            json.get_mut("partition-specs").and_then(Value::as_array_mut).into_iter().flatten()
        {
            replace(spec.get_mut("fields"))?;
        }
        from_json("The table's partitioning", &json)
    }
}
