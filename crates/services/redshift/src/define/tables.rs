//! CREATE TABLE for native tables.

use std::sync::Arc;

use lakebinder_catalog::{Edit, NATIVE_BUCKET};
use lakebinder_iceberg::guarded;
use lakebinder_iceberg::spec::{NestedFieldRef, Schema};
use lakebinder_model::redshift::*;
use lakebinder_model::{Location, ObjectId};
use lakebinder_sql_engine::OutputColumn;
use lakebinder_sql_scan::iceberg::iceberg_field;
use lakebinder_sql_scan::storage_failure;
use lakebinder_sql_syntax::ast::{self, Body, Expr, ExprKind, Query};
use lakebinder_sql_syntax::redshift::{
    Command, NewColumn, NewTable, TableContent, parse_expression,
};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};

use crate::names::kind_of;
use crate::session::EngineCall;
use crate::statement::Statement;
use crate::{Redshift, Session};

const MAX_CONSTRAINTS: usize = 32;

/// Iceberg holds a `super` as its JSON, and an interval as bytes.
pub(super) fn stored_field(column: &NativeColumn, last_id: &mut i32) -> Result<NestedFieldRef> {
    let kind = match kind_of(column)? {
        Type::Json => Type::TEXT,
        Type::Encoded(_) => Type::Binary,
        kind => kind,
    };
    let lacking = || {
        ErrorCode::NotSupported
            .because(format!("A table cannot hold the type {kind}, of column {}", column.name))
    };
    iceberg_field(&column.name, &kind, last_id).map(Arc::new).ok_or_else(lacking)
}

pub(super) fn schema_of(fields: Vec<NestedFieldRef>) -> Result<Schema> {
    Ok(guarded(|| Schema::builder().with_fields(fields).build())?)
}

/// The columns that hold a query's result.
pub(super) fn columns_of(
    output: Vec<OutputColumn>,
    names: Option<Vec<String>>,
) -> Result<Vec<NativeColumn>> {
    if names.as_ref().is_some_and(|it| it.len() > output.len()) {
        return ErrorCode::Syntax
            .err(format!("The query has only {} columns, and more are named", output.len()));
    }
    let mut names = names.into_iter().flatten();
    let column = |OutputColumn { name, kind }| {
        let kind = match kind {
            Type::Unknown | Type::Varchar(Some(0)) => Type::TEXT,
            Type::Months | Type::Millis => Type::INTERVAL,
            kind => kind,
        };
        NativeColumn {
            name: names.next().unwrap_or(name),
            kind: kind.to_string(),
            is_required: false,
            default: None,
            comment: None,
        }
    };
    Ok(output.into_iter().map(column).collect())
}

/// Gives the constraint a name if it has none. The columns of a primary key take no NULL.
pub(super) fn add_constraint(
    table: &str,
    definition: &mut RelationDefinition,
    mut constraint: Constraint,
) -> Result<()> {
    let is_key = constraint.kind == ConstraintKind::PrimaryKey;
    for name in &constraint.columns {
        super::alter::column_named(definition, name)?.is_required |= is_key;
    }
    if constraint.name.is_empty() {
        let suffix = if constraint.kind == ConstraintKind::Unique { "key" } else { "fkey" };
        constraint.name = if is_key {
            format!("{table}_pkey")
        } else {
            format!("{table}_{}_{suffix}", constraint.columns.join("_"))
        };
    }
    if definition
        .constraints
        .iter()
        .any(|it| it.name == constraint.name || is_key && it.kind == constraint.kind)
    {
        return ErrorCode::AlreadyExists.err(format!(
            "The table already has a primary key, or the constraint {}",
            constraint.name
        ));
    } else if definition.constraints.len() >= MAX_CONSTRAINTS {
        return ErrorCode::Limit.err(format!("A table has at most {MAX_CONSTRAINTS} constraints"));
    }
    definition.constraints.push(constraint);
    Ok(())
}

impl Redshift {
    /// On a local disk, the root of the native tables has to be there before their first file.
    pub(crate) fn provide_folder(&self, folder: &Location) -> Result<()> {
        match folder.bucket_and_prefix() {
            Some((NATIVE_BUCKET, _)) => self
                .engine
                .lake()
                .make_bucket_folder(NATIVE_BUCKET)
                .map_err(|error| storage_failure(folder, &error)),
            _ => folder
                .parent()
                .map_or(Ok(()), |root| self.engine.lake().make_root(&root))
                .map_err(|error| storage_failure(folder, &error)),
        }
    }
}

