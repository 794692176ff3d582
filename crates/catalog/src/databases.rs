use lakebinder_model::{
    AccountId, Action, Caller, Database, DatabaseDefinition, DatabaseRef, Error, LakePrincipal,
    Name, PrincipalPermissions, Properties, Result, Subject, Timestamp,
};

use crate::links::{check_same_target, if_readable};
use crate::tags::add_tags;
use crate::{Catalog, Listing, PageRequest};

impl Catalog {
    pub fn create_database(
        &self,
        caller: &Caller,
        at: &DatabaseRef,
        definition: DatabaseDefinition,
        tags: &Properties,
    ) -> Result<()> {
        let definition = with_defaults(definition);
        self.write(caller, at.catalog, |scope, tx| {
            let database = Database {
                id: tx.new_object_id()?,
                account: scope.account,
                name: at.name.clone(),
                created_at: Timestamp::this_second(),
                definition: definition.clone(),
            };
            if !tx.insert_database(&database)? {
                return Err(Error::already_exists("Database already exists."));
            }
            add_tags(tx, database.account, Some(database.id), tags)?;
            Ok((
                (),
                Some(scope.change(Action::Create, Subject::Database, Some(&at.name), Vec::new())),
            ))
        })
    }

    pub fn get_database(&self, caller: &Caller, at: &DatabaseRef) -> Result<Database> {
        self.look_up(caller, at.catalog, |scope| {
            Ok(scope.show_database(scope.named_database(&at.name)?)?.0)
        })
    }

    pub fn list_databases(
        &self,
        caller: &Caller,
        catalog: Option<AccountId>,
        page: &PageRequest,
    ) -> Result<Listing<Database>> {
        self.read(caller, catalog, |scope| {
            let pager = self.pager(format_args!("databases of {}", scope.account), page)?;
            let found = scope.tx.databases(scope.account, pager.after_name()?, page.limit)?;
            Ok(pager.listing(found.enlarge(|database| scope.show_database(database))?, |last| {
                last.name.to_string()
            }))
        })
    }

    /// Replaces the whole definition. On a link it is the target's, where that can be read.
    pub fn update_database(
        &self,
        caller: &Caller,
        at: &DatabaseRef,
        name: &Name,
        definition: DatabaseDefinition,
    ) -> Result<()> {
        let definition = with_defaults(definition);
        self.write(caller, at.catalog, |scope, tx| {
            let named = scope.named_database(&at.name)?;
            if *name != named.name {
                return Err(Error::invalid("Database cannot be renamed"));
            }
            let link = named.definition.target_database.as_ref();
            check_same_target(link, definition.target_database.as_ref(), |link| {
                scope.database_target(link)
            })?;
            let target = link
                .map_or(Ok(None), |link| if_readable(scope.linked_database(link, scope.lock())))?;
            let old = target.unwrap_or(named);
            let definition = DatabaseDefinition {
                target_database: old.definition.target_database.clone(),
                ..definition.clone()
            };
            tx.update_database(&old, &Database { definition, ..old.clone() })?;
            Ok((
                (),
                Some(scope.change(Action::Update, Subject::Database, Some(&old.name), Vec::new())),
            ))
        })
    }

    /// Takes the database's tables and functions with it. On a link, removes only the link.
    pub fn delete_database(&self, caller: &Caller, at: &DatabaseRef) -> Result<()> {
        self.write(caller, at.catalog, |scope, tx| {
            tx.drop_database(&scope.named_database(&at.name)?)?;
            Ok((
                (),
                Some(scope.change(Action::Delete, Subject::Database, Some(&at.name), Vec::new())),
            ))
        })
    }
}

fn with_defaults(mut definition: DatabaseDefinition) -> DatabaseDefinition {
    definition.create_table_default_permissions.get_or_insert_with(|| {
        let everyone =
            LakePrincipal { data_lake_principal_identifier: Some("IAM_ALLOWED_PRINCIPALS".into()) };
        vec![PrincipalPermissions {
            principal: Some(everyone),
            permissions: Some(vec!["ALL".into()]),
        }]
    });
    definition
}
