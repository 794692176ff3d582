//! Reads a store's replies, whose elements have no attributes and never hold one of their own name.

use std::str::FromStr;

/// What is inside each element of this name.
pub(super) fn elements<'a>(xml: &'a str, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (open, close, mut rest) = (format!("<{name}>"), format!("</{name}>"), xml);
    std::iter::from_fn(move || {
        let (inner, after) = rest.split_once(&open)?.1.split_once(&close)?;
        rest = after;
        Some(inner)
    })
}

/// Of the first such element, or else empty.
pub(super) fn text(xml: &str, name: &str) -> String {
    let inner = elements(xml, name).next().unwrap_or_default();
    quick_xml::escape::unescape(inner).map_or_else(|_| inner.to_owned(), String::from)
}

pub(super) fn number<T: FromStr + Default>(xml: &str, name: &str) -> T {
    text(xml, name).parse().unwrap_or_default()
}

pub(super) fn decoded(key: &str) -> String {
    percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into()
}
