//! Who may reach which files.
//!
//! `claims` checks and records where a table points; `permit` is the one check that everything
//! must pass before it touches a file.

mod claims;
mod left_overs;
mod permit;
mod places;
mod pointers;
mod reach;
mod unregistered;

pub(crate) use claims::{counts_for, put_claims};
pub(crate) use left_overs::{FileProbe, is_emptied};
pub(crate) use permit::Through;
pub use permit::{FileAction, Permit};
pub use places::LakeRoot;
pub(crate) use places::{Roots, resolve};
pub use pointers::named_places;
pub(crate) use pointers::table_locations;
pub use reach::{EngineRequest, Reach};
