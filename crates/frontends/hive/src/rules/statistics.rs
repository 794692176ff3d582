use std::collections::BTreeMap;

use lakebinder_model::{ColumnStatistics, Error, Result, TableRef, excerpt};

use super::hidden_as_missing;
use super::lookup::values_in;
use crate::Call;
use crate::shapes::{ThriftStatistics, statistics_of};
use crate::thrift::Record;

impl Call<'_> {
    pub fn put_statistics(&self, all: &[ThriftStatistics], merges: bool) -> Result<bool> {
        if merges {
            return Err(Error::unsupported("Merging column statistics"));
        }
        self.catalog.metastore().transact(&self.caller, false, |tx| {
            for ThriftStatistics { at, partition_name, columns } in all {
                let table = tx.table(at)?.definition;
                if let Some(unknown) = columns
                    .iter()
                    .find(|it| table.all_columns().all(|own| own.name != it.column_name))
                {
                    return Err(Error::invalid(format!(
                        "Column {} doesn't exist in table {}.",
                        excerpt(&unknown.column_name),
                        at.name
                    )));
                }
                let values = partition_name
                    .as_ref()
                    .map(|name| values_in(table.keys(), name))
                    .transpose()?;
                tx.put_statistics(at, values.as_deref(), columns)?;
            }
            Ok(true)
        })
    }

    pub fn table_statistics(
        &self,
        at: &TableRef,
        columns: &[String],
    ) -> Result<Vec<ColumnStatistics>> {
        let caller = self.caller.doing(&["glue:GetColumnStatisticsForTable", "glue:GetTable"]);
        Ok(self
            .catalog
            .metastore()
            .whole_statistics(&caller, at, None, columns)
            .map_err(hidden_as_missing)?
            .concat())
    }

    /// Keyed by partition name. Partitions without statistics are left out.
    pub fn partition_statistics<'n>(
        &self,
        at: &TableRef,
        names: Vec<&'n str>,
        columns: &[String],
    ) -> Result<BTreeMap<&'n str, Vec<ColumnStatistics>>> {
        let table = self.find_table(at)?.definition;
        let known = BTreeMap::from_iter(
            names.into_iter().filter_map(|it| Some((it, values_in(table.keys(), it).ok()?))),
        );
        let (names, values): (Vec<_>, Vec<_>) = known.into_iter().unzip();
        let caller =
            self.caller.doing(&["glue:GetColumnStatisticsForPartition", "glue:GetPartition"]);
        let found =
            self.catalog.metastore().whole_statistics(&caller, at, Some(&values), columns)?;
        Ok(names.into_iter().zip(found).filter(|(_, it)| !it.is_empty()).collect())
    }

    pub fn column_statistics(
        &self,
        at: &TableRef,
        partition: Option<&str>,
        column: String,
    ) -> Result<Record> {
        let found = self.statistics_in(at, partition, &[column])?.pop();
        Ok(statistics_of(
            at,
            partition,
            &found.ok_or_else(|| Error::not_found("The column has no statistics."))?,
        ))
    }

    fn statistics_in(
        &self,
        at: &TableRef,
        partition: Option<&str>,
        columns: &[String],
    ) -> Result<Vec<ColumnStatistics>> {
        match partition {
            Some(name) => Ok(self
                .partition_statistics(at, vec![name], columns)?
                .into_values()
                .flatten()
                .collect()),
            None => self.table_statistics(at, columns),
        }
    }

    /// Without a column, deletes the statistics of all columns.
    pub fn delete_statistics(
        &self,
        at: &TableRef,
        partition: Option<&str>,
        column: Option<String>,
    ) -> Result<bool> {
        let table = self.find_table(at)?.definition;
        let columns = column
            .map_or_else(|| table.all_columns().map(|it| it.name.clone()).collect(), |it| vec![it]);
        let values = partition.map(|name| values_in(table.keys(), name)).transpose()?;
        let found = self.statistics_in(at, partition, &columns)?;
        let caller = self.caller.doing(match partition {
            Some(_) => &["glue:DeleteColumnStatisticsForPartition", "glue:DeletePartition"],
            None => &["glue:DeleteColumnStatisticsForTable", "glue:DeleteTable"],
        });
        found.iter().try_for_each(|it| {
            self.catalog.partitions().delete_statistics(
                &caller,
                at,
                values.as_deref(),
                &it.column_name,
            )
        })?;
        if found.is_empty() {
            Err(Error::not_found("The column has no statistics."))
        } else {
            Ok(true)
        }
    }
}
