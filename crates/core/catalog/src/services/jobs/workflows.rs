//! Making, changing and deleting workflows.

use lakebinder_model::jobs::{Trigger, Workflow, WorkflowDefinition};
use lakebinder_model::{Action, Caller, Error, Properties, Result, Subject, Timestamp};
use lakebinder_store::Key;

use super::arguments::check_size;
use super::triggers::triggers_of;
use super::{JobsApi, WorkflowRunView};
use crate::transaction::Scope;

pub struct WorkflowView {
    pub workflow: Workflow,
    pub triggers: Vec<Trigger>,
    pub last_run: Option<WorkflowRunView>,
}

impl JobsApi<'_> {
    pub fn create_workflow(
        &self,
        caller: &Caller,
        name: &str,
        definition: &WorkflowDefinition,
        tags: &Properties,
    ) -> Result<()> {
        self.change(caller, |scope, tx| {
            scope.check_is_new::<Workflow>(name)?;
            check(definition)?;
            let now = Timestamp::now();
            let workflow = Workflow {
                id: tx.new_object_id()?,
                account: scope.account,
                name: name.to_owned(),
                created_at: now,
                updated_at: now,
                definition: definition.clone(),
                runs_started: 0,
                active_runs: Vec::new(),
            };
            scope.create(tx, &workflow, tags)
        })
    }

    pub fn update_workflow(
        &self,
        caller: &Caller,
        name: &str,
        definition: &WorkflowDefinition,
    ) -> Result<()> {
        self.change(caller, |scope, tx| {
            let old: Workflow = scope.named(name)?;
            check(definition)?;
            tx.put_record(&Workflow {
                definition: definition.clone(),
                updated_at: Timestamp::now(),
                ..old
            })?;
            Ok(((), scope.change_of(Action::Update, Subject::Workflow, name)))
        })
    }

    /// Its triggers stay, and its runs go on. It is no error if there is no such workflow.
    pub fn delete_workflow(&self, caller: &Caller, name: &str) -> Result<()> {
        self.change(caller, |scope, tx| {
            scope.if_named::<Workflow>(name)?.map_or(Ok(((), None)), |it| scope.delete(tx, &it))
        })
    }

    pub fn view_workflow(&self, caller: &Caller, name: &str) -> Result<WorkflowView> {
        self.read(caller, None, |scope| scope.workflow_view(scope.named(name)?))
    }

    /// One for each name. `None` where there is no such workflow.
    pub fn view_workflows(
        &self,
        caller: &Caller,
        names: &[String],
    ) -> Result<Vec<Option<WorkflowView>>> {
        self.read(caller, None, |scope| {
            scope
                .each_named(names)?
                .into_iter()
                .map(|it| it.map(|it| scope.workflow_view(it)).transpose())
                .collect()
        })
    }
}

fn check(definition: &WorkflowDefinition) -> Result<()> {
    if definition.max_concurrent_runs.is_some_and(|it| it < 1) {
        return Err(Error::invalid("MaxConcurrentRuns must be at least 1."));
    }
    check_size("The run properties", definition.default_properties.iter().flatten())
}

impl Scope<'_> {
    fn workflow_view(&self, workflow: Workflow) -> Result<WorkflowView> {
        let last = self
            .tx
            .records(&Key::history_of(workflow.account, workflow.id), "", 1, |_| true)?
            .items
            .pop();
        Ok(WorkflowView {
            triggers: triggers_of(self.tx, workflow.account, Some(&workflow.name))?,
            last_run: last.map(|it| self.run_view(it)).transpose()?,
            workflow,
        })
    }
}
