//! XML with one element for each row. Entities are never expanded.

use std::collections::BTreeMap;

use lakebinder_model::excerpt;
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};

use super::format::{Settings, Syntax};
use super::sample::Sample;
use super::scalar::Scalar;
use super::tree::{TEXT_KEY, Tree, Value};
use super::{Mismatch, Table};
use crate::HiveType;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct XmlFormat {
    classification: String,
    row_tag: String,
    /// The root is at 0. Without it, rows are the outermost elements that have the tag.
    row_depth: Option<usize>,
    /// What each name stands for: an element, an `@attribute` or the text.
    keys: BTreeMap<String, String>,
}

pub(super) fn is_likely(sample: &Sample) -> bool {
    let opens = |it: char| it.is_alphabetic() || matches!(it, '?' | '!' | '_');
    let start = sample.text.trim_start().strip_prefix('<');
    sample.has_extension(&["xml"])
        || !sample.is_named_as_table() && start.is_some_and(|rest| rest.starts_with(opens))
}

pub(super) fn checked_row_tag(tag: Option<&str>) -> Result<Option<String>, String> {
    match tag.filter(|tag| !tag.is_empty()) {
        Some(tag) if !tag.chars().all(|it| it.is_alphanumeric() || "_-.:".contains(it)) => {
            Err(format!("RowTag '{}' must be an element's name, without < and >", excerpt(tag)))
        }
        tag => Ok(tag.map(String::from)),
    }
}

/// Gives each event, the depth of its element and its end, until the sample or `visit` fails.
fn walk(
    sample: &Sample,
    mut visit: impl FnMut(Event, usize, usize) -> Result<(), String>,
) -> Result<(), String> {
    // What follows the last tag of a sample may be half of anything.
    let end = sample.text.rfind('>').filter(|_| !sample.is_whole);
    let mut reader =
        quick_xml::Reader::from_str(&sample.text[..end.map_or(sample.text.len(), |it| it + 1)]);
    reader.config_mut().expand_empty_elements = true;
    let mut open = 0_usize;
    loop {
        let event = match reader.read_event() {
            Ok(Event::Eof) if open > 0 && sample.is_whole => {
                return Err("its XML is cut short".into());
            }
            Ok(Event::Eof) => return Ok(()),
            Ok(event) => event,
            Err(quick_xml::Error::Syntax(_)) if !sample.is_whole => return Ok(()),
            Err(error) => {
                let line = sample.line_at(reader.error_position() as usize);
                let cause = excerpt(&error.to_string());
                return Err(format!("its XML is not valid at line {line}: {cause}"));
            }
        };
        open += usize::from(matches!(event, Event::Start(_)));
        let depth = open.saturating_sub(1);
        open = open.saturating_sub(usize::from(matches!(event, Event::End(_))));
        if depth > 2 * HiveType::MOST_DEPTH {
            return Err(too_deep());
        }
        visit(event, depth, reader.buffer_position() as usize)?;
    }
}

fn too_deep() -> String {
    format!("it nests over {} levels deep", HiveType::MOST_DEPTH / 2)
}

/// The commonest element under the root, or the root itself where it is one flat record.
fn find_rows(sample: &Sample, warnings: &mut Vec<String>) -> Result<(String, usize), String> {
    let (mut root, mut roots, mut is_nested) = (String::new(), 0, false);
    let mut children = BTreeMap::<String, (usize, usize)>::new();
    walk(sample, |event, depth, end| {
        let Event::Start(element) = event else { return Ok(()) };
        let name = element.name().into_inner();
        match depth {
            0 if ["html", "svg"].contains(&&*name.to_lowercase()) => {
                return Err("it is a web page or an image".into());
            }
            0 => (root, roots) = (name.to_owned(), roots + 1),
            1 => {
                let (count, last) = children.entry(name.to_owned()).or_default();
                (*count, *last) = (*count + 1, end);
                is_nested |= element.attributes().next().is_some();
            }
            _ => is_nested = true,
        }
        Ok(())
    })?;
    match children.iter().max_by_key(|(_, seen)| **seen) {
        _ if roots == 0 => Err("it holds no XML element".into()),
        Some((tag, (count, _))) if roots == 1 && (*count > 1 || is_nested) => {
            if children.len() > 1 {
                warnings.push(format!(
                    "only its <{}> elements are rows; a classifier's RowTag can name others",
                    excerpt(tag)
                ));
            }
            Ok((tag.clone(), 1))
        }
        _ => Ok((root, 0)),
    }
}

struct Element {
    name: String,
    members: Vec<(String, Value)>,
    text: String,
}

