//! EXPLAIN, which plans a statement and changes nothing.

use lakebinder_model::Permissions;
use lakebinder_sql_scan::TableFormat;
use lakebinder_sql_syntax::ast::{Explain, ExplainFormat, ExplainType, Statement};
use lakebinder_sql_syntax::{At, ErrorCode, Result, unsupported};
use serde_json::{Value, json};

use super::{Execution, hive, named_columns, output_columns, text_columns};
use crate::Description;

/// Steps that lie deeper are shown at this depth, since JSON is written recursively.
const MAX_DEPTH: usize = 500;

impl Execution<'_> {
    pub(super) fn explain(&mut self, explain: Explain, statement: &Statement) -> Result<()> {
        if explain.kind == ExplainType::Analyze && !matches!(statement, Statement::Query(_)) {
            return unsupported("EXPLAIN ANALYZE of anything but a query");
        }
        self.plan_only(statement)?;
        let text = match explain.kind {
            ExplainType::Validate => self.worker.explain().map(|_| "true".to_owned())?,
            ExplainType::Io => format!("{:#}", self.input_tables()?),
            ExplainType::Analyze if self.session.context.is_restricted() => {
                return ErrorCode::Denied
                    .err("EXPLAIN ANALYZE would count rows or bytes that a filter hides from you");
            }
            ExplainType::Analyze => formatted(
                self.prepare().and_then(|plan| self.worker.analyze(&plan))?,
                explain.format,
            ),
            ExplainType::Logical | ExplainType::Distributed => {
                formatted(self.worker.explain()?, explain.format)
            }
        };
        self.answer(text.lines().map(|line| vec![line.to_owned()]).collect())
    }

    pub(crate) fn description(mut self) -> Result<Description> {
        let columns = match self.statement {
            Statement::Query(query) => output_columns(&self.worker.plan(query)?),
            Statement::Explain(_, inner) => {
                self.plan_only(inner).map(|()| text_columns(self.statement))?
            }
            other => self.plan_only(other).map(|()| Vec::new())?,
        };
        Ok(Description { columns, parameters: self.worker.parameter_types()? })
    }

    /// Plans the rows that a statement would give or write, after the checks of its table.
    fn plan_only(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Query(query) | Statement::Unload { query, .. } => {
                self.worker.plan(query).map(drop)
            }
            Statement::CreateView { name, query, .. } => {
                named_columns(&self.worker.plan(query)?, None).map(drop).at(name.at)
            }
            Statement::CreateTableAs(create) => {
                self.unused_name(&create.name, create.if_not_exists)?;
                named_columns(&self.worker.plan(&create.query)?, create.columns.as_deref())
                    .map(drop)
                    .at(create.name.at)
            }
            Statement::Insert { table, columns, query } => {
                let open = self.open_to_change(table, Permissions::INSERT).at(table.at)?;
                let targets = match TableFormat::of(&open.table.definition) {
                    TableFormat::Iceberg => self.iceberg_targets(&open),
                    _ => hive::targets_of(&open.table.definition, self.session.dialect),
                };
                let targets = targets.at(table.at)?;
                self.worker.plan_insert(query, &targets, columns.as_deref()).map(drop).at(table.at)
            }
            Statement::Change(change) => self.plan_change_only(change).at(change.table.at),
            _ => unsupported("EXPLAIN of a statement that reads no rows"),
        }
    }

    fn input_tables(&self) -> Result<Value> {
        let tables = self.worker.lineage(&[])?.sources.into_iter().map(|it| {
            let name = json!({"schema": it.database.as_str(), "table": it.name.as_str()});
            json!({"table": {"catalog": self.session.namespace.catalog, "schemaTable": name}})
        });
        Ok(json!({"inputTableColumnInfos": Vec::from_iter(tables)}))
    }
}

/// `plan` has a line for each step, indented by two spaces more than the step that it feeds.
fn formatted(plan: String, format: ExplainFormat) -> String {
    let (mut steps, mut above) = (Vec::new(), Vec::new());
    for (number, line) in plan.lines().enumerate() {
        let depth = (line.len() - line.trim_start().len()) / 2;
        above.truncate(depth.clamp(1, MAX_DEPTH));
        steps.push((line.trim_start(), above.last().copied()));
        above.push(number);
    }
    match format {
        ExplainFormat::Text => plan,
        ExplainFormat::Graphviz => {
            let node = |(number, (label, parent)): (usize, (&str, Option<usize>))| {
                let edge =
                    parent.map(|it| format!("  step_{it} -> step_{number};\n")).unwrap_or_default();
                format!("  step_{number} [shape=box, label={}];\n{edge}", json!(label))
            };
            format!(
                "digraph plan {{\n{}}}",
                String::from_iter(steps.into_iter().enumerate().map(node))
            )
        }
        ExplainFormat::Json => {
            let (mut children, mut top) = (vec![Vec::new(); steps.len()], Value::Null);
            for (number, (line, parent)) in steps.into_iter().enumerate().rev() {
                let (name, details) = line.split_once(':').unwrap_or((line, ""));
                let mut step =
                    json!({"id": number.to_string(), "name": name, "details": [details.trim()]});
                step["children"] = std::mem::take(&mut children[number])
                    .into_iter()
                    .rev()
                    .collect::<Vec<Value>>()
                    .into();
                match parent {
                    Some(parent) => children[parent].push(step),
                    None => top = step,
                }
            }
            format!("{top:#}")
        }
    }
}
