//! Looks after a lake, as a caller like any other. A call works for a few seconds and says where to go on.

mod compact;
mod doctor;
mod failed_writes;
mod places;

use std::time::Duration;

use lakebinder_catalog::Catalog;
use lakebinder_lake::Lake;
use lakebinder_model::Caller;

pub use compact::{CompactRequest, Compacted, CompactedFolder, finish_compaction};
pub use doctor::{DoctorRequest, Examined, FINDING_KINDS, Finding};
pub use failed_writes::remove_failed_writes;

/// After this long, a call starts nothing new.
const TURN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Upkeep<'a> {
    pub catalog: &'a Catalog,
    pub lake: &'a Lake,
    pub caller: &'a Caller,
}
