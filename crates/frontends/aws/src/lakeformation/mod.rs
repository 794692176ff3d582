//! Lake Formation's REST API.

mod assignments;
mod credentials;
mod expressions;
mod filters;
mod locations;
mod operations;
mod opt_ins;
mod permissions;
mod resource;
mod settings;
mod tags;
mod within;

use lakebinder_model::{AccountId, Caller, Error, Grantee, Result};

pub(crate) use operations::OPERATIONS;
pub(crate) use within::call_within;

use crate::error::Code;
use crate::generated::lakeformation as wire;
use crate::members::{catalog_id, page};
use crate::wire::{Done, Seconds};

fn catalog_or_own(id: Option<&str>, caller: &Caller) -> Result<AccountId> {
    Ok(catalog_id(id)?.unwrap_or(caller.account()))
}

fn required<T>(member: Option<T>, name: &str) -> Result<T> {
    member.ok_or_else(|| Error::invalid(format!("{name} is required.")))
}

fn identifier(principal: &wire::DataLakePrincipal) -> Result<&str> {
    required(principal.data_lake_principal_identifier.as_deref(), "DataLakePrincipalIdentifier")
}

fn grantee(principal: &wire::DataLakePrincipal) -> Result<Grantee> {
    Grantee::parse(identifier(principal)?)
}

fn render_principal(identifier: impl ToString) -> wire::DataLakePrincipal {
    wire::DataLakePrincipal { data_lake_principal_identifier: Some(identifier.to_string()) }
}

/// The items of a batch that failed, each with its error.
fn failures<T>(
    items: Vec<T>,
    outcomes: Vec<Result<()>>,
) -> impl Iterator<Item = (Option<T>, Option<wire::ErrorDetail>)> {
    items.into_iter().zip(outcomes).filter_map(|(item, outcome)| {
        let error = outcome.err()?;
        let code = Code::Catalog(error.kind()).name().to_owned();
        Some((
            Some(item),
            Some(wire::ErrorDetail {
                error_code: Some(code),
                error_message: Some(error.to_string()),
            }),
        ))
    })
}
