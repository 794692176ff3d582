//! Our own operations as DataFusion expressions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Datum};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use lakebinder_sql_syntax::{Result, Type};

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

    /// The value of one row, `count` times.
    pub fn repeated(&self, row: usize, count: usize) -> Result<ArrayRef> {
        Ok(ScalarValue::try_from_array(&self.array, self.position(row))?.to_array_of_size(count)?)
    }

    pub fn whole(&self, rows: usize) -> Result<ArrayRef> {
        if self.is_constant { self.repeated(0, rows) } else { Ok(Arc::clone(&self.array)) }
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant)
    }
}

type Run = Box<dyn Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync>;

/// The name and the types must distinguish a kernel from every other, since equality compares only those.
pub(crate) struct Kernel {
    name: String,
    inputs: Vec<Type>,
    result: Type,
    signature: Signature,
    run: Run,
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
    pub fn running(
        self,
        run: impl Fn(&[Operand], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> TypedExpr {
        let (mut exprs, inputs): (Vec<_>, Vec<_>) =
            self.arguments.into_iter().map(|it| (it.expr, it.kind)).unzip();
        exprs.extend(self.captures);
        let folded = || {
            let constant = |expr: &Expr| {
                Some(Operand { array: expr.as_literal()?.to_array().ok()?, is_constant: true })
            };
            let operands: Vec<_> = exprs.iter().map(constant).collect::<Option<_>>()?;
            ScalarValue::try_from_array(&run(&operands, 1).ok()?, 0).ok()
        };
        if let Some(constant) = (!self.is_volatile).then(folded).flatten() {
            return TypedExpr { expr: lit(constant), kind: self.result };
        }
        let volatility =
            if self.is_volatile { Volatility::Volatile } else { Volatility::Immutable };
        let signature = match exprs.len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        let kernel = Kernel {
            name: self.name,
            inputs,
            result: self.result.clone(),
            signature,
            run: Box::new(run),
        };
        TypedExpr { expr: ScalarUDF::new_from_impl(kernel).call(exprs), kind: self.result }
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.result.arrow())
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        let mut operands = call.args.into_iter().map(Operand::of).collect::<Result<Vec<_>>>()?;
        // The optimiser sometimes leaves a NULL without a type, or text in another layout.
        for (operand, wanted) in operands.iter_mut().zip(self.inputs.iter().map(Type::arrow)) {
            if *operand.array.data_type() != wanted {
                operand.array = compute::cast(&operand.array, &wanted)?;
            }
        }
        let is_deterministic = self.signature.volatility != Volatility::Volatile;
        Ok(if call.number_rows == 0 {
            ColumnarValue::Array(arrays::build(&self.result, [])?)
        } else if is_deterministic && operands.iter().all(|operand| operand.is_constant) {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&(self.run)(&operands, 1)?, 0)?)
        } else {
            ColumnarValue::Array((self.run)(&operands, call.number_rows)?)
        })
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.inputs, &self.result) == (&other.name, &other.inputs, &other.result)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.name, self.inputs)
    }
}
