//! GRANT and REVOKE on schemas and native relations.

use std::sync::Arc;

use lakebinder_catalog::{Edit, ObjectChange};
use lakebinder_model::ObjectId;
use lakebinder_model::redshift::Privileges;
use lakebinder_sql_syntax::redshift::{Grant, Granted};
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::Session;
use crate::failure::failure;
use crate::statement::Statement;

const MAX_CHANGES: usize = 100_000;

impl Session {
    pub(super) fn user_named(&self, statement: &Statement, name: &str) -> Result<ObjectId> {
        self.node.system.redshift().user_named(&statement.caller, name).map_err(failure)
    }

    pub(super) fn grant(
        &mut self,
        statement: &Arc<Statement>,
        Grant { is_revoke, privileges, on, grantees }: Grant,
    ) -> Result<()> {
        let is_on_schemas = matches!(on, Granted::Schemas(_));
        let valid = if is_on_schemas { Privileges::ON_SCHEMAS } else { Privileges::ON_RELATIONS };
        let privileges = privileges.unwrap_or(valid);
        if !valid.has(privileges) {
            let valid = Vec::from_iter(valid.names()).join(", ").to_uppercase();
            return ErrorCode::InvalidArgument
                .err(format!("This kind of object takes only the privileges {valid}"));
        }
        let objects = match on {
            Granted::Schemas(names) => {
                names.iter().map(|it| Ok(self.schema_named(it)?.id)).collect::<Result<Vec<_>>>()?
            }
            Granted::Relations(names) => names
                .iter()
                .map(|it| Ok(self.names(statement).native(it, Privileges::NONE)?.id))
                .collect::<Result<_>>()?,
            Granted::AllRelationsIn(names) => {
                let schemas = names
                    .iter()
                    .map(|it| Ok(self.schema_named(it)?.id))
                    .collect::<Result<Vec<_>>>()?;
                let all = self.transaction.database.state().visible_relations(self.peer.user.id);
                all.filter(|it| schemas.contains(&it.schema)).map(|it| it.id).collect()
            }
        };
        if objects.len() * grantees.len() > MAX_CHANGES {
            return ErrorCode::Limit.err(format!(
                "A statement takes at most {MAX_CHANGES} pairs of an object and a grantee"
            ));
        }
        for grantee in grantees {
            let grantee = grantee.map(|it| self.user_named(statement, &it)).transpose()?;
            for id in &objects {
                let change = ObjectChange::Grant { grantee, privileges, is_revoke };
                self.edit(if is_on_schemas {
                    Edit::ChangeSchema(*id, change)
                } else {
                    Edit::ChangeRelation(*id, change)
                })?;
            }
        }
        Ok(())
    }
}
