//! Numbers as people format them, such as `1,234.50`, `1 234,5` and `(12)`.

/// Returns the number without formatting, or `None` if it is not a number with `decimal` as the decimal separator.
pub fn plain_number(text: &str, decimal: char) -> Option<String> {
    if text.contains(['．', '，', '－']) {
        return plain_number(
            &text.replace('．', ".").replace('，', ",").replace('－', "-"),
            decimal,
        );
    }
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    let negative = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-'));
    let negative = negative.or_else(bracketed);
    let unsigned = negative.unwrap_or_else(|| text.strip_prefix('+').unwrap_or(text));
    let (whole, fraction) =
        unsigned.split_once(decimal).map_or((unsigned, None), |it| (it.0, Some(it.1)));
    let mut plain = String::from(if negative.is_some() { "-" } else { "" });
    let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
    match whole.chars().find(|it| digit(*it).is_none()) {
        _ if has_leading_zero || whole.is_empty() && fraction.is_none() => return None,
        Some(separator) if !is_grouped(whole, separator) => return None,
        _ => plain.extend(whole.chars().filter_map(digit)),
    }
    if let Some(fraction) = fraction {
        let (digits, exponent) =
            fraction.split_at(fraction.find(['e', 'E']).unwrap_or(fraction.len()));
        if digits.is_empty() || exponent.get(1..).is_some_and(|it| it.parse::<i16>().is_err()) {
            return None;
        }
        plain.push('.');
        for character in digits.chars() {
            plain.push(digit(character)?);
        }
        plain += exponent;
    }
    Some(plain)
}

/// Whether a number is written as phone numbers, footnotes and open ranges also are.
pub(super) fn could_be_text(number: &str) -> bool {
    number.contains([' ', '(']) || number.ends_with('-')
}

fn digit(character: char) -> Option<char> {
    match character {
        '0'..='9' => Some(character),
        '０'..='９' => char::from_digit(character as u32 - '０' as u32, 10),
        _ => None,
    }
}

fn is_grouped(whole: &str, separator: char) -> bool {
    let is_address = separator == '.' && whole.parse::<std::net::Ipv4Addr>().is_ok();
    let has = |lengths: &[usize], group: &str| {
        lengths.contains(&group.len()) && group.bytes().all(|it| it.is_ascii_digit())
    };
    let mut groups = whole.split(separator);
    ",. '’\u{a0}\u{202f}".contains(separator)
        && !is_address
        && groups.next().is_some_and(|first| has(&[1, 2, 3], first))
        && groups.next_back().is_some_and(|last| has(&[3], last))
        // In India, a lakh is 1,00,000.
        && (groups.clone().all(|it| has(&[3], it)) || separator == ',' && groups.all(|it| has(&[2], it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_depends_on_its_decimal_separator() {
        for (text, with_point, with_comma) in [
            ("1,234", Some("1234"), Some("1.234")),
            ("-1,234.50", Some("-1234.50"), None),
            ("1.234.567,5", None, Some("1234567.5")),
            ("1\u{a0}234", Some("1234"), Some("1234")),
            ("1'234.5", Some("1234.5"), None),
            ("12,34,567", Some("1234567"), None),
            ("(1,5E+3)", None, Some("-1.5E+3")),
            ("−１２", Some("-12"), Some("-12")),
            ("１２．５", Some("12.5"), None),
            ("0,123", None, Some("0.123")),
            ("1,23,4", None, None),
            ("1,234 567", None, None),
            ("192.168.100.200", None, None),
            ("-", None, None),
        ] {
            let read = ['.', ','].map(|decimal| plain_number(text, decimal));
            assert_eq!(
                [read[0].as_deref(), read[1].as_deref()],
                [with_point, with_comma],
                "{text}"
            );
        }
    }
}
