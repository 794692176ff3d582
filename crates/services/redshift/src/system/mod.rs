//! `pg_catalog`, `information_schema` and the `svv_` views. They show only what the session's user may see.

mod external;
mod keys;
mod native;
mod session;
mod tables;

use std::sync::Arc;

use lakebinder_model::ObjectId;
use lakebinder_model::redshift::DatabaseSchema;
use lakebinder_sql_engine::redshift::SchemaObject;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::redshift::parse_value;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_scan::{PruningPredicate, Rows};
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use crate::names::Context;

const PG_CATALOG: &str = "pg_catalog";
const INFORMATION_SCHEMA: &str = "information_schema";
const PG_CATALOG_OID: i64 = 11;
const SYSTEM_SCHEMAS: [(&str, i64); 2] =
    [(PG_CATALOG, PG_CATALOG_OID), (INFORMATION_SCHEMA, 99_000)];
const MAX_LISTED_BYTES: usize = 256 << 20;

type Fill = fn(&Context, &mut Output<'_>) -> Result<()>;
/// Values by the names of their columns. One source serves several tables, and each takes the columns that it has.
type Cells = Vec<(&'static str, Value<'static>)>;

/// A value may stand under several names.
macro_rules! cells {
    ($($($name:literal)|+ => $value:expr),* $(,)?) => {{
        let mut all: $crate::system::Cells = Vec::new();
        $(
            let value = lakebinder_sql_functions::Value::from($value).into_owned();
            all.extend([$($name),+].map(|name| (name, value.clone())));
        )*
        all
    }};
}
use cells;

pub(crate) struct SystemTable {
    pub schema: &'static str,
    name: &'static str,
    /// Each is `name:type=default`. Without a type it holds text, and without a default it is NULL.
    columns: &'static str,
    sources: &'static [Fill],
}

pub(crate) fn is_schema(name: &str) -> bool {
    SYSTEM_SCHEMAS.iter().any(|it| it.0 == name)
}

pub(crate) fn table(schema: &str, name: &str) -> Option<&'static SystemTable> {
    tables::ALL.iter().find(|it| (it.schema, it.name) == (schema, name))
}

fn oid(id: ObjectId) -> i64 {
    if id == DatabaseSchema::PUBLIC { 2200 } else { id.0 + 100_000 }
}

fn user_oid(id: ObjectId) -> i64 {
    id.0 + 100
}

struct SystemColumn {
    name: &'static str,
    kind: Type,
    default: Value<'static>,
}

fn column(spec: &'static str) -> Result<SystemColumn> {
    let (declared, default) = spec.split_once('=').map_or((spec, None), |it| (it.0, Some(it.1)));
    let (name, kind) = declared.split_once(':').unwrap_or((declared, "text"));
    let item = match kind.trim_end_matches("[]") {
        "oid" => Type::BigInt,
        "int" => Type::Integer,
        "small" => Type::SmallInt,
        "real" => Type::Real,
        "bool" => Type::Boolean,
        "text" => Type::TEXT,
        other => return ErrorCode::Internal.err(format!("A system table has the type {other}")),
    };
    let kind = if kind.ends_with("[]") { Type::Array(item.into()) } else { item };
    let default = default.map_or(Ok(Value::Null), |it| parse_value(it, &kind, Zone::UTC))?;
    Ok(SystemColumn { name, kind, default })
}

impl SystemTable {
    pub fn open(&'static self, context: &Arc<Context>) -> Result<SchemaObject> {
        let all = self.columns.split_whitespace().map(column).collect::<Result<Vec<_>>>()?;
        let columns = all.iter().map(|it| (it.name.to_owned(), it.kind.clone())).collect();
        let context = Arc::clone(context);
        let list = move |predicate: &PruningPredicate| {
            let mut output = Output { columns: &all, predicate, rows: Vec::new(), bytes: 0 };
            self.sources.iter().try_for_each(|fill| fill(&context, &mut output))?;
            Ok(output.rows)
        };
        Ok(SchemaObject::System { columns, listing: Box::new(list) })
    }
}

struct Output<'a> {
    columns: &'a [SystemColumn],
    predicate: &'a PruningPredicate,
    rows: Rows,
    bytes: usize,
}

impl Output<'_> {
    /// False if the query wants no row with these cells.
    fn wants(&self, cells: &Cells) -> bool {
        self.predicate
            .may_pass(&|at| Some(&cells.iter().find(|it| it.0 == self.columns[at].name)?.1))
    }

    /// The values that the query asks for in a column with one of these names, if it names them all.
    fn named(&self, names: &[&str]) -> Option<Vec<String>> {
        let at = self.columns.iter().position(|it| names.contains(&it.name))?;
        Some(self.predicate.texts_of(at)?.iter().map(|it| it.text().to_owned()).collect())
    }

    fn push(&mut self, parts: &[&Cells]) -> Result<()> {
        let cell = |column: &SystemColumn| {
            let given = parts.iter().copied().flatten().rfind(|it| it.0 == column.name);
            given.map_or(&column.default, |it| &it.1).clone()
        };
        let row = Vec::from_iter(self.columns.iter().map(cell));
        if self.predicate.may_pass(&|at| row.get(at)) {
            self.bytes += row.iter().map(|it| it.size() + size_of::<Value<'_>>()).sum::<usize>();
            self.rows.push(row);
        }
        if self.bytes > MAX_LISTED_BYTES {
            let message = format!(
                "A system table gives at most {} MiB. Name a schema or a table in WHERE",
                MAX_LISTED_BYTES >> 20
            );
            return ErrorCode::Limit.err(message);
        }
        Ok(())
    }
}

fn in_schema(database: &str, schema: &str) -> Cells {
    cells! {
        "database_name" | "redshift_database_name" | "catalog_name" | "table_catalog" | "constraint_catalog" => database,
        "schema_name" | "schemaname" | "table_schema" | "nspname" | "constraint_schema" | "view_schema" => schema,
    }
}

/// What every list of columns says of a type.
fn of_type(kind: &Type) -> Cells {
    let (digits, scale): (Option<u32>, Option<u32>) = match kind {
        Type::Decimal(precision, scale) => (Some((*precision).into()), Some((*scale).into())),
        Type::TinyInt | Type::SmallInt => (Some(16), Some(0)),
        Type::Integer => (Some(32), Some(0)),
        Type::BigInt => (Some(64), Some(0)),
        Type::Real => (Some(24), None),
        Type::Double => (Some(53), None),
        _ => (None, None),
    };
    let (own, modifier) = (PgType::of(kind), PgType::modifier(kind));
    cells! {
        "atttypid" => own.oid,
        "attlen" => i64::from(own.length),
        "atttypmod" => i64::from(modifier),
        "data_type" => own.title,
        "udt_name" => own.name,
        "type" | "col_type" => own.formatted(modifier),
        "character_maximum_length" => kind.is_text().then_some(i64::from(modifier) - 4),
        "numeric_precision" => digits,
        "numeric_precision_radix" => digits.map(|_| if matches!(kind, Type::Decimal(..)) { 10_i64 } else { 2 }),
        "numeric_scale" => scale,
        "datetime_precision" => matches!(kind, Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_)).then_some(6_i64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_column_has_a_type_and_a_default_of_that_type() {
        for spec in tables::ALL.iter().flat_map(|it| it.columns.split_whitespace()) {
            assert!(column(spec).is_ok(), "{spec}");
        }
    }
}
