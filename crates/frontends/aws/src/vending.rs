//! Storage credentials: sessions of the store's own STS, or else keys for this server's S3 door.

use lakebinder_catalog::{Permit, VendedKey};
use lakebinder_iceberg::Iceberg;
use lakebinder_lake::Vended;
use lakebinder_model::{Principal, Result};

use crate::AccessKey;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vendor {
    Store,
    Door,
}

impl Vendor {
    pub fn of(iceberg: &Iceberg, permits: &[Permit]) -> Result<Self> {
        Ok(if iceberg.lake.has_sts(permits)? { Self::Store } else { Self::Door })
    }

    pub fn vend(
        self,
        iceberg: &Iceberg,
        permits: &[Permit],
        principal: &Principal,
        seconds: Option<u32>,
    ) -> Result<Vended> {
        if self == Self::Store {
            return iceberg.lake.vend(permits, principal, seconds);
        }
        let VendedKey { id, secret, token, expires_at } =
            iceberg.catalog.vend_key(permits, principal, seconds)?;
        Ok(Vended { key: AccessKey { id, secret }, token, expires_at })
    }
}
