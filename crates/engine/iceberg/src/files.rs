//! The files of one table that one caller may access.
//!
//! Metadata is written by clients, so no path in it is trusted. A read outside the table's locations needs its own
//! check by the catalog, and nothing is ever written there.

use std::sync::{Arc, Mutex, PoisonError};

use lakebinder_catalog::{FileAction, LocationAccess, OpenTable, Permit};
use lakebinder_formats::lakehouse::MAX_METADATA_BYTES;
use lakebinder_lake::{Lake, Uploaded};
use lakebinder_model::{Caller, Error, IcebergKind, Location, Result, TableDefinition, TableRef};

use crate::error::storage_failure;
use crate::{Document, Iceberg};

pub(crate) enum Subject {
    Stored(OpenTable),
    /// It has passed every check, and is not in the catalog yet.
    Staged(TableRef, TableDefinition),
}

pub struct TableFiles {
    pub(crate) iceberg: Iceberg,
    pub(crate) caller: Caller,
    pub(crate) subject: Subject,
    /// Set if they were checked when the table was opened.
    pub(crate) client_permits: Option<Result<Vec<Permit>>>,
    known: Mutex<PermitCache>,
}

#[derive(Default)]
struct PermitCache {
    permits: Vec<Arc<Permit>>,
    refusals: Vec<(FileAction, Location, Error)>,
    /// The actions that the catalog has already checked for all of the table's locations.
    checked_actions: Vec<FileAction>,
}

/// New files, which are deleted on drop unless they are kept.
pub(crate) struct Written {
    lake: Lake,
    files: Vec<Uploaded>,
}

impl PermitCache {
    fn add(&mut self, access: LocationAccess) {
        self.permits.extend(access.permits.into_iter().map(Arc::new));
        self.refusals.extend(access.refusals);
    }

    fn find(&self, file: &Location, action: FileAction) -> Option<(Arc<Permit>, Location)> {
        let mut permits = self.permits.iter().filter(|permit| permit.action() == action);
        permits.find_map(|permit| Some((Arc::clone(permit), permit.resolve(file).ok()?)))
    }
}

impl TableFiles {
    pub(crate) fn of_stored(
        iceberg: &Iceberg,
        caller: &Caller,
        open: OpenTable,
        permit: Option<Permit>,
    ) -> Self {
        let known =
            PermitCache { permits: Vec::from_iter(permit.map(Arc::new)), ..PermitCache::default() };
        let (iceberg, caller) = (iceberg.clone(), caller.clone());
        Self {
            iceberg,
            caller,
            subject: Subject::Stored(open),
            client_permits: None,
            known: known.into(),
        }
    }

    /// Has only the access that a dry run found.
    pub(crate) fn of_staged(
        iceberg: &Iceberg,
        caller: &Caller,
        (at, definition): (&TableRef, TableDefinition),
        access: LocationAccess,
    ) -> Self {
        let (mut known, subject) =
            (PermitCache::default(), Subject::Staged(at.clone(), definition));
        known.add(access);
        Self {
            iceberg: iceberg.clone(),
            caller: caller.clone(),
            subject,
            client_permits: None,
            known: known.into(),
        }
    }

    pub fn stored(&self) -> Result<&OpenTable> {
        match &self.subject {
            Subject::Stored(open) => Ok(open),
            Subject::Staged(..) => Err(Error::internal("The table is only staged.")),
        }
    }

    pub(crate) fn at(&self) -> &TableRef {
        match &self.subject {
            Subject::Stored(OpenTable { at, .. }) | Subject::Staged(at, _) => at,
        }
    }

    pub(crate) fn definition(&self) -> &TableDefinition {
        match &self.subject {
            Subject::Stored(open) => &open.table.definition,
            Subject::Staged(_, definition) => definition,
        }
    }

    /// For a client that will open the files itself.
    pub fn client_permits(&self) -> Result<Vec<Permit>> {
        if let Subject::Stored(open) = &self.subject {
            return match &self.client_permits {
                Some(known) => known.clone(),
                None => self.iceberg.catalog.files().client_permits(&self.caller, open),
            };
        }
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(known.permits.iter().map(|permit| Permit::clone(permit)).collect())
    }

    /// Also returns the resolved location of the file or folder.
    pub fn permit(&self, url: &str, action: FileAction) -> Result<(Arc<Permit>, Location)> {
        let (file, catalog) = (Location::parse(url)?, &self.iceberg.catalog);
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known.find(&file, action) {
            return Ok(found);
        }
        if let Subject::Stored(open) = &self.subject {
            if !known.checked_actions.contains(&action) {
                known.add(catalog.files().location_access(&self.caller, open, action)?);
                known.checked_actions.push(action);
            }
            let is_read = matches!(action, FileAction::Read | FileAction::ReadMetadata);
            if let Some(folder) =
                file.parent().filter(|_| is_read && known.find(&file, action).is_none())
            {
                let permit =
                    catalog.files().permit_in(&self.caller, open, folder.as_str(), &[action])?;
                known.permits.push(permit.into());
            }
        }
        known.find(&file, action).ok_or_else(|| {
            let mut refusals = known.refusals.iter();
            match refusals
                .find(|(refused, location, _)| *refused == action && location.contains(&file))
            {
                Some((.., refusal)) => refusal.clone(),
                None => Error::denied(format!(
                    "{} lies outside the locations of table {}, or in those of another.",
                    file.as_str().trim_end_matches('/'),
                    self.at().name
                )),
            }
        })
    }

    pub(crate) fn read(&self, url: &str, max_bytes: u64) -> Result<Vec<u8>> {
        let (permit, file) = self.permit(url, FileAction::ReadMetadata)?;
        let bytes = self.iceberg.lake.read(&permit, &file, max_bytes);
        bytes.map_err(|cause| storage_failure("read", url, &cause))
    }

    pub(crate) fn read_document(&self, url: &str, kind: IcebergKind) -> Result<Document> {
        Document::parse(url, self.read(url, MAX_METADATA_BYTES)?, kind)
    }

    pub(crate) fn write(&self, url: &str, bytes: &[u8], written: &mut Written) -> Result<()> {
        let (permit, file) = self.permit(url, FileAction::WriteMetadata)?;
        let uploaded = self.iceberg.lake.write(&permit, &file, bytes);
        written.files.push(uploaded.map_err(|cause| storage_failure("write", url, &cause))?);
        Ok(())
    }

    pub(crate) fn nothing_written(&self) -> Written {
        Written { lake: self.iceberg.lake.clone(), files: Vec::new() }
    }
}

impl Written {
    pub fn keep(&mut self) {
        self.files.clear();
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        for error in self.files.iter().filter_map(|file| self.lake.delete_uploaded(file).err()) {
            tracing::warn!(cause = %error, "a file of a failed commit could not be removed");
        }
    }
}
