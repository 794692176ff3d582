//! OAuth2's client credentials, which are an access key's id and secret.
//!
//! A token is signed with that secret, so every node can check it and nothing is stored. Whether the
//! key still holds is for the catalog to say, in each call.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use http::request::Parts;
use lakebinder_http::{Cost, Exchange, Rejection, header};
use lakebinder_model::{Error, ErrorKind, Principal, Timestamp};
use lakebinder_sigv4::{AccessKey, sha256_hex};
use percent_encoding::percent_decode_str;
use quick_cache::sync::Cache;
use serde_json::json;

use crate::IcebergRest;
use crate::error::RestError;

const LIFETIME_SECONDS: i64 = 3600;
/// After this, only the secret gets a new token.
const MAX_CHAIN_SECONDS: i64 = 24 * 3600;
const MAX_CACHED_TOKENS: usize = 4096;
const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
/// What an unknown key gets under `--auth trust`, where any token will do.
const TRUSTED: &str = "trusted";

/// A cache of verified tokens.
pub(crate) struct Tokens(Cache<String, (Principal, Claims)>);

impl Default for Tokens {
    fn default() -> Self {
        Self(Cache::new(MAX_CACHED_TOKENS))
    }
}

#[derive(Clone)]
struct Claims {
    key_id: String,
    /// When the secret was last shown, in seconds since 1970.
    authenticated_at: i64,
    expires_at: i64,
}

fn now() -> i64 {
    Timestamp::now().0 / 1000
}

impl Claims {
    fn token(&self, secret: &str) -> String {
        let claims = format!(
            "lkb1.{}.{}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(&self.key_id),
            self.authenticated_at,
            self.expires_at
        );
        let key = hmac::Key::new(hmac::HMAC_SHA256, format!("OAuth2{secret}").as_bytes());
        format!("{claims}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, claims.as_bytes())))
    }

    /// Parses a token without verifying it.
    fn of(token: &str) -> Option<Self> {
        let ["lkb1", key_id, authenticated_at, expires_at, _] =
            Vec::from_iter(token.splitn(5, '.'))[..]
        else {
            return None;
        };
        let key_id = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(key_id).ok()?).ok()?;
        Some(Self {
            key_id,
            authenticated_at: authenticated_at.parse().ok()?,
            expires_at: expires_at.parse().ok()?,
        })
    }
}

/// In constant time, whatever their lengths.
fn are_equal(own: &str, sent: &str) -> bool {
    let [own, sent] = [own, sent].map(|text| sha256_hex(text.as_bytes()));
    verify_slices_are_equal(own.as_bytes(), sent.as_bytes()).is_ok()
}

fn refusal(why: &str) -> Rejection {
    Error::new(ErrorKind::Unauthenticated, why).into()
}

impl IcebergRest {
    /// Returns a token's principal and access key id.
    pub(crate) async fn bearer(
        &self,
        token: &str,
    ) -> Result<(Principal, Option<String>), Rejection> {
        Ok(match self.checked(token).await? {
            Some((principal, claims)) => (principal, Some(claims.key_id)),
            None => (self.ingress.keyring().root(), None),
        })
    }

    /// `None` for an unknown token under `--auth trust`.
    async fn checked(&self, token: &str) -> Result<Option<(Principal, Claims)>, Rejection> {
        let known = match (self.tokens.0.get(token), Claims::of(token)) {
            (Some(known), _) => known,
            (None, None) if self.ingress.keyring().trusts_unknown_keys => return Ok(None),
            (None, claims) => {
                let foreign = || refusal("The token was not issued by this server.");
                let claims = claims.ok_or_else(foreign)?;
                let Some((principal, secret)) = self.ingress.key_holder(&claims.key_id).await?
                else {
                    return Ok(None);
                };
                if !are_equal(&claims.token(&secret), token) {
                    return Err(foreign());
                }
                self.tokens.0.insert(token.to_owned(), (principal.clone(), claims.clone()));
                (principal, claims)
            }
        };
        if known.1.expires_at <= now() {
            Err(refusal("The token has expired."))
        } else {
            Ok(Some(known))
        }
    }

