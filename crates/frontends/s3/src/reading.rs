//! Getting an object, for a client or as the source of a copy.

use std::ops::Range;
use std::sync::Mutex;

use futures_util::{StreamExt, stream};
use http::StatusCode;
use lakebinder_catalog::{FileAction, ObjectCaller};
use lakebinder_lake::encryption;
use lakebinder_lake::objects::{ByteRange, Content, Object, ObjectError, Outcome};
use lakebinder_model::{Error, ObjectName, Properties};
use s3s::dto::{
    self, CopySource, GetObjectInput, GetObjectOutput, HeadObjectInput, HeadObjectOutput,
    StreamingBlob,
};

use crate::call::Call;
use crate::reply::{Reply, etag, reply_with, time};

fn byte_range(range: Option<dto::Range>) -> Option<ByteRange> {
    range.map(|range| match range {
        dto::Range::Int { first, last } => ByteRange::From(first, last),
        dto::Range::Suffix { length } => ByteRange::Last(length),
    })
}

/// Evaluates the conditional headers, whose names have the prefix `start`. False means "not modified".
fn is_wanted(call: &Call, start: &str, object: &Object) -> Outcome<bool> {
    let matches = |name| {
        let mut tags = call
            .header(&format!("{start}{name}"))?
            .split(',')
            .map(|it| it.trim().trim_start_matches("W/").trim_matches('"'));
        Some(tags.any(|it| it == "*" || it == object.etag))
    };
    let is_newer_than = |name| {
        let since = jiff::fmt::rfc2822::parse(call.header(&format!("{start}{name}"))?).ok()?;
        Some(object.modified_at.0 / 1000 > since.timestamp().as_second())
    };
    if matches("if-match").or(is_newer_than("if-unmodified-since").map(|it| !it)) == Some(false) {
        return Err(ObjectError::precondition_failed());
    }
    Ok(matches("if-none-match")
        .map(|it| !it)
        .or(is_newer_than("if-modified-since"))
        .unwrap_or(true))
}

/// Whether the object has changed since `If-Range`. If so, a resumed download gets the whole object.
fn fails_if_range(call: &Call, object: &Object) -> bool {
    call.header("if-range").is_some_and(|known| match jiff::fmt::rfc2822::parse(known) {
        Ok(time) => time.timestamp().as_second() != object.modified_at.0 / 1000,
        Err(_) => known.trim_matches('"') != object.etag,
    })
}

fn headers_of(call: &Call, object: &Object, range: Option<&Range<u64>>) -> Properties {
    let mut headers = object.headers.clone();
    let shows_checksum = range.is_none() && call.header("x-amz-checksum-mode").is_some();
    headers.retain(|name, _| shows_checksum || !name.starts_with("x-amz-checksum-"));
    // A job's Spark would send these back when it renames the object, which its SDK refuses to do without TLS.
    if range.is_none() && call.header("user-agent").is_some_and(|it| it.starts_with("awsglue,")) {
        headers.retain(|name, _| !name.starts_with(encryption::ALGORITHM));
    }
    headers.entry("content-type".into()).or_insert_with(|| "binary/octet-stream".into());
    headers.extend(call.query.iter().filter_map(|(name, value)| {
        Some((name.strip_prefix("response-")?.to_owned(), value.clone()))
    }));
    headers.extend(range.map(|it| {
        (
            "content-range".into(),
            format!("bytes {}-{}/{}", it.start, it.end.saturating_sub(1), object.size),
        )
    }));
    headers.insert(
        "content-length".into(),
        range.map_or(object.size, |it| it.end - it.start).to_string(),
    );
    headers.extend(call.parameter("versionId").map(|it| ("x-amz-version-id".into(), it.into())));
    headers.insert("accept-ranges".into(), "bytes".into());
    headers
}

