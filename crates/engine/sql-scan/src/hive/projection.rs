//! Partition projection: partitions that follow from a table's properties, and are stored nowhere.

use std::sync::Arc;

use chrono::NaiveDateTime;
use lakebinder_model::filter::Comparison;
use lakebinder_model::{Column, Dialect, TableDefinition, excerpt, partition_path};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::date_formats::{DateFormat, Unit};
use lakebinder_sql_functions::time::{self, Moment, Zone};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type};

use super::partitions::{MAX_PARTITIONS, key_types, key_value, key_values, too_many};
use crate::files::Partition;
use crate::pruning::Range;
use crate::storage::StorageFormat;
use crate::{PruningPredicate, ScanSession};

/// A projected value, as it is written in a path and as it appears in a row.
type Candidate = (String, Value<'static>);

enum Values {
    Listed(Vec<String>),
    Integers { first: i64, step: u64, digits: usize },
    Dates { first: NaiveDateTime, step: i64, unit: Unit, format: DateFormat },
    Injected,
}

struct Key<'a> {
    name: &'a str,
    kind: &'a Type,
    values: Values,
    /// The number of the last value, from 0. `None` if there is no value.
    last: Option<u64>,
}

pub(super) struct Projection<'a> {
    session: &'a ScanSession,
    table: &'a TableDefinition,
    keys: Vec<Key<'a>>,
}

fn property<'a>(table: &'a TableDefinition, name: &str) -> Option<&'a str> {
    let mut all = table.parameters.iter().flatten();
    all.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// Where a query looks for the partition with these values. `None` unless the table is projected with a template.
pub fn templated_location(
    session: &ScanSession,
    table: &TableDefinition,
    values: &[String],
) -> Result<Option<String>> {
    if property(table, "storage.location.template").is_none() || values.is_empty() {
        return Ok(None);
    }
    let kinds = key_types(session, table)?;
    let Some(projection) = Projection::of(session, table, &kinds)? else { return Ok(None) };
    let typed = key_values(table.keys(), &kinds, values, true)?;
    let tests = typed
        .iter()
        .enumerate()
        .map(|(at, it)| PruningPredicate::Compare(at, Comparison::Equal, it.clone()));
    let folders = match typed.iter().any(Value::is_null) {
        true => Vec::new(),
        false => projection.folders(
            (&PruningPredicate::All(tests.collect()), 0),
            false,
            Ok(""),
            Arc::new(StorageFormat::new(table, None)?),
        )?,
    };
    match folders.into_iter().find(|it| it.keys == typed) {
        Some(partition) => Ok(Some(partition.location)),
        None => ErrorCode::InvalidPartitionValue.err(format!(
            "The table's projection has no partition {}, so no query would find its rows",
            excerpt(&partition_path(table.keys(), values))
        )),
    }
}

impl<'a> Projection<'a> {
    pub fn of(
        session: &'a ScanSession,
        table: &'a TableDefinition,
        kinds: &'a [Type],
    ) -> Result<Option<Self>> {
        if !property(table, "projection.enabled")
            .is_some_and(|it| it.trim().eq_ignore_ascii_case("true"))
        {
            return Ok(None);
        }
        let keys =
            table.keys().iter().zip(kinds).map(|(key, kind)| Key::new(session, table, key, kind));
        Ok(Some(Self { session, table, keys: keys.collect::<Result<_>>()? }))
    }

