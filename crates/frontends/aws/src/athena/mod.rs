//! Athena, in both of its protocols.

mod catalogs;
mod encryption;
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

/// Returns the items found, and a code and message for each missing one. Any other error fails the batch.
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

/// Maps `NotFound` to the exception that the operation declares for it.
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
