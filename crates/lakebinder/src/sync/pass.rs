//! One comparison of the two catalogs. Nothing is deleted unless the source's list of its kind was read to the end.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use anyhow::{Context, Result, bail};
use lakebinder_model::compacted_in;
use serde_json::{Value, json};

use super::glue::{Glue, statistics_request};
use super::shapes::{self, differences, digest, essence, items, text};
use super::{Filter, Options, Part, Source, Values};
use crate::client::Refusal;
use crate::output::{printable, show_progress};

/// The member that stands for a table which the source lists but cannot give.
pub(super) const UNREADABLE: &str = "Unreadable";

const COMPACTED: &str =
    "It was compacted in the target, so the source's location may have lost its files.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Create,
    Update,
    Delete,
}

pub(super) struct Pass<'a> {
    options: &'a Options,
    filter: &'a Filter,
    source: &'a dyn Source,
    target: &'a Glue,
    counts: BTreeMap<(Action, &'static str), usize>,
    failures: usize,
}

/// A table on both sides.
struct Table<'a> {
    at: (&'a str, &'a str),
    columns: Vec<String>,
    /// If not, the target has nothing of it to ask for.
    was_there: bool,
}

impl Action {
    fn word(self) -> &'static str {
        ["create", "update", "delete"][self as usize]
    }
}

fn by_name(all: Vec<Value>, member: &str) -> BTreeMap<String, Value> {
    all.into_iter().map(|it| (text(&it[member]).to_lowercase(), it)).collect()
}

fn is_compacted(object: &Value) -> bool {
    compacted_in(text(&object["StorageDescriptor"]["Location"])).is_some()
}

fn values_of(partition: &Value) -> Values {
    items(&partition["Values"]).iter().map(|it| text(it).into()).collect()
}

impl<'a> Pass<'a> {
    pub fn new(
        options: &'a Options,
        filter: &'a Filter,
        source: &'a dyn Source,
        target: &'a Glue,
    ) -> Self {
        Self { options, filter, source, target, counts: BTreeMap::new(), failures: 0 }
    }

    /// Returns how many objects failed.
    pub fn run(mut self) -> Result<usize> {
        let is_wanted = |name: &str| self.filter.takes_database(name);
        let wanted = by_name(
            self.source.databases(&is_wanted).context("The source cannot be read")?,
            "Name",
        );
        let mut present = by_name(
            self.target.databases(&is_wanted).context("The target cannot be read")?,
            "Name",
        );
        for (name, database) in wanted {
            let outcome = self.database(&name, database, present.remove(&name));
            self.settle(&name, outcome)?;
        }
        for name in present.keys().filter(|it| self.options.delete && self.filter.may_delete(it)) {
            let outcome = self.write(
                (Action::Delete, "database", name),
                &[],
                ("DeleteDatabase", json!({"Name": name})),
            );
            self.settle(name, outcome)?;
        }
        show_progress("");
        let counts = self
            .counts
            .iter()
            .map(|((action, kind), count)| format!("{kind}s to {}: {count}", action.word()));
        match (self.options.output.json, Vec::from_iter(counts).join(", ")) {
            (true, _) => {}
            (_, none) if none.is_empty() => writeln!(std::io::stdout(), "Nothing to change.")?,
            (_, counts) => writeln!(
                std::io::stdout(),
                "{} {counts}.",
                if self.options.dry_run { "Not done:" } else { "Done:" }
            )?,
        }
        Ok(self.failures)
    }

    /// A refusal fails only its object. A server that does not answer ends the pass.
    fn settle(&mut self, name: &str, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome else { return Ok(()) };
        let of_hive = error
            .downcast_ref::<lakebinder_model::Error>()
            .is_some_and(|it| it.kind() != lakebinder_model::ErrorKind::Unavailable);
        if error.downcast_ref::<Refusal>().is_none() && !of_hive {
            return Err(error.context(printable(name)));
        }
        self.fail(name, &format!("{error:#}"));
        Ok(())
    }

    fn fail(&mut self, name: &str, why: &str) {
        show_progress("");
        eprintln!("! {}", printable(&format!("{name}: {why}")));
        self.failures += 1;
    }

    fn takes(&self, part: Part) -> bool {
        !self.options.skip.contains(&part)
    }

