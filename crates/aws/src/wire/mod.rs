//! What the generated types are made of: scalars, validation rules, and reading a request.

mod path;
mod request;
mod rules;
mod scalars;

pub(crate) use path::*;
pub(crate) use request::*;
pub(crate) use rules::*;
pub(crate) use scalars::*;
