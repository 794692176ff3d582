//! A commit's requirements and updates, applied to metadata in memory.

use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, Snapshot, TableMetadata, TableMetadataBuilder, Transform,
};
use iceberg::{TableRequirement, TableUpdate};
use lakebinder_model::{Error, Permissions, Result, Timestamp};
use serde_json::Value;

use crate::document::Refs;
use crate::error::{conflict, from_json, guarded, quoted};
use crate::{Document, parse_schema};

/// Iceberg's own tolerance for clocks that differ.
const SKEW_MILLIS: i64 = 60_000;

pub(crate) struct Updated {
    pub metadata: TableMetadata,
    pub refs: Refs,
    /// The metadata files that have dropped out of the log.
    pub forgotten: Vec<String>,
}

pub fn parse_update(json: &Value) -> Result<TableUpdate> {
    let action = json["action"].as_str().unwrap_or_default();
    if action == "add-schema" {
        return Ok(TableUpdate::AddSchema { schema: parse_schema(&json["schema"])? });
    }
    from_json(&format!("The update {}", quoted(action)), json)
}

pub(crate) fn check_requirements(base: &Document, requirements: &[TableRequirement]) -> Result<()> {
    let (metadata, refs) = (base.table()?, base.refs());
    for requirement in requirements {
        let TableRequirement::RefSnapshotIdMatch { r#ref: name, snapshot_id } = requirement else {
            guarded(|| requirement.check(Some(metadata)))?;
            continue;
        };
        let (expected, found) =
            (snapshot_id.filter(|id| *id != -1), refs.get(name).map(|it| it.snapshot_id));
        if expected != found {
            let [expected, found] =
                [expected, found].map(|id| id.map_or("none".into(), |id| id.to_string()));
            return Err(conflict(format!(
                "Requirement failed: branch or tag {} has changed: expected snapshot {expected}, found {found}.",
                quoted(name)
            )));
        }
    }
    Ok(())
}

pub(crate) fn apply(base: &Document, updates: &[TableUpdate]) -> Result<Updated> {
    let (old, mut refs) = (base.table()?, base.refs());
    let mut builder = old.clone().into_builder(Some(base.file.clone()).filter(|it| !it.is_empty()));
    let mut last_sequence = old.last_sequence_number();
    for update in updates {
        match update {
            TableUpdate::AssignUuid { uuid } if *uuid != old.uuid() => {
                return Err(Error::invalid("The UUID of a table cannot be changed."));
            }
            TableUpdate::AddSnapshot { snapshot } => {
                check_snapshot(old, snapshot, last_sequence)?;
                last_sequence = snapshot.sequence_number();
            }
            TableUpdate::SetSnapshotRef { ref_name, reference } => {
                if ref_name == MAIN_BRANCH && !reference.is_branch() {
                    return Err(Error::invalid("main must be a branch, not a tag."));
                }
                refs.insert(ref_name.clone(), reference.clone());
            }
            TableUpdate::RemoveSnapshotRef { ref_name } => drop(refs.remove(ref_name)),
            TableUpdate::RemoveSnapshots { snapshot_ids } => {
                refs.retain(|_, reference| !snapshot_ids.contains(&reference.snapshot_id));
                builder = snapshot_ids.iter().fold(builder, without_statistics);
            }
            _ => {}
        }
        builder = guarded(|| update.clone().apply(builder))?;
    }
    let built = guarded(|| builder.build())?;
    check_transforms(&built.metadata)?;
    let forgotten = built.expired_metadata_logs.into_iter().map(|it| it.metadata_file).collect();
    Ok(Updated { metadata: built.metadata, refs, forgotten })
}

fn without_statistics(builder: TableMetadataBuilder, snapshot: &i64) -> TableMetadataBuilder {
    builder.remove_statistics(*snapshot).remove_partition_statistics(*snapshot)
}

