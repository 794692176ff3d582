//! Durable storage for the catalog, on SQLite or PostgreSQL.
//!
//! Every call blocks. The store keeps rows and indexes in step; the rules are the catalog's.

mod archive;
mod audit;
mod audit_backfill;
mod audit_index;
mod changes;
mod claims;
mod codec;
mod column_binding;
mod compactions;
mod connections;
mod crawlers;
mod databases;
mod definition_cache;
mod doctor_findings;
mod former_tables;
mod functions;
mod grants;
mod jobs;
mod keys;
mod lineage;
mod master_key;
mod metrics;
mod migrations;
mod moves;
mod normalize_locations;
mod notify;
mod page;
mod partitions;
mod policy_version;
mod queries;
mod quotas;
mod records;
mod rotation;
mod schema_versions;
mod search;
mod session_token;
mod snapshot_readers;
mod sql;
mod stacks;
mod statistics;
mod sweep;
mod tables;
mod tags;
mod tasks;
mod trash;
mod versions;
mod webhooks;
mod writes;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use backon::{BlockingRetryable, ConstantBuilder};
use lakebinder_model::{AccountId, Error, ErrorKind, ObjectId, Result, Sample};

pub use archive::{
    ArchiveEntry, ArchiveReader, ArchiveWriter, ArchivedObject, Dump, Head as ArchiveHead, restore,
};
pub use audit::{AuditKinds, AuditPosition, AuditRow, CallBatch};
pub use crawlers::FolderEvent;
pub use grants::{GrantPosition, GrantSource};
pub use keys::{Keys, NewKeySource};
pub use master_key::{MasterKey, SigningKey, random};
pub use notify::Notify;
pub use page::Page;
pub use partitions::{PartitionCursor, PartitionQuery};
pub use policy_version::AccessPolicyVersion;
pub use quotas::Counted;
pub use records::{Key, Record};
pub use rotation::{ROTATION_INTERVAL, RotationState};
pub use search::{SortField, SortKey, TableOrder};
pub use sql::{Lock, PostgresSettings};
pub use tables::TableRecord;
pub use tasks::Lease;
pub use trash::{Dropped, Dropping};
pub use writes::DueWrite;

use claims::LastOverlapping;
use definition_cache::DefinitionCache;
use metrics::WaitingSamples;
use sql::{Backend, Mode, Postgres, Session, Sqlite};

/// Retries a write that conflicted with another, before the error is returned to the caller.
const RETRY_IMMEDIATELY: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(3);

#[derive(Clone)]
pub enum StoreLocation {
    Sqlite(PathBuf),
    /// A new SQLite file without syncs, for a store that ends with its process.
    Temporary(PathBuf),
    Postgres(Box<PostgresSettings>),
}

impl StoreLocation {
    fn connect(&self) -> Result<Box<dyn Backend>> {
        Ok(match self {
            Self::Sqlite(path) => Box::new(Sqlite::open(path)?),
            Self::Temporary(path) => Box::new(Sqlite::create_temporary(path)?),
            Self::Postgres(settings) => Box::new(Postgres::open(settings)?),
        })
    }
}

/// The name of a metric, and the value of its label.
type Counter = (&'static str, &'static str);

/// What a transaction does on this node once it has committed.
#[derive(Default)]
struct Effects {
    counters: RefCell<Vec<Counter>>,
    samples: RefCell<Vec<Sample>>,
    has_due_task: Cell<bool>,
}

pub struct Store {
    due_tasks: Notify,
    counters: Mutex<BTreeMap<Counter, u64>>,
    samples: WaitingSamples,
    backend: Box<dyn Backend>,
    keys: Keys,
    signing: SigningKey,
    /// The key that a rotation has announced, and when this node first saw that.
    announcement: Mutex<Option<(Box<[u8]>, Instant)>>,
    definitions: DefinitionCache,
    first_account: AccountId,
}

/// The reading half of a transaction.
pub struct Reader<'a> {
    sql: &'a dyn Session,
    keys: &'a Keys,
    definitions: &'a DefinitionCache,
    seen_policy_version: &'a Cell<Option<AccessPolicyVersion>>,
    /// `None` in a transaction that may write.
    last_overlapping: Option<&'a LastOverlapping>,
    effects: &'a Effects,
    /// Whether no other transaction's commit can show while this one runs.
    is_isolated: bool,
}

