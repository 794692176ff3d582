//! Both versions of `ListObjects`, and `ListObjectVersions`.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lakebinder_lake::BucketOf;
use lakebinder_lake::objects::{Entry, ListQuery, MAX_PAGE_SIZE, ObjectError, Outcome};
use lakebinder_sigv4::RESERVED_IN_PATH;
use percent_encoding::utf8_percent_encode;
use s3s::dto::*;

use crate::call::{Call, NULL_VERSION, check_is_null};
use crate::reply::{Reply, etag, reply, time};

struct Listed {
    contents: Vec<Object>,
    prefixes: Vec<CommonPrefix>,
    /// The last entry, if more follow.
    next_after: Option<String>,
}

/// How keys are written in the reply.
#[derive(Clone, Copy)]
struct KeyEncoding {
    is_escaped: bool,
}

impl KeyEncoding {
    fn of(encoding: Option<&EncodingType>) -> Outcome<Self> {
        match encoding.map(EncodingType::as_str) {
            Some("url") | None => Ok(Self { is_escaped: encoding.is_some() }),
            Some(_) => Err(ObjectError::new("InvalidArgument", "The only encoding-type is url.")),
        }
    }

    fn write(self, text: Option<&str>) -> Option<String> {
        text.map(|it| {
            if self.is_escaped {
                utf8_percent_encode(it, RESERVED_IN_PATH).to_string()
            } else {
                it.to_owned()
            }
        })
    }
}

pub(crate) fn page_size(wanted: Option<i32>) -> Outcome<usize> {
    let size = wanted.map_or(Ok(MAX_PAGE_SIZE), usize::try_from);
    size.map(|it| it.min(MAX_PAGE_SIZE))
        .map_err(|_| ObjectError::new("InvalidArgument", "A page's size cannot be negative."))
}

async fn list(
    call: &Call,
    [bucket, prefix]: [&str; 2],
    mut query: ListQuery,
    key_encoding: KeyEncoding,
) -> Outcome<Listed> {
    let (bucket, prefix) = (bucket.to_owned(), prefix.to_owned());
    let permit = call
        .with_catalog(move |catalog, who| catalog.s3().permit_listing(who, &bucket, &prefix))
        .await?;
    if call.parameter("versions").is_some() {
        call.lake().check_unversioned(BucketOf::Listing(&permit)).await?;
    }
    query.delimiter.take_if(|it| it.is_empty());
    let page = call.objects().list(&permit, query).await?;
    let next_after = page.entries.last().filter(|_| page.has_more).map(|it| it.key().to_owned());
    let mut listed = Listed { contents: Vec::new(), prefixes: Vec::new(), next_after };
    for entry in page.entries {
        let key = key_encoding.write(Some(entry.key()));
        match entry {
            Entry::Prefix(_) => listed.prefixes.push(CommonPrefix { prefix: key }),
            Entry::Object(_, object) => listed.contents.push(Object {
                key,
                size: Some(object.size.cast_signed()),
                storage_class: Some(object.storage_class().to_owned().into()),
                e_tag: etag(object.etag),
                last_modified: time(object.modified_at),
                ..Default::default()
            }),
        }
    }
    Ok(listed)
}

pub(crate) async fn version_1(call: &Call, input: ListObjectsInput) -> Reply<ListObjectsOutput> {
    let (key_encoding, limit) =
        (KeyEncoding::of(input.encoding_type.as_ref())?, page_size(input.max_keys)?);
    let (prefix, marker) = (input.prefix.unwrap_or_default(), input.marker.unwrap_or_default());
    let query = ListQuery { delimiter: input.delimiter.clone(), after: marker.clone(), limit };
    let listed = list(call, [&input.bucket, &prefix], query, key_encoding).await?;
    reply(ListObjectsOutput {
        name: Some(input.bucket),
        prefix: key_encoding.write(Some(&prefix)),
        marker: key_encoding.write(Some(&marker)),
        delimiter: key_encoding.write(input.delimiter.as_deref()),
        next_marker: key_encoding.write(listed.next_after.as_deref()),
        max_keys: Some(limit as i32),
        is_truncated: Some(listed.next_after.is_some()),
        contents: Some(listed.contents),
        common_prefixes: Some(listed.prefixes),
        encoding_type: input.encoding_type,
        ..Default::default()
    })
}

