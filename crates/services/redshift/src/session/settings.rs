//! A session's settings. Each takes only the values that hold here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lakebinder_model::excerpt;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::redshift::TransactionMode;
use lakebinder_sql_syntax::{ErrorCode, Result};

use super::Session;

const MAX_VALUE_BYTES: usize = 1024;
const TRUTHS: &str = "on|off|true|false";

/// The name, the first value, and the values that it takes in lower case and without blanks. `*` takes any.
const ALL: [(&str, &str, &str); 24] = [
    ("application_name", "", "*"),
    ("bytea_output", "hex", "hex"),
    ("client_encoding", "UTF8", "utf8|utf-8|unicode|sql_ascii"),
    (
        "client_min_messages",
        "notice",
        "debug5|debug4|debug3|debug2|debug1|debug|log|notice|warning|error",
    ),
    ("DateStyle", "ISO, MDY", "iso|iso,mdy|mdy"),
    (
        "default_transaction_isolation",
        "read committed",
        "readcommitted|readuncommitted|repeatableread|serializable",
    ),
    ("default_transaction_read_only", "off", TRUTHS),
    ("enable_case_sensitive_identifier", "off", "off|false"),
    // No result is ever cached.
    ("enable_result_cache_for_session", "off", TRUTHS),
    // A number is always written with all the digits that it needs.
    ("extra_float_digits", "1", "1|2|3"),
    ("integer_datetimes", "on", ""),
    ("IntervalStyle", "postgres", "postgres"),
    ("max_identifier_length", "127", ""),
    ("max_index_keys", "32", ""),
    // Clients know Redshift by this one.
    ("padb_revision", "1", ""),
    ("query_group", "default", "*"),
    ("search_path", "public", "*"),
    ("server_encoding", "UTF8", ""),
    ("server_version", "8.0.2", ""),
    ("server_version_num", "80002", ""),
    ("standard_conforming_strings", "off", "off|false"),
    ("statement_timeout", "0", "*"),
    ("TimeZone", "UTC", "*"),
    ("wlm_query_slot_count", "1", "*"),
];

const REPORTED: &str = "application_name client_encoding DateStyle integer_datetimes IntervalStyle padb_revision \
    server_encoding server_version standard_conforming_strings TimeZone";

#[derive(Clone)]
pub(crate) struct Settings {
    values: BTreeMap<&'static str, String>,
    /// What `RESET` goes back to.
    first: Arc<BTreeMap<&'static str, String>>,
}

fn known(name: &str) -> Result<(&'static str, &'static str)> {
    let found = ALL.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| (it.0, it.2));
    found.ok_or_else(|| {
        ErrorCode::UndefinedObject
            .because(format!("unrecognized configuration parameter \"{}\"", excerpt(name)))
    })
}

