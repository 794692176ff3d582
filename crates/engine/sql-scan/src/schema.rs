//! Reads tables. A scan applies the caller's effective policy itself, so that nothing above it in a
//! plan, however that is optimised, ever has a hidden row or cell.

mod conform;
mod estimate;
mod exec;
mod files;
mod iceberg;
mod key_set;
mod listed;
mod partitions;
mod policy;
mod projection;
mod readers;
mod sieve;
mod table;
mod test;

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};

pub(crate) use self::estimate::Spread;
pub(crate) use self::exec::ScanExec;
pub(crate) use self::files::{Places, data_files, storage_failure};
pub(crate) use self::iceberg::{AsOf, HISTORIES, history, metadata_failure};
pub(crate) use self::key_set::KeySet;
pub(crate) use self::listed::ListedRows;
pub(crate) use self::partitions::{key_filter, partition_values};
pub(crate) use self::policy::{hides_rows, sees_every_cell};
pub(crate) use self::readers::Footers;
pub(crate) use self::table::{Table, TableScan};
pub(crate) use self::test::Test;
use crate::types::Type;

/// The columns of one use of a table, under the names that its plan has for them.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    schema: SchemaRef,
    kinds: Vec<Type>,
}

impl Shape {
    pub fn new(columns: Vec<(String, Type)>) -> Self {
        let fields: Vec<_> =
            columns.iter().map(|(name, kind)| Field::new(name, kind.arrow(), true)).collect();
        Self {
            schema: Arc::new(Schema::new(fields)),
            kinds: columns.into_iter().map(|(_, kind)| kind).collect(),
        }
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn find(&self, name: &str) -> Option<(usize, &Type)> {
        self.schema.index_of(name).ok().map(|position| (position, &self.kinds[position]))
    }

    fn projected(&self, projection: Option<&Vec<usize>>) -> Vec<usize> {
        projection.cloned().unwrap_or_else(|| (0..self.kinds.len()).collect())
    }
}
