//! The calls that a stack makes inside one transaction. If any item fails, the whole call fails.

use lakebinder_catalog::{CallerWithin, Catalog, TagPair, only};
use lakebinder_model::{Error, Result};

use super::{catalog_id, filters, permissions, required, resource, wire};
use crate::error::AwsError;
use crate::members::table_ref;
use crate::wire::Json;

pub(crate) fn call_within(
    catalog: &Catalog,
    within: &CallerWithin<'_>,
    name: &str,
    body: &[u8],
) -> Result<(), AwsError> {
    let caller = within.0;
    // The requests of each pair have the same members.
    let grant = || -> Result<_, AwsError> {
        let it: wire::GrantPermissionsRequest = Json::parse(body)?;
        Ok([permissions::parse(
            caller,
            it.catalog_id.as_deref(),
            &it.principal,
            &it.resource,
            &it.permissions,
            &it.permissions_with_grant_option,
        )])
    };
    let assignment = || -> Result<_, AwsError> {
        let it: wire::AddLFTagsToResourceRequest = Json::parse(body)?;
        let pair = |tag: wire::LFTagPair| {
            Ok(TagPair {
                catalog: catalog_id(tag.catalog_id.as_deref())?,
                key: tag.tag_key,
                values: tag.tag_values,
            })
        };
        let pairs = it.lf_tags.into_iter().map(pair).collect::<Result<Vec<_>>>()?;
        Ok((resource::parse(&it.resource, it.catalog_id.as_deref(), caller)?, pairs))
    };
    let filter = || -> Result<_, AwsError> {
        let it: wire::CreateDataCellsFilterRequest = Json::parse(body)?;
        Ok(filters::parse(it.table_data)?)
    };
    Ok(match name {
        "GrantPermissions" => only(catalog.grants().grant(within, &grant()?)),
        "RevokePermissions" => only(catalog.grants().revoke(within, &grant()?)),
        "AddLFTagsToResource" => {
            let (resource, pairs) = assignment()?;
            only(catalog.lf_tags().assign_lf_tags(within, &resource, &pairs))
        }
        "RemoveLFTagsFromResource" => {
            let (resource, pairs) = assignment()?;
            only(catalog.lf_tags().unassign_lf_tags(within, &resource, &pairs))
        }
        "CreateDataCellsFilter" => catalog.filters().create_filter(within, &filter()?),
        "UpdateDataCellsFilter" => catalog.filters().update_filter(within, &filter()?),
        "DeleteDataCellsFilter" => {
            let it: wire::DeleteDataCellsFilterRequest = Json::parse(body)?;
            let (database, table) = (
                required(it.database_name, "DatabaseName")?,
                required(it.table_name, "TableName")?,
            );
            catalog.filters().delete_filter(
                within,
                &table_ref(it.table_catalog_id, &database, &table)?,
                &required(it.name, "Name")?,
            )
        }
        "UpdateLFTag" => {
            let it: wire::UpdateLFTagRequest = Json::parse(body)?;
            let [added, removed] =
                [it.tag_values_to_add, it.tag_values_to_delete].map(Option::unwrap_or_default);
            catalog.lf_tags().update_lf_tag(
                within,
                catalog_id(it.catalog_id.as_deref())?,
                &it.tag_key,
                &added,
                &removed,
            )
        }
        _ => Err(Error::internal(format!("{name} cannot be part of a larger transaction."))),
    }?)
}
