//! How what a crawl found differs from the catalog, under the crawler's policies. Nothing here does I/O.

mod describe;
mod evolution;
mod partitions;

use lakebinder_catalog::{IndexDefinition, TableEdits};
use lakebinder_model::{
    Column, OnChange, OnDelete, Partition, Properties, Table, TableDefinition, Timestamp,
};

pub(crate) use describe::{
    CONNECTION_PARAMETER, DiscoveredTable, OWNER_PARAMETER, Source, connection_of,
};

use crate::configuration::Configuration;

const DEPRECATED_PARAMETER: &str = "DEPRECATED_BY_CRAWLER";
const RUN_PARAMETER: &str = "CRAWL_RUN_ID";
pub(crate) const INDEX_NAME: &str = "crawler_partition_index";

pub(crate) struct Policies<'a> {
    pub crawler: &'a str,
    pub crawl_id: &'a str,
    pub on_change: OnChange,
    pub on_delete: OnDelete,
    pub configuration: Configuration,
}

/// A table as the catalog has it.
pub(crate) struct Existing<'a> {
    pub table: &'a Table,
    pub partitions: Vec<Partition>,
    pub has_our_index: bool,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub edits: TableEdits,
    pub outcome: &'static str,
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Policies<'_> {
    pub fn for_new(&self, found: &DiscoveredTable) -> Plan {
        let mut definition = found.table(self.crawler, &found.keys());
        self.mark_run(&mut definition);
        let mut plan =
            Plan { outcome: "created", warnings: found.warnings(&found.keys()), ..Plan::default() };
        self.plan_partitions(found, &definition, Vec::new(), &|_| false, &mut plan);
        plan.edits.added_index = self.index_for(found, &definition);
        plan.edits.definition = Some(definition);
        plan
    }

    /// `is_gone` says whether a location is known to hold no data any more.
    pub fn for_existing(
        &self,
        found: &DiscoveredTable,
        existing: Existing<'_>,
        is_gone: &dyn Fn(&str) -> bool,
    ) -> Plan {
        let Existing { table, mut partitions, has_our_index } = existing;
        let (old, mut plan) = (&table.definition, Plan::on(table));
        if let Some(why) = found.reason_to_skip(old) {
            return Plan { outcome: "left alone", warnings: vec![why.into()], ..plan };
        }
        let keeps_keys = found.fits_keys(old.keys(), &partitions);
        let keys = if keeps_keys { old.keys().to_vec() } else { found.keys() };
        let fresh = found.table(self.crawler, &keys);
        plan.warnings = found.warnings(&keys);
        let is_other_format = evolution::format_of(old)
            .zip(evolution::format_of(&fresh))
            .is_some_and(|(old, new)| old != new);
        if is_other_format
            && self.configuration.only_adds_columns
            && self.on_change == OnChange::Update
        {
            plan.warnings.push(
                "its files are now of another format, which MergeNewColumns cannot follow".into(),
            );
            return self.deprecate(table, plan);
        }

        let mut new = evolution::evolve(
            old,
            fresh,
            self.configuration.only_adds_columns,
            found.is_positional(),
        );
        plan.changes = evolution::differences(old, &new);
        if self.on_change == OnChange::Log {
            plan.changes
                .iter_mut()
                .for_each(|change| *change += ", which UpdateBehavior LOG leaves undone");
            let evolved = std::mem::replace(&mut new, old.clone());
            evolution::renew_selection(&mut new.parameters, &evolved.parameters);
            new.parameters
                .iter_mut()
                .for_each(|parameters| drop(parameters.remove(DEPRECATED_PARAMETER)));
            if !keeps_keys || is_other_format {
                return Plan { outcome: "left alone", ..plan };
            }
        }
        if !keeps_keys {
            let is_replaced = |partition: &Partition| {
                let text =
                    partition.definition.storage.as_ref().and_then(|it| it.location.as_deref());
                self.on_delete == OnDelete::Delete
                    && text.is_some_and(|text| is_gone(text) || found.has_files_at(text))
            };
            if !partitions.iter().all(is_replaced) {
                let why = "its folders have other keys than its partitions, which are not removed for that; delete the table and crawl again";
                return Plan {
                    outcome: "left alone",
                    warnings: vec![why.into()],
                    ..Plan::on(table)
                };
            }
            plan.changes.extend(
                (!partitions.is_empty())
                    .then(|| format!("its {} old partitions are removed", partitions.len())),
            );
            plan.edits.removed_partitions =
                partitions.drain(..).map(|partition| partition.definition.values).collect();
            plan.edits.dropped_index = has_our_index.then(|| INDEX_NAME.to_owned());
            plan.edits.added_index =
                self.index_for(found, &new).filter(|_| has_our_index || old.keys().is_empty());
        }
        self.plan_partitions(found, &new, partitions, is_gone, &mut plan);
        if new != *old {
            self.mark_run(&mut new);
            plan.edits.definition = Some(new);
        }
        plan.outcome = if plan.is_empty() { "unchanged" } else { "updated" };
        plan
    }

    /// For a table whose data is gone.
    pub fn for_vanished(&self, table: &Table) -> Plan {
        let mut plan = Plan { changes: vec!["its data is gone".into()], ..Plan::on(table) };
        match self.on_delete {
            OnDelete::Deprecate => return self.deprecate(table, plan),
            OnDelete::Delete => (plan.outcome, plan.edits.drops_table) = ("deleted", true),
            OnDelete::Log => plan.outcome = "left alone",
        }
        plan
    }

    fn deprecate(&self, table: &Table, mut plan: Plan) -> Plan {
        let mut new = table.definition.clone();
        mark_deprecated(new.parameters.get_or_insert_default());
        plan.edits.definition = (new != table.definition).then_some(new);
        Plan { outcome: "deprecated", ..plan }
    }

    fn mark_run(&self, definition: &mut TableDefinition) {
        definition
            .parameters
            .get_or_insert_default()
            .insert(RUN_PARAMETER.into(), self.crawl_id.into());
    }

    fn index_for(
        &self,
        found: &DiscoveredTable,
        definition: &TableDefinition,
    ) -> Option<IndexDefinition> {
        let keys: Vec<_> =
            definition.keys().iter().map(|Column { name, .. }| name.clone()).collect();
        (self.configuration.makes_index && found.has_partition_folders() && !keys.is_empty())
            .then(|| IndexDefinition { name: INDEX_NAME.into(), keys })
    }
}

/// Keeps the first timestamp, so that a crawl of data that is still gone writes nothing.
fn mark_deprecated(parameters: &mut Properties) {
    parameters.entry(DEPRECATED_PARAMETER.into()).or_insert_with(|| Timestamp::now().0.to_string());
}

impl Plan {
    fn on(table: &Table) -> Self {
        Self {
            edits: TableEdits { basis: Some((table.id, table.version)), ..TableEdits::default() },
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        let edits = &self.edits;
        edits.definition.is_none()
            && !edits.drops_table
            && edits.added_partitions.is_empty()
            && edits.changed_partitions.is_empty()
            && edits.removed_partitions.is_empty()
    }
}
