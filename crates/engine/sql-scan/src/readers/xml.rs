//! XML with one element for each row. Only the five standard entities are expanded.

use std::collections::HashMap;
use std::sync::Arc;

use lakebinder_formats::{HiveType, Preamble, Text};
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::Type;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::ReadError;
use super::text::{Batch, Rows};
use super::text_parser::TextParser;
use crate::conform::is_named;
use crate::storage::StorageFormat;

const TEXT_KEY: &str = "#text";

pub(super) struct Elements {
    reader: quick_xml::Reader<Text<'static>>,
    depth: usize,
    row_tag: String,
    row_depth: Option<usize>,
    /// Maps a column name to its element, `@attribute` or text key, where the two differ.
    keys: HashMap<String, String>,
    text_parser: TextParser,
}

#[derive(Default)]
struct Element {
    name: String,
    members: Vec<Element>,
    text: String,
}

impl Element {
    fn open(start: &BytesStart<'_>) -> Result<Self, ReadError> {
        let mut members = Vec::new();
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute?;
            let name = attribute.key.into_inner();
            if !matches!(name.split(':').next(), Some("xmlns" | "xsi")) {
                members.push(Self {
                    name: format!("@{name}"),
                    members: Vec::new(),
                    text: expanded(&attribute.value),
                });
            }
        }
        Ok(Self { name: start.name().into_inner().to_owned(), members, text: String::new() })
    }

    /// Renders the element for a string column, which is what a crawler infers for elements of differing shapes.
    fn as_json(&self) -> serde_json::Value {
        if self.members.is_empty() {
            return self.text.trim().into();
        }
        let own = Some(self.text.trim())
            .filter(|text| !text.is_empty())
            .map(|text| [(TEXT_KEY, text.into())]);
        let members = self.members.iter().map(|it| [(it.name.as_str(), it.as_json())]).chain(own);
        members.map(serde_json::Value::from_iter).collect()
    }
}

/// A custom entity is left unexpanded.
fn expanded(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), String::from)
}

impl Elements {
    pub fn new(
        mut text: Text<'static>,
        preamble: Preamble,
        storage_format: Arc<StorageFormat>,
    ) -> Result<Self, ReadError> {
        text.skip_lines(preamble.lines)?;
        let mut reader = quick_xml::Reader::from_reader(text);
        reader.config_mut().expand_empty_elements = true;
        Ok(Self {
            reader,
            depth: 0,
            row_tag: storage_format.get("rowTag").unwrap_or_default().to_owned(),
            row_depth: storage_format.get("lakebinder.xml.rowDepth").map(str::parse).transpose()?,
            keys: storage_format
                .get("lakebinder.xml.names")
                .map_or(Ok(HashMap::new()), serde_json::from_str)?,
            text_parser: TextParser::new(&storage_format)?,
        })
    }

    fn next_row(&mut self) -> Result<Option<Element>, ReadError> {
        let (mut open, mut buffer) = (Vec::<Element>::new(), Vec::new());
        loop {
            buffer.clear();
            match (self.reader.read_event_into(&mut buffer)?, open.last_mut()) {
                (Event::Start(start), parent) => {
                    let is_row = [start.name().into_inner(), start.local_name().into_inner()]
                        .contains(&&*self.row_tag);
                    if parent.is_some()
                        || is_row && self.row_depth.is_none_or(|wanted| wanted == self.depth)
                    {
                        open.push(Element::open(&start)?);
                    }
                    self.depth += 1;
                    if self.depth > 2 * HiveType::MAX_DEPTH {
                        return Err(format!(
                            "it nests over {} levels deep",
                            2 * HiveType::MAX_DEPTH
                        )
                        .into());
                    }
                }
                (Event::End(_), _) => {
                    self.depth = self.depth.saturating_sub(1);
                    match (open.pop(), open.last_mut()) {
                        (Some(child), Some(parent)) => parent.members.push(child),
                        (Some(row), None) => return Ok(Some(row)),
                        (None, _) => {}
                    }
                }
                (Event::Text(text), Some(element)) => element.text.push_str(&text),
                (Event::CData(text), Some(element)) => element.text.push_str(&text),
                (Event::GeneralRef(name), Some(element)) => {
                    element.text += &expanded(&format!("&{};", &*name))
                }
                (Event::Eof, _) if self.depth > 0 => return Err("its XML is cut short".into()),
                (Event::Eof, _) => return Ok(None),
                _ => {}
            }
        }
    }

    fn member(
        &self,
        parent: &Element,
        name: &str,
        kind: &Type,
    ) -> Result<Value<'static>, ReadError> {
        let key = self.keys.get(name).map_or_else(|| name.to_owned(), |key| key.to_lowercase());
        let found: Vec<_> = parent.members.iter().filter(|it| is_named(&it.name, &key)).collect();
        match (&found[..], kind) {
            _ if key == TEXT_KEY && !parent.text.trim().is_empty() => {
                Ok(self.text_parser.value(parent.text.trim(), kind)?.into_owned())
            }
            ([], _) => Ok(Value::Null),
            (_, Type::Array(item)) => found.iter().map(|it| self.value(it, item)).collect(),
            ([only], _) => self.value(only, kind),
            _ if kind.is_text() => {
                Ok(serde_json::Value::from_iter(found.iter().map(|it| it.as_json()))
                    .to_string()
                    .into())
            }
            _ => Err(format!("<{key}> repeats, and {kind} is no array").into()),
        }
    }

    fn value(&self, element: &Element, kind: &Type) -> Result<Value<'static>, ReadError> {
        match kind {
            Type::Row(members) => members
                .iter()
                .map(|it| self.member(element, it.name.as_deref().unwrap_or_default(), &it.kind))
                .collect(),
            _ if element.members.is_empty() => {
                Ok(self.text_parser.value(element.text.trim(), kind)?.into_owned())
            }
            _ if kind.is_text() => Ok(element.as_json().to_string().into()),
            _ => Err(format!(
                "<{}> has attributes or children, and {kind} has no fields",
                element.name
            )
            .into()),
        }
    }
}

impl Rows for Elements {
    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, ReadError> {
        let Some(row) = self.next_row()? else { return Ok(false) };
        batch.add_row(|column| self.member(&row, &column.name, &column.kind)).map(|()| true)
    }
}
