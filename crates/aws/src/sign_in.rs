//! Decides who sent a request. Whether that key still holds is for the catalog to say, in each call.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use http::request::Parts;
use lakebinder_catalog::{Catalog, is_issued_key};
use lakebinder_model::{ErrorKind, Principal, excerpt};
use lakebinder_sigv4::AccessKey;
use quick_cache::sync::Cache;

use crate::error::{AwsError, Code};
use crate::service::Service;
use crate::sigv4::{Authorization, header};
use crate::workers::Workers;

const MOST_REMEMBERED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthMode {
    Signed,
    /// An unknown key acts as root, unchecked. The root key and issued keys are still verified.
    Trust,
}

pub(crate) struct SignIn {
    pub mode: AuthMode,
    root_key: AccessKey,
    catalog: Arc<Catalog>,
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
    pub fn new(mode: AuthMode, root_key: AccessKey, catalog: Arc<Catalog>) -> Self {
        Self { mode, root_key, catalog, proven: Cache::new(MOST_REMEMBERED) }
    }

    pub async fn claim(
        &self,
        authorization: &Authorization<'_>,
        head: &Parts,
        reads: &Workers,
    ) -> Result<Claim, AwsError> {
        let is_root = authorization.access_key_id == self.root_key.id;
        if self.is_trusted_stranger(authorization.access_key_id)? {
            return Ok(Claim::Trusted);
        }
        self.check_region(authorization)?;
        authorization.check_head(&head.headers, jiff::Timestamp::now())?;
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
        authorization.verify(head, body, &signer.key)?;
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
        if id == self.root_key.id {
            return Ok(Some((self.root(), self.root_key.secret.clone())));
        } else if self.is_trusted_stranger(id)? {
            return Ok(None);
        }
        let (catalog, id, token) =
            (Arc::clone(&self.catalog), id.to_owned(), token.map(str::to_owned));
        reads.run(move || Ok(Some(catalog.key_holder(&id, token.as_deref())?))).await
    }

    fn is_trusted_stranger(&self, id: &str) -> Result<bool, AwsError> {
        match (id == self.root_key.id || is_issued_key(id), self.mode) {
            (true, _) => Ok(false),
            (false, AuthMode::Trust) => Ok(true),
            (false, AuthMode::Signed) => Err(Code::Catalog(ErrorKind::Unauthenticated).because(
                "The access key is not known to this server. `lakebinder env` prints its root key.",
            )),
        }
    }

    pub fn root(&self) -> Principal {
        Principal::Root(self.catalog.first_account())
    }

    fn check_region(&self, authorization: &Authorization<'_>) -> Result<(), AwsError> {
        let (own, signed) = (self.catalog.region(), authorization.region);
        let is_global = || {
            signed == "us-east-1"
                && Service::named(authorization.service).is_some_and(Service::is_global)
        };
        if self.mode == AuthMode::Trust || signed == own || is_global() {
            return Ok(());
        }
        Err(Code::WrongSignature.because(format!(
            "Credential should be scoped to a valid region. This server is in {own}, not {}; --region changes that.",
            excerpt(signed)
        )))
    }
}
