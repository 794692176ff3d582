//! What the catalog's entry shows of the metadata, and where the next files go.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{Schema, TableMetadata};
use lakebinder_catalog::named_locations;
use lakebinder_model::{
    Error, IcebergKind, Location, METADATA_LOCATION, PREVIOUS_METADATA_LOCATION, Result,
    TABLE_TYPE, TableDefinition,
};

use crate::columns_of;
use crate::error::quoted;

const METADATA_PATH: &str = "write.metadata.path";
/// In order of precedence.
pub(crate) const DATA_PATHS: [&str; 3] =
    ["write.data.path", "write.object-storage.path", "write.folder-storage.path"];
const COMMENT: &str = "comment";
const MAX_DESCRIPTION_CHARS: usize = 2048;

/// The parts of a table's or a view's metadata that the catalog mirrors.
#[derive(Clone, Copy)]
pub(crate) struct Mirrored<'a> {
    pub location: &'a str,
    pub schema: &'a Schema,
    pub properties: &'a HashMap<String, String>,
}

impl<'a> Mirrored<'a> {
    pub fn of(table: &'a TableMetadata) -> Self {
        Self {
            location: table.location(),
            schema: table.current_schema(),
            properties: table.properties(),
        }
    }

    /// Returns the locations that are new.
    ///
    /// A location is mirrored only by the commit that changes it. Anyone who can swap the pointer can put any path in a
    /// metadata file, and the next writer must not claim that path with its own permissions.
    pub fn apply(
        self,
        old: Option<Self>,
        definition: &mut TableDefinition,
    ) -> Result<Vec<Location>> {
        let mut locations = Vec::new();
        let (storage, columns) =
            (definition.storage.get_or_insert_default(), columns_of(self.schema)?);
        // Columns that a creation lists stay as they were sent, or Terraform would see a change.
        if storage.columns().is_empty()
            || old.is_some_and(|old| old.schema.as_struct() != self.schema.as_struct())
        {
            Arc::make_mut(&mut storage.layout).columns = Some(columns);
        } else {
            storage.lower_case_column_names();
        }
        if old.is_none_or(|old| old.location != self.location) {
            locations.push(checked_location(self.location)?);
            storage.location = Some(self.location.to_owned());
        }
        let changed = |name: &str| {
            let (old, new) =
                (old.and_then(|old| old.properties.get(name)), self.properties.get(name));
            (old != new).then_some(new)
        };
        let parameters = definition.parameters.get_or_insert_default();
        for name in DATA_PATHS.into_iter().chain([METADATA_PATH]) {
            match changed(name) {
                Some(Some(path)) => {
                    locations.push(checked_location(path)?);
                    parameters.insert(name.to_owned(), path.clone());
                }
                Some(None) => drop(parameters.remove(name)),
                None => {}
            }
        }
        if let Some(comment) = changed(COMMENT) {
            definition.description =
                comment.map(|it| it.chars().take(MAX_DESCRIPTION_CHARS).collect());
        }
        Ok(locations)
    }

    /// The folder that the metadata names, if it is in one of the table's locations. Otherwise the current file's
    /// folder.
    pub fn metadata_folder(self, definition: &TableDefinition) -> String {
        let wanted = match self.properties.get(METADATA_PATH) {
            Some(path) => path.trim_end_matches('/').to_owned(),
            None => format!("{}/metadata", self.location.trim_end_matches('/')),
        };
        let is_own = checked_location(&wanted).is_ok_and(|folder| {
            named_locations(definition).iter().any(|location| location.contains(&folder))
        });
        match definition.iceberg_file().and_then(|file| file.rsplit_once('/')) {
            Some((current, _)) if !is_own => current.to_owned(),
            _ => wanted,
        }
    }

    /// The next metadata file's URL.
    pub fn next_file(self, definition: &TableDefinition) -> String {
        let number = definition.iceberg_file_number().map_or(0, |it| u64::from(it) + 1);
        format!(
            "{}/{number:05}-{}.metadata.json",
            self.metadata_folder(definition),
            uuid::Uuid::new_v4()
        )
    }
}

/// A new catalog entry, whose other fields come from `template`.
pub(crate) fn new_definition(mut template: TableDefinition, kind: IcebergKind) -> TableDefinition {
    let parameters = template.parameters.get_or_insert_default();
    let own = [TABLE_TYPE, METADATA_LOCATION, PREVIOUS_METADATA_LOCATION];
    parameters.retain(|name, _| !own.iter().any(|own| own.eq_ignore_ascii_case(name)));
    parameters.insert(TABLE_TYPE.into(), kind.table_type().into());
    let table_type =
        if kind == IcebergKind::View { lakebinder_model::VIRTUAL_VIEW } else { "EXTERNAL_TABLE" };
    TableDefinition { table_type: Some(table_type.into()), ..template }
}

/// Accepts only a URL that clients and the server resolve to the same location.
pub(crate) fn checked_location(text: &str) -> Result<Location> {
    let location = Location::parse(text)?;
    let path = text.split_once(':').map_or(text, |(_, path)| path).trim_matches('/');
    let is_canonical = text.trim() == text
        && !text.starts_with("arn:")
        && !path.split('/').any(|segment| matches!(segment, "" | "." | ".."))
        && location.bucket_and_prefix().is_none_or(|(bucket, _)| path.starts_with(bucket));
    if !is_canonical
        || text.contains(['*', '?', '{', '[', '#'])
        || Location::readings(text).len() > 1
    {
        return Err(Error::invalid(format!(
            "{} cannot be an Iceberg location, because readers would disagree on where it is. \
             It must be a plain URL with no empty, . or .. segment, no escape such as %20, and none of * ? {{ [ #.",
            quoted(text)
        )));
    }
    Ok(location)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ambiguous_locations_are_refused() {
        for good in
            ["s3://b/t", "s3a://b/db/t/", "file:///a/b", "/a/b", "s3://b/it's $5", "s3://b/100%"]
        {
            assert!(checked_location(good).is_ok(), "{good}");
        }
        let bad = [
            "s3://b/t*",
            "s3://b/a/../t",
            "s3://b//t",
            "s3://b/a%2f..",
            "s3://k:s@b/t",
            "gs://b/t",
            "t",
            "",
        ];
        for bad in bad {
            assert!(checked_location(bad).is_err(), "{bad}");
        }
    }
}
