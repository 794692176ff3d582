//! OPTIMIZE and VACUUM.

use std::sync::Arc;

use lakebinder_iceberg::{
    AllowedDeletes, Filter, OrphanSearch, ReadSet, Removal, Retention, SnapshotChange, Vacuum,
    files_to_rewrite,
};
use lakebinder_model::{Error, ErrorKind, Location, Permissions, RewriteSettings};
use lakebinder_sql_scan::PruningPredicate;
use lakebinder_sql_scan::iceberg::{Positions, metadata_failure};
use lakebinder_sql_scan::write::IcebergTarget;
use lakebinder_sql_syntax::ast::{Expr, ObjectName, RowChange};
use lakebinder_sql_syntax::{At, ErrorCode, Result};

use super::files::{NewFiles, kinds_of, targets_of};
use crate::frontend::Rewritten;
use crate::statements::Execution;

impl Execution<'_> {
    pub(in crate::statements) fn optimize(
        &mut self,
        name: &ObjectName,
        condition: Option<&Expr>,
        settings: &RewriteSettings,
    ) -> Result<()> {
        let open =
            self.open_to_modify(name, "OPTIMIZE", Permissions::INSERT | Permissions::DELETE)?;
        let (changed, spec) = self.worker.open_changed(open)?;
        let table = changed.table().document.table()?;
        let targets = targets_of(table)?;
        let mut predicate = PruningPredicate::ANYTHING;
        if let Some(condition) = condition {
            self.worker.plan_change(
                &spec,
                &RowChange::delete(name.clone(), None, Some(condition.clone())),
                &targets,
            )?;
            let inexact = || {
                ErrorCode::NotSupported.because(
                "The WHERE of OPTIMIZE can only compare columns with constants. Floating-point and nested columns cannot be compared",
            )
            };
            predicate = self.worker.exact_predicate()?.ok_or_else(inexact).at(condition.at)?;
        }
        let mut target = IcebergTarget::for_existing_rows(table, kinds_of(&targets))?;
        target.file_bytes = settings.target_bytes.unwrap_or(target.file_bytes).max(1);
        let groups = files_to_rewrite(table, changed.plan(&predicate)?, settings);
        let removed = Vec::from_iter(groups.iter().flatten().map(|it| it.data.clone()));
        let expected = groups.iter().map(|group| {
            group.iter().map(|it| it.data.size).sum::<u64>().div_ceil(target.file_bytes)
        });
        self.summary.rewritten = Rewritten {
            files_before: removed.len(),
            files_after: expected.sum::<u64>() as usize,
            bytes: removed.iter().map(|it| it.size).sum(),
            rows: removed.iter().map(|it| it.rows).sum(),
        };
        if settings.is_dry_run {
            return self.report(0, Vec::new());
        }

        let mut files = self.begin_files(changed.table(), Some(&changed))?;
        if let Some(newest) = removed.iter().max_by_key(|it| it.sequence) {
            files.kept_encryption = self.encryption_of(changed.table(), newest)?;
        }
        let originals = groups.into_iter().flatten().map(|it| (it, Positions::default()));
        self.worker.has_one_writer = true;
        self.copy_files((&changed, &spec), originals.collect(), target, &mut files)?;
        self.summary.rewritten.files_after = files.added.len();
        self.report(0, files.urls())?;
        let (NewFiles { prefix, mut added, .. }, snapshot) = (files, changed.read()?.snapshot);
        // The new files keep the age of their rows, so that a stream of equality deletes does not defeat every compaction.
        // Those reach only the partitions of their own spec.
        let sequence = snapshot.as_ref().map(|it| it.sequence_number());
        let sequence = sequence
            .filter(|_| removed.iter().all(|it| it.spec_id == table.default_partition_spec_id()));
        added.iter_mut().for_each(|(file, _)| file.sequence = sequence.unwrap_or(file.sequence));
        let read = Some(ReadSet {
            snapshot,
            filter: Filter::ANYTHING,
            changed: removed.clone(),
            forbids_new_rows: false,
            forbids_removed_rows: false,
            allowed_deletes: if sequence.is_some() {
                AllowedDeletes::Equalities
            } else {
                AllowedDeletes::None
            },
        });
        self.commit_snapshot(
            Arc::clone(changed.table()),
            SnapshotChange {
                prefix,
                added,
                removed: Removal::Files(removed),
                is_rewrite: true,
                read,
            },
            None,
        );
        Ok(())
    }

    pub(in crate::statements) fn vacuum(&mut self, name: &ObjectName) -> Result<()> {
        let open =
            self.open_to_modify(name, "VACUUM", Permissions::INSERT | Permissions::DELETE)?;
        let (table, context) = (self.open_iceberg(&open)?, &self.session.context);
        let retention = Retention::of(table.document.table()?);
        let settings = Vacuum {
            retention: Some(retention),
            deletes_expired_files: true,
            orphans: Some(OrphanSearch { min_age_millis: retention.max_age_millis, folder: None }),
            prefix: self.file_prefix(&table, &Location::parse(&table.manifest_folder()?)?)?,
            check: &|| {
                context
                    .check()
                    .map_err(|_| Error::new(ErrorKind::Cancelled, "The query was stopped."))
            },
        };
        let outcome = table.vacuum(&settings);
        context.check()?;
        outcome.map_err(|error| match error.kind() {
            ErrorKind::StaleVersion => ErrorCode::IcebergCommit.because(error.message()),
            _ => metadata_failure(&open, error),
        })?;
        self.answer(Vec::new())
    }
}
