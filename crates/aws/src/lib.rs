//! The AWS door: Glue and STS over HTTP, signed with SigV4.
//!
//! It parses, authenticates, calls the catalog and renders the reply. It holds no rule.

mod body;
mod door;
mod error;
mod generated {
    pub mod glue;
}
mod glue;
mod sign_in;
mod sigv4;
mod sts;
mod wire;
mod workers;

pub use door::{Door, DoorSettings};
pub use sign_in::{AccessKey, AuthMode};
