use std::collections::{BTreeSet, HashMap, HashSet};

use lakebinder_model::{Result, excerpt};
use serde_json::Value;

use super::defaults::fits;
use super::{Body, Field, Logical, Named, PRIMITIVES, Primitive, Record, Schema, Type, short};
use crate::document::Document;
use crate::search::Budget;

const MOST_NAME_BYTES: usize = 1024;

const LOGICAL_TYPES: [(&str, Primitive); 10] = [
    ("date", Primitive::Int),
    ("time-millis", Primitive::Int),
    ("time-micros", Primitive::Long),
    ("timestamp-millis", Primitive::Long),
    ("timestamp-micros", Primitive::Long),
    ("timestamp-nanos", Primitive::Long),
    ("local-timestamp-millis", Primitive::Long),
    ("local-timestamp-micros", Primitive::Long),
    ("local-timestamp-nanos", Primitive::Long),
    ("uuid", Primitive::String),
];

struct Parser<'a> {
    document: &'a Document<'a>,
    schema: Schema,
    places: HashMap<String, usize>,
    /// By record and field. They are checked last, when every record is whole.
    defaults: Vec<(usize, usize, &'a Value)>,
}

pub(crate) fn parse(text: &str) -> Result<Schema> {
    let document = &Document::parse(text)?;
    let schema = Schema { root: Type::Union(Vec::new()), named: Vec::new() };
    let mut parser = Parser { document, schema, places: HashMap::new(), defaults: Vec::new() };
    parser.schema.root = parser.kind(&document.root, "")?;
    let (schema, budget) = (parser.schema, Budget::default());
    for (record, field, default) in parser.defaults {
        let Body::Record(record) = &schema.named[record].body else { continue };
        let Field { name, kind, .. } = &record.fields[field];
        let problem = match fits(&schema, kind, default, &budget) {
            Ok(true) => continue,
            Ok(false) => format!("is not of its type, {}", schema.describe(kind)),
            Err(_) => "is too complex to check".into(),
        };
        return Err(document.error(default, format!("the default of '{name}' {problem}")));
    }
    Ok(schema)
}

impl<'a> Parser<'a> {
    fn kind(&mut self, value: &'a Value, space: &str) -> Result<Type> {
        let word = match value {
            Value::Array(branches) => return self.union(branches, space),
            Value::String(name) => return self.by_name(value, name, space),
            Value::Object(_) => self.member(value, "type")?,
            _ => return Err(self.document.error(value, "a type is a name, an object or a list")),
        };
        let Value::String(name) = word else {
            return Err(self.document.error(word, "'type' must be the name of a type here"));
        };
        Ok(match name.as_str() {
            "array" => Type::Array(self.kind(self.member(value, "items")?, space)?.into()),
            "map" => Type::Map(self.kind(self.member(value, "values")?, space)?.into()),
            "record" | "error" | "enum" | "fixed" => Type::Named(self.named(value, name, space)?),
            _ => match self.by_name(word, name, space)? {
                Type::Primitive(primitive, _) => {
                    Type::Primitive(primitive, logical(value, primitive))
                }
                named => named,
            },
        })
    }

    fn by_name(&self, at: &Value, name: &str, space: &str) -> Result<Type> {
        if let Some((_, primitive)) = PRIMITIVES.iter().find(|it| it.0 == name) {
            return Ok(Type::Primitive(*primitive, None));
        }
        let found = self.places.get(&full_name(name, space)).or_else(|| self.places.get(name));
        found.map(|place| Type::Named(*place)).ok_or_else(|| {
            let problem = match name {
                "record" | "enum" | "fixed" | "array" | "map" => {
                    format!("this type must be an object, as in {{\"type\": \"{name}\", ...}}")
                }
                _ => format!("the type '{}' is not defined before this", excerpt(name)),
            };
            self.document.error(at, problem)
        })
    }

    fn union(&mut self, values: &'a [Value], space: &str) -> Result<Type> {
        let (mut branches, mut seen) = (Vec::new(), HashSet::new());
        for value in values {
            if value.is_array() {
                return Err(self.document.error(value, "a union cannot hold a union"));
            }
            let branch = self.kind(value, space)?;
            let name = self.schema.name_of(&branch);
            if !seen.insert(name.to_owned()) {
                return Err(self.document.error(value, format!("the union has '{name}' twice")));
            }
            branches.push(branch);
        }
        Ok(Type::Union(branches))
    }

