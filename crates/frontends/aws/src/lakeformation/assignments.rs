use lakebinder_catalog::{BatchOutcome, Catalog, ResourceTags, TagPair};
use lakebinder_model::{Caller, LakeResource, Properties, Result, Touched};

use super::{catalog_id, failures, note_failed_entry, page, resource, wire};

pub(super) fn add(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::AddLFTagsToResourceRequest,
) -> Result<wire::AddLFTagsToResourceResponse> {
    let resource = resource::parse(&request.resource, request.catalog_id.as_deref(), caller)?;
    Ok(wire::AddLFTagsToResourceResponse {
        failures: Some(batch(
            catalog,
            caller,
            |caller, resource, tags| catalog.lf_tags().assign_lf_tags(caller, resource, tags),
            &resource,
            request.lf_tags,
        )?),
    })
}

pub(super) fn remove(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::RemoveLFTagsFromResourceRequest,
) -> Result<wire::RemoveLFTagsFromResourceResponse> {
    let resource = resource::parse(&request.resource, request.catalog_id.as_deref(), caller)?;
    Ok(wire::RemoveLFTagsFromResourceResponse {
        failures: Some(batch(
            catalog,
            caller,
            |caller, resource, tags| catalog.lf_tags().unassign_lf_tags(caller, resource, tags),
            &resource,
            request.lf_tags,
        )?),
    })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetResourceLFTagsRequest,
) -> Result<wire::GetResourceLFTagsResponse> {
    let resource = resource::parse(&request.resource, request.catalog_id.as_deref(), caller)?;
    let tags = render(catalog.lf_tags().get_resource_lf_tags(
        caller,
        &resource,
        request.show_assigned_lf_tags == Some(true),
    )?);
    let wire::TaggedTable { lf_tag_on_database, lf_tags_on_table, lf_tags_on_columns, .. } = tags;
    Ok(wire::GetResourceLFTagsResponse { lf_tag_on_database, lf_tags_on_table, lf_tags_on_columns })
}

pub(super) fn search_databases(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::SearchDatabasesByLFTagsRequest,
) -> Result<wire::SearchDatabasesByLFTagsResponse> {
    let (expression, page) = (
        resource::expression(&request.expression)?,
        page(request.next_token, request.max_results, 100),
    );
    let listing = catalog.lf_tags().search_databases_by_tags(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &expression,
        &page,
    )?;
    let render = |found: ResourceTags| wire::TaggedDatabase {
        lf_tags: pairs(&found.resource, found.database),
        database: resource::render(found.resource).database,
    };
    Ok(wire::SearchDatabasesByLFTagsResponse {
        database_list: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn search_tables(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::SearchTablesByLFTagsRequest,
) -> Result<wire::SearchTablesByLFTagsResponse> {
    let (expression, page) = (
        resource::expression(&request.expression)?,
        page(request.next_token, request.max_results, 100),
    );
    let listing = catalog.lf_tags().search_tables_by_tags(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &expression,
        &page,
    )?;
    Ok(wire::SearchTablesByLFTagsResponse {
        table_list: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

fn batch(
    catalog: &Catalog,
    caller: &Caller,
    change: impl Fn(&Caller, &LakeResource, &[TagPair]) -> Result<BatchOutcome>,
    resource: &LakeResource,
    tags: Vec<wire::LFTagPair>,
) -> Result<Vec<wire::LFTagError>> {
    let pair = |tag: &wire::LFTagPair| {
        Ok(TagPair {
            catalog: catalog_id(tag.catalog_id.as_deref())?,
            key: tag.tag_key.clone(),
            values: tag.tag_values.clone(),
        })
    };
    let outcomes = change(caller, resource, &tags.iter().map(pair).collect::<Result<Vec<_>>>()?)?;
    for (tag, outcome) in tags.iter().zip(&outcomes) {
        if let Err(error) = outcome {
            note_failed_entry(
                catalog,
                caller,
                tag,
                vec![Touched::resource(caller, resource)],
                error,
            );
        }
    }
    Ok(failures(tags, outcomes).map(|(lf_tag, error)| wire::LFTagError { lf_tag, error }).collect())
}

/// AWS leaves out a list that would be empty.
fn pairs(on: &LakeResource, tags: Properties) -> Option<Vec<wire::LFTagPair>> {
    let pair = |(tag_key, value)| wire::LFTagPair {
        catalog_id: on.catalog.map(|id| id.to_string()),
        tag_key,
        tag_values: vec![value],
    };
    (!tags.is_empty()).then(|| tags.into_iter().map(pair).collect())
}

fn render(ResourceTags { resource, database, table, columns }: ResourceTags) -> wire::TaggedTable {
    let column =
        |(name, tags)| wire::ColumnLFTag { name: Some(name), lf_tags: pairs(&resource, tags) };
    wire::TaggedTable {
        lf_tag_on_database: pairs(&resource, database),
        lf_tags_on_table: pairs(&resource, table),
        lf_tags_on_columns: (!columns.is_empty())
            .then(|| columns.into_iter().map(column).collect()),
        table: resource::render(resource).table,
    }
}
