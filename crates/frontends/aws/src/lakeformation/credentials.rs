//! Storage credentials for engines.

use std::collections::BTreeSet;

use lakebinder_catalog::{Enforcement, Engine, EngineRequest};
use lakebinder_lake::{Vended, Vendor};
use lakebinder_model::{Caller, Permissions, Result, TableRef};

use super::{Seconds, wire};
use crate::members::{enforcement, table_of_arn, view_of_authorization};
use crate::operations::Backend;

pub(super) fn of_table(
    backend: &Backend,
    caller: &Caller,
    request: wire::GetTemporaryGlueTableCredentialsRequest,
) -> Result<wire::GetTemporaryGlueTableCredentialsResponse> {
    let at = table_of_arn(backend, &request.table_arn)?;
    let asked = engine_request(&at, &request.permissions, &request.supported_permission_types)?;
    let authorization = request.query_session_context.and_then(|it| it.query_authorization_id);
    let engine =
        Engine { view: view_of_authorization(backend, authorization.as_deref())?, ..asked.engine };
    let asked = EngineRequest { folder: request.s3_path.as_deref(), engine, ..asked };
    let (Vended { key, token, expires_at }, paths) =
        vend(backend, caller, &asked, request.duration_seconds)?;
    Ok(wire::GetTemporaryGlueTableCredentialsResponse {
        access_key_id: Some(key.id),
        secret_access_key: Some(key.secret),
        session_token: Some(token),
        expiration: Some(Seconds(expires_at)),
        vended_s3_path: Some(paths),
    })
}

pub(super) fn of_partition(
    backend: &Backend,
    caller: &Caller,
    request: wire::GetTemporaryGluePartitionCredentialsRequest,
) -> Result<wire::GetTemporaryGluePartitionCredentialsResponse> {
    let at = table_of_arn(backend, &request.table_arn)?;
    let asked = engine_request(&at, &request.permissions, &request.supported_permission_types)?;
    let asked = EngineRequest { partition: Some(&request.partition.values), ..asked };
    let (Vended { key, token, expires_at }, _) =
        vend(backend, caller, &asked, request.duration_seconds)?;
    Ok(wire::GetTemporaryGluePartitionCredentialsResponse {
        access_key_id: Some(key.id),
        secret_access_key: Some(key.secret),
        session_token: Some(token),
        expiration: Some(Seconds(expires_at)),
    })
}

fn engine_request<'a>(
    at: &'a TableRef,
    permissions: &Option<Vec<String>>,
    types: &Option<Vec<String>>,
) -> Result<EngineRequest<'a>> {
    let engine = Engine {
        enforcement: types.as_deref().map_or(Enforcement::Nothing, enforcement),
        view: None,
    };
    Ok(EngineRequest {
        at,
        partition: None,
        folder: None,
        engine,
        wanted: Permissions::parse(permissions.iter().flatten())?,
    })
}

/// Returns the credentials and the S3 locations that they give access to.
fn vend(
    backend: &Backend,
    caller: &Caller,
    request: &EngineRequest<'_>,
    seconds: Option<i32>,
) -> Result<(Vended, Vec<String>)> {
    let permits =
        backend.lake_formation().location_access_for_engine(caller, request)?.into_permits()?;
    let (iceberg, seconds) = (&backend.iceberg, seconds.map(i32::unsigned_abs));
    let vended = Vendor::of(&iceberg.lake, &permits)?.vend(
        (&iceberg.catalog, &iceberg.lake),
        &permits,
        &caller.principal,
        seconds,
    )?;
    let in_s3 =
        permits.iter().map(|permit| permit.location()).filter(|location| location.path().is_none());
    Ok((vended, BTreeSet::from_iter(in_s3.map(ToString::to_string)).into_iter().collect()))
}
