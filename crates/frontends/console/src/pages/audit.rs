//! The audit log.

use lakebinder_model::{ErrorObject, Result, Timestamp};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use super::grants::short_principal;
use crate::context::{PageContext, Reply};
use crate::json::Json;

pub(crate) fn resource_name(context: &PageContext, resource: &Value) -> String {
    let arn = resource.text("ARN");
    match arn.strip_prefix("arn:aws:s3:::") {
        Some(path) => format!("s3://{path}"),
        None if resource["type"] == "AWS::IAM::Role" => short_principal(context, &arn),
        None => arn.split_once('/').unwrap_or_default().1.replacen('/', ".", 1),
    }
}

pub(crate) fn page(context: &PageContext) -> Result<Reply> {
    let given = |name| context.given(name).map(str::trim);
    let request = json!({
        "Principal": given("who"),
        "Operation": given("operation"),
        "Resource": given("resource"),
        "StartTime": given("since"),
        "EndTime": given("until"),
        "OnlyChanges": matches!(context.get("show"), "" | "Changes"),
        "OnlyErrors": context.get("show") == "Errors",
        "MaxResults": PAGE_SIZE,
        "NextToken": given("after"),
    });
    let wrong_time = if given("since").is_some_and(|it| Timestamp::parse(it).is_none()) {
        "since"
    } else {
        "until"
    };
    page!("audit.html", context, found: Value = context.filtered(context.call("lakebinder:SearchAudit", request), &[(wrong_time, &[ErrorObject::Time])])?)
}
