//! Who owns a schema or a native relation, and what others may do with it.

use std::ops::BitOr;

use crate::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Privileges(pub u8);

impl Privileges {
    /// In the order of their bits, which are stored.
    pub const NAMES: [&str; 7] =
        ["select", "insert", "update", "delete", "references", "usage", "create"];
    pub const NONE: Self = Self(0);
    pub const SELECT: Self = Self(1);
    pub const INSERT: Self = Self(2);
    pub const UPDATE: Self = Self(4);
    pub const DELETE: Self = Self(8);
    pub const USAGE: Self = Self(32);
    pub const CREATE: Self = Self(64);
    pub const ON_RELATIONS: Self = Self(31);
    pub const ON_SCHEMAS: Self = Self(96);

    pub fn named(name: &str) -> Self {
        Self(Self::NAMES.iter().position(|it| *it == name).map_or(0, |bit| 1 << bit))
    }

    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES.into_iter().filter(move |it| self.has(Self::named(it)))
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Users are named by their ids, so a later user of the same name inherits nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Ownership {
    pub owner: ObjectId,
    /// A grantee of `None` is `PUBLIC`.
    pub grants: Vec<(Option<ObjectId>, Privileges)>,
}

impl Ownership {
    pub fn private(owner: ObjectId) -> Self {
        Self { owner, grants: Vec::new() }
    }

    /// The superuser counts as an owner of everything.
    pub fn is_owner(&self, user: ObjectId) -> bool {
        user == self.owner || user == ObjectId::NONE
    }

    pub fn privileges_of(&self, user: ObjectId) -> Privileges {
        if self.is_owner(user) {
            return Privileges::ON_RELATIONS | Privileges::ON_SCHEMAS;
        }
        let own = self.grants.iter().filter(|it| it.0.is_none_or(|grantee| grantee == user));
        own.fold(Privileges::NONE, |all, it| all | it.1)
    }

    pub fn change(&mut self, grantee: Option<ObjectId>, privileges: Privileges, is_revoke: bool) {
        let old = self.grants.extract_if(.., |it| it.0 == grantee).next().map_or(0, |it| it.1.0);
        let new = if is_revoke { old & !privileges.0 } else { old | privileges.0 };
        self.grants.extend((new != 0).then_some((grantee, Privileges(new))));
    }
}
