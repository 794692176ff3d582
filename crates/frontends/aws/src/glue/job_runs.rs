//! The runs of jobs.

use lakebinder_catalog::Catalog;
use lakebinder_model::jobs::{JobRun, RunRequest, RunState};
use lakebinder_model::{Caller, Result, Timestamp};

use super::jobs::{named_error, notification, run_settings, shown_capacity};
use super::{error_detail, page, wire};
use crate::error::AwsError;
use crate::wire::{Double, Seconds};

/// An idle runner takes a run much sooner than this.
const CLAIM_MILLIS: i64 = 2000;

pub(super) fn render(run: JobRun) -> wire::JobRun {
    let now = Timestamp::now();
    let is_untaken =
        run.claim.is_none() && run.offered_at.is_some_and(|it| now.0 - it.0 > CLAIM_MILLIS);
    let (state, detail) = match run.state {
        RunState::Waiting => {
            (run.state, Some("Max concurrent job runs for the job have been reached."))
        }
        RunState::Starting if is_untaken => (
            RunState::Waiting,
            Some(
                "The run waits for a job runner with room for it. `lakebinder job-runner` starts one.",
            ),
        ),
        state => (state, None),
    };
    let (units, worker_type, number_of_workers) = shown_capacity(&run.settings);
    let predecessor = |(name, id): &(String, String)| wire::Predecessor {
        job_name: Some(name.clone()),
        run_id: Some(id.clone()),
    };
    wire::JobRun {
        attempt: Some(run.key.attempt().1),
        log_group_name: Some(run.log_group().to_owned()),
        notification_property: notification(&run.settings),
        predecessor_runs: Some(run.request.predecessors.iter().map(predecessor).collect()),
        id: Some(run.key.id),
        previous_run_id: run.request.previous_run_id,
        trigger_name: run.request.trigger,
        job_name: Some(run.job_name),
        job_mode: run.mode.or(Some("SCRIPT".into())),
        job_run_queuing_enabled: run.settings.is_queuing.or(Some(false)),
        started_on: Some(Seconds(run.started_at)),
        last_modified_on: Some(Seconds(run.updated_at)),
        completed_on: run.ended_at.map(Seconds),
        job_run_state: Some(state.word().into()),
        state_detail: detail.map(Into::into),
        arguments: run.request.arguments,
        error_message: run.error,
        allocated_capacity: Some(units as i32),
        execution_time: Some(
            run.running_at.map_or(0, |it| ((run.ended_at.unwrap_or(now).0 - it.0) / 1000) as i32),
        ),
        timeout: run.settings.timeout_minutes,
        max_capacity: Some(Double(units)),
        worker_type,
        number_of_workers,
        security_configuration: run.settings.security_configuration,
        glue_version: run.glue_version,
        execution_class: run.settings.execution_class,
        execution_role_session_policy: run.request.session_policy,
    }
}

pub(super) fn start(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StartJobRunRequest,
) -> Result<wire::StartJobRunResponse, AwsError> {
    let run = RunRequest {
        arguments: request.arguments,
        settings: run_settings!(request)?,
        session_policy: request.execution_role_session_policy,
        previous_run_id: request.job_run_id,
        ..RunRequest::default()
    };
    let id = catalog.jobs().start_job_run(caller, &request.job_name, &run).map_err(named_error)?;
    Ok(wire::StartJobRunResponse { job_run_id: Some(id) })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetJobRunRequest,
) -> Result<wire::GetJobRunResponse> {
    let mut run = catalog.jobs().get_job_run(caller, &request.job_name, &request.run_id)?;
    run.request.predecessors.retain(|_| request.predecessors_included == Some(true));
    Ok(wire::GetJobRunResponse { job_run: Some(render(run)) })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetJobRunsRequest,
) -> Result<wire::GetJobRunsResponse> {
    let found = catalog.jobs().list_job_runs(
        caller,
        &request.job_name,
        &page(request.next_token, request.max_results, 200),
    )?;
    Ok(wire::GetJobRunsResponse {
        job_runs: Some(found.items.into_iter().map(render).collect()),
        next_token: found.next_token,
    })
}

pub(super) fn stop(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchStopJobRunRequest,
) -> Result<wire::BatchStopJobRunResponse> {
    let outcomes = catalog.jobs().stop_job_runs(caller, &request.job_name, &request.job_run_ids)?;
    let (mut stopped, mut errors) = (Vec::new(), Vec::new());
    for (id, outcome) in request.job_run_ids.into_iter().zip(outcomes) {
        let (job_name, job_run_id) = (Some(request.job_name.clone()), Some(id));
        match outcome {
            Ok(()) => {
                stopped.push(wire::BatchStopJobRunSuccessfulSubmission { job_name, job_run_id })
            }
            Err(error) => errors.push(wire::BatchStopJobRunError {
                job_name,
                job_run_id,
                error_detail: Some(error_detail(&error)),
            }),
        }
    }
    Ok(wire::BatchStopJobRunResponse {
        successful_submissions: Some(stopped),
        errors: Some(errors),
    })
}
