//! The one way into the store: a transaction, whose work must ask IAM before it may answer.

mod paging;
mod policy;

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use lakebinder_model::{
    AccountId, Action, Caller, CatalogRef, Change, ChangeRecord, Error, ErrorKind, Location, Name,
    RegionalAccount, Result, Subject, Table, Timestamp,
};
use lakebinder_store::{Key, Lock, Reader, Writer};

pub use self::paging::{Listing, PageRequest};
pub use self::policy::{CallerWithin, PolicyCaller, PolicyTransaction};
use crate::Catalog;
use crate::access::{Credentials, Facts, NewFacts};

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub tx: &'a Reader<'a>,
    pub catalog: &'a Catalog,
    pub caller: &'a Caller,
    /// The owner of the catalog that the call names.
    pub account: RegionalAccount,
    pub facts: &'a Facts<'a>,
    /// Loaded lazily, because reading a table's row often fetches the policy version as well.
    pub credentials: &'a OnceCell<Arc<Credentials>>,
    pub has_checked_iam: &'a Cell<bool>,
    /// The location at which the leftover files of a table caused a denial.
    leftovers: &'a Cell<Option<Location>>,
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Read,
    /// Tables that are looked up are locked, and databases kept.
    Write,
    /// Only the policy version is locked, and nothing is cached.
    WritePolicy,
}

/// An answer and what it changed, so that no change can go unrecorded.
pub(crate) type Written<T> = Result<(T, Option<Change>)>;

