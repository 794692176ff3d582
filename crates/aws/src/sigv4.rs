//! Checks and makes AWS Signature Version 4, as sent in the `Authorization` header.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use http::HeaderMap;
use http::header::InvalidHeaderValue;
use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::AccessKey;
use crate::error::{AwsError, Code};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const MOST_SKEW_SECONDS: i64 = 15 * 60;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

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
        let first = hmac::Key::new(hmac::HMAC_SHA256, format!("AWS4{secret}").as_bytes());
        self.scope.split('/').fold(first, |key, part| {
            hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref())
        })
    }

    /// Compares in constant time.
    pub fn verify(&self, head: &Parts, body: &[u8], key: &hmac::Key) -> Result<(), AwsError> {
        let body_hash = hex::encode(digest(&SHA256, body));
        if head.headers.get("x-amz-content-sha256").is_some_and(|claimed| claimed != &body_hash) {
            return Err(Code::WrongSignature
                .because("The header x-amz-content-sha256 is not the SHA-256 of the body."));
        }
        let signed = self.text_to_sign(head, &body_hash);
        hmac::verify(key, signed.as_bytes(), &hex::decode(self.signature).unwrap_or_default()).map_err(|_| {
            Code::WrongSignature.because("The signature does not match. Check the secret access key, and that no proxy changes the request.")
        })
    }

    fn text_to_sign(&self, head: &Parts, body_hash: &str) -> String {
        let request_hash = hex::encode(digest(&SHA256, &self.canonical_request(head, body_hash)));
        let time = header(&head.headers, "x-amz-date").unwrap_or_default();
        [ALGORITHM, time, self.scope, &request_hash].join("\n")
    }

    fn canonical_request(&self, head: &Parts, body_hash: &str) -> Vec<u8> {
        let path = percent_encode(head.uri.path().as_bytes(), RESERVED_IN_PATH);
        let mut out = Vec::with_capacity(512);
        out.extend(
            format!(
                "{}\n{path}\n{}\n",
                head.method,
                canonical_query(head.uri.query().unwrap_or_default())
            )
            .bytes(),
        );
        for name in self.signed_headers.split(';') {
            out.extend(name.as_bytes());
            out.push(b':');
            for (position, value) in head.headers.get_all(name).iter().enumerate() {
                out.extend((position > 0).then_some(b','));
                let words =
                    value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
                for (position, word) in words.enumerate() {
                    out.extend((position > 0).then_some(b' '));
                    out.extend(word);
                }
            }
            out.push(b'\n');
        }
        out.extend(["", self.signed_headers, body_hash].join("\n").as_bytes());
        out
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
    let now = jiff::Timestamp::now();
    head.headers.insert("x-amz-date", now.strftime("%Y%m%dT%H%M%SZ").to_string().try_into()?);
    let mut names = Vec::from_iter(head.headers.keys().map(http::HeaderName::as_str));
    names.sort_unstable();
    let (scope, signed_headers) =
        (format!("{}/{region}/{service}/aws4_request", now.strftime("%Y%m%d")), names.join(";"));
    let credential = format!("{}/{scope}", key.id);
    let unsigned = Authorization {
        credential: &credential,
        access_key_id: &key.id,
        scope: &scope,
        region,
        service,
        signed_headers: &signed_headers,
        signature: "",
    };
    let text = unsigned.text_to_sign(head, &hex::encode(digest(&SHA256, body)));
    let signature = hex::encode(hmac::sign(&unsigned.signing_key(&key.secret), text.as_bytes()));
    let value = format!(
        "{ALGORITHM} Credential={credential}, SignedHeaders={signed_headers}, Signature={signature}"
    );
    head.headers.insert("authorization", value.try_into()?);
    Ok(())
}

fn canonical_query(query: &str) -> String {
    let encode = |text: &str| {
        percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), RESERVED).to_string()
    };
    let pairs = query
        .split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| (encode(name), encode(value))).collect();
    pairs.sort();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}
