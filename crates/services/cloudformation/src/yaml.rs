//! Reads a template's text. Every scalar but null becomes text, as in CloudFormation, and a short
//! tag such as `!Ref` becomes its long form.

use lakebinder_model::{Error, Result, excerpt};
use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};
use serde_json::{Map, Value, json};

const MAX_DEPTH: usize = 64;

pub(crate) fn read(text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    // YAML takes neither tabs nor all of the escapes that JSON does.
    if let Ok(json) = serde_json::from_str(text) {
        return Ok(as_text(json));
    }
    let mut reader = Reader(Parser::new_from_str(text));
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(root.unwrap_or_default()),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (_, span) if root.is_some() => return Err(at(span, "a template is one document")),
            first => root = Some(reader.value(first, 0)?),
        }
    }
}

fn as_text(value: Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.into_iter().map(as_text).collect(),
        Value::Object(members) => members.into_iter().map(|(key, it)| (key, as_text(it))).collect(),
        _ => value,
    }
}

fn at(span: Span, problem: &str) -> Error {
    let (line, column) = (span.start.line(), span.start.col() + 1);
    Error::invalid(format!("Template format error: at line {line}, column {column}, {problem}."))
}

struct Reader<'a>(Parser<'a, StrInput<'a>>);

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        let next = self.0.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        next.map_err(|error| at(Span::empty(*error.marker()), error.info()))
    }

    fn value(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(at(span, &format!("it is nested more than {MAX_DEPTH} deep")));
        }
        let (value, tag) = match event {
            Event::Scalar(word, ScalarStyle::Plain, _, None)
                if ["", "~", "null"].contains(&&*word) =>
            {
                (Value::Null, None)
            }
            Event::Scalar(word, _, _, tag) => (word.into(), tag),
            Event::SequenceStart(_, tag) => {
                let mut items = Vec::new();
                while let Some(item) = Some(self.next()?).filter(|it| it.0 != Event::SequenceEnd) {
                    items.push(self.value(item, depth + 1)?);
                }
                (items.into(), tag)
            }
            Event::MappingStart(_, tag) => (self.members(depth)?.into(), tag),
            Event::Alias(_) => return Err(at(span, "YAML aliases are not allowed")),
            _ => return Err(at(span, "a value is missing")),
        };
        Ok(match tag.as_deref().filter(|it| !it.is_yaml_core_schema()) {
            None => value,
            Some(Tag { suffix, .. }) if suffix == "Ref" || suffix == "Condition" => {
                json!({ suffix: value })
            }
            Some(Tag { suffix, .. }) => json!({ format!("Fn::{suffix}"): value }),
        })
    }

    fn members(&mut self, depth: usize) -> Result<Map<String, Value>> {
        let mut members = Map::new();
        loop {
            let (key, span) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(members),
                (Event::Scalar(key, _, _, None), span) => (key.into_owned(), span),
                (_, span) => return Err(at(span, "a key must be plain text")),
            };
            if members.contains_key(&key) {
                return Err(at(span, &format!("the key '{}' is there twice", excerpt(&key))));
            }
            let first = self.next()?;
            members.insert(key, self.value(first, depth + 1)?);
        }
    }
}
