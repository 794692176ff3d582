//! Triggers.

use lakebinder_catalog::{Catalog, Listing};
use lakebinder_model::jobs::{
    Condition, Node, RunSettings, RunState, Trigger, TriggerAction, TriggerDefinition, TriggerKind,
    TriggerState,
};
use lakebinder_model::{Caller, Error, ObjectId, Properties, Result};

use super::crawler_targets::non_empty;
use super::jobs::{found_and_missing, named_error, notification};
use super::{page, wire};
use crate::error::AwsError;

const KINDS: [(&str, TriggerKind); 3] = [
    ("ON_DEMAND", TriggerKind::OnDemand),
    ("SCHEDULED", TriggerKind::Scheduled),
    ("CONDITIONAL", TriggerKind::Conditional),
];

pub(super) fn crawl_word(state: RunState) -> &'static str {
    if state == RunState::Stopped { "CANCELLED" } else { state.word() }
}

fn node(job: Option<String>, crawler: Option<String>) -> Result<Node> {
    match (job, crawler) {
        (Some(name), None) => Ok(Node::Job(name)),
        (None, Some(name)) => Ok(Node::Crawler(name)),
        _ => Err(Error::invalid("An action or a condition needs either JobName or CrawlerName.")),
    }
}

/// `JobName` and `CrawlerName`.
fn names(node: Node) -> (Option<String>, Option<String>) {
    match node {
        Node::Job(name) => (Some(name), None),
        Node::Crawler(name) => (None, Some(name)),
    }
}

fn action(sent: wire::Action) -> Result<TriggerAction> {
    let settings = RunSettings {
        timeout_minutes: sent.timeout,
        notify_after_minutes: sent.notification_property.and_then(|it| it.notify_delay_after),
        security_configuration: non_empty(sent.security_configuration),
        ..RunSettings::default()
    };
    Ok(TriggerAction {
        node: node(sent.job_name, sent.crawler_name)?,
        arguments: sent.arguments,
        settings,
    })
}

fn condition(sent: wire::Condition) -> Result<Condition> {
    let (node, mut states) = (node(sent.job_name, sent.crawler_name)?, RunState::FINAL.into_iter());
    let (state, rule) = match node {
        Node::Job(_) => (
            states.find(|it| sent.state.as_deref() == Some(it.word())),
            "A job's State must be SUCCEEDED, FAILED, STOPPED or TIMEOUT.",
        ),
        Node::Crawler(_) => (
            states.find(|it| sent.crawl_state.as_deref() == Some(crawl_word(*it))),
            "A crawler's CrawlState must be SUCCEEDED, FAILED or CANCELLED.",
        ),
    };
    Ok(Condition { node, state: state.ok_or_else(|| Error::invalid(rule))? })
}

fn predicate(sent: wire::Predicate) -> Result<(Vec<Condition>, Option<bool>)> {
    let conditions = sent.conditions.into_iter().flatten().map(condition).collect::<Result<_>>()?;
    Ok((conditions, sent.logical.map(|it| it == "AND")))
}

