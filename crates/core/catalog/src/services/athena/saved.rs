//! Named queries and prepared statements, which belong to a work group.

use lakebinder_model::{
    Action, Caller, Error, NamedQuery, PreparedStatement, Result, Subject, WorkGroup, excerpt,
};
use lakebinder_store::Key;

use super::QueriesApi;
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

impl QueriesApi<'_> {
    /// Gives the query its id, and returns that.
    pub fn create_named_query(
        &self,
        caller: &Caller,
        query: NamedQuery,
        token: Option<&str>,
    ) -> Result<String> {
        let id = self.id_for(caller.account(), "named query", token)?;
        let query = NamedQuery { id, account: caller.account(), ..query };
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            scope.work_group(&query.work_group)?;
            let change = match tx.record(&Key::named_query(scope.account, &query.id))? {
                Some(earlier) if earlier == query => None,
                Some(_) => return Err(super::executions::token_reused()),
                None => tx
                    .put_record(&query)
                    .map(|()| scope.change_of(Action::Create, Subject::NamedQuery, &query.id))?,
            };
            Ok((query.id.clone(), change))
        })
    }

    pub fn get_named_query(&self, caller: &Caller, id: &str) -> Result<NamedQuery> {
        self.look_up(caller, None, |scope| scope.named_query(id))
    }

    pub fn list_named_queries(
        &self,
        caller: &Caller,
        work_group: &str,
        page: &PageRequest,
    ) -> Result<Listing<NamedQuery>> {
        self.read(caller, None, |scope| {
            scope.work_group(work_group)?;
            scope.list_records(
                "named queries",
                &Key::all(Some(scope.account)),
                page,
                |it: &NamedQuery| it.work_group == work_group,
            )
        })
    }

    pub fn update_named_query(
        &self,
        caller: &Caller,
        id: &str,
        name: &str,
        description: Option<&str>,
        text: &str,
    ) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            let old = scope.named_query(id)?;
            let description = description.map(String::from).or(old.description);
            tx.put_record(&NamedQuery {
                name: name.to_owned(),
                description,
                text: text.to_owned(),
                ..old
            })?;
            Ok(((), scope.change_of(Action::Update, Subject::NamedQuery, id)))
        })
    }

    pub fn delete_named_query(&self, caller: &Caller, id: &str) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            tx.delete_record(&scope.named_query(id)?)?;
            Ok(((), scope.change_of(Action::Delete, Subject::NamedQuery, id)))
        })
    }

    /// `exists` says whether a statement of this name must already exist, or must not.
    pub fn put_prepared_statement(
        &self,
        caller: &Caller,
        statement: &PreparedStatement,
        exists: bool,
    ) -> Result<()> {
        let PreparedStatement { work_group, name, .. } = statement;
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            let action = match (scope.find_prepared_statement(work_group, name)?, exists) {
                (None, true) => return Err(no_statement(work_group, name)),
                (Some(_), false) => {
                    return Err(Error::already_exists(format!(
                        "Prepared statement {name} already exists in WorkGroup {work_group}."
                    )));
                }
                (None, _) => Action::Create,
                (Some(_), _) => Action::Update,
            };
            tx.put_record(&PreparedStatement { account: scope.account, ..statement.clone() })?;
            Ok(((), scope.change_of(action, Subject::PreparedStatement, name)))
        })
    }

    pub fn get_prepared_statement(
        &self,
        caller: &Caller,
        work_group: &str,
        name: &str,
    ) -> Result<PreparedStatement> {
        self.look_up(caller, None, |scope| scope.prepared_statement(work_group, name))
    }

    pub fn list_prepared_statements(
        &self,
        caller: &Caller,
        work_group: &str,
        page: &PageRequest,
    ) -> Result<Listing<PreparedStatement>> {
        self.read(caller, None, |scope| {
            scope.work_group(work_group)?;
            scope.list_records(
                "prepared statements",
                &Key::prepared_statement(scope.account, work_group, ""),
                page,
                |_| true,
            )
        })
    }

    pub fn delete_prepared_statement(
        &self,
        caller: &Caller,
        work_group: &str,
        name: &str,
    ) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            tx.hold_work_groups()?;
            tx.delete_record(&scope.prepared_statement(work_group, name)?)?;
            Ok(((), scope.change_of(Action::Delete, Subject::PreparedStatement, name)))
        })
    }
}

impl Scope<'_> {
    fn named_query(&self, id: &str) -> Result<NamedQuery> {
        let found = self.tx.record(&Key::named_query(self.account, id))?;
        self.require_in_athena(
            "workgroup",
            found.as_ref().map_or(WorkGroup::PRIMARY, |it| &it.work_group),
        )?;
        found.ok_or_else(|| Error::not_found(format!("NamedQuery {} does not exist.", excerpt(id))))
    }

    fn find_prepared_statement(
        &self,
        work_group: &str,
        name: &str,
    ) -> Result<Option<PreparedStatement>> {
        self.work_group(work_group)?;
        if name.len() > 256 {
            return Err(Error::invalid("The name of a prepared statement has 256 bytes at most."));
        }
        self.tx.record(&Key::prepared_statement(self.account, work_group, name))
    }

    fn prepared_statement(&self, work_group: &str, name: &str) -> Result<PreparedStatement> {
        self.find_prepared_statement(work_group, name)?
            .ok_or_else(|| no_statement(work_group, name))
    }
}

fn no_statement(work_group: &str, name: &str) -> Error {
    Error::not_found(format!("Prepared statement {name} was not found in WorkGroup {work_group}."))
}
