//! Our own operations as DataFusion expressions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Datum};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility, lit,
};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_syntax::{Result, Type};
use serde::{Deserialize, Serialize};

use crate::aggregates::{checked_sum, of_ranks, ranks};
use crate::choice::run_choice;
use crate::compiled::{CompiledExpr, run_lazily, run_try};
use crate::operators::{
    run_arithmetic, run_cast, run_comparison, run_finite_arithmetic, run_identity, run_member,
    run_trim,
};
use crate::scalar::RowFunction;
use crate::types::{ToArrow, Value, arrays};

/// An expression that gives values of exactly [`arrow`](crate::ToArrow::arrow).
#[derive(Clone, Debug)]
pub struct TypedExpr {
    pub expr: Expr,
    pub kind: Type,
}

impl TypedExpr {
    pub fn constant<'a>(value: impl Into<Value<'a>>, kind: Type) -> Result<Self> {
        Ok(Self { expr: lit(arrays::scalar(&value.into(), &kind)?), kind })
    }

    pub fn boolean(expr: Expr) -> Self {
        Self { expr, kind: Type::Boolean }
    }

    pub fn value(&self) -> Option<Value<'static>> {
        arrays::value_of(self.expr.as_literal()?, &self.kind)
    }
}

/// One argument for a batch of rows.
#[derive(Clone)]
pub struct Operand {
    pub array: ArrayRef,
    /// Whether the array has one value, which holds for every row.
    pub is_constant: bool,
}

impl Operand {
    pub fn of(value: ColumnarValue) -> Result<Self> {
        let is_constant = matches!(value, ColumnarValue::Scalar(_));
        Ok(Self { array: value.into_array(1)?, is_constant })
    }

    #[inline]
    pub fn position(&self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    /// The value of one row, as a constant.
    pub fn at(&self, row: usize) -> Self {
        Self { array: self.array.slice(self.position(row), 1), is_constant: true }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        if self.is_constant { self.clone() } else { self.array.slice(start, rows).into() }
    }

    pub fn whole(&self, rows: usize) -> Result<ArrayRef> {
        match self.is_constant {
            true => Ok(ScalarValue::try_from_array(&self.array, 0)?.to_array_of_size(rows)?),
            false => Ok(Arc::clone(&self.array)),
        }
    }
}

impl From<ArrayRef> for Operand {
    fn from(array: ArrayRef) -> Self {
        Self { array, is_constant: false }
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant)
    }
}

/// What a kernel computes. It is data, so that a plan can go to another process.
#[derive(Clone, Serialize, Deserialize)]
pub enum Operation {
    Cast {
        is_try: bool,
    },
    Identity,
    Choice,
    Compare(Comparison),
    Arithmetic(char),
    FiniteArithmetic(char),
    Member(usize),
    Function(RowFunction),
    Try(Arc<CompiledExpr>),
    /// AND or OR, whose right side may fail on the rows that the left side decides.
    Lazy {
        is_and: bool,
        right: Arc<CompiledExpr>,
    },
    /// Fails if a sum has overflowed.
    CheckedSum,
    /// From a double to an integer that sorts alike, and back. Each holds the integer that stands for NaN.
    Rank(i64),
    OfRank(i64),
    WithoutTrailingBlanks,
    AlwaysTrue,
    Unchanged,
}

/// The name and the types must distinguish a kernel from every other, since equality compares only those.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KernelSpec {
    name: String,
    inputs: Vec<Type>,
    result: Type,
    operation: Operation,
    is_volatile: bool,
}

pub(crate) struct Kernel {
    pub spec: KernelSpec,
    signature: Signature,
}

