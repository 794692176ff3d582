//! Putting, copying and deleting whole objects.

use lakebinder_catalog::{FileAction, ObjectPermit};
use lakebinder_lake::objects::{Expected, ObjectError, Outcome, is_stored_header};
use lakebinder_model::{Error, ObjectName, Properties, Timestamp, excerpt};
use s3s::dto::{
    self, CopyObjectInput, CopyObjectOutput, CopyObjectResult, DeleteObjectInput,
    DeleteObjectOutput, DeleteObjectsInput, DeleteObjectsOutput, DeletedObject, ObjectIdentifier,
    PutObjectInput, PutObjectOutput,
};

use crate::call::Call;
use crate::content::{Claims, checked};
use crate::frontend::note_refused_delete;
use crate::reading::{source_name, source_of_copy};
use crate::reply::{Reply, etag, reply, reply_with, time};

/// These two are S3's own limits.
const MAX_METADATA_BYTES: usize = 2048;
const MAX_KEYS_PER_DELETE: usize = 1000;

pub(crate) fn stored_headers(call: &Call) -> Outcome<Properties> {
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

pub(crate) fn expected(call: &Call) -> Outcome<Expected> {
    match (call.header("if-match"), call.header("if-none-match")) {
        (None, None) => Ok(Expected::Anything),
        (None, Some("*")) => Ok(Expected::Nothing),
        (Some("*"), None) => Ok(Expected::AnObject),
        (Some(etag), None) => Ok(Expected::Etag(etag.trim_matches('"').to_owned())),
        _ => Err(Error::unsupported(
            "A write with both conditions, or with an If-None-Match other than *,",
        )
        .into()),
    }
}

pub(crate) async fn put(call: &Call, input: PutObjectInput) -> Reply<PutObjectOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let (headers, expected, incoming) = (stored_headers(call)?, expected(call)?, call.incoming()?);
    let checksum = incoming.checksum.clone();
    let e_tag = etag(call.objects().put(&permit, headers, incoming, expected).await?);
    call.announce(FileAction::Write, [&permit]).await;
    reply_with(PutObjectOutput { e_tag, ..Default::default() }, checksum.get().cloned())
}

pub(crate) async fn copy(call: &Call, input: CopyObjectInput) -> Reply<CopyObjectOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let source = source_name(&input.copy_source)?;
    let replaces = match call.header("x-amz-metadata-directive") {
        None | Some("COPY") => false,
        Some("REPLACE") => true,
        Some(_) => {
            return Err(ObjectError::new(
                "InvalidArgument",
                "The metadata directive is COPY or REPLACE.",
            ));
        }
    };
    if !replaces && source == *permit.to(FileAction::Write)? {
        return Err(ObjectError::new(
            "InvalidRequest",
            "An object can be copied to itself only to replace its metadata.",
        ));
    }
    let (object, size, content) = source_of_copy(call, source, None).await?;
    let (mut headers, checksums): (Properties, Properties) =
        object.headers.into_iter().partition(|(name, _)| is_stored_header(name));
    if replaces {
        headers = stored_headers(call)?;
    }
    let asked = input
        .checksum_algorithm
        .map(|it| format!("x-amz-checksum-{}", it.as_str().to_ascii_lowercase()));
    let incoming = checked(
        content,
        Claims { size, checksum: asked.or(checksums.into_keys().next()), ..Claims::default() },
    )?;
    let e_tag = etag(call.objects().put(&permit, headers, incoming, expected(call)?).await?);
    call.announce(FileAction::Write, [&permit]).await;
    let result = CopyObjectResult {
        e_tag,
        last_modified: time(Timestamp::this_second()),
        ..Default::default()
    };
    reply(CopyObjectOutput { copy_object_result: Some(result), ..Default::default() })
}

pub(crate) async fn delete(call: &Call, input: DeleteObjectInput) -> Reply<DeleteObjectOutput> {
    let permit = call.permit(FileAction::Delete, &input.bucket, &input.key).await?;
    call.objects().delete(&[&permit]).await?.into_iter().collect::<Outcome<()>>()?;
    call.announce(FileAction::Delete, [&permit]).await;
    reply(DeleteObjectOutput::default())
}

fn name_of(bucket: &str, object: &ObjectIdentifier) -> lakebinder_model::Result<ObjectName> {
    if object.version_id.is_some()
        || object.e_tag.is_some()
        || object.size.is_some()
        || object.last_modified_time.is_some()
    {
        return Err(Error::unsupported("Deleting a version, or on a condition,"));
    }
    ObjectName::new(bucket, &object.key)
}

pub(crate) async fn delete_several(
    call: &Call,
    input: DeleteObjectsInput,
) -> Reply<DeleteObjectsOutput> {
    let (objects, is_quiet) = (input.delete.objects, input.delete.quiet == Some(true));
    if !(1..=MAX_KEYS_PER_DELETE).contains(&objects.len()) {
        return Err(ObjectError::new(
            "MalformedXML",
            format!("One request deletes 1 to {MAX_KEYS_PER_DELETE} objects."),
        ));
    }
    let names = Vec::from_iter(objects.iter().map(|it| name_of(&input.bucket, it)));
    let permits = call
        .with_catalog(move |catalog, who| {
            let permits =
                catalog.s3().permit_objects(who, FileAction::Delete, &input.bucket, &names)?;
            for (name, permit) in names.iter().zip(&permits) {
                if let (Ok(name), Err(error)) = (name, permit) {
                    note_refused_delete(catalog, &who.caller, name, error);
                }
            }
            Ok(permits)
        })
        .await?;
    let permitted: Vec<&ObjectPermit> = permits.iter().flatten().collect();
    let mut removals = call.objects().delete(&permitted).await?.into_iter();
    call.announce(FileAction::Delete, permitted).await;
    let (mut deleted, mut errors) = (Vec::new(), Vec::new());
    for (ObjectIdentifier { key, .. }, permit) in objects.into_iter().zip(permits) {
        let key = Some(key);
        match permit.map_err(ObjectError::from).and_then(|_| removals.next().unwrap_or(Ok(()))) {
            Ok(()) => {
                deleted.extend((!is_quiet).then(|| DeletedObject { key, ..Default::default() }))
            }
            Err(ObjectError { code, message, cause, .. }) => {
                cause.map(|cause| call.state.cause.get_or_init(|| cause));
                errors.push(dto::Error {
                    key,
                    code: Some(code.into()),
                    message: Some(message),
                    version_id: None,
                })
            }
        }
    }
    reply(DeleteObjectsOutput {
        deleted: Some(deleted),
        errors: Some(errors),
        ..Default::default()
    })
}
