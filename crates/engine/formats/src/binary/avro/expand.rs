//! Writes out the named types of an Avro schema where they are used, within limits on the result.

use lakebinder_avro::{Body, Field, Logical, Primitive, Strictness, Type};
use serde_json::Value;

use super::schema::{CONFLICT, Member, Name, Schema};
use crate::HiveType;
use crate::binary::Parsed;
use crate::binary::columns::{MAX_TYPES, too_deep, too_many_types};

/// Each level may be inside a union with null.
const MAX_LEVELS: usize = 2 * HiveType::MAX_DEPTH + 2;
const MAX_TEXT_BYTES: usize = 4 << 20;

pub(super) fn expand(json: &Value) -> Parsed<Schema> {
    let (parsed, _) = lakebinder_avro::parse(json, Strictness::Lenient)
        .map_err(|error| format!("its schema is invalid: {}", error.problem))?;
    Expansion { parsed: &parsed, open_records: Vec::new(), types: 0, text_bytes: 0 }
        .schema(&parsed.root, 0)
}

struct Expansion<'a> {
    parsed: &'a lakebinder_avro::Schema,
    open_records: Vec<usize>,
    types: usize,
    text_bytes: usize,
}

impl Expansion<'_> {
    fn schema(&mut self, kind: &Type, level: usize) -> Parsed<Schema> {
        self.types += 1;
        if level > MAX_LEVELS {
            return Err(too_deep());
        } else if self.types > MAX_TYPES {
            return Err(too_many_types());
        }
        Ok(match kind {
            Type::Primitive(Primitive::Null, Some(Logical::Other(name))) if name == CONFLICT => {
                Schema::Conflict
            }
            Type::Primitive(Primitive::Null, _) => Schema::Null,
            Type::Primitive(primitive, logical) => {
                Schema::Primitive(primitive.name(), self.logical(logical)?)
            }
            Type::Array(item) => Schema::Array(self.schema(item, level + 1)?.into()),
            Type::Map(value) => Schema::Map(self.schema(value, level + 1)?.into()),
            Type::Union(all) => Schema::Union(
                all.iter().map(|it| self.schema(it, level + 1)).collect::<Parsed<_>>()?,
            ),
            Type::Named(index) => self.named(*index, level)?,
        })
    }

    fn named(&mut self, index: usize, level: usize) -> Parsed<Schema> {
        let named = &self.parsed.named[index];
        let name = self.name(&named.name, &named.aliases)?;
        Ok(match &named.body {
            _ if self.open_records.contains(&index) => Schema::Recursive(name.full),
            Body::Fixed(size, logical) => Schema::Fixed(name, *size, self.logical(logical)?),
            Body::Enum { symbols, default, .. } => {
                let symbols = symbols.iter().map(|it| self.counted(it)).collect::<Parsed<_>>()?;
                Schema::Enum(name, symbols, default.clone())
            }
            Body::Record(record) => {
                self.open_records.push(index);
                let members = record
                    .fields
                    .iter()
                    .map(|it| self.member(it, level + 1))
                    .collect::<Parsed<_>>()?;
                self.open_records.pop();
                Schema::Record(name, members)
            }
        })
    }

    fn member(&mut self, field: &Field, level: usize) -> Parsed<Member> {
        self.counted(&field.default.as_ref().map(Value::to_string).unwrap_or_default())?;
        Ok(Member {
            name: self.name(&field.name, &field.aliases)?,
            schema: self.schema(&field.kind, level)?,
            default: field.default.clone(),
        })
    }

    fn name(&mut self, full: &str, aliases: &[String]) -> Parsed<Name> {
        let aliases = aliases.iter().map(|it| self.counted(it)).collect::<Parsed<_>>()?;
        Ok(Name { full: self.counted(full)?, aliases })
    }

    fn logical(&mut self, logical: &Option<Logical>) -> Parsed<Option<Logical>> {
        match logical {
            Some(Logical::Other(name)) => Ok(Some(Logical::Other(self.counted(name)?))),
            other => Ok(other.clone()),
        }
    }

    fn counted(&mut self, text: &str) -> Parsed<String> {
        self.text_bytes += text.len() + 8;
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(format!("its schema expands to more than {} MiB", MAX_TEXT_BYTES >> 20));
        }
        Ok(text.to_owned())
    }
}
