//! The catalog's plain types. Nothing here does I/O or knows a wire or storage format.
//!
//! A `…Definition` is what a caller writes; the type without the suffix adds what the catalog
//! keeps beside it. Optional lists and maps stay optional, because clients tell absent from empty.

mod account;
mod audit;
mod audit_names;
mod caller;
mod change;
mod classifier;
mod column_history;
mod compacted;
mod connection;
mod crawler;
mod database;
mod decimal;
mod encryption;
mod error;
pub mod filter;
mod function;
mod grant;
mod iam;
pub mod jobs;
mod key_value;
mod lake_formation;
mod lineage;
mod location;
mod lock;
mod name;
mod name_pattern;
mod object;
mod optimizer;
mod partition;
mod permissions;
mod query;
pub mod redshift;
mod registry;
mod row_format;
mod schedule;
mod stack;
mod statistics;
mod storage;
mod table;
mod timestamp;
mod view;
pub mod words;

pub use account::*;
pub use audit::*;
pub use caller::*;
pub use change::*;
pub use classifier::*;
pub use column_history::*;
pub use compacted::*;
pub use connection::*;
pub use crawler::*;
pub use database::*;
pub use decimal::*;
pub use encryption::*;
pub use error::*;
pub use function::*;
pub use grant::*;
pub use iam::*;
pub use key_value::*;
pub use lake_formation::*;
pub use lineage::*;
pub use location::*;
pub use lock::*;
pub use name::*;
pub use name_pattern::*;
pub use object::*;
pub use optimizer::*;
pub use partition::*;
pub use permissions::*;
pub use query::*;
pub use registry::*;
pub use row_format::*;
pub use schedule::*;
pub use stack::*;
pub use statistics::*;
pub use storage::*;
pub use table::*;
pub use timestamp::*;
pub use view::*;

/// Free-form text pairs: parameters, connection properties and tags.
pub type Properties = std::collections::BTreeMap<String, String>;
