//! Tables as a script's role may see them: their files, or the rows of a query as Parquet.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use lakebinder_catalog::{Permit, System};
use lakebinder_model::{Caller, Error, ErrorKind, Location, Result, TableRef};
use lakebinder_sql_engine::{
    Change, Engine, Frontend, OutputColumn, QueryContext, STACK_BYTES, StatementRequest, Summary,
    TableFiles,
};
use lakebinder_sql_scan::write::Columnar;
use lakebinder_sql_syntax::{
    ErrorCode, ParsedStatement, SqlError, ast::Statement, parse_statement,
};
use lakebinder_tasks::{Lease, while_repeating};

use crate::Jobs;

const ROW_GROUP_BYTES: usize = 32 << 20;

impl Jobs {
    /// See [`Engine::table_files`].
    pub fn table_files(
        &self,
        caller: &Caller,
        at: &TableRef,
        partitions: Option<&HashSet<Vec<Option<String>>>>,
    ) -> Result<TableFiles> {
        self.system.jobs().authorise_read(caller)?;
        self.engine.table_files(caller, at, partitions).map_err(catalog_error)
    }

    /// Runs a query in Athena's dialect on a thread of its own, which writes the rows to `out`. After a failure, the
    /// last line has its cause.
    pub fn start_read(
        &self,
        caller: Caller,
        text: String,
        mut out: impl Write + Clone + Send + 'static,
    ) -> Result<()> {
        let busy = |_| {
            Error::new(ErrorKind::Busy, "Too many scripts are reading tables through this node.")
        };
        let slot = Arc::clone(&self.reads).try_acquire_owned().map_err(busy)?;
        let (system, engine) = (self.system.clone(), Arc::clone(&self.engine));
        let work = move || {
            if let Err(error) = read(&system, &engine, &caller, &text, out.clone()) {
                let _ = writeln!(out, "\n{}", error.message().replace('\n', " "));
            }
            drop(slot);
        };
        let thread =
            std::thread::Builder::new().name("job read".into()).stack_size(STACK_BYTES).spawn(work);
        thread
            .map(drop)
            .map_err(|cause| Error::internal("No thread could be started.").caused_by(cause))
    }
}

fn catalog_error(error: SqlError) -> Error {
    let kind = if error.code == ErrorCode::Denied {
        ErrorKind::AccessDenied
    } else {
        ErrorKind::InvalidInput
    };
    Error::new(kind, error.to_string())
}

fn read(
    system: &System,
    engine: &Engine,
    caller: &Caller,
    text: &str,
    out: impl Write + Send,
) -> Result<()> {
    let parsed: ParsedStatement = parse_statement(text).map_err(catalog_error)?;
    if !matches!(parsed.statement, Statement::Query(_)) {
        return Err(Error::invalid("Only a query can be read."));
    }
    let (context, started, lease) =
        (Arc::<QueryContext>::default(), Instant::now(), system.begin_statement(caller)?);
    let request = StatementRequest {
        caller,
        catalog: None,
        database: None,
        parsed: &parsed,
        parameters: &[],
        reads_whole_values: true,
        encryption: None,
        redshift: None,
        context: Arc::clone(&context),
    };
    let watch = || match system.jobs().authorise_read(caller) {
        Err(error) if error.kind() == ErrorKind::SessionExpired => context.stop(error.into()),
        _ if started.elapsed() > engine.timeout() => {
            context.stop(ErrorCode::Cancelled.because("The read took longer than --query-timeout"));
        }
        _ => {}
    };
    let mut frontend =
        ParquetFrontend { system, caller, lease: &lease, out: Some(out), writer: None };
    let execute = || engine.execute(&request, &mut frontend).map_err(catalog_error);
    system
        .tasks()
        .run_first_step(&lease, || while_repeating(Duration::from_secs(1), watch, execute))?;
    // The footer comes last, so that a file which has one is whole.
    frontend.writer.map_or(Ok(()), |it| it.close().map_err(catalog_error))
}

struct ParquetFrontend<'a, W: Write + Send> {
    system: &'a System,
    caller: &'a Caller,
    lease: &'a Lease,
    out: Option<W>,
    writer: Option<Columnar<W>>,
}

impl<W: Write + Send> Frontend for ParquetFrontend<'_, W> {
    fn statement_id(&self) -> Option<&str> {
        Some(self.lease.key())
    }

    fn start_result(&mut self, columns: &[OutputColumn]) -> Result<(), SqlError> {
        let columns = Vec::from_iter(columns.iter().map(|it| (it.name.clone(), it.kind.clone())));
        self.writer = self.out.take().map(|out| Columnar::parquet(out, &columns)).transpose()?;
        Ok(())
    }

    fn write_batch(&mut self, batch: RecordBatch) -> Result<(), SqlError> {
        let writer = self
            .writer
            .as_mut()
            .ok_or_else(|| ErrorCode::Internal.because("Rows came before their columns"))?;
        writer.write(batch.columns())?;
        if writer.buffered() > ROW_GROUP_BYTES { writer.flush() } else { Ok(()) }
    }

    fn finish_result(&mut self, _: &Summary) -> Result<(), SqlError> {
        Ok(())
    }

    fn file_prefix(&self, _: &Location) -> String {
        self.lease.key().to_owned()
    }

    fn record_write(&self, _: &[(&Permit, &Location)]) -> Result<()> {
        Err(Error::internal("A query wrote files."))
    }

    fn commit(&mut self, _: Change) -> Result<()> {
        self.system.commit_statement(self.caller, self.lease, None, None)
    }
}
