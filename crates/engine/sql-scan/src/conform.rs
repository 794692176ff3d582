//! Makes a column of a file into a column of its table, whose type may have grown since.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{self, CastOptions};
use datafusion::arrow::datatypes::*;
use lakebinder_formats::struct_field_name;
use lakebinder_sql_functions::arrays::{list_of, map_values};
use lakebinder_sql_functions::{ToArrow, Value, cast, json, text, time};
use lakebinder_sql_syntax::{ErrorCode, RowField, Type};

use crate::readers::ReadError;

#[inline]
pub(crate) fn is_named(in_file: &str, name: &str) -> bool {
    match (in_file.as_bytes(), name.as_bytes()) {
        ([first, ..], [other, ..]) if first.is_ascii() && !first.eq_ignore_ascii_case(other) => {
            false
        }
        _ => {
            in_file.eq_ignore_ascii_case(name)
                || !in_file.is_ascii() && in_file.to_lowercase() == name
        }
    }
}

fn by_arrow(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ReadError> {
    Ok(compute::cast_with_options(
        array,
        to,
        &CastOptions { safe: false, ..CastOptions::default() },
    )?)
}

pub(crate) fn conform(array: &ArrayRef, to: &Type) -> Result<ArrayRef, ReadError> {
    use DataType::*;
    let held = to.arrow();
    Ok(match (array.data_type(), to) {
        (Null, _) => new_null_array(&held, array.len()),
        (Dictionary(_, values), _) => conform(&by_arrow(array, values)?, to)?,
        (Utf8 | LargeUtf8, _) => conform(&by_arrow(array, &Utf8View)?, to)?,
        (Binary | LargeBinary, _) => conform(&by_arrow(array, &BinaryView)?, to)?,
        (FixedSizeBinary(_), _) => conform(&by_arrow(array, &Binary)?, to)?,
        (LargeList(item) | FixedSizeList(item, _), _) => {
            conform(&by_arrow(array, &List(Arc::clone(item)))?, to)?
        }
        (BinaryView, Type::Varchar(_) | Type::Char(_)) => {
            let lossy = || {
                map_values(array, (&Type::Binary, &Type::TEXT), |it| {
                    Ok(String::from_utf8_lossy(it.bytes()).into())
                })
            };
            conform(&by_arrow(array, &Utf8View).or_else(|_| lossy())?, to)?
        }
        (Utf8View, Type::Varchar(Some(length)) | Type::Char(length)) => {
            let texts = array.as_string_view();
            let fits = texts.lengths().all(|it| it <= *length)
                && (matches!(to, Type::Varchar(_))
                    || !texts.bytes_iter().any(|it| it.ends_with(b" ")));
            match fits {
                true => Arc::clone(array),
                false => {
                    map_values(
                        array,
                        (&Type::TEXT, to),
                        |it| Ok(text::parse(it.text(), to).into()),
                    )?
                }
            }
        }
        (Timestamp(TimeUnit::Microsecond, _), Type::Timestamp(6)) => Arc::new(
            array
                .as_primitive::<TimestampMicrosecondType>()
                .clone()
                .with_timezone_opt(None::<&str>),
        ),
        (Timestamp(unit, _), Type::Timestamp(digits)) => {
            let counts = by_arrow(array, &Int64)?;
            let micros = |count: i64| match unit {
                TimeUnit::Second => count.saturating_mul(time::SECOND),
                TimeUnit::Millisecond => count.saturating_mul(1000),
                TimeUnit::Microsecond => count,
                TimeUnit::Nanosecond => count.div_euclid(1000),
            };
            Arc::new(
                counts
                    .as_primitive::<Int64Type>()
                    .unary::<_, TimestampMicrosecondType>(|it| time::round(micros(it), *digits)),
            )
        }
        (Timestamp(..), Type::TimestampTz(digits)) => {
            let plain = Type::Timestamp(*digits);
            map_values(&conform(array, &plain)?, (&plain, to), |it| {
                Ok(Value::TimestampTz(it.int(), time::Zone::UTC))
            })?
        }
        (Time64(TimeUnit::Microsecond), Type::Time(_)) => by_arrow(array, &held)?,
        (BinaryView, Type::Uuid) => map_values(array, (&Type::Binary, to), |it| {
            let uuid = uuid::Uuid::from_slice(it.bytes())
                .map_err(|_| ErrorCode::BadData.because("a UUID is not 16 bytes long"))?;
            Ok(uuid.to_string().into())
        })?,
        (List(_), Type::Array(item)) => {
            let list = array.as_list::<i32>();
            list_of(list.offsets().clone(), conform(list.values(), item)?, list.nulls().cloned())
        }
        (Map(..), Type::Map(entry)) => {
            let (map, (key, value)) = (array.as_map(), to.key_and_value());
            let entries = StructArray::try_new(
                entry.arrow_fields(),
                vec![conform(map.keys(), key)?, conform(map.values(), value)?],
                None,
            )?;
            // Rebuilding the maps sorts their entries by key.
            map_values(
                &list_of(map.offsets().clone(), Arc::new(entries), map.nulls().cloned()),
                (to, to),
                |it| Ok(it.clone()),
            )?
        }
        (Struct(fields), Type::Row(members)) => {
            let member = |RowField { name, kind }: &RowField| {
                let name = name.as_deref().unwrap_or_default();
                let position =
                    fields.iter().position(|it| is_named(it.name(), name)).or_else(|| {
                        fields.iter().position(|it| is_named(&struct_field_name(it.name()), name))
                    });
                position.map_or_else(
                    || Ok(new_null_array(&kind.arrow(), array.len())),
                    |at| conform(array.as_struct().column(at), kind),
                )
            };
            let columns = members.iter().map(member).collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(
                to.arrow_fields(),
                columns,
                array.nulls().cloned(),
                array.len(),
            )?)
        }
        (Union(..), Type::Row(_)) => conform(&union_as_struct(array.as_union())?, to)?,
        (own, _) if *own == held && !to.is_nested() => Arc::clone(array),
        (Float32 | Float16, Type::Double | Type::Real)
        | (Date32 | Date64, Type::Date | Type::Timestamp(_))
        | (Utf8View, Type::Binary) => by_arrow(array, &held)?,
        (own, _)
            if (own.is_integer() || own.is_decimal())
                && to.is_number()
                && (own.is_integer() || !to.is_integer()) =>
        {
            by_arrow(array, &held)?
        }
        (Time32(_), Type::Integer | Type::BigInt) => by_arrow(&by_arrow(array, &Int32)?, &held)?,
        (Time64(_) | Duration(_), Type::BigInt) => by_arrow(array, &held)?,
        (own @ (Float16 | Decimal256(..) | Interval(_)), Type::Binary) => {
            let (data, width) = (array.to_data(), own.primitive_width().unwrap_or(0));
            let bytes = |row: usize| {
                data.is_valid(row)
                    .then(|| &data.buffers()[0][(data.offset() + row) * width..][..width])
            };
            Arc::new((0..array.len()).map(bytes).collect::<BinaryViewArray>())
        }
        (own, _) => match natural_type(own) {
            Some(natural)
                if natural != *to
                    && (to.is_text()
                        || cast::exists(&natural, to)
                            && !natural.is_nested()
                            && (natural.is_text()
                                || natural.is_number() == to.is_number() && !to.is_integer())) =>
            {
                converted(&conform(array, &natural)?, &natural, to)?
            }
            natural => {
                return Err(format!(
                    "it has {} where the table has {to}",
                    natural.map_or(own.to_string(), |it| it.to_string())
                )
                .into());
            }
        },
    })
}

