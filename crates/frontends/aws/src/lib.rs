//! The AWS door: Glue, Lake Formation, Athena, IAM, STS, Organizations, RAM, CloudTrail and
//! CloudFormation over HTTP, signed with SigV4, and the Iceberg REST catalog.
//!
//! It parses, authenticates, calls the catalog and renders the reply. It holds no rule.

mod athena;
mod backup;
mod body;
mod cloudformation;
mod cloudtrail;
mod door;
mod error;
mod eventbridge;
mod exchange;
mod generated {
    pub mod athena;
    pub mod cloudformation;
    pub mod cloudtrail;
    pub mod glue;
    pub mod iam;
    pub mod lakeformation;
    pub mod organizations;
    pub mod ram;
    pub mod sts;
}
mod glue;
mod iam;
mod iceberg;
mod in_process;
mod lakeformation;
mod members;
mod operations;
mod organizations;
mod own;
mod parameters;
mod ram;
mod service;
mod sign_in;
mod sigv4;
mod sts;
mod vending;
mod wire;
mod workers;

pub use door::{Door, DoorSettings};
pub use eventbridge::events_of;
pub use glue::inputs;
pub use lakebinder_sigv4::AccessKey;
pub use own::shapes;
pub use sigv4::sign;
