//! The changes that a transaction makes. Each checks its rights and conditions whenever it is applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use lakebinder_model::redshift::{
    DatabaseSchema, NativeRelation, Ownership, Privileges, RelationDefinition,
};
use lakebinder_model::{Error, ErrorKind, ErrorObject, ObjectId, Result, excerpt};

use super::DatabaseState;

const MAX_SCHEMAS: usize = 10_000;
const MAX_RELATIONS: usize = 20_000;
const MAX_COLUMNS: usize = 1600;
const MAX_NAME_BYTES: usize = 127;
const MAX_COMMENT_BYTES: usize = 65_535;

#[derive(Clone, Debug)]
pub enum Edit {
    CreateSchema(DatabaseSchema),
    ChangeSchema(ObjectId, ObjectChange),
    DropSchema {
        id: ObjectId,
        cascades: bool,
    },
    CreateRelation(NativeRelation),
    ChangeRelation(ObjectId, ObjectChange),
    DropRelations {
        ids: BTreeSet<ObjectId>,
        cascades: bool,
    },
    /// Holds only while the relation has the definition of `basis`. Without `needed`, it takes the owner.
    Redefine {
        basis: Arc<NativeRelation>,
        definition: RelationDefinition,
        needed: Option<Privileges>,
        cascades: bool,
    },
    /// Changes nothing, and holds only while the relation has this definition.
    Expect(Arc<NativeRelation>),
}

#[derive(Clone, Debug)]
pub enum ObjectChange {
    Rename(String),
    SetOwner(ObjectId),
    Comment(Option<String>),
    Grant { grantee: Option<ObjectId>, privileges: Privileges, is_revoke: bool },
}

fn check_name(name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        let rule = format!("A name has at most {MAX_NAME_BYTES} bytes, and no control character");
        return Err(Error::invalid(format!("{:?} cannot be a name. {rule}", excerpt(name))));
    }
    Ok(())
}

fn check_columns(definition: &RelationDefinition) -> Result<()> {
    if definition.columns.len() > MAX_COLUMNS {
        return Err(Error::over_limit(format!("A relation has at most {MAX_COLUMNS} columns")));
    }
    let mut seen = BTreeSet::new();
    for column in &definition.columns {
        check_name(&column.name)?;
        check_comment(&column.comment)?;
        if !seen.insert(&column.name) {
            let message = format!("column \"{}\" specified more than once", column.name);
            return Err(Error::already_exists(message).about(ErrorObject::Column));
        }
    }
    Ok(())
}

fn check_comment(comment: &Option<String>) -> Result<()> {
    match comment.as_ref().is_some_and(|it| it.len() > MAX_COMMENT_BYTES) {
        true => Err(Error::over_limit(format!("A comment has at most {MAX_COMMENT_BYTES} bytes"))),
        false => Ok(()),
    }
}

fn is_used(what: &str) -> Error {
    Error::new(
        ErrorKind::InvalidState,
        format!("cannot {what} because other objects depend on it. CASCADE drops those too"),
    )
}

impl ObjectChange {
    fn apply(
        &self,
        user: ObjectId,
        (name, ownership, comment): (&mut String, &mut Ownership, &mut Option<String>),
    ) -> Result<()> {
        match self {
            Self::Rename(new) => new.clone_into(name),
            // A view or an external schema has its owner's rights, so nobody can be handed one unasked.
            Self::SetOwner(owner) if user != ObjectId::NONE && *owner != user => {
                return Err(Error::denied(
                    "Only the superuser, who is the account's root, can change an owner",
                ));
            }
            Self::SetOwner(owner) => ownership.owner = *owner,
            Self::Comment(new) => check_comment(new).map(|()| comment.clone_from(new))?,
            Self::Grant { grantee, privileges, is_revoke } => {
                ownership.change(*grantee, *privileges, *is_revoke)
            }
        }
        Ok(())
    }
}

