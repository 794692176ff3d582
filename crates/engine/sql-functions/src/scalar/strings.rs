//! Text, bytes and URLs. Positions count characters, from 1.

use aws_lc_rs::digest;
use base64::Engine;
use base64::prelude::{
    BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD,
};
use lakebinder_sql_syntax::{Result, Type, bad_argument};
use md5::Digest;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::collections::checked_map;
use super::{Call, Definition, check_size};
use crate::types::{Value, decimal, text};

pub(super) static ALL: &[Definition] = &[
    ("length", "varchar->bigint", |c| Ok(c.text(0).chars().count().into())),
    ("length", "varbinary->bigint", |c| Ok(c.value(0).bytes().len().into())),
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
    ("substr substring", "varbinary,bigint,[bigint]->varbinary", |c| {
        let bytes = c.value(0).bytes();
        let (skipped, taken) = span(c, || bytes.len());
        Ok(bytes
            .iter()
            .copied()
            .skip(skipped as usize)
            .take(taken as usize)
            .collect::<Vec<_>>()
            .into())
    }),
    ("concat", "varchar,varchar...->varchar", |c| {
        check_size(c.values.iter().map(Value::size).sum())?;
        Ok(c.values.iter().map(Value::text).collect::<String>().into())
    }),
    ("concat", "varbinary,varbinary...->varbinary", |c| {
        check_size(c.values.iter().map(Value::size).sum())?;
        Ok(c.values.iter().map(Value::bytes).collect::<Vec<_>>().concat().into())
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
    ("split_to_map", "varchar,varchar,varchar->map(varchar,varchar)", |c| {
        let entry = |text: &'_ str| match text.split(c.text(2)).collect::<Vec<_>>()[..] {
            [key, value] => Ok(Value::entry(key.into(), value.into()).into_owned()),
            _ => bad_argument("Key-value delimiter must appear exactly once in each entry"),
        };
        checked_map(c.text(0).split_terminator(c.text(1)).map(entry).collect::<Result<_>>()?)
    }),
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
    ("to_utf8", "varchar->varbinary", |c| Ok(Value::Bytes(c.value(0).bytes().into()))),
    ("from_utf8", "varbinary->varchar", |c| Ok(String::from_utf8_lossy(c.value(0).bytes()).into())),
    ("to_hex", "varbinary->varchar", |c| Ok(hex::encode_upper(c.value(0).bytes()).into())),
    ("from_hex", "varchar->varbinary", |c| decoded(hex::decode(c.text(0)))),
    ("to_base64", "varbinary->varchar", |c| Ok(BASE64_STANDARD.encode(c.value(0).bytes()).into())),
    ("from_base64", "varchar->varbinary", |c| {
        decoded(BASE64_STANDARD_NO_PAD.decode(c.text(0).trim_end_matches('=')))
    }),
    ("to_base64url", "varbinary->varchar", |c| {
        Ok(BASE64_URL_SAFE.encode(c.value(0).bytes()).into())
    }),
    ("from_base64url", "varchar->varbinary", |c| {
        decoded(BASE64_URL_SAFE_NO_PAD.decode(c.text(0).trim_end_matches('=')))
    }),
    ("md5", "varbinary->varbinary", |c| Ok(md5::Md5::digest(c.value(0).bytes()).to_vec().into())),
    ("sha1", "varbinary->varbinary", |c| hashed(c, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sha256", "varbinary->varbinary", |c| hashed(c, &digest::SHA256)),
    ("sha512", "varbinary->varbinary", |c| hashed(c, &digest::SHA512)),
    ("crc32", "varbinary->bigint", |c| {
        let mut checksum = flate2::Crc::new();
        checksum.update(c.value(0).bytes());
        Ok(checksum.sum().into())
    }),
    ("url_encode", "varchar->varchar", |c| {
        const ESCAPED: &percent_encoding::AsciiSet =
            &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');
        Ok(utf8_percent_encode(c.text(0), ESCAPED).to_string().replace(' ', "+").into())
    }),
    ("url_decode", "varchar->varchar", |c| Ok(form_decoded(c.text(0)).into())),
    ("url_extract_protocol", "S->S", |c| url_part(c, "protocol")),
    ("url_extract_host", "S->S", |c| url_part(c, "host")),
    ("url_extract_path", "S->S", |c| url_part(c, "path")),
    ("url_extract_query", "S->S", |c| url_part(c, "query")),
    ("url_extract_fragment", "S->S", |c| url_part(c, "fragment")),
    ("url_extract_port", "varchar->bigint", |c| {
        Ok(url_part(c, "port")?.text().parse::<i64>().ok().into())
    }),
    ("url_extract_parameter", "S,varchar->S", |c| {
        let query =
            url(c.text(0)).and_then(|parts| parts.name("query")).map_or("", |it| it.as_str());
        let mut pairs =
            query.split_terminator('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        Ok(pairs.find(|(name, _)| *name == c.text(1)).map(|(_, value)| form_decoded(value)).into())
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
fn span(c: &Call<'_>, length: impl Fn() -> usize) -> (u32, u32) {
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

fn decoded(outcome: Result<Vec<u8>, impl std::fmt::Display>) -> Result<Value<'static>> {
    outcome.map(Value::from).or_else(|error| bad_argument(error.to_string()))
}

fn hashed(c: &Call<'_>, algorithm: &'static digest::Algorithm) -> Result<Value<'static>> {
    Ok(digest::digest(algorithm, c.value(0).bytes()).as_ref().to_vec().into())
}

fn form_decoded(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

fn url(text: &str) -> Option<regex::Captures<'_>> {
    static PARTS: std::sync::LazyLock<Option<regex::Regex>> = std::sync::LazyLock::new(|| {
        let authority = r"//(?:[^/?#@]*@)?(?<host>\[[^\]]*\]|[^/?#:]*)(?::(?<port>[0-9]*))?";
        let rest = r"(?<path>[^?#]*)(?:\?(?<query>[^#]*))?(?:#(?<fragment>.*))?";
        regex::Regex::new(&format!(
            "^(?:(?<protocol>[a-zA-Z][a-zA-Z0-9+.-]*):)?(?:{authority})?{rest}$"
        ))
        .ok()
    });
    let is_illegal = |it: char| it.is_whitespace() || it.is_control() || "\"<>\\^`{|}".contains(it);
    PARTS.as_ref()?.captures(text).filter(|_| !text.contains(is_illegal))
}

fn url_part(c: &Call<'_>, name: &str) -> Result<Value<'static>> {
    let part = url(c.text(0)).map(|parts| parts.name(name).map_or("", |it| it.as_str()));
    Ok(part.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned()).into())
}

/// Java's `%s`, `%d`, `%f`, `%x` and `%b`, with a position, a width, a precision and the flags `-0,+`.
pub fn format<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (mut out, mut rest, mut next) = (String::new(), c.text(0), 1..);
    while let Some((before, after)) = rest.split_once('%') {
        out += before;
        let (options, after) = after.split_at(
            after.find(|it: char| !"0123456789$-+,.".contains(it)).unwrap_or(after.len()),
        );
        let (position, options) =
            options.split_once('$').map_or((None, options), |(at, rest)| (at.parse().ok(), rest));
        let (options, precision) = options
            .split_once('.')
            .map_or((options, None), |(rest, it)| (rest, it.parse::<u8>().ok()));
        let (flags, width) =
            options.split_at(options.find(|it| !"-0,+".contains(it)).unwrap_or(options.len()));
        let conversion = after.chars().next().unwrap_or(' ');
        rest = after.get(1..).unwrap_or_default();
        let text = match conversion {
            '%' => "%".to_owned(),
            'n' => "\n".to_owned(),
            _ => {
                match position.or_else(|| next.next()).filter(|at| (1..c.values.len()).contains(at))
                {
                    Some(at) => converted(conversion, flags, precision, c.value(at), &c.types[at])?,
                    None => {
                        return bad_argument(
                            "Invalid format string: it has more specifiers than there are arguments",
                        );
                    }
                }
            }
        };
        let gap =
            usize::from(width.parse::<u16>().unwrap_or(0)).saturating_sub(text.chars().count());
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        out += &match flags {
            _ if flags.contains('-') => text.clone() + &" ".repeat(gap),
            _ if flags.contains('0') => [sign, &"0".repeat(gap), digits].concat(),
            _ => " ".repeat(gap) + &text,
        };
        check_size(out.len())?;
    }
    Ok((!c.value(0).is_null()).then(|| out + rest).into())
}

fn converted(
    conversion: char,
    flags: &str,
    precision: Option<u8>,
    value: &Value<'_>,
    kind: &Type,
) -> Result<String> {
    let shown = text::render(value, kind);
    let number = match conversion {
        's' | 'b' => {
            let is_timestamp = matches!(kind, Type::Timestamp(_));
            let shown = if is_timestamp { shown.replace(' ', "T").into() } else { shown };
            return Ok(text::truncated(&shown, precision.map_or(u32::MAX, u32::from)).to_owned());
        }
        _ if value.is_null() || !value.double().is_finite() => return Ok(shown.into_owned()),
        'x' if kind.is_integer() => return Ok(format!("{:x}", value.int())),
        'd' if kind.is_integer() => shown.into_owned(),
        'f' if kind.is_number() && !kind.is_integer() => {
            let places = precision.unwrap_or(6);
            let rounded =
                decimal::parse(&shown, places).map(|digits| decimal::to_text(digits, places));
            rounded.unwrap_or_else(|| {
                format!("{:.*}", places.into(), shown.parse().unwrap_or(f64::NAN))
            })
        }
        _ => {
            return bad_argument(format!(
                "Invalid format string: %{conversion} does not go with {kind}, or is not implemented"
            ));
        }
    };
    let (sign, mut digits) = match number.strip_prefix('-') {
        Some(digits) => ("-", digits.to_owned()),
        None => (if flags.contains('+') { "+" } else { "" }, number),
    };
    if flags.contains(',') {
        let whole = digits.find('.').unwrap_or(digits.len());
        (3..whole).step_by(3).for_each(|back| digits.insert(whole - back, ','));
    }
    Ok(format!("{sign}{digits}"))
}
