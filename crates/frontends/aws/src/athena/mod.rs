//! Athena, in both of its protocols.

mod catalogs;
mod metadata;
mod operations;
mod queries;
mod saved;
mod tags;
mod work_groups;

use lakebinder_athena::StartError;
use lakebinder_model::{Error, ErrorKind, Result, WorkGroup};

pub(crate) use operations::OPERATIONS;

use crate::error::{AwsError, Code};
use crate::generated::athena as wire;

const ENGINE: &str = "Athena engine version 3";

/// The id, if the call asks how a query stands.
pub(crate) fn polled_query(
    operation: &crate::operations::Operation,
    body: &[u8],
) -> Option<String> {
    let request = (operation.name == "GetQueryExecution")
        .then(|| serde_json::from_slice::<wire::GetQueryExecutionInput>(body))?;
    Some(request.ok()?.query_execution_id)
}

fn work_group(name: Option<String>) -> String {
    name.unwrap_or_else(|| WorkGroup::PRIMARY.to_owned())
}

fn checked_engine(selected: Option<String>) -> Result<Option<String>> {
    match selected.as_deref() {
        None | Some("AUTO" | ENGINE) => Ok(selected),
        Some(other) => Err(Error::unsupported(&format!("The engine version '{other}'"))),
    }
}

fn engine_version(selected: Option<String>) -> wire::EngineVersion {
    wire::EngineVersion {
        selected_engine_version: selected.or(Some("AUTO".into())),
        effective_engine_version: Some(ENGINE.into()),
    }
}

type Listed<T> = Option<Vec<T>>;

/// What a batch found, and the rest with a code and a message each. Only what is missing is passed over.
fn each_of<T, U>(
    names: Vec<String>,
    get: impl Fn(&str) -> Result<T>,
    unprocessed: impl Fn([Option<String>; 3]) -> U,
) -> Result<(Listed<T>, Listed<U>)> {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for name in names {
        match get(&name) {
            Err(error) if error.kind() == ErrorKind::NotFound => missing
                .push(unprocessed([name, "INVALID_INPUT".into(), error.to_string()].map(Some))),
            item => found.push(item?),
        }
    }
    Ok((Some(found), Some(missing)))
}

/// For the calls that have an error of their own for what is missing.
fn missing_as(name: &'static str) -> impl Fn(Error) -> AwsError {
    move |error| match error.kind() {
        ErrorKind::NotFound => Code::Special(name).because(error.message()),
        _ => error.into(),
    }
}

impl From<StartError> for AwsError {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Malformed(error) => {
                Code::MalformedQuery.because(error.message_with_position())
            }
            StartError::TooMany(message) => {
                Code::Special("TooManyRequestsException").because(message)
            }
            StartError::Catalog(error) => error.into(),
        }
    }
}
