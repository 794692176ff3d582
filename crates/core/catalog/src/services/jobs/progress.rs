//! How a workflow run, or a chain of triggers, goes from node to node. Every function here needs the account's lock.

use std::collections::BTreeSet;

use lakebinder_model::jobs::{
    Node, NodeRun, NodeWork, RunKey, RunRequest, RunState, Trigger, TriggerAction, TriggerKind,
    TriggerState, Workflow, WorkflowRun, WorkflowState,
};
use lakebinder_model::{
    Action, Change, CrawlState, Error, ErrorObject, Properties, Result, Subject, Timestamp,
};
use lakebinder_store::{Key, Writer};

use super::arguments::check_size;
use super::triggers::triggers_of;
use super::{RUN_RETENTION_MILLIS, WORKFLOW_RUN_TASK, lifecycle, new_run_key, record_own};
use crate::System;
use crate::services::crawlers::{follow_crawl, start_crawl_for};
use crate::transaction::item_outcome;

const MAX_CONCURRENT_RUNS: usize = 1000;

impl System {
    /// Fires the triggers whose conditions now hold, or removes a run that is old.
    pub fn step_workflow_run(&self, key: &RunKey) -> Result<()> {
        self.store.write(|tx| {
            tx.lock_jobs(key.account)?;
            match tx.record(&Key::workflow_run(key))? {
                Some(mut run) if run.ended_at.is_none() => advance(tx, &mut run),
                Some(run) => keep_ended(tx, &run),
                None => Ok(()),
            }
        })
    }
}

pub(super) fn change(run: &WorkflowRun, action: Action) -> Change {
    let names = run.workflow.iter().chain([&run.key.id]).cloned().collect();
    Change::new(run.key.account, action, Subject::WorkflowRun, names)
}

fn new_run(key: RunKey) -> WorkflowRun {
    WorkflowRun {
        key,
        workflow: None,
        previous_run_id: None,
        properties: Properties::new(),
        state: WorkflowState::Running,
        started_at: Timestamp::now(),
        ended_at: None,
        triggers: Vec::new(),
        fired: BTreeSet::new(),
        nodes: Vec::new(),
    }
}

fn new_run_of(tx: &Writer<'_>, mut workflow: Workflow) -> Result<WorkflowRun> {
    let own_limit = workflow.definition.max_concurrent_runs.and_then(|it| usize::try_from(it).ok());
    let limit = own_limit.unwrap_or(usize::MAX).min(MAX_CONCURRENT_RUNS);
    if workflow.active_runs.len() >= limit {
        let why =
            format!("Concurrent runs exceeded for {}: it can have {limit} at once.", workflow.name);
        return Err(Error::over_limit(why).about(ErrorObject::Runs));
    }
    workflow.runs_started += 1;
    let key = new_run_key("wr", workflow.account, workflow.id, workflow.runs_started)?;
    workflow.active_runs.push(key.id.clone());
    tx.put_record(&workflow)?;
    Ok(WorkflowRun { workflow: Some(workflow.name), ..new_run(key) })
}

/// For a trigger that is in no workflow.
pub(super) fn start_chain(tx: &Writer<'_>, trigger: &Trigger) -> Result<()> {
    let mut run = new_run(new_run_key("wr", trigger.account, trigger.id, 0)?);
    fire(tx, &mut run, trigger, &[])?;
    advance(tx, &mut run)
}

pub(super) fn start_workflow(
    tx: &Writer<'_>,
    workflow: Workflow,
    given: &Properties,
) -> Result<WorkflowRun> {
    let triggers = triggers_of(tx, workflow.account, Some(&workflow.name))?;
    let first =
        triggers.iter().find(|it| it.kind != TriggerKind::Conditional).cloned().ok_or_else(
            || {
                Error::invalid(format!(
                    "The workflow '{}' has no ON_DEMAND or SCHEDULED trigger to start with.",
                    workflow.name
                ))
            },
        )?;
    let mut properties = workflow.definition.default_properties.clone().unwrap_or_default();
    properties.extend(given.clone());
    check_size("The run properties", &properties)?;
    let mut run = WorkflowRun { properties, triggers, ..new_run_of(tx, workflow)? };
    fire(tx, &mut run, &first, &[])?;
    advance(tx, &mut run).map(|()| run)
}

/// A chosen node that follows another chosen one waits for it.
pub(super) fn resume(
    tx: &Writer<'_>,
    workflow: Workflow,
    old: WorkflowRun,
    chosen: &[Node],
) -> Result<WorkflowRun> {
    let WorkflowRun { key, properties, triggers, mut fired, nodes, .. } = old;
    let (mut pending, mut later) = (Vec::from_iter(chosen), BTreeSet::new());
    while let Some(node) = pending.pop() {
        for trigger in
            triggers.iter().filter(|it| it.watches(node) && later.insert(it.name.clone()))
        {
            pending.extend(trigger.definition.actions.iter().map(|it| &it.node));
        }
    }
    fired.retain(|it| !later.contains(it));
    let earlier = nodes.into_iter().filter(|it| !later.contains(&it.trigger));
    let (again, nodes): (Vec<_>, _) = earlier.partition(|it| chosen.contains(&it.action.node));
    let previous_run_id = Some(key.id);
    let mut run = WorkflowRun {
        previous_run_id,
        properties,
        triggers,
        fired,
        nodes,
        ..new_run_of(tx, workflow)?
    };
    again.iter().try_for_each(|it| start_node(tx, &mut run, &it.trigger, &it.action, &[]))?;
    advance(tx, &mut run).map(|()| run)
}

