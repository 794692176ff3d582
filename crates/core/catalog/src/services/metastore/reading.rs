//! Whole tables, with their partitions and statistics, each call from one snapshot.

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Caller, ColumnStatistics, Error, ErrorKind, Partition, Permissions, Result, Segment, Table,
    TableRef,
};
use lakebinder_store::{PartitionQuery, TableRecord};

use super::MetastoreApi;
use crate::access::Checked;
use crate::transaction::{Scope, item_outcome};

const PARTITION_BATCH_SIZE: usize = 2000;

/// Which partitions to read, and what to keep of each.
pub struct PartitionScan<'a, T> {
    pub filter: &'a dyn Fn(&Table) -> Result<PartitionFilter>,
    pub keep: &'a dyn Fn(&Table, Partition) -> Result<Option<T>>,
    pub limit: usize,
}

impl MetastoreApi<'_> {
    /// For a resource link, returns the target. The caller must also be able to read all of a view's base tables,
    /// under the names in its text.
    pub fn whole_table(&self, caller: &Caller, at: &TableRef) -> Result<Table> {
        self.look_up(caller, at.database.catalog, |scope| {
            let table = scope.whole_table(at)?.object.table;
            for base in table.definition.view.iter().flat_map(|view| &view.base_tables) {
                let found = item_outcome(scope.resolve_table(&base.database, &base.name, Permissions::DESCRIBE))?;
                let is_it = |it: &Checked<TableRecord>| {
                    (it.account, &it.database, &it.name) == (base.account, &base.database, &base.name)
                };
                if !found.is_ok_and(|it| is_it(&it) && it.rights.held.is_unrestricted()) {
                    return Err(Error::new(ErrorKind::UnsupportedPermissionType, format!(
                        "An engine reads the base tables of the view {} itself, so the listener's role needs SELECT on all of {base}, under that name.",
                        at.name
                    )));
                }
            }
            Ok(table)
        })
    }

    pub fn scan_partitions<T>(
        &self,
        caller: &Caller,
        at: &TableRef,
        scan: &PartitionScan<'_, T>,
    ) -> Result<Vec<T>> {
        self.read(caller, at.database.catalog, |scope| {
            scope.scan_partitions(&scope.whole_table(at)?.object, scan)
        })
    }

    /// Those that exist.
    pub fn whole_partitions(
        &self,
        caller: &Caller,
        at: &TableRef,
        wanted: impl Fn(&Table) -> Result<Vec<Vec<String>>>,
    ) -> Result<(Table, Vec<Partition>)> {
        self.read(caller, at.database.catalog, |scope| {
            let table = scope.whole_table(at)?.object;
            let found = scope.partitions_with(&table, &wanted(&table)?)?;
            Ok((table.table, found.into_iter().flatten().collect()))
        })
    }

    /// The statistics as stored, for the table or for each of these partitions. The list is empty where there are
    /// none.
    pub fn whole_statistics(
        &self,
        caller: &Caller,
        at: &TableRef,
        partitions: Option<&[Vec<String>]>,
        columns: &[String],
    ) -> Result<Vec<Vec<ColumnStatistics>>> {
        self.read(caller, at.database.catalog, |scope| {
            let table = scope.whole_table(at)?;
            let own = table.definition.all_columns().map(|it| it.name.clone());
            let columns = Vec::from_iter(
                own.filter(|name| columns.iter().any(|it| it.to_lowercase() == *name)),
            );
            let of = |id| scope.tx.statistics(&table, id, &columns);
            let Some(partitions) = partitions else { return Ok(vec![of(None)?]) };
            let found = scope.partitions_with(&table, partitions)?.into_iter();
            found.map(|it| it.map_or(Ok(Vec::new()), |it| of(Some(it.id)))).collect()
        })
    }
}

impl Scope<'_> {
    pub(super) fn whole_table(&self, at: &TableRef) -> Result<Checked<TableRecord>> {
        let table = self.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?;
        if table.rights.held.is_unrestricted() {
            return Ok(table);
        }
        Err(Error::new(
            ErrorKind::UnsupportedPermissionType,
            format!(
                "Insufficient Lake Formation permission(s) on {}: an engine reads whole files, so the listener's role needs SELECT on all its rows and columns.",
                at.name
            ),
        ))
    }

    pub(super) fn partitions_with(
        &self,
        table: &TableRecord,
        values: &[Vec<String>],
    ) -> Result<Vec<Option<Partition>>> {
        self.tx.partitions_by_values(table, &Vec::from_iter(values.iter().map(Vec::as_slice)))
    }

    fn scan_partitions<T>(
        &self,
        table: &TableRecord,
        scan: &PartitionScan<'_, T>,
    ) -> Result<Vec<T>> {
        let (filter, mut kept, mut after) = ((scan.filter)(table)?, Vec::new(), None);
        while kept.len() < scan.limit {
            let limit = PARTITION_BATCH_SIZE.min(scan.limit.max(100));
            let query =
                PartitionQuery { filter: &filter, segment: Segment::default(), after, limit };
            let page;
            (page, after) = self.tx.partitions(table, &query)?;
            for partition in page {
                kept.extend((scan.keep)(table, partition)?);
            }
            if after.is_none() {
                break;
            }
        }
        kept.truncate(scan.limit);
        Ok(kept)
    }
}
