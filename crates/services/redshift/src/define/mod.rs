//! The statements that define schemas, tables and views, and the grants on them.

mod alter;
mod grants;
mod schemas;
mod tables;
mod views;

use std::collections::BTreeSet;
use std::sync::Arc;

use lakebinder_catalog::{Edit, ObjectChange};
use lakebinder_model::redshift::Privileges;
use lakebinder_sql_syntax::ast::{self, Expr, ObjectName};
use lakebinder_sql_syntax::redshift::{Command, Commented, Definition};
use lakebinder_sql_syntax::{At, ErrorCode, Result};

use crate::Session;
use crate::statement::Statement;

impl Session {
    /// Returns the number of rows, for a table that is made from a query.
    pub(crate) fn define(
        &mut self,
        statement: &Arc<Statement>,
        definition: Definition,
        parameters: &[Expr],
    ) -> Result<Option<usize>> {
        self.transaction.check_may_write("a definition")?;
        match definition {
            Definition::CreateSchema { name, if_not_exists: true, .. }
                if self.transaction.database.state().has_schema(&name) =>
            {
                self.notice(format!("schema \"{name}\" already exists, skipping"));
            }
            Definition::CreateSchema { name, owner, external, .. } => {
                self.create_schema(statement, name, owner, external)?
            }
            Definition::DropSchemas { names, if_exists, cascades, drops_database } => {
                for name in names {
                    let found = self.schema_named(&name);
                    if let Some(schema) = self.unless_missing(if_exists, found)? {
                        self.drop_schema(statement, &schema, cascades, drops_database)?;
                    }
                }
            }
            Definition::RenameSchema(name, new) => {
                self.change_schema(&name, ObjectChange::Rename(new))?
            }
            Definition::SetSchemaOwner(name, owner) => self.change_schema(
                &name,
                ObjectChange::SetOwner(self.user_named(statement, &owner)?),
            )?,
            Definition::CreateTable(table) => {
                return self.create_table(statement, *table, parameters);
            }
            Definition::CreateView(view) => self.create_view(statement, *view)?,
            Definition::Drop { names, is_view, if_exists, cascades } => {
                self.drop_relations(statement, names, is_view, (if_exists, cascades))?
            }
            Definition::Alter { name, if_exists, alteration } => {
                let altered = self.alter(statement, &name, alteration).at(name.at);
                self.unless_missing(if_exists, altered)?;
            }
            Definition::Comment(Commented::Schema(name), text) => {
                self.change_schema(&name, ObjectChange::Comment(text))?
            }
            Definition::Comment(Commented::Relation(name), text) => {
                self.change_relation(statement, &name, ObjectChange::Comment(text))?
            }
            Definition::Comment(Commented::Column(name, column), text) => {
                self.comment_on_column(statement, &name, &column, text)?
            }
            Definition::Grant(grant) => self.grant(statement, grant)?,
        }
        Ok(None)
    }

    fn unless_missing<T>(&mut self, is_allowed: bool, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error)
                if is_allowed
                    && matches!(
                        error.code,
                        ErrorCode::TableNotFound | ErrorCode::SchemaNotFound
                    ) =>
            {
                self.notice(format!("{}, skipping", error.message));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn change_relation(
        &mut self,
        statement: &Arc<Statement>,
        name: &ObjectName,
        change: ObjectChange,
    ) -> Result<()> {
        let id = self.names(statement).native(name, Privileges::NONE)?.id;
        self.edit(Edit::ChangeRelation(id, change))
    }

    /// Waits for the relation's writers. Only its owner may hold them up in this way.
    fn lock_owned(
        &mut self,
        statement: &Arc<Statement>,
        name: &ObjectName,
    ) -> Result<Arc<lakebinder_model::redshift::NativeRelation>> {
        let id = self.names(statement).native(name, Privileges::NONE)?.id;
        self.transaction
            .database
            .state()
            .owned_relation(self.peer.user.id, id)
            .map_err(crate::failure::failure)?;
        self.lock_table(statement, name, Privileges::NONE)
    }

    fn drop_relations(
        &mut self,
        statement: &Arc<Statement>,
        names: Vec<ObjectName>,
        is_view: bool,
        (if_exists, cascades): (bool, bool),
    ) -> Result<()> {
        let (mut ids, count) = (BTreeSet::new(), names.len());
        for name in names {
            if self.names(statement).external_schema(&name)?.is_some() {
                if count > 1 {
                    return ErrorCode::NotSupported
                        .err("An external table or view is dropped by a statement of its own")
                        .at(name.at);
                }
                return self
                    .write(
                        statement,
                        Command::External(ast::Statement::Drop { name, is_view, if_exists }.into()),
                        &[],
                    )
                    .map(drop);
            }
            let found = self.lock_owned(statement, &name);
            match self.unless_missing(if_exists, found)? {
                Some(it) if it.is_view() != is_view => {
                    let (is, wanted) = if is_view { ("TABLE", "view") } else { ("VIEW", "table") };
                    return ErrorCode::WrongObjectType
                        .err(format!("\"{}\" is not a {wanted}. Use DROP {is}", it.name))
                        .at(name.at);
                }
                found => ids.extend(found.map(|it| it.id)),
            }
        }
        if ids.is_empty() { Ok(()) } else { self.edit(Edit::DropRelations { ids, cascades }) }
    }
}
