//! Removes the files of queries that did not commit.

use std::io;

use lakebinder_catalog::{FailedWrite, Permit, System};
use lakebinder_lake::{Folder, Lake};
use lakebinder_model::Result;

/// False if none was due. What cannot be removed now is tried again later.
pub(crate) fn remove_failed_writes(system: &System, lake: &Lake) -> Result<bool> {
    system.sweep_writes(|write| {
        let outcome = write.folders.iter().try_for_each(|folder| remove_from(lake, write, folder));
        if let Err(cause) = &outcome {
            tracing::warn!(query = write.id, %cause, "the files of a failed query could not be removed yet");
        }
        outcome.is_ok()
    })
}

fn remove_from(lake: &Lake, write: &FailedWrite, folder: &Permit) -> io::Result<()> {
    let own =
        lake.list(&Folder::of(folder))?.files.into_iter().filter(|it| write.has_file(&it.name));
    lake.delete(folder, &Vec::from_iter(own.filter_map(|it| folder.location().child(&it.name))))
}
