//! Makes a schema agree with a table's columns, since readers take their types from the schema.

use std::collections::HashMap;

use super::schema::{Logical, Member, Name, Schema};
use crate::binary::columns::{Columns, struct_field_name};
use crate::{Field, HiveType};

/// Returns the record members for `fields`. Calls `mismatch` for each field that cannot be read from some files.
pub(super) fn fit_members(
    members: &[Member],
    fields: &[Field],
    mismatch: &mut dyn FnMut(&Field),
) -> Vec<Member> {
    let key = |name: &str| struct_field_name(name).to_lowercase();
    let by_name: HashMap<_, _> = members.iter().map(|it| (key(&it.name.full), it)).collect();
    let fitted = |field: &Field| {
        let Some(&member) = by_name.get(&key(&field.name)) else {
            return Member::optional(Name::new(&field.name), &from_hive(&field.kind));
        };
        let mut is_readable = true;
        let schema = fit(&member.schema, &field.kind, &mut is_readable);
        if !is_readable {
            mismatch(field);
        }
        match schema {
            schema if schema == member.schema => member.clone(),
            schema if schema.is_nullable() => Member::optional(member.name.clone(), &schema),
            schema => Member { name: member.name.clone(), schema, default: None },
        }
    };
    fields.iter().map(fitted).collect()
}

fn fit(schema: &Schema, kind: &HiveType, is_readable: &mut bool) -> Schema {
    let fitted = match (&schema.branches()[..], kind) {
        ([], _) => return from_hive(kind).or_null(),
        ([Schema::Array(item)], HiveType::Array(kind)) => {
            Schema::Array(fit(item, kind, is_readable).into())
        }
        ([Schema::Map(value)], HiveType::Map(_, kind)) => {
            Schema::Map(fit(value, kind, is_readable).into())
        }
        ([Schema::Record(name, members)], HiveType::Struct(fields)) => {
            let members = fit_members(members, fields, &mut |_| *is_readable = false);
            Schema::Record(name.clone(), members)
        }
        (branches, HiveType::Union(kinds)) if branches.len() == kinds.len() => {
            let fitted = branches.iter().zip(kinds).map(|(it, kind)| fit(it, kind, is_readable));
            Schema::Union(fitted.collect())
        }
        ([only], _)
            if **only != Schema::Conflict && only.hive_type(&mut Columns::default()) == *kind =>
        {
            return schema.clone();
        }
        _ => {
            *is_readable = false;
            from_hive(kind)
        }
    };
    if fitted.branches() == schema.branches() {
        schema.clone()
    } else if schema.is_nullable() {
        fitted.or_null()
    } else {
        fitted
    }
}

fn from_hive(kind: &HiveType) -> Schema {
    let plain = |name| Schema::Primitive(name, None);
    let logical =
        |name, meaning: &str| Schema::Primitive(name, Some(Logical::Other(meaning.into())));
    match kind {
        HiveType::Boolean => plain("boolean"),
        HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => plain("int"),
        HiveType::BigInt => plain("long"),
        HiveType::Float => plain("float"),
        HiveType::Double => plain("double"),
        HiveType::Binary => plain("bytes"),
        HiveType::Unknown | HiveType::String | HiveType::Char(_) | HiveType::Varchar(_) => {
            plain("string")
        }
        HiveType::Date => logical("int", "date"),
        HiveType::Timestamp => logical("long", "timestamp-micros"),
        &HiveType::Decimal(precision, scale) => {
            let decimal = Logical::Decimal { precision: precision.into(), scale: scale.into() };
            Schema::Primitive("bytes", Some(decimal))
        }
        HiveType::Array(item) => Schema::Array(from_hive(item).or_null().into()),
        HiveType::Map(_, value) => Schema::Map(from_hive(value).or_null().into()),
        HiveType::Struct(fields) => {
            Schema::Record(Name::new("Struct"), fit_members(&[], fields, &mut |_| {}))
        }
        HiveType::Union(kinds) => Schema::Union(kinds.iter().map(from_hive).collect()),
    }
}
