//! Registries and schemas.

use lakebinder_model::{DEFAULT_REGISTRY, Error, Properties, Result};
use serde_json::{Value, json};

use super::{Calls, Kind, no_attributes, only, with};
use crate::evaluate::Scope;
use crate::{members, text};

const FIRST_VERSION: &str = "InitialSchemaVersionId";

pub(super) const REGISTRY: Kind = Kind {
    name: "AWS::Glue::Registry",
    properties: &["Description", "Name", "Tags"],
    required: &["/Name"],
    names: &["/Name"],
    identity: &[],
    create: |calls, it| {
        calls
            .glue(
                "CreateRegistry",
                with(only(it, &["Description", "Tags"]), json!({"RegistryName": it["Name"]})),
            )
            .map(no_attributes)
    },
    update: |calls, old, new| {
        calls.glue("UpdateRegistry", json!({"RegistryId": {"RegistryName": new["Name"]}, "Description": text(&new["Description"])}))?;
        calls.retag(&calls.arn(&format!("registry/{}", text(&new["Name"]))), old, new)
    },
    delete: |calls, it| {
        calls.glue("DeleteRegistry", json!({"RegistryId": {"RegistryName": it["Name"]}}))
    },
};

pub(super) const SCHEMA: Kind = Kind {
    name: "AWS::Glue::Schema",
    properties: &[
        "CheckpointVersion",
        "Compatibility",
        "DataFormat",
        "Description",
        "Name",
        "Registry",
        "SchemaDefinition",
        "Tags",
    ],
    required: &["/Name", "/DataFormat", "/Compatibility"],
    names: &["/Name"],
    identity: &["/Registry"],
    create,
    update,
    delete: |calls, it| calls.glue("DeleteSchema", named(it)),
};

/// The `Ref` of a registry or a schema is its ARN.
pub(super) fn names(
    kind: &Kind,
    properties: &Value,
    scope: &Scope<'_>,
) -> Option<(String, Properties)> {
    let (resource, later) = match kind.name {
        name if name == REGISTRY.name => (format!("registry/{}", text(&properties["Name"])), None),
        name if name == SCHEMA.name => {
            (path(properties), Some((FIRST_VERSION.into(), "(known once it is made)".into())))
        }
        _ => return None,
    };
    let arn = format!("arn:aws:glue:{}:{}:{resource}", scope.region, scope.stack.account);
    Some((arn.clone(), [("Arn".into(), arn)].into_iter().chain(later).collect()))
}

fn registry_name(properties: &Value) -> &str {
    let registry = &properties["Registry"];
    registry["Name"]
        .as_str()
        .or(text(&registry["Arn"]).split_once('/').map(|it| it.1))
        .unwrap_or(DEFAULT_REGISTRY)
}

fn path(properties: &Value) -> String {
    format!("schema/{}/{}", registry_name(properties), text(&properties["Name"]))
}

fn named(properties: &Value) -> Value {
    json!({"SchemaId": {"RegistryName": registry_name(properties), "SchemaName": properties["Name"]}})
}

fn create(calls: &Calls<'_>, properties: &Value) -> Result<Properties> {
    let registry = Value::from_iter(
        members(&properties["Registry"]).map(|(key, it)| (format!("Registry{key}"), it.clone())),
    );
    let request = only(
        properties,
        &["Compatibility", "DataFormat", "Description", "SchemaDefinition", "Tags"],
    );
    if properties["CheckpointVersion"]["VersionNumber"].as_i64().is_some_and(|it| it != 1) {
        return Err(Error::invalid("A new schema's CheckpointVersion can only be 1."));
    }
    let made = calls.call(
        "glue",
        "CreateSchema",
        with(request, json!({"SchemaName": properties["Name"], "RegistryId": registry})),
    )?;
    Ok([(FIRST_VERSION.into(), text(&made["SchemaVersionId"]).into())].into())
}

/// A changed definition is registered as a new version, under the new compatibility mode.
fn update(calls: &Calls<'_>, old: &Value, new: &Value) -> Result<()> {
    if old["DataFormat"] != new["DataFormat"] {
        return Err(Error::invalid(
            "A schema's DataFormat cannot change. Give it another Name too.",
        ));
    }
    let checkpoint = match (&new["CheckpointVersion"], calls.call("glue", "GetSchema", named(new))?)
    {
        (_, now) if now.get("LatestSchemaVersion").is_none() => Value::Null,
        (given, _) if given["IsLatest"] == true => json!({"LatestVersion": true}),
        (given, now) => {
            json!({"VersionNumber": given.get("VersionNumber").unwrap_or(&now["SchemaCheckpoint"])})
        }
    };
    let settings = json!({"Compatibility": new["Compatibility"], "Description": text(&new["Description"]), "SchemaVersionNumber": checkpoint});
    calls.glue("UpdateSchema", with(named(new), settings))?;
    if new.get("SchemaDefinition").is_some_and(|it| *it != old["SchemaDefinition"]) {
        let version = calls.call(
            "glue",
            "RegisterSchemaVersion",
            with(named(new), only(new, &["SchemaDefinition"])),
        )?;
        if version["Status"] == "FAILURE" {
            let found = calls
                .call("glue", "QuerySchemaVersionMetadata", only(&version, &["SchemaVersionId"]))
                .unwrap_or_default();
            let why =
                text(&found["MetadataInfoMap"]["lakebinder.incompatibility"]["MetadataValue"]);
            return Err(Error::invalid(format!("The definition is not compatible. {why}")));
        }
    }
    calls.retag(&calls.arn(&path(new)), old, new)
}
