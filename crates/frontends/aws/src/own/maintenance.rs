//! The doctor and compaction.

use lakebinder_maintenance::{CompactRequest, Compacted, DoctorReport, DoctorRequest};
use lakebinder_model::{Caller, Result};

use crate::operations::Backend;

pub(super) fn run_doctor(
    backend: &Backend,
    caller: &Caller,
    request: DoctorRequest,
) -> Result<DoctorReport> {
    backend.maintenance.run_doctor(caller, &request)
}

pub(super) fn compact_table(
    backend: &Backend,
    caller: &Caller,
    request: CompactRequest,
) -> Result<Compacted> {
    backend.maintenance.compact(caller, &request)
}
