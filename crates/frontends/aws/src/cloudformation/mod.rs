//! CloudFormation's API. Its replies are written as JSON values, since few of their many members apply.

mod change_sets;
mod operations;
mod stacks;
mod templates;

use lakebinder_catalog::{Catalog, missing_stack};
use lakebinder_cloudformation::{GivenParameter, MASK, Request, Template};
use lakebinder_model::{Caller, Deployment, Error, Result, Stack};
use serde_json::{Value, json};

pub(crate) use operations::OPERATIONS;

use crate::generated::cloudformation as wire;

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
    catalog.stacks().find_stack(caller, name)?.ok_or_else(|| missing_stack(name))
}

/// Returns a deployment's description, parameters and tags.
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
