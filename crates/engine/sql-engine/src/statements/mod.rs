//! What each statement does.

mod alter;
mod define;
mod defined_views;
mod iceberg;
mod insert;
mod output;
mod repair;
mod show;
mod show_create;
mod unload;

use datafusion::physical_plan::display::DisplayableExecutionPlan;
use lakebinder_catalog::{Admission, QueryEnd};
use lakebinder_lake::{Upload, Uploaded};
use lakebinder_model::{ErrorKind, PreparedStatement, Query, Timestamp, ViewAction};

use crate::error::{At, Fault, Result};
use crate::execution::{Prepared, Runner};
use crate::plan::{Planner, Relation};
use crate::session::Session;
use crate::syntax::ast::{self, Alteration, ColumnChange, Show, Statement};
use crate::types::Type;

/// Athena's `StatementType` and `SubstatementType`, and the name of the result file.
pub(crate) fn kind_of(statement: &Statement) -> (&'static str, &'static str, &'static str) {
    let definition = |subkind| ("DDL", subkind, "{}.txt");
    let utility = |subkind| ("UTILITY", subkind, "{}.txt");
    match statement {
        Statement::Query(_) => ("DML", "SELECT", "{}.csv"),
        Statement::Explain { .. } => ("DML", "EXPLAIN", "{}.txt"),
        Statement::Insert { .. } => ("DML", "INSERT", "{}"),
        Statement::Unload { .. } => ("DML", "UNLOAD", "{}"),
        Statement::CreateTableAs(_) => ("DDL", "CREATE_TABLE_AS_SELECT", "tables/{}"),
        Statement::DefineView(view) if view.action != ViewAction::Create => {
            definition("ALTER_VIEW")
        }
        Statement::CreateView { .. } | Statement::DefineView(_) => definition("CREATE_VIEW"),
        Statement::CreateDatabase { .. } => definition("CREATE_DATABASE"),
        Statement::AlterDatabase(..) => definition("ALTER_DATABASE_SET_DBPROPERTIES"),
        Statement::DropDatabase { .. } => definition("DROP_DATABASE"),
        Statement::CreateTable(_) | Statement::CreateIceberg(_) => definition("CREATE_TABLE"),
        Statement::Drop { is_view, .. } => {
            definition(if *is_view { "DROP_VIEW" } else { "DROP_TABLE" })
        }
        Statement::Repair(_) => definition("MSCK_REPAIR"),
        Statement::AlterTable(_, alteration) => definition(match alteration {
            Alteration::Rename(_) => "ALTER_TABLE_RENAME",
            Alteration::Columns(_, ColumnChange::Drop(_)) => "ALTER_TABLE_DROP_COLUMN",
            Alteration::SetProperties(_) => "ALTER_TABLE_SET_TBLPROPERTIES",
            Alteration::UnsetProperties { .. } => "ALTER_TABLE_UNSET_TBLPROPERTIES",
            Alteration::SetLocation(..) => "ALTER_TABLE_SET_LOCATION",
            Alteration::Columns(_, ColumnChange::Add(_)) => "ALTER_TABLE_ADD_COLUMN",
            Alteration::Columns(_, ColumnChange::Replace(_)) => "ALTER_TABLE_REPLACE_COLUMN",
            Alteration::Columns(..) => "ALTER_TABLE_CHANGE_COLUMN",
            Alteration::AddPartitions { .. } => "ALTER_TABLE_ADD_PARTITION",
            Alteration::DropPartitions { .. } => "ALTER_TABLE_DROP_PARTITION",
            Alteration::RenamePartition(..) => "ALTER_TABLE_RENAME_PARTITION",
        }),
        Statement::Prepare { .. } => utility("PREPARE"),
        Statement::Execute { .. } => utility("EXECUTE"),
        Statement::Deallocate(_) => utility("DEALLOCATE"),
        Statement::Show(show) => utility(match show {
            Show::Databases(..) => "SHOW_DATABASES",
            Show::Tables { only_views: true, .. } => "SHOW_VIEWS",
            Show::Tables { .. } => "SHOW_TABLES",
            Show::Columns(_) => "SHOW_COLUMNS",
            Show::Partitions(_) => "SHOW_PARTITIONS",
            Show::Properties(..) => "SHOW_TBLPROPERTIES",
            Show::CreateTable(_) => "SHOW_CREATE_TABLE",
            Show::CreateView(_) => "SHOW_CREATE_VIEW",
            Show::Describe { .. } => "DESCRIBE_TABLE",
        }),
    }
}

/// A statement under way. Unless it commits, the files that it has written go again.
pub(crate) struct Run<'a> {
    session: &'a Session,
    runner: &'a Runner,
    query: &'a Query,
    admission: &'a Admission,
    parameters: &'a [ast::Expr],
    ending: QueryEnd,
    /// Data files. Other engines read whatever is in a folder, so these show only just before the commit.
    unfinished: Vec<Upload>,
    written: Vec<Uploaded>,
    drafter: Option<iceberg::Drafter>,
}

impl<'a> Run<'a> {
    pub fn new(
        session: &'a Session,
        runner: &'a Runner,
        query: &'a Query,
        admission: &'a Admission,
        parameters: &'a [ast::Expr],
    ) -> Self {
        Self {
            session,
            runner,
            query,
            admission,
            parameters,
            ending: QueryEnd::default(),
            unfinished: Vec::new(),
            written: Vec::new(),
            drafter: None,
        }
    }

