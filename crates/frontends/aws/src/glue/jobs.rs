//! Jobs, and their bookmarks.

use lakebinder_catalog::Catalog;
use lakebinder_model::jobs::{
    Bookmark, Capacity, Job, JobCommand, JobDefinition, JobKind, RunSettings,
};
use lakebinder_model::{Caller, Error, ErrorKind, ErrorObject, Properties, Result, excerpt};

use super::{page, wire};
use crate::error::{AwsError, Code};
use crate::wire::{Double, Seconds};

/// The settings of a request that has the usual members for them.
macro_rules! run_settings {
    ($request:ident) => {
        $crate::glue::jobs::capacity(
            ($request.worker_type, $request.number_of_workers),
            $request.max_capacity.map(|it| it.0).or($request.allocated_capacity.map(f64::from)),
        )
        .map(|capacity| lakebinder_model::jobs::RunSettings {
            is_queuing: $request.job_run_queuing_enabled,
            timeout_minutes: $request.timeout,
            notify_after_minutes: $request
                .notification_property
                .and_then(|it| it.notify_delay_after),
            security_configuration: $request.security_configuration.filter(|it| !it.is_empty()),
            execution_class: $request.execution_class,
            capacity,
        })
    };
}
pub(super) use run_settings;

macro_rules! definition {
    ($request:ident, $role:expr, $command:expr) => {
        JobDefinition {
            description: $request.description,
            mode: $request.job_mode,
            log_uri: $request.log_uri,
            role: $role,
            command: command($command)?,
            glue_version: $request.glue_version,
            default_arguments: $request.default_arguments,
            non_overridable_arguments: $request.non_overridable_arguments,
            connections: $request.connections.and_then(|it| it.connections),
            max_concurrent_runs: ($request
                .execution_property
                .and_then(|it| it.max_concurrent_runs))
            .map_or(1, |it| it.try_into().unwrap_or_default()),
            max_retries: $request.max_retries.unwrap_or_default(),
            settings: run_settings!($request)?,
        }
    };
}

pub(super) fn capacity(
    workers: (Option<String>, Option<i32>),
    units: Option<f64>,
) -> Result<Option<Capacity>> {
    match (workers, units.filter(|it| *it != 0.0)) {
        ((None, None), units) => Ok(units.map(Capacity::Units)),
        ((Some(kind), Some(count)), None) => Ok(Some(Capacity::Workers(kind, count))),
        _ => Err(Error::invalid(
            "WorkerType and NumberOfWorkers go only together, and not with MaxCapacity.",
        )),
    }
}

/// `MaxCapacity`, `WorkerType` and `NumberOfWorkers`.
pub(super) fn shown_capacity(settings: &RunSettings) -> (f64, Option<String>, Option<i32>) {
    match &settings.capacity {
        Some(Capacity::Units(units)) => (*units, None, None),
        Some(Capacity::Workers(kind, count)) => {
            let size = kind.split(['.', 'X']).nth(1).unwrap_or("1");
            let size = if size == "025" { 0.25 } else { size.parse().unwrap_or(1.0) };
            (size * f64::from(*count), Some(kind.clone()), Some(*count))
        }
        None => (0.0, None, None),
    }
}

pub(super) fn notification(settings: &RunSettings) -> Option<wire::NotificationProperty> {
    settings
        .notify_after_minutes
        .map(|it| wire::NotificationProperty { notify_delay_after: Some(it) })
}

fn command(command: wire::JobCommand) -> Result<JobCommand> {
    let kind = match command.name.as_deref().unwrap_or("glueetl") {
        "gluestreaming" => return Err(Error::unsupported("A streaming job (gluestreaming)")),
        "glueray" => return Err(Error::unsupported("A Ray job (glueray)")),
        _ if command.runtime.is_some() => {
            return Err(Error::unsupported("The Runtime of a Ray job"));
        }
        name => [JobKind::Spark, JobKind::Shell]
            .into_iter()
            .find(|it| it.word() == name)
            .ok_or_else(|| {
                Error::invalid(format!(
                    "The command '{}' is neither glueetl nor pythonshell.",
                    excerpt(name)
                ))
            })?,
    };
    Ok(JobCommand {
        kind,
        script_location: command.script_location.unwrap_or_default(),
        python_version: command.python_version,
    })
}

fn render(Job { name, created_at, updated_at, definition: job, .. }: Job) -> wire::Job {
    let (units, worker_type, number_of_workers) = shown_capacity(&job.settings);
    wire::Job {
        name: Some(name),
        job_mode: job.mode.or(Some("SCRIPT".into())),
        job_run_queuing_enabled: job.settings.is_queuing.or(Some(false)),
        description: job.description,
        log_uri: job.log_uri,
        role: Some(job.role),
        created_on: Some(Seconds(created_at)),
        last_modified_on: Some(Seconds(updated_at)),
        execution_property: Some(wire::ExecutionProperty {
            max_concurrent_runs: Some(job.max_concurrent_runs as i32),
        }),
        command: Some(wire::JobCommand {
            name: Some(job.command.kind.word().into()),
            script_location: Some(job.command.script_location),
            python_version: job.command.python_version,
            runtime: None,
        }),
        default_arguments: job.default_arguments,
        non_overridable_arguments: job.non_overridable_arguments,
        connections: job.connections.map(|it| wire::ConnectionsList { connections: Some(it) }),
        max_retries: Some(job.max_retries),
        allocated_capacity: Some(units as i32),
        timeout: job.settings.timeout_minutes,
        max_capacity: Some(Double(units)),
        worker_type,
        number_of_workers,
        notification_property: notification(&job.settings),
        security_configuration: job.settings.security_configuration,
        glue_version: job.glue_version,
        execution_class: job.settings.execution_class,
    }
}

