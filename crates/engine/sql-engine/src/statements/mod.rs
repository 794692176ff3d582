//! What each statement does.

mod define;
mod defined_views;
mod delta;
mod explain;
mod format;
mod hive;
mod iceberg;
mod output;
mod show;
mod show_create;

use lakebinder_catalog::{OpenTable, TableEdits, WriteSnapshot};
use lakebinder_lake::{Upload, Uploaded};
use lakebinder_model::{ErrorKind, Lineage, Location, Permissions, TableRef, Timestamp};
use lakebinder_sql_scan::TableFormat;
use lakebinder_sql_syntax::ast::{self, AlterTableAction, ObjectName, Statement};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};
use lakebinder_sql_worker::protocol::{PlannedColumn, Prepared, Target};

use self::format::{TableCommit, statements_for};
pub(crate) use self::iceberg::permissions_for;
pub(crate) use self::output::{output_columns, text_columns};
use crate::frontend::{Change, Frontend, Summary};
use crate::session::Session;
use crate::worker::Worker;

/// A statement that is running. Unless it commits, the data files that it has written are removed.
pub(crate) struct Execution<'a> {
    session: &'a Session,
    worker: Worker<'a>,
    statement: &'a Statement,
    frontend: &'a mut dyn Frontend,
    summary: Summary,
    pending_commit: Option<Box<dyn TableCommit>>,
    new_folder: Option<(Location, WriteSnapshot)>,
    /// Other engines read whatever is in a Hive folder, so these files appear only just before the commit.
    unfinished: Vec<Upload>,
    written: Vec<Uploaded>,
}

impl<'a> Execution<'a> {
    pub fn new(
        session: &'a Session,
        worker: Worker<'a>,
        statement: &'a Statement,
        frontend: &'a mut dyn Frontend,
    ) -> Self {
        Self {
            session,
            worker,
            statement,
            frontend,
            summary: Summary::default(),
            pending_commit: None,
            new_folder: None,
            unfinished: Vec::new(),
            written: Vec::new(),
        }
    }

    pub fn run(mut self) -> Result<Summary> {
        self.execute()?;
        self.worker.release();
        self.commit()?;
        Ok(std::mem::take(&mut self.summary))
    }

    fn execute(&mut self) -> Result<()> {
        self.provide_default_database()?;
        match self.statement {
            Statement::Query(query) => self.select(query),
            Statement::Explain(explain, statement) => self.explain(*explain, statement),
            Statement::Show(show) => self.show(show),
            Statement::Repair(name) => self.repair(name),
            Statement::DefineView(view) => self.define_view(view).at(view.name.at),
            Statement::CreateTableAs(create) => self.create_table_as(create),
            Statement::Insert { table, columns, query } => {
                let open = self.open_to_change(table, Permissions::INSERT).at(table.at)?;
                let format = TableFormat::managing(&open.table.definition);
                statements_for(format).insert(self, table, &open, columns.as_deref(), query)
            }
            Statement::Change(change) => self.change(change).at(change.table.at),
            Statement::Truncate(table) => self.truncate(table).at(table.at),
            Statement::Optimize { table, condition, settings } => {
                self.optimize(table, condition.as_ref(), settings).at(table.at)
            }
            Statement::Vacuum(table) => self.vacuum(table).at(table.at),
            Statement::Unload { query, to, options } => self.unload(query, to, options),
            Statement::Prepare { .. } | Statement::Execute { .. } | Statement::Deallocate(_) => {
                ErrorCode::NotSupported
                    .err("PREPARE, EXECUTE and DEALLOCATE are not supported here")
            }
            // The frontend finishes its result first, so that a failure there leaves nothing changed.
            definition => self.answer(Vec::new()).and_then(|()| self.define(definition)),
        }
    }

    /// As on Athena, the database `default` is created with the first table or view that is put in it.
    fn provide_default_database(&self) -> Result<()> {
        let name = match self.statement {
            Statement::CreateTableAs(ast::CreateTableAs { name, .. })
            | Statement::CreateIceberg(ast::CreateIceberg { name, .. })
            | Statement::DefineView(ast::DefineView { name, .. })
            | Statement::CreateView { name, .. } => name,
            Statement::CreateTable(create) => &create.name,
            _ => return Ok(()),
        };
        self.session.provide_default(&self.session.named_table(name)?.database).at(name.at)
    }

