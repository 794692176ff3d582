//! Expressions that a kernel evaluates itself: lambdas, `try`, and the right side of AND and OR.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array,
};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use lakebinder_sql_syntax::{Result, SqlError, Type};

use crate::kernel::{KernelCall, Operand, TypedExpr};
use crate::types::{ToArrow, arrays};

/// Takes its parameters, then what it has captured, as the columns `$0`, `$1` and so on.
pub struct CompiledExpr {
    expr: Expr,
    compiled: OnceLock<Result<Arc<dyn PhysicalExpr>>>,
}

fn input(position: usize) -> Expr {
    Expr::Column(Column::new_unqualified(format!("${position}")))
}

impl CompiledExpr {
    /// Also returns the parts of `body` that only the query around it can work out. `groups` are
    /// among those.
    pub fn new(body: Expr, parameters: &[Expr], groups: &[Expr]) -> Result<(Self, Vec<Expr>)> {
        let mut inputs = parameters.to_vec();
        let expr = body.transform_down(|part| {
            use Expr::*;
            let is_outside = matches!(
                part,
                Column(_)
                    | OuterReferenceColumn(..)
                    | AggregateFunction(_)
                    | WindowFunction(_)
                    | ScalarSubquery(_)
                    | Exists(_)
                    | InSubquery(_)
            );
            if !is_outside && !groups.contains(&part) {
                return Ok(Transformed::no(part));
            }
            let position = inputs.iter().position(|known| *known == part).unwrap_or_else(|| {
                inputs.push(part);
                inputs.len() - 1
            });
            Ok(Transformed::new(input(position), true, TreeNodeRecursion::Jump))
        })?;
        let compiled = Self { expr: short_circuited(expr.data)?, compiled: OnceLock::new() };
        Ok((compiled, inputs.split_off(parameters.len())))
    }

    /// For the name of its kernel.
    pub fn label(&self) -> String {
        let mut hasher = DefaultHasher::new();
        format!("{:?}", self.expr).hash(&mut hasher);
        let shown = lakebinder_model::excerpt(&self.expr.to_string());
        format!("{{{shown} #{:016x}}}", hasher.finish())
    }

    pub fn is_volatile(&self) -> bool {
        self.expr.is_volatile()
    }

    fn prepare(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
    ) -> Result<(&dyn PhysicalExpr, RecordBatch)> {
        let field = |(position, column): (usize, &ArrayRef)| {
            Field::new(format!("${position}"), column.data_type().clone(), true)
        };
        let schema =
            Arc::new(Schema::new(columns.iter().enumerate().map(field).collect::<Vec<_>>()));
        let compiled = self.compiled.get_or_init(|| {
            Ok(create_physical_expr(
                &self.expr,
                &DFSchema::try_from(Arc::clone(&schema))?,
                &ExecutionProps::new(),
            )?)
        });
        Ok((
            &**compiled.as_ref().map_err(SqlError::clone)?,
            arrays::batch_of(schema, columns, rows)?,
        ))
    }

    pub fn evaluate(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let (compiled, batch) = self.prepare(columns, rows)?;
        Ok(compiled.evaluate(&batch)?.into_array(rows)?)
    }
}

fn whole(operands: &[Operand], rows: usize) -> Result<Vec<ArrayRef>> {
    operands.iter().map(|operand| operand.whole(rows)).collect()
}

/// Trino's `try`.
pub fn null_on_failure(body: TypedExpr, groups: &[Expr]) -> Result<TypedExpr> {
    fn attempt(
        body: &CompiledExpr,
        columns: &[ArrayRef],
        rows: usize,
        kind: &Type,
    ) -> Result<ArrayRef> {
        match body.evaluate(columns.to_vec(), rows) {
            Err(error) if error.code.is_caught_by_try() && rows == 1 => {
                Ok(new_null_array(&kind.arrow(), 1))
            }
            Err(error) if error.code.is_caught_by_try() => {
                let half = |start, count| {
                    let part: Vec<_> =
                        columns.iter().map(|column| column.slice(start, count)).collect();
                    attempt(body, &part, count, kind)
                };
                Ok(compute::concat(&[&half(0, rows / 2)?, &half(rows / 2, rows - rows / 2)?])?)
            }
            outcome => outcome,
        }
    }
    let ((compiled, captures), kind) = (CompiledExpr::new(body.expr, &[], groups)?, body.kind);
    let call = KernelCall::new(format!("try{}", compiled.label()), Vec::new(), kind.clone());
    let call = KernelCall { captures, is_volatile: compiled.is_volatile(), ..call };
    Ok(call.running(move |operands, rows| attempt(&compiled, &whole(operands, rows)?, rows, &kind)))
}

/// DataFusion evaluates both sides for all rows, so `x <> 0 AND 1 / x > 0` would fail.
pub fn short_circuited(expr: Expr) -> Result<Expr> {
    let can_fail = |expr: &Expr| expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_))));
    let rewritten = expr.transform_down(|part| match part {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if can_fail(&right)? =>
        {
            Ok(Transformed::yes(lazily(*left, op == Operator::And, *right)?))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(rewritten?.data)
}

fn lazily(left: Expr, is_and: bool, right: Expr) -> Result<Expr> {
    let (right, captures) = CompiledExpr::new(right, &[], &[])?;
    let name = format!("{}{}", if is_and { "and" } else { "or" }, right.label());
    let call = KernelCall::new(name, vec![TypedExpr::boolean(left)], Type::Boolean);
    let call = KernelCall { captures, is_volatile: right.is_volatile(), ..call };
    let run = move |operands: &[Operand], rows| {
        let left = operands[0].whole(rows)?;
        let (compiled, batch) = right.prepare(whole(&operands[1..], rows)?, rows)?;
        let right = compiled.evaluate(&batch).or_else(|_| {
            let undecided: BooleanArray =
                left.as_boolean().iter().map(|it| Some(it != Some(!is_and))).collect();
            compiled.evaluate_selection(&batch, &undecided)
        })?;
        let right = compute::cast(&right.into_array(rows)?, left.data_type())?;
        let combine = if is_and { compute::and_kleene } else { compute::or_kleene };
        Ok(Arc::new(combine(left.as_boolean(), right.as_boolean())?) as ArrayRef)
    };
    Ok(call.running(run).expr)
}
