//! Numbers, and choices among values.

use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};

use super::{Call, Definition};
use crate::kernel::TypedExpr;
use crate::types::{Value, decimal, text};

macro_rules! of_a_double {
    ($names:literal, $work:expr) => {
        ($names, "double->double", |c| Ok(Value::Double($work(c.double(0)))))
    };
}

pub(super) static ALL: &[Definition] = &[
    ("-", "N->N", |c| changed(c, |it| -it, |it, _| Some(-it))),
    ("+", "N->N", |c| Ok(c.value(0).into())),
    ("abs", "N->N", |c| changed(c, f64::abs, |it, _| Some(it.abs()))),
    ("sign", "N->N", |c| {
        changed(
            c,
            |it| if it == 0.0 { it } else { it.signum() },
            |it, unit| Some(it.signum() * unit),
        )
    }),
    ("floor", "N->N", |c| changed(c, f64::floor, |it, unit| it.checked_sub(it.rem_euclid(unit)))),
    ("ceil ceiling", "N->N", |c| {
        changed(c, f64::ceil, |it, unit| it.checked_add((-it).rem_euclid(unit)))
    }),
    ("round", "N,[bigint]->N", |c| to_places(c, true)),
    ("truncate", "N,[bigint]->N", |c| to_places(c, false)),
    of_a_double!("sqrt", f64::sqrt),
    of_a_double!("cbrt", f64::cbrt),
    of_a_double!("exp", f64::exp),
    of_a_double!("ln", f64::ln),
    of_a_double!("log2", f64::log2),
    of_a_double!("log10", f64::log10),
    of_a_double!("degrees", f64::to_degrees),
    of_a_double!("radians", f64::to_radians),
    of_a_double!("sin", f64::sin),
    of_a_double!("cos", f64::cos),
    of_a_double!("tan", f64::tan),
    of_a_double!("asin", f64::asin),
    of_a_double!("acos", f64::acos),
    of_a_double!("atan", f64::atan),
    of_a_double!("sinh", f64::sinh),
    of_a_double!("cosh", f64::cosh),
    of_a_double!("tanh", f64::tanh),
    ("atan2", "double,double->double", |c| Ok(c.double(0).atan2(c.double(1)).into())),
    ("log", "double,double->double", |c| Ok((c.double(1).ln() / c.double(0).ln()).into())),
    ("pow power", "double,double->double", |c| Ok(c.double(0).powf(c.double(1)).into())),
    ("pi", "->double", |_| Ok(std::f64::consts::PI.into())),
    ("e", "->double", |_| Ok(std::f64::consts::E.into())),
    ("nan", "->double", |_| Ok(f64::NAN.into())),
    ("infinity", "->double", |_| Ok(f64::INFINITY.into())),
    ("is_nan", "double->boolean", |c| Ok(c.double(0).is_nan().into())),
    ("is_finite", "double->boolean", |c| Ok(c.double(0).is_finite().into())),
    ("is_infinite", "double->boolean", |c| Ok(c.double(0).is_infinite().into())),
    ("rand random", "!->double", |_| Ok(fastrand::f64().into())),
    ("rand random", "!I,[I]->I", |c| {
        let range = c.optional(1).map_or(0..c.int(0), |end| c.int(0)..end.int());
        if range.is_empty() {
            bad_argument("The range of random is empty")
        } else {
            Ok(fastrand::i64(range).into())
        }
    }),
    ("uuid", "!->uuid", |_| Ok(uuid::Uuid::new_v4().to_string().into())),
    ("greatest", "T...->T", |c| {
        Ok(c.values.iter().max_by_key(|it| (!it.double().is_nan(), *it)).into())
    }),
    ("least", "T...->T", |c| Ok(c.values.iter().min().into())),
    ("width_bucket", "double,double,double,bigint->bigint", width_bucket),
    ("width_bucket", "double,array(double)->bigint", |c| {
        Ok(c.list(1).partition_point(|it| it <= c.value(0)).into())
    }),
    ("bitwise_and", "bigint,bigint->bigint", |c| Ok((c.int(0) & c.int(1)).into())),
    ("bitwise_or", "bigint,bigint->bigint", |c| Ok((c.int(0) | c.int(1)).into())),
    ("bitwise_xor", "bigint,bigint->bigint", |c| Ok((c.int(0) ^ c.int(1)).into())),
    ("bitwise_not", "bigint->bigint", |c| Ok((!c.int(0)).into())),
    ("bit_count", "bigint,bigint->bigint", |c| match c.int(1) {
        bits @ 2..=64 if matches!(c.int(0) >> (bits - 1), 0 | -1) => {
            Ok((c.int(0) << (64 - bits)).count_ones().into())
        }
        _ => bad_argument("The number must fit in the given bits, which must be between 2 and 64"),
    }),
    ("bitwise_left_shift", "I,integer->I", |c| Ok(shifted(c, 0, |bits, by| bits << by))),
    ("bitwise_right_shift", "I,integer->I", |c| Ok(shifted(c, 0, |bits, by| bits >> by))),
    ("bitwise_right_shift_arithmetic", "I,integer->I", |c| {
        Ok(shifted(c, c.int(0) >> 63, |_, by| (c.int(0) >> by).cast_unsigned()))
    }),
    ("from_base", "varchar,bigint->bigint", |c| {
        let number = i64::from_str_radix(c.text(0), radix(c)?);
        number
            .map(Value::Int)
            .or_else(|_| bad_argument(format!("Not a valid base-{} number", c.int(1))))
    }),
    ("to_base", "bigint,bigint->varchar(64)", |c| {
        let radix = u64::from(radix(c)?);
        let rests = std::iter::successors(Some(c.int(0).unsigned_abs()), |it| {
            Some(it / radix).filter(|it| *it > 0)
        });
        let mut digits: Vec<_> =
            rests.filter_map(|it| char::from_digit((it % radix) as u32, 36)).collect();
        digits.extend((c.int(0) < 0).then_some('-'));
        Ok(digits.into_iter().rev().collect::<String>().into())
    }),
];

