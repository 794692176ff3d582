//! Reads the JSON of an Avro schema, within limits that hold after named types are written out.

use std::collections::HashMap;

use serde_json::Value;

use super::schema::{CONFLICT, Logical, Member, Name, Schema};
use crate::HiveType;
use crate::binary::Parsed;
use crate::binary::columns::{MOST_TYPES, too_deep, too_many_types};

const PRIMITIVES: [&str; 7] = ["boolean", "int", "long", "float", "double", "bytes", "string"];
/// Each level may be inside a union with null.
const MOST_LEVELS: usize = 2 * HiveType::MOST_DEPTH + 2;
const MOST_TEXT_BYTES: usize = 4 << 20;

pub(super) fn parse(json: &Value) -> Parsed<Schema> {
    Parser::default().schema(json, "", 0)
}

#[derive(Default)]
struct Parser<'a> {
    /// By full name: the definition, and the namespace around it.
    named: HashMap<String, (&'a Value, String)>,
    open_records: Vec<String>,
    types: usize,
    text_bytes: usize,
}

impl<'a> Parser<'a> {
    fn schema(&mut self, json: &'a Value, space: &str, level: usize) -> Parsed<Schema> {
        self.types += 1;
        if level > MOST_LEVELS {
            return Err(too_deep());
        } else if self.types > MOST_TYPES {
            return Err(too_many_types());
        }
        let kind = match json {
            Value::Array(branches) if !branches.iter().any(Value::is_array) => {
                let branches = branches.iter().map(|branch| self.schema(branch, space, level + 1));
                return Ok(Schema::Union(branches.collect::<Parsed<_>>()?));
            }
            Value::String(name) => return self.reference(name, None, space, level),
            _ => match &json["type"] {
                Value::String(kind) => kind.as_str(),
                Value::Null => return Err(invalid("a type is missing")),
                inner => return self.schema(inner, space, level + 1),
            },
        };
        let list = |key| json[key].as_array().ok_or_else(|| invalid(&format!("{key} are missing")));
        let logical = match json["logicalType"].as_str() {
            Some("decimal") => json["precision"].as_i64().map(|precision| Logical::Decimal {
                precision,
                scale: json["scale"].as_i64().unwrap_or(0),
            }),
            Some(other) => Some(Logical::Other(self.counted(other.to_owned())?)),
            None => None,
        };
        Ok(match kind {
            CONFLICT => Schema::Conflict,
            "array" => Schema::Array(self.schema(&json["items"], space, level + 1)?.into()),
            "map" => Schema::Map(self.schema(&json["values"], space, level + 1)?.into()),
            "fixed" => {
                let size = json["size"].as_u64().ok_or_else(|| invalid("a size is missing"))?;
                Schema::Fixed(self.define(json, space)?, size, logical)
            }
            "enum" => {
                let name = self.define(json, space)?;
                let symbols = list("symbols")?.iter().map(|symbol| self.text(symbol));
                let symbols: Vec<_> = symbols.collect::<Parsed<_>>()?;
                let default = symbols.iter().find(|it| json["default"] == **it).cloned();
                Schema::Enum(name, symbols, default)
            }
            "record" | "error" => {
                let name = self.define(json, space)?;
                self.open_records.push(name.full.clone());
                let space = namespace(&name.full);
                let members = list("fields")?.iter().map(|it| self.member(it, space, level + 1));
                let members = members.collect::<Parsed<_>>()?;
                self.open_records.pop();
                Schema::Record(name, members)
            }
            name => self.reference(name, logical, space, level)?,
        })
    }

    fn member(&mut self, json: &'a Value, space: &str, level: usize) -> Parsed<Member> {
        let default = json.get("default");
        self.counted(default.map(Value::to_string).unwrap_or_default())?;
        Ok(Member {
            name: self.name(json, "")?,
            schema: self.schema(&json["type"], space, level)?,
            default: default.cloned(),
        })
    }

    fn reference(
        &mut self,
        name: &str,
        logical: Option<Logical>,
        space: &str,
        level: usize,
    ) -> Parsed<Schema> {
        if name == "null" {
            return Ok(Schema::Null);
        } else if let Some(primitive) = PRIMITIVES.into_iter().find(|&known| known == name) {
            return Ok(Schema::Primitive(primitive, logical));
        }
        let full = self.counted(qualified(name, space))?;
        let found = self.named.get_key_value(&full).or_else(|| self.named.get_key_value(name));
        let (full, (json, space)) = found.ok_or_else(|| invalid(&format!("no type {name:?}")))?;
        if self.open_records.contains(full) {
            return Ok(Schema::Recursive(full.clone()));
        }
        self.schema(json, &space.clone(), level)
    }

    fn define(&mut self, json: &'a Value, space: &str) -> Parsed<Name> {
        let name = self.name(json, json["namespace"].as_str().unwrap_or(space))?;
        self.named.insert(name.full.clone(), (json, space.to_owned()));
        self.counted(space.to_owned())?;
        Ok(name)
    }

    fn name(&mut self, json: &Value, space: &str) -> Parsed<Name> {
        let name = json["name"].as_str().ok_or_else(|| invalid("a name is missing"))?;
        let full = self.counted(qualified(name, space))?;
        let aliases = json["aliases"].as_array().into_iter().flatten().map(|it| self.text(it));
        Ok(Name { full, aliases: aliases.collect::<Parsed<_>>()? })
    }

    fn text(&mut self, json: &Value) -> Parsed<String> {
        self.counted(json.as_str().ok_or_else(|| invalid("a name is not text"))?.to_owned())
    }

    fn counted(&mut self, text: String) -> Parsed<String> {
        self.text_bytes += text.len() + 8;
        if self.text_bytes > MOST_TEXT_BYTES {
            return Err(format!("its schema expands to more than {} MiB", MOST_TEXT_BYTES >> 20));
        }
        Ok(text)
    }
}

fn qualified(name: &str, space: &str) -> String {
    if space.is_empty() || name.contains('.') { name.to_owned() } else { format!("{space}.{name}") }
}

pub(super) fn namespace(full: &str) -> &str {
    full.rsplit_once('.').map_or("", |(space, _)| space)
}

fn invalid(cause: &str) -> String {
    format!("its schema is invalid: {cause}")
}
