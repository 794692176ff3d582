//! Who may reach which files.
//!
//! `claims` checks and records where a table points; `permit` is the one check that everything
//! must pass before it touches a file.

mod claims;
mod permit;
mod places;
mod pointers;

pub(crate) use claims::put_claims;
pub use permit::{FileAction, Permit};
pub use places::LakeRoot;
pub(crate) use places::{Roots, resolve};
pub(crate) use pointers::{partition_locations, table_locations};
