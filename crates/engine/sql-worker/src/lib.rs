//! Query workers: the processes that plan, optimise and execute queries with Trino's or Redshift's meaning, on DataFusion.
//!
//! A worker has no store and no key. It asks the server what a name stands for and which files to read, and sends it
//! rows and the bytes of new files. The [`Pool`] starts and kills the workers of one machine, and [`remote`] spreads a
//! query over the pools of several.

mod channel;
mod execution;
mod link;
mod plan;
mod pool;
mod process;
pub mod protocol;
pub mod remote;
mod statement;

pub use pool::{Launcher, Lease, PROCESS_ARGUMENT, Pool, PoolSettings};
pub use process::{STACK_BYTES, lower_thread_priority, run_process};
