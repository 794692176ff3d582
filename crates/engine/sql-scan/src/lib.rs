//! Reads and writes the files of tables: table formats, pruning, file readers and file writers.
//!
//! The server opens a [`TableSource`], which finds the files of a table and gives access to each. A query worker has
//! only the table's [`TableSpec`] and those files. Its scan applies the caller's row and cell policy itself, so nothing
//! above it in a plan, however that is optimised, ever has a hidden row or cell.

mod conform;
mod context;
pub mod delta;
mod dynamic_filter;
mod estimate;
mod exec;
mod field_names;
mod files;
mod format;
mod hive;
pub mod iceberg;
mod in_memory;
mod permits;
mod policy;
mod pruning;
mod pushdown;
mod readers;
mod schema;
mod session;
mod source;
mod spill;
mod storage;
mod table;
pub mod write;

pub use context::{ScanContext, ScanServer, WantedFiles};
pub use dynamic_filter::{DynamicFilter, DynamicFilters, FilterId, FilterPart};
pub use estimate::ColumnEstimate;
pub use exec::{ScanExec, ScanSpec};
pub use files::DataFile;
pub use format::{AsOf, METADATA_TABLES, MetadataTable, TableFormat};
pub use hive::{Buckets, OwnObject, data_files, key_filter, partition_values, templated_location};
pub use in_memory::{InMemoryTable, Rows};
pub use permits::{LocationPermits, storage_failure};
pub use policy::{hides_rows, sees_every_cell};
pub use pruning::PruningPredicate;
pub use pushdown::pushable_column;
pub use readers::{BATCH_ROWS, FooterCache};
pub use schema::ScanSchema;
pub use session::{QueryContext, ScanSession};
pub use source::TableSource;
pub use spill::SpillFile;
pub use storage::{StorageFormat, check_is_hive};
pub use table::{
    FILE_NUMBER, ROW_ID, ROW_POSITION, ROW_SEQUENCE, Table, TableColumn, TableScan, TableSpec,
};
