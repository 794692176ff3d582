//! The rows about the Data Catalog. An external schema shows what its role may see.

use std::sync::Arc;

use lakebinder_catalog::{Owners, PartitionSelection};
use lakebinder_model::redshift::{
    DATA_CATALOG, DATABASE, ExternalDatabase, Privileges, SchemaRole,
};
use lakebinder_model::{
    Caller, Column, DatabaseRef, Name, Properties, Segment, StorageDescriptor, Table,
};
use lakebinder_sql_engine::{all_pages, if_visible};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};
use serde_json::json;

use super::{Cells, Output, cells, in_schema, of_type, oid, user_oid};
use crate::names::{Context, ExternalAccess, ExternalSchema};

/// An external schema, or a database of `awsdatacatalog`, that the user can open.
struct Opened {
    key: Cells,
    caller: Caller,
    database: DatabaseRef,
}

fn mounted(context: &Context, out: &Output<'_>) -> Result<Vec<Name>> {
    if !out.wants(&cells! { "database_name" => DATA_CATALOG }) {
        return Ok(Vec::new());
    }
    let (system, caller) =
        (&context.statement.node.system, context.statement.caller.doing(&["glue:GetDatabases"]));
    let all = if_visible(all_pages(|page| {
        system.databases().list_databases(&caller, None, Owners::Named, page)
    }))?;
    Ok(all.into_iter().flatten().map(|it| it.name).collect())
}

fn opened(context: &Context, out: &Output<'_>, with_mounted: bool) -> Result<Vec<Opened>> {
    let made = context.state.visible_schemas(context.user()).filter(|it| it.external.is_some());
    let mut all = Vec::from_iter(
        made.map(|it| (in_schema(DATABASE, &it.name), ExternalSchema::Made(Arc::clone(it)))),
    );
    if with_mounted {
        all.extend(mounted(context, out)?.iter().map(|it| {
            (in_schema(DATA_CATALOG, it.as_str()), ExternalSchema::Mounted(it.to_string()))
        }));
    }
    let open =
        |(key, schema): (Cells, ExternalSchema)| match context.access(&schema, Privileges::USAGE) {
            Err(error) if error.code == ErrorCode::Denied => Ok(None),
            Err(error) => Err(error),
            Ok(ExternalAccess { caller, catalog, database }) => Ok(Some(Opened {
                key,
                caller,
                database: DatabaseRef { catalog, name: Name::parse(&database)? },
            })),
        };
    all.into_iter().filter(|it| out.wants(&it.0)).filter_map(|it| open(it).transpose()).collect()
}

