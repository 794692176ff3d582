//! Notification events, from the change log of all frontends. They carry the names of objects, not their definitions.

use std::ops::ControlFlow;

use lakebinder_model::{Action, ChangeRecord, DatabaseRef, Name, Properties, Result, Subject};
use serde_json::json;

use crate::Call;
use crate::shapes::{CATALOG, seconds};
use crate::thrift::{Record, record};

const MAX_EVENTS: usize = 1000;
const CHANGES_PER_PAGE: usize = 100;

/// An empty list is no limit.
pub(crate) struct EventFilter<'a> {
    pub skipped_types: Vec<&'a str>,
    pub types: Vec<&'a str>,
    pub database: Option<Name>,
    pub tables: Vec<&'a str>,
}

struct Event<'a> {
    id: i64,
    kind: String,
    table: Option<&'a str>,
    record: &'a ChangeRecord,
}

impl Call<'_> {
    pub fn events(
        &self,
        after: i64,
        max_events: i32,
        filter: &EventFilter<'_>,
    ) -> Result<Vec<Record>> {
        let (max_events, mut found) = (
            usize::try_from(max_events)
                .ok()
                .filter(|it| *it > 0)
                .unwrap_or(usize::MAX)
                .min(MAX_EVENTS),
            Vec::new(),
        );
        self.each_event(after, |event| {
            let (kind, database) = (event.kind.as_str(), &event.record.change.database);
            let is_wanted = !filter.skipped_types.contains(&kind)
                && (filter.types.is_empty() || filter.types.contains(&kind))
                && (filter.database.is_none() || filter.database == *database)
                && (filter.tables.is_empty()
                    || filter
                        .tables
                        .iter()
                        .any(|it| Some(it.to_lowercase().as_str()) == event.table));
            found.extend(is_wanted.then(|| event.shown()));
            if found.len() < max_events {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        Ok(found)
    }

    pub fn count_events(
        &self,
        (after, until): (i64, Option<i64>),
        database: &DatabaseRef,
        max_events: Option<i64>,
    ) -> Result<i64> {
        let mut count = 0;
        self.each_event(after, |event| {
            if until.is_some_and(|it| event.id > it)
                || max_events.is_some_and(|it| it > 0 && count >= it)
            {
                return ControlFlow::Break(());
            }
            count += i64::from(event.record.change.database.as_ref() == Some(&database.name));
            ControlFlow::Continue(())
        })?;
        Ok(count)
    }

    fn each_event(
        &self,
        mut after: i64,
        mut visit: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        loop {
            let changes =
                self.catalog.metastore().changes_after(&self.caller, after, CHANGES_PER_PAGE)?;
            let events = changes.iter().flat_map(|(last, record)| events_of(*last, record));
            let is_done = events.filter(|it| it.id > after).try_for_each(&mut visit).is_break();
            match changes.last() {
                Some((last, _)) if !is_done && changes.len() == CHANGES_PER_PAGE => after = *last,
                _ => return Ok(()),
            }
        }
    }
}

fn events_of(last: i64, record: &ChangeRecord) -> impl Iterator<Item = Event<'_>> {
    let change = &record.change;
    let verb = match (change.action, change.subject) {
        (Action::Create, Subject::Partition) => "ADD",
        (Action::Create, _) => "CREATE",
        (Action::Update, _) => "ALTER",
        (Action::Delete, _) => "DROP",
    };
    let noun = match change.subject {
        Subject::Database => "DATABASE",
        Subject::Table => "TABLE",
        Subject::Partition => "PARTITION",
        _ => "FUNCTION",
    };
    let count = change.event_count();
    (0..count).map(move |at| {
        let named =
            change.names.get(at).filter(|_| change.subject == Subject::Table).map(String::as_str);
        let table = change.table.as_ref().map(Name::as_str).or(named);
        Event { id: last - (count - 1 - at) as i64, kind: format!("{verb}_{noun}"), table, record }
    })
}

impl Event<'_> {
    fn shown(&self) -> Record {
        let (change, time) = (&self.record.change, seconds(self.record.time));
        let database = change.database.as_ref().map(Name::as_str);
        let mut message = json!({ "server": "", "servicePrincipal": "", "eventType": self.kind, "db": database, "timestamp": time });
        if let Some(table) = self.table {
            message["table"] = table.into();
        }
        match (change.subject, change.names.first()) {
            (Subject::Partition, _) => {
                let spec = |values: &Vec<String>| {
                    Properties::from_iter(change.names.iter().cloned().zip(values.iter().cloned()))
                };
                message["partitions"] = json!(Vec::from_iter(change.partitions.iter().map(spec)));
            }
            (Subject::Table, Some(name)) if change.action == Action::Update => {
                message["formerName"] = name.as_str().into()
            }
            (Subject::Function, Some(name)) => message["function"] = name.as_str().into(),
            _ => {}
        }
        record![1 => self.id, 2 => time, 3 => self.kind, 4 => database, 5 => self.table, 6 => message.to_string(), 7 => "json-0.1", 8 => CATALOG]
    }
}
