//! Multi-dialect views. A change with a text to validate waits in the view's status until a worker has
//! planned it; any other holds at once.

mod checks;
mod definer;
mod merge;
mod spark;
mod validations;

use std::sync::Arc;

use lakebinder_model::{
    Action, Anchor, Caller, Change, Column, ColumnHints, ColumnHistory, Database, Dialect, Error,
    ErrorKind, ErrorObject, Lineage, Permissions, Result, Source, Subject, Table, TableDefinition,
    TableRef, Timestamp, ViewAction, ViewChange, ViewPlan, ViewState, ViewStatus,
};
use lakebinder_store::{TableRecord, Writer};

pub use definer::Definer;
pub(crate) use merge::keep_managed_parts;
pub use validations::{ClaimedValidation, VIEW_VALIDATION_TASK};

use crate::access::Glue;
use crate::facade::facade;
use crate::services::glue::tables;
use crate::transaction::{Scope, Written, record};

facade! {
    /// Multi-dialect views.
    views: ViewsApi;
}

/// The version of a view that has never been valid.
const PLACEHOLDER_VERSION: i64 = -1;

/// What planning one text found.
#[derive(Clone, Debug)]
pub struct PlannedView {
    pub dialect: Dialect,
    pub columns: Vec<Column>,
    pub plan: ViewPlan,
    pub lineage: Lineage,
}

/// Where a view is or will be, and whose rights it has.
struct ViewTarget {
    database: Database,
    old: Option<TableRecord>,
    definer: Definer,
}

impl ViewsApi<'_> {
    /// With `planned`, the one text needs no validation. It must have been planned as [`Self::definer_for`] said.
    pub fn change_view(
        &self,
        caller: &Caller,
        at: &TableRef,
        change: &ViewChange,
        (expected_version, planned): (Option<i64>, Option<&PlannedView>),
    ) -> Result<()> {
        checks::check_shape(change, planned.is_some())?;
        self.write(&acting(caller, change), at.database.catalog, |scope, tx| {
            let ViewTarget { database, old, definer } = scope.view_target(at, change)?;
            if expected_version
                .is_some_and(|expected| old.as_ref().is_none_or(|old| old.version != expected))
            {
                return Err(tables::stale_version());
            }
            let change = ViewChange { definer: Some(definer.arn()), ..change.clone() };
            let kept = old.as_ref().map(|old| &old.definition);
            merge::check_action(kept, &change, planned.is_some())?;
            merge::check_redshift(kept, &change, database.account)?;
            let is_queued = change.to_validate().next().is_some() && planned.is_none();
            if is_queued {
                scope.check_connection(&definer, &change)?;
                scope.base_tables(&definer, change.base_tables.iter().flatten())?;
            }
            let now = Timestamp::this_second();
            let status = ViewStatus {
                change,
                state: ViewState::Queued,
                requested_by: caller.principal.clone(),
                request: caller.request.clone(),
                requested_at: now,
                updated_at: now,
                failure: None,
            };
            let old =
                old.map_or_else(|| scope.create_placeholder(tx, at, &database, &definer), Ok)?;
            if !is_queued {
                return scope.commit_view(
                    tx,
                    &old,
                    &definer,
                    status,
                    planned.map(std::slice::from_ref).unwrap_or_default(),
                );
            }
            put_status(tx, &old, status)?;
            tx.schedule_task(VIEW_VALIDATION_TASK, &old.id.0.to_string(), Timestamp::now())?;
            Ok((
                (),
                Some(scope.change_in(&old, Action::Create, Subject::ViewValidation, Vec::new())),
            ))
        })
    }

    /// Whom to plan a change as, if the caller may make it.
    pub fn definer_for(
        &self,
        caller: &Caller,
        at: &TableRef,
        change: &ViewChange,
    ) -> Result<Definer> {
        self.read(&acting(caller, change), at.database.catalog, |scope| {
            let target = scope.view_target(at, change)?;
            merge::check_action(target.old.as_ref().map(|old| &old.definition), change, true)
                .map(|()| target.definer)
        })
    }
}

fn acting(caller: &Caller, change: &ViewChange) -> Caller {
    caller.doing(if change.action == ViewAction::Create {
        &["glue:CreateTable"]
    } else {
        &["glue:UpdateTable"]
    })
}

/// Nothing else changes, and so neither does the version.
fn put_status(tx: &Writer<'_>, view: &TableRecord, status: ViewStatus) -> Result<()> {
    let definition = TableDefinition { status: Some(status.into()), ..view.definition.clone() };
    tx.update_table(view, &Table { definition, ..view.table.clone() })
}

/// Refuses to change a view while a change of it is pending, or if it has never been valid.
pub(crate) fn check_is_validated(view: &Table) -> Result<()> {
    match &view.definition.status {
        Some(status) if status.state.is_pending() => Err(Error::new(
            ErrorKind::StaleVersion,
            format!(
                "A change of view {} is being validated. Wait until its Status is SUCCESS or FAILED.",
                view.name
            ),
        )),
        Some(_) if view.definition.view.is_none() => Err(Error::invalid(format!(
            "View {} failed its first validation. Delete it, and create it again.",
            view.name
        ))),
        _ => Ok(()),
    }
}

