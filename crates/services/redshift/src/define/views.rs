//! CREATE VIEW for native views.

use std::sync::Arc;

use lakebinder_catalog::Edit;
use lakebinder_model::redshift::{RelationBody, RelationDefinition};
use lakebinder_sql_syntax::ast;
use lakebinder_sql_syntax::redshift::{NewView, quote_name};
use lakebinder_sql_syntax::{At, ErrorCode, Result};

use super::tables::{columns_of, new_relation};
use crate::session::EngineCall;
use crate::statement::Statement;
use crate::{Session, lock};

const MAX_TEXT_BYTES: usize = 1 << 20;

impl Session {
    pub(super) fn create_view(&mut self, statement: &Arc<Statement>, view: NewView) -> Result<()> {
        let NewView { mut name, replaces, columns: given, query, mut text, is_late_binding } = view;
        if text.len() > MAX_TEXT_BYTES {
            return ErrorCode::Limit
                .err(format!("The text of a view has at most {} MiB", MAX_TEXT_BYTES >> 20));
        }
        let (schema, own) = (
            self.names(statement).schema_for(&name)?,
            name.parts.last().cloned().unwrap_or_default(),
        );
        name.parts = vec![schema.name.clone(), own.clone()];
        statement.note_name(name.parts.join("."));
        let is_there = replaces && self.transaction.database.state().find(&schema, &own).is_some();
        let old = is_there.then(|| self.lock_owned(statement, &name)).transpose()?;

        let mut names = if is_late_binding {
            self.names(statement).without_search_path()
        } else {
            self.names(statement)
        };
        names.is_binding = !is_late_binding;
        let found = Arc::clone(&names.found);
        let described = EngineCall::new(names, ast::Statement::Query(query)).describe(&[]).map_err(
            |mut error| {
                if is_late_binding && error.code == ErrorCode::TableNotFound {
                    error.message += ". A late-binding view names each relation with its schema";
                }
                error
            },
        );
        let is_renamed = is_late_binding && given.is_some();
        let columns = columns_of(described?.columns, given).at(name.at)?;
        if is_renamed {
            let names = Vec::from_iter(columns.iter().map(|it| quote_name(&it.name)));
            text = format!("SELECT * FROM ({text}) AS {} ({})", quote_name(&own), names.join(", "));
        }
        let mut bindings = std::mem::take(&mut *lock(&found));
        bindings.sort_by(|one, other| one.name.cmp(&other.name));
        bindings.dedup();
        if old.as_ref().is_some_and(|old| bindings.iter().any(|it| it.relation == old.id)) {
            return ErrorCode::InvalidView
                .err(format!("The view {own} cannot use itself"))
                .at(name.at);
        }
        let body = RelationBody::View(text, (!is_late_binding).then_some(bindings));
        let definition = RelationDefinition { columns, constraints: Vec::new(), body };
        self.edit(match old {
            Some(old) if !old.is_view() => {
                return ErrorCode::WrongObjectType
                    .err(format!("\"{own}\" is not a view"))
                    .at(name.at);
            }
            Some(basis) => Edit::Redefine { basis, definition, needed: None, cascades: false },
            None => {
                let id = statement.node.system.redshift().new_id(&statement.caller)?;
                Edit::CreateRelation(new_relation(
                    statement,
                    (id, &schema, own),
                    self.peer.user.id,
                    definition,
                ))
            }
        })
    }
}
