//! Compares tables and partitions with their folders. A folder that cannot be listed is never taken for empty.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use lakebinder_catalog::{FileAction, OpenTable, TableEdits};
use lakebinder_formats::{FileSelection, HiveType, Inspector, is_hidden};
use lakebinder_lake::Folder;
use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    CompactedPartitions, Database, Error, KeyType, KeyValue, Location, PartitionDefinition,
    Permissions, Result, StorageDescriptor, TableDefinition, partition_of, partition_path,
};

use super::{Notes, counted};
use crate::MaintenanceCall;
use crate::locations::{
    Place, Places, is_projected, location_of, logged_format, own_location, selection_of,
    storage_failure,
};

/// A folder has small files if it has so many, and their mean size is under this.
const MANY_FILES: usize = 10;
const SMALL_BYTES: u64 = 16 << 20;
/// Each listing of an object store is a round trip.
const LISTING_THREADS: usize = 8;

/// What one folder of a table holds.
struct Look {
    has_entries: bool,
    files: usize,
    bytes: u64,
    /// Those of its first file, if that says what they are.
    types: Vec<(String, HiveType)>,
}

#[derive(Default)]
struct Survey {
    values: HashSet<Vec<String>>,
    places: BTreeSet<Location>,
    compacted: CompactedPartitions,
    stale: Vec<PartitionDefinition>,
    crowded: Vec<String>,
    drift: Vec<String>,
    /// For each column, the first type that a file gave it, and where.
    types: BTreeMap<String, (HiveType, String)>,
    failure: Option<Error>,
}

