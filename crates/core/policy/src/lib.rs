//! Decides what a principal may do, from facts that it is handed. Nothing here does I/O.

pub mod iam;
pub mod lake;
