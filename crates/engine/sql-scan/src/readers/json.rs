//! JSON, a row to a line or as whole documents.

use std::borrow::Cow;
use std::sync::Arc;

use lakebinder_formats::{JsonDialect, JsonPath, JsonRows, Preamble, Text, strict_json};
use lakebinder_model::excerpt;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::json::{self, Json};
use lakebinder_sql_syntax::Type;

use super::ReadError;
use super::text::{Batch, Rows};
use super::text_parser::{Dates, TextParser};
use crate::conform::is_named;
use crate::storage::StorageFormat;

type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

enum Input {
    Lines(Text<'static>),
    Documents(JsonRows<'static>),
}

pub(super) struct Documents {
    input: Input,
    values: Arc<Values>,
}

struct Values {
    storage_format: Arc<StorageFormat>,
    text_parser: TextParser,
    is_case_sensitive: bool,
    /// As the OpenX SerDe does at every depth, unless it is case-sensitive.
    lowers_keys: bool,
    has_dots: bool,
    ignores_malformed: bool,
    /// Maps a column name to its JSON key, where the two differ.
    mappings: std::collections::HashMap<String, String>,
}

impl Documents {
    pub fn new(
        mut text: Text<'static>,
        preamble: Preamble,
        storage_format: Arc<StorageFormat>,
    ) -> Result<Self, ReadError> {
        text.skip_lines(preamble.lines)?;
        let (path, ignores_malformed) =
            (storage_format.get("jsonPath"), storage_format.is("ignore.malformed.json", "true"));
        // A newer file of a crawled table may have a different layout. Only line mode can skip malformed input.
        let input = if storage_format.is("lakebinder.json.layout", "documents")
            || path.is_some()
            || storage_format.is_crawled() && !ignores_malformed
        {
            Input::Documents(JsonRows::new(text, JsonPath::parse(path.unwrap_or("$"))?))
        } else {
            Input::Lines(text)
        };
        let is_case_sensitive = storage_format.is("case.insensitive", "false");
        let mappings = storage_format
            .starting_with("mapping.")
            .map(|(name, key)| {
                (
                    name.to_lowercase(),
                    if is_case_sensitive { key.to_owned() } else { key.to_lowercase() },
                )
            })
            .collect();
        let values = Values {
            text_parser: TextParser::new(&storage_format)?,
            is_case_sensitive,
            lowers_keys: storage_format.is_openx
                && !is_case_sensitive
                && !storage_format.is_crawled(),
            has_dots: storage_format.is("dots.in.keys", "true"),
            ignores_malformed,
            mappings,
            storage_format,
        };
        Ok(Self { input, values: values.into() })
    }
}

impl Rows for Documents {
    fn split_off(&mut self) -> Result<Option<Self>, ReadError> {
        let input = match &mut self.input {
            Input::Lines(text) => text.split_off_lines()?.map(Input::Lines),
            Input::Documents(rows) => rows.split_off()?.map(Input::Documents),
        };
        Ok(input.map(|input| Self { input, values: Arc::clone(&self.values) }))
    }

    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, ReadError> {
        let Self { input, values } = self;
        match input {
            Input::Documents(rows) => {
                let add = |text: &str| {
                    Json::leading_members(text)
                        .map(|(members, end)| (values.add_members(batch, &members), end))
                };
                if let Some(added) = rows.next_document(add) {
                    return added.map(|()| true);
                }
                let Some(row) = rows.next_row()? else { return Ok(false) };
                // Parsing an object's members also validates it.
                match Json(row).members() {
                    Some(members) => values.add_members(batch, &members)?,
                    None => values.add(batch, Json(&strict_json(row, JsonDialect::Crawled)?.0))?,
                }
            }
            Input::Lines(text) => loop {
                let Some(line) = text.next_line()?.map(str::trim) else { return Ok(false) };
                let has_row_for_each_line =
                    values.storage_format.is_openx && !values.storage_format.is_crawled();
                if has_row_for_each_line || !matches!(line, "" | "null") {
                    break values.add_line(batch, line)?;
                }
            },
        }
        Ok(true)
    }
}

impl Values {
    fn add_line(&self, batch: &mut Batch<'_>, line: &str) -> Result<(), ReadError> {
        if let Some((members, _)) = Json::leading_members(line).filter(|it| it.1 == line.len()) {
            return self.add_members(batch, &members);
        }
        let is_openx = self.storage_format.is_openx;
        let repaired;
        let row = match Json::parse(line) {
            // The OpenX SerDe reads such a line as a row of NULLs, but bytes that are not text indicate a corrupt file.
            _ if is_openx
                && !line.starts_with(['{', '['])
                && !line.contains(['\0', '\u{fffd}']) =>
            {
                Ok(Json("{}"))
            }
            Ok(row) => Ok(row),
            Err(_) if is_openx && line.starts_with('{') => {
                match strict_json(line, JsonDialect::OpenX) {
                    // The SerDe drops what follows the object, which must not be more rows.
                    Ok((_, rest)) if rest.contains('{') => Err("another follows it".to_owned()),
                    Ok((json, _)) => {
                        repaired = json;
                        Ok(Json(&repaired))
                    }
                    Err(why) => Err(why),
                }
            }
            Err(error) => Err(error.to_string()),
        };
        match row {
            Ok(row) if row.0.starts_with('{') || !self.ignores_malformed => self.add(batch, row),
            Err(why) if !self.ignores_malformed => {
                Err(format!("the line is not one JSON object: {why}, in '{}'", excerpt(line))
                    .into())
            }
            _ => self.add_members(batch, &Vec::new()),
        }
    }

    fn add(&self, batch: &mut Batch<'_>, row: Json<'_>) -> Result<(), ReadError> {
        let members = match (self.storage_format.get("lakebinder.json.valueColumn"), row.members())
        {
            (_, Some(members)) => members,
            (Some(column), None) => vec![(column.into(), row)],
            (None, None) => return Err(format!("'{}' is not a JSON object", excerpt(row.0)).into()),
        };
        self.add_members(batch, &members)
    }

    fn add_members(&self, batch: &mut Batch<'_>, members: &Members<'_>) -> Result<(), ReadError> {
        batch
            .add_row(|column| self.member(members, &column.name, &column.kind, Some(&column.dates)))
    }

    /// Of a key that is repeated, the last value counts.
    fn member<'a>(
        &self,
        members: &Members<'a>,
        name: &str,
        kind: &Type,
        dates: Option<&Dates>,
    ) -> Result<Value<'a>, ReadError> {
        let wanted = self.mappings.get(name).map_or(name, String::as_str);
        let is_it = |key: &str| key == wanted || !self.is_case_sensitive && is_named(key, wanted);
        let found = members
            .iter()
            .rfind(|(key, _)| is_it(key) || self.has_dots && is_it(&key.replace('.', "_")));
        found.map_or(Ok(Value::Null), |(_, json)| self.value(*json, kind, dates))
    }

