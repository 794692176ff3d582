//! Several changes that hold together or not at all. Each takes the rights, and leaves the audit
//! record, of the Glue call that would make it.

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Anchor, Caller, ColumnStatistics, Database, DatabaseRef, Location, Partition,
    PartitionDefinition, Permissions, Result, Segment, Table, TableDefinition, TableRef,
};
use lakebinder_store::{PartitionQuery, Writer};

use super::MetastoreApi;
use crate::files::{TableContext, resolve};
use crate::services::glue::edits::{PARTITION_BATCH_SIZE, step};
use crate::services::glue::partitions;
use crate::services::glue::renames;
use crate::services::glue::statistics;
use crate::services::glue::tables;
use crate::transaction::Scope;
use crate::{BatchOutcome, FileAction, Permit, TableUpdate, only};

/// Names in definitions must already be in lower case.
pub struct Transaction<'a> {
    scope: Scope<'a>,
    tx: &'a Writer<'a>,
}

impl MetastoreApi<'_> {
    /// `work` may run more than once. Only with `moves_table` may it call [`Transaction::move_table`].
    pub fn transact<T>(
        &self,
        caller: &Caller,
        moves_table: bool,
        work: impl Fn(&Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let caller = caller.doing(&["glue:GetTable"]);
        let run = |scope: Scope<'_>, tx: &Writer<'_>| {
            Ok((work(&Transaction { scope: scope.with_locks(), tx })?, None))
        };
        if moves_table {
            self.write_policy(&caller, None, run)
        } else {
            self.write(&caller, None, run)
        }
    }
}