    pub(crate) async fn issue_token(
        &self,
        exchange: &mut Exchange<'_>,
        head: &Parts,
        form: &[u8],
    ) -> Result<Vec<u8>, RestError> {
        let form = HashMap::from_iter(form_urlencoded::parse(form).into_owned());
        let issued =
            self.token_for(exchange, head, &form).await.map_err(|failure| match failure {
                RestError::Rejected(Rejection::Catalog(error))
                    if error.kind() == ErrorKind::Unauthenticated =>
                {
                    RestError::OAuth("invalid_client", 401, error.to_string())
                }
                other => other,
            })?;
        let (token, seconds) = issued.unwrap_or((TRUSTED.into(), LIFETIME_SECONDS));
        let issued_token_type = "urn:ietf:params:oauth:token-type:access_token";
        let reply = json!({ "access_token": token, "token_type": "bearer", "expires_in": seconds, "issued_token_type": issued_token_type });
        Ok(reply.to_string().into_bytes())
    }

    /// Returns the token and its lifetime in seconds.
    async fn token_for(
        &self,
        exchange: &mut Exchange<'_>,
        head: &Parts,
        form: &HashMap<String, String>,
    ) -> Result<Option<(String, i64)>, RestError> {
        let (sent, now) = (client_key(head, form), now());
        let (key_id, authenticated_at) =
            match (form.get("grant_type").map(String::as_str), &sent, form.get("subject_token")) {
                (Some("client_credentials" | EXCHANGE), Some(key), _) => (key.id.clone(), now),
                (Some(EXCHANGE), None, Some(token)) => match self.checked(token).await? {
                    Some((_, claims)) => (claims.key_id, claims.authenticated_at),
                    None => return Ok(None),
                },
                (Some("client_credentials" | EXCHANGE), ..) => {
                    return Err(refusal(
                        "client_id and client_secret must be an access key's id and secret.",
                    )
                    .into());
                }
                _ => {
                    return Err(RestError::OAuth(
                        "unsupported_grant_type",
                        400,
                        "grant_type must be client_credentials.".into(),
                    ));
                }
            };
        let Some((principal, secret)) = self.ingress.key_holder(&key_id).await? else {
            return Ok(None);
        };
        if sent.is_some_and(|sent| !are_equal(&secret, &sent.secret)) {
            return Err(refusal("The secret is not that of the access key.").into());
        }
        let (catalog, caller) = (
            Arc::clone(&self.iceberg.catalog),
            exchange.caller((principal, Some(&key_id)), &[], None),
        );
        self.ingress
            .pool(Cost::Read)
            .run(move || catalog.iam().check_signed_in(&caller).map_err(Rejection::from))
            .await?;
        let expires_at =
            (now + LIFETIME_SECONDS).min(authenticated_at.saturating_add(MAX_CHAIN_SECONDS));
        Ok(Some((Claims { key_id, authenticated_at, expires_at }.token(&secret), expires_at - now)))
    }
}

/// From the form, or else from the header.
fn client_key(head: &Parts, form: &HashMap<String, String>) -> Option<AccessKey> {
    if let Some((id, secret)) = form.get("client_id").zip(form.get("client_secret")) {
        return Some(AccessKey { id: id.clone(), secret: secret.clone() });
    }
    let encoded = header(&head.headers, "authorization")?.strip_prefix("Basic ")?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (id, secret) = pair.split_once(':')?;
    // The standard escapes both, and many clients do not. No issued key has a `%`.
    let [id, secret] =
        [id, secret].map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
    Some(AccessKey { id, secret })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_holds_only_for_its_secret_and_claims() {
        let claims = Claims { key_id: "a.b".into(), authenticated_at: 1, expires_at: 2 };
        let token = claims.token("secret");
        let read = Claims::of(&token).expect("a token");
        assert_eq!((&*read.key_id, read.token("secret")), ("a.b", token.clone()));
        assert_ne!(read.token("other"), token);
        let longer = token.replace(".1.2.", ".1.9.");
        assert_ne!(Claims::of(&longer).expect("a token").token("secret"), longer);
    }
}
