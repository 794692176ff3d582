//! The one way into the store: a transaction on a catalog that the caller may use.

use lakebinder_model::{
    AccountId, Action, Caller, Change, ChangeRecord, Database, Error, ErrorKind, Name, Result,
    Subject, Table, Timestamp,
};
use lakebinder_store::{Lock, Reader, TableRecord, Writer};

use crate::Catalog;

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub tx: &'a Reader<'a>,
    pub caller: &'a Caller,
    /// The owner of the catalog that the call names.
    pub account: AccountId,
    pub region: &'a str,
    /// How firmly to hold what is looked up: in a write, tables are locked and databases kept.
    is_writing: bool,
}

/// A table by the name that a caller gave it. It may itself be a link.
pub(crate) struct NamedTable {
    pub record: TableRecord,
    pub in_linked_database: bool,
}

impl Catalog {
    /// Reads from one snapshot.
    pub(crate) fn read<T>(
        &self,
        caller: &Caller,
        catalog: Option<AccountId>,
        work: impl Fn(Scope<'_>) -> Result<T>,
    ) -> Result<T> {
        let account = authorise(caller, catalog)?;
        self.store.read(|tx| work(self.scope(tx, caller, account)))
    }

    /// For reads whose answer comes from one row, and so needs no snapshot.
    pub(crate) fn look_up<T>(
        &self,
        caller: &Caller,
        catalog: Option<AccountId>,
        work: impl Fn(Scope<'_>) -> Result<T>,
    ) -> Result<T> {
        let account = authorise(caller, catalog)?;
        self.store.look_up(|tx| work(self.scope(tx, caller, account)))
    }

    /// `work` returns its answer and what it changed, so that no change can go unrecorded.
    pub(crate) fn write<T>(
        &self,
        caller: &Caller,
        catalog: Option<AccountId>,
        work: impl Fn(Scope<'_>, &Writer<'_>) -> Result<(T, Option<Change>)>,
    ) -> Result<T> {
        let account = authorise(caller, catalog)?;
        self.store.write(|tx| {
            let (answer, change) =
                work(Scope { is_writing: true, ..self.scope(tx, caller, account) }, tx)?;
            if let Some(change) = change {
                let (principal_arn, request) = (caller.principal.arn(), caller.request.clone());
                tx.record_change(&ChangeRecord {
                    time: Timestamp::now(),
                    principal_arn,
                    request,
                    change,
                })?;
            }
            Ok(answer)
        })
    }

    fn scope<'a>(
        &'a self,
        tx: &'a Reader<'a>,
        caller: &'a Caller,
        account: AccountId,
    ) -> Scope<'a> {
        Scope { tx, caller, account, region: self.region(), is_writing: false }
    }
}

fn authorise(caller: &Caller, catalog: Option<AccountId>) -> Result<AccountId> {
    match catalog {
        Some(other) if other != caller.account() => Err(denied(caller, other)),
        _ => Ok(caller.account()),
    }
}

pub(crate) fn denied(caller: &Caller, catalog: impl std::fmt::Display) -> Error {
    let message =
        format!("User: {} is not authorized to access catalog {catalog}.", caller.principal.arn());
    Error::new(ErrorKind::AccessDenied, message)
}

impl Scope<'_> {
    /// The lock for an object that a write is about to change.
    pub fn lock(&self) -> Lock {
        if self.is_writing { Lock::Exclusive } else { Lock::None }
    }

    /// The database of this name, link or not, for a call on the database itself.
    pub fn named_database(&self, name: &Name) -> Result<Database> {
        self.find_database(name, self.lock())
    }

    /// The database that holds the tables and functions that are addressed through `name`.
    pub fn container(&self, name: &Name) -> Result<Database> {
        let lock = if self.is_writing { Lock::Keep } else { Lock::None };
        let database = self.find_database(name, lock)?;
        match &database.definition.target_database {
            Some(link) => self.linked_database(link, lock),
            None => Ok(database),
        }
    }

    pub fn named_table(&self, database: &Name, name: &Name) -> Result<NamedTable> {
        // A link holds no tables of its own, so a hit needs no look at the database.
        if let Some(record) = self.tx.table(self.account, database, name, self.lock())? {
            return Ok(NamedTable { record, in_linked_database: false });
        }
        let container = self.container(database)?;
        let in_linked_database = container.name != *database;
        let found = in_linked_database
            .then(|| self.tx.table(container.account, &container.name, name, self.lock()));
        let record = found
            .transpose()?
            .flatten()
            .ok_or_else(|| Error::not_found(format!("Table {name} not found.")))?;
        Ok(NamedTable { record, in_linked_database })
    }

    /// The table that holds the partitions, versions and statistics addressed through this name.
    /// Only one link is followed: behind two, a read finds the second, which is empty.
    pub fn holder(&self, database: &Name, name: &Name) -> Result<TableRecord> {
        let NamedTable { record, in_linked_database } = self.named_table(database, name)?;
        match &record.definition.target_table {
            Some(link) if !in_linked_database => self.linked_table(link),
            Some(_) if self.is_writing => Err(two_links(name)),
            _ => Ok(record),
        }
    }

    pub fn change(
        &self,
        action: Action,
        subject: Subject,
        database: Option<&Name>,
        names: Vec<String>,
    ) -> Change {
        let (account, database) = (self.account, database.cloned());
        Change {
            account,
            action,
            subject,
            database,
            table: None,
            names,
            partitions: Vec::new(),
            table_version: None,
        }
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

    pub fn find_database(&self, name: &Name, lock: Lock) -> Result<Database> {
        self.tx
            .database(self.account, name, lock)?
            .ok_or_else(|| Error::not_found(format!("Database {name} not found.")))
    }
}

pub(crate) fn two_links(table: &Name) -> Error {
    Error::invalid(format!(
        "Table {table} is a resource link inside a linked database, and only one link is followed."
    ))
}

/// Tells an item's own failure, which a batch reports and passes over, from the transaction's.
pub(crate) fn item_outcome<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error)
            if !matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::InvalidInput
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