    fn report(
        &mut self,
        (action, kind, name): (Action, &'static str, &str),
        details: &[String],
    ) -> Result<()> {
        *self.counts.entry((action, kind)).or_default() += 1;
        let line = match self.options.output.json {
            true => {
                json!({"Action": action.word(), "Kind": kind, "Name": name, "Differences": details})
                    .to_string()
            }
            // There can be millions.
            false if !self.options.dry_run && matches!(kind, "partition" | "statistic") => {
                return Ok(());
            }
            false => {
                let details =
                    String::from_iter(details.iter().map(|it| format!("\n    {}", printable(it))));
                format!("{} {kind} {}{details}", ['+', '~', '-'][action as usize], printable(name))
            }
        };
        show_progress("");
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    fn write(
        &mut self,
        change: (Action, &'static str, &str),
        details: &[String],
        (operation, request): (&str, Value),
    ) -> Result<()> {
        if !self.options.dry_run {
            self.target.call(operation, &request)?;
        }
        self.report(change, details)
    }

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
        differences(&essence(&present, ""), &essence(&wanted, ""), "", &mut details);
        if details.is_empty() {
            return Ok(());
        }
        self.write(
            (Action::Update, kind, name),
            &details,
            (&format!("Update{noun}"), request(wanted, true)),
        )
    }

    fn database(&mut self, name: &str, wanted: Value, present: Option<Value>) -> Result<()> {
        let (is_link, was_there) = (wanted["TargetDatabase"].is_object(), present.is_some());
        // Permissions are the target's own affair.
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
                self.settle(&format!("{database}.{name}"), outcome)
            })
        })?;
        for name in present.keys().filter(|_| self.options.delete) {
            let (shown, request) =
                (format!("{database}.{name}"), json!({"DatabaseName": database, "Name": name}));
            let outcome =
                self.write((Action::Delete, "table", &shown), &[], ("DeleteTable", request));
            self.settle(&shown, outcome)?;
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
            self.settle(&shown, outcome)?;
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

    fn partitions(&mut self, table: &Table<'_>) -> Result<()> {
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
                // A call that was sent again finds its own work.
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

    /// Each partition comes with whether the target had it.
    fn statistics(&mut self, table: &Table<'_>, partitions: &[(Values, bool)]) -> Result<()> {
        if !self.takes(Part::Statistics) || table.columns.is_empty() {
            return Ok(());
        }
        let hint = "Statistics failed; --skip statistics leaves them out";
        let values = Vec::from_iter(partitions.iter().map(|it| it.0.clone()));
        let wanted = self.source.statistics(table.at, &table.columns, &values).context(hint)?;
        let is_asked = |(_, was_there): &(Values, bool), wanted: &Vec<Value>| {
            *was_there && (self.options.delete || !wanted.is_empty())
        };
        let asked = Vec::from_iter(
            partitions
                .iter()
                .zip(&wanted)
                .filter(|it| is_asked(it.0, it.1))
                .map(|it| it.0.0.clone()),
        );
        let mut present: HashMap<_, _> = asked
            .iter()
            .zip(self.target.statistics(table.at, &table.columns, &asked).context(hint)?)
            .collect();
        for (values, wanted) in values.iter().zip(wanted) {
            let (kind, mut request) = statistics_request(table.at, values);
            let name = |column: &str| {
                format!(
                    "{}.{} {}{column}",
                    table.at.0,
                    table.at.1,
                    if values.is_empty() { String::new() } else { format!("{} ", json!(values)) }
                )
            };
            let mut present = by_name(present.remove(values).unwrap_or_default(), "ColumnName");
            let compared =
                by_name(wanted, "ColumnName").into_iter().filter_map(|(column, it)| match present
                    .remove(&column)
                {
                    None => Some((Action::Create, column, it)),
                    Some(old) => {
                        (digest(&old) != digest(&it)).then_some((Action::Update, column, it))
                    }
                });
            for some in Vec::from_iter(compared).chunks(25) {
                let mut request = request.clone();
                request["ColumnStatisticsList"] = some.iter().map(|it| it.2.clone()).collect();
                let reply = if self.options.dry_run {
                    Value::Null
                } else {
                    self.target.call(&format!("UpdateColumnStatisticsFor{kind}"), &request)?
                };
                for (action, column, input) in some {
                    match items(&reply["Errors"])
                        .iter()
                        .find(|it| it["ColumnStatistics"]["ColumnName"] == input["ColumnName"])
                    {
                        Some(error) => {
                            self.fail(&name(column), text(&error["Error"]["ErrorMessage"]))
                        }
                        None => self.report((*action, "statistic", &name(column)), &[])?,
                    }
                }
            }
            for column in present.keys().filter(|_| self.options.delete) {
                request["ColumnName"] = json!(column);
                self.write(
                    (Action::Delete, "statistic", &name(column)),
                    &[],
                    (&format!("DeleteColumnStatisticsFor{kind}"), request.clone()),
                )?;
            }
        }
        Ok(())
    }
}
