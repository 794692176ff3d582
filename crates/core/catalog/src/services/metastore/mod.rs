//! What the Hive Metastore frontend needs beyond Glue's calls. Its engines read files with keys of their own, so a
//! table is given only to a caller that may read all of it.

mod events;
mod locks;
mod reading;
mod transaction;

use lakebinder_model::{Caller, Error, KeyHolder, Principal, Result, Session};

pub use locks::HeldLock;
pub use reading::PartitionScan;
pub use transaction::Transaction;

use crate::facade::facade;

facade! {
    /// What the Hive Metastore needs beyond Glue's calls.
    metastore: MetastoreApi;
}

impl MetastoreApi<'_> {
    /// Whom a listener acts as. The server's settings name the role, so it need trust nobody.
    pub fn listener_principal(&self, root: &Caller, role_arn: &str) -> Result<Principal> {
        let role = self.look_up(root, None, |scope| {
            scope.require_in_own_account()?;
            scope.identity_by_arn(role_arn)
        })?;
        let missing = || {
            Error::denied(format!(
                "This listener acts as the role {role_arn}, which does not exist."
            ))
        };
        let identity = role.ok_or_else(missing)?.who;
        // A session's credentials are cached under this id.
        let access_key_id = format!("listener of {}", identity.id.0);
        Ok(Principal::Session(
            Session::unbounded(KeyHolder { access_key_id, identity }, "hive-metastore").into(),
        ))
    }
}
