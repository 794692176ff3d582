//! Iceberg views. Each is a `VIRTUAL_VIEW` in the catalog, with a metadata file like a table's.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::ViewUpdate;
use iceberg::spec::{
    Schema, SqlViewRepresentation, ViewFormatVersion, ViewMetadata, ViewMetadataBuilder,
    ViewRepresentation, ViewVersion,
};
use lakebinder_catalog::TableEdits;
use lakebinder_model::{
    Caller, Error, IcebergKind, Location, Permissions, Result, TableDefinition, TableRef,
};
use uuid::Uuid;

use crate::definition::{Mirrored, new_definition};
use crate::error::{conflict, guarded};
use crate::{Document, Draft, Iceberg, TableFiles};

/// Parameters of the catalog entry: the SQL dialect of its `ViewOriginalText`, and the default database of that text.
pub const VIEW_DIALECT: &str = "iceberg.view.dialect";
pub const VIEW_NAMESPACE: &str = "iceberg.view.default-namespace";

pub struct NewView {
    pub location: Option<String>,
    pub schema: Schema,
    pub version: ViewVersion,
    pub properties: HashMap<String, String>,
}

pub struct ViewCommit {
    pub expected_uuids: Vec<Uuid>,
    pub updates: Vec<ViewUpdate>,
}

impl Iceberg {
    pub fn create_view(
        &self,
        caller: &Caller,
        at: &TableRef,
        new: NewView,
    ) -> Result<Arc<Document>> {
        let location = self.location_of_new(caller, at, new.location.as_deref())?;
        let view = guarded(|| {
            let version = ViewFormatVersion::V1;
            Ok(ViewMetadataBuilder::new(
                location,
                new.schema,
                new.version,
                version,
                new.properties,
            )?
            .build()?
            .metadata)
        })?;
        let mut definition = new_definition(TableDefinition::default(), IcebergKind::View);
        let locations = mirror(&view, None, &mut definition)?;
        let edits = TableEdits { definition: Some(definition), ..TableEdits::default() };
        let files = self.dry_run(caller, at, &edits, &locations)?;
        self.commit_one_with_retry(caller, || draft(&files, &view, &view))
    }

    pub fn commit_view(
        &self,
        caller: &Caller,
        at: &TableRef,
        commit: &ViewCommit,
    ) -> Result<Arc<Document>> {
        self.commit_one_with_retry(caller, || {
            let loaded = self.load(caller, at, IcebergKind::View)?;
            let old = loaded.document.view()?;
            if commit.expected_uuids.iter().any(|uuid| *uuid != old.uuid()) {
                return Err(conflict("Requirement failed: the view's UUID does not match."));
            }
            let builder = old.clone().into_builder();
            let new = guarded(|| {
                Ok(commit.updates.iter().cloned().try_fold(builder, apply)?.build()?.metadata)
            })?;
            if new.uuid() != old.uuid() {
                return Err(Error::invalid("The UUID of a view cannot be changed."));
            }
            draft(&loaded.files, &old, &new)
        })
    }
}

fn apply(builder: ViewMetadataBuilder, update: ViewUpdate) -> iceberg::Result<ViewMetadataBuilder> {
    match update {
        ViewUpdate::AssignUuid { uuid } => Ok(builder.assign_uuid(uuid)),
        ViewUpdate::UpgradeFormatVersion { format_version } => {
            builder.upgrade_format_version(format_version)
        }
        ViewUpdate::AddSchema { schema, .. } => Ok(builder.add_schema(schema)),
        ViewUpdate::SetLocation { location } => Ok(builder.set_location(location)),
        ViewUpdate::SetProperties { updates } => builder.set_properties(updates),
        ViewUpdate::RemoveProperties { removals } => Ok(builder.remove_properties(&removals)),
        ViewUpdate::AddViewVersion { view_version } => builder.add_version(view_version),
        ViewUpdate::SetCurrentViewVersion { view_version_id } => {
            builder.set_current_version_id(view_version_id)
        }
    }
}

fn draft(files: &TableFiles, old: &ViewMetadata, new: &ViewMetadata) -> Result<Draft> {
    let mut definition = files.definition().clone();
    let locations = mirror(new, Some(old), &mut definition)?;
    let document = Document::of_view(&mirrored(new)?.next_file(&definition), new)?;
    files.draft(document, definition, Permissions::ALTER, &locations, files.nothing_written())
}

fn mirrored(view: &ViewMetadata) -> Result<Mirrored<'_>> {
    let schema = guarded(|| Ok(view.current_schema()))?;
    Ok(Mirrored { location: view.location(), schema, properties: view.properties() })
}

/// The entry's text is in Trino's dialect if the view has that, and else in its first.
pub(crate) fn mirror(
    view: &ViewMetadata,
    old: Option<&ViewMetadata>,
    definition: &mut TableDefinition,
) -> Result<Vec<Location>> {
    let locations = mirrored(view)?.apply(old.map(mirrored).transpose()?, definition)?;
    let version = view.current_version();
    let texts = version.representations().iter().map(|ViewRepresentation::Sql(text)| text);
    let is_foreign =
        |it: &&SqlViewRepresentation| !matches!(&*it.dialect.to_lowercase(), "trino" | "athena");
    let text = texts
        .min_by_key(is_foreign)
        .ok_or_else(|| Error::invalid("A view needs a representation."))?;
    definition.view_original_text = Some(text.sql.clone());
    definition.parameters.get_or_insert_default().extend([
        (VIEW_DIALECT.into(), text.dialect.to_lowercase()),
        (VIEW_NAMESPACE.into(), version.default_namespace().join(".")),
    ]);
    Ok(locations)
}