    /// `first` is the position of the first key among the predicate's columns.
    pub fn folders(
        &self,
        (predicate, first): (&PruningPredicate, usize),
        is_restricted: bool,
        location: Result<&str>,
        storage_format: Arc<StorageFormat>,
    ) -> Result<Vec<Partition>> {
        let keys = self.table.keys();
        let mut chosen: Vec<Vec<Candidate>> = vec![Vec::new()];
        for (position, key) in self.keys.iter().enumerate() {
            let (candidates, mut longer) = (
                key.candidates(self.session.dialect, predicate, first + position, is_restricted)?,
                Vec::new(),
            );
            for (earlier, next) in
                chosen.iter().flat_map(|earlier| candidates.iter().map(move |next| (earlier, next)))
            {
                let value =
                    |key: usize| earlier.iter().chain([next]).nth(key).map(|it| Range::of(&it.1));
                if predicate.may_match(&|column| value(column.checked_sub(first)?)) {
                    self.session.context.add_listed(1, 0)?;
                    longer.push([earlier.clone(), vec![next.clone()]].concat());
                }
                if longer.len() > MAX_PARTITIONS {
                    too_many()
                } else {
                    self.session.context.check()
                }?;
            }
            chosen = longer;
        }
        let template = property(self.table, "storage.location.template")
            .map(|it| self.template(it))
            .transpose()?;
        let mut folders = Vec::new();
        for candidates in chosen {
            let (texts, values): (Vec<_>, Vec<_>) = candidates.into_iter().unzip();
            let locations = match &template {
                Some(pieces) => {
                    let piece = |(fixed, key): &(&'a str, Option<usize>)| {
                        [*fixed, key.map_or("", |key| &texts[key])]
                    };
                    vec![pieces.iter().flat_map(piece).collect()]
                }
                None => self.spellings(location.clone()?, &texts),
            };
            let name = partition_path(keys, &texts).trim_end_matches('/').to_owned();
            folders.extend(locations.into_iter().map(|location| Partition {
                location,
                keys: values.clone(),
                name: name.clone(),
                storage_format: Arc::clone(&storage_format),
            }));
            if folders.len() > MAX_PARTITIONS { too_many() } else { self.session.context.check() }?;
        }
        Ok(folders)
    }

    /// Hive and our own writer escape a value in its folder's name. Athena looks for a date as it is formatted.
    fn spellings(&self, location: &str, texts: &[String]) -> Vec<String> {
        let (mut paths, columns) = (vec![String::new()], self.table.keys());
        for ((key, column), text) in self.keys.iter().zip(columns.chunks(1)).zip(texts) {
            let mut names = vec![partition_path(column, &[text])];
            // An unescaped value with `%` or `/` could name or contain the folder of another value.
            let is_safe = !text.contains('%')
                && (matches!(key.values, Values::Dates { .. } | Values::Injected)
                    || !text.contains('/'));
            let plain = format!("{}={text}/", key.name);
            names.extend((is_safe && names[0] != plain).then_some(plain));
            paths = paths
                .iter()
                .flat_map(|path| names.iter().map(move |name| format!("{path}{name}")))
                .take(MAX_PARTITIONS + 1)
                .collect();
        }
        paths.iter().map(|path| lakebinder_model::join_location(location, path)).collect()
    }

    /// Each piece of fixed text, and the key that follows it.
    fn template(&self, mut template: &'a str) -> Result<Vec<(&'a str, Option<usize>)>> {
        let invalid = |why: String| {
            ErrorCode::InvalidProperty.because(format!("storage.location.template {why}"))
        };
        let mut pieces = Vec::new();
        while let Some((fixed, rest)) = template.split_once("${") {
            let (name, rest) = rest.split_once('}').unwrap_or((rest, ""));
            let key = self.keys.iter().position(|key| key.name == name.to_lowercase());
            pieces.push((
                fixed,
                Some(key.ok_or_else(|| {
                    invalid(format!("names {}, which is no partition key", excerpt(name)))
                })?),
            ));
            template = rest;
        }
        match (0..self.keys.len()).find(|key| pieces.iter().all(|piece| piece.1 != Some(*key))) {
            Some(key) => Err(invalid(format!("lacks ${{{}}}", self.keys[key].name))),
            None => Ok([pieces, vec![(template, None)]].concat()),
        }
    }
}