/// Gives the errors that only jobs and workflows have their names.
pub(super) fn named_error(error: Error) -> AwsError {
    let name = match (error.kind(), error.object()) {
        (ErrorKind::AlreadyExists, Some(ErrorObject::Name)) => {
            "IdempotentParameterMismatchException"
        }
        (ErrorKind::LimitExceeded, Some(ErrorObject::Runs)) => "ConcurrentRunsExceededException",
        (ErrorKind::InvalidState, _) => "IllegalWorkflowStateException",
        _ => return error.into(),
    };
    Code::Special(name).because(error.message())
}

/// Those that were found, and the names of the others.
pub(super) fn found_and_missing<T, U>(
    names: Vec<String>,
    found: Vec<Option<T>>,
    render: impl Fn(T) -> U,
) -> (Option<Vec<U>>, Option<Vec<String>>) {
    let missing =
        names.into_iter().zip(&found).filter(|it| it.1.is_none()).map(|it| it.0).collect();
    (Some(found.into_iter().flatten().map(render).collect()), Some(missing))
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateJobRequest,
) -> Result<wire::CreateJobResponse, AwsError> {
    let definition = definition!(request, request.role, request.command);
    catalog
        .jobs()
        .create_job(caller, &request.name, definition, &request.tags.unwrap_or_default())
        .map_err(named_error)?;
    Ok(wire::CreateJobResponse { name: Some(request.name) })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateJobRequest,
) -> Result<wire::UpdateJobResponse> {
    let new = request.job_update;
    let (role, command_sent) = new.role.zip(new.command).ok_or_else(|| {
        Error::invalid("JobUpdate replaces the whole job, so it needs Role and Command.")
    })?;
    catalog.jobs().update_job(caller, &request.job_name, definition!(new, role, command_sent))?;
    Ok(wire::UpdateJobResponse { job_name: Some(request.job_name) })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteJobRequest,
) -> Result<wire::DeleteJobResponse> {
    catalog.jobs().delete_job(caller, &request.job_name)?;
    Ok(wire::DeleteJobResponse { job_name: Some(request.job_name) })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetJobRequest,
) -> Result<wire::GetJobResponse> {
    Ok(wire::GetJobResponse { job: Some(render(catalog.jobs().get(caller, &request.job_name)?)) })
}

pub(super) fn batch_get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetJobsRequest,
) -> Result<wire::BatchGetJobsResponse> {
    let found = catalog.jobs().get_each(caller, &request.job_names)?;
    let (jobs, jobs_not_found) = found_and_missing(request.job_names, found, render);
    Ok(wire::BatchGetJobsResponse { jobs, jobs_not_found })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetJobsRequest,
) -> Result<wire::GetJobsResponse> {
    let found = catalog.jobs().list(
        caller,
        &Properties::new(),
        |_| true,
        &page(request.next_token, request.max_results, 100),
    )?;
    Ok(wire::GetJobsResponse {
        jobs: Some(found.items.into_iter().map(render).collect()),
        next_token: found.next_token,
    })
}

pub(super) fn list_names(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListJobsRequest,
) -> Result<wire::ListJobsResponse> {
    let page = page(request.next_token, request.max_results, 100);
    let found =
        catalog.jobs().list::<Job>(caller, &request.tags.unwrap_or_default(), |_| true, &page)?;
    Ok(wire::ListJobsResponse {
        job_names: Some(found.items.into_iter().map(|it| it.name).collect()),
        next_token: found.next_token,
    })
}

fn render_bookmark(job_name: String, bookmark: Bookmark) -> Option<wire::JobBookmarkEntry> {
    let parsed =
        |(name, text): (String, String)| (name, serde_json::from_str(&text).unwrap_or_default());
    Some(wire::JobBookmarkEntry {
        job_name: Some(job_name),
        version: Some(bookmark.version),
        run: Some(bookmark.run),
        attempt: Some(bookmark.attempt),
        previous_run_id: bookmark.previous_run_id,
        run_id: bookmark.run_id,
        job_bookmark: Some(
            serde_json::Value::Object(bookmark.contexts.into_iter().map(parsed).collect())
                .to_string(),
        ),
    })
}

pub(super) fn get_bookmark(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetJobBookmarkRequest,
) -> Result<wire::GetJobBookmarkResponse> {
    let bookmark =
        catalog.jobs().get_bookmark(caller, &request.job_name, request.run_id.as_deref())?;
    Ok(wire::GetJobBookmarkResponse {
        job_bookmark_entry: render_bookmark(request.job_name, bookmark),
    })
}

pub(super) fn reset_bookmark(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ResetJobBookmarkRequest,
) -> Result<wire::ResetJobBookmarkResponse> {
    let bookmark =
        catalog.jobs().reset_bookmark(caller, &request.job_name, request.run_id.as_deref())?;
    Ok(wire::ResetJobBookmarkResponse {
        job_bookmark_entry: render_bookmark(request.job_name, bookmark),
    })
}
