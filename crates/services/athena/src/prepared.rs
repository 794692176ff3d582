//! `PREPARE` and `DEALLOCATE`, which change the prepared statements of a workgroup.

use lakebinder_catalog::Catalog;
use lakebinder_model::{CallFailure, Caller, Error, ErrorKind, PreparedStatement, Timestamp};
use lakebinder_sql_engine::{Change, Frontend, StatementRequest, Summary};
use lakebinder_sql_syntax::{ErrorCode, Result};

pub(crate) const CREATE: &str = "athena:CreatePreparedStatement";
pub(crate) const DELETE: &str = "athena:DeletePreparedStatement";

/// Takes the steps that the engine takes for DDL. A denial is audited as one of `action`.
pub(crate) fn run(
    catalog: &Catalog,
    request: &StatementRequest<'_>,
    frontend: &mut dyn Frontend,
    action: &'static str,
    change: impl FnOnce() -> Result<(), Error>,
) -> Result<()> {
    let steps = || -> Result<()> {
        request.check_parameters()?;
        frontend.start_result(&[])?;
        frontend.finish_result(&Summary::default())?;
        change()?;
        request.context.check()?;
        Ok(frontend.commit(Change::default())?)
    };
    let caller = request.caller;
    steps().inspect_err(|error| {
        if error.code == ErrorCode::Denied && !caller.trace.has_recorded_denial() {
            let denial = CallFailure::denied(&error.message);
            catalog.audit().note_failure(caller, action, caller.trace.take_touched(), denial);
        }
    })
}

/// Replaces a statement of the same name.
pub(crate) fn put(
    catalog: &Catalog,
    caller: &Caller,
    work_group: &str,
    name: &str,
    text: &str,
) -> Result<(), Error> {
    let statement = PreparedStatement {
        account: caller.account(),
        work_group: work_group.to_owned(),
        name: name.to_owned(),
        description: None,
        text: text.to_owned(),
        updated_at: Timestamp::now(),
    };
    match catalog.queries().put_prepared_statement(&caller.doing(&[CREATE]), &statement, false) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let caller = caller.doing(&["athena:UpdatePreparedStatement"]);
            catalog.queries().put_prepared_statement(&caller, &statement, true)
        }
        created => created,
    }
}

pub(crate) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    work_group: &str,
    name: &str,
) -> Result<(), Error> {
    catalog.queries().delete_prepared_statement(&caller.doing(&[DELETE]), work_group, name)
}