/// A crawler makes a column text where files disagree on its type.
fn converted(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef, ReadError> {
    Ok(map_values(array, (from, to), |value| match to {
        _ if to.is_text() && from.is_nested() => {
            let mut out = String::new();
            json::write(&mut out, value, from).map(|()| out.into())
        }
        _ if to.is_text() => {
            Ok(text::parse(&text::render(value, from), to).map(Value::into_owned).into())
        }
        _ => cast::cast(value, from, to),
    })?)
}

/// The type that a crawler would give it.
pub(crate) fn natural_type(kind: &DataType) -> Option<Type> {
    use DataType::*;
    let member =
        |name: String, kind| Some(RowField { name: Some(name), kind: natural_type(kind)? });
    Some(match kind {
        Boolean => Type::Boolean,
        UInt64 => Type::Decimal(20, 0),
        Time32(_) | Time64(_) => Type::BigInt,
        _ if kind.is_integer() => Type::BigInt,
        Float16 | Float32 => Type::Real,
        Float64 => Type::Double,
        Decimal128(precision, scale) => Type::Decimal(*precision, u8::try_from(*scale).ok()?),
        Null | Utf8 | LargeUtf8 | Utf8View => Type::TEXT,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Binary,
        Date32 | Date64 => Type::Date,
        Timestamp(..) => Type::Timestamp(3),
        Dictionary(_, values) => natural_type(values)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            Type::array(natural_type(item.data_type())?)
        }
        Map(entries, _) => Type::Map(natural_type(entries.data_type())?.into()),
        Struct(fields) => Type::Row(
            fields
                .iter()
                .map(|it| member(struct_field_name(it.name()).to_lowercase(), it.data_type()))
                .collect::<Option<_>>()?,
        ),
        _ => return None,
    })
}

/// As Trino shows a union: a tag, and a field for each branch. Avro's null is no branch.
fn union_as_struct(union: &UnionArray) -> Result<ArrayRef, ReadError> {
    let branches: Vec<_> = union
        .fields()
        .iter()
        .filter(|(_, it)| *it.data_type() != DataType::Null)
        .map(|(id, _)| id)
        .collect();
    let tags: Int8Array = union
        .type_ids()
        .iter()
        .map(|id| branches.iter().position(|it| it == id).map(|at| at as i8))
        .collect();
    let mut columns: Vec<(String, ArrayRef)> = vec![("tag".into(), Arc::new(tags.clone()))];
    for (number, id) in branches.iter().enumerate() {
        let rows: UInt32Array = (0..union.len())
            .map(|row| (union.type_id(row) == *id).then(|| union.value_offset(row) as u32))
            .collect();
        columns.push((format!("field{number}"), compute::take(union.child(*id), &rows, None)?));
    }
    let fields =
        columns.iter().map(|(name, it)| Field::new(name, it.data_type().clone(), true)).collect();
    let nulls = NullBuffer::union(tags.nulls(), union.logical_nulls().as_ref());
    Ok(Arc::new(StructArray::try_new(fields, columns.into_iter().map(|it| it.1).collect(), nulls)?))
}
