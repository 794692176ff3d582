use lakebinder_catalog::{Catalog, GrantFilter, ListedGrant};
use lakebinder_model::{Caller, Result};

use super::{Done, Seconds, grantee, page, render_principal, resource, wire};

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateLakeFormationOptInRequest,
) -> Result<Done> {
    catalog
        .grants()
        .opt_in(
            caller,
            &grantee(&request.principal)?,
            &resource::parse(&request.resource, None, caller)?,
        )
        .map(|()| Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteLakeFormationOptInRequest,
) -> Result<Done> {
    catalog
        .grants()
        .opt_out(
            caller,
            &grantee(&request.principal)?,
            &resource::parse(&request.resource, None, caller)?,
        )
        .map(|()| Done {})
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListLakeFormationOptInsRequest,
) -> Result<wire::ListLakeFormationOptInsResponse> {
    let filter = GrantFilter {
        grantee: request.principal.as_ref().map(grantee).transpose()?,
        resource: request
            .resource
            .map(|given| resource::parse(&given, None, caller))
            .transpose()?,
        opt_ins: true,
        ..GrantFilter::default()
    };
    let listing = catalog.grants().list_grants(
        caller,
        None,
        &filter,
        &page(request.next_token, request.max_results, 1000),
    )?;
    let render = |ListedGrant { grant, resource, .. }| wire::LakeFormationOptInsInfo {
        resource: Some(resource::render(resource)),
        principal: Some(render_principal(grant.grantee)),
        last_modified: Some(Seconds(grant.updated_at)),
        last_updated_by: Some(grant.updated_by),
    };
    Ok(wire::ListLakeFormationOptInsResponse {
        lake_formation_opt_ins_info_list: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}
