//! What a name in FROM stands for.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection};
use lakebinder_catalog::OpenTable;
use lakebinder_model::{CallFailure, Permissions, Touched};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::operators::cast;
use lakebinder_sql_functions::{CompiledExpr, TypedExpr, Value};
use lakebinder_sql_scan::{
    AsOf, InMemoryTable, METADATA_TABLES, ScanSchema, Table, TableFormat, TableScan,
};
use lakebinder_sql_syntax::ast::{self, ObjectName};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};

use super::{Field, Planner, Relation, column};
use crate::session::Session;

impl Planner<'_> {
    pub(super) fn table(&mut self, name: &ObjectName) -> Result<Relation> {
        if let [only] = &name.parts[..]
            && let Some(relation) = self.named_query(only)?
        {
            return Ok(relation);
        }
        let qualifier = self.namespace.table(name)?;
        let [catalog, database, table] = &qualifier;
        let base = |planner: &mut Self, table: &str, kind: &str| {
            let name = [catalog.clone(), database.clone(), table.to_owned()];
            let open = planner.open(&name)?;
            let table = open.table.clone();
            planner.tracer.add_source(&table, &[]);
            let relation = match kind {
                "partitions" => planner.partitions(open),
                _ => planner.metadata_table(&open, kind),
            };
            planner.note_read(&table, relation)
        };
        let mut relation = match table.rsplit_once('$').filter(|_| self.defining.is_none()) {
            _ if database == "information_schema" && self.defining.is_none() => {
                self.information(catalog, table)?
            }
            Some((table, kind)) if kind == "partitions" || METADATA_TABLES.contains(&kind) => {
                base(self, table, kind)?
            }
            _ => self.table_or_view(&qualifier, None)?,
        };
        relation.fields.iter_mut().for_each(|field| field.qualifier = qualifier.to_vec());
        Ok(relation)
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
        let qualifier = self.namespace.table(name)?;
        let mut relation = self.table_or_view(&qualifier, Some(&as_of))?;
        relation.fields.iter_mut().for_each(|field| field.qualifier = qualifier.to_vec());
        Ok(relation)
    }

    /// The session that reads tables. Inside a multi-dialect view it is the definer's.
    fn reader(&self) -> &Session {
        self.defining.as_ref().map_or(self.session, |it| &it.session)
    }

    fn open(&self, name: &[String; 3]) -> Result<OpenTable> {
        let open = match &self.defining {
            Some(defining) => defining.open(name),
            None => self.session.open(&self.namespace, name),
        };
        let Session { catalog, caller, .. } = self.reader();
        if let Some(denial) = denial_in(&open) {
            let named = self.reader().table_ref(&self.namespace, name);
            let touched = Vec::from_iter(named.map(|at| Touched::table(caller, &at)));
            catalog.audit().note_data_access(caller, touched, Permissions::SELECT, Some(denial));
        }
        open
    }

    fn note_read(
        &self,
        table: &lakebinder_model::Table,
        relation: Result<Relation>,
    ) -> Result<Relation> {
        let Session { catalog, caller, .. } = self.reader();
        let touched = vec![Touched::table(caller, &table.reference())];
        catalog.audit().note_data_access(
            caller,
            touched,
            Permissions::SELECT,
            denial_in(&relation),
        );
        relation
    }

    fn table_or_view(&mut self, name: &[String; 3], as_of: Option<&AsOf>) -> Result<Relation> {
        let open = self.open(name)?;
        let table = open.table.clone();
        let relation = if table.definition.is_view() && as_of.is_none() {
            // The view is the source, whatever is behind it.
            let outside = std::mem::take(&mut self.tracer);
            let relation = if table.definition.view.is_some() || table.definition.status.is_some() {
                self.defined_view(&open)
            } else {
                self.view(&open)
            };
            self.tracer = outside;
            relation
        } else {
            self.stored_table(open, as_of)
        };
        let relation = self.note_read(&table, relation)?;
        self.tracer.add_source(&table, &relation.fields);
        Ok(relation)
    }

    fn metadata_table(&mut self, open: &OpenTable, kind: &str) -> Result<Relation> {
        let (columns, rows) = TableFormat::of(&open.table.definition).metadata_table(
            &self.session.for_scan(),
            open,
            kind,
        )?;
        let columns =
            columns.into_iter().map(|(name, kind)| (Some(name.to_owned()), kind)).collect();
        self.scan(kind, columns, |scan_schema| {
            Ok(Arc::new(InMemoryTable::new(scan_schema, move |_| Ok(rows.clone()))))
        })
    }

    fn stored_table(&mut self, open: OpenTable, as_of: Option<&AsOf>) -> Result<Relation> {
        let table = Arc::new(Table::new(&self.reader().for_scan(), open, as_of)?);
        let columns = table.readable().map(|it| (Some(it.name.clone()), it.kind.clone())).collect();
        let mut relation = self.scan(table.open.table.name.as_str(), columns, |scan_schema| {
            Ok(Arc::new(TableScan::new(Arc::clone(&table), scan_schema)))
        })?;
        relation
            .fields
            .iter_mut()
            .zip(table.readable())
            .for_each(|(field, column)| field.is_hidden = column.is_hidden());
        Ok(relation)
    }

    /// A caller with a row filter sees only the partitions that hold a visible row.
    pub fn partitions(&mut self, open: OpenTable) -> Result<Relation> {
        let keys = open.table.definition.keys().to_vec();
        TableFormat::managing(&open.table.definition).check_lists_partitions(&open)?;
        if lakebinder_sql_scan::hides_rows(&open) {
            let mut all = self.stored_table(open, None)?;
            all.fields.retain(|field| keys.iter().any(|key| field.is_named(&key.name)));
            let distinct = self.distinct(all, &mut [])?;
            return self.project(distinct.plan, distinct.fields);
        }
        let columns = keys
            .iter()
            .map(|key| Ok((Some(key.name.clone()), Type::of_column(key)?)))
            .collect::<Result<_>>()?;
        let session = self.session.for_scan();
        self.scan("partitions", columns, |scan_schema| {
            Ok(Arc::new(InMemoryTable::new(scan_schema, move |predicate| {
                lakebinder_sql_scan::partition_values(&session, &open, predicate)
            })))
        })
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

fn denial_in<T>(outcome: &Result<T>) -> Option<CallFailure> {
    let denial = outcome.as_ref().err().filter(|it| it.code == ErrorCode::Denied);
    denial.map(|it| CallFailure::denied(&it.message))
}

pub(super) fn scans(plan: &LogicalPlan, table: &str) -> Result<bool> {
    Ok(plan.exists(|step| {
        Ok(matches!(step, LogicalPlan::TableScan(scan) if scan.table_name.table() == table))
    })?)
}
