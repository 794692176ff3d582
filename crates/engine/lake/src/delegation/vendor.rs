//! Storage credentials: sessions of the store's own STS, or else keys for this server's S3 endpoint.

use lakebinder_catalog::{Catalog, Permit, VendedKey};
use lakebinder_model::{Principal, Result};
use lakebinder_sigv4::AccessKey;

use crate::{Lake, Vended};

#[derive(Clone, Copy, PartialEq)]
pub enum Vendor {
    Store,
    Server,
}

impl Vendor {
    pub fn of(lake: &Lake, permits: &[Permit]) -> Result<Self> {
        Ok(if lake.has_sts(permits)? { Self::Store } else { Self::Server })
    }

    pub fn vend(
        self,
        (catalog, lake): (&Catalog, &Lake),
        permits: &[Permit],
        principal: &Principal,
        seconds: Option<u32>,
    ) -> Result<Vended> {
        if self == Self::Store {
            return lake.vend(permits, principal, seconds);
        }
        let VendedKey { id, secret, token, expires_at } =
            catalog.s3().vend_key(permits, principal, seconds)?;
        Ok(Vended { key: AccessKey { id, secret }, token, expires_at })
    }
}
