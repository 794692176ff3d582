//! Locations, LF-Tags, filters and grants.

use lakebinder_catalog::CallerWithin;
use lakebinder_model::Result;
use serde_json::{Value, json};

use super::{Calls, Kind, nothing_told, only, with, without_nulls};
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
    place: &[],
    create: |calls, it| calls.formation("RegisterResource", it.clone()).map(nothing_told),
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
    place: &["/CatalogId"],
    create: |calls, it| calls.formation("CreateLFTag", it.clone()).map(nothing_told),
    // A value can go only once nothing has it any more, so `delete_values` comes last of all.
    update: |calls, old, new| change_values(calls, "TagValuesToAdd", values_beyond(new, old)),
    delete: |calls, it| calls.formation("DeleteLFTag", only(it, &["CatalogId", "TagKey"])),
};

pub(super) const ASSOCIATION: Kind = Kind {
    name: "AWS::LakeFormation::TagAssociation",
    properties: &["LFTags", "Resource"],
    required: &["/LFTags", "/Resource"],
    names: &[],
    place: &["/Resource"],
    create: |calls, it| calls.formation("AddLFTagsToResource", it.clone()).map(nothing_told),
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
    place: &["/TableCatalogId", "/DatabaseName", "/TableName"],
    create: |calls, it| {
        calls.formation("CreateDataCellsFilter", json!({"TableData": it})).map(nothing_told)
    },
    update: |calls, _, it| calls.formation("UpdateDataCellsFilter", json!({"TableData": it})),
    delete: |calls, it| calls.formation("DeleteDataCellsFilter", only(it, &FILTER_NAMES)),
};

pub(super) const PERMISSIONS: Kind = Kind {
    name: "AWS::LakeFormation::PrincipalPermissions",
    properties: &["Catalog", "Permissions", "PermissionsWithGrantOption", "Principal", "Resource"],
    required: &["/Permissions", "/Principal", "/Resource"],
    names: &[],
    place: &["/Catalog", "/Principal", "/Resource"],
    create: |calls, it| calls.formation("GrantPermissions", grant(it)).map(nothing_told),
    update: |calls, _, it| calls.formation("GrantPermissions", grant(it)),
    delete: |calls, it| calls.formation("RevokePermissions", grant(it)),
};

fn grant(properties: &Value) -> Value {
    with(properties.clone(), json!({"CatalogId": properties["Catalog"], "Catalog": null}))
}

/// The first LF-Tag with only the values that the second lacks, if any. Their case does not matter.
pub(super) fn values_beyond(one: &Value, other: &Value) -> Option<Value> {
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

/// A grant or a tag can be there before a stack makes it. Gives the properties that make those again.
pub(super) fn already_there(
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
pub(super) fn less(one: &Value, other: &Value) -> Option<Value> {
    // An object has one value of each key, so the other's has replaced this one's.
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
