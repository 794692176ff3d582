//! The JSON encoding.

use lakebinder_model::{Error, RequestContext, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Validate, parse_request};
use crate::error::AwsError;

pub(crate) struct Json;

impl Json {
    pub fn parse<T: DeserializeOwned + Validate>(body: &[u8]) -> Result<T, AwsError> {
        parse_request(body)
    }

    pub fn render(reply: impl Reply, _: &RequestContext) -> Result<Vec<u8>> {
        reply.into_json()
    }
}

/// A reply that can be written as JSON.
pub(crate) trait Reply {
    fn into_json(self) -> Result<Vec<u8>>;
}

impl<T: Serialize> Reply for T {
    fn into_json(self) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(2048);
        write_json(&mut out, &self)?;
        Ok(out)
    }
}

pub(crate) fn write_json(out: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(out, value).map_err(serialization_error)
}

pub(super) fn serialization_error(cause: serde_json::Error) -> Error {
    Error::internal("The reply could not be written.").caused_by(cause)
}

/// The reply of an operation that has no output.
#[derive(Serialize)]
pub(crate) struct Done {}
