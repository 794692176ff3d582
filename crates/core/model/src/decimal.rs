use std::cmp::Ordering;
use std::fmt;

/// An exact number of any length: `0.digits` times ten to the `exponent`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    exponent: i16,
    /// ASCII, without leading or trailing zeros. Empty for zero.
    digits: String,
}

impl Decimal {
    /// Beyond any double and any partition value written out in full.
    pub const MAX_EXPONENT: i16 = 2000;

    /// Reads `-12`, `+0.50`, `.5` or `1e-3`.
    pub fn parse(text: &str) -> Option<Self> {
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, shift) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, shift)) => (mantissa, shift.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = i64::try_from(whole.len()).ok()? + i64::from(shift);
        Self::from_parts(negative, exponent, &[whole, fraction].concat())
    }

    /// `None` unless `digits` is one or more digits and the magnitude is in range.
    pub fn from_parts(negative: bool, exponent: i64, digits: &str) -> Option<Self> {
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = digits.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self::default());
        }
        let leading_zeros = i64::try_from(digits.len() - significant.len()).ok()?;
        let exponent = i16::try_from(exponent - leading_zeros).ok()?;
        (-Self::MAX_EXPONENT..=Self::MAX_EXPONENT).contains(&exponent).then(|| Self {
            negative,
            exponent,
            digits: significant.trim_end_matches('0').to_owned(),
        })
    }

    pub fn sign(&self) -> Ordering {
        match (self.digits.is_empty(), self.negative) {
            (true, _) => Ordering::Equal,
            (false, true) => Ordering::Less,
            (false, false) => Ordering::Greater,
        }
    }

    pub fn exponent(&self) -> i16 {
        self.exponent
    }

    pub fn digits(&self) -> &str {
        &self.digits
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let magnitude = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign().cmp(&other.sign()).then(if self.negative {
            magnitude.reverse()
        } else {
            magnitude
        })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The shortest spelling without an exponent. Stored partitions rely on it never changing.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let digits = &self.digits;
        let point = usize::from(self.exponent.unsigned_abs());
        if digits.is_empty() {
            f.write_str("0")
        } else if self.exponent <= 0 {
            write!(f, "{sign}0.{:0>point$}{digits}", "")
        } else if point >= digits.len() {
            write!(f, "{sign}{digits:0<point$}")
        } else {
            write!(f, "{sign}{}.{}", &digits[..point], &digits[point..])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_reduce_to_one_form() {
        let cases = [
            ("007", "7"),
            ("-0.0", "0"),
            ("+1200", "1200"),
            (".050", "0.05"),
            ("-12.50", "-12.5"),
            ("1.5e3", "1500"),
            ("15E-3", "0.015"),
        ];
        for (text, shortest) in cases {
            assert_eq!(Decimal::parse(text).unwrap().to_string(), shortest);
        }
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", "-", ".", "1e", "1.2.3", "--1", "0x10", " 1", "1e99999", "NaN", "١"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }

    #[test]
    fn orders_by_value() {
        let ascending =
            ["-100", "-9.5", "-9", "-0.01", "0", "0.001", "0.1", "9", "10", "10.5", "1e30"];
        assert!(ascending.map(|text| Decimal::parse(text).unwrap()).is_sorted_by(|a, b| a < b));
    }
}
