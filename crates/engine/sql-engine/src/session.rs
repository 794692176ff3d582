//! What one query runs with, and how it finds the catalog's objects by name.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use lakebinder_catalog::{Catalog, Listing, OpenTable, Owners, PageRequest};
use lakebinder_iceberg::Iceberg;
use lakebinder_lake::Lake;
use lakebinder_model::{
    AccountId, Caller, DatabaseRef, Error, ErrorKind, Name, NamePattern, Scanned, Table, TableRef,
    Timestamp,
};
use tokio::sync::Notify;

use crate::error::{At, Fault, Result, SqlError};
use crate::scan::Footers;
use crate::syntax::ast::ObjectName;

pub(crate) const BUILT_IN_CATALOG: &str = "awsdatacatalog";

#[derive(Clone)]
pub(crate) struct Session {
    pub catalog: Arc<Catalog>,
    pub lake: Lake,
    pub iceberg: Iceberg,
    pub footers: Arc<Footers>,
    pub caller: Caller,
    pub namespace: Namespace,
    pub started_at: Timestamp,
    pub control: Arc<Control>,
}

/// What a name means that leaves parts out.
#[derive(Clone)]
pub(crate) struct Namespace {
    /// The account that the built-in catalog stands for, if not the caller's.
    pub home: Option<AccountId>,
    pub catalog: String,
    pub database: String,
}

/// Stops a query, and counts what it reads.
#[derive(Default)]
pub(crate) struct Control {
    snapshots: std::sync::Mutex<
        std::collections::HashMap<lakebinder_model::ObjectId, lakebinder_catalog::WriteSnapshot>,
    >,
    reason: OnceLock<SqlError>,
    stopping: Notify,
    bytes: AtomicI64,
    rows: AtomicI64,
    pub most_bytes: OnceLock<i64>,
    is_restricted: AtomicBool,
}

impl Control {
    pub fn stop(&self, reason: SqlError) {
        let _ = self.reason.set(reason);
        self.stopping.notify_one();
    }

    pub fn check(&self) -> Result<()> {
        self.reason.get().cloned().map_or(Ok(()), Err)
    }

    /// Only one task may wait.
    pub async fn stopped(&self) -> SqlError {
        loop {
            match self.check() {
                Ok(()) => self.stopping.notified().await,
                Err(reason) => return reason,
            }
        }
    }

    pub fn count(&self, bytes: usize, rows: usize) {
        self.rows.fetch_add(rows as i64, Ordering::Relaxed);
        let total = self.bytes.fetch_add(bytes as i64, Ordering::Relaxed) + bytes as i64;
        if let Some(most) = self.most_bytes.get().filter(|most| total > **most) {
            self.stop(
                Fault::Limit.because(format!(
                    "Bytes scanned limit was exceeded: the workgroup allows {most}"
                )),
            );
        }
    }

    /// Says that the query reads a table of which the caller may see only a part.
    pub fn restrict(&self) {
        self.is_restricted.store(true, Ordering::Relaxed);
    }

    pub fn is_restricted(&self) -> bool {
        self.is_restricted.load(Ordering::Relaxed)
    }

    pub fn scanned(&self) -> Option<Scanned> {
        let [bytes, rows] = [&self.bytes, &self.rows].map(|count| count.load(Ordering::Relaxed));
        (!self.is_restricted()).then_some(Scanned { bytes, rows })
    }
}

impl Namespace {
    /// Athena also takes each name in quotes, and awswrangler sends it so.
    pub fn of_request(catalog: Option<&str>, database: Option<&str>) -> Self {
        let named = |name: Option<&str>, usual: &str| {
            let name = name.unwrap_or_default();
            let inside = |quote| name.strip_prefix(quote)?.strip_suffix(quote);
            let name = inside('`').or(inside('"')).unwrap_or(name);
            if name.is_empty() { usual } else { name }.to_lowercase()
        };
        Self {
            home: None,
            catalog: named(catalog, BUILT_IN_CATALOG),
            database: named(database, "default"),
        }
    }

    /// Its catalog, database and own name.
    pub fn table(&self, name: &ObjectName) -> Result<[String; 3]> {
        completed(&[&self.catalog, &self.database], name)
    }

    pub fn database(&self, name: &ObjectName) -> Result<[String; 2]> {
        completed(&[&self.catalog], name)
    }
}

