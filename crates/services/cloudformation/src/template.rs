//! A template whose sections, types and references are sound.

use std::collections::BTreeSet;

use lakebinder_model::{Error, Result, excerpt};
use serde_json::Value;

use crate::evaluate::{Piece, pieces};
use crate::{Declared, items, kinds, members, text, yaml};

const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 500;
const SECTIONS: [&str; 8] = [
    "AWSTemplateFormatVersion",
    "Conditions",
    "Description",
    "Mappings",
    "Metadata",
    "Outputs",
    "Parameters",
    "Resources",
];
const ATTRIBUTES: [&str; 7] = [
    "Condition",
    "DeletionPolicy",
    "DependsOn",
    "Metadata",
    "Properties",
    "Type",
    "UpdateReplacePolicy",
];

pub struct Template {
    pub(crate) root: Value,
    /// The logical ids, each after those that it depends on.
    pub(crate) order: Vec<String>,
}

pub(crate) fn malformed(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("Template format error: {problem}."))
}

/// Refuses a member that would be ignored.
pub(crate) fn check_members(value: &Value, known: &[&str], of: &str) -> Result<()> {
    if !value.is_object() && !value.is_null() {
        return Err(malformed(format_args!("{of} must be an object")));
    }
    let unknown = members(value).find(|(key, _)| !known.contains(&key.as_str()));
    unknown.map_or(Ok(()), |(key, _)| {
        Err(malformed(format_args!(
            "{} in {of} is unknown, or is not implemented by lakebinder",
            excerpt(key)
        )))
    })
}

impl Template {
    pub fn parse(body: &str) -> Result<Self> {
        if body.len() > MAX_BYTES {
            return Err(malformed("a template has at most 1 MiB"));
        }
        let root = yaml::read(body)?;
        check_members(&root, &SECTIONS, "the template")?;
        if members(&root["Resources"]).next().is_none() {
            return Err(malformed("at least one Resources member must be defined"));
        }
        for section in ["Conditions", "Outputs", "Parameters", "Resources"] {
            let is_id = |id: &str| {
                (1..=255).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_alphanumeric())
            };
            if let Some((id, _)) = members(&root[section]).find(|(id, _)| !is_id(id)) {
                return Err(malformed(format_args!(
                    "the name '{}' in {section} is not alphanumeric",
                    excerpt(id)
                )));
            }
            if members(&root[section]).count() > MAX_ENTRIES
                || root[section].is_array()
                || root[section].is_string()
            {
                return Err(malformed(format_args!(
                    "{section} must be an object of at most {MAX_ENTRIES} members"
                )));
            }
        }
        let types = members(&root["Resources"]).map(|(_, it)| text(&it["Type"]));
        let unknown =
            BTreeSet::from_iter(types.filter(|it| kinds::named(it).is_err()).map(excerpt));
        if !unknown.is_empty() {
            let listed = Vec::from_iter(unknown).join(", ");
            return Err(malformed(format_args!("Unrecognized resource types: [{listed}]")));
        }
        for (id, resource) in members(&root["Resources"]) {
            check_members(resource, &ATTRIBUTES, id)?;
            let known = kinds::named(text(&resource["Type"]))?.properties;
            check_members(&resource["Properties"], known, &format!("the Properties of {id}"))?;
        }
        for (id, output) in members(&root["Outputs"]) {
            check_members(output, &["Condition", "Description", "Value"], id)?;
        }
        let template = Self { order: order(&root["Resources"])?, root };
        template.parameters().map(drop).map(|()| template)
    }

    pub fn description(&self) -> Option<&str> {
        self.root["Description"].as_str()
    }

    pub fn parameters(&self) -> Result<Vec<Declared<'_>>> {
        members(&self.root["Parameters"]).map(|(name, it)| Declared::new(name, it)).collect()
    }

    pub fn resource_types(&self) -> BTreeSet<&str> {
        members(&self.root["Resources"]).map(|(_, it)| text(&it["Type"])).collect()
    }
}

fn order(resources: &Value) -> Result<Vec<String>> {
    let mut waiting = Vec::new();
    for (id, resource) in members(resources) {
        let given = &resource["DependsOn"];
        let mut needs =
            BTreeSet::from_iter(given.as_str().into_iter().chain(items(given).iter().map(text)));
        if let Some(missing) = needs.iter().find(|it| resources.get(**it).is_none()) {
            return Err(malformed(format_args!(
                "Unresolved resource dependencies [{}] in {id}",
                excerpt(missing)
            )));
        }
        add_references(&resource["Properties"], &mut needs);
        needs.retain(|it| resources.get(*it).is_some());
        waiting.push((kinds::rank(text(&resource["Type"])), id, needs));
    }
    // Templates often name a database in plain text, so where nothing else decides, containers come first.
    waiting.sort();
    let (mut done, mut follows_access) = (Vec::new(), false);
    let is_access = |id: &str| kinds::stage(text(&resources[id]["Type"])) == kinds::Stage::Access;
    while let Some(first) = waiting.iter().position(|it| it.2.is_empty()) {
        // Consecutive filters, associations and grants commit together, so each run of them is made as long as
        // possible.
        let in_row =
            waiting.iter().position(|it| follows_access && it.2.is_empty() && is_access(it.1));
        let (_, id, _) = waiting.remove(in_row.unwrap_or(first));
        follows_access = is_access(id);
        for (.., needs) in &mut waiting {
            needs.remove(id.as_str());
        }
        done.push(id.clone());
    }
    if waiting.is_empty() {
        return Ok(done);
    }
    let listed = Vec::from_iter(waiting.iter().map(|it| it.1.as_str())).join(", ");
    Err(malformed(format_args!("Circular dependency between resources: [{}]", excerpt(&listed))))
}

fn add_references<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
    let owner = |name: &'a str| name.split('.').next().unwrap_or_default();
    for (key, argument) in members(value) {
        let first = argument.as_str().unwrap_or(text(&argument[0]));
        match key.as_str() {
            "Ref" | "Fn::GetAtt" => names.extend([owner(first)]),
            "Fn::Sub" => names.extend(pieces(first).filter_map(|piece| match piece {
                Piece::Name(name) if argument[1].get(name).is_none() => Some(owner(name)),
                _ => None,
            })),
            _ => {}
        }
        add_references(argument, names);
    }
    items(value).iter().for_each(|item| add_references(item, names));
}
