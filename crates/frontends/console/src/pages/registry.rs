//! The schema registry.

use std::time::Duration;

use lakebinder_model::{Result, SchemaReference};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::PAGE_SIZE;
use crate::context::{PageContext, Reply};
use crate::json::Json;

/// After this timeout a diff is still correct, but may not be minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// Each line, with `added`, `removed` or nothing.
pub(crate) fn differences(old: &str, new: &str) -> Vec<(&'static str, String)> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    let kind = |tag| match tag {
        ChangeTag::Insert => "added",
        ChangeTag::Delete => "removed",
        ChangeTag::Equal => "",
    };
    diff.iter_all_changes().map(|it| (kind(it.tag()), it.value().to_owned())).collect()
}

/// JSON often comes on one line, where a diff would say nothing.
fn in_lines(version: &Value) -> String {
    let text = version.text("SchemaDefinition");
    let parsed = serde_json::from_str::<Value>(&text).ok().filter(|_| !text.trim().contains('\n'));
    parsed.map_or(text, |it| format!("{it:#}"))
}

pub(crate) fn list(context: &PageContext) -> Result<Reply> {
    let only = context.given("registry").map(|it| json!({"RegistryName": it}));
    let schemas = context.shown(
        "glue:ListSchemas",
        json!({"RegistryId": only, "MaxResults": PAGE_SIZE, "NextToken": context.given("after")}),
    )?;
    let registries = context.if_allowed("glue:ListRegistries", json!({"MaxResults": 100}));
    page!("registry.html", context, schemas: Value = schemas, registries: Value = registries)
}

pub(crate) fn one(context: &PageContext) -> Result<Reply> {
    let id = json!({"RegistryName": context.get("registry"), "SchemaName": context.get("name")});
    let schema = context.call("glue:GetSchema", json!({"SchemaId": id}))?;
    let versions = context.shown(
        "glue:ListSchemaVersions",
        json!({"SchemaId": id, "MaxResults": PAGE_SIZE, "NextToken": context.given("after")}),
    )?;
    let of_number =
        |number: i64| json!({"SchemaId": id, "SchemaVersionNumber": {"VersionNumber": number}});
    let number = context
        .get("version")
        .trim()
        .parse()
        .ok()
        .or(schema["LatestSchemaVersion"].as_i64().filter(|it| *it > 0));
    let version = number
        .map(|it| context.shown("glue:GetSchemaVersion", of_number(it)))
        .transpose()?
        .unwrap_or_default();
    // Glue's reply has no member for these.
    let reasons = match version["Status"] == "FAILURE" {
        true => {
            let wanted = SchemaReference {
                schema_version_id: Some(version.text("SchemaVersionId")),
                ..Default::default()
            };
            let caller = context.caller()?.doing(&["glue:GetSchemaVersion"]);
            context
                .keyring()
                .catalog
                .registry()
                .get_schema_version(&caller, &wanted)?
                .0
                .incompatibilities
        }
        false => Vec::new(),
    };
    let is_earlier =
        |it: &&Value| it["Status"] == "AVAILABLE" && it["VersionNumber"].as_i64() < number;
    let earlier = versions
        .list("Schemas")
        .iter()
        .filter(is_earlier)
        .filter_map(|it| it["VersionNumber"].as_i64())
        .max();
    let against = context
        .get("against")
        .trim()
        .parse()
        .ok()
        .or(reasons.first().map(|it| it.earlier_version))
        .or(earlier);
    let other = against
        .map(|it| context.shown("glue:GetSchemaVersion", of_number(it)))
        .transpose()?
        .unwrap_or_default();
    let lines = differences(
        &in_lines(if other.is_null() { &version } else { &other }),
        &in_lines(&version),
    );
    page!(
        "schema.html",
        context,
        schema: Value = schema,
        versions: Value = versions,
        version: Value = version,
        other: Value = other,
        reasons: Vec<String> = reasons.iter().map(ToString::to_string).collect(),
        lines: Vec<(&'static str, String)> = lines,
    )
}
