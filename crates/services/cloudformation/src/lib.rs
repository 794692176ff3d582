//! CloudFormation. A stack makes the calls that its caller could have made, through [`Api`], and
//! so has that caller's rights and no others.

mod evaluate;
mod kinds;
mod parameters;
mod plan;
mod requests;
mod run;
mod template;
mod yaml;

use lakebinder_catalog::CallerWithin;
use lakebinder_model::{Caller, Result};
use serde_json::Value;

pub use parameters::{Declared, GivenParameter, MASK};
pub use requests::{NO_CHANGES, Request, Stacks};
pub use run::StackHandler;
pub use template::Template;

/// The AWS API of this server.
pub trait Api {
    fn call(
        &self,
        caller: &Caller,
        service: &str,
        operation: &str,
        request: &Value,
    ) -> Result<Value>;

    /// A call of Lake Formation that changes a grant, a tag or a filter, as part of a larger transaction.
    fn call_within(
        &self,
        caller: &CallerWithin<'_>,
        operation: &str,
        request: &Value,
    ) -> Result<()>;
}

/// The members of an object. Any other value has none.
fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
