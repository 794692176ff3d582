//! DELETE, UPDATE and MERGE, as a query that gives one row for each row that is deleted, updated or inserted.

use std::sync::Arc;

use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, lit};
use lakebinder_sql_functions::{TypedExpr, Value};
use lakebinder_sql_scan::{
    FILE_NUMBER, PruningPredicate, ROW_ID, ROW_POSITION, ROW_SEQUENCE, TableScan, TableSpec,
};
use lakebinder_sql_syntax::ast::{MergeClause, RowAction, RowChange};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type};

use super::expressions::choice;

use super::queries::aliased;
use super::redshift::relabelled;
use super::scope::Scope;
use super::{Field, Planner, Relation, filtered};
use crate::protocol::Target;

fn hidden(table: &Relation, name: &str) -> Option<TypedExpr> {
    table.fields.iter().find(|it| it.is_hidden && it.is_named(name)).map(|it| it.value.clone())
}

fn null(kind: Type) -> Result<TypedExpr> {
    TypedExpr::constant(Value::Null, kind)
}

impl Planner<'_> {
    pub fn copy_of(&mut self, spec: Arc<TableSpec>) -> Result<Relation> {
        let mut table = self.stored_table(spec)?;
        table.fields.retain(|it| !it.is_hidden || it.is_named(ROW_ID) || it.is_named(ROW_SEQUENCE));
        self.project(table.plan, table.fields)
    }

    pub fn change(
        &mut self,
        spec: Arc<TableSpec>,
        qualifier: &[String],
        change: &RowChange,
        targets: &[Target],
    ) -> Result<Relation> {
        let mut table = self.stored_table(spec)?;
        let (Some(file), Some(position)) =
            (hidden(&table, FILE_NUMBER), hidden(&table, ROW_POSITION))
        else {
            return ErrorCode::Internal.err("The table was not opened for a change");
        };
        let row_id = hidden(&table, ROW_ID);
        let old = Vec::from_iter(
            table.fields.iter().filter(|it| !it.is_hidden).map(|it| it.value.clone()),
        );
        for (field, target) in table.fields.iter_mut().zip(targets) {
            // A subquery can only use a plain column, so a smallint stays an integer here.
            if let Some(declared) = target.declared.as_ref().filter(|it| !it.kind.is_integer()) {
                field.value = relabelled(field.value.clone(), &declared.kind)?;
            }
        }
        table.fields.iter_mut().for_each(|field| field.qualifier = qualifier.to_vec());
        if let Some(alias) = &change.alias {
            table = aliased(table, alias)?;
        }
        let Relation { plan, fields } = self.matches(table, change)?;
        let scope = Scope::new(&fields, None, change.verb());
        let plan = match change.source.is_some() && !change.is_merge {
            // UPDATE takes one of the source's rows that match.
            true => self.first_of_each(plan, vec![file.expr.clone(), position.expr.clone()])?,
            false => plan,
        };
        let (plan, clause) = self.choose_clauses(plan, &change.clauses, &file, &scope)?;

        // A clause that deletes has no new row.
        let mut rows = Vec::new();
        for it in &change.clauses {
            rows.push(self.new_row(&it.action, (&old, targets), &scope).at(it.at)?);
        }
        let mut values = Vec::new();
        for (at, target) in targets.iter().enumerate() {
            let each = rows.iter().map(|row| row.as_ref().map(|it| it[at].clone()));
            values.push(by_clause(&clause, each.collect(), &target.kind)?);
        }
        if let Some(row_id) = row_id {
            // A new row has no id yet, and an updated row gets the sequence number of this commit.
            let is_needed = rows.iter().any(Option::is_some);
            values.extend([
                if is_needed { row_id } else { null(Type::BigInt)? },
                null(Type::BigInt)?,
            ]);
        }
        let is_written =
            rows.iter().map(|row| TypedExpr::constant(row.is_some(), Type::Boolean).map(Some));
        values.extend([
            file,
            position,
            by_clause(&clause, is_written.collect::<Result<_>>()?, &Type::Boolean)?,
        ]);
        self.project(plan, values.into_iter().map(|it| Field::new(None, it)).collect())
    }

    /// The rows that `WHERE` leaves, or the source's rows with those of the table that they match.
    fn matches(&mut self, table: Relation, change: &RowChange) -> Result<Relation> {
        let Some(source) = &change.source else {
            let scope = Scope::new(&table.fields, None, "WHERE");
            let condition =
                change.condition.as_ref().map(|it| self.condition(it, &scope)).transpose()?;
            return Ok(Relation {
                plan: condition.into_iter().try_fold(table.plan, filtered)?,
                fields: table.fields,
            });
        };
        let source = self.relation(source, None)?;
        let (fields, builder) =
            ([table.fields, source.fields].concat(), LogicalPlanBuilder::from(source.plan));
        let scope = Scope::new(&fields, None, "ON");
        let on = change
            .condition
            .as_ref()
            .ok_or_else(|| ErrorCode::Internal.because("MERGE has no ON"))?;
        let plan =
            match change.clauses.iter().any(|it| matches!(it.action, RowAction::Insert { .. })) {
                true => builder.join_on(table.plan, JoinType::Left, [self.truth(on, &scope)?]),
                false => builder.cross_join(table.plan)?.filter(self.condition(on, &scope)?),
            };
        Ok(Relation { plan: plan?.build()?, fields })
    }

    /// Leaves the rows that a clause applies to, and gives the position of the first such clause.
    fn choose_clauses(
        &mut self,
        plan: LogicalPlan,
        clauses: &[MergeClause],
        file: &TypedExpr,
        scope: &Scope<'_>,
    ) -> Result<(LogicalPlan, Expr)> {
        let is_insert = |it: &MergeClause| matches!(it.action, RowAction::Insert { .. });
        if matches!(clauses, [only] if only.condition.is_none() && !is_insert(only)) {
            return Ok((plan, lit(0_i64)));
        }
        let mut first_of = |inserts: bool| {
            let (mut conditions, mut numbers) = (Vec::new(), Vec::new());
            for (number, clause) in
                clauses.iter().enumerate().filter(|it| is_insert(it.1) == inserts)
            {
                conditions.push(
                    clause.condition.as_ref().map_or(Ok(lit(true)), |it| self.truth(it, scope))?,
                );
                numbers.push(TypedExpr::constant(number, Type::BigInt)?);
            }
            numbers.push(null(Type::BigInt)?);
            choice(None, conditions, numbers)
        };
        let mut number = [choice(
            None,
            vec![file.expr.clone().is_null()],
            vec![first_of(true)?, first_of(false)?],
        )?
        .expr];
        let plan = self.extend(plan, &mut number)?;
        let [number] = number;
        self.tracer.selectors.extend(number.try_as_col().map(|it| it.name.clone()));
        Ok((filtered(plan, number.clone().is_not_null())?, number))
    }

    fn new_row(
        &mut self,
        action: &RowAction,
        (old, targets): (&[TypedExpr], &[Target]),
        scope: &Scope<'_>,
    ) -> Result<Option<Vec<TypedExpr>>> {
        match action {
            RowAction::Delete => Ok(None),
            RowAction::Update { columns, values } => {
                let values = self.values_or_defaults(values, scope)?;
                let given = self.assigned("Update", values, targets, Some(columns))?;
                Ok(Some(
                    given
                        .into_iter()
                        .zip(old)
                        .map(|(new, old)| new.unwrap_or_else(|| old.clone()))
                        .collect(),
                ))
            }
            RowAction::Insert { columns, values } => {
                let values = self.values_or_defaults(values, scope)?;
                self.whole_row(values, targets, columns.as_deref()).map(Some)
            }
        }
    }
}