impl MaintenanceCall<'_> {
    pub(super) fn check_files(
        &self,
        open: &OpenTable,
        fixes: bool,
        notes: &mut Notes<'_>,
    ) -> Result<()> {
        let table = &open.table.definition;
        // Such as a table of a database that a crawler described.
        let location = table.location().filter(|it| it.contains('/'));
        if location.is_none() && table.keys().is_empty() && table.iceberg_file().is_none() {
            return Ok(());
        }
        if open.rights.is_limited() || !open.rights.has(Permissions::SELECT) {
            return Err(Error::denied("its files take SELECT on all of it."));
        }
        let places = Places::new(*self, open);
        if let Some(file) = table.iceberg_file() {
            let (folder, name) = file.rsplit_once('/').unwrap_or_default();
            let place = places.at(folder)?;
            if !self.list(&place.folder(&place.location)?)?.files.iter().any(|it| it.name == name) {
                notes.add("no-data", format!("Its metadata file {file} is gone."));
            }
            return Ok(());
        }
        if self.check_stranded(open, fixes, notes)? {
            return Ok(());
        }
        let own = location.map(|it| places.at(it)).transpose()?;
        let contents = own
            .as_ref()
            .map(|it| self.contents(it.folder(&it.location)?, &FileSelection::default(), true))
            .transpose()?;
        // If the whole folder is gone it may only be unmounted, so its partitions stay.
        let is_gone = contents.is_some_and(|it| !it.has_entries);
        let mut survey = Survey::default();
        if logged_format(table).is_none() && table.keys().is_empty() {
            own.iter()
                .for_each(|it| survey.add(it.location.to_string(), self.look(it, table, None)));
        } else if logged_format(table).is_none() && !is_projected(table) {
            self.survey_partitions(open, &places, &mut survey)?;
        }
        if is_gone && (survey.values.is_empty() || !survey.stale.is_empty()) {
            notes.add("no-data", format!("There is nothing at {}.", location.unwrap_or_default()));
            return survey.failure.map_or(Ok(()), Err);
        }
        if !survey.crowded.is_empty() {
            notes.add(
                "small-files",
                format!("There are many small files in {}.", counted(&survey.crowded, "folder")),
            );
        }
        if !survey.drift.is_empty() {
            notes.add(
                "schema-drift",
                format!("Its partitions disagree in {}.", counted(&survey.drift, "place")),
            );
        }
        let has_folders =
            !table.keys().is_empty() && logged_format(table).is_none() && !is_projected(table);
        let unregistered = own
            .filter(|_| has_folders)
            .map(|it| self.unregistered(table, &it, &survey))
            .transpose()?;
        let edits = TableEdits {
            basis: Some((open.table.id, open.table.version)),
            ..TableEdits::default()
        };
        let mut report =
            |kind, what: &str, partitions: &[PartitionDefinition], edits: TableEdits| {
                let names = Vec::from_iter(partitions.iter().map(|it| name_of(table, it)));
                if !names.is_empty() {
                    let finding =
                        notes.add(kind, format!("{what} {}.", counted(&names, "partition")));
                    match fixes.then(|| {
                        self.catalog.tables().apply_edits(self.caller, &[(&open.at, &edits)])
                    }) {
                        Some(Err(error)) => {
                            finding.message += &format!(" That could not be fixed: {error}")
                        }
                        outcome => finding.fixed = outcome.is_some(),
                    }
                }
            };
        let removing = TableEdits {
            unmoved_partitions: survey
                .stale
                .iter()
                .map(|it| (it.values.clone(), own_location(it).cloned()))
                .collect(),
            removed_partitions: survey.stale.iter().map(|it| it.values.clone()).collect(),
            ..edits.clone()
        };
        report("stale-partitions", "There is nothing in the folder of", &survey.stale, removing);
        let unregistered = unregistered.unwrap_or_default();
        let adding = TableEdits { added_partitions: unregistered.clone(), ..edits };
        report(
            "unregistered-folders",
            "Folders with data are not registered for",
            &unregistered,
            adding,
        );
        survey.failure.map_or(Ok(()), Err)
    }

    /// True if locations have been changed, so that `open` is out of date.
    fn check_stranded(&self, open: &OpenTable, fixes: bool, notes: &mut Notes<'_>) -> Result<bool> {
        let stranded = self.stranded(open, fixes)?;
        let names = Vec::from_iter(
            stranded
                .iter()
                .map(|it| if it.0.is_empty() { open.at.name.to_string() } else { it.0.clone() }),
        );
        if !names.is_empty() {
            let message = format!(
                "A compaction has left the rows of {} under _compacted, so files in their own are not read.",
                counted(&names, "folder")
            );
            let finding = notes.add("compacted-away", message);
            match stranded.iter().find_map(|it| it.1.as_ref()) {
                Some(error) => finding.message += &format!(" That could not be fixed: {error}"),
                None => finding.fixed = fixes,
            }
        }
        Ok(fixes && stranded.iter().any(|it| it.1.is_none()))
    }

    fn survey_partitions(
        &self,
        open: &OpenTable,
        places: &Places<'_>,
        survey: &mut Survey,
    ) -> Result<()> {
        let table = &open.table.definition;
        let look = |partition: &PartitionDefinition| {
            let place = places.at(&location_of(table, partition).unwrap_or_default())?;
            self.look(&place, table, Some(partition)).map(|look| (place.location, look))
        };
        self.catalog.files().each_partition(
            self.caller,
            open,
            &PartitionFilter::EVERYTHING,
            |page| {
                let looks = std::thread::scope(|threads| {
                    let parts = page.chunks(page.len().div_ceil(LISTING_THREADS).max(1));
                    let workers = Vec::from_iter(parts.map(|some| {
                        threads.spawn(|| Vec::from_iter(some.iter().map(|it| look(&it.definition))))
                    }));
                    workers
                        .into_iter()
                        .map(|it| it.join().map_err(|_| Error::internal("A listing failed.")))
                        .collect::<Result<Vec<_>>>()
                })?;
                for (partition, looked) in
                    page.into_iter().map(|it| it.definition).zip(looks.into_iter().flatten())
                {
                    let name = name_of(table, &partition);
                    survey
                        .drift
                        .extend(drift(table, &partition).map(|how| format!("{name} ({how})")));
                    survey.compacted.note(table, &partition);
                    survey.values.insert(partition.values.clone());
                    survey.places.extend(looked.as_ref().map(|it| it.0.clone()).ok());
                    survey.stale.extend(
                        looked.as_ref().is_ok_and(|it| !it.1.has_entries).then_some(partition),
                    );
                    survey.add(name, looked.map(|it| it.1));
                }
                Ok::<_, Error>(())
            },
        )
    }

    fn look(
        &self,
        place: &Place,
        table: &TableDefinition,
        partition: Option<&PartitionDefinition>,
    ) -> Result<Look> {
        let selection = selection_of(table, partition, &place.location)?;
        let contents = self.contents(place.folder(&place.location)?, &selection, false)?;
        let mut types = Vec::new();
        if let Some((folder, file)) = contents.data_files.first().filter(|_| partition.is_some()) {
            let source = self
                .lake
                .open(&place.folder(folder)?, file)
                .map_err(|cause| storage_failure(folder, cause))?;
            let start = source
                .read(0..source.size().min(3))
                .map_err(|cause| storage_failure(folder, cause))?;
            // The types of text are guesses, which can differ without any drift.
            if [&b"PAR"[..], b"ORC", b"Obj"].contains(&start.as_slice())
                && let Ok(found) = Inspector::new(&[])?.inspect(&file.name, &*source)
                && found.records.is_some()
            {
                types
                    .extend(found.shape.fields.iter().map(|it| (it.name.clone(), it.kind.clone())));
            }
        }
        let bytes = contents.data_files.iter().map(|it| it.1.size).sum();
        Ok(Look {
            has_entries: contents.has_entries,
            files: contents.data_files.len(),
            bytes,
            types,
        })
    }

    /// The `key=value` folders with data that no partition has, by its values or by its place.
    fn unregistered(
        &self,
        table: &TableDefinition,
        own: &Place,
        survey: &Survey,
    ) -> Result<Vec<PartitionDefinition>> {
        let mut found = vec![(own.folder(&own.location)?, Vec::new())];
        for key in table.keys() {
            for (folder, values) in std::mem::take(&mut found) {
                for name in self.list(&folder)?.folders.iter().filter(|it| !is_hidden(it)) {
                    let (own_key, value) = partition_of(name);
                    let fits = own_key.as_ref() == Some(&key.name)
                        && KeyType::of(key).read(&value) != KeyValue::Invalid;
                    found.extend(
                        folder
                            .child(name)
                            .ok()
                            .filter(|_| fits)
                            .map(|it| (it, [values.clone(), vec![value]].concat())),
                    );
                }
            }
        }
        let (start, mut partitions) =
            (table.location().unwrap_or_default().trim_end_matches('/'), Vec::new());
        let selection = selection_of(table, None, &own.location)?;
        for (folder, values) in found {
            let place = folder.location();
            let is_known = survey.values.contains(&values)
                || survey.compacted.has(table, &values)
                || survey.places.range(place..).next().is_some_and(|it| place.contains(it));
            if !is_known && !self.contents(folder.clone(), &selection, true)?.data_files.is_empty()
            {
                let relative =
                    folder.location().as_str()[own.location.as_str().len()..].trim_end_matches('/');
                let layout = table.storage.as_ref().map(|it| it.layout.clone()).unwrap_or_default();
                let storage = StorageDescriptor {
                    location: Some(format!("{start}/{relative}")),
                    layout,
                    ..Default::default()
                };
                partitions.push(PartitionDefinition {
                    values,
                    storage: Some(storage),
                    ..Default::default()
                });
            }
        }
        Ok(partitions)
    }

    /// Those in a database's folder that hold data, and that nothing points at.
    pub(super) fn find_stray_folders(
        &self,
        database: &Database,
        notes: &mut Notes<'_>,
    ) -> Result<()> {
        let Some(location) =
            database.definition.location_uri.as_deref().filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let permit = self.catalog.files().permit(self.caller, location, FileAction::List, None)?;
        let (top, mut stray) = (Folder::of(&permit), Vec::new());
        for name in self.list(&top)?.folders.into_iter().filter(|it| !is_hidden(it)) {
            if let Ok(folder) = top.child(&name)
                && !self.catalog.maintenance().is_spoken_for(self.caller, folder.location())?
                && !self.contents(folder, &FileSelection::default(), true)?.data_files.is_empty()
            {
                stray.push(name);
            }
        }
        if !stray.is_empty() {
            notes.add(
                "unregistered-folders",
                format!(
                    "No table has the data in {} of {location}.",
                    counted(&stray, "folder") + ","
                ),
            );
        }
        Ok(())
    }
}

