//! The tasks of job runs, workflow runs and scheduled triggers.

use lakebinder_catalog::{JOB_RUN_TASK, System, TRIGGER_TASK, WORKFLOW_RUN_TASK};
use lakebinder_model::Result;
use lakebinder_tasks::{Handler, Next, Task, TaskKind, Trigger};

type Step = fn(&System, &str) -> Result<()>;

/// A step is one transaction, which also says when the next is due.
pub struct StepHandler {
    system: System,
    kind: &'static str,
    step: Step,
}

impl StepHandler {
    pub fn all(system: &System) -> [Self; 3] {
        let kinds: [(_, Step); 3] = [
            (JOB_RUN_TASK, |system, key| system.step_job_run(&key.parse()?)),
            (WORKFLOW_RUN_TASK, |system, key| system.step_workflow_run(&key.parse()?)),
            (TRIGGER_TASK, System::step_trigger),
        ];
        kinds.map(|(kind, step)| Self { system: system.clone(), kind, step })
    }
}

impl Handler for StepHandler {
    fn kind(&self) -> TaskKind {
        TaskKind::new(self.kind, Trigger::Queued)
    }

    fn run(&self, task: &Task) -> Result<Next> {
        (self.step)(&self.system, task.lease.key()).map(|()| Next::Done)
    }
}
