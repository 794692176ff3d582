//! A statement's use of a query worker: the jobs that it gives, and the answers to the worker's requests.

mod definers;
mod information;
mod inputs;
mod names;
mod output;
mod remote;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lakebinder_catalog::{Definer, OpenTable, PlannedView};
use lakebinder_model::redshift::DATABASE;
use lakebinder_model::{Column, Lineage, ObjectId, ViewPlan};
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_functions::{Value, codec};
use lakebinder_sql_scan::iceberg::ChangedTable;
use lakebinder_sql_scan::write::{DeleteFormat, WriteSpec};
use lakebinder_sql_scan::{PruningPredicate, TableSpec};
use lakebinder_sql_syntax::ast::{Expr, Query, RowChange};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};
use lakebinder_sql_worker::protocol::{
    self, FromWorker, Job, PlannedColumn, Prepared, Request, Target, ToWorker, Tuning,
};
use lakebinder_sql_worker::remote::Cluster;
use lakebinder_sql_worker::{Lease, Pool};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use self::inputs::Inputs;
pub use self::inputs::InputsDigest;
use self::names::Names;
use self::output::Attempt;
pub(crate) use self::output::{FileStore, Output};
use crate::session::Session;
use crate::statements::named_columns;

/// Each time that rows prove too wide, a batch gets this many times fewer.
const BATCH_DIVISOR: usize = 16;

/// What a node runs its queries on.
pub(crate) struct Workers {
    pub pool: Pool,
    pub cluster: Option<Cluster>,
    pub spill_folder: PathBuf,
}

/// It takes a process from the pool at the first job, since many statements have none.
pub(crate) struct Worker<'a> {
    workers: &'a Workers,
    session: &'a Session,
    parameters: &'a [Expr],
    /// `None` also while the process is on a job, so that it is killed if the job is given up.
    lease: RefCell<Option<Lease>>,
    names: RefCell<Names>,
    inputs: Inputs,
    /// Each remote worker writes files of its own, which would split a bucket, or what OPTIMIZE merges.
    pub has_one_writer: bool,
}

impl<'a> Worker<'a> {
    pub fn new(workers: &'a Workers, session: &'a Session, parameters: &'a [Expr]) -> Self {
        Self {
            workers,
            session,
            parameters,
            lease: RefCell::default(),
            names: Names::new(session).into(),
            inputs: Inputs::new(),
            has_one_writer: false,
        }
    }

    /// Covers the tables' versions and definitions, the caller's rights on them, and the files that have been listed.
    pub fn inputs_digest(&self) -> Result<InputsDigest> {
        Ok([self.inputs.digest(), codec::encode(&self.names.borrow().versions)?].concat())
    }

