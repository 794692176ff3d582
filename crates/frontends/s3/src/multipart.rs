//! Multipart uploads.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crc_fast::{CrcAlgorithm, checksum_combine};
use lakebinder_catalog::FileAction;
use lakebinder_lake::objects::{self, ByteRange, ObjectError, Outcome, Written};
use lakebinder_model::Timestamp;
use s3s::dto::*;

use crate::call::Call;
use crate::content::{Claims, checked};
use crate::headers;
use crate::listing::page_size;
use crate::reading::source_of_copy;
use crate::reply::{Reply, etag, reply, reply_with, time};
use crate::writing::expected;

/// S3's own limit.
const MAX_PARTS: u32 = 10_000;
/// The checksums that can be computed for a whole object from the checksums of its parts.
const CRCS: [(&str, CrcAlgorithm); 3] = [
    ("x-amz-checksum-crc32", CrcAlgorithm::Crc32IsoHdlc),
    ("x-amz-checksum-crc32c", CrcAlgorithm::Crc32Iscsi),
    ("x-amz-checksum-crc64nvme", CrcAlgorithm::Crc64Nvme),
];

fn part_number(number: i32) -> Outcome<u32> {
    let number = u32::try_from(number).ok().filter(|it| (1..=MAX_PARTS).contains(it));
    number.ok_or_else(|| {
        ObjectError::new("InvalidArgument", format!("A part's number is from 1 to {MAX_PARTS}."))
    })
}

pub(crate) async fn create(
    call: &Call,
    input: CreateMultipartUploadInput,
) -> Reply<CreateMultipartUploadOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let headers = headers::of_new_object(call, &permit).await?;
    let Written { id, encryption } = call.objects().start_upload(&permit, headers).await?;
    let output = CreateMultipartUploadOutput {
        bucket: Some(input.bucket),
        key: Some(input.key),
        upload_id: Some(id),
        ..Default::default()
    };
    reply_with(output, encryption)
}

pub(crate) async fn put_part(call: &Call, input: UploadPartInput) -> Reply<UploadPartOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let (number, incoming) = (part_number(input.part_number)?, call.incoming()?);
    let checksum = incoming.checksum.clone();
    let Written { id, encryption } =
        call.objects().put_part(&permit, &input.upload_id, number, incoming).await?;
    let output = UploadPartOutput { e_tag: etag(id), ..Default::default() };
    reply_with(output, encryption.into_iter().chain(checksum.get().cloned()))
}

pub(crate) async fn copy_part(
    call: &Call,
    input: UploadPartCopyInput,
) -> Reply<UploadPartCopyOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let range = |text: &String| match Range::parse(text) {
        Ok(Range::Int { first, last: last @ Some(_) }) => Ok(ByteRange::From(first, last)),
        _ => Err(ObjectError::new(
            "InvalidArgument",
            "The range of a copy has the form bytes=first-last.",
        )),
    };
    let (number, range) =
        (part_number(input.part_number)?, input.copy_source_range.as_ref().map(range).transpose()?);
    let (_, size, content) = source_of_copy(call, &input.copy_source, range).await?;
    let incoming = checked(content, Claims { size, ..Claims::default() })?;
    let Written { id, encryption } =
        call.objects().put_part(&permit, &input.upload_id, number, incoming).await?;
    let result = CopyPartResult {
        e_tag: etag(id),
        last_modified: time(Timestamp::this_second()),
        ..Default::default()
    };
    reply_with(
        UploadPartCopyOutput { copy_part_result: Some(result), ..Default::default() },
        encryption,
    )
}

pub(crate) async fn list_parts(call: &Call, input: ListPartsInput) -> Reply<ListPartsOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let (limit, after) = (page_size(input.max_parts)?, input.part_number_marker.unwrap_or(0));
    let mut parts = call.objects().parts(&permit, &input.upload_id).await?;
    parts.retain(|it| it.number.cast_signed() > after);
    let is_truncated = Some(parts.len() > limit);
    let shown = Vec::from_iter(parts.into_iter().take(limit).map(|it| Part {
        part_number: Some(it.number.cast_signed()),
        size: Some(it.size.cast_signed()),
        e_tag: etag(it.etag),
        last_modified: time(Timestamp(it.millis)),
        ..Default::default()
    }));
    reply(ListPartsOutput {
        bucket: Some(input.bucket),
        key: Some(input.key),
        upload_id: Some(input.upload_id),
        max_parts: Some(limit as i32),
        part_number_marker: Some(after),
        next_part_number_marker: shown.last().and_then(|it| it.part_number),
        is_truncated,
        parts: Some(shown),
        ..Default::default()
    })
}

fn checksum_of(part: &CompletedPart) -> Option<&String> {
    [
        &part.checksum_crc32,
        &part.checksum_crc32c,
        &part.checksum_crc64nvme,
        &part.checksum_sha1,
        &part.checksum_sha256,
    ]
    .into_iter()
    .flatten()
    .next()
}

