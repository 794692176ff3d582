//! Runs `OPTIMIZE` in a query worker, for a compaction or an optimizer. It is no Athena query, so it has a record of its own.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use lakebinder_catalog::{Permit, STATEMENT_TASK, System};
use lakebinder_model::{Caller, Error, ErrorKind, Location, Result, RewriteSettings, TableRef};
use lakebinder_sql_engine::{
    Change, Frontend, OutputColumn, QueryContext, Rewritten, STACK_BYTES, StatementRequest, Summary,
};
use lakebinder_sql_syntax::ast::{ObjectName, Statement};
use lakebinder_sql_syntax::{ErrorCode, ParsedStatement, Position, SqlError, parse_condition};
use lakebinder_tasks::{Handler, Lease, Next, Task, TaskKind, Trigger};

use crate::MaintenanceCall;

/// Fails a statement whose node has stopped renewing its lease.
pub struct StatementHandler(pub System);

impl Handler for StatementHandler {
    fn kind(&self) -> TaskKind {
        TaskKind::new(STATEMENT_TASK, Trigger::Queued)
    }

    fn run(&self, task: &Task) -> Result<Next> {
        self.0.fail_statement(&task.lease).map(|()| Next::Done)
    }
}

impl MaintenanceCall<'_> {
    /// `at` is in the caller's own catalog. Another thread can stop the statement through `context`.
    pub(crate) fn optimize(
        &self,
        at: &TableRef,
        condition: Option<&str>,
        settings: RewriteSettings,
        context: &Arc<QueryContext>,
    ) -> Result<Rewritten> {
        let lease = self.system.begin_statement(self.caller)?;
        let execute = || {
            let parts = vec![at.database.name.to_string(), at.name.to_string()];
            let table = ObjectName { parts, at: Position { line: 1, column: 1 } };
            let statement = Statement::Optimize {
                table,
                condition: condition.map(parse_condition).transpose()?,
                settings,
            };
            let request = StatementRequest {
                caller: self.caller,
                catalog: None,
                database: None,
                parsed: &ParsedStatement { statement, placeholders: 0 },
                parameters: &[],
                reads_whole_values: false,
                encryption: None,
                redshift: None,
                context: Arc::clone(context),
            };
            self.engine.execute(
                &request,
                &mut Unattended { system: self.system, caller: self.caller, lease: &lease },
            )
        };
        self.system.tasks().run_first_step(&lease, || {
            std::thread::scope(|threads| {
                let thread = std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(threads, execute);
                let thread = thread.map_err(|cause| {
                    Error::internal("No thread could be started.").caused_by(cause)
                })?;
                let summary =
                    thread.join().map_err(|_| Error::internal("The compaction failed."))?;
                summary.map(|it| it.rewritten).map_err(as_catalog_error)
            })
        })
    }
}

fn as_catalog_error(error: SqlError) -> Error {
    let kind = match error.code {
        ErrorCode::Denied => ErrorKind::AccessDenied,
        ErrorCode::Cancelled => ErrorKind::Cancelled,
        ErrorCode::IcebergCommit => ErrorKind::StaleVersion,
        _ => ErrorKind::InvalidInput,
    };
    Error::new(kind, error.message)
}

/// The frontend of a statement that gives no rows.
struct Unattended<'a> {
    system: &'a System,
    caller: &'a Caller,
    lease: &'a Lease,
}

impl Frontend for Unattended<'_> {
    fn statement_id(&self) -> Option<&str> {
        Some(self.lease.key())
    }

    fn start_result(&mut self, _: &[OutputColumn]) -> Result<(), SqlError> {
        Ok(())
    }

    fn write_batch(&mut self, _: RecordBatch) -> Result<(), SqlError> {
        ErrorCode::Internal.err("The statement gave rows that it does not have")
    }

    fn finish_result(&mut self, _: &Summary) -> Result<(), SqlError> {
        Ok(())
    }

    fn file_prefix(&self, _: &Location) -> String {
        self.lease.key().to_owned()
    }

    fn record_write(&self, folders: &[(&Permit, &Location)]) -> Result<()> {
        self.system.record_statement_write(self.lease, folders)
    }

    fn commit(&mut self, change: Change) -> Result<()> {
        self.system.commit_statement(self.caller, self.lease, change.edits.as_ref(), None)
    }
}
