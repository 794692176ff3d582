use std::ops::Deref;

use lakebinder_catalog::{
    Catalog, Listing, MasterKey, PageRequest, PartitionSelection, PostgresSettings, Settings,
    StoreLocation, System,
};
use lakebinder_model::*;
use tempfile::TempDir;

use crate::governed::caller;

pub const KEY: &str = "a-master-key-that-is-only-for-tests";

/// An empty store.
pub enum TestStore {
    Sqlite(TempDir),
    Postgres(String),
}

impl TestStore {
    pub fn new() -> Self {
        let Ok(server) = std::env::var("LAKEBINDER_TEST_POSTGRES") else {
            return Self::Sqlite(TempDir::new().unwrap());
        };
        let name = format!("contract_{}", fastrand::u64(..));
        // This collation ignores punctuation and case at first, so that relying on it shows.
        let collation = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US-u-ka-shifted'";
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Self::Postgres(server).sql(&format!("CREATE DATABASE {name} {collation}"));
        Self::Postgres(url)
    }

    pub fn open(&self, key: &str, settings: Settings) -> Result<System> {
        let location = match self {
            Self::Sqlite(folder) => StoreLocation::Sqlite(folder.path().join("catalog")),
            Self::Postgres(url) => {
                StoreLocation::Postgres(Box::new(PostgresSettings::parse(url, 8).unwrap()))
            }
        };
        Catalog::open(&location, MasterKey::parse(key).unwrap(), settings).map(System::new)
    }

    /// Runs a statement behind the catalog's back, and returns the number that it selects, if any.
    pub fn sql(&self, statement: &str) -> Option<i64> {
        match self {
            Self::Sqlite(folder) => {
                let connection = rusqlite::Connection::open(folder.path().join("catalog")).unwrap();
                let found = connection.query_row(statement, [], |row| row.get(0));
                rusqlite::OptionalExtension::optional(found).unwrap()
            }
            Self::Postgres(url) => tokio::runtime::Runtime::new().unwrap().block_on(async {
                let (client, connection) =
                    tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
                tokio::spawn(connection);
                client.query_opt(statement, &[]).await.unwrap().map(|row| row.get(0))
            }),
        }
    }

    pub fn rows(&self, table: &str) -> i64 {
        self.sql(&format!("SELECT COUNT(*) FROM {table}")).unwrap()
    }
}

/// A catalog with the database `db`.
pub struct Lake {
    catalog: System,
    pub store: TestStore,
    pub root: Caller,
}

impl Deref for Lake {
    type Target = System;

    fn deref(&self) -> &System {
        &self.catalog
    }
}

impl Lake {
    pub fn new() -> Self {
        Self::with(Settings::default())
    }

    pub fn with(settings: Settings) -> Self {
        let lake = Self::open(TestStore::new(), settings);
        lake.add_database("db");
        lake
    }

    pub fn open(store: TestStore, settings: Settings) -> Self {
        let catalog = store.open(KEY, settings).unwrap();
        let root = caller(Principal::Root(catalog.first_account()));
        Self { catalog, store, root }
    }

    pub fn add_database(&self, name: &str) {
        self.databases()
            .create_database(
                &self.root,
                &database(name),
                DatabaseDefinition::default(),
                &Properties::new(),
            )
            .unwrap();
    }

    /// A table in `db` whose keys `k0`, `k1` and so on have these types.
    pub fn add_table(&self, name: &str, key_types: &[&str]) -> TableRef {
        self.tables().create_table(&self.root, &table(name), keyed(key_types), &[]).unwrap();
        table(name)
    }

    pub fn add_partitions(&self, at: &TableRef, rows: &[Vec<String>]) {
        let mut new: Vec<_> = rows.iter().cloned().map(partition).collect();
        assert!(
            self.partitions()
                .create_partitions(&self.root, at, &mut new)
                .unwrap()
                .iter()
                .all(Result::is_ok)
        );
    }

    pub fn select(
        &self,
        at: &TableRef,
        expression: &str,
        segment: Segment,
        limit: usize,
    ) -> Vec<Vec<String>> {
        let selection = PartitionSelection { expression: expression.into(), segment };
        let found = all_pages(limit, |page| {
            self.partitions().list_partitions(&self.root, at, &selection, page)
        });
        found.into_iter().map(|partition| partition.definition.values).collect()
    }
}

/// Also checks that every page but the last is full.
pub fn all_pages<T>(
    limit: usize,
    mut list: impl FnMut(&PageRequest) -> Result<Listing<T>>,
) -> Vec<T> {
    let (mut items, mut page) = (Vec::new(), PageRequest { token: None, limit });
    loop {
        let listing = list(&page).unwrap();
        assert!(
            listing.items.len() == limit
                || (listing.next_token.is_none() && listing.items.len() < limit)
        );
        items.extend(listing.items);
        page.token = listing.next_token;
        if page.token.is_none() {
            return items;
        }
    }
}

pub fn name(text: &str) -> Name {
    Name::parse(text).unwrap()
}

pub fn database(text: &str) -> DatabaseRef {
    DatabaseRef { catalog: None, name: name(text) }
}

pub fn table(text: &str) -> TableRef {
    database("db").table(name(text))
}

pub fn keyed(types: &[&str]) -> TableDefinition {
    let key = |(position, kind): (usize, &&str)| Column {
        name: format!("k{position}"),
        r#type: Some(kind.to_string()),
        ..Column::default()
    };
    TableDefinition {
        partition_keys: Some(types.iter().enumerate().map(key).collect()),
        ..TableDefinition::default()
    }
}

pub fn partition(values: Vec<String>) -> PartitionDefinition {
    let storage = StorageDescriptor {
        location: Some(format!("/{}", values.join("/"))),
        ..Default::default()
    };
    PartitionDefinition { values, storage: Some(storage), ..PartitionDefinition::default() }
}

pub fn row<const N: usize>(values: [impl ToString; N]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

pub fn statistics(column: &str) -> ColumnStatistics {
    let counts = BooleanStatistics { number_of_trues: 1, number_of_falses: 2, number_of_nulls: 3 };
    let data = StatisticsData {
        kind: "BOOLEAN".into(),
        boolean: Some(counts),
        ..StatisticsData::default()
    };
    ColumnStatistics {
        hive: None,
        column_name: column.into(),
        column_type: "boolean".into(),
        analyzed_time: Timestamp(0),
        data,
    }
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
