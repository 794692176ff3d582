//! Remembers what was worked out from the policies, for as long as their stamp stays the same.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use lakebinder_model::{AccountId, Error, ErrorKind, ObjectId, Result};
use lakebinder_store::{AccessPolicyVersion, Reader};
use quick_cache::sync::Cache;

const MAX_CACHED: usize = 16_384;
/// A long list must not push out all that others use.
const MAX_FROM_ONE_CALL: usize = 2048;

/// An actor is named by its ARN.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    Roots,
    Registrations,
    Settings(AccountId),
    Identity(ObjectId),
    /// By access key.
    Credentials(String),
    Account(String, AccountId),
    Database(String, ObjectId),
    /// At a version of the table.
    TableRights(String, ObjectId, i64),
}

type Known = Arc<dyn Any + Send + Sync>;

pub(crate) struct FactCache(Cache<Fact, (AccessPolicyVersion, Known)>);

/// What one transaction worked out.
pub(crate) struct Learned(Option<(AccessPolicyVersion, HashMap<Fact, Known>)>);

pub(crate) struct Facts<'a> {
    tx: &'a Reader<'a>,
    /// `None` while policies are being changed.
    cache: Option<&'a FactCache>,
    learned: RefCell<HashMap<Fact, Known>>,
    has_loaded: Cell<bool>,
}

impl FactCache {
    pub fn new() -> Self {
        Self(Cache::new(MAX_CACHED))
    }

    pub fn keep(&self, Learned(learned): Learned) {
        if let Some((stamp, facts)) = learned {
            facts.into_iter().for_each(|(fact, known)| self.0.insert(fact, (stamp, known)));
        }
    }
}

impl<'a> Facts<'a> {
    pub fn new(tx: &'a Reader<'a>, cache: Option<&'a FactCache>) -> Self {
        Self { tx, cache, learned: RefCell::default(), has_loaded: Cell::default() }
    }

    pub fn get<T: Any + Send + Sync>(
        &self,
        fact: Fact,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let Some(FactCache(cache)) = self.cache else { return load().map(Arc::new) };
        let stamp = self.tx.policy_version()?;
        let remembered = cache.get(&fact).filter(|(own, _)| *own == stamp).map(|(_, known)| known);
        let known = remembered.or_else(|| self.learned.borrow().get(&fact).cloned());
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let loaded = Arc::new(load()?);
        self.has_loaded.set(true);
        let mut learned = self.learned.borrow_mut();
        if learned.len() < MAX_FROM_ONE_CALL || !matches!(fact, Fact::TableRights(..)) {
            learned.insert(fact, Arc::clone(&loaded) as Known);
        }
        Ok(loaded)
    }

    /// Fails if a policy changed between two loads, which together might allow what never was allowed.
    pub fn learned(self) -> Result<Learned> {
        if !self.has_loaded.get() {
            Ok(Learned(None))
        } else if self.tx.is_policy_unchanged()? {
            Ok(Learned(Some((self.tx.policy_version()?, self.learned.into_inner()))))
        } else {
            Err(Error::new(ErrorKind::Contention, "Permissions changed during the call."))
        }
    }
}