/// Rounding a decimal can add a digit or take the fraction away, which no signature can say.
pub(super) fn decimal_types(name: &str, arguments: &[Option<TypedExpr>]) -> Option<(Type, Type)> {
    let Type::Decimal(precision, scale) = arguments.first()?.as_ref()?.kind else { return None };
    let wider = Type::Decimal((precision + 1).min(38), scale);
    let result = match (name, arguments.len()) {
        ("round", 2) => wider.clone(),
        ("floor" | "ceil" | "ceiling" | "round", 1) => {
            Type::Decimal(precision - scale + scale.min(1), 0)
        }
        ("truncate", 1) => Type::Decimal((precision - scale).max(1), 0),
        ("sign", 1) => Type::Decimal(1, 0),
        _ => return None,
    };
    Some((wider, result))
}

/// `exact` gets the unscaled value of an integer or a decimal, and the unscaled value of 1.
fn changed(
    c: &Call<'_>,
    double: impl Fn(f64) -> f64,
    exact: impl Fn(i128, i128) -> Option<i128>,
) -> Result<Value<'static>> {
    let number = || exact(c.value(0).exact(), decimal::power(c.result.scale()));
    let value = match c.result {
        Type::Real | Type::Double => Some(double(c.double(0)).into()),
        Type::Decimal(precision, _) => {
            number().and_then(|it| decimal::fitting(it, *precision)).map(Value::Decimal)
        }
        kind => number().and_then(|it| text::fitting_integer(it.try_into().ok()?, kind)),
    };
    value.ok_or_else(|| {
        ErrorCode::OutOfRange.because(format!("The result is out of range for {}", c.result))
    })
}

pub(super) fn to_places_of_double(places: i64, rounds: bool) -> impl Fn(f64) -> f64 {
    let factor = 10_f64.powi(places.clamp(-400, 400) as i32);
    move |number| {
        let scaled = number * factor;
        match if rounds { scaled.round() } else { scaled.trunc() } {
            _ if factor == 0.0 && number.is_finite() => 0.0,
            whole if whole.abs() < 1e18 => whole / factor,
            _ => number,
        }
    }
}

fn to_places(c: &Call<'_>, rounds: bool) -> Result<Value<'static>> {
    let (places, double) =
        (c.int(1).clamp(-400, 400) as i32, to_places_of_double(c.int(1), rounds));
    changed(c, double, |number, _| match i32::from(c.result.scale()) - places {
        ..=0 => Some(number),
        39.. => Some(0),
        dropped if rounds => {
            decimal::rescale(decimal::rescale(number, dropped as u8, 0)?, 0, dropped as u8)
        }
        dropped => Some(number - number % decimal::power(dropped as u8)),
    })
}

/// `shift` gets the bits of the number's own type. A shift by 64 or more gives `emptied`.
fn shifted(c: &Call<'_>, emptied: i64, shift: impl Fn(u64, u32) -> u64) -> Value<'static> {
    let unused = match c.result {
        Type::TinyInt => 56,
        Type::SmallInt => 48,
        Type::Integer => 32,
        _ => 0,
    };
    let bits = shift(c.int(0).cast_unsigned() << unused >> unused, c.int(1).rem_euclid(64) as u32);
    if c.int(1) >= 64 { emptied } else { (bits << unused).cast_signed() >> unused }.into()
}

fn radix(c: &Call<'_>) -> Result<u32> {
    match c.int(1) {
        radix @ 2..=36 => Ok(radix as u32),
        _ => bad_argument("Radix must be between 2 and 36"),
    }
}

fn width_bucket<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (number, first, second, count) = (c.double(0), c.double(1), c.double(2), c.int(3));
    if !(1..i64::MAX).contains(&count)
        || number.is_nan()
        || first == second
        || !(first - second).is_finite()
    {
        return bad_argument(
            "width_bucket needs a number, two different finite bounds, and a count above 0",
        );
    }
    let (low, high) = (first.min(second), first.max(second));
    let bucket = match number {
        _ if number < low => 0,
        _ if number >= high => count + 1,
        _ => ((count as f64 * (number - low) / (high - low)) as i64).saturating_add(1),
    };
    Ok(if first > second { count - bucket + 1 } else { bucket }.into())
}