    fn named(&mut self, value: &'a Value, word: &str, space: &str) -> Result<usize> {
        let space = match &value["namespace"] {
            Value::Null => space,
            Value::String(empty) if empty.is_empty() => "",
            given => self.name(given, true)?,
        };
        let name = full_name(self.name(self.member(value, "name")?, true)?, space);
        let place = self.schema.named.len();
        if PRIMITIVES.iter().any(|it| it.0 == short(&name)) {
            return Err(self
                .document
                .error(&value["name"], format!("'{name}' has the name of a primitive type")));
        } else if self.places.insert(name.clone(), place).is_some() {
            return Err(self.document.error(&value["name"], format!("'{name}' is defined twice")));
        }
        let space = name.rsplit_once('.').map_or("", |it| it.0).to_owned();
        let aliases = self.aliases(value)?;
        self.schema.named.push(Named { name, aliases, body: Body::Record(Record::default()) });
        self.schema.named[place].body = match word {
            "enum" => self.symbols(value)?,
            "fixed" => {
                let size = self.member(value, "size")?;
                let refusal = || self.document.error(size, "'size' must be a number of bytes");
                Body::Fixed(size.as_u64().ok_or_else(refusal)?, logical(value, Primitive::Bytes))
            }
            _ => Body::Record(self.record(value, place, &space)?),
        };
        Ok(place)
    }

    fn record(&mut self, value: &'a Value, place: usize, space: &str) -> Result<Record> {
        let mut record = Record::default();
        for (position, field) in self.list(value, "fields")?.iter().enumerate() {
            let name = self.name(self.member(field, "name")?, false)?.to_owned();
            if record.places.insert(name.clone(), position).is_some() {
                return Err(self.document.error(field, format!("there are two fields '{name}'")));
            }
            let is_order = |it: &str| ["ascending", "descending", "ignore"].contains(&it);
            if let Some(order) = field.get("order")
                && !order.as_str().is_some_and(|it| is_order(&it.to_lowercase()))
            {
                return Err(self
                    .document
                    .error(order, "'order' is ascending, descending or ignore"));
            }
            self.defaults.extend(field.get("default").map(|default| (place, position, default)));
            record.fields.push(Field {
                name,
                aliases: self.aliases(field)?,
                doc: field["doc"].as_str().map(String::from),
                kind: self.kind(self.member(field, "type")?, space)?,
                has_default: field.get("default").is_some(),
            });
        }
        Ok(record)
    }

    fn symbols(&self, value: &'a Value) -> Result<Body> {
        let mut symbols = BTreeSet::new();
        for symbol in self.list(value, "symbols")? {
            if !symbols.insert(self.name(symbol, false)?.to_owned()) {
                return Err(self
                    .document
                    .error(symbol, format!("the symbol {symbol} is there twice")));
            }
        }
        match value.get("default") {
            Some(default) if !default.as_str().is_some_and(|it| symbols.contains(it)) => {
                Err(self.document.error(default, "the default is not one of the symbols"))
            }
            default => Ok(Body::Enum { symbols, has_default: default.is_some() }),
        }
    }

    /// An alias may be any text, so that it can stand for a name that was not valid.
    fn aliases(&self, value: &'a Value) -> Result<Vec<String>> {
        if value.get("aliases").is_none() {
            return Ok(Vec::new());
        }
        let alias = |it: &Value| {
            it.as_str().map(String::from).ok_or_else(|| self.document.error(it, "an alias is text"))
        };
        self.list(value, "aliases")?.iter().map(alias).collect()
    }

    fn name(&self, value: &'a Value, takes_dots: bool) -> Result<&'a str> {
        let is_word = |word: &str| {
            word.starts_with(|it: char| !it.is_ascii_digit())
                && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        match value.as_str() {
            Some(name) if name.len() > MOST_NAME_BYTES => Err(self
                .document
                .error(value, format!("a name has at most {MOST_NAME_BYTES} characters"))),
            Some(name) if is_word(name) || (takes_dots && name.split('.').all(is_word)) => Ok(name),
            _ => {
                let rule = "is no name, which has letters, digits and '_', and no digit first";
                Err(self.document.error(value, format!("{} {rule}", excerpt(&value.to_string()))))
            }
        }
    }

    fn member(&self, of: &'a Value, key: &str) -> Result<&'a Value> {
        of.get(key).ok_or_else(|| self.document.error(of, format!("'{key}' is missing")))
    }

    fn list(&self, of: &'a Value, key: &str) -> Result<&'a [Value]> {
        let value = self.member(of, key)?;
        let refusal = || self.document.error(value, format!("'{key}' must be a list"));
        value.as_array().map(Vec::as_slice).ok_or_else(refusal)
    }
}

fn full_name(name: &str, space: &str) -> String {
    if space.is_empty() || name.contains('.') { name.into() } else { format!("{space}.{name}") }
}

/// Avro says to pass over one that is unknown or not valid.
fn logical(value: &Value, primitive: Primitive) -> Option<Logical> {
    let name = value["logicalType"].as_str()?;
    if (name, primitive) == ("decimal", Primitive::Bytes) {
        let precision = value["precision"].as_u64()?;
        let scale = value.get("scale").map_or(Some(0), Value::as_u64)?;
        return (precision >= scale.max(1)).then_some(Logical::Decimal { precision, scale });
    }
    LOGICAL_TYPES.iter().find(|it| **it == (name, primitive)).map(|it| Logical::Other(it.0))
}
