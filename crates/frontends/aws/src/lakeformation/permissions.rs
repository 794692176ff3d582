use lakebinder_catalog::{
    BatchOutcome, Catalog, GrantFilter, GrantRequest, ListedGrant, ResourceKind, only,
};
use lakebinder_model::{Caller, Error, Permissions, Result, TaggedKind, Touched};

use super::{
    Done, Seconds, catalog_id, failures, grantee, note_failed_entry, page, render_principal,
    required, resource, wire,
};

/// The two requests have the same members, but are different types.
macro_rules! grant_of {
    ($request:ident, $caller:ident) => {
        parse(
            $caller,
            $request.catalog_id.as_deref(),
            &$request.principal,
            &$request.resource,
            &$request.permissions,
            &$request.permissions_with_grant_option,
        )
    };
}

pub(super) fn grant(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GrantPermissionsRequest,
) -> Result<Done> {
    only(catalog.grants().grant(caller, &[grant_of!(request, caller)])).map(|()| Done {})
}

pub(super) fn revoke(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::RevokePermissionsRequest,
) -> Result<Done> {
    only(catalog.grants().revoke(caller, &[grant_of!(request, caller)])).map(|()| Done {})
}

pub(super) fn batch_grant(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGrantPermissionsRequest,
) -> Result<wire::BatchGrantPermissionsResponse> {
    Ok(wire::BatchGrantPermissionsResponse {
        failures: Some(batch(
            catalog,
            caller,
            |caller, requests| catalog.grants().grant(caller, requests),
            request.catalog_id,
            request.entries,
        )?),
    })
}

pub(super) fn batch_revoke(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchRevokePermissionsRequest,
) -> Result<wire::BatchRevokePermissionsResponse> {
    Ok(wire::BatchRevokePermissionsResponse {
        failures: Some(batch(
            catalog,
            caller,
            |caller, requests| catalog.grants().revoke(caller, requests),
            request.catalog_id,
            request.entries,
        )?),
    })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListPermissionsRequest,
) -> Result<wire::ListPermissionsResponse> {
    let filter = GrantFilter {
        grantee: request.principal.as_ref().map(grantee).transpose()?,
        resource: request
            .resource
            .map(|given| resource::parse(&given, request.catalog_id.as_deref(), caller))
            .transpose()?,
        kind: request.resource_type.as_deref().map(kind).transpose()?,
        with_filters: match request.include_related.map(|text| text.to_ascii_uppercase()).as_deref()
        {
            Some("TRUE") => true,
            Some("FALSE") | None => false,
            Some(_) => return Err(Error::invalid("IncludeRelated must be TRUE or FALSE.")),
        },
        opt_ins: false,
    };
    let listing = catalog.grants().list_grants(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &filter,
        &page(request.next_token, request.max_results, 1000),
    )?;
    Ok(wire::ListPermissionsResponse {
        principal_resource_permissions: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

fn batch(
    catalog: &Catalog,
    caller: &Caller,
    change: impl Fn(&Caller, &[Result<GrantRequest>]) -> Result<BatchOutcome>,
    catalog_id: Option<String>,
    entries: Vec<wire::BatchPermissionsRequestEntry>,
) -> Result<Vec<wire::BatchPermissionsFailureEntry>> {
    let parse_entry = |entry: &wire::BatchPermissionsRequestEntry| {
        let (principal, resource) = (
            required(entry.principal.as_ref(), "Principal")?,
            required(entry.resource.as_ref(), "Resource")?,
        );
        parse(
            caller,
            catalog_id.as_deref(),
            principal,
            resource,
            entry.permissions.as_deref().unwrap_or_default(),
            &entry.permissions_with_grant_option,
        )
    };
    let requests = Vec::from_iter(entries.iter().map(parse_entry));
    let outcomes = change(caller, &requests)?;
    for ((entry, request), outcome) in entries.iter().zip(&requests).zip(&outcomes) {
        if let Err(error) = outcome {
            let touched = request.iter().map(|it| Touched::resource(caller, &it.resource));
            note_failed_entry(catalog, caller, entry, touched.collect(), error);
        }
    }
    Ok(failures(entries, outcomes)
        .map(|(request_entry, error)| wire::BatchPermissionsFailureEntry { request_entry, error })
        .collect())
}

pub(super) fn parse(
    caller: &Caller,
    catalog_id: Option<&str>,
    principal: &wire::DataLakePrincipal,
    given: &wire::Resource,
    permissions: &[String],
    grantable: &Option<Vec<String>>,
) -> Result<GrantRequest> {
    Ok(GrantRequest {
        grantee: grantee(principal)?,
        resource: resource::parse(given, catalog_id, caller)?,
        permissions: Permissions::parse(permissions)?,
        grantable: Permissions::parse(grantable.iter().flatten())?,
    })
}

fn kind(name: &str) -> Result<ResourceKind> {
    Ok(match name {
        "CATALOG" => ResourceKind::Catalog,
        "DATABASE" => ResourceKind::Database,
        "TABLE" => ResourceKind::Table,
        "DATA_LOCATION" => ResourceKind::Location,
        "LF_TAG" => ResourceKind::Tag,
        "LF_TAG_POLICY" => ResourceKind::TagPolicy(None),
        "LF_TAG_POLICY_DATABASE" => ResourceKind::TagPolicy(Some(TaggedKind::Database)),
        "LF_TAG_POLICY_TABLE" => ResourceKind::TagPolicy(Some(TaggedKind::Table)),
        "LF_NAMED_TAG_EXPRESSION" => ResourceKind::Expression,
        other => return Err(Error::unsupported(&format!("ResourceType {other}"))),
    })
}

fn render(listed: ListedGrant) -> wire::PrincipalResourcePermissions {
    let (grant, names) =
        (listed.grant, |set: Permissions| Some(set.names().map(str::to_owned).collect()));
    wire::PrincipalResourcePermissions {
        principal: Some(render_principal(grant.grantee)),
        resource: Some(resource::render(listed.resource)),
        permissions: names(grant.permissions),
        permissions_with_grant_option: names(grant.grantable),
        additional_details: listed
            .share_arn
            .map(|arn| wire::DetailsMap { resource_share: Some(vec![arn]) }),
        last_updated: Some(Seconds(grant.updated_at)),
        last_updated_by: Some(grant.updated_by),
    }
}
