//! Between Arrow's arrays and single values.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::*;
use datafusion::common::ScalarValue;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};

use super::time::Zone;
use super::{ToArrow, Value};

/// The memory pool does not see a column while it is being built.
const MAX_BUILT_BYTES: usize = 1 << 30;

/// Reads an array that is held as [`arrow`](crate::ToArrow::arrow) says.
pub struct Reader<'a>(Box<dyn Fn(usize) -> Value<'a> + 'a>);

impl<'a> Reader<'a> {
    pub fn new(array: &'a dyn Array, kind: &Type) -> Self {
        fn of<'a, A: ArrayAccessor + 'a>(
            array: A,
            value: impl Fn(A::Item) -> Value<'a> + 'a,
        ) -> Reader<'a> {
            Reader(Box::new(
                move |row| if array.is_null(row) { Value::Null } else { value(array.value(row)) },
            ))
        }
        fn ints<'a, T: ArrowPrimitiveType<Native: Into<i64>>>(array: &'a dyn Array) -> Reader<'a> {
            of(array.as_primitive::<T>(), |number| Value::Int(number.into()))
        }
        match kind {
            Type::Unknown => Self(Box::new(|_| Value::Null)),
            Type::Boolean => of(array.as_boolean(), Value::Bool),
            Type::TinyInt => ints::<Int8Type>(array),
            Type::SmallInt => ints::<Int16Type>(array),
            Type::Integer => ints::<Int32Type>(array),
            Type::BigInt | Type::Time(_) | Type::Months | Type::Millis => ints::<Int64Type>(array),
            Type::Date => ints::<Date32Type>(array),
            Type::Timestamp(_) => ints::<TimestampMicrosecondType>(array),
            Type::Real => of(array.as_primitive::<Float32Type>(), |it| Value::Double(it.into())),
            Type::Double => of(array.as_primitive::<Float64Type>(), Value::Double),
            Type::Decimal(..) => of(array.as_primitive::<Decimal128Type>(), Value::Decimal),
            Type::TimestampTz(_) => of(array.as_primitive::<Decimal128Type>(), |packed| {
                Value::TimestampTz((packed >> 16) as i64, Zone(packed as u16))
            }),
            Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Uuid => {
                of(array.as_string_view(), Value::from)
            }
            Type::Binary | Type::Encoded(_) => {
                of(array.as_binary_view(), |bytes| Value::Bytes(bytes.into()))
            }
            Type::Array(item) | Type::Map(item) => {
                let list = array.as_list::<i32>();
                let (items, offsets) = (Self::new(list.values(), item), list.value_offsets());
                Self(Box::new(move |row| match list.is_null(row) {
                    true => Value::Null,
                    false => {
                        (offsets[row]..offsets[row + 1]).map(|at| items.get(at as usize)).collect()
                    }
                }))
            }
            Type::Row(members) => {
                let columns = array.as_struct().columns().iter().zip(members.iter());
                let readers: Vec<_> =
                    columns.map(|(column, member)| Self::new(column, &member.kind)).collect();
                Self(Box::new(move |row| match array.is_null(row) {
                    true => Value::Null,
                    false => readers.iter().map(|reader| reader.get(row)).collect(),
                }))
            }
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        self.0(row)
    }
}

pub struct Builder {
    kind: Type,
    nulls: NullBufferBuilder,
    values: Values,
    bytes: usize,
}

enum Values {
    Bools(BooleanBufferBuilder),
    Ints(Vec<i64>),
    Doubles(Vec<f64>),
    Wide(Vec<i128>),
    Texts(StringViewBuilder),
    Bytes(BinaryViewBuilder),
    Lists(Vec<usize>, Box<Builder>),
    Rows(Vec<Builder>),
}