impl Survey {
    fn add(&mut self, name: String, look: Result<Look>) {
        let look = match look {
            Ok(look) => look,
            Err(error) => return self.failure = self.failure.take().or(Some(error)),
        };
        if look.files >= MANY_FILES && look.bytes / (look.files as u64) < SMALL_BYTES {
            self.crowded.push(format!("{name} ({} files)", look.files));
        }
        for (column, kind) in look.types.into_iter().filter(|it| it.1 != HiveType::Unknown) {
            let (first, place) =
                self.types.entry(column.clone()).or_insert_with(|| (kind.clone(), name.clone()));
            if !agree(first, &kind) {
                self.drift.push(format!(
                    "{name} (its files have {column} as {kind}, and those of {place} as {first})"
                ));
            }
        }
    }
}

/// A struct that has gained or lost fields is still read by name.
fn agree(one: &HiveType, other: &HiveType) -> bool {
    match (one, other) {
        (HiveType::Struct(one), HiveType::Struct(other)) => one.iter().all(|field| {
            other.iter().filter(|it| it.name == field.name).all(|it| agree(&field.kind, &it.kind))
        }),
        (HiveType::Array(one), HiveType::Array(other)) => agree(one, other),
        (HiveType::Map(key, value), HiveType::Map(other_key, other_value)) => {
            agree(key, other_key) && agree(value, other_value)
        }
        _ => one == other || [one, other].contains(&&HiveType::Unknown),
    }
}

fn name_of(table: &TableDefinition, partition: &PartitionDefinition) -> String {
    partition_path(table.keys(), &partition.values).trim_end_matches('/').into()
}

/// A partition that lacks a column is only older than it.
fn drift(table: &TableDefinition, partition: &PartitionDefinition) -> Option<String> {
    let kind = |text: &Option<String>| text.as_deref().and_then(HiveType::parse);
    partition.storage.as_ref()?.columns().iter().find_map(|column| {
        match table.all_columns().find(|it| it.name == column.name) {
            None => Some(format!("the table has no column {}", column.name)),
            Some(own) => {
                let (own, other) = kind(&own.r#type).zip(kind(&column.r#type))?;
                (!agree(&own, &other))
                    .then(|| format!("it has {} as {other}, and the table as {own}", column.name))
            }
        }
    })
}
