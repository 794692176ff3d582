//! Takes queries in, and sees each to its end.

mod audit;
mod job;
mod queue;
mod validation;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lakebinder_catalog::{Catalog, NewQuery, PageRequest};
use lakebinder_iceberg::Iceberg;
use lakebinder_model::{Caller, Error, QueryRequest, Timestamp};

use self::job::Job;
use self::queue::Queue;
pub use self::validation::Validator;
use crate::error::{Fault, Result, SqlError};
use crate::execution::{Runner, STACK_BYTES};
use crate::results::{self, ResultPage};
use crate::scan::Footers;
use crate::session::{Control, Namespace, Session};
use crate::statements::kind_of;
use crate::syntax::ast::{Expr, Statement};
use crate::syntax::{self, Parsed};

pub struct EngineSettings {
    /// For all of this node's queries together.
    pub memory_bytes: usize,
    /// Made when a query first runs. Files that spill go there.
    pub spill_folder: PathBuf,
    pub most_running: usize,
    /// From when a query was sent.
    pub longest: Duration,
}

/// Why a query was not even taken in.
#[derive(Debug)]
pub enum Refusal {
    Malformed(SqlError),
    TooMany(String),
    Catalog(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Catalog(error)
    }
}

pub struct Engine(Arc<Shared>);

struct Shared {
    catalog: Arc<Catalog>,
    iceberg: Iceberg,
    settings: EngineSettings,
    /// Made by the first query, since many servers run none.
    resources: OnceLock<Result<(Runner, Arc<Footers>)>>,
    queue: Queue,
}

impl Engine {
    pub fn new(iceberg: Iceberg, settings: EngineSettings) -> Self {
        Self(Arc::new(Shared {
            catalog: Arc::clone(&iceberg.catalog),
            iceberg,
            settings,
            resources: OnceLock::new(),
            queue: Queue::default(),
        }))
    }

    /// Returns the query's id as soon as it is recorded.
    pub fn start(
        &self,
        caller: &Caller,
        request: &QueryRequest,
        token: Option<&str>,
    ) -> Result<String, Refusal> {
        let (Parsed { statement, placeholders }, parameters) =
            with_deep_stack(|| self.understand(caller, request))?;
        let (kind, subkind, file) = kind_of(&statement);
        let state = self.0.queue.state_of_next(self.0.settings.most_running)?;
        let (query, admission) = self
            .0
            .catalog
            .start_query(caller, &NewQuery { request, token, kind, subkind, file, state })?;
        let id = query.id.clone();
        if let Some(admission) = admission {
            queue::submit(
                &self.0,
                Job {
                    caller: caller.clone(),
                    query,
                    admission,
                    statement,
                    placeholders,
                    parameters,
                },
            );
        }
        Ok(id)
    }

    /// An `EXECUTE` becomes the statement that it names.
    fn understand(
        &self,
        caller: &Caller,
        request: &QueryRequest,
    ) -> Result<(Parsed, Vec<Expr>), Refusal> {
        let parsed = syntax::statement(&request.text).map_err(Refusal::Malformed)?;
        let given =
            || request.parameters.iter().flatten().map(|text| syntax::parameter(text)).collect();
        let Statement::Execute { name, arguments } = parsed.statement else {
            return Ok((parsed, given()));
        };
        let reader = caller.doing(&["athena:GetPreparedStatement"]);
        let prepared =
            self.0.catalog.get_prepared_statement(&reader, &request.work_group, &name)?;
        let parsed = syntax::statement(&prepared.text).map_err(Refusal::Malformed)?;
        Ok((parsed, if arguments.is_empty() { given() } else { arguments }))
    }

    /// Returns once a query of this node has ended, or is a second old.
    pub async fn wait_if_young(&self, id: &str) {
        self.0.queue.wait_if_young(id).await;
    }

    pub fn stop(&self, caller: &Caller, id: &str) -> Result<(), Error> {
        self.0.catalog.stop_query(caller, id)?;
        self.0.queue.stop(id, Fault::Cancelled.because("The query was stopped"));
        Ok(())
    }

    /// With `of_manifest`, the rows are the files that the query wrote.
    pub fn results(
        &self,
        caller: &Caller,
        id: &str,
        of_manifest: bool,
        page: &PageRequest,
    ) -> Result<ResultPage, Error> {
        results::page(&self.0.catalog, &self.0.iceberg.lake, caller, id, of_manifest, page)
    }

    /// Fails the queries that have not ended, and gives them a moment to take their files back.
    pub fn shut_down(&self) {
        queue::shut_down(&self.0);
        // It holds only what has spilled, and is not there if no query ran.
        let _ = std::fs::remove_dir_all(&self.0.settings.spill_folder);
    }
}

impl Shared {
    /// With the catalog and the database that the caller has chosen.
    fn session(
        &self,
        caller: &Caller,
        (catalog, database): (Option<&str>, Option<&str>),
        control: Arc<Control>,
    ) -> Result<(&Runner, Session)> {
        let start = || {
            Ok((
                Runner::new(self.settings.memory_bytes, &self.settings.spill_folder)?,
                Arc::default(),
            ))
        };
        let (runner, footers) = self.resources.get_or_init(start).as_ref().map_err(Clone::clone)?;
        let session = Session {
            catalog: Arc::clone(&self.catalog),
            lake: self.iceberg.lake.clone(),
            iceberg: self.iceberg.clone(),
            footers: Arc::clone(footers),
            caller: caller.clone(),
            namespace: Namespace::of_request(catalog, database),
            started_at: Timestamp::now(),
            control,
        };
        Ok((runner, session))
    }
}

/// Whether a statement parses, and is of a kind that can be prepared.
pub fn check_preparable(text: &str) -> Result<(), Refusal> {
    with_deep_stack(|| syntax::check_preparable(text).map_err(Refusal::Malformed))
}

fn with_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Refusal> + Send,
) -> Result<T, Refusal> {
    std::thread::scope(|threads| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, work);
        let thread = thread
            .map_err(|cause| Error::internal("No thread could be started.").caused_by(cause))?;
        thread.join().map_err(|_| Error::internal("The statement could not be parsed."))?
    })
}