/// Calls `fill` for each table that the query may want.
fn each_table(
    context: &Context,
    out: &mut Output<'_>,
    with_mounted: bool,
    fill: impl Fn(&mut Output<'_>, &Opened, &Table, &Cells) -> Result<()>,
) -> Result<()> {
    let (tables, wanted) =
        (context.statement.node.system.tables(), out.named(&["tablename", "table_name"]));
    for schema in opened(context, out, with_mounted)? {
        let found = match &wanted {
            Some(names) => {
                let caller = schema.caller.doing(&["glue:GetTable"]);
                let get = |name| {
                    if_visible(
                        tables.get_table(&caller, &schema.database.table(name)).map(|it| it.table),
                    )
                    .transpose()
                };
                names
                    .iter()
                    .filter_map(|it| Name::parse(it).ok())
                    .filter_map(get)
                    .collect::<Result<_>>()?
            }
            None => {
                let caller = schema.caller.doing(&["glue:GetTables"]);
                if_visible(all_pages(|page| {
                    tables.list_tables(&caller, &schema.database, None, page)
                }))?
                .unwrap_or_default()
            }
        };
        for table in found {
            context.statement.context.check()?;
            let key =
                [schema.key.clone(), cells! { "tablename" | "table_name" => table.name.as_str() }]
                    .concat();
            if out.wants(&key) {
                fill(out, &schema, &table, &key)?;
            }
        }
    }
    Ok(())
}

fn as_json(properties: Option<&Properties>) -> String {
    properties.map_or(json!({}), |it| json!(it)).to_string()
}

fn options(external: &ExternalDatabase) -> String {
    let role = match &external.role {
        SchemaRole::Session => "SESSION".into(),
        SchemaRole::Role(role) => role.arn(),
        SchemaRole::Unknown(arn) => arn.clone(),
    };
    json!({ "IAM_ROLE": role, "CATALOG_ID": external.catalog.to_string() }).to_string()
}

pub(super) fn made_schemas(context: &Context, out: &mut Output<'_>) -> Result<()> {
    for (schema, external) in context
        .state
        .visible_schemas(context.user())
        .filter_map(|it| Some((it, it.external.as_ref()?)))
    {
        out.push(&[&cells! {
            "esoid" => oid(schema.id),
            "schemaname" => schema.name.as_str(),
            "esowner" => user_oid(schema.ownership.owner),
            "databasename" => external.database.as_str(),
            "esoptions" => options(external),
        }])?;
    }
    Ok(())
}

pub(super) fn mounted_schemas(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let own = cells! { "schema_type" => "external" };
    mounted(context, out)?
        .iter()
        .try_for_each(|name| out.push(&[&in_schema(DATA_CATALOG, name.as_str()), &own]))
}

pub(super) fn databases(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let mut seen = std::collections::BTreeSet::new();
    for Opened { caller, database, .. } in opened(context, out, false)? {
        let found = context
            .statement
            .node
            .system
            .databases()
            .get_database(&caller.doing(&["glue:GetDatabase"]), &database);
        if let Some(it) = if_visible(found)?.filter(|it| seen.insert(it.id)) {
            out.push(&[&cells! {
                "databasename" => it.name.as_str(),
                "esoptions" => json!({ "CATALOG_ID": it.account.to_string() }).to_string(),
                "location" => it.definition.location_uri.clone(),
                "parameters" => as_json(it.definition.parameters.as_ref()),
            }])?;
        }
    }
    Ok(())
}

fn of_storage(storage: Option<&StorageDescriptor>, parameters: Option<&Properties>) -> Cells {
    let layout = storage.map(|it| &it.layout);
    let serde = layout.and_then(|it| it.serde_info.as_ref());
    cells! {
        "location" => storage.and_then(|it| it.location.clone()),
        "input_format" => layout.and_then(|it| it.input_format.clone()),
        "output_format" => layout.and_then(|it| it.output_format.clone()),
        "serialization_lib" => serde.and_then(|it| it.serialization_library.clone()),
        "serde_parameters" => as_json(serde.and_then(|it| it.parameters.as_ref())),
        "compressed" => i64::from(layout.is_some_and(|it| it.compressed)),
        "parameters" => as_json(parameters),
    }
}

fn table_row(
    out: &mut Output<'_>,
    _: &Opened,
    Table { definition, .. }: &Table,
    key: &Cells,
) -> Result<()> {
    let own = cells! {
        "tabletype" => if definition.is_view() { "VIEW" } else { "TABLE" },
        "table_type" => "EXTERNAL TABLE",
        "remarks" => definition.description.clone(),
    };
    out.push(&[key, &own, &of_storage(definition.storage.as_ref(), definition.parameters.as_ref())])
}

pub(super) fn tables(context: &Context, out: &mut Output<'_>) -> Result<()> {
    each_table(context, out, false, table_row)
}

pub(super) fn all_tables(context: &Context, out: &mut Output<'_>) -> Result<()> {
    each_table(context, out, true, table_row)
}

fn external_type(column: &Column) -> Option<String> {
    column.r#type.as_ref().map(|it| it.to_lowercase().replace(' ', ""))
}

fn column_rows(out: &mut Output<'_>, table: &Table, key: &Cells, more: &Cells) -> Result<()> {
    let unpartitioned = table.definition.columns().iter().filter(|it| it.is_current()).count();
    for (at, column) in table.definition.all_columns().filter(|it| it.is_current()).enumerate() {
        let own = cells! {
            "columnname" | "column_name" => column.name.to_lowercase(),
            "external_type" | "data_type" => external_type(column),
            "columnnum" | "ordinal_position" => at + 1,
            "part_key" => (at + 1).saturating_sub(unpartitioned),
            "remarks" => column.comment.clone(),
        };
        out.push(&[
            key,
            &own,
            &Type::of_column(column).map(|it| of_type(&it)).unwrap_or_default(),
            more,
        ])?;
    }
    Ok(())
}

pub(super) fn columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    each_table(context, out, false, |out, _, table, key| column_rows(out, table, key, &Vec::new()))
}

fn nullable_columns(out: &mut Output<'_>, _: &Opened, table: &Table, key: &Cells) -> Result<()> {
    column_rows(out, table, key, &cells! { "is_nullable" => "YES" })
}

pub(super) fn standard_columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    each_table(context, out, false, nullable_columns)
}

pub(super) fn all_columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    each_table(context, out, true, nullable_columns)
}

pub(super) fn partitions(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let all =
        PartitionSelection { expression: String::new(), segment: Segment { number: 0, total: 1 } };
    each_table(context, out, false, |out, schema, table, key| {
        let (caller, at) = (
            schema.caller.doing(&["glue:GetPartitions"]),
            schema.database.table(table.name.clone()),
        );
        let mut page = lakebinder_catalog::PageRequest { token: None, limit: 1000 };
        while let Some(listing) = if_visible(
            context.statement.node.system.partitions().list_partitions(&caller, &at, &all, &page),
        )? {
            context.statement.context.check()?;
            for it in listing.items.iter().map(|it| &it.definition) {
                let values = cells! { "values" => json!(it.values).to_string() };
                out.push(&[
                    key,
                    &values,
                    &of_storage(it.storage.as_ref(), it.parameters.as_ref()),
                ])?;
            }
            page.token = listing.next_token;
            if page.token.is_none() {
                break;
            }
        }
        Ok(())
    })
}
