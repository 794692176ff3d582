//! Converts the tables of a JDBC database to catalog tables.

use lakebinder_formats::Exclusions;
use lakebinder_formats::HiveType;
use lakebinder_model::{
    Column, Error, JdbcTarget, Layout, Properties, Result, StorageDescriptor, Table,
    TableDefinition,
};

use super::address::{Address, Engine};
use super::{Selection, SourceColumn};
use crate::plan::{CONNECTION_PARAMETER, DiscoveredTable, Source, connection_of};
use crate::run::Run;

/// Glue's limit, which a client that reads a table and writes it back must meet.
const MAX_COMMENT_CHARS: usize = 255;

impl Run<'_> {
    /// The tables that a target selects, and those of `own` that it no longer finds.
    pub fn search_database<'t>(
        &mut self,
        target: &JdbcTarget,
        own: &[&'t Table],
    ) -> Result<(Vec<DiscoveredTable>, Vec<&'t Table>)> {
        let (selection, exclusions) =
            (Selection::parse(&target.path)?, Exclusions::parse(&target.exclusions)?);
        let connection = self
            .handler
            .system
            .connections()
            .connection_to_use(
                &self.caller.doing(&["glue:GetConnection"]),
                None,
                &target.connection,
            )
            .inspect_err(|it| self.audit_denial("glue:GetConnection", None, it))?;
        let databases = &self.handler.databases;
        let address = Address::of(&connection.definition, &databases.0)?;
        let depth = if address.engine == Engine::Mysql { 1 } else { 2 };
        if selection.patterns.len() > depth {
            return Err(Error::invalid(
                "MySQL has no schemas, so the path must be database/table.",
            ));
        }
        let columns = databases.columns(&address, Some(selection.database))?;
        let mut found = Vec::new();
        for table in columns
            .chunk_by(|a, b| a.path == b.path)
            .filter(|table| selection.matches(&table[0].path))
        {
            // An exclusion may start at any level of the path.
            let path = [&[selection.database.to_owned()], &table[0].path[..]].concat();
            if (0..path.len()).any(|start| exclusions.has_file(&path[start..].join("/"))) {
                self.report.ignored += 1;
            } else {
                found.push(describe(&path, table, address.engine, target));
            }
        }
        if found.is_empty() {
            self.report
                .warn(&target.path, "it selects no table that the connection's user may read");
        }
        let is_gone = |table: &&Table| {
            let location = table.definition.location().unwrap_or_default();
            let path =
                location.strip_prefix(selection.database).and_then(|rest| rest.strip_prefix('.'));
            connection_of(&table.definition) == Some(&target.connection)
                && path
                    .is_some_and(|path| selection.matches(&Vec::from_iter(path.splitn(depth, '.'))))
                && found.iter().all(|it| it.location != location)
        };
        let gone = own.iter().copied().filter(is_gone).collect();
        Ok((found, gone))
    }
}

fn describe(
    path: &[String],
    columns: &[SourceColumn],
    engine: Engine,
    target: &JdbcTarget,
) -> DiscoveredTable {
    let comment = |text: &str| {
        (target.with_comments && !text.is_empty())
            .then(|| text.replace(char::is_control, " ").chars().take(MAX_COMMENT_CHARS).collect())
    };
    let mut described: Vec<Column> = Vec::new();
    for column in columns {
        let mut name = column.name.to_lowercase();
        while described.iter().any(|other| other.name == name) {
            name.push('_');
        }
        described.push(Column {
            name,
            r#type: Some(hive_type(&column.declared.to_lowercase(), engine).to_string()),
            comment: comment(&column.comment),
            parameters: target
                .with_raw_types
                .then(|| [("rawType".into(), column.declared.clone())].into()),
        });
    }
    let parameters = [
        ("classification", if engine == Engine::Mysql { "mysql" } else { "postgresql" }),
        ("typeOfData", if columns[0].is_view { "view" } else { "table" }),
        ("compressionType", "none"),
        (CONNECTION_PARAMETER, &target.connection),
    ];
    let (location, parameters) = (
        path.join("."),
        Some(Properties::from(parameters.map(|(key, value)| (key.into(), value.into())))),
    );
    let layout =
        Layout { columns: Some(described), number_of_buckets: -1, ..Layout::default() }.into();
    let definition = TableDefinition {
        description: comment(&columns[0].table_comment),
        storage: Some(StorageDescriptor {
            location: Some(location.clone()),
            additional_locations: None,
            parameters: parameters.clone(),
            layout,
        }),
        partition_keys: Some(Vec::new()),
        parameters,
        ..TableDefinition::default()
    };
    let reason = format!("it is in the database of connection {}", target.connection);
    DiscoveredTable {
        name: path.join("_"),
        location,
        reason,
        source: Source::Described(definition.into()),
    }
}

/// A type that no Hive type represents exactly becomes a string.
fn hive_type(declared: &str, engine: Engine) -> HiveType {
    if let Some(item) = declared.strip_suffix("[]") {
        return HiveType::Array(hive_type(item, engine).into());
    }
    let (name, rest) = declared.split_at(declared.find(['(', ' ']).unwrap_or(declared.len()));
    match (name, rest.contains("unsigned"), engine) {
        ("boolean", ..) => HiveType::Boolean,
        ("tinyint" | "bit", false, Engine::Mysql) if rest == "(1)" => HiveType::Boolean,
        ("tinyint", false, _) => HiveType::TinyInt,
        ("tinyint" | "year", ..) | ("smallint", false, _) => HiveType::SmallInt,
        ("smallint" | "mediumint", ..) | ("int" | "integer", false, _) => HiveType::Int,
        ("int" | "integer" | "oid", ..) | ("bigint", false, _) => HiveType::BigInt,
        ("bigint", ..) => HiveType::Decimal(20, 0),
        ("real" | "float", ..) => HiveType::Float,
        ("double", ..) => HiveType::Double,
        ("numeric" | "decimal", ..) => match rest
            .split_inclusive(')')
            .next()
            .and_then(|digits| HiveType::parse(&format!("decimal{digits}")))
        {
            Some(exact @ HiveType::Decimal(precision, scale))
                if precision <= 38 && scale <= precision =>
            {
                exact
            }
            _ => HiveType::String,
        },
        ("date", ..) => HiveType::Date,
        ("timestamp" | "datetime", ..) => HiveType::Timestamp,
        (
            "bytea" | "binary" | "varbinary" | "blob" | "tinyblob" | "mediumblob" | "longblob",
            ..,
        )
        | ("bit", _, Engine::Mysql) => HiveType::Binary,
        _ => HiveType::String,
    }
}
