//! What a template asks for, and how that differs from what is there.

use std::cell::Cell;
use std::collections::BTreeSet;

use lakebinder_model::{
    Action, Deployment, Error, ResourceChange, Result, Stack, StackOutput, StackResource,
    Timestamp, excerpt,
};

use crate::evaluate::Scope;
use crate::kinds::{self, properties_of};
use crate::parameters::redact_secrets;
use crate::template::malformed;
use crate::{Template, members, text};

impl Scope<'_> {
    /// The resource as the template defines it, or `None` if its condition is false.
    pub fn wanted(&self, id: &str) -> Result<Option<StackResource>> {
        let entry = &self.template.root["Resources"][id];
        if !self.is_wanted(entry)? {
            return Ok(None);
        }
        let is_kept = |policy: &str| match self.value(&entry[policy])?.as_str() {
            None | Some("Delete") => Ok(false),
            Some("Retain") => Ok(true),
            Some(other) => Err(Error::unsupported(&format!("The {policy} {}", excerpt(other)))),
        };
        let kind = kinds::named(text(&entry["Type"]))?;
        let properties = kind
            .completed(self.value(&entry["Properties"])?, id, self)
            .map_err(|it| malformed(format_args!("in {id}, {it}")))?;
        let (physical_id, attributes) = kind.names(&properties, self);
        let mut wanted = StackResource {
            logical_id: id.into(),
            kind: kind.name.into(),
            physical_id,
            properties: properties.to_string(),
            attributes,
            is_kept_on_delete: is_kept("DeletionPolicy")?,
            is_kept_on_replace: is_kept("UpdateReplacePolicy")?,
            created_at: Timestamp::now(),
            updated_at: None,
        };
        match self.stack.resources.iter().find(|it| it.logical_id == id) {
            Some(old) if old.kind != wanted.kind => {
                return Err(malformed(format_args!(
                    "the type of {id} cannot change; give the new resource another logical id"
                )));
            }
            Some(old) if kinds::is_same_object(old, &wanted) => {
                (wanted.physical_id, wanted.attributes) =
                    (old.physical_id.clone(), old.attributes.clone());
                wanted.created_at = old.created_at;
                wanted.updated_at = if old.properties == wanted.properties {
                    old.updated_at
                } else {
                    Some(Timestamp::now())
                };
            }
            _ => {}
        }
        Ok(Some(wanted))
    }

    pub fn outputs(&self) -> Result<Vec<StackOutput>> {
        let mut outputs = Vec::new();
        for (key, entry) in members(&self.template.root["Outputs"]) {
            if self.is_wanted(entry)? {
                let value = self.text(&entry["Value"], &format!("the output {key}"))?;
                let value = redact_secrets(&value, self.template, &self.deployment.parameters);
                outputs.push(StackOutput {
                    key: key.clone(),
                    value,
                    description: entry["Description"].as_str().map(String::from),
                });
            }
        }
        Ok(outputs)
    }
}

/// Evaluates every intrinsic function, so that an error in one is found before anything changes.
pub(crate) fn changes(
    stack: &Stack,
    template: &Template,
    deployment: &Deployment,
    region: &str,
) -> Result<Vec<ResourceChange>> {
    let (mut wanted, expanded_bytes) = (Vec::new(), &Cell::new(0));
    let scope = Scope { template, deployment, stack, region, resources: &[], expanded_bytes };
    for id in &template.order {
        let next = Scope { resources: &wanted, ..scope }.wanted(id)?;
        wanted.extend(next);
    }
    Scope { resources: &wanted, ..scope }.outputs()?;
    let change = |action, it: &StackResource| ResourceChange {
        action,
        logical_id: it.logical_id.clone(),
        kind: it.kind.clone(),
        physical_id: (action != Action::Create).then(|| it.physical_id.clone()),
        replaces: false,
        properties: Vec::new(),
    };
    let modified = |old: &StackResource, new: &StackResource| {
        let [before, after] = [old, new].map(properties_of);
        let names = BTreeSet::from_iter(members(&before).chain(members(&after)).map(|it| it.0));
        let properties = names.into_iter().filter(|it| before[it] != after[it]).cloned().collect();
        ResourceChange {
            replaces: !kinds::is_same_object(old, new),
            properties,
            ..change(Action::Update, old)
        }
    };
    let kept = wanted.iter().filter_map(|new| {
        match stack.resources.iter().find(|it| it.logical_id == new.logical_id) {
            None => Some(change(Action::Create, new)),
            Some(old) => (old != new).then(|| modified(old, new)),
        }
    });
    let gone = stack
        .resources
        .iter()
        .filter(|old| wanted.iter().all(|it| it.logical_id != old.logical_id));
    Ok(kept.chain(gone.map(|it| change(Action::Delete, it))).collect())
}
