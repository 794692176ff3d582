//! MSCK REPAIR TABLE, which adds the `key=value` folders that are not partitions yet.

use std::collections::HashSet;

use lakebinder_catalog::FileAction;
use lakebinder_lake::Folder;
use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    CompactedPartitions, KeyType, KeyValue, Location, Permissions, partition_of,
};
use lakebinder_sql_scan::storage_failure;
use lakebinder_sql_syntax::Result;
use lakebinder_sql_syntax::ast::ObjectName;

use super::alter::{edits_of, new_partition};
use crate::session::Session;
use crate::statements::Execution;

impl Execution<'_> {
    pub(in crate::statements) fn repair(&mut self, name: &ObjectName) -> Result<()> {
        let Session { catalog, caller, lake, context, .. } = self.session;
        let open = self.open_to_change(name, Permissions::ALTER | Permissions::INSERT)?;
        let (table, own_name) = (&open.table.definition, &open.at.name);
        lakebinder_sql_scan::check_is_hive(table)?;
        let permit = catalog.files().permit_in(
            caller,
            &open,
            table.location().unwrap_or_default(),
            &[FileAction::List],
        )?;
        let (mut found, mut skipped) = (vec![(Folder::of(&permit), Vec::new())], Vec::new());
        for key in table.keys() {
            for (folder, values) in std::mem::take(&mut found) {
                context.check()?;
                for name in lake
                    .list(&folder)
                    .map_err(|error| storage_failure(folder.location(), &error))?
                    .folders
                {
                    let (own_key, value) = partition_of(&name);
                    let why = match folder.child(&name) {
                        _ if lakebinder_formats::is_hidden(&name) => continue,
                        _ if own_key.as_ref() != Some(&key.name) => {
                            format!("it is not named {}=value", key.name)
                        }
                        _ if KeyType::of(key).read(&value) == KeyValue::Invalid => {
                            format!("its value is not {}", KeyType::of(key).expectation())
                        }
                        Err(why) => why.to_owned(),
                        Ok(child) => {
                            found.push((child, [values.clone(), vec![value]].concat()));
                            continue;
                        }
                    };
                    skipped.push(format!("Skipped {}{name}: {why}", folder.location()));
                }
            }
        }
        let (mut known, mut compacted) =
            (HashSet::from([Vec::new()]), CompactedPartitions::default());
        // A folder that is already a partition's location is skipped, since it would be read twice.
        let mut taken = HashSet::new();
        catalog.files().each_partition(caller, &open, &PartitionFilter::EVERYTHING, |page| {
            let locations =
                page.iter().filter_map(|it| it.definition.storage.as_ref()?.location.as_deref());
            taken.extend(locations.filter_map(|it| Location::parse(it).ok()));
            page.iter().for_each(|it| compacted.note(table, &it.definition));
            known.extend(page.into_iter().map(|it| it.definition.values));
            context.check()
        })?;
        found.retain(|(folder, values)| {
            !taken.contains(folder.location())
                && !compacted.has(table, values)
                && known.insert(values.clone())
        });

        let relative = |folder: &Folder<'_>| {
            folder.location().as_str()[permit.location().as_str().len()..]
                .trim_end_matches('/')
                .to_owned()
        };
        let (mut edits, start) =
            (edits_of(&open), table.location().unwrap_or_default().trim_end_matches('/'));
        edits.added_partitions = found
            .iter()
            .map(|(folder, values)| {
                new_partition(table, values.clone(), Some(format!("{start}/{}", relative(folder))))
            })
            .collect();
        let added: Vec<_> =
            found.iter().map(|(folder, _)| format!("{own_name}:{}", relative(folder))).collect();
        let heading = (!added.is_empty())
            .then(|| format!("Partitions not in metastore:\t{}", added.join("\t")));
        let lines = heading
            .into_iter()
            .chain(added.iter().map(|it| format!("Repair: Added partition to metastore {it}")))
            .chain(skipped);
        self.answer(lines.map(|line| vec![line]).collect())?;
        self.commit_edits(open.at.clone(), edits);
        Ok(())
    }
}
