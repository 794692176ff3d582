//! Does the jobs of one statement.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use datafusion::physical_plan::display::DisplayableExecutionPlan;
use lakebinder_sql_functions::codec::encode;
use lakebinder_sql_scan::Table;
use lakebinder_sql_scan::write::{WriteServer, WriteSpec};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};
use serde::Serialize;

use crate::execution::{Executor, PreparedPlan, WriteExec};
use crate::link::{Link, WriteLink};
use crate::plan::{Planner, Relation, exact_predicate};
use crate::process::without_panics;
use crate::protocol::{FromWorker, Job, PlannedColumn, Session, ToWorker};
use crate::remote;

struct Statement<'a> {
    session: &'a Session,
    executor: &'a Executor,
    link: &'a Arc<Link>,
    planned: Option<(Planner<'a>, Relation)>,
    prepared: Option<PreparedPlan>,
}

pub(crate) fn serve(
    session: &Session,
    executor: &Executor,
    link: &Arc<Link>,
    inbox: &Receiver<ToWorker>,
) -> Result<()> {
    let mut statement = Statement { session, executor, link, planned: None, prepared: None };
    while let Ok(ToWorker::Job(job)) = inbox.recv() {
        let outcome = without_panics(|| statement.run(job));
        executor.scans.report()?;
        if let bytes @ 1.. = executor.scans.reader.cached_bytes() {
            link.send(&FromWorker::Cached(bytes))?;
        }
        match outcome {
            Ok(bytes) => link.send(&FromWorker::Done(bytes.into()))?,
            Err(error) => link.done(Err::<(), _>(error))?,
        }
    }
    Ok(())
}

fn success(value: impl Serialize) -> Result<Vec<u8>> {
    encode(&Ok::<_, SqlError>(value))
}

fn out_of_order() -> SqlError {
    ErrorCode::Internal.because("A query worker was given its jobs out of order")
}

impl<'a> Statement<'a> {
    fn run(&mut self, job: Job) -> Result<Vec<u8>> {
        match job {
            Job::Constant(expr) => {
                let constant = self.planner().constant(&expr)?;
                success((constant.value().unwrap_or_default(), constant.kind))
            }
            Job::Plan { query, scope, is_view } => self.plan(|it| it.plan(&query, scope, is_view)),
            Job::PlanInsert { query, targets, named } => {
                self.plan(|it| it.insert(&query, &targets, named.as_deref()))
            }
            Job::ParameterTypes => {
                success(&self.planned.as_ref().ok_or_else(out_of_order)?.0.parameter_types)
            }
            Job::PlanFound(found) => self.plan(|it| it.found(found)),
            Job::PlanChange { table, qualifier, change, targets } => {
                self.plan(|it| it.change(table, &qualifier, &change, &targets))
            }
            Job::PlanCopy(table) => self.plan(|it| it.copy_of(table)),
            Job::ExactPredicate => {
                success(exact_predicate(&self.executor.optimised(&self.relation()?.plan)?))
            }
            Job::WriteDeletes(table, format) => {
                let server = WriteLink::new(self.link) as Arc<dyn WriteServer>;
                success(format.write(&Table::new(table, &self.executor.scans)?, &server)?)
            }
            Job::Lineage(names) => {
                let (planner, relation) = self.planned.as_ref().ok_or_else(out_of_order)?;
                success(planner.lineage(relation, &names)?)
            }
            Job::Arrange(targets) => self.change(|it, rows| it.arrange(rows, &targets, None)),
            Job::Cast(kinds) => self.change(|it, rows| it.cast_all(rows, &kinds)),
            Job::Explain => success(
                self.executor.optimised(&self.relation()?.plan)?.display_indent().to_string(),
            ),
            Job::Prepare(tuning) => {
                self.prepared = None;
                let prepared = self.executor.prepare(&self.relation()?.plan, tuning, None)?;
                let is_volatile = self.planned.as_ref().is_some_and(|it| it.0.is_volatile);
                success(self.prepared.insert(prepared).summary(is_volatile)?)
            }
            Job::Run(write) => success(self.execute(write)?),
            Job::Analyze => {
                let prepared = self.prepared.as_ref().ok_or_else(out_of_order)?;
                let plan = self.executor.finished(Arc::clone(&prepared.physical))?;
                self.executor.stream(Arc::clone(&plan), &prepared.state, |_| Ok(()))?;
                success(DisplayableExecutionPlan::with_metrics(&*plan).indent(false).to_string())
            }
            Job::Encode { tuning, write, cores, folders } => {
                let prepared =
                    self.executor.prepare(&self.relation()?.plan, tuning, Some(cores))?;
                success(remote::encode_plan(self.executor, self.link, prepared, write, &folders)?)
            }
        }
    }

    fn planner(&self) -> Planner<'a> {
        Planner::new(self.session, self.link, &self.executor.scans)
    }

    fn relation(&self) -> Result<&Relation> {
        Ok(&self.planned.as_ref().ok_or_else(out_of_order)?.1)
    }

    fn plan(&mut self, plan: impl FnOnce(&mut Planner<'a>) -> Result<Relation>) -> Result<Vec<u8>> {
        let mut planner = self.planner();
        let relation = plan(&mut planner)?;
        let columns = relation
            .fields
            .iter()
            .map(|it| PlannedColumn { name: it.name.clone(), kind: it.value.kind.clone() });
        let columns = Vec::from_iter(columns);
        (self.planned, self.prepared) = (Some((planner, relation)), None);
        success(columns)
    }

    fn change(
        &mut self,
        change: impl FnOnce(&mut Planner<'a>, Relation) -> Result<Relation>,
    ) -> Result<Vec<u8>> {
        let (mut planner, relation) = self.planned.take().ok_or_else(out_of_order)?;
        let relation = change(&mut planner, relation)?;
        self.planned = Some((planner, relation));
        success(())
    }

    fn execute(&self, write: Option<WriteSpec>) -> Result<()> {
        let (prepared, files) =
            (self.prepared.as_ref().ok_or_else(out_of_order)?, WriteLink::new(self.link));
        let mut plan = self.executor.finished(Arc::clone(&prepared.physical))?;
        if let Some(spec) = write {
            plan = WriteExec::over(
                plan,
                spec,
                Arc::clone(&files) as _,
                self.executor.scans.memory_bytes,
            );
        }
        let outcome =
            self.executor.stream(plan, &prepared.state, |batch| self.link.send_rows(&batch));
        files.end();
        outcome
    }
}
