//! Plans, optimises and runs SQL statements with Trino's meaning, on DataFusion. It knows no protocol.
//!
//! [`Engine::describe`] gives the columns of a statement, and [`Engine::execute`] runs it for a [`Frontend`],
//! which takes the batches and commits the change. A statement is a caller like any other: it reaches tables
//! through the catalog, and files through permits.

mod audit;
mod engine;
mod execution;
mod frontend;
mod plan;
mod session;
mod statements;

pub use engine::{Engine, EngineSettings, StatementRequest};
pub use execution::{STACK_BYTES, lower_thread_priority};
pub use frontend::{Change, Frontend, OutputColumn, Summary};
pub use lakebinder_sql_scan::QueryContext;
