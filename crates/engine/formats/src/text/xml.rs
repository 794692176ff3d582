//! XML with one element for each row. Entities are never expanded.

use std::collections::BTreeMap;
use std::io::{BufRead, Take};

use lakebinder_model::excerpt;
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};

use super::extent::Extent;
use super::format::{Settings, Syntax};
use super::sample::Sample;
use super::scalar::Scalar;
use super::stream::Text;
use super::tree::{Columns, Node, TEXT_KEY, Tree, TreeState};
use super::{MAX_ROW_BYTES, Mismatch, ReadContext, Table};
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

/// The events of a file, or of a sample of it.
struct Events<Input> {
    /// The limit keeps one endless text or comment out of memory.
    reader: quick_xml::Reader<Take<Input>>,
    buffer: Vec<u8>,
    open: usize,
}

impl<Input: BufRead> Events<Input> {
    fn new(input: Input) -> Self {
        let mut reader = quick_xml::Reader::from_reader(input.take(0));
        reader.config_mut().expand_empty_elements = true;
        let mut events = Self { reader, buffer: Vec::new(), open: 0 };
        events.start_row();
        events
    }

    fn start_row(&mut self) {
        self.reader.get_mut().set_limit(MAX_ROW_BYTES as u64);
    }

    fn input(&self) -> &Input {
        self.reader.get_ref().get_ref()
    }

    /// Returns the next event and the depth of its element, or `None` at the end.
    fn next(&mut self) -> Result<Option<(Event<'_>, usize)>, String> {
        self.buffer.clear();
        let event = self.reader.read_event_into(&mut self.buffer);
        if self.reader.get_ref().limit() == 0 {
            let max_mib = MAX_ROW_BYTES >> 20;
            return Err(format!(
                "a row is over {max_mib} MiB; a classifier's RowTag can say where its rows are"
            ));
        }
        let event = match event {
            Ok(Event::Eof) if self.open > 0 => return Err("it is cut short".into()),
            Ok(Event::Eof) => return Ok(None),
            Ok(event) => event,
            Err(error) => return Err(excerpt(&error.to_string())),
        };
        self.open += usize::from(matches!(event, Event::Start(_)));
        let depth = self.open.saturating_sub(1);
        self.open = self.open.saturating_sub(usize::from(matches!(event, Event::End(_))));
        if depth > 2 * HiveType::MAX_DEPTH { Err(too_deep()) } else { Ok(Some((event, depth))) }
    }
}

fn too_deep() -> String {
    format!("it nests over {} levels deep", HiveType::MAX_DEPTH / 2)
}

/// The commonest element under the root, or the root itself where it is one flat record.
fn find_rows(sample: &Sample, warnings: &mut Vec<String>) -> Result<(String, usize), String> {
    let (mut root, mut roots, mut is_nested) = (String::new(), 0, false);
    let mut children = BTreeMap::<String, (usize, usize)>::new();
    let (mut events, mut order) = (Events::new(sample.text.as_bytes()), 0);
    // Errors are ignored here, since a sample may end anywhere. They are reported when the whole file is read.
    while let Ok(Some((event, depth))) = events.next() {
        let Event::Start(element) = event else { continue };
        order += 1;
        let name = element.name().into_inner();
        match depth {
            0 if ["html", "svg"].contains(&&*name.to_lowercase()) => {
                return Err("it is a web page or an image".into());
            }
            0 => (root, roots) = (name.to_owned(), roots + 1),
            1 => {
                let (count, last) = children.entry(name.to_owned()).or_default();
                (*count, *last) = (*count + 1, order);
                is_nested |= element.attributes().next().is_some();
            }
            _ => is_nested = true,
        }
    }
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

enum Value {
    Scalar(HiveType),
    Object(Vec<(String, Value)>),
}

impl Value {
    fn add_to(&self, node: &mut Node, state: &mut TreeState) -> Result<(), String> {
        match self {
            Self::Scalar(kind) => node.add_scalar(kind),
            Self::Object(members) => {
                let mut object = node.open_object(state);
                for (key, value) in members {
                    value.add_to(node.member(key, &mut object, state)?, state)?;
                }
            }
        }
        Ok(())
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
    text: Text<'_>,
    classification: &str,
    row_tag: Option<&str>,
    context: &ReadContext<'_>,
) -> Result<Table, Mismatch> {
    let mut warnings = Vec::new();
    let (row_tag, row_depth) = match row_tag {
        Some(tag) => (tag.to_owned(), None),
        None => {
            find_rows(&Sample::of(&text), &mut warnings).map(|(tag, depth)| (tag, Some(depth)))?
        }
    };
    let (mut tree, mut open) = (Tree::for_xml(), Vec::<Element>::new());
    let (mut events, mut records, mut is_whole) = (Events::new(text), 0, false);
    while !open.is_empty() || events.input().position() <= context.max_bytes {
        if open.is_empty() {
            events.start_row();
        }
        let (event, depth) = match events.next() {
            Ok(Some(found)) => found,
            Ok(None) => {
                is_whole = true;
                break;
            }
            Err(why) => {
                return Err(format!(
                    "its XML is not valid at line {}: {why}",
                    events.input().line_at(0)
                )
                .into());
            }
        };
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
                    Value::Object(row.into_members()).add_to(&mut tree.root, &mut tree.state)?;
                    records += 1;
                }
                (None, _) => {}
            },
            _ => {}
        }
        // An element that repeats is two levels of a type: an array and a struct.
        if open.len() > HiveType::MAX_DEPTH / 2 {
            return Err(too_deep().into());
        }
    }
    if records == 0 {
        return Err(format!("it has no <{row_tag}> element").into());
    }
    let Columns { fields, keys, dates, .. } = tree.finish()?;
    let format = XmlFormat { classification: classification.to_owned(), row_tag, row_depth, keys };
    let extent = Extent::of(events.input(), records, is_whole);
    Ok(Table { syntax: Syntax::Xml(format), fields, dates, extent, warnings })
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
