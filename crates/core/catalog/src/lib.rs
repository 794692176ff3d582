//! The catalog's rules. An operation authorises its caller, and blocks until it is done. A write is one
//! transaction, which also holds its audit and event record.
//!
//! Operations are grouped behind small facades, as in `catalog.tables().get_table(&caller, &name)`. Each takes a
//! [`Caller`](lakebinder_model::Caller), or a capability that an authorised call gave, such as a [`Permit`].
//! What has no caller is behind a type of its own: [`System`], [`Keyring`] or [`WriteLog`].
//!
//! `transaction`, `access` and `files` are the bottom layer, and use nothing of `services`.

mod access;
mod facade;
mod files;
mod ids;
mod metrics;
mod regions;
mod services;
mod strict;
mod system;
mod transaction;

use std::sync::{Arc, OnceLock};

use lakebinder_model::{AccountId, Location, Result};
pub use lakebinder_policy::lake::{Cells, Columns, Rights};
use lakebinder_store::Store;
pub use lakebinder_store::{
    ArchiveEntry, ArchiveReader, ArchiveWriter, ArchivedObject, AuditKinds, Dump, Keys, MasterKey,
    NewKeySource, PostgresSettings, ROTATION_INTERVAL, RotationState, SortField, StoreLocation,
    TableOrder,
};
use lakebinder_tasks::TaskQueue;

pub use access::Owners;
pub use files::{
    ClientTable, EncryptionSupport, FailedWrite, FileAction, FilesApi, LakeRoot, LocationAccess,
    NATIVE_BUCKET, OpenTable, Permit, STATEMENT_TASK, TABLE_AS_RESULT, UNLOADED_AS_RESULT,
    UncommittedWrites, WriteLog, WriteSnapshot, named_locations,
};
pub use services::*;
pub use system::System;
pub use transaction::{CallerWithin, Listing, PageRequest, PolicyCaller, PolicyTransaction};

use crate::access::FactCache;
use crate::files::{FileProbe, QueryIds, Roots};
use crate::metrics::Metrics;
use crate::regions::{RegionNames, add_regions};

/// How many accounts keep their Redshift database in memory.
const MAX_CACHED_DATABASES: usize = 64;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The account of a new store. An existing store must agree with it.
    pub account: Option<AccountId>,
    /// The store keeps these, and all that it had before. The first is the default.
    pub regions: Vec<String>,
    /// Whether a request to any other region adds that region.
    pub adds_regions: bool,
    /// How many replaced versions each table keeps. `None` keeps all.
    pub max_archived_versions: Option<usize>,
    pub lake_roots: Vec<LakeRoot>,
    /// Whether S3 is the buckets in this server's data folder, each of which is a lake root too.
    pub has_embedded_buckets: bool,
    /// The server's own files, which stay closed even under a lake root.
    pub private_locations: Vec<Location>,
    /// Lets a service role that does not exist act as root.
    pub accepts_unknown_roles: bool,
    /// Whether encryption settings are recorded for what the server keeps on disk. Otherwise they are refused.
    pub records_encryption: bool,
    /// Refuses what AWS would refuse.
    pub is_strict: bool,
    /// How long a job run waits for a runner that has stopped answering.
    pub job_runner_timeout: std::time::Duration,
    /// How long a dropped database or table can be brought back.
    pub undrop_period: std::time::Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            account: None,
            regions: vec!["us-east-1".into()],
            adds_regions: false,
            max_archived_versions: None,
            lake_roots: Vec::new(),
            has_embedded_buckets: false,
            private_locations: Vec::new(),
            accepts_unknown_roles: false,
            records_encryption: false,
            is_strict: false,
            job_runner_timeout: std::time::Duration::from_secs(60),
            undrop_period: std::time::Duration::ZERO,
        }
    }
}

pub struct Catalog {
    store: Arc<Store>,
    tasks: TaskQueue,
    settings: Settings,
    /// The lake roots from the settings. `Scope::roots` adds the buckets.
    roots: Arc<Roots>,
    query_ids: Arc<QueryIds>,
    file_probe: OnceLock<FileProbe>,
    /// A digest of the root key, which the sessions made from it hold.
    root_key: Box<[u8]>,
    regions: RegionNames,
    facts: FactCache,
    parsed_schemas: ParsedCache,
    databases: DatabaseCache,
    waiting_calls: WaitingCalls,
    metrics: Metrics,
}

/// The outcome of each item of a batch, in the order given. Failed items changed nothing.
pub type BatchOutcome = Vec<Result<()>>;

impl Catalog {
    pub fn open(
        location: &StoreLocation,
        keys: impl Into<Keys>,
        settings: Settings,
    ) -> Result<Self> {
        let store = Arc::new(Store::open(location, keys, settings.account)?);
        let metrics = Metrics::new()?;
        create_first_account(&store)?;
        add_regions(&store, (&settings.regions, true), open_catalog)?;
        let regions = RegionNames::new();
        store.look_up(|tx| regions.load(tx))?;
        let roots = Roots::new(&settings.lake_roots, store.first_account())?.into();
        Ok(Self {
            query_ids: QueryIds::new(store.signing_key())?.into(),
            tasks: TaskQueue::new(Arc::clone(&store), &metrics.registry)?,
            store,
            settings,
            roots,
            file_probe: OnceLock::new(),
            root_key: Box::default(),
            regions,
            facts: FactCache::new(),
            parsed_schemas: ParsedCache::new(),
            databases: DatabaseCache::new(MAX_CACHED_DATABASES),
            waiting_calls: WaitingCalls::default(),
            metrics,
        })
    }

    pub fn first_account(&self) -> AccountId {
        self.store.first_account()
    }

    /// Whether reads are served from this machine, without waiting on a network.
    pub fn is_embedded(&self) -> bool {
        self.store.is_embedded()
    }

    /// The first lake root of an account.
    pub fn lake_root_of(&self, account: AccountId) -> Option<&Location> {
        let roots = &self.settings.lake_roots;
        let own = roots.iter().find(|it| it.account.unwrap_or(self.first_account()) == account);
        own.map(|root| &root.location)
    }

    /// Whether some account has a lake root in it. The names of buckets are no secret.
    pub fn has_bucket(&self, name: &str) -> Result<bool> {
        let Ok(top) = Location::of_bucket(name) else { return Ok(false) };
        Ok(self.files().lake_roots()?.starting_with(top.as_str()).next().is_some())
    }

    /// Invalidates the sessions and vended keys that were derived from another root key, or from an unknown key that
    /// is no longer trusted.
    pub fn with_root_key(self, id: &str, secret: &str, trusts_unknown_keys: bool) -> Self {
        let purpose = format!("root key {trusts_unknown_keys} {id} {secret}");
        let root_key = self.store.signing_key().sign(purpose.as_bytes(), &[]);
        Self { root_key: root_key[..16].into(), ..self }
    }
}

/// The outcome of a batch of one.
pub fn only(outcome: Result<BatchOutcome>) -> Result<()> {
    outcome?.into_iter().collect()
}
