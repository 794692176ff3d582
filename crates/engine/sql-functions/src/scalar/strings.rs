//! Text. Positions count characters, from 1.

use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{Result, bad_argument};
use unicode_normalization::UnicodeNormalization;

use super::collections::{checked_map, multimap};
use super::{Call, Definition, MAX_VALUE_BYTES, check_size};
use crate::types::{Value, ip_address, text};

pub(super) static ALL: &[Definition] = &[
    ("length", "varchar->bigint", |c| Ok(c.text(0).chars().count().into())),
    ("lower", "S->S", |c| {
        Ok(recased(c.text(0), str::to_ascii_lowercase, |it| it.to_lowercase().next()))
    }),
    ("upper", "S->S", |c| {
        Ok(recased(c.text(0), str::to_ascii_uppercase, |it| {
            it.to_uppercase().next().filter(|_| it.to_uppercase().len() == 1)
        }))
    }),
    ("trim", "S,[varchar]->S", |c| Ok(c.text(0).trim_matches(trimmed(c)).into())),
    ("ltrim", "S,[varchar]->S", |c| Ok(c.text(0).trim_start_matches(trimmed(c)).into())),
    ("rtrim", "S,[varchar]->S", |c| Ok(c.text(0).trim_end_matches(trimmed(c)).into())),
    ("reverse", "S->S", |c| Ok(c.text(0).chars().rev().collect::<String>().into())),
    ("substr substring", "S,bigint,[bigint]->S", |c| {
        let text = c.text(0);
        let (skipped, taken) = span(c, || text.chars().count());
        Ok(text::truncated(&text[text::truncated(text, skipped).len()..], taken).into())
    }),
    ("concat", "varchar,varchar...->varchar", |c| {
        check_size(c.values.iter().map(Value::size).sum())?;
        Ok(c.values.iter().map(Value::text).collect::<String>().into())
    }),
    ("concat_ws", "?varchar,varchar...->varchar", |c| {
        joined(c.value(0), c.values[1..].iter().filter(|it| !it.is_null()).map(Value::text))
    }),
    ("concat_ws", "varchar,array(varchar)->varchar", |c| {
        joined(c.value(0), c.list(1).iter().filter(|it| !it.is_null()).map(Value::text))
    }),
    ("replace", "varchar,varchar,[varchar]->varchar", |c| {
        check_size(c.text(0).matches(c.text(1)).count() * c.text(2).len())?;
        Ok(c.text(0).replace(c.text(1), c.text(2)).into())
    }),
    ("translate", "varchar,varchar,varchar->varchar", |c| {
        let translate = |it| {
            c.text(1)
                .chars()
                .position(|from| from == it)
                .map_or(Some(it), |at| c.text(2).chars().nth(at))
        };
        Ok(c.text(0).chars().filter_map(translate).collect::<String>().into())
    }),
    ("strpos", "varchar,varchar,[bigint]->bigint", strpos),
    ("starts_with", "varchar,varchar->boolean", |c| Ok(c.text(0).starts_with(c.text(1)).into())),
    ("lpad", "varchar,bigint,varchar->varchar", |c| {
        padding(c).map(|(kept, padding)| (padding + kept).into())
    }),
    ("rpad", "varchar,bigint,varchar->varchar", |c| {
        padding(c).map(|(kept, padding)| format!("{kept}{padding}").into())
    }),
    ("split", "S,varchar,[bigint]->array(S)", |c| {
        match c.optional(2).map_or(i64::MAX, Value::int) {
            ..=0 => bad_argument("Limit must be positive"),
            _ if c.text(1).is_empty() => bad_argument("The delimiter may not be the empty string"),
            max => Ok(c.text(0).splitn(max as usize, c.text(1)).collect()),
        }
    }),
    ("split_part", "S,varchar,bigint->S", |c| match c.int(2) {
        ..=0 => bad_argument("Index must be greater than zero"),
        index if c.text(1).is_empty() => {
            Ok(c.text(0).chars().nth(index as usize - 1).map(String::from).into())
        }
        index => Ok(c.text(0).split(c.text(1)).nth(index as usize - 1).into()),
    }),
    ("split_to_map", "varchar,varchar,varchar->map(varchar,varchar)", |c| checked_map(entries(c)?)),
    ("chr", "bigint->varchar(1)", |c| {
        match u32::try_from(c.int(0)).ok().and_then(char::from_u32) {
            Some(character) => Ok(character.to_string().into()),
            None => bad_argument(format!("Not a valid Unicode code point: {}", c.int(0))),
        }
    }),
    ("codepoint", "varchar->integer", |c| match c.text(0).parse::<char>() {
        Ok(character) => Ok(u32::from(character).into()),
        Err(_) => bad_argument("Input string must be a single character string"),
    }),
    ("hamming_distance", "varchar,varchar->bigint", |c| {
        match c.text(0).chars().count() == c.text(1).chars().count() {
            true => Ok(c
                .text(0)
                .chars()
                .zip(c.text(1).chars())
                .filter(|(own, other)| own != other)
                .count()
                .into()),
            false => bad_argument(
                "The input strings to hamming_distance function must have the same length",
            ),
        }
    }),
    ("levenshtein_distance", "varchar,varchar->bigint", levenshtein),
    ("split_to_multimap", "varchar,varchar,varchar->map(varchar,array(varchar))", |c| {
        multimap(&entries(c)?).map(Value::into_owned)
    }),
    ("index", "varchar,varchar->bigint", strpos),
    ("normalize", "varchar,varchar->varchar", |c| {
        let normal: String = match c.text(1) {
            "nfd" => c.text(0).nfd().collect(),
            "nfkc" => c.text(0).nfkc().collect(),
            "nfkd" => c.text(0).nfkd().take(MAX_VALUE_BYTES + 1).collect(),
            _ => c.text(0).nfc().collect(),
        };
        check_size(normal.len()).map(|()| normal.into())
    }),
    ("soundex", "varchar->varchar(4)", soundex),
    ("word_stem", "S,[varchar]->S", word_stem),
    ("luhn_check", "varchar->boolean", |c| {
        let term = |(at, it): (usize, char)| {
            it.to_digit(10).map(|it| it << (at % 2)).map(|it| u64::from(it / 10 + it % 10))
        };
        match c.text(0).chars().rev().enumerate().map(term).sum::<Option<u64>>() {
            Some(sum) => Ok((sum % 10 == 0 && !c.text(0).is_empty()).into()),
            None => bad_argument("Input contains non-digit character"),
        }
    }),
    ("char2hexint", "varchar->varchar", |c| {
        check_size(c.text(0).chars().count() * 4)?;
        Ok(c.text(0).encode_utf16().map(|it| format!("{it:04X}")).collect::<String>().into())
    }),
    ("contains", "varchar,ipaddress->boolean", |c| {
        Ok(ip_address::is_in_network(c.text(0), c.value(1).bytes())?.into())
    }),
];

