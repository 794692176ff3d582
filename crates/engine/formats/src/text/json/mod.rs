//! JSON Lines, documents one after another, and arrays of records.

mod lenient;
mod lexer;
mod path;
mod rows;
mod types;

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::extent::Extent;
use super::format::{Settings, Syntax};
use super::sample::Sample;
use super::stream::Text;
use super::tree::{Columns, Tree};
use super::{Mismatch, ReadContext, Table};
use crate::Field;
pub use lenient::{JsonDialect, strict_json};
use lexer::{JsonError, Lexer};
pub use path::JsonPath;
pub use rows::JsonRows;

const SERDE: &str = "org.openx.data.jsonserde.JsonSerDe";
/// The column of rows that are not objects.
const VALUE_COLUMN: &str = "record";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct JsonFormat {
    path: Option<String>,
    /// Whether each line is one row, which is all that a SerDe can read.
    is_lines: bool,
    /// Whether it has what JSON does not allow, such as `NaN`.
    is_lenient: bool,
    has_bare_values: bool,
    is_case_sensitive: bool,
    /// The key that each name of a column or field stands for.
    keys: BTreeMap<String, String>,
}

pub(super) fn is_likely(sample: &Sample) -> bool {
    let opens = || {
        let mut lexer = Lexer::new(sample.text, true);
        let first = lexer.byte()?;
        lexer.at += 1;
        Ok::<_, JsonError>(matches!(
            (first, lexer.byte()?),
            (b'{', b'"' | b'}') | (b'[', b'{' | b'[' | b'"' | b']')
        ))
    };
    sample.has_extension(&["json", "jsonl", "ndjson"]) || opens().unwrap_or(false)
}

pub(super) fn read(
    text: Text<'_>,
    path: &JsonPath,
    context: &ReadContext<'_>,
) -> Result<Table, Mismatch> {
    let (mut rows, mut tree) = (JsonRows::new(text, path.clone()), Tree::default());
    let (mut count, mut bare_values, mut is_whole) = (0, 0, false);
    while !is_whole && rows.text.position() <= context.max_bytes {
        let (Tree { root, state }, mut is_bare) = (&mut tree, false);
        let row = rows.read_row(|lexer| {
            is_bare = lexer.byte()? != b'{';
            if !is_bare {
                return types::note(lexer, root, state, 0);
            }
            let mut object = root.open_object(state);
            let column = root.member(VALUE_COLUMN, &mut object, state).map_err(JsonError::Limit)?;
            types::note(lexer, column, state, 0)
        });
        is_whole = row.map_err(with_advice)?.is_none();
        count += u64::from(!is_whole);
        bare_values += u64::from(is_bare);
    }
    match (count, bare_values) {
        (0, _) if path.steps.is_empty() => return Err("its JSON holds no records".into()),
        (0, _) => return Err(format!("it has nothing at {}", path.text).into()),
        (all, bare) if bare > 0 && bare < all => {
            return Err("some of its JSON records are objects and some are not".into());
        }
        _ => {}
    }
    let is_case_sensitive = tree.state.is_case_sensitive;
    let Columns { fields, keys, dates, warnings } = tree.finish()?;
    let is_plain = matches!(path.steps[..], [] | [path::Step::EveryItem]);
    let format = JsonFormat {
        path: (!is_plain).then(|| path.text.clone()),
        is_lines: rows.walk.is_lines,
        is_lenient: rows.walk.is_lenient,
        has_bare_values: bare_values > 0,
        is_case_sensitive,
        keys,
    };
    let extent = Extent::of(&rows.text, count, is_whole);
    Ok(Table { syntax: Syntax::Json(format), fields, dates, extent, warnings })
}

fn with_advice(error: io::Error) -> Mismatch {
    match error.kind() {
        io::ErrorKind::FileTooLarge => {
            format!("{error}; a classifier's JsonPath can say where its rows are").into()
        }
        _ => error.into(),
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
            is_lenient: self.is_lenient || other.is_lenient,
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
        settings.warn_if(
            self.is_lenient,
            "the files have NaN, comments, fences or commas that JSON does not allow, which Spark and Trino may misread",
        );
        if !self.is_lines {
            settings.set_on_table("lakebinder.json.layout", "documents");
            settings.warn_if(true, "Spark and Trino read JSON only with one record on each line");
        }
        settings
    }
}
