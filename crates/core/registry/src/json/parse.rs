//! Turns a definition that is valid under its draft into nodes.

use std::collections::HashMap;
use std::fmt::Write;

use lakebinder_model::{Result, excerpt};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::drafts::Draft;
use super::number::{Bound, Number, Side};
use super::resources::Resources;
use super::validate::equal;
use super::{ANYTHING, Id, Kind, Node, Pattern, Schema, Size};
use crate::document::Document;

/// How deeply the references and combinators that apply to one value may nest.
const MAX_IN_PLACE_DEPTH: usize = 32;
const MAX_PATTERNS: usize = 1000;

/// The keywords that constrain a value and hold no schema.
pub(super) const PLAIN_KEYWORDS: [&str; 17] = [
    "const",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "uniqueItems",
];

struct Parser<'a> {
    document: &'a Document<'a>,
    draft: Draft,
    resources: Resources<'a>,
    /// What each node is made from, by id. References only add to it, so nothing recurses.
    sources: Vec<&'a Value>,
    ids: HashMap<*const Value, Id>,
    node: Node,
    patterns: usize,
}

pub(crate) fn parse(text: &str, with_offsets: bool) -> Result<Schema> {
    let document = &Document::parse(text)?;
    let draft = Draft::of(document)?;
    let mut parser = Parser {
        document,
        draft,
        resources: Resources::of(&document.root, draft.id_keyword()),
        sources: vec![&Value::Bool(true)],
        ids: HashMap::new(),
        node: Node::default(),
        patterns: 0,
    };
    parser.id_of(&document.root);
    let offsets = if with_offsets { document.offsets() } else { HashMap::new() };
    let mut nodes = Vec::new();
    while let Some(&source) = parser.sources.get(nodes.len()) {
        parser.node.offset = offsets.get(&std::ptr::from_ref(source)).copied().unwrap_or(0);
        parser.read(source)?;
        nodes.push(std::mem::take(&mut parser.node));
    }
    let mut heights = vec![None; nodes.len()];
    if let Some(id) = (0..nodes.len()).find(|id| height(&nodes, *id, 0, &mut heights).is_none()) {
        let problem = format!(
            "its references and combinators form a loop, or are more than {MAX_IN_PLACE_DEPTH} deep"
        );
        return Err(document.error(parser.sources[id], problem));
    }
    Ok(Schema { nodes })
}

fn height(nodes: &[Node], id: Id, depth: usize, known: &mut [Option<usize>]) -> Option<usize> {
    if known[id].is_none() && depth <= MAX_IN_PLACE_DEPTH {
        let below =
            |tallest: usize, child| Some(tallest.max(height(nodes, child, depth + 1, known)? + 1));
        known[id] = nodes[id].in_place().try_fold(0, below);
    }
    known[id].filter(|height| depth + height <= MAX_IN_PLACE_DEPTH)
}

impl<'a> Parser<'a> {
    fn id_of(&mut self, source: &'a Value) -> Id {
        *self.ids.entry(source).or_insert_with(|| {
            self.sources.push(source);
            self.sources.len() - 1
        })
    }

    fn sign(&mut self, label: std::fmt::Arguments<'_>) {
        let _ = write!(self.node.signature, "{label};");
    }

    fn child(&mut self, keyword: &str, name: &str, source: &'a Value) -> Id {
        self.sign(format_args!("{keyword}{name:?}"));
        let id = self.id_of(source);
        self.node.children.push(id);
        id
    }

    fn one(&mut self, source: &'a Value, keyword: &str, since: Draft) -> Option<Id> {
        let found = source.get(keyword).filter(|_| self.draft >= since)?;
        Some(self.child(keyword, "", found))
    }

    fn list(&mut self, source: &'a Value, keyword: &str) -> Vec<Id> {
        let all = source[keyword].as_array().into_iter().flatten();
        all.map(|it| self.child(keyword, "", it)).collect()
    }

    fn named(&mut self, source: &'a Value, keyword: &str) -> Vec<(String, Id)> {
        let all = source[keyword].as_object().into_iter().flatten();
        all.map(|(name, it)| (name.clone(), self.child(keyword, name, it))).collect()
    }

    fn read(&mut self, source: &'a Value) -> Result<()> {
        self.draft.refuse_later_keywords(self.document, source)?;
        self.node.description = source["description"].as_str().map(String::from);
        match source {
            Value::Bool(false) => self.refuse(u8::MAX),
            // The short form of a dependency.
            Value::Array(_) => {
                self.sign(format_args!("required{source}"));
                self.node.required = texts(source).map(String::from).collect();
            }
            // These drafts ignore the keywords beside a `$ref`.
            Value::Object(members) if members.contains_key("$ref") => {
                let target = self.target(&source["$ref"])?;
                self.node.all_of = vec![self.child("allOf", "", target)];
            }
            Value::Object(members) => {
                let is_known = |key: &str| key != "const" || self.draft >= Draft::Six;
                let plain = members
                    .iter()
                    .filter(|(key, _)| PLAIN_KEYWORDS.contains(&key.as_str()) && is_known(key));
                for (key, value) in Vec::from_iter(plain) {
                    self.sign(format_args!("{key}{value}"));
                }
                self.read_scalars(source)?;
                self.read_collections(source)?;
                self.read_combinators(source);
            }
            _ => {}
        }
        Ok(())
    }

    fn refuse(&mut self, kinds: u8) {
        self.node.refused_kinds = kinds;
        self.sign(format_args!("type{kinds}"));
    }

