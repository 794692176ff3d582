//! Decimals as integers without their point. All rounding is half away from zero.

use datafusion::arrow::datatypes::i256;
use lakebinder_sql_syntax::{ErrorCode, Result};

#[inline]
pub(crate) fn power(digits: u8) -> i128 {
    const POWERS: [i128; 39] = {
        let (mut powers, mut digits) = ([1; 39], 1);
        while digits < powers.len() {
            powers[digits] = powers[digits - 1] * 10;
            digits += 1;
        }
        powers
    };
    POWERS[usize::from(digits.min(38))]
}

#[inline]
pub(crate) fn fitting(number: i128, precision: u8) -> Option<i128> {
    (number.unsigned_abs() < power(precision).unsigned_abs()).then_some(number)
}

pub(crate) fn overflow<T>(number: Option<T>) -> Result<T> {
    number.ok_or_else(|| ErrorCode::OutOfRange.because("Decimal overflow"))
}

/// `dividend * 10^shift / divisor`, for a divisor that is not 0.
pub(crate) fn divide(dividend: i128, shift: u8, divisor: i128) -> Option<i128> {
    let narrow = |it: i128| i64::try_from(it).ok();
    if let (Some(shifted), Some(divisor)) =
        (dividend.checked_mul(power(shift)).and_then(narrow), narrow(divisor))
    {
        let (quotient, rest) = (shifted.checked_div(divisor), shifted.checked_rem(divisor));
        if let (Some(quotient), Some(rest)) = (quotient, rest) {
            let is_half = rest.unsigned_abs() * 2 >= divisor.unsigned_abs();
            return Some(
                (quotient + i64::from(is_half) * shifted.signum() * divisor.signum()).into(),
            );
        }
    }
    let (dividend, divisor) = (i256::from_i128(dividend), i256::from_i128(divisor));
    let shifted = dividend.checked_mul(i256::from_i128(10).checked_pow(shift.into())?)?;
    let (quotient, rest) = (shifted.checked_div(divisor)?, shifted.checked_rem(divisor)?);
    let is_half = rest.wrapping_abs() * i256::from_i128(2) >= divisor.wrapping_abs();
    let away =
        if shifted.is_negative() == divisor.is_negative() { i256::ONE } else { i256::MINUS_ONE };
    if is_half { quotient + away } else { quotient }.to_i128()
}

#[inline]
pub(crate) fn rescale(number: i128, from: u8, to: u8) -> Option<i128> {
    if to >= from {
        return number.checked_mul(power(to - from));
    }
    let unit = power(from - to);
    Some(number / unit + if (number % unit).abs() >= unit / 2 { number.signum() } else { 0 })
}

/// Also takes an exponent. `None` if it is no number, or has over 38 digits at this scale.
pub fn parse(text: &str, scale: u8) -> Option<i128> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(scale))
    else {
        return Some(0);
    };
    let mut padded = digits().map(|digit| i128::from(digit - b'0')).chain(std::iter::repeat(0));
    let cut = padded
        .by_ref()
        .take(kept)
        .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    let rounded = fitting(cut.checked_add((padded.next()? >= 5).into())?, 38)?;
    Some(if number.starts_with('-') { -rounded } else { rounded })
}

pub(crate) fn to_text(number: i128, scale: u8) -> String {
    let (sign, scale) = (if number < 0 { "-" } else { "" }, usize::from(scale));
    let digits = format!("{:0>width$}", number.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

#[inline]
pub(crate) fn to_double(number: i128, scale: u8) -> f64 {
    if number.unsigned_abs() < 1 << 53 && scale <= 22 {
        return number as i64 as f64 / 10_f64.powi(scale.into());
    }
    to_text(number, scale).parse().unwrap_or(f64::NAN)
}
