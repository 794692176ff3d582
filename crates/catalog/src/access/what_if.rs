//! An actor's rights from only some of its grants, added up as for a real call.

use std::sync::Arc;

use lakebinder_model::{Grant, Result};
use lakebinder_policy::lake::{
    AccountFacts, Actor, ObjectFacts, Reason, Rights, Subject, TableFacts,
};

use super::Located;
use crate::scope::Scope;

impl Scope<'_> {
    /// As if there were only the grants that `keep` takes, with what came of each.
    pub fn rights_from(
        &self,
        actor: &Actor,
        located: &Located,
        keep: impl Fn(&Grant) -> bool,
    ) -> Result<(Rights, Vec<(Grant, Reason)>)> {
        let kept = |grants: &[Grant]| grants.iter().filter(|it| keep(it)).cloned().collect();
        let object =
            |all: &ObjectFacts| ObjectFacts { grants: kept(&all.grants), tags: all.tags.clone() };
        let all = self.account_facts(actor, located.anchor().account)?;
        let account = AccountFacts {
            grants: kept(&all.grants),
            expressions: all.expressions.clone(),
            ..*all
        };
        let add_up = |subject: Subject<'_>| {
            let reasons = Rights::reasons(actor, &account, subject).into_iter();
            let reasons = reasons.map(|(grant, reason)| (grant.clone(), reason)).collect();
            (Rights::of(actor, &account, subject), reasons)
        };
        Ok(match located {
            Located::Account(_) => add_up(Subject::Catalog),
            Located::Database(_) => {
                let facts = self.database_facts(actor, &all, located.anchor())?;
                add_up(Subject::Database(&object(&facts)))
            }
            Located::Table(table) => {
                let facts = self.table_facts(actor, &all, table)?;
                let (database, own) = (Arc::new(object(&facts.database)), object(&facts.own));
                add_up(Subject::Table(&TableFacts { database, own, ..facts }))
            }
        })
    }
}
