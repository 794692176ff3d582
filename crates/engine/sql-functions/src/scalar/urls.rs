//! URLs.

use std::borrow::Cow;

use lakebinder_sql_syntax::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Call, Definition};
use crate::types::Value;

pub(super) static ALL: &[Definition] = &[
    ("url_encode", "varchar->varchar", |c| {
        const ESCAPED: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');
        Ok(utf8_percent_encode(c.text(0), ESCAPED).to_string().replace(' ', "+").into())
    }),
    ("url_decode", "varchar->varchar", |c| Ok(form_decoded(c.text(0)).into())),
    ("url_extract_protocol", "S->S", |c| part(c, |it| it.protocol)),
    ("url_extract_host", "S->S", |c| part(c, |it| it.host)),
    ("url_extract_path", "S->S", |c| part(c, |it| it.path)),
    ("url_extract_query", "S->S", |c| part(c, |it| it.query)),
    ("url_extract_fragment", "S->S", |c| part(c, |it| it.fragment)),
    ("url_extract_port", "varchar->bigint", |c| {
        Ok(part(c, |it| it.port)?.text().parse::<i64>().ok().into())
    }),
    ("url_extract_parameter", "S,varchar->S", |c| {
        let query = Url::parse(c.text(0)).map_or("", |it| it.query);
        let mut pairs =
            query.split_terminator(['&']).map(|pair| pair.split_once(['=']).unwrap_or((pair, "")));
        Ok(pairs.find(|(name, _)| *name == c.text(1)).map(|(_, value)| form_decoded(value)).into())
    }),
];

/// The parts as they are written, which the `url` crate would normalise. One that is absent is empty.
#[derive(Default)]
struct Url<'a> {
    protocol: &'a str,
    host: &'a str,
    port: &'a str,
    path: &'a str,
    query: &'a str,
    fragment: &'a str,
}

/// Splits the text before the first byte for which `ends` holds. That must be ASCII, or the first that is not.
#[inline]
fn until(text: &str, ends: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(ends).unwrap_or(text.len()))
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let is_odd = |it: u8| {
            (it <= b' ')
                | (it >= 0x7f)
                | (it == b'"')
                | (it == b'<')
                | (it == b'>')
                | (it == b'\\')
                | (it == b'^')
                | (it == b'`')
                | (it.wrapping_sub(b'{') < 3)
        };
        let is_illegal =
            |it: char| it.is_whitespace() || it.is_control() || it.is_ascii() && is_odd(it as u8);
        if text.bytes().fold(false, |any, it| any | is_odd(it)) && text.contains(is_illegal) {
            return None;
        }
        let (mut url, mut rest) = (Self::default(), text);
        let (name, after) =
            until(text, |it| !it.is_ascii_alphanumeric() && !matches!(it, b'+' | b'.' | b'-'));
        if name.starts_with(|it: char| it.is_ascii_alphabetic()) && after.starts_with(':') {
            (url.protocol, rest) = (name, &after[1..]);
        }
        if let Some(authority) = rest.strip_prefix("//") {
            let after_user = until(authority, |it| matches!(it, b'/' | b'?' | b'#' | b'@')).1;
            rest = after_user.strip_prefix('@').unwrap_or(authority);
            (url.host, rest) = match rest.starts_with('[').then(|| rest.find(']')).flatten() {
                Some(end) => rest.split_at(end + 1),
                None => until(rest, |it| matches!(it, b'/' | b'?' | b'#' | b':')),
            };
            if let Some(port) = rest.strip_prefix(':') {
                (url.port, rest) = until(port, |it| !it.is_ascii_digit());
            }
        }
        (url.path, rest) = until(rest, |it| matches!(it, b'?' | b'#'));
        if let Some(query) = rest.strip_prefix('?') {
            (url.query, rest) = until(query, |it| it == b'#');
        }
        Some(Self { fragment: rest.strip_prefix('#').unwrap_or_default(), ..url })
    }
}

fn decoded(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|it| it == b'%') {
        percent_decode_str(text).decode_utf8_lossy()
    } else {
        text.into()
    }
}

fn form_decoded(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|it| it == b'+') {
        decoded(&text.replace('+', " ")).into_owned().into()
    } else {
        decoded(text)
    }
}

fn part<'a>(c: &Call<'a>, part: fn(Url<'a>) -> &'a str) -> Result<Value<'a>> {
    Ok(Url::parse(c.text(0)).map(|it| decoded(part(it))).into())
}