    fn commit(&mut self) -> Result<()> {
        let session = self.session;
        session.context.check()?;
        let finished =
            session.lake.finish_all(std::mem::take(&mut self.unfinished), &mut self.written);
        finished.map_err(|error| ErrorCode::Storage.because(error.to_string()))?;
        let pending = self.pending_commit.take();
        let mut apply = |edits| {
            let outcome =
                self.frontend.commit(Change { edits, new_folder: self.new_folder.clone() });
            // Keep the files if the commit succeeded or its outcome is unknown.
            if !outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown) {
                self.written.clear();
            }
            outcome
        };
        match pending {
            Some(pending) => pending.commit(session, &mut apply),
            None => Ok(apply(None)?),
        }
    }

    /// Comes before the statement's files appear. Each bucket of each partition counts.
    fn check_open_partitions(&self, count: usize) -> Result<()> {
        const MAX_ON_AWS: usize = 100;
        let rule = format!(
            "Exceeded limit of {MAX_ON_AWS} open writers for partitions/buckets, which is Athena's"
        );
        let outcome = self.session.catalog.refuse_if_strict(count > MAX_ON_AWS, &rule);
        outcome.map_err(|error| ErrorCode::TooManyPartitions.because(error.message()))
    }

    /// Leaves edits of a table's catalog entry for the commit.
    fn commit_edits(&mut self, at: TableRef, edits: TableEdits) {
        self.pending_commit = Some(Box::new((at, edits)));
    }

    fn create_table_as(&mut self, create: &ast::CreateTableAs) -> Result<()> {
        let Some(at) = self.unused_name(&create.name, create.if_not_exists)? else {
            return self.report(0, Vec::new());
        };
        statements_for(self.requested_format(&create.options)?).create_as(self, at, create)
    }

    fn alter_table(&mut self, name: &ObjectName, alteration: &AlterTableAction) -> Result<()> {
        let alternative = match alteration {
            AlterTableAction::AddPartitions { .. } => Permissions::INSERT,
            AlterTableAction::DropPartitions { .. } => Permissions::DELETE,
            _ => Permissions::NONE,
        };
        let open = self.open_to_change(name, Permissions::ALTER | alternative)?;
        statements_for(TableFormat::managing(&open.table.definition)).alter(self, open, alteration)
    }

    /// Checks permissions first, since a later error could reveal hidden columns and partitions.
    fn open_to_change(&self, name: &ObjectName, needed: Permissions) -> Result<OpenTable> {
        let open = self.session.open_named(name)?;
        if !open.rights.has(needed) {
            let needed = needed.names().collect::<Vec<_>>().join(" or ");
            ErrorCode::Denied.err(format!(
                "Insufficient Lake Formation permission(s): Required {needed} on {}",
                open.at.name
            ))
        } else if open.table.definition.is_view() {
            ErrorCode::NotSupported
                .err(format!("{} is a view, and this statement needs a table", open.at.name))
        } else {
            Ok(open)
        }
    }

    /// The tables that the planned rows come from, if there are any. `targets` are their columns.
    fn written_lineage(&self, targets: &[Target]) -> Result<Option<Lineage>> {
        let columns = Vec::from_iter(targets.iter().map(|it| (it.name.clone(), it.kind.clone())));
        Ok(Some(self.worker.lineage(&columns)?).filter(|it| !it.sources.is_empty()))
    }

    fn prepare(&mut self) -> Result<Prepared> {
        let plan = self.worker.prepare();
        self.summary.planning_millis = Timestamp::now().0 - self.session.started_at.0;
        plan
    }
}

impl Drop for Execution<'_> {
    fn drop(&mut self) {
        // What is left is removed in the background, so a store that is down need not hold up the failure.
        let delete = |file| self.session.lake.delete_uploaded(file).map_err(|error| (file, error));
        if let Err((file, error)) = self.written.iter().try_for_each(delete) {
            tracing::warn!(file = file.name(), cause = %error, "a file of a failed query could not be removed yet");
        }
    }
}

fn no_property<T>(key: &str) -> Result<T> {
    let key = lakebinder_model::excerpt(key);
    ErrorCode::NotFound.err(format!("The table has no property {key}; IF EXISTS allows for that"))
}

/// The columns of a new table or view, each of which needs a name of its own and a type.
pub(crate) fn named_columns(
    planned: &[PlannedColumn],
    given: Option<&[String]>,
) -> Result<Vec<(String, Type)>> {
    if given.is_some_and(|names| names.len() != planned.len()) {
        return ErrorCode::TypeMismatch
            .err(format!("The query has {} columns, and another number is named", planned.len()));
    }
    let mut columns: Vec<(String, Type)> = Vec::new();
    for (position, field) in planned.iter().enumerate() {
        let Some(name) =
            given.map(|names| &names[position]).or(field.name.as_ref()).map(|it| it.to_lowercase())
        else {
            return ErrorCode::MissingColumnName
                .err(format!("Column name not specified at position {}", position + 1));
        };
        if columns.iter().any(|(earlier, _)| *earlier == name) {
            return ErrorCode::DuplicateColumnName
                .err(format!("Column name '{name}' specified more than once"));
        } else if field.kind.has_unknown() {
            return ErrorCode::ColumnTypeUnknown.err(format!("Column type is unknown: {name}"));
        }
        columns.push((name, field.kind.clone()));
    }
    Ok(columns)
}
