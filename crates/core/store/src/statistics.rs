//! Column statistics of a partition or, with no partition, of the table itself.

use lakebinder_model::{ColumnStatistics, PartitionId, Result, Table};

use crate::codec::encode;
use crate::sql::{Params, params};
use crate::{Reader, Writer};

const OF_COLUMN: &str = "WHERE table_id = ?1 AND partition_id = ?2 AND column_name = ?3";

fn identity<'a>(table: &Table, partition: Option<PartitionId>, column: &'a str) -> Params<'a> {
    params![table.id, partition.map_or(0, |id| id.0), column]
}

impl Reader<'_> {
    /// Columns without statistics are left out.
    pub fn statistics(
        &self,
        table: &Table,
        partition: Option<PartitionId>,
        columns: &[String],
    ) -> Result<Vec<ColumnStatistics>> {
        let runs: Vec<_> =
            columns.iter().map(|column| identity(table, partition, column)).collect();
        self.sql.all_of_each(
            &format!("SELECT body FROM column_statistics {OF_COLUMN}"),
            &runs,
            |row| row.record(0),
        )
    }
}

impl Writer<'_> {
    pub fn put_statistics(
        &self,
        table: &Table,
        partition: Option<PartitionId>,
        all: &[ColumnStatistics],
    ) -> Result<()> {
        let sql = "INSERT INTO column_statistics VALUES (?1, ?2, ?3, ?4) \
                   ON CONFLICT (table_id, partition_id, column_name) DO UPDATE SET body = excluded.body";
        let runs: Vec<_> = all
            .iter()
            .map(|one| {
                [identity(table, partition, &one.column_name), params![encode(one)]].concat()
            })
            .collect();
        self.sql.execute_each(sql, &runs).map(drop)
    }

    /// Returns whether there were any.
    pub fn delete_statistics(
        &self,
        table: &Table,
        partition: Option<PartitionId>,
        columns: &[&str],
    ) -> Result<bool> {
        let runs: Vec<_> =
            columns.iter().map(|column| identity(table, partition, column)).collect();
        Ok(self
            .sql
            .execute_each(&format!("DELETE FROM column_statistics {OF_COLUMN}"), &runs)?
            .contains(&1))
    }

    pub(crate) fn drop_statistics(
        &self,
        table: &Table,
        partitions: impl Iterator<Item = PartitionId>,
    ) -> Result<()> {
        let runs: Vec<_> = partitions.map(|partition| params![table.id, partition.0]).collect();
        self.sql
            .execute_each(
                "DELETE FROM column_statistics WHERE table_id = ?1 AND partition_id = ?2",
                &runs,
            )
            .map(drop)
    }
}
