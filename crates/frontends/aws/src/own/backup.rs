//! `CreateBackup`, whose reply is too large for memory, so it is sent as a stream.

use std::io::{self, Write};

use axum::body::Body;
use futures_util::future::BoxFuture;
use lakebinder_catalog::{Catalog, Dump};
use lakebinder_http::Cost;
use lakebinder_lake::BucketSnapshot;
use lakebinder_model::{Caller, Error, ErrorKind, Result};
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::AwsFrontend;
use crate::error::AwsError;
use crate::wire::{Checked, Done, Json, Path, Validate};

/// How many chunks of the archive may be buffered ahead of the client.
const MAX_QUEUED_CHUNKS: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
pub(crate) struct BackupRequest {
    #[serde(default)]
    exclude_objects: bool,
}

impl Validate for BackupRequest {
    fn validate(&self, _: &Path<'_>) -> Checked {
        Ok(())
    }
}

/// Hands what is written to the reply's body, and waits while that is full.
struct ChunkWriter(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn authorise(catalog: &Catalog, caller: &Caller, _: BackupRequest) -> Result<Done> {
    catalog.maintenance().authorise_backup(caller).map(|()| Done {})
}

/// The catalog dump is staged in an encrypted temporary file. Objects are streamed straight to the client.
pub(super) fn stream(
    frontend: &AwsFrontend,
    caller: Caller,
    body: Vec<u8>,
) -> BoxFuture<'_, Result<Body, AwsError>> {
    Box::pin(async move {
        let request: BackupRequest = Json::parse(&body)?;
        let (backend, folder) = (frontend.backend.clone(), frontend.temporary_folder.clone());
        let start = move || {
            let file = tempfile::tempfile_in(folder).map_err(|cause| {
                Error::new(
                    ErrorKind::StorageFull,
                    format!("The server has no temporary file for the archive: {cause}."),
                )
            })?;
            let lake = Some(&backend.iceberg.lake).filter(|_| !request.exclude_objects);
            Ok::<_, AwsError>(
                backend.maintenance().back_up(&caller, file, || lake?.snapshot_buckets())?,
            )
        };
        let (dump, buckets) = frontend.ingress.pool(Cost::Files).run(start).await?;
        let (sender, mut receiver) = mpsc::channel(MAX_QUEUED_CHUNKS);
        tokio::task::spawn_blocking(move || {
            if let Err(error) = send(dump, buckets, ChunkWriter(sender.clone())) {
                tracing::warn!(cause = %error, "a backup was broken off");
                // This aborts the connection, so the client cannot mistake a partial archive for a complete one.
                drop(sender.blocking_send(Err(error)));
            }
        });
        Ok(Body::from_stream(futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx))))
    })
}

fn send(dump: Dump, buckets: Option<BucketSnapshot>, out: ChunkWriter) -> io::Result<()> {
    let mut archive = dump.send_to(out).map_err(io::Error::other)?;
    buckets.map_or(Ok(()), |it| it.write_to(&mut archive))?;
    archive.finish().map_err(io::Error::other)
}
