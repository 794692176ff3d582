//! A commit: the next metadata file is written, and then the catalog's pointer is swapped, on the
//! table's version. That is the compare-and-swap of Glue's `UpdateTable` too.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use iceberg::spec::{ManifestContentType, ManifestFile, Operation, Snapshot, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};
use lakebinder_catalog::{FileAction, Permit, TableEdits};
use lakebinder_model::{
    Caller, Error, ErrorKind, ErrorObject, IcebergKind, Lineage, Location, Permissions, Result,
    TableDefinition, TableRef,
};

use crate::definition::Mirrored;
use crate::error::conflict;
use crate::field_ids::field_ids;
use crate::files::{Subject, Written};
use crate::{Document, Iceberg, IcebergTable, TableFiles, property, updates};

const MAX_ATTEMPTS: usize = 20;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(2))
    .with_max_delay(Duration::from_millis(70))
    .with_max_times(MAX_ATTEMPTS - 1)
    .with_jitter();
const MAX_TABLES: usize = 100;
const MAX_UPDATES: usize = 10_000;
pub(crate) const DELETES_OLD_METADATA: &str = "write.metadata.delete-after-commit.enabled";

pub struct Commit {
    pub at: TableRef,
    pub requirements: Vec<TableRequirement>,
    pub updates: Vec<TableUpdate>,
}

/// A commit whose files are written but not yet visible. Dropping it deletes them.
pub struct Draft {
    at: TableRef,
    edits: TableEdits,
    document: Arc<Document>,
    written: Written,
    /// Old metadata files to delete once the commit has succeeded.
    expired: Option<(Arc<Permit>, Vec<Location>)>,
}

impl Draft {
    /// Records that the commit's rows come from these tables.
    #[must_use]
    pub fn with_lineage(mut self, lineage: Option<Lineage>) -> Self {
        self.edits.added_lineage = lineage;
        self
    }

    #[must_use]
    pub fn skipping_archive(mut self, skips: bool) -> Self {
        self.edits.skips_archive = skips;
        self
    }
}

impl Iceberg {
    /// Commits to all the tables atomically, for a client that will be shown their metadata.
    pub fn commit(&self, caller: &Caller, commits: &[Commit]) -> Result<Vec<Arc<Document>>> {
        if commits.len() > MAX_TABLES || commits.iter().any(|it| it.updates.len() > MAX_UPDATES) {
            return Err(Error::over_limit(format!(
                "A commit takes at most {MAX_TABLES} tables, and {MAX_UPDATES} updates for each."
            )));
        }
        let drafts = || {
            let (mut tables, mut seen) = (Vec::new(), HashSet::new());
            for Commit { at, requirements, updates } in commits {
                let table = match requirements[..] {
                    [TableRequirement::NotExist] => self.stage_from(caller, at, updates),
                    _ => self.load(caller, at, IcebergKind::Table).and_then(|table| {
                        updates::check_requirements(&table.document, requirements).map(|()| table)
                    }),
                }?;
                if table.files.stored().is_ok_and(|open| !seen.insert(open.table.id)) {
                    return Err(Error::invalid(format!(
                        "The commit names table {} twice.",
                        at.name
                    )));
                }
                tables.push((table, updates));
            }
            tables.iter().map(|(table, updates)| table.draft_client_updates(updates)).collect()
        };
        let outcome =
            self.commit_with_retry(drafts, |all| self.catalog.tables().apply_edits(caller, all));
        outcome.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => conflict("Requirement failed: the table already exists."),
            _ => error,
        })
    }

    /// Drafts and applies a commit, and retries if another commit gets in between.
    pub fn commit_with_retry(
        &self,
        drafts: impl Fn() -> Result<Vec<Draft>>,
        mut apply: impl FnMut(&[(&TableRef, &TableEdits)]) -> Result<()>,
    ) -> Result<Vec<Arc<Document>>> {
        let attempt = || {
            let mut drafts = drafts()?;
            match apply(&Vec::from_iter(drafts.iter().map(|it| (&it.at, &it.edits)))) {
                Ok(()) => Ok(drafts.into_iter().map(|it| self.finish_commit(it)).collect()),
                // Here it is a lost race, which is retried. From a draft, `StaleVersion` means a failed requirement,
                // which is final.
                Err(error) if error.kind() == ErrorKind::StaleVersion => {
                    Err(Error::new(ErrorKind::Contention, error.message()))
                }
                Err(error) => {
                    // The pointer may have been swapped, so the new files must be kept.
                    if error.kind() == ErrorKind::OutcomeUnknown {
                        drafts.iter_mut().for_each(|draft| draft.written.keep());
                    }
                    Err(error)
                }
            }
        };
        let is_contention = |error: &Error| error.kind() == ErrorKind::Contention;
        attempt.retry(BACKOFF).when(is_contention).call().map_err(|error| {
            match is_contention(&error) {
                true => {
                    conflict(format!("Other commits came first, {MAX_ATTEMPTS} times in a row."))
                }
                false => error,
            }
        })
    }

    /// For one table, in a transaction of its own.
    pub fn commit_one_with_retry(
        &self,
        caller: &Caller,
        draft: impl Fn() -> Result<Draft>,
    ) -> Result<Arc<Document>> {
        let drafts = || draft().map(|it| vec![it]);
        let mut documents =
            self.commit_with_retry(drafts, |all| self.catalog.tables().apply_edits(caller, all))?;
        documents.pop().ok_or_else(|| Error::internal("A commit had no table."))
    }

    pub(crate) fn finish_commit(&self, mut draft: Draft) -> Arc<Document> {
        draft.written.keep();
        if let Some((permit, files)) = &draft.expired
            && let Err(error) = self.lake.delete(permit, files)
        {
            tracing::warn!(cause = %error, "an old metadata file could not be removed");
        }
        match draft.edits.basis {
            Some((id, _)) => self.documents.keep(id, draft.document),
            None => draft.document,
        }
    }
}