/// Changes case character by character, so that the length is preserved.
fn recased(
    text: &str,
    ascii: fn(&str) -> String,
    other: fn(char) -> Option<char>,
) -> Value<'static> {
    if text.is_ascii() {
        ascii(text)
    } else {
        text.chars().map(|it| other(it).unwrap_or(it)).collect()
    }
    .into()
}

/// Java's whitespace does not include the non-breaking spaces.
fn trimmed<'a>(c: &'a Call<'a>) -> impl Fn(char) -> bool + 'a {
    |it| match c.optional(1) {
        Some(characters) => characters.text().contains(it),
        None => {
            matches!(it, '\u{1c}'..='\u{1f}')
                || it.is_whitespace()
                    && !matches!(it, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
        }
    }
}

/// How much `substr` skips, and how much it takes.
pub(super) fn span(c: &Call<'_>, length: impl Fn() -> usize) -> (u32, u32) {
    let clamped = |number: i64| number.clamp(0, u32::MAX.into()) as u32;
    let skipped = if c.int(1) < 0 { length() as i64 + c.int(1) } else { c.int(1) - 1 };
    (
        clamped(skipped),
        if skipped < 0 { 0 } else { c.optional(2).map_or(u32::MAX, |it| clamped(it.int())) },
    )
}

pub(super) fn joined(
    separator: &Value<'_>,
    parts: impl Iterator<Item = impl std::borrow::Borrow<str>>,
) -> Result<Value<'static>> {
    let parts: Vec<_> = parts.collect();
    check_size(parts.len() * separator.text().len())?;
    Ok((!separator.is_null()).then(|| parts.join(separator.text())).into())
}

