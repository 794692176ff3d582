//! Requests that name their bucket in the host, as in `lake.localhost`.

use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use http::uri::Authority;
use lakebinder_lake::objects::{ObjectError, Outcome};
use lakebinder_model::Location;

use crate::call::{Shared, header};

const LOCAL_DOMAINS: [&str; 2] = ["s3.localhost", "localhost"];

/// `None` where the path names the bucket.
pub(crate) async fn bucket(shared: &Arc<Shared>, head: &Parts) -> Outcome<Option<String>> {
    if crate::control::is_request(head) {
        return Ok(None);
    }
    let authority = header(&head.headers, "host").and_then(|it| it.parse::<Authority>().ok());
    let Some(host) = authority.map(|it| it.host().to_ascii_lowercase()) else { return Ok(None) };
    let domains = || shared.domains.iter().map(String::as_str).chain(LOCAL_DOMAINS);
    if domains().any(|it| it == host) || host.parse::<IpAddr>().is_ok() {
        return Ok(None);
    }
    if let Some(name) = domains()
        .filter_map(|it| host.strip_suffix(it)?.strip_suffix('.'))
        .min_by_key(|it| it.len())
    {
        return Ok(Location::of_bucket(name).map(|_| Some(name.to_owned()))?);
    }
    // Under another domain, such a request would be taken for one to the bucket that its key starts with.
    let (in_path, is_bare) =
        (head.uri.path().split('/').nth(1).unwrap_or_default(), head.uri == "/");
    let Some((name, domain)) = host.split_once('.').filter(|it| it.0 != in_path && !is_bare) else {
        return Ok(None);
    };
    let asked = name.to_owned();
    if shared.blocking(move |shared| Ok(shared.keyring.catalog.has_bucket(&asked)?)).await? {
        return Err(ObjectError::new(
            "InvalidRequest",
            format!(
                "The host {host} may or may not name a bucket. Start the server with --s3-domain {domain} if it does, \
                 and with --s3-domain {host} if it is the server's own name."
            ),
        ));
    }
    Ok(None)
}

/// Makes it a request with the bucket in its path.
pub(crate) fn put_in_path(head: &mut Parts, bucket: Option<&str>) {
    if let Some((bucket, rest)) = bucket.zip(head.uri.path_and_query()) {
        head.uri = format!("/{bucket}{rest}").parse().unwrap_or_default();
    }
}
