use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, LfTag, Result};

use super::{Done, catalog_id, page, wire};
use crate::members::owners;

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateLFTagRequest,
) -> Result<Done> {
    catalog
        .lf_tags()
        .create_lf_tag(
            caller,
            catalog_id(request.catalog_id.as_deref())?,
            &request.tag_key,
            &request.tag_values,
        )
        .map(|()| Done {})
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetLFTagRequest,
) -> Result<wire::GetLFTagResponse> {
    let tag = render(catalog.lf_tags().get_lf_tag(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &request.tag_key,
    )?);
    Ok(wire::GetLFTagResponse {
        catalog_id: tag.catalog_id,
        tag_key: Some(tag.tag_key),
        tag_values: Some(tag.tag_values),
    })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListLFTagsRequest,
) -> Result<wire::ListLFTagsResponse> {
    let (owners, page) = (
        owners(request.resource_share_type.as_deref())?,
        page(request.next_token, request.max_results, 50),
    );
    let listing = catalog.lf_tags().list_lf_tags(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        owners,
        &page,
    )?;
    Ok(wire::ListLFTagsResponse {
        lf_tags: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateLFTagRequest,
) -> Result<Done> {
    let (added, removed) = (
        request.tag_values_to_add.unwrap_or_default(),
        request.tag_values_to_delete.unwrap_or_default(),
    );
    catalog
        .lf_tags()
        .update_lf_tag(
            caller,
            catalog_id(request.catalog_id.as_deref())?,
            &request.tag_key,
            &added,
            &removed,
        )
        .map(|()| Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteLFTagRequest,
) -> Result<Done> {
    catalog
        .lf_tags()
        .delete_lf_tag(caller, catalog_id(request.catalog_id.as_deref())?, &request.tag_key)
        .map(|()| Done {})
}

fn render(tag: LfTag) -> wire::LFTagPair {
    wire::LFTagPair {
        catalog_id: Some(tag.account.to_string()),
        tag_key: tag.key,
        tag_values: Vec::from_iter(tag.values),
    }
}
