//! `CASE` between two numbers that are already there, for which DataFusion would filter both and merge them.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, downcast_primitive_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Case, Expr, ExprSchemable};
use lakebinder_sql_syntax::{Result, Type};

use crate::kernel::{KernelCall, Operand, Operation, TypedExpr};

/// For an expression that has been optimised, in which a column cannot turn into something that may fail.
pub fn with_choices(expr: Expr, input: &DFSchema) -> Result<Expr> {
    let rewritten = expr.transform_up(|part| {
        Ok(choice(&part, input).map_or(Transformed::no(part), Transformed::yes))
    });
    Ok(rewritten?.data)
}

fn choice(expr: &Expr, input: &DFSchema) -> Option<Expr> {
    let Expr::Case(Case { expr: None, when_then_expr, else_expr: Some(otherwise) }) = expr else {
        return None;
    };
    let [(condition, then)] = &when_then_expr[..] else { return None };
    let kind_of = |it: &Expr| {
        let is_plain =
            matches!(it, Expr::Column(_)) || it.as_literal().is_some_and(|it| !it.is_null());
        match is_plain.then(|| it.get_type(input).ok())?? {
            DataType::Int32 => Some(Type::Integer),
            DataType::Int64 => Some(Type::BigInt),
            DataType::Float64 => Some(Type::Double),
            DataType::Decimal128(digits, scale) => {
                Some(Type::Decimal(digits, scale.try_into().ok()?))
            }
            _ => None,
        }
    };
    let kind = kind_of(then).filter(|it| Some(it) == kind_of(otherwise).as_ref())?;
    (condition.get_type(input).ok()? == DataType::Boolean).then_some(())?;
    let values =
        [then, otherwise].map(|it| TypedExpr { expr: Expr::clone(it), kind: kind.clone() });
    let operands = [TypedExpr::boolean(Expr::clone(condition))].into_iter().chain(values).collect();
    Some(KernelCall::new("if".to_owned(), operands, kind).of(Operation::Choice).expr)
}

pub(crate) fn run_choice(operands: &[Operand], rows: usize) -> Result<ArrayRef> {
    let (condition, then, otherwise) =
        (operands[0].whole(rows)?, operands[1].whole(rows)?, operands[2].whole(rows)?);
    let holds = condition.as_boolean().values() & &valid_rows(&*condition);
    let (then, otherwise) = (&*then, &*otherwise);
    Ok(downcast_primitive_array!(
        (then, otherwise) => Arc::new(chosen(&holds, then, otherwise)),
        _ => zip(condition.as_boolean(), &then, &otherwise)?
    ))
}

fn valid_rows(array: &dyn Array) -> BooleanBuffer {
    array.nulls().map_or_else(|| BooleanBuffer::new_set(array.len()), |it| it.inner().clone())
}

fn chosen<T: ArrowPrimitiveType>(
    holds: &BooleanBuffer,
    then: &PrimitiveArray<T>,
    otherwise: &PrimitiveArray<T>,
) -> PrimitiveArray<T> {
    let mut values = otherwise.values().to_vec();
    holds.set_indices().for_each(|row| values[row] = then.values()[row]);
    let valid = &(holds & &valid_rows(then)) | &(&!holds & &valid_rows(otherwise));
    let nulls = Some(NullBuffer::new(valid)).filter(|it| it.null_count() > 0);
    PrimitiveArray::new(values.into(), nulls).with_data_type(then.data_type().clone())
}
