//! DELETE, UPDATE, MERGE and TRUNCATE. One query writes the new rows and finds the old ones. Those are then removed with
//! their file, by a delete file, or by a copy of their file without them.

use std::sync::Arc;

use lakebinder_iceberg::spec::{FormatVersion, TableMetadata};
use lakebinder_iceberg::{
    AllowedDeletes, Content, DELETE_FILE_THRESHOLD, Entry, Filter, PlannedFile, ReadSet, Removal,
    SnapshotChange,
};
use lakebinder_model::{Permissions, excerpt};
use lakebinder_sql_scan::TableSpec;
use lakebinder_sql_scan::iceberg::{ChangedTable, Positions, TableRead};
use lakebinder_sql_scan::write::{DeleteFormat, IcebergTarget, WriteSpec};
use lakebinder_sql_syntax::ast::{ObjectName, RowChange};
use lakebinder_sql_syntax::{ErrorCode, Result};

use super::files::{NewFiles, kinds_of};
use crate::statements::Execution;

/// What the same commit takes over REST.
pub(crate) fn permissions_for(change: &RowChange) -> Permissions {
    if change.only_inserts() {
        Permissions::INSERT
    } else {
        Permissions::INSERT | Permissions::DELETE
    }
}

/// Whether a property such as `write.merge.mode` has the second of its two values. The first is the default.
fn is_chosen(table: &TableMetadata, change: &RowChange, setting: &str) -> Result<bool> {
    let name = format!("write.{}.{setting}", change.verb().to_lowercase());
    let [usual, other] = super::properties::choices_of(&name).unwrap_or_default();
    match table.properties().get(&name) {
        Some(value) if value.eq_ignore_ascii_case(other) => Ok(true),
        Some(value) if !value.eq_ignore_ascii_case(usual) => ErrorCode::InvalidProperty.err(
            format!("The property {name} is '{}', and must be {usual} or {other}", excerpt(value)),
        ),
        _ => Ok(false),
    }
}

