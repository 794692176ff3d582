//! `CreateBackup`, whose reply is too large for memory, so it is sent as a stream.

use std::io;

use axum::body::Body;
use futures_util::future::BoxFuture;
use lakebinder_catalog::{Catalog, Dump};
use lakebinder_http::Cost;
use lakebinder_lake::BucketSnapshot;
use lakebinder_model::{Caller, Error, ErrorKind, Result};
use serde::Deserialize;

use super::streams::ChunkWriter;
use crate::AwsFrontend;
use crate::error::AwsError;
use crate::wire::{Checked, Done, Json, Path, Validate};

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
        let (writer, reply) = ChunkWriter::with_body();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = send(dump, buckets, writer.clone()) {
                tracing::warn!(cause = %error, "a backup was broken off");
                writer.fail(error);
            }
        });
        Ok(reply)
    })
}

fn send(dump: Dump, buckets: Option<BucketSnapshot>, out: ChunkWriter) -> io::Result<()> {
    let mut archive = dump.send_to(out).map_err(io::Error::other)?;
    buckets.map_or(Ok(()), |it| it.write_to(&mut archive))?;
    archive.finish().map_err(io::Error::other)
}
