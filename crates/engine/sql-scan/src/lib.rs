//! Reads and writes the files of tables: table formats, pruning, file readers and file writers.
//!
//! A scan applies the caller's row and cell policy itself, so nothing above it in a plan, however that is
//! optimised, ever has a hidden row or cell. [`TableFormat`] chooses the reader of a table format.

mod conform;
mod context;
mod dynamic_filter;
mod estimate;
mod exec;
mod field_names;
mod files;
mod format;
mod hive;
pub mod iceberg;
mod in_memory;
mod policy;
mod pruning;
mod pushdown;
mod readers;
mod schema;
mod storage;
mod table;
pub mod write;

pub use context::{QueryContext, ScanSession};
pub use dynamic_filter::DynamicFilter;
pub use estimate::ColumnEstimate;
pub use exec::ScanExec;
pub use files::{LocationPermits, storage_failure};
pub use format::{AsOf, METADATA_TABLES, MetadataTable, TableFormat};
pub use hive::{data_files, key_filter, partition_values};
pub use in_memory::InMemoryTable;
pub use policy::{hides_rows, sees_every_cell};
pub use pruning::PruningPredicate;
pub use readers::FooterCache;
pub use schema::ScanSchema;
pub use storage::{StorageFormat, check_is_hive};
pub use table::{Table, TableColumn, TableScan};
