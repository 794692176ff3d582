//! What Lake Formation keeps beside grants: settings, LF-Tags, filters and locations.

use std::collections::{BTreeMap, BTreeSet};

use crate::{AccountId, Anchor, ColumnChoice, Location, Properties, SpelledLocation, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct LakeSettings {
    pub account: AccountId,
    /// ARNs.
    pub admins: Vec<String>,
    pub read_only_admins: Vec<String>,
    /// Whether a new database gives `ALL` to `IAM_ALLOWED_PRINCIPALS`.
    pub opens_new_databases: bool,
    /// The same for the tables of a new database.
    pub opens_new_tables: bool,
    pub parameters: Properties,
    pub trusted_resource_owners: Vec<AccountId>,
    pub allows_external_filtering: bool,
    pub allows_full_table_external_access: bool,
    pub external_filtering_accounts: Vec<AccountId>,
    pub authorized_session_tag_values: Vec<String>,
}

impl LakeSettings {
    pub const CROSS_ACCOUNT_VERSION: &str = "CROSS_ACCOUNT_VERSION";

    /// Those of an account that has put none: IAM alone decides.
    pub fn initial(account: AccountId) -> Self {
        Self {
            account,
            admins: Vec::new(),
            read_only_admins: Vec::new(),
            opens_new_databases: true,
            opens_new_tables: true,
            parameters: [(Self::CROSS_ACCOUNT_VERSION.into(), "1".into())].into(),
            trusted_resource_owners: Vec::new(),
            allows_external_filtering: false,
            allows_full_table_external_access: false,
            external_filtering_accounts: Vec::new(),
            authorized_session_tag_values: Vec::new(),
        }
    }
}

/// Each key must have one of its values. The value `*` stands for all.
pub type TagExpression = BTreeMap<String, BTreeSet<String>>;

pub const ANY_TAG_VALUE: &str = "*";

#[derive(Clone, Debug, PartialEq)]
pub struct LfTag {
    pub account: AccountId,
    pub key: String,
    pub values: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedExpression {
    pub account: AccountId,
    pub name: String,
    pub description: Option<String>,
    pub expression: TagExpression,
}

/// The LF-Tags put on a database, or on a table and its columns. Inherited ones are not here.
#[derive(Clone, Debug, PartialEq)]
pub struct AssignedTags {
    pub anchor: Anchor,
    pub own: Properties,
    pub columns: BTreeMap<String, Properties>,
}

impl AssignedTags {
    pub fn none(anchor: Anchor) -> Self {
        Self { anchor, own: Properties::new(), columns: BTreeMap::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CellsFilter {
    pub table: Anchor,
    /// The table's owner, or an account that narrows what it received.
    pub made_in: AccountId,
    pub name: String,
    pub version: i64,
    pub columns: ColumnChoice,
    /// The row expression as it was sent. `None` is all rows.
    pub rows: Option<String>,
}

/// A location whose files Lake Formation's grants govern.
#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    pub account: AccountId,
    pub place: SpelledLocation,
    pub role_arn: String,
    /// Those who rely on `IAM_ALLOWED_PRINCIPALS` go on using their own `s3:` rights.
    pub is_hybrid: bool,
    pub updated_at: Timestamp,
}

/// That a table or database points, or once pointed, at a location. It lasts until the drop.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub anchor: Anchor,
    pub location: Location,
    /// The ARN of the user or role that pointed it there.
    pub author: String,
    /// Later claims have higher numbers.
    pub number: i64,
    /// What the author could do with those files at the time, if anything.
    pub warrant: Option<Warrant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warrant {
    /// Whose files they were.
    pub owner: AccountId,
    pub covers_writing: bool,
}

impl Claim {
    /// Whether its author could read those files, and not write there.
    pub fn only_reads(&self) -> bool {
        self.warrant.is_some_and(|warrant| !warrant.covers_writing)
    }
}
