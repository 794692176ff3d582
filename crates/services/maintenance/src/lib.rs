//! Lake maintenance, with the caller's permissions. A call works for a few seconds and returns a token to resume from.

mod compact;
mod doctor;
mod failed_writes;
mod locations;
mod scheduled;

use std::time::Duration;

use lakebinder_catalog::System;
use lakebinder_lake::Lake;
use lakebinder_model::{Caller, Result};

pub use compact::{CompactRequest, Compacted, CompactedFolder, CompactionHandler};
pub use doctor::{DoctorReport, DoctorRequest, Finding};
pub use scheduled::DoctorHandler;

/// After this long, a call starts nothing new.
const CALL_TIME_BUDGET: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Maintenance {
    system: System,
    lake: Lake,
}

impl Maintenance {
    pub fn new(system: System, lake: Lake) -> Self {
        Self { system, lake }
    }

    pub fn run_doctor(&self, caller: &Caller, request: &DoctorRequest) -> Result<DoctorReport> {
        self.call(caller).examine(request)
    }

    pub fn compact(&self, caller: &Caller, request: &CompactRequest) -> Result<Compacted> {
        self.call(caller).compact(request)
    }

    fn call<'a>(&'a self, caller: &'a Caller) -> MaintenanceCall<'a> {
        MaintenanceCall { system: &self.system, lake: &self.lake, caller }
    }
}

/// One caller's run of the doctor or of a compaction.
#[derive(Clone, Copy)]
struct MaintenanceCall<'a> {
    system: &'a System,
    lake: &'a Lake,
    caller: &'a Caller,
}