fn strpos<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (text, instance) = (c.text(0), c.optional(2).map_or(1, Value::int));
    let mut found =
        text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(c.text(1)));
    let found = match instance {
        0 => return bad_argument("'instance' must be a positive or negative number"),
        _ if c.text(1).is_empty() => Some(0),
        1 => text.find(c.text(1)),
        2.. => found.nth(instance as usize - 1),
        _ => found.nth_back(instance.unsigned_abs() as usize - 1),
    };
    Ok(found.map_or(0, |at| text[..at].chars().count() + 1).into())
}

fn padding<'a>(c: &Call<'a>) -> Result<(&'a str, String)> {
    let (Ok(length), false) = (u32::try_from(c.int(1)), c.text(2).is_empty()) else {
        return bad_argument(
            "Padding needs a length that is not negative, and text that is not empty",
        );
    };
    check_size(length as usize)?;
    let kept = text::truncated(c.text(0), length);
    Ok((kept, c.text(2).chars().cycle().take(length as usize - kept.chars().count()).collect()))
}

fn levenshtein<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let [own, other] = [0, 1].map(|side| c.text(side).chars().collect::<Vec<_>>());
    if own.len() * other.len() > 1_000_000 {
        return bad_argument("The combined inputs for Levenshtein distance are too large");
    }
    let mut costs: Vec<_> = (0..=other.len()).collect();
    for (done, character) in own.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut costs[0], done + 1);
        for (at, others) in other.iter().enumerate() {
            let best =
                (diagonal + usize::from(character != others)).min(costs[at].min(costs[at + 1]) + 1);
            diagonal = std::mem::replace(&mut costs[at + 1], best);
        }
    }
    Ok(costs[other.len()].into())
}

fn entries<'a>(c: &Call<'a>) -> Result<Vec<Value<'a>>> {
    if c.text(1).is_empty() || c.text(2).is_empty() || c.text(1) == c.text(2) {
        return bad_argument("The two delimiters must differ, and must not be empty");
    }
    let entry = |text: &'a str| match text.split(c.text(2)).collect::<Vec<_>>()[..] {
        [key, value] => Ok(Value::entry(key.into(), value.into())),
        _ => bad_argument("Key-value delimiter must appear exactly once in each entry"),
    };
    c.text(0).split_terminator(c.text(1)).map(entry).collect()
}

fn soundex<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    const DIGITS: &[u8] = b"01230120022455012623010202";
    let (mut code, mut last) = (String::new(), b'0');
    for letter in c.text(0).chars().filter(|it| it.is_alphabetic()).flat_map(char::to_uppercase) {
        let Some(&digit) = DIGITS.get((letter as usize).wrapping_sub('A' as usize)) else {
            return bad_argument(format!("The character is not mapped: {letter}"));
        };
        match letter {
            _ if code.is_empty() => code.push(letter),
            'H' | 'W' => continue,
            _ => code.extend((digit != b'0' && digit != last).then_some(char::from(digit))),
        }
        last = digit;
        if code.len() == 4 {
            break;
        }
    }
    Ok(if code.is_empty() { code } else { format!("{code:0<4}") }.into())
}

fn word_stem<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    use rust_stemmers::Algorithm::*;
    let algorithm = match c.optional(1).map_or("en", Value::text) {
        "da" => Danish,
        "de" => German,
        "en" => English,
        "es" => Spanish,
        "fi" => Finnish,
        "fr" => French,
        "hu" => Hungarian,
        "it" => Italian,
        "nl" => Dutch,
        "no" => Norwegian,
        "pt" => Portuguese,
        "ro" => Romanian,
        "ru" => Russian,
        "sv" => Swedish,
        "tr" => Turkish,
        other => return bad_argument(format!("There is no stemmer for '{}'", excerpt(other))),
    };
    Ok(rust_stemmers::Stemmer::create(algorithm).stem(c.text(0)).into())
}
