//! What a name in FROM stands for.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection};
use lakebinder_catalog::OpenTable;

use super::{Field, Planner, Relation, column, views};
use crate::error::{Fault, Result};
use crate::functions::kernel::Typed;
use crate::scan::{ListedRows, Shape, Table, TableScan};
use crate::syntax::ast::ObjectName;
use crate::types::Type;

impl Planner<'_> {
    pub(super) fn table(&mut self, name: &ObjectName) -> Result<Relation> {
        if let [only] = &name.parts[..]
            && let Some(relation) = self.named_query(only)?
        {
            return Ok(relation);
        }
        let qualifier = self.namespace.table(name)?;
        let [catalog, database, table] = &qualifier;
        let mut relation = match table.strip_suffix("$partitions") {
            _ if database == "information_schema" => self.information(catalog, table)?,
            Some(table) => {
                let open = self.session.open(
                    &self.namespace,
                    &[catalog.clone(), database.clone(), table.to_owned()],
                )?;
                self.partitions(open)?
            }
            None => match self.session.open(&self.namespace, &qualifier)? {
                open if views::is_view(&open.table.definition) => self.view(&open)?,
                open => self.stored_table(open)?,
            },
        };
        relation.fields.iter_mut().for_each(|field| field.qualifier = qualifier.to_vec());
        Ok(relation)
    }

    fn stored_table(&mut self, open: OpenTable) -> Result<Relation> {
        let table = Arc::new(Table::new(self.session, open)?);
        let columns = table.readable().map(|it| (Some(it.name.clone()), it.kind.clone())).collect();
        let mut relation = self.scan(table.open.table.name.as_str(), columns, |shape| {
            Ok(Arc::new(TableScan::new(Arc::clone(&table), shape)))
        })?;
        relation
            .fields
            .iter_mut()
            .zip(table.readable())
            .for_each(|(field, column)| field.is_hidden = column.is_hidden());
        Ok(relation)
    }

    /// Whoever may read only some rows learns only of the partitions that hold one.
    pub fn partitions(&mut self, open: OpenTable) -> Result<Relation> {
        let keys = open.table.definition.keys().to_vec();
        if keys.is_empty() {
            return Fault::NotSupported
                .err(format!("Table {} is not partitioned", open.table.name));
        }
        if crate::scan::hides_rows(&open) {
            let mut all = self.stored_table(open)?;
            all.fields.retain(|field| keys.iter().any(|key| field.is_named(&key.name)));
            let distinct = self.distinct(all, &mut [])?;
            return self.project(distinct.plan, distinct.fields);
        }
        let columns = keys
            .iter()
            .map(|key| Ok((Some(key.name.clone()), Type::of_column(key)?)))
            .collect::<Result<_>>()?;
        let session = self.session.clone();
        self.scan("partitions", columns, |shape| {
            Ok(Arc::new(ListedRows::new(shape, move |test| {
                crate::scan::partition_values(&session, &open, test)
            })))
        })
    }

    pub(super) fn scan(
        &mut self,
        name: &str,
        columns: Vec<(Option<String>, Type)>,
        provider: impl FnOnce(Shape) -> Result<Arc<dyn TableProvider>>,
    ) -> Result<Relation> {
        self.spend(columns.len(), 0)?;
        let symbols = columns
            .iter()
            .map(|(name, kind)| (self.symbol(name.as_deref().unwrap_or("expr")), kind.clone()));
        let source = provider_as_source(provider(Shape::new(symbols.collect()))?);
        let plan = LogicalPlanBuilder::scan(TableReference::bare(self.symbol(name)), source, None)?
            .build()?;
        let field =
            |((name, kind), column)| Field::new(name, Typed { expr: Expr::Column(column), kind });
        let fields = columns.into_iter().zip(plan.schema().columns()).map(field).collect();
        Ok(Relation { plan, fields })
    }

    /// For a provider whose columns' names the plan has already.
    pub(super) fn renamed_scan(
        &mut self,
        name: &str,
        provider: Arc<dyn TableProvider>,
        mut fields: Vec<Field>,
    ) -> Result<Relation> {
        let scan = LogicalPlanBuilder::scan(
            TableReference::bare(name),
            provider_as_source(provider),
            None,
        )?
        .build()?;
        let mut exprs = Vec::new();
        for (field, scanned) in fields.iter_mut().zip(scan.schema().columns()) {
            let symbol = self.symbol(&scanned.name);
            field.value.expr = column(&symbol);
            exprs.push(Expr::Column(scanned).alias(symbol));
        }
        Ok(Relation {
            plan: LogicalPlan::Projection(Projection::try_new(exprs, scan.into())?),
            fields,
        })
    }
}

pub(super) fn scans(plan: &LogicalPlan, table: &str) -> Result<bool> {
    Ok(plan.exists(|step| {
        Ok(matches!(step, LogicalPlan::TableScan(scan) if scan.table_name.table() == table))
    })?)
}
