//! The types of resource, and the calls that make, change and delete each.

pub(crate) mod access;
pub(crate) mod expected_tags;
mod glue;
mod jobs;
mod lake_formation;
mod registry;
mod tables;
mod typing;

use lakebinder_catalog::PolicyTransaction;
use lakebinder_model::{Caller, Error, ErrorKind, Properties, Result, StackResource, excerpt};
use serde_json::{Value, json};

use crate::evaluate::Scope;
use crate::{Api, items, members, text};

/// The order of creation: each type comes before the types that it contains or that refer to it.
const KINDS: [&Kind; 16] = [
    &lake_formation::RESOURCE,
    &lake_formation::TAG,
    &registry::REGISTRY,
    &registry::SCHEMA,
    &glue::CONNECTION,
    &glue::CLASSIFIER,
    &glue::DATABASE,
    &tables::TABLE,
    &tables::PARTITION,
    &glue::CRAWLER,
    &jobs::JOB,
    &jobs::WORKFLOW,
    &jobs::TRIGGER,
    &lake_formation::FILTER,
    &lake_formation::ASSOCIATION,
    &lake_formation::PERMISSIONS,
];

pub(crate) struct Kind {
    pub name: &'static str,
    pub properties: &'static [&'static str],
    /// JSON pointers to the required properties.
    required: &'static [&'static str],
    /// JSON pointers to the names. The first one present is the resource's `Ref`. If none is, a name is generated.
    names: &'static [&'static str],
    /// JSON pointers to the other properties that identify the resource. It is replaced if one of these or a name
    /// changes.
    identity: &'static [&'static str],
    /// Returns the attributes that are known only from the call's response.
    create: fn(&Calls<'_>, &Value) -> Result<Properties>,
    update: fn(&Calls<'_>, &Value, &Value) -> Result<()>,
    delete: fn(&Calls<'_>, &Value) -> Result<()>,
}

pub(crate) struct Calls<'a> {
    pub api: &'a dyn Api,
    pub caller: &'a Caller,
    /// A step that waits asks this whether its node still has the stack.
    pub check_lease: &'a dyn Fn() -> Result<()>,
    /// For the steps of [`access`].
    pub transaction: Option<&'a PolicyTransaction<'a>>,
}

pub(crate) fn named(name: &str) -> Result<&'static Kind> {
    KINDS
        .get(rank(name))
        .copied()
        .ok_or_else(|| Error::unsupported(&format!("The type {}", excerpt(name))))
}

pub(crate) fn rank(name: &str) -> usize {
    KINDS.iter().take_while(|it| it.name != name).count()
}

/// The order in which resources are removed. A table goes before its access controls, so it is never left unprotected.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Objects,
    /// Filters, tag associations and grants, which change together.
    Access,
    /// The LF-Tags and registered locations that those name.
    Definitions,
}

pub(crate) fn stage(kind: &str) -> Stage {
    use lake_formation::{ASSOCIATION, FILTER, PERMISSIONS, RESOURCE, TAG};
    if [FILTER.name, ASSOCIATION.name, PERMISSIONS.name].contains(&kind) {
        Stage::Access
    } else if [RESOURCE.name, TAG.name].contains(&kind) {
        Stage::Definitions
    } else {
        Stage::Objects
    }
}

pub(crate) fn properties_of(resource: &StackResource) -> Value {
    serde_json::from_str(&resource.properties).unwrap_or_default()
}

pub(crate) fn is_same_object(one: &StackResource, other: &StackResource) -> bool {
    let identity = |resource: &StackResource| {
        let (kind, properties) = (named(&resource.kind).ok()?, properties_of(resource));
        let parts = Value::from_iter(
            kind.names.iter().chain(kind.identity).map(|it| properties.pointer(it).cloned()),
        );
        let ignores_case = [glue::DATABASE.name, tables::TABLE.name, lake_formation::TAG.name]
            .contains(&kind.name);
        Some(if ignores_case { parts.to_string().to_lowercase() } else { parts.to_string() })
    };
    one.kind == other.kind && identity(one) == identity(other)
}

