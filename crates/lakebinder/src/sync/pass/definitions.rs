//! Databases, tables and functions.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{Action, COMPACTED, Pass, Table, UNREADABLE, by_name, is_compacted};
use crate::output::{printable, show_progress};
use crate::sync::shapes::{self, differences, items, normalized, text};
use crate::sync::{Part, Source, Values};

impl Pass<'_> {
    /// Creates it, or updates it if it differs. `request` makes either call's request from the input.
    fn put(
        &mut self,
        (kind, noun, name): (&'static str, &str, &str),
        members: &[&str],
        (wanted, present): (Value, Option<Value>),
        request: impl Fn(Value, bool) -> Value,
    ) -> Result<()> {
        let wanted = shapes::input(wanted, members, &self.options.rewrite);
        let Some(present) = present else {
            return self.write(
                (Action::Create, kind, name),
                &[],
                (&format!("Create{noun}"), request(wanted, false)),
            );
        };
        let (present, mut details) = (shapes::input(present, members, &[]), Vec::new());
        if ["TargetDatabase", "TargetTable"]
            .iter()
            .any(|it| wanted[it].is_null() && present[it].is_object())
        {
            bail!(lakebinder_model::Error::invalid(
                "In the target it is a resource link, and nothing is written through one."
            ));
        }
        if is_compacted(&present) && !is_compacted(&wanted) {
            bail!(lakebinder_model::Error::invalid(COMPACTED));
        }
        differences(&normalized(&present, ""), &normalized(&wanted, ""), "", &mut details);
        if details.is_empty() {
            return Ok(());
        }
        self.write(
            (Action::Update, kind, name),
            &details,
            (&format!("Update{noun}"), request(wanted, true)),
        )
    }

    pub(super) fn database(
        &mut self,
        name: &str,
        wanted: Value,
        present: Option<Value>,
    ) -> Result<()> {
        let (is_link, was_there) = (wanted["TargetDatabase"].is_object(), present.is_some());
        // Permissions are not synced, so the target keeps its defaults.
        let defaults = present
            .as_ref()
            .and_then(|it| it.get("CreateTableDefaultPermissions"))
            .filter(|_| !is_link)
            .cloned();
        self.put(
            ("database", "Database", name),
            shapes::DATABASE,
            (wanted, present),
            |mut input, is_update| {
                defaults.iter().for_each(|it| input["CreateTableDefaultPermissions"] = it.clone());
                if is_update {
                    json!({"Name": name, "DatabaseInput": input})
                } else {
                    json!({"DatabaseInput": input})
                }
            },
        )?;
        if is_link {
            return Ok(());
        }
        self.tables(name, was_there)?;
        if self.takes(Part::Functions) && self.filter.includes_whole(name) {
            self.functions(name, was_there)
                .context("Functions failed; --skip functions leaves them out")?;
        }
        Ok(())
    }

    fn tables(&mut self, database: &str, was_there: bool) -> Result<()> {
        let (filter, source, mut present) = (self.filter, self.source, BTreeMap::new());
        let is_wanted = |name: &str| filter.takes_table(database, name);
        if was_there {
            self.target.tables(database, &is_wanted, &mut |page| {
                // As text they take a tenth of the memory.
                present.extend(
                    by_name(page, "Name").into_iter().map(|(name, it)| (name, it.to_string())),
                );
                Ok(())
            })?;
        }
        source.tables(database, &is_wanted, &mut |page| {
            by_name(page, "Name").into_iter().try_for_each(|(name, table)| {
                let present =
                    present.remove(&name).map(|it| serde_json::from_str(&it)).transpose()?;
                let outcome = self.table((database, &name), table, present);
                self.record_outcome(&format!("{database}.{name}"), outcome)
            })
        })?;
        for name in present.keys().filter(|_| self.options.delete) {
            let (shown, request) =
                (format!("{database}.{name}"), json!({"DatabaseName": database, "Name": name}));
            let outcome =
                self.write((Action::Delete, "table", &shown), &[], ("DeleteTable", request));
            self.record_outcome(&shown, outcome)?;
        }
        Ok(())
    }

    fn table(&mut self, at: (&str, &str), wanted: Value, present: Option<Value>) -> Result<()> {
        let name = format!("{}.{}", at.0, at.1);
        show_progress(&name);
        if let Some(why) = wanted[UNREADABLE].as_str() {
            bail!(lakebinder_model::Error::invalid(why));
        }
        let is_link = wanted["TargetTable"].is_object();
        if !is_link
            && (wanted["ViewDefinition"].is_object() || wanted["IsMultiDialectView"] == true)
        {
            eprintln!(
                "{}",
                printable(&format!(
                    "{name} is left out: a multi-dialect view belongs to its definer's account."
                ))
            );
            return Ok(());
        }
        let columns = items(&wanted["StorageDescriptor"]["Columns"])
            .iter()
            .map(|it| text(&it["Name"]).to_lowercase())
            .collect();
        let table = Table { at, columns, was_there: present.is_some() };
        let (has_keys, is_view) =
            (!items(&wanted["PartitionKeys"]).is_empty(), wanted["TableType"] == "VIRTUAL_VIEW");
        self.put(
            ("table", "Table", &name),
            shapes::TABLE,
            (wanted, present),
            |input, _| json!({"DatabaseName": at.0, "TableInput": input}),
        )?;
        if is_link || is_view {
            return Ok(());
        }
        if has_keys && self.takes(Part::Partitions) {
            self.partitions(&table)?;
        }
        self.statistics(&table, &[(Values::new(), table.was_there)])
    }

    fn functions(&mut self, database: &str, was_there: bool) -> Result<()> {
        let mut present = by_name(
            if was_there { self.target.functions(database)? } else { Vec::new() },
            "FunctionName",
        );
        for (name, function) in by_name(self.source.functions(database)?, "FunctionName") {
            let shown = format!("{database}.{name}");
            let outcome = self.put(
                ("function", "UserDefinedFunction", &shown),
                shapes::FUNCTION,
                (function, present.remove(&name)),
                |input, is_update| {
                    let mut request = json!({"DatabaseName": database, "FunctionInput": input});
                    is_update.then(|| request["FunctionName"] = json!(name));
                    request
                },
            );
            self.record_outcome(&shown, outcome)?;
        }
        for name in present.keys().filter(|_| self.options.delete) {
            let request = json!({"DatabaseName": database, "FunctionName": name});
            self.write(
                (Action::Delete, "function", &format!("{database}.{name}")),
                &[],
                ("DeleteUserDefinedFunction", request),
            )?;
        }
        Ok(())
    }
}
