//! Jobs, workflows and triggers.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::{Calls, Kind, no_attributes, only, with, without_nulls};
use crate::text;

pub(super) const JOB: Kind = Kind {
    name: "AWS::Glue::Job",
    properties: &[
        "AllocatedCapacity",
        "Command",
        "Connections",
        "DefaultArguments",
        "Description",
        "ExecutionClass",
        "ExecutionProperty",
        "GlueVersion",
        "JobMode",
        "JobRunQueuingEnabled",
        "LogUri",
        "MaxCapacity",
        "MaxRetries",
        "Name",
        "NonOverridableArguments",
        "NotificationProperty",
        "NumberOfWorkers",
        "Role",
        "SecurityConfiguration",
        "Tags",
        "Timeout",
        "WorkerType",
    ],
    required: &["/Role", "/Command"],
    names: &["/Name"],
    identity: &[],
    create: |calls, it| calls.glue("CreateJob", it.clone()).map(no_attributes),
    update: |calls, old, new| {
        let job = without_nulls(with(new.clone(), json!({"Name": null, "Tags": null})));
        calls.glue("UpdateJob", json!({"JobName": new["Name"], "JobUpdate": job}))?;
        retag(calls, "job", old, new)
    },
    delete: |calls, it| calls.glue("DeleteJob", json!({"JobName": it["Name"]})),
};

pub(super) const WORKFLOW: Kind = Kind {
    name: "AWS::Glue::Workflow",
    properties: &["DefaultRunProperties", "Description", "MaxConcurrentRuns", "Name", "Tags"],
    required: &[],
    names: &["/Name"],
    identity: &[],
    create: |calls, it| calls.glue("CreateWorkflow", it.clone()).map(no_attributes),
    update: |calls, old, new| {
        calls.glue("UpdateWorkflow", with(new.clone(), json!({"Tags": null})))?;
        retag(calls, "workflow", old, new)
    },
    delete: |calls, it| calls.glue("DeleteWorkflow", only(it, &["Name"])),
};

pub(super) const TRIGGER: Kind = Kind {
    name: "AWS::Glue::Trigger",
    properties: &[
        "Actions",
        "Description",
        "Name",
        "Predicate",
        "Schedule",
        "StartOnCreation",
        "Tags",
        "Type",
        "WorkflowName",
    ],
    required: &["/Actions", "/Type"],
    names: &["/Name"],
    identity: &["/Type", "/WorkflowName"],
    create: |calls, it| calls.glue("CreateTrigger", it.clone()).map(no_attributes),
    update: |calls, old, new| {
        let trigger = only(new, &["Actions", "Description", "Predicate", "Schedule"]);
        calls.glue("UpdateTrigger", json!({"Name": new["Name"], "TriggerUpdate": trigger}))?;
        retag(calls, "trigger", old, new)
    },
    delete: |calls, it| calls.glue("DeleteTrigger", only(it, &["Name"])),
};

fn retag(calls: &Calls<'_>, kind: &str, old: &Value, new: &Value) -> Result<()> {
    calls.retag(&calls.arn(&format!("{kind}/{}", text(&new["Name"]))), old, new)
}
