use futures_util::future::BoxFuture;
use lakebinder_catalog::Catalog;
use lakebinder_model::{
    Caller, Query, QueryFailure, QueryRequest, QueryState, Result, ResultColumn, Timestamp,
};

use super::{checked_engine, each_of, encryption, engine_version, wire, work_group};
use crate::error::AwsError;
use crate::members::page;
use crate::operations::Backend;
use crate::wire::Seconds;

const DEFAULT_REUSE_MINUTES: i32 = 60;

pub(super) fn start(
    backend: &Backend,
    caller: &Caller,
    request: wire::StartQueryExecutionInput,
) -> Result<wire::StartQueryExecutionOutput, AwsError> {
    checked_engine(request.engine_version)?;
    let context = request.query_execution_context.unwrap_or_default();
    let reuse =
        request.result_reuse_configuration.and_then(|it| it.result_reuse_by_age_configuration);
    let results = request.result_configuration.unwrap_or_default();
    let query = QueryRequest {
        text: request.query_string,
        work_group: work_group(request.work_group),
        catalog: context.catalog,
        database: context.database,
        parameters: request.execution_parameters,
        output_location: results.output_location,
        encryption: encryption::parse(results.encryption_configuration.as_ref())?,
        reuse_minutes: reuse
            .filter(|it| it.enabled)
            .map(|it| it.max_age_in_minutes.unwrap_or(DEFAULT_REUSE_MINUTES)),
    };
    let id = backend.athena.start(caller, &query, request.client_request_token.as_deref())?;
    Ok(wire::StartQueryExecutionOutput { query_execution_id: Some(id) })
}

pub(super) fn stop(
    backend: &Backend,
    caller: &Caller,
    request: wire::StopQueryExecutionInput,
) -> Result<wire::StopQueryExecutionOutput> {
    backend.athena.stop(caller, &request.query_execution_id).map(|()| Default::default())
}

/// Clients sleep for a second between polls, so it pays to wait for a query that may be short.
pub(super) fn wait_if_recent<'a>(backend: &'a Backend, body: &'a [u8]) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        if let Ok(request) = serde_json::from_slice::<wire::GetQueryExecutionInput>(body) {
            backend.athena.wait_if_recent(&request.query_execution_id).await;
        }
    })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetQueryExecutionInput,
) -> Result<wire::GetQueryExecutionOutput> {
    Ok(wire::GetQueryExecutionOutput {
        query_execution: Some(render(
            catalog.queries().get_query(caller, &request.query_execution_id)?,
        )),
    })
}

pub(super) fn get_many(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetQueryExecutionInput,
) -> Result<wire::BatchGetQueryExecutionOutput> {
    let (query_executions, unprocessed_query_execution_ids) = each_of(
        request.query_execution_ids,
        |id| catalog.queries().get_query(caller, id).map(render),
        |[query_execution_id, error_code, error_message]| wire::UnprocessedQueryExecutionId {
            query_execution_id,
            error_code,
            error_message,
        },
    )?;
    Ok(wire::BatchGetQueryExecutionOutput { query_executions, unprocessed_query_execution_ids })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListQueryExecutionsInput,
) -> Result<wire::ListQueryExecutionsOutput> {
    let page = page(request.next_token, request.max_results.filter(|it| *it > 0), 50);
    let listing = catalog.queries().list_queries(caller, &work_group(request.work_group), &page)?;
    Ok(wire::ListQueryExecutionsOutput {
        query_execution_ids: Some(listing.items),
        next_token: listing.next_token,
    })
}

pub(super) fn statistics(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetQueryRuntimeStatisticsInput,
) -> Result<wire::GetQueryRuntimeStatisticsOutput> {
    let query = catalog.queries().get_query(caller, &request.query_execution_id)?;
    let rows = query.outcome.scanned.map(|scanned| wire::QueryRuntimeStatisticsRows {
        input_rows: Some(scanned.rows),
        input_bytes: Some(scanned.bytes),
        output_bytes: Some(query.outcome.result_bytes),
        output_rows: Some(query.outcome.output_rows),
    });
    let statistics = wire::QueryRuntimeStatistics { timeline: Some(timeline(&query)), rows };
    Ok(wire::GetQueryRuntimeStatisticsOutput { query_runtime_statistics: Some(statistics) })
}

