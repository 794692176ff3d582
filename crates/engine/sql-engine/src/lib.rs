//! Athena's SQL. Statements are parsed and planned here, with Trino's meaning, and run on DataFusion.
//!
//! A query is a caller like any other: it reaches tables through the catalog, and files through permits.

mod engine;
mod error;
mod execution;
mod functions;
mod plan;
mod results;
mod scan;
mod session;
mod statements;
mod storage;
mod syntax;
mod types;
mod write;

pub use engine::{Engine, EngineSettings, Refusal, Validator, check_preparable};
pub use error::{Fault, Position, SqlError};
pub use results::ResultPage;
pub use syntax::split_statements;