    fn read_scalars(&mut self, source: &'a Value) -> Result<()> {
        if let Some(types) = source.get("type") {
            let names = types.as_str().into_iter().chain(texts(types));
            self.refuse(!names.fold(0, |all, name| all | kinds_of(name, self.draft)));
        }
        self.node.pattern = source["pattern"]
            .as_str()
            .map(|it| self.pattern(it, &source["pattern"]))
            .transpose()?;
        let node = &mut self.node;
        node.values = source["enum"].as_array().cloned();
        if let Some(only) = source.get("const").filter(|_| self.draft >= Draft::Six) {
            node.values.get_or_insert_with(|| vec![only.clone()]).retain(|it| equal(it, only));
        }
        node.minimum = bound(&source["minimum"], &source["exclusiveMinimum"], Side::Lower);
        node.maximum = bound(&source["maximum"], &source["exclusiveMaximum"], Side::Upper);
        node.multiple_of = source["multipleOf"].as_number().map(Number::from);
        node.length = size(&source["minLength"], &source["maxLength"]);
        node.format = source["format"].as_str().map(String::from);
        Ok(())
    }

    fn read_collections(&mut self, source: &'a Value) -> Result<()> {
        self.node.first_items = self.list(source, "items");
        let rest = if source["items"].is_array() { "additionalItems" } else { "items" };
        self.node.other_items = self.one(source, rest, Draft::Four).unwrap_or(ANYTHING);
        self.node.item_count = size(&source["minItems"], &source["maxItems"]);
        self.node.has_unique_items = source["uniqueItems"] == true;
        self.node.contains = self.one(source, "contains", Draft::Six);

        self.node.properties = self.named(source, "properties").into_iter().collect();
        for (text, id) in self.named(source, "patternProperties") {
            let pattern = self.pattern(&text, self.sources[id])?;
            self.node.pattern_properties.push((pattern, id));
        }
        self.node.other_properties =
            self.one(source, "additionalProperties", Draft::Four).unwrap_or(ANYTHING);
        self.node.required = texts(&source["required"]).map(String::from).collect();
        self.node.property_count = size(&source["minProperties"], &source["maxProperties"]);
        self.node.property_names =
            self.one(source, "propertyNames", Draft::Six).unwrap_or(ANYTHING);
        self.node.dependencies = self.named(source, "dependencies");
        Ok(())
    }

    fn read_combinators(&mut self, source: &'a Value) {
        self.node.all_of = self.list(source, "allOf");
        self.node.any_of = self.list(source, "anyOf");
        self.node.one_of = self.list(source, "oneOf");
        self.node.not = self.one(source, "not", Draft::Four);
        if let Some(test) = self.one(source, "if", Draft::Seven) {
            let [then, otherwise] =
                ["then", "else"].map(|it| self.one(source, it, Draft::Seven).unwrap_or(ANYTHING));
            self.node.condition = Some([test, then, otherwise]);
        }
    }

    fn pattern(&mut self, text: &str, at: &Value) -> Result<Pattern> {
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Err(self
                .document
                .error(at, format!("it has more than {MAX_PATTERNS} patterns")));
        }
        Pattern::new(text, self.patterns).map_err(|error| {
            self.document
                .error(at, format!("'{}' is no regular expression ({error})", excerpt(text)))
        })
    }

    fn target(&self, reference: &Value) -> Result<&'a Value> {
        let text = reference.as_str().unwrap_or_default();
        let refusal =
            |why| self.document.error(reference, format!("the $ref '{}' {why}", excerpt(text)));
        let id_keyword = self.draft.id_keyword();
        let (file, fragment) = text.split_once('#').unwrap_or((text, ""));
        let root = self.resources.named(file, reference).ok_or_else(|| {
            refusal("points outside this definition, and no file or URL is ever read")
        })?;
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let is_anchored = |it: &&Value| {
            it[id_keyword].as_str().and_then(|it| it.strip_prefix('#')) == Some(&fragment)
        };
        let definitions =
            ["definitions", "$defs"].into_iter().filter_map(|it| root[it].as_object());
        let target = root
            .pointer(&fragment)
            .or_else(|| definitions.flat_map(|it| it.values()).find(is_anchored))
            .filter(|it| it.is_object() || it.is_boolean())
            .ok_or_else(|| refusal("points at no schema"))?;
        // The target may be where the draft expects no schema, in which case it has not been validated yet.
        if target.is_object() && !self.ids.contains_key(&std::ptr::from_ref(target)) {
            self.draft.check(self.document, target)?;
        }
        Ok(target)
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn kinds_of(name: &str, draft: Draft) -> u8 {
    match name {
        "null" => Kind::Null.bit(),
        "boolean" => Kind::Boolean.bit(),
        "integer" if draft == Draft::Four => Kind::Integer.bit(),
        "integer" => Kind::Integer.bit() | Kind::WholeFloat.bit(),
        "number" => Kind::Integer.bit() | Kind::WholeFloat.bit() | Kind::Fraction.bit(),
        "string" => Kind::String.bit(),
        "array" => Kind::Array.bit(),
        _ => Kind::Object.bit(),
    }
}

/// In draft 4 the second is a flag on the first.
fn bound(plain: &Value, exclusive: &Value, side: Side) -> Option<Bound> {
    let of = |value: &Value, is_exclusive| {
        Some(Bound { value: value.as_number()?.into(), is_exclusive })
    };
    Bound::tightest(of(plain, *exclusive == true).into_iter().chain(of(exclusive, true)), side)
}

fn size(min: &Value, max: &Value) -> Size {
    let count = |value: &Value| value.as_u64().or(value.as_f64().map(|it| it as u64));
    Size { min: count(min).unwrap_or(0), max: count(max) }
}
