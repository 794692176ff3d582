//! Matches what was found with the catalog's tables, and applies the plan for each.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use lakebinder_catalog::{PartitionSelection, TableEdits};
use lakebinder_model::{
    ChangeCounts, DatabaseRef, ErrorKind, Location, Name, Result, Table, TableDefinition, TableRef,
    Touched, compacted_in, excerpt,
};

use crate::names::{table_name, with_suffix};
use crate::plan::{DiscoveredTable, Existing, INDEX_NAME, Plan, connection_of};
use crate::report::TableEntry;
use crate::run::{Run, all_pages};

const TABLE_LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPORTED_COLUMNS: usize = 100;

impl Run<'_> {
    pub fn write_all(
        &mut self,
        database: &DatabaseRef,
        found: &[DiscoveredTable],
        existing: &[Table],
        vanished: &[&Table],
    ) -> Result<()> {
        let location_key = |text: &str, connection: Option<&str>| {
            (
                Location::parse(text).map_or_else(|_| text.to_owned(), |it| it.to_string()),
                connection.map(str::to_owned),
            )
        };
        let mut by_location = HashMap::<_, Vec<_>>::new();
        for table in existing.iter().filter(|table| table.definition.target_table.is_none()) {
            by_location
                .entry(location_key(
                    table.definition.location().unwrap_or_default(),
                    connection_of(&table.definition),
                ))
                .or_default()
                .push(table);
        }
        let compacted = HashSet::<_>::from_iter(existing.iter().filter_map(|table| {
            Some(location_key(compacted_in(table.definition.location()?)?, None))
        }));
        // Vanished tables are handled first, to free their names and locations.
        let mut taken: HashSet<_> = existing.iter().map(|table| table.name.to_string()).collect();
        for table in vanished {
            let outcome = self.write_vanished(table);
            if self.record_if_failed(table.name.as_str(), outcome)?.is_some()
                && self.policies.for_vanished(table).edits.drops_table
            {
                taken.remove(table.name.as_str());
            }
        }
        for table in found {
            self.monitor.check()?;
            if compacted.contains(&location_key(&table.location, None)) {
                self.report.warn(
                    &table.location,
                    "its table was compacted, and no longer reads these files",
                );
                continue;
            }
            let plain = table_name(
                self.definition().table_prefix.as_deref().unwrap_or_default(),
                &table.name,
            );
            let names = [with_suffix(&plain, &table.location), plain];
            // A table of the crawler's stays its own when it is renamed.
            let there = by_location
                .get(&location_key(&table.location, table.connection()))
                .into_iter()
                .flatten();
            let own = there
                .clone()
                .find(|it| self.owns(it))
                .or_else(|| there.clone().find(|it| names.contains(&it.name.to_string())))
                .copied();
            if own.is_some()
                && table
                    .candidate()
                    .is_some_and(|candidate| !self.may_have_changed(&candidate.location))
            {
                continue;
            }
            let [suffixed, plain] = names;
            let name = own.map_or_else(
                || if taken.insert(plain.clone()) { plain } else { suffixed.clone() },
                |own| own.name.to_string(),
            );
            let mut outcome = self.write_one(&database.table(Name::parse(&name)?), table, own);
            // The name may be that of a table which the crawler may not see.
            if name != suffixed
                && outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
            {
                self.report.tables.pop();
                outcome = self.write_one(&database.table(Name::parse(&suffixed)?), table, None);
            }
            self.record_if_failed(&name, outcome)?;
        }
        Ok(())
    }

    pub fn write_one(
        &mut self,
        at: &TableRef,
        found: &DiscoveredTable,
        table: Option<&Table>,
    ) -> Result<()> {
        let plan = match table {
            Some(table) => self
                .policies
                .for_existing(found, self.existing(at, table)?, &|text| self.is_gone(text)),
            None => self.policies.for_new(found),
        };
        let entry = TableEntry {
            location: found.location.clone(),
            reason: found.reason.clone(),
            files: found.totals().files(),
            partitions: found
                .candidate()
                .filter(|candidate| !candidate.keys.is_empty())
                .map_or(0, |candidate| candidate.leaves.len() as u64),
            ..described(plan.edits.definition.as_ref().or(table.map(|table| &table.definition)))
        };
        self.apply(at, plan, entry)
    }

    pub fn write_vanished(&mut self, table: &Table) -> Result<()> {
        self.apply(
            &table.reference(),
            self.policies.for_vanished(table),
            described(Some(&table.definition)),
        )
    }

    fn existing<'t>(&self, at: &TableRef, table: &'t Table) -> Result<Existing<'t>> {
        let (catalog, mut existing) = (
            &self.handler.system,
            Existing { table, partitions: Vec::new(), has_our_index: false },
        );
        if !table.definition.keys().is_empty() {
            let (caller, everything) =
                (self.caller.doing(&["glue:GetPartitions"]), PartitionSelection::default());
            existing.partitions = all_pages(|page| {
                catalog.partitions().list_partitions(&caller, at, &everything, page)
            })?;
            let indexes = catalog.partitions().list_partition_indexes(
                &self.caller.doing(&["glue:GetPartitionIndexes", "glue:GetTable"]),
                at,
            )?;
            existing.has_our_index = indexes.iter().any(|index| index.name == INDEX_NAME);
        }
        Ok(existing)
    }

    /// A node that hung while it wrote this table holds it until the store ends its transaction.
    fn commit(&self, at: &TableRef, edits: &TableEdits) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.handler.system.tables().apply_crawled(&self.caller, self.claimed, at, edits)
            {
                Err(error)
                    if error.kind() == ErrorKind::Busy
                        && started.elapsed() < TABLE_LOCK_TIMEOUT =>
                {
                    self.monitor.check()?
                }
                outcome => return outcome,
            }
        }
    }

    fn apply(&mut self, at: &TableRef, mut plan: Plan, entry: TableEntry) -> Result<()> {
        let writes = !plan.is_empty() && !self.definition().is_dry_run;
        let outcome = if writes { self.commit(at, &plan.edits) } else { Ok(()) };
        match &outcome {
            Ok(()) => self.monitor.update(|progress| {
                let (edits, count) = (&plan.edits, |outcomes: &[&str]| {
                    i64::from(!plan.is_empty() && outcomes.contains(&plan.outcome))
                });
                progress.tables += ChangeCounts {
                    added: count(&["created"]),
                    updated: count(&["updated", "deprecated"]),
                    deleted: count(&["deleted"]),
                };
                let [added, updated, deleted] = [
                    edits.added_partitions.len(),
                    edits.changed_partitions.len(),
                    edits.removed_partitions.len(),
                ]
                .map(|count| count as i64);
                progress.partitions += ChangeCounts { added, updated, deleted };
            }),
            Err(error) if error.kind() == ErrorKind::Cancelled => return outcome,
            Err(error) => {
                self.audit_denial(action_of(&plan.edits), Touched::table(&self.caller, at), error);
                plan.outcome = "failed";
                plan.warnings.push(error.to_string());
            }
        }
        if plan.outcome == "updated" && !plan.edits.added_partitions.is_empty() {
            plan.changes.push(format!("{} partitions are new", plan.edits.added_partitions.len()));
        }
        let (database, name) = (at.database.name.to_string(), at.name.to_string());
        self.report.add_table(TableEntry {
            database,
            name,
            outcome: plan.outcome.into(),
            changes: plan.changes,
            warnings: plan.warnings,
            ..entry
        });
        outcome
    }
}

