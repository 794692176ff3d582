//! Drops a table or a view. A purge also deletes the files that its metadata names, but only those that are in its own
//! locations and that no other table uses.

use std::collections::BTreeSet;
use std::sync::Arc;

use lakebinder_catalog::{TableEdits, only};
use lakebinder_model::{Caller, Error, IcebergKind, Location, Result, TableRef};

use crate::reachable::{FileKind, Reachable};
use crate::vacuum::{in_real_folder, locations};
use crate::{Iceberg, IcebergTable, property};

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
        let shared = locations(table.files_shared_with_others(&|| Ok(()))?.iter(), &permits);
        files.retain(|it| in_real_folder(it, &permits).is_none_or(|real| !shared.contains(&real)));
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

impl IcebergTable {
    /// Iceberg's way to say that the data files are not the table's to delete.
    pub(crate) fn shares_data_files(&self) -> Result<bool> {
        Ok(property(self.document.table()?, "gc.enabled") == Some(false))
    }

    pub fn all_files(&self) -> Result<BTreeSet<Location>> {
        let (table, mut all) =
            (self.document.table()?, Reachable::unwanted(&self.files, &|| Ok(())));
        all.add_metadata(&self.document.file, table);
        all.add_snapshots(table.snapshots().map(Arc::as_ref))?;
        let keeps_data = self.shares_data_files()?;
        let own = all.urls.iter().filter(|(_, kind)| !keeps_data || **kind != FileKind::Data);
        Ok(own.flat_map(|(url, _)| Location::parse(url)).collect())
    }
}
