//! Statements that change Iceberg tables. Each leaves a way to draft its commit, which is drafted
//! again whenever another comes first.

mod alter;
mod create;
mod insert;
mod properties;

use lakebinder_catalog::{OpenTable, TableEdits};
use lakebinder_iceberg::{Draft, IcebergTable};
use lakebinder_model::{Error, ErrorKind, TableRef};

pub(super) use self::create::{is_iceberg, show_create};
use super::Run;
use crate::error::{Fault, Result, SqlError};
use crate::scan::metadata_failure;

pub(super) type Drafter = Box<dyn Fn() -> Result<Draft, Error>>;

impl Run<'_> {
    fn open_iceberg(&self, open: &OpenTable) -> Result<IcebergTable> {
        let table = self.session.iceberg.open(&self.session.caller, open.clone());
        let checked = table.and_then(|table| table.document.table().map(drop).map(|()| table));
        checked.map_err(|error| metadata_failure(open, error))
    }

    /// The query ends in the transaction that swaps the table's pointer.
    pub(super) fn end_with(&mut self, draft: &Drafter) -> Result<(), Error> {
        let session = self.session;
        let apply = |all: &[(&TableRef, &TableEdits)]| {
            self.ending.edits = all.first().map(|&(at, edits)| (at.clone(), edits.clone()));
            session.catalog.end_query(&session.caller, &self.query.id, &self.ending)
        };
        session.iceberg.settle(|| draft().map(|it| vec![it]), apply).map(drop)
    }
}

pub(super) fn commit_failure(error: Error) -> SqlError {
    match error.kind() {
        ErrorKind::StaleVersion => Fault::IcebergCommit.because(error.message()),
        _ => error.into(),
    }
}
