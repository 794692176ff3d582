//! A template's scalars are all text. The API has numbers and flags in these members.

use serde_json::Value;

const FLAGS: [&str; 13] = [
    "AllowSingleColumn",
    "Compressed",
    "CustomDatatypeConfigured",
    "DisableValueTrimming",
    "HybridAccessEnabled",
    "IsLatest",
    "IsProtected",
    "JobRunQueuingEnabled",
    "StartOnCreation",
    "StoredAsSubDirectories",
    "UseLakeFormationCredentials",
    "UseServiceLinkedRole",
    "WithFederation",
];
const NUMBERS: [&str; 13] = [
    "AllocatedCapacity",
    "MaxConcurrentRuns",
    "MaxRetries",
    "MaximumTraversalDepth",
    "NotifyDelayAfter",
    "NumberOfBuckets",
    "NumberOfWorkers",
    "Retention",
    "SampleSize",
    "SchemaVersionNumber",
    "SortOrder",
    "Timeout",
    "VersionNumber",
];
/// Their keys are the user's own.
const MAPS: [&str; 7] = [
    "Arguments",
    "ConnectionProperties",
    "DefaultArguments",
    "DefaultRunProperties",
    "NonOverridableArguments",
    "Parameters",
    "Tags",
];

pub(super) fn typed(value: Value) -> Result<Value, String> {
    let member = |(key, value): (String, Value)| {
        let value = match value.as_str().map(str::to_lowercase) {
            Some(word) if FLAGS.contains(&&*key) => {
                word.parse::<bool>().map_err(|_| format!("{key} must be true or false"))?.into()
            }
            Some(word) if NUMBERS.contains(&&*key) => {
                word.parse::<i64>().map_err(|_| format!("{key} must be a whole number"))?.into()
            }
            Some(word) if key == "MaxCapacity" => {
                word.parse::<f64>().map_err(|_| format!("{key} must be a number"))?.into()
            }
            _ if MAPS.contains(&&*key) => value,
            _ => typed(value)?,
        };
        Ok((key, value))
    };
    match value {
        Value::Object(members) => members.into_iter().map(member).collect(),
        Value::Array(items) => items.into_iter().map(typed).collect(),
        scalar => Ok(scalar),
    }
}