fn check_snapshot(table: &TableMetadata, snapshot: &Snapshot, last_sequence: i64) -> Result<()> {
    let (id, sequence) = (snapshot.snapshot_id(), snapshot.sequence_number());
    let is_behind = (table.format_version() > FormatVersion::V1
        && last_sequence > 0
        && sequence <= last_sequence)
        || snapshot.first_row_id().is_some_and(|first| first < table.next_row_id());
    // Every later commit would be refused until that time has come.
    if snapshot.timestamp_ms() > Timestamp::now().0 + SKEW_MILLIS {
        Err(Error::invalid(format!(
            "Snapshot {id} is dated over a minute after the server's time."
        )))
    } else if is_behind && table.snapshot_by_id(id).is_none() {
        Err(conflict(format!(
            "Snapshot {id} has a sequence number or row ids that another commit has taken."
        )))
    } else if sequence > last_sequence.saturating_add(i32::MAX.into()) {
        Err(Error::invalid(format!("Snapshot {id} skips too many sequence numbers.")))
    } else {
        Ok(())
    }
}

pub(crate) fn check_transforms(table: &TableMetadata) -> Result<()> {
    let of_spec = table.default_partition_spec().fields().iter().map(|field| field.transform);
    let mut all = of_spec.chain(table.default_sort_order().fields.iter().map(|it| it.transform));
    let is_bad = |transform: &Transform| match transform {
        Transform::Bucket(size) | Transform::Truncate(size) => {
            !i32::try_from(*size).is_ok_and(|it| it > 0)
        }
        other => *other == Transform::Unknown,
    };
    all.find(is_bad)
        .map_or(Ok(()), |it| Err(Error::invalid(format!("There is no transform {it}."))))
}

impl Updated {
    /// The permissions that the commit takes: `ALTER`, unless only snapshots change.
    pub fn needs(&self, base: &Document, updates: &[TableUpdate]) -> Result<Permissions> {
        let (old, new) = (base.table()?, &self.metadata);
        // Some clients repeat the current schema and spec with every commit.
        let outline = |it: &TableMetadata| {
            let counts = [
                it.schemas_iter().len(),
                it.partition_specs_iter().len(),
                it.sort_orders_iter().len(),
            ];
            let current = (
                it.current_schema_id(),
                it.default_partition_spec_id(),
                it.default_sort_order_id(),
            );
            (it.format_version(), it.location().to_owned(), counts, current)
        };
        let (mut needs, mut heads) = (Permissions::NONE, base.refs());
        if outline(old) != outline(new) || old.properties() != new.properties() {
            return Ok(Permissions::ALTER);
        }
        for update in updates {
            needs |= match update {
                TableUpdate::RemoveSchemas { .. }
                | TableUpdate::RemovePartitionSpecs { .. }
                | TableUpdate::RemoveEncryptionKey { .. } => return Ok(Permissions::ALTER),
                TableUpdate::SetSnapshotRef { ref_name, reference } => {
                    let head = heads.insert(ref_name.clone(), reference.clone());
                    let is_fresh = ref_name != MAIN_BRANCH && head.is_none();
                    match is_fresh
                        || self.only_appends(
                            old,
                            head.map(|it| it.snapshot_id),
                            reference.snapshot_id,
                        ) {
                        true => Permissions::INSERT,
                        false => Permissions::INSERT | Permissions::DELETE,
                    }
                }
                TableUpdate::RemoveSnapshots { .. } | TableUpdate::RemoveSnapshotRef { .. } => {
                    Permissions::INSERT | Permissions::DELETE
                }
                TableUpdate::AddSnapshot { .. }
                | TableUpdate::SetStatistics { .. }
                | TableUpdate::RemoveStatistics { .. }
                | TableUpdate::SetPartitionStatistics { .. }
                | TableUpdate::RemovePartitionStatistics { .. }
                | TableUpdate::AddEncryptionKey { .. } => Permissions::INSERT,
                _ => Permissions::NONE,
            };
        }
        Ok(needs)
    }

    /// Whether nothing but new appends lead from `head` to `next`.
    fn only_appends(&self, old: &TableMetadata, head: Option<i64>, next: i64) -> bool {
        let mut at = Some(next);
        for _ in 0..=self.metadata.snapshots().len() {
            let snapshot = at.and_then(|id| self.metadata.snapshot_by_id(id));
            match snapshot.filter(|it| old.snapshot_by_id(it.snapshot_id()).is_none()) {
                Some(new) if new.summary().operation == iceberg::spec::Operation::Append => {
                    at = new.parent_snapshot_id().filter(|id| *id != -1);
                }
                _ => break,
            }
        }
        at == head
    }
}
