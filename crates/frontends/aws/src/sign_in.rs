//! Decides who sent a request. Whether that key still holds is for the catalog to say, in each call.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use http::request::Parts;
use lakebinder_catalog::Keyring;
use lakebinder_model::{Principal, excerpt};
use quick_cache::sync::Cache;

use crate::error::{AwsError, Code};
use crate::service::Service;
use crate::sigv4::{Authorization, check_head, header, verify};
use crate::workers::Workers;

const MOST_REMEMBERED: usize = 4096;

pub(crate) struct SignIn {
    pub keyring: Arc<Keyring>,
    /// By key and scope, those that have signed a request. Deriving one costs more than using it.
    proven: Cache<String, Arc<Signer>>,
}

pub(crate) struct Signer {
    principal: Principal,
    key: hmac::Key,
    token: String,
}

/// Who a request says it is from. Its head has been checked, but not yet its signature.
pub(crate) enum Claim {
    Trusted,
    Known(Arc<Signer>),
    New(Arc<Signer>),
}

impl SignIn {
    pub fn new(keyring: Arc<Keyring>) -> Self {
        Self { keyring, proven: Cache::new(MOST_REMEMBERED) }
    }

    pub async fn claim(
        &self,
        authorization: &Authorization<'_>,
        head: &Parts,
        reads: &Workers,
    ) -> Result<Claim, AwsError> {
        let is_root = authorization.access_key_id == self.keyring.root_key_id;
        if self.keyring.is_trusted_stranger(authorization.access_key_id)? {
            return Ok(Claim::Trusted);
        }
        self.check_region(authorization)?;
        check_head(authorization, &head.headers)?;
        let token = header(&head.headers, "x-amz-security-token").filter(|_| !is_root);
        let has_token = |known: &Arc<Signer>| {
            verify_slices_are_equal(known.token.as_bytes(), token.unwrap_or_default().as_bytes())
                .is_ok()
        };
        if let Some(known) = self.proven.get(authorization.credential).filter(has_token) {
            return Ok(Claim::Known(known));
        }
        let Some((principal, secret)) =
            self.holder(authorization.access_key_id, token, reads).await?
        else {
            return Ok(Claim::Trusted);
        };
        Ok(Claim::New(Arc::new(Signer {
            principal,
            key: authorization.signing_key(&secret),
            token: token.unwrap_or_default().to_owned(),
        })))
    }

    pub fn prove(
        &self,
        claim: Claim,
        authorization: &Authorization<'_>,
        head: &Parts,
        body: &[u8],
    ) -> Result<Principal, AwsError> {
        let (Claim::Known(signer) | Claim::New(signer)) = &claim else { return Ok(self.root()) };
        verify(authorization, head, body, &signer.key)?;
        if matches!(claim, Claim::New(_)) {
            self.proven.insert(authorization.credential.to_owned(), Arc::clone(signer));
        }
        Ok(signer.principal.clone())
    }

    /// Who a key acts as, and its secret. `None` for a stranger's key that is trusted.
    pub async fn holder(
        &self,
        id: &str,
        token: Option<&str>,
        reads: &Workers,
    ) -> Result<Option<(Principal, String)>, AwsError> {
        if id == self.keyring.root_key_id || self.keyring.is_trusted_stranger(id)? {
            return Ok(self.keyring.holder(id, token)?);
        }
        let (keyring, id, token) =
            (Arc::clone(&self.keyring), id.to_owned(), token.map(str::to_owned));
        reads.run(move || Ok(keyring.holder(&id, token.as_deref())?)).await
    }

    pub fn root(&self) -> Principal {
        self.keyring.root()
    }

    fn check_region(&self, authorization: &Authorization<'_>) -> Result<(), AwsError> {
        let (own, signed) = (self.keyring.catalog.region(), authorization.region);
        let is_global = || {
            signed == "us-east-1"
                && Service::named(authorization.service).is_some_and(Service::is_global)
        };
        if self.keyring.trusts_strangers || signed == own || is_global() {
            return Ok(());
        }
        Err(Code::WrongSignature.because(format!(
            "Credential should be scoped to a valid region. This server is in {own}, not {}; --region changes that.",
            excerpt(signed)
        )))
    }
}
