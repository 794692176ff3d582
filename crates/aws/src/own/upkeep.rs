//! The doctor, compaction and backups.

use std::fs::File;
use std::io::{Read, Seek};

use axum::body::Body;
use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, Error, ErrorKind, Result};
use lakebinder_upkeep::{CompactRequest, Compacted, DoctorRequest, Examined, Upkeep};

use crate::Door;
use crate::error::AwsError;
use crate::operations::{Backend, Cost};
use crate::wire::{Done, Nothing};

const CHUNK_BYTES: u64 = 1 << 20;

pub(super) fn run_doctor(
    backend: &Backend,
    caller: &Caller,
    request: DoctorRequest,
) -> Result<Examined> {
    Upkeep { catalog: backend, lake: &backend.iceberg.lake, caller }.examine(&request)
}

pub(super) fn compact_table(
    backend: &Backend,
    caller: &Caller,
    request: CompactRequest,
) -> Result<Compacted> {
    Upkeep { catalog: backend, lake: &backend.iceberg.lake, caller }.compact(&request)
}

/// The door then sends the archive itself, which is too large for a reply in memory.
pub(super) fn authorise_backup(catalog: &Catalog, caller: &Caller, _: Nothing) -> Result<Done> {
    catalog.authorise_backup(caller).map(|()| Done {})
}

impl Door {
    /// It goes to a file first, so that a slow client cannot hold a snapshot open.
    pub(crate) async fn backup(&self, caller: Caller) -> Result<Body, AwsError> {
        let (backend, folder) = (self.backend.clone(), self.temporary_folder.clone());
        let unwritten = |cause| {
            Error::new(
                ErrorKind::StorageFull,
                format!("The server has no temporary file for the archive: {cause}."),
            )
        };
        let write = move || {
            let mut file = tempfile::tempfile_in(folder).map_err(unwritten)?;
            backend.back_up(&caller, &file)?;
            Ok(file.rewind().map(|()| file).map_err(unwritten)?)
        };
        let file = self.workers_for(Cost::Files).run(write).await?;
        Ok(Body::from_stream(futures_util::stream::try_unfold(file, next_chunk)))
    }
}

async fn next_chunk(file: File) -> std::io::Result<Option<(Vec<u8>, File)>> {
    let read = move || {
        let mut chunk = Vec::new();
        (&file)
            .take(CHUNK_BYTES)
            .read_to_end(&mut chunk)
            .map(|count| (count > 0).then_some((chunk, file)))
    };
    tokio::task::spawn_blocking(read).await?
}