    fn with_read_keys<'a>(&self, members: Members<'a>) -> Result<Members<'a>, ReadError> {
        Ok(if self.lowers_keys { json::in_lower_case(members)? } else { members })
    }

    fn value<'a>(
        &self,
        json: Json<'a>,
        kind: &Type,
        dates: Option<&Dates>,
    ) -> Result<Value<'a>, ReadError> {
        let mismatch = || ReadError(format!("'{}' is not {kind}", excerpt(json.0)));
        match kind {
            _ if json.is_null() => Ok(Value::Null),
            _ if json.0 == "\"\"" && kind.is_nested() && self.storage_format.is_openx => {
                Ok(Value::Null)
            }
            Type::Array(item) => json
                .items()
                .unwrap_or_else(|| vec![json])
                .into_iter()
                .map(|it| self.value(it, item, dates))
                .collect(),
            Type::Row(members) if self.storage_format.is_openx && json.0.starts_with('[') => {
                let items = json
                    .items()
                    .ok_or_else(mismatch)?
                    .into_iter()
                    .chain(std::iter::repeat(Json("null")));
                members
                    .iter()
                    .zip(items)
                    .map(|(it, item)| self.value(item, &it.kind, None))
                    .collect()
            }
            Type::Row(members) => {
                let found = json.members().ok_or_else(mismatch)?;
                let values = members.iter().map(|it| {
                    let name = it.name.as_deref().unwrap_or_default();
                    self.member(&found, name, &it.kind, dates.and_then(|all| all.of_field(name)))
                });
                values.collect()
            }
            Type::Map(_) => {
                let (key_type, value_type) = kind.key_and_value();
                let entry = |(key, value): (Cow<'_, str>, _)| {
                    Ok(Value::entry(
                        self.text_parser.value(&key, key_type)?.into_owned(),
                        self.value(value, value_type, None)?,
                    ))
                };
                self.with_read_keys(json.members().ok_or_else(mismatch)?)?
                    .into_iter()
                    .map(entry)
                    .collect()
            }
            _ => match json.scalar() {
                Some(Cow::Borrowed(word)) => self.text_parser.dated_value(word, kind, dates),
                Some(word) => Ok(self.text_parser.dated_value(&word, kind, dates)?.into_owned()),
                None if kind.is_text() && self.lowers_keys => {
                    Ok(json.compact_in_lower_case()?.into())
                }
                None if kind.is_text() => Ok(json.compact(false)?.into()),
                None => Err(mismatch()),
            },
        }
    }
}
