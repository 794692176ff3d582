//! What one value written as text can be.

use crate::HiveType;

pub const NULL_WORDS: &[&str] = &[
    "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "Null", "null", "(null)", "\\N", "None",
    "nil", "NaN", "nan",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Empty,
    NullWord,
    Boolean,
    Integer,
    /// `could_be_thousands` is for such as `1,234`.
    Fraction {
        separator: char,
        could_be_thousands: bool,
    },
    /// An exponent without a separator, or an infinity.
    Float,
    /// Such as `31E27`, which is also how parts and seats are numbered.
    BareExponent,
    /// Digits that a number type would damage: leading zeros, a phone number, over 64 bits.
    Code,
    Text,
}

impl Scalar {
    /// Runs for each cell of a file, so the first byte decides what is tried.
    #[inline]
    pub fn of(text: &str) -> Self {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let is_any =
            |text: &str, words: [&str; 2]| words.iter().any(|it| it.eq_ignore_ascii_case(text));
        match unsigned.as_bytes().first() {
            None if text.is_empty() => Self::Empty,
            Some(b'0'..=b'9' | b'.' | b',') => Self::number(text, unsigned).unwrap_or(Self::Text),
            Some(b'N' | b'n' | b'#' | b'<' | b'(' | b'\\') if NULL_WORDS.contains(&text) => {
                Self::NullWord
            }
            _ if is_any(text, ["true", "false"]) => Self::Boolean,
            _ if is_any(unsigned, ["inf", "infinity"]) => Self::Float,
            _ => Self::Text,
        }
    }

    fn number(text: &str, unsigned: &str) -> Option<Self> {
        let (whole, rest) = split_digits(unsigned);
        let separator = rest.chars().next().filter(|it| matches!(it, '.' | ','));
        let (fraction, exponent) = split_digits(&rest[usize::from(separator.is_some())..]);
        if !exponent.is_empty() {
            let power = exponent.strip_prefix(['e', 'E'])?;
            power.parse::<i16>().ok().filter(|power| power.unsigned_abs() <= 324)?;
        }
        if whole.is_empty() && fraction.is_empty() || separator == Some(',') && fraction.is_empty()
        {
            return None;
        }
        Some(match separator {
            _ if whole.len() > 1 && whole.starts_with('0') => Self::Code,
            Some(separator) => Self::Fraction {
                separator,
                could_be_thousands: matches!((whole.len(), fraction.len()), (1..=3, 3))
                    && whole != "0"
                    && exponent.is_empty(),
            },
            None if exponent.contains(['+', '-'])
                || whole.len() == 1 && exponent.starts_with('e') =>
            {
                Self::Float
            }
            None if !exponent.is_empty() => Self::BareExponent,
            None if text.starts_with('+') && whole.len() >= 8 => Self::Code,
            None if whole.len() < 19 => Self::Integer,
            None => text.parse::<i64>().map_or(Self::Code, |_| Self::Integer),
        })
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Empty | Self::NullWord)
    }

    pub fn kind(self) -> HiveType {
        match self {
            Self::Empty | Self::NullWord => HiveType::Unknown,
            Self::Boolean => HiveType::Boolean,
            Self::Integer => HiveType::BigInt,
            Self::Fraction { .. } | Self::Float => HiveType::Double,
            Self::BareExponent | Self::Code | Self::Text => HiveType::String,
        }
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
