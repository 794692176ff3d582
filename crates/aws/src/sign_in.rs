//! Decides who sent a request.

use std::sync::{Arc, PoisonError, RwLock};

use aws_lc_rs::hmac;
use http::request::Parts;
use lakebinder_model::{AccountId, Principal, excerpt};

use crate::error::{AwsError, Code};
use crate::sigv4::Authorization;

/// Has no `Debug`, so that the secret is never logged.
#[derive(Clone, PartialEq)]
pub struct AccessKey {
    pub id: String,
    pub secret: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthMode {
    Signed,
    /// An unknown key acts as root, unchecked. A known key is still verified.
    Trust,
}

pub(crate) struct SignIn {
    pub mode: AuthMode,
    pub root_key: AccessKey,
    pub account: AccountId,
    pub region: String,
    /// The signing key of the latest scope. Deriving it costs more than using it.
    pub latest_key: RwLock<Option<(String, Arc<hmac::Key>)>>,
}

/// Who a request says it is from. Its head has been checked, but not yet its signature.
pub(crate) struct Claim {
    principal: Principal,
    key: Option<Arc<hmac::Key>>,
}

impl SignIn {
    pub fn claim(
        &self,
        authorization: &Authorization<'_>,
        head: &Parts,
    ) -> Result<Claim, AwsError> {
        let principal = Principal::Root(self.account);
        if authorization.access_key_id != self.root_key.id {
            return match self.mode {
                AuthMode::Trust => Ok(Claim { principal, key: None }),
                AuthMode::Signed => Err(Code::UnknownKey.because("The access key is not known to this server. `lakebinder env` prints its root key.")),
            };
        }
        if self.mode == AuthMode::Signed && authorization.region != self.region {
            return Err(Code::WrongSignature.because(format!(
                "Credential should be scoped to a valid region. This server is in {}, not {}; --region changes that.",
                self.region,
                excerpt(authorization.region)
            )));
        }
        authorization.check_head(&head.headers, jiff::Timestamp::now())?;
        Ok(Claim { principal, key: Some(self.signing_key(authorization)) })
    }

    fn signing_key(&self, authorization: &Authorization<'_>) -> Arc<hmac::Key> {
        if let Some((scope, key)) = &*self.latest_key.read().unwrap_or_else(PoisonError::into_inner)
            && scope == authorization.scope
        {
            return Arc::clone(key);
        }
        let key = Arc::new(authorization.signing_key(&self.root_key.secret));
        *self.latest_key.write().unwrap_or_else(PoisonError::into_inner) =
            Some((authorization.scope.to_owned(), Arc::clone(&key)));
        key
    }
}

impl Claim {
    pub fn prove(
        self,
        authorization: &Authorization<'_>,
        head: &Parts,
        body: &[u8],
    ) -> Result<Principal, AwsError> {
        self.key.map(|key| authorization.verify(head, body, &key)).transpose()?;
        Ok(self.principal)
    }
}
