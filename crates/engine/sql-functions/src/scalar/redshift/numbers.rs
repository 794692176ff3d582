//! Numbers. Where Trino gives NaN or an infinity, Redshift fails.

use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};

use super::number_formats;
use crate::scalar::{Call, Definition};
use crate::types::{Value, cast, decimal};

pub(super) static ALL: &[Definition] = &[
    ("$divisor", "double->double", |c| match c.double(0) == 0.0 {
        true => ErrorCode::DivisionByZero.err("Division by zero"),
        false => Ok(c.value(0).into()),
    }),
    ("$finite", "double,varchar->double", |c| match c.double(0).is_finite() {
        true => Ok(c.value(0).into()),
        false => bad_argument(format!("The argument of {} is out of range", c.text(1))),
    }),
    // Sorts as the number does. NaN equals itself, and is the greatest.
    ("$float_key", "double->bigint", |c| {
        let bits = (c.double(0) + 0.0).to_bits().cast_signed();
        Ok(if c.double(0).is_nan() {
            i64::MAX
        } else if bits < 0 {
            bits ^ i64::MAX
        } else {
            bits
        }
        .into())
    }),
    ("$round_to_even", "double->double", |c| Ok(c.double(0).round_ties_even().into())),
    ("$greatest", "?T...->T", |c| Ok(c.values.iter().filter(|it| !it.is_null()).max().into())),
    ("$least", "?T...->T", |c| Ok(c.values.iter().min().into())),
    ("$percentile_cont", "array(N),double,boolean->double", |c| {
        let ((sorted, fraction), kind) = (ranked(c)?, c.types[0].item());
        let position = fraction * sorted.len().saturating_sub(1) as f64;
        let at = |position: f64| {
            sorted.get(position as usize).map(|it| cast::cast(it, kind, &Type::Double)).transpose()
        };
        let (low, high) = (at(position.floor())?, at(position.ceil())?);
        Ok(low
            .zip(high)
            .map(|(low, high)| low.double() + (high.double() - low.double()) * position.fract())
            .into())
    }),
    ("$percentile_decimal", "array(N),double,boolean->N", |c| {
        let (sorted, fraction) = ranked(c)?;
        let position = fraction * sorted.len().saturating_sub(1) as f64;
        let (Some(low), Some(high)) =
            (sorted.get(position as usize), sorted.get(position.ceil() as usize))
        else {
            return Ok(Value::Null);
        };
        let step = high
            .exact()
            .checked_sub(low.exact())
            .and_then(|it| it.checked_mul((position.fract() * 1e12).round() as i128));
        Ok(Value::Decimal(
            low.exact() + decimal::overflow(step.and_then(|it| decimal::rescale(it, 12, 0)))?,
        ))
    }),
    ("$percentile_disc", "array(T),double,boolean->T", |c| {
        let (sorted, fraction) = ranked(c)?;
        Ok(sorted
            .get(((fraction * sorted.len() as f64).ceil() as usize).saturating_sub(1))
            .copied()
            .into())
    }),
    ("$to_char", "N,varchar->varchar", |c| {
        let digits = |places: usize| match c.value(0) {
            Value::Double(number) => format!("{number:.places$}", places = places.min(400)),
            exact => {
                let (own, kept) =
                    (c.types[0].scale(), c.types[0].scale().min(places.min(38) as u8));
                let text = decimal::to_text(
                    decimal::rescale(exact.exact(), own, kept).unwrap_or_default(),
                    kept,
                );
                text + if kept == 0 { "." } else { "" } + &"0".repeat(places - usize::from(kept))
            }
        };
        number_formats::write(c.text(1), digits).map(Value::from)
    }),
    ("$number_in", "varchar->varchar", |c| {
        let sign = if c.text(0).contains(['-', '<']) { "-" } else { "" };
        Ok(sign
            .chars()
            .chain(c.text(0).chars().filter(|it| it.is_ascii_digit() || *it == '.'))
            .collect::<String>()
            .into())
    }),
    ("$strtol", "varchar,bigint->bigint", |c| {
        let radix = u32::try_from(c.int(1)).ok().filter(|it| (2..=36).contains(it));
        let digits = if c.int(1) == 16 {
            c.text(0).trim().replacen("0x", "", 1)
        } else {
            c.text(0).trim().to_owned()
        };
        let invalid = || {
            bad_argument(format!("\"{}\" is not a bigint in base {}", excerpt(c.text(0)), c.int(1)))
        };
        radix
            .and_then(|it| i64::from_str_radix(&digits, it).ok())
            .map_or_else(invalid, |it| Ok(it.into()))
    }),
    ("$to_hex", "I->varchar", |c| {
        Ok(if c.types[0] == Type::BigInt {
            format!("{:x}", c.int(0))
        } else {
            format!("{:x}", c.int(0) as i32)
        }
        .into())
    }),
];

/// Takes the values, a fraction, and whether the order is ascending.
fn ranked<'a>(c: &Call<'a>) -> Result<(Vec<&'a Value<'a>>, f64)> {
    if !(0.0..=1.0).contains(&c.double(1)) {
        return ErrorCode::OutOfRange.err("A percentile must be from 0 to 1");
    }
    let mut sorted = Vec::from_iter(c.list(0).iter().filter(|it| !it.is_null()));
    sorted.sort_unstable_by(
        |one, other| if c.value(2).is_true() { one.cmp(other) } else { other.cmp(one) },
    );
    Ok((sorted, c.double(1)))
}
