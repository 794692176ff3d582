//! Decides which files in a crawled table's locations belong to the table. A crawl records what it left out, and
//! everything that reads or rewrites the table's files checks here.

use std::collections::BTreeMap;
use std::sync::Arc;

use lakebinder_model::{Error, Location, Result};
use serde::{Deserialize, Serialize};

use crate::{Exclusions, is_hidden, is_written_by_sql};

/// On a table: [`TargetExclusions`] as JSON.
pub const EXCLUSIONS_PARAMETER: &str = "lakebinder.crawler.exclusions";
/// On a partition, or on a table that has none: [`SkippedEntries`] as JSON.
pub const SKIPPED_PARAMETER: &str = "lakebinder.crawler.skipped";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TargetExclusions {
    /// The crawl's target, to which the globs are relative.
    pub path: String,
    pub exclusions: Vec<String>,
}

/// A size, and a modification time in milliseconds. A skipped file that has changed may have been fixed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileVersion(pub u64, pub i64);

/// The entries of one folder that do not belong to the table, by name. A folder or a link has no version.
pub type SkippedEntries = BTreeMap<String, Option<FileVersion>>;

/// The files of one table or partition. The default selects all files.
#[derive(Clone, Default)]
pub struct FileSelection {
    /// The URL to which the globs are relative, and the globs.
    exclusions: Option<Arc<(String, Exclusions)>>,
    /// The URL of its own folder.
    folder: String,
    skipped: SkippedEntries,
}

fn parsed<T: serde::de::DeserializeOwned>(key: &str, text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::invalid(format!("The parameter {key} is not valid: {error}.")))
}

impl FileSelection {
    /// From the table's value of [`EXCLUSIONS_PARAMETER`].
    pub fn of_table(exclusions: Option<&str>) -> Result<Self> {
        let Some(text) = exclusions else { return Ok(Self::default()) };
        let TargetExclusions { path, exclusions } = parsed(EXCLUSIONS_PARAMETER, text)?;
        Ok(Self {
            exclusions: Some(Arc::new((path, Exclusions::parse(&exclusions)?))),
            ..Self::default()
        })
    }

    /// For a partition, or a table without any, from its location and its value of [`SKIPPED_PARAMETER`].
    pub fn in_folder(&self, folder: &Location, skipped: Option<&str>) -> Result<Self> {
        Ok(Self {
            exclusions: self.exclusions.clone(),
            folder: folder.to_string(),
            skipped: skipped
                .map_or(Ok(SkippedEntries::new()), |text| parsed(SKIPPED_PARAMETER, text))?,
        })
    }

    /// Whether the entry `name` of `folder` belongs to the table. Only a file has a version.
    pub fn has(&self, folder: &Location, name: &str, version: Option<FileVersion>) -> bool {
        let is_own_folder = folder.as_str() == self.folder;
        if is_own_folder && self.skipped.get(name) == Some(&version) {
            return false;
        }
        let Some((target, exclusions)) = self.exclusions.as_deref() else { return true };
        // No crawl enters a hidden folder, so the globs do not apply to a location inside one.
        let inside =
            folder.as_str().strip_prefix(target).filter(|it| !it.split('/').any(is_hidden));
        let Some(inside) = inside else { return true };
        let path = format!("{inside}{name}");
        let is_excluded = match version {
            // Rows that INSERT has added must not vanish because of their file's extension.
            Some(_) if name.is_empty() || is_own_folder && is_written_by_sql(name) => false,
            Some(_) => exclusions.has_file(&path),
            None => exclusions.has_folder(&path),
        };
        !is_excluded
            && !inside.match_indices('/').any(|(end, _)| exclusions.has_folder(&inside[..end]))
    }
}