/// A transaction that may also write.
pub struct Writer<'a>(Reader<'a>);

impl Store {
    /// Opens the store, making or migrating it as needed. A new store belongs to `account`;
    /// an existing one must match both `account`, if given, and one of `keys`.
    pub fn open(
        location: &StoreLocation,
        keys: impl Into<Keys>,
        account: Option<AccountId>,
    ) -> Result<Self> {
        let mut store = Self {
            backend: location.connect()?,
            due_tasks: Notify::default(),
            counters: Mutex::default(),
            samples: WaitingSamples::default(),
            keys: keys.into(),
            signing: SigningKey::new(Vec::new()),
            announcement: Mutex::default(),
            definitions: DefinitionCache::new(),
            first_account: AccountId::default(),
        };
        store.first_account = store.write(|tx| migrations::prepare(tx, account))?;
        store.signing = store.read(|tx| tx.signing_key())?;
        store.adopt_keys().map(|_| store)
    }

    pub fn first_account(&self) -> AccountId {
        self.first_account
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// It outlives a rotation, so it signs only what gives no access.
    pub fn signing_key(&self) -> &SigningKey {
        &self.signing
    }

    /// Whether reads are served from this machine, without waiting on a network.
    pub fn is_embedded(&self) -> bool {
        self.backend.is_embedded()
    }

    pub fn ping(&self) -> Result<()> {
        self.look_up(|tx| tx.current_key().map(drop))
    }

    /// Reads from one snapshot.
    pub fn read<T>(&self, work: impl Fn(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.run(Mode::Snapshot, work)
    }

    /// Cheaper than [`Self::read`], but each statement sees the latest commit.
    pub fn look_up<T>(&self, work: impl Fn(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.run(Mode::Statements, work)
    }

    /// As [`Self::look_up`], for a few short statements. They may share a connection with those of other calls.
    pub fn look_up_briefly<T>(&self, work: impl Fn(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.run(Mode::ShortStatements, work)
    }

    /// Commits all of `work` durably, or none of it. `work` may run more than once.
    pub fn write<T>(&self, work: impl Fn(&Writer<'_>) -> Result<T>) -> Result<T> {
        let attempt = || self.run(Mode::Write, |tx| work(&Writer(Reader { ..*tx })));
        attempt.retry(RETRY_IMMEDIATELY).when(|error| error.kind() == ErrorKind::Contention).call()
    }

    /// Is notified when this node commits a task that is due. Other nodes' tasks are found by polling.
    pub fn due_tasks(&self) -> &Notify {
        &self.due_tasks
    }

    /// What commits have counted since the last call.
    pub fn take_counters(&self) -> BTreeMap<Counter, u64> {
        std::mem::take(&mut self.counters.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn run<T>(&self, mode: Mode, work: impl Fn(&Reader<'_>) -> Result<T>) -> Result<T> {
        let (mut output, effects) = (None, &Effects::default());
        self.backend.run(mode, &mut |sql| {
            effects.counters.borrow_mut().clear();
            effects.samples.borrow_mut().clear();
            let (keys, definitions, seen_policy_version) =
                (&self.keys, &self.definitions, &Cell::default());
            let is_isolated = mode == Mode::Snapshot || (mode == Mode::Write && self.is_embedded());
            output = Some(work(&Reader {
                sql,
                keys,
                definitions,
                seen_policy_version,
                last_overlapping: (mode != Mode::Write).then_some(&LastOverlapping::default()),
                effects,
                is_isolated,
            })?);
            Ok(())
        })?;
        if effects.has_due_task.get() {
            self.due_tasks.notify_all();
        }
        self.samples.add(effects.samples.take());
        for counter in effects.counters.take() {
            *self
                .counters
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(counter)
                .or_default() += 1;
        }
        output.ok_or_else(|| Error::internal("The store did not run the transaction."))
    }
}

impl Writer<'_> {
    /// Counts for the metrics, if this commits.
    pub fn increment(&self, name: &'static str, value: &'static str) {
        self.effects.counters.borrow_mut().push((name, value));
    }

    pub fn new_object_id(&self) -> Result<ObjectId> {
        let ids = self.sql.new_ids("object_ids", 1)?;
        ids.first().copied().map(ObjectId).ok_or_else(|| Error::internal("The store gave no id."))
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.0
    }
}

fn damaged(what: &str) -> Error {
    Error::internal(format!("The store holds a damaged {what}."))
}