impl<'a> Key<'a> {
    fn new(
        session: &ScanSession,
        table: &'a TableDefinition,
        column: &'a Column,
        kind: &'a Type,
    ) -> Result<Self> {
        let name = column.name.as_str();
        let get = |setting: &str| property(table, &format!("projection.{name}.{setting}"));
        let invalid = |setting: &str, wanted: &str| {
            ErrorCode::InvalidProperty
                .because(format!("projection.{name}.{setting} must be {wanted}"))
        };
        let positive = |setting: &str| {
            let number = get(setting)
                .map_or(Some(1), |it| it.trim().parse::<i64>().ok().filter(|it| *it > 0));
            number.ok_or_else(|| invalid(setting, "a number above 0"))
        };
        let range = get("range")
            .and_then(|it| it.split_once(','))
            .map(|(low, high)| [low.trim(), high.trim()]);
        let (values, last) = match get("type").unwrap_or_default().trim().to_lowercase().as_str() {
            "injected" if kind.is_text() => (Values::Injected, None),
            "enum" => {
                let mut listed: Vec<_> = get("values")
                    .ok_or_else(|| invalid("values", "a list with commas"))?
                    .split(',')
                    .map(String::from)
                    .collect();
                listed.sort();
                listed.dedup();
                let last = listed.len() as u64 - 1;
                (Values::Listed(listed), Some(last))
            }
            "integer" => {
                let Some([Ok(first), Ok(last)]) = range.map(|it| it.map(str::parse::<i64>)) else {
                    return Err(invalid("range", "two integers with a comma between them"));
                };
                let (step, digits) =
                    (positive("interval")? as u64, positive("digits")?.min(64) as usize);
                (
                    Values::Integers { first, step, digits },
                    (first <= last).then(|| last.abs_diff(first) / step),
                )
            }
            "date" => {
                let format = get("format")
                    .and_then(|it| DateFormat::java(it).ok())
                    .ok_or_else(|| invalid("format", "a pattern such as yyyy-MM-dd"))?;
                let now = time::date_time(session.started_at.0 * 1000)?;
                let Some([Some(first), Some(last)]) =
                    range.map(|it| it.map(|bound| date_bound(bound, &format, now)))
                else {
                    return Err(invalid(
                        "range",
                        "two dates in its format, or such as NOW-3YEARS, with a comma between them",
                    ));
                };
                let unit = get("interval.unit")
                    .map_or(Some(format.unit()), unit_named)
                    .ok_or_else(|| invalid("interval.unit", "a unit from MILLISECONDS to YEARS"))?;
                let step = positive("interval")?;
                (
                    Values::Dates { first, step, unit, format },
                    (first <= last).then(|| (unit.between(first, last) / step) as u64),
                )
            }
            _ => return Err(invalid("type", "enum, integer, date or, for a string key, injected")),
        };
        Ok(Self { name, kind, values, last })
    }

    fn nth(&self, number: u64) -> Result<Candidate> {
        let (text, time) = match &self.values {
            Values::Listed(listed) => (listed[number as usize].clone(), None),
            Values::Integers { first, step, digits } => {
                (format!("{:0digits$}", first.wrapping_add_unsigned(number * step)), None)
            }
            Values::Dates { first, step, unit, format } => {
                let time =
                    moment(unit.add(*first, number as i64 * step).ok_or_else(time::out_of_range)?);
                (
                    format.text(time),
                    Some(time).filter(|_| matches!(self.kind, Type::Date | Type::Timestamp(_))),
                )
            }
            Values::Injected => (String::new(), None),
        };
        let value = time.map(|time| time.value(self.kind)).or_else(|| key_value(&text, self.kind));
        let invalid = || {
            ErrorCode::InvalidPartitionValue.because(format!(
                "The projected value '{}' of {} is not {}",
                excerpt(&text),
                self.name,
                self.kind
            ))
        };
        Ok((text.clone(), value.ok_or_else(invalid)?))
    }

    /// Whether the values rise with their numbers.
    fn is_ordered(&self, last: u64) -> bool {
        match &self.values {
            Values::Integers { first, .. } if self.kind.is_text() => {
                *first >= 0
                    && self.nth(0).ok().map(|it| it.0.len())
                        == self.nth(last).ok().map(|it| it.0.len())
            }
            Values::Integers { .. } => true,
            Values::Dates { format, .. } => {
                format.keeps_order() || matches!(self.kind, Type::Date | Type::Timestamp(_))
            }
            Values::Listed(_) | Values::Injected => false,
        }
    }

    /// The index of the value with this text, or of a value near it.
    fn number_of(&self, text: &str) -> Option<u64> {
        match &self.values {
            Values::Integers { first, step, .. } => {
                Some(text.parse::<i64>().ok()?.abs_diff(*first) / step)
            }
            Values::Dates { first, step, unit, format } => {
                u64::try_from(unit.between(*first, format.read(text)?.local.max(*first)) / step)
                    .ok()
            }
            Values::Listed(_) | Values::Injected => None,
        }
    }

