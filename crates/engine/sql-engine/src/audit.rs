//! What the audit log records of a statement, besides the tables that it reads and the changes that it commits.

use lakebinder_model::{CallFailure, Permissions, Touched, ViewAction};
use lakebinder_sql_syntax::ast::{AlterTableAction, ObjectName, Show, Statement};
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::session::Session;
use crate::statements::permissions_for;

enum Intent<'a> {
    /// The string in each variant is the IAM action that does the same.
    OnDatabase(&'static str, &'a ObjectName),
    OnTable(&'static str, &'a ObjectName),
    Other(&'static str),
    Write(Permissions, &'a ObjectName),
    Read,
    /// The frontend runs and audits the statement itself.
    None,
}

/// The call that started the query has long succeeded, so a denial needs a record of its own.
pub(crate) fn note_outcome<T>(session: &Session, statement: &Statement, outcome: &Result<T>) {
    let Session { catalog, caller, .. } = session;
    if session.native_target().is_some() {
        return;
    }
    let failure = match outcome {
        Ok(_) => None,
        Err(error) if error.code == ErrorCode::Denied && !caller.trace.has_recorded_denial() => {
            Some(CallFailure::denied(&error.message))
        }
        Err(_) => return,
    };
    let table = |name| session.named_table(name).map(|at| Touched::table(caller, &at));
    let (action, touched) = match intent(statement) {
        Intent::Write(permissions, name) => {
            let touched = Vec::from_iter(table(name));
            return catalog.audit().note_data_access(caller, touched, permissions, failure);
        }
        Intent::None => return,
        _ if failure.is_none() => return,
        Intent::Read => {
            let touched = caller.trace.take_touched();
            return catalog.audit().note_data_access(caller, touched, Permissions::SELECT, failure);
        }
        Intent::OnTable(action, name) => (action, Vec::from_iter(table(name))),
        Intent::OnDatabase(action, name) => {
            let at = session.named_database(name);
            (action, Vec::from_iter(at.map(|at| Touched::database(caller, &at))))
        }
        Intent::Other(action) => (action, caller.trace.take_touched()),
    };
    if let Some(failure) = failure {
        catalog.audit().note_failure(caller, action, touched, failure);
    }
}

fn intent(statement: &Statement) -> Intent<'_> {
    use Intent::{OnDatabase, OnTable, Other};
    const CREATE: &str = "glue:CreateTable";
    match statement {
        Statement::Query(_) | Statement::Explain { .. } | Statement::Unload { .. } => Intent::Read,
        Statement::Insert { table, .. } => Intent::Write(Permissions::INSERT, table),
        Statement::Change(change) => Intent::Write(permissions_for(change), &change.table),
        Statement::Truncate(table) => {
            Intent::Write(Permissions::INSERT | Permissions::DELETE, table)
        }
        Statement::Optimize { table, .. } | Statement::Vacuum(table) => {
            OnTable("glue:UpdateTable", table)
        }
        Statement::CreateTableAs(create) => OnTable(CREATE, &create.name),
        Statement::CreateIceberg(create) => OnTable(CREATE, &create.name),
        Statement::CreateTable(create) => OnTable(CREATE, &create.name),
        Statement::CreateView { name, .. } => OnTable(CREATE, name),
        Statement::DefineView(view) if view.action == ViewAction::Create => {
            OnTable(CREATE, &view.name)
        }
        Statement::DefineView(view) => OnTable("glue:UpdateTable", &view.name),
        Statement::AlterTable(name, alteration) => OnTable(action_of(alteration), name),
        Statement::Repair(name) => OnTable("glue:CreatePartition", name),
        Statement::Drop { name, .. } => OnTable("glue:DeleteTable", name),
        Statement::CreateDatabase { name, .. } => OnDatabase("glue:CreateDatabase", name),
        Statement::AlterDatabase(name, _) => OnDatabase("glue:UpdateDatabase", name),
        Statement::DropDatabase { name, .. } => OnDatabase("glue:DeleteDatabase", name),
        Statement::Prepare { .. } | Statement::Execute { .. } | Statement::Deallocate(_) => {
            Intent::None
        }
        Statement::Show(Show::Databases(..)) => Other("glue:GetDatabases"),
        Statement::Show(Show::Tables { .. }) => Other("glue:GetTables"),
        Statement::Show(Show::Partitions(name)) => OnTable("glue:GetPartitions", name),
        Statement::Show(
            Show::Columns(name)
            | Show::Properties(name, _)
            | Show::CreateTable(name)
            | Show::CreateView(name)
            | Show::Describe { table: name, .. },
        ) => OnTable("glue:GetTable", name),
    }
}

fn action_of(alteration: &AlterTableAction) -> &'static str {
    match alteration {
        AlterTableAction::AddPartitions { .. } => "glue:CreatePartition",
        AlterTableAction::DropPartitions { .. } => "glue:DeletePartition",
        AlterTableAction::RenamePartition(..)
        | AlterTableAction::SetLocation(Some(_), _)
        | AlterTableAction::Columns(Some(_), _) => "glue:UpdatePartition",
        _ => "glue:UpdateTable",
    }
}
