//! The one producer of snapshots on the main branch: appends, row deltas, overwrites and rewrites.

mod avro;
mod conflicts;
mod manifest;
mod manifest_schema;
mod manifests;
mod summary;

use std::collections::{HashMap, HashSet};

use futures_util::FutureExt;
use iceberg::TableUpdate;
use iceberg::io::FileIO;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, ManifestContentType, ManifestFile, ManifestListWriter,
    ManifestStatus, Operation, Snapshot, SnapshotReference, SnapshotRetention, Summary,
    TableMetadata,
};
use lakebinder_model::{Error, Result, Timestamp};
use uuid::Uuid;

pub use self::conflicts::{AllowedDeletes, ReadSet};
use self::manifests::{NewManifests, live_files};
use self::summary::summary;
use crate::definition::{DATA_PATHS, Mirrored};
use crate::entry::EntryKey;
use crate::error::{conflict, guarded};
use crate::files::Written;
use crate::scan::in_parallel;
use crate::specs::Specs;
use crate::{Content, Draft, Entry, Filter, IcebergTable, Metrics, Pruning};

/// Where the crate's writer puts a manifest list before it is stored.
const IN_MEMORY: &str = "memory:///file";

#[derive(Default)]
pub struct SnapshotChange {
    /// Manifests hold column values too, so their names start as those of the data files do.
    pub prefix: String,
    pub added: Vec<(Entry, Metrics)>,
    pub removed: Removal,
    /// Whether the table's rows stay the same.
    pub is_rewrite: bool,
    /// `None` for a change that no other commit can conflict with.
    pub read: Option<ReadSet>,
}

#[derive(Default)]
pub enum Removal {
    #[default]
    Nothing,
    /// With data files, and in a rewrite, the delete files go too that then apply to nothing.
    Files(Vec<Entry>),
    Everything,
    /// The entries that mark files as deleted, which still hold their partition values.
    DeletedEntries,
}

impl IcebergTable {
    /// Where new data files go.
    pub fn data_folder(&self) -> Result<String> {
        let table = self.document.table()?;
        let named = DATA_PATHS.iter().find_map(|name| table.properties().get(*name));
        Ok(named.map_or_else(
            || format!("{}/data", table.location().trim_end_matches('/')),
            |it| it.trim_end_matches('/').to_owned(),
        ))
    }

    pub fn manifest_folder(&self) -> Result<String> {
        Ok(Mirrored::of(self.document.table()?).metadata_folder(self.files.definition()))
    }

