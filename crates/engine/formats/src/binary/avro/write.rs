//! Writes a schema as JSON, in which each name is defined once.

use std::collections::HashMap;

use lakebinder_avro::namespace;
use serde_json::{Value, json};

use super::schema::{CONFLICT, Logical, Member, Name, Schema};

pub(super) fn write(schema: &Schema) -> String {
    Writer::default().schema(schema, "").to_string()
}

#[derive(Default)]
struct Writer<'a> {
    defined: HashMap<String, &'a Schema>,
}

impl<'a> Writer<'a> {
    fn schema(&mut self, schema: &'a Schema, space: &str) -> Value {
        match schema {
            Schema::Null => json!("null"),
            Schema::Conflict => json!({"type": CONFLICT}),
            Schema::Recursive(name) => json!(name),
            Schema::Primitive(name, None) => json!(name),
            Schema::Primitive(name, logical) => annotated(json!({"type": name}), logical.as_ref()),
            Schema::Array(item) => json!({"type": "array", "items": self.schema(item, space)}),
            Schema::Map(value) => json!({"type": "map", "values": self.schema(value, space)}),
            Schema::Union(all) => all.iter().map(|branch| self.schema(branch, space)).collect(),
            Schema::Fixed(name, size, logical) => self.named(schema, name, space, |_| {
                annotated(json!({"type": "fixed", "size": size}), logical.as_ref())
            }),
            Schema::Enum(name, symbols, default) => {
                self.named(schema, name, space, |_| match default {
                    Some(default) => {
                        json!({"type": "enum", "symbols": symbols, "default": default})
                    }
                    None => json!({"type": "enum", "symbols": symbols}),
                })
            }
            Schema::Record(name, members) => self.named(schema, name, space, |writer| {
                let fields = members.iter().map(|it| writer.member(it, namespace(&name.full)));
                json!({"type": "record", "fields": fields.collect::<Value>()})
            }),
        }
    }

    fn member(&mut self, member: &'a Member, space: &str) -> Value {
        let mut json =
            json!({"name": member.name.full, "type": self.schema(&member.schema, space)});
        if let Some(default) = &member.default {
            json["default"] = default.clone();
        }
        with_aliases(json, &member.name)
    }

    fn named(
        &mut self,
        schema: &'a Schema,
        name: &Name,
        space: &str,
        definition: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let mut name = name.clone();
        match self.defined.get(&name.full) {
            Some(&same) if same == schema => return json!(name.full),
            // Two uses of one type have diverged, or two files used one name for two types.
            Some(_) => {
                name.aliases.insert(name.full.clone());
                while self.defined.contains_key(&name.full) {
                    name.full += &format!("_{}", self.defined.len());
                }
            }
            None => {}
        }
        self.defined.insert(name.full.clone(), schema);
        let mut json = definition(self);
        json["name"] = json!(name.full);
        if !space.is_empty() && namespace(&name.full).is_empty() {
            json["namespace"] = json!("");
        }
        with_aliases(json, &name)
    }
}

fn with_aliases(mut json: Value, name: &Name) -> Value {
    if !name.aliases.is_empty() {
        json["aliases"] = json!(name.aliases);
    }
    json
}

fn annotated(mut json: Value, logical: Option<&Logical>) -> Value {
    match logical {
        Some(Logical::Decimal { precision, scale }) => {
            json["logicalType"] = json!("decimal");
            json["precision"] = json!(precision);
            json["scale"] = json!(scale);
        }
        Some(Logical::Other(name)) => json["logicalType"] = json!(name),
        None => {}
    }
    json
}
