//! Plans the text of a view, in the scope that the server has made for it.

use std::mem::{replace, take};
use std::sync::Arc;

use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::{Dialect, ErrorCode, Result, SqlError, Type, parse_query};

use super::{Planner, Relation};
use crate::execution::ProtectedView;
use crate::protocol::{Request, View, ViewColumn};

impl Planner<'_> {
    /// The text takes none of the reader's names or parameters. In the lineage the view is the source, whatever is
    /// behind it.
    pub(super) fn inside(
        &mut self,
        view: &View,
        plan: fn(&mut Self, &View) -> Result<Relation>,
    ) -> Result<Relation> {
        let outside = (
            replace(&mut self.scope, view.scope),
            take(&mut self.named),
            take(&mut self.parameters),
            take(&mut self.tracer),
        );
        let zone = if view.is_in_utc { Zone::UTC } else { self.zone };
        let meanings = (replace(&mut self.dialect, view.dialect), replace(&mut self.zone, zone));
        let relation = plan(self, view);
        (self.dialect, self.zone) = meanings;
        (self.scope, self.named, self.parameters, self.tracer) = outside;
        let failure = relation.as_ref().err().cloned();
        self.link.ask::<()>(Request::ViewPlanned { scope: view.scope, failure })?;
        relation
    }

    pub(super) fn classic_view(&mut self, view: &View) -> Result<Relation> {
        let name = format!("{}.{}", view.database, view.name);
        let relation =
            parse_query(view.dialect, &view.text).and_then(|query| self.query(&query, None));
        let relation = relation.map_err(|error| match error.code {
            ErrorCode::InvalidView | ErrorCode::TooComplex => SqlError { position: None, ..error },
            ErrorCode::Denied | ErrorCode::Catalog => {
                error.code.because(format!("In the view {name}: {}", error.message))
            }
            _ => ErrorCode::InvalidView.because(format!(
                "Failed analyzing stored view '{name}': {}",
                error.message_with_position()
            )),
        })?;
        self.as_declared(relation, &view.columns).map_err(|error| {
            if self.scans.is_restricted() {
                return ErrorCode::Denied.because(format!(
                    "The view {name} has columns that you may not read, or is stale"
                ));
            }
            ErrorCode::StaleView
                .because(format!("View '{name}' is stale or in invalid state: {}", error.message))
        })
    }

    pub(super) fn protected_view(&mut self, view: &View) -> Result<Relation> {
        let name = format!("{}.{}", view.database, view.name);
        self.scans.restrict();
        let planned = parse_query(view.dialect, &view.text)
            .and_then(|query| self.query(&query, None))
            .and_then(|relation| self.as_declared(relation, &view.columns));
        let Relation { plan, fields } =
            planned.map_err(|error| for_reader(&name, view.dialect, error))?;
        let columns = fields.into_iter().map(|field| (field.name, field.value.kind)).collect();
        self.scan(&view.name, columns, |scan_schema| {
            Ok(Arc::new(ProtectedView::new(name, plan, scan_schema.schema())))
        })
    }

    fn as_declared(&mut self, mut relation: Relation, columns: &[ViewColumn]) -> Result<Relation> {
        if columns.is_empty() && self.is_redshift() {
            // A late-binding view has whatever columns its query gives.
            return Ok(relation);
        } else if relation.fields.len() != columns.len() {
            return ErrorCode::StaleView.err(format!(
                "it has {} columns, and its query gives {}",
                columns.len(),
                relation.fields.len()
            ));
        }
        let mut kinds: Vec<Type> = Vec::new();
        for (field, ViewColumn { name, r#type }) in relation.fields.iter_mut().zip(columns) {
            // `*` can come to mean other columns. Only an Iceberg view renames them.
            let is_renamed =
                |it: &&String| !r#type.is_empty() && it.to_lowercase() != name.to_lowercase();
            if field.name.as_ref().filter(is_renamed).is_some() {
                return ErrorCode::StaleView
                    .err(format!("its query gives another column in place of {name}"));
            }
            let given = &field.value.kind;
            let declared = if r#type.is_empty() {
                given.clone()
            } else {
                lakebinder_sql_syntax::parse_type(r#type)?
            };
            if given.unify(&declared).is_none_or(|common| {
                !lakebinder_sql_functions::cast::changes_nothing(&common, &declared)
            }) {
                return ErrorCode::StaleView
                    .err(format!("its column {name} is {declared}, and its query gives {given}"));
            }
            field.name = Some(name.to_lowercase());
            kinds.push(declared);
        }
        self.cast_all(relation, &kinds)
    }
}

/// The error for a view's reader, who may learn only what the view's text tells anyway.
fn for_reader(view: &str, dialect: Dialect, error: SqlError) -> SqlError {
    let dialect = format!("{dialect:?}").to_uppercase();
    match error.code {
        ErrorCode::StaleView | ErrorCode::ColumnNotFound | ErrorCode::AmbiguousName | ErrorCode::TypeMismatch => {
            ErrorCode::StaleView.because(format!("View '{view}' is stale, since a base table has changed: {}. Replace its {dialect} dialect", error.message))
        }
        ErrorCode::Denied if dialect == "REDSHIFT" => error.code.because(format!("permission denied for a relation of the view {view}. Its owner or definer must be able to read each, and the reader of a native view needs the rights to its external tables")),
_ => ProtectedView::hidden(view, error),
    }
}
