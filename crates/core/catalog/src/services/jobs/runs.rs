//! Starting and stopping job runs, and looking at them.

use lakebinder_model::jobs::{Job, JobRun, RunKey, RunRequest, RunState};
use lakebinder_model::{Action, Caller, Error, ErrorKind, Result, Subject, excerpt};
use lakebinder_policy::iam::Policy;
use lakebinder_store::Key;

use super::arguments::check_arguments;
use super::{JobsApi, lifecycle};
use crate::transaction::{Scope, item_outcome, succeeded};
use crate::{BatchOutcome, Listing, PageRequest};

impl JobsApi<'_> {
    /// Returns the run's id. With a previous run, the request is completed from that run's.
    pub fn start_job_run(
        &self,
        caller: &Caller,
        name: &str,
        request: &RunRequest,
    ) -> Result<String> {
        self.change(caller, |scope, tx| {
            let (mut job, mut request) = (scope.named::<Job>(name)?, request.clone());
            if let Some(id) = &request.previous_run_id {
                let previous = scope.run_of(&job, id)?.request;
                request.arguments = request.arguments.or(previous.arguments);
                request.session_policy = request.session_policy.or(previous.session_policy);
                request.settings = request.settings.or(&previous.settings);
            }
            request.session_policy.as_deref().map(Policy::parse).transpose()?;
            check_arguments(request.arguments.as_ref())?;
            scope.check_run_settings(&request.settings)?;
            scope.check_may_give(&job, request.arguments.as_ref())?;
            lifecycle::check_has_room(&job, &request)?;
            let run = lifecycle::start(tx, &mut job, request)?;
            Ok((run.key.id.clone(), Some(lifecycle::change(&run, Action::Create))))
        })
    }

    pub fn get_job_run(&self, caller: &Caller, name: &str, id: &str) -> Result<JobRun> {
        self.read(caller, None, |scope| scope.run_of(&scope.named(name)?, id))
    }

    /// Newest first.
    pub fn list_job_runs(
        &self,
        caller: &Caller,
        name: &str,
        page: &PageRequest,
    ) -> Result<Listing<JobRun>> {
        self.read(caller, None, |scope| {
            let job: Job = scope.named(name)?;
            scope.list_records(
                &format!("runs of {}", job.id.0),
                &Key::history_of(job.account, job.id),
                page,
                |_| true,
            )
        })
    }

    pub fn stop_job_runs(
        &self,
        caller: &Caller,
        name: &str,
        ids: &[String],
    ) -> Result<BatchOutcome> {
        self.change(caller, |scope, tx| {
            let job: Job = scope.named(name)?;
            let stop = |id: &String| match item_outcome(scope.run_of(&job, id))? {
                Ok(run) if run.state.has_ended() => Ok(Err(Error::new(
                    ErrorKind::InvalidState,
                    format!("The run has already ended as {}.", run.state.word()),
                ))),
                Ok(mut run) => lifecycle::stop(tx, &mut run, RunState::Stopped).map(Ok),
                Err(error) => Ok(Err(error)),
            };
            let outcomes = ids.iter().map(stop).collect::<Result<Vec<_>>>()?;
            let change = succeeded(ids.iter().cloned(), &outcomes).map(|ids| {
                scope.change(Action::Update, Subject::JobRun, None, [vec![job.name], ids].concat())
            });
            Ok((outcomes, change))
        })
    }
}

impl Scope<'_> {
    fn run_of(&self, job: &Job, id: &str) -> Result<JobRun> {
        let key = RunKey { account: job.account, owner: job.id, id: id.to_owned() };
        let missing =
            || Error::not_found(format!("The job '{}' has no run '{}'.", job.name, excerpt(id)));
        self.tx.record(&Key::job_run(&key))?.ok_or_else(missing)
    }
}
