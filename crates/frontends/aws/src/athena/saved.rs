//! Named queries and prepared statements.

use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, NamedQuery, PreparedStatement, Result, Timestamp};

use super::{each_of, missing_as, wire, work_group};
use crate::error::AwsError;
use crate::members::page;
use crate::operations::Backend;
use crate::wire::Seconds;

const NO_STATEMENT: &str = "ResourceNotFoundException";

pub(super) fn create_query(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateNamedQueryInput,
) -> Result<wire::CreateNamedQueryOutput> {
    let query = NamedQuery {
        account: caller.account(),
        id: String::new(),
        work_group: work_group(request.work_group),
        name: request.name,
        description: request.description,
        database: request.database,
        text: request.query_string,
    };
    Ok(wire::CreateNamedQueryOutput {
        named_query_id: Some(catalog.queries().create_named_query(
            caller,
            query,
            request.client_request_token.as_deref(),
        )?),
    })
}

fn query(
    NamedQuery { id, work_group, name, description, database, text, .. }: NamedQuery,
) -> wire::NamedQuery {
    wire::NamedQuery {
        name,
        description,
        database,
        query_string: text,
        named_query_id: Some(id),
        work_group: Some(work_group),
    }
}

pub(super) fn get_query(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetNamedQueryInput,
) -> Result<wire::GetNamedQueryOutput> {
    Ok(wire::GetNamedQueryOutput {
        named_query: Some(query(
            catalog.queries().get_named_query(caller, &request.named_query_id)?,
        )),
    })
}

pub(super) fn get_queries(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetNamedQueryInput,
) -> Result<wire::BatchGetNamedQueryOutput> {
    let (named_queries, unprocessed_named_query_ids) = each_of(
        request.named_query_ids,
        |id| catalog.queries().get_named_query(caller, id).map(query),
        |[named_query_id, error_code, error_message]| wire::UnprocessedNamedQueryId {
            named_query_id,
            error_code,
            error_message,
        },
    )?;
    Ok(wire::BatchGetNamedQueryOutput { named_queries, unprocessed_named_query_ids })
}

pub(super) fn list_queries(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListNamedQueriesInput,
) -> Result<wire::ListNamedQueriesOutput> {
    let page = page(request.next_token, request.max_results.filter(|it| *it > 0), 50);
    let listing =
        catalog.queries().list_named_queries(caller, &work_group(request.work_group), &page)?;
    Ok(wire::ListNamedQueriesOutput {
        named_query_ids: Some(listing.items.into_iter().map(|it| it.id).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update_query(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateNamedQueryInput,
) -> Result<wire::UpdateNamedQueryOutput> {
    let wire::UpdateNamedQueryInput { named_query_id, name, description, query_string } = request;
    catalog
        .queries()
        .update_named_query(caller, &named_query_id, &name, description.as_deref(), &query_string)
        .map(|()| Default::default())
}

pub(super) fn delete_query(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteNamedQueryInput,
) -> Result<wire::DeleteNamedQueryOutput> {
    catalog
        .queries()
        .delete_named_query(caller, &request.named_query_id)
        .map(|()| Default::default())
}

fn checked_statement(
    caller: &Caller,
    [work_group, name, text]: [String; 3],
    description: Option<String>,
) -> Result<PreparedStatement, AwsError> {
    lakebinder_athena::check_preparable(&text)?;
    Ok(PreparedStatement {
        account: caller.account(),
        work_group,
        name,
        description,
        text,
        updated_at: Timestamp::now(),
    })
}

pub(super) fn create_statement(
    backend: &Backend,
    caller: &Caller,
    request: wire::CreatePreparedStatementInput,
) -> Result<wire::CreatePreparedStatementOutput, AwsError> {
    let statement = checked_statement(
        caller,
        [request.work_group, request.statement_name, request.query_statement],
        request.description,
    )?;
    Ok(backend
        .queries()
        .put_prepared_statement(caller, &statement, false)
        .map(|()| Default::default())?)
}

pub(super) fn update_statement(
    backend: &Backend,
    caller: &Caller,
    request: wire::UpdatePreparedStatementInput,
) -> Result<wire::UpdatePreparedStatementOutput, AwsError> {
    let statement = checked_statement(
        caller,
        [request.work_group, request.statement_name, request.query_statement],
        request.description,
    )?;
    backend
        .queries()
        .put_prepared_statement(caller, &statement, true)
        .map(|()| Default::default())
        .map_err(missing_as(NO_STATEMENT))
}

fn statement(statement: PreparedStatement) -> wire::PreparedStatement {
    wire::PreparedStatement {
        statement_name: Some(statement.name),
        query_statement: Some(statement.text),
        work_group_name: Some(statement.work_group),
        description: statement.description,
        last_modified_time: Some(Seconds(statement.updated_at)),
    }
}

pub(super) fn get_statement(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetPreparedStatementInput,
) -> Result<wire::GetPreparedStatementOutput, AwsError> {
    let found = catalog
        .queries()
        .get_prepared_statement(caller, &request.work_group, &request.statement_name)
        .map_err(missing_as(NO_STATEMENT))?;
    Ok(wire::GetPreparedStatementOutput { prepared_statement: Some(statement(found)) })
}

pub(super) fn get_statements(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetPreparedStatementInput,
) -> Result<wire::BatchGetPreparedStatementOutput> {
    catalog.athena().get_work_group(caller, &request.work_group)?;
    let (prepared_statements, unprocessed_prepared_statement_names) = each_of(
        request.prepared_statement_names,
        |name| {
            catalog
                .queries()
                .get_prepared_statement(caller, &request.work_group, name)
                .map(statement)
        },
        |[statement_name, error_code, error_message]| wire::UnprocessedPreparedStatementName {
            statement_name,
            error_code,
            error_message,
        },
    )?;
    Ok(wire::BatchGetPreparedStatementOutput {
        prepared_statements,
        unprocessed_prepared_statement_names,
    })
}

pub(super) fn list_statements(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListPreparedStatementsInput,
) -> Result<wire::ListPreparedStatementsOutput> {
    let listing = catalog.queries().list_prepared_statements(
        caller,
        &request.work_group,
        &page(request.next_token, request.max_results, 50),
    )?;
    let summary = |it: PreparedStatement| wire::PreparedStatementSummary {
        statement_name: Some(it.name),
        last_modified_time: Some(Seconds(it.updated_at)),
    };
    Ok(wire::ListPreparedStatementsOutput {
        prepared_statements: Some(listing.items.into_iter().map(summary).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn delete_statement(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeletePreparedStatementInput,
) -> Result<wire::DeletePreparedStatementOutput, AwsError> {
    catalog
        .queries()
        .delete_prepared_statement(caller, &request.work_group, &request.statement_name)
        .map(|()| Default::default())
        .map_err(missing_as(NO_STATEMENT))
}
