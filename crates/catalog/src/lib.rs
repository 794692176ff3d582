//! The catalog's rules. Every operation takes a [`Caller`], authorises it, and blocks until done.
//!
//! A write is one transaction, which also holds its audit and event record.

mod connections;
mod databases;
mod functions;
mod links;
mod paging;
mod partition_indexes;
mod partitions;
mod scope;
mod search;
mod statistics;
mod tables;
mod tags;
mod versions;

use lakebinder_model::{AccountId, Caller, ChangeRecord, Result};
use lakebinder_store::Store;
pub use lakebinder_store::{MasterKey, PostgresSettings, SortField, StoreLocation, TableOrder};

pub use paging::{Listing, PageRequest};
pub use partition_indexes::IndexDefinition;
pub use partitions::PartitionSelection;
pub use search::{SearchFilter, TableSearch};
pub use tables::TableUpdate;
pub use tags::TaggedResource;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The account of a new store. An existing store must agree with it.
    pub account: Option<AccountId>,
    pub region: String,
    /// How many replaced versions each table keeps. `None` keeps all.
    pub most_archived_versions: Option<usize>,
}

pub struct Catalog {
    store: Store,
    settings: Settings,
}

/// The outcome of each item of a batch, in the order given. Failed items changed nothing.
pub type BatchOutcome = Vec<Result<()>>;

impl Catalog {
    pub fn open(location: &StoreLocation, key: MasterKey, settings: Settings) -> Result<Self> {
        Ok(Self { store: Store::open(location, key, settings.account)?, settings })
    }

    pub fn first_account(&self) -> AccountId {
        self.store.first_account()
    }

    pub fn region(&self) -> &str {
        &self.settings.region
    }

    /// Whether reads are served from this machine, without waiting on a network.
    pub fn is_embedded(&self) -> bool {
        self.store.is_embedded()
    }

    pub fn check_ready(&self) -> Result<()> {
        self.store.ping()
    }

    /// Removes a little of what dropped objects left behind. False if nothing was left.
    pub fn sweep(&self) -> Result<bool> {
        self.store.sweep()
    }

    /// The most recent changes to the caller's catalog, newest first.
    pub fn latest_changes(&self, caller: &Caller, limit: usize) -> Result<Vec<ChangeRecord>> {
        self.look_up(caller, None, |scope| scope.tx.latest_changes(scope.account, limit))
    }
}

/// The outcome of a batch of one.
pub fn only(outcome: Result<BatchOutcome>) -> Result<()> {
    outcome?.into_iter().collect()
}