impl DatabaseState {
    /// An edit that fails has changed nothing.
    pub(super) fn apply(&mut self, user: ObjectId, edit: &Edit) -> Result<()> {
        match edit {
            Edit::CreateSchema(schema) => {
                if self.schemas.len() > MAX_SCHEMAS {
                    return Err(Error::over_limit(format!(
                        "A database has at most {MAX_SCHEMAS} schemas"
                    )));
                } else if !schema.ownership.is_owner(user) {
                    return Err(Error::denied(
                        "Only the superuser can create a schema for another user",
                    ));
                }
                self.put_schema(schema.clone())
            }
            Edit::ChangeSchema(id, change) => {
                let mut schema = DatabaseSchema::clone(self.owned_schema(user, *id)?);
                change
                    .apply(user, (&mut schema.name, &mut schema.ownership, &mut schema.comment))?;
                self.put_schema(schema)
            }
            Edit::DropSchema { id, cascades } => {
                let what = format!("drop schema {}", self.owned_schema(user, *id)?.name);
                let inside = BTreeSet::from_iter(
                    self.relations.values().filter(|it| it.schema == *id).map(|it| it.id),
                );
                if !cascades && !inside.is_empty() {
                    return Err(is_used(&what));
                }
                self.remove(&(&self.dependents(&inside) | &inside));
                self.schemas.remove(id);
                Ok(())
            }
            Edit::CreateRelation(relation) => {
                if self
                    .schema_with_id(user, relation.schema, Privileges::ON_SCHEMAS)?
                    .external
                    .is_some()
                {
                    return Err(Error::invalid(
                        "An external schema takes only CREATE EXTERNAL TABLE and CREATE EXTERNAL VIEW",
                    ));
                } else if self.relations.len() >= MAX_RELATIONS {
                    return Err(Error::over_limit(format!(
                        "A database has at most {MAX_RELATIONS} tables and views"
                    )));
                }
                self.put_relation(NativeRelation {
                    ownership: Ownership::private(user),
                    ..relation.clone()
                })
            }
            Edit::ChangeRelation(id, change) => {
                let mut relation = NativeRelation::clone(self.owned_relation(user, *id)?);
                change.apply(
                    user,
                    (&mut relation.name, &mut relation.ownership, &mut relation.comment),
                )?;
                self.put_relation(relation)
            }
            Edit::DropRelations { ids, cascades } => {
                let names = ids
                    .iter()
                    .map(|id| Ok(self.owned_relation(user, *id)?.name.clone()))
                    .collect::<Result<Vec<_>>>()?;
                let dependents = self.dependents(ids);
                if !cascades && !dependents.is_empty() {
                    return Err(is_used(&format!("drop {}", names.join(", "))));
                }
                self.remove(&(&dependents | ids));
                Ok(())
            }
            Edit::Redefine { basis, definition, needed, cascades } => {
                self.check_unchanged(basis)?;
                let old = needed.map_or_else(
                    || self.owned_relation(user, basis.id),
                    |it| self.relation(user, basis.id, it),
                )?;
                let new =
                    NativeRelation { definition: definition.clone(), ..NativeRelation::clone(old) };
                let broken = self.broken_by(&new);
                if !cascades && !broken.is_empty() {
                    return Err(is_used(&format!("change the columns of {}", new.name)));
                }
                self.put_relation(new).map(|()| self.remove(&broken))
            }
            Edit::Expect(basis) => self.check_unchanged(basis),
        }
    }

    pub(super) fn check_unchanged(&self, basis: &NativeRelation) -> Result<()> {
        if self.relations.get(&basis.id).is_some_and(|it| it.definition == basis.definition) {
            return Ok(());
        }
        let message = format!(
            "could not serialize access: another transaction has changed {}. Run it again",
            basis.name
        );
        Err(Error::new(ErrorKind::StaleVersion, message))
    }

    /// The views that are bound to a column which the new definition lacks.
    fn broken_by(&self, new: &NativeRelation) -> BTreeSet<ObjectId> {
        let views =
            self.relations.values().filter(|it| it.misses_column_of(new)).map(|it| it.id).collect();
        &self.dependents(&views) | &views
    }

    fn owned_schema(&self, user: ObjectId, id: ObjectId) -> Result<&Arc<DatabaseSchema>> {
        match self.schema_with_id(user, id, Privileges::NONE)? {
            schema if schema.ownership.is_owner(user) && id != DatabaseSchema::TEMPORARY => {
                Ok(schema)
            }
            schema => Err(Error::denied(format!("must be owner of schema {}", schema.name))),
        }
    }

    fn put_schema(&mut self, schema: DatabaseSchema) -> Result<()> {
        let name = &schema.name;
        check_name(name)?;
        if name.starts_with("pg_") || name == "information_schema" {
            return Err(Error::invalid(format!("The name \"{name}\" is kept for system schemas")));
        } else if self.schemas.values().any(|it| it.name == *name && it.id != schema.id) {
            return Err(Error::already_exists(format!("schema \"{name}\" already exists"))
                .about(ErrorObject::Database));
        }
        self.schemas.insert(schema.id, schema.into());
        Ok(())
    }

    fn put_relation(&mut self, relation: NativeRelation) -> Result<()> {
        let NativeRelation { id, schema, name, .. } = &relation;
        check_name(name)?;
        check_columns(&relation.definition)?;
        if self
            .relations
            .values()
            .any(|it| (&it.schema, &it.name) == (schema, name) && it.id != *id)
        {
            return Err(Error::already_exists(format!("relation \"{name}\" already exists"))
                .about(ErrorObject::Table));
        }
        for binding in relation.bindings() {
            match self.relations.get(&binding.relation) {
                Some(used) if used.is_temporary() && !relation.is_temporary() => {
                    return Err(Error::invalid(format!(
                        "The view {name} cannot use the temporary table {}",
                        used.name
                    )));
                }
                Some(used) if relation.misses_column_of(used) => {
                    return Err(Error::new(
                        ErrorKind::StaleVersion,
                        format!(
                            "could not serialize access: another transaction has changed the columns of {}",
                            used.name
                        ),
                    ));
                }
                Some(_) => {}
                None => {
                    return Err(Error::not_found("A relation of the view has been dropped")
                        .about(ErrorObject::Table));
                }
            }
        }
        self.relations.insert(*id, relation.into());
        Ok(())
    }

    fn remove(&mut self, ids: &BTreeSet<ObjectId>) {
        ids.iter().for_each(|id| drop(self.relations.remove(id)));
    }
}