impl Session {
    /// Checks that the default, if there is one, is a value of the column's type.
    pub(super) fn new_column(
        &self,
        statement: &Arc<Statement>,
        NewColumn { name, kind, is_required, default }: NewColumn,
    ) -> Result<NativeColumn> {
        if let Some(text) = &default {
            let value = parse_expression(text)?;
            let (at, names) = (value.at, self.names(statement));
            let query = Query::of(
                Body::Values(vec![
                    ExprKind::Cast { value, to: kind.clone(), is_try: false }.at(at),
                ]),
                at,
            );

            let described = EngineCall::new(names, ast::Statement::Query(query)).describe(&[]);
            described.map_err(|error| {
                error.code.because(format!("In the default of {name}: {}", error.message))
            })?;
        }
        Ok(NativeColumn { name, kind: kind.to_string(), is_required, default, comment: None })
    }

    pub(super) fn create_table(
        &mut self,
        statement: &Arc<Statement>,
        table: NewTable,
        parameters: &[Expr],
    ) -> Result<Option<usize>> {
        let NewTable { mut name, is_temporary, if_not_exists, content } = table;
        let own = name.parts.last().cloned().unwrap_or_default();
        if is_temporary && name.parts.len() > 1 {
            return ErrorCode::Syntax
                .err("A temporary table's name cannot have a schema")
                .at(name.at);
        } else if is_temporary {
            name.parts.insert(0, "pg_temp".into());
        }
        let schema = self.names(statement).schema_for(&name)?;
        name.parts = vec![schema.name.clone(), own.clone()];
        statement.note_name(name.parts.join("."));
        if self.transaction.database.state().find(&schema, &own).is_some() {
            let message = format!("relation \"{own}\" already exists");
            if !if_not_exists {
                return ErrorCode::TableExists.err(message);
            }
            self.notice(message + ", skipping");
            return Ok(None);
        }
        let (columns, constraints, query) = match content {
            TableContent::Columns(columns, constraints) => (
                columns
                    .into_iter()
                    .map(|it| self.new_column(statement, it))
                    .collect::<Result<_>>()?,
                constraints,
                None,
            ),
            TableContent::Like { table, has_defaults } => {
                let columns = self
                    .names(statement)
                    .native(&table, Privileges::SELECT)?
                    .definition
                    .columns
                    .clone();
                let copy = |it: NativeColumn| NativeColumn {
                    default: it.default.filter(|_| has_defaults),
                    comment: None,
                    ..it
                };
                (columns.into_iter().map(copy).collect(), Vec::new(), None)
            }
            TableContent::Query { names, query } => {
                let call =
                    EngineCall::new(self.names(statement), ast::Statement::Query(query.clone()));
                (
                    columns_of(call.describe(parameters)?.columns, names).at(name.at)?,
                    Vec::new(),
                    Some(query),
                )
            }
        };
        let (system, caller) = (&statement.node.system, &statement.caller);
        let folder = system.redshift().new_folder(caller)?;
        self.transaction.folders.push(folder.id);
        let mut definition = RelationDefinition {
            columns,
            constraints: Vec::new(),
            body: RelationBody::Table(folder.location.clone(), String::new()),
        };
        constraints.into_iter().try_for_each(|it| add_constraint(&own, &mut definition, it))?;
        let user = self.peer.user.id;
        let mut relation = new_relation(statement, (folder.id, &schema, own), user, definition);

        // The edit is tried first, since it has the better messages for a wrong column.
        self.transaction
            .database
            .clone()
            .apply(Edit::CreateRelation(relation.clone()))
            .map_err(crate::failure::failure)?;
        let mut last_id = 0;
        let fields = relation
            .definition
            .columns
            .iter()
            .map(|it| stored_field(it, &mut last_id))
            .collect::<Result<_>>()?;
        statement.node.provide_folder(&folder.location)?;
        let open = system.redshift().open_table(caller, (user, &relation), Privileges::INSERT)?;
        let file =
            statement.node.engine.iceberg().create_native(caller, open, schema_of(fields)?)?;
        relation.definition.body = RelationBody::Table(folder.location, file);

        let Some(query) = query else {
            return self.edit(Edit::CreateRelation(relation)).map(|()| None);
        };
        // Until the table is filled, its name must not hide a table that the query reads.
        let (id, unnamed) = (relation.id, format!("#{}", relation.id.0));
        name.parts[1].clone_from(&unnamed);
        let own = std::mem::replace(&mut relation.name, unnamed);
        self.edit(Edit::CreateRelation(relation))?;
        let rows = self.write(
            statement,
            Command::Insert { table: name, columns: None, query },
            parameters,
        )?;
        self.edit(Edit::ChangeRelation(id, lakebinder_catalog::ObjectChange::Rename(own)))
            .map(|()| Some(rows))
    }
}

pub(super) fn new_relation(
    statement: &Statement,
    (id, schema, name): (ObjectId, &DatabaseSchema, String),
    owner: ObjectId,
    definition: RelationDefinition,
) -> NativeRelation {
    NativeRelation {
        account: statement.caller.account(),
        id,
        schema: schema.id,
        name,
        ownership: Ownership::private(owner),
        comment: None,
        definition,
    }
}
