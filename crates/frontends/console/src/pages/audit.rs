//! The audit log.

use lakebinder_model::{ErrorObject, Result, Timestamp};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::grants::short_principal;
use crate::json::Json;
use crate::visit::{Reply, Visit};

pub(crate) fn resource_name(visit: &Visit, resource: &Value) -> String {
    let arn = resource.text("ARN");
    match arn.strip_prefix("arn:aws:s3:::") {
        Some(path) => format!("s3://{path}"),
        None if resource["type"] == "AWS::IAM::Role" => short_principal(visit, &arn),
        None => arn.split_once('/').unwrap_or_default().1.replacen('/', ".", 1),
    }
}

pub(crate) fn page(visit: &Visit) -> Result<Reply> {
    let given = |name| visit.given(name).map(str::trim);
    let request = json!({
        "Principal": given("who"),
        "Operation": given("operation"),
        "Resource": given("resource"),
        "StartTime": given("since"),
        "EndTime": given("until"),
        "OnlyChanges": matches!(visit.get("show"), "" | "Changes"),
        "OnlyErrors": visit.get("show") == "Errors",
        "MaxResults": PAGE_SIZE,
        "NextToken": given("after"),
    });
    let wrong_time = if given("since").is_some_and(|it| Timestamp::parse(it).is_none()) {
        "since"
    } else {
        "until"
    };
    page!("audit.html", visit, found: Value = visit.filtered(visit.call("lakebinder:SearchAudit", request), &[(wrong_time, &[ErrorObject::Time])])?)
}
