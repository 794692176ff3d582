//! The headers of a request that are kept with the object that it writes.

use lakebinder_catalog::{FileAction, ObjectPermit};
use lakebinder_lake::objects::{ObjectError, Outcome, STORAGE_CLASS, is_stored_header};
use lakebinder_lake::{Tags, encryption};
use lakebinder_model::{Properties, excerpt};

use crate::call::Call;
use crate::tagging;

/// S3's own limit.
const MAX_METADATA_BYTES: usize = 2048;
const STORAGE_CLASSES: [&str; 8] = [
    "STANDARD",
    "REDUCED_REDUNDANCY",
    "STANDARD_IA",
    "ONEZONE_IA",
    "INTELLIGENT_TIERING",
    "GLACIER_IR",
    "GLACIER",
    "DEEP_ARCHIVE",
];

/// All of them, for an object that is no copy.
pub(crate) async fn of_new_object(call: &Call, permit: &ObjectPermit) -> Outcome<Properties> {
    let mut headers = metadata(call)?;
    headers.extend(storage(call, permit)?);
    headers.extend(tags(call, permit, tags_in_request(call)?).await?);
    Ok(headers)
}

pub(crate) fn tags_in_request(call: &Call) -> Outcome<Tags> {
    let sent =
        call.state.headers.get(Tags::HEADER).map(|it| String::from_utf8_lossy(it.as_bytes()));
    Tags::of_header(&sent.unwrap_or_default())?.checked(Tags::MAX_OF_OBJECT)
}

/// To set tags takes a right of its own.
pub(crate) async fn tags(
    call: &Call,
    permit: &ObjectPermit,
    tags: Tags,
) -> Outcome<Option<(String, String)>> {
    if tags.0.is_empty() {
        return Ok(None);
    }
    call.permit_under(tagging::WRITE, permit.to(FileAction::Write)?.clone()).await?;
    Ok(Some((Tags::HEADER.to_owned(), tags.to_header())))
}

/// The storage class and the encryption, which a copy never takes from its source.
pub(crate) fn storage(call: &Call, permit: &ObjectPermit) -> Outcome<Properties> {
    let asked = encryption::of_headers(|name| call.header(name))?;
    let mut headers = encryption::headers(permit.encryption_of_new(asked.as_ref())?.as_ref());
    let class = call.header(STORAGE_CLASS);
    if class.is_some_and(|it| !STORAGE_CLASSES.contains(&it)) {
        let message = format!("The storage class is one of {}.", STORAGE_CLASSES.join(", "));
        return Err(ObjectError::new("InvalidStorageClass", message));
    }
    let others = [
        (STORAGE_CLASS, class.filter(|it| *it != STORAGE_CLASSES[0])),
        (encryption::CONTEXT, call.header(encryption::CONTEXT)),
    ];
    headers
        .extend(others.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
    Ok(headers)
}

pub(crate) fn metadata(call: &Call) -> Outcome<Properties> {
    let (mut stored, mut metadata_bytes) = (Properties::new(), 0);
    for name in call.state.headers.keys().map(|it| it.as_str()).filter(|it| is_stored_header(it)) {
        let invalid = |why| {
            ObjectError::new("InvalidArgument", format!("The header {} {why}.", excerpt(name)))
        };
        let values: Result<Vec<_>, _> =
            call.state.headers.get_all(name).iter().map(|it| it.to_str()).collect();
        let mut value = values.map_err(|_| invalid("is not ASCII"))?.join(",");
        if let Some(own) = name.strip_prefix("x-amz-meta-") {
            // MinIO would unpack an archive into other keys.
            if own.contains("snowball") || own.starts_with("x-minio") || own.starts_with("x-amz-") {
                return Err(invalid("is an order to some stores, and so cannot be metadata"));
            }
            metadata_bytes += own.len() + value.len();
        } else if name == "content-encoding" {
            value =
                Vec::from_iter(value.split(',').map(str::trim).filter(|it| *it != "aws-chunked"))
                    .join(",");
        }
        if !value.is_empty() || name.starts_with("x-amz-") {
            stored.insert(name.to_owned(), value);
        }
    }
    if metadata_bytes > MAX_METADATA_BYTES {
        return Err(ObjectError::new(
            "MetadataTooLarge",
            "An object's metadata takes at most 2 KiB.",
        ));
    }
    Ok(stored)
}
