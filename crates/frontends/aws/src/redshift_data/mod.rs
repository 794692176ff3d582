//! The Redshift Data API.

mod operations;
mod results;

use std::time::Duration;

use lakebinder_catalog::Catalog;
use lakebinder_model::redshift::{DATABASE, DataStatement, DatabaseUser, SubStatement};
use lakebinder_model::{Caller, Error, Result};
use lakebinder_redshift::DataRequest;

pub(crate) use operations::OPERATIONS;

use crate::generated::redshift_data as wire;
use crate::members::page;
use crate::operations::Backend;
use crate::wire::Seconds;

/// The two calls differ in their texts alone, but have types of their own.
macro_rules! submit {
    ($backend:ident, $caller:ident, $request:ident, $texts:expr, $mode:expr, $output:ident) => {{
        if $request.with_event == Some(true) {
            return Err(Error::invalid(
                "WithEvent is not supported by lakebinder. Poll DescribeStatement.",
            ));
        }
        let mode: Option<bool> = $mode;
        let request = DataRequest {
            texts: $texts,
            is_batch: mode.is_some(),
            commits_each: mode == Some(true),
            parameters: $request
                .parameters
                .into_iter()
                .flatten()
                .map(|it| (it.name, it.value))
                .collect(),
            name: $request.statement_name,
            cluster: $request.cluster_identifier,
            workgroup: $request.workgroup_name,
            database: $request.database,
            user: $request.db_user,
            session_id: $request.session_id,
            keep_alive: $request
                .session_keep_alive_seconds
                .map(|it| Duration::from_secs(it.unsigned_abs().into())),
            token: $request.client_token,
            is_csv: $request.result_format.as_deref() == Some("CSV"),
        };
        let statement = $backend.redshift.execute_statement($caller, &request)?;
        Ok(wire::$output {
            id: Some(statement.id),
            created_at: Some(Seconds(statement.created_at)),
            cluster_identifier: statement.cluster,
            workgroup_name: statement.workgroup,
            db_user: Some(DatabaseUser::of_principal(&$caller.principal).name),
            database: Some(DATABASE.into()),
            session_id: statement.session_id,
            status: Some(statement.status.word()),
            ..Default::default()
        })
    }};
}

fn execute(
    backend: &Backend,
    caller: &Caller,
    request: wire::ExecuteStatementInput,
) -> Result<wire::ExecuteStatementOutput> {
    submit!(backend, caller, request, vec![request.sql], None, ExecuteStatementOutput)
}

fn execute_batch(
    backend: &Backend,
    caller: &Caller,
    request: wire::BatchExecuteStatementInput,
) -> Result<wire::BatchExecuteStatementOutput> {
    let commits_each = request.execution_mode.as_deref() == Some("AUTO_COMMIT");
    submit!(backend, caller, request, request.sqls, Some(commits_each), BatchExecuteStatementOutput)
}

/// A part of a batch has the batch's id, a colon and its number.
fn split_id(id: &str) -> (&str, Option<usize>) {
    id.split_once(':').map_or((id, None), |(batch, part)| (batch, Some(part.parse().unwrap_or(0))))
}

fn parameters(statement: &DataStatement) -> Option<Vec<wire::SqlParameter>> {
    let all = statement
        .parameters
        .iter()
        .cloned()
        .map(|(name, value)| wire::SqlParameter { name, value });
    Some(Vec::from_iter(all)).filter(|it| !it.is_empty())
}

fn result_format(statement: &DataStatement) -> String {
    if statement.is_csv { "CSV" } else { "JSON" }.into()
}

