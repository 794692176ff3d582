use lakebinder_catalog::Catalog;
use lakebinder_cloudformation::{Declared, MASK, Template};
use lakebinder_model::{Caller, Error, Result};
use serde_json::{Value, json};

use super::change_sets::named;
use super::{existing, wire};

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    input: wire::GetTemplateInput,
) -> Result<Value> {
    let deployment = match &input.change_set_name {
        None => existing(catalog, caller, &input.stack_name.unwrap_or_default())?.deployment,
        Some(given) => {
            let (stack, name) = named(input.stack_name, given)?;
            let set = existing(catalog, caller, &stack)?
                .change_sets
                .into_iter()
                .find(|it| it.name == name);
            set.and_then(|it| it.deployment)
                .ok_or_else(|| Error::not_found("No such change set is waiting to be executed."))?
        }
    };
    Ok(json!({"TemplateBody": deployment.template, "StagesAvailable": ["Original", "Processed"]}))
}

pub(super) fn summary(
    catalog: &Catalog,
    caller: &Caller,
    input: wire::GetTemplateSummaryInput,
) -> Result<Value> {
    match (input.template_body, input.stack_name) {
        (None, Some(name)) => described(&existing(catalog, caller, &name)?.deployment.template),
        (body, _) => {
            catalog.iam().authorise(caller).and_then(|()| described(&body.unwrap_or_default()))
        }
    }
}

pub(super) fn validate(
    catalog: &Catalog,
    caller: &Caller,
    input: wire::ValidateTemplateInput,
) -> Result<Value> {
    catalog
        .iam()
        .authorise(caller)
        .and_then(|()| described(&input.template_body.unwrap_or_default()))
}

fn described(body: &str) -> Result<Value> {
    let template = Template::parse(body)?;
    let parameter = |it: Declared<'_>| {
        let default = it.default.map(|value| if it.is_secret { MASK } else { value });
        json!({"ParameterKey": it.name, "ParameterType": it.kind, "DefaultValue": default, "NoEcho": it.is_secret, "Description": it.description})
    };
    let parameters = Value::from_iter(template.parameters()?.into_iter().map(parameter));
    Ok(
        json!({"Parameters": parameters, "Description": template.description(), "ResourceTypes": template.resource_types()}),
    )
}
