//! A request's body, checked against all that its head says of it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use axum::body::{Body, HttpBody};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use http_body_util::BodyExt;
use lakebinder_lake::objects::{Checksum, Content, Incoming, ObjectError, Outcome};
use lakebinder_model::{Error, excerpt};
use md5::{Digest, Md5};
use s3s::checksum::ChecksumHasher;

use crate::call::header;
use crate::chunks::{ChunkSigner, Chunks};

/// S3's own limit on one request.
pub(crate) const MAX_BYTES: u64 = 5 << 30;
pub(crate) const CHECKSUMS: [&str; 5] = [
    "x-amz-checksum-crc32",
    "x-amz-checksum-crc32c",
    "x-amz-checksum-crc64nvme",
    "x-amz-checksum-sha1",
    "x-amz-checksum-sha256",
];

/// The bytes as they arrive.
pub(crate) struct Source {
    body: Body,
    body_timeout: Duration,
    /// False while the client waits for `100 Continue`, which the first read sends, and once it has stalled.
    is_sending: bool,
}

/// The size and checksums that the content must match.
#[derive(Default)]
pub(crate) struct Claims {
    pub size: u64,
    pub sha256: Option<String>,
    /// The name of the checksum to compute.
    pub checksum: Option<String>,
    /// Its value, which a trailer sets late.
    pub value: Arc<OnceLock<String>>,
}

struct Verifier {
    content: Content,
    claims: Claims,
    seen: u64,
    sha256: Option<Context>,
    hasher: ChecksumHasher,
    checksum: Arc<OnceLock<Checksum>>,
    /// The last bytes are held back until every check has passed, so that a store never completes a bad object.
    held: Option<Bytes>,
}

pub(crate) fn too_slow(body_timeout: Duration) -> ObjectError {
    ObjectError::new(
        "RequestTimeout",
        format!("The request's body stalled for {} seconds.", body_timeout.as_secs()),
    )
}

pub(crate) fn incomplete() -> ObjectError {
    ObjectError::new("IncompleteBody", "The body is not as long as the request says.")
}

impl Source {
    pub fn new(body: Body, body_timeout: Duration, expects_continue: bool) -> Self {
        Self { body, body_timeout, is_sending: !expects_continue }
    }

    pub async fn next(&mut self) -> Outcome<Option<Bytes>> {
        loop {
            let frame = tokio::time::timeout(self.body_timeout, self.body.frame()).await;
            self.is_sending = matches!(frame, Ok(Some(Ok(_))));
            match frame
                .map_err(|_| too_slow(self.body_timeout))?
                .transpose()
                .map_err(|_| incomplete())?
            {
                Some(frame) if frame.data_ref().is_none_or(Bytes::is_empty) => {}
                frame => return Ok(frame.and_then(|it| it.into_data().ok())),
            }
        }
    }
}

