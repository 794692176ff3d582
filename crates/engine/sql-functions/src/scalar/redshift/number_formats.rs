//! The patterns of `to_char` for numbers.

use lakebinder_sql_syntax::{Result, unsupported};

/// `digits` gives the number's text with that many digits after the point.
pub(super) fn write(format: &str, digits: impl Fn(usize) -> String) -> Result<String> {
    crate::scalar::check_size(format.len() * 2)?;
    let upper = format.to_ascii_uppercase();
    if let Some(refused) =
        ["EEEE", "RN", "TH", "V", "PL", "SG", "\""].iter().find(|it| upper.contains(**it))
    {
        return unsupported(format!("{refused} in the format of a number"));
    }
    let (is_filled, pattern) =
        (!upper.contains("FM"), upper.replace("FM", "").replace('D', ".").replace('G', ","));
    let (whole_pattern, fraction_pattern) =
        pattern.split_at(pattern.find('.').unwrap_or(pattern.len()));
    let places = |part: &str| part.matches(['9', '0']).count();
    let text = digits(places(fraction_pattern));
    let is_negative = text.starts_with('-') && text.contains(|it| ('1'..='9').contains(&it));
    let (whole, fraction) =
        text.trim_start_matches('-').split_once('.').unwrap_or((text.trim_start_matches('-'), ""));
    // Before a fraction, a zero is shown only where the pattern has one.
    let whole = if whole == "0" && places(fraction_pattern) > 0 { "" } else { whole };
    let overflows = whole.len() > places(whole_pattern) || text.contains(char::is_alphabetic);

    let (before, after) = match is_negative {
        true if pattern.contains("PR") => ("<", ">"),
        true if pattern.ends_with("MI") || pattern.ends_with('S') => ("", "-"),
        true => ("-", ""),
        false if pattern.ends_with('S') => ("", "+"),
        false if pattern.contains('S') => ("+", ""),
        false if !is_filled => ("", ""),
        false if pattern.contains("PR") => (" ", " "),
        false if pattern.ends_with("MI") => ("", " "),
        false => (" ", ""),
    };
    let needed = fraction_pattern.rfind('0').map_or(0, |last| places(&fraction_pattern[..=last]));
    let kept =
        if is_filled { fraction.len() } else { fraction.trim_end_matches('0').len().max(needed) };
    let blanks = places(whole_pattern).saturating_sub(whole.len());
    let mut shown =
        std::iter::repeat_n(' ', blanks).chain(whole.chars()).chain(fraction.chars().take(kept));
    let (mut out, mut has_begun) = (String::new(), false);
    for symbol in pattern.replace("PR", "").replace("MI", "").chars() {
        let character = match symbol {
            '9' | '0' if overflows => Some('#'),
            '9' | '0' => shown
                .next()
                .map(|it| if it == ' ' && (has_begun || symbol == '0') { '0' } else { it }),
            ',' if !has_begun => Some(' '),
            'S' => None,
            'L' => Some('$'),
            other => Some(other),
        };
        if !has_begun && character.is_some_and(|it| it.is_ascii_digit() || it == '.' || it == '#') {
            has_begun = true;
            out += before;
        }
        out.extend(character.filter(|it| is_filled || *it != ' ' || symbol == ' '));
    }
    Ok(out + after)
}