impl Element {
    fn open(start: &BytesStart) -> Result<Self, String> {
        let mut members = Vec::new();
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| format!("its XML is not valid: {error}"))?;
            let key = attribute.key.into_inner();
            if !matches!(key.split(':').next(), Some("xmlns" | "xsi")) {
                members.push((format!("@{key}"), Value::Scalar(kind_of(&attribute.value))));
            }
        }
        Ok(Self { name: start.name().into_inner().to_owned(), members, text: String::new() })
    }

    fn into_members(mut self) -> Vec<(String, Value)> {
        if !self.text.trim().is_empty() {
            self.members.push((TEXT_KEY.to_owned(), Value::Scalar(kind_of(&self.text))));
        }
        self.members
    }

    fn into_member(mut self) -> (String, Value) {
        let name = std::mem::take(&mut self.name);
        if self.members.is_empty() {
            return (name, Value::Scalar(kind_of(&self.text)));
        }
        (name, Value::Object(self.into_members()))
    }
}

fn kind_of(text: &str) -> HiveType {
    match Scalar::of(text.trim()) {
        Scalar::NullWord | Scalar::Fraction { separator: ',', .. } => HiveType::String,
        scalar => scalar.kind(),
    }
}

pub(super) fn read(
    sample: &Sample,
    classification: &str,
    row_tag: Option<&str>,
) -> Result<Table, Mismatch> {
    let mut warnings = Vec::new();
    let (row_tag, row_depth) = match row_tag {
        Some(tag) => (tag.to_owned(), None),
        None => find_rows(sample, &mut warnings).map(|(tag, depth)| (tag, Some(depth)))?,
    };
    let (mut tree, mut open) = (Tree::for_xml(), Vec::<Element>::new());
    let (mut records, mut bytes) = (0, 0);
    walk(sample, |event, depth, end| {
        let is_row = |start: &BytesStart| {
            [start.name().into_inner(), start.local_name().into_inner()].contains(&&*row_tag)
                && row_depth.is_none_or(|wanted| wanted == depth)
        };
        match (event, open.last_mut()) {
            (Event::Start(start), None) if !is_row(&start) => {}
            (Event::Start(start), _) => open.push(Element::open(&start)?),
            (Event::Text(text), Some(element)) => element.text.push_str(&text),
            (Event::CData(text), Some(element)) => element.text.push_str(&text),
            (Event::GeneralRef(_), Some(element)) => element.text.push('&'),
            (Event::End(_), _) => match (open.pop(), open.last_mut()) {
                (Some(child), Some(parent)) => parent.members.push(child.into_member()),
                (Some(row), None) => {
                    tree.add(row.into_members());
                    (records, bytes) = (records + 1, end);
                }
                (None, _) => {}
            },
            _ => {}
        }
        // An element that repeats is two levels of a type: an array and a struct.
        if open.len() > HiveType::MOST_DEPTH / 2 { Err(too_deep()) } else { Ok(()) }
    })?;
    match records {
        0 if sample.is_whole => return Err(format!("it has no <{row_tag}> element").into()),
        0 => return Err(Mismatch::NeedsMore),
        _ => {}
    }
    let (fields, keys) = tree.finish()?;
    let format = XmlFormat { classification: classification.to_owned(), row_tag, row_depth, keys };
    Ok(Table { syntax: Syntax::Xml(format), fields, records, bytes, warnings })
}

impl XmlFormat {
    pub fn family(&self) -> String {
        format!("{} with rows in <{}>", self.classification, self.row_tag)
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        self.keys.iter().all(|(name, key)| other.keys.get(name).is_none_or(|it| same(key, it)))
    }

    pub fn merge(&self, other: &Self) -> Self {
        Self {
            classification: self.classification.clone(),
            row_tag: self.row_tag.clone(),
            row_depth: self.row_depth.filter(|_| self.row_depth == other.row_depth),
            keys: other.keys.clone().into_iter().chain(self.keys.clone()).collect(),
        }
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new(&self.classification, None);
        settings.set_on_table("rowTag", &self.row_tag);
        settings.set_on_serde("rowTag", &self.row_tag);
        if let Some(depth) = self.row_depth {
            settings.set_on_table("lakebinder.xml.rowDepth", depth);
        }
        let renamed: BTreeMap<_, _> = self.keys.iter().filter(|(name, key)| name != key).collect();
        if !renamed.is_empty() {
            settings.set_on_table("lakebinder.xml.names", serde_json::json!(renamed));
        }
        settings.warn_if(true, "Spark and Trino have no SerDe for XML");
        settings
    }
}