/// The checksums and the size that a request gives beside the ETags. The store finds the parts that are missing.
fn check_claims(
    call: &Call,
    listed: &[CompletedPart],
    size: Option<i64>,
    stored: &[objects::Part],
) -> Outcome<()> {
    let mut parts = Vec::new();
    for part in listed {
        let Ok(found) =
            stored.binary_search_by_key(&part.part_number, |it| Some(it.number.cast_signed()))
        else {
            return Ok(());
        };
        let (own, claimed) = (stored[found].checksum.as_ref().map(|it| &it.1), checksum_of(part));
        if own.zip(claimed).is_some_and(|(own, claimed)| own != claimed) {
            return Err(ObjectError::new(
                "InvalidPart",
                format!("Part {} has another checksum.", stored[found].number),
            ));
        }
        parts.push((stored[found].size, own.or(claimed)));
    }
    let total: u64 = parts.iter().map(|(size, _)| size).sum();
    if let Some(size) = size.filter(|it| *it != total.cast_signed()) {
        return Err(ObjectError::new(
            "InvalidRequest",
            format!("The parts have {total} bytes, not {size}."),
        ));
    }
    let number = |text: &str| {
        Some(
            BASE64_STANDARD
                .decode(text)
                .ok()?
                .iter()
                .fold(0, |all: u64, byte| all << 8 | u64::from(*byte)),
        )
    };
    for (name, algorithm) in CRCS {
        let Some(claimed) = call.header(name) else { continue };
        let joined = |all, (size, own): &(u64, Option<&String>)| {
            Some(checksum_combine(algorithm, all, number((*own)?)?, *size))
        };
        if parts.iter().try_fold(0, joined).is_none_or(|whole| Some(whole) != number(claimed)) {
            return Err(ObjectError::new(
                "BadDigest",
                format!("The {name} does not follow from those of the parts."),
            ));
        }
    }
    Ok(())
}

pub(crate) async fn complete(
    call: &Call,
    input: CompleteMultipartUploadInput,
) -> Reply<CompleteMultipartUploadOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    let listed = input.multipart_upload.and_then(|it| it.parts).unwrap_or_default();
    let named = |it: &CompletedPart| {
        Ok((
            part_number(it.part_number.unwrap_or(0))?,
            it.e_tag.clone().map(ETag::into_value).unwrap_or_default(),
        ))
    };
    let parts = listed.iter().map(named).collect::<Outcome<Vec<_>>>()?;
    if parts.is_empty() {
        return Err(ObjectError::new("MalformedXML", "The request names no part."));
    } else if !parts.is_sorted_by(|a, b| a.0 < b.0) {
        return Err(ObjectError::new("InvalidPartOrder", "The parts are not in ascending order."));
    }
    match call.objects().parts(&permit, &input.upload_id).await {
        Err(error) if error.code == "NoSuchUpload" => {}
        stored => check_claims(call, &listed, input.mpu_object_size, &stored?)?,
    }
    let Written { id, encryption } =
        call.objects().complete(&permit, &input.upload_id, parts, expected(call)?).await?;
    call.announce(FileAction::Write, [&permit]).await;
    let output = CompleteMultipartUploadOutput {
        bucket: Some(input.bucket),
        key: Some(input.key),
        e_tag: etag(id),
        ..Default::default()
    };
    reply_with(output, encryption)
}

pub(crate) async fn abort(
    call: &Call,
    input: AbortMultipartUploadInput,
) -> Reply<AbortMultipartUploadOutput> {
    let permit = call.permit(FileAction::Write, &input.bucket, &input.key).await?;
    call.objects().abort(&permit, &input.upload_id).await?;
    reply(AbortMultipartUploadOutput::default())
}

pub(crate) async fn list(
    call: &Call,
    input: ListMultipartUploadsInput,
) -> Reply<ListMultipartUploadsOutput> {
    let (bucket, prefix, limit) = (
        input.bucket.clone(),
        input.prefix.clone().unwrap_or_default(),
        page_size(input.max_uploads)?,
    );
    let permit = call
        .with_catalog(move |catalog, who| catalog.s3().permit_listing(who, &bucket, &prefix))
        .await?;
    let mut uploads = call.objects().uploads(&permit).await?;
    if let Some(key) = &input.key_marker {
        uploads.retain(|it| {
            it.key > *key
                || (it.key == *key && input.upload_id_marker.as_ref().is_some_and(|id| it.id > *id))
        });
    }
    let is_truncated = Some(uploads.len() > limit);
    let shown = Vec::from_iter(uploads.into_iter().take(limit).map(|it| MultipartUpload {
        key: Some(it.key),
        upload_id: Some(it.id),
        initiated: time(it.started_at),
        ..Default::default()
    }));
    reply(ListMultipartUploadsOutput {
        bucket: Some(input.bucket),
        prefix: input.prefix,
        key_marker: input.key_marker,
        upload_id_marker: input.upload_id_marker,
        next_key_marker: shown.last().and_then(|it| it.key.clone()),
        next_upload_id_marker: shown.last().and_then(|it| it.upload_id.clone()),
        max_uploads: Some(limit as i32),
        is_truncated,
        uploads: Some(shown),
        ..Default::default()
    })
}
