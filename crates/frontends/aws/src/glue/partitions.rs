use lakebinder_catalog::{BatchOutcome, Catalog, PartitionSelection, only};
use lakebinder_model::{Caller, PartitionDefinition, Result, Segment};

use super::convert::Convert;
use super::partition_json::PartitionJson;
use super::spliced_json::Rendered;
use super::{Done, failures, page, table_of, wire};

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreatePartitionRequest,
) -> Result<Done> {
    only(catalog.partitions().create_partitions(
        caller,
        &table_of!(request)?,
        &mut [definition(request.partition_input)],
    ))?;
    Ok(Done {})
}

pub(super) fn batch_create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchCreatePartitionRequest,
) -> Result<wire::BatchCreatePartitionResponse> {
    let mut new: Vec<_> = request.partition_input_list.into_iter().map(definition).collect();
    let outcomes =
        catalog.partitions().create_partitions(caller, &table_of!(request)?, &mut new)?;
    Ok(wire::BatchCreatePartitionResponse {
        errors: Some(errors(new.into_iter().map(|partition| partition.values), outcomes)),
    })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetPartitionRequest,
) -> Result<Rendered> {
    let at = table_of!(request)?;
    PartitionJson::new(&at, caller, true)?.one(catalog.partitions().get_partition(
        caller,
        &at,
        &request.partition_values,
    )?)
}

pub(super) fn batch_get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetPartitionRequest,
) -> Result<Rendered> {
    let at = table_of!(request)?;
    let wanted: Vec<_> =
        request.partitions_to_get.iter().map(|wanted| wanted.values.as_slice()).collect();
    // Hive's client ignores unprocessed keys and Trino needs the member, so it is always there, and empty.
    let rest =
        wire::BatchGetPartitionResponse { partitions: None, unprocessed_keys: Some(Vec::new()) };
    PartitionJson::new(&at, caller, true)?
        .list(catalog.partitions().get_partitions(caller, &at, &wanted)?, &rest)
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetPartitionsRequest,
) -> Result<Rendered> {
    let at = table_of!(request)?;
    let selection = selection(request.expression, request.segment);
    let listing = catalog.partitions().list_partitions(
        caller,
        &at,
        &selection,
        &page(request.next_token, request.max_results, 1000),
    )?;
    let rest = wire::GetPartitionsResponse { partitions: None, next_token: listing.next_token };
    PartitionJson::new(&at, caller, request.exclude_column_schema != Some(true))?
        .list(listing.items, &rest)
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdatePartitionRequest,
) -> Result<Done> {
    let update = (request.partition_value_list, definition(request.partition_input));
    only(catalog.partitions().update_partitions(caller, &table_of!(request)?, &mut [update]))?;
    Ok(Done {})
}

pub(super) fn batch_update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchUpdatePartitionRequest,
) -> Result<wire::BatchUpdatePartitionResponse> {
    let mut updates: Vec<_> = request
        .entries
        .into_iter()
        .map(|entry| (entry.partition_value_list, definition(entry.partition_input)))
        .collect();
    let outcomes =
        catalog.partitions().update_partitions(caller, &table_of!(request)?, &mut updates)?;
    let errors = failures(updates, outcomes).map(|((values, _), error)| {
        wire::BatchUpdatePartitionFailureEntry {
            partition_value_list: Some(values),
            error_detail: Some(error),
        }
    });
    Ok(wire::BatchUpdatePartitionResponse { errors: Some(errors.collect()) })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeletePartitionRequest,
) -> Result<Done> {
    only(catalog.partitions().delete_partitions(
        caller,
        &table_of!(request)?,
        &[request.partition_values],
    ))?;
    Ok(Done {})
}

pub(super) fn batch_delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchDeletePartitionRequest,
) -> Result<wire::BatchDeletePartitionResponse> {
    let unwanted: Vec<_> =
        request.partitions_to_delete.into_iter().map(|unwanted| unwanted.values).collect();
    let outcomes =
        catalog.partitions().delete_partitions(caller, &table_of!(request)?, &unwanted)?;
    Ok(wire::BatchDeletePartitionResponse { errors: Some(errors(unwanted, outcomes)) })
}

pub(super) fn selection(
    expression: Option<String>,
    segment: Option<wire::Segment>,
) -> PartitionSelection {
    let segment = segment.map(|segment| Segment {
        number: segment.segment_number.unsigned_abs(),
        total: segment.total_segments.unsigned_abs(),
    });
    PartitionSelection {
        expression: expression.unwrap_or_default(),
        segment: segment.unwrap_or_default(),
    }
}

fn errors(
    values: impl IntoIterator<Item = Vec<String>>,
    outcomes: BatchOutcome,
) -> Vec<wire::PartitionError> {
    let entry = |(values, error)| wire::PartitionError {
        partition_values: Some(values),
        error_detail: Some(error),
    };
    failures(values, outcomes).map(entry).collect()
}

fn definition(input: wire::PartitionInput) -> PartitionDefinition {
    PartitionDefinition {
        values: input.values.unwrap_or_default(),
        last_access_time: input.last_access_time.convert(),
        last_analyzed_time: input.last_analyzed_time.convert(),
        storage: input.storage_descriptor.convert(),
        parameters: input.parameters,
    }
}
