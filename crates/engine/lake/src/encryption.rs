//! Server-side encryption, in S3's headers and XML.

use lakebinder_model::{Encryption, EncryptionKind, Error, Properties, excerpt};
use serde::Deserialize;

use crate::objects::Outcome;
use crate::xml::request;

pub const ALGORITHM: &str = "x-amz-server-side-encryption";
const KMS_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";
const BUCKET_KEY: &str = "x-amz-server-side-encryption-bucket-key-enabled";
pub const CONTEXT: &str = "x-amz-server-side-encryption-context";

const ALGORITHMS: [(&str, EncryptionKind); 3] = [
    ("AES256", EncryptionKind::S3),
    ("aws:kms", EncryptionKind::Kms),
    ("aws:kms:dsse", EncryptionKind::DualLayerKms),
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Configuration {
    rule: Rule,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Rule {
    apply_server_side_encryption_by_default: Option<ByDefault>,
    bucket_key_enabled: Option<bool>,
}

#[derive(Deserialize)]
struct ByDefault {
    #[serde(rename = "SSEAlgorithm")]
    algorithm: String,
    #[serde(rename = "KMSMasterKeyID")]
    kms_key: Option<String>,
}

pub fn is_header(name: &str) -> bool {
    [ALGORITHM, KMS_KEY, BUCKET_KEY, CONTEXT].contains(&name)
}

pub fn of_headers<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Outcome<Option<Encryption>> {
    let kms_key = header(KMS_KEY).map(str::to_owned);
    let uses_bucket_key = header(BUCKET_KEY).map(|it| it.eq_ignore_ascii_case("true"));
    match header(ALGORITHM) {
        Some(algorithm) => named(algorithm, kms_key, uses_bucket_key).map(Some),
        None if kms_key.is_none() && header(CONTEXT).is_none() => Ok(None),
        None => {
            Err(Error::invalid(format!("A KMS key or context needs the header {ALGORITHM}."))
                .into())
        }
    }
}

fn named(
    algorithm: &str,
    kms_key: Option<String>,
    uses_bucket_key: Option<bool>,
) -> Outcome<Encryption> {
    let unknown = || {
        let algorithm = excerpt(algorithm);
        Error::invalid(format!(
            "The encryption is AES256, aws:kms or aws:kms:dsse, and not '{algorithm}'."
        ))
    };
    let (_, kind) = ALGORITHMS.iter().find(|it| it.0 == algorithm).ok_or_else(unknown)?;
    Ok(Encryption { uses_bucket_key, ..Encryption::new(*kind, kms_key)? })
}

/// The default of a bucket. A rule that names none means S3's own keys.
pub fn of_document(document: &str) -> Outcome<Encryption> {
    let Configuration { rule } = request("ServerSideEncryptionConfiguration", document)?;
    match rule.apply_server_side_encryption_by_default {
        Some(it) => named(&it.algorithm, it.kms_key, rule.bucket_key_enabled),
        None => Ok(Encryption::new(EncryptionKind::S3, None)?),
    }
}

/// There are none for client-side encryption.
pub fn headers(encryption: Option<&Encryption>) -> Properties {
    let Some(Encryption { kind, kms_key, uses_bucket_key }) = encryption else {
        return Properties::new();
    };
    let Some((algorithm, _)) = ALGORITHMS.iter().find(|it| it.1 == *kind) else {
        return Properties::new();
    };
    let uses_bucket_key = uses_bucket_key.filter(|_| *kind != EncryptionKind::S3);
    let all = [
        (ALGORITHM, Some(algorithm.to_string())),
        (KMS_KEY, kms_key.clone()),
        (BUCKET_KEY, uses_bucket_key.map(|it| it.to_string())),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// Those of an object's headers that are about its encryption.
pub(crate) fn headers_among(all: &Properties) -> Properties {
    all.iter()
        .filter(|(name, _)| is_header(name))
        .map(|(name, it)| (name.clone(), it.clone()))
        .collect()
}
