//! UNION, INTERSECT and EXCEPT.

use std::sync::Arc;

use datafusion::functions_aggregate::expr_fn::sum;
use datafusion::logical_expr::{LogicalPlan, Projection, Union, lit};
use lakebinder_sql_functions::operators::{cast, common_type};
use lakebinder_sql_functions::{Helper, TypedExpr};
use lakebinder_sql_syntax::ast::SetOperator;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use super::aggregation::Groups;
use super::{Field, Planner, Relation, column, filtered};

impl Planner<'_> {
    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        keeps_all: bool,
        mut parts: Vec<Relation>,
    ) -> Result<Relation> {
        if operator == SetOperator::Union {
            let all = self.union(parts)?;
            return if keeps_all { Ok(all) } else { self.distinct(all, &mut []) };
        }
        // Count how often each row is on each side. DataFusion's own joins ignore how often.
        for (side, part) in parts.iter_mut().enumerate() {
            let marks = [0, 1]
                .map(|own| TypedExpr { expr: lit(i64::from(own == side)), kind: Type::BigInt });
            part.fields.extend(marks.map(|mark| Field::new(None, mark)));
        }
        let Relation { plan, mut fields } = self.union(parts)?;
        let counts =
            fields.split_off(fields.len() - 2).into_iter().map(|mark| sum(mark.value.expr));
        let mut exprs: Vec<_> =
            counts.chain(fields.iter().map(|it| it.value.expr.clone())).collect();
        let plan = self.aggregate(
            plan,
            &[],
            Groups::by_all(fields.iter().map(|it| it.value.clone())),
            &mut exprs,
        )?;
        fields.iter_mut().zip(exprs.split_off(2)).for_each(|(field, expr)| field.value.expr = expr);
        let (left, right) = (exprs[0].clone(), exprs[1].clone());
        let copies = match (operator, keeps_all) {
            (SetOperator::Intersect, false) => {
                return self.project(
                    filtered(plan, left.gt(lit(0_i64)).and(right.gt(lit(0_i64))))?,
                    fields,
                );
            }
            (_, false) => return self.project(filtered(plan, right.eq(lit(0_i64)))?, fields),
            (SetOperator::Intersect, true) => {
                datafusion::logical_expr::when(left.clone().lt(right.clone()), left)
                    .otherwise(right)?
            }
            (_, true) => left - right,
        };
        let copies = Helper::Copies
            .call(vec![TypedExpr { expr: copies, kind: Type::BigInt }], Type::array(Type::Boolean));
        let (plan, _) = self.unnest_one(plan, copies, false)?;
        self.project(plan, fields)
    }

    fn union(&mut self, mut parts: Vec<Relation>) -> Result<Relation> {
        let width = parts[0].fields.len();
        if parts.iter().any(|part| part.fields.len() != width) {
            return ErrorCode::TypeMismatch
                .err("The queries of a set operation have different numbers of columns");
        } else if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        for at in 0..width {
            let column =
                self.alike(parts.iter().map(|part| part.fields[at].value.clone()).collect())?;
            parts.iter_mut().zip(column).for_each(|(part, value)| part.fields[at].value = value);
        }
        let (mut fields, mut names) = (Vec::new(), Vec::new());
        for (position, first) in parts[0].fields.iter().enumerate() {
            let kinds = parts.iter().map(|part| &part.fields[position].value.kind);
            let kind = common_type(kinds, &format!("Column {} of a set operation", position + 1))?;
            names.push(self.symbol(first.name.as_deref().unwrap_or("expr")));
            fields.push(Field::new(
                first.name.clone(),
                TypedExpr { expr: column(&names[position]), kind },
            ));
        }
        let input = |part: Relation| {
            let values = part.fields.into_iter().zip(&fields).zip(&names);
            let exprs = values.map(|((own, common), name)| {
                Ok(cast(own.value, &common.value.kind)?.expr.alias(name))
            });
            Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(
                exprs.collect::<Result<_>>()?,
                part.plan.into(),
            )?)))
        };
        let inputs = parts.into_iter().map(input).collect::<Result<_>>()?;
        Ok(Relation { plan: LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?), fields })
    }
}
