//! Checks and makes AWS Signature Version 4, as sent in the `Authorization` header.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::InvalidHeaderValue;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use lakebinder_sigv4::{ALGORITHM, sha256_hex, signing_key, text_to_sign};

use crate::AccessKey;
use crate::error::{AwsError, Code};

const MOST_SKEW_SECONDS: i64 = 15 * 60;

pub(crate) struct Authorization<'a> {
    /// The access key and the scope.
    pub credential: &'a str,
    pub access_key_id: &'a str,
    /// `date/region/service/aws4_request`.
    pub scope: &'a str,
    pub region: &'a str,
    pub service: &'a str,
    signed_headers: &'a str,
    signature: &'a str,
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl<'a> Authorization<'a> {
    pub fn parse(headers: &'a HeaderMap) -> Result<Self, AwsError> {
        let text = header(headers, "authorization").ok_or_else(|| {
            Code::MissingSignature.because("The request is not signed. `lakebinder env` prints the settings for an AWS client.")
        })?;
        let incomplete = |what: &str| {
            Code::IncompleteSignature.because(format!("The Authorization header needs {what}."))
        };
        let parameters = text
            .strip_prefix(ALGORITHM)
            .ok_or_else(|| incomplete("the algorithm AWS4-HMAC-SHA256"))?;
        let parameter = |name: &str| {
            let value = parameters
                .split(',')
                .find_map(|pair| pair.trim_ascii().strip_prefix(name)?.strip_prefix('='));
            value.ok_or_else(|| incomplete(name))
        };
        let credential = parameter("Credential")?;
        let (access_key_id, scope) = credential.split_once('/').unwrap_or_default();
        let [_date, region, service, "aws4_request"] = scope.split('/').collect::<Vec<_>>()[..]
        else {
            return Err(incomplete(
                "a Credential of the form key/date/region/service/aws4_request",
            ));
        };
        Ok(Self {
            credential,
            access_key_id,
            scope,
            region,
            service,
            signed_headers: parameter("SignedHeaders")?,
            signature: parameter("Signature")?,
        })
    }

    /// The checks that need no body, so that a stale request is refused before one is read.
    pub fn check_head(&self, headers: &HeaderMap, now: jiff::Timestamp) -> Result<(), AwsError> {
        // Without its target signed, a read could be replayed as a delete.
        for name in ["host", "x-amz-target"] {
            if headers.contains_key(name)
                && !self.signed_headers.split(';').any(|signed| signed == name)
            {
                return Err(Code::IncompleteSignature
                    .because(format!("The header {name} must be among the SignedHeaders.")));
            }
        }
        let text = header(headers, "x-amz-date").unwrap_or_default();
        let time: jiff::Timestamp = text.parse().map_err(|_| {
            Code::IncompleteSignature
                .because("The request needs an X-Amz-Date header such as 20240131T120000Z.")
        })?;
        if self.scope.split('/').next() != text.split('T').next() {
            return Err(Code::WrongSignature
                .because("The date in the Credential is not the date of X-Amz-Date."));
        }
        let age = now.as_second() - time.as_second();
        if age.abs() > MOST_SKEW_SECONDS {
            let (state, now) = (
                if age > 0 { "expired" } else { "not yet current" },
                now.strftime("%Y%m%dT%H%M%SZ"),
            );
            return Err(Code::WrongSignature.because(format!(
                "Signature {state}: {text} is over 15 minutes from the server's time, {now}."
            )));
        }
        Ok(())
    }

    pub fn signing_key(&self, secret: &str) -> hmac::Key {
        signing_key(secret, self.scope)
    }

    /// Compares in constant time.
    pub fn verify(&self, head: &Parts, body: &[u8], key: &hmac::Key) -> Result<(), AwsError> {
        let hash = digest(&SHA256, body);
        let body_hash = hex::encode(hash);
        // Iceberg's Java client sends it in base64.
        let is_wrong = |claimed: &HeaderValue| {
            *claimed != body_hash && *claimed != BASE64_STANDARD.encode(hash)
        };
        if head.headers.get("x-amz-content-sha256").is_some_and(is_wrong) {
            return Err(Code::WrongSignature
                .because("The header x-amz-content-sha256 is not the SHA-256 of the body."));
        }
        let signed = text_to_sign(head, self.scope, self.signed_headers, &body_hash);
        hmac::verify(key, signed.as_bytes(), &hex::decode(self.signature).unwrap_or_default()).map_err(|_| {
            Code::WrongSignature.because("The signature does not match. Check the secret access key, and that no proxy changes the request.")
        })
    }
}

/// Signs a request with all its headers, as a client does.
pub fn sign(
    head: &mut Parts,
    body: &[u8],
    key: &AccessKey,
    region: &str,
    service: &str,
) -> Result<(), InvalidHeaderValue> {
    lakebinder_sigv4::sign(head, &sha256_hex(body), key, region, service)
}
