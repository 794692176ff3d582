//! CREATE TABLE, with or without a query, and the statement that would make a table again.

use std::collections::BTreeMap;

use lakebinder_catalog::OpenTable;
use lakebinder_iceberg::spec::{NestedField, NestedFieldRef, Schema, Transform};
use lakebinder_iceberg::{IcebergTable, NewTable, from_json, guarded};
use lakebinder_model::{Properties, Table, TableDefinition, TableRef};
use lakebinder_sql_functions::{Value, text};
use lakebinder_sql_scan::iceberg::{iceberg_field, of_iceberg};
use lakebinder_sql_syntax::ast::{CreateIceberg, CreateTableAs, PartitionTerm, TypedColumn};
use lakebinder_sql_syntax::{At, ErrorCode, Result, RowField, Type};
use serde_json::json;

use super::files::targets_of;
use super::properties::{FORMAT_VERSION, is_athena_property, is_shown, to_iceberg_properties};
use super::terms::{SORTED_BY, bind, sort_order, sort_order_text, term_text};
use crate::statements::show_create::{column, list, name, string};
use crate::statements::{Execution, named_columns};

impl Execution<'_> {
    pub(in crate::statements) fn create_iceberg(&mut self, create: &CreateIceberg) -> Result<()> {
        let says_iceberg = |(key, value): (&String, &String)| {
            key.eq_ignore_ascii_case("table_type") && value.eq_ignore_ascii_case("iceberg")
        };
        if !create.properties.iter().any(says_iceberg) {
            return ErrorCode::User.err("Write CREATE EXTERNAL TABLE for a Hive table, or add TBLPROPERTIES ('table_type'='ICEBERG')");
        }
        let Some(at) = self.unused_name(&create.name, create.if_not_exists)? else { return Ok(()) };
        let mut properties = create.properties.clone();
        properties.extend(create.comment.clone().map(|it| ("comment".into(), it)));
        let table = self.stage(
            &at,
            NewTable::new(schema_of(&create.columns)?),
            &create.partitioning,
            create.location.clone(),
            &properties,
        )?;
        self.commit_metadata(move || table.draft(&[]));
        Ok(())
    }

    pub(super) fn create_iceberg_as(
        &mut self,
        at: &TableRef,
        create: &CreateTableAs,
    ) -> Result<()> {
        let (mut location, mut partitioning, mut properties) =
            (None, Vec::new(), Properties::new());
        for (option, expr) in &create.options {
            let (value, kind) = self.worker.constant(expr)?;
            match (option.as_str(), value) {
                ("location", Value::Text(text)) => location = Some(text.into_owned()),
                ("is_external", Value::Bool(false)) => {}
                ("partitioning", Value::List(terms)) => {
                    partitioning = terms
                        .iter()
                        .map(|it| lakebinder_sql_syntax::parse_partition_term(it.text()))
                        .collect::<Result<_>>()?;
                }
                (SORTED_BY, Value::List(terms)) => {
                    properties.insert(
                        SORTED_BY.into(),
                        Vec::from_iter(terms.iter().map(Value::text)).join(", "),
                    );
                }
                (option, value) if is_athena_property(option) && !value.is_null() => {
                    properties.insert(option.to_owned(), text::render(&value, &kind).into_owned());
                }
                _ => {
                    return ErrorCode::InvalidProperty
                        .err(format!("An Iceberg table has no option {option}, or not with this value. It takes location, partitioning, sorted_by and is_external = false"))
                        .at(expr.at);
                }
            }
        }
        properties.extend(create.comment.clone().map(|it| ("comment".into(), it)));
        let rows = self.worker.plan(&create.query)?;
        let columns = named_columns(&rows, create.columns.as_deref()).at(create.name.at)?;
        let template = TableDefinition {
            lineage: Some(self.worker.lineage(&columns)?.into()),
            ..TableDefinition::default()
        };
        let columns = columns.into_iter();
        let schema = schema_of(&Vec::from_iter(columns.map(|(name, kind)| TypedColumn {
            name,
            kind,
            is_required: false,
            comment: None,
        })))?;
        let table = self
            .stage(
                at,
                NewTable { template, ..NewTable::new(schema) },
                &partitioning,
                location,
                &properties,
            )
            .at(create.name.at)?;
        if !create.has_data {
            self.commit_metadata(move || table.draft(&[]));
            return self.report(0, Vec::new());
        }
        let targets = targets_of(table.document.table()?)?;
        self.worker.arrange(&targets)?;
        let change = self.append_rows(&table, &targets)?;
        self.commit_metadata(move || table.draft_snapshot(table.document.table()?, &change));
        Ok(())
    }

    fn stage(
        &self,
        at: &TableRef,
        new: NewTable,
        partitioning: &[PartitionTerm],
        location: Option<String>,
        properties: &Properties,
    ) -> Result<IcebergTable> {
        let mut fields = Vec::new();
        for term in partitioning {
            let (source, transform, column) =
                bind(term, &new.schema, "partitioned").map(|it| (it.0, it.1, &term.column))?;
            // Partition fields are named as Iceberg's libraries name them.
            let name = match transform {
                Transform::Identity => column.clone(),
                Transform::Bucket(_) => format!("{column}_bucket"),
                Transform::Truncate(_) => format!("{column}_trunc"),
                other => format!("{column}_{other}"),
            };
            fields.push(json!({"source-id": source, "name": name, "transform": transform}));
        }
        let mut properties = to_iceberg_properties(properties)?;
        let new = NewTable {
            location,
            order: sort_order(&properties.remove(SORTED_BY).unwrap_or_default(), &new.schema)?,
            spec: from_json("The partitioning", &json!({ "fields": fields }))?,
            properties,
            ..new
        };
        Ok(self.session.iceberg.stage(&self.session.caller, at, &new.deleting_old_metadata())?)
    }
}