impl Scope<'_> {
    fn view_target(&self, at: &TableRef, change: &ViewChange) -> Result<ViewTarget> {
        let (database, old) = if change.action == ViewAction::Create {
            self.require_on(Glue::Table(&at.database.name, &at.name))?;
            let database =
                self.resolve_database(&at.database.name, Permissions::CREATE_TABLE)?.object;
            self.check_is_governed(&database)?;
            (database, None)
        } else {
            let old = self.resolve_table(&at.database.name, &at.name, Permissions::ALTER)?.object;
            check_is_validated(&old)?;
            let database = self.database_of(Anchor::of_table(&old))?;
            (
                database.ok_or_else(|| {
                    Error::not_found("Database not found.").about(ErrorObject::Database)
                })?,
                Some(old),
            )
        };
        let present = match old.as_ref().map(|old| &old.definition.view) {
            Some(None) => {
                return Err(Error::invalid(format!(
                    "{} is not a multi-dialect view, and cannot become one. Create one instead.",
                    at.name
                )));
            }
            Some(Some(view)) => Some(&view.definer),
            None => None,
        };
        // Whoever changes the text decides what that role's rights show.
        for arn in present.into_iter().chain(&change.definer) {
            self.check_may_act_as(arn)?;
        }
        let is_orphan = old.as_ref().map_or(Ok(false), |old| self.is_definer_replaced(old))?;
        if let Some(arn) = present.filter(|_| is_orphan) {
            self.check_may_pass_definer(arn)?;
        }
        let arn =
            change.definer.as_ref().or(present).cloned().map_or_else(|| self.own_role(), Ok)?;
        let definer = self.definer(&arn, &database)?;
        if is_orphan || present != Some(&arn) {
            self.check_may_create(&definer, &database)?;
        }
        Ok(ViewTarget { database, old, definer })
    }

    fn create_placeholder(
        &self,
        tx: &Writer<'_>,
        at: &TableRef,
        database: &Database,
        definer: &Definer,
    ) -> Result<TableRecord> {
        let definition = TableDefinition {
            table_type: Some(String::new()),
            storage: Some(Default::default()),
            ..TableDefinition::default()
        };
        let view = tables::insert(*self, tx, at, &definition, PLACEHOLDER_VERSION)?;
        if definer.arn() != self.caller.principal.identity_arn() {
            let grant =
                |scope: Scope<'_>| scope.grant_to_creator(tx, Anchor::of_table(&view), false);
            definer.act(self.in_account(database.account), &[], grant)?;
        }
        Ok(view)
    }

    /// Commits all dialects of the change atomically.
    fn commit_view(
        &self,
        tx: &Writer<'_>,
        old: &TableRecord,
        definer: &Definer,
        status: ViewStatus,
        planned: &[PlannedView],
    ) -> Written<()> {
        let mut definition = merge::merged(&old.definition, &status.change, planned)?;
        if let Some(view) = &mut definition.view {
            Arc::make_mut(view).definer_id = definer.id();
        }
        let sources =
            self.base_tables(definer, definition.view.iter().flat_map(|view| &view.base_tables))?;
        ColumnHistory::after(&old.definition, &definition, &ColumnHints::default())
            .keep_in(&mut definition);
        let mut texts = definition.view.iter().flat_map(|view| &view.representations);
        let is_understood = texts.any(|it| it.plan.is_some() && !it.is_stale);
        definition.lineage = match planned.first() {
            Some(planned) => Some(planned.lineage.clone().into()),
            None if is_understood => old.definition.lineage.clone(),
            None => Some(Lineage { sources: sources.iter().map(Source::of).collect() }.into()),
        };
        let (is_new, now) = (old.version == PLACEHOLDER_VERSION, Timestamp::this_second());
        if !is_new && !status.change.skips_archive {
            tables::archive(*self, tx, old)?;
        }
        let requester = Caller {
            principal: status.requested_by.clone(),
            request: status.request.clone(),
            ..self.caller.clone()
        };
        definition.status =
            Some(Arc::new(ViewStatus { state: ViewState::Success, updated_at: now, ..status }));
        let new =
            Table { version: old.version + 1, updated_at: now, definition, ..old.table.clone() };
        tx.update_table(old, &new)?;
        let change = match is_new {
            true => self.in_account(new.account).change(
                Action::Create,
                Subject::Table,
                Some(&new.database),
                vec![new.name.to_string()],
            ),
            false => Change {
                table_version: Some(new.version),
                ..self.change_in(&new, Action::Update, Subject::Table, Vec::new())
            },
        };
        record(tx, &requester, Ok(((), Some(change)))).map(|()| ((), None))
    }
}
