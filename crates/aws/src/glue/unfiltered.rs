use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, Error, Permissions, Result, TableRef, excerpt};

use super::{page, partition_json, partitions, table_ref, tables, wire};
use crate::members::enforcement;

/// The values that `Permissions` can have here.
const REPORTED: Permissions = Permissions::ALL
    .and(Permissions::SELECT)
    .and(Permissions::ALTER)
    .and(Permissions::DROP)
    .and(Permissions::DELETE)
    .and(Permissions::INSERT);

pub(super) fn table(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetUnfilteredTableMetadataRequest,
) -> Result<wire::GetUnfilteredTableMetadataResponse> {
    let at = in_region(
        catalog,
        request.region,
        table_ref(Some(request.catalog_id), &request.database_name, &request.name),
    )?;
    let wanted = Permissions::parse(request.permissions.iter().flatten())?;
    let found = catalog.get_unfiltered_table(
        caller,
        &at,
        enforcement(&request.supported_permission_types),
        wanted,
    )?;
    let (table, held, is_registered) =
        (found.metadata, &found.rights.held, found.are_registered.first().copied());
    let cell_filter = |name: &String| wire::ColumnRowFilter {
        column_name: Some(name.clone()),
        row_filter_expression: Some(held.row_condition(Some(name))),
    };
    Ok(wire::GetUnfilteredTableMetadataResponse {
        resource_arn: Some(format!(
            "arn:aws:glue:{}:{}:table/{}/{}",
            catalog.region(),
            table.account,
            table.database,
            table.name
        )),
        table: Some(wire::Table {
            is_registered_with_lake_formation: is_registered,
            ..tables::render(table)
        }),
        cell_filters: Some(found.authorized_columns.iter().map(cell_filter).collect()),
        authorized_columns: Some(found.authorized_columns),
        row_filter: Some(held.row_condition(None)),
        permissions: Some((held.permissions & REPORTED).names().map(str::to_owned).collect()),
        is_registered_with_lake_formation: is_registered,
        query_authorization_id: Some(caller.request.id.clone()),
        is_multi_dialect_view: Some(false),
        is_materialized_view: None,
        is_protected: Some(false),
    })
}

pub(super) fn partition(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetUnfilteredPartitionMetadataRequest,
) -> Result<wire::GetUnfilteredPartitionMetadataResponse> {
    let at = in_region(
        catalog,
        request.region,
        table_ref(Some(request.catalog_id), &request.database_name, &request.table_name),
    )?;
    let found = catalog.get_unfiltered_partition(
        caller,
        &at,
        enforcement(&request.supported_permission_types),
        &request.partition_values,
    )?;
    Ok(wire::GetUnfilteredPartitionMetadataResponse {
        partition: Some(partition_json::render(&at, caller, found.metadata)),
        authorized_columns: Some(found.authorized_columns),
        is_registered_with_lake_formation: found.are_registered.first().copied(),
    })
}

pub(super) fn partitions(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetUnfilteredPartitionsMetadataRequest,
) -> Result<wire::GetUnfilteredPartitionsMetadataResponse> {
    let at = in_region(
        catalog,
        request.region,
        table_ref(Some(request.catalog_id), &request.database_name, &request.table_name),
    )?;
    let found = catalog.list_unfiltered_partitions(
        caller,
        &at,
        enforcement(&request.supported_permission_types),
        &partitions::selection(request.expression, request.segment),
        &page(request.next_token, request.max_results, 1000),
    )?;
    let render = |(partition, is_registered)| wire::UnfilteredPartition {
        partition: Some(partition_json::render(&at, caller, partition)),
        authorized_columns: Some(found.authorized_columns.clone()),
        is_registered_with_lake_formation: Some(is_registered),
    };
    Ok(wire::GetUnfilteredPartitionsMetadataResponse {
        unfiltered_partitions: Some(
            found.metadata.items.into_iter().zip(found.are_registered).map(render).collect(),
        ),
        next_token: found.metadata.next_token,
    })
}

fn in_region(catalog: &Catalog, region: Option<String>, at: Result<TableRef>) -> Result<TableRef> {
    match region.filter(|region| region != catalog.region()) {
        Some(other) => Err(Error::not_found(format!(
            "This server has region {}, not {}.",
            catalog.region(),
            excerpt(&other)
        ))),
        None => at,
    }
}
