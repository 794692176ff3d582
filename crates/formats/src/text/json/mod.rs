//! JSON Lines, documents one after another, and arrays of records.

mod path;
mod rows;

use std::collections::BTreeMap;

use lakebinder_model::excerpt;
use serde::de::{DeserializeSeed, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::format::{Settings, Syntax};
use super::sample::Sample;
use super::{Mismatch, Table};
use crate::Field;
pub use path::{JsonPath, Step};
use rows::{Rows, Walk};

const SERDE: &str = "org.openx.data.jsonserde.JsonSerDe";
/// The column of rows that are not objects.
const VALUE_COLUMN: &str = "record";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct JsonFormat {
    path: Option<String>,
    /// Whether each line is one row, which is all that a SerDe can read.
    is_lines: bool,
    has_bare_values: bool,
    is_case_sensitive: bool,
    /// The key that each name of a column or field stands for.
    keys: BTreeMap<String, String>,
}

pub(super) fn is_likely(sample: &Sample) -> bool {
    let text = sample.text.trim_start();
    let opens = |first, seconds: &[char]| {
        text.strip_prefix(first).is_some_and(|rest: &str| rest.trim_start().starts_with(seconds))
    };
    sample.has_extension(&["json", "jsonl", "ndjson"])
        || opens('{', &['"', '}'])
        || opens('[', &['{', '[', '"', ']'])
}

pub(super) fn read(sample: &Sample, path: &JsonPath) -> Result<Table, Mismatch> {
    // A number that the sample cuts would look whole.
    let is_cut = |it: char| !sample.is_whole && (it.is_ascii_digit() || "+-.eE".contains(it));
    let text = sample.text.trim_end_matches(is_cut);
    let mut rows = Rows::new(text);
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut end, mut is_lines) = (0, path.steps.is_empty());
    while let Some(outcome) = documents.next() {
        let rest = text[end..].trim_start_matches([' ', '\t', '\r', '\n']);
        let start = text.len() - rest.len();
        let starts_line = end == 0 || text[end..start].contains(['\n', '\r']);
        let stop = if outcome.is_ok() { documents.byte_offset() } else { text.len() };
        let (document, rows_before) = (&text[start..stop], rows.count);
        let walked = Walk { steps: &path.steps, rows: &mut rows }
            .deserialize(&mut serde_json::Deserializer::from_str(document));
        if rows.count > rows_before {
            is_lines &= starts_line && rest.starts_with('{') && !document.contains(['\n', '\r']);
        }
        match walked {
            Ok(()) if outcome.is_ok() => end = stop,
            Err(error) if error.is_eof() && !sample.is_whole => {
                end = if rows.count > rows_before { stop } else { end };
                break;
            }
            Err(error) => return Err(broken(&error, document, sample.line_at(start)).into()),
            Ok(()) => {
                return Err(
                    format!("its JSON is not valid at line {}", sample.line_at(start)).into()
                );
            }
        }
    }
    match (rows.count, rows.bare_values) {
        (0, _) if !sample.is_whole => return Err(Mismatch::NeedsMore),
        (0, _) if path.steps.is_empty() => return Err("its JSON holds no records".into()),
        (0, _) => return Err(format!("it has nothing at {}", path.text).into()),
        (all, bare) if bare > 0 && bare < all => {
            return Err("some of its JSON records are objects and some are not".into());
        }
        _ => {}
    }
    let is_case_sensitive = rows.tree.is_case_sensitive;
    let (fields, keys) = rows.tree.finish()?;
    let is_plain = matches!(path.steps[..], [] | [path::Step::EveryItem]);
    let format = JsonFormat {
        path: (!is_plain).then(|| path.text.clone()),
        is_lines,
        has_bare_values: rows.bare_values > 0,
        is_case_sensitive,
        keys,
    };
    let syntax = Syntax::Json(format);
    Ok(Table { syntax, fields, records: rows.count, bytes: end, warnings: Vec::new() })
}

fn broken(error: &serde_json::Error, document: &str, first_line: usize) -> String {
    // The error's own position counts from the start of the document.
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let line = first_line + error.line().saturating_sub(1);
    match error.classify() {
        serde_json::error::Category::Eof => format!("its JSON is cut short at line {line}"),
        serde_json::error::Category::Data => format!("{cause} at line {line}"),
        _ => {
            let text = document.split('\n').nth(line - first_line).unwrap_or_default();
            let near =
                excerpt(text[text.floor_char_boundary(error.column().saturating_sub(20))..].trim());
            format!("its JSON is not valid at line {line}: {cause}, near '{near}'")
        }
    }
}

impl JsonFormat {
    pub fn family(&self) -> String {
        let kind = if self.has_bare_values { "json values" } else { "json" };
        self.path.as_ref().map_or_else(|| kind.to_owned(), |path| format!("{kind} at {path}"))
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_exact = self.is_case_sensitive || other.is_case_sensitive;
        let same = |a: &str, b: &str| a == b || !is_exact && a.to_lowercase() == b.to_lowercase();
        self.keys.iter().all(|(name, key)| other.keys.get(name).is_none_or(|it| same(key, it)))
    }

    pub fn merge(&self, other: &Self) -> Self {
        Self {
            path: self.path.clone(),
            is_lines: self.is_lines && other.is_lines,
            has_bare_values: self.has_bare_values,
            is_case_sensitive: self.is_case_sensitive || other.is_case_sensitive,
            keys: other.keys.clone().into_iter().chain(self.keys.clone()).collect(),
        }
    }

    pub fn settings(&self, fields: &[Field]) -> Settings {
        let mut settings = Settings::new("json", Some(SERDE));
        let mut paths: Vec<_> = fields.iter().filter_map(|it| self.keys.get(&it.name)).collect();
        paths.sort();
        settings.set_on_serde("paths", paths.into_iter().cloned().collect::<Vec<_>>().join(","));
        if self.is_case_sensitive {
            settings.set_on_serde("case.insensitive", false);
        }
        for (name, key) in &self.keys {
            let key = if self.is_case_sensitive { key.clone() } else { key.to_lowercase() };
            if key != *name {
                settings.set_on_serde(&format!("mapping.{name}"), key);
            }
        }
        if let Some(path) = &self.path {
            settings.set_on_table("jsonPath", path);
        }
        if self.has_bare_values {
            settings.set_on_table("lakebinder.json.valueColumn", VALUE_COLUMN);
        }
        if !self.is_lines {
            settings.set_on_table("lakebinder.json.layout", "documents");
            settings.warn_if(true, "Spark and Trino read JSON only with one record on each line");
        }
        settings
    }
}
