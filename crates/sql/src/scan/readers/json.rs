//! JSON, a row to a line or as whole documents.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use lakebinder_formats::{JsonPath, Step, Text};
use lakebinder_model::excerpt;
use serde_json::value::RawValue;

use super::Unread;
use super::text::{Batch, Rows, Words};
use crate::scan::conform::is_named;
use crate::storage::Reading;
use crate::types::json::Json;
use crate::types::{Type, Value};

type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

pub(super) struct Documents {
    text: Text,
    /// Where the rows are in a file that has been read whole.
    found: Option<std::vec::IntoIter<Range<usize>>>,
    values: Values,
}

struct Values {
    reading: Arc<Reading>,
    words: Words,
    is_case_sensitive: bool,
    has_dots: bool,
    /// The key for each name that differs from its key.
    mappings: std::collections::HashMap<String, String>,
}

impl Documents {
    pub fn new(mut text: Text, reading: Arc<Reading>) -> Result<Self, Unread> {
        let mut found = None;
        if reading.is("lakebinder.json.layout", "documents") || reading.get("jsonPath").is_some() {
            text.fetch_all()?;
            let (path, mut rows) =
                (JsonPath::parse(reading.get("jsonPath").unwrap_or("$"))?, Vec::new());
            for document in
                serde_json::Deserializer::from_str(text.pending()).into_iter::<&RawValue>()
            {
                follow(Json(document?.get()), &path.steps, &mut rows);
            }
            let start = |row: &Json<'_>| row.0.as_ptr().addr() - text.pending().as_ptr().addr();
            found = Some(
                rows.iter()
                    .filter(|row| !row.is_null())
                    .map(|row| start(row)..start(row) + row.0.len())
                    .collect::<Vec<_>>()
                    .into_iter(),
            );
        }
        let is_case_sensitive = reading.is("case.insensitive", "false");
        let mappings = reading
            .starting_with("mapping.")
            .map(|(name, key)| {
                (
                    name.to_lowercase(),
                    if is_case_sensitive { key.to_owned() } else { key.to_lowercase() },
                )
            })
            .collect();
        let values = Values {
            words: Words::new(&reading)?,
            is_case_sensitive,
            has_dots: reading.is("dots.in.keys", "true"),
            mappings,
            reading,
        };
        Ok(Self { text, found, values })
    }
}

/// What the steps lead to is a row or, if it is an array, its items are.
fn follow<'a>(json: Json<'a>, steps: &[Step], rows: &mut Vec<Json<'a>>) {
    let (step, rest) = match (steps, json.items()) {
        ([] | [Step::EveryItem], Some(items)) => return rows.extend(items),
        ([], None) => return rows.push(json),
        ([step, rest @ ..], _) => (step, rest),
    };
    for (index, item) in json.items().into_iter().flatten().enumerate() {
        if matches!(step, Step::EveryItem | Step::EveryChild) || *step == Step::Index(index) {
            follow(item, rest, rows);
        }
    }
    for (key, value) in json.members().into_iter().flatten() {
        if *step == Step::EveryChild || matches!(step, Step::Key(wanted) if *wanted == key) {
            follow(value, rest, rows);
        }
    }
}

impl Rows for Documents {
    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, Unread> {
        if let Some(found) = &mut self.found {
            return found.next().map_or(Ok(false), |row| {
                self.values.add(batch, Json(&self.text.pending()[row])).map(|()| true)
            });
        }
        while let Some(line) = self.text.next_line()? {
            match Json::parse(line) {
                _ if line.trim().is_empty() => continue,
                Ok(row) if row.is_null() => continue,
                Ok(row)
                    if row.0.starts_with('{')
                        || !self.values.reading.is("ignore.malformed.json", "true") =>
                {
                    self.values.add(batch, row)?
                }
                Err(error) if !self.values.reading.is("ignore.malformed.json", "true") => {
                    return Err(format!(
                        "the line is not one JSON object: {error}, in '{}'",
                        excerpt(line)
                    )
                    .into());
                }
                _ => batch.add_row(|_| Ok(Value::Null))?,
            }
            return Ok(true);
        }
        Ok(false)
    }
}

impl Values {
    fn add(&self, batch: &mut Batch<'_>, row: Json<'_>) -> Result<(), Unread> {
        let members = match (self.reading.get("lakebinder.json.valueColumn"), row.members()) {
            (_, Some(members)) => members,
            (Some(column), None) => vec![(column.into(), row)],
            (None, None) => return Err(format!("'{}' is not a JSON object", excerpt(row.0)).into()),
        };
        batch.add_row(|column| self.member(&members, &column.name, &column.kind))
    }

    /// Of a key that is repeated, the last value counts.
    fn member(
        &self,
        members: &Members<'_>,
        name: &str,
        kind: &Type,
    ) -> Result<Value<'static>, Unread> {
        let wanted = self.mappings.get(name).map_or(name, String::as_str);
        let is_it = |key: &str| key == wanted || !self.is_case_sensitive && is_named(key, wanted);
        let found = members
            .iter()
            .rfind(|(key, _)| is_it(key) || self.has_dots && is_it(&key.replace('.', "_")));
        found.map_or(Ok(Value::Null), |(_, json)| self.value(*json, kind))
    }

    fn value(&self, json: Json<'_>, kind: &Type) -> Result<Value<'static>, Unread> {
        let mismatch = || Unread(format!("'{}' is not {kind}", excerpt(json.0)));
        match kind {
            _ if json.is_null() => Ok(Value::Null),
            Type::Array(item) => json
                .items()
                .unwrap_or_else(|| vec![json])
                .into_iter()
                .map(|it| self.value(it, item))
                .collect(),
            Type::Row(members) => {
                let found = json.members().ok_or_else(mismatch)?;
                members
                    .iter()
                    .map(|it| self.member(&found, it.name.as_deref().unwrap_or_default(), &it.kind))
                    .collect()
            }
            Type::Map(_) => {
                let (key_type, value_type) = kind.key_and_value();
                let entry = |(key, value): (Cow<'_, str>, _)| {
                    Ok(Value::entry(
                        self.words.value(&key, key_type)?.into_owned(),
                        self.value(value, value_type)?,
                    ))
                };
                json.members().ok_or_else(mismatch)?.into_iter().map(entry).collect()
            }
            _ => match json.scalar() {
                Some(word) => Ok(self.words.value(&word, kind)?.into_owned()),
                None if kind.is_text() => Ok(json.compact(false)?.into()),
                None => Err(mismatch()),
            },
        }
    }
}
