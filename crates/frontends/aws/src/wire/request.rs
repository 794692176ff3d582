//! Reads a JSON request into its type, or says what is wrong with it and where.

use lakebinder_model::{Error, excerpt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_path_to_error::Segment;

use super::{Checked, Path, Validate};
use crate::error::{AwsError, Code};

pub(crate) fn parse_request<T: DeserializeOwned + Validate>(body: &[u8]) -> Result<T, AwsError> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Code::Serialization
            .because("The request body must be a JSON object, at line 1 column 1."));
    }
    let request: T = serde_json::from_slice(body).map_err(|error| {
        // Tracking the path slows every request down, so only one that fails is read again with it.
        locate::<T, _>(&error, &mut serde_json::Deserializer::from_slice(body))
    })?;
    request.validate(&Path::Root)?;
    Ok(request)
}

/// Reads `input` again, to say where `error` arose.
pub(super) fn locate<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    error: &serde_json::Error,
    input: D,
) -> AwsError {
    let again = serde_path_to_error::deserialize::<_, T>(input);
    let segments: Vec<_> =
        again.err().map(|again| again.path().iter().cloned().collect()).unwrap_or_default();
    explain(error, &Path::Root, &segments)
}

/// The request of an operation that has no input.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

impl Validate for Nothing {
    fn validate(&self, _: &Path<'_>) -> Checked {
        Ok(())
    }
}

fn explain(error: &serde_json::Error, at: &Path<'_>, segments: &[Segment]) -> AwsError {
    match segments {
        [Segment::Seq { index }, rest @ ..] => {
            return explain(error, &Path::Item(at, *index), rest);
        }
        [Segment::Map { key }, rest @ ..] => {
            return explain(error, &Path::Member(at, &excerpt(key)), rest);
        }
        _ => {}
    }
    let text = error.to_string();
    if let Some(member) =
        text.strip_prefix("missing field `").and_then(|rest| rest.split('`').next())
    {
        return at.missing(member);
    }
    if text.starts_with("unknown field") {
        return Error::invalid(format!("The member '{at}' is unknown.")).into();
    }
    // What comes before "expected" quotes the value, which may be a secret.
    Code::Serialization.because(match text.rsplit_once(", expected ") {
        Some((_, expected)) if expected.starts_with("struct ") => {
            format!("The member '{at}' must be an object.")
        }
        Some((_, expected)) if error.is_data() => format!("The member '{at}' must be {expected}."),
        _ => format!("The request body is not valid JSON: {text}."),
    })
}
