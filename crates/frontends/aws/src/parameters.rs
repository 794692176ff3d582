//! The request members that the audit log keeps. Only identifiers are kept, since anything else could hold a secret.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// As in CloudTrail, no parameters are recorded for a larger request.
const MAX_REQUEST_BYTES: usize = 100 << 10;
const MAX_VALUE_BYTES: usize = 2048;

const IDENTIFIER_SUFFIXES: [&str; 7] = ["Name", "Names", "Id", "Ids", "Arn", "ARN", "Number"];
const OTHER_AUDITED_MEMBERS: [&str; 13] = [
    "DryRun",
    "Expression",
    "LFTags",
    "PartitionValueList",
    "PartitionValues",
    "Permissions",
    "PermissionsWithGrantOption",
    "Principal",
    "Resource",
    "TablesToDelete",
    "TagKey",
    "Versions",
    "WorkGroup",
];

fn is_kept(key: &str, value: &str) -> bool {
    let names = IDENTIFIER_SUFFIXES.iter().any(|end| key.ends_with(end))
        && !["ExternalId", "SerialNumber"].contains(&key);
    (names || OTHER_AUDITED_MEMBERS.contains(&key))
        && key.len() < 64
        && value.len() <= MAX_VALUE_BYTES
}

pub(crate) fn of_json(body: &[u8]) -> Option<String> {
    let members: BTreeMap<&str, &RawValue> =
        serde_json::from_slice(body.get(..).filter(|it| it.len() <= MAX_REQUEST_BYTES)?).ok()?;
    let mut kept = String::with_capacity(96);
    for (key, value) in members.into_iter().take(32) {
        let name_in =
            || serde_json::from_str::<BTreeMap<&str, &RawValue>>(value.get()).ok()?.remove("Name");
        let parts = match value.get() {
            _ if key == "QueryString" => ["", r#""***OMITTED***""#, ""],
            value if is_kept(key, value) => ["", value, ""],
            _ if key.ends_with("Input")
                && let Some(name) = name_in().filter(|it| is_kept("Name", it.get())) =>
            {
                [r#"{"Name":"#, name.get(), "}"]
            }
            _ => continue,
        };
        kept.extend(
            [if kept.is_empty() { "{\"" } else { ",\"" }, key, "\":"].into_iter().chain(parts),
        );
    }
    (!kept.is_empty()).then(|| kept + "}")
}

pub(crate) fn of_form(body: &[u8]) -> Option<String> {
    let pairs = form_urlencoded::parse(body)
        .filter(|(key, value)| !key.contains('.') && is_kept(key, value));
    let kept = BTreeMap::from_iter(pairs.take(32));
    serde_json::to_string(&kept).ok().filter(|_| !kept.is_empty())
}