impl IcebergTable {
    /// Drafts one attempt at a commit, on the table as it is now.
    pub fn draft_on_latest(&self, draft: impl FnOnce(&Self) -> Result<Draft>) -> Result<Draft> {
        let latest = self.latest()?;
        draft(&latest).map_err(|error| latest.as_contention(error))
    }

    pub(crate) fn commit_on_latest(
        &self,
        draft: impl Fn(&Self) -> Result<Draft>,
    ) -> Result<Arc<Document>> {
        self.files
            .iceberg
            .commit_one_with_retry(&self.files.caller, || self.draft_on_latest(&draft))
    }

    /// A file of this version may be missing only because a later commit has expired it, so the work is worth repeating.
    pub(crate) fn as_contention(&self, error: Error) -> Error {
        let is_outdated = || self.latest().is_ok_and(|it| it.document.file != self.document.file);
        match error.object() == Some(ErrorObject::Location)
            && error.kind() == ErrorKind::InvalidInput
            && is_outdated()
        {
            true => Error::new(ErrorKind::Contention, error.message()),
            false => error,
        }
    }

    /// For updates that the server itself has made.
    pub fn draft(&self, updates: &[TableUpdate]) -> Result<Draft> {
        self.draft_with(updates, self.files.nothing_written())
    }

    /// For a client's updates. Each new manifest list is checked, because an unreadable one would break every reader.
    fn draft_client_updates(&self, updates: &[TableUpdate]) -> Result<Draft> {
        let mut draft = self.draft(updates)?;
        for update in updates {
            let TableUpdate::AddSnapshot { snapshot } = update else { continue };
            match self.files.manifests(snapshot).map_err(|error| (error.kind(), error)) {
                // The manifest list may be in a location that this commit adds.
                Err((ErrorKind::AccessDenied, _)) if draft.edits.definition.is_some() => {
                    self.files.after(&draft.edits, &[])?.manifests(snapshot)?;
                }
                Ok(manifests) => {
                    if let Some((_, needs)) = &mut draft.edits.next_snapshots
                        && self.is_false_append(draft.document.table()?, snapshot, &manifests)?
                    {
                        *needs |= Permissions::DELETE;
                    }
                }
                Err((ErrorKind::Unsupported, _)) => {}
                Err((_, error)) => return Err(error),
            }
        }
        Ok(draft)
    }

    /// Whether a caller that may only append labels a snapshot as an append although it removes rows.
    fn is_false_append(
        &self,
        table: &TableMetadata,
        snapshot: &Snapshot,
        manifests: &[ManifestFile],
    ) -> Result<bool> {
        let may_delete = self.files.stored()?.rights.has(Permissions::DELETE | Permissions::ALTER);
        let parent = snapshot.parent_snapshot_id().and_then(|id| table.snapshot_by_id(id));
        let Some(parent) =
            parent.filter(|_| !may_delete && snapshot.summary().operation == Operation::Append)
        else {
            return Ok(false);
        };
        let rows = |manifests: &[ManifestFile], content| {
            let live = manifests
                .iter()
                .filter(|it| it.content == content)
                .flat_map(|it| [it.added_rows_count, it.existing_rows_count]);
            live.flatten().map(u128::from).sum::<u128>()
        };
        let (before, data, deletes) = (
            self.files.manifests(parent)?,
            ManifestContentType::Data,
            ManifestContentType::Deletes,
        );
        Ok(rows(manifests, data) < rows(&before, data)
            || rows(manifests, deletes) > rows(&before, deletes))
    }