pub(crate) async fn version_2(
    call: &Call,
    input: ListObjectsV2Input,
) -> Reply<ListObjectsV2Output> {
    let (key_encoding, limit) =
        (KeyEncoding::of(input.encoding_type.as_ref())?, page_size(input.max_keys)?);
    let after = match input.continuation_token.as_ref().filter(|it| !it.is_empty()) {
        Some(token) => {
            let key =
                BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|it| String::from_utf8(it).ok());
            key.ok_or_else(|| {
                ObjectError::new(
                    "InvalidArgument",
                    "The continuation token is not one of this server's.",
                )
            })?
        }
        None => input.start_after.clone().unwrap_or_default(),
    };
    let prefix = input.prefix.unwrap_or_default();
    let listed = list(
        call,
        [&input.bucket, &prefix],
        ListQuery { delimiter: input.delimiter.clone(), after, limit },
        key_encoding,
    )
    .await?;
    reply(ListObjectsV2Output {
        name: Some(input.bucket),
        prefix: key_encoding.write(Some(&prefix)),
        start_after: key_encoding.write(input.start_after.as_deref()),
        delimiter: key_encoding.write(input.delimiter.as_deref()),
        continuation_token: input.continuation_token,
        max_keys: Some(limit as i32),
        key_count: Some((listed.contents.len() + listed.prefixes.len()) as i32),
        is_truncated: Some(listed.next_after.is_some()),
        next_continuation_token: listed.next_after.map(|it| BASE64_URL_SAFE_NO_PAD.encode(it)),
        contents: Some(listed.contents),
        common_prefixes: Some(listed.prefixes),
        encoding_type: input.encoding_type,
        ..Default::default()
    })
}

/// Each object has one version.
pub(crate) async fn versions(
    call: &Call,
    input: ListObjectVersionsInput,
) -> Reply<ListObjectVersionsOutput> {
    let (key_encoding, limit) =
        (KeyEncoding::of(input.encoding_type.as_ref())?, page_size(input.max_keys)?);
    input
        .version_id_marker
        .as_deref()
        .filter(|it| !it.is_empty())
        .map(check_is_null)
        .transpose()?;
    let (prefix, marker) = (input.prefix.unwrap_or_default(), input.key_marker.unwrap_or_default());
    let query = ListQuery { delimiter: input.delimiter.clone(), after: marker.clone(), limit };
    let listed = list(call, [&input.bucket, &prefix], query, key_encoding).await?;
    let version = |it: Object| ObjectVersion {
        key: it.key,
        size: it.size,
        e_tag: it.e_tag,
        last_modified: it.last_modified,
        storage_class: it.storage_class.map(|class| class.as_str().to_owned().into()),
        version_id: Some(NULL_VERSION.into()),
        is_latest: Some(true),
        ..Default::default()
    };
    reply(ListObjectVersionsOutput {
        name: Some(input.bucket),
        prefix: key_encoding.write(Some(&prefix)),
        key_marker: key_encoding.write(Some(&marker)),
        version_id_marker: input.version_id_marker,
        delimiter: key_encoding.write(input.delimiter.as_deref()),
        next_key_marker: key_encoding.write(listed.next_after.as_deref()),
        next_version_id_marker: listed.next_after.as_ref().map(|_| NULL_VERSION.into()),
        max_keys: Some(limit as i32),
        is_truncated: Some(listed.next_after.is_some()),
        versions: Some(listed.contents.into_iter().map(version).collect()),
        common_prefixes: Some(listed.prefixes),
        encoding_type: input.encoding_type,
        ..Default::default()
    })
}
