//! The audit, the doctor and compaction.

use lakebinder_catalog::{AuditSearch, Catalog};
use lakebinder_model::{AuditEvent, Caller, Error, Result, Timestamp, excerpt};
use lakebinder_upkeep::{CompactRequest, Compacted, DoctorRequest, Examined, Upkeep};

use super::shapes::{SearchAuditRequest, SearchAuditResponse};
pub(super) use crate::backup::authorise_backup;
use crate::cloudtrail::Shown;
use crate::members::page;
use crate::operations::Backend;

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
