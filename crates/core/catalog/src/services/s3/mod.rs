//! The rules of the S3 frontend: buckets, and the location check as it applies to single objects.

mod buckets;
mod listing;
mod permit;
mod settings;
mod vending;

use std::sync::Arc;

use lakebinder_model::{Caller, Error, ErrorKind, Result, Timestamp, VendedSession};

pub use buckets::BucketRemoval;
pub use listing::ListPermit;
pub use permit::ObjectPermit;
pub use settings::SettingPermit;
pub use vending::VendedKey;

use crate::facade::facade;
use crate::transaction::Scope;

facade! {
    /// Buckets, permits for single objects, and vended keys.
    s3: S3Api;
}

#[derive(Clone)]
pub struct ObjectCaller {
    pub caller: Caller,
    /// With a vended key, what that opens stands in for the principal's own rights.
    pub vended: Option<Arc<VendedSession>>,
    /// The account that the request takes to own the bucket.
    pub expected_owner: Option<String>,
}

impl S3Api<'_> {
    /// Runs `work` if the caller's key is still valid.
    fn read_for<T>(&self, who: &ObjectCaller, work: impl Fn(Scope<'_>) -> Result<T>) -> Result<T> {
        if who.vended.as_ref().is_some_and(|it| it.expires_at <= Timestamp::now()) {
            return Err(Error::new(ErrorKind::SessionExpired, "The provided token has expired."));
        }
        self.read(&who.caller, None, |scope| {
            scope.allows(scope.iam_request("*"))?;
            work(scope)
        })
    }
}

impl ObjectCaller {
    fn check_not_vended(&self) -> Result<()> {
        match self.vended {
            Some(_) => Err(Error::denied("A vended key opens only the files of its table.")),
            None => Ok(()),
        }
    }
}
