//! A snapshot that adds data files to the main branch.

use std::collections::HashMap;

use futures_util::FutureExt;
use iceberg::TableUpdate;
use iceberg::io::FileIO;
use iceberg::spec::{
    DataFile, FormatVersion, MAIN_BRANCH, ManifestFile, ManifestListWriter, ManifestWriterBuilder,
    Operation, PartitionSpec, Snapshot, SnapshotReference, SnapshotRetention, Summary,
    TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use lakebinder_model::{Error, Result, Timestamp};
use uuid::Uuid;

use crate::definition::{DATA_PATHS, Mirrored};
use crate::document::to_json;
use crate::error::{conflict, from_json, guarded};
use crate::{Draft, IcebergTable};

/// Where the crate's writers put a file before it is stored.
const IN_MEMORY: &str = "memory:///file";

impl IcebergTable {
    /// Where new data files go.
    pub fn data_folder(&self) -> Result<String> {
        let table = self.document.table()?;
        let named = DATA_PATHS.iter().find_map(|name| table.properties().get(*name));
        Ok(named.map_or_else(
            || format!("{}/data", table.location()),
            |it| it.trim_end_matches('/').to_owned(),
        ))
    }

    pub fn manifest_folder(&self) -> Result<String> {
        Ok(Mirrored::of(self.document.table()?).metadata_folder(self.files.definition()))
    }

    /// `files` were written for the version `written_for`, which is this version or an earlier one. Manifests hold
    /// column values too, so their names start with `prefix`, as those of the data files do.
    pub fn draft_append(
        &self,
        written_for: &TableMetadata,
        files: &[DataFile],
        prefix: &str,
    ) -> Result<Draft> {
        let table = self.document.table()?;
        let spec = written_for.default_partition_spec();
        if table.uuid() != written_for.uuid()
            || table.partition_spec_by_id(spec.spec_id()) != Some(spec)
        {
            return Err(conflict("The table was replaced while its rows were written."));
        } else if files.is_empty() {
            return self.draft(&[]);
        }
        let (id, parent) =
            ((Uuid::new_v4().as_u64_pair().1 >> 1).cast_signed(), table.current_snapshot());
        let folder = self.manifest_folder()?;
        let (name, mut written) = (format!("{prefix}-0"), self.files.nothing_written());

        let (mut manifest, bytes) = manifest_of(written_for, table.format_version(), id, files)?;
        manifest.manifest_path = format!("{folder}/{name}-{id}-m0.avro");
        self.files.write(&manifest.manifest_path, &bytes, &mut written)?;
        let mut manifests = vec![manifest];
        manifests
            .extend(parent.map(|it| self.files.manifests(it)).transpose()?.unwrap_or_default());
        let list = format!("{folder}/{name}-snap-{id}.avro");
        let (bytes, next_row_id) = list_of(table, id, manifests)?;
        self.files.write(&list, &bytes, &mut written)?;

        let snapshot = Snapshot::builder()
            .with_snapshot_id(id)
            .with_parent_snapshot_id(table.current_snapshot_id())
            .with_sequence_number(guarded(|| Ok(table.next_sequence_number()))?)
            .with_timestamp_ms(Timestamp::now().0.max(table.last_updated_ms()))
            .with_manifest_list(list)
            .with_summary(summary(parent.map(|it| it.summary()), files))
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
        let updates = [
            TableUpdate::AddSnapshot { snapshot },
            TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
        ];
        self.draft_with(&updates, written)
    }
}

/// Writes to memory never wait, so the future is ready at its first poll.
fn run_now<T>(work: impl Future<Output = iceberg::Result<T>>) -> Result<T> {
    let outcome = guarded(|| work.now_or_never().transpose())?;
    outcome.ok_or_else(|| Error::internal("A manifest could not be written."))
}

fn manifest_of(
    table: &TableMetadata,
    version: FormatVersion,
    snapshot: i64,
    files: &[DataFile],
) -> Result<(ManifestFile, Vec<u8>)> {
    let spec = with_avro_names(table.default_partition_spec())?;
    run_now(async {
        let memory = FileIO::new_with_memory();
        let output = memory.new_output(IN_MEMORY)?;
        let builder = ManifestWriterBuilder::new(
            output,
            Some(snapshot),
            table.current_schema().clone(),
            spec,
        );
        let mut writer = match version {
            FormatVersion::V1 => builder.build_v1(),
            FormatVersion::V2 => builder.build_v2_data(),
            FormatVersion::V3 => builder.build_v3_data(),
        };
        for file in files {
            writer.add_file(file.clone(), UNASSIGNED_SEQUENCE_NUMBER)?;
        }
        let manifest = writer.write_manifest_file().await?;
        Ok((manifest, memory.new_input(IN_MEMORY)?.read().await?.into()))
    })
}

/// The crate writes a partition field's name into the Avro schema as it is. Readers go by its id.
fn with_avro_names(spec: &PartitionSpec) -> Result<PartitionSpec> {
    let mut json = to_json(spec)?;
    for (position, field) in spec.fields().iter().enumerate() {
        let is_plain = !field.name.starts_with(|it: char| it.is_ascii_digit())
            && field.name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        if !is_plain {
            json["fields"][position]["name"] = format!("_partition_{position}").into();
        }
    }
    from_json("The partition spec", &json)
}

/// Returns the manifest list and, if the table has row lineage, the next row id.
fn list_of(
    table: &TableMetadata,
    snapshot: i64,
    manifests: Vec<ManifestFile>,
) -> Result<(Vec<u8>, Option<u64>)> {
    run_now(async {
        let memory = FileIO::new_with_memory();
        let output = memory.new_output(IN_MEMORY)?.writer().await?;
        let (parent, sequence) = (table.current_snapshot_id(), table.next_sequence_number());
        let mut writer = match table.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, snapshot, parent),
            FormatVersion::V2 => ManifestListWriter::v2(output, snapshot, parent, sequence),
            FormatVersion::V3 => ManifestListWriter::v3(
                output,
                snapshot,
                parent,
                sequence,
                Some(table.next_row_id()),
            ),
        };
        writer.add_manifests(manifests.into_iter())?;
        let next_row_id = writer.next_row_id();
        writer.close().await?;
        Ok((memory.new_input(IN_MEMORY)?.read().await?.into(), next_row_id))
    })
}

/// A total that the parent lacks stays unknown.
fn summary(parent: Option<&Summary>, files: &[DataFile]) -> Summary {
    let mut properties = HashMap::from([("engine-name".to_owned(), "lakebinder".to_owned())]);
    let counts = [
        ("data-files", files.len() as u64),
        ("records", files.iter().map(DataFile::record_count).sum()),
        ("files-size", files.iter().map(DataFile::file_size_in_bytes).sum()),
        ("delete-files", 0),
        ("position-deletes", 0),
        ("equality-deletes", 0),
    ];
    for (name, added) in counts {
        let total = format!("total-{name}");
        let before =
            parent.map_or(Some(0), |it| it.additional_properties.get(&total)?.parse::<u64>().ok());
        properties.extend(before.map(|before| (total, before.saturating_add(added).to_string())));
        properties.extend((added > 0).then(|| (format!("added-{name}"), added.to_string())));
    }
    Summary { operation: Operation::Append, additional_properties: properties }
}
