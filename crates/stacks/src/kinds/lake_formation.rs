//! Locations, LF-Tags, filters and grants.

use lakebinder_model::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{Calls, Kind, nothing_told, only, with};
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
    update: |calls, old, new| {
        let beyond = |one: &Value, other: &Value| {
            Some(difference(&one["TagValues"], &other["TagValues"])).filter(|it| !it.is_empty())
        };
        match (beyond(new, old), beyond(old, new)) {
            (None, None) => Ok(()),
            (added, gone) => {
                let values = json!({"TagValuesToAdd": added, "TagValuesToDelete": gone});
                calls.formation("UpdateLFTag", with(only(new, &["CatalogId", "TagKey"]), values))
            }
        }
    },
    delete: |calls, it| calls.formation("DeleteLFTag", only(it, &["CatalogId", "TagKey"])),
};

pub(super) const ASSOCIATION: Kind = Kind {
    name: "AWS::LakeFormation::TagAssociation",
    properties: &["LFTags", "Resource"],
    required: &["/LFTags", "/Resource"],
    names: &[],
    place: &["/Resource"],
    create: |calls, it| calls.formation("AddLFTagsToResource", it.clone()).map(nothing_told),
    update: |calls, old, new| {
        calls.formation("AddLFTagsToResource", new.clone())?;
        less(old, new).map_or(Ok(()), |gone| calls.formation("RemoveLFTagsFromResource", gone))
    },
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
    update: |calls, old, new| {
        calls.formation("GrantPermissions", grant(new))?;
        let Some(gone) = less(old, new) else { return Ok(()) };
        // Revoking `ALL` also takes what it implies.
        revoke(calls, &gone).and_then(|()| calls.formation("GrantPermissions", grant(new)))
    },
    delete: revoke,
};

fn grant(properties: &Value) -> Value {
    with(properties.clone(), json!({"CatalogId": properties["Catalog"], "Catalog": null}))
}

fn revoke(calls: &Calls<'_>, properties: &Value) -> Result<()> {
    match calls.formation("RevokePermissions", grant(properties)) {
        Err(error)
            if error.kind() == ErrorKind::InvalidInput
                && error.message().starts_with("No permissions revoked") =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

/// A grant or a tag can be there before a stack makes it. Gives the properties that make those again.
pub(super) fn already_there(
    calls: &Calls<'_>,
    kind: &str,
    properties: &Value,
) -> Result<Vec<Value>> {
    if kind == PERMISSIONS.name {
        let request = only(&grant(properties), &["CatalogId", "Principal", "Resource"]);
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
        let reply = self.call("lakeformation", operation, request)?;
        let error = &reply["Failures"][0]["Error"];
        let kind = if error["ErrorCode"] == "EntityNotFoundException" {
            ErrorKind::NotFound
        } else {
            ErrorKind::InvalidInput
        };
        if error.is_null() { Ok(()) } else { Err(Error::new(kind, text(&error["ErrorMessage"]))) }
    }
}
