//! How a client without keys gets at a table's files: vended credentials, or remote signing.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lakebinder_catalog::Permit;
use lakebinder_iceberg::IcebergTable;
use lakebinder_lake::{S3Request, Vendor};
use lakebinder_model::{Error, ErrorKind, IcebergKind, Properties, Result, TableRef};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ROOT;
use crate::call::{Call, Reply, reply};
use crate::other_tokens::refresh_token;
use crate::warehouse::Warehouse;

#[derive(Default)]
pub(crate) struct Access {
    pub config: Properties,
    pub credentials: Vec<Value>,
}

pub(crate) fn is_wanted(call: &Call) -> bool {
    (call.wants_credentials || call.wants_signing) && call.kind() == IcebergKind::Table
}

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> Properties {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// `None` if the server can offer no access. The client may have its own keys. If it has none,
/// the `credentials` route tells it why.
pub(crate) fn access(call: &Call, at: &TableRef, table: &IcebergTable) -> Result<Option<Access>> {
    if !is_wanted(call) {
        return Ok(None);
    }
    let permits = match table.files.client_permits() {
        Err(error) if matches!(error.kind(), ErrorKind::AccessDenied | ErrorKind::InvalidInput) => {
            return Ok(None);
        }
        permits => permits?,
    };
    if permits.iter().all(|permit| permit.location().path().is_some()) {
        return Ok(None);
    }
    let [database, name] =
        [&at.database.name, &at.name].map(|it| utf8_percent_encode(it.as_str(), NON_ALPHANUMERIC));
    let prefix = Warehouse::prefix(
        &call.iceberg.catalog,
        call.caller.account().resolve(at.database.catalog),
    );
    let path = format!("v1/{prefix}/namespaces/{database}/tables/{name}");
    let is_staged = table.document.file.is_empty();
    // Prefer a store that the client can reach directly to going through this server.
    let will_sign = call.wants_signing && !call.iceberg.lake.has_embedded_buckets();
    let vendor =
        (call.wants_credentials || !will_sign).then(|| Vendor::of(&call.iceberg.lake, &permits));
    // A store that is busy now is an error, which the client can retry. A table without credentials would not look like one.
    let vendor = match vendor.transpose() {
        Err(_) if will_sign => None,
        found => found?.filter(|it| *it == Vendor::Store || !will_sign),
    };
    match vendor.map(|it| vended(call, it, &permits)) {
        Some(Ok(mut access)) => {
            if !is_staged {
                // Java's client takes the URL as absolute in 1.7, and up to 1.8 has no other token for it.
                let path = format!("{ROOT}/{path}/credentials");
                access.config.extend(pairs([
                    ("client.refresh-credentials-endpoint", &format!("{}{path}", call.origin)),
                    (
                        "client.credentials-provider.token",
                        &refresh_token(&call.keyring, &call.caller.principal, &path)?,
                    ),
                ]));
            }
            return Ok(Some(access));
        }
        Some(Err(error)) if error.kind() == ErrorKind::Unavailable && !will_sign => {
            return Err(error);
        }
        _ => {}
    }
    let locations = BTreeSet::from_iter(permits.iter().map(|permit| permit.location().as_str()));
    let endpoint = match is_staged {
        true => format!(
            "{path}/staged/{}/sign",
            BASE64_URL_SAFE_NO_PAD.encode(Vec::from_iter(locations).join("\n"))
        ),
        false => format!("{path}/sign"),
    };
    let mut config = config_for(call, Vendor::Store, &permits);
    config.extend(pairs([
        ("s3.remote-signing-enabled", "true"),
        ("s3.signer", "S3V4RestSigner"),
        ("s3.signer.endpoint", &endpoint),
        ("signer.endpoint", &endpoint),
        // PyIceberg's other file system cannot sign remotely.
        ("py-io-impl", "pyiceberg.io.fsspec.FsspecFileIO"),
    ]));
    Ok(will_sign.then_some(Access { config, credentials: Vec::new() }))
}

fn config_for(call: &Call, vendor: Vendor, permits: &[Permit]) -> Properties {
    let (endpoint, region) = match vendor {
        Vendor::Store => {
            (call.iceberg.lake.public_endpoint(), call.iceberg.lake.region_of(permits))
        }
        Vendor::Server => {
            (Some(call.origin.as_str()), call.iceberg.catalog.region_of(&call.caller).to_owned())
        }
    };
    let mut config = pairs([("client.region", &region), ("s3.region", &region)]);
    if let Some(endpoint) = endpoint {
        config.extend(pairs([("s3.endpoint", endpoint), ("s3.path-style-access", "true")]));
    }
    config
}

fn vended(call: &Call, vendor: Vendor, permits: &[Permit]) -> Result<Access> {
    let session = vendor.vend(
        (&call.iceberg.catalog, &call.iceberg.lake),
        permits,
        &call.caller.principal,
        None,
    )?;
    let mut config = config_for(call, vendor, permits);
    config.extend(pairs([
        ("s3.access-key-id", &session.key.id),
        ("s3.secret-access-key", &session.key.secret),
        ("s3.session-token", &session.token),
        ("s3.session-token-expires-at-ms", &session.expires_at.0.to_string()),
    ]));
    let in_s3 = permits.iter().map(Permit::location).filter(|location| location.path().is_none());
    let prefixes =
        BTreeSet::from_iter(in_s3.map(|location| location.as_str().trim_end_matches('/')));
    let credentials =
        prefixes.iter().map(|prefix| json!({ "prefix": prefix, "config": config })).collect();
    Ok(Access { config, credentials })
}

fn permits_of(call: &Call, at: &TableRef) -> Result<Vec<Permit>> {
    let open = call.iceberg.find(&call.caller, at, IcebergKind::Table)?;
    call.iceberg.catalog.files().client_permits(&call.caller, &open)
}

pub(crate) fn credentials(call: &Call) -> Reply {
    let permits = permits_of(call, &call.table()?)?;
    let access = vended(call, Vendor::of(&call.iceberg.lake, &permits)?, &permits)?;
    // Java's client refuses more than one, and they differ only in their prefixes.
    let mut prefixes = access.credentials.iter().filter_map(|it| it["prefix"].as_str());
    let first = prefixes.next().unwrap_or_default();
    let shared = prefixes.fold(first, |shared, other| {
        let length =
            shared.bytes().zip(other.bytes()).take_while(|(own, theirs)| own == theirs).count();
        &shared[..shared.floor_char_boundary(length)]
    });
    reply(&json!({ "storage-credentials": [{ "prefix": shared, "config": access.config }] }))
}

pub(crate) fn sign(call: &Call) -> Reply {
    #[derive(Deserialize)]
    struct Request {
        method: String,
        uri: String,
        headers: Option<BTreeMap<String, Vec<String>>>,
        body: Option<String>,
    }
    let Request { method, uri, headers, body } = call.body()?;
    let request = S3Request {
        method: &method,
        uri: &uri,
        headers: &headers.unwrap_or_default(),
        body: body.as_deref(),
    };
    let Call { iceberg, caller, .. } = call;
    let sign =
        |permits: Result<Vec<Permit>>| iceberg.lake.sign(&permits?, &caller.principal, &request);
    // PyIceberg sends the requests of all its tables to the endpoint of the one that it opened last.
    let by_another = |refusal: Error| {
        let file = iceberg
            .lake
            .location_of(&uri)
            .filter(|_| matches!(refusal.kind(), ErrorKind::AccessDenied | ErrorKind::NotFound));
        let tables =
            file.and_then(|file| iceberg.catalog.files().iceberg_tables_around(caller, &file).ok());
        tables.iter().flatten().find_map(|at| sign(permits_of(call, at)).ok()).ok_or(refusal)
    };
    let added = sign(permits_of_endpoint(call)).or_else(by_another)?;
    let added =
        added.iter().map(|(name, value)| (name.as_str(), [value.to_str().unwrap_or_default()]));
    reply(&json!({ "uri": uri, "headers": BTreeMap::from_iter(added) }))
}

/// A client goes on using the endpoint of a staged table after it has been created.
fn permits_of_endpoint(call: &Call) -> Result<Vec<Permit>> {
    let at = call.table()?;
    match (permits_of(call, &at), call.part(2)) {
        (Err(error), Some(location)) if error.kind() == ErrorKind::NotFound => {
            let location = BASE64_URL_SAFE_NO_PAD
                .decode(location)
                .ok()
                .and_then(|it| String::from_utf8(it).ok());
            let location =
                location.ok_or_else(|| Error::invalid("The path names no staged location."))?;
            call.iceberg
                .staged_files(&call.caller, &at, &Vec::from_iter(location.lines()))?
                .client_permits()
        }
        (permits, _) => permits,
    }
}
