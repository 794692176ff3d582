//! The compaction of one partition, or of a table without any.

use std::collections::BTreeSet;
use std::sync::Arc;

use lakebinder_catalog::{FileAction, Permit, TableUpdate};
use lakebinder_formats::is_hidden;
use lakebinder_lake::{File, Folder, Uploaded};
use lakebinder_model::{
    COMPACTED_FOLDER, Error, ErrorKind, PartitionDefinition, Properties, Result, StorageDescriptor,
    partition_path,
};

use super::merge::{self, Input};
use super::{CompactRequest, CompactedFolder, is_parquet};
use crate::Upkeep;
use crate::places::{Place, Places, is_data, storage_failure};

pub(super) struct Job<'a> {
    pub upkeep: Upkeep<'a>,
    pub open: &'a lakebinder_catalog::OpenTable,
    pub places: &'a Places<'a>,
    pub request: &'a CompactRequest,
    pub partition: Option<&'a PartitionDefinition>,
    pub location: &'a str,
    /// Whether another partition reads these files too.
    pub is_shared: bool,
}

fn changed() -> Error {
    Error::new(ErrorKind::StaleVersion, "It changed meanwhile.")
}

const QUERY_ID_LENGTH: usize = 36;

impl Job<'_> {
    /// `None` if there is nothing to merge.
    pub fn run(&self) -> Result<Option<CompactedFolder>> {
        let Upkeep { catalog, lake, caller } = self.upkeep;
        let old = self.places.at(self.location)?;
        let (folder, files) = (old.folder(&old.location)?, self.files_in(&old)?);
        if files.iter().filter(|it| merge::is_small(it, self.request.target_bytes)).count() < 2 {
            return Ok(None);
        }
        if self.partition.and_then(|it| is_parquet(it.storage.as_ref()?)) == Some(false) {
            return Err(Error::invalid("It is not Parquet."));
        }
        // An INSERT names its files after its query, and takes them back if it fails.
        let writers =
            BTreeSet::from_iter(files.iter().filter_map(|it| it.name.get(..QUERY_ID_LENGTH)));
        if catalog.is_any_query_running(caller, writers)? {
            return Err(changed());
        }
        let inputs = self.inputs(&folder, &files)?;
        let (rows, groups) = (
            inputs.iter().map(|it| it.rows).sum(),
            merge::groups(inputs, self.request.target_bytes),
        );
        let mut outcome = CompactedFolder {
            files_before: files.len(),
            files_after: groups.len(),
            rows,
            ..Default::default()
        };
        if groups.len() == files.len() || self.request.dry_run {
            return Ok((groups.len() < files.len()).then_some(outcome));
        }
        // Once the table has moved, it may have no way left to the old folder.
        let to_delete = self.request.delete_old.then(|| self.leave_to_delete()).transpose()?;
        let (location, writing) = self.new_place()?;
        let prefix = catalog
            .merged_file_prefix(&caller.principal, files.iter().map(|it| it.name.as_str()))?;
        let mut written = Vec::<Uploaded>::new();
        let mut fill = || {
            for (number, group) in groups.iter().enumerate() {
                let unwritten = |cause| storage_failure(writing.location(), cause);
                let upload = lake
                    .create(&Folder::of(&writing), &format!("{prefix}-{number:05}.parquet"))
                    .map_err(unwritten)?;
                written
                    .push(merge::write(lake, &folder, group, upload)?.finish().map_err(unwritten)?);
            }
            let new = Place::of(catalog.permit_in(
                caller,
                self.open,
                &location,
                &[FileAction::List, FileAction::Read],
            )?);
            let found: i64 = self
                .inputs(&new.folder(&new.location)?, &self.files_in(&new)?)?
                .iter()
                .map(|it| it.rows)
                .sum();
            if found != rows {
                return Err(storage_failure(
                    &new.location,
                    format_args!("the new files have {found} rows, and the old {rows}"),
                ));
            }
            self.check_unchanged(&old, &files)?;
            self.swap(self.location, &location, Some(groups.len()))
        };
        if let Err(error) = fill() {
            if error.kind() != ErrorKind::OutcomeUnknown {
                // What is left behind is in a folder that nothing reads.
                written.iter().for_each(|it| drop(lake.take_back(it)));
            }
            return Err(error);
        }
        // A file may have come between the last look and the swap.
        if let Err(error) = self.check_unchanged(&old, &files) {
            self.swap(&location, self.location, None)?;
            return Err(error);
        }
        outcome.location = Some(location);
        outcome.warning = to_delete.and_then(|permit| match permit {
            None => {
                Some("Another table or partition reads the old files too, so they stay.".into())
            }
            Some(permit) => {
                let all =
                    Vec::from_iter(files.iter().filter_map(|it| old.location.child(&it.name)));
                let deleted =
                    lake.delete(&permit, &all).inspect(|()| lake.remove_empty_folder(&permit));
                deleted
                    .err()
                    .map(|cause| format!("Not all of the old files could be deleted: {cause}."))
            }
        });
        Ok(Some(outcome))
    }

    fn files_in(&self, place: &Place) -> Result<Vec<File>> {
        let listing = self.upkeep.list(&place.folder(&place.location)?)?;
        let is_log = |name: &str| ["_delta_log", "_spark_metadata", ".hoodie"].contains(&name);
        let mut others = listing.folders.iter().chain(listing.unusable.iter().map(|it| &it.0));
        match others.find(|it| !is_hidden(it) || is_log(it)) {
            Some(name) => Err(Error::invalid(format!(
                "{}{name} is no plain file, and engines differ on what it adds.",
                place.location
            ))),
            None => Ok(listing.files.into_iter().filter(is_data).collect()),
        }
    }

    fn check_unchanged(&self, place: &Place, files: &[File]) -> Result<()> {
        let essence = |it: &File| (it.name.clone(), it.size, it.stamp);
        self.files_in(place)?
            .iter()
            .map(essence)
            .eq(files.iter().map(essence))
            .then_some(())
            .ok_or_else(changed)
    }

    fn inputs(&self, folder: &Folder<'_>, files: &[File]) -> Result<Vec<Input>> {
        files.iter().map(|file| Input::new(self.upkeep.lake, folder, file)).collect()
    }

    /// `None` if others read the files too.
    fn leave_to_delete(&self) -> Result<Option<Permit>> {
        let Upkeep { catalog, caller, .. } = self.upkeep;
        let permit = catalog.transact(caller, false, |tx| {
            tx.own_folder(&self.open.at, self.location, FileAction::Delete)
        })?;
        Ok(permit.filter(|_| !self.is_shared))
    }

    /// Beside an earlier compaction's folder if the caller may write there, and else inside the table's.
    fn new_place(&self) -> Result<(String, Permit)> {
        let Upkeep { catalog, caller, .. } = self.upkeep;
        let table = &self.open.table.definition;
        let top = table
            .location()
            .filter(|it| !it.is_empty())
            .unwrap_or(self.location)
            .trim_end_matches('/');
        let path =
            self.partition.map(|it| partition_path(table.keys(), &it.values)).unwrap_or_default();
        let inside = |top: &str| {
            let location = format!("{top}/{COMPACTED_FOLDER}/{:016x}/{path}", fastrand::u64(..))
                .trim_end_matches('/')
                .to_owned();
            catalog
                .permit_in(caller, self.open, &location, &[FileAction::Read, FileAction::Write])
                .map(|permit| (location, permit))
        };
        let first = top
            .rsplit_once(&format!("/{COMPACTED_FOLDER}/"))
            .filter(|it| !it.1.contains('/'))
            .map(|it| inside(it.0));
        first.filter(Result::is_ok).unwrap_or_else(|| inside(top))
    }

    /// Fails unless it is still at `from`.
    fn swap(&self, from: &str, to: &str, files: Option<usize>) -> Result<()> {
        let (at, table) = (&self.open.at, &self.open.table);
        let moved = |storage: &mut Option<StorageDescriptor>,
                     parameters: &mut Option<Properties>| {
            let storage = storage.get_or_insert_default();
            // Spark reads this one.
            let serde = Arc::make_mut(&mut storage.layout).serde_info.as_mut();
            serde
                .and_then(|it| it.parameters.as_mut()?.get_mut("path"))
                .into_iter()
                .for_each(|path| *path = to.into());
            storage.location = Some(to.into());
            let count = parameters.as_mut().and_then(|it| it.get_mut("numFiles"));
            count.zip(files).into_iter().for_each(|(count, files)| *count = files.to_string());
        };
        self.upkeep.catalog.transact(self.upkeep.caller, false, |tx| {
            let now = tx.table(at)?;
            let Some(partition) = self.partition else {
                if now.id != table.id
                    || now.definition.location() != Some(from)
                    || (files.is_some() && now.version != table.version)
                {
                    return Err(changed());
                }
                let mut definition = now.definition;
                moved(&mut definition.storage, &mut definition.parameters);
                return tx.update_table(at, &TableUpdate { definition, ..Default::default() });
            };
            let found = tx
                .partitions(at, std::slice::from_ref(&partition.values))?
                .pop()
                .flatten()
                .map(|it| it.definition);
            let is_there = |it: &PartitionDefinition| match files {
                Some(_) => {
                    it == partition && now.definition.location() == table.definition.location()
                }
                None => crate::places::own_location(it).is_some_and(|it| it == from),
            };
            let mut definition =
                found.filter(|it| now.id == table.id && is_there(it)).ok_or_else(changed)?;
            moved(&mut definition.storage, &mut definition.parameters);
            tx.update_partitions(at, &[(partition.values.clone(), definition)])
        })
    }
}