fn schema_of(columns: &[TypedColumn]) -> Result<Schema> {
    let (mut fields, mut last_id) = (Vec::new(), 0);
    for TypedColumn { name, kind, is_required, comment } in columns {
        let lacking = || {
            ErrorCode::NotSupported
                .because(format!("Iceberg has no type for {kind}, of column {name}"))
        };
        let field = iceberg_field(name, kind, &mut last_id).ok_or_else(lacking)?;
        fields.push(NestedField { doc: comment.clone(), required: *is_required, ..field }.into());
    }
    Ok(guarded(|| Schema::builder().with_fields(fields).build())?)
}

/// Formats a type as `CREATE TABLE` accepts it.
fn type_text(kind: &Type) -> String {
    match kind {
        Type::Array(item) => format!("array<{}>", type_text(item)),
        Type::Map(_) => format!(
            "map<{},{}>",
            type_text(kind.key_and_value().0),
            type_text(kind.key_and_value().1)
        ),
        Type::Row(members) => {
            let member = |it: &RowField| {
                format!("{}:{}", name(it.name.as_deref().unwrap_or_default()), type_text(&it.kind))
            };
            format!("struct<{}>", Vec::from_iter(members.iter().map(member)).join(","))
        }
        Type::TimestampTz(_) => "timestamptz".into(),
        _ => kind.hive().map_or(kind.name().into(), |it| it.to_string()),
    }
}

/// `shown` is what the caller may see of the catalog's entry. One that sees only a part gets only columns.
pub(super) fn show_create(
    run: &Execution<'_>,
    open: &OpenTable,
    shown: &Table,
) -> Result<Vec<String>> {
    let mut properties = BTreeMap::from([("table_type".to_owned(), "ICEBERG".to_owned())]);
    let (mut terms, mut columns) =
        (Vec::new(), Vec::from_iter(shown.definition.columns().iter().map(column)));
    if !open.rights.is_limited() {
        let table = run.open_iceberg(open)?;
        let table = table.document.table()?;
        properties.extend(table.properties().clone().into_iter().filter(|(key, _)| is_shown(key)));
        properties.insert(FORMAT_VERSION.into(), (table.format_version() as u8).to_string());
        let described = |field: &NestedFieldRef| {
            let kind = of_iceberg(&field.field_type)
                .map_or_else(|_| field.field_type.to_string(), |it| type_text(&it));
            let comment = field.doc.as_deref().map(|it| format!(" COMMENT {}", string(it)));
            let required = if field.required { " NOT NULL" } else { "" };
            format!("{} {kind}{required}{}", name(&field.name), comment.unwrap_or_default())
        };
        columns = table.current_schema().as_struct().fields().iter().map(described).collect();
        let fields = table.default_partition_spec().fields().iter();
        terms.extend(
            fields.filter_map(|it| term_text(table.current_schema(), it.source_id, it.transform)),
        );
        properties.extend(sort_order_text(table).map(|it| (SORTED_BY.into(), it)));
    }
    let definition = &shown.definition;
    let clauses = [
        list(
            &format!(
                "CREATE TABLE {}.{}",
                name(shown.database.as_str()),
                name(shown.name.as_str())
            ),
            columns.into_iter(),
        ),
        definition.description.as_deref().map(|text| format!("COMMENT {}", string(text))),
        list("PARTITIONED BY ", terms.into_iter()),
        definition.location().map(|it| format!("LOCATION\n  {}", string(it))),
        list(
            "TBLPROPERTIES ",
            properties.iter().map(|(key, value)| format!("{}={}", string(key), string(value))),
        ),
    ];
    Ok(clauses.iter().flatten().flat_map(|clause| clause.lines()).map(String::from).collect())
}
