//! Multi-dialect views, which read their base tables with the rights of their definer.

use std::mem::{replace, take};
use std::rc::Rc;
use std::sync::Arc;

use lakebinder_catalog::{Definer, FileAction, OpenTable, PlannedView};
use lakebinder_model::{BaseTable, Column, Name, ViewPlan, ViewState};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type, ast};

use super::views::ViewColumn;
use super::{Planner, Relation};
use crate::execution::ProtectedView;
use crate::session::{BUILT_IN_CATALOG, Namespace, Session};

/// The state that applies while the text of a multi-dialect view is planned.
pub(super) struct DefinerScope {
    definer: Definer,
    /// The definer's session.
    pub session: Session,
    data_source: Option<String>,
    is_validating: bool,
}

impl DefinerScope {
    pub fn open(&self, [catalog, database, name]: &[String; 3]) -> Result<OpenTable> {
        let Session { catalog: tables, caller, .. } = &self.session;
        if catalog != BUILT_IN_CATALOG && Some(catalog) != self.data_source.as_ref() {
            return ErrorCode::CatalogNotFound.err(format!(
                "A multi-dialect view reads only tables of its own account, and the catalog '{catalog}' is not its connection's DATA_SOURCE. Write {database}.{name}"
            ));
        } else if database == "information_schema" || name.contains('$') {
            return ErrorCode::NotSupported.err(format!(
                "A multi-dialect view reads only tables, and {database}.{name} is none"
            ));
        }
        let table = BaseTable {
            account: self.definer.account,
            database: Name::parse(database)?,
            name: Name::parse(name)?,
        };
        let open = tables.views().open_base_table(&self.definer, &table)?;
        if let Some(location) =
            open.table.definition.location().filter(|it| self.is_validating && !it.is_empty())
        {
            tables.files().permit_in(caller, &open, location, &[FileAction::Read])?;
        }
        Ok(open)
    }
}

impl Planner<'_> {
    /// Validates a text for such a view. `database` is that of a table that names none.
    pub fn plan_definition(
        &mut self,
        definer: &Definer,
        data_source: Option<String>,
        database: String,
        query: &ast::Query,
    ) -> Result<(Relation, PlannedView)> {
        let mut plan = ViewPlan { catalog: data_source, database, types: Vec::new() };
        let relation =
            self.as_definer(definer, &plan, true, |planner| planner.query(query, None))?;
        let columns = crate::statements::named_columns(&relation, None)?;
        plan.types = columns.iter().map(|(_, kind)| kind.to_string()).collect();
        let lineage = self.lineage(&relation, &columns)?;
        let column = |(name, kind): (String, Type)| Column {
            name,
            r#type: Some(kind.nearest_hive()),
            ..Column::default()
        };
        Ok((
            relation,
            PlannedView { columns: columns.into_iter().map(column).collect(), plan, lineage },
        ))
    }

    fn as_definer<T>(
        &mut self,
        definer: &Definer,
        plan: &ViewPlan,
        is_validating: bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let namespace = Namespace {
            home: Some(definer.account),
            catalog: BUILT_IN_CATALOG.into(),
            database: plan.database.clone(),
        };
        let session = Session { caller: definer.caller().clone(), ..self.session.clone() };
        let defining = DefinerScope {
            definer: definer.clone(),
            session,
            data_source: plan.catalog.clone(),
            is_validating,
        };
        // The text takes none of the reader's names or parameters.
        let outside = (
            replace(&mut self.namespace, namespace),
            take(&mut self.named),
            take(&mut self.parameters),
        );
        self.defining = Some(Rc::new(defining));
        let outcome = work(self);
        (self.namespace, self.named, self.parameters) = outside;
        self.defining = None;
        outcome
    }

    pub(super) fn defined_view(&mut self, open: &OpenTable) -> Result<Relation> {
        let (table, name) =
            (&open.table.definition, format!("{}.{}", open.at.database.name, open.at.name));
        let Some(view) = &table.view else {
            let has_failed = table.status.as_ref().is_some_and(|it| it.state == ViewState::Failed);
            let why = if has_failed {
                "failed its validation; GetTable with IncludeStatusDetails says why"
            } else {
                "is still being validated"
            };
            return ErrorCode::InvalidView.err(format!("The view {name} {why}"));
        };
        let definer = self.session.catalog.views().definer_of(&self.session.caller, open)?;
        let Some((athena, plan)) = view.athena().and_then(|it| Some((it, it.plan.as_ref()?)))
        else {
            return ErrorCode::InvalidView.err(format!(
                "Dialect [ATHENA 3] not present in the view {name}. Its definer can add it with ALTER VIEW … ADD DIALECT, or UpdateTable"
            ));
        };
        if athena.is_stale {
            return ErrorCode::StaleView.err(format!("View '{name}' is stale: another dialect has changed its columns or tables. Replace its ATHENA dialect"));
        }
        self.session.context.restrict();
        let declared = table.columns().iter().zip(&plan.types);
        let declared =
            Vec::from_iter(declared.map(|(column, kind)| ViewColumn {
                name: column.name.clone(),
                r#type: kind.clone(),
            }));
        let planned = self.as_definer(&definer, plan, false, |planner| {
            let relation =
                planner.query(&lakebinder_sql_syntax::parse_query(&athena.original_text)?, None)?;
            planner.as_declared(relation, &declared)
        });
        let Relation { plan, fields } = planned.map_err(|error| for_reader(&name, error))?;
        let columns = fields.into_iter().map(|field| (field.name, field.value.kind)).collect();
        self.scan(open.at.name.as_str(), columns, |scan_schema| {
            Ok(Arc::new(ProtectedView::new(name, plan, scan_schema.schema())))
        })
    }
}

/// The error for a view's reader, who may learn only what the view's text tells anyway.
fn for_reader(view: &str, error: SqlError) -> SqlError {
    match error.code {
        ErrorCode::StaleView | ErrorCode::ColumnNotFound | ErrorCode::AmbiguousName | ErrorCode::TypeMismatch => {
            ErrorCode::StaleView.because(format!("View '{view}' is stale, since a base table has changed: {}. Replace its ATHENA dialect", error.message))
        }
        _ => ProtectedView::hidden(view, error),
    }
}
