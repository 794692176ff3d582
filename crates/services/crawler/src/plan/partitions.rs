use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lakebinder_model::{
    KeyType, KeyValue, Location, OnChange, OnDelete, Partition, PartitionDefinition,
    TableDefinition, has_reserved_character,
};

use super::describe::{SharedStorage, with_skipped};
use super::evolution::{
    evolve_columns, evolve_parameters, evolve_storage, renew_selection, written_keys,
};
use super::{DEPRECATED_PARAMETER, DiscoveredTable, Plan, Policies, mark_deprecated};

const MAX_WARNINGS: usize = 20;

impl Policies<'_> {
    /// `table` is the definition that the table is about to have.
    pub(super) fn plan_partitions(
        &self,
        found: &DiscoveredTable,
        table: &TableDefinition,
        existing: Vec<Partition>,
        is_gone: &dyn Fn(&str) -> bool,
        plan: &mut Plan,
    ) {
        let Some(candidate) = found.candidate().filter(|candidate| !candidate.keys.is_empty())
        else {
            return;
        };
        let mut existing: HashMap<_, _> =
            existing.into_iter().map(|it| (it.definition.values.clone(), it.definition)).collect();
        let inherited = table
            .storage
            .as_ref()
            .filter(|_| self.configuration.partitions_inherit)
            .map(|storage| Arc::clone(&storage.layout));
        let (mut commons, mut seen, types) = (HashMap::new(), HashSet::new(), table.key_types());
        for leaf in &candidate.leaves {
            let values = candidate.values(leaf);
            let is_storable = |(value, kind): (&String, &KeyType)| {
                !has_reserved_character(value) && kind.read(value) != KeyValue::Invalid
            };
            let problem = if !values.iter().zip(&types).all(is_storable) {
                Some("a value in its name is not of its key's type")
            } else {
                (!seen.insert(values.clone())).then_some("another folder has the same values")
            };
            if let Some(problem) = problem {
                plan.warnings.extend(
                    (plan.warnings.len() < MAX_WARNINGS)
                        .then(|| format!("{} is no partition: {problem}", leaf.location)),
                );
                continue;
            }
            let common = commons
                .entry(Arc::as_ptr(&leaf.shape))
                .or_insert_with(|| SharedStorage::of(&leaf.shape, table.keys()));
            let mut storage = common.descriptor(leaf.location.to_string(), leaf.totals);
            storage.layout = inherited.clone().unwrap_or(storage.layout);
            let fresh = PartitionDefinition {
                parameters: Some(with_skipped(&storage, leaf)),
                storage: Some(storage),
                values,
                ..Default::default()
            };
            match existing.remove(&fresh.values) {
                None => plan.edits.added_partitions.push(fresh),
                Some(old) if old == fresh => {}
                Some(old) => {
                    let new = self.evolved(&old, fresh, &leaf.location, is_gone);
                    plan.edits.changed_partitions.extend((new != old).then_some((old.values, new)));
                }
            }
        }

        let mut gone: Vec<_> = existing
            .into_values()
            .filter(|old| {
                old.storage.as_ref().and_then(|it| it.location.as_deref()).is_some_and(is_gone)
            })
            .collect();
        gone.sort_by(|a, b| a.values.cmp(&b.values));
        if !gone.is_empty() {
            plan.changes.push(format!(
                "the data of {} partitions is gone, such as [{}]",
                gone.len(),
                gone[0].values.join(", ")
            ));
        }
        for old in gone {
            let mut new = old.clone();
            match self.on_delete {
                OnDelete::Delete => plan.edits.removed_partitions.push(old.values.clone()),
                OnDelete::Deprecate => mark_deprecated(new.parameters.get_or_insert_default()),
                OnDelete::Log => {}
            }
            plan.edits.changed_partitions.extend((new != old).then_some((old.values, new)));
        }
    }

    fn evolved(
        &self,
        old: &PartitionDefinition,
        fresh: PartitionDefinition,
        folder: &Location,
        is_gone: &dyn Fn(&str) -> bool,
    ) -> PartitionDefinition {
        let mut new = old.clone();
        let own = old.storage.as_ref();
        let elsewhere = own
            .and_then(|it| it.location.as_deref())
            .filter(|text| !Location::parse(text).is_ok_and(|it| it == *folder));
        // If someone has pointed the partition at other data, this folder does not describe it.
        if elsewhere.is_some_and(|text| !is_gone(text) || self.on_change == OnChange::Log) {
            return new;
        }
        let inherited = fresh
            .storage
            .as_ref()
            .filter(|_| self.configuration.partitions_inherit)
            .map(|storage| Arc::clone(&storage.layout));
        renew_selection(&mut new.parameters, &fresh.parameters);
        if self.on_change == OnChange::Update {
            let written = written_keys(&old.parameters);
            new.parameters = evolve_parameters(&old.parameters, fresh.parameters, &written);
            new.storage = fresh.storage.map(|fresh| match own {
                Some(own) => evolve_storage(own, fresh, &written, |old, new| {
                    evolve_columns(old, new, false, true)
                }),
                None => fresh,
            });
        }
        new.parameters
            .iter_mut()
            .for_each(|parameters| drop(parameters.remove(DEPRECATED_PARAMETER)));
        if let Some(storage) = new.storage.as_mut().filter(|_| elsewhere.is_some()) {
            storage.location = Some(folder.to_string());
        }
        if let (Some(storage), Some(layout)) = (&mut new.storage, inherited) {
            storage.layout = layout;
        }
        new
    }
}
