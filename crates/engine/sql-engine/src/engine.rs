//! The engine's entry points.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use lakebinder_catalog::{Catalog, Definer, PlannedView};
use lakebinder_iceberg::Iceberg;
use lakebinder_lake::Lake;
use lakebinder_model::{Caller, Timestamp};
use lakebinder_sql_scan::{FooterCache, QueryContext};
use lakebinder_sql_syntax::ast::{Expr, Query, Statement};
use lakebinder_sql_syntax::{ErrorCode, ParsedStatement, Result};

use crate::audit;
use crate::execution::Executor;
use crate::frontend::{Frontend, OutputColumn, Summary};
use crate::plan::Planner;
use crate::session::{Namespace, Session};
use crate::statements::{Execution, output_columns, text_columns};

pub struct EngineSettings {
    /// The limit for all of this node's queries together.
    pub memory_bytes: usize,
    /// The folder for data that spills. The first statement creates it.
    pub spill_folder: PathBuf,
}

/// A statement, and who runs it where.
pub struct StatementRequest<'a> {
    pub caller: &'a Caller,
    /// The current catalog. `None` is the built-in one.
    pub catalog: Option<&'a str>,
    /// The current database. `None` is `default`.
    pub database: Option<&'a str>,
    pub parsed: &'a ParsedStatement,
    /// The value of each `?`.
    pub parameters: &'a [Expr],
    /// Lets another thread stop the statement, and counts what it reads. Each statement needs its own.
    pub context: Arc<QueryContext>,
}

impl StatementRequest<'_> {
    /// Fails unless each `?` has a value.
    pub fn check_parameters(&self) -> Result<()> {
        let (expected, found) = (self.parsed.placeholders, self.parameters.len());
        if expected > 0 && expected != found {
            return ErrorCode::InvalidParameters.err(format!(
                "Incorrect number of parameters: expected {expected} but found {found}"
            ));
        }
        Ok(())
    }
}

/// One node's engine, which its frontends share.
///
/// The methods that take a statement block. Call them outside any async runtime, on a thread whose stack has
/// [`STACK_BYTES`](crate::STACK_BYTES).
pub struct Engine {
    iceberg: Iceberg,
    settings: EngineSettings,
    /// The first statement makes these, since many servers run none.
    resources: OnceLock<Result<(Executor, Arc<FooterCache>)>>,
}

impl Engine {
    pub fn new(iceberg: Iceberg, settings: EngineSettings) -> Self {
        Self { iceberg, settings, resources: OnceLock::new() }
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.iceberg.catalog
    }

    pub fn lake(&self) -> &Lake {
        &self.iceberg.lake
    }

    /// The columns that [`Self::execute`] would give. It reads no rows and changes nothing.
    ///
    /// A query is planned, so it needs the rights to read its tables, and is audited as reading them.
    /// Each parameter needs a value, which gives it its type.
    pub fn describe(&self, request: &StatementRequest<'_>) -> Result<Vec<OutputColumn>> {
        request.check_parameters()?;
        let statement = &request.parsed.statement;
        let Statement::Query(query) = statement else { return Ok(text_columns(statement)) };
        let (_, session) = self.session_for(request)?;
        let planned = Planner::new(&session, request.parameters).plan(query);
        audit::note_outcome(&session, statement, &planned);
        Ok(output_columns(&planned?))
    }

    /// Runs a statement, gives its rows to `frontend`, and has that commit its change.
    ///
    /// `PREPARE`, `EXECUTE` and `DEALLOCATE` are left to the frontend, which keeps the prepared statements.
    pub fn execute(
        &self,
        request: &StatementRequest<'_>,
        frontend: &mut dyn Frontend,
    ) -> Result<Summary> {
        request.check_parameters()?;
        let (executor, session) = self.session_for(request)?;
        let statement = &request.parsed.statement;
        let outcome =
            Execution::new(&session, executor, statement, request.parameters, frontend).run();
        audit::note_outcome(&session, statement, &outcome);
        outcome
    }

    /// Plans the query of a multi-dialect view as its definer, without running it. `data_source` is another
    /// name that the query may use for the catalog.
    pub fn describe_view(
        &self,
        definer: &Definer,
        data_source: Option<String>,
        query: &Query,
    ) -> Result<PlannedView> {
        let (executor, session) = self.session(definer.caller(), None, None, Arc::default())?;
        let database = definer.database.to_string();
        let (relation, planned) =
            Planner::new(&session, &[]).plan_definition(definer, data_source, database, query)?;
        executor.optimised(&relation.plan).map(|_| planned)
    }

    /// For the node's shutdown, after its statements have been stopped.
    pub fn remove_spill_folder(&self) {
        // The folder is not there if no statement ran.
        let _ = std::fs::remove_dir_all(&self.settings.spill_folder);
    }

    fn session_for(&self, request: &StatementRequest<'_>) -> Result<(&Executor, Session)> {
        self.session(
            request.caller,
            request.catalog,
            request.database,
            Arc::clone(&request.context),
        )
    }

    fn session(
        &self,
        caller: &Caller,
        catalog: Option<&str>,
        database: Option<&str>,
        context: Arc<QueryContext>,
    ) -> Result<(&Executor, Session)> {
        let EngineSettings { memory_bytes, spill_folder } = &self.settings;
        let start = || Ok((Executor::new(*memory_bytes, spill_folder)?, Arc::default()));
        let (executor, footers) =
            self.resources.get_or_init(start).as_ref().map_err(Clone::clone)?;
        let session = Session {
            catalog: Arc::clone(self.catalog()),
            lake: self.lake().clone(),
            iceberg: self.iceberg.clone(),
            footers: Arc::clone(footers),
            caller: caller.clone(),
            namespace: Namespace::new(catalog, database),
            has_chosen_database: database.is_some(),
            started_at: Timestamp::now(),
            context,
        };
        Ok((executor, session))
    }
}