impl Transaction<'_> {
    /// For a resource link, returns the target.
    pub fn database(&self, at: &DatabaseRef) -> Result<Database> {
        let caller = self.scope.caller.doing(&["glue:GetDatabase"]);
        Ok(self
            .scope
            .acting_as(&caller, self.scope.credentials)
            .resolve_database(&at.name, Permissions::DESCRIBE)?
            .object)
    }

    /// Locks the table. For a resource link, returns the target.
    pub fn table(&self, at: &TableRef) -> Result<Table> {
        Ok(self.scope.whole_table(at)?.object.table)
    }

    /// Locks it. A table link is not followed.
    pub fn named_table(&self, at: &TableRef) -> Result<Table> {
        Ok(self.scope.named_table(&at.database.name, &at.name)?.table.redacted())
    }

    pub fn create_table(&self, at: &TableRef, definition: &TableDefinition) -> Result<()> {
        step(self.scope, self.tx, &["glue:CreateTable"], |scope| {
            tables::create(scope, self.tx, at, definition, &[])
        })
    }

    pub fn update_table(&self, at: &TableRef, update: &TableUpdate) -> Result<()> {
        step(self.scope, self.tx, &["glue:UpdateTable"], |scope| {
            tables::update(scope, self.tx, at, update)
        })
    }

    pub fn move_table(&self, from: &TableRef, to: &TableRef) -> Result<()> {
        step(self.scope, self.tx, &["glue:UpdateTable"], |scope| {
            renames::move_table(scope, self.tx, from, to)
        })
    }

    pub fn drop_table(&self, at: &TableRef) -> Result<()> {
        let name = std::slice::from_ref(&at.name);
        only(step(self.scope, self.tx, &["glue:DeleteTable"], |scope| {
            tables::delete(scope, self.tx, &at.database, name)
        }))
    }

    pub fn partitions(
        &self,
        at: &TableRef,
        values: &[Vec<String>],
    ) -> Result<Vec<Option<Partition>>> {
        self.scope.partitions_with(&self.scope.whole_table(at)?.object, values)
    }

    pub fn create_partitions(
        &self,
        at: &TableRef,
        new: &[PartitionDefinition],
    ) -> Result<BatchOutcome> {
        in_batches(new, |some| {
            let actions = &["glue:BatchCreatePartition", "glue:CreatePartition"];
            step(self.scope, self.tx, actions, |scope| partitions::create(scope, self.tx, at, some))
        })
    }

    pub fn update_partitions(
        &self,
        at: &TableRef,
        updates: &[(Vec<String>, PartitionDefinition)],
    ) -> Result<()> {
        only(in_batches(updates, |some| {
            let actions = &["glue:BatchUpdatePartition", "glue:UpdatePartition"];
            step(self.scope, self.tx, actions, |scope| partitions::update(scope, self.tx, at, some))
        }))
    }

    /// `change` says whether it changed that one. It must leave the values alone.
    pub fn update_every_partition(
        &self,
        at: &TableRef,
        change: impl Fn(&mut PartitionDefinition) -> bool,
    ) -> Result<()> {
        let (table, mut after) = (self.scope.whole_table(at)?.object, None);
        loop {
            let (filter, segment) = (&PartitionFilter::EVERYTHING, Segment::default());
            let page;
            (page, after) = self.tx.partitions(
                &table,
                &PartitionQuery { filter, segment, after, limit: PARTITION_BATCH_SIZE },
            )?;
            let changed = page.into_iter().filter_map(|Partition { mut definition, .. }| {
                change(&mut definition).then(|| (definition.values.clone(), definition))
            });
            self.update_partitions(at, &Vec::from_iter(changed))?;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    pub fn drop_partitions(&self, at: &TableRef, unwanted: &[Vec<String>]) -> Result<()> {
        only(in_batches(unwanted, |some| {
            let actions = &["glue:BatchDeletePartition", "glue:DeletePartition"];
            step(self.scope, self.tx, actions, |scope| partitions::delete(scope, self.tx, at, some))
        }))
    }

    pub fn put_statistics(
        &self,
        at: &TableRef,
        partition: Option<&[String]>,
        all: &[ColumnStatistics],
    ) -> Result<()> {
        let actions: &[&str] = match partition {
            Some(_) => &["glue:UpdateColumnStatisticsForPartition", "glue:UpdatePartition"],
            None => &["glue:UpdateColumnStatisticsForTable", "glue:UpdateTable"],
        };
        step(self.scope, self.tx, actions, |scope| {
            statistics::put(scope, self.tx, at, partition, all)
        })
    }

    /// A permit for a folder of the table that excludes the locations of other tables. `None` if the folder is under
    /// no lake root, or is not the table's own: it is another table's, a database's or a whole lake root.
    pub fn own_folder(
        &self,
        at: &TableRef,
        location: &str,
        action: FileAction,
    ) -> Result<Option<Permit>> {
        let roots = self.scope.roots()?;
        let is_under_root = |it: &Location| roots.owner_of(it).is_some();
        if !Location::parse(location).and_then(|it| resolve(&it)).is_ok_and(|it| is_under_root(&it))
        {
            return Ok(None);
        }
        let table = self.scope.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?;
        let mut permit = self.scope.permit(location, action, Some(&TableContext::table(&table)))?;
        let database = self.scope.database_of(Anchor::of_table(&table))?;
        let shared = database
            .and_then(|it| resolve(&Location::parse(&it.definition.location_uri?).ok()?).ok());
        let is_shared =
            shared.iter().chain([permit.root()]).any(|it| permit.location().contains(it));
        let is_own = !is_shared
            && self.scope.exclude_other_tables(&table, &mut permit)?
            && self.scope.exclude_databases(&table, &mut permit)?;
        Ok(is_own.then_some(permit))
    }

    /// For a table whose files are leaving that folder, so that another table can have it.
    pub fn release_folder(&self, at: &TableRef, leaving: &Permit) -> Result<()> {
        let table = self.scope.whole_table(at)?.require(Permissions::ALTER)?;
        self.tx.delete_claim(table.id, leaving.location())
    }
}

fn in_batches<T>(all: &[T], work: impl Fn(&[T]) -> Result<BatchOutcome>) -> Result<BatchOutcome> {
    Ok(all.chunks(PARTITION_BATCH_SIZE).map(work).collect::<Result<Vec<_>>>()?.concat())
}
