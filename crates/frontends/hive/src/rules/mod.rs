//! What each method does. Hive's rules apply to this frontend only.

mod alter;
mod databases;
mod events;
mod folders;
mod functions;
mod listing;
mod lookup;
mod partitions;
mod statistics;
mod tables;
mod views;

use lakebinder_catalog::{Listing, PageRequest};
use lakebinder_model::{Error, ErrorKind, NamePattern, Properties, Result, Timestamp, excerpt};

pub(crate) use events::EventFilter;
pub(crate) use folders::partition_location;
pub(crate) use lookup::{PartitionIds, PartitionSelector};
pub(crate) use partitions::AddOptions;
pub(crate) use tables::table_type;

const DDL_TIME: &str = "transient_lastDdlTime";

#[derive(Clone, Copy)]
pub(crate) struct DropOptions {
    deletes_data: bool,
    may_be_missing: bool,
}

impl DropOptions {
    pub fn new(deletes_data: Option<bool>, may_be_missing: Option<bool>) -> Self {
        Self {
            deletes_data: deletes_data == Some(true),
            may_be_missing: may_be_missing == Some(true),
        }
    }
}

/// Keeps what `keep` makes of each item of every page.
fn from_all_pages<T, U>(
    page: impl Fn(&PageRequest) -> Result<Listing<T>>,
    keep: impl Fn(T) -> Option<U>,
) -> Result<Vec<U>> {
    let (mut kept, mut token) = (Vec::new(), None);
    loop {
        let listing = page(&PageRequest { token, limit: 1000 })?;
        kept.extend(listing.items.into_iter().filter_map(&keep));
        token = listing.next_token;
        if token.is_none() {
            return Ok(kept);
        }
    }
}

/// Engines probe for names, and fail on any error other than "not found".
fn hidden_as_missing(error: Error) -> Error {
    match error.kind() {
        ErrorKind::AccessDenied => Error::not_found(error.message()),
        _ => error,
    }
}

/// Hive lists what does not exist as empty.
fn or_none<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    match listed.map_err(hidden_as_missing) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed,
    }
}

fn name_pattern(text: &str) -> Result<NamePattern> {
    NamePattern::parse(&text.trim().to_lowercase())
}

/// Validates a new name, which also becomes a folder name.
fn check_name(name: &str) -> Result<()> {
    match name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_') {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "{} is not a valid object name: Hive takes letters, digits and _.",
            excerpt(name)
        ))),
    }
}

fn set_ddl_time(parameters: &mut Option<Properties>) {
    let time = parameters.get_or_insert_default().entry(DDL_TIME.into()).or_default();
    if matches!(time.as_str(), "" | "0") {
        *time = (Timestamp::now().0 / 1000).to_string();
    }
}
