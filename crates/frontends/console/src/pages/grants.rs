//! Listing, granting and revoking permissions.

use lakebinder_model::{ErrorObject, IdentityKind, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::sign_in::names;
use crate::context::{PageContext, Reply};
use crate::form::{ANY, AttachToField, ErrorField, FormError, Submitted, form_error};
use crate::json::Json;

const GRANT_MEMBERS: [&str; 4] =
    ["Principal", "Resource", "Permissions", "PermissionsWithGrantOption"];

/// `role/NAME` and `user/NAME` are of the caller's account.
fn principal(context: &PageContext, text: &str) -> Value {
    let is_short = text.starts_with("role/") || text.starts_with("user/");
    json!({"DataLakePrincipalIdentifier": if is_short { format!("arn:aws:iam::{}:{text}", context.account()) } else { text.to_owned() }})
}

pub(crate) fn short_principal(context: &PageContext, arn: impl AsRef<str>) -> String {
    let arn = arn.as_ref();
    let mut starts =
        ["iam", "sts"].iter().map(|service| format!("arn:aws:{service}::{}:", context.account()));
    starts.find_map(|start| arn.strip_prefix(&start)).unwrap_or(arn).to_owned()
}

fn format_tags(tags: &[Value]) -> String {
    Vec::from_iter(tags.iter().map(|it| {
        format!("{} = {}", it.text("TagKey"), it.text("TagValues").replace(", ", " or "))
    }))
    .join(" and ")
}

/// Returns a resource's kind, its name, and any restriction on its columns or rows.
pub(crate) fn format_resource(resource: &Value) -> (&'static str, String, String) {
    let Some((kind, it)) = resource.as_object().and_then(|it| it.iter().next()) else {
        return Default::default();
    };
    let table = |name: &str| {
        format!(
            "{}.{}",
            it.text("DatabaseName"),
            if it.has("TableWildcard") { "*".into() } else { it.text(name) }
        )
    };
    match kind.as_str() {
        "Catalog" => ("catalog", it.text("Id"), String::new()),
        "Database" => ("database", it.text("Name"), String::new()),
        "Table" => ("table", table("Name"), String::new()),
        "TableWithColumns" if it.has("ColumnNames") => {
            ("table", table("Name"), format!("only {}", it.text("ColumnNames")))
        }
        "TableWithColumns" if it.has("ColumnWildcard.ExcludedColumnNames") => (
            "table",
            table("Name"),
            format!("without {}", it.text("ColumnWildcard.ExcludedColumnNames")),
        ),
        "TableWithColumns" => ("table", table("Name").replace(".ALL_TABLES", ".*"), String::new()),
        "DataCellsFilter" => {
            ("table", table("TableName"), format!("through the filter {}", it.text("Name")))
        }
        "DataLocation" => ("location", it.text("ResourceArn"), String::new()),
        "LFTag" => ("LF-Tag", format_tags(std::slice::from_ref(it)), String::new()),
        "LFTagPolicy" => {
            let kind =
                if it["ResourceType"] == "TABLE" { "tagged tables" } else { "tagged databases" };
            (kind, format_tags(it.list("Expression")) + &it.text("ExpressionName"), String::new())
        }
        _ => ("expression", it.text("Name"), String::new()),
    }
}

pub(crate) fn foreign_owner(context: &PageContext, resource: &Value) -> Option<String> {
    let named = resource.as_object()?.values().next()?;
    Some(named.text("CatalogId") + &named.text("TableCatalogId"))
        .filter(|it| !it.is_empty() && *it != context.account())
}

/// The request that revokes a listed grant.
pub(crate) fn revocation(grant: &Value) -> String {
    Value::from_iter(GRANT_MEMBERS.map(|name| (name, grant[name].clone()))).to_string()
}

pub(crate) fn page(context: &PageContext) -> Result<Reply> {
    let of = context.given("of").map(|it| principal(context, it.trim()));
    let found = context.call(
        "lakeformation:ListPermissions",
        json!({"Principal": of, "MaxResults": PAGE_SIZE, "NextToken": context.given("after")}),
    );
    let mut principals = Vec::new();
    for kind in [IdentityKind::Role, IdentityKind::User] {
        principals.extend(
            names(context, context.caller()?, kind)
                .iter()
                .map(|name| format!("{}/{name}", kind.word())),
        );
    }
    page!("grants.html", context, grants: Value = context.filtered(found, &[("of", ANY)])?, principals: Vec<String> = principals)
}

/// From `key=value|value, key=value`.
fn tag_expression(context: &PageContext) -> Result<Vec<Value>, FormError> {
    let wrong = || {
        form_error(
            "tags",
            "Write each LF-Tag as key=value, with | between values and commas between keys.",
        )
    };
    let pair = |text: &String| {
        let (key, values) = text.split_once('=').ok_or_else(wrong)?;
        Ok(
            json!({"TagKey": key.trim(), "TagValues": Vec::from_iter(values.split('|').map(str::trim))}),
        )
    };
    Some(context.items("tags").iter().map(pair).collect::<Result<Vec<_>, FormError>>()?)
        .filter(|it| !it.is_empty())
        .ok_or_else(wrong)
}

fn resource(context: &PageContext) -> Result<Value, FormError> {
    let (kind, catalog) = (context.sent("on"), context.optional("catalog"));
    let table = || {
        Ok::<_, FormError>(
            json!({"CatalogId": catalog, "DatabaseName": context.required("db")?, "Name": context.required("table")?}),
        )
    };
    let with_columns = |member: &str, choice: Value| {
        let mut table = table()?;
        context.required_items("columns")?;
        table[member] = choice;
        Ok::<_, FormError>(json!({"TableWithColumns": table}))
    };
    Ok(match kind {
        "The catalog" => json!({"Catalog": {}}),
        "A database" => {
            json!({"Database": {"CatalogId": catalog, "Name": context.required("db")?}})
        }
        "All tables of a database" => {
            json!({"Table": {"CatalogId": catalog, "DatabaseName": context.required("db")?, "TableWildcard": {}}})
        }
        "A table" => json!({"Table": table()?}),
        "Only some columns" => with_columns("ColumnNames", json!(context.items("columns")))?,
        "All but some columns" => with_columns(
            "ColumnWildcard",
            json!({"ExcludedColumnNames": context.items("columns")}),
        )?,
        "A data filter" => json!({"DataCellsFilter": {
            "TableCatalogId": catalog.clone().unwrap_or_else(|| context.account()),
            "DatabaseName": context.required("db")?,
            "TableName": context.required("table")?,
            "Name": context.required("filter")?,
        }}),
        "Tagged tables" | "Tagged databases" => {
            let kind = if kind == "Tagged tables" { "TABLE" } else { "DATABASE" };
            json!({"LFTagPolicy": {"CatalogId": catalog, "ResourceType": kind, "Expression": tag_expression(context)?}})
        }
        "A location" => {
            json!({"DataLocation": {"CatalogId": catalog, "ResourceArn": context.required("location")?}})
        }
        _ => return Err(form_error("on", "Choose what the grant is on.")),
    })
}

pub(crate) fn grant(context: &PageContext) -> Submitted {
    let (to, resource, permissions) = (
        principal(context, &context.required("principal")?),
        resource(context)?,
        context.all_sent("permissions"),
    );
    if permissions.is_empty() {
        return Err(form_error("permissions", "Choose at least one."));
    }
    let grantable = context.optional("grantable").map(|_| &permissions);
    let request = json!({"Principal": to, "Resource": resource, "Permissions": permissions, "PermissionsWithGrantOption": grantable});
    let error_fields: [ErrorField; _] = [
        ("filter", &[ErrorObject::LakeResource, ErrorObject::Filter, ErrorObject::Name]),
        ("table", &[ErrorObject::LakeResource, ErrorObject::Table, ErrorObject::Name]),
        ("db", &[ErrorObject::LakeResource, ErrorObject::Database, ErrorObject::Name]),
        ("principal", &[ErrorObject::Principal]),
        ("permissions", &[ErrorObject::Permissions]),
        ("columns", &[ErrorObject::Column]),
        ("tags", &[ErrorObject::LfTag, ErrorObject::LfTagValue]),
        ("location", &[ErrorObject::Location]),
    ];
    let filled = Vec::from_iter(
        error_fields.into_iter().filter(|(field, _)| context.optional(field).is_some()),
    );
    context.call("lakeformation:GrantPermissions", request).attach_to_field(&filled)?;
    Ok(crate::link::Link::to("/permissions").with("of", context.sent("principal").trim()))
}

pub(crate) fn revoke(context: &PageContext) -> Submitted {
    let request = serde_json::from_str(context.sent("grant"))
        .map_err(|_| form_error("", "The form names no grant."))?;
    context.call("lakeformation:RevokePermissions", request)?;
    Ok(context.here())
}
