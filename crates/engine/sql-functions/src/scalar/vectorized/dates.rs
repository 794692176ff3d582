//! Functions of dates, and of timestamps without a zone.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use lakebinder_sql_syntax::Type;

use super::Batch;
use super::texts::written;
use crate::date_formats::{DateFormat, Unit};
use crate::kernel::Operand;
use crate::types::Value;
use crate::types::arrays::Builder;
use crate::types::time::{self, DAY, Moment, SECOND};

/// Within this distance of 1970 every time is valid, and no sum or difference of two overflows.
const MAX_MICROS: u64 = 30_000 * 365 * DAY as u64;

/// `None` unless every value is near enough.
fn near(micros: Int64Array) -> Option<Int64Array> {
    (!micros.values().iter().fold(false, |any, it| any | (it.unsigned_abs() > MAX_MICROS)))
        .then_some(micros)
}

/// Of a date, a timestamp or an interval of days and less.
fn micros(array: &ArrayRef, kind: &Type) -> Option<Int64Array> {
    near(match kind {
        Type::Date => {
            array.as_primitive::<Date32Type>().unary(|days| i64::from(days).saturating_mul(DAY))
        }
        Type::Timestamp(_) => array.as_primitive::<TimestampMicrosecondType>().reinterpret_cast(),
        Type::Millis => {
            array.as_primitive::<Int64Type>().unary(|millis| millis.saturating_mul(1000))
        }
        _ => return None,
    })
}

fn of_micros(micros: Int64Array, kind: &Type) -> Option<ArrayRef> {
    let micros = near(micros)?;
    Some(match kind {
        Type::Date => Arc::new(micros.unary::<_, Date32Type>(|it| it.div_euclid(DAY) as i32)),
        Type::Timestamp(digits) => {
            Arc::new(micros.unary::<_, TimestampMicrosecondType>(|it| time::round(it, *digits)))
        }
        _ => return None,
    })
}

pub(crate) fn cast(array: &ArrayRef, from: &Type, to: &Type) -> Option<ArrayRef> {
    match (from, to) {
        (Type::Date | Type::Timestamp(_), Type::Date | Type::Timestamp(_)) => {
            of_micros(micros(array, from)?, to)
        }
        (Type::Date | Type::Timestamp(_), Type::Varchar(None)) => {
            written(&micros(array, from)?, |micros, out| {
                Moment::of(&Value::Int(micros), &Type::Timestamp(6))
                    .ok()
                    .map(|it| it.write(from, out))
            })
        }
        _ => None,
    }
}

/// The length of a unit in microseconds, if that never changes, and the unit suits the type.
fn unit_length(batch: Batch<'_>, kind: &Type) -> Option<i64> {
    match Unit::named(batch.constant(0)?.text())? {
        Unit::Micros(length) if *kind != Type::Date => Some(length),
        Unit::Days(days) => Some(days * DAY),
        _ => None,
    }
}

fn format_of(batch: Batch<'_>) -> Option<DateFormat> {
    let parse = match batch.names {
        "date_format" | "date_parse" => DateFormat::mysql,
        "format_datetime" | "parse_datetime" => DateFormat::java,
        _ => return None,
    };
    parse(batch.constant(1)?.text()).ok()
}

/// A length of time in microseconds within which the function gives one result for a timestamp.
pub fn resolution(batch: Batch<'_>) -> Option<i64> {
    let unit = match batch.names {
        "year" | "quarter" | "month" | "week week_of_year" | "year_of_week yow"
        | "day day_of_month" | "day_of_week dow" | "day_of_year doy" | "last_day_of_month" => {
            Unit::Days(1)
        }
        "date_trunc" => Unit::named(batch.constant(0)?.text()).filter(|it| *it > Unit::Days(1))?,
        _ => format_of(batch).filter(|it| !it.has_half_days())?.unit(),
    };
    Some(if let Unit::Micros(length) = unit { length } else { DAY })
}

/// `combine` takes the microseconds of two arguments, of which one may be a constant.
fn combined(
    batch: Batch<'_>,
    first: usize,
    combine: impl Fn(i64, i64) -> i64,
) -> Option<Int64Array> {
    let side = |at: usize| {
        micros(
            &batch.operands.get(at).and_then(|it| Operand::whole(it, batch.rows).ok())?,
            &batch.types[at],
        )
    };
    binary(&side(first)?, &side(first + 1)?, combine).ok()
}

pub(super) fn run(batch: Batch<'_>) -> Option<ArrayRef> {
    let column = |at: usize| {
        micros(batch.column(at)?, batch.types.get(at).filter(|it| **it != Type::Millis)?)
    };
    let numbers = |all: Int64Array| Some(Arc::new(all) as ArrayRef);
    match (batch.names, batch.types) {
        ("hour", _) => numbers(column(0)?.unary(|it| it.rem_euclid(DAY) / (3600 * SECOND))),
        ("minute", _) => {
            numbers(column(0)?.unary(|it| it.rem_euclid(3600 * SECOND) / (60 * SECOND)))
        }
        ("second", _) => numbers(column(0)?.unary(|it| it.rem_euclid(60 * SECOND) / SECOND)),
        ("to_milliseconds", _) => batch.column(0).cloned(),
        ("to_unixtime", _) => {
            Some(Arc::new(column(0)?.unary::<_, Float64Type>(|it| it as f64 / 1e6)))
        }
        ("date_trunc", [_, kind]) => {
            let length = unit_length(batch, kind).filter(|it| *it <= DAY)?;
            of_micros(column(1)?.unary(|it| it - it.rem_euclid(length)), kind)
        }
        ("date_add", [_, _, kind]) => {
            let distance = unit_length(batch, kind)?.checked_mul(batch.constant(1)?.int())?;
            of_micros(column(2)?.unary(|it| it.saturating_add(distance)), kind)
        }
        ("date_diff", [_, kind, _]) => {
            let length = unit_length(batch, kind)?;
            numbers(combined(batch, 1, |from, to| (to - from) / length)?)
        }
        ("+" | "-", [kind @ (Type::Date | Type::Timestamp(_)), Type::Millis]) => {
            let direction = if batch.names == "+" { 1 } else { -1 };
            let is_whole = *kind != Type::Date || batch.constant(1)?.int() % (DAY / 1000) == 0;
            of_micros(
                combined(batch, 0, |time, length| time + direction * length)
                    .filter(|_| is_whole)?,
                kind,
            )
        }
        ("-", [Type::Date | Type::Timestamp(_), Type::Date | Type::Timestamp(_)]) => {
            numbers(combined(batch, 0, |to, from| time::round(to - from, 3) / 1000)?)
        }
        ("date_format" | "format_datetime", _) => {
            let format = format_of(batch)?;
            written(&column(0)?, |micros, out| {
                Moment::of(&Value::Int(micros), &Type::Timestamp(6))
                    .ok()
                    .map(|it| format.write(it, out))
            })
        }
        ("date_parse" | "parse_datetime", _) => {
            let (format, mut all) = (format_of(batch)?, Builder::new(batch.result));
            for text in batch.column(0)?.as_string_view() {
                all.push(
                    &text.map_or(Some(Value::Null), |it| {
                        Some(format.read(it)?.value(batch.result))
                    })?,
                )
                .ok()?;
            }
            Some(all.finish())
        }
        _ => None,
    }
}
