//! `information_schema`, as far as the caller may see the catalog.

use lakebinder_model::{Column, DatabaseRef, Name, Table};
use lakebinder_sql_functions::Value;
use lakebinder_sql_scan::PruningPredicate;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use super::names::Scope;
use crate::redshift::Listing;
use crate::session::{Session, if_visible};
use crate::view_text::ViewText;

type Row = Vec<Value<'static>>;

/// The columns of one of its tables, and what makes the rows.
pub(super) fn table(
    scope: &Scope,
    catalog: &str,
    table: &str,
) -> Result<(Vec<(String, Type)>, Listing)> {
    let (own, rows_of): (_, fn(&Table) -> Vec<Row>) = match table {
        "schemata" => ("", |_| Vec::new()),
        "tables" => ("table_type", |it| {
            vec![vec![if it.definition.is_view() { "VIEW" } else { "BASE TABLE" }.into()]]
        }),
        "views" => {
            ("view_definition", |it| {
                Vec::from_iter(it.definition.is_view().then(|| {
                    vec![ViewText::of(&it.definition).ok().map(|it| it.original_sql).into()]
                }))
            })
        }
        "columns" => (
            "column_name ordinal_position column_default is_nullable data_type comment extra_info",
            columns,
        ),
        _ => {
            return ErrorCode::TableNotFound
                .err(format!("Table '{catalog}.information_schema.{table}' does not exist"));
        }
    };
    let lists_tables = !own.is_empty();
    let names = if lists_tables {
        format!("table_catalog table_schema table_name {own}")
    } else {
        "catalog_name schema_name".into()
    };
    let column = |name: &str| {
        (name.to_owned(), if name == "ordinal_position" { Type::BigInt } else { Type::TEXT })
    };
    let (session, account, catalog) = (
        scope.session.clone(),
        scope.session.account_of(&scope.namespace, catalog)?,
        catalog.to_owned(),
    );
    let list =
        move |predicate: &PruningPredicate| {
            let databases = match wanted(predicate, 1).filter(|_| lists_tables) {
                Some(names) => names,
                None => session.databases(account)?,
            };
            let mut rows: Vec<Row> = Vec::new();
            for name in databases {
                let start = vec![catalog.clone().into(), name.to_string().into()];
                if !lists_tables {
                    rows.push(start);
                    continue;
                }
                for table in
                    tables(&session, &DatabaseRef { catalog: account, name }, wanted(predicate, 2))?
                {
                    rows.extend(rows_of(&table).into_iter().map(|own| {
                        [start.clone(), vec![table.name.to_string().into()], own].concat()
                    }));
                }
            }
            Ok(rows)
        };
    Ok((names.split(' ').map(column).collect(), Box::new(list)))
}

fn wanted(predicate: &PruningPredicate, column: usize) -> Option<Vec<Name>> {
    let is_name = |value: &Value<'_>| {
        Name::parse(value.text()).ok().filter(|name| name.as_str() == value.text())
    };
    Some(predicate.values_of(column)?.iter().filter_map(is_name).collect())
}

fn tables(
    session: &Session,
    database: &DatabaseRef,
    names: Option<Vec<Name>>,
) -> Result<Vec<Table>> {
    let Some(names) = names else {
        return Ok(if_visible(session.tables(database, None))?.unwrap_or_default());
    };
    let caller = session.caller.doing(&["glue:GetTable"]);
    let table = |name| {
        if_visible(session.catalog.tables().get_table(&caller, &database.table(name))).transpose()
    };
    names.into_iter().filter_map(table).map(|shown| Ok(shown?.table)).collect()
}

fn columns(table: &Table) -> Vec<Row> {
    let row = |(position, column): (usize, &Column)| {
        let kind = Type::of_column(column).ok().map(|it| it.to_string()).or(column.r#type.clone());
        let extra = (position >= table.definition.columns().len()).then_some("partition key");
        let name = column.name.clone();
        vec![
            name.into(),
            (position + 1).into(),
            Value::Null,
            "YES".into(),
            kind.into(),
            column.comment.clone().into(),
            extra.into(),
        ]
    };
    table.definition.all_columns().filter(|it| it.is_current()).enumerate().map(row).collect()
}
