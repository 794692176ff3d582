//! The steps of a compaction after its files are merged. Each can be retried, by any node.

use std::collections::BTreeSet;
use std::time::Duration;

use lakebinder_catalog::{COMPACTION_TASK, FileAction, Permit, System, WriteSnapshot};
use lakebinder_lake::{File, Folder, Lake};
use lakebinder_model::{
    COMPACTED_FOLDER, Compaction, CompactionPhase, ErrorKind, InputFile, Location, Result,
    Timestamp,
};

use crate::Maintenance;
use lakebinder_tasks::{Handler, Lease, Next, Task, TaskKind, Trigger};

use super::merge::write_without_rows;
use crate::locations::{is_data, storage_failure};

/// Other engines' queries cannot be seen. One that has just been told a location gets this long to list it.
const GRACE_MILLIS: i64 = 2000;
/// The bounds of a pause, which grows with the time already spent in a phase.
const PAUSE_MILLIS: [i64; 2] = [200, 5000];
const ID_LENGTH: usize = 36;
/// Inside the hidden folder, this starts the name of each folder of old files that are kept.
pub(super) const REPLACED: &str = "replaced-";

struct Steps<'a> {
    system: &'a System,
    lake: &'a Lake,
    lease: &'a Lease,
    compaction: Compaction,
}

/// Takes a compaction as far as it can go now.
pub struct CompactionHandler(pub Maintenance);

impl Handler for CompactionHandler {
    fn kind(&self) -> TaskKind {
        let [first, last] = [GRACE_MILLIS, PAUSE_MILLIS[1]].map(millis);
        TaskKind { backoff: first..=last, ..TaskKind::new(COMPACTION_TASK, Trigger::Queued) }
    }

    fn run(&self, Task { lease, .. }: &Task) -> Result<Next> {
        let Maintenance { system, lake, .. } = &self.0;
        let Some(stored) = system.compaction_of_task(lease)? else { return Ok(Next::Done) };
        let compaction = Compaction { failure: None, ..stored };
        match (Steps { system, lake, lease, compaction }).run() {
            // A write has committed meanwhile, and the next try takes its files too.
            Err(error) if error.kind() == ErrorKind::StaleVersion => {
                system.save_compaction_failure(lease, None).map(|()| Next::After(Duration::ZERO))
            }
            Err(error) => system.save_compaction_failure(lease, Some(&error)).and(Err(error)),
            outcome => outcome,
        }
    }
}

fn millis(count: i64) -> Duration {
    Duration::from_millis(count.unsigned_abs())
}

pub(super) fn input_of(file: &File) -> InputFile {
    InputFile { name: file.name.clone(), size: file.size as i64, modified_at: file.modified_at }
}

