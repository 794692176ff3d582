//! The engine's entry points.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lakebinder_catalog::{Catalog, Definer, PlannedView};
use lakebinder_iceberg::Iceberg;
use lakebinder_lake::Lake;
use lakebinder_model::{Caller, Encryption, Timestamp, ViewPlan};
use lakebinder_sql_scan::QueryContext;
use lakebinder_sql_syntax::ast::{Expr, Query, Statement};
use lakebinder_sql_syntax::{Dialect, ErrorCode, ParsedStatement, Result, Type};
use lakebinder_sql_worker::remote::Cluster;
use lakebinder_sql_worker::{Pool, PoolSettings};

use crate::audit;
use crate::frontend::{Frontend, OutputColumn, Summary};
use crate::redshift::{RedshiftRequest, WriteTarget};
use crate::session::{Namespace, Session};
use crate::statements::{Execution, output_columns, text_columns};
use crate::worker::{Worker, Workers};

pub struct EngineSettings {
    pub workers: PoolSettings,
    /// The workers on other machines, if there are any.
    pub cluster: Option<Cluster>,
    /// The most that a statement may take, once it runs.
    pub timeout: Duration,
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
    /// That of the files which it writes.
    pub encryption: Option<&'a Encryption>,
    /// Lets another thread stop the statement, and counts what it reads. Each statement needs its own.
    pub context: Arc<QueryContext>,
    /// Set for a statement in Redshift's dialect.
    pub redshift: Option<Arc<RedshiftRequest>>,
    /// Whether tables give what Athena would cut: microseconds, and text that is longer than its column.
    pub reads_whole_values: bool,
}

pub struct Description {
    pub columns: Vec<OutputColumn>,
    /// The types that the statement has given to parameters, by their positions.
    pub parameters: BTreeMap<usize, Type>,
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
    workers: Workers,
    timeout: Duration,
}

impl Engine {
    pub fn new(
        iceberg: Iceberg,
        EngineSettings { workers, cluster, timeout }: EngineSettings,
    ) -> Self {
        let (spill_folder, pool) = (workers.spill_folder.clone(), Pool::new(workers));
        Self { iceberg, workers: Workers { pool, cluster, spill_folder }, timeout }
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.iceberg.catalog
    }

    pub fn iceberg(&self) -> &Iceberg {
        &self.iceberg
    }

    /// The most that a statement may take.
    pub fn timeout(&self) -> Duration {
        self.timeout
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
        let session = self.session_for(request);
        let planned = Worker::new(&self.workers, &session, request.parameters).plan(query);
        audit::note_outcome(&session, statement, &planned);
        Ok(output_columns(&planned?))
    }

    /// As [`Self::describe`], also for a statement that writes rows. A parameter can be `DEFAULT`, for which the statement
    /// then finds a type. `frontend` is not called.
    pub fn describe_parameters(
        &self,
        request: &StatementRequest<'_>,
        frontend: &mut dyn Frontend,
    ) -> Result<Description> {
        let (session, statement) = (self.session_for(request), &request.parsed.statement);
        let worker = Worker::new(&self.workers, &session, request.parameters);
        let described = Execution::new(&session, worker, statement, frontend).description();
        if described.is_err() {
            audit::note_outcome(&session, statement, &described);
        }
        described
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
        frontend.statement_id().inspect(|id| request.context.identify(id));
        let session = self.session_for(request);
        let statement = &request.parsed.statement;
        let outcome = Execution::new(
            &session,
            Worker::new(&self.workers, &session, request.parameters),
            statement,
            frontend,
        )
        .run();
        audit::note_outcome(&session, statement, &outcome);
        outcome
    }

    /// Plans the query of a multi-dialect view as its definer, without running it. `data_source` is another
    /// name that the query may use for the catalog.
    pub fn describe_view(
        &self,
        definer: &Definer,
        data_source: Option<String>,
        (dialect, query): (Dialect, &Query),
    ) -> Result<PlannedView> {
        let session =
            Session { dialect, ..self.session(definer.caller(), None, None, Arc::default()) };
        let plan = ViewPlan {
            catalog: data_source,
            database: definer.database.to_string(),
            ..ViewPlan::default()
        };
        Worker::new(&self.workers, &session, &[]).plan_definition(definer, plan, query)
    }

    /// Kills the node's workers, and removes what they have spilled.
    pub fn shut_down(&self) {
        self.workers.pool.shut_down();
    }

    fn session_for(&self, request: &StatementRequest<'_>) -> Session {
        let context = Arc::clone(&request.context);
        let mut session = self.session(request.caller, request.catalog, request.database, context);
        session.lake = self.lake().encrypting(request.encryption);
        session.iceberg.lake = session.lake.clone();
        session.reads_whole_values = request.reads_whole_values;
        if let Some(redshift) = &request.redshift {
            (session.dialect, session.redshift) = (Dialect::Redshift, Some(Arc::clone(redshift)));
            if let Some(WriteTarget::External(catalog, _)) = redshift.target {
                session.namespace.home = catalog;
            }
        }
        session
    }

    pub(crate) fn session(
        &self,
        caller: &Caller,
        catalog: Option<&str>,
        database: Option<&str>,
        context: Arc<QueryContext>,
    ) -> Session {
        Session {
            catalog: Arc::clone(self.catalog()),
            lake: self.lake().clone(),
            iceberg: self.iceberg.clone(),
            timeout: self.timeout,
            caller: caller.clone(),
            namespace: Namespace::new(catalog, database),
            has_chosen_database: database.is_some(),
            started_at: Timestamp::now(),
            context,
            dialect: Dialect::Athena,
            redshift: None,
            reads_whole_values: false,
        }
    }
}
