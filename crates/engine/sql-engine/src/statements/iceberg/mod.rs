//! Statements that change Iceberg tables. Each leaves a function that builds the table's new metadata,
//! which runs again whenever another commit comes first.

mod alter;
mod create;
mod insert;
mod properties;

use lakebinder_catalog::{OpenTable, TableEdits};
use lakebinder_iceberg::{Draft, IcebergTable};
use lakebinder_model::{Error, ErrorKind, Table, TableRef};
use lakebinder_sql_scan::iceberg::metadata_failure;
use lakebinder_sql_syntax::ast::{AlterTableAction, CreateTableAs, ObjectName, Query};
use lakebinder_sql_syntax::{At, ErrorCode, Result};

use super::Execution;
use super::format::{ApplyEdits, TableCommit, TableStatements};
use crate::session::Session;

pub(super) struct IcebergStatements;

impl TableStatements for IcebergStatements {
    fn create_as(
        &self,
        run: &mut Execution<'_>,
        at: TableRef,
        create: &CreateTableAs,
    ) -> Result<()> {
        run.create_iceberg_as(&at, create)
    }

    fn insert(
        &self,
        run: &mut Execution<'_>,
        name: &ObjectName,
        open: &OpenTable,
        columns: Option<&[String]>,
        query: &Query,
    ) -> Result<()> {
        run.insert_iceberg(open, columns, query).at(name.at)
    }

    fn alter(
        &self,
        run: &mut Execution<'_>,
        open: OpenTable,
        alteration: &AlterTableAction,
    ) -> Result<()> {
        run.alter_iceberg(&open, alteration)
    }

    fn show_create(
        &self,
        run: &Execution<'_>,
        name: &ObjectName,
        shown: &Table,
    ) -> Result<Vec<String>> {
        create::show_create(run, &run.session.open_named(name)?, shown)
    }
}

impl Execution<'_> {
    fn open_iceberg(&self, open: &OpenTable) -> Result<IcebergTable> {
        let table = self.session.iceberg.open(&self.session.caller, open.clone());
        let checked = table.and_then(|table| table.document.table().map(drop).map(|()| table));
        checked.map_err(|error| metadata_failure(open, error))
    }

    /// Leaves a commit for the end of the statement. `build` makes the new metadata for each attempt.
    fn commit_metadata(&mut self, build: impl Fn() -> Result<Draft, Error> + 'static) {
        self.pending_commit = Some(Box::new(MetadataCommit(build)));
    }
}

struct MetadataCommit<F>(F);

impl<F: Fn() -> Result<Draft, Error>> TableCommit for MetadataCommit<F> {
    fn commit(self: Box<Self>, session: &Session, apply: &mut ApplyEdits<'_>) -> Result<()> {
        let swap_pointer = |all: &[(&TableRef, &TableEdits)]| {
            apply(all.first().map(|&(at, edits)| (at.clone(), edits.clone())))
        };
        let committed =
            session.iceberg.commit_with_retry(|| self.0().map(|it| vec![it]), swap_pointer);
        committed.map(drop).map_err(|error| match error.kind() {
            ErrorKind::StaleVersion => ErrorCode::IcebergCommit.because(error.message()),
            _ => error.into(),
        })
    }
}
