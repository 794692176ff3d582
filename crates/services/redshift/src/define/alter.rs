//! ALTER TABLE and ALTER VIEW.

use std::sync::Arc;

use lakebinder_catalog::{Edit, ObjectChange};
use lakebinder_iceberg::spec::NestedFieldRef;
use lakebinder_model::redshift::{
    NativeColumn, NativeRelation, Privileges, RelationBody, RelationDefinition,
};
use lakebinder_model::{Column, excerpt};
use lakebinder_sql_syntax::ast::{
    self, AlterTableAction, ColumnChange, ExprKind, MergeClause, ObjectName, RowAction, RowChange,
};
use lakebinder_sql_syntax::redshift::{Alteration, Command, NewColumn};
use lakebinder_sql_syntax::{ErrorCode, Result, Type, unsupported};

use super::tables::{add_constraint, schema_of, stored_field};
use crate::Session;
use crate::failure::failure;
use crate::names::kind_of;
use crate::statement::Statement;

fn position(definition: &RelationDefinition, name: &str) -> Result<usize> {
    let missing = || {
        ErrorCode::ColumnNotFound.because(format!("column \"{}\" does not exist", excerpt(name)))
    };
    definition.columns.iter().position(|it| it.name == name).ok_or_else(missing)
}

pub(super) fn column_named<'a>(
    definition: &'a mut RelationDefinition,
    name: &str,
) -> Result<&'a mut NativeColumn> {
    position(definition, name).map(|at| &mut definition.columns[at])
}

fn external_action(alteration: Alteration) -> Result<AlterTableAction> {
    Ok(match alteration {
        Alteration::External(action) => action,
        Alteration::AddColumn(NewColumn { name, kind, is_required: false, default: None })
            if let Some(kind) = kind.hive() =>
        {
            AlterTableAction::Columns(
                None,
                ColumnChange::Add(vec![Column {
                    name,
                    r#type: Some(kind.to_string()),
                    ..Column::default()
                }]),
            )
        }
        Alteration::DropColumn { name, .. } => {
            AlterTableAction::Columns(None, ColumnChange::Drop(name))
        }
        _ => return unsupported("This change to an external table"),
    })
}

impl Session {
    pub(super) fn alter(
        &mut self,
        statement: &Arc<Statement>,
        name: &ObjectName,
        alteration: Alteration,
    ) -> Result<()> {
        if self.names(statement).external_schema(name)?.is_some()
            || matches!(alteration, Alteration::External(_))
        {
            let alter = ast::Statement::AlterTable(name.clone(), external_action(alteration)?);
            return self.write(statement, Command::External(alter.into()), &[]).map(drop);
        }
        let table = self.lock_owned(statement, name)?;
        let mut new = table.definition.clone();
        match alteration {
            Alteration::Rename(new) => {
                return self.edit(Edit::ChangeRelation(table.id, ObjectChange::Rename(new)));
            }
            Alteration::SetOwner(owner) => {
                return self.edit(Edit::ChangeRelation(
                    table.id,
                    ObjectChange::SetOwner(self.user_named(statement, &owner)?),
                ));
            }
            _ if table.is_view() => {
                return ErrorCode::WrongObjectType
                    .err(format!("\"{}\" is a view. Replace it instead", table.name));
            }
            Alteration::AddColumn(column) => {
                return self.add_column(statement, (name, table), column);
            }
            Alteration::DropColumn { name, cascades } => {
                let at = position(&new, &name)?;
                if new.columns.len() == 1 {
                    return ErrorCode::User.err("A table's last column cannot be dropped");
                }
                new.columns.remove(at);
                new.constraints.retain(|it| !it.columns.contains(&name));
                return self.change_fields(statement, (table, new, cascades), |fields, _| {
                    fields.remove(at);
                    Ok(())
                });
            }
            Alteration::RenameColumn(old, name) => {
                let at = position(&new, &old)?;
                new.columns[at].name.clone_from(&name);
                new.constraints
                    .iter_mut()
                    .flat_map(|it| &mut it.columns)
                    .filter(|it| **it == old)
                    .for_each(|it| it.clone_from(&name));
                return self.change_fields(statement, (table, new, false), |fields, _| {
                    Arc::make_mut(&mut fields[at]).name = name;
                    Ok(())
                });
            }
            Alteration::SetColumnType(name, kind) => {
                let column = column_named(&mut new, &name)?;
                if !matches!((kind_of(column)?, &kind), (Type::Varchar(old), Type::Varchar(new)) if old.unwrap_or(u32::MAX) <= new.unwrap_or(u32::MAX))
                {
                    return unsupported(
                        "A change of a column's type, other than to a longer varchar,",
                    );
                }
                column.kind = kind.to_string();
            }
            Alteration::AddConstraint(constraint) => {
                add_constraint(&table.name, &mut new, constraint)?;
                if new.columns != table.definition.columns {
                    return ErrorCode::User
                        .err("A primary key can only be added to columns that are NOT NULL");
                }
            }
            Alteration::DropConstraint(name)
                if new.constraints.iter().any(|it| it.name == name) =>
            {
                new.constraints.retain(|it| it.name != name)
            }
            Alteration::DropConstraint(name) => {
                return ErrorCode::UndefinedObject
                    .err(format!("constraint \"{}\" does not exist", excerpt(&name)));
            }
            Alteration::Storage | Alteration::External(_) => {}
        }
        self.edit(Edit::Redefine { basis: table, definition: new, needed: None, cascades: false })
    }

