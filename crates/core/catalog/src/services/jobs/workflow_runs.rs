//! Starting, stopping and resuming workflow runs, and looking at them.

use lakebinder_model::jobs::{
    JobRun, Node, NodeWork, RunKey, Workflow, WorkflowRun, WorkflowState,
};
use lakebinder_model::{Action, Caller, Error, ErrorKind, Properties, Result, excerpt};
use lakebinder_store::Key;

use super::arguments::check_size;
use super::{JobsApi, progress};
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

pub struct WorkflowRunView {
    pub run: WorkflowRun,
    /// Those of its nodes, oldest first.
    pub job_runs: Vec<JobRun>,
}

impl JobsApi<'_> {
    /// Returns the run's id.
    pub fn start_workflow_run(
        &self,
        caller: &Caller,
        name: &str,
        properties: &Properties,
    ) -> Result<String> {
        self.change(caller, |scope, tx| {
            let run = progress::start_workflow(tx, scope.named(name)?, properties)?;
            Ok((run.key.id.clone(), Some(progress::change(&run, Action::Create))))
        })
    }

    pub fn get_workflow_run(
        &self,
        caller: &Caller,
        name: &str,
        id: &str,
    ) -> Result<WorkflowRunView> {
        self.read(caller, None, |scope| scope.run_view(scope.workflow_run(name, id)?.1))
    }

    /// Newest first.
    pub fn list_workflow_runs(
        &self,
        caller: &Caller,
        name: &str,
        page: &PageRequest,
    ) -> Result<Listing<WorkflowRunView>> {
        self.read(caller, None, |scope| {
            let Workflow { account, id, .. } = scope.named(name)?;
            let runs = scope.list_records(
                &format!("runs of {}", id.0),
                &Key::history_of(account, id),
                page,
                |_| true,
            )?;
            runs.try_map(|it| scope.run_view(it))
        })
    }

    /// Adds the properties, and replaces those with the same keys.
    pub fn put_run_properties(
        &self,
        caller: &Caller,
        name: &str,
        id: &str,
        properties: &Properties,
    ) -> Result<()> {
        self.change(caller, |scope, tx| {
            let mut run = scope.workflow_run(name, id)?.1;
            run.properties.extend(properties.clone());
            check_size("The run properties", &run.properties)?;
            tx.put_record(&run)?;
            Ok(((), Some(progress::change(&run, Action::Update))))
        })
    }

    pub fn stop_workflow_run(&self, caller: &Caller, name: &str, id: &str) -> Result<()> {
        self.change(caller, |scope, tx| {
            let mut run = scope.workflow_run(name, id)?.1;
            if run.state != WorkflowState::Running {
                return Err(Error::new(
                    ErrorKind::InvalidState,
                    "Only a workflow run that is RUNNING can be stopped.",
                ));
            }
            run.state = WorkflowState::Stopping;
            progress::advance(tx, &mut run)?;
            Ok(((), Some(progress::change(&run, Action::Update))))
        })
    }

    /// Makes a new run, in which the nodes with these ids and all that follows them run again. Returns its id.
    pub fn resume_workflow_run(
        &self,
        caller: &Caller,
        name: &str,
        id: &str,
        node_ids: &[String],
    ) -> Result<String> {
        self.change(caller, |scope, tx| {
            let (workflow, old) = scope.workflow_run(name, id)?;
            if old.state != WorkflowState::Completed {
                return Err(Error::new(
                    ErrorKind::InvalidState,
                    "Only a workflow run that is COMPLETED can be resumed.",
                ));
            } else if node_ids.is_empty() {
                return Err(Error::invalid("NodeIds is empty."));
            }
            let attempted = |id: &String| {
                let found = old
                    .nodes
                    .iter()
                    .map(|it| &it.action.node)
                    .find(|it| it.unique_id(workflow.id) == *id);
                let missing = || {
                    Error::invalid(format!(
                        "'{}' is no job or crawler that the run attempted.",
                        excerpt(id)
                    ))
                };
                found.cloned().ok_or_else(missing)
            };
            let nodes: Vec<Node> = node_ids.iter().map(attempted).collect::<Result<_>>()?;
            let run = progress::resume(tx, workflow, old, &nodes)?;
            Ok((run.key.id.clone(), Some(progress::change(&run, Action::Create))))
        })
    }
}

impl Scope<'_> {
    fn workflow_run(&self, name: &str, id: &str) -> Result<(Workflow, WorkflowRun)> {
        let workflow: Workflow = self.named(name)?;
        let key = RunKey { account: workflow.account, owner: workflow.id, id: id.to_owned() };
        let missing =
            || Error::not_found(format!("The workflow '{name}' has no run '{}'.", excerpt(id)));
        Ok((workflow, self.tx.record(&Key::workflow_run(&key))?.ok_or_else(missing)?))
    }

    pub(super) fn run_view(&self, run: WorkflowRun) -> Result<WorkflowRunView> {
        let mut job_runs = Vec::new();
        for node in &run.nodes {
            if let NodeWork::JobRuns(keys) = &node.work {
                for key in keys {
                    job_runs.extend(self.tx.record(&Key::job_run(key))?);
                }
            }
        }
        Ok(WorkflowRunView { run, job_runs })
    }
}
