//! What backups, the doctor, compaction and the sweep ask of the catalog.

mod backup;
mod compactions;
mod doctor;
mod sweep;

use crate::facade::facade;
pub use compactions::COMPACTION_TASK;

facade! {
    /// The steps of a backup, the doctor and a compaction that act as their caller.
    maintenance: MaintenanceApi;
}
