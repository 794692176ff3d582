//! INSERT into an Iceberg table: rows go into new data files, which a new snapshot appends.

use lakebinder_catalog::OpenTable;
use lakebinder_iceberg::{IcebergTable, SnapshotChange};
use lakebinder_sql_scan::write::{IcebergTarget, WriteSpec};
use lakebinder_sql_syntax::Result;
use lakebinder_sql_syntax::ast::Query;
use lakebinder_sql_worker::protocol::Target;

use super::files::kinds_of;
use crate::statements::Execution;

impl Execution<'_> {
    pub(super) fn insert_iceberg(
        &mut self,
        open: &OpenTable,
        named: Option<&[String]>,
        query: &Query,
    ) -> Result<()> {
        let table = self.open_iceberg(open)?;
        let targets = self.declared_targets(table.document.table()?)?;
        self.worker.plan_insert(query, &targets, named)?;
        let (lineage, change) =
            (self.written_lineage(&targets)?, self.append_rows(&table, &targets)?);
        self.commit_snapshot(table.into(), change, lineage);
        Ok(())
    }

    pub(in crate::statements) fn iceberg_targets(&self, open: &OpenTable) -> Result<Vec<Target>> {
        self.declared_targets(self.open_iceberg(open)?.document.table()?)
    }

    /// Writes the rows of the query that was planned, which has the columns `targets`.
    pub(super) fn append_rows(
        &mut self,
        table: &IcebergTable,
        targets: &[Target],
    ) -> Result<SnapshotChange> {
        let spec =
            WriteSpec::Iceberg(IcebergTarget::new(table.document.table()?, kinds_of(targets))?);
        let mut files = self.begin_files(table, None)?;
        self.write_rows(&mut files, spec)?;
        self.report(files.data_files().map(|it| it.rows as usize).sum(), files.urls())?;
        Ok(SnapshotChange { prefix: files.prefix, added: files.added, ..SnapshotChange::default() })
    }
}
