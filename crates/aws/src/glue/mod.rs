//! Glue's JSON API. A handler turns one request into one catalog call, and its answer into a reply.

mod connections;
mod convert;
mod databases;
mod functions;
mod operations;
mod partition_indexes;
mod partition_json;
mod partitions;
mod search;
mod spliced_json;
mod statistics;
mod storage;
mod tables;
mod tags;
mod versions;

use lakebinder_catalog::{BatchOutcome, PageRequest};
use lakebinder_model::{AccountId, DatabaseRef, Error, Name, Result, TableRef};
use serde::Serialize;

pub(crate) use operations::{Cost, Operation, operation};

use crate::error::Code;
use crate::generated::glue as wire;

/// A reply that can be written as JSON.
trait Reply {
    fn into_json(self) -> Result<Vec<u8>>;
}

impl<T: Serialize> Reply for T {
    fn into_json(self) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(2048);
        write_json(&mut out, &self)?;
        Ok(out)
    }
}

fn write_json(out: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(out, value)
        .map_err(|error| Error::internal("The reply could not be written.").caused_by(error))
}

/// The reply of an operation that has no output.
#[derive(Serialize)]
struct Done {}

fn catalog_id(id: Option<&str>) -> Result<Option<AccountId>> {
    let parse =
        |id: &str| id.parse().map_err(|error: Error| Error::invalid(format!("CatalogId {error}")));
    id.map(parse).transpose()
}

fn database_ref(catalog: Option<String>, name: &str) -> Result<DatabaseRef> {
    Ok(DatabaseRef { catalog: catalog_id(catalog.as_deref())?, name: Name::parse(name)? })
}

fn table_ref(catalog: Option<String>, database: &str, name: &str) -> Result<TableRef> {
    Ok(TableRef { database: database_ref(catalog, database)?, name: Name::parse(name)? })
}

/// The table of a request with the usual three members.
macro_rules! table_of {
    ($request:ident) => {
        $crate::glue::table_ref($request.catalog_id, &$request.database_name, &$request.table_name)
    };
}
use table_of;

fn page(token: Option<String>, most: Option<i32>, default: usize) -> PageRequest {
    let limit = most.and_then(|most| most.try_into().ok()).unwrap_or(default);
    PageRequest { token: token.filter(|token| !token.is_empty()), limit }
}

/// Whether `AttributesToGet` asks for `attribute`. As on AWS, it must at least ask for the name.
fn asks_for(attributes: &[String], attribute: &str) -> Result<bool> {
    if !attributes.iter().any(|asked| asked == "NAME") {
        return Err(Error::invalid("AttributesToGet must include NAME."));
    }
    Ok(attributes.iter().any(|asked| asked == attribute))
}

/// Whether `ResourceShareType` takes in the caller's own objects. There are no shared ones.
fn includes_own(share_type: Option<&str>) -> Result<bool> {
    match share_type {
        Some("FEDERATED") => Err(Error::unsupported("ResourceShareType FEDERATED")),
        other => Ok(other != Some("FOREIGN")),
    }
}

fn error_detail(error: &Error) -> wire::ErrorDetail {
    wire::ErrorDetail {
        error_code: Some(Code::Catalog(error.kind()).name().to_owned()),
        error_message: Some(error.to_string()),
    }
}

/// The items of a batch that failed, each with its error.
fn failures<T>(
    items: impl IntoIterator<Item = T>,
    outcomes: BatchOutcome,
) -> impl Iterator<Item = (T, wire::ErrorDetail)> {
    items
        .into_iter()
        .zip(outcomes)
        .filter_map(|(item, outcome)| Some((item, error_detail(&outcome.err()?))))
}