fn completed<const N: usize>(defaults: &[&String], name: &ObjectName) -> Result<[String; N]> {
    let missing = defaults.iter().take(N.saturating_sub(name.parts.len())).copied();
    let parts: Vec<_> = missing.chain(&name.parts).cloned().collect();
    parts
        .try_into()
        .map_err(|_| {
            Fault::Syntax.because(format!("Too many dots in the name {}", name.parts.join(".")))
        })
        .at(name.at)
}

impl Session {
    /// Every use of a table in one query sees the same writes.
    pub fn snapshot_for(&self, open: &OpenTable) -> Result<lakebinder_catalog::WriteSnapshot> {
        let mut known =
            self.control.snapshots.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        Ok(match known.entry(open.table.id) {
            std::collections::hash_map::Entry::Occupied(entry) => *entry.get(),
            std::collections::hash_map::Entry::Vacant(entry) => {
                *entry.insert(self.catalog.write_snapshot()?)
            }
        })
    }

    pub fn account_of(&self, namespace: &Namespace, catalog: &str) -> Result<Option<AccountId>> {
        if catalog == BUILT_IN_CATALOG {
            return Ok(namespace.home);
        }
        match self.catalog.get_data_catalog(&self.caller.doing(&["athena:GetDataCatalog"]), catalog)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Fault::CatalogNotFound.err(format!("Catalog '{catalog}' does not exist"))
            }
            found => Ok(Some(found?.target)),
        }
    }

    pub fn knows_catalog(&self, catalog: &str) -> bool {
        !self
            .account_of(&self.namespace, catalog)
            .is_err_and(|error| error.fault == Fault::CatalogNotFound)
    }

    pub fn database_ref(
        &self,
        namespace: &Namespace,
        [catalog, name]: [&String; 2],
    ) -> Result<DatabaseRef> {
        Ok(DatabaseRef { catalog: self.account_of(namespace, catalog)?, name: Name::parse(name)? })
    }

    pub fn named_database(&self, name: &ObjectName) -> Result<DatabaseRef> {
        self.database_ref(&self.namespace, self.namespace.database(name)?.each_ref()).at(name.at)
    }

    pub fn table_ref(
        &self,
        namespace: &Namespace,
        [catalog, database, name]: &[String; 3],
    ) -> Result<TableRef> {
        Ok(self.database_ref(namespace, [catalog, database])?.table(Name::parse(name)?))
    }

    pub fn named_table(&self, name: &ObjectName) -> Result<TableRef> {
        self.table_ref(&self.namespace, &self.namespace.table(name)?).at(name.at)
    }

    pub fn open(&self, namespace: &Namespace, name: &[String; 3]) -> Result<OpenTable> {
        self.control.check()?;
        self.catalog.open_table(&self.caller, &self.table_ref(namespace, name)?).map_err(|error| {
            match error.kind() {
                ErrorKind::NotFound if error.message().starts_with("Database") => {
                    Fault::SchemaNotFound.because(format!("Schema '{}' does not exist", name[1]))
                }
                ErrorKind::NotFound => Fault::TableNotFound
                    .because(format!("Table '{}' does not exist", name.join("."))),
                _ => error.into(),
            }
        })
    }

    pub fn open_named(&self, name: &ObjectName) -> Result<OpenTable> {
        self.open(&self.namespace, &self.namespace.table(name)?).at(name.at)
    }

    pub fn databases(&self, account: Option<AccountId>) -> Result<Vec<Name>> {
        let caller = self.caller.doing(&["glue:GetDatabases"]);
        let all =
            all_pages(|page| self.catalog.list_databases(&caller, account, Owners::Named, page))?;
        Ok(all.into_iter().map(|database| database.name).collect())
    }

    pub fn tables(
        &self,
        database: &DatabaseRef,
        pattern: Option<&NamePattern>,
    ) -> Result<Vec<Table>, Error> {
        let caller = self.caller.doing(&["glue:GetTables"]);
        all_pages(|page| self.catalog.list_tables(&caller, database, pattern, page))
    }
}

fn all_pages<T>(list: impl Fn(&PageRequest) -> Result<Listing<T>, Error>) -> Result<Vec<T>, Error> {
    let (mut all, mut page) = (Vec::new(), PageRequest { token: None, limit: 1000 });
    loop {
        let Listing { items, next_token } = list(&page)?;
        all.extend(items);
        page.token = next_token;
        if page.token.is_none() {
            return Ok(all);
        }
    }
}

/// `None` for what is missing or hidden.
pub(crate) fn if_visible<T>(outcome: Result<T, Error>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AccessDenied) => {
            Ok(None)
        }
        outcome => Ok(Some(outcome?)),
    }
}
