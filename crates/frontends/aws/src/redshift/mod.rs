//! Redshift's own API, as far as it signs clients in to the PostgreSQL port.

mod operations;

use lakebinder_catalog::{Catalog, IssuedLogin};
use lakebinder_model::{Caller, Result};

pub(crate) use operations::OPERATIONS;

use crate::generated::redshift as wire;
use crate::wire::IsoTime;

fn credentials(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetClusterCredentialsWithIAMMessage,
) -> Result<wire::ClusterExtendedCredentials> {
    let cluster = request.cluster_identifier.or(request.custom_domain_name).unwrap_or_default();
    let IssuedLogin { user, password, expires_at } = catalog.redshift().issue_login(
        caller,
        &cluster,
        request.db_name.as_deref(),
        request.duration_seconds,
    )?;
    Ok(wire::ClusterExtendedCredentials {
        db_user: Some(user),
        db_password: Some(password),
        expiration: Some(IsoTime(expires_at)),
        next_refresh_time: Some(IsoTime(expires_at)),
    })
}