fn duration(text: &str) -> Option<Duration> {
    let (number, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let units = [("", 1), ("ms", 1), ("s", 1000), ("min", 60_000), ("h", 3_600_000)];
    Some(Duration::from_millis(
        u64::from(number.parse::<u32>().ok()?) * units.iter().find(|it| it.0 == unit.trim())?.1,
    ))
}

/// A number of hours is east of Greenwich, and any other offset is west, as in POSIX.
fn zone(text: &str) -> Option<Zone> {
    match text.parse::<f64>() {
        Ok(hours) => Zone::of_offset((hours * 60.0) as i64),
        Err(_) if text.starts_with(['+', '-']) => Zone::of_redshift(&format!("UTC{text}")),
        Err(_) => {
            Zone::parse(text).filter(|it| it.region().is_some()).or_else(|| Zone::of_redshift(text))
        }
    }
}

impl Settings {
    pub fn starting_with<'a>(given: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut settings = Self {
            values: ALL.iter().map(|it| (it.0, it.1.to_owned())).collect(),
            first: Arc::default(),
        };
        for (name, value) in given {
            settings.set(name, Some(value))?;
        }
        Ok(Self { first: settings.values.clone().into(), ..settings })
    }

    fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let (name, choices) = known(name)?;
        let value = value.or(self.first.get(name).map(String::as_str)).unwrap_or_default();
        let plain = value.to_lowercase().replace([' ', '\''], "");
        let is_valid = match name {
            _ if choices.is_empty() => {
                return ErrorCode::InvalidArgument
                    .err(format!("parameter \"{name}\" cannot be changed"));
            }
            "statement_timeout" => duration(value).is_some(),
            "TimeZone" => zone(value).is_some(),
            _ => choices == "*" || choices.split('|').any(|it| it == plain),
        };
        if !is_valid || value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            let advice = if choices == "*" {
                String::new()
            } else {
                format!(". It takes {}", choices.replace('|', ", "))
            };
            return ErrorCode::InvalidArgument.err(format!(
                "invalid value for parameter \"{name}\": \"{}\"{advice}",
                excerpt(value)
            ));
        }
        let value = match (name, plain.as_str()) {
            // All its values mean the same.
            ("DateStyle" | "client_encoding", _) => return Ok(()),
            (_, "true") if choices != "*" => "on".into(),
            (_, "false") if choices != "*" => "off".into(),
            _ if choices != "*" => value.to_lowercase(),
            _ => value.to_owned(),
        };
        self.values.insert(name, value);
        Ok(())
    }

    fn get(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.values.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub fn reported(&self) -> impl Iterator<Item = (&'static str, &str)> {
        REPORTED.split(' ').map(|name| (name, self.get(name)))
    }

    pub fn zone(&self) -> Zone {
        zone(self.get("TimeZone")).unwrap_or(Zone::UTC)
    }

    pub fn search_path(&self) -> impl Iterator<Item = String> {
        self.get("search_path").split(',').map(|it| it.trim().trim_matches('"').to_lowercase())
    }

    pub fn statement_timeout(&self) -> Option<Duration> {
        duration(self.get("statement_timeout")).filter(|it| !it.is_zero())
    }

    pub fn shows_notices(&self) -> bool {
        !matches!(self.get("client_min_messages"), "warning" | "error")
    }

    pub fn is_serializable(&self) -> bool {
        !self.get("default_transaction_isolation").ends_with("committed")
    }

    pub fn is_read_only(&self) -> bool {
        self.get("default_transaction_read_only") == "on"
    }
}

impl Session {
    /// A local value lasts until the transaction ends.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        Arc::make_mut(&mut self.settings).set(name, value)?;
        if is_local {
            Ok(())
        } else {
            Arc::make_mut(&mut self.transaction.settings[1]).set(name, value)
        }
    }

    pub(super) fn reset_settings(&mut self) {
        self.settings = Settings {
            values: BTreeMap::clone(&self.settings.first),
            first: Arc::clone(&self.settings.first),
        }
        .into();
        self.transaction.settings[1] = Arc::clone(&self.settings);
    }

    pub(super) fn set_default_mode(&mut self, mode: TransactionMode) -> Result<()> {
        let level = mode.is_serializable.map(|it| ("default_transaction_isolation", isolation(it)));
        let access = mode.is_read_only.map(|it| ("default_transaction_read_only", switch(it)));
        level
            .into_iter()
            .chain(access)
            .try_for_each(|(name, value)| self.set(name, Some(value), false))
    }

    pub(super) fn show(&self, name: &str) -> Result<&str> {
        Ok(match name {
            "transaction_isolation" => isolation(self.transaction.is_serializable()),
            "transaction_read_only" => switch(self.transaction.check_may_write("").is_err()),
            "is_superuser" => switch(self.peer.user.id == lakebinder_model::ObjectId::NONE),
            _ => self.settings.get(known(name)?.0),
        })
    }
}

fn isolation(is_serializable: bool) -> &'static str {
    if is_serializable { "serializable" } else { "read committed" }
}

fn switch(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}
