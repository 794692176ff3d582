//! AWS Signature Version 4 as the services with small bodies take it: in the `Authorization` header.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use lakebinder_sigv4::{Authorization, SignatureError};

use crate::Rejection;

#[inline]
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn authorization(headers: &HeaderMap) -> Result<Authorization<'_>, Rejection> {
    let text = header(headers, "authorization").ok_or_else(|| {
        Rejection::MissingSignature(
            "The request is not signed. `lakebinder env` prints the settings for an AWS client."
                .into(),
        )
    })?;
    Ok(Authorization::of_header(text, header(headers, "x-amz-date").unwrap_or_default())?)
}

/// The checks that need no body, so that a stale request is refused before one is read.
pub(crate) fn check_head(
    authorization: &Authorization<'_>,
    headers: &HeaderMap,
) -> Result<(), SignatureError> {
    // Without its target signed, a read could be replayed as a delete.
    let mut present =
        ["host", "x-amz-target"].into_iter().filter(|name| headers.contains_key(*name));
    present.try_for_each(|name| authorization.check_covers(name))?;
    authorization.check_time()
}

pub(crate) fn verify(
    authorization: &Authorization<'_>,
    head: &Parts,
    body: &[u8],
    key: &hmac::Key,
) -> Result<(), SignatureError> {
    let hash = digest(&SHA256, body);
    let body_hash = hex::encode(hash);
    // Iceberg's Java client sends it in base64.
    let is_wrong =
        |claimed: &HeaderValue| *claimed != body_hash && *claimed != BASE64_STANDARD.encode(hash);
    if head.headers.get("x-amz-content-sha256").is_some_and(is_wrong) {
        return Err(SignatureError::Wrong(
            "The header x-amz-content-sha256 is not the SHA-256 of the body.".into(),
        ));
    }
    authorization.verify(head, &body_hash, key)
}
