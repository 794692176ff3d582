//! Locations, LF-Tags, filters and grants.

use lakebinder_catalog::CallerWithin;
use lakebinder_model::Result;
use serde_json::{Value, json};

use super::{Calls, Kind, no_attributes, only, with, without_nulls};
use crate::{items, text};

const GRANTED: [&str; 2] = ["Permissions", "PermissionsWithGrantOption"];
const FILTER_NAMES: [&str; 4] = ["TableCatalogId", "DatabaseName", "TableName", "Name"];

pub(super) const RESOURCE: Kind = Kind {
    name: "AWS::LakeFormation::Resource",
    properties: &[
        "HybridAccessEnabled",
        "ResourceArn",
        "RoleArn",
        "UseServiceLinkedRole",
        "WithFederation",
    ],
    required: &["/ResourceArn"],
    names: &["/ResourceArn"],
    identity: &[],
    create: |calls, it| calls.formation("RegisterResource", it.clone()).map(no_attributes),
    update: |calls, _, new| {
        let now = calls.call("lakeformation", "DescribeResource", only(new, &["ResourceArn"]))?;
        let defaults =
            with(only(&now["ResourceInfo"], &["RoleArn"]), json!({"HybridAccessEnabled": false}));
        calls.formation(
            "UpdateResource",
            with(with(defaults, new.clone()), json!({"UseServiceLinkedRole": null})),
        )
    },
    delete: |calls, it| calls.formation("DeregisterResource", only(it, &["ResourceArn"])),
};

pub(super) const TAG: Kind = Kind {
    name: "AWS::LakeFormation::Tag",
    properties: &["CatalogId", "TagKey", "TagValues"],
    required: &["/TagKey", "/TagValues"],
    names: &["/TagKey"],
    identity: &["/CatalogId"],
    create: |calls, it| calls.formation("CreateLFTag", it.clone()).map(no_attributes),
    // A value can be deleted only once nothing uses it, so `delete_values` runs last of all.
    update: |calls, old, new| change_values(calls, "TagValuesToAdd", values_not_in(new, old)),
    delete: |calls, it| calls.formation("DeleteLFTag", only(it, &["CatalogId", "TagKey"])),
};

pub(super) const ASSOCIATION: Kind = Kind {
    name: "AWS::LakeFormation::TagAssociation",
    properties: &["LFTags", "Resource"],
    required: &["/LFTags", "/Resource"],
    names: &[],
    identity: &["/Resource"],
    create: |calls, it| calls.formation("AddLFTagsToResource", it.clone()).map(no_attributes),
    update: |calls, _, it| calls.formation("AddLFTagsToResource", it.clone()),
    delete: |calls, it| calls.formation("RemoveLFTagsFromResource", it.clone()),
};

pub(super) const FILTER: Kind = Kind {
    name: "AWS::LakeFormation::DataCellsFilter",
    properties: &[
        "ColumnNames",
        "ColumnWildcard",
        "DatabaseName",
        "Name",
        "RowFilter",
        "TableCatalogId",
        "TableName",
    ],
    required: &["/TableCatalogId", "/DatabaseName", "/TableName", "/Name"],
    names: &["/Name"],
    identity: &["/TableCatalogId", "/DatabaseName", "/TableName"],
    create: |calls, it| {
        calls.formation("CreateDataCellsFilter", json!({"TableData": it})).map(no_attributes)
    },
    update: |calls, _, it| calls.formation("UpdateDataCellsFilter", json!({"TableData": it})),
    delete: |calls, it| calls.formation("DeleteDataCellsFilter", only(it, &FILTER_NAMES)),
};

pub(super) const PERMISSIONS: Kind = Kind {
    name: "AWS::LakeFormation::PrincipalPermissions",
    properties: &["Catalog", "Permissions", "PermissionsWithGrantOption", "Principal", "Resource"],
    required: &["/Permissions", "/Principal", "/Resource"],
    names: &[],
    identity: &["/Catalog", "/Principal", "/Resource"],
    create: |calls, it| calls.formation("GrantPermissions", grant(it)).map(no_attributes),
    update: |calls, _, it| calls.formation("GrantPermissions", grant(it)),
    delete: |calls, it| calls.formation("RevokePermissions", grant(it)),
};

fn grant(properties: &Value) -> Value {
    with(properties.clone(), json!({"CatalogId": properties["Catalog"], "Catalog": null}))
}