/// `s3s` takes no status from these two handlers, so the frontend sets it.
fn reply_on<T>(
    call: &Call,
    output: T,
    object: &Object,
    range: Option<&Range<u64>>,
    is_wanted: bool,
) -> Reply<T> {
    let mut reply = reply_with(
        output,
        if is_wanted { headers_of(call, object, range) } else { Properties::new() },
    )?;
    reply.extensions.insert(match range {
        _ if !is_wanted => StatusCode::NOT_MODIFIED,
        Some(_) => StatusCode::PARTIAL_CONTENT,
        None => StatusCode::OK,
    });
    Ok(reply)
}

pub(crate) async fn get(call: &Call, input: GetObjectInput) -> Reply<GetObjectOutput> {
    let permit = call.permit(FileAction::Read, &input.bucket, &input.key).await?;
    let mut asked = byte_range(input.range);
    let mut found = call.objects().get(&permit, asked).await?;
    if asked.take_if(|_| fails_if_range(call, &found.0)).is_some() {
        found = call.objects().get(&permit, None).await?;
    }
    let (object, range, content) = found;
    check_not_archived(call, &object)?;
    let is_wanted = is_wanted(call, "", &object)?;
    // `s3s` wants a stream that threads can share.
    let mut content = Mutex::new(content);
    let content = stream::poll_fn(move |context| {
        content.get_mut().unwrap_or_else(|it| it.into_inner()).poll_next_unpin(context)
    });
    let output = GetObjectOutput {
        body: is_wanted.then(|| StreamingBlob::wrap(content)),
        e_tag: etag(object.etag.clone()),
        last_modified: time(object.modified_at),
        ..Default::default()
    };
    reply_on(call, output, &object, asked.map(|_| &range), is_wanted)
}

pub(crate) async fn head(call: &Call, input: HeadObjectInput) -> Reply<HeadObjectOutput> {
    let permit = call.permit(FileAction::Read, &input.bucket, &input.key).await?;
    let (object, range) = call.objects().head(&permit, byte_range(input.range)).await?;
    let output = HeadObjectOutput {
        e_tag: etag(object.etag.clone()),
        last_modified: time(object.modified_at),
        ..Default::default()
    };
    reply_on(call, output, &object, input.range.map(|_| &range), is_wanted(call, "", &object)?)
}

/// The object, and the version if one is named.
pub(crate) fn source_name(source: &CopySource) -> Outcome<(ObjectName, Option<&str>)> {
    match source {
        CopySource::Bucket { bucket, key, version_id } => {
            Ok((ObjectName::new(bucket, key)?, version_id.as_deref()))
        }
        _ => Err(Error::unsupported("A copy from an access point").into()),
    }
}

/// The same call, as far as the source of its copy goes.
pub(crate) fn at_source(call: &Call) -> Call {
    let expected_owner = call.header("x-amz-source-expected-bucket-owner").map(str::to_owned);
    Call { who: ObjectCaller { expected_owner, ..call.who.clone() }, ..call.clone() }
}

fn check_not_archived(call: &Call, object: &Object) -> Outcome<()> {
    let rule = "On AWS, an archived object must be restored before it is read";
    let outcome = call.catalog().refuse_if_strict(Object::is_archive(object.storage_class()), rule);
    outcome.map_err(|error| ObjectError::new("InvalidObjectState", error.message()))
}

/// Returns the source object, the number of bytes to copy, and the content.
pub(crate) async fn source_of_copy(
    call: &Call,
    source: &CopySource,
    range: Option<ByteRange>,
) -> Outcome<(Object, u64, Content)> {
    let (name, version) = source_name(source)?;
    let permit = at_source(call).permit(FileAction::Read, name.bucket(), name.key()).await?;
    call.check_version(&permit, version).await?;
    let (object, range, content) = call.objects().get(&permit, range).await?;
    check_not_archived(call, &object)?;
    if !is_wanted(call, "x-amz-copy-source-", &object)? {
        return Err(ObjectError::precondition_failed());
    } else if range.end - range.start > crate::content::MAX_BYTES {
        return Err(ObjectError::new(
            "InvalidRequest",
            "One request copies at most 5 GiB. Use a multipart upload.",
        ));
    }
    Ok((object, range.end - range.start, content))
}
