//! Workflows and their runs.

use lakebinder_catalog::{Catalog, WorkflowRunView, WorkflowView};
use lakebinder_model::jobs::{NodeWork, RunState, Workflow, WorkflowDefinition};
use lakebinder_model::{Caller, Properties, Result};

use super::jobs::{found_and_missing, named_error};
use super::workflow_graphs::graph;
use super::{Done, page, wire};
use crate::error::AwsError;
use crate::wire::Seconds;

fn render_run(view: WorkflowRunView, has_graph: Option<bool>) -> wire::WorkflowRun {
    let graph = (has_graph == Some(true))
        .then(|| graph(view.run.key.owner, &view.run.triggers, Some(&view)));
    let run = view.run;
    let count = |outcome| Some(run.nodes.iter().filter(|it| it.outcome == outcome).count() as i32);
    let refusals = run.nodes.iter().filter_map(|it| match &it.work {
        NodeWork::Refused(why) => Some(why.as_str()),
        _ => None,
    });
    wire::WorkflowRun {
        statistics: Some(wire::WorkflowRunStatistics {
            total_actions: Some(
                run.triggers.iter().map(|it| it.definition.actions.len() as i32).sum(),
            ),
            timeout_actions: count(Some(RunState::Timeout)),
            failed_actions: count(Some(RunState::Failed)),
            stopped_actions: count(Some(RunState::Stopped)),
            succeeded_actions: count(Some(RunState::Succeeded)),
            running_actions: count(None),
            errored_actions: Some(0),
            waiting_actions: Some(0),
        }),
        error_message: Some(Vec::from_iter(refusals).join(" ")).filter(|it| !it.is_empty()),
        name: run.workflow,
        workflow_run_id: Some(run.key.id),
        previous_run_id: run.previous_run_id,
        workflow_run_properties: Some(run.properties),
        started_on: Some(Seconds(run.started_at)),
        completed_on: run.ended_at.map(Seconds),
        status: Some(format!("{:?}", run.state).to_uppercase()),
        graph,
    }
}

fn render(
    WorkflowView { workflow, triggers, last_run }: WorkflowView,
    has_graph: Option<bool>,
) -> wire::Workflow {
    wire::Workflow {
        name: Some(workflow.name),
        description: workflow.definition.description,
        default_run_properties: workflow.definition.default_properties.or(Some(Properties::new())),
        created_on: Some(Seconds(workflow.created_at)),
        last_modified_on: Some(Seconds(workflow.updated_at)),
        last_run: last_run.map(|it| render_run(it, has_graph)),
        graph: (has_graph == Some(true)).then(|| graph(workflow.id, &triggers, None)),
        max_concurrent_runs: workflow.definition.max_concurrent_runs,
    }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateWorkflowRequest,
) -> Result<wire::CreateWorkflowResponse> {
    let wire::CreateWorkflowRequest {
        name,
        description,
        default_run_properties,
        tags,
        max_concurrent_runs,
    } = request;
    let definition = WorkflowDefinition {
        description,
        default_properties: default_run_properties,
        max_concurrent_runs,
    };
    catalog.jobs().create_workflow(caller, &name, &definition, &tags.unwrap_or_default())?;
    Ok(wire::CreateWorkflowResponse { name: Some(name) })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateWorkflowRequest,
) -> Result<wire::UpdateWorkflowResponse> {
    let wire::UpdateWorkflowRequest {
        name,
        description,
        default_run_properties,
        max_concurrent_runs,
    } = request;
    let definition = WorkflowDefinition {
        description,
        default_properties: default_run_properties,
        max_concurrent_runs,
    };
    catalog.jobs().update_workflow(caller, &name, &definition)?;
    Ok(wire::UpdateWorkflowResponse { name: Some(name) })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteWorkflowRequest,
) -> Result<wire::DeleteWorkflowResponse> {
    catalog.jobs().delete_workflow(caller, &request.name)?;
    Ok(wire::DeleteWorkflowResponse { name: Some(request.name) })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetWorkflowRequest,
) -> Result<wire::GetWorkflowResponse> {
    let view = catalog.jobs().view_workflow(caller, &request.name)?;
    Ok(wire::GetWorkflowResponse { workflow: Some(render(view, request.include_graph)) })
}

pub(super) fn batch_get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetWorkflowsRequest,
) -> Result<wire::BatchGetWorkflowsResponse> {
    let found = catalog.jobs().view_workflows(caller, &request.names)?;
    let (workflows, missing_workflows) =
        found_and_missing(request.names, found, |it| render(it, request.include_graph));
    Ok(wire::BatchGetWorkflowsResponse { workflows, missing_workflows })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListWorkflowsRequest,
) -> Result<wire::ListWorkflowsResponse> {
    let found = catalog.jobs().list::<Workflow>(
        caller,
        &Properties::new(),
        |_| true,
        &page(request.next_token, request.max_results, 25),
    )?;
    Ok(wire::ListWorkflowsResponse {
        workflows: Some(found.items.into_iter().map(|it| it.name).collect()),
        next_token: found.next_token,
    })
}

pub(super) fn start_run(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StartWorkflowRunRequest,
) -> Result<wire::StartWorkflowRunResponse, AwsError> {
    let id = catalog.jobs().start_workflow_run(
        caller,
        &request.name,
        &request.run_properties.unwrap_or_default(),
    );
    Ok(wire::StartWorkflowRunResponse { run_id: Some(id.map_err(named_error)?) })
}

pub(super) fn get_run(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetWorkflowRunRequest,
) -> Result<wire::GetWorkflowRunResponse> {
    let view = catalog.jobs().get_workflow_run(caller, &request.name, &request.run_id)?;
    Ok(wire::GetWorkflowRunResponse { run: Some(render_run(view, request.include_graph)) })
}

pub(super) fn list_runs(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetWorkflowRunsRequest,
) -> Result<wire::GetWorkflowRunsResponse> {
    let found = catalog.jobs().list_workflow_runs(
        caller,
        &request.name,
        &page(request.next_token, request.max_results, 100),
    )?;
    let runs = found.items.into_iter().map(|it| render_run(it, request.include_graph)).collect();
    Ok(wire::GetWorkflowRunsResponse { runs: Some(runs), next_token: found.next_token })
}

pub(super) fn get_properties(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetWorkflowRunPropertiesRequest,
) -> Result<wire::GetWorkflowRunPropertiesResponse> {
    let view = catalog.jobs().get_workflow_run(caller, &request.name, &request.run_id)?;
    Ok(wire::GetWorkflowRunPropertiesResponse { run_properties: Some(view.run.properties) })
}

pub(super) fn put_properties(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::PutWorkflowRunPropertiesRequest,
) -> Result<Done> {
    catalog
        .jobs()
        .put_run_properties(caller, &request.name, &request.run_id, &request.run_properties)
        .map(|()| Done {})
}

pub(super) fn stop_run(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StopWorkflowRunRequest,
) -> Result<Done, AwsError> {
    catalog
        .jobs()
        .stop_workflow_run(caller, &request.name, &request.run_id)
        .map(|()| Done {})
        .map_err(named_error)
}

pub(super) fn resume_run(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ResumeWorkflowRunRequest,
) -> Result<wire::ResumeWorkflowRunResponse, AwsError> {
    let id = catalog
        .jobs()
        .resume_workflow_run(caller, &request.name, &request.run_id, &request.node_ids)
        .map_err(named_error)?;
    Ok(wire::ResumeWorkflowRunResponse { run_id: Some(id), node_ids: Some(request.node_ids) })
}
