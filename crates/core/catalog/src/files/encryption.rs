//! What becomes of a request to encrypt, which depends on where the data goes.

use lakebinder_model::{Encryption, EncryptionKind, Error, ErrorKind, Location, Result};

use super::Roots;
use crate::Settings;
use crate::transaction::Scope;

#[derive(Clone, Debug)]
pub enum EncryptionSupport {
    /// An object store is given the settings, and has its own defaults.
    ByStore,
    /// The settings are recorded and returned. An embedded bucket can have a default.
    Recorded(Option<Encryption>),
    /// To return such settings would be a false claim.
    Refused,
}

impl EncryptionSupport {
    pub fn check(&self) -> Result<()> {
        match self {
            Self::ByStore | Self::Recorded(_) => Ok(()),
            Self::Refused => Err(Error::new(
                ErrorKind::InvalidInput,
                "This server does not encrypt what it keeps on disk, so it refuses encryption settings. If that disk \
                 is encrypted, start the server with --disk-encrypted.",
            )),
        }
    }

    /// The encryption of a new file, whose writer has asked for this one.
    pub fn of_new_file(&self, asked: Option<&Encryption>) -> Result<Option<Encryption>> {
        match (self, asked) {
            (Self::ByStore, Some(asked)) if asked.kind == EncryptionKind::ClientSideKms => {
                Err(Error::unsupported("CSE_KMS with an external object store"))
            }
            (_, Some(asked)) => self.check().map(|()| Some(asked.clone())),
            (Self::Recorded(default), None) => Ok(default.clone()),
            (_, None) => Ok(None),
        }
    }
}

impl Roots {
    /// `None` stands for the catalog's own store.
    pub(super) fn encryption_at(
        &self,
        settings: &Settings,
        location: Option<&Location>,
    ) -> EncryptionSupport {
        match location.and_then(Location::bucket_and_prefix) {
            Some(_) if !settings.has_embedded_buckets => EncryptionSupport::ByStore,
            _ if !settings.records_encryption => EncryptionSupport::Refused,
            found => EncryptionSupport::Recorded(
                found.and_then(|it| self.default_encryption(it.0)).cloned(),
            ),
        }
    }
}

impl Scope<'_> {
    /// `None` stands for the catalog's own store.
    pub fn encryption_at(&self, location: Option<&Location>) -> Result<EncryptionSupport> {
        Ok(self.roots()?.encryption_at(&self.catalog.settings, location))
    }

    /// For settings whose files have no location yet.
    pub fn encryption_of_objects(&self) -> Result<EncryptionSupport> {
        let roots = &self.catalog.settings.lake_roots;
        self.encryption_at(roots.iter().map(|it| &it.location).find(|it| it.path().is_none()))
    }
}
