//! A sum of exact numbers that notices overflow, where DataFusion's wraps around.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;
use lakebinder_sql_syntax::{ErrorCode, SqlError, Type};

use crate::types::decimal;

/// The sentinel that a sum keeps once it has overflowed. No decimal has so many digits.
const OVERFLOWED: i128 = i128::MIN;

/// Takes decimals, and gives one that may have too many digits.
#[derive(Debug, PartialEq, Eq, Hash)]
struct ExactSum(Signature);

pub(crate) fn exact_sum() -> Arc<AggregateUDF> {
    Arc::new(ExactSum(Signature::any(1, Volatility::Immutable)).into())
}

/// Fails if one of the sums does not fit `result`, which is a decimal or a bigint.
pub(crate) fn checked_sum(array: &ArrayRef, result: &Type) -> Result<ArrayRef, SqlError> {
    let sums = array.as_primitive::<Decimal128Type>();
    if *result == Type::BigInt {
        let narrow = |sum| {
            i64::try_from(sum)
                .map_err(|_| ErrorCode::OutOfRange.because("bigint overflow in a sum"))
        };
        return Ok(Arc::new(sums.try_unary::<_, Int64Type, _>(narrow)?));
    }
    let limit = decimal::power(38).unsigned_abs();
    decimal::overflow(
        sums.iter().flatten().all(|sum| sum.unsigned_abs() < limit).then(|| Arc::clone(array)),
    )
}

/// A sum that has overflowed stays so.
#[inline]
pub fn add_exactly(sum: &mut i128, number: i128) {
    let is_sound = *sum != OVERFLOWED && number != OVERFLOWED;
    *sum = sum.checked_add(number).filter(|_| is_sound).unwrap_or(OVERFLOWED);
}

fn scale_of(kind: &DataType) -> i8 {
    if let DataType::Decimal128(_, scale) = kind { *scale } else { 0 }
}

impl AggregateUDFImpl for ExactSum {
    fn name(&self) -> &str {
        "exact_sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, inputs: &[DataType]) -> Result<DataType> {
        Ok(DataType::Decimal128(38, scale_of(&inputs[0])))
    }

    fn state_fields(&self, call: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        Ok(vec![Field::new(format!("{}[sum]", call.name), call.return_type().clone(), true).into()])
    }

    fn accumulator(&self, call: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Total { sum: 0, count: 0, scale: scale_of(call.return_type()) }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(PrimitiveGroupsAccumulator::<Decimal128Type, _>::new(
            call.return_type(),
            add_exactly,
        )))
    }
}

#[derive(Debug)]
struct Total {
    sum: i128,
    count: i64,
    scale: i8,
}

impl Total {
    fn take(&mut self, values: &[ArrayRef], direction: i64) -> Result<()> {
        for number in values[0].as_primitive::<Decimal128Type>().iter().flatten() {
            add_exactly(&mut self.sum, if direction < 0 { number.wrapping_neg() } else { number });
            self.count += direction;
        }
        Ok(())
    }
}

impl Accumulator for Total {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.take(values, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.take(states, 1)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.take(values, -1)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Decimal128((self.count > 0).then_some(self.sum), 38, self.scale))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