    /// The rows that are there get the column's default.
    fn add_column(
        &mut self,
        statement: &Arc<Statement>,
        (name, table): (&ObjectName, Arc<NativeRelation>),
        column: NewColumn,
    ) -> Result<()> {
        let (column, mut new) = (self.new_column(statement, column)?, table.definition.clone());
        new.columns.push(column.clone());
        self.change_fields(statement, (table, new, false), |fields, mut last_id| {
            stored_field(&column, &mut last_id).map(|it| fields.push(it))
        })?;
        if column.default.is_none() && !column.is_required {
            return Ok(());
        }
        let action = RowAction::Update {
            columns: vec![column.name],
            values: vec![ExprKind::Default.at(name.at)],
        };
        let clauses = vec![MergeClause { condition: None, action, at: name.at }];
        let update = RowChange { clauses, ..RowChange::delete(name.clone(), None, None) };
        self.write(statement, Command::Change(update.into()), &[]).map(drop)
    }

    /// `change` gets the Iceberg table's fields, and the highest id that a field has had.
    fn change_fields(
        &mut self,
        statement: &Statement,
        (basis, mut definition, cascades): (Arc<NativeRelation>, RelationDefinition, bool),
        change: impl FnOnce(&mut Vec<NestedFieldRef>, i32) -> Result<()>,
    ) -> Result<()> {
        let edit = |definition| Edit::Redefine {
            basis: Arc::clone(&basis),
            definition,
            needed: None,
            cascades,
        };
        self.transaction.database.clone().apply(edit(definition.clone())).map_err(failure)?;
        let Statement { node, caller, .. } = statement;
        let open = node.system.redshift().open_table(
            caller,
            (self.peer.user.id, &basis),
            Privileges::ON_RELATIONS,
        )?;
        let table = node.engine.iceberg().open(caller, open)?;
        let mut fields = table.document.table()?.current_schema().as_struct().fields().to_vec();
        change(&mut fields, table.document.table()?.last_column_id())?;
        if let RelationBody::Table(_, file) = &mut definition.body {
            *file = table.with_native_schema(schema_of(fields)?)?;
        }
        self.edit(edit(definition))
    }

    pub(super) fn comment_on_column(
        &mut self,
        statement: &Arc<Statement>,
        name: &ObjectName,
        column: &str,
        text: Option<String>,
    ) -> Result<()> {
        let basis = self.lock_owned(statement, name)?;
        let mut definition = basis.definition.clone();
        column_named(&mut definition, column)?.comment = text;
        self.edit(Edit::Redefine { basis, definition, needed: None, cascades: false })
    }
}
