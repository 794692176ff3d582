//! What a request says of its own signature, in its `Authorization` header or in a presigned URL.

use aws_lc_rs::hmac;
use http::request::Parts;

use crate::{ALGORITHM, signing_key, text_to_sign};

const MAX_SKEW_SECONDS: i64 = 15 * 60;
pub const MAX_PRESIGNED_SECONDS: i64 = 7 * 24 * 3600;

/// Why a signature is not accepted, in words for its sender.
#[derive(Debug, PartialEq)]
pub enum SignatureError {
    Incomplete(String),
    /// The clocks disagree.
    Skewed(String),
    /// A presigned URL has expired.
    Expired(String),
    Wrong(String),
}

pub struct Authorization<'a> {
    /// The access key and the scope.
    pub credential: &'a str,
    pub access_key_id: &'a str,
    /// `date/region/service/aws4_request`.
    pub scope: &'a str,
    pub region: &'a str,
    pub service: &'a str,
    pub time: &'a str,
    pub signature: &'a str,
    signed_headers: &'a str,
    /// How long a presigned URL is valid.
    seconds: Option<i64>,
}

impl<'a> Authorization<'a> {
    /// `time` is the header `X-Amz-Date`.
    pub fn of_header(text: &'a str, time: &'a str) -> Result<Self, SignatureError> {
        let needs = |what: &str| {
            SignatureError::Incomplete(format!("The Authorization header needs {what}."))
        };
        let parameters =
            text.strip_prefix(ALGORITHM).ok_or_else(|| needs("the algorithm AWS4-HMAC-SHA256"))?;
        let parameter = |name: &str| {
            let mut pairs = parameters.split(',');
            pairs.find_map(|pair| pair.trim_ascii().strip_prefix(name)?.strip_prefix('='))
        };
        Self::new(parameter, time, None).map_err(needs)
    }

    /// `query` is decoded.
    pub fn of_query(query: &'a [(String, String)]) -> Result<Self, SignatureError> {
        let needs =
            |what: &str| SignatureError::Incomplete(format!("The presigned URL needs {what}."));
        let parameter = |name: &str| {
            let found = query.iter().find(|(own, _)| own.strip_prefix("X-Amz-") == Some(name));
            found.map(|(_, value)| value.as_str())
        };
        if parameter("Algorithm") != Some(ALGORITHM) {
            return Err(needs("the algorithm AWS4-HMAC-SHA256"));
        }
        let seconds = parameter("Expires").and_then(|text| text.parse().ok());
        let seconds = seconds.filter(|it| (1..=MAX_PRESIGNED_SECONDS).contains(it));
        let seconds = seconds.ok_or_else(|| needs("an X-Amz-Expires of 1 second to 7 days"))?;
        Self::new(parameter, parameter("Date").unwrap_or_default(), Some(seconds)).map_err(needs)
    }

    /// The error names the missing part.
    fn new(
        parameter: impl Fn(&str) -> Option<&'a str>,
        time: &'a str,
        seconds: Option<i64>,
    ) -> Result<Self, &'static str> {
        let required = |name| parameter(name).ok_or(name);
        let credential = required("Credential")?;
        let (access_key_id, scope) = credential.split_once('/').unwrap_or_default();
        let [_date, region, service, "aws4_request"] = Vec::from_iter(scope.split('/'))[..] else {
            return Err("a Credential of the form key/date/region/service/aws4_request");
        };
        let (signed_headers, signature) = (required("SignedHeaders")?, required("Signature")?);
        Ok(Self {
            credential,
            access_key_id,
            scope,
            region,
            service,
            time,
            signature,
            signed_headers,
            seconds,
        })
    }

    pub fn check_covers(&self, header: &str) -> Result<(), SignatureError> {
        if self.signed_headers.split(';').any(|signed| signed == header) {
            return Ok(());
        }
        Err(SignatureError::Incomplete(format!(
            "The header {header} must be among the SignedHeaders."
        )))
    }

    pub fn check_time(&self) -> Result<(), SignatureError> {
        let (text, now) = (self.time, jiff::Timestamp::now());
        let time: jiff::Timestamp = text.parse().map_err(|_| {
            SignatureError::Incomplete(
                "The request needs an X-Amz-Date header such as 20240131T120000Z.".into(),
            )
        })?;
        if self.scope.split('/').next() != text.split('T').next() {
            return Err(SignatureError::Wrong(
                "The date in the Credential is not the date of X-Amz-Date.".into(),
            ));
        }
        let age = now.as_second() - time.as_second();
        match self.seconds {
            Some(seconds) if age > seconds => {
                Err(SignatureError::Expired("Request has expired.".into()))
            }
            Some(_) if age >= 0 => Ok(()),
            _ if age.abs() <= MAX_SKEW_SECONDS => Ok(()),
            _ => {
                let state = if age > 0 { "expired" } else { "not yet current" };
                let now = now.strftime("%Y%m%dT%H%M%SZ");
                Err(SignatureError::Skewed(format!(
                    "Signature {state}: {text} is over 15 minutes from the server's time, {now}."
                )))
            }
        }
    }

    pub fn signing_key(&self, secret: &str) -> hmac::Key {
        signing_key(secret, self.scope)
    }

    /// `payload` is the hash of the body, or a word that stands for it. Compares in constant time.
    pub fn verify(
        &self,
        head: &Parts,
        payload: &str,
        key: &hmac::Key,
    ) -> Result<(), SignatureError> {
        let signed = text_to_sign(head, [self.time, self.scope], self.signed_headers, payload);
        let signature = hex::decode(self.signature).unwrap_or_default();
        hmac::verify(key, signed.as_bytes(), &signature).map_err(|_| SignatureError::mismatch())
    }
}

impl SignatureError {
    pub fn mismatch() -> Self {
        let advice = "Check the secret access key, and that no proxy changes the request.";
        Self::Wrong(format!("The signature does not match. {advice}"))
    }
}