impl Kind {
    /// Converts the properties to their API types, and fills in those that the template may omit.
    pub fn completed(
        &self,
        properties: Value,
        id: &str,
        scope: &Scope<'_>,
    ) -> Result<Value, String> {
        let mut all = typing::typed(if properties.is_null() { json!({}) } else { properties })?;
        let Some(members) = all.as_object_mut() else {
            return Err("Properties must be an object".into());
        };
        for catalog in
            ["CatalogId", "Catalog"].into_iter().filter(|it| self.properties.contains(it))
        {
            members.entry(catalog).or_insert(scope.stack.account.to_string().into());
        }
        if self.properties.contains(&"Tags") {
            let own = members.remove("Tags").unwrap_or_default();
            let listed =
                items(&own).iter().map(|it| (text(&it["Key"]).to_owned(), it["Value"].clone()));
            let of_stack =
                scope.deployment.tags.iter().map(|(key, value)| (key.clone(), json!(value)));
            let own =
                crate::members(&own).map(|(key, value)| (key.clone(), value.clone())).chain(listed);
            members.insert("Tags".into(), of_stack.chain(own).collect());
        }
        if let Some(missing) = self.required.iter().find(|it| all.pointer(it).is_none()) {
            return Err(format!("{} is required", missing[1..].replace('/', ".")));
        }
        let outer = outer_name(&all);
        if !self.names.is_empty()
            && self.names.iter().all(|it| all.pointer(it).is_none() || outer.is_some())
        {
            let name = outer.unwrap_or_else(|| {
                format!("{}_{}", id.to_lowercase(), &scope.stack.id[..8]).into()
            });
            let mut name_pointers = self.names.iter().filter_map(|it| it.rsplit_once('/'));
            let missing = || format!("one of {} is required", self.properties.join(", "));
            let (parent, key) = name_pointers
                .find(|it| all.pointer(it.0).is_some_and(Value::is_object))
                .ok_or_else(missing)?;
            all.pointer_mut(parent)
                .and_then(Value::as_object_mut)
                .map(|it| it.entry(key).or_insert(name));
        }
        Ok(all)
    }

    /// Its `Ref`, and its attributes.
    pub fn names(&self, properties: &Value, scope: &Scope<'_>) -> (String, Properties) {
        if let Some(names) = registry::names(self, properties, scope) {
            return names;
        }
        let plain = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
        let name = self.names.iter().find_map(|it| properties.pointer(it)).map(plain);
        let joined_identity = || {
            Vec::from_iter(self.identity.iter().filter_map(|it| properties.pointer(it)).map(plain))
                .join("|")
        };
        let name = name.unwrap_or_else(joined_identity);
        (name.clone(), [("Id".into(), name)].into())
    }
}

/// A database's name can also be given as `DatabaseName`, next to `DatabaseInput`.
fn outer_name(properties: &Value) -> Option<Value> {
    properties.get("DatabaseInput").and(properties.get("DatabaseName")).cloned()
}

impl Calls<'_> {
    pub fn create(&self, resource: &mut StackResource) -> Result<()> {
        let attributes = (named(&resource.kind)?.create)(self, &properties_of(resource))?;
        resource.attributes.extend(attributes);
        Ok(())
    }

    pub fn update(&self, old: &StackResource, new: &StackResource) -> Result<()> {
        (named(&new.kind)?.update)(self, &properties_of(old), &properties_of(new))
    }

    /// Undoes [`Self::update`].
    pub fn revert(&self, old: &StackResource, new: &StackResource) -> Result<()> {
        if new.kind != lake_formation::TAG.name {
            return self.update(new, old);
        }
        lake_formation::delete_values(
            self,
            lake_formation::values_not_in(&properties_of(new), &properties_of(old)),
        )
    }

    /// Succeeds if the object is already gone. An object that one of the stack's `others` also defines is kept.
    pub fn delete(&self, resource: &StackResource, others: &[&StackResource]) -> Result<()> {
        if others.iter().any(|it| is_same_object(it, resource)) {
            return Ok(());
        }
        match (named(&resource.kind)?.delete)(self, &properties_of(resource)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn call(&self, service: &str, operation: &str, request: Value) -> Result<Value> {
        self.api.call(&self.as_service(), service, operation, &without_nulls(request))
    }

    fn as_service(&self) -> Caller {
        let mut caller = self.caller.clone();
        caller.request.source_address = None;
        caller.request.user_agent = Some("cloudformation.amazonaws.com".into());
        caller
    }

    fn glue(&self, operation: &str, request: Value) -> Result<()> {
        self.call("glue", operation, request).map(drop)
    }

    fn retag(&self, arn: &str, old: &Value, new: &Value) -> Result<()> {
        let gone = Vec::from_iter(
            members(&old["Tags"]).map(|it| it.0).filter(|key| new["Tags"].get(*key).is_none()),
        );
        if !gone.is_empty() {
            self.glue("UntagResource", json!({"ResourceArn": arn, "TagsToRemove": gone}))?;
        }
        if old["Tags"] != new["Tags"] && members(&new["Tags"]).next().is_some() {
            self.glue("TagResource", json!({"ResourceArn": arn, "TagsToAdd": new["Tags"]}))?;
        }
        Ok(())
    }
}

fn without_nulls(mut request: Value) -> Value {
    request.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    request
}

/// The members with these names.
fn only(properties: &Value, names: &[&str]) -> Value {
    members(properties)
        .filter(|(key, _)| names.contains(&key.as_str()))
        .map(|(key, it)| (key.clone(), it.clone()))
        .collect()
}

/// Adds the members of `more` to `request`.
fn with(mut request: Value, more: Value) -> Value {
    if let (Some(request), Value::Object(more)) = (request.as_object_mut(), more) {
        request.extend(more);
    }
    request
}

fn no_attributes((): ()) -> Properties {
    Properties::new()
}
