//! Athena's objects. IAM alone guards them; the tables that a query reads have their own gates.

mod data_catalogs;
mod executions;
mod query_ids;
mod reading;
mod runs;
mod saved;
mod tags;
mod work_groups;

use lakebinder_model::{AccountId, Result};

pub use executions::{Admission, NewQuery};
pub(crate) use query_ids::{QueryIds, ResultFile};
pub use query_ids::{TABLE_AS_RESULT, UNLOADED_AS_RESULT};
pub use reading::OpenTable;
pub use runs::{QueryEnd, RESULT_PIECE_BYTES};
pub(crate) use runs::{lease_end, unended};
pub use tags::AthenaResource;

use crate::Catalog;
use crate::scope::Scope;

impl Catalog {
    /// For what a caller may only list or know of, and that has no resource of its own.
    pub fn check_caller(&self, caller: &lakebinder_model::Caller) -> Result<()> {
        self.look_up(caller, None, |scope| scope.require_in_own_account())
    }

    /// In the form of a UUID. The same token gives the same id, which nobody else can work out.
    fn id_for(&self, account: AccountId, purpose: &str, token: Option<&str>) -> Result<String> {
        let bytes = match token {
            Some(token) => self.digest(&format!("{purpose} of {account}"), token),
            None => lakebinder_store::random::<16>()?.to_vec(),
        };
        let mut id: String = bytes[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        [20, 16, 12, 8].into_iter().for_each(|position| id.insert(position, '-'));
        Ok(id)
    }

    fn digest(&self, purpose: &str, text: &str) -> Vec<u8> {
        self.store.master_key().sign(format!("{purpose}\0{text}").as_bytes(), &[])
    }
}

impl Scope<'_> {
    /// `kind` is `workgroup` or `datacatalog`.
    fn require_in_athena(&self, kind: &str, name: &str) -> Result<()> {
        let arn =
            format!("arn:aws:athena:{}:{}:{kind}/{name}", self.catalog.region(), self.account);
        self.require(self.ask(&arn))
    }
}
