//! The Hive Metastore frontend. `methods` reads each call's arguments, `shapes` converts its structs,
//! and `rules` does what Hive does beyond Glue.

mod audit;
mod client;
mod connection;
mod exceptions;
mod listener;
mod methods;
mod rules;
mod shapes;
mod thrift;

use std::sync::Arc;
use std::time::Duration;

use lakebinder_catalog::Catalog;
use lakebinder_lake::Lake;
use lakebinder_model::{AccountId, Caller, Location};

pub use client::Client;
pub use listener::Listener;

pub struct Settings {
    /// Whose catalog is served.
    pub account: AccountId,
    /// `None` acts as the account's root.
    pub role_arn: Option<String>,
    pub warehouse: Location,
    /// What Trino calls this catalog. The text of a view is resolved in it.
    pub trino_catalog: String,
    pub max_connections: usize,
    pub idle_timeout: Duration,
    /// For one request to arrive, and for each part of a reply to be taken.
    pub transfer_timeout: Duration,
}

pub struct Metastore {
    pub catalog: Arc<Catalog>,
    pub lake: Lake,
    pub settings: Settings,
}

struct Call<'a> {
    catalog: &'a Catalog,
    lake: &'a Lake,
    settings: &'a Settings,
    caller: Caller,
}