    pub(crate) fn draft_with(&self, updates: &[TableUpdate], written: Written) -> Result<Draft> {
        let (old, updated) = (self.document.table()?, updates::apply(&self.document, updates)?);
        let needs = match self.files.subject {
            Subject::Stored(_) => updated.needs(&self.document, updates)?,
            Subject::Staged(..) => Permissions::ALTER,
        };
        let (new, mut definition) =
            (Mirrored::of(&updated.metadata), self.files.definition().clone());
        let locations = match needs {
            Permissions::NONE => {
                return Ok(self.files.draft_of(self.files.edits(), &self.document, written));
            }
            Permissions::ALTER => new.apply(Some(Mirrored::of(old)), &mut definition)?,
            _ => Vec::new(),
        };
        let document =
            Document::of_table(&new.next_file(&definition), &updated.metadata, &updated.refs)?;
        let mut draft = self.files.draft(document, definition, needs, &locations, written)?;
        (draft.edits.hints.old_field_ids, draft.edits.hints.new_field_ids) =
            (field_ids(old), field_ids(&updated.metadata));
        draft.expired =
            self.expired(&updated.metadata, &draft.document.file, &updated.expired_files);
        Ok(draft)
    }

    /// The metadata log comes from clients and is not trusted. So only files in the new file's folder are deleted, and
    /// none that is in use.
    fn expired(
        &self,
        table: &TableMetadata,
        file: &str,
        expired_files: &[String],
    ) -> Option<(Arc<Permit>, Vec<Location>)> {
        property::<bool>(table, DELETES_OLD_METADATA).filter(|it| *it)?;
        let (permit, _) = self.files.permit(file, FileAction::WriteMetadata).ok()?;
        let parse = |file: &str| Location::parse(file).ok();
        let folder = parse(file)?.parent();
        let kept = HashSet::<_>::from_iter(
            table.metadata_log().iter().filter_map(|it| parse(&it.metadata_file)),
        );
        let files = expired_files.iter().filter_map(|it| parse(it));
        Some((permit, files.filter(|it| it.parent() == folder && !kept.contains(it)).collect()))
    }
}

impl TableFiles {
    /// Edits that change nothing, and fail if the table has changed.
    pub(crate) fn edits(&self) -> TableEdits {
        let basis = self.stored().ok().map(|open| (open.table.id, open.table.version));
        TableEdits { basis, ..TableEdits::default() }
    }

    /// Writes `document`, at which `definition` does not point yet. `locations` are those that the commit adds.
    pub(crate) fn draft(
        &self,
        document: Document,
        mut definition: TableDefinition,
        needs: Permissions,
        locations: &[Location],
        mut written: Written,
    ) -> Result<Draft> {
        let mut edits = self.edits();
        if needs == Permissions::ALTER {
            definition.point_at_iceberg_file(&document.file);
            edits.definition = Some(definition);
        } else {
            edits.next_snapshots = Some((document.file.clone(), needs));
        }
        let moved = (!locations.is_empty()).then(|| self.after(&edits, locations)).transpose()?;
        moved.as_ref().unwrap_or(self).write(
            &document.file,
            document.json.as_bytes(),
            &mut written,
        )?;
        Ok(self.draft_of(edits, &Arc::new(document), written))
    }

    pub(crate) fn draft_of(
        &self,
        edits: TableEdits,
        document: &Arc<Document>,
        written: Written,
    ) -> Draft {
        Draft {
            at: self.at().clone(),
            edits,
            document: Arc::clone(document),
            written,
            expired: None,
        }
    }

    fn after(&self, edits: &TableEdits, locations: &[Location]) -> Result<Self> {
        let files = self.iceberg.dry_run(&self.caller, self.at(), edits, locations);
        // The table has changed since it was read, which is no fault of the commit.
        files.map_err(|error| match error.kind() {
            ErrorKind::StaleVersion => Error::new(ErrorKind::Contention, error.message()),
            _ => error,
        })
    }
}
