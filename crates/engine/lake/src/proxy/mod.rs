//! An external object store. Calls from the S3 frontend and from the server itself go to it, signed with the server's
//! key.

mod exchange;
mod listing;
mod settings;
mod storage;

use std::ops::Range;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Method};
use lakebinder_model::{ObjectName, Properties, Timestamp};

pub(crate) use self::exchange::Proxy;
use self::exchange::{Call, parse, unreachable};
pub use self::settings::BucketOf;
use crate::objects::*;
use crate::xml::{CompletedUpload, PartList, StartedUpload, UploadList};
use crate::{Tags, encryption};

const MAX_CONCURRENT_DELETES: usize = 16;
/// The page limit for listing parts or uploads. No upload has more parts than these pages hold.
const MAX_PAGES: usize = 10;

fn unquoted(etag: &str) -> String {
    etag.trim_matches('"').to_owned()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
}

fn object_of(headers: &HeaderMap) -> Object {
    let modified_at = jiff::fmt::rfc2822::parse(header(headers, "last-modified"));
    let is_kept = |name: &str| {
        is_stored_header(name)
            || encryption::is_header(name)
            || [STORAGE_CLASS, Tags::COUNT_HEADER].contains(&name)
    };
    Object {
        size: header(headers, "content-length").parse().unwrap_or_default(),
        etag: unquoted(header(headers, "etag")),
        modified_at: Timestamp(modified_at.map_or(0, |it| it.timestamp().as_millisecond())),
        headers: headers_where(headers, is_kept),
    }
}

fn headers_where(headers: &HeaderMap, is_kept: impl Fn(&str) -> bool) -> Properties {
    let kept = headers.keys().map(|it| it.as_str()).filter(|it| is_kept(it));
    kept.map(|name| (name.to_owned(), header(headers, name).to_owned())).collect()
}

fn written(id: &str, headers: &HeaderMap) -> Written {
    Written { id: unquoted(id), encryption: headers_where(headers, encryption::is_header) }
}

fn with_etag(headers: &HeaderMap) -> Written {
    written(header(headers, "etag"), headers)
}

/// From `bytes first-last/size`.
fn content_range(text: &str) -> Option<(Range<u64>, u64)> {
    let (first, rest) = text.strip_prefix("bytes ")?.split_once('-')?;
    let (last, size) = rest.split_once('/')?;
    Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()?))
}

fn condition(expected: Expected) -> Option<(String, String)> {
    match expected {
        Expected::Anything => None,
        Expected::Nothing => Some(("if-none-match".into(), "*".into())),
        Expected::AnObject => Some(("if-match".into(), "*".into())),
        Expected::Etag(etag) => Some(("if-match".into(), format!("\"{etag}\""))),
    }
}

fn completion(parts: &[(u32, String)]) -> String {
    let part = |(number, etag): &(u32, String)| {
        format!(
            "<Part><PartNumber>{number}</PartNumber><ETag>\"{}\"</ETag></Part>",
            quick_xml::escape::escape(etag)
        )
    };
    format!(
        "<CompleteMultipartUpload>{}</CompleteMultipartUpload>",
        String::from_iter(parts.iter().map(part))
    )
}

#[async_trait]
impl Gateway for Proxy {
    async fn head(&self, name: &ObjectName) -> Outcome<Object> {
        Ok(object_of(self.send(Call::on(Method::HEAD, name)).await?.headers()))
    }

    async fn get(
        &self,
        name: &ObjectName,
        range: Option<ByteRange>,
    ) -> Outcome<(Object, Range<u64>, Content)> {
        let wanted = range.map(|range| match range {
            ByteRange::From(first, last) => {
                format!("bytes={first}-{}", last.map(|it| it.to_string()).unwrap_or_default())
            }
            ByteRange::Last(length) => format!("bytes=-{length}"),
        });
        let reply = self
            .send(Call::on(Method::GET, name).headers(wanted.map(|it| ("range".into(), it))))
            .await?;
        let object = object_of(reply.headers());
        let (range, size) = content_range(header(reply.headers(), "content-range"))
            .unwrap_or((0..object.size, object.size));
        Ok((Object { size, ..object }, range, reply.bytes_stream().map_err(unreachable).boxed()))
    }

    async fn put(
        &self,
        name: &ObjectName,
        headers: Properties,
        incoming: Incoming,
        expected: Expected,
    ) -> Outcome<Written> {
        let call =
            Call::on(Method::PUT, name).headers(headers).headers(condition(expected.clone()));
        let outcome = self.upload(call, incoming).await;
        // A store that refuses before it has read the body may disconnect before its error arrives.
        if expected != Expected::Anything
            && outcome.as_ref().is_err_and(|it| it.code == "ServiceUnavailable")
        {
            match self.head(name).await {
                Err(error) if error.code != "NoSuchKey" => {}
                present => expected.check(present.ok().as_ref())?,
            }
        }
        Ok(with_etag(outcome?.headers()))
    }

