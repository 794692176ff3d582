//! Iceberg's types and values as Trino's, and back.

use std::collections::HashSet;
use std::sync::Arc;

use lakebinder_iceberg::spec::{
    self, Datum, ListType, Literal, MapType, NestedField, PrimitiveLiteral, PrimitiveType,
    StructType,
};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::{RowField, Type};

/// The error names what cannot be read.
pub fn of_iceberg(kind: &spec::Type) -> Result<Type, String> {
    let primitive = match kind {
        spec::Type::Primitive(primitive) => primitive,
        spec::Type::List(list) => {
            return Ok(Type::array(of_iceberg(&list.element_field.field_type)?));
        }
        spec::Type::Map(map) => {
            return Ok(Type::map(
                of_iceberg(&map.key_field.field_type)?,
                of_iceberg(&map.value_field.field_type)?,
            ));
        }
        spec::Type::Struct(members) => {
            let mut seen = HashSet::new();
            let member = |field: &Arc<NestedField>| {
                let name = field.name.to_lowercase();
                if field.initial_default.is_some() {
                    return Err("a default value inside a struct".to_owned());
                } else if !seen.insert(name.clone()) {
                    return Err("a struct whose fields differ only in case".to_owned());
                }
                Ok(RowField { name: Some(name), kind: of_iceberg(&field.field_type)? })
            };
            return members.fields().iter().map(member).collect::<Result<_, _>>().map(Type::Row);
        }
        spec::Type::Variant(_) => return Err("the type variant".into()),
    };
    Ok(match primitive {
        PrimitiveType::Boolean => Type::Boolean,
        PrimitiveType::Int => Type::Integer,
        PrimitiveType::Long => Type::BigInt,
        PrimitiveType::Float => Type::Real,
        PrimitiveType::Double => Type::Double,
        PrimitiveType::Decimal { precision: precision @ 1..=38, scale } if scale <= precision => {
            Type::Decimal(*precision as u8, *scale as u8)
        }
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Time => Type::Time(6),
        PrimitiveType::Timestamp => Type::Timestamp(6),
        PrimitiveType::Timestamptz => Type::TimestampTz(6),
        PrimitiveType::String => Type::TEXT,
        PrimitiveType::Uuid => Type::Uuid,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => Type::Binary,
        other => return Err(format!("the type {other}")),
    })
}

/// An optional field, whose ids and those inside it follow `last_id`. `None` if Iceberg has no such type.
pub fn iceberg_field(name: &str, kind: &Type, last_id: &mut i32) -> Option<NestedField> {
    *last_id += 1;
    let id = *last_id;
    let mut inner = |name: &str, kind: &Type| iceberg_field(name, kind, last_id);
    let kind = match kind {
        Type::Boolean => PrimitiveType::Boolean.into(),
        Type::TinyInt | Type::SmallInt | Type::Integer => PrimitiveType::Int.into(),
        Type::BigInt => PrimitiveType::Long.into(),
        Type::Real => PrimitiveType::Float.into(),
        Type::Double => PrimitiveType::Double.into(),
        Type::Decimal(precision, scale) => {
            spec::Type::decimal((*precision).into(), (*scale).into()).ok()?
        }
        Type::Varchar(_) | Type::Char(_) => PrimitiveType::String.into(),
        Type::Binary => PrimitiveType::Binary.into(),
        Type::Uuid => PrimitiveType::Uuid.into(),
        Type::Date => PrimitiveType::Date.into(),
        Type::Time(_) => PrimitiveType::Time.into(),
        Type::Timestamp(_) => PrimitiveType::Timestamp.into(),
        Type::TimestampTz(_) => PrimitiveType::Timestamptz.into(),
        Type::Array(item) => ListType::new(inner("element", item)?.into()).into(),
        Type::Map(_) => {
            let (key, value) = kind.key_and_value();
            let key = NestedField { required: true, ..inner("key", key)? };
            MapType::new(key.into(), inner("value", value)?.into()).into()
        }
        Type::Row(members) => {
            let fields = members.iter().map(|it| inner(it.name.as_ref()?, &it.kind).map(Arc::new));
            StructType::new(fields.collect::<Option<_>>()?).into()
        }
        _ => return None,
    };
    Some(NestedField::optional(id, name, kind))
}

/// `None` if it is not of that type.
pub(crate) fn value_of_literal(literal: &PrimitiveLiteral, kind: &Type) -> Option<Value<'static>> {
    let is_counted =
        kind.is_integer() || matches!(kind, Type::Date | Type::Time(_) | Type::Timestamp(_));
    Some(match (literal, kind) {
        (PrimitiveLiteral::Boolean(truth), Type::Boolean) => Value::Bool(*truth),
        (PrimitiveLiteral::Int(number), _) if is_counted => Value::Int((*number).into()),
        (PrimitiveLiteral::Long(number), _) if is_counted => Value::Int(*number),
        (PrimitiveLiteral::Long(instant), Type::TimestampTz(_)) => {
            Value::TimestampTz(*instant, Zone::UTC)
        }
        (PrimitiveLiteral::Float(number), Type::Real | Type::Double) => {
            Value::Double(number.0.into())
        }
        (PrimitiveLiteral::Double(number), Type::Real | Type::Double) => Value::Double(number.0),
        (PrimitiveLiteral::Int128(digits), Type::Decimal(..)) => Value::Decimal(*digits),
        (PrimitiveLiteral::String(text), Type::Varchar(_)) => text.clone().into(),
        (PrimitiveLiteral::Binary(bytes), Type::Binary) => bytes.clone().into(),
        (PrimitiveLiteral::UInt128(bits), Type::Uuid) => {
            uuid::Uuid::from_u128(*bits).to_string().into()
        }
        _ => return None,
    })
}

/// A column's initial or write default. `None` if it is a nested one.
pub fn default_value(default: &Option<Literal>, kind: &Type) -> Option<Value<'static>> {
    default
        .as_ref()
        .map_or(Some(Value::Null), |it| value_of_literal(&it.as_primitive_literal()?, kind))
}

pub(crate) fn datum(value: &Value<'_>, kind: &PrimitiveType) -> Option<Datum> {
    let bytes = match kind {
        PrimitiveType::Boolean => vec![value.is_true().into()],
        PrimitiveType::Int | PrimitiveType::Date => {
            i32::try_from(value.int()).ok()?.to_le_bytes().into()
        }
        PrimitiveType::Long
        | PrimitiveType::Time
        | PrimitiveType::Timestamp
        | PrimitiveType::Timestamptz => value.int().to_le_bytes().into(),
        PrimitiveType::Float => (value.double() as f32).to_le_bytes().into(),
        PrimitiveType::Double => value.double().to_le_bytes().into(),
        PrimitiveType::Decimal { .. } => value.exact().to_be_bytes().into(),
        PrimitiveType::String | PrimitiveType::Binary | PrimitiveType::Fixed(_) => {
            value.bytes().to_vec()
        }
        PrimitiveType::Uuid => uuid::Uuid::try_parse(value.text()).ok()?.into_bytes().into(),
        _ => return None,
    };
    Datum::try_from_bytes(&bytes, kind.clone()).ok()
}
