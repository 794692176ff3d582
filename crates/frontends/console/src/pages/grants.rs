//! Listing, granting and revoking permissions.

use lakebinder_model::{ErrorObject, IdentityKind, Result};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::sign_in::names;
use crate::form::{ANY, Blame, Blamed, Mistake, Submitted, mistake};
use crate::json::Json;
use crate::visit::{Reply, Visit};

const OF_A_GRANT: [&str; 4] =
    ["Principal", "Resource", "Permissions", "PermissionsWithGrantOption"];

/// `role/NAME` and `user/NAME` are of the caller's account.
fn principal(visit: &Visit, text: &str) -> Value {
    let is_short = text.starts_with("role/") || text.starts_with("user/");
    json!({"DataLakePrincipalIdentifier": if is_short { format!("arn:aws:iam::{}:{text}", visit.account()) } else { text.to_owned() }})
}

pub(crate) fn short_principal(visit: &Visit, arn: impl AsRef<str>) -> String {
    let arn = arn.as_ref();
    let mut starts =
        ["iam", "sts"].iter().map(|service| format!("arn:aws:{service}::{}:", visit.account()));
    starts.find_map(|start| arn.strip_prefix(&start)).unwrap_or(arn).to_owned()
}

fn tags_in_words(tags: &[Value]) -> String {
    Vec::from_iter(tags.iter().map(|it| {
        format!("{} = {}", it.text("TagKey"), it.text("TagValues").replace(", ", " or "))
    }))
    .join(" and ")
}

/// Its kind, its name, and what narrows it.
pub(crate) fn resource_in_words(resource: &Value) -> (&'static str, String, String) {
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
        "LFTag" => ("LF-Tag", tags_in_words(std::slice::from_ref(it)), String::new()),
        "LFTagPolicy" => {
            let kind =
                if it["ResourceType"] == "TABLE" { "tagged tables" } else { "tagged databases" };
            (kind, tags_in_words(it.list("Expression")) + &it.text("ExpressionName"), String::new())
        }
        _ => ("expression", it.text("Name"), String::new()),
    }
}

pub(crate) fn foreign_owner(visit: &Visit, resource: &Value) -> Option<String> {
    let named = resource.as_object()?.values().next()?;
    Some(named.text("CatalogId") + &named.text("TableCatalogId"))
        .filter(|it| !it.is_empty() && *it != visit.account())
}

/// The request that takes a listed grant back.
pub(crate) fn revocation(grant: &Value) -> String {
    Value::from_iter(OF_A_GRANT.map(|name| (name, grant[name].clone()))).to_string()
}

pub(crate) fn page(visit: &Visit) -> Result<Reply> {
    let of = visit.given("of").map(|it| principal(visit, it.trim()));
    let found = visit.call(
        "lakeformation:ListPermissions",
        json!({"Principal": of, "MaxResults": PAGE_SIZE, "NextToken": visit.given("after")}),
    );
    let mut principals = Vec::new();
    for kind in [IdentityKind::Role, IdentityKind::User] {
        principals.extend(
            names(visit, visit.caller()?, kind)
                .iter()
                .map(|name| format!("{}/{name}", kind.word())),
        );
    }
    page!("grants.html", visit, grants: Value = visit.filtered(found, &[("of", ANY)])?, principals: Vec<String> = principals)
}

/// From `key=value|value, key=value`.
fn tag_expression(visit: &Visit) -> Result<Vec<Value>, Mistake> {
    let wrong = || {
        mistake(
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
    Some(visit.items("tags").iter().map(pair).collect::<Result<Vec<_>, Mistake>>()?)
        .filter(|it| !it.is_empty())
        .ok_or_else(wrong)
}

fn resource(visit: &Visit) -> Result<Value, Mistake> {
    let (kind, catalog) = (visit.sent("on"), visit.optional("catalog"));
    let table = || {
        Ok::<_, Mistake>(
            json!({"CatalogId": catalog, "DatabaseName": visit.required("db")?, "Name": visit.required("table")?}),
        )
    };
    let with_columns = |member: &str, choice: Value| {
        let mut table = table()?;
        visit.required_items("columns")?;
        table[member] = choice;
        Ok::<_, Mistake>(json!({"TableWithColumns": table}))
    };
    Ok(match kind {
        "The catalog" => json!({"Catalog": {}}),
        "A database" => json!({"Database": {"CatalogId": catalog, "Name": visit.required("db")?}}),
        "All tables of a database" => {
            json!({"Table": {"CatalogId": catalog, "DatabaseName": visit.required("db")?, "TableWildcard": {}}})
        }
        "A table" => json!({"Table": table()?}),
        "Only some columns" => with_columns("ColumnNames", json!(visit.items("columns")))?,
        "All but some columns" => {
            with_columns("ColumnWildcard", json!({"ExcludedColumnNames": visit.items("columns")}))?
        }
        "A data filter" => json!({"DataCellsFilter": {
            "TableCatalogId": catalog.clone().unwrap_or_else(|| visit.account()),
            "DatabaseName": visit.required("db")?,
            "TableName": visit.required("table")?,
            "Name": visit.required("filter")?,
        }}),
        "Tagged tables" | "Tagged databases" => {
            let kind = if kind == "Tagged tables" { "TABLE" } else { "DATABASE" };
            json!({"LFTagPolicy": {"CatalogId": catalog, "ResourceType": kind, "Expression": tag_expression(visit)?}})
        }
        "A location" => {
            json!({"DataLocation": {"CatalogId": catalog, "ResourceArn": visit.required("location")?}})
        }
        _ => return Err(mistake("on", "Choose what the grant is on.")),
    })
}

pub(crate) fn grant(visit: &Visit) -> Submitted {
    let (to, resource, permissions) = (
        principal(visit, &visit.required("principal")?),
        resource(visit)?,
        visit.all_sent("permissions"),
    );
    if permissions.is_empty() {
        return Err(mistake("permissions", "Choose at least one."));
    }
    let grantable = visit.optional("grantable").map(|_| &permissions);
    let request = json!({"Principal": to, "Resource": resource, "Permissions": permissions, "PermissionsWithGrantOption": grantable});
    let blamed: [Blamed; _] = [
        ("filter", &[ErrorObject::LakeResource, ErrorObject::Filter, ErrorObject::Name]),
        ("table", &[ErrorObject::LakeResource, ErrorObject::Table, ErrorObject::Name]),
        ("db", &[ErrorObject::LakeResource, ErrorObject::Database, ErrorObject::Name]),
        ("principal", &[ErrorObject::Principal]),
        ("permissions", &[ErrorObject::Permissions]),
        ("columns", &[ErrorObject::Column]),
        ("tags", &[ErrorObject::LfTag, ErrorObject::LfTagValue]),
        ("location", &[ErrorObject::Location]),
    ];
    let filled =
        Vec::from_iter(blamed.into_iter().filter(|(field, _)| visit.optional(field).is_some()));
    visit.call("lakeformation:GrantPermissions", request).blame(&filled)?;
    Ok(crate::link::Link::to("/permissions").with("of", visit.sent("principal").trim()))
}

pub(crate) fn revoke(visit: &Visit) -> Submitted {
    let request = serde_json::from_str(visit.sent("grant"))
        .map_err(|_| mistake("", "The form names no grant."))?;
    visit.call("lakeformation:RevokePermissions", request)?;
    Ok(visit.here())
}
