//! Constants.

use lakebinder_model::excerpt;

use crate::error::{Fault, Result};
use crate::functions::kernel::Typed;
use crate::types::json::Json;
use crate::types::{Type, Value, decimal, text, time};

/// A fraction is a double, as in Athena.
pub(super) fn number(written: &str) -> Result<Typed> {
    match written.parse::<i64>() {
        Ok(number) if i32::try_from(number).is_ok() => Typed::constant(number, Type::Integer),
        Ok(number) => Typed::constant(number, Type::BigInt),
        Err(_) => {
            typed(if written.contains(['.', 'e', 'E']) { "double" } else { "decimal" }, written)
        }
    }
}

pub(super) fn string(text: &str) -> Result<Typed> {
    Typed::constant(text, Type::Varchar(Some(text.chars().count() as u32)))
}

pub(super) fn typed(name: &str, written: &str) -> Result<Typed> {
    let invalid = || {
        Fault::InvalidLiteral.because(format!(
            "'{}' is not a valid {} literal",
            excerpt(written),
            name.to_uppercase()
        ))
    };
    let kind = match name {
        "x" => {
            return Typed::constant(
                hex::decode(written.replace(' ', "")).map_err(|_| invalid())?,
                Type::Binary,
            );
        }
        "json" => {
            return Typed::constant(
                Json::parse(written).map_err(|_| invalid())?.compact(true)?,
                Type::Json,
            );
        }
        "decimal" => {
            let scale =
                written.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(39) as u8);
            let digits = decimal::parse(written, scale)
                .filter(|_| scale <= 38 && !written.contains(['e', 'E']))
                .ok_or_else(invalid)?;
            let precision = digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
            return Typed::constant(
                Value::Decimal(digits),
                Type::Decimal(precision.max(scale), scale),
            );
        }
        "char" => Type::Char(written.chars().count().min(Type::LONGEST_CHAR as usize) as u32),
        "time" => Type::Time(time::parse_time(written.trim()).ok_or_else(invalid)?.1),
        "timestamp" => time::parse_timestamp(written.trim(), &[' ']).ok_or_else(invalid)?.1,
        _ => crate::syntax::trino_type(name)
            .map_err(|_| Fault::TypeMismatch.because(format!("Unknown type: {name}")))?,
    };
    if matches!(kind, Type::Time(7..) | Type::Timestamp(7..) | Type::Zoned(7..)) {
        return crate::error::unsupported("A time with over 6 digits after the second");
    }
    Typed::constant(text::parse(written, &kind).ok_or_else(invalid)?, kind)
}

pub(super) fn interval(written: &str, first: &str, last: &str) -> Result<Typed> {
    const OF_MONTHS: &[(&str, i128)] = &[("year", 12), ("month", 1)];
    const OF_MILLIS: &[(&str, i128)] =
        &[("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000)];
    let (units, kind) = if matches!(first, "year" | "month") {
        (OF_MONTHS, Type::Months)
    } else {
        (OF_MILLIS, Type::Millis)
    };
    let length = || {
        let position = |name| units.iter().position(|unit| unit.0 == name);
        let units = units.get(position(first)?..=position(last)?)?;
        let parts: Vec<_> =
            written.strip_prefix(['-', '+']).unwrap_or(written).split([' ', ':', '-']).collect();
        let part = |(part, (unit, length)): (&&str, &(&str, i128))| match *unit {
            "second" => decimal::parse(part, 3).filter(|it| *it < i64::MAX.into()),
            _ => Some(i128::from(part.parse::<u32>().ok()?) * length),
        };
        let total: i128 = parts
            .iter()
            .zip(units)
            .map(part)
            .sum::<Option<_>>()
            .filter(|_| parts.len() <= units.len())?;
        text::fitting_integer(
            i64::try_from(if written.starts_with('-') { -total } else { total }).ok()?,
            &kind,
        )
    };
    let invalid = || {
        Fault::InvalidLiteral
            .because(format!("'{}' is not a valid interval literal", excerpt(written)))
    };
    Typed::constant(length().ok_or_else(invalid)?, kind)
}
