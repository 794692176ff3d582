//! The stored order of the fields of jobs, triggers, workflows and logs. Only ever append.

use lakebinder_model::jobs::*;

use super::{
    Decoder, Encoder, Read, Stored, Written, stored_enums, stored_structs, stored_variants,
};

stored_structs! {
    Job { id, account, name, created_at, updated_at, definition, role_arn, runs_started, active_runs, waiting_runs }
    JobDefinition {
        description, mode, log_uri, role, command, glue_version, default_arguments, non_overridable_arguments,
        connections, max_concurrent_runs, max_retries, settings,
    }
    JobCommand { kind, script_location, python_version }
    RunSettings { is_queuing, timeout_minutes, notify_after_minutes, security_configuration, execution_class, capacity }
    Bookmark { account, job, version, run, attempt, run_id, previous_run_id, contexts }
    RunKey { account, owner, id }
    JobRun {
        key, job_name, role_arn, command, glue_version, mode, request, arguments, settings, state, stops_as, error,
        started_at, updated_at, offered_at, running_at, ended_at, claim, is_delay_notified, has_logs,
    }
    RunRequest { arguments, settings, session_policy, previous_run_id, trigger, workflow_run, predecessors }
    RunClaim { token, holder, expires_at, last_report }
    OfferedRun { since, key, job_name, role_arn }
    Trigger { id, account, name, workflow, kind, state, definition, next_scheduled_at }
    TriggerDefinition { description, schedule, conditions, needs_all, actions }
    Condition { node, state }
    TriggerAction { node, arguments, settings }
    Workflow { id, account, name, created_at, updated_at, definition, runs_started, active_runs }
    WorkflowDefinition { description, default_properties, max_concurrent_runs }
    WorkflowRun { key, workflow, previous_run_id, properties, state, started_at, ended_at, triggers, fired, nodes }
    NodeRun { trigger, action, started_at, work, outcome }
    LogGroup { account, name, created_at }
    LogStream { id, account, group, name, created_at, first, end, bytes, times }
    LogChunk { stream, end, events }
    LogEvent { time, message }
}

stored_enums! {
    JobKind { Spark = 0, Shell = 1 }
    RunState { Waiting = 0, Starting = 1, Running = 2, Stopping = 3, Succeeded = 4, Failed = 5, Stopped = 6, Timeout = 7 }
    TriggerKind { OnDemand = 0, Scheduled = 1, Conditional = 2 }
    TriggerState { Created = 0, Activated = 1, Deactivated = 2 }
    WorkflowState { Running = 0, Stopping = 1, Completed = 2, Stopped = 3 }
}

stored_variants! {
    Capacity { Units(units) = 0, Workers(kind, count) = 1 }
    Node { Job(name) = 0, Crawler(name) = 1 }
    NodeWork { JobRuns(keys) = 0, Crawl(crawler, crawl) = 1, Refused(why) = 2 }
}
