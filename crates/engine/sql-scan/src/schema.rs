//! The columns that a scan gives.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use lakebinder_sql_functions::ToArrow;
use lakebinder_sql_syntax::Type;

/// The columns of one use of a table, under the names that its plan has for them.
#[derive(Clone, Debug)]
pub struct ScanSchema {
    pub(crate) schema: SchemaRef,
    pub(crate) kinds: Vec<Type>,
}

impl ScanSchema {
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

    pub(crate) fn find(&self, name: &str) -> Option<(usize, &Type)> {
        self.schema.index_of(name).ok().map(|position| (position, &self.kinds[position]))
    }

    pub(crate) fn projected(&self, projection: Option<&Vec<usize>>) -> Vec<usize> {
        projection.cloned().unwrap_or_else(|| (0..self.kinds.len()).collect())
    }
}