/// The first LF-Tag with only the values that the second lacks, if any. Their case does not matter.
pub(super) fn values_not_in(one: &Value, other: &Value) -> Option<Value> {
    let folded = |tag: &Value| {
        Vec::from_iter(items(&tag["TagValues"]).iter().map(|it| text(it).to_lowercase()))
    };
    let (mut own, others) = (folded(one), folded(other));
    own.retain(|it| !others.contains(it));
    (!own.is_empty()).then(|| with(one.clone(), json!({"TagValues": own})))
}

pub(super) fn delete_values(calls: &Calls<'_>, tag: Option<Value>) -> Result<()> {
    change_values(calls, "TagValuesToDelete", tag)
}

fn change_values(calls: &Calls<'_>, list: &str, tag: Option<Value>) -> Result<()> {
    let Some(tag) = tag else { return Ok(()) };
    calls.formation(
        "UpdateLFTag",
        with(only(&tag, &["CatalogId", "TagKey"]), json!({list: tag["TagValues"]})),
    )
}

/// A grant or a tag can exist before a stack creates it. Returns the properties that would recreate the existing ones.
pub(super) fn existing_access(
    calls: &Calls<'_>,
    kind: &str,
    properties: &Value,
) -> Result<Vec<Value>> {
    if kind == PERMISSIONS.name {
        let mut request = only(&grant(properties), &["CatalogId", "Principal", "Resource"]);
        // Grants on columns are listed with their table.
        if let Some(columns) = properties["Resource"].get("TableWithColumns") {
            request["Resource"] =
                json!({"Table": only(columns, &["CatalogId", "DatabaseName", "Name"])});
        }
        let held = calls.call("lakeformation", "ListPermissions", request)?;
        let again = |it| with(properties.clone(), only(it, &["Resource", GRANTED[0], GRANTED[1]]));
        return Ok(items(&held["PrincipalResourcePermissions"]).iter().map(again).collect());
    } else if kind != ASSOCIATION.name {
        return Ok(Vec::new());
    }
    let resource = &properties["Resource"];
    let request = json!({"Resource": resource, "ShowAssignedLFTags": true});
    let held = calls.call("lakeformation", "GetResourceLFTags", request)?;
    let again = |resource: &Value, tags: &Value| {
        (!items(tags).is_empty()).then(|| json!({"Resource": resource, "LFTags": tags}))
    };
    let Some(columns) = resource.get("TableWithColumns") else {
        let level =
            if resource.get("Database").is_some() { "LFTagOnDatabase" } else { "LFTagsOnTable" };
        return Ok(Vec::from_iter(again(resource, &held[level])));
    };
    let of_column = |it: &Value| {
        let column = with(columns.clone(), json!({"ColumnNames": [it["Name"]]}));
        again(&json!({"TableWithColumns": column}), &it["LFTags"])
    };
    Ok(items(&held["LFTagsOnColumns"]).iter().filter_map(of_column).collect())
}

/// What the first of two resources on one object holds that the second does not, if anything.
pub(super) fn subtract(one: &Value, other: &Value) -> Option<Value> {
    // An object has one value for each key, so the value in `other` has replaced the value in `one`.
    let is_own =
        |tag: &&Value| items(&other["LFTags"]).iter().all(|it| it["TagKey"] != tag["TagKey"]);
    let tags = ("LFTags", items(&one["LFTags"]).iter().filter(is_own).cloned().collect());
    let lists =
        GRANTED.map(|list| (list, difference(&one[list], &other[list]))).into_iter().chain([tags]);
    let rest = Vec::from_iter(lists.filter(|(list, _)| one.get(list).is_some()));
    rest.iter().any(|it| !it.1.is_empty()).then(|| with(one.clone(), rest.into_iter().collect()))
}

fn difference(one: &Value, other: &Value) -> Vec<Value> {
    items(one).iter().filter(|it| !items(other).contains(it)).cloned().collect()
}

impl Calls<'_> {
    fn formation(&self, operation: &str, request: Value) -> Result<()> {
        match self.transaction {
            Some(it) => self.api.call_within(
                &CallerWithin(&self.as_service(), it),
                operation,
                &without_nulls(request),
            ),
            None => self.call("lakeformation", operation, request).map(drop),
        }
    }
}