    fn candidates(
        &self,
        dialect: Dialect,
        predicate: &PruningPredicate,
        column: usize,
        is_restricted: bool,
    ) -> Result<Vec<Candidate>> {
        let (named, may_match) = (predicate.values_of(column), |range: &Range<'_>| {
            predicate.may_match(&|it| (it == column).then(|| range.clone()))
        });
        let Some(last) = self.last else {
            return if matches!(self.values, Values::Injected) {
                let named =
                    if dialect == Dialect::Redshift { predicate.texts_of(column) } else { named };
                self.injected(named, is_restricted)
            } else {
                Ok(Vec::new())
            };
        };
        let is_ordered = self.is_ordered(last);
        let mut spans = match named
            .filter(|_| self.kind.is_text() && !matches!(self.values, Values::Listed(_)))
        {
            Some(named) => named
                .iter()
                .filter_map(|it| self.number_of(it.text()))
                .filter(|it| *it <= last)
                .map(|it| (it, it))
                .collect(),
            None if !is_ordered && last >= MAX_PARTITIONS as u64 => return too_many(),
            None => vec![(0, last)],
        };
        // Bisect the range, so that halves which cannot hold a matching value are never enumerated.
        let mut found = std::collections::BTreeMap::new();
        while let Some((low, high)) = spans.pop() {
            let ends = || {
                Ok::<_, SqlError>(Range {
                    least: self.nth(low)?.1,
                    greatest: self.nth(high)?.1,
                    has_nulls: false,
                    has_values: true,
                })
            };
            if low == high {
                found.extend(Some(self.nth(low)?).filter(|it| may_match(&Range::of(&it.1))));
            } else if !is_ordered || may_match(&ends()?) {
                let middle = low.midpoint(high);
                spans.extend([(middle + 1, high), (low, middle)]);
            }
            if found.len() > MAX_PARTITIONS {
                return too_many();
            }
        }
        Ok(found.into_iter().collect())
    }

    /// A value with `/` reaches a folder inside that of another value, which would get around a row filter.
    fn injected(
        &self,
        named: Option<std::collections::BTreeSet<Value<'static>>>,
        is_restricted: bool,
    ) -> Result<Vec<Candidate>> {
        let Some(named) = named else {
            return ErrorCode::Constraint.err(format!("For the injected projected partition column {}, the WHERE clause must contain only static equality conditions, and at least one such condition must be present", self.name));
        };
        let is_name = |it: &str| !matches!(it, "" | "." | "..") && it.trim() == it;
        let candidate = |value: Value<'static>| {
            let why = match value.text() {
                text if !text.split('/').all(is_name) => {
                    "it is not the name of one folder, or a path of such names"
                }
                text if is_restricted && text.contains('/') => {
                    "only a reader of the whole table may name more than one folder"
                }
                text => return Ok((text.to_owned(), value.clone())),
            };
            ErrorCode::Constraint.err(format!(
                "'{}' cannot be injected for {}: {why}",
                excerpt(value.text()),
                self.name
            ))
        };
        named.into_iter().map(candidate).collect()
    }
}

fn moment(local: NaiveDateTime) -> Moment {
    Moment { local, zone: Zone::UTC, offset: 0 }
}

fn unit_named(name: &str) -> Option<Unit> {
    let name = name.trim().to_lowercase();
    Unit::named(if name == "millis" { "millisecond" } else { name.trim_end_matches('s') })
}

/// A time that counts from now is cut to what the format shows.
fn date_bound(text: &str, format: &DateFormat, now: NaiveDateTime) -> Option<NaiveDateTime> {
    let compact = text.replace(' ', "").to_uppercase();
    let time = match compact.strip_prefix("NOW") {
        None => return format.read(text).map(|it| it.local),
        Some("") => now,
        Some(shift) => {
            let (count, unit) = shift.split_at(shift.find(char::is_alphabetic)?);
            unit_named(unit)?.add(now, count.parse().ok()?)?
        }
    };
    format.read(&format.text(moment(time))).map(|it| it.local)
}
