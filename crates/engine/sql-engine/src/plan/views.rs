//! Classic views, as Presto encodes them. They run with their reader's rights.

use std::mem::{replace, take};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lakebinder_catalog::OpenTable;
use lakebinder_iceberg::{VIEW_DIALECT, VIEW_NAMESPACE};
use lakebinder_model::{Column, IcebergKind, Permissions, TableDefinition, excerpt};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type, unsupported};
use serde::{Deserialize, Serialize};

use super::{Planner, Relation};
use crate::session::{BUILT_IN_CATALOG, Namespace};

const OPENING: &str = "/* Presto View: ";
const CLOSING: &str = " */";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ViewText {
    pub original_sql: String,
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub columns: Vec<ViewColumn>,
    #[serde(default)]
    pub run_as_invoker: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ViewColumn {
    pub name: String,
    /// Empty where the query decides it.
    pub r#type: String,
}

impl ViewText {
    pub fn of(view: &TableDefinition) -> Result<Self> {
        let text = view.view_original_text.as_deref().unwrap_or_default().trim();
        if let Some(defined) = &view.view {
            let absent = || ErrorCode::InvalidView.because("Dialect [ATHENA 3] not present");
            let original_sql = defined.athena().ok_or_else(absent)?.original_text.clone();
            if original_sql.is_empty() {
                return ErrorCode::Denied
                    .err("The text of a view takes a right on all its columns");
            }
            return Ok(Self {
                original_sql,
                catalog: None,
                schema: None,
                columns: Vec::new(),
                run_as_invoker: false,
            });
        } else if view.status.is_some() {
            return ErrorCode::InvalidView.err("The view has not passed its validation");
        } else if view.iceberg_kind() == Some(IcebergKind::View) {
            return Self::of_iceberg(view, text);
        }
        let Some(encoded) = text.strip_prefix(OPENING).and_then(|it| it.strip_suffix(CLOSING))
        else {
            return unsupported(
                "A view that is not in Presto's encoding, such as one of Hive or Spark,",
            );
        };
        let json = BASE64_STANDARD.decode(encoded.trim()).ok();
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
            ErrorCode::InvalidView
                .because("The view's ViewOriginalText is not base64 of a view's JSON")
        })
    }

    /// Glue holds an Iceberg view's column types as Hive types, which are too coarse to check the query against.
    fn of_iceberg(view: &TableDefinition, text: &str) -> Result<Self> {
        let dialect = view.parameter(VIEW_DIALECT).unwrap_or_default();
        if !matches!(dialect, "trino" | "athena") {
            return unsupported(format!(
                "An Iceberg view that has only the dialect '{}', and not trino or athena,",
                excerpt(dialect)
            ));
        }
        let column =
            |column: &Column| ViewColumn { name: column.name.clone(), r#type: String::new() };
        Ok(Self {
            original_sql: text.to_owned(),
            catalog: None,
            schema: view.parameter(VIEW_NAMESPACE).filter(|it| !it.is_empty()).map(str::to_owned),
            columns: view.columns().iter().map(column).collect(),
            run_as_invoker: true,
        })
    }

    pub fn encoded(&self) -> String {
        format!("{OPENING}{}{CLOSING}", BASE64_STANDARD.encode(serde_json::json!(self).to_string()))
    }
}

impl Planner<'_> {
    pub(super) fn view(&mut self, open: &OpenTable) -> Result<Relation> {
        let table = &open.table;
        let name = format!("{}.{}", table.database, table.name);
        if !open.rights.has(Permissions::SELECT) {
            return ErrorCode::Denied.err(format!(
                "Insufficient Lake Formation permission(s): Required Select on {}",
                table.name
            ));
        } else if !lakebinder_sql_scan::sees_every_cell(open) {
            return ErrorCode::Denied.err(format!("The view {name} is granted by rows or columns, and a classic view can only be read whole"));
        } else if self.views.contains(&table.id) {
            return ErrorCode::InvalidView.err(format!("View {name} is recursive"));
        }
        let view = ViewText::of(&table.definition)?;
        let namespace = Namespace {
            home: Some(table.account),
            // Trino names its own catalog here, which means the view's.
            catalog: view
                .catalog
                .map(|it| it.to_lowercase())
                .filter(|it| self.session.knows_catalog(it))
                .unwrap_or(BUILT_IN_CATALOG.into()),
            database: view.schema.map_or(table.database.to_string(), |it| it.to_lowercase()),
        };
        let outside = (replace(&mut self.namespace, namespace), take(&mut self.named));
        self.views.push(table.id);
        let relation = lakebinder_sql_syntax::parse_query(&view.original_sql)
            .and_then(|query| self.query(&query, None));
        self.views.pop();
        (self.namespace, self.named) = outside;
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
            if self.session.context.is_restricted() {
                return ErrorCode::Denied.because(format!(
                    "The view {name} has columns that you may not read, or is stale"
                ));
            }
            ErrorCode::StaleView
                .because(format!("View '{name}' is stale or in invalid state: {}", error.message))
        })
    }

    pub(super) fn as_declared(
        &mut self,
        mut relation: Relation,
        columns: &[ViewColumn],
    ) -> Result<Relation> {
        if relation.fields.len() != columns.len() {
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
