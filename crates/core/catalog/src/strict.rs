//! `--strict-aws`, which refuses what AWS would refuse and the server otherwise allows.

use lakebinder_model::{Error, Result};
use lakebinder_store::Counted;

use crate::Catalog;
use crate::transaction::Scope;

impl Catalog {
    pub fn is_strict(&self) -> bool {
        self.settings.is_strict
    }

    /// `rule` is a sentence that says what AWS does, without its full stop.
    pub fn refuse_if_strict(&self, applies: bool, rule: &str) -> Result<()> {
        if applies && self.is_strict() { Err(Error::not_on_aws(rule)) } else { Ok(()) }
    }
}

impl Scope<'_> {
    /// Comes after the new object is stored. The quotas are AWS's defaults.
    pub fn check_quota(&self, counted: Counted) -> Result<()> {
        let (quota, what) = match counted {
            Counted::Databases(_) => (10_000, "databases in an account"),
            Counted::Tables(_) => (200_000, "tables in a database"),
            Counted::Functions(_) => (100, "functions in a database"),
            Counted::Crawlers(_) => (1000, "crawlers in an account"),
        };
        if !self.catalog.is_strict() || self.tx.count(counted)? <= quota {
            return Ok(());
        }
        let refusal = Error::not_on_aws(&format!("AWS has a quota of {quota} {what}"));
        Err(Error::over_limit(refusal.message()))
    }
}
