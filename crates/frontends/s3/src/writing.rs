//! Putting, copying and deleting whole objects.

use lakebinder_catalog::{FileAction, ObjectPermit};
use lakebinder_lake::objects::{
    Expected, ObjectError, Outcome, STORAGE_CLASS, Written, is_stored_header,
};
use lakebinder_lake::{Tags, encryption};
use lakebinder_model::{Error, ObjectName, Properties, Timestamp};
use s3s::dto::{
    self, CopyObjectInput, CopyObjectOutput, CopyObjectResult, DeleteObjectInput,
    DeleteObjectOutput, DeleteObjectsInput, DeleteObjectsOutput, DeletedObject, ObjectIdentifier,
    PutObjectInput, PutObjectOutput,
};

use crate::call::{Call, NULL_VERSION, check_is_null};
use crate::content::{Claims, checked};
use crate::frontend::note_refused_delete;
use crate::reading::{at_source, source_name, source_of_copy};
use crate::reply::{Reply, etag, reply, reply_with, time};
use crate::{headers, tagging};

/// S3's own limit.
const MAX_KEYS_PER_DELETE: usize = 1000;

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
    let headers = headers::of_new_object(call, &permit).await?;
    let (expected, incoming) = (expected(call)?, call.incoming()?);
    let checksum = incoming.checksum.clone();
    let Written { id, encryption } =
        call.objects().put(&permit, headers, incoming, expected).await?;
    call.announce(FileAction::Write, [&permit]).await;
    let output = PutObjectOutput { e_tag: etag(id), ..Default::default() };
    reply_with(output, encryption.into_iter().chain(checksum.get().cloned()))
}

/// Whether a copy has the request's metadata or tags, and not those of its source.
fn replaces(call: &Call, what: &str) -> Outcome<bool> {
    match call.header(&format!("x-amz-{what}-directive")) {
        None | Some("COPY") => Ok(false),
        Some("REPLACE") => Ok(true),
        Some(_) => Err(Error::invalid(format!("The {what} directive is COPY or REPLACE.")).into()),
    }
}

pub(crate) async fn copy(call: &Call, input: CopyObjectInput) -> Reply<CopyObjectOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let ((source, _), mut headers) =
        (source_name(&input.copy_source)?, headers::storage(call, &permit)?);
    let replaces_metadata = replaces(call, "metadata")?;
    let changes_storage =
        call.header(STORAGE_CLASS).or(call.header(encryption::ALGORITHM)).is_some();
    if !replaces_metadata && !changes_storage && source == *permit.to(FileAction::Write)? {
        return Err(ObjectError::new(
            "InvalidRequest",
            "An object can be copied to itself only to change its metadata, storage class or encryption.",
        ));
    }
    let (object, size, content) = source_of_copy(call, &input.copy_source, None).await?;
    let tags = match replaces(call, "tagging")? {
        true => headers::tags_in_request(call)?,
        false if object.headers.contains_key(Tags::COUNT_HEADER) => {
            call.objects().tags(&at_source(call).permit_under(tagging::READ, source).await?).await?
        }
        false => Tags::default(),
    };
    headers.extend(headers::tags(call, &permit, tags).await?);
    let (metadata, others): (Properties, Properties) =
        object.headers.into_iter().partition(|(name, _)| is_stored_header(name));
    headers.extend(if replaces_metadata { headers::metadata(call)? } else { metadata });
    let kept_checksum = others.into_keys().find(|it| it.starts_with("x-amz-checksum-"));
    let asked = input
        .checksum_algorithm
        .map(|it| format!("x-amz-checksum-{}", it.as_str().to_ascii_lowercase()));
    let incoming =
        checked(content, Claims { size, checksum: asked.or(kept_checksum), ..Claims::default() })?;
    let Written { id, encryption } =
        call.objects().put(&permit, headers, incoming, expected(call)?).await?;
    call.announce(FileAction::Write, [&permit]).await;
    let result = CopyObjectResult {
        e_tag: etag(id),
        last_modified: time(Timestamp::this_second()),
        ..Default::default()
    };
    reply_with(
        CopyObjectOutput { copy_object_result: Some(result), ..Default::default() },
        encryption,
    )
}

pub(crate) async fn delete(call: &Call, input: DeleteObjectInput) -> Reply<DeleteObjectOutput> {
    let permit = call.permit(FileAction::Delete, &input.bucket, &input.key).await?;
    call.objects().delete(&[&permit]).await?.into_iter().collect::<Outcome<()>>()?;
    call.announce(FileAction::Delete, [&permit]).await;
    reply(DeleteObjectOutput { version_id: input.version_id, ..Default::default() })
}

fn name_of(bucket: &str, object: &ObjectIdentifier) -> lakebinder_model::Result<ObjectName> {
    object.version_id.as_deref().map(check_is_null).transpose()?;
    if object.e_tag.is_some() || object.size.is_some() || object.last_modified_time.is_some() {
        return Err(Error::unsupported("Deleting on a condition"));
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
    if let Some(permit) =
        permitted.first().filter(|_| objects.iter().any(|it| it.version_id.is_some()))
    {
        call.check_version(permit, Some(NULL_VERSION)).await?;
    }
    let mut removals = call.objects().delete(&permitted).await?.into_iter();
    call.announce(FileAction::Delete, permitted).await;
    let (mut deleted, mut errors) = (Vec::new(), Vec::new());
    for (ObjectIdentifier { key, version_id, .. }, permit) in objects.into_iter().zip(permits) {
        let key = Some(key);
        match permit.map_err(ObjectError::from).and_then(|_| removals.next().unwrap_or(Ok(()))) {
            Ok(()) => deleted.extend((!is_quiet).then(|| DeletedObject {
                key,
                version_id,
                ..Default::default()
            })),
            Err(ObjectError { code, message, cause, .. }) => {
                cause.map(|cause| call.state.cause.get_or_init(|| cause));
                errors.push(dto::Error {
                    key,
                    code: Some(code.into()),
                    message: Some(message),
                    version_id,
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
