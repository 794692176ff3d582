//! Runs one query and records its outcome in the store.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lakebinder_catalog::{Admission, QueryEnd, System};
use lakebinder_model::{Caller, ErrorKind, Query, QueryFailure, QueryOutcome, Timestamp};
use lakebinder_sql_engine::QueryContext;
use lakebinder_sql_engine::StatementRequest;
use lakebinder_sql_syntax::ast::{Expr, Statement};
use lakebinder_sql_syntax::{ErrorCode, ParsedStatement, Result, parse_parameter, parse_statement};

use crate::failure::failure_of;
use crate::frontend::QueryFrontend;
use crate::{Shared, prepared};

/// It waits as text, since a syntax tree can take a hundred times as much memory.
pub(crate) struct Job {
    pub caller: Caller,
    pub query: Query,
    pub admission: Admission,
    /// What an `EXECUTE` named when the query was started.
    pub prepared_text: Option<String>,
}

impl Job {
    pub fn run(self, shared: &Shared, context: Arc<QueryContext>) {
        let queued_millis = Timestamp::now().0 - self.query.submitted_at.0;
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.execute(shared, &context, queued_millis)));
        let Err(error) = outcome.unwrap_or_else(|_| {
            ErrorCode::Internal
                .err(format!("Internal error. Please report it with query id {}", self.query.id))
        }) else {
            return;
        };
        let failure = failure_of(&error);
        // The message stays out of the log, because it may quote data.
        tracing::info!(query = self.query.id, error = failure.name, "query failed");
        let outcome =
            QueryOutcome { queued_millis, scanned: context.scanned(), ..QueryOutcome::default() };
        fail(&shared.system, &self.caller, &self.query.id, failure, outcome);
    }

    /// The statement, and the values of its parameters.
    fn parse(&self) -> Result<(ParsedStatement, Vec<Expr>)> {
        let request = &self.query.request;
        let given =
            || request.parameters.iter().flatten().map(|text| parse_parameter(text)).collect();
        let parsed = parse_statement(&request.text)?;
        let (Statement::Execute { arguments, .. }, Some(text)) =
            (explained(&parsed.statement), &self.prepared_text)
        else {
            return Ok((parsed, given()));
        };
        let mut named = parse_statement(text)?;
        if let Statement::Explain(explain, _) = parsed.statement {
            named.statement = Statement::Explain(explain, named.statement.into());
        }
        Ok((named, if arguments.is_empty() { given() } else { arguments.clone() }))
    }

    fn execute(
        &self,
        shared: &Shared,
        context: &Arc<QueryContext>,
        queued_millis: i64,
    ) -> Result<()> {
        if let Some(max) = self.admission.settings.max_scanned_bytes {
            let message = format!("Bytes scanned limit was exceeded: the workgroup allows {max}");
            context.limit_scanned_bytes(max, ErrorCode::Limit.because(message));
        }
        // The call that started the query has its own audit record.
        let caller = Caller { trace: Arc::default(), ..self.caller.clone() };
        let (parsed, parameters) = self.parse()?;
        let mut frontend =
            QueryFrontend::new(shared, self, &parsed.statement, &caller, context, queued_millis);
        let given = &self.query.request;
        let request = StatementRequest {
            caller: &caller,
            catalog: given.catalog.as_deref().map(unquoted),
            database: given.database.as_deref().map(unquoted),
            parsed: &parsed,
            parameters: &parameters,
            reads_whole_values: false,
            encryption: self.query.encryption.as_ref(),
            context: Arc::clone(context),
            redshift: None,
        };
        let (system, work_group) = (&shared.system, given.work_group.as_str());
        match &parsed.statement {
            Statement::Prepare { name, text } => {
                prepared::run(system, &request, &mut frontend, prepared::CREATE, || {
                    prepared::put(system, &caller, work_group, name, text)
                })
            }
            Statement::Deallocate(name) => {
                prepared::run(system, &request, &mut frontend, prepared::DELETE, || {
                    prepared::delete(system, &caller, work_group, name)
                })
            }
            _ => shared.engine.execute(&request, &mut frontend).map(drop),
        }
    }
}

/// Athena also takes the request's catalog and database in quotes, and awswrangler sends them so.
fn unquoted(name: &str) -> &str {
    let inside = |quote| name.strip_prefix(quote)?.strip_suffix(quote);
    inside('`').or(inside('"')).unwrap_or(name)
}

/// Records a failure. If even that fails, the query's lease runs out, and any node then fails it.
pub(crate) fn fail(
    system: &System,
    caller: &Caller,
    id: &str,
    failure: QueryFailure,
    outcome: QueryOutcome,
) {
    let ending = QueryEnd {
        outcome: QueryOutcome { failure: Some(failure), ..outcome },
        ..QueryEnd::default()
    };
    if let Err(error) = system.end_query(caller, id, &ending)
        && error.kind() != ErrorKind::Cancelled
    {
        tracing::warn!(
            query = id,
            cause = error.for_log(),
            "the failure of a query could not be recorded"
        );
    }
}

/// The statement itself, or the one that it explains.
pub(crate) fn explained(statement: &Statement) -> &Statement {
    if let Statement::Explain(_, inner) = statement { inner } else { statement }
}
