//! A query's files hold what its principal could read, so they stay closed to others.

use lakebinder_model::{AccountId, Location, Result};
use lakebinder_store::Lock;

use crate::scope::Scope;

const ID_LENGTH: usize = 36;

/// What a file is to the caller.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    NoResult,
    Own,
    OfAnother,
    /// Rows that another's CTAS or `UNLOAD` put in the folder of its results. A table may hold them.
    DataOfAnother,
}

impl Scope<'_> {
    /// The name of each file that a query writes starts with its id.
    pub(super) fn standing_as_result(&self, file: &Location, owner: AccountId) -> Result<Standing> {
        let named = file.name().split_at_checked(ID_LENGTH);
        let Some((id, rest)) = named.filter(|(id, _)| self.catalog.is_query_id(id)) else {
            return Ok(Standing::NoResult);
        };
        let is_data = rest.strip_prefix('-').is_some_and(|it| !it.starts_with("manifest"));
        let query = self.tx.query(id, Lock::None)?.map(|(query, _)| query);
        let is_with_results = query.as_ref().is_some_and(|query| {
            let folder = query.output.as_deref().and_then(|it| Location::parse(it).ok()?.parent());
            folder.is_some_and(|it| it.contains(file))
        });
        Ok(if is_data && !is_with_results {
            Standing::NoResult
        } else if self.is_root_of(owner)
            || query.is_some_and(|it| it.owner == self.catalog.owner_of(self.caller))
        {
            Standing::Own
        } else if is_data {
            Standing::DataOfAnother
        } else {
            Standing::OfAnother
        })
    }
}
