//! Lake Formation: what a principal's grants add up to. There is no deny, so rights are a union.

mod access;
mod grant_access;
mod rights;
mod tags;
mod visibility;

use std::collections::BTreeMap;

use lakebinder_model::{AccountId, AssignedTags, Grant, Grantee, TagExpression};

pub use access::{Access, Cells, Columns, Rows};
pub use grant_access::{Subject, TableFacts};
pub use rights::{Reason, Rights};
pub use tags::{EffectiveTags, expression_covers, matches, values_cover};
pub use visibility::MetadataVisibility;

/// A principal as Lake Formation knows it.
#[derive(Clone, Debug)]
pub struct Actor {
    pub account: AccountId,
    pub arn: String,
    pub rank: Rank,
    /// The ARN of its account's organisation.
    pub organization: Option<String>,
}

/// What a principal is in its own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Member,
    ReadOnlyAdmin,
    Admin,
    Root,
}

impl Actor {
    /// Its rank as far as `owner`'s resources go.
    pub fn rank_in(&self, owner: AccountId) -> Rank {
        if owner == self.account { self.rank } else { Rank::Member }
    }

    /// Every grantee whose grants on `owner`'s resources can apply to it.
    pub fn grantees(&self, owner: AccountId) -> Vec<Grantee> {
        let mut grantees = vec![
            Grantee::Identity(self.account, self.arn.clone()),
            Grantee::AccountPrincipals(self.account),
        ];
        if owner == self.account {
            grantees.push(Grantee::IamAllowed);
        } else {
            grantees.push(Grantee::Account(self.account));
            grantees.extend(self.organization.clone().map(Grantee::Organization));
        }
        grantees
    }
}

/// The policy data that applies to one actor throughout one account's catalog.
#[derive(Debug)]
pub struct AccountFacts {
    pub owner: AccountId,
    /// Those on the account itself, to any of [`Actor::grantees`].
    pub grants: Vec<Grant>,
    /// The named expressions that those grants use.
    pub expressions: BTreeMap<String, TagExpression>,
    /// Whether the actor's account has accepted a share from the owner.
    pub is_share_accepted: bool,
}

/// The policy data that applies to one actor on one database or table.
#[derive(Debug)]
pub struct ObjectFacts {
    /// Those on the object, to any of [`Actor::grantees`].
    pub grants: Vec<Grant>,
    pub tags: AssignedTags,
}
