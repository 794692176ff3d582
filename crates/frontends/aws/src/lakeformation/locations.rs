use lakebinder_catalog::{Catalog, NewRegistration};
use lakebinder_model::{Caller, Error, Registration, Result};

use super::{Done, Seconds, page, wire};

pub(super) fn register(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::RegisterResourceRequest,
) -> Result<Done> {
    refuse_true(request.with_federation, "WithFederation")?;
    refuse_true(request.with_privileged_access, "WithPrivilegedAccess")?;
    if request.role_arn.is_some() == (request.use_service_linked_role == Some(true)) {
        return Err(Error::invalid("Give either a RoleArn or UseServiceLinkedRole."));
    }
    let is_arn = request.resource_arn.starts_with("arn:");
    catalog.refuse_if_strict(!is_arn, "AWS takes a location only as an S3 ARN")?;
    let new = NewRegistration {
        location: request.resource_arn,
        role_arn: request.role_arn,
        is_hybrid: request.hybrid_access_enabled,
    };
    catalog.lake_formation().register_location(caller, &new).map(|()| Done {})
}

pub(super) fn describe(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DescribeResourceRequest,
) -> Result<wire::DescribeResourceResponse> {
    Ok(wire::DescribeResourceResponse {
        resource_info: Some(render(
            catalog.lake_formation().get_registration(caller, &request.resource_arn)?,
        )),
    })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListResourcesRequest,
) -> Result<wire::ListResourcesResponse> {
    let listing = catalog
        .lake_formation()
        .list_registrations(caller, &page(request.next_token, request.max_results, 1000))?;
    Ok(wire::ListResourcesResponse {
        resource_info_list: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateResourceRequest,
) -> Result<Done> {
    refuse_true(request.with_federation, "WithFederation")?;
    let new = NewRegistration {
        location: request.resource_arn,
        role_arn: Some(request.role_arn),
        is_hybrid: request.hybrid_access_enabled,
    };
    catalog.lake_formation().update_registration(caller, &new).map(|()| Done {})
}

pub(super) fn deregister(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeregisterResourceRequest,
) -> Result<Done> {
    catalog.lake_formation().deregister_location(caller, &request.resource_arn).map(|()| Done {})
}

fn refuse_true(value: Option<bool>, member: &str) -> Result<()> {
    if value == Some(true) { Err(Error::unsupported(&format!("{member}: true"))) } else { Ok(()) }
}

fn render(registration: Registration) -> wire::ResourceInfo {
    wire::ResourceInfo {
        resource_arn: Some(registration.resource.text),
        role_arn: Some(registration.role_arn),
        last_modified: Some(Seconds(registration.updated_at)),
        with_federation: Some(false),
        hybrid_access_enabled: Some(registration.is_hybrid),
        with_privileged_access: Some(false),
        verification_status: Some("NOT_VERIFIED".into()),
    }
}
