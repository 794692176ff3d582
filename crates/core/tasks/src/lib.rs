//! Background work. A task is a row in the store, named by a kind and a key, and a kind of work is one [`Handler`].
//!
//! A [`Runner`] claims each task that is due, renews its lease while the handler runs, retries it with a backoff
//! if it fails, and counts it in the metrics. If a node dies, its leases run out and other nodes take its tasks.
//! So a handler may run again after any step, and each of its writes checks the [`Lease`] in the same transaction.

mod cancellation;
mod handler;
mod metrics;
mod queue;
mod runner;
#[cfg(test)]
mod tests;
mod worker;

pub use cancellation::CancellationToken;
pub use handler::{DEFAULT_LEASE, Handler, Next, Task, TaskKind, Trigger};
pub use lakebinder_store::Lease;
pub use queue::{TaskQueue, while_repeating};
pub use runner::{PeriodicTask, Runner};
