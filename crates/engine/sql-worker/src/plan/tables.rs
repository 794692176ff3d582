//! What a name in FROM stands for.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::operators::cast;
use lakebinder_sql_functions::{CompiledExpr, TypedExpr, Value};
use lakebinder_sql_scan::{AsOf, InMemoryTable, ScanSchema, Table, TableScan, TableSpec};
use lakebinder_sql_syntax::ast::{self, ObjectName};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};

use super::{Field, Planner, Relation, column};
use crate::protocol::{Found, Request, Resolved};

impl Planner<'_> {
    pub(super) fn table(&mut self, name: &ObjectName) -> Result<Relation> {
        if let [only] = &name.parts[..]
            && let Some(relation) = self.named_query(only)?
        {
            return Ok(relation);
        }
        self.resolve(name, None)
    }

    pub(super) fn table_as_of(
        &mut self,
        name: &ObjectName,
        is_by_time: bool,
        point: &ast::Expr,
    ) -> Result<Relation> {
        let given = self.constant(point)?;
        let given = match given.kind {
            Type::Date | Type::Timestamp(_) if is_by_time => cast(given, &Type::TimestampTz(6))?,
            _ => given,
        };
        let values = CompiledExpr::new(given.expr, &[], &[])?.0.evaluate(Vec::new(), 1)?;
        let as_of =
            match (Reader::new(&values, &given.kind).get(0), is_by_time) {
                (Value::TimestampTz(micros, _), true) => AsOf::Time(micros.div_euclid(1000)),
                (Value::Int(id), false) if given.kind.is_integer() => AsOf::Snapshot(id),
                (Value::Text(name), false) => AsOf::Reference(name.into_owned()),
                (_, true) => {
                    return ErrorCode::TypeMismatch
                        .err("FOR TIMESTAMP AS OF takes a timestamp or a date")
                        .at(point.at);
                }
                (_, false) => return ErrorCode::TypeMismatch
                    .err("FOR VERSION AS OF takes a snapshot's id, or the name of a branch or tag")
                    .at(point.at),
            };
        self.resolve(name, Some(as_of))
    }

    fn resolve(&mut self, name: &ObjectName, as_of: Option<AsOf>) -> Result<Relation> {
        let Resolved { qualifier, source, found } =
            self.link.ask(Request::Resolve { scope: self.scope, name: name.clone(), as_of })?;
        let has_own_columns =
            !matches!(found, Found::Rows { .. } | Found::VisiblePartitions { .. });
        let mut relation = self.found(found)?;
        if !has_own_columns {
            self.system_columns.extend(
                relation
                    .fields
                    .iter()
                    .filter_map(|it| Some(it.value.expr.try_as_col()?.name.clone())),
            );
        }
        if let Some(source) = source {
            self.tracer.add_source(source, if has_own_columns { &relation.fields } else { &[] });
        }
        relation.fields.iter_mut().for_each(|field| field.qualifier = qualifier.to_vec());
        Ok(relation)
    }

    pub fn found(&mut self, found: Found) -> Result<Relation> {
        match found {
            Found::Table(table) if self.is_redshift() => {
                let stored = self.stored_table(Arc::clone(&table))?;
                self.as_external(stored, &table.uncut)
            }
            Found::Table(table) => self.stored_table(table),
            Found::Native { table, columns } => {
                self.stored_table(table).and_then(|it| self.as_native(it, &columns))
            }
            Found::Delta(log) => self.scan_table(Table::of_delta(log, self.scans)?.into()),
            Found::VisiblePartitions { table, keys } => {
                let mut all = self.stored_table(table)?;
                all.fields.retain(|field| keys.iter().any(|key| field.is_named(key)));
                let distinct = self.distinct(all, &mut [])?;
                self.project(distinct.plan, distinct.fields)
            }
            Found::Rows { number, name, columns } => {
                let (link, columns) =
                    (Arc::clone(self.link), columns.into_iter().map(|it| (Some(it.0), it.1)));
                self.scan(&name, columns.collect(), |scan_schema| {
                    Ok(Arc::new(InMemoryTable::new(scan_schema, move |predicate| {
                        link.ask(Request::Rows { number, predicate: predicate.clone() })
                    })))
                })
            }
            Found::View(view) => self.inside(&view, Self::classic_view),
            Found::ProtectedView(view) => self.inside(&view, Self::protected_view),
        }
    }

    pub(super) fn stored_table(&mut self, spec: Arc<TableSpec>) -> Result<Relation> {
        self.scan_table(Table::new(spec, self.scans)?.into())
    }

    fn scan_table(&mut self, table: Arc<Table>) -> Result<Relation> {
        let columns = table.readable().map(|it| (Some(it.name.clone()), it.kind.clone())).collect();
        let mut relation = self.scan(&table.name, columns, |scan_schema| {
            Ok(Arc::new(TableScan::new(Arc::clone(&table), scan_schema)))
        })?;
        relation
            .fields
            .iter_mut()
            .zip(table.readable())
            .for_each(|(field, column)| field.is_hidden = column.is_hidden());
        Ok(relation)
    }

    pub(super) fn scan(
        &mut self,
        name: &str,
        columns: Vec<(Option<String>, Type)>,
        provider: impl FnOnce(ScanSchema) -> Result<Arc<dyn TableProvider>>,
    ) -> Result<Relation> {
        self.spend(columns.len(), 0)?;
        let symbols = columns
            .iter()
            .map(|(name, kind)| (self.symbol(name.as_deref().unwrap_or("expr")), kind.clone()));
        let source = provider_as_source(provider(ScanSchema::new(symbols.collect()))?);
        let plan = LogicalPlanBuilder::scan(TableReference::bare(self.symbol(name)), source, None)?
            .build()?;
        let field = |((name, kind), column)| {
            Field::new(name, TypedExpr { expr: Expr::Column(column), kind })
        };
        let fields = columns.into_iter().zip(plan.schema().columns()).map(field).collect();
        Ok(Relation { plan, fields })
    }

    /// Scans a provider whose column names the plan already uses, and gives the columns new symbols.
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
