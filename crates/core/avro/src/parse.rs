use std::collections::{BTreeSet, HashMap, HashSet};

use lakebinder_model::excerpt;
use serde_json::Value;

use crate::{
    Body, CONFLICT, Field, Logical, Named, PRIMITIVES, Primitive, Record, Schema, Type, namespace,
    short,
};

const MAX_NAME_BYTES: usize = 1024;
/// A namespace is copied into the name of each type in it, so a small file could otherwise take much memory.
const MAX_LENIENT_BYTES: usize = 16 << 20;
const BYTES_PER_TYPE: usize = 64;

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

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Specification,
    /// Takes what writers really put in files: any name, repeats, and a type wrapped in another object.
    Lenient,
}

#[derive(Debug)]
pub struct SchemaError<'a> {
    /// The part of the JSON that is wrong.
    pub at: &'a Value,
    pub problem: String,
}

type Parsed<'a, T> = Result<T, SchemaError<'a>>;

/// The index of a record, the position of a field in it, and where that field's default is in the JSON.
type DefaultAt<'a> = (usize, usize, &'a Value);

struct Parser<'a> {
    is_strict: bool,
    spent_bytes: usize,
    schema: Schema,
    indexes: HashMap<String, usize>,
    defaults: Vec<DefaultAt<'a>>,
}

/// Defaults are returned unchecked, since one can be checked only when every record is whole.
pub fn parse(json: &Value, strictness: Strictness) -> Parsed<'_, (Schema, Vec<DefaultAt<'_>>)> {
    let mut parser = Parser {
        is_strict: strictness == Strictness::Specification,
        schema: Schema { root: Type::Union(Vec::new()), named: Vec::new() },
        spent_bytes: 0,
        indexes: HashMap::new(),
        defaults: Vec::new(),
    };
    parser.schema.root = parser.kind(json, "")?;
    Ok((parser.schema, parser.defaults))
}

fn error(at: &Value, problem: impl Into<String>) -> SchemaError<'_> {
    SchemaError { at, problem: problem.into() }
}

