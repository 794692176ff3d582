//! Whether a default is of its field's type.

use lakebinder_avro::{Body, Primitive, Schema, Type};
use serde_json::Value;

use crate::search::{Budget, CompatibilityError};

pub(super) fn fits(
    schema: &Schema,
    kind: &Type,
    value: &Value,
    budget: &Budget,
) -> Result<bool, CompatibilityError> {
    let all = |parts: &mut dyn Iterator<Item = (&Type, &Value)>| {
        let mut each = parts.map(|(kind, value)| fits(schema, kind, value, budget));
        each.find(|it| *it != Ok(true)).unwrap_or(Ok(true))
    };
    budget.deeper(|| match (kind, value) {
        (Type::Primitive(primitive, _), _) => Ok(fits_primitive(*primitive, value)),
        (Type::Array(item), Value::Array(items)) => all(&mut items.iter().map(|it| (&**item, it))),
        (Type::Map(item), Value::Object(map)) => all(&mut map.values().map(|it| (&**item, it))),
        (Type::Union(branches), _) => {
            let mut each = branches.iter().map(|branch| fits(schema, branch, value, budget));
            each.find(|it| *it != Ok(false)).unwrap_or(Ok(false))
        }
        (Type::Named(index), _) => match (&schema.named[*index].body, value) {
            (Body::Enum { symbol_set, .. }, Value::String(symbol)) => {
                Ok(symbol_set.contains(symbol))
            }
            (Body::Fixed(size, _), Value::String(text)) => {
                Ok(fits_primitive(Primitive::Bytes, value) && text.chars().count() as u64 == *size)
            }
            (Body::Record(record), Value::Object(given)) => {
                budget.spend(record.fields.len())?;
                let fields = || record.fields.iter();
                Ok(fields().all(|it| it.default.is_some() || given.contains_key(&it.name))
                    && all(&mut fields().filter_map(|it| Some((&it.kind, given.get(&it.name)?))))?)
            }
            _ => Ok(false),
        },
        _ => Ok(false),
    })
}

fn fits_primitive(primitive: Primitive, value: &Value) -> bool {
    match primitive {
        Primitive::Null => value.is_null(),
        Primitive::Boolean => value.is_boolean(),
        Primitive::Int => value.as_i64().is_some_and(|it| i32::try_from(it).is_ok()),
        Primitive::Long => value.is_i64(),
        Primitive::Float | Primitive::Double => {
            value.is_number() || matches!(value.as_str(), Some("NaN" | "Infinity" | "-Infinity"))
        }
        Primitive::Bytes => value.as_str().is_some_and(|it| it.chars().all(|it| it <= '\u{ff}')),
        Primitive::String => value.is_string(),
    }
}