impl Builder {
    pub fn new(kind: &Type) -> Self {
        let values = match kind {
            Type::Unknown | Type::Boolean => Values::Bools(BooleanBufferBuilder::new(0)),
            Type::Real | Type::Double => Values::Doubles(Vec::new()),
            Type::Decimal(..) | Type::TimestampTz(_) => Values::Wide(Vec::new()),
            Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Uuid => {
                Values::Texts(StringViewBuilder::with_capacity(0))
            }
            Type::Binary | Type::Encoded(_) => Values::Bytes(BinaryViewBuilder::with_capacity(0)),
            Type::Array(item) | Type::Map(item) => {
                Values::Lists(Vec::new(), Box::new(Self::new(item)))
            }
            Type::Row(members) => {
                Values::Rows(members.iter().map(|it| Self::new(&it.kind)).collect())
            }
            _ => Values::Ints(Vec::new()),
        };
        Self { kind: kind.clone(), nulls: NullBufferBuilder::new(0), values, bytes: 0 }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn push(&mut self, value: &Value<'_>) -> Result<()> {
        self.bytes += value.size();
        if self.bytes > MAX_BUILT_BYTES {
            return ErrorCode::Memory
                .err("The values of one column take over 1 GiB for one batch of rows");
        }
        match (&mut self.values, value) {
            (Values::Ints(numbers), Value::Int(number)) => numbers.push(*number),
            (Values::Doubles(numbers), Value::Double(number)) => numbers.push(*number),
            (Values::Texts(texts), Value::Text(text)) => texts.append_value(text),
            _ => {
                self.append(value);
                return Ok(());
            }
        }
        self.nulls.append_non_null();
        Ok(())
    }

    fn append(&mut self, value: &Value<'_>) {
        self.nulls.append(!value.is_null());
        match (&mut self.values, value) {
            (Values::Bools(truths), _) => truths.append(value.is_true()),
            (Values::Ints(numbers), _) => numbers.push(value.int()),
            (Values::Doubles(numbers), _) => numbers.push(value.double()),
            (Values::Wide(numbers), Value::TimestampTz(instant, zone)) => {
                numbers.push(i128::from(*instant) << 16 | i128::from(zone.0));
            }
            (Values::Wide(numbers), _) => numbers.push(value.exact()),
            (Values::Texts(texts), Value::Null) => texts.append_null(),
            (Values::Texts(texts), _) => texts.append_value(value.text()),
            (Values::Bytes(bytes), Value::Null) => bytes.append_null(),
            (Values::Bytes(bytes), _) => bytes.append_value(value.bytes()),
            (Values::Lists(lengths, items), _) if matches!(self.kind, Type::Map(_)) => {
                // If a key is repeated, its last entry wins.
                let mut entries: Vec<_> =
                    value.list().iter().rev().filter(|it| !it.at(0).is_null()).collect();
                entries.sort_by_key(|entry| entry.at(0));
                entries.dedup_by_key(|entry| entry.at(0));
                lengths.push(entries.len());
                entries.into_iter().for_each(|entry| items.append(entry));
            }
            (Values::Lists(lengths, items), _) => {
                lengths.push(value.list().len());
                value.list().iter().for_each(|item| items.append(item));
            }
            (Values::Rows(members), _) => {
                members.iter_mut().enumerate().for_each(|(at, member)| member.append(value.at(at)));
            }
        }
    }

    pub fn finish(mut self) -> ArrayRef {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        match self.values {
            Values::Bools(mut truths) => Arc::new(BooleanArray::new(truths.finish(), nulls)),
            Values::Ints(numbers) => {
                let wide = Int64Array::new(numbers.into(), nulls);
                match self.kind {
                    Type::TinyInt => Arc::new(wide.unary::<_, Int8Type>(|it| it as i8)),
                    Type::SmallInt => Arc::new(wide.unary::<_, Int16Type>(|it| it as i16)),
                    Type::Integer => Arc::new(wide.unary::<_, Int32Type>(|it| it as i32)),
                    Type::Date => Arc::new(wide.unary::<_, Date32Type>(|it| it as i32)),
                    Type::Timestamp(_) => {
                        Arc::new(wide.reinterpret_cast::<TimestampMicrosecondType>())
                    }
                    _ => Arc::new(wide),
                }
            }
            Values::Doubles(numbers) => {
                // Arrow sorts a NaN with its sign bit set first.
                let wide = Float64Array::new(numbers.into(), nulls);
                let plain = |number: f64| if number.is_nan() { f64::NAN } else { number };
                match self.kind {
                    Type::Real => Arc::new(wide.unary::<_, Float32Type>(|it| plain(it) as f32)),
                    _ => Arc::new(wide.unary::<_, Float64Type>(plain)),
                }
            }
            Values::Wide(numbers) => Arc::new(
                Decimal128Array::new(numbers.into(), nulls).with_data_type(self.kind.arrow()),
            ),
            Values::Texts(mut texts) => Arc::new(texts.finish()),
            Values::Bytes(mut bytes) => Arc::new(bytes.finish()),
            Values::Lists(lengths, items) => {
                list_of(OffsetBuffer::from_lengths(lengths), items.finish(), nulls)
            }
            Values::Rows(members) if members.is_empty() => {
                Arc::new(StructArray::new_empty_fields(rows, nulls))
            }
            Values::Rows(members) => {
                let columns = members.into_iter().map(Self::finish).collect();
                Arc::new(StructArray::new(self.kind.arrow_fields(), columns, nulls))
            }
        }
    }
}

pub fn list_of(
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<datafusion::arrow::buffer::NullBuffer>,
) -> ArrayRef {
    let field = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(Arc::new(field), offsets, items, nulls))
}

pub fn build<'a>(kind: &Type, values: impl IntoIterator<Item = &'a Value<'a>>) -> Result<ArrayRef> {
    let mut builder = Builder::new(kind);
    values.into_iter().try_for_each(|value| builder.push(value))?;
    Ok(builder.finish())
}

/// Applies `change` to each value but NULL.
pub fn map_values(
    array: &dyn Array,
    (from, to): (&Type, &Type),
    change: impl for<'a> Fn(&'a Value<'a>) -> Result<Value<'a>>,
) -> Result<ArrayRef> {
    let (reader, mut builder) = (Reader::new(array, from), Builder::new(to));
    for value in (0..array.len()).map(|row| reader.get(row)) {
        builder.push(&if value.is_null() { Value::Null } else { change(&value)? })?;
    }
    Ok(builder.finish())
}

pub fn scalar(value: &Value<'_>, kind: &Type) -> Result<ScalarValue> {
    Ok(ScalarValue::try_from_array(&build(kind, [value])?, 0)?)
}

/// `None` if the scalar is not held as `kind` is.
pub fn value_of(scalar: &ScalarValue, kind: &Type) -> Option<Value<'static>> {
    let array = scalar.to_array().ok().filter(|array| *array.data_type() == kind.arrow())?;
    Some(Reader::new(&array, kind).get(0).into_owned())
}

pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}