pub(super) fn results(
    backend: &Backend,
    caller: &Caller,
    request: wire::GetQueryResultsInput,
) -> Result<wire::GetQueryResultsOutput> {
    let of_manifest = request.query_result_type.as_deref() == Some("DATA_MANIFEST");
    let found = backend.athena.results(
        caller,
        &request.query_execution_id,
        of_manifest,
        &page(request.next_token, request.max_results, 1000),
    )?;
    let row = |values: Vec<_>| wire::Row {
        data: Some(
            values.into_iter().map(|var_char_value| wire::Datum { var_char_value }).collect(),
        ),
    };
    let result_set = wire::ResultSet {
        rows: Some(found.rows.into_iter().map(row).collect()),
        result_set_metadata: Some(wire::ResultSetMetadata {
            column_info: Some(found.columns.into_iter().map(column).collect()),
        }),
    };
    Ok(wire::GetQueryResultsOutput {
        update_count: found.update_count,
        result_set: Some(result_set),
        next_token: found.next_token,
    })
}

fn column(column: ResultColumn) -> wire::ColumnInfo {
    wire::ColumnInfo {
        catalog_name: Some("hive".into()),
        schema_name: Some(String::new()),
        table_name: Some(String::new()),
        label: Some(column.name.clone()),
        case_sensitive: Some(column.is_case_sensitive()),
        name: column.name,
        r#type: column.kind,
        precision: Some(column.precision),
        scale: Some(column.scale),
        nullable: Some("UNKNOWN".into()),
    }
}

fn timeline(query: &Query) -> wire::QueryRuntimeStatisticsTimeline {
    let total = query.ended_at.unwrap_or_else(Timestamp::now).0 - query.submitted_at.0;
    let queued =
        if query.state == QueryState::Queued { total } else { query.outcome.queued_millis };
    wire::QueryRuntimeStatisticsTimeline {
        query_queue_time_in_millis: Some(queued),
        service_pre_processing_time_in_millis: Some(0),
        query_planning_time_in_millis: Some(query.outcome.planning_millis),
        engine_execution_time_in_millis: Some(total - queued),
        service_processing_time_in_millis: Some(0),
        total_execution_time_in_millis: Some(total),
    }
}

fn render(query: Query) -> wire::QueryExecution {
    let (times, Query { request, outcome, .. }) = (timeline(&query), query.clone());
    let reason = |failure: &QueryFailure| format!("{}: {}", failure.name, failure.message);
    let error = outcome.failure.as_ref().map(|failure| wire::AthenaError {
        error_category: Some(if failure.is_the_users() { 2 } else { 1 }),
        error_type: Some(failure.number),
        retryable: Some(!failure.is_the_users()),
        error_message: Some(reason(failure)),
    });
    let cancelled =
        (query.state == QueryState::Cancelled).then(|| "Query cancelled by user".to_owned());
    let status = wire::QueryExecutionStatus {
        state: Some(query.state.word().into()),
        state_change_reason: outcome.failure.as_ref().map(reason).or(cancelled),
        submission_date_time: Some(Seconds(query.submitted_at)),
        completion_date_time: query.ended_at.map(Seconds),
        athena_error: error,
    };
    let statistics = wire::QueryExecutionStatistics {
        engine_execution_time_in_millis: times.engine_execution_time_in_millis,
        data_scanned_in_bytes: outcome.scanned.map(|it| it.bytes),
        data_manifest_location: outcome.manifest,
        total_execution_time_in_millis: times.total_execution_time_in_millis,
        query_queue_time_in_millis: times.query_queue_time_in_millis,
        service_pre_processing_time_in_millis: times.service_pre_processing_time_in_millis,
        query_planning_time_in_millis: times.query_planning_time_in_millis,
        service_processing_time_in_millis: times.service_processing_time_in_millis,
        result_reuse_information: Some(wire::ResultReuseInformation {
            reused_previous_result: outcome.reused.is_some(),
        }),
    };
    wire::QueryExecution {
        query_execution_id: Some(query.id),
        query: Some(request.text),
        statement_type: Some(query.kind),
        substatement_type: Some(query.subkind),
        managed_query_results_configuration: Some(wire::ManagedQueryResultsConfiguration {
            enabled: query.output.is_none(),
            encryption_configuration: None,
        }),
        result_configuration: Some(wire::ResultConfiguration {
            output_location: query.output,
            encryption_configuration: encryption::render(query.encryption),
            ..Default::default()
        }),
        result_reuse_configuration: Some(wire::ResultReuseConfiguration {
            result_reuse_by_age_configuration: Some(wire::ResultReuseByAgeConfiguration {
                enabled: request.reuse_minutes.is_some(),
                max_age_in_minutes: request.reuse_minutes,
            }),
        }),
        query_execution_context: Some(wire::QueryExecutionContext {
            database: request.database,
            catalog: request.catalog,
        }),
        status: Some(status),
        statistics: Some(statistics),
        work_group: Some(request.work_group),
        engine_version: Some(engine_version(None)),
        execution_parameters: None,
    }
}