    async fn delete(&self, names: Vec<ObjectName>) -> Outcome<Vec<Outcome<()>>> {
        let delete =
            |name| async move { self.send(Call::on(Method::DELETE, &name)).await.map(drop) };
        Ok(stream::iter(names).map(delete).buffered(MAX_CONCURRENT_DELETES).collect().await)
    }

    async fn tags(&self, name: &ObjectName) -> Outcome<Tags> {
        let get = Call::on(Method::GET, name).query([("tagging", "")]);
        Tags::of_document("Tagging", &self.document(get).await?)
    }

    async fn put_tags(&self, name: &ObjectName, tags: Tags) -> Outcome<()> {
        let call = match tags.0.is_empty() {
            true => Call::on(Method::DELETE, name),
            false => Call::on(Method::PUT, name).document(tags.to_document()),
        };
        self.send(call.query([("tagging", "")])).await.map(drop)
    }

    async fn list(&self, bucket: &str, prefix: &str, query: &ListQuery) -> Outcome<Page> {
        self.page(bucket, prefix, query).await
    }

    async fn start_upload(&self, name: &ObjectName, headers: Properties) -> Outcome<Written> {
        let call = Call::on(Method::POST, name).query([("uploads", "")]).headers(headers);
        let (headers, reply) = self.headers_and_document(call).await?;
        Ok(written(&parse::<StartedUpload>(&reply)?.upload_id, &headers))
    }

    async fn put_part(
        &self,
        name: &ObjectName,
        id: &str,
        number: u32,
        incoming: Incoming,
    ) -> Outcome<Written> {
        let call = Call::on(Method::PUT, name)
            .query([("uploadId", id), ("partNumber", &number.to_string())]);
        Ok(with_etag(self.upload(call, incoming).await?.headers()))
    }

    async fn parts(&self, name: &ObjectName, id: &str) -> Outcome<Vec<Part>> {
        let mut parts = Vec::<Part>::new();
        for _ in 0..MAX_PAGES {
            let after = parts.last().map_or(0, |it| it.number).to_string();
            let reply = self
                .document(
                    Call::on(Method::GET, name)
                        .query([("uploadId", id), ("part-number-marker", &after)]),
                )
                .await?;
            let list: PartList = parse(&reply)?;
            parts.extend(list.part.into_iter().map(|it| Part {
                number: it.part_number,
                size: it.size,
                etag: unquoted(&it.e_tag),
                checksum: None,
                millis: it.last_modified.0,
            }));
            if !list.is_truncated {
                break;
            }
        }
        Ok(parts)
    }

    async fn complete(
        &self,
        name: &ObjectName,
        id: &str,
        parts: Vec<(u32, String)>,
        expected: Expected,
    ) -> Outcome<Written> {
        let call = Call::on(Method::POST, name)
            .query([("uploadId", id)])
            .headers(condition(expected))
            .body(completion(&parts));
        let (headers, reply) = self.headers_and_document(call).await?;
        Ok(written(&parse::<CompletedUpload>(&reply)?.e_tag, &headers))
    }

    async fn abort(&self, name: &ObjectName, id: &str) -> Outcome<()> {
        self.send(Call::on(Method::DELETE, name).query([("uploadId", id)])).await.map(drop)
    }

    async fn uploads(&self, bucket: &str, prefix: &str) -> Outcome<Vec<OpenUpload>> {
        let mut uploads = Vec::<OpenUpload>::new();
        for _ in 0..MAX_PAGES {
            let after = uploads
                .last()
                .into_iter()
                .flat_map(|it| [("key-marker", it.key.as_str()), ("upload-id-marker", &it.id)]);
            let reply = self
                .document(
                    Call::in_bucket(bucket)
                        .query([("uploads", ""), ("prefix", prefix)])
                        .query(after),
                )
                .await?;
            let list: UploadList = parse(&reply)?;
            uploads.extend(list.upload.into_iter().map(|it| OpenUpload {
                key: it.key,
                id: it.upload_id,
                started_at: it.initiated,
            }));
            if !list.is_truncated {
                return Ok(uploads);
            }
        }
        Err(ObjectError::new(
            "InvalidRequest",
            "Over 10,000 uploads are open. Give a longer prefix.",
        ))
    }
}