impl Steps<'_> {
    fn run(&mut self) -> Result<Next> {
        loop {
            let phase = self.compaction.phase;
            match phase {
                // Whoever was merging has stopped, and nothing points at what it wrote.
                CompactionPhase::Merging => return self.end(),
                CompactionPhase::Away | CompactionPhase::Back if self.has_readers()? => {
                    return self.save().map(|()| Next::After(millis(self.pause())));
                }
                CompactionPhase::Away => {
                    self.reconcile_other_writers()?;
                    self.enter(CompactionPhase::Copying)?;
                }
                CompactionPhase::Copying => {
                    self.copy_home()?;
                    self.enter(CompactionPhase::Removing)?;
                }
                CompactionPhase::Removing => {
                    self.remove_inputs()?;
                    let listed = self.copy_home()?;
                    self.save()?;
                    self.compaction = self.entering(CompactionPhase::Back);
                    self.system.swap_back(self.lease, &self.compaction, listed)?;
                    self.copy_home()?;
                }
                CompactionPhase::Back => {
                    self.copy_home()?;
                    self.save()?;
                    return self.end();
                }
            }
        }
    }

    fn save(&self) -> Result<()> {
        self.system.save_compaction(self.lease, &self.compaction)
    }

    fn entering(&self, phase: CompactionPhase) -> Compaction {
        Compaction {
            phase,
            phase_began_at: Timestamp::now(),
            awaited: None,
            ..self.compaction.clone()
        }
    }

    fn enter(&mut self, phase: CompactionPhase) -> Result<()> {
        self.compaction = self.entering(phase);
        self.save()
    }

    fn pause(&self) -> i64 {
        let spent = Timestamp::now().0 - self.compaction.phase_began_at.0;
        (spent / 4).clamp(PAUSE_MILLIS[0], PAUSE_MILLIS[1]).max(GRACE_MILLIS - spent)
    }

    /// Whether a query may still read the folder that the catalog has left.
    fn has_readers(&mut self) -> Result<bool> {
        let running = self.system.running_queries()?;
        let awaited = self.compaction.awaited.get_or_insert_with(|| running.clone());
        awaited.retain(|it| running.contains(it));
        Ok(!awaited.is_empty()
            || Timestamp::now().0 < self.compaction.phase_began_at.0 + GRACE_MILLIS)
    }

    /// Another writer may have overwritten the partition since the merge, in its home folder or through the catalog.
    fn reconcile_other_writers(&mut self) -> Result<()> {
        let at_home = BTreeSet::from_iter(self.files(&self.compaction.home)?.iter().map(input_of));
        let staged = BTreeSet::from_iter(
            self.files(&self.compaction.staging)?.into_iter().map(|it| it.name),
        );
        let (is_away, own) =
            (self.system.points_at_staging(&self.compaction)?, &mut self.compaction);
        own.copied.extend(own.unmerged.iter().map(|it| it.name.clone()));
        if !is_away
            || (!own.outputs.is_empty() && !own.inputs.iter().all(|it| at_home.contains(it)))
        {
            own.inputs.clear();
            own.copied.extend(if own.outputs.is_empty() { staged } else { own.outputs.clone() });
        } else if !own.outputs.is_subset(&staged) {
            own.inputs.extend(own.unmerged.iter().filter(|it| !staged.contains(&it.name)).cloned());
            own.deletes_inputs = false;
        }
        Ok(())
    }

    /// Copies the merged files to the home folder, with any that writers have added at the staging location. Returns
    /// the snapshot of the write log from before the listing.
    fn copy_home(&mut self) -> Result<WriteSnapshot> {
        let snapshot = self.system.write_log().snapshot()?;
        let (from, to) = (
            self.permit(&self.compaction.staging, FileAction::Read)?,
            self.permit(&self.compaction.home, FileAction::Write)?,
        );
        let (mut pending, mut found) = (vec![Folder::of(&from)], Vec::new());
        while let Some(folder) = pending.pop() {
            let listing = self
                .lake
                .list(&folder)
                .map_err(|cause| storage_failure(folder.location(), cause))?;
            let inner = listing.folders.iter().filter(|it| !lakebinder_formats::is_hidden(it));
            pending.extend(inner.filter_map(|name| folder.child(name).ok()));
            found.extend(
                listing.files.into_iter().filter(is_data).map(|file| (folder.clone(), file)),
            );
        }
        let uncommitted = self.system.write_log().uncommitted(snapshot)?;
        for (folder, file) in found.iter().filter(|(_, it)| !uncommitted.has_file(&it.name)) {
            let name = format!(
                "{}{}",
                &folder.location().as_str()[from.location().as_str().len()..],
                file.name
            )
            .replace('/', "-");
            if !self.compaction.copied.contains(&name) {
                // Engines give files the same names in every folder, and ours start with an id.
                let has_id = name
                    .get(..ID_LENGTH)
                    .is_some_and(|it| it.match_indices('-').map(|it| it.0).eq([8, 13, 18, 23]));
                let at_home =
                    if has_id { name.clone() } else { format!("{}-{name}", self.compaction.id) };
                self.lake
                    .copy_file(folder, file, &Folder::of(&to), &at_home)
                    .map_err(|cause| storage_failure(to.location(), cause))?;
                self.compaction.copied.insert(name);
            }
        }
        Ok(snapshot)
    }

    fn remove_inputs(&self) -> Result<()> {
        let Compaction { home, inputs, deletes_inputs, .. } = &self.compaction;
        let (inputs, mut files) = (BTreeSet::from_iter(inputs), self.files(home)?);
        files.retain(|it| inputs.contains(&input_of(it)));
        let failure = |cause| storage_failure(home, cause);
        if !deletes_inputs {
            self.back_up(&files)?;
        }
        self.system.tasks().confirm(self.lease)?;
        let locations = Vec::from_iter(files.iter().filter_map(|it| home.child(&it.name)));
        self.lake.delete(&self.permit(home, FileAction::Delete)?, &locations).map_err(failure)
    }

    fn back_up(&self, files: &[File]) -> Result<()> {
        let Compaction { id, home, .. } = &self.compaction;
        let kept = home.child(COMPACTED_FOLDER).and_then(|it| it.child(&format!("{REPLACED}{id}")));
        let kept = kept.ok_or_else(|| storage_failure(home, "its name is too long"))?;
        let failure = |cause| storage_failure(&kept, cause);
        let present = BTreeSet::from_iter(self.files(&kept)?.into_iter().map(|it| it.name));
        if files.iter().all(|it| present.contains(&it.name)) {
            return Ok(());
        }
        // No file in the home folder is deleted before all are backed up, so an interrupted attempt can start again.
        self.lake.remove_folder(&self.permit(&kept, FileAction::Delete)?).map_err(failure)?;
        let (from, to) =
            (self.permit(home, FileAction::Read)?, self.permit(&kept, FileAction::Write)?);
        for file in files {
            let encryption =
                self.lake.encryption_of(&Folder::of(&from), [file].into_iter()).map_err(failure)?;
            let upload =
                self.lake.encrypting(encryption.as_ref()).create(&Folder::of(&to), &file.name);
            let upload = upload.map_err(failure)?;
            write_without_rows(self.lake, &Folder::of(&from), file, upload)?
                .finish()
                .map_err(failure)?;
        }
        Ok(())
    }

    fn end(&self) -> Result<Next> {
        let Compaction { home, staging, .. } = &self.compaction;
        if !self.system.is_staging_in_use(&self.compaction)? {
            let permit = self.permit(staging, FileAction::Delete)?;
            self.lake.remove_folder(&permit).map_err(|cause| storage_failure(staging, cause))?;
            self.lake.remove_empty_folders(&self.permit(home, FileAction::Delete)?, staging);
        }
        self.system.end_compaction(self.lease).map(|()| Next::Done)
    }

    fn permit(&self, location: &Location, action: FileAction) -> Result<Permit> {
        self.system.compaction_permit(&self.compaction, location, action)
    }

    fn files(&self, location: &Location) -> Result<Vec<File>> {
        let listing = self.lake.list(&Folder::of(&self.permit(location, FileAction::List)?));
        Ok(listing
            .map_err(|cause| storage_failure(location, cause))?
            .files
            .into_iter()
            .filter(is_data)
            .collect())
    }
}