    /// The change was made for `written_for`, which is this version or an earlier one. A change that adds and removes
    /// nothing makes no snapshot.
    pub fn draft_snapshot(
        &self,
        written_for: &TableMetadata,
        change: &SnapshotChange,
    ) -> Result<Draft> {
        let table = self.document.table()?;
        check_is_same_table(table, written_for, change)?;
        let parent = table.current_snapshot();
        let mut kept = parent.map(|it| self.files.manifests(it)).transpose()?.unwrap_or_default();
        kept.retain(|it| live_files(it) != Some(0));
        let (removed, mut rewritten) = self.find_removed(change, &kept)?;
        let is_asked_for = matches!(change.removed, Removal::DeletedEntries);
        let is_empty = change.added.is_empty() && removed.is_empty() && !is_asked_for;
        // The files that it was to remove may be gone, which is a conflict too.
        if let Some(read) = change.read.as_ref().filter(|it| !is_empty || !it.changed.is_empty()) {
            self.check_conflicts(read)?;
        }
        if is_empty {
            return self.draft(&[]);
        }

        let id = (Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed();
        let sequence = guarded(|| Ok(table.next_sequence_number()))?;
        let start = format!("{}/{}-0", self.manifest_folder()?, change.prefix);
        let mut new = NewManifests::new(self, (id, sequence), format!("{start}-{id}"))?;
        for (file, metrics) in &change.added {
            new.push(ManifestStatus::Added, file, metrics)?;
        }
        let with_deleted =
            kept.iter().filter(|it| is_asked_for && it.deleted_files_count != Some(0));
        rewritten.extend(with_deleted.map(|it| it.manifest_path.clone()));
        for manifest in
            Vec::from_iter(kept.extract_if(.., |it| rewritten.contains(&it.manifest_path)))
        {
            new.rewrite(&manifest, |file| removed.contains_key(&file.key()))?;
        }
        let (manifests, written) = new.finish(kept)?;

        let (added, removed) =
            (Vec::from_iter(change.added.iter().map(|it| &it.0)), Vec::from_iter(removed.values()));
        let adds_rows = added.iter().any(|it| it.content == Content::Data);
        let operation = match (
            adds_rows,
            removed.is_empty() && added.iter().all(|it| it.content == Content::Data),
        ) {
            _ if change.is_rewrite => Operation::Replace,
            (true, true) => Operation::Append,
            (true, false) => Operation::Overwrite,
            (false, _) => Operation::Delete,
        };
        let summary = summary(operation, parent.map(|it| it.summary()), &added, &removed);
        self.draft_list(
            format!("{start}-snap-{id}.avro"),
            (id, sequence),
            manifests,
            summary,
            written,
        )
    }

    /// The files of the current snapshot that the change removes, and the manifests that list them.
    fn find_removed(
        &self,
        change: &SnapshotChange,
        manifests: &[ManifestFile],
    ) -> Result<(HashMap<EntryKey, Entry>, HashSet<String>)> {
        let files = match &change.removed {
            Removal::Nothing | Removal::DeletedEntries => return Ok(Default::default()),
            Removal::Files(files) => &files[..],
            Removal::Everything => &[],
        };
        let (is_all, named) = (
            matches!(change.removed, Removal::Everything),
            HashSet::<_>::from_iter(files.iter().map(Entry::key)),
        );
        let data_files = files.iter().filter(|it| it.content == Content::Data).count();
        let has_deletes = manifests.iter().any(|it| it.content == ManifestContentType::Deletes);
        let in_use = (has_deletes && (data_files > 0 || change.is_rewrite))
            .then(|| self.deletes_in_use(&named))
            .transpose()?;
        // A later equality delete applies to the files of a rewrite, which are not in the table yet.
        let read_at = change
            .read
            .as_ref()
            .and_then(|it| it.snapshot.as_ref())
            .map_or(0, |it| it.sequence_number());
        let is_unused = |file: &Entry| {
            let is_later =
                matches!(file.content, Content::Equalities(_)) && file.sequence > read_at;
            file.content != Content::Data
                && !is_later
                && in_use.as_ref().is_some_and(|it| !it.contains(&file.key()))
        };
        let specs = Specs::new(self.document.table()?, &Filter::ANYTHING);
        let found = in_parallel(manifests, |manifest| {
            let (types, mut found) = (&specs.get(manifest.partition_spec_id)?.types, Vec::new());
            if is_all || data_files > 0 || manifest.content == ManifestContentType::Deletes {
                self.files.each_entry(manifest, |raw| {
                    let file = raw.parse(types)?;
                    found.extend(
                        (raw.is_live()
                            && (is_all || named.contains(&file.key()) || is_unused(&file)))
                        .then_some(file),
                    );
                    Ok(())
                })?;
            }
            Ok(found)
        })?;
        let listing = manifests.iter().zip(&found).filter(|it| !it.1.is_empty());
        let listing = listing.map(|it| it.0.manifest_path.clone()).collect();
        let removed =
            HashMap::<_, _>::from_iter(found.into_iter().flatten().map(|it| (it.key(), it)));
        if files.iter().any(|it| it.content == Content::Data && !removed.contains_key(&it.key())) {
            return Err(conflict(
                "Another commit removed a data file that this statement changes. Nothing was changed. Run the statement again.",
            ));
        }
        Ok((removed, listing))
    }

    /// The delete files that apply to a data file that is not among `removed`.
    fn deletes_in_use(&self, removed: &HashSet<EntryKey>) -> Result<HashSet<EntryKey>> {
        let current = self.document.table()?.current_snapshot();
        let planned =
            current.map(|it| self.plan_files(it, &Pruning::by(&Filter::ANYTHING))).transpose()?;
        let staying = planned.iter().flatten().filter(|it| !removed.contains(&it.data.key()));
        Ok(staying.flat_map(|it| &it.deletes).map(|it| it.key()).collect())
    }

    fn draft_list(
        &self,
        url: String,
        (id, sequence): (i64, i64),
        manifests: Vec<ManifestFile>,
        summary: Summary,
        mut written: Written,
    ) -> Result<Draft> {
        let table = self.document.table()?;
        let (bytes, next_row_id) = manifest_list(table, (id, sequence), manifests)?;
        self.files.write(&url, &bytes, &mut written)?;
        let snapshot = Snapshot::builder()
            .with_snapshot_id(id)
            .with_parent_snapshot_id(table.current_snapshot_id())
            .with_sequence_number(sequence)
            .with_timestamp_ms(Timestamp::now().0.max(table.last_updated_ms()))
            .with_manifest_list(url)
            .with_summary(summary)
            .with_schema_id(table.current_schema_id());
        let snapshot = match next_row_id {
            Some(next) => {
                snapshot.with_row_range(table.next_row_id(), next - table.next_row_id()).build()
            }
            None => snapshot.build(),
        };
        let retention = self.document.refs().remove(MAIN_BRANCH).map(|main| main.retention);
        let reference = SnapshotReference::new(
            id,
            retention.unwrap_or(SnapshotRetention::branch(None, None, None)),
        );
        let mut updates = vec![
            TableUpdate::AddSnapshot { snapshot },
            TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
        ];
        // A native table has no time travel, and its readers keep the metadata file that they began with.
        if self.files.stored().is_ok_and(|it| it.is_native()) {
            let snapshot_ids =
                self.document.table()?.snapshots().map(|it| it.snapshot_id()).collect();
            updates.push(TableUpdate::RemoveSnapshots { snapshot_ids });
        }
        self.draft_with(&updates, written)
    }
}

fn check_is_same_table(
    table: &TableMetadata,
    written_for: &TableMetadata,
    change: &SnapshotChange,
) -> Result<()> {
    let spec = written_for.default_partition_spec();
    if table.uuid() != written_for.uuid()
        || table.partition_spec_by_id(spec.spec_id()) != Some(spec)
    {
        Err(conflict("The table was replaced while its rows were written."))
    } else if change.read.is_some() && table.format_version() != written_for.format_version() {
        // Each version has its own kind of delete file.
        Err(conflict(
            "The table's format version was changed while this statement ran. Run the statement again.",
        ))
    } else {
        Ok(())
    }
}

/// Returns the manifest list and, if the table has row lineage, the next row id.
fn manifest_list(
    table: &TableMetadata,
    (id, sequence): (i64, i64),
    manifests: Vec<ManifestFile>,
) -> Result<(Vec<u8>, Option<u64>)> {
    let write = async {
        let memory = FileIO::new_with_memory();
        let (output, parent) =
            (memory.new_output(IN_MEMORY)?.writer().await?, table.current_snapshot_id());
        let mut writer = match table.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, id, parent),
            FormatVersion::V2 => ManifestListWriter::v2(output, id, parent, sequence),
            FormatVersion::V3 => {
                ManifestListWriter::v3(output, id, parent, sequence, Some(table.next_row_id()))
            }
        };
        writer.add_manifests(manifests.into_iter())?;
        let next_row_id = writer.next_row_id();
        writer.close().await?;
        Ok((memory.new_input(IN_MEMORY)?.read().await?.into(), next_row_id))
    };
    // Writes to memory never wait, so the future is ready at its first poll.
    guarded(|| write.now_or_never().transpose())?
        .ok_or_else(|| Error::internal("A manifest list could not be written."))
}