    pub fn execute(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Query(query) => self.select(query),
            Statement::Explain { analyzes, query } => self.explain(query, *analyzes),
            Statement::Show(show) => self.show(show),
            Statement::Repair(name) => self.repair(name),
            Statement::DefineView(view) => self.define_view(view).at(view.name.at),
            Statement::CreateTableAs(create) => self.create_table_as(create),
            Statement::Insert { table, columns, query } => {
                self.insert(table, columns.as_deref(), query)
            }
            Statement::Unload { query, to, options } => self.unload(query, to, options),
            // The result file comes first, so that nothing can fail after the change.
            silent => self.answer(&[], Vec::new()).and_then(|()| self.define(silent)),
        }
    }

    pub fn commit(mut self, queued_millis: i64) -> Result<()> {
        let Session { catalog, caller, control, lake, .. } = self.session;
        control.check()?;
        let finished = lake.finish_all(std::mem::take(&mut self.unfinished), &mut self.written);
        finished.map_err(|error| Fault::Storage.because(error.to_string()))?;
        (self.ending.outcome.queued_millis, self.ending.outcome.scanned) =
            (queued_millis, control.scanned());
        let drafter = self.drafter.take();
        let committed = match &drafter {
            Some(drafter) => self.end_with(drafter),
            None => catalog.end_query(caller, &self.query.id, &self.ending),
        };
        // A table that may exist must have its files.
        if !committed.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown) {
            self.written.clear();
        }
        committed.map_err(if drafter.is_some() { iceberg::commit_failure } else { Into::into })
    }

    fn planner(&self) -> Planner<'a> {
        Planner::new(self.session, self.parameters)
    }

    fn prepare(&mut self, relation: &Relation) -> Result<Prepared> {
        let plan = self.runner.prepare(&relation.plan);
        self.ending.outcome.planning_millis = Timestamp::now().0 - self.session.started_at.0;
        plan
    }

    fn explain(&mut self, query: &ast::Query, analyzes: bool) -> Result<()> {
        let relation = self.planner().plan(query)?;
        let text = match analyzes {
            false => self.runner.optimised(&relation.plan)?.display_indent().to_string(),
            true if self.session.control.is_restricted() => {
                return Fault::Denied
                    .err("EXPLAIN ANALYZE would count rows or bytes that a filter hides from you");
            }
            true => {
                let plan = self.prepare(&relation)?;
                self.runner.run(self.session, &plan, |_| Ok(()))?;
                DisplayableExecutionPlan::with_metrics(&*plan.physical).indent(false).to_string()
            }
        };
        self.answer(
            &["Query Plan"],
            ["Query Plan"]
                .into_iter()
                .chain(text.lines())
                .map(|line| vec![line.to_owned()])
                .collect(),
        )
    }

    fn prepare_statement(&self, name: &str, text: &str) -> Result<()> {
        let Session { catalog, caller, .. } = self.session;
        let statement = PreparedStatement {
            account: caller.account(),
            work_group: self.query.request.work_group.clone(),
            name: name.to_owned(),
            description: None,
            text: text.to_owned(),
            updated_at: Timestamp::now(),
        };
        match catalog.put_prepared_statement(
            &caller.doing(&["athena:CreatePreparedStatement"]),
            &statement,
            false,
        ) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(catalog
                .put_prepared_statement(
                    &caller.doing(&["athena:UpdatePreparedStatement"]),
                    &statement,
                    true,
                )?),
            created => Ok(created?),
        }
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        // What is left is removed in the background, so a store that is down need not hold up the failure.
        if let Err(error) =
            self.written.iter().try_for_each(|file| self.session.lake.take_back(file))
        {
            tracing::warn!(query = self.query.id, cause = %error, "a file of a failed query could not be removed yet");
        }
    }
}

/// The names and types of a query's columns. One without a name is called by its position.
fn columns_of(relation: &Relation) -> (Vec<String>, Vec<Type>) {
    let fields = relation.fields.iter().enumerate();
    fields
        .map(|(at, field)| {
            (field.name.clone().unwrap_or_else(|| format!("_col{at}")), field.value.kind.clone())
        })
        .unzip()
}

/// For a table or a view, where each column needs a name of its own and a type.
pub(crate) fn named_columns(
    relation: &Relation,
    given: Option<&[String]>,
) -> Result<Vec<(String, Type)>> {
    if given.is_some_and(|names| names.len() != relation.fields.len()) {
        return Fault::TypeMismatch.err(format!(
            "The query has {} columns, and another number is named",
            relation.fields.len()
        ));
    }
    let mut columns: Vec<(String, Type)> = Vec::new();
    for (position, field) in relation.fields.iter().enumerate() {
        let Some(name) =
            given.map(|names| &names[position]).or(field.name.as_ref()).map(|it| it.to_lowercase())
        else {
            return Fault::MissingColumnName
                .err(format!("Column name not specified at position {}", position + 1));
        };
        if columns.iter().any(|(earlier, _)| *earlier == name) {
            return Fault::DuplicateColumnName
                .err(format!("Column name '{name}' specified more than once"));
        } else if field.value.kind.has_unknown() {
            return Fault::ColumnTypeUnknown.err(format!("Column type is unknown: {name}"));
        }
        columns.push((name, field.value.kind.clone()));
    }
    Ok(columns)
}
