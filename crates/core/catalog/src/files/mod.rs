//! Who may access which files.
//!
//! `claims` checks and records where a table points; `permit` is the one check that everything
//! must pass before it touches a file.

mod claims;
mod encryption;
mod leftovers;
mod location_access;
mod locations;
mod open_table;
mod permit;
mod pointers;
mod query_ids;
mod unregistered;
pub(crate) mod writes;

use crate::facade::facade;
pub(crate) use claims::{counts_for, put_claims};
pub use encryption::EncryptionSupport;
pub(crate) use leftovers::{FileProbe, is_emptied};
pub(crate) use location_access::client_actions;
pub use location_access::{ClientTable, LocationAccess};
pub use locations::{LakeRoot, NATIVE_BUCKET};
pub(crate) use locations::{Roots, resolve};
pub use open_table::OpenTable;
pub(crate) use permit::TableContext;
pub use permit::{FileAction, Permit};
pub use pointers::named_locations;
pub(crate) use pointers::named_partition_locations;
pub(crate) use pointers::table_locations;
pub(crate) use query_ids::{QueryIds, ResultFile};
pub use query_ids::{TABLE_AS_RESULT, UNLOADED_AS_RESULT};
pub use writes::{FailedWrite, STATEMENT_TASK, UncommittedWrites, WriteLog, WriteSnapshot};

facade! {
    /// Permits for files, and tables that are opened in order to read them.
    files: FilesApi;
}
