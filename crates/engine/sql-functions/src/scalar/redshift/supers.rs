//! The order of `super` values, and arithmetic on them.

use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::scalar::Definition;
use crate::types::decimal;
use crate::types::json::Json;

pub(super) static ALL: &[Definition] = &[
    ("$super_key", "json->varbinary", |c| {
        let json = Json::parse(c.text(0)).ok().filter(|it| !it.is_null());
        Ok(json.map(key).transpose()?.into())
    }),
    ("$super_arithmetic", "varchar,json,json->json", |c| {
        Ok(arithmetic(c.text(0), c.text(1), c.text(2))?.into())
    }),
];

/// Bytes that sort as the values do: booleans, numbers, strings, and then arrays and objects by their text.
fn key(json: Json<'_>) -> Result<Vec<u8>> {
    let scalar = json.scalar().unwrap_or_default();
    Ok(match json.0.bytes().next() {
        Some(b't' | b'f') => vec![0, u8::from(scalar == "true")],
        Some(b'"') => [&[4], scalar.trim_end_matches(' ').as_bytes()].concat(),
        Some(b'[' | b'{') => [&[5], json.compact(true)?.as_bytes()].concat(),
        _ => number_key(json.0),
    })
}

/// The sign, the power of ten, and the digits. All after the sign is inverted for a negative number.
fn number_key(text: &str) -> Vec<u8> {
    let (number, exponent) = text
        .trim_start_matches('-')
        .split_once(['e', 'E'])
        .unwrap_or((text.trim_start_matches('-'), "0"));
    let digits = number.replace('.', "");
    let zeros = digits.len() - digits.trim_start_matches('0').len();
    let power = exponent.parse::<i32>().map_or(0, i64::from)
        + number.find('.').unwrap_or(number.len()) as i64
        - zeros as i64;
    let size =
        [&(power ^ i64::MIN).to_be_bytes(), digits.trim_matches('0').as_bytes(), &[0]].concat();
    match text.starts_with('-') {
        _ if zeros == digits.len() => vec![2],
        true => [1].into_iter().chain(size.iter().map(|it| !it)).collect(),
        false => [vec![3], size].concat(),
    }
}

/// Exact where a decimal holds the result, and NULL unless both are numbers.
fn arithmetic(sign: &str, left: &str, right: &str) -> Result<Option<String>> {
    let (Ok(own), Ok(other)) = (left.parse::<f64>(), right.parse::<f64>()) else { return Ok(None) };
    if other == 0.0 && matches!(sign, "/" | "%") {
        return ErrorCode::DivisionByZero.err("Division by zero");
    }
    let exact = || {
        let scale_of = |text: &str| {
            u8::try_from(text.split_once('.').map_or(0, |it| it.1.len()))
                .ok()
                .filter(|_| !text.contains(['e', 'E']))
        };
        let scale = Some(scale_of(left)?.max(scale_of(right)?)).filter(|it| *it <= 18)?;
        let (own, other) = (decimal::parse(left, scale)?, decimal::parse(right, scale)?);
        let (digits, scale) = match sign {
            "+" => (own.checked_add(other)?, scale),
            "-" => (own.checked_sub(other)?, scale),
            "%" => (own.checked_rem(other)?, scale),
            "*" => {
                let scales = (scale_of(left)?, scale_of(right)?);
                (
                    decimal::parse(left, scales.0)?
                        .checked_mul(decimal::parse(right, scales.1)?)?,
                    scales.0 + scales.1,
                )
            }
            _ => (own.checked_div(other).filter(|_| scale == 0)?, 0),
        };
        Some(decimal::to_text(digits, scale))
    };
    let inexact = match sign {
        "+" => own + other,
        "-" => own - other,
        "*" => own * other,
        "/" => own / other,
        _ => own % other,
    };
    match exact() {
        None if !inexact.is_finite() => ErrorCode::OutOfRange.err("value out of range: overflow"),
        exact => Ok(exact.or_else(|| Some(format!("{inexact:?}")))),
    }
}