fn fire(
    tx: &Writer<'_>,
    run: &mut WorkflowRun,
    trigger: &Trigger,
    predecessors: &[(String, String)],
) -> Result<()> {
    run.fired.insert(trigger.name.clone());
    trigger
        .definition
        .actions
        .iter()
        .try_for_each(|it| start_node(tx, run, &trigger.name, it, predecessors))
}

fn start_node(
    tx: &Writer<'_>,
    run: &mut WorkflowRun,
    trigger: &str,
    action: &TriggerAction,
    predecessors: &[(String, String)],
) -> Result<()> {
    let start = || match &action.node {
        Node::Crawler(name) => {
            start_crawl_for(tx, &run.key, name).map(|(id, crawl)| NodeWork::Crawl(id, crawl))
        }
        Node::Job(name) => {
            let job = tx.record(&Key::job(run.key.account, name))?;
            let mut job =
                job.ok_or_else(|| Error::not_found(format!("There is no job named '{name}'.")))?;
            let request = RunRequest {
                arguments: action.arguments.clone(),
                settings: action.settings.clone(),
                trigger: Some(trigger.to_owned()),
                workflow_run: Some(run.key.clone()),
                predecessors: predecessors.to_vec(),
                ..RunRequest::default()
            };
            let started = lifecycle::start(tx, &mut job, request)?;
            record_own(tx, "StartJobRun", lifecycle::change(&started, Action::Create))?;
            Ok(NodeWork::JobRuns(vec![started.key]))
        }
    };
    let work = item_outcome(start())?.unwrap_or_else(|error| {
        tracing::warn!(trigger, cause = error.message(), "a trigger's action could not start");
        NodeWork::Refused(error.to_string())
    });
    let (trigger, action, started_at) = (trigger.to_owned(), action.clone(), Timestamp::now());
    run.nodes.push(NodeRun { trigger, action, started_at, work, outcome: None });
    Ok(())
}

/// Brings the node up to date with its job run or crawl, which it stops if asked.
fn follow(tx: &Writer<'_>, node: &mut NodeRun, stops: bool) -> Result<()> {
    node.outcome = match &mut node.work {
        NodeWork::Refused(_) => Some(RunState::Failed),
        NodeWork::Crawl(crawler, crawl) => {
            *crawl = follow_crawl(tx, *crawler, crawl, stops)?;
            match crawl.state {
                CrawlState::Running => None,
                CrawlState::Completed => Some(RunState::Succeeded),
                CrawlState::Failed => Some(RunState::Failed),
                CrawlState::Stopped => Some(RunState::Stopped),
            }
        }
        NodeWork::JobRuns(keys) => {
            let mut last = lifecycle::load(tx, &keys[keys.len() - 1])?;
            while let Some(retry) = tx.record(&Key::job_run(&last.key.retry()))? {
                keys.push(retry.key.clone());
                last = retry;
            }
            if stops {
                lifecycle::stop(tx, &mut last, RunState::Stopped)?;
            }
            Some(last.state).filter(|it| it.has_ended())
        }
    };
    Ok(())
}

/// Fires all that can fire, and stores the run.
pub(super) fn advance(tx: &Writer<'_>, run: &mut WorkflowRun) -> Result<()> {
    let stops = run.state == WorkflowState::Stopping;
    let triggers = match run.workflow {
        Some(_) => run.triggers.clone(),
        None => triggers_of(tx, run.key.account, None)?,
    };
    loop {
        run.nodes
            .iter_mut()
            .filter(|it| it.outcome.is_none())
            .try_for_each(|it| follow(tx, it, stops))?;
        let can_fire = |it: &&Trigger| {
            !stops && it.state == TriggerState::Activated && !run.fired.contains(&it.name)
        };
        let ready =
            triggers.iter().filter(can_fire).find_map(|it| Some((it, it.met_by(&run.nodes)?)));
        let Some((trigger, met)) = ready else { break };
        let predecessors =
            Vec::from_iter(met.into_iter().filter_map(|it| match (&it.action.node, &it.work) {
                (Node::Job(name), NodeWork::JobRuns(keys)) => {
                    Some((name.clone(), keys.last()?.id.clone()))
                }
                _ => None,
            }));
        fire(tx, run, trigger, &predecessors)?;
    }
    if run.nodes.iter().any(|it| it.outcome.is_none()) {
        tx.put_record(run)?;
        return tx.delete_task(WORKFLOW_RUN_TASK, &run.key.to_string());
    }
    run.state = if stops { WorkflowState::Stopped } else { WorkflowState::Completed };
    run.ended_at = Some(Timestamp::now());
    if let Some(name) = &run.workflow {
        if let Some(mut workflow) = tx.record(&Key::workflow(run.key.account, name))? {
            workflow.active_runs.retain(|it| *it != run.key.id);
            tx.put_record(&workflow)?;
        }
        record_own(tx, "EndWorkflowRun", change(run, Action::Update))?;
    }
    keep_ended(tx, run)
}

fn keep_ended(tx: &Writer<'_>, run: &WorkflowRun) -> Result<()> {
    let expires_at = Timestamp(run.ended_at.unwrap_or_default().0 + RUN_RETENTION_MILLIS);
    if run.workflow.is_none() || expires_at <= Timestamp::now() {
        return tx.delete_record(run);
    }
    tx.put_record(run)?;
    tx.schedule_task(WORKFLOW_RUN_TASK, &run.key.to_string(), expires_at)
}
