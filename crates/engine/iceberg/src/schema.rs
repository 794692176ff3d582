//! Iceberg schemas: from JSON, from Hive's columns, and how one may follow another.

use std::sync::Arc;

use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, PrimitiveType, Schema, StructType,
    TableMetadata, Type,
};
use lakebinder_formats::HiveType;
use lakebinder_formats::lakehouse::iceberg_columns;
use lakebinder_model::{Column, Error, Result, excerpt};
use serde_json::Value;

use crate::document::to_json;
use crate::error::{from_json, guarded, quoted, shortened};

pub fn parse_schema(json: &Value) -> Result<Schema> {
    iceberg_columns(json).map_err(|why| invalid(&why))?;
    check_type(json)?;
    from_json("The schema", json).map_err(|error| match error.message().contains("untagged") {
        true => invalid("a field lacks its id or `required`, or has a default of another type"),
        false => error,
    })
}

/// Names an unknown type, which the crate's own error does not.
fn check_type(json: &Value) -> Result<()> {
    if let Some(name) = json.as_str() {
        return match from_json("", json) {
            Ok(Type::Primitive(PrimitiveType::Decimal { precision, scale }))
                if !(1..=38).contains(&precision) || scale > precision =>
            {
                Err(Error::invalid(format!(
                    "The schema is not valid: there is no {}.",
                    excerpt(name)
                )))
            }
            Ok::<Type, _>(_) => Ok(()),
            Err(_) => Err(Error::unsupported(&format!("The Iceberg type {}", quoted(name)))),
        };
    }
    let members = json["fields"].as_array().into_iter().flatten().map(|field| &field["type"]);
    let parts = ["element", "key", "value"].into_iter().filter_map(|part| json.get(part));
    members.chain(parts).try_for_each(check_type)
}

/// As the catalog shows them.
pub fn columns_of(schema: &Schema) -> Result<Vec<Column>> {
    iceberg_columns(&to_json(schema)?).map_err(|why| invalid(&why))
}

fn invalid(why: &str) -> Error {
    Error::invalid(format!("The schema is not valid: {}.", shortened(why)))
}

/// Every field is optional.
pub fn schema_of_columns(columns: &[Column]) -> Result<Schema> {
    let fields = fields_of(columns, &mut 0)?;
    guarded(|| Schema::builder().with_fields(fields).build())
}

pub fn with_added_columns(table: &TableMetadata, columns: &[Column]) -> Result<Schema> {
    let fields = fields_of(columns, &mut table.last_column_id())?;
    guarded(|| Schema::clone(table.current_schema()).into_builder().with_fields(fields).build())
}

fn fields_of(columns: &[Column], last_id: &mut i32) -> Result<Vec<NestedFieldRef>> {
    let first = *last_id;
    *last_id = i32::try_from(columns.len())
        .ok()
        .and_then(|count| first.checked_add(count))
        .ok_or_else(no_ids)?;
    let field = |(column, id): (&Column, i32)| {
        let written = column.r#type.as_deref().unwrap_or_default();
        let own = || from_json::<Type>("", &written.to_lowercase().into()).ok();
        let kind = match HiveType::parse(written) {
            Some(kind) => of_hive(&kind, last_id),
            None => own(),
        };
        let kind = kind.ok_or_else(|| {
            Error::invalid(format!(
                "Column {} has the type {}, which Iceberg lacks.",
                quoted(&column.name),
                quoted(written)
            ))
        })?;
        let field = NestedField::optional(id, &column.name, kind);
        Ok(Arc::new(NestedField {
            doc: column.comment.clone().filter(|it| !it.is_empty()),
            ..field
        }))
    };
    columns.iter().zip((first..i32::MAX).map(|id| id + 1)).map(field).collect()
}

fn no_ids() -> Error {
    Error::over_limit("The table has used up its field ids.")
}

fn of_hive(kind: &HiveType, last_id: &mut i32) -> Option<Type> {
    let mut field = |name: &str, kind, is_required| {
        *last_id = last_id.checked_add(1)?;
        let id = *last_id;
        Some(Arc::new(NestedField::new(id, name, of_hive(kind, last_id)?, is_required)))
    };
    let primitive = match kind {
        HiveType::Boolean => PrimitiveType::Boolean,
        HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => PrimitiveType::Int,
        HiveType::BigInt => PrimitiveType::Long,
        HiveType::Float => PrimitiveType::Float,
        HiveType::Double => PrimitiveType::Double,
        HiveType::Decimal(precision, scale) => {
            let kind = Type::decimal((*precision).into(), (*scale).into());
            return kind.ok().filter(|_| scale <= precision);
        }
        HiveType::String | HiveType::Char(_) | HiveType::Varchar(_) => PrimitiveType::String,
        HiveType::Binary => PrimitiveType::Binary,
        HiveType::Date => PrimitiveType::Date,
        HiveType::Timestamp => PrimitiveType::Timestamp,
        HiveType::Array(item) => return Some(ListType::new(field("element", item, false)?).into()),
        HiveType::Map(key, value) => {
            return Some(
                MapType::new(field("key", key, true)?, field("value", value, false)?).into(),
            );
        }
        HiveType::Struct(members) => {
            let members =
                members.iter().map(|it| field(it.name.trim_matches('`'), &it.kind, false));
            return Some(StructType::new(members.collect::<Option<_>>()?).into());
        }
        HiveType::Unknown | HiveType::Union(_) => return None,
    };
    Some(primitive.into())
}

/// For callers that send a whole schema and have no library that checks it: the files that the table
/// has must still be readable.
pub fn check_evolution(table: &TableMetadata, new: &Schema) -> Result<()> {
    let old = table.current_schema();
    let is_known = table.schemas_iter().any(|known| known.as_struct() == new.as_struct());
    for (id, field) in new.field_id_to_fields() {
        let parent = |schema: &Schema| {
            let path = schema.name_by_field_id(*id)?;
            let own = &schema.field_by_id(*id)?.name;
            schema.field_id_by_name(path.strip_suffix(own)?.strip_suffix('.')?)
        };
        let why = match old.field_by_id(*id) {
            Some(was) if !is_promotion(&was.field_type, &field.field_type) => {
                format!("its type cannot change from {} to {}", was.field_type, field.field_type)
            }
            Some(was) if field.required && !was.required => "it cannot become required".into(),
            Some(_) if parent(old) != parent(new) => "it cannot move into another struct".into(),
            None if *id <= table.last_column_id() && !is_known => {
                format!(
                    "its id was used before; the next free one is {}",
                    i64::from(table.last_column_id()) + 1
                )
            }
            None if field.required
                && field.initial_default.is_none()
                && table.current_snapshot().is_some()
                && parent(new).is_none_or(|parent| old.field_by_id(parent).is_some()) =>
            {
                "it is new, and so cannot be required".into()
            }
            _ => continue,
        };
        return Err(Error::invalid(format!(
            "Field {} with id {id}: {}.",
            quoted(&field.name),
            shortened(why)
        )));
    }
    Ok(())
}

fn is_promotion(old: &Type, new: &Type) -> bool {
    use PrimitiveType::{Decimal, Double, Float, Int, Long};
    match (old.as_primitive_type(), new.as_primitive_type()) {
        (Some(Int), Some(Long)) | (Some(Float), Some(Double)) => true,
        (Some(Decimal { precision, scale }), Some(Decimal { precision: wider, scale: same })) => {
            precision <= wider && scale == same
        }
        (None, None) => std::mem::discriminant(old) == std::mem::discriminant(new),
        (old, new) => old == new,
    }
}