pub(super) fn render(
    Trigger { name, workflow, kind, state, definition, .. }: Trigger,
) -> wire::Trigger {
    let action = |it: TriggerAction| {
        let (job_name, crawler_name) = names(it.node);
        wire::Action {
            job_name,
            crawler_name,
            arguments: it.arguments,
            timeout: it.settings.timeout_minutes,
            notification_property: notification(&it.settings),
            security_configuration: it.settings.security_configuration,
        }
    };
    let condition = |it: Condition| {
        let (job_name, crawler_name) = names(it.node);
        wire::Condition {
            logical_operator: Some("EQUALS".into()),
            state: job_name.as_ref().map(|_| it.state.word().into()),
            crawl_state: crawler_name.as_ref().map(|_| crawl_word(it.state).into()),
            job_name,
            crawler_name,
        }
    };
    wire::Trigger {
        name: Some(name),
        workflow_name: workflow,
        r#type: KINDS.iter().find(|it| it.1 == kind).map(|it| it.0.into()),
        state: Some(format!("{state:?}").to_uppercase()),
        description: definition.description,
        schedule: definition.schedule,
        actions: Some(definition.actions.into_iter().map(action).collect()),
        predicate: (kind == TriggerKind::Conditional).then(|| wire::Predicate {
            logical: definition.needs_all.map(|it| if it { "AND" } else { "ANY" }.into()),
            conditions: Some(definition.conditions.into_iter().map(condition).collect()),
        }),
    }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateTriggerRequest,
) -> Result<wire::CreateTriggerResponse> {
    let kind = KINDS
        .iter()
        .find(|it| it.0 == request.r#type)
        .ok_or_else(|| Error::unsupported("An EVENT trigger"))?
        .1;
    let (conditions, needs_all) = request.predicate.map(predicate).transpose()?.unwrap_or_default();
    let trigger = Trigger {
        id: ObjectId::NONE,
        account: caller.account(),
        name: request.name,
        workflow: request.workflow_name,
        kind,
        state: if request.start_on_creation == Some(true) {
            TriggerState::Activated
        } else {
            TriggerState::Created
        },
        definition: TriggerDefinition {
            description: request.description,
            schedule: non_empty(request.schedule),
            conditions,
            needs_all,
            actions: request.actions.into_iter().map(action).collect::<Result<_>>()?,
        },
        next_scheduled_at: None,
    };
    catalog.jobs().create_trigger(caller, &trigger, &request.tags.unwrap_or_default())?;
    Ok(wire::CreateTriggerResponse { name: Some(trigger.name) })
}

/// What a trigger cannot be without stays as it is, unless it is sent.
pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateTriggerRequest,
) -> Result<wire::UpdateTriggerResponse> {
    let new = request.trigger_update;
    if new.name.is_some_and(|it| it != request.name) {
        return Err(Error::invalid("A trigger cannot be renamed."));
    }
    let actions: Option<Vec<_>> =
        new.actions.map(|it| it.into_iter().map(action).collect()).transpose()?;
    let (predicate, schedule) =
        (new.predicate.map(predicate).transpose()?, non_empty(new.schedule));
    let trigger = catalog.jobs().update_trigger(caller, &request.name, |old| {
        old.description = new.description.clone();
        old.schedule = schedule.clone().or(old.schedule.take());
        actions.iter().for_each(|it| old.actions = it.clone());
        predicate.iter().for_each(|it| (old.conditions, old.needs_all) = it.clone());
    })?;
    Ok(wire::UpdateTriggerResponse { trigger: Some(render(trigger)) })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteTriggerRequest,
) -> Result<wire::DeleteTriggerResponse> {
    catalog.jobs().delete_trigger(caller, &request.name)?;
    Ok(wire::DeleteTriggerResponse { name: Some(request.name) })
}

pub(super) fn start(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StartTriggerRequest,
) -> Result<wire::StartTriggerResponse, AwsError> {
    catalog.jobs().switch_trigger(caller, &request.name, true).map_err(named_error)?;
    Ok(wire::StartTriggerResponse { name: Some(request.name) })
}

pub(super) fn stop(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::StopTriggerRequest,
) -> Result<wire::StopTriggerResponse> {
    catalog.jobs().switch_trigger(caller, &request.name, false)?;
    Ok(wire::StopTriggerResponse { name: Some(request.name) })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetTriggerRequest,
) -> Result<wire::GetTriggerResponse> {
    Ok(wire::GetTriggerResponse {
        trigger: Some(render(catalog.jobs().get(caller, &request.name)?)),
    })
}

pub(super) fn batch_get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchGetTriggersRequest,
) -> Result<wire::BatchGetTriggersResponse> {
    let found = catalog.jobs().get_each(caller, &request.trigger_names)?;
    let (triggers, triggers_not_found) = found_and_missing(request.trigger_names, found, render);
    Ok(wire::BatchGetTriggersResponse { triggers, triggers_not_found })
}

/// As on AWS, all triggers are listed if none starts the job.
fn starting(
    catalog: &Catalog,
    caller: &Caller,
    job: Option<String>,
    tags: &Properties,
    (token, limit): (Option<String>, Option<i32>),
) -> Result<Listing<Trigger>> {
    let mut job = job.map(Node::Job);
    if let Some(node) = &job
        && catalog
            .jobs()
            .list(caller, tags, |it: &Trigger| it.starts(node), &page(None, None, 1))?
            .items
            .is_empty()
    {
        job = None;
    }
    catalog.jobs().list(
        caller,
        tags,
        |it: &Trigger| job.as_ref().is_none_or(|job| it.starts(job)),
        &page(token, limit, 200),
    )
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetTriggersRequest,
) -> Result<wire::GetTriggersResponse> {
    let found = starting(
        catalog,
        caller,
        request.dependent_job_name,
        &Properties::new(),
        (request.next_token, request.max_results),
    )?;
    Ok(wire::GetTriggersResponse {
        triggers: Some(found.items.into_iter().map(render).collect()),
        next_token: found.next_token,
    })
}

pub(super) fn list_names(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListTriggersRequest,
) -> Result<wire::ListTriggersResponse> {
    let tags = request.tags.unwrap_or_default();
    let found = starting(
        catalog,
        caller,
        request.dependent_job_name,
        &tags,
        (request.next_token, request.max_results),
    )?;
    Ok(wire::ListTriggersResponse {
        trigger_names: Some(found.items.into_iter().map(|it| it.name).collect()),
        next_token: found.next_token,
    })
}