fn describe(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DescribeStatementRequest,
) -> Result<wire::DescribeStatementResponse> {
    let (id, wanted) = split_id(&request.id);
    let statement = catalog.redshift().get_statement(caller, id)?;
    let render = |(at, part): (usize, &SubStatement)| wire::SubStatementData {
        id: format!("{id}:{}", at + 1),
        duration: Some(part.nanos),
        error: statement.error.clone().filter(|_| part.status == statement.status),
        status: Some(part.status.word()),
        created_at: Some(Seconds(statement.created_at)),
        updated_at: Some(Seconds(statement.updated_at)),
        query_string: Some(part.text.clone()),
        result_rows: Some(part.rows),
        result_size: Some(part.result.as_ref().map_or(part.rows.min(0), |it| it.bytes)),
        has_result_set: Some(part.result.is_some()),
    };
    let mut parts = Vec::from_iter(
        statement
            .parts
            .iter()
            .enumerate()
            .filter(|it| wanted.is_none_or(|number| number == it.0 + 1))
            .map(render),
    );
    if parts.is_empty() {
        return Err(Error::not_found("The batch has no statement of that number."));
    }
    let (duration, has_result_set) = (
        parts
            .iter()
            .filter_map(|it| it.duration)
            .fold(-1, |sum: i64, it| if it < 0 { sum } else { sum.max(0) + it }),
        parts.iter().any(|it| it.has_result_set == Some(true)),
    );
    let only = (!statement.is_batch || wanted.is_some()).then(|| parts.remove(0));
    let own = only.as_ref().filter(|_| wanted.is_some());
    Ok(wire::DescribeStatementResponse {
        id: request.id.clone(),
        db_user: Some(DatabaseUser::of_principal(&caller.principal).name),
        database: Some(DATABASE.into()),
        duration: Some(duration),
        error: own.map_or(statement.error.clone(), |it| it.error.clone()),
        status: own.map_or(Some(statement.status.word()), |it| it.status.clone()),
        created_at: Some(Seconds(statement.created_at)),
        updated_at: Some(Seconds(statement.updated_at)),
        has_result_set: Some(has_result_set),
        result_rows: only.as_ref().map_or(Some(-1), |it| it.result_rows),
        result_size: only.as_ref().map_or(Some(-1), |it| it.result_size),
        query_parameters: parameters(&statement),
        result_format: Some(result_format(&statement)),
        execution_mode: statement
            .is_batch
            .then(|| if statement.commits_each { "AUTO_COMMIT" } else { "TRANSACTION" }.into()),
        sub_statements: only.is_none().then_some(parts),
        query_string: only.and_then(|it| it.query_string),
        cluster_identifier: statement.cluster,
        workgroup_name: statement.workgroup,
        session_id: statement.session_id,
    })
}

fn cancel(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CancelStatementRequest,
) -> Result<wire::CancelStatementResponse> {
    catalog
        .redshift()
        .cancel_statement(caller, split_id(&request.id).0)
        .map(|()| wire::CancelStatementResponse { status: Some(true) })
}

/// As on AWS, it lists the finished statements unless it is given another status.
fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListStatementsRequest,
) -> Result<wire::ListStatementsResponse> {
    if request.role_level == Some(false) && caller.principal.session().is_some() {
        return Err(Error::invalid(
            "RoleLevel must be true: the sessions of a role share its statements.",
        ));
    }
    let status = request.status.as_deref().unwrap_or("FINISHED");
    let keep = |it: &DataStatement| {
        (status == "ALL" || status == it.status.word())
            && request
                .statement_name
                .as_ref()
                .is_none_or(|start| it.name.as_ref().is_some_and(|name| name.starts_with(start)))
            && request.database.as_ref().is_none_or(|name| name == DATABASE)
            && (request.cluster_identifier.is_none() || request.cluster_identifier == it.cluster)
            && (request.workgroup_name.is_none() || request.workgroup_name == it.workgroup)
    };
    let listing = catalog.redshift().list_statements(
        caller,
        keep,
        &page(request.next_token.clone(), request.max_results.filter(|it| *it > 0), 100),
    )?;
    let render = |it: DataStatement| wire::StatementData {
        query_string: it.parts.first().filter(|_| !it.is_batch).map(|it| it.text.clone()),
        query_strings: it.is_batch.then(|| it.parts.iter().map(|it| it.text.clone()).collect()),
        status: Some(it.status.word()),
        created_at: Some(Seconds(it.created_at)),
        updated_at: Some(Seconds(it.updated_at)),
        query_parameters: parameters(&it),
        is_batch_statement: Some(it.is_batch),
        result_format: Some(result_format(&it)),
        statement_name: it.name,
        session_id: it.session_id,
        id: it.id,
    };
    Ok(wire::ListStatementsResponse {
        statements: listing.items.into_iter().map(render).collect(),
        next_token: listing.next_token,
    })
}
