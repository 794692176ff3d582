//! Gives a table another name, in its database or in another. Its id stays, and so do its grants.

use lakebinder_model::{
    Action, Anchor, Caller, Change, Error, Permissions, Result, Subject, Table, TableRef,
    Timestamp, Touched,
};
use lakebinder_store::{Lock, Writer};

use super::tables::table_exists;
use super::{TablesApi, tables};
use crate::TableUpdate;
use crate::access::Glue;
use crate::transaction::{Scope, Written};

impl TablesApi<'_> {
    pub fn rename_table(&self, caller: &Caller, from: &TableRef, to: &TableRef) -> Result<()> {
        let caller = caller.doing(&["glue:UpdateTable"]);
        if from.database.name != to.database.name {
            return self.write_policy(&caller, from.database.catalog, |scope, tx| {
                move_table(scope, tx, from, to)
            });
        } else if from.name == to.name {
            return Err(table_exists());
        }
        self.write(&caller, from.database.catalog, |scope, tx| {
            let named = scope.named_table(&from.database.name, &from.name)?.table;
            let update = TableUpdate {
                definition: named.definition.clone(),
                new_name: Some(to.name.clone()),
                ..TableUpdate::default()
            };
            tables::update(scope, tx, from, &update)
        })
    }
}

/// The table comes under the other database's grants and LF-Tags, so this requires the permissions of a copy and a
/// drop. No link is followed. The transaction must hold the lock on the policy version.
pub(crate) fn move_table(
    scope: Scope<'_>,
    tx: &Writer<'_>,
    from: &TableRef,
    to: &TableRef,
) -> Written<()> {
    let (dropping, creating) =
        (scope.caller.doing(&["glue:DeleteTable"]), scope.caller.doing(&["glue:CreateTable"]));
    let old = scope.table_in(&from.database.name, &from.name)?;
    let (held, needed) = (&old.rights.held, Permissions::OF_TABLE - Permissions::ALL);
    if !held.permissions.has_all(needed) || !held.is_unrestricted() {
        return Err(Error::denied(format!(
            "Insufficient Lake Formation permission(s): moving {} to another database takes {needed} on all of it.",
            old.name
        )));
    }
    let [dropping, creating] =
        [&dropping, &creating].map(|caller| scope.acting_as(caller, scope.credentials));
    dropping.require_on(Glue::Table(&from.database.name, &from.name))?;
    creating.require_on(Glue::Table(&to.database.name, &to.name))?;
    let needed = |_| Permissions::CREATE_TABLE;
    let database = creating.checked_database(&to.database.name, Lock::Keep, needed)?.object;
    if database.definition.target_database.is_some() {
        return Err(Error::invalid("A table cannot be moved into a resource link."));
    }
    let mut new = Table {
        database_id: database.id,
        database: database.name,
        name: to.name.clone(),
        version: old.version + 1,
        updated_at: Timestamp::this_second(),
        ..old.table.clone()
    };
    if scope.is_name_taken(&new, &new.name)? {
        return Err(table_exists());
    }
    tx.release_name(&old)?;
    let inheritance = scope.inheritance(tx, Some(&old), &mut new)?;
    scope.preserving_restrictions(tx, Anchor::of_table(&old), None, || {
        tx.move_table(&old, &new)?;
        inheritance.map(|it| it.store(scope, tx)).transpose()
    })?;
    let former_name = vec![format!("{}.{}", old.database, old.name)];
    let change = scope.change_in(&new, Action::Update, Subject::Table, former_name);
    let change = change
        .on([to, from]
            .map(|at| Touched { account: new.account, ..Touched::table(scope.caller, at) }));
    Ok(((), Some(Change { table_version: Some(new.version), ..change })))
}