impl Drop for Source {
    /// Most clients send all of a body before they look at the reply, and would otherwise see a
    /// broken connection instead of the error.
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && self.is_sending
            && !self.body.is_end_stream()
        {
            let mut body = std::mem::take(&mut self.body);
            runtime.spawn(tokio::time::timeout(self.body_timeout, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
    }
}

fn is_chunked(headers: &HeaderMap) -> bool {
    header(headers, "x-amz-content-sha256").is_some_and(|it| it.starts_with("STREAMING-"))
}

pub(crate) fn size_of(headers: &HeaderMap) -> Outcome<u64> {
    let name = if is_chunked(headers) { "x-amz-decoded-content-length" } else { "content-length" };
    let size = header(headers, name).and_then(|it| it.parse().ok());
    size.ok_or_else(|| {
        ObjectError::new("MissingContentLength", format!("The request needs the header {name}."))
    })
}

/// `signer` is `None` for an unknown key under `--auth trust`.
pub(crate) fn incoming(
    headers: &HeaderMap,
    signer: Option<ChunkSigner>,
    source: Source,
) -> Outcome<Incoming> {
    let mut claims = Claims { size: size_of(headers)?, ..Claims::default() };
    if claims.size > MAX_BYTES {
        return Err(ObjectError::new(
            "EntityTooLarge",
            "One request takes at most 5 GiB. Use a multipart upload.",
        ));
    }
    let trailer = header(headers, "x-amz-trailer").map(str::to_ascii_lowercase);
    let mut named = CHECKSUMS
        .iter()
        .filter(|it| headers.contains_key(**it))
        .map(|it| it.to_string())
        .chain(trailer.clone());
    claims.checksum = named.next();
    if named.next().is_some() || (trailer.is_some() && !is_chunked(headers)) {
        return Err(ObjectError::new(
            "InvalidRequest",
            "A request has at most one checksum, and a trailer only after chunks.",
        ));
    } else if let Some(name) = claims.checksum.as_deref().filter(|_| trailer.is_none()) {
        claims.value.get_or_init(|| header(headers, name).unwrap_or_default().to_owned());
    }
    let late = trailer.map(|name| (name, Arc::clone(&claims.value)));
    let content = match header(headers, "x-amz-content-sha256").unwrap_or("UNSIGNED-PAYLOAD") {
        "STREAMING-UNSIGNED-PAYLOAD-TRAILER" => Chunks::decode(source, None, late),
        "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" | "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER" => {
            Chunks::decode(source, signer, late)
        }
        other if is_chunked(headers) => return Err(Error::unsupported(&excerpt(other)).into()),
        hash => {
            claims.sha256 = (hash != "UNSIGNED-PAYLOAD").then(|| hash.to_ascii_lowercase());
            stream::try_unfold(source, async |mut it| Ok(it.next().await?.map(|bytes| (bytes, it))))
                .boxed()
        }
    };
    let md5 = header(headers, "content-md5").map(str::to_owned);
    if md5.as_ref().is_some_and(|it| BASE64_STANDARD.decode(it).unwrap_or_default().len() != 16) {
        return Err(ObjectError::new(
            "InvalidDigest",
            "The Content-MD5 is not 16 bytes in base64.",
        ));
    }
    Ok(Incoming { md5, ..checked(content, claims)? })
}

pub(crate) fn checked(content: Content, claims: Claims) -> Outcome<Incoming> {
    let mut hasher = ChecksumHasher::default();
    match claims.checksum.as_deref().map(|it| it.trim_start_matches("x-amz-checksum-")) {
        None => {}
        Some("crc32") => hasher.crc32 = Some(Default::default()),
        Some("crc32c") => hasher.crc32c = Some(Default::default()),
        Some("crc64nvme") => hasher.crc64nvme = Some(Default::default()),
        Some("sha1") => hasher.sha1 = Some(Default::default()),
        Some("sha256") => hasher.sha256 = Some(Default::default()),
        Some(other) => {
            return Err(Error::unsupported(&format!("The checksum '{}'", excerpt(other))).into());
        }
    }
    let (size, checksum) = (claims.size, Arc::default());
    let sha256 = claims.sha256.as_ref().map(|_| Context::new(&SHA256));
    let verifier = Verifier {
        content,
        claims,
        seen: 0,
        sha256,
        hasher,
        checksum: Arc::clone(&checksum),
        held: None,
    };
    let content = stream::try_unfold(Some(verifier), async |state| match state {
        Some(verifier) => verifier.step().await.map(Some),
        None => Ok(None),
    });
    Ok(Incoming { size, content: content.boxed(), md5: None, checksum })
}

impl Verifier {
    async fn step(mut self) -> Outcome<(Bytes, Option<Self>)> {
        while let Some(bytes) = self.content.try_next().await? {
            self.seen += bytes.len() as u64;
            if self.seen > self.claims.size {
                return Err(incomplete());
            }
            self.sha256.iter_mut().for_each(|it| it.update(&bytes));
            self.hasher.update(&bytes);
            if let Some(earlier) = self.held.replace(bytes) {
                return Ok((earlier, Some(self)));
            }
        }
        if self.seen != self.claims.size {
            return Err(incomplete());
        } else if self.sha256.map(|it| hex::encode(it.finish())) != self.claims.sha256 {
            return Err(ObjectError::new(
                "XAmzContentSHA256Mismatch",
                "The header x-amz-content-sha256 is not the SHA-256 of the body.",
            ));
        }
        let sums = self.hasher.finalize();
        let own = sums
            .checksum_crc32
            .or(sums.checksum_crc32c)
            .or(sums.checksum_crc64nvme)
            .or(sums.checksum_sha1)
            .or(sums.checksum_sha256);
        if let Some((name, own)) = self.claims.checksum.zip(own) {
            if self.claims.value.get().is_some_and(|claimed| *claimed != own) {
                return Err(ObjectError::new(
                    "BadDigest",
                    format!("The {name} is not that of the content."),
                ));
            }
            self.checksum.get_or_init(|| (name, own));
        }
        Ok((self.held.unwrap_or_default(), None))
    }
}

pub(crate) async fn read_whole(mut incoming: Incoming) -> Outcome<Vec<u8>> {
    let mut whole = Vec::new();
    while let Some(bytes) = incoming.content.try_next().await? {
        whole.extend_from_slice(&bytes);
    }
    if incoming.md5.is_some_and(|claimed| claimed != BASE64_STANDARD.encode(Md5::digest(&whole))) {
        return Err(ObjectError::new("BadDigest", "The Content-MD5 is not that of the content."));
    }
    Ok(whole)
}