impl<'a> Parser<'a> {
    /// Checks a rule that only a strict parse enforces.
    fn require(&self, holds: bool, at: &'a Value, problem: impl Fn() -> String) -> Parsed<'a, ()> {
        if holds || !self.is_strict { Ok(()) } else { Err(error(at, problem())) }
    }

    fn kind(&mut self, value: &'a Value, space: &str) -> Parsed<'a, Type> {
        // A primitive's name takes no namespace.
        let name = value.as_str().or(value["type"].as_str()).unwrap_or("array");
        let is_named =
            !["array", "map"].contains(&name) && PRIMITIVES.iter().all(|it| it.0 != name);
        self.spent_bytes += BYTES_PER_TYPE + if is_named { space.len() } else { 0 };
        if self.spent_bytes > MAX_LENIENT_BYTES && !self.is_strict {
            return Err(error(
                value,
                format!("its types and names take more than {} MiB", MAX_LENIENT_BYTES >> 20),
            ));
        }
        let word = match value {
            Value::Array(branches) => return self.union(branches, space),
            Value::String(name) => return self.by_name(value, name, space),
            Value::Object(_) => member(value, "type")?,
            _ => return Err(error(value, "a type is a name, an object or a list")),
        };
        let Value::String(name) = word else {
            self.require(false, word, || "'type' must be the name of a type here".into())?;
            return self.kind(word, space);
        };
        Ok(match name.as_str() {
            "array" => Type::Array(self.kind(member(value, "items")?, space)?.into()),
            "map" => Type::Map(self.kind(member(value, "values")?, space)?.into()),
            "record" | "error" | "enum" | "fixed" => Type::Named(self.named(value, name, space)?),
            _ => match self.by_name(word, name, space)? {
                Type::Primitive(primitive, None) => {
                    Type::Primitive(primitive, self.logical(value, primitive))
                }
                named => named,
            },
        })
    }

    fn by_name(&self, at: &'a Value, name: &str, space: &str) -> Parsed<'a, Type> {
        if let Some((_, primitive)) = PRIMITIVES.iter().find(|it| it.0 == name) {
            return Ok(Type::Primitive(*primitive, None));
        } else if name == CONFLICT && !self.is_strict {
            return Ok(Type::Primitive(Primitive::Null, Some(Logical::Other(name.into()))));
        }
        let found = self.indexes.get(&full_name(name, space)).or_else(|| self.indexes.get(name));
        found.map(|index| Type::Named(*index)).ok_or_else(|| {
            let problem = match name {
                "record" | "enum" | "fixed" | "array" | "map" => {
                    format!("this type must be an object, as in {{\"type\": \"{name}\", ...}}")
                }
                _ => format!("the type '{}' is not defined before this", excerpt(name)),
            };
            error(at, problem)
        })
    }

    fn union(&mut self, values: &'a [Value], space: &str) -> Parsed<'a, Type> {
        let (mut branches, mut seen) = (Vec::new(), HashSet::new());
        for value in values {
            if value.is_array() {
                return Err(error(value, "a union cannot hold a union"));
            }
            let branch = self.kind(value, space)?;
            let name = self.schema.name_of(&branch);
            self.require(seen.insert(name.to_owned()), value, || {
                format!("the union has '{name}' twice")
            })?;
            branches.push(branch);
        }
        Ok(Type::Union(branches))
    }

    fn named(&mut self, value: &'a Value, word: &str, space: &str) -> Parsed<'a, usize> {
        let space = match &value["namespace"] {
            Value::String(empty) if empty.is_empty() => "",
            given if given.is_string() || (self.is_strict && !given.is_null()) => {
                self.name(given, true)?
            }
            _ => space,
        };
        let name = full_name(self.name(member(value, "name")?, true)?, space);
        let (index, at) = (self.schema.named.len(), &value["name"]);
        let is_own = PRIMITIVES.iter().all(|it| it.0 != short(&name));
        self.require(is_own, at, || format!("'{name}' has the name of a primitive type"))?;
        let is_new = self.indexes.insert(name.clone(), index).is_none();
        self.require(is_new, at, || format!("'{name}' is defined twice"))?;
        let (space, aliases) = (namespace(&name).to_owned(), self.aliases(value)?);
        self.schema.named.push(Named { name, aliases, body: Body::Record(Record::default()) });
        self.schema.named[index].body = match word {
            "enum" => self.symbols(value)?,
            "fixed" => {
                let size = member(value, "size")?;
                let refusal = || error(size, "'size' must be a number of bytes");
                Body::Fixed(
                    size.as_u64().ok_or_else(refusal)?,
                    self.logical(value, Primitive::Bytes),
                )
            }
            _ => Body::Record(self.record(value, index, &space)?),
        };
        Ok(index)
    }

    fn record(&mut self, value: &'a Value, index: usize, space: &str) -> Parsed<'a, Record> {
        let mut record = Record::default();
        for (position, field) in list(value, "fields")?.iter().enumerate() {
            let name = self.name(member(field, "name")?, false)?.to_owned();
            let is_new = record.positions.insert(name.clone(), position).is_none();
            self.require(is_new, field, || format!("there are two fields '{name}'"))?;
            if let Some(order) = field.get("order") {
                let is_order =
                    |it: &str| ["ascending", "descending", "ignore"].contains(&&*it.to_lowercase());
                let problem = || "'order' is ascending, descending or ignore".into();
                self.require(order.as_str().is_some_and(is_order), order, problem)?;
            }
            self.defaults.extend(field.get("default").map(|default| (index, position, default)));
            record.fields.push(Field {
                name,
                aliases: self.aliases(field)?,
                doc: field["doc"].as_str().map(String::from),
                kind: self.kind(member(field, "type")?, space)?,
                default: field.get("default").cloned(),
            });
        }
        Ok(record)
    }

    fn symbols(&self, value: &'a Value) -> Parsed<'a, Body> {
        let (mut symbols, mut symbol_set) = (Vec::new(), BTreeSet::new());
        for symbol in list(value, "symbols")? {
            let name = self.name(symbol, false)?.to_owned();
            symbols.push(name.clone());
            self.require(symbol_set.insert(name), symbol, || {
                format!("the symbol {symbol} is there twice")
            })?;
        }
        let default =
            value["default"].as_str().filter(|it| symbol_set.contains(*it)).map(String::from);
        let is_valid = default.is_some() || value.get("default").is_none();
        self.require(is_valid, &value["default"], || {
            "the default is not one of the symbols".into()
        })?;
        Ok(Body::Enum { symbols, symbol_set, default })
    }

    /// An alias may be any text, so that it can stand for a name that was not valid.
    fn aliases(&self, value: &'a Value) -> Parsed<'a, Vec<String>> {
        if !value.get("aliases").is_some_and(|it| self.is_strict || it.is_array()) {
            return Ok(Vec::new());
        }
        let alias = |it: &'a Value| {
            it.as_str().map(String::from).ok_or_else(|| error(it, "an alias is text"))
        };
        list(value, "aliases")?.iter().map(alias).collect()
    }

    fn name(&self, value: &'a Value, is_of_type: bool) -> Parsed<'a, &'a str> {
        let is_word = |word: &str| {
            word.starts_with(|it: char| !it.is_ascii_digit())
                && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        match value.as_str() {
            Some(name) if name.len() > MAX_NAME_BYTES && self.is_strict => {
                Err(error(value, format!("a name has at most {MAX_NAME_BYTES} characters")))
            }
            Some(name)
                if !self.is_strict
                    || is_word(name)
                    || (is_of_type && name.split('.').all(is_word)) =>
            {
                Ok(name)
            }
            _ => {
                let rule = "is no name, which has letters, digits and '_', and no digit first";
                Err(error(value, format!("{} {rule}", excerpt(&value.to_string()))))
            }
        }
    }

    /// The specification says to ignore an unknown or invalid logical type. A lenient parse keeps it for the file's
    /// reader to judge.
    fn logical(&self, value: &Value, primitive: Primitive) -> Option<Logical> {
        let name = value["logicalType"].as_str()?;
        if name != "decimal" {
            let is_valid = LOGICAL_TYPES.contains(&(name, primitive));
            return (is_valid || !self.is_strict).then(|| Logical::Other(name.into()));
        }
        let (precision, scale) =
            (value["precision"].as_i64()?, value.get("scale").map_or(Some(0), Value::as_i64));
        let is_valid = primitive == Primitive::Bytes
            && scale.is_some_and(|it| it >= 0 && precision >= it.max(1));
        (is_valid || !self.is_strict)
            .then(|| Logical::Decimal { precision, scale: scale.unwrap_or(0) })
    }
}

fn member<'a>(of: &'a Value, key: &str) -> Parsed<'a, &'a Value> {
    of.get(key).ok_or_else(|| error(of, format!("'{key}' is missing")))
}

fn list<'a>(of: &'a Value, key: &str) -> Parsed<'a, &'a [Value]> {
    let value = member(of, key)?;
    value
        .as_array()
        .map(Vec::as_slice)
        .ok_or_else(|| error(value, format!("'{key}' must be a list")))
}

fn full_name(name: &str, space: &str) -> String {
    if space.is_empty() || name.contains('.') { name.into() } else { format!("{space}.{name}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(fields: Value) -> Value {
        json!({"type": "record", "name": "shop.Order", "fields": fields})
    }

    #[test]
    fn a_name_resolves_in_its_namespace_and_may_be_recursive() {
        let json = record(json!([
            {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["B", "A"], "default": "A"}},
            {"name": "parent", "type": ["null", "Order", "shop.State"], "default": null},
        ]));
        let (schema, defaults) = parse(&json, Strictness::Specification).unwrap();
        let Body::Record(order) = &schema.named[0].body else { panic!("no record") };
        assert_eq!(schema.describe(&order.fields[1].kind), "[null, shop.Order, shop.State]");
        assert!(
            matches!(&schema.named[1].body, Body::Enum { symbols, default: Some(_), .. } if *symbols == ["B", "A"])
        );
        assert_eq!(defaults, [(0, 1, &Value::Null)]);
    }

    #[test]
    fn only_a_lenient_parse_accepts_violations_of_the_specification() {
        for (field, problem) in [
            (json!({"name": "unit price", "type": "int"}), "is no name"),
            (json!({"name": "a", "type": {"type": {"type": "int"}}}), "must be the name of a type"),
            (json!({"name": "a", "type": ["int", "int"]}), "twice"),
            (json!({"name": "a", "type": "int", "order": "up"}), "ascending"),
            (
                json!({"name": "a", "type": {"type": "fixed", "name": "Order", "size": 1}}),
                "defined twice",
            ),
        ] {
            let json = record(json!([field]));
            assert!(parse(&json, Strictness::Lenient).is_ok(), "{json}");
            let error = parse(&json, Strictness::Specification).err().expect(problem);
            assert!(error.problem.contains(problem), "{error:?}");
        }
    }

    #[test]
    fn a_long_namespace_is_read_but_cannot_be_multiplied() {
        let with_types = |count: usize| {
            let field = |n| json!({"name": "f", "type": {"type": "fixed", "name": format!("T{n}"), "size": 1}});
            json!({"type": "record", "name": "R", "namespace": "n".repeat(1 << 20), "fields": Vec::from_iter((0..count).map(field))})
        };
        assert!(parse(&with_types(2), Strictness::Lenient).is_ok());
        assert!(
            parse(&with_types(10_000), Strictness::Lenient)
                .err()
                .unwrap()
                .problem
                .contains("16 MiB")
        );
    }

    #[test]
    fn an_error_points_at_the_wrong_part_in_either_mode() {
        let json = record(json!([{"name": "a", "type": {"type": "array", "items": "Absent"}}]));
        for strictness in [Strictness::Specification, Strictness::Lenient] {
            let error = parse(&json, strictness).err().unwrap();
            assert!(std::ptr::eq(error.at, &json["fields"][0]["type"]["items"]), "{error:?}");
        }
    }
}
