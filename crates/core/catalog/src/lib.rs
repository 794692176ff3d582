//! The catalog's rules. Every operation takes a [`Caller`], authorises it, and blocks until done.
//!
//! A write is one transaction, which also holds its audit and event record.

mod access;
mod access_lists;
mod accounts;
mod athena;
mod audit;
mod compactions;
mod connections;
mod crawlers;
mod databases;
mod descriptions;
mod edits;
mod effective_access;
mod explain;
mod files;
mod founding;
mod functions;
mod iam;
mod iceberg_entries;
mod lake_formation;
mod lineage;
mod links;
mod metastore;
mod metrics;
mod objects;
mod paging;
mod partition_indexes;
mod partition_layouts;
mod partitions;
mod policy_transaction;
mod registry;
mod renames;
mod scope;
mod search;
mod shares;
mod stacks;
mod staged_locations;
mod statistics;
mod succession;
mod system;
mod tables;
mod tags;
mod upkeep;
mod versions;
mod views;
mod webhooks;
mod wording;
mod writes;

use std::sync::{Arc, OnceLock};

use lakebinder_model::{AccountId, Caller, ChangeRecord, Location, Permissions, Result, TableRef};
pub use lakebinder_policy::lake::{Cells, Columns, Rights};
use lakebinder_store::Store;
pub use lakebinder_store::{ArchiveEntry, ArchiveReader, ArchiveWriter, ArchivedObject, Dump};
pub use lakebinder_store::{
    AuditKinds, MasterKey, PostgresSettings, SortField, StoreLocation, TableOrder,
};
use lakebinder_tasks::TaskQueue;

pub use access::Owners;
pub use accounts::NewAccount;
pub use athena::{
    Admission, AthenaResource, NewQuery, OpenTable, QueryEnd, RESULT_PIECE_BYTES, TABLE_AS_RESULT,
    UNLOADED_AS_RESULT,
};
pub use audit::{AuditSearch, Called};
pub use compactions::COMPACTION_TASK;
pub use crawlers::{CRAWL_TASK, ClaimedCrawl, CrawlEnd, CrawlFilter, CrawlerStatus, target_url};
pub use edits::TableEdits;
pub use effective_access::EffectiveAccess;
pub use explain::{ExplainedColumn, ExplainedRight, Explanation};
pub use files::{EngineRequest, FileAction, LakeRoot, Permit, Reach, named_places};
pub use iam::{
    AttachedPolicy, IdentityChange, IssuedSession, Keyring, NewIdentity, NewPolicy, PolicyChange,
    PolicyFilter, SessionRequest, is_issued_key,
};
pub use lake_formation::{
    EnforceRequest, Enforced, Enforcement, Engine, ExpectedTag, GrantFilter, GrantRequest,
    GrantReview, ListedGrant, Loss, NamedFilter, NewRegistration, ResourceKind, ResourceTags,
    TagPair, Unfiltered,
};
pub use lineage::{Dependent, Relative, TableLineage};
pub use metastore::{HeldLock, PartitionScan, Transaction};
pub use objects::{ListPermit, ObjectCaller, ObjectPermit, VendedKey};
pub use paging::{Listing, PageRequest};
pub use partition_indexes::IndexDefinition;
pub use partitions::PartitionSelection;
pub use policy_transaction::{CallerWithin, PolicyCaller, PolicyTransaction};
pub use registry::{NewSchema, SchemaUpdate, SchemaVerdict};
pub use search::{SearchFilter, TableSearch};
pub use shares::ShareFilter;
pub use stacks::{STACK_TASK, missing_stack};
pub use system::System;
pub use tables::{ShownTable, TableUpdate};
pub use tags::TaggedResource;
pub use views::{ClaimedValidation, Definer, PlannedView, VIEW_VALIDATION_TASK};
pub use webhooks::WEBHOOK_TASK;
pub use writes::{FailedWrite, UncommittedWrites, WriteSnapshot};

use crate::access::FactCache;
use crate::athena::QueryIds;
use crate::audit::WaitingCalls;
use crate::files::{FileProbe, Roots};
use crate::metrics::Metrics;
use crate::registry::ParsedCache;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The account of a new store. An existing store must agree with it.
    pub account: Option<AccountId>,
    pub region: String,
    /// How many replaced versions each table keeps. `None` keeps all.
    pub most_archived_versions: Option<usize>,
    pub lake_roots: Vec<LakeRoot>,
    /// Whether S3 is the buckets in this server's data folder, each of which is a lake root too.
    pub keeps_buckets: bool,
    /// The server's own files, which stay closed even under a lake root.
    pub private_places: Vec<Location>,
    /// Lets a service role that does not exist act as root.
    pub takes_made_up_roles: bool,
}

pub struct Catalog {
    store: Arc<Store>,
    tasks: TaskQueue,
    settings: Settings,
    /// Those of the settings. A scope knows the buckets too.
    roots: Arc<Roots>,
    query_ids: Arc<QueryIds>,
    file_probe: OnceLock<FileProbe>,
    /// A digest of the root key, which the sessions made from it hold.
    root_key: Box<[u8]>,
    facts: FactCache,
    parsed_schemas: ParsedCache,
    waiting_calls: WaitingCalls,
    metrics: Metrics,
}

/// The outcome of each item of a batch, in the order given. Failed items changed nothing.
pub type BatchOutcome = Vec<Result<()>>;

impl Catalog {
    pub fn open(location: &StoreLocation, key: MasterKey, settings: Settings) -> Result<Self> {
        let store = Arc::new(Store::open(location, key, settings.account)?);
        let metrics = Metrics::new()?;
        founding::found_first_account(&store)?;
        let roots = Roots::new(&settings.lake_roots, store.first_account())?.into();
        Ok(Self {
            query_ids: QueryIds::new(store.master_key())?.into(),
            tasks: TaskQueue::new(Arc::clone(&store), &metrics.registry)?,
            store,
            settings,
            roots,
            file_probe: OnceLock::new(),
            root_key: Box::default(),
            facts: FactCache::new(),
            parsed_schemas: ParsedCache::new(),
            waiting_calls: WaitingCalls::default(),
            metrics,
        })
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

    /// The caller's effective policy on a table: which of its cells it may read, and what else it may do.
    pub fn effective_policy(&self, caller: &Caller, at: &TableRef) -> Result<Arc<Rights>> {
        self.look_up(caller, at.database.catalog, |scope| {
            Ok(scope.holder(&at.database.name, &at.name, Permissions::DESCRIBE)?.rights)
        })
    }

    /// The most recent changes to the caller's catalog, newest first.
    pub fn latest_changes(&self, caller: &Caller, limit: usize) -> Result<Vec<ChangeRecord>> {
        self.look_up(caller, None, |scope| {
            scope.require_in_own_account()?;
            scope.tx.latest_changes(scope.account, limit)
        })
    }
}

/// The outcome of a batch of one.
pub fn only(outcome: Result<BatchOutcome>) -> Result<()> {
    outcome?.into_iter().collect()
}
