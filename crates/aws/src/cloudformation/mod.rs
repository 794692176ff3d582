//! CloudFormation's API. Its replies are written as JSON values, since few of their many members apply.

mod change_sets;
mod operations;
mod stacks;
mod templates;

use std::time::Instant;

use lakebinder_catalog::{Called, Catalog, missing_stack};
use lakebinder_model::{Caller, Deployment, Error, ErrorKind, RequestContext, Result, Stack};
use lakebinder_stacks::{Api, GivenParameter, MASK, Request, Template};
use serde_json::{Value, json};

pub(crate) use operations::OPERATIONS;

use crate::error::Code;
use crate::exchange::new_request_id;
use crate::generated::cloudformation as wire;
use crate::operations::Backend;
use crate::service::Service;
use crate::{Door, parameters};

impl Door {
    /// For the work of stacks.
    pub fn api(&self) -> std::sync::Arc<dyn Api + Send + Sync> {
        self.backend.clone()
    }
}

impl Api for Backend {
    fn call(&self, caller: &Caller, service: &str, name: &str, request: &Value) -> Result<Value> {
        let found = Service::named(service).and_then(|it| Some((it, it.operation_named(name)?)));
        let (service, operation) = found.ok_or_else(|| Error::unsupported(name))?;
        let (body, started) = (request.to_string().into_bytes(), Instant::now());
        let request = RequestContext {
            id: new_request_id(),
            service: service.name().into(),
            operation: name.into(),
            source_address: None,
            user_agent: Some("cloudformation.amazonaws.com".into()),
            parameters: parameters::of_json(&body),
            ..caller.request.clone()
        };
        let caller = Caller {
            actions: operation.actions,
            request,
            trace: Default::default(),
            ..caller.clone()
        };
        let outcome = (operation.run)(self, &caller, &body);
        self.note_call(
            Called::By(caller),
            outcome.as_ref().err().map(|it| it.for_audit(service)),
            started.elapsed(),
        );
        let reply = outcome.map_err(|error| match error.code {
            Code::Catalog(kind) => Error::new(kind, error.message),
            _ => Error::new(ErrorKind::InvalidInput, error.message),
        })?;
        Ok(serde_json::from_slice(&reply).unwrap_or_default())
    }
}

/// The members that creating, updating and planning have in common.
macro_rules! request_of {
    ($input:ident, $keeps_template:expr) => {
        $crate::cloudformation::request(
            $input.stack_name,
            ($input.template_body, $keeps_template),
            $input.parameters,
            $input.tags,
            $input.notification_arns,
        )?
    };
}
use request_of;

fn request(
    stack: String,
    (template, keeps_template): (Option<String>, Option<bool>),
    parameters: Option<Vec<wire::Parameter>>,
    tags: Option<Vec<wire::Tag>>,
    topics: Option<Vec<String>>,
) -> Result<Request> {
    if topics.is_some_and(|it| !it.is_empty()) {
        return Err(Error::unsupported("NotificationARNs"));
    }
    if template.is_some() == (keeps_template == Some(true)) {
        return Err(Error::invalid("Give either a TemplateBody or UsePreviousTemplate."));
    }
    let given = |it: wire::Parameter| GivenParameter {
        name: it.parameter_key.unwrap_or_default(),
        value: (it.use_previous_value != Some(true))
            .then(|| it.parameter_value.unwrap_or_default()),
    };
    let tags = tags.map(|all| all.into_iter().map(|it| (it.key, it.value)).collect());
    Ok(Request {
        stack,
        template,
        parameters: parameters.into_iter().flatten().map(given).collect(),
        tags,
    })
}

fn existing(catalog: &Catalog, caller: &Caller, name: &str) -> Result<Stack> {
    catalog.find_stack(caller, name)?.ok_or_else(|| missing_stack(name))
}

/// Its description, parameters and tags.
fn shown(deployment: &Deployment) -> (Option<String>, Value, Value) {
    let template = Template::parse(&deployment.template).ok();
    let declared = template.iter().flat_map(|it| it.parameters().unwrap_or_default());
    let parameters = declared.map(|it| {
        let value = if it.is_secret {
            Some(MASK)
        } else {
            deployment.parameters.get(it.name).map(String::as_str)
        };
        json!({"ParameterKey": it.name, "ParameterValue": value})
    });
    let tags = deployment.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value}));
    (
        template.as_ref().and_then(Template::description).map(String::from),
        parameters.collect(),
        tags.collect(),
    )
}