/// Takes a value for each clause, or none where any will do. A value that can fail is worked out only for the rows of its clause.
fn by_clause(clause: &Expr, values: Vec<Option<TypedExpr>>, kind: &Type) -> Result<TypedExpr> {
    let count = values.len();
    let (numbers, mut values): (Vec<_>, Vec<_>) =
        (0_i64..).zip(values).filter_map(|(number, value)| Some((number, value?))).unzip();
    let is_safe = |value: &TypedExpr| {
        values.len() == count || matches!(value.expr, Expr::Column(_) | Expr::Literal(..))
    };
    match values.first() {
        Some(first) if is_safe(first) && values.iter().all(|it| it.expr == first.expr) => {
            Ok(first.clone())
        }
        _ => {
            values.push(null(kind.clone())?);
            choice(None, numbers.into_iter().map(|it| clause.clone().eq(lit(it))).collect(), values)
        }
    }
}

/// For an optimised plan that only filters one table.
pub(crate) fn exact_predicate(mut plan: &LogicalPlan) -> Option<PruningPredicate> {
    let mut filters = Vec::new();
    loop {
        plan = match plan {
            LogicalPlan::Projection(step) => &step.input,
            LogicalPlan::Filter(step) => {
                filters.push(step.predicate.clone());
                &step.input
            }
            LogicalPlan::EmptyRelation(step) if !step.produce_one_row => {
                return Some(PruningPredicate::Any(Vec::new()));
            }
            LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
                filters.extend(scan.filters.iter().cloned());
                return source_as_provider(&scan.source)
                    .ok()?
                    .downcast_ref::<TableScan>()?
                    .exact_predicate(filters);
            }
            _ => return None,
        };
    }
}
