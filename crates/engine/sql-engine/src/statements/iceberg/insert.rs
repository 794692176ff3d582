//! INSERT into an Iceberg table: rows go into new data files, which a new snapshot appends.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use lakebinder_catalog::{FileAction, OpenTable};
use lakebinder_iceberg::IcebergTable;
use lakebinder_iceberg::spec::DataFile;
use lakebinder_lake::Folder;
use lakebinder_sql_scan::iceberg::{default_value, of_iceberg};
use lakebinder_sql_scan::storage_failure;
use lakebinder_sql_scan::write::{IcebergFile, IcebergLayout};
use lakebinder_sql_syntax::ast::Query;
use lakebinder_sql_syntax::{ErrorCode, Result, unsupported};

use crate::plan::{Planner, Relation};
use crate::statements::Execution;
use crate::statements::insert::{
    MAX_BUFFERED_BYTES, MAX_PARTITIONS, Target, arranged, too_many_partitions,
};

impl Execution<'_> {
    pub(super) fn insert_iceberg(
        &mut self,
        open: &OpenTable,
        named: Option<&[String]>,
        query: &Query,
    ) -> Result<()> {
        let (table, mut planner) = (self.open_iceberg(open)?, self.planner());
        let rows = planner.plan(query)?;
        let (files, prefix) = self.write_iceberg(&table, planner, rows, named)?;
        self.commit_metadata(move || {
            table.latest()?.draft_append(table.document.table()?, &files, &prefix)
        });
        Ok(())
    }

    /// Also returns what the names of the files start with.
    pub(super) fn write_iceberg(
        &mut self,
        table: &IcebergTable,
        mut planner: Planner<'_>,
        rows: Relation,
        named: Option<&[String]>,
    ) -> Result<(Vec<DataFile>, String)> {
        let (metadata, mut targets) = (table.document.table()?, Vec::new());
        if metadata.properties().contains_key("encryption.key-id") {
            return unsupported("Writing an encrypted Iceberg table");
        }
        for field in metadata.current_schema().as_struct().fields() {
            let name = field.name.to_lowercase();
            let kind = of_iceberg(&field.field_type)
                .or_else(|what| unsupported(format!("Writing {what}, as in column {name},")))?;
            let default = default_value(&field.write_default, &kind);
            let default = default
                .map_or_else(|| unsupported(format!("The nested default of column {name}")), Ok)?;
            targets.push(Target { name, kind, default });
        }
        let fields = arranged(&rows, &targets, named)?;
        let plan = self.prepare(&planner.project(rows.plan, fields)?)?;
        let (layout, kinds) =
            (IcebergLayout::new(metadata)?, Vec::from_iter(targets.into_iter().map(|it| it.kind)));

        let url = table.data_folder()?;
        let (permit, real) = table.files.permit(&url, FileAction::Write)?;
        let folder = Folder::of(&permit)
            .descendant(&real)
            .ok_or_else(|| ErrorCode::Denied.because(format!("Access to {url} is denied")))?;
        let (for_manifests, manifests) =
            table.files.permit(&table.manifest_folder()?, FileAction::WriteMetadata)?;
        self.frontend.record_write(&[(&permit, &real), (&for_manifests, &manifests)])?;
        let (session, executor, prefix) =
            (self.session, self.executor, self.frontend.file_prefix(&real));
        let (mut open, mut started, mut files) =
            (HashMap::<_, (String, IcebergFile)>::new(), 0, Vec::new());
        // No reader finds a file before the commit names it.
        let mut close = |(name, file): (String, IcebergFile)| {
            let (upload, described) = layout.close(file, format!("{url}/{name}"))?;
            files.push(described);
            self.finish_file(upload)
        };
        executor.run(session, &plan, |batch| {
            for (partition, rows) in layout.by_partition(&batch, &kinds)? {
                let is_at_limit = open.len() == MAX_PARTITIONS;
                let mut entry = match open.entry(partition) {
                    Entry::Occupied(entry) => entry,
                    Entry::Vacant(_) if is_at_limit => return too_many_partitions(),
                    Entry::Vacant(entry) => {
                        let name = format!("{prefix}-{started:05}.parquet");
                        let upload = session
                            .lake
                            .create(&folder, &name)
                            .map_err(|error| storage_failure(&url, &error))?;
                        started += 1;
                        let file = layout.start(upload, entry.key().clone())?;
                        entry.insert_entry((name, file))
                    }
                };
                entry.get_mut().1.write(&rows)?;
                if layout.is_full(&entry.get().1) {
                    close(entry.remove())?;
                }
            }
            if open.values().map(|(_, file)| file.buffered()).sum::<usize>() > MAX_BUFFERED_BYTES {
                open.values_mut().try_for_each(|(_, file)| file.flush())?;
            }
            Ok(())
        })?;
        open.into_values().try_for_each(close)?;
        let count = files.iter().map(DataFile::record_count).sum::<u64>();
        self.report(count as usize, files.iter().map(|it| it.file_path().to_owned()).collect())?;
        Ok((files, prefix))
    }
}