impl Catalog {
    /// Reads from one snapshot.
    pub(crate) fn read<T>(
        &self,
        caller: &Caller,
        catalog: Option<CatalogRef>,
        work: impl Fn(Scope<'_>) -> Result<T>,
    ) -> Result<T> {
        self.caching_facts(
            self.store
                .read(|tx| self.run(tx, caller, catalog, (Mode::Read, &Cell::default()), &work)),
        )
    }

    /// For reads whose answer comes from one row, and so needs no snapshot unless a policy changes.
    pub(crate) fn look_up<T>(
        &self,
        caller: &Caller,
        catalog: Option<CatalogRef>,
        work: impl Fn(Scope<'_>) -> Result<T>,
    ) -> Result<T> {
        match self.store.look_up_briefly(|tx| {
            self.run(tx, caller, catalog, (Mode::Read, &Cell::default()), &work)
        }) {
            Err(error) if error.kind() == ErrorKind::Contention => self.read(caller, catalog, work),
            outcome => self.caching_facts(outcome),
        }
    }

    /// For changes to the catalog's objects.
    pub(crate) fn write<T>(
        &self,
        caller: &Caller,
        catalog: Option<CatalogRef>,
        work: impl Fn(Scope<'_>, &Writer<'_>) -> Written<T>,
    ) -> Result<T> {
        self.retrying_after_release(|leftovers| {
            let is_retry = Cell::new(false);
            self.store.write(|tx| {
                if is_retry.replace(true) {
                    tx.lock_policy()?;
                }
                self.run(tx, caller, catalog, (Mode::Write, leftovers), |scope| {
                    record(tx, caller, work(scope, tx))
                })
            })
        })
    }

    /// For changes to who may do what. They run one at a time, and hold from the next call on any node.
    pub(crate) fn write_policy<T>(
        &self,
        caller: &impl crate::PolicyCaller,
        catalog: Option<CatalogRef>,
        work: impl Fn(Scope<'_>, &Writer<'_>) -> Written<T>,
    ) -> Result<T> {
        let (outer, caller) = (caller.transaction(), caller.caller());
        let run = |tx: &Writer<'_>, leftovers: &Cell<Option<Location>>| {
            self.run(tx, caller, catalog, (Mode::WritePolicy, leftovers), |scope| {
                record(tx, caller, work(scope, tx))
            })
        };
        match outer {
            Some(outer) => self.caching_facts(run(outer.0, &Cell::new(None))),
            None => self.retrying_after_release(|leftovers| {
                self.store.write(|tx| tx.bump_policy_version().and_then(|()| run(tx, leftovers)))
            }),
        }
    }

    /// No transaction may wait for a file listing. So one that was denied by a dropped table's claim is retried if
    /// that table's files turn out to be gone.
    fn retrying_after_release<T>(
        &self,
        attempt: impl Fn(&Cell<Option<Location>>) -> Result<(T, NewFacts)>,
    ) -> Result<T> {
        loop {
            let leftovers = Cell::new(None);
            let outcome = self.caching_facts(attempt(&leftovers));
            let is_freed = leftovers
                .take()
                .is_some_and(|it| matches!(self.files().release_if_empty(&it), Ok(true)));
            if !is_freed || outcome.is_ok() {
                return outcome;
            }
        }
    }

    fn run<T>(
        &self,
        tx: &Reader<'_>,
        caller: &Caller,
        catalog: Option<CatalogRef>,
        (mode, leftovers): (Mode, &Cell<Option<Location>>),
        work: impl Fn(Scope<'_>) -> Result<T>,
    ) -> Result<(T, NewFacts)> {
        let facts = Facts::new(tx, (mode != Mode::WritePolicy).then_some(&self.facts));
        let (credentials, has_checked_iam) = (&OnceCell::new(), &Cell::new(false));
        let account = caller.account().resolve(catalog);
        self.regions.load_if_unknown(tx, account.region)?;
        if account != caller.account() {
            caller.trace.touch(account, None, None);
        }
        let scope = Scope {
            tx,
            catalog: self,
            caller,
            account,
            facts: &facts,
            credentials,
            has_checked_iam,
            leftovers,
            mode,
        };
        let answer = (scope.check_account_exists(account.id).and_then(|()| work(scope)))
            .inspect_err(|error| caller.trace.note_error(error))?;
        if !has_checked_iam.get() {
            return Err(Error::internal("The operation did not check its caller."));
        }
        Ok((answer, facts.new_facts()?))
    }

    /// Caches the facts that a transaction loaded, but only if it succeeded.
    fn caching_facts<T>(&self, outcome: Result<(T, NewFacts)>) -> Result<T> {
        let (answer, new_facts) = outcome?;
        self.facts.keep(new_facts);
        Ok(answer)
    }
}

pub(crate) fn record<T>(tx: &Writer<'_>, caller: &Caller, written: Written<T>) -> Result<T> {
    let (answer, change) = written?;
    if let Some(change) = change {
        caller.trace.note_change();
        tx.record_change(&ChangeRecord {
            time: Timestamp::now(),
            principal_arn: caller.principal.arn(),
            principal_id: Some(caller.principal.unique_id()),
            request: caller.request.clone(),
            change,
        })?;
    }
    Ok(answer)
}

impl<'a> Scope<'a> {
    /// An id from another emulator is a common mistake. Only the first account is told, since it can list the others.
    pub fn check_account_exists(&self, account: AccountId) -> Result<()> {
        let own = self.caller.principal.account();
        if account == own
            || own != self.catalog.first_account()
            || self.tx.record(&Key::account(account))?.is_some()
        {
            return Ok(());
        }
        Err(Error::denied(format!(
            "There is no account {account} on this server, and the caller's is {own}. To give a new or ephemeral \
             server that id, start it with --account-id {account}."
        )))
    }

    /// The name of the region of the scope's account.
    pub fn region_name(&self) -> &'a str {
        self.catalog.region_name(self.account.region)
    }

    /// Whether `owner` is not the caller's account, in whichever region.
    pub fn is_foreign(&self, owner: RegionalAccount) -> bool {
        owner.id != self.caller.principal.account()
    }

    /// The same transaction, with another caller.
    pub fn acting_as(
        self,
        caller: &'a Caller,
        credentials: &'a OnceCell<Arc<Credentials>>,
    ) -> Self {
        Self { caller, credentials, ..self }
    }

    /// For objects that a write only reads.
    pub fn without_locks(self) -> Self {
        Self { mode: if self.is_writing() { Mode::Read } else { self.mode }, ..self }
    }

    /// For a change of policy that also changes objects.
    pub fn with_locks(self) -> Self {
        Self { mode: Mode::Write, ..self }
    }

    pub fn note_leftovers(&self, location: &Location) {
        self.leftovers.set(Some(location.clone()));
    }

    pub fn is_writing(&self) -> bool {
        self.mode == Mode::Write
    }

    /// The lock for an object that a write is about to change.
    pub fn lock(&self) -> Lock {
        if self.is_writing() { Lock::Exclusive } else { Lock::None }
    }

    /// The same scope, for a call that has gone on into another account's catalog.
    pub fn in_account(self, account: RegionalAccount) -> Self {
        Self { account, ..self }
    }

    pub fn change(
        &self,
        action: Action,
        subject: Subject,
        database: Option<&Name>,
        names: Vec<String>,
    ) -> Change {
        Change { database: database.cloned(), ..Change::new(self.account, action, subject, names) }
    }

    pub fn change_in(
        &self,
        table: &Table,
        action: Action,
        subject: Subject,
        names: Vec<String>,
    ) -> Change {
        let change = self.change(action, subject, Some(&table.database), names);
        Change { account: table.account, table: Some(table.name.clone()), ..change }
    }

    /// The change of one thing that lies in no database.
    pub fn change_of(
        &self,
        action: Action,
        subject: Subject,
        name: impl ToString,
    ) -> Option<Change> {
        Some(self.change(action, subject, None, vec![name.to_string()]))
    }
}

/// Separates an item's own failure, which a batch reports and skips, from a failure of the whole transaction. The
/// item must have changed nothing before it failed.
pub(crate) fn item_outcome<T>(outcome: Result<T>) -> Result<Result<T>> {
    use ErrorKind::{
        AccessDenied, AlreadyExists, InvalidInput, LimitExceeded, NotFound, Unsupported,
    };
    match outcome {
        Err(error)
            if !matches!(
                error.kind(),
                NotFound
                    | AlreadyExists
                    | InvalidInput
                    | AccessDenied
                    | LimitExceeded
                    | Unsupported
            ) =>
        {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}

/// The items of a batch that succeeded, or `None` if none did.
pub(crate) fn succeeded<T>(
    items: impl IntoIterator<Item = T>,
    outcomes: &[Result<()>],
) -> Option<Vec<T>> {
    let done: Vec<_> = items
        .into_iter()
        .zip(outcomes)
        .filter(|(_, outcome)| outcome.is_ok())
        .map(|(item, _)| item)
        .collect();
    (!done.is_empty()).then_some(done)
}