    pub fn spill_folder(&self) -> &'a Path {
        &self.workers.spill_folder
    }

    /// The value is NULL unless the expression is constant.
    pub fn constant(&self, expr: &Expr) -> Result<(Value<'static>, Type)> {
        self.job(Job::Constant(expr.clone()))
    }

    /// Later jobs work on this query.
    pub fn plan(&self, query: &Query) -> Result<Vec<PlannedColumn>> {
        self.job(Job::Plan { query: query.clone().into(), scope: Names::OUTERMOST, is_view: false })
    }

    /// Plans the rows for a table, of whose columns the query fills the named ones.
    pub fn plan_insert(
        &self,
        query: &Query,
        targets: &[Target],
        named: Option<&[String]>,
    ) -> Result<Vec<PlannedColumn>> {
        self.job(Job::PlanInsert {
            query: query.clone().into(),
            targets: targets.to_vec(),
            named: named.map(<[_]>::to_vec),
        })
    }

    pub fn parameter_types(&self) -> Result<BTreeMap<usize, Type>> {
        self.job(Job::ParameterTypes)
    }

    /// Plans a view that replaces `old`, which it may not use.
    pub fn plan_view(&self, query: &Query, old: Option<ObjectId>) -> Result<Vec<PlannedColumn>> {
        let scope = self.names.borrow_mut().scope_without(old);
        self.job(Job::Plan { query: query.clone().into(), scope, is_view: true })
    }

    /// Validates a text for a multi-dialect view.  `plan` says what its names mean.
    pub fn plan_definition(
        &self,
        definer: &Definer,
        mut plan: ViewPlan,
        query: &Query,
    ) -> Result<PlannedView> {
        let scope = self.names.borrow_mut().scope_to_validate(definer, &plan);
        let planned: Vec<_> =
            self.job(Job::Plan { query: query.clone().into(), scope, is_view: true })?;
        let columns = named_columns(&planned, None)?;
        plan.types = columns.iter().map(|(_, kind)| kind.to_string()).collect();
        let lineage = self.lineage(&columns)?;
        plan.schemas.retain(|_, database| {
            lineage.sources.iter().any(|it| it.database.as_str() == database)
        });
        let column = |(name, kind): (String, Type)| Column {
            name,
            r#type: Some(kind.nearest_hive()),
            ..Column::default()
        };
        self.explain().map(|_| PlannedView {
            dialect: self.session.view_dialect(),
            columns: columns.into_iter().map(column).collect(),
            plan,
            lineage,
        })
    }

    /// Plans a read of the keys of a table's partitions.
    pub fn plan_partitions(&self, open: OpenTable) -> Result<Vec<PlannedColumn>> {
        let found = self.names.borrow_mut().partitions(Names::OUTERMOST, open)?;
        self.job(Job::PlanFound(found))
    }

    /// Opens the Iceberg table that the statement changes.
    pub fn open_changed(&self, open: OpenTable) -> Result<(Arc<ChangedTable>, Arc<TableSpec>)> {
        self.names.borrow_mut().changed(open)
    }

    pub fn plan_change(
        &self,
        table: &Arc<TableSpec>,
        change: &RowChange,
        targets: &[Target],
    ) -> Result<Vec<PlannedColumn>> {
        let (table, qualifier) = (Arc::clone(table), self.session.namespace.table(&change.table)?);
        self.job(Job::PlanChange {
            table,
            qualifier,
            change: change.clone().into(),
            targets: targets.to_vec(),
        })
    }

    pub fn plan_copy(&self, table: &Arc<TableSpec>) -> Result<Vec<PlannedColumn>> {
        self.job(Job::PlanCopy(Arc::clone(table)))
    }

    pub fn exact_predicate(&self) -> Result<Option<PruningPredicate>> {
        self.job(Job::ExactPredicate)
    }

    /// Returns the numbers of the files that have no row left.
    pub fn write_deletes(
        &self,
        table: &Arc<TableSpec>,
        format: DeleteFormat,
        mut output: Output<'_>,
    ) -> Result<Vec<usize>> {
        self.job_of(
            &mut Attempt::new(&mut output, Tuning::default()),
            Job::WriteDeletes(Arc::clone(table), format),
        )
    }

    /// The lineage of the query, as a table or view of these columns.
    pub fn lineage(&self, columns: &[(String, Type)]) -> Result<Lineage> {
        let used = self.job(Job::Lineage(columns.iter().map(|it| it.0.clone()).collect()))?;
        self.names.borrow().lineage(used)
    }

    /// Makes the query's columns into those of a table.
    pub fn arrange(&self, targets: &[Target]) -> Result<()> {
        self.job(Job::Arrange(targets.to_vec()))
    }

    pub fn cast(&self, kinds: Vec<Type>) -> Result<()> {
        self.job(Job::Cast(kinds))
    }

    pub fn explain(&self) -> Result<String> {
        self.job(Job::Explain)
    }

    /// Optimises the plan, and lists the files to read.
    pub fn prepare(&self) -> Result<Prepared> {
        self.job(Job::Prepare(Tuning::default()))
    }

    /// Runs the query on this machine, and gives its plan with the metrics of each step.
    pub fn analyze(&self, prepared: &Prepared) -> Result<String> {
        self.with_retries(prepared, &mut Output::Nothing, |attempt| {
            self.job_of(attempt, Job::Analyze)
        })
    }

    /// With `write`, the output must be files.
    pub fn run(
        &self,
        prepared: &Prepared,
        write: Option<WriteSpec>,
        mut output: Output<'_>,
    ) -> Result<()> {
        let cluster = self
            .workers
            .cluster
            .as_ref()
            .filter(|it| prepared.bytes >= it.settings.min_bytes && !self.has_one_writer);
        self.with_retries(prepared, &mut output, |attempt| {
            match cluster.map(|it| self.run_remotely(it, write.clone(), attempt)).transpose()? {
                Some(true) => Ok(()),
                _ => self.job_of(attempt, Job::Run(write.clone())),
            }
        })
    }

    /// A query that runs out of memory before it has given anything starts again: with smaller batches if its rows are
    /// wide, or else with joins that can spill.
    fn with_retries<T>(
        &self,
        prepared: &Prepared,
        output: &mut Output<'_>,
        run: impl Fn(&mut Attempt<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        let mut tuning = Tuning::default();
        loop {
            let mut attempt = Attempt::new(output, tuning);
            let outcome = run(&mut attempt);
            self.session.context.check()?;
            let code = outcome.as_ref().err().map(|it| it.code);
            if attempt.has_output() || self.lease.borrow().is_none() {
                return outcome;
            } else if attempt.is_restarting
                || code == Some(ErrorCode::BatchSize) && tuning.batch_rows > 1
            {
                tuning.batch_rows = tuning.batch_rows.div_ceil(BATCH_DIVISOR);
            } else if code == Some(ErrorCode::Memory) && prepared.has_joins && !tuning.sorts_joins {
                tuning.sorts_joins = true;
            } else if code.is_some_and(ErrorCode::is_caught_by_try)
                && prepared.shares_queries
                && tuning.shares_queries
            {
                // A shared query has the rows and the columns of all its uses, so it may fail on a value that none needs.
                tuning.shares_queries = false;
            } else {
                return outcome;
            }
            self.job::<Prepared>(Job::Prepare(tuning))?;
        }
    }

    fn job<T: DeserializeOwned>(&self, job: Job) -> Result<T> {
        self.job_of(&mut Attempt::new(&mut Output::Nothing, Tuning::default()), job)
    }

    fn job_of<T: DeserializeOwned>(&self, attempt: &mut Attempt<'_, '_>, job: Job) -> Result<T> {
        let mut lease = self.lease.take().map_or_else(|| self.begin(), Ok)?;
        lease.send(&ToWorker::Job(job))?;
        loop {
            match lease.receive()? {
                FromWorker::Done(outcome) => {
                    self.lease.replace(Some(lease));
                    self.session.context.check()?;
                    return codec::decode(&outcome)?;
                }
                message => {
                    self.handle(message, attempt)?.map_or(Ok(()), |reply| lease.send(&reply))?
                }
            }
        }
    }

    fn begin(&self) -> Result<Lease> {
        let Session { caller, namespace, context, started_at, timeout, dialect, redshift, .. } =
            self.session;
        context.check()?;
        let lease = self.workers.pool.lease(Some(*timeout), Arc::clone(context))?;
        let (user, catalog, database, zone) = match redshift {
            Some(it) => (it.user.clone(), DATABASE.into(), it.schema.clone(), it.zone),
            None => (
                caller.principal.arn(),
                namespace.catalog.clone(),
                namespace.database.clone(),
                Zone::UTC,
            ),
        };
        lease.send(&ToWorker::Begin(protocol::Session {
            started_at: *started_at,
            user,
            identity: caller.principal.identity_arn(),
            catalog,
            database,
            parameters: self.parameters.to_vec(),
            dialect: *dialect,
            zone,
        }))?;
        Ok(lease)
    }

    /// Takes what a worker sends while it is on a job, and gives the reply if there is one.
    fn handle(
        &self,
        message: FromWorker,
        attempt: &mut Attempt<'_, '_>,
    ) -> Result<Option<ToWorker>> {
        self.session.context.check()?;
        match message {
            FromWorker::Request(request) => {
                let reply = self.answer(request, attempt);
                self.session.context.clear_listed();
                return Ok(Some(ToWorker::Reply(reply?)));
            }
            FromWorker::Scanned { bytes, rows } => self.session.context.count(bytes, rows),
            FromWorker::Batch(bytes) => attempt.write_batch(&bytes)?,
            FromWorker::Append { file, bytes } => attempt.append(file, &bytes)?,
            FromWorker::Close { file, written } => attempt.close(file, *written)?,
            FromWorker::Changed(rows) => attempt.changed(rows)?,
            FromWorker::Failed(error) => return Err(error),
            FromWorker::Ready
            | FromWorker::Keys(_)
            | FromWorker::Cached(_)
            | FromWorker::Panicked(_)
            | FromWorker::Done(_)
            | FromWorker::Finished => {
                return ErrorCode::Internal.err("A query worker has answered out of turn");
            }
        }
        Ok(None)
    }

    fn answer(&self, request: Request, attempt: &mut Attempt<'_, '_>) -> Result<ByteBuf> {
        fn reply(outcome: Result<impl Serialize>) -> Result<ByteBuf> {
            codec::encode(&outcome).map(ByteBuf::from)
        }
        let (mut names, noted) =
            (self.names.borrow_mut(), |it: &ByteBuf| self.inputs.add_encoded(it));
        match request {
            Request::Resolve { scope, name, as_of } => {
                reply(names.resolve(scope, &name, as_of.as_ref())).inspect(noted)
            }
            Request::ViewPlanned { scope, failure } => {
                reply(names.note_view(scope, failure.as_ref()))
            }
            Request::Rows { number, predicate } => {
                reply(names.rows(number, &predicate)).inspect(noted)
            }
            Request::PartitionKeys { table, predicate } => {
                reply(names.table(table).and_then(|it| it.partition_keys(&predicate)))
            }
            Request::Files { table, predicate, kept } => {
                let files = names.table(table).and_then(|it| it.files(&predicate, kept.as_deref()));
                self.inputs
                    .add(&(table, Vec::from_iter(files.iter().flatten().map(|it| it.version()))))?;
                reply(files)
            }
            Request::FilesOfEach(wanted) => {
                let found = names.files_of_each(&wanted)?;
                for ((table, ..), files) in wanted.iter().zip(&found) {
                    self.inputs.add(&(
                        table,
                        Vec::from_iter(files.iter().flatten().map(|it| it.version())),
                    ))?;
                }
                reply(Ok(found))
            }
            Request::Delta(log, request) => reply(names.delta(log, request)),
            Request::MayRestart => reply(Ok(attempt.may_restart())),
            Request::OpenPartitions(partitions) => reply(attempt.open_partitions(partitions)),
            Request::Create { partition, suffix } => reply(attempt.create(&partition, &suffix)),
        }
    }

    /// Gives the process back before the statement commits, which may take a while.
    pub fn release(&self) {
        if let Some(lease) = self.lease.take() {
            lease.release();
        }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
