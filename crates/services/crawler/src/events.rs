//! Reads S3's event notifications, as S3, MinIO and EventBridge send them.

use lakebinder_model::{Error, Location, Result};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

#[derive(Deserialize)]
struct Notification {
    #[serde(rename = "Records")]
    records: Option<Vec<Record>>,
    detail: Option<Subject>,
    /// Only S3's test message has this alone.
    #[serde(rename = "Event")]
    event: Option<String>,
}

#[derive(Deserialize)]
struct Record {
    s3: Subject,
}

#[derive(Deserialize)]
struct Subject {
    bucket: Bucket,
    object: Object,
}

#[derive(Deserialize)]
struct Bucket {
    name: String,
}

#[derive(Deserialize)]
struct Object {
    #[serde(default)]
    key: String,
}

/// The folders of the objects that a notification names. The bucket `file:` stands for this machine.
pub fn changed_folders(body: &[u8]) -> Result<Vec<Location>> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("This is not an S3 event notification: {cause}."))
    };
    let Notification { records, detail, event } =
        serde_json::from_slice(body).map_err(|error| invalid(&error))?;
    if records.is_none() && detail.is_none() && event.is_none() {
        return Err(invalid(&"it has no Records"));
    }
    let folder = |Subject { bucket, object }| {
        let key =
            percent_decode_str(&object.key.replace('+', " ")).decode_utf8_lossy().into_owned();
        let start = if bucket.name == "file:" {
            "file://".to_owned()
        } else {
            format!("s3://{}", bucket.name)
        };
        Location::parse(&format!("{start}/{}", &key[..key.rfind('/').map_or(0, |slash| slash + 1)]))
            .ok()
    };
    Ok(records
        .into_iter()
        .flatten()
        .map(|record| record.s3)
        .chain(detail)
        .filter_map(folder)
        .collect())
}
