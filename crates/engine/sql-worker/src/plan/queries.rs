//! Whole queries: WITH, VALUES, and what orders and limits them.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::logical_expr::LogicalPlanBuilder;
use lakebinder_sql_functions::operators::{cast, common_type, member};
use lakebinder_sql_functions::{KernelCall, Operation, TypedExpr};
use lakebinder_sql_scan::InMemoryTable;
use lakebinder_sql_syntax::ast::{self, Alias, Body, ExprKind, NamedQuery, Query, SetOperator};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};

use super::limits::Order;
use super::scope::Scope;
use super::{Field, MAX_QUERY_DEPTH, Planner, Relation, one_row};
use crate::execution::NamedUse;

pub(super) enum Named {
    /// With a number that no other entry of the statement has.
    Query(NamedQuery, usize),
    /// The rows of a recursive query's last step, under the name that DataFusion knows them by.
    Step {
        alias: String,
        table: String,
        fields: Vec<Field>,
        schema: datafusion::arrow::datatypes::SchemaRef,
    },
}

impl Planner<'_> {
    pub(super) fn query(&mut self, query: &Query, outer: Option<&Scope<'_>>) -> Result<Relation> {
        if self.depth >= MAX_QUERY_DEPTH {
            let message =
                format!("Queries and views use one another over {MAX_QUERY_DEPTH} levels deep");
            return ErrorCode::TooComplex.err(message).at(query.at);
        }
        let known = self.named.len();
        let entries = query.with.iter().zip(self.expressions..);
        self.named.extend(entries.map(|(it, number)| Rc::new(Named::Query(it.clone(), number))));
        self.depth += 1;
        let relation =
            self.spend(query.with.len(), 1).and_then(|()| self.ordered_and_limited(query, outer));
        self.depth -= 1;
        self.named.truncate(known);
        relation.at(query.at)
    }

    pub(super) fn body(&mut self, body: &Body, outer: Option<&Scope<'_>>) -> Result<Relation> {
        match body {
            Body::Select(select) => self.select(select, Order::default(), outer),
            Body::Nested(query) => self.query(query, outer),
            Body::Values(rows) => self.values(rows, outer),
            Body::Set { operator, keeps_all, parts } => {
                let parts =
                    parts.iter().map(|part| self.body(part, outer)).collect::<Result<_>>()?;
                self.set_operation(*operator, *keeps_all, parts)
            }
        }
    }

    fn values(&mut self, written: &[ast::Expr], outer: Option<&Scope<'_>>) -> Result<Relation> {
        let scope = Scope::new(&[], outer, "VALUES");
        let mut rows: Vec<Vec<TypedExpr>> = Vec::new();
        for row in written {
            let values = match &*row.kind {
                ExprKind::Row(values) => self.exprs(values, &scope)?,
                _ => match self.expr(row, &scope)? {
                    whole @ TypedExpr { kind: Type::Row(_), .. } => (0..whole.kind.members().len())
                        .map(|at| member(whole.clone(), at))
                        .collect(),
                    only => vec![only],
                },
            };
            if rows.first().is_some_and(|first| first.len() != values.len()) {
                return ErrorCode::TypeMismatch
                    .err("The rows of VALUES differ in length")
                    .at(row.at);
            }
            rows.push(values);
        }
        for at in 0..rows[0].len() {
            let column = self.alike(rows.iter().map(|row| row[at].clone()).collect())?;
            rows.iter_mut().zip(column).for_each(|(row, value)| row[at] = value);
        }
        let mut relation = self.relation_of_rows(rows)?;
        for (field, number) in relation.fields.iter_mut().zip(1..).filter(|_| self.is_redshift()) {
            field.name = Some(format!("column{number}"));
        }
        Ok(relation)
    }

    pub(super) fn relation_of_rows(&mut self, rows: Vec<Vec<TypedExpr>>) -> Result<Relation> {
        let kind_at =
            |at: usize| common_type(rows.iter().map(|row| &row[at].kind), "The rows of VALUES");
        let kinds = (0..rows[0].len()).map(kind_at).collect::<Result<Vec<_>>>()?;
        let constant = |(value, kind): (&TypedExpr, &Type)| cast(value.clone(), kind).ok()?.value();
        let constants: Option<Vec<Vec<_>>> =
            rows.iter().map(|row| row.iter().zip(&kinds).map(constant).collect()).collect();
        if let Some(constants) = constants {
            let columns = kinds.into_iter().map(|kind| (None, kind)).collect();
            return self.scan("values", columns, |scan_schema| {
                Ok(Arc::new(InMemoryTable::new(scan_schema, move |_| Ok(constants.clone()))))
            });
        }
        let row = |values: Vec<TypedExpr>| {
            self.spend(0, 1)?;
            self.project(
                one_row()?,
                values.into_iter().map(|value| Field::new(None, value)).collect(),
            )
        };
        let rows = rows.into_iter().map(row).collect::<Result<_>>()?;
        self.set_operation(SetOperator::Union, true, rows)
    }

    /// An entry of WITH is planned anew for each use, and the optimiser decides whether they share one result.
    pub(super) fn named_query(&mut self, name: &str) -> Result<Option<Relation>> {
        let is_it = |named: &Rc<Named>| match &**named {
            Named::Query(query, _) => query.alias.name == name,
            Named::Step { alias, .. } => alias == name,
        };
        let Some(position) = self.named.iter().rposition(is_it) else { return Ok(None) };
        let later = self.named.split_off(position);
        let relation = match &*later[0] {
            Named::Query(named, number) => self
                .defined(named)
                .map(|it| Relation { plan: NamedUse::of(*number, it.plan), ..it }),
            Named::Step { table, fields, schema, .. } => {
                let step = Arc::new(CteWorkTable::new(table, Arc::clone(schema)));
                self.renamed_scan(table, step, fields.clone())
            }
        };
        self.named.extend(later);
        relation.map(Some)
    }

    fn defined(
        &mut self,
        NamedQuery { alias, may_recurse, query }: &NamedQuery,
    ) -> Result<Relation> {
        let is_plain = query.with.is_empty()
            && query.order.is_empty()
            && query.limit.is_none()
            && query.offset.is_none();
        let relation = match &*query.body {
            Body::Set { operator: SetOperator::Union, keeps_all, parts }
                if *may_recurse && is_plain && parts.len() == 2 =>
            {
                self.recursive(alias, *keeps_all, &parts[0], &parts[1]).at(alias.at)?
            }
            _ => self.query(query, None)?,
        };
        self.tracer.add_alias(&relation, alias);
        aliased(relation, alias)
    }

    fn recursive(
        &mut self,
        alias: &Alias,
        keeps_all: bool,
        first: &Body,
        step: &Body,
    ) -> Result<Relation> {
        let first = aliased(self.body(first, None)?, alias)?;
        let kinds: Vec<_> = first.fields.iter().map(|field| field.value.kind.clone()).collect();
        let first = self.project_as_nullable(first)?;
        let (table, schema) = (self.symbol(&alias.name), Arc::clone(first.plan.schema().inner()));
        let last_step = Rc::new(Named::Step {
            alias: alias.name.clone(),
            table: table.clone(),
            fields: first.fields.clone(),
            schema,
        });
        self.named.push(last_step);
        let step = self.body(step, None);
        self.named.pop();
        let step = step?;
        if !super::tables::scans(&step.plan, &table)? {
            return self.set_operation(SetOperator::Union, keeps_all, vec![first, step]);
        }
        let fits = |(field, kind): (&Field, &Type)| {
            field.value.kind.unify(kind).is_some_and(|it| it == *kind)
        };
        if step.fields.len() != kinds.len() || !step.fields.iter().zip(&kinds).all(fits) {
            return ErrorCode::TypeMismatch
                .err("The step of a recursive query must give the types of its first part");
        }
        let step = self.cast_all(step, &kinds)?.plan;
        let plan = LogicalPlanBuilder::from(first.plan)
            .to_recursive_query(table, step, !keeps_all)?
            .build()?;
        // DataFusion would drop the columns that only the next step needs.
        let all = KernelCall::new(
            "all_needed",
            first.fields.iter().map(|it| it.value.clone()).collect(),
            Type::Boolean,
        );
        let needed = KernelCall { is_volatile: true, ..all }.of(Operation::AlwaysTrue);
        Ok(Relation { plan: super::filtered(plan, needed.expr)?, fields: first.fields })
    }

    /// A later step may give NULL where the first does not.
    fn project_as_nullable(&mut self, Relation { plan, mut fields }: Relation) -> Result<Relation> {
        for Field { value, .. } in &mut fields {
            let call = KernelCall::new("nullable", vec![value.clone()], value.kind.clone());
            *value = KernelCall { is_volatile: true, ..call }.of(Operation::Unchanged);
        }
        self.project(plan, fields)
    }
}

pub(super) fn aliased(mut relation: Relation, alias: &Alias) -> Result<Relation> {
    relation.fields.retain(|field| !field.needs_qualifier);
    if let Some(names) = &alias.columns {
        relation.fields.retain(|field| !field.is_hidden);
        if names.len() != relation.fields.len() {
            let (given, count) = (names.len(), relation.fields.len());
            let message = format!(
                "Column alias list has {given} entries but '{}' has {count} columns available",
                alias.name
            );
            return ErrorCode::TypeMismatch.err(message).at(alias.at);
        }
        relation
            .fields
            .iter_mut()
            .zip(names)
            .for_each(|(field, name)| field.name = Some(name.clone()));
    }
    relation.fields.iter_mut().for_each(|field| field.qualifier = vec![alias.name.clone()]);
    Ok(relation)
}
