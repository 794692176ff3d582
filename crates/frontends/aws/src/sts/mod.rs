//! STS.

mod operations;

use lakebinder_catalog::{Catalog, IssuedSession, SessionRequest};
use lakebinder_model::{Caller, Principal, Result};

pub(crate) use operations::OPERATIONS;

use crate::generated::sts as wire;
use crate::wire::IsoTime;

fn caller_identity(
    catalog: &Catalog,
    caller: &Caller,
    _: wire::GetCallerIdentityRequest,
) -> Result<wire::GetCallerIdentityResponse> {
    catalog.iam().check_signed_in(caller)?;
    Ok(wire::GetCallerIdentityResponse {
        user_id: Some(caller.principal.unique_id()),
        account: Some(caller.account().to_string()),
        arn: Some(caller.principal.arn()),
    })
}

fn assume_role(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::AssumeRoleRequest,
) -> Result<wire::AssumeRoleResponse> {
    let request = SessionRequest {
        role_arn: request.role_arn,
        name: request.role_session_name,
        seconds: request.duration_seconds,
        external_id: request.external_id,
        policy: request.policy,
        policy_arns: request
            .policy_arns
            .into_iter()
            .flatten()
            .map(|policy| policy.arn.unwrap_or_default())
            .collect(),
        tags: request.tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect(),
        transitive_tag_keys: request.transitive_tag_keys.unwrap_or_default(),
    };
    let IssuedSession { session, secret, token } = catalog.iam().assume_role(caller, &request)?;
    let credentials = wire::Credentials {
        access_key_id: session.holder.access_key_id.clone(),
        secret_access_key: secret,
        session_token: token,
        expiration: IsoTime(session.expires_at),
    };
    let principal = Principal::Session(session.into());
    Ok(wire::AssumeRoleResponse {
        credentials: Some(credentials),
        assumed_role_user: Some(wire::AssumedRoleUser {
            assumed_role_id: principal.unique_id(),
            arn: principal.arn(),
        }),
        ..Default::default()
    })
}