impl Execution<'_> {
    pub(in crate::statements) fn change(&mut self, change: &RowChange) -> Result<()> {
        let open = self.open_to_modify(&change.table, change.verb(), permissions_for(change))?;
        let (changed, spec) = self.worker.open_changed(open)?;
        let (table, is_delete) = (changed.table().document.table()?, change.verb() == "DELETE");
        // Format version 1 has no delete files.
        let copies =
            is_chosen(table, change, "mode")? || table.format_version() == FormatVersion::V1;
        let is_serializable = !is_chosen(table, change, "isolation-level")?;
        let targets = self.declared_targets(table)?;
        self.worker.plan_change(&spec, change, &targets)?;
        let lineage = if is_delete { None } else { self.written_lineage(&targets)? };
        let exact = if is_delete { self.worker.exact_predicate()? } else { None };
        let mut removed =
            exact.map(|it| changed.skip_matching_files(&it)).transpose()?.unwrap_or_default();

        let target = IcebergTarget::for_existing_rows(table, kinds_of(&targets))?;
        let mut files = self.begin_files(changed.table(), Some(&changed))?;
        self.write_rows(&mut files, WriteSpec::IcebergChange(target.clone()))?;
        let count =
            files.changed_rows.count + removed.iter().map(|it| it.rows as usize).sum::<usize>();
        let mut thinned = Vec::new();
        for (number, positions) in std::mem::take(&mut files.changed_rows.deleted) {
            match changed.file(number)? {
                file if positions.0.len() == file.data.rows => removed.push(file.data),
                file => thinned.push((file, positions)),
            }
        }
        let touched =
            Vec::from_iter(removed.iter().chain(thinned.iter().map(|it| &it.0.data)).cloned());
        let positions =
            thinned.iter().map(|(file, gone)| (file.data.url.clone(), gone.0.clone())).collect();
        if copies {
            removed.extend(thinned.iter().map(|it| it.0.data.clone()));
            self.copy_files((&changed, &spec), thinned, target, &mut files)?;
        } else if !thinned.is_empty() {
            removed.extend(self.write_deletes((&changed, &spec), thinned, &target, &mut files)?);
        }
        self.report(count, files.urls())?;

        let TableRead { snapshot, uses, filters } = changed.read()?;
        // Otherwise what becomes of a row depends on that row alone.
        let reads_other_rows = change.source.is_some() || uses > 1;
        let may_overlap = is_delete
            && !reads_other_rows
            && !copies
            && table.format_version() == FormatVersion::V2;
        let read = Some(ReadSet {
            snapshot,
            filter: Filter::Any(filters),
            changed: touched,
            forbids_new_rows: is_serializable,
            forbids_removed_rows: is_serializable && reads_other_rows,
            allowed_deletes: if may_overlap {
                AllowedDeletes::OfOtherRows(positions)
            } else {
                AllowedDeletes::None
            },
        });
        let NewFiles { prefix, added, .. } = files;
        self.commit_snapshot(
            Arc::clone(changed.table()),
            SnapshotChange {
                prefix,
                added,
                removed: Removal::Files(removed),
                is_rewrite: false,
                read,
            },
            lineage,
        );
        Ok(())
    }

    pub(in crate::statements) fn plan_change_only(&mut self, change: &RowChange) -> Result<()> {
        let open = self.open_to_modify(&change.table, change.verb(), permissions_for(change))?;
        let (changed, spec) = self.worker.open_changed(open)?;
        self.worker
            .plan_change(&spec, change, &self.declared_targets(changed.table().document.table()?)?)
            .map(drop)
    }

    /// Writes the rows of these files again, without the given ones and those that were deleted earlier.
    pub(super) fn copy_files(
        &mut self,
        (changed, spec): (&ChangedTable, &Arc<TableSpec>),
        originals: Vec<(PlannedFile, Positions)>,
        target: IcebergTarget,
        files: &mut NewFiles<'_>,
    ) -> Result<()> {
        if originals.is_empty() {
            return Ok(());
        }
        // The number of rows that earlier deletes have left is not known.
        let certain = originals.iter().filter(|it| it.0.deletes.is_empty());
        let expected =
            certain.map(|(file, gone)| file.data.rows.saturating_sub(gone.0.len())).sum::<u64>();
        let rows = |files: &NewFiles<'_>| files.data_files().map(|it| it.rows).sum::<u64>();
        let before = rows(files);
        changed.fix_files(originals);
        self.worker.plan_copy(spec)?;
        self.write_rows(files, WriteSpec::Iceberg(target))?;
        if rows(files) - before < expected {
            return ErrorCode::BadData.err("A data file has fewer rows than the table's manifest says, so it was not rewritten");
        }
        Ok(())
    }

    /// Returns the files to remove: the delete files that the new ones replace, and the data files that have no row left.
    fn write_deletes(
        &mut self,
        (changed, spec): (&ChangedTable, &Arc<TableSpec>),
        mut thinned: Vec<(PlannedFile, Positions)>,
        target: &IcebergTarget,
        files: &mut NewFiles<'_>,
    ) -> Result<Vec<Entry>> {
        let table = changed.table().document.table()?;
        let has_vectors = table.format_version() >= FormatVersion::V3;
        // A threshold on the number of delete files would never be reached if each replaced the last.
        let replaces = has_vectors || !table.properties().contains_key(DELETE_FILE_THRESHOLD);
        let mut removed = Vec::new();
        for (file, _) in &mut thinned {
            file.deletes.retain(|it| replaces && !matches!(it.content, Content::Equalities(_)));
            removed.extend(
                file.deletes
                    .iter()
                    .filter(|it| it.content.data_file().is_some())
                    .map(|it| Entry::clone(it)),
            );
        }
        changed.fix_files(thinned);
        let format = if has_vectors {
            DeleteFormat::Vectors
        } else {
            DeleteFormat::Positions(target.compression)
        };
        for number in
            self.store_files(files, |worker, output| worker.write_deletes(spec, format, output))?
        {
            removed.push(changed.file(number)?.data);
        }
        Ok(removed)
    }

    pub(in crate::statements) fn truncate(&mut self, name: &ObjectName) -> Result<()> {
        let table = self.open_iceberg(&self.open_to_modify(
            name,
            "TRUNCATE",
            Permissions::INSERT | Permissions::DELETE,
        )?)?;
        let prefix = self.begin_files(&table, None)?.prefix;
        self.commit_snapshot(
            table.into(),
            SnapshotChange { prefix, removed: Removal::Everything, ..SnapshotChange::default() },
            None,
        );
        self.answer(Vec::new())
    }
}
