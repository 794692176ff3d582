//! A table's partitions, a page of the source at a time.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Action, COMPACTED, Pass, Table, is_compacted};
use crate::output::show_progress;
use crate::sync::shapes::{self, digest, items, text};
use crate::sync::{Part, Source, Values};

fn values_of(partition: &Value) -> Values {
    items(&partition["Values"]).iter().map(|it| text(it).into()).collect()
}

impl Pass<'_> {
    pub(super) fn partitions(&mut self, table: &Table<'_>) -> Result<()> {
        let (source, mut present, mut seen) = (self.source, HashMap::new(), 0);
        if table.was_there {
            self.target.partitions(table.at, &mut |page| {
                present.extend(page.into_iter().map(|it| {
                    (
                        values_of(&it),
                        (is_compacted(&it), digest(&shapes::input(it, shapes::PARTITION, &[]))),
                    )
                }));
                show_progress(&format!(
                    "{}.{}: the target has {} partitions",
                    table.at.0,
                    table.at.1,
                    present.len()
                ));
                Ok(())
            })?;
        }
        source.partitions(table.at, &mut |page| {
            let (mut new, mut changed, mut all) = (Vec::new(), Vec::new(), Vec::new());
            for input in page
                .into_iter()
                .map(|it| shapes::input(it, shapes::PARTITION, &self.options.rewrite))
            {
                let (values, known) = (values_of(&input), present.remove(&values_of(&input)));
                match known {
                    None => new.push((values.clone(), input)),
                    Some((_, same)) if same == digest(&input) => {}
                    Some((true, _)) if !is_compacted(&input) => {
                        self.fail(&format!("{}.{} {values:?}", table.at.0, table.at.1), COMPACTED);
                        continue;
                    }
                    Some(_) => changed.push((
                        values.clone(),
                        json!({"PartitionValueList": values, "PartitionInput": input}),
                    )),
                }
                all.push((values, known.is_some()));
            }
            seen += all.len();
            show_progress(&format!("{}.{}: {seen} partitions", table.at.0, table.at.1));
            self.batches(
                table,
                (Action::Create, "BatchCreatePartition", "PartitionInputList", 100),
                &new,
            )?;
            self.batches(
                table,
                (Action::Update, "BatchUpdatePartition", "Entries", 100),
                &changed,
            )?;
            if self.takes(Part::PartitionStatistics) && !all.is_empty() {
                self.statistics(table, &all)
            } else {
                Ok(())
            }
        })?;
        let mut gone = Vec::from_iter(
            present
                .into_keys()
                .filter(|_| self.options.delete)
                .map(|it| (it.clone(), json!({"Values": it}))),
        );
        gone.sort_by(|one, other| one.0.cmp(&other.0));
        self.batches(
            table,
            (Action::Delete, "BatchDeletePartition", "PartitionsToDelete", 25),
            &gone,
        )
    }

    fn batches(
        &mut self,
        table: &Table<'_>,
        (action, operation, member, size): (Action, &str, &str, usize),
        all: &[(Values, Value)],
    ) -> Result<()> {
        for some in all.chunks(size) {
            let request = json!({"DatabaseName": table.at.0, "TableName": table.at.1, member: Vec::from_iter(some.iter().map(|it| &it.1))});
            let reply = if self.options.dry_run {
                Value::Null
            } else {
                self.target.call(operation, &request)?
            };
            for (values, _) in some {
                let name = format!("{}.{} {}", table.at.0, table.at.1, json!(values));
                let is_its = |it: &&Value| {
                    ["PartitionValues", "PartitionValueList"]
                        .iter()
                        .any(|member| it[member] == json!(values))
                };
                // A retried call can fail because its first attempt succeeded, which is not an error.
                let done =
                    ["AlreadyExistsException", "", "EntityNotFoundException"][action as usize];
                match items(&reply["Errors"])
                    .iter()
                    .find(is_its)
                    .map(|it| &it["ErrorDetail"])
                    .filter(|it| it["ErrorCode"] != done)
                {
                    Some(error) => self.fail(&name, text(&error["ErrorMessage"])),
                    None => self.report((action, "partition", &name), &[])?,
                }
            }
        }
        Ok(())
    }
}
