//! Drops a table or a view. A purge also deletes the files that its metadata names, but only those that are in its own
//! locations and in no other table's.

use std::collections::{BTreeSet, HashSet};

use lakebinder_catalog::{TableEdits, only};
use lakebinder_model::{Caller, Error, ErrorKind, IcebergKind, Location, Result, TableRef};

use crate::scan::in_parallel;
use crate::{Iceberg, IcebergTable};

const MAX_FILES: usize = 5_000_000;
const MANIFEST_BATCH_SIZE: usize = 64;

impl Iceberg {
    /// Keeps the files. For a resource link, only the link is dropped.
    pub fn drop(&self, caller: &Caller, at: &TableRef, kind: IcebergKind) -> Result<()> {
        self.find(caller, at, kind)?;
        let name = std::slice::from_ref(&at.name);
        only(self.catalog.tables().delete_tables(
            &caller.doing(&["glue:DeleteTable"]),
            &at.database,
            name,
        ))
    }

    pub fn purge(&self, caller: &Caller, at: &TableRef) -> Result<()> {
        let open = self.find(caller, at, IcebergKind::Table)?;
        if self
            .catalog
            .tables()
            .get_table(&caller.doing(&["glue:GetTable"]), at)?
            .definition
            .target_table
            .is_some()
        {
            return Err(Error::invalid(format!(
                "{} is a resource link, which has no files to purge.",
                at.name
            )));
        }
        let permits = self.catalog.files().permits_to_purge(caller, &open)?;
        let table = self.open(caller, open)?;
        let mut files = table.all_files()?;
        self.catalog.tables().apply_edits(
            caller,
            &[(at, &TableEdits { drops_table: true, ..table.files.edits() })],
        )?;
        for permit in permits {
            let own = Vec::from_iter(files.extract_if(.., |file| permit.resolve(file).is_ok()));
            // The table is already dropped, so the call must report success.
            if let Err(error) = self.lake.delete(&permit, &own) {
                tracing::warn!(location = %permit.location(), cause = %error, "a purge left files behind");
            }
        }
        Ok(())
    }
}

/// A manifest that is corrupt, encrypted, missing or inaccessible must not prevent dropping a table.
fn if_readable<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::AccessDenied | ErrorKind::Unsupported
            ) =>
        {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

impl IcebergTable {
    fn all_files(&self) -> Result<BTreeSet<Location>> {
        let table = self.document.table()?;
        let (mut files, mut manifests, mut seen) = (BTreeSet::new(), Vec::new(), HashSet::new());
        let mut add = |url: &str| {
            files.extend(Location::parse(url));
            match files.len() > MAX_FILES {
                true => {
                    Err(Error::over_limit(format!("A purge deletes at most {MAX_FILES} files.")))
                }
                false => Ok(()),
            }
        };
        add(&self.document.file)?;
        table.metadata_log().iter().try_for_each(|it| add(&it.metadata_file))?;
        table.statistics_iter().try_for_each(|it| add(&it.statistics_path))?;
        table.partition_statistics_iter().try_for_each(|it| add(&it.statistics_path))?;
        for snapshot in table.snapshots() {
            add(snapshot.manifest_list())?;
            for manifest in if_readable(self.files.manifests(snapshot))?.unwrap_or_default() {
                add(&manifest.manifest_path)?;
                manifests.extend(seen.insert(manifest.manifest_path.clone()).then_some(manifest));
            }
        }
        // Iceberg's way to say that the data files are not the table's to delete.
        if table.properties().get("gc.enabled").is_some_and(|it| it.eq_ignore_ascii_case("false")) {
            manifests.clear();
        }
        for some in manifests.chunks(MANIFEST_BATCH_SIZE) {
            let urls = in_parallel(some, |manifest| {
                let mut urls = Vec::new();
                let read = self.files.each_entry(manifest, |entry| {
                    urls.extend(entry.url().map(str::to_owned));
                    Ok(())
                });
                if_readable(read).map(|_| urls)
            })?;
            urls.iter().flatten().try_for_each(|url| add(url))?;
        }
        Ok(files)
    }
}