/// The IAM action of the most significant change in `edits`.
fn action_of(edits: &TableEdits) -> &'static str {
    match (&edits.definition, edits.basis) {
        _ if edits.drops_table => "glue:DeleteTable",
        (Some(_), None) => "glue:CreateTable",
        (Some(_), Some(_)) => "glue:UpdateTable",
        _ if !edits.removed_partitions.is_empty() => "glue:BatchDeletePartition",
        _ if !edits.added_partitions.is_empty() => "glue:BatchCreatePartition",
        _ => "glue:BatchUpdatePartition",
    }
}

fn described(definition: Option<&TableDefinition>) -> TableEntry {
    let Some(definition) = definition else { return TableEntry::default() };
    let columns = definition.columns().iter().take(MAX_REPORTED_COLUMNS);
    TableEntry {
        location: definition.location().unwrap_or_default().to_owned(),
        classification: definition
            .parameters
            .as_ref()
            .and_then(|all| all.get("classification"))
            .cloned()
            .unwrap_or_default(),
        columns: columns
            .map(|column| {
                format!("{} {}", column.name, excerpt(column.r#type.as_deref().unwrap_or_default()))
            })
            .collect(),
        partition_keys: definition.keys().iter().map(|key| key.name.clone()).collect(),
        ..TableEntry::default()
    }
}
