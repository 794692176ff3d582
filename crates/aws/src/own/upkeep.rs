//! The audit, the doctor, compaction and backups.

use std::fs::File;
use std::io::{Read, Seek};

use axum::body::Body;
use lakebinder_catalog::{AuditSearch, Catalog};
use lakebinder_model::{AuditEvent, Caller, Error, ErrorKind, Result, Timestamp, excerpt};
use lakebinder_upkeep::{CompactRequest, Compacted, DoctorRequest, Examined, Upkeep};

use super::shapes::{SearchAuditRequest, SearchAuditResponse};
use crate::Door;
use crate::cloudtrail::Shown;
use crate::error::AwsError;
use crate::members::page;
use crate::operations::{Backend, Cost};
use crate::wire::{Done, Nothing};

const CHUNK_BYTES: u64 = 1 << 20;

pub(super) fn search_audit(
    catalog: &Catalog,
    caller: &Caller,
    request: SearchAuditRequest,
) -> Result<SearchAuditResponse> {
    let time = |text: &Option<String>| {
        let unread = |text| {
            Error::invalid(format!(
                "'{}' is no time. Write one like 2026-01-31T09:00:00Z.",
                excerpt(text)
            ))
        };
        text.as_deref().map(|it| Timestamp::parse(it).ok_or_else(|| unread(it))).transpose()
    };
    let has = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
    let keep = |event: &AuditEvent| {
        let (call, shown) = (&event.call, Shown { event, region: catalog.region() });
        let who = || {
            [
                call.principal_arn.clone(),
                call.request.access_key_id.clone(),
                event.foreign_account.map(|it| it.to_string()),
            ]
        };
        let is_on = |name: &String| {
            let is_it = |own: &str| own.eq_ignore_ascii_case(name);
            shown.resources().any(|(_, arn, own)| {
                arn == *name || is_it(&own) || own.split('.').next().is_some_and(is_it)
            }) || event.change.iter().flat_map(|it| &it.names).any(|it| is_it(it))
        };
        (!request.only_changes || event.change.is_some())
            && (!request.only_errors || call.failure.is_some())
            && request.operation.iter().all(|it| call.request.operation.eq_ignore_ascii_case(it))
            && request.principal.iter().all(|part| who().iter().flatten().any(|it| has(it, part)))
            && request.resource.iter().all(is_on)
    };
    let search = AuditSearch {
        since: time(&request.start_time)?,
        until: time(&request.end_time)?,
        with_reads: !request.only_changes,
        keep: &keep,
    };
    let most = request.max_results.map(|it| it.clamp(1, 1000));
    let listing =
        catalog.search_audit(caller, &search, &page(request.next_token.clone(), most, 1000))?;
    let records = listing
        .items
        .iter()
        .map(|event| Shown { event, region: catalog.region() }.record())
        .collect();
    Ok(SearchAuditResponse { records, next_token: listing.next_token })
}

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
