//! Runs SQL statements with Trino's or Redshift's meaning. It knows no protocol.
//!
//! [`Engine::describe`] gives the columns of a statement, and [`Engine::execute`] runs it for a [`Frontend`],
//! which takes the batches and commits the change. A statement is a caller like any other: it reaches tables
//! through the catalog, and files through permits. Here names are resolved, rights checked and changes committed.
//! Every query and expression is planned and run in a worker process.

mod audit;
mod engine;
mod frontend;
pub mod redshift;
mod session;
mod statements;
mod table_files;
mod view_text;
mod worker;

pub use engine::{Description, Engine, EngineSettings, StatementRequest};
pub use frontend::{Change, Frontend, OutputColumn, Rewritten, Summary};
pub use lakebinder_sql_scan::QueryContext;
pub use lakebinder_sql_worker::remote::{Cluster, ClusterSettings};
pub use lakebinder_sql_worker::{Launcher, PoolSettings, STACK_BYTES, lower_thread_priority};
pub use session::{all_pages, if_visible};
pub use table_files::{TableFile, TableFiles};
pub use worker::InputsDigest;