impl KernelSpec {
    fn run(&self, operands: &[Operand], rows: usize) -> Result<ArrayRef> {
        let (inputs, result) = (&self.inputs[..], &self.result);
        match &self.operation {
            Operation::Cast { is_try } => run_cast(&operands[0], (&inputs[0], result), *is_try),
            Operation::Choice => run_choice(operands, rows),
            Operation::Identity => run_identity(&operands[0], result),
            Operation::Compare(comparison) => {
                Ok(run_comparison(*comparison, operands, &inputs[0], rows))
            }
            Operation::Arithmetic(sign) => run_arithmetic(*sign, operands, inputs, result, rows),
            Operation::FiniteArithmetic(sign) => {
                run_finite_arithmetic(*sign, operands, result, rows)
            }
            Operation::Member(position) => run_member(&operands[0], *position),
            Operation::Function(function) => {
                function.run(operands, inputs, result, rows, self.is_volatile)
            }
            Operation::Try(body) => run_try(body, operands, rows, result),
            Operation::Lazy { is_and, right } => run_lazily(*is_and, right, operands, rows),
            Operation::CheckedSum => checked_sum(&operands[0].array, result),
            Operation::Rank(of_nan) => Ok(ranks(&operands[0].array, *of_nan)),
            Operation::OfRank(of_nan) => Ok(of_ranks(&operands[0].array, *of_nan)),
            Operation::WithoutTrailingBlanks => run_trim(&operands[0], result),
            Operation::AlwaysTrue => Ok(Arc::new(BooleanArray::from(vec![true; rows]))),
            Operation::Unchanged => operands[0].whole(rows),
        }
    }

    pub fn named(self, name: String) -> Self {
        Self { name, ..self }
    }

    pub fn into_function(self) -> ScalarUDF {
        let volatility =
            if self.is_volatile { Volatility::Volatile } else { Volatility::Immutable };
        let arities = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
        Kernel { spec: self, signature: Signature::one_of(arities, volatility) }.into()
    }
}

pub struct KernelCall {
    pub name: String,
    pub arguments: Vec<TypedExpr>,
    /// What its lambdas take from their row. They follow the arguments.
    pub captures: Vec<Expr>,
    pub result: Type,
    pub is_volatile: bool,
}

impl KernelCall {
    pub fn new(name: impl Into<String>, arguments: Vec<TypedExpr>, result: Type) -> Self {
        Self { name: name.into(), arguments, captures: Vec::new(), result, is_volatile: false }
    }

    /// Folds constant arguments at once. If that fails the call is kept, since no row may ever evaluate it.
    pub fn of(self, operation: Operation) -> TypedExpr {
        let Self { name, arguments, captures, result, is_volatile } = self;
        let (mut exprs, inputs): (Vec<_>, Vec<_>) =
            arguments.into_iter().map(|it| (it.expr, it.kind)).unzip();
        exprs.extend(captures);
        let spec = KernelSpec { name, inputs, result: result.clone(), operation, is_volatile };
        let folded = || {
            let constant = |expr: &Expr| {
                Some(Operand { array: expr.as_literal()?.to_array().ok()?, is_constant: true })
            };
            let operands: Vec<_> = exprs.iter().map(constant).collect::<Option<_>>()?;
            ScalarValue::try_from_array(&spec.run(&operands, 1).ok()?, 0).ok()
        };
        match (!is_volatile).then(folded).flatten() {
            Some(constant) => TypedExpr { expr: lit(constant), kind: result },
            None => TypedExpr { expr: spec.into_function().call(exprs), kind: result },
        }
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.spec.result.arrow())
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        let mut operands = call.args.into_iter().map(Operand::of).collect::<Result<Vec<_>>>()?;
        // The optimiser sometimes leaves a NULL without a type, or text in another layout.
        for (operand, wanted) in operands.iter_mut().zip(self.spec.inputs.iter().map(Type::arrow)) {
            if *operand.array.data_type() != wanted {
                operand.array = compute::cast(&operand.array, &wanted)?;
            }
        }
        let is_deterministic = !self.spec.is_volatile;
        Ok(if call.number_rows == 0 {
            ColumnarValue::Array(arrays::build(&self.spec.result, [])?)
        } else if is_deterministic && operands.iter().all(|operand| operand.is_constant) {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&self.spec.run(&operands, 1)?, 0)?)
        } else {
            ColumnarValue::Array(self.spec.run(&operands, call.number_rows)?)
        })
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.spec.name, &self.spec.inputs, &self.spec.result)
            == (&other.spec.name, &other.spec.inputs, &other.spec.result)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.spec.name.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.spec.name, self.spec.inputs)
    }
}
